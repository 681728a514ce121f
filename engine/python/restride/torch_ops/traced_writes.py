"""The functions of the native half, in terms of operators that a tracer sees.

Each is the operator `write`. One that overwrites all of its destination also makes its result,
which a compiler may fuse into its neighbours instead, and which the transforms copy there.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._guards import TracingContext
from torch.compiler import is_dynamo_compiling

from .._arguments import has_factors
from .._errors import refuse_gradients
from .._shapes import counted_axis, gathered_shape
from .arguments import as_tensor
from .operators import call_operator
from .traced_results import (
    TRACED_RESULTS,
    check_stream,
    each_traced,
    for_each_piece,
    is_ordinary,
    number_as_tensor,
    rearranged,
    traced_options,
)
from .writing import call_writer

_NUMBERS = (int, float, complex, torch.SymInt, torch.SymFloat)


def _check_no_gradients(arguments: Any) -> None:
    if isinstance(arguments, (list, tuple)):
        for argument in arguments:
            _check_no_gradients(argument)
    elif isinstance(arguments, torch.Tensor) and arguments.requires_grad:
        refuse_gradients()


def _check(stream: object, *arguments: Any) -> None:
    check_stream(stream)
    if torch.is_grad_enabled():
        _check_no_gradients(arguments)


def _is_compiling_in_this_thread() -> bool:
    # `is_compiling` is true in every thread. `torch.export` traces without Dynamo, in a context.
    return is_dynamo_compiling() or TracingContext.try_get() is not None


def _store(results: list[Any], dsts: list[Any], name: str, *arguments: Any) -> None:
    """`results` are what the native function gives `dsts`, if it is called with the arguments."""
    for result, dst in zip(results, dsts, strict=True):
        if result.shape != dst.shape:
            problem = f"the result has shape {[*result.shape]}, but the destination {[*dst.shape]}"
            raise ValueError(problem)
    if not all(is_ordinary(dst) for dst in dsts):
        call_writer(name, dsts, [], *arguments)
    elif _is_compiling_in_this_thread():
        call_writer(name, dsts, results, *arguments)
    else:
        for result, dst in zip(results, dsts, strict=True):
            dst.copy_(result)


def _broadcast(src: Any, dst: Any) -> Any:
    """As in NumPy, the source may have more axes if their extents are 1."""
    spare = max(src.ndim - dst.ndim, 0)
    return src.reshape(src.shape[spare:]).to(dst.device).expand(dst.shape)


def _converted(src: Any, dst: Any, options: Any) -> Any:
    if has_factors(options):
        src = _broadcast(number_as_tensor(src, dst), dst)
    elif isinstance(src, _NUMBERS) and (options is None or isinstance(src, (int, torch.SymInt))):
        return _broadcast(TRACED_RESULTS.scalar(dst, src, None, None), dst)
    result = TRACED_RESULTS.copy(number_as_tensor(src, dst), "C", options, dst.dtype, None)
    return _broadcast(result, dst)


def copy(src: Any, dst: Any, stream: object, options: Any) -> None:
    _check(stream, src, dst, options)
    result = _converted(src, dst, options)
    if not isinstance(src, (torch.Tensor, int, torch.SymInt, complex)):
        src = number_as_tensor(src, dst)
    _store([result], [dst], "copy", src, dst, None, traced_options(options, dst))


def copy_reshaped(src: Any, dst: Any, stream: object) -> None:
    _check(stream, src, dst)
    result = TRACED_RESULTS.copy_reshaped(as_tensor(src), dst.shape, dst.dtype, None)
    _store([result], [dst], "copy_reshaped", src, dst, None)


def rearrange(src: Any, pattern: str, dst: Any, stream: object, extents: Any, options: Any) -> None:
    _check(stream, src, dst, options)
    view, options, shape = rearranged(src, pattern, extents, options)
    if [*dst.shape] != shape:
        raise ValueError(f"the pattern gives shape {shape}, but the destination has {[*dst.shape]}")
    copy(view, dst.view(view.shape), None, options)


def copy_many(srcs: list[Any], dsts: list[Any], options: Any, stream: object) -> None:
    _check(stream, srcs, dsts, options)
    pairs = zip(srcs, dsts, for_each_piece(options, len(dsts)), strict=True)
    results = [_converted(src, dst, own) for src, dst, own in pairs]
    _store(results, dsts, "copy_many", srcs, dsts, each_traced(options, dsts[0]), None)


def concat(srcs: list[Any], dst: Any, axis: int, options: Any, stream: object) -> None:
    _check(stream, srcs, dst, options)
    parts = [as_tensor(src).to(dst.device) for src in srcs]
    result = TRACED_RESULTS.concat(parts, axis, options, dst.dtype, None)
    _store([result], [dst], "concat", srcs, dst, axis, each_traced(options, dst), None)


def split(src: Any, dsts: list[Any], axis: int, options: Any, stream: object) -> None:
    _check(stream, src, dsts, options)
    axis = counted_axis(axis, src.ndim)
    arguments = src, dsts, axis, each_traced(options, dsts[0]), None
    if options:
        call_writer("split", dsts, [], *arguments)
        return
    pairs = zip(as_tensor(src).split([dst.shape[axis] for dst in dsts], axis), dsts, strict=True)
    results = [TRACED_RESULTS.copy(part, "C", None, dst.dtype, None) for part, dst in pairs]
    _store(results, dsts, "split", *arguments)


def pad(src: Any, dst: Any, before: list[int], mode: str, value: Any, stream: object) -> None:
    _check(stream, src, dst)
    sides = zip(before, src.shape, dst.shape, strict=True)
    widths = [[start, whole - start - inner] for start, inner, whole in sides]
    if any(start < 0 or end < 0 for start, end in widths):
        raise ValueError(f"shape {[*src.shape]} at {before} does not lie within {[*dst.shape]}")
    result = TRACED_RESULTS.pad(as_tensor(src), widths, mode, value, dst.dtype, None)
    _store([result], [dst], "pad", src, dst, before, mode, value, None)


def roll(src: Any, dst: Any, shifts: list[int], axes: list[int], stream: object) -> None:
    _check(stream, src, dst)
    result = TRACED_RESULTS.roll(as_tensor(src), shifts, axes, dst.dtype, None)
    _store([result], [dst], "roll", src, dst, shifts, axes, None)


def scan(src: Any, dst: Any, *rest: Any) -> None:
    *how, keys, stream = rest
    _check(stream, src, dst, keys)
    result = TRACED_RESULTS.scan(src, tuple(how), keys, dst.dtype, None)
    _store([result], [dst], "scan", src, dst, *how, keys, None)


def copy_indexed(srcs: list[Any], dsts: list[Any], indices: Any, *rest: Any) -> None:
    skip_negative, disjoint, skipped, max_sms, options, stream = rest
    _check(stream, srcs, dsts, options)
    (src_index, src_axes), (dst_index, _) = indices
    options = each_traced(options, dsts[0])
    arguments = srcs, dsts, indices, skip_negative, disjoint, skipped, max_sms, options, None
    overwrites_all = dst_index is None and skipped is None and not skip_negative
    if overwrites_all and src_index is not None and len(srcs) == len(dsts):
        shapes = [(*gathered_shape(src.shape, src_index, src_axes),) for src in srcs]
        if all(
            (dst.shape, dst.dtype, dst.device) == (shape, dsts[0].dtype, src.device)
            for src, dst, shape in zip(srcs, dsts, shapes, strict=True)
        ):
            rules = False, None, max_sms, options
            results = TRACED_RESULTS.gather(srcs, indices[0], *rules, dsts[0].dtype, None)
            _store([*results], dsts, "copy_indexed", *arguments)
            return
    call_writer("copy_indexed", dsts if skipped is None else [*dsts, skipped], [], *arguments)


def quantize(src: Any, dsts: list[Any], blocks: Any, scales: list[Any], *rest: Any) -> None:
    *rules, stream = rest
    _check(stream, src, dsts, scales, rules)
    written = [dst[0] for dst in dsts] + scales
    call_writer("quantize", written, [], src, dsts, blocks, scales, *rules, None)


def dequantize(src: Any, scales: Any, block: Any, dst: Any, rule: Any, stream: object) -> None:
    _check(stream, src, scales, dst, rule)
    call_writer("dequantize", [dst[0]], [], src, scales, block, dst, rule, None)


def abs_max(src: Any, block: Any, dst: Any, stream: object) -> None:
    _check(stream, src, dst)
    call_writer("abs_max", [dst[0]], [], src, block, dst, None)


def convert_packed(src: Any, pattern: Any, dst: Any, stream: object) -> None:
    _check(stream, src, dst)
    call_writer("convert_packed", [dst[0]], [], src, pattern, dst, None)


def _writing(name: str, outputs: Sequence[int]) -> Callable[..., None]:
    """A function whose arguments end with a stream. It writes those at `outputs`, unless None."""

    def call(*arguments: Any) -> None:
        *before, stream = arguments
        _check(stream, before)
        written = [before[place] for place in outputs if before[place] is not None]
        call_writer(name, written, [], *before, None)

    return call


group_by = _writing("group_by", [3, 4, 5, 7])
gather_sum = _writing("gather_sum", [3, 5])
to_padded = _writing("to_padded", [2])
from_padded = _writing("from_padded", [2])


def _counting(name: str, outputs: Sequence[int]) -> Callable[..., int | None]:
    """A function whose arguments end with a count and a stream. It writes those at `outputs`."""

    def call(*arguments: Any) -> int | None:
        *before, given, stream = arguments
        _check(stream, before)
        dsts = [before[place] for place in outputs]
        count = dsts[0].new_empty(1, dtype=torch.int64) if given is None else given
        call_writer(name, [*dsts, count], [], *before, count, None)
        if given is not None:
            return None
        if name == "copy_buffers":
            torch._assert_async(count == 0, "a buffer reaches outside its array: pass skipped")
            return 0
        for dst in dsts:
            count = call_operator("checked_count", count, dst.shape[0], None)
        found: int = count.item()
        return found

    return call


unique = _counting("unique", [1])
unique_by_key = _counting("unique_by_key", [2, 3])
reduce_by_key = _counting("reduce_by_key", [2, 3])
select_if = _counting("select_if", [1])
select_flagged = _counting("select_flagged", [2])
nonzero = _counting("nonzero", [1])
select_masked = _counting("select_masked", [2])
run_length_encode = _counting("run_length_encode", [1, 2])
non_trivial_runs = _counting("non_trivial_runs", [1, 2])
run_length_decode = _counting("run_length_decode", [2])
copy_buffers = _counting("copy_buffers", [1])
