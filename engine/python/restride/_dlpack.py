"""The consumer's side of DLPack's capsules, and the streams that it leaves unsaid."""

import sys
from typing import Any

from ._libraries import is_a

CUDA, CUDA_MANAGED = 2, 13
LEGACY_STREAM = 1
NO_SYNCHRONISATION = -1


def handle_of(stream: Any) -> int:
    """A stream as DLPack numbers it."""
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int or not 0 <= handle < 2**64:
        raise TypeError(f"stream must be a CUDA stream or its handle, not {stream!r}")
    return handle or LEGACY_STREAM


def check_writable(array: object) -> None:
    """An export need not say that its library holds the array immutable."""
    if is_a(type(array), "jax", "Array") or not hasattr(array, "__setitem__"):
        raise ValueError(f"the destination is read-only: a {type(array).__name__} is immutable")


def export(array: Any, is_written: bool, stream: int) -> tuple[object, tuple[int, int], int | None]:
    """A capsule, its device, and where its library now queues work.

    A library of which that is not known makes `stream` wait for the work that it has queued.
    """
    if is_written:
        check_writable(array)
    kind, ordinal = array.__dlpack_device__()
    device, is_on_gpu = (int(kind), ordinal), kind in (CUDA, CUDA_MANAGED)
    if not is_a(type(array), "torch", "Tensor"):
        # It may take the number that asks for no wait for a stream's.
        return _capsule(array, stream=stream) if is_on_gpu else _capsule(array), device, None

    # PyTorch would export the numbers without the sign that it has yet to apply.
    if array.is_neg():
        raise BufferError("a tensor has its negative bit set: use its resolve_neg()")
    # The caller has seen that no gradients are being recorded.
    array = array.detach() if array.requires_grad else array
    if not is_on_gpu:
        return _capsule(array), device, None
    cuda = sys.modules["torch"].cuda
    # It exports only from the current device.
    with cuda.device(ordinal):
        capsule = _capsule(array, stream=NO_SYNCHRONISATION)
    return capsule, device, handle_of(cuda.current_stream(ordinal))


def _capsule(array: Any, **options: int) -> object:
    try:
        return array.__dlpack__(**options, max_version=(1, 0), copy=False)
    except TypeError:  # The protocol's sign of a producer from before version 1.
        return array.__dlpack__(**options)
