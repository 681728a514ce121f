"""The native half for plain tensors. It replays calls that repeat, and names them in profiles."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from torch._C._profiler import _RecordFunctionFast

from .. import _native
from .._results import Results


def _profiled(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def recorded(*arguments: Any) -> Any:
        with _RecordFunctionFast(f"restride::{name}"):
            return function(*arguments)

    return recorded


_FUNCTIONS = {name: _native.Replaying(it) for name, it in vars(_native).items() if callable(it)}
EAGER = SimpleNamespace(**_FUNCTIONS)
PROFILED = SimpleNamespace(**{name: _profiled(name, it) for name, it in _FUNCTIONS.items()})
EAGER_RESULTS, PROFILED_RESULTS = Results(EAGER), Results(PROFILED)
