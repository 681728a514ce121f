"""The peers of a copy. Each gives its seconds, or None for a layout that it cannot express."""

import ctypes
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import torch
import xla
from cases import Case
from timing import median_seconds, repeated


def buffers(case: Case) -> list[torch.Tensor]:
    dtype = getattr(torch, case.dtype())
    return [torch.ones(length, dtype=dtype, device="cuda") for length in case.lengths()]


def cuda_copy(case: Case, library: ctypes.CDLL) -> float | None:
    entry = library["copy_{}_{}_{}".format(*case.instance())]
    numbers = [*case.shape, *case.src_strides, *case.dst_strides]
    axes = (ctypes.c_int64 * len(numbers))(*numbers)
    held = buffers(case)
    origins = [
        ctypes.c_void_p(buffer.data_ptr() + offset * case.elem)
        for buffer, (_, offset) in zip(held, case.sides(), strict=True)
    ]
    if entry(axes, *origins, 1) != 0:
        return None
    return median_seconds(lambda count: entry(axes, *origins, count))


def pytorch(case: Case) -> float | None:
    if min(*case.src_strides, *case.dst_strides) < 0:
        return None
    src, dst = (
        buffer.as_strided(case.shape, strides, offset)
        for buffer, (strides, offset) in zip(buffers(case), case.sides(), strict=True)
    )
    return median_seconds(repeated(lambda: dst.copy_(src)))


def measure(cases: list[Case], folder: Path) -> Iterator[tuple[str, str, float | None]]:
    """Each case's name, a peer, and its seconds."""
    if (path := folder / "copy.so").exists():
        library = ctypes.CDLL(str(path))
        yield from ((case.name, "cuda::copy", cuda_copy(case, library)) for case in cases)
    yield from ((case.name, "PyTorch", pytorch(case)) for case in cases)
    torch.cuda.empty_cache()
    if find_spec("jax"):
        yield from ((case.name, "XLA", seconds) for case, seconds in xla.measure(cases))
