"""The peers of a copy. Each gives its seconds, or None for a layout that it cannot express."""

import ctypes
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from cases import Case
from timing import median_seconds, repeated

DTYPES = {1: "uint8", 2: "int16", 4: "int32", 8: "int64", 16: "complex128"}


def buffers(case: Case) -> list[torch.Tensor]:
    dtype = getattr(torch, DTYPES[case.elem])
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


def xla(cases: list[Case]) -> Iterator[tuple[Case, float]]:
    """XLA runs on a stream of its own, which the host waits for between the two events."""
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_ENABLE_X64="1")
    import jax

    def compiled(case: Case) -> Any:
        if not (transposition := case.transposition()):
            return None
        shape, axes = transposition
        array = jax.ShapeDtypeStruct(shape, DTYPES[case.elem])
        return jax.jit(lambda x: x.transpose(axes)).lower(array).compile()

    def seconds(case: Case, program: Any) -> float:
        array = jax.dlpack.from_dlpack(buffers(case)[0].view(program.args_info[0][0].shape))

        def calls(count: int) -> None:
            for _ in range(count - 1):
                program(array)
            program(array).block_until_ready()

        return median_seconds(calls, batch_seconds=0.04)

    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(compiled, cases))
    for case, program in zip(cases, programs, strict=True):
        if program:
            yield case, seconds(case, program)


def measure(cases: list[Case], folder: Path) -> Iterator[tuple[str, str, float | None]]:
    """Each case's name, a peer, and its seconds."""
    if (path := folder / "copy.so").exists():
        library = ctypes.CDLL(str(path))
        yield from ((case.name, "cuda::copy", cuda_copy(case, library)) for case in cases)
    yield from ((case.name, "PyTorch", pytorch(case)) for case in cases)
    torch.cuda.empty_cache()
    if find_spec("jax"):
        yield from ((case.name, "XLA", seconds) for case, seconds in xla(cases))
