"""Chooses a backend for a call on tensors.

The kernels run directly only on plain tensors in eager mode. Wherever something must see each
operator (a compiler, a transform, a dispatch mode, a subclass), the call is traced instead.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._C import DispatchKeySet, _dispatch_key_parse, _dispatch_tls_local_include_set
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from . import traced_writes
from .eager import EAGER, EAGER_RESULTS, PROFILED, PROFILED_RESULTS
from .gradients import Gradients
from .indexing import pattern_steps
from .traced_results import TRACED_RESULTS


def _bits(keys: str) -> int:
    return sum(DispatchKeySet(_dispatch_key_parse(key)).raw_repr() for key in keys.split())


# A thread has one of these keys while a mode or a transform intercepts its operators.
_JIT_TRACE = _bits("Tracer")
_INTERCEPTED = _JIT_TRACE | _bits(
    "Python PreDispatch FuncTorchDynamicLayerFrontMode Functionalize VmapMode"
)
_NO_DISPATCH = torch.Tensor.__torch_dispatch__
_GRADIENTS, _PROFILED_GRADIENTS = Gradients(EAGER_RESULTS), Gradients(PROFILED_RESULTS)


def _is_traced(tensor: Any) -> bool:
    # `is_compiling` would be true in every thread, while any of them compiles.
    if is_dynamo_compiling():
        return True
    if keys := _dispatch_tls_local_include_set().raw_repr() & _INTERCEPTED:
        if keys & _JIT_TRACE:
            raise RuntimeError("torch.jit.trace cannot record restride's calls: use torch.export")
        return True
    if tensor.is_meta or forward_ad._current_level >= 0:
        return True
    return type(tensor).__torch_dispatch__ is not _NO_DISPATCH


def writer(dst: Any) -> Any:
    if _is_traced(dst):
        return traced_writes
    return PROFILED if profiler._is_profiler_enabled else EAGER


def maker(src: Any, others: Sequence[Any]) -> Any:
    if _is_traced(src):
        return TRACED_RESULTS
    needs_gradients = src.requires_grad
    for other in others:
        needs_gradients = needs_gradients or getattr(other, "requires_grad", False)
    if needs_gradients and torch.is_grad_enabled():
        return _PROFILED_GRADIENTS if profiler._is_profiler_enabled else _GRADIENTS
    return PROFILED_RESULTS if profiler._is_profiler_enabled else EAGER_RESULTS


def rearranged_shape(shape: list[int], pattern: str, extents: dict[str, int]) -> list[int]:
    return pattern_steps(shape, pattern, extents)[2]
