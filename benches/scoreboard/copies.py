"""The peers of a copy. Each gives its calls, or None for a copy that it cannot express."""

import ctypes

import torch
from cases import Case
from timing import Calls, current_stream, repeated


def buffers(case: Case) -> list[torch.Tensor]:
    return [
        torch.ones(length, dtype=getattr(torch, dtype), device="cuda")
        for length, dtype in zip(case.lengths(), case.dtypes(), strict=True)
    ]


def cuda_copy(case: Case, library: ctypes.CDLL) -> Calls | None:
    if case.src_dtype != case.dst_dtype:
        return None
    entry = library["copy_{}_{}_{}".format(*case.instance())]
    numbers = [*case.shape, *case.src_strides, *case.dst_strides]
    axes = (ctypes.c_int64 * len(numbers))(*numbers)
    held = buffers(case)

    def calls(count: int) -> int:
        origins = [
            ctypes.c_void_p(buffer.data_ptr() + offset * case.elem)
            for buffer, (_, offset) in zip(held, case.sides(), strict=True)
        ]
        return int(entry(axes, *origins, count, current_stream()))

    return calls if calls(1) == 0 else None


def pytorch(case: Case, is_compiled: bool = False) -> Calls | None:
    if min(*case.src_strides, *case.dst_strides) < 0:
        return None
    src, dst = (
        buffer.as_strided(case.shape, strides, offset)
        for buffer, (strides, offset) in zip(buffers(case), case.sides(), strict=True)
    )
    if not is_compiled:
        return repeated(lambda: dst.copy_(src))
    torch.compiler.reset()
    copy = torch.compile(lambda dst, src: dst.copy_(src), dynamic=False)
    return repeated(lambda: copy(dst, src))
