"""The consumer's side of the DLPack protocol, and the streams that it leaves unsaid."""

import functools
import sys
from typing import Any, Protocol

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
LEGACY_STREAM = 1
NO_SYNCHRONISATION = -1


class SupportsDLPack(Protocol):
    """An array of NumPy, PyTorch, CuPy or any other library that exports DLPack."""

    def __dlpack__(self, /) -> Any: ...
    def __dlpack_device__(self, /) -> tuple[Any, int]: ...


def is_instance(array: object, module: str, name: str) -> bool:
    """An array cannot be of a library that was never imported."""
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def handle_of(stream: Any) -> int:
    """A stream as DLPack numbers it."""
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int or handle < 0:
        raise TypeError(f"stream must be a CUDA stream or its handle, not {stream!r}")
    return handle or LEGACY_STREAM


class Operand:
    def __init__(self, array: Any) -> None:
        if not hasattr(array, "__dlpack_device__"):
            raise TypeError(f"{type(array).__name__} is not an array that supports DLPack")
        kind, ordinal = array.__dlpack_device__()
        if kind not in (CPU, CUDA, CUDA_HOST, CUDA_MANAGED):
            raise ValueError(f"DLPack device type {kind} is neither a CPU nor an NVIDIA GPU")
        # PyTorch would export the numbers without the sign that it has yet to apply.
        if is_instance(array, "torch", "Tensor") and array.is_neg():
            raise BufferError("a tensor has its negative bit set: use its resolve_neg()")
        self.array = array
        self.gpu: int | None = ordinal if kind in (CUDA, CUDA_MANAGED) else None
        self.is_pinned: bool = kind == CUDA_HOST

    @functools.cached_property
    def current_stream(self) -> int | None:
        """Where its library queues work now, if that is known."""
        if is_instance(self.array, "torch", "Tensor"):
            return handle_of(sys.modules["torch"].cuda.current_stream(self.gpu))
        if is_instance(self.array, "cupy", "ndarray"):
            return handle_of(sys.modules["cupy"].cuda.get_current_stream(self.gpu))
        return None

    def export(self, stream: int | None = None) -> tuple[object, int | None, bool]:
        """Its library makes `stream` wait for the work that it has queued on another."""
        options = {}
        if self.gpu is not None:
            options["stream"] = NO_SYNCHRONISATION if stream == self.current_stream else stream
        try:
            capsule = self.array.__dlpack__(**options, max_version=(1, 0), copy=False)
        except TypeError:  # The protocol's sign of a producer from before version 1.
            capsule = self.array.__dlpack__(**options)
        return capsule, self.gpu, self.is_pinned
