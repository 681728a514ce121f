"""Quantisation: a scale for each block of numbers."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal

from . import _backend
from ._backend import writer
from ._packed import Packed, as_codes, dtype_named, new, shape_of_codes
from ._types import Array, Factor

Block = Sequence[int]
_TILE = (128, 4)


def _is_dtype(target: Any) -> bool:
    if isinstance(target, _backend.tensor_class):
        return False
    return isinstance(target, (str, type)) or "dtype" in type(target).__name__.lower()


def _extents(block: Any, shape: Sequence[int]) -> list[int]:
    if not isinstance(block, Sequence) or len(block) != len(shape):
        problem = f"the block must have an extent for each axis of the shape {[*shape]}"
        raise ValueError(f"{problem}, as (1, 128) has for a matrix, and not be {block!r}")
    extents = [operator.index(length) for length in block]
    if any(length < 1 and length != -1 for length in extents):
        raise ValueError(
            f"each extent of the block {extents} must be positive, or -1 for the whole axis"
        )
    return extents


def _scales_shape(shape: Sequence[int], block: list[int], tiled: bool = False) -> list[int]:
    axes = zip(shape, block, strict=True)
    blocks = [1 if length == -1 else (extent + length - 1) // length for extent, length in axes]
    if not tiled:
        return blocks
    matrix = zip([math.prod(blocks[:-1]), math.prod(blocks[-1:])], _TILE, strict=True)
    return [math.prod([(extent + tile - 1) // tile * tile for extent, tile in matrix])]


def quantize(
    src: Array | Packed,
    dst: Any,
    block: Block | Sequence[Block],
    *,
    scales: Any = None,
    floor: float = 0,
    scale_rounding: Literal["up", "ocp"] | None = None,
    global_scale: Factor = None,
    tiled: bool = False,
    dst_index: Array | None = None,
    skip_negative: bool = False,
    disjoint: bool = False,
    stream: object = None,
) -> tuple[Any, Any]:
    """Finds a scale for each block, and divides the block by it. Returns the codes and the scales.

    `block` has an extent for each axis, and -1 is the whole axis: `(1, -1)` is by token and
    `(128, 128)` by tile. The last block of an axis may be shorter. `dst` and `scales` are arrays of
    any strides, or dtypes to allocate. Codes are e4m3fn, e5m2, int8, or `packed` "e2m1" or "int4".
    Scales are float32 by default, or bfloat16, float16, e8m0fnu or e4m3fn. Lists for `dst`, `block`
    and `scales` make several results, of which a GPU can make two from one read.

    With `Q` as the codes' largest value, a scale is `max(largest magnitude, floor) / Q /
    global_scale`, kept within the normal numbers of its dtype. Each code is `x / (scale *
    global_scale)`, rounded to nearest even and clamped to `Q`. A block with a NaN or an infinity
    gets the scale NaN. `scale_rounding` makes each scale a power of two: "up", which is e8m0's
    default, or "ocp" as the specification of MX formats says. `tiled` scales are a flat array in
    cuBLAS's tiles of 128 by 4, padded with zeros.

    `dst_index` sends each row, with its scales, to a slot of the given arrays, by the rules of
    `copy_indexed`. The leading axes of `src` broadcast to its shape, and blocks lie within rows.

    >>> codes, scales = restride.quantize(np.array([[127, -3.5], [2, -508]]), np.int8, (1, -1))
    >>> codes.tolist(), scales.tolist()
    ([[127, -4], [0, -127]], [[1.0], [4.0]])
    """
    source, are_several = as_codes(src), isinstance(dst, (list, tuple))
    like, shape = source[0], shape_of_codes(source)
    dsts: list[Any] = [*dst] if are_several else [dst]
    blocks = [_extents(each, shape) for each in (block if are_several else [block])]
    scales = dtype_named(like, "float32") if scales is None else scales
    given = [*scales] if isinstance(scales, (list, tuple)) else [scales] * len(dsts)
    if not len(dsts) == len(blocks) == len(given) > 0:
        counts = f"{len(dsts)} destinations, {len(blocks)} blocks and {len(given)} arrays of scales"
        raise ValueError(f"there are {counts}; give one or more of each, and as many")
    if dst_index is not None and any(_is_dtype(target) for target in dsts + given):
        raise TypeError("dst_index needs arrays for both dst and scales")

    dsts = [new(like, [*shape], target) if _is_dtype(target) else target for target in dsts]
    given = [
        new(like, _scales_shape(shape, own, tiled), target) if _is_dtype(target) else target
        for own, target in zip(blocks, given, strict=True)
    ]
    targets = [as_codes(target) for target in dsts]
    rule = float(floor), scale_rounding, global_scale, bool(tiled)
    scatter = dst_index, bool(skip_negative), bool(disjoint)
    writer(targets[0][0]).quantize(source, targets, blocks, given, rule, scatter, stream)
    return (tuple(dsts), tuple(given)) if are_several else (dsts[0], given[0])


def dequantize(
    src: Array | Packed,
    scales: Array,
    block: Block,
    dst: Any,
    *,
    zero_points: Array | Packed | None = None,
    global_scale: Factor = None,
    tiled: bool = False,
    stream: object = None,
) -> Any:
    """Returns `(src - zero_point) * (scale * global_scale)`, computed in float32. See `quantize`.

    `dst` is an array, or a dtype to allocate. `zero_points` has the shape of the blocks, or ().

    >>> restride.dequantize(np.ones(5, np.int8), np.float32([2, 3]), (4,), np.float16).tolist()
    [2.0, 2.0, 2.0, 2.0, 3.0]
    """
    source = as_codes(src)
    extents = _extents(block, shape := shape_of_codes(source))
    dst = new(source[0], [*shape], dst) if _is_dtype(dst) else dst
    target = as_codes(dst)
    rule = None if zero_points is None else as_codes(zero_points), global_scale, bool(tiled)
    writer(target[0]).dequantize(source, scales, extents, target, rule, stream)
    return dst


def abs_max(src: Array | Packed, block: Block, dst: Any = None, stream: object = None) -> Any:
    """Returns the largest magnitude of each block, which is NaN if it has one. See `quantize`.

    `dst` is an array, or a dtype to allocate in place of float32. For NVFP4, `global_scale` is the
    largest magnitude of the whole tensor, divided by 2688.

    >>> restride.abs_max(np.array([[1, -7, 2], [3, 0, -5]]), (-1, 2)).tolist()
    [[7.0, 5.0]]
    """
    source = as_codes(src)
    extents = _extents(block, shape := shape_of_codes(source))
    dst = dtype_named(source[0], "float32") if dst is None else dst
    dst = new(source[0], _scales_shape(shape, extents), dst) if _is_dtype(dst) else dst
    target = as_codes(dst)
    writer(target[0]).abs_max(source, extents, target, stream)
    return dst
