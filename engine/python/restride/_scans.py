"""Scans along any axis, and reductions by key."""

from typing import overload

from ._backend import backend
from ._types import Array, Operation


def scan(
    src: Array,
    dst: Array,
    op: Operation = "sum",
    *,
    axis: int = -1,
    exclusive: bool = False,
    reverse: bool = False,
    initial: complex | None = None,
    keys: Array | None = None,
    stream: object = None,
) -> None:
    """Writes the running "sum", "product", "min" or "max" along an axis of `src` to `dst`.

    `dst` has the same shape, and may be `src`. An `exclusive` result leaves out its own item. The
    fold starts from `initial`, and starts again at each run of equal `keys`, which broadcast.

    The fold has the dtype of `dst`, which must hold every value of `src`. Integers wrap. float16
    and bfloat16 run in float32, and each result is rounded once. A sum of floats never falls at an
    item that is not negative, and a product stays zero after a zero.

    >>> restride.scan(np.array([3, 1, 4, 1]), offsets := np.empty(4, int), exclusive=True)
    >>> offsets.tolist()
    [0, 3, 4, 8]
    >>> chosen = np.array([[True, False], [True, True]])
    >>> restride.scan(chosen, places := np.empty((2, 2), np.int32), axis=0)
    >>> places.tolist()
    [[1, 0], [2, 1]]
    """
    backend().scan(src, dst, op, axis, exclusive, reverse, initial, keys, stream)


@overload
def reduce_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array,
    dst_values: Array,
    op: Operation = "sum",
    *,
    count: None = None,
    stream: object = None,
) -> int: ...
@overload
def reduce_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array,
    dst_values: Array,
    op: Operation = "sum",
    *,
    count: Array,
    stream: object = None,
) -> None: ...
def reduce_by_key(
    keys: Array,
    values: Array,
    dst_keys: Array,
    dst_values: Array,
    op: Operation = "sum",
    *,
    count: Array | None = None,
    stream: object = None,
) -> int | None:
    """Writes the first key of each run of equal keys, and the fold of its values.

    All arrays have one dimension. See `scan` for the folds, and `unique` for the count.

    >>> keys, values = np.array([1, 1, 2, 1]), np.array([1, 2, 3, 4])
    >>> values[: restride.reduce_by_key(keys, values, keys, values)].tolist()
    [3, 3, 4]
    """
    result: int | None = backend().reduce_by_key(
        keys, values, dst_keys, dst_values, op, count, stream
    )
    return result
