"""The derivatives of the functions that return their result.

Each is linear in each of its sources, so its backward pass is its transpose. The transposes call
differentiable functions in turn, which gives the higher derivatives.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import torch
from torch._C._functorch import unwrap_if_dead
from torch.autograd.function import _SingleLevelFunction

from .._arguments import has_factors
from .._backend import maker
from .._results import Several
from .._shapes import inverse
from .indexing import padded_places, pattern_steps

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


# Unlike `torch.autograd.Function`, it can be applied inside an operator's autograd kernel under
# `torch.func`, and costs no Python of its own.
class RestrideFunction(_SingleLevelFunction):  # type: ignore[misc]
    """`transpose` takes the results' gradients and then the saved tensors, such as an index."""

    @staticmethod
    def forward(
        ctx: Any, make: Callable[[], Any], transpose: Any, saved: Sequence[Any], *srcs: Any
    ) -> Any:
        ctx.transpose = transpose
        if saved:
            ctx.save_for_backward(*saved)
        return make()

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        saved = map(unwrap_if_dead, ctx.saved_tensors)
        return None, None, None, *ctx.transpose(*map(_in_memory, grads), *saved)


def _in_memory(grad: Any) -> Any:
    """Autograd may pass zeros that have no memory, or a sign that is yet to be applied."""
    is_lazy = grad._is_zerotensor() or grad.is_conj() or grad.is_neg()
    return grad.clone() if is_lazy else grad


def _linear(
    make: Any, transpose: Any, srcs: Sequence[Any], dtype: Any, saved: Sequence[Any] = ()
) -> Any:
    """`make` takes no arguments. `transpose` must not refer to a source, or it would keep it."""
    if dtype is not None and not (dtype.is_floating_point or dtype.is_complex):
        _refuse(f"a conversion to {dtype}")
    return RestrideFunction.apply(make, transpose, saved, *srcs)


def _refuse(what: str) -> NoReturn:
    raise RuntimeError(f"restride has no derivative of {what}: pass the tensor's detach()")


def _for(grad: Any, dtype: Any) -> Any:
    """The part of a gradient that concerns a source of this dtype."""
    return grad if dtype.is_complex else torch.real(grad)


def _cast(grad: Any, dtype: Any) -> Any:
    if grad.dtype == dtype:
        return grad
    return maker(grad).copy(_for(grad, dtype), "C", None, dtype, None)


def _cast_each(grads: Sequence[Any], dtypes: Sequence[Any]) -> list[Any]:
    """Sources of integers have no gradient."""
    return [
        _cast(grad, dtype) if dtype.is_floating_point or dtype.is_complex else None
        for grad, dtype in zip(grads, dtypes, strict=True)
    ]


def _refuse_factors(options: Sequence[Any]) -> None:
    if any(map(has_factors, options)):
        _refuse("a scale, an offset or a divisor")


def _positions(src: Any, axes: int) -> Any:
    """A number for each index of the leading axes."""
    return torch.arange(math.prod(src.shape[:axes]), device=src.device).view(src.shape[:axes])


def _named_rows(entries: Any, rows: int, device: Any, may_skip: bool) -> Any:
    """The entries as int64, with -1 for those that were skipped."""
    entries = entries.to(device, torch.int64)
    return entries.where((entries >= 0) & (entries < rows), -1) if may_skip else entries


def _added_at(entries: Any, terms: Any, shape: Sequence[int], axes: int, may_skip: bool) -> Any:
    """The transpose of a gather from an array of this shape."""
    rows = math.prod(shape[:axes])
    entries = _named_rows(entries, rows, terms.device, may_skip).flatten()
    # What was skipped adds up in a spare first row.
    spare = int(may_skip)
    sums = terms.new_zeros([spare + rows, *shape[axes:]])
    sums = sums.index_add(0, entries + spare, terms.reshape([entries.shape[0], *shape[axes:]]))
    return sums[spare:].view(shape)


class Gradients:
    """The methods of `Results`, for sources that need gradients. `results` computes the values."""

    def __init__(self, results: Any) -> None:
        self._results = results

    def __getattr__(self, name: str) -> NoReturn:
        _refuse(name)

    def copy(self, src: Any, order: str, options: Any, dtype: Any, stream: Any) -> Any:
        _refuse_factors([options])
        make, own = partial(self._results.copy, src, order, options, dtype, stream), src.dtype
        return _linear(make, lambda grad: [_cast(grad, own)], [src], dtype)

    def copy_reshaped(self, src: Any, shape: Sequence[int], dtype: Any, stream: Any) -> Any:
        before, own = [*src.shape], src.dtype

        def transpose(grad: Any) -> list[Any]:
            return [maker(grad).copy_reshaped(_for(grad, own), before, own, None)]

        make = partial(self._results.copy_reshaped, src, shape, dtype, stream)
        return _linear(make, transpose, [src], dtype)

    def rearrange(
        self, src: Any, pattern: str, extents: Any, options: Any, dtype: Any, stream: Any
    ) -> Any:
        _refuse_factors([options])
        before, own = src.shape, src.dtype

        def transpose(grad: Any) -> list[Any]:
            split, order, _ = pattern_steps(before, pattern, extents)
            parts = _for(grad, own).reshape([split[axis] for axis in order])
            return [maker(grad).copy_reshaped(parts.permute(inverse(order)), before, own, None)]

        make = partial(self._results.rearrange, src, pattern, extents, options, dtype, stream)
        return _linear(make, transpose, [src], dtype)

    def copy_many(self, srcs: list[Any], options: Any, dtype: Any, stream: Any) -> Several:
        _refuse_factors(options)
        own = options[0] if options else None
        # One node for all would make every result need gradients, and give the unused ones zeros.
        return tuple(maker(src).copy(src, "C", own, dtype, stream) for src in srcs)

    def concat(self, srcs: list[Any], axis: int, options: Any, dtype: Any, stream: Any) -> Any:
        _refuse_factors(options)
        shapes, dtypes = [src.shape for src in srcs], [src.dtype for src in srcs]

        def transpose(grad: Any) -> list[Any]:
            return _cast_each(grad.split([shape[axis] for shape in shapes], axis), dtypes)

        make = partial(self._results.concat, srcs, axis, options, dtype, stream)
        return _linear(make, transpose, srcs, dtype)

    def split(
        self, src: Any, sizes: list[int], axis: int, options: Any, dtype: Any, stream: Any
    ) -> Several:
        _refuse_factors(options)
        own = src.dtype

        def transpose(*grads: Any) -> list[Any]:
            parts = [_for(grad, own) for grad in grads]
            return [maker(parts[0], parts).concat(parts, axis, [], own, None)]

        make = partial(self._results.split, src, sizes, axis, options, dtype, stream)
        return tuple(_linear(make, transpose, [src], dtype))

    def pad(self, src: Any, widths: Any, mode: str, value: Any, dtype: Any, stream: Any) -> Any:
        before, own = src.shape, src.dtype

        def transpose(grad: Any) -> list[Any]:
            for axis, (extent, around) in enumerate(zip(before, widths, strict=True)):
                if mode == "constant":
                    grad = grad.narrow(axis, around[0], extent)
                elif sum(around) > 0:
                    places, grad = (
                        padded_places(extent, around, mode, grad.device),
                        _cast(grad, own),
                    )
                    sums = grad.new_zeros([*grad.shape[:axis], extent, *grad.shape[axis + 1 :]])
                    grad = sums.index_add(axis, places, grad)
            return [_cast(grad, own)]

        make = partial(self._results.pad, src, widths, mode, value, dtype, stream)
        return _linear(make, transpose, [src], dtype)

    def roll(self, src: Any, shifts: list[int], axes: list[int], dtype: Any, stream: Any) -> Any:
        own = src.dtype

        def transpose(grad: Any) -> list[Any]:
            back = [-shift for shift in shifts]
            return [maker(grad).roll(_for(grad, own), back, axes, own, None)]

        make = partial(self._results.roll, src, shifts, axes, dtype, stream)
        return _linear(make, transpose, [src], dtype)

    def gather(self, srcs: list[Any], index: tuple[Any, int], *rest: Any) -> Several:
        (entries, axes), (skip_negative, skipped, _, options, dtype, _) = index, rest
        _refuse_factors(options)
        may_skip = skip_negative or skipped is not None

        def one(src: Any) -> Any:
            before, own = src.shape, src.dtype

            def transpose(grad: Any, entries: Any) -> list[Any]:
                return [_added_at(entries, _cast(grad, own), before, axes, may_skip)]

            def make() -> Any:
                return self._results.gather([src], index, *rest)[0]

            return _linear(make, transpose, [src], dtype, [torch.as_tensor(entries)])

        return tuple(map(one, srcs))

    def gather_sum(self, src: Any, index: Any, weights: Any, *rest: Any) -> Any:
        skip_negative, skipped, dtype, _ = rest
        before, own, may_skip = src.shape, src.dtype, skip_negative or skipped is not None
        weights = None if weights is None else torch.as_tensor(weights)
        of_src, of_weights = src.requires_grad, weights is not None and weights.requires_grad

        def for_src(grad: Any, entries: Any, weights: Any) -> Any:
            # Each term is a sum of one row, which is its token's gradient.
            grad = grad.reshape([math.prod(entries.shape[:-1]), *before[1:]])
            tokens = _positions(grad, 1).view([*entries.shape[:-1], 1]).expand(entries.shape)
            weights = None if weights is None else weights[..., None]
            rules = False, None, own, None
            terms = maker(grad, [weights]).gather_sum(grad, tokens[..., None], weights, *rules)
            return _added_at(entries, terms, before, 1, may_skip)

        def for_weights(grad: Any, entries: Any, weights: Any, src: Any) -> Any:
            wide = torch.float64 if torch.float64 in (own, grad.dtype) else torch.float32
            entries = _named_rows(entries, before[0], src.device, may_skip)
            rows = maker(src).gather([src], (entries, 1), may_skip, None, None, [], wide, None)[0]
            products = rows * _cast(grad, wide).unsqueeze(entries.ndim - 1)
            dots = products.reshape([*entries.shape, math.prod(before[1:])]).sum(-1)
            return dots.masked_fill(entries < 0, 0).to(weights.device, weights.dtype)

        def transpose(grad: Any, entries: Any, weights: Any = None, src: Any = None) -> list[Any]:
            return [
                for_src(grad, entries, weights) if of_src else None,
                for_weights(grad, entries, weights, src) if of_weights else None,
            ]

        saved = [torch.as_tensor(index), weights, src][: 1 + (weights is not None) + of_weights]
        make = partial(self._results.gather_sum, src, index, weights, *rest)
        return _linear(make, transpose, [src, weights], dtype, saved)

    def to_padded(
        self,
        values: Any,
        offsets: Any,
        length: int,
        value: Any,
        left: bool,
        dtype: Any,
        stream: Any,
    ) -> Any:
        before, own = values.shape, values.dtype

        def transpose(grad: Any, offsets: Any) -> list[Any]:
            return [maker(grad).from_padded(_for(grad, own), offsets, before[0], left, own, None)]

        make = partial(self._results.to_padded, values, offsets, length, value, left, dtype, stream)
        return _linear(make, transpose, [values], dtype, [torch.as_tensor(offsets)])

    def from_padded(
        self, padded: Any, offsets: Any, rows: int, left: bool, dtype: Any, stream: Any
    ) -> Any:
        before, own = padded.shape, padded.dtype

        def transpose(grad: Any, offsets: Any) -> list[Any]:
            return [maker(grad).to_padded(_for(grad, own), offsets, before[1], 0, left, own, None)]

        make = partial(self._results.from_padded, padded, offsets, rows, left, dtype, stream)
        return _linear(make, transpose, [padded], dtype, [torch.as_tensor(offsets)])

    def take(self, src: Any, positions: Any, dtype: Any, stream: Any) -> Any:
        length, own = src.shape[0], src.dtype

        def transpose(grad: Any, positions: Any) -> list[Any]:
            return [maker(grad).place(_for(grad, own), positions, length, own, None)]

        make = partial(self._results.take, src, positions, dtype, stream)
        return _linear(make, transpose, [src], dtype, [positions])

    def place(self, src: Any, positions: Any, length: int, dtype: Any, stream: Any) -> Any:
        own = src.dtype

        def transpose(grad: Any, positions: Any) -> list[Any]:
            return [maker(grad).take(_for(grad, own), positions, own, None)]

        make = partial(self._results.place, src, positions, length, dtype, stream)
        return _linear(make, transpose, [src], dtype, [positions])

    def scan(self, src: Any, how: Any, keys: Any, dtype: Any, stream: Any) -> Any:
        (op, axis, exclusive, reverse, _), own = how, src.dtype
        if op != "sum":
            _refuse(f"a scan by {op!r}")
        saved = [] if keys is None else [keys := torch.as_tensor(keys).detach()]

        def transpose(grad: Any, keys: Any = None) -> list[Any]:
            back = op, axis, exclusive, not reverse, None
            return [_cast(maker(grad).scan(grad, back, keys, None, None), own)]

        make = partial(self._results.scan, src, how, keys, dtype, stream)
        return _linear(make, transpose, [src], dtype, saved)

    # A selection finds the positions that it keeps, and then takes the items there.

    def unique(self, src: Any, dtype: Any, stream: Any) -> Any:
        _, kept = self._results.unique_by_key(src.detach(), _positions(src, src.ndim), None, stream)
        return self.take(src, kept, dtype, stream)

    def unique_by_key(self, keys: Any, values: Any, dtype: Any, stream: Any) -> Several:
        _, kept = self._results.unique_by_key(
            keys.detach(), _positions(values, values.ndim), None, stream
        )
        return self.take(keys, kept, None, stream), self.take(values, kept, dtype, stream)

    def select_if(self, src: Any, op: str, value: Any, dtype: Any, stream: Any) -> Any:
        if op not in _COMPARISONS:
            raise ValueError(f"op must be one of {[*_COMPARISONS]}, not {op!r}")
        if src.ndim != 1:
            raise ValueError(f"the input must have one dimension, not the shape {[*src.shape]}")
        rounded = self._results.scalar(src.detach(), value, None, None)
        return self.select_flagged(src, _COMPARISONS[op](src, rounded), dtype, stream)

    def select_flagged(self, src: Any, flags: Any, dtype: Any, stream: Any) -> Any:
        flags = torch.as_tensor(flags).detach()
        kept = self._results.select_flagged(_positions(src, flags.ndim), flags, None, stream)
        return self.take(src.flatten(0, flags.ndim - 1), kept, dtype, stream)

    def nonzero(self, mask: Any, stream: Any) -> Any:
        return self._results.nonzero(mask.detach(), stream)

    def select_masked(self, src: Any, mask: Any, bit_offset: int, dtype: Any, stream: Any) -> Any:
        kept = self._results.select_masked(
            _positions(src, src.ndim), mask, bit_offset, None, stream
        )
        return self.take(src, kept, dtype, stream)
