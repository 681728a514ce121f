"""The methods of `Results` as operators, such as `torch.ops.restride.scan`.

Each returns new tensors, and writes no argument. All have one schema: see `arguments`.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from .._allocation import empty
from .._results import Results, Several
from .arguments import form_of, unpacked
from .eager import EAGER_RESULTS
from .gradients import Gradients

LIBRARY = torch.library.Library("restride", "FRAGMENT")
_SCHEMA = "(Tensor[] tensors, SymInt[] integers, str form) -> Tensor[]"
# Whether each returns several tensors.
_RETURNS_SEVERAL = {
    name: inspect.signature(method).return_annotation is Several
    for name, method in vars(Results).items()
    if not name.startswith("_")
}


def call_operator(name: str, *arguments: Any) -> Any:
    """Takes the arguments of the method of `Results`, up to the stream."""
    tensors: list[Any] = []
    integers: list[int] = []
    form = form_of(arguments, tensors, integers)
    results = getattr(torch.ops.restride, name)(tensors, integers, form)
    return tuple(results) if _RETURNS_SEVERAL[name] else results[0]


class _NoKernels:
    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *_: None


class _FakeResults(Results):
    """It only allocates. A length that depends on the contents is a new symbol."""

    def _cut(self, count: int, outputs: list[tuple[Any, Any]], stream: Any) -> Several:
        length = torch.library.get_ctx().new_dynamic_size()
        return tuple(empty(items, [length], dtype) for items, dtype in outputs)

    def _length_needed(self, write: Callable[[], int]) -> Any:
        return torch.library.get_ctx().new_dynamic_size()

    def _check_room(self, count: Any, room: int) -> None:
        pass


class _BelowAutograd:
    """The operators, for a caller that has done autograd's part."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            # A function's forward pass turns off what an enclosing transform still needs.
            with (
                torch.enable_grad(),
                forward_ad._set_fwd_grad_enabled(True),
                torch._C._AutoDispatchBelowAutograd(),
            ):
                return call_operator(name, *arguments[:-1])

        return call


def _run(backend: Any, name: str, tensors: list[Any], integers: list[int], form: str) -> list[Any]:
    results = getattr(backend, name)(*unpacked(form, tensors, integers), None)
    return [*results] if _RETURNS_SEVERAL[name] else [results]


def _run_kernels(name: str, tensors: list[Any], integers: list[int], form: str) -> list[Any]:
    with torch.no_grad():
        return _run(EAGER_RESULTS, name, tensors, integers, form)


def check_no_tangents(tensors: list[Any]) -> None:
    if forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors
    ):
        raise NotImplementedError("this call of restride has no derivative in forward mode")


def _differentiate(name: str, tensors: list[Any], integers: list[int], form: str) -> Any:
    check_no_tangents(tensors)
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        with enable_single_level_autograd_function():
            return _run(Gradients(_BelowAutograd()), name, tensors, integers, form)
    with torch._C._AutoDispatchBelowAutograd():
        return getattr(torch.ops.restride, name)(tensors, integers, form)


def _map_over_batch(name: str, info: Any, dims: Any, tensors: list[Any], *rest: Any) -> Any:
    """The rule of `vmap`: one call for each member of the batch."""

    def call(member: int) -> Any:
        pairs = zip(tensors, dims[0], strict=True)
        own = [tensor if dim is None else tensor.select(dim, member) for tensor, dim in pairs]
        return getattr(torch.ops.restride, name)(own, *rest)

    results = [torch.stack(each) for each in zip(*map(call, range(info.batch_size)), strict=True)]
    return results, [0] * len(results)


for _name in _RETURNS_SEVERAL:
    LIBRARY.define(_name + _SCHEMA, tags=[torch.Tag.pt2_compliant_tag])
    LIBRARY.impl(_name, partial(_run_kernels, _name), "CompositeExplicitAutograd")
    LIBRARY.impl(_name, partial(_differentiate, _name), "Autograd")
    _fake = partial(_run, _FakeResults(_NoKernels()), _name)
    torch.library.register_fake(f"restride::{_name}", _fake, lib=LIBRARY)
    torch.library.register_vmap(f"restride::{_name}", partial(_map_over_batch, _name), lib=LIBRARY)
