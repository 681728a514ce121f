"""The functions that return their result, in terms of operators that a tracer sees.

A move is put in PyTorch's own operators, which a compiler fuses into their neighbours and which
every transform knows. Where those would give other bits, it is one of ours.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._results import Several
from .._shapes import axes_in, counted_axis, gathered_shape, inverse, order_of
from .._types import MODES
from .arguments import as_tensor, fits_int64
from .indexing import padded_places, pattern_steps, unravelled
from .operators import call_operator

_FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
_SIGNED = [torch.int16, torch.int32, torch.int64]
# For each dtype that all of PyTorch's moves take, the others to which it converts as we do. Its
# casts to integers and to fp8 do not saturate, and it rounds twice from 64 bits to 16.
_SAME_CASTS = {
    **dict.fromkeys(_FLOATS[:3], _FLOATS),
    torch.float64: _FLOATS[2:],
    **dict.fromkeys([torch.bool, torch.uint8, torch.int8, torch.int16], _FLOATS + _SIGNED),
    **dict.fromkeys(_SIGNED[1:], _FLOATS[2:] + _SIGNED),
    torch.complex64: [],
    torch.complex128: [],
}


def is_ordinary(src: Any, dtype: Any = None) -> bool:
    """Whether PyTorch's operators move `src`, and convert it to `dtype`, as ours do."""
    casts = _SAME_CASTS.get(src.dtype)
    return casts is not None and (dtype in (None, src.dtype) or dtype in casts)


def check_stream(stream: object) -> None:
    if stream is not None:
        raise ValueError("a traced call runs on the current stream, so pass no stream")


def number_as_tensor(number: Any, like: Any) -> Any:
    """A tensor on the device of `like`, so that one graph serves every value of the number."""
    if isinstance(number, (float, torch.SymFloat)):
        # The compiler keeps a float variable only as the operand of an operator.
        return like.new_ones((), dtype=torch.float64) * number
    if isinstance(number, (int, torch.SymInt)) and fits_int64(number):
        return like.new_full((), number, dtype=torch.int64)
    if isinstance(number, int):
        return call_operator("scalar", like.new_empty(()), number, _widest(number))
    return as_tensor(number).to(like.device) if not isinstance(number, torch.Tensor) else number


def _widest(number: int) -> Any:
    return torch.uint64 if 0 <= number < 2**64 else torch.float64


def traced_options(options: Any, like: Any) -> Any:
    if options is None:
        return None
    factors = [None if each is None else number_as_tensor(each, like) for each in options[:3]]
    return (*factors, options[3])


def each_traced(options: list[Any], like: Any) -> list[Any]:
    return [traced_options(each, like) for each in options]


def for_each_piece(options: list[Any], count: int) -> list[Any]:
    return options if len(options) > 1 else (options or [None]) * count


def rearranged(src: Any, pattern: str, extents: Any, options: Any) -> tuple[Any, Any, list[int]]:
    """A view with the result's elements in their order, its options, and the result's shape."""
    split, order, shape = pattern_steps(src.shape, pattern, extents)
    view = as_tensor(src).reshape(split).permute(order)
    if options := traced_options(options, view):
        factors = [it if it is None else it.expand(shape).view(view.shape) for it in options[:3]]
        options = (*factors, options[3])
    return view, options, shape


def _dense(view: Any, order: str, dtype: Any) -> Any:
    """A new tensor with the strides that an eager call gives."""
    axes = axes_in(order, view.ndim)
    outermost_first = view if order == "C" else view.permute(axes)
    dense = outermost_first.to(dtype or view.dtype).clone(memory_format=torch.contiguous_format)
    return dense if order == "C" else dense.permute(inverse(axes))


def _skipping(entries: Any, rows: int, skip_negative: bool, skipped: Any) -> tuple[Any, bool]:
    """Counts bad entries in `skipped`, which no operator may write, and makes them padding."""
    if skipped is None:
        return entries, skip_negative
    entries = as_tensor(entries).to(torch.int64)
    is_bad = (entries >= rows) if skip_negative else (entries >= rows) | (entries < 0)
    skipped.copy_(is_bad.sum())
    return entries.where(~is_bad, -1), True


class _TracedResults:
    """Has the methods of `Results`."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            check_stream(arguments[-1])
            return call_operator(name, *arguments[:-1])

        return call

    def copy(self, src: Any, order: str, options: Any, dtype: Any, stream: Any) -> Any:
        check_stream(stream)
        if options is None and (dtype in (None, src.dtype) or is_ordinary(src, dtype)):
            return _dense(src, order, dtype)
        return call_operator("copy", src, order, traced_options(options, src), dtype)

    def scalar(self, like: Any, value: Any, dtype: Any, stream: Any) -> Any:
        dtype = dtype or like.dtype
        is_integer = isinstance(value, (int, torch.SymInt))
        if is_integer and dtype in [torch.uint8, torch.int8, *_SIGNED]:
            if torch.iinfo(dtype).min <= value <= torch.iinfo(dtype).max:
                return like.new_full((), value, dtype=dtype)
        elif is_integer and dtype in [torch.bool, *_FLOATS] and abs(value) <= 2**15:
            return like.new_full((), value, dtype=torch.float32).to(dtype)
        elif not is_integer and not isinstance(value, complex):
            return self.copy(number_as_tensor(value, like), "C", None, dtype, stream)
        # This also raises what an eager call would.
        return call_operator("scalar", like.detach().new_empty(()), value, dtype)

    def copy_reshaped(self, src: Any, shape: Sequence[int], dtype: Any, stream: Any) -> Any:
        return self.copy(src, "C", None, dtype, stream).view(shape)

    def rearrange(
        self, src: Any, pattern: str, extents: Any, options: Any, dtype: Any, stream: Any
    ) -> Any:
        view, options, shape = rearranged(src, pattern, extents, options)
        return self.copy(view, "C", options, dtype, stream).view(shape)

    def copy_many(self, srcs: list[Any], options: Any, dtype: Any, stream: Any) -> Several:
        pairs = zip(srcs, for_each_piece(options, len(srcs)), strict=True)
        return tuple(self.copy(as_tensor(src), "C", own, dtype, stream) for src, own in pairs)

    def concat(self, srcs: list[Any], axis: int, options: Any, dtype: Any, stream: Any) -> Any:
        check_stream(stream)
        srcs = [as_tensor(src) for src in srcs]
        dtype = dtype or functools.reduce(torch.promote_types, [src.dtype for src in srcs])
        if options or not all(is_ordinary(src, dtype) for src in srcs):
            return call_operator("concat", srcs, axis, each_traced(options, srcs[0]), dtype)
        axis = counted_axis(axis, srcs[0].ndim)
        return _dense(torch.cat([src.to(dtype) for src in srcs], axis), order_of(srcs), dtype)

    def split(
        self, src: Any, sizes: list[int], axis: int, options: Any, dtype: Any, stream: Any
    ) -> Several:
        check_stream(stream)
        if options:
            return tuple(call_operator("split", src, sizes, axis, each_traced(options, src), dtype))
        order = order_of([src])
        return tuple(self.copy(part, order, None, dtype, stream) for part in src.split(sizes, axis))

    def pad(self, src: Any, widths: Any, mode: str, value: Any, dtype: Any, stream: Any) -> Any:
        check_stream(stream)
        if mode not in MODES or not is_ordinary(src, dtype):
            return call_operator("pad", src, widths, mode, value, dtype)
        padded = src.to(dtype or src.dtype)
        if mode == "constant":
            last_first = [width for around in widths[::-1] for width in around]
            inside = torch.constant_pad_nd(torch.ones_like(src, dtype=torch.bool), last_first)
            padding = self.scalar(padded, value, None, None)
            padded = torch.where(inside, torch.constant_pad_nd(padded, last_first), padding)
        else:
            for axis, around in enumerate(widths):
                if around[0] + around[1] > 0:
                    places = padded_places(src.shape[axis], around, mode, src.device)
                    padded = padded.index_select(axis, places)
        return _dense(padded, order_of([src]), dtype)

    def roll(self, src: Any, shifts: list[int], axes: list[int], dtype: Any, stream: Any) -> Any:
        check_stream(stream)
        if not axes or not is_ordinary(src, dtype):
            return call_operator("roll", src, shifts, axes, dtype)
        return _dense(src.to(dtype or src.dtype).roll(shifts, axes), order_of([src]), dtype)

    def gather(self, srcs: list[Any], index: tuple[Any, int], *rest: Any) -> Several:
        skip_negative, skipped, max_sms, options, dtype, stream = rest
        check_stream(stream)
        entries, axes = as_tensor(index[0]), index[1]
        # This refuses too many axes.
        gathered_shape(srcs[0].shape, entries, axes)
        leading = srcs[0].shape[:axes]
        rows = math.prod(leading)
        entries, skip_negative = _skipping(entries, rows, skip_negative, skipped)
        is_fusable = (
            all(is_ordinary(src, dtype) and src.shape[:axes] == leading for src in srcs)
            and entries.dtype in _SIGNED[1:]
            and entries.device == srcs[0].device
            and (max_sms, options) == (None, [])
            and rows > 0
        )
        if not is_fusable:
            options = each_traced(options, srcs[0])
            rules = skip_negative, None, max_sms
            return tuple(call_operator("gather", srcs, (entries, axes), *rules, options, dtype))
        # PyTorch would wrap a negative entry, and refuses one past the end.
        indices = unravelled(entries.where(entries >= 0, 0 if skip_negative else rows), leading)
        results = [src.to(dtype or src.dtype)[indices] for src in srcs]
        if skip_negative:
            masks = [(entries < 0).view([*entries.shape] + [1] * (src.ndim - axes)) for src in srcs]
            results = [it.masked_fill(mask, 0) for it, mask in zip(results, masks, strict=True)]
        return tuple(_dense(result, "C", dtype) for result in results)

    def group_by(self, keys: Any, groups: int, align: int, *rest: Any) -> Several:
        skip_negative, skipped, stream = rest
        check_stream(stream)
        keys, skip_negative = _skipping(keys, groups, skip_negative, skipped)
        return tuple(call_operator("group_by", keys, groups, align, skip_negative, None))

    def gather_sum(self, src: Any, index: Any, weights: Any, *rest: Any) -> Any:
        skip_negative, skipped, dtype, stream = rest
        check_stream(stream)
        index, skip_negative = _skipping(index, math.prod(src.shape[:1]), skip_negative, skipped)
        return call_operator("gather_sum", src, index, weights, skip_negative, None, dtype)


TRACED_RESULTS = _TracedResults()
