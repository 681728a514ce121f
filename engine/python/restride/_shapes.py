"""The shapes of results. The sizes may be symbols, so that a compiler can trace all this."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

_SEQUENCES = (list, tuple)


def shape_of(array: Any) -> Any:
    """Refuses what is no array of a library that can make another."""
    if (shape := getattr(array, "shape", None)) is not None:
        return shape
    try:
        return memoryview(array).shape
    except TypeError:
        name = type(array).__name__
        problem = f"{name} is of no library that makes arrays: pass numpy.asarray of it"
        raise TypeError(problem) from None


def counted_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"there is no axis {axis} in an array of {rank} dimensions")
    return axis % rank


def joined_shape(srcs: Sequence[Any], axis: int) -> list[int]:
    try:
        shapes = [src.shape for src in srcs]
    except AttributeError:
        shapes = [*map(shape_of, srcs)]
    shape, ranks = [*shapes[0]], [*map(len, shapes)]
    axis = counted_axis(axis, len(shape))
    if ranks.count(len(shape)) < len(ranks):
        position = next(k for k, rank in enumerate(ranks) if rank != len(shape))
        raise ValueError(f"piece {position} has {ranks[position]} axes, but the first {len(shape)}")
    shape[axis] = sum(map(operator.itemgetter(axis), shapes))
    return shape


def split_sizes(extent: int, sizes: int | Iterable[int]) -> list[int]:
    """One size serves all pieces, of which the last may then be shorter."""
    if isinstance(sizes, Iterable):
        listed = [*sizes]
        if sum(listed) != extent or any(size < 0 for size in listed):
            raise ValueError(f"the sizes {listed} must not be negative, and add up to {extent}")
        return listed
    if sizes < 1:
        raise ValueError(f"a size for all pieces must be at least 1, not {sizes}")
    return [min(sizes, extent - start) for start in range(0, max(extent, 1), sizes)]


def pairs_of_widths(widths: Any, rank: int) -> list[list[int]]:
    """Broadcasts the widths to one before and one after each axis, as `np.pad` does."""
    if not isinstance(widths, _SEQUENCES):
        widths = widths.tolist() if getattr(widths, "ndim", 0) else [widths]
    if not widths or not isinstance(widths[0], _SEQUENCES):
        widths = [widths] if widths or rank else []
    pairs = []
    for row in widths:
        if (
            len(widths) not in (1, rank)
            or not isinstance(row, _SEQUENCES)
            or not 1 <= len(row) <= 2
        ):
            raise ValueError(f"widths must be a number, a pair, or a pair for each of {rank} axes")
        if row[0] < 0 or row[-1] < 0:
            raise ValueError(f"the widths {row} must not be negative")
        pairs.append([row[0], row[-1]])
    return pairs * rank if len(pairs) == 1 else pairs


def padded_shape(shape: Sequence[int], widths: Sequence[Sequence[int]]) -> list[int]:
    return [before + extent + after for extent, (before, after) in zip(shape, widths, strict=True)]


def gathered_shape(shape: Sequence[int], index: Any, axes: int) -> list[int]:
    if not 1 <= axes <= len(shape):
        raise ValueError(f"src_axes must be from 1 to the source's {len(shape)}, not {axes}")
    return [*shape_of(index), *shape[axes:]]


def not_negative(name: str, extent: int) -> int:
    if extent < 0:
        raise ValueError(f"{name} must not be negative, but is {extent}")
    return extent


def batch_of(offsets: Any) -> int:
    shape = shape_of(offsets)
    if len(shape) != 1 or shape[0] == 0:
        raise ValueError(f"the offsets have shape {[*shape]}, but must have [batch + 1]")
    return shape[0] - 1  # type: ignore[no-any-return]


def order_of(srcs: Sequence[Any]) -> str:
    """That of a result which is made of these. It is channels-last if all are such tensors."""
    for src in srcs:
        strides: Any = src.stride() if hasattr(src, "stride") else ()
        if not (4 <= len(strides) <= 5 and 0 < strides[1] < strides[2] <= strides[0]):
            return "C"
        if not strides[1] <= strides[-1] <= strides[3] <= strides[2]:
            return "C"
    return "channels_last"


def axes_in(order: str, rank: int) -> list[int]:
    """From the outermost in memory to the innermost."""
    if order == "channels_last":
        return [0, *range(2, rank), 1]
    return [*range(rank)] if order == "C" else [*range(rank - 1, -1, -1)]


def strides_in(order: str, shape: Sequence[int]) -> list[int]:
    strides, pitch = [0] * len(shape), 1
    for axis in reversed(axes_in(order, len(shape))):
        strides[axis] = pitch
        pitch = pitch * max(shape[axis], 1)
    return strides


def inverse(permutation: Sequence[int]) -> list[int]:
    return [permutation.index(axis) for axis in range(len(permutation))]
