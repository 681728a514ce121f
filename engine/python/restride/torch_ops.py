"""The operations as PyTorch's custom operators, in `torch.ops.restride`.

`torch.compile` and `torch.export` import this when they meet one of the package's functions. Each
operator writes its destinations and its count, returns nothing, and runs on the current stream.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import _native

_COUNT = "Tensor(z!) count"
# A schema has no unions, so each factor is two arguments, of which at most one is given.
_OPTIONS = (
    "Scalar? scale, Tensor? scales, Scalar? offset, Tensor? offsets, "
    "Scalar? divisor, Tensor? divisors, bool saturate"
)
# The arguments of the native functions, up to their stream.
_PLAIN = {
    "copy_reshaped": "Tensor src, Tensor(a!) dst",
    "copy_many": "Tensor[] srcs, Tensor(a!)[] dsts",
    "concat": "Tensor[] srcs, Tensor(a!) dst, int axis",
    "split": "Tensor src, Tensor(a!)[] dsts, int axis",
    "pad": "Tensor src, Tensor(a!) dst, SymInt[] before, str padding, Scalar value",
    "roll": "Tensor src, Tensor(a!) dst, SymInt[] shifts, int[] axes",
    "scan": (
        "Tensor src, Tensor(a!) dst, str op, int axis, bool exclusive, bool reverse, "
        "Scalar? initial, Tensor? keys"
    ),
}
_COUNTING = {
    "unique": "Tensor src, Tensor(a!) dst",
    "unique_by_key": "Tensor keys, Tensor values, Tensor(a!) dst_keys, Tensor(b!) dst_values",
    "reduce_by_key": (
        "Tensor keys, Tensor values, Tensor(a!) dst_keys, Tensor(b!) dst_values, str op"
    ),
    "select_if": "Tensor src, Tensor(a!) dst, str op, Scalar value",
    "select_flagged": "Tensor src, Tensor flags, Tensor(a!) dst",
    "select_masked": "Tensor src, Tensor mask, Tensor(a!) dst, SymInt bit_offset",
    "run_length_encode": "Tensor src, Tensor(a!) keys, Tensor(b!) lengths",
    "non_trivial_runs": "Tensor src, Tensor(a!) offsets, Tensor(b!) lengths",
    "run_length_decode": "Tensor keys, Tensor lengths, Tensor(a!) dst",
    "copy_buffers": (
        "Tensor src, Tensor(a!) dst, Tensor src_offsets, Tensor dst_offsets, Tensor lengths"
    ),
}


def _define(name: str, arguments: str, run: Callable[..., object]) -> None:
    def without_result(*values: object) -> None:
        run(*values)

    written = [part.split()[1] for part in arguments.split(", ") if "!" in part]
    schema = f"({arguments}) -> ()"
    torch.library.custom_op(
        f"restride::{name}", without_result, mutates_args=written, schema=schema
    )


def _on_the_current_stream(native: Callable[..., object]) -> Callable[..., object]:
    return lambda *values: native(*values, None)


def _options(*values: Any) -> Any:
    """From the arguments of `_OPTIONS`."""
    *halves, saturate = values
    factors = [n if t is None else t for n, t in zip(halves[::2], halves[1::2], strict=True)]
    return None if saturate and all(f is None for f in factors) else (*factors, saturate)


def _flattened(options: Any) -> list[Any]:
    """The arguments of `_OPTIONS`."""
    *factors, saturate = options or (None, None, None, True)
    halves = [(None, f) if isinstance(f, torch.Tensor) else (f, None) for f in factors]
    return [*(half for both in halves for half in both), saturate]


_define(
    "copy",
    f"Tensor src, Tensor(a!) dst, {_OPTIONS}",
    lambda src, dst, *options: _native.copy(src, dst, None, _options(*options)),
)
_define(
    "rearrange",
    "Tensor src, str pattern, Tensor(a!) dst, str axes, SymInt[] extents",
    lambda src, pattern, dst, axes, extents: _native.rearrange(
        src, pattern, dst, None, dict(zip(axes.split(), extents, strict=True))
    ),
)


def _copy_indexed(srcs: Any, dsts: Any, *values: Any) -> None:
    """The factors of all options lie end to end. Each is an array, a number or None."""
    src_index, dst_index, axes, rules, skipped, max_sms, arrays, numbers, are_given, saturate = (
        values
    )
    halves = zip(arrays, numbers, are_given, strict=True)
    factors = [number if is_given else array for array, number, is_given in halves]
    options: Any = [(*factors[k : k + 3], saturate) for k in range(0, len(factors), 3)]
    indices = (src_index, axes[0]), (dst_index, axes[1])
    _native.copy_indexed(srcs, dsts, indices, *rules, skipped, max_sms, options, None)


_define(
    "copy_indexed",
    "Tensor[] srcs, Tensor(a!)[] dsts, Tensor? src_index, Tensor? dst_index, int[] axes, "
    "bool[] rules, Tensor(b!)? skipped, int? max_sms, Tensor?[] arrays, float[] numbers, bool[] are_given, "
    "bool saturate",
    _copy_indexed,
)
for _name, _arguments in _PLAIN.items():
    _define(_name, _arguments, _on_the_current_stream(getattr(_native, _name)))
for _name, _arguments in _COUNTING.items():
    _define(_name, f"{_arguments}, {_COUNT}", _on_the_current_stream(getattr(_native, _name)))


def _empty_rearranged(src: Any, pattern: str, axes: str, extents: Sequence[int]) -> Any:
    """A tensor of the result's shape, in which sizes that the compiler leaves open stay so.

    Each size is a factor of one of the result's, unless the extents fix it. Doubling shows which.
    """
    named = dict(zip(axes.split(), map(int, extents), strict=True))
    example = [size if isinstance(size, int) else size.node.hint for size in src.shape]
    shape = _native.rearranged_shape(example, pattern, named)
    products, divisors = list(shape), [1] * len(shape)
    for axis, size in enumerate(src.shape):
        doubled = [2 * each if k == axis else each for k, each in enumerate(example)]
        with contextlib.suppress(ValueError):
            for k, each in enumerate(_native.rearranged_shape(doubled, pattern, named)):
                if each != shape[k]:
                    products[k], divisors[k] = products[k] * size, divisors[k] * example[axis]
    return src.new_empty([a // b for a, b in zip(products, divisors, strict=True)])


torch.library.custom_op(
    "restride::_empty_rearranged",
    _empty_rearranged,
    mutates_args=(),
    schema="(Tensor src, str pattern, str axes, SymInt[] extents) -> Tensor",
).register_fake(_empty_rearranged)


def _check(stream: object) -> None:
    if stream is not None:
        raise ValueError("a compiled function runs on the current stream, so pass no stream")


class _Traced:
    """Has the functions of the native half."""

    def copy(self, src: Any, dst: Any, stream: object, options: Any) -> None:
        _check(stream)
        if isinstance(src, int | float | complex):
            src = dst.new_full((), src, dtype=_WIDEST[type(src)])
        torch.ops.restride.copy(src, dst, *_flattened(options))

    def copy_indexed(self, srcs: Any, dsts: Any, indices: Any, *values: Any) -> None:
        *rules, skipped, max_sms, options, stream = values
        _check(stream)
        (src_index, src_axes), (dst_index, dst_axes) = indices
        factors = [factor for each in options for factor in each[:3]]
        arrays = [factor if isinstance(factor, torch.Tensor) else None for factor in factors]
        are_given = [isinstance(factor, int | float) for factor in factors]
        numbers = [float(f) if given else 0.0 for f, given in zip(factors, are_given, strict=True)]
        rows = (src_index, dst_index, [src_axes, dst_axes], rules, skipped, max_sms)
        saturate = all(each[3] for each in options)
        torch.ops.restride.copy_indexed(srcs, dsts, *rows, arrays, numbers, are_given, saturate)

    def rearranged_shape(self, src: Any, pattern: str, extents: dict[str, int]) -> Any:
        axes, sizes = " ".join(extents), [*extents.values()]
        return torch.ops.restride._empty_rearranged(src, pattern, axes, sizes).shape

    def rearrange(self, src: Any, pattern: str, dst: Any, stream: object, extents: Any) -> None:
        _check(stream)
        torch.ops.restride.rearrange(src, pattern, dst, " ".join(extents), [*extents.values()])

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def plain(*values: Any) -> None:
            _check(values[-1])
            getattr(torch.ops.restride, name)(*values[:-1])

        def counting(*values: Any) -> Any:
            *values_before, given, stream = values
            _check(stream)
            count = values[0].new_empty(1, dtype=torch.int64) if given is None else given
            getattr(torch.ops.restride, name)(*values_before, count)
            return count.item() if given is None else None

        return plain if name in _PLAIN else counting


_WIDEST = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
TRACED = _Traced()
