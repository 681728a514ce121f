"""PyTorch on the workloads of copies under indices."""

from collections.abc import Callable

import torch

SLOTS = 1 << 16
Ways = list[Callable[[], object]]
"""The calls that a user might try."""


def zeros(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.zeros(shape, dtype=dtype, device="cuda")


def shuffled(count: int) -> torch.Tensor:
    return torch.randperm(count, device="cuda")


def append(tokens: int, places: int, order: str, is_fp8: bool) -> Ways:
    # PyTorch cannot index fp8, so such a cache is taken for bytes.
    blocks, dtype = SLOTS // places, torch.uint8 if is_fp8 else torch.bfloat16
    srcs = zeros(tokens, 48, 128).split([32, 8, 8], 1)[1:]
    if order == "latent":
        srcs, caches = (zeros(tokens, 576),), [zeros(blocks, places, 576, dtype=dtype)]
    elif order == "nhd":
        caches = [zeros(blocks, places, 8, 128, dtype=dtype) for _ in srcs]
    else:
        caches = [zeros(blocks, 8, places, 128, dtype=dtype).swapaxes(1, 2) for _ in srcs]
    slots, divisor = shuffled(SLOTS)[:tokens], zeros(dtype=torch.float) + 0.3
    block, place = slots // places, slots % places

    def stored(src: torch.Tensor) -> torch.Tensor:
        return (src / divisor).to(torch.float8_e4m3fn).view(dtype) if is_fp8 else src

    def by_block_and_place() -> None:
        for src, cache in zip(srcs, caches, strict=True):
            cache[block, place] = stored(src)

    def by_slot() -> None:
        for src, cache in zip(srcs, caches, strict=True):
            cache.flatten(0, 1).index_copy_(0, slots, stored(src))

    return [by_block_and_place] if order == "hnd" else [by_block_and_place, by_slot]


def rows(is_gather: bool, count: int, row_bytes: int) -> Ways:
    src, dst = (zeros(count, row_bytes // 4, dtype=torch.float) for _ in range(2))
    index = shuffled(count)
    if is_gather:
        return [lambda: torch.index_select(src, 0, index, out=dst), lambda: src[index]]
    return [lambda: dst.index_copy_(0, index, src), lambda: dst.index_put_((index,), src)]


def columns() -> Ways:
    src, dst = (zeros(8192, 8192, dtype=torch.float) for _ in range(2))
    index = shuffled(8192)
    return [
        lambda: torch.index_select(src, 1, index, out=dst),
        lambda: torch.gather(src, 1, index.expand_as(src), out=dst),
    ]


def layers_within() -> Ways:
    caches, (read, written) = zeros(80, 512, 16, 8, 128), shuffled(512).chunk(2)
    return [lambda: [cache.index_copy_(0, written, cache[read]) for cache in caches]]


def ways(name: str) -> Ways | None:
    """None for a workload that PyTorch has no call for."""
    match name.removesuffix("_disjoint").split("_"):
        case ["indexed", "append", tokens, places, order, dtype]:
            return append(int(tokens), int(places), order, dtype != "bf16")
        case ["indexed", "gather" | "scatter" as way, count, row_bytes]:
            return rows(way == "gather", int(count), int(row_bytes))
        case ["indexed", "columns"]:
            return columns()
        case ["indexed", "layers", "within"]:
            return layers_within()
    return None
