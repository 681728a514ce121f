"""Who runs a call.

A call with a destination goes to a *writer*, which has the functions of the native half. One
without goes to a *maker*, which has the methods of `Results`. For PyTorch's tensors, `torch_ops`
chooses both by the mode that the thread is in.
"""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _native
from ._libraries import is_supported_torch
from ._results import RESULTS

# `torch.Tensor`, `torch.float4_e2m1fn_x2` and `torch_ops.modes`, once PyTorch is imported.
tensor_class: Any = ()
float4: Any = object()
modes: Any = None


def writer(dst: object) -> Any:
    return modes.writer(dst) if isinstance(dst, tensor_class) else _native


def maker(src: object, others: Sequence[object] = ()) -> Any:
    """`others` are the call's further arguments that may need gradients."""
    return modes.maker(src, others) if isinstance(src, tensor_class) else RESULTS


def rearranged_shape(like: object, shape: list[int], pattern: str, extents: Any) -> list[int]:
    """`extents` are pairs of a name and an extent. A tensor's `shape` may be symbols."""
    find = modes.rearranged_shape if isinstance(like, tensor_class) else _native.rearranged_shape
    return [*find(shape, pattern, dict(extents))]


class _TorchWatcher:
    """A finder for `sys.meta_path`, which imports `torch_ops` as soon as PyTorch is imported.

    An exported program needs the operators before any of the package's functions is called.
    """

    is_searching = False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "torch" or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_follow(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == "torch":
                _import_torch_ops()

        spec.loader.exec_module = execute_and_follow
        return spec  # type: ignore[no-any-return]


def _import_torch_ops() -> None:
    if is_supported_torch():
        importlib.import_module(".torch_ops", __package__)


def follow_torch() -> None:
    if sys.modules.get("torch") is None:
        sys.meta_path.insert(0, _TorchWatcher())
    else:
        _import_torch_ops()
