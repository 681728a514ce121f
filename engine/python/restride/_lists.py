"""Many copies in one call, and the operations that are made of them. All convert as `copy` does."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ._arguments import check_dst, check_no_dst, listed, options_of_list, required, with_factors
from ._backend import maker, writer
from ._libraries import pieces
from ._shapes import counted_axis, pairs_of_widths, shape_of, split_sizes
from ._types import Array, Factors, Mode, Scalar, Source


def _maker(srcs: list[Any], options: list[Any]) -> Any:
    return maker(srcs[0], with_factors(srcs, options))


def _destinations(dsts: Any, usage: str, *for_new: object) -> tuple[list[Any], Any]:
    """A list of them, and its writer."""
    dsts = [dsts] if isinstance(dsts, int) else pieces(dsts)
    first = dsts[0] if dsts else None
    check_dst(first, usage, *for_new)
    return dsts, writer(first)


def copy_many(
    srcs: Iterable[Array],
    dsts: Iterable[Array] | None = None,
    stream: object = None,
    *,
    dtype: object = None,
    scale: Factors = None,
    offset: Factors = None,
    divisor: Factors = None,
    saturate: bool = True,
) -> Any:
    """Does `copy(src, dst)` for each pair. Small pairs share one kernel launch.

    Each pair has its own shape, strides and dtypes. A destination may share no element with another
    one, or with another pair's source. An error names its piece by position. Each factor is one for
    all pairs or a list. Pairs with factors share a launch only if they differ in no more than
    their addresses.

    >>> halves, total = np.zeros(2, np.float16), np.zeros((2, 2), int)
    >>> restride.copy_many([np.array([0.5, 3]), np.array([1, 2])], [halves, total])
    >>> halves.tolist(), total.tolist()
    ([0.5, 3.0], [[1, 2], [1, 2]])
    """
    srcs = pieces(srcs)
    options = options_of_list(len(srcs), scale, offset, divisor, saturate)
    if dsts is None:
        return _maker(srcs, options).copy_many(srcs, options, dtype, stream) if srcs else ()
    dsts, backend = _destinations(dsts, "copy_many(arrays, dtype=...)", dtype)
    return backend.copy_many(srcs, dsts, options, stream)


def concat(
    srcs: Iterable[Array],
    dst: Array | None = None,
    axis: int = 0,
    stream: object = None,
    *,
    dtype: object = None,
    scale: Factors = None,
    offset: Factors = None,
    divisor: Factors = None,
    saturate: bool = True,
) -> Any:
    """Does `dst[...] = np.concatenate(srcs, axis)`.

    A new result has the dtype to which its library promotes those of the pieces. It is
    channels-last if all of them are such tensors. A factor broadcasts against the result. If any is
    a list with one for each piece, they all broadcast against their pieces.

    >>> restride.concat([np.ones((2, 1), int), np.eye(2, dtype=int)], axis=-1).tolist()
    [[1, 1, 0], [1, 0, 1]]
    >>> restride.concat([np.ones(1), np.ones(2)], divisor=[2, 4]).tolist()
    [0.5, 0.25, 0.25]
    """
    srcs = pieces(srcs)
    options = options_of_list(len(srcs), scale, offset, divisor, saturate)
    if dst is None:
        if not srcs:
            raise ValueError("there must be at least one array to join")
        return _maker(srcs, options).concat(srcs, axis, options, dtype, stream)
    check_dst(dst, "concat(parts, axis=1)", dtype)
    return writer(dst).concat(srcs, dst, axis, options, stream)


def split(
    src: Array,
    dsts: Iterable[Array] | None = None,
    axis: int = 0,
    stream: object = None,
    *,
    sizes: int | Iterable[int] | None = None,
    dtype: object = None,
    scale: Factors = None,
    offset: Factors = None,
    divisor: Factors = None,
    saturate: bool = True,
) -> Any:
    """Gives each destination as much of `axis` as it has room for. Together they take it all.

    Without them, `sizes` has the extent of each new piece, or one for all as in `torch.split`.
    Factors are as for `concat`.

    >>> [part.tolist() for part in restride.split(np.arange(5), sizes=[2, 3])]
    [[0, 1], [2, 3, 4]]
    """
    if dsts is None:
        shape = shape_of(src)
        sizes = split_sizes(shape[counted_axis(axis, len(shape))], required("sizes", sizes))
        options = options_of_list(len(sizes), scale, offset, divisor, saturate)
        return _maker([src], options).split(src, sizes, axis, options, dtype, stream)
    dsts, backend = _destinations(dsts, "split(x, sizes=[2, 3], axis=1)", sizes, dtype)
    options = options_of_list(len(dsts), scale, offset, divisor, saturate)
    return backend.split(src, dsts, axis, options, stream)


def fill(dst: Array, value: Source, stream: object = None) -> None:
    """Does `dst[...] = value`. A CUDA graph keeps a scalar, and reads an array at each replay.

    >>> restride.fill((dst := np.zeros(5, int))[::2], 7)
    >>> dst.tolist()
    [7, 0, 7, 0, 7]
    """
    writer(dst).copy(value, dst, stream, None)


def pad(
    src: Array,
    dst: Array | None = None,
    before: int | Iterable[int] | None = None,
    mode: Mode = "constant",
    value: Scalar = 0,
    stream: object = None,
    *,
    widths: int | Sequence[int] | Sequence[Sequence[int]] | None = None,
    dtype: object = None,
) -> Any:
    """Surrounds `src` as `np.pad` would. A new result has that function's `widths`.

    A given `dst` gets `src` at the index `before`, which has a number for each axis or one for all.
    `value` is that of the mode "constant". Its default of 0 gives zero bytes to any dtype.

    >>> restride.pad(np.array([1, 2, 3]), widths=(1, 7), mode="reflect").tolist()
    [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2]
    """
    if dst is None:
        check_no_dst(before=before)
        pairs = pairs_of_widths(required("widths", widths), len(shape_of(src)))
        return maker(src).pad(src, pairs, mode, value, dtype, stream)
    check_dst(dst, "pad(x, widths=[(0, 0), (1, 2)])", widths, dtype)
    starts = required("before", before)
    starts = [*starts] if isinstance(starts, Iterable) else [starts] * len(shape_of(src))
    return writer(dst).pad(src, dst, starts, mode, value, stream)


def roll(
    src: Array,
    dst: Array | None = None,
    shifts: int | Iterable[int] | None = None,
    axes: int | Iterable[int] | None = None,
    stream: object = None,
    *,
    dtype: object = None,
) -> Any:
    """Does `dst[...] = np.roll(src, shifts, axes)`. The two may be the same array.

    Without `axes` and `dst`, the elements move in row-major order.

    >>> restride.roll(np.arange(5), shifts=2, axes=0).tolist()
    [3, 4, 0, 1, 2]
    """
    if dst is not None:
        check_dst(dst, "roll(x, shifts=3, axes=1)", dtype)
    elif axes is None:
        shape = shape_of(src)
        flat = maker(src).copy_reshaped(src, [math.prod(shape)], dtype, stream)
        flat = roll(flat, None, shifts, 0, stream)
        if len(shape) == 1:
            return flat
        is_buffer = isinstance(flat, memoryview)
        return flat.cast("B").cast(flat.format, shape) if is_buffer else flat.reshape(shape)
    shifts, axes = listed(required("shifts", shifts)), listed(required("axes", axes))
    # One shift or one axis serves all of the other list.
    if len(shifts) == 1:
        shifts = shifts * len(axes)
    elif len(axes) == 1:
        axes = axes * len(shifts)
    if dst is None:
        return maker(src).roll(src, shifts, axes, dtype, stream)
    return writer(dst).roll(src, dst, shifts, axes, stream)
