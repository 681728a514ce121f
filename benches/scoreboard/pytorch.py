"""PyTorch on every workload that is not in a case file, and that it has calls for."""

import re
from collections.abc import Callable, Sequence

import axes
import factors
import indexed
import lists
import quantize
import routing
import torch
from timing import Calls, graph_seconds, median_seconds, repeated

DTYPES = {
    "u8": torch.uint8,
    "f16": torch.half,
    "bf16": torch.bfloat16,
    "f32": torch.float,
    "f64": torch.double,
}

# The shape and strides of a source, or of a transfer's side on the host.
CONVERSIONS = {
    "hwc_to_chw": ((16, 3, 1080, 1920), (6220800, 1, 5760, 3)),
    "chw_to_hwc": ((16, 1080, 1920, 3), (6220800, 1920, 1, 2073600)),
    "transpose": ((8192, 8192), (1, 8192)),
    "transpose_odd": ((8191, 8193), (1, 8191)),
    "contiguous": ((2**26,), (1,)),
    "contiguous_odd": ((2**26 - 1,), (1,)),
    "broadcast": ((96, 1049, 333), (1, 0, 96)),
}
TRANSFERS = {
    "dense": ((4096, 4096), (4096, 1)),
    "half_rows": ((4096, 4096), (8192, 1)),
    "half_short_rows": ((131072, 128), (256, 1)),
    "transpose": ((4096, 4096), (1, 4096)),
    "transpose_odd": ((4095, 4097), (1, 4095)),
}

# A call that takes longer does not show the cost of launching.
LONG_SECONDS = 0.001
PAD_MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}

# The shape, strides and offset of a source and of its destination.
REARRANGEMENTS = {
    "reshape_flatten_transposed": (((4096, 8192), (1, 4096), 0), ((2**25,), (1,), 0)),
    "reshape_merge_heads": (
        ((8, 1024, 32, 128), (4194304, 128, 131072, 1), 0),
        ((8192, 4096), (4160, 1), 0),
    ),
    "reshape_unrefined_small": (((1023, 1025), (1, 1023), 0), ((1025, 1023), (1, 1025), 0)),
    "reshape_unrefined": (((4095, 8192), (1, 4095), 0), ((8192, 4095), (1, 8192), 0)),
    "within_half_rows": (((4096, 4096), (8192, 1), 0), ((4096, 4096), (8192, 1), 4096)),
    "within_shift_rows": (((4095, 8192), (8192, 1), 8192), ((4095, 8192), (8192, 1), 0)),
    "within_transpose_small": (((1024, 1024), (1, 1024), 0), ((1024, 1024), (1024, 1), 0)),
    "within_transpose": (((4096, 8192), (1, 4096), 0), ((4096, 8192), (8192, 1), 0)),
}


def rearrangement(name: str) -> Calls:
    """As a user would write it who knows which cases need a temporary."""
    first = torch.zeros(8192 * 4160, dtype=torch.int32, device="cuda")
    sides = REARRANGEMENTS[name]
    src = first.as_strided(*sides[0])
    dst = (first if name.startswith("within") else first.clone()).as_strided(*sides[1])
    if "unrefined" in name:
        return repeated(lambda: dst.copy_(src.reshape(dst.shape)))
    if name.startswith("reshape") or name == "within_half_rows":
        dst = dst.view(src.shape)
        return repeated(lambda: dst.copy_(src))
    return repeated(lambda: dst.copy_(src.clone()))


def conversion(src_type: str, dst_type: str, layout: str, is_scaled: bool) -> Calls:
    src = torch.empty_strided(*CONVERSIONS[layout], dtype=DTYPES[src_type], device="cuda").fill_(1)
    dst = torch.empty(src.shape, dtype=DTYPES[dst_type], device="cuda")
    offset = dst.new_tensor(3)
    if is_scaled:
        return repeated(lambda: torch.add(offset, src, alpha=-1, out=dst))
    return repeated(lambda: dst.copy_(src))


def by_factors(job: factors.Job, is_compiled: bool) -> Calls:
    numbers = torch.randint(128, job.stored, device="cuda")
    if job.has_zeros:
        numbers *= torch.randint_like(numbers, 2)
    src = numbers.float().to(getattr(torch, job.src_type)).permute(job.axes)
    dst = torch.empty(src.shape, dtype=getattr(torch, job.dst_type), device="cuda")
    values = torch.rand(job.factors, device="cuda") + 0.1

    def convert(src: torch.Tensor, values: torch.Tensor, dst: torch.Tensor) -> None:
        dst.copy_(job.steps(src.float(), values))

    torch.compiler.reset()
    run = torch.compile(convert, dynamic=False) if is_compiled else convert
    return repeated(lambda: run(src, values, dst))


def ways_to_make(job: lists.Job) -> list[Callable[[], object]]:
    """The calls that a user might try. Those without `out` allocate their result."""
    srcs, dsts, axis = job.srcs, job.dsts, job.axis
    match job.call:
        case "concat":
            srcs = [src.expand(lists.shape_in(src, dsts[0], axis)) for src in srcs]
            parts = dsts[0].split([src.shape[axis] for src in srcs], axis)
            return [
                lambda: torch.cat(srcs, axis, out=dsts[0]),
                lambda: torch._foreach_copy_(parts, srcs),
            ]
        case "split":
            parts = srcs[0].split([dst.shape[axis] for dst in dsts], axis)
            return [lambda: torch._foreach_copy_(dsts, parts)]
        case "pad" if mode := PAD_MODES.get(job.mode):
            value = lists.VALUE if mode == "constant" else None
            return [lambda: torch.nn.functional.pad(srcs[0], [3] * 4, mode, value)]
        case "pad":
            index = torch.tensor([2, 1, 0, *range(224), 223, 222, 221], device=srcs[0].device)
            return [lambda: srcs[0][..., index[:, None], index]]
        case "roll":
            return [lambda: srcs[0].roll((3, 3), (1, 2))]
        case "fill":
            return [lambda: dsts[0].fill_(lists.VALUE)]
    return [lambda: torch._foreach_copy_(dsts, srcs)]


def ones(shape: Sequence[int], dtype: str) -> torch.Tensor:
    return torch.ones(shape, dtype=getattr(torch, dtype), device="cuda")


def fastest(ways: list[Callable[[], object]]) -> Calls:
    def seconds(calls: Calls) -> float:
        once = median_seconds(calls)
        return graph_seconds(calls) if once < LONG_SECONDS else once

    return min(map(repeated, ways), key=seconds) if ways[1:] else repeated(ways[0])


def transfer(is_pinned: bool, layout: str, is_upload: bool) -> Calls:
    host = torch.empty_strided(*TRANSFERS[layout], dtype=torch.int32, pin_memory=is_pinned).zero_()
    gpu = torch.zeros(host.shape, dtype=torch.int32, device="cuda")
    src, dst = (host, gpu) if is_upload else (gpu, host)
    return repeated(lambda: dst.copy_(src, non_blocking=is_pinned))


def repacking(packs: bool, ranks: int) -> Calls:
    """A rank's own piece is not packed."""
    rows = ones((1024, ranks, 2**17 // ranks), "bfloat16").permute(1, 0, 2)[int(packs) :]
    pieces = rows.contiguous()
    return repeated(lambda: pieces.copy_(rows) if packs else rows.copy_(pieces))


def compiled_calls(name: str) -> Calls | None:
    """Only where PyTorch has no single call."""
    if formula := quantize.formula(name) or routing.formula(name):
        torch.compiler.reset()
        return repeated(torch.compile(formula, dynamic=False, fullgraph=True))
    return by_factors(job, True) if (job := factors.job(name)) else None


def calls(name: str) -> Calls | None:
    """None for a workload of another operation."""
    if job := factors.job(name):
        return by_factors(job, False)
    if formula := quantize.formula(name) or routing.formula(name) or routing.selection(name):
        return repeated(formula)
    if along := axes.job(name):
        src, dst = (ones(along.shape, along.dtype) for _ in range(2))
        return repeated(lambda: torch.cumsum(src, along.axis, out=dst))
    if ways := indexed.ways(name):
        return fastest(ways)
    if many := lists.job(name, ones):
        return fastest(ways_to_make(many))
    if match := re.fullmatch(r"convert_(\w+?)_to_(\w+?)_(\w+?)(_scaled)?", name):
        return conversion(match[1], match[2], match[3], bool(match[4]))
    if match := re.fullmatch(r"(pinned|pageable)_(\w+)_(up|down)", name):
        return transfer(match[1] == "pinned", match[2], match[3] == "up")
    if match := re.fullmatch(r"(un)?pack_bf16_(\d+)_ranks", name):
        return repacking(not match[1], int(match[2]))
    return rearrangement(name) if name in REARRANGEMENTS else None
