"""Selections. Only those by flags take more than one dimension."""

from typing import Any

from ._arguments import check_dst, check_no_dst, required
from ._backend import maker, writer
from ._types import Array, Comparison


def unique(
    src: Array,
    dst: Array | None = None,
    *,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """PyTorch's `unique_consecutive`: keeps the first item of each run of equal items.

    It returns those items, or with `dst` how many there are. `dst` may be `src`. One that is too
    short gets as many as fit, and ValueError then gives the size needed. Either result waits for a
    GPU. To leave the count there instead, pass an array of one 64-bit integer as `count`, and
    compare it with the length of `dst` when you read it. All this holds for every selection.

    >>> items = np.array([7, 7, 2, 2, 7])
    >>> restride.unique(items).tolist()
    [7, 2, 7]
    >>> items[: restride.unique(items, items)].tolist()
    [7, 2, 7]
    """
    if dst is None:
        check_no_dst(count=count)
        return maker(src).unique(src, dtype, stream)
    check_dst(dst, "unique(x)", dtype)
    return writer(dst).unique(src, dst, count, stream)


def unique_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array | None = None,
    dst_values: Array | None = None,
    *,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """Keeps the first key of each run of equal keys, and the value beside it, as `dtype`.

    See `unique`.

    >>> keys, values = restride.unique_by_key(np.array([7, 7, 2]), np.array([0.5, 1.5, 2.5]))
    >>> keys.tolist(), values.tolist()
    ([7, 2], [0.5, 2.5])
    """
    if dst_keys is None:
        check_no_dst(dst_values=dst_values, count=count)
        return maker(values, [keys]).unique_by_key(keys, values, dtype, stream)
    check_dst(dst_keys, "unique_by_key(keys, values)", dtype)
    dsts = dst_keys, required("dst_values", dst_values)
    return writer(dst_keys).unique_by_key(keys, values, *dsts, count, stream)


def select_if(
    src: Array,
    dst: Array | None = None,
    op: Comparison | None = None,
    value: float | None = None,
    *,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """Keeps the items that are "<", "<=", "==", "!=", ">=" or ">" `value`. See `unique`.

    A float dtype rounds the value, and an integer dtype must hold it.

    >>> restride.select_if(np.array([5, -1, 8, 2]), op=">", value=3).tolist()
    [5, 8]
    """
    if dst is not None:
        check_dst(dst, 'select_if(x, op=">", value=3)', dtype)
    test = required("op", op), required("value", value)
    if dst is None:
        check_no_dst(count=count)
        return maker(src).select_if(src, *test, dtype, stream)
    return writer(dst).select_if(src, dst, *test, count, stream)


def select_flagged(
    src: Array,
    flags: Array,
    dst: Array | None = None,
    *,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """Keeps the items whose flag, a bool or any number, is not zero. See `unique`.

    This is NumPy's `src[flags]`: the flags cover the leading axes of `src`, and so may select rows.
    Only one dimension is selected in place.

    >>> items = np.array([5, -1, 8, 2])
    >>> restride.select_flagged(items, items % 2 == 0).tolist()
    [8, 2]
    >>> restride.select_flagged(items.reshape(2, 2), np.array([False, True])).tolist()
    [[8, 2]]
    """
    if dst is None:
        check_no_dst(count=count)
        return maker(src).select_flagged(src, flags, dtype, stream)
    check_dst(dst, "select_flagged(x, flags)", dtype)
    return writer(dst).select_flagged(src, flags, dst, count, stream)


def nonzero(
    mask: Array, dst: Array | None = None, *, count: Array | None = None, stream: object = None
) -> Any:
    """PyTorch's `nonzero`: a row of int64 coordinates for each number that is not zero.

    With `dst` it counts those rows. See `unique`.

    >>> restride.nonzero(np.array([[0, 5], [7, 0]])).tolist()
    [[0, 1], [1, 0]]
    """
    if dst is None:
        check_no_dst(count=count)
        return maker(mask).nonzero(mask, stream)
    check_dst(dst, "nonzero(mask)")
    return writer(dst).nonzero(mask, dst, count, stream)


def select_masked(
    src: Array,
    mask: Array,
    dst: Array | None = None,
    *,
    bit_offset: int = 0,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """Keeps item `k` if bit `bit_offset + k` of the bytes of `mask` is set. See `unique`.

    Bit 0 of a byte comes first, as in Arrow.

    >>> restride.select_masked(np.array([5, -1, 8, 2]), bytes([0b1010])).tolist()
    [-1, 2]
    """
    if dst is None:
        check_no_dst(count=count)
        return maker(src).select_masked(src, mask, bit_offset, dtype, stream)
    check_dst(dst, "select_masked(x, mask, bit_offset=3)", dtype)
    return writer(dst).select_masked(src, mask, dst, bit_offset, count, stream)
