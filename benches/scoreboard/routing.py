"""The workloads of routing, ragged batches and masks, as a user of PyTorch would write them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

EXPERTS, CHOSEN, WIDTH = 256, 8, 7168
# The numbers of a padded batch or under a mask, and the padded length.
NUMBERS, LENGTH = 1 << 27, 512


def grouped(keys: Any) -> tuple[Any, Any, Any]:
    counting = partial(torch.arange, device=keys.device)
    in_order, order = keys.flatten().sort(stable=True)
    places = torch.empty_like(order).scatter(0, order, counting(len(order)))
    return order, places.view_as(keys), torch.searchsorted(in_order, counting(EXPERTS + 1))


def summed(rows: Any, index: Any, weights: Any) -> Any:
    return (rows[index] * weights[..., None]).sum(1).to(rows.dtype)


def padded(rows: Any, offsets: Any, length: int) -> Any:
    return torch.ops.aten._jagged_to_padded_dense_forward(rows, [offsets], [length])


def packed(batch: Any, offsets: Any, rows: int) -> Any:
    return torch.ops.aten._padded_dense_to_jagged_forward(batch, [offsets], rows)


def numbers(*shape: int) -> Any:
    return torch.ones(shape, dtype=torch.bfloat16, device="cuda")


def shuffled_places(tokens: int) -> Any:
    return torch.randperm(tokens * CHOSEN, device="cuda").view(tokens, CHOSEN)


def ragged(pads: bool, width: int, tail: int) -> Callable[[], object]:
    shares = torch.rand(NUMBERS // LENGTH // width, device="cuda") ** tail
    offsets = torch.nn.functional.pad((shares * LENGTH).long().cumsum(0), [1, 0])
    total = int(offsets[-1])
    if pads:
        return partial(padded, numbers(total, width), offsets, LENGTH)
    return partial(packed, numbers(len(shares), LENGTH, width), offsets, total)


def formula(name: str) -> Callable[[], object] | None:
    """None for a workload of another operation, and for one whose result's size must be read."""
    match name.split("_"):
        case ["group", "by", tokens, "into", used]:
            shape = int(tokens), CHOSEN
            return partial(grouped, torch.randint(int(used), shape, device="cuda").int())
        case ["dispatch", tokens]:
            x, owners = numbers(int(tokens), WIDTH), shuffled_places(int(tokens)) // CHOSEN
            return lambda: x[owners]
        case ["gather", "sum", tokens]:
            places = shuffled_places(int(tokens))
            weights = torch.rand(places.shape, device="cuda")
            return partial(summed, numbers(places.numel(), WIDTH), places, weights)
        case [way, "padded", width, tail]:
            return ragged(way == "to", int(width), int(tail.removeprefix("tail")))
    return None


def selection(name: str) -> Callable[[], object] | None:
    """The calls that wait for a count. The compiler leaves them as they are."""
    match name.split("_"):
        case ["rows", "by", "mask", width]:
            rows = numbers(NUMBERS // int(width), int(width))
            mask = torch.rand(len(rows), device="cuda") < 0.5
            return lambda: rows[mask]
        case ["nonzero"]:
            return partial(torch.nonzero, torch.rand(64, 1024, 1024, device="cuda") < 0.1)
    return None
