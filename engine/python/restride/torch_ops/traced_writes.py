"""The functions of the native half, in terms of operators that a tracer sees.

One that overwrites all of its destination makes its result, which PyTorch then copies there. The
compiler fuses the two. Any other is the operator of `writing`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._errors import refuse_gradients
from .._shapes import counted_axis
from .arguments import as_tensor
from .operators import call_operator
from .traced_results import (
    TRACED_RESULTS,
    check_stream,
    is_ordinary,
    number_as_tensor,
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


def _store(results: Sequence[Any], dsts: Sequence[Any]) -> None:
    for result, dst in zip(results, dsts, strict=True):
        if result.shape != dst.shape:
            problem = f"the result has shape {[*result.shape]}, but the destination {[*dst.shape]}"
            raise ValueError(problem)
    for result, dst in zip(results, dsts, strict=True):
        if is_ordinary(dst):
            dst.copy_(result)
        else:
            call_writer("copy", [dst], result, dst, None, None)


def _broadcast(src: Any, dst: Any) -> Any:
    """As in NumPy, the source may have more axes if their extents are 1."""
    spare = max(src.ndim - dst.ndim, 0)
    return src.reshape(src.shape[spare:]).to(dst.device).expand(dst.shape)


def _converted(src: Any, dst: Any, options: Any) -> Any:
    is_scaled = options is not None and any(factor is not None for factor in options[:3])
    if is_scaled:
        src = _broadcast(number_as_tensor(src, dst), dst)
    elif isinstance(src, _NUMBERS) and (options is None or isinstance(src, (int, torch.SymInt))):
        return _broadcast(TRACED_RESULTS.scalar(dst, src, None, None), dst)
    result = TRACED_RESULTS.copy(number_as_tensor(src, dst), "C", options, dst.dtype, None)
    return _broadcast(result, dst)


def copy(src: Any, dst: Any, stream: object, options: Any) -> None:
    _check(stream, src, dst, options)
    if is_ordinary(dst) or isinstance(src, _NUMBERS):
        _store([_converted(src, dst, options)], [dst])
    else:
        call_writer("copy", [dst], src, dst, None, traced_options(options, dst))


def copy_reshaped(src: Any, dst: Any, stream: object) -> None:
    _check(stream, src, dst)
    _store([TRACED_RESULTS.copy_reshaped(as_tensor(src), dst.shape, dst.dtype, None)], [dst])


def rearrange(src: Any, pattern: str, dst: Any, stream: object, extents: Any) -> None:
    _check(stream, src, dst)
    _store([TRACED_RESULTS.rearrange(as_tensor(src), pattern, extents, dst.dtype, None)], [dst])


def copy_many(srcs: list[Any], dsts: list[Any], stream: object) -> None:
    _check(stream, srcs, dsts)
    _store([_converted(src, dst, None) for src, dst in zip(srcs, dsts, strict=True)], dsts)


def concat(srcs: list[Any], dst: Any, axis: int, stream: object) -> None:
    _check(stream, srcs, dst)
    parts = [as_tensor(src).to(dst.device) for src in srcs]
    _store([TRACED_RESULTS.concat(parts, axis, dst.dtype, None)], [dst])


def split(src: Any, dsts: list[Any], axis: int, stream: object) -> None:
    _check(stream, src, dsts)
    axis = counted_axis(axis, src.ndim)
    pairs = zip(as_tensor(src).split([dst.shape[axis] for dst in dsts], axis), dsts, strict=True)
    _store([TRACED_RESULTS.copy(part, "C", None, dst.dtype, None) for part, dst in pairs], dsts)


def pad(src: Any, dst: Any, before: list[int], mode: str, value: Any, stream: object) -> None:
    _check(stream, src, dst)
    sides = zip(before, src.shape, dst.shape, strict=True)
    widths = [[start, whole - start - inner] for start, inner, whole in sides]
    if any(start < 0 or end < 0 for start, end in widths):
        raise ValueError(f"shape {[*src.shape]} at {before} does not lie within {[*dst.shape]}")
    _store([TRACED_RESULTS.pad(as_tensor(src), widths, mode, value, dst.dtype, None)], [dst])


def roll(src: Any, dst: Any, shifts: list[int], axes: list[int], stream: object) -> None:
    _check(stream, src, dst)
    _store([TRACED_RESULTS.roll(as_tensor(src), shifts, axes, dst.dtype, None)], [dst])


def scan(src: Any, dst: Any, *rest: Any) -> None:
    *how, keys, stream = rest
    _check(stream, src, dst, keys)
    _store([TRACED_RESULTS.scan(src, tuple(how), keys, dst.dtype, None)], [dst])


def copy_indexed(srcs: list[Any], dsts: list[Any], indices: Any, *rest: Any) -> None:
    skip_negative, disjoint, skipped, max_sms, options, stream = rest
    _check(stream, srcs, dsts, options)
    (src_index, src_axes), (dst_index, _) = indices
    overwrites_all = dst_index is None and skipped is None and not skip_negative
    if overwrites_all and src_index is not None and len(srcs) == len(dsts):
        shapes = [(*src_index.shape, *src.shape[src_axes:]) for src in srcs]
        if all(
            (dst.shape, dst.dtype, dst.device) == (shape, dsts[0].dtype, src.device)
            for src, dst, shape in zip(srcs, dsts, shapes, strict=True)
        ):
            rules = False, None, max_sms, options
            _store(TRACED_RESULTS.gather(srcs, indices[0], *rules, dsts[0].dtype, None), dsts)
            return
    options = [traced_options(each, dsts[0]) for each in options]
    written = dsts if skipped is None else [*dsts, skipped]
    rules = skip_negative, disjoint, skipped, max_sms
    call_writer("copy_indexed", written, srcs, dsts, indices, *rules, options, None)


def _counting(name: str, outputs: Sequence[int]) -> Callable[..., int | None]:
    """A function whose arguments end with a count and a stream. It writes those at `outputs`."""

    def call(*arguments: Any) -> int | None:
        *before, given, stream = arguments
        _check(stream, before)
        dsts = [before[place] for place in outputs]
        count = dsts[0].new_empty(1, dtype=torch.int64) if given is None else given
        call_writer(name, [*dsts, count], *before, count, None)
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
select_masked = _counting("select_masked", [2])
run_length_encode = _counting("run_length_encode", [1, 2])
non_trivial_runs = _counting("non_trivial_runs", [1, 2])
run_length_decode = _counting("run_length_decode", [2])
copy_buffers = _counting("copy_buffers", [1])
