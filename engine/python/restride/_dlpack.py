"""The consumer's side of the DLPack protocol, and the streams that it leaves unsaid."""

import contextlib
import functools
import sys
from typing import Any, Protocol

from . import _native

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
LEGACY_STREAM = 1
NO_SYNCHRONISATION = -1

# Arrays whose export leaves out a part of their meaning: where the class is, its name, that part,
# and what gives the numbers alone.
_MORE_THAN_NUMBERS = [
    ("numpy.ma", "MaskedArray", "mask", "data or filled()"),
    ("astropy.utils.masked", "Masked", "mask", "unmasked"),
    ("torch.masked", "MaskedTensor", "mask", "get_data()"),
    ("astropy.units", "Quantity", "unit", "value"),
    ("pint", "Quantity", "unit", "magnitude"),
    ("quantities", "Quantity", "unit", "magnitude"),
    ("unyt", "unyt_array", "unit", "ndview"),
    ("torch.distributed.tensor", "DTensor", "sharding", "to_local()"),
]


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


def check_writable(array: object) -> None:
    """An export need not say that its library holds the array immutable."""
    if is_instance(array, "jax", "Array") or not hasattr(array, "__setitem__"):
        raise ValueError(f"the destination is read-only: a {type(array).__name__} is immutable")


class Operand:
    def __init__(self, array: Any) -> None:
        for module, name, meaning, remedy in _MORE_THAN_NUMBERS:
            if is_instance(array, module, name):
                raise TypeError(f"a copy would lose the {meaning} of a {name}: pass its {remedy}")
        if not hasattr(array, "__dlpack_device__"):
            raise TypeError(f"{type(array).__name__} is not an array that supports DLPack")
        kind, ordinal = array.__dlpack_device__()
        if kind not in (CPU, CUDA, CUDA_HOST, CUDA_MANAGED):
            raise ValueError(f"DLPack device type {kind} is neither a CPU nor an NVIDIA GPU")
        # PyTorch would export the numbers without the sign that it has yet to apply.
        if is_instance(array, "torch", "Tensor") and array.is_neg():
            raise BufferError("a tensor has its negative bit set: use its resolve_neg()")
        self.array = array
        self.is_pinned: bool = kind == CUDA_HOST
        self.gpu: int | None = ordinal if kind == CUDA else None
        if kind == CUDA_MANAGED:
            self.gpu = self._gpu_of_managed_memory()

    def _gpu_of_managed_memory(self) -> int | None:
        """DLPack gives all such memory the number 0. To NumPy it is the host's."""
        if is_instance(self.array, "numpy", "ndarray"):
            return None
        if is_instance(self.array, "cupy", "ndarray"):
            return int(self.array.device.id)
        return _native.gpu_of((self._capsule(), None, False))

    @functools.cached_property
    def current_stream(self) -> int | None:
        """Where its library queues work now, if that is known."""
        if is_instance(self.array, "torch", "Tensor"):
            return handle_of(sys.modules["torch"].cuda.current_stream(self.gpu))
        if is_instance(self.array, "cupy", "ndarray"):
            return handle_of(sys.modules["cupy"].cuda.get_current_stream(self.gpu))
        return None

    def export(self, stream: int | None = None) -> tuple[object, int | None, bool]:
        """Its library makes `stream`, if there is one, wait for the work that it has queued."""
        if self.gpu is None:
            return self._capsule(), None, self.is_pinned
        # Other libraries may take the number that asks for no wait for a stream's.
        if self.current_stream is not None and stream in (None, self.current_stream):
            stream = NO_SYNCHRONISATION
        with self._on_its_gpu():
            return self._capsule(stream=stream or LEGACY_STREAM), self.gpu, False

    def _on_its_gpu(self) -> contextlib.AbstractContextManager[object]:
        """PyTorch and CuPy export only from the current device."""
        device: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        if is_instance(self.array, "torch", "Tensor"):
            device = sys.modules["torch"].cuda.device(self.gpu)
        elif is_instance(self.array, "cupy", "ndarray"):
            device = self.array.device
        return device

    def _capsule(self, **options: int) -> object:
        try:
            return self.array.__dlpack__(**options, max_version=(1, 0), copy=False)
        except TypeError:  # The protocol's sign of a producer from before version 1.
            return self.array.__dlpack__(**options)
