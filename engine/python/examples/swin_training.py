"""A training step of a block of shifted-window attention, in eager mode.

The two versions differ only in who rolls the features, cuts them into windows and splits the heads.
Their gradients are the same.
"""

from typing import Protocol

import einops
import torch
from contest import DEVICE, report
from torch import Tensor, nn
from torch.nn import functional

import restride

BATCH, DTYPE = (128, torch.bfloat16) if DEVICE == "cuda" else (2, torch.float32)
WINDOW, SHIFT, WINDOWS, HEADS, WIDTH = 7, 3, 8, 3, 96
SIDE = WINDOWS * WINDOW


class Moves(Protocol):
    def roll(self, grid: Tensor, shift: int) -> Tensor: ...
    def rearrange(self, x: Tensor, pattern: str, **extents: int) -> Tensor: ...
    def thirds(self, x: Tensor) -> tuple[Tensor, ...]: ...


class ByTorch:
    def roll(self, grid: Tensor, shift: int) -> Tensor:
        return torch.roll(grid, shifts=(shift, shift), dims=(1, 2))

    def rearrange(self, x: Tensor, pattern: str, **extents: int) -> Tensor:
        return einops.rearrange(x, pattern, **extents)

    def thirds(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(x.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4))


class ByRestride:
    def roll(self, grid: Tensor, shift: int) -> Tensor:
        return restride.roll(grid, shifts=(shift, shift), axes=(1, 2))

    def rearrange(self, x: Tensor, pattern: str, **extents: int) -> Tensor:
        return restride.rearrange(x, pattern, None, **extents)

    def thirds(self, x: Tensor) -> tuple[Tensor, ...]:
        parts = restride.split(x.unflatten(2, (3 * HEADS, -1)), sizes=HEADS, axis=2)
        return tuple(part.transpose(1, 2) for part in parts)


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor, moves: Moves) -> Tensor:
        grid, cut = "b (h p) (w q) c", "(b h w) (p q) c"
        sizes = {"h": WINDOWS, "w": WINDOWS, "p": WINDOW}
        windows = moves.rearrange(moves.roll(self.norm(x), -SHIFT), f"{grid} -> {cut}", **sizes)
        heads = functional.scaled_dot_product_attention(*moves.thirds(self.qkv(windows)))
        mixed = self.out(heads.transpose(1, 2).flatten(2))
        x = x + moves.roll(moves.rearrange(mixed, f"{cut} -> {grid}", **sizes), SHIFT)
        return x + self.mlp(x)


torch.manual_seed(0)
BLOCK = Block().to(DEVICE, DTYPE)
FEATURES = torch.randn(BATCH, SIDE, SIDE, WIDTH, device=DEVICE, dtype=DTYPE, requires_grad=True)
FROM_ABOVE = torch.randn_like(FEATURES)


def gradients(moves: Moves) -> tuple[Tensor, ...]:
    inputs = FEATURES, *BLOCK.parameters()
    return tuple(torch.autograd.grad(BLOCK(FEATURES, moves), inputs, FROM_ABOVE))


if __name__ == "__main__":
    theirs, ours = ByTorch(), ByRestride()
    torch.testing.assert_close(gradients(ours), gradients(theirs))
    report("eager", lambda: gradients(theirs)[0], lambda: gradients(ours)[0])
