"""A block of shifted-window attention after its image preprocessing, with random weights.

The two versions differ only in how they normalise and cut the images, and in how they shift the
features and cut them into windows, and back.
"""

from typing import Protocol

import torch
from contest import DEVICE, contest
from torch import Tensor
from torch.nn import functional

import restride

BATCH, DTYPE = (128, torch.bfloat16) if DEVICE == "cuda" else (4, torch.float32)
PATCH, WINDOW, SHIFT, WINDOWS, HEADS, WIDTH = 4, 7, 3, 8, 3, 96
SIDE = WINDOWS * WINDOW


def random(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=DTYPE, device=DEVICE) / shape[-1] ** 0.5


torch.manual_seed(0)
IMAGES = torch.randint(256, (BATCH, SIDE * PATCH, SIDE * PATCH, 3), device=DEVICE).byte()
MEAN, DEVIATION = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]], device=DEVICE)
LESS_MEAN = -MEAN
EMBED, QKV, OUT = random(WIDTH, 3 * PATCH**2), random(3 * WIDTH, WIDTH), random(WIDTH, WIDTH)
UP, DOWN = random(4 * WIDTH, WIDTH), random(WIDTH, 4 * WIDTH)


def in_squares(grid: Tensor, side: int) -> Tensor:
    """A view of [batch, height, width, channels], in which each square's axes come last."""
    return grid.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3)


class Moves(Protocol):
    def patches(self, images: Tensor) -> Tensor: ...
    def to_windows(self, grid: Tensor) -> Tensor: ...
    def to_grid(self, windows: Tensor) -> Tensor: ...


class ByTorch:
    def patches(self, images: Tensor) -> Tensor:
        return in_squares(((images - MEAN) / DEVIATION).to(DTYPE), PATCH).flatten(3)

    def to_windows(self, grid: Tensor) -> Tensor:
        return in_squares(grid.roll((-SHIFT, -SHIFT), (1, 2)), WINDOW).reshape(-1, WINDOW**2, WIDTH)

    def to_grid(self, windows: Tensor) -> Tensor:
        squares = windows.view(BATCH, WINDOWS, WINDOWS, WINDOW, WINDOW, WIDTH).transpose(2, 3)
        return squares.reshape(BATCH, SIDE, SIDE, WIDTH).roll((SHIFT, SHIFT), (1, 2))


class ByRestride:
    """A shift and a cut together are one order of the places, and so one copy under an index."""

    def __init__(self) -> None:
        places = torch.arange(SIDE**2, device=DEVICE).view(1, SIDE, SIDE, 1)
        self.order = in_squares(places.roll((-SHIFT, -SHIFT), (1, 2)), WINDOW).flatten()
        self.order_back = self.order.argsort()

    def patches(self, images: Tensor) -> Tensor:
        squares = in_squares(images, PATCH)
        return restride.copy(squares, dtype=DTYPE, offset=LESS_MEAN, divisor=DEVIATION).flatten(3)

    def to_windows(self, grid: Tensor) -> Tensor:
        windows = grid.new_empty(BATCH * WINDOWS**2, WINDOW**2, WIDTH)
        restride.copy_indexed(by_place(grid), by_place(windows), src_index=self.order)
        return windows

    def to_grid(self, windows: Tensor) -> Tensor:
        grid = windows.new_empty(BATCH, SIDE, SIDE, WIDTH)
        restride.copy_indexed(by_place(windows), by_place(grid), src_index=self.order_back)
        return grid


def by_place(features: Tensor) -> Tensor:
    return features.view(BATCH, SIDE**2, WIDTH).transpose(0, 1)


def block(moves: Moves) -> Tensor:
    x = functional.linear(moves.patches(IMAGES), EMBED)
    windows = moves.to_windows(functional.layer_norm(x, [WIDTH]))
    qkv = functional.linear(windows, QKV).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2])
    x = x + moves.to_grid(functional.linear(mixed.transpose(1, 2).flatten(2), OUT))
    hidden = functional.gelu(functional.linear(functional.layer_norm(x, [WIDTH]), UP))
    return x + functional.linear(hidden, DOWN)


if __name__ == "__main__":
    theirs, ours = ByTorch(), ByRestride()
    contest(lambda: block(theirs), lambda: block(ours))
