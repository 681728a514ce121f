"""Run-length coding. Lengths and offsets are integers of 32 or 64 bits."""

from typing import overload

from ._backend import backend
from ._types import Array


@overload
def run_length_encode(
    src: Array, keys: Array, lengths: Array, *, count: None = None, stream: object = None
) -> int: ...
@overload
def run_length_encode(
    src: Array, keys: Array, lengths: Array, *, count: Array, stream: object = None
) -> None: ...
def run_length_encode(
    src: Array, keys: Array, lengths: Array, *, count: Array | None = None, stream: object = None
) -> int | None:
    """Writes the first key and the length of each run of equal items, and counts the runs.

    Counts and outputs that are too short are as for `unique`.

    >>> keys, lengths = bytearray(3), np.empty(3, int)
    >>> restride.run_length_encode(b"aaabcc", keys, lengths), bytes(keys), lengths.tolist()
    (3, b'abc', [3, 1, 2])
    """
    result: int | None = backend().run_length_encode(src, keys, lengths, count, stream)
    return result


@overload
def non_trivial_runs(
    src: Array, offsets: Array, lengths: Array, *, count: None = None, stream: object = None
) -> int: ...
@overload
def non_trivial_runs(
    src: Array, offsets: Array, lengths: Array, *, count: Array, stream: object = None
) -> None: ...
def non_trivial_runs(
    src: Array, offsets: Array, lengths: Array, *, count: Array | None = None, stream: object = None
) -> int | None:
    """Writes the offset and the length of each run of two or more. See `run_length_encode`.

    >>> offsets, lengths = np.empty(2, int), np.empty(2, int)
    >>> restride.non_trivial_runs(b"aaabcc", offsets, lengths), offsets.tolist(), lengths.tolist()
    (2, [0, 4], [3, 2])
    """
    result: int | None = backend().non_trivial_runs(src, offsets, lengths, count, stream)
    return result


@overload
def run_length_decode(
    keys: Array, lengths: Array, dst: Array, *, count: None = None, stream: object = None
) -> int: ...
@overload
def run_length_decode(
    keys: Array, lengths: Array, dst: Array, *, count: Array, stream: object = None
) -> None: ...
def run_length_decode(
    keys: Array, lengths: Array, dst: Array, *, count: Array | None = None, stream: object = None
) -> int | None:
    """Writes each key as often as its length says, and counts the items. See `run_length_encode`.

    Lengths are read as unsigned, so a negative one asks for 2**31 items or more.

    >>> restride.run_length_decode(b"abc", np.array([3, 0, 2]), text := bytearray(5)), bytes(text)
    (5, b'aaacc')
    """
    result: int | None = backend().run_length_decode(keys, lengths, dst, count, stream)
    return result
