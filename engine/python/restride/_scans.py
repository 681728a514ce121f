"""Scans along any axis, and reductions by key."""

from typing import Any

from ._arguments import check_dst, check_no_dst, required
from ._backend import maker, writer
from ._types import Array, Operation


def scan(
    src: Array,
    dst: Array | None = None,
    op: Operation = "sum",
    *,
    axis: int = -1,
    exclusive: bool = False,
    reverse: bool = False,
    initial: complex | None = None,
    keys: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """The running "sum", "product", "min" or "max" along an axis of `src`.

    `dst` has the same shape, and may be `src`. An `exclusive` result leaves out its own item. The
    fold starts from `initial`, and starts again at each run of equal `keys`, which broadcast.

    The fold has the result's dtype, which must hold every value of `src`. A new sum or product of
    bools or short integers is int64. Integers wrap. float16 and bfloat16 run in float32, and each
    result is rounded once. A sum of floats never falls at an item that is not negative, and a
    product stays zero after a zero.

    >>> restride.scan(np.array([3, 1, 4, 1]), exclusive=True).tolist()
    [0, 3, 4, 8]
    >>> chosen = np.array([[True, False], [True, True]])
    >>> restride.scan(chosen, places := np.empty((2, 2), np.int32), axis=0)
    >>> places.tolist()
    [[1, 0], [2, 1]]
    """
    how = op, axis, exclusive, reverse, initial
    if dst is None:
        return maker(src).scan(src, how, keys, dtype, stream)
    check_dst(dst, 'scan(x, op="max", axis=0)', dtype)
    return writer(dst).scan(src, dst, *how, keys, stream)


def reduce_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array | None = None,
    dst_values: Array | None = None,
    op: Operation = "sum",
    *,
    count: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """The first key of each run of equal keys, and the fold of its values, which runs in `dtype`.

    All arrays have one dimension. See `scan` for the folds, and `unique` for the count.

    >>> keys, totals = restride.reduce_by_key(np.array([1, 1, 2, 1]), np.array([1, 2, 3, 4]))
    >>> keys.tolist(), totals.tolist()
    ([1, 2, 1], [3, 3, 4])
    """
    if dst_keys is None:
        check_no_dst(dst_values=dst_values, count=count)
        return maker(values, [keys]).reduce_by_key(keys, values, op, dtype, stream)
    check_dst(dst_keys, 'reduce_by_key(keys, values, op="max")', dtype)
    dsts = dst_keys, required("dst_values", dst_values)
    return writer(dst_keys).reduce_by_key(keys, values, *dsts, op, count, stream)
