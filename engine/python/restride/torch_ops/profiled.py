"""The native half, with each call named in `torch.profiler`."""

from collections.abc import Callable
from typing import Any

from torch._C._profiler import _RecordFunctionFast

from .. import _native
from .._results import Results


class _Profiled:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        function, label = getattr(_native, name), f"restride::{name}"

        def recorded(*arguments: Any) -> Any:
            with _RecordFunctionFast(label):
                return function(*arguments)

        setattr(self, name, recorded)
        return recorded


PROFILED = _Profiled()
PROFILED_RESULTS = Results(PROFILED)
