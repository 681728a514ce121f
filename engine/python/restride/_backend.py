"""Who runs a call: the native half, or the operators that stand for it in PyTorch's graphs."""

import sys
from typing import Any

from . import _native


def backend() -> Any:
    torch = sys.modules.get("torch")
    if torch is not None and torch.compiler.is_compiling():
        from . import torch_ops

        return torch_ops.TRACED
    return _native
