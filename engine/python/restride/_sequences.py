"""Selections, of arrays that have one dimension."""

from typing import overload

from ._backend import backend
from ._types import Array, Comparison


@overload
def unique(src: Array, dst: Array, *, count: None = None, stream: object = None) -> int: ...
@overload
def unique(src: Array, dst: Array, *, count: Array, stream: object = None) -> None: ...
def unique(
    src: Array, dst: Array, *, count: Array | None = None, stream: object = None
) -> int | None:
    """Keeps the first item of each run of equal items, and returns how many it kept.

    `dst` may be `src`. One that is too short gets as many as fit, and ValueError then gives the
    size needed. Returning the count waits for a GPU. To leave it there instead, pass an array of
    one 64-bit integer as `count`, and compare it with the length of `dst` when you read it. All
    this holds for every selection.

    >>> items = np.array([7, 7, 2, 2, 7])
    >>> items[: restride.unique(items, items)].tolist()
    [7, 2, 7]
    """
    result: int | None = backend().unique(src, dst, count, stream)
    return result


@overload
def unique_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array,
    dst_values: Array,
    *,
    count: None = None,
    stream: object = None,
) -> int: ...
@overload
def unique_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array,
    dst_values: Array,
    *,
    count: Array,
    stream: object = None,
) -> None: ...
def unique_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array,
    dst_values: Array,
    *,
    count: Array | None = None,
    stream: object = None,
) -> int | None:
    """Keeps the first key of each run of equal keys, and the value beside it. See `unique`.

    >>> keys, values = np.array([7, 7, 2]), np.array([0.5, 1.5, 2.5])
    >>> values[: restride.unique_by_key(keys, values, keys, values)].tolist()
    [0.5, 2.5]
    """
    result: int | None = backend().unique_by_key(keys, values, dst_keys, dst_values, count, stream)
    return result


@overload
def select_if(
    src: Array,
    dst: Array,
    op: Comparison,
    value: float,
    *,
    count: None = None,
    stream: object = None,
) -> int: ...
@overload
def select_if(
    src: Array, dst: Array, op: Comparison, value: float, *, count: Array, stream: object = None
) -> None: ...
def select_if(
    src: Array,
    dst: Array,
    op: Comparison,
    value: float,
    *,
    count: Array | None = None,
    stream: object = None,
) -> int | None:
    """Keeps the items that are "<", "<=", "==", "!=", ">=" or ">" `value`. See `unique`.

    A float dtype rounds the value, and an integer dtype must hold it.

    >>> items = np.array([5, -1, 8, 2])
    >>> items[: restride.select_if(items, items, ">", 3)].tolist()
    [5, 8]
    """
    result: int | None = backend().select_if(src, dst, op, value, count, stream)
    return result


@overload
def select_flagged(
    src: Array, flags: Array, dst: Array, *, count: None = None, stream: object = None
) -> int: ...
@overload
def select_flagged(
    src: Array, flags: Array, dst: Array, *, count: Array, stream: object = None
) -> None: ...
def select_flagged(
    src: Array, flags: Array, dst: Array, *, count: Array | None = None, stream: object = None
) -> int | None:
    """Keeps the items whose flag, a bool or any number, is not zero. See `unique`.

    >>> items = np.array([5, -1, 8, 2])
    >>> items[: restride.select_flagged(items, items % 2 == 0, items)].tolist()
    [8, 2]
    """
    result: int | None = backend().select_flagged(src, flags, dst, count, stream)
    return result


@overload
def select_masked(
    src: Array,
    mask: Array,
    dst: Array,
    *,
    bit_offset: int = 0,
    count: None = None,
    stream: object = None,
) -> int: ...
@overload
def select_masked(
    src: Array, mask: Array, dst: Array, *, bit_offset: int = 0, count: Array, stream: object = None
) -> None: ...
def select_masked(
    src: Array,
    mask: Array,
    dst: Array,
    *,
    bit_offset: int = 0,
    count: Array | None = None,
    stream: object = None,
) -> int | None:
    """Keeps item `k` if bit `bit_offset + k` of the bytes of `mask` is set. See `unique`.

    Bit 0 of a byte comes first, as in Arrow.

    >>> items = np.array([5, -1, 8, 2])
    >>> items[: restride.select_masked(items, bytes([0b1010]), items)].tolist()
    [-1, 2]
    """
    result: int | None = backend().select_masked(src, mask, dst, bit_offset, count, stream)
    return result
