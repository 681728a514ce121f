"""Tokens to their experts and back, and sequences of different lengths. None waits for a GPU."""

import operator
from typing import Any

from ._arguments import check_dst, check_extent, required
from ._backend import maker, writer
from ._results import empty_groups
from ._types import Array, Scalar


def group_by(
    keys: Array,
    groups: int,
    order: Array | None = None,
    places: Array | None = None,
    offsets: Array | None = None,
    *,
    align: int = 1,
    skip_negative: bool = False,
    skipped: Array | None = None,
    stream: object = None,
) -> tuple[Any, Any, Any]:
    """A stable counting sort of integer keys of any shape into up to 4,096 groups.

    It returns three arrays of int32, and allocates those that are not given. `places` has each
    key's row. `order` has each row's key, as a position in `keys.ravel()`. Both have -1 where there
    is none. Group `g` starts at row `offsets[g]`, which is a multiple of `align`. So `order` has
    `keys.size + groups * (align - 1)` rows, and `offsets` has `groups + 1` entries.

    A key that names no group is treated as `copy_indexed` treats a bad entry.

    >>> keys = np.array([[2, -1], [0, 2]])
    >>> [each.tolist() for each in restride.group_by(keys, 3, skip_negative=True)]
    [[2, 0, 3, -1], [[1, -1], [0, 2]], [0, 1, 1, 3]]
    """
    sizes, rules = (operator.index(groups), operator.index(align)), (bool(skip_negative), skipped)
    given = order, places, offsets
    if all(dst is None for dst in given):
        order, places, offsets = maker(keys).group_by(keys, *sizes, *rules, stream)
        return order, places, offsets
    for dst in given:
        check_dst(dst, "group_by(keys, groups, align=16)")
    order, places, offsets = empty_groups(keys, *sizes, given)
    writer(order).group_by(keys, *sizes, order, places, offsets, *rules, stream)
    return order, places, offsets


def gather_sum(
    src: Array,
    index: Array,
    weights: Array | None = None,
    dst: Array | None = None,
    *,
    skip_negative: bool = False,
    skipped: Array | None = None,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """Returns `dst[t] = sum over j of weights[t, j] * src[index[t, j]]`, for floats.

    `j` is the last axis of `index`, whose shape `weights` has. It adds in float32, or in float64 if
    a side has that, in the order of `j`, and rounds once. So every run gives the same bits. Entries
    follow the rules of `copy_indexed`, and a row without terms is zero.

    >>> rows, index = np.array([2.0, 3.0, 4.0]), np.array([[0, 1], [2, -1]])
    >>> restride.gather_sum(rows, index, np.array([[0.5, 2], [1, 9]]), skip_negative=True).tolist()
    [7.0, 4.0]
    """
    rules = bool(skip_negative), skipped
    if dst is None:
        return maker(src, [weights]).gather_sum(src, index, weights, *rules, dtype, stream)
    check_dst(dst, "gather_sum(x, index, weights)", dtype)
    writer(dst).gather_sum(src, index, weights, dst, *rules, stream)
    return dst


def to_padded(
    values: Array,
    offsets: Array,
    dst: Array | None = None,
    *,
    length: int | None = None,
    value: Scalar = 0,
    left: bool = False,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """Returns packed rows (total, ...) as a batch (batch, length, ...), padded with `value`.

    Sequence `b` has the rows from `offsets[b]` up to `offsets[b + 1]`. Its padding follows it, or
    comes first if `left`. Without `dst`, `length` is required. Offsets that fall or pass the end,
    and a sequence longer than `length`, are errors as a bad entry is for `copy_indexed`.

    >>> restride.to_padded(np.array([7, 8, 9]), np.array([0, 1, 3]), length=2, value=-1).tolist()
    [[7, -1], [8, 9]]
    """
    if dst is None:
        how = required("length", length), value, bool(left)
        return maker(values).to_padded(values, offsets, *how, dtype, stream)
    check_dst(dst, "to_padded(values, offsets, length=8)", dtype)
    check_extent("length", length, dst, 1)
    writer(dst).to_padded(values, offsets, dst, value, bool(left), stream)
    return dst


def from_padded(
    padded: Array,
    offsets: Array,
    dst: Array | None = None,
    *,
    rows: int | None = None,
    left: bool = False,
    dtype: object = None,
    stream: object = None,
) -> Any:
    """The inverse of `to_padded`. Without `dst`, the number of packed `rows` is required.

    Rows that no sequence has are zero.

    >>> restride.from_padded(np.array([[0, 7], [8, 9]]), np.array([0, 1, 3]), rows=3, left=True)
    array([7, 8, 9])
    """
    if dst is None:
        how = required("rows", rows), bool(left)
        return maker(padded).from_padded(padded, offsets, *how, dtype, stream)
    check_dst(dst, "from_padded(padded, offsets, rows=8)", dtype)
    check_extent("rows", rows, dst, 0)
    writer(dst).from_padded(padded, offsets, dst, bool(left), stream)
    return dst
