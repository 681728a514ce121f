"""Run-length coding. Lengths and offsets are integers of 32 or 64 bits, and new ones of 64."""

from typing import Any

from ._arguments import check_dst, check_no_dst, required
from ._backend import maker, writer
from ._types import Array


def run_length_encode(
    src: Array,
    keys: Array | None = None,
    lengths: Array | None = None,
    *,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """The first key and the length of each run of equal items. `dtype` is that of the keys.

    With destinations it counts the runs. See `unique`.

    >>> keys, lengths = restride.run_length_encode(b"aaabcc")
    >>> bytes(keys), lengths.tolist()
    (b'abc', [3, 1, 2])
    """
    if keys is None:
        check_no_dst(lengths=lengths, count=count)
        return maker(src).run_length_encode(src, dtype, stream)
    check_dst(keys, "run_length_encode(x)", dtype)
    return writer(keys).run_length_encode(src, keys, required("lengths", lengths), count, stream)


def non_trivial_runs(
    src: Array,
    offsets: Array | None = None,
    lengths: Array | None = None,
    *,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """The offset and the length of each run of two or more. See `run_length_encode`.

    >>> offsets, lengths = np.empty(2, int), np.empty(2, int)
    >>> restride.non_trivial_runs(b"aaabcc", offsets, lengths), offsets.tolist(), lengths.tolist()
    (2, [0, 4], [3, 2])
    """
    if offsets is None:
        check_no_dst(lengths=lengths, count=count)
        return maker(src).non_trivial_runs(src, dtype, stream)
    check_dst(offsets, "non_trivial_runs(x)", dtype)
    lengths = required("lengths", lengths)
    return writer(offsets).non_trivial_runs(src, offsets, lengths, count, stream)


def run_length_decode(
    keys: Array,
    lengths: Array,
    dst: Array | None = None,
    *,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """Each key, as often as its length says. With `dst` it counts the items. See `unique`.

    A negative length raises `ValueError`, and on a GPU fails a device-side assertion.

    >>> bytes(restride.run_length_decode(b"abc", np.array([3, 0, 2])))
    b'aaacc'
    """
    if dst is None:
        check_no_dst(count=count)
        return maker(keys).run_length_decode(keys, lengths, dtype, stream)
    check_dst(dst, "run_length_decode(keys, lengths)", dtype)
    return writer(dst).run_length_decode(keys, lengths, dst, count, stream)
