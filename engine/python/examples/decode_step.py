"""A decoding step of a transformer with a paged KV cache, and random weights.

Each layer appends the new token's keys and values to its cache, and gathers every sequence's blocks
for attention. Only those two moves differ between the two versions.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from contest import DEVICE, contest
from torch import Tensor
from torch.nn import functional

import restride

LAYERS, BATCH, LENGTH = (8, 32, 1024) if DEVICE == "cuda" else (2, 8, 512)
DTYPE = torch.bfloat16 if DEVICE == "cuda" else torch.float32
HEADS, KV_HEADS, DIM, PLACES = 16, 8, 64, 16
WIDTH, BLOCKS = HEADS * DIM, BATCH * LENGTH // PLACES


def random(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=DTYPE, device=DEVICE) / shape[-1] ** 0.5


@dataclass
class Layer:
    qkv: Tensor
    out: Tensor
    up: Tensor
    down: Tensor
    # Of keys and of values, each [blocks, heads, places, dim].
    caches: list[Tensor]


torch.manual_seed(0)
MODEL = [
    Layer(
        random((HEADS + 2 * KV_HEADS) * DIM, WIDTH),
        random(WIDTH, WIDTH),
        random(4 * WIDTH, WIDTH),
        random(WIDTH, 4 * WIDTH),
        [random(BLOCKS, KV_HEADS, PLACES, DIM) for _ in range(2)],
    )
    for _ in range(LAYERS)
]
TOKENS = random(BATCH, WIDTH)
# Each sequence's blocks, and the block and place of its new token.
TABLE = torch.randperm(BLOCKS, device=DEVICE).view(BATCH, -1)
BLOCK, PLACE = TABLE[:, -1], torch.full((BATCH,), PLACES - 1, device=DEVICE)
SLOTS = BLOCK * PLACES + PLACE


def by_torch(new: list[Tensor], caches: list[Tensor]) -> list[Tensor]:
    """Appends the new keys and values, and gives all as [batch, heads, length, dim]."""
    for rows, cache in zip(new, caches, strict=True):
        cache[BLOCK, :, PLACE] = rows
    return [cache[TABLE].transpose(1, 2).reshape(BATCH, KV_HEADS, LENGTH, DIM) for cache in caches]


def by_restride(new: list[Tensor], caches: list[Tensor]) -> list[Tensor]:
    by_slot = [cache.transpose(1, 2) for cache in caches]
    restride.copy_indexed(new, by_slot, dst_index=SLOTS, dst_axes=2)
    gathered = [cache.new_empty(BATCH, KV_HEADS, LENGTH, DIM) for cache in caches]
    by_block = [each.unflatten(2, (-1, PLACES)).transpose(1, 2) for each in gathered]
    restride.copy_indexed(caches, by_block, src_index=TABLE)
    return gathered


def step(cached: Callable[[list[Tensor], list[Tensor]], list[Tensor]]) -> Tensor:
    x = TOKENS
    for layer in MODEL:
        qkv = functional.linear(functional.rms_norm(x, [WIDTH]), layer.qkv).view(BATCH, -1, DIM)
        queries, *new = qkv.split([HEADS, KV_HEADS, KV_HEADS], 1)
        keys, values = cached(new, layer.caches)
        # The heads that share their keys are so many queries of those.
        mixed = functional.scaled_dot_product_attention(
            queries.unflatten(1, (KV_HEADS, -1)), keys, values
        )
        x = x + functional.linear(mixed.flatten(1), layer.out)
        hidden = functional.silu(functional.linear(functional.rms_norm(x, [WIDTH]), layer.up))
        x = x + functional.linear(hidden, layer.down)
    return x


if __name__ == "__main__":
    # restride goes first, so that its append is what is checked.
    assert torch.equal(step(by_restride), step(by_torch)), "the outputs differ"
    contest(lambda: step(by_torch), lambda: step(by_restride))
