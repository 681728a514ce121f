"""A mixture-of-experts layer: route, dispatch, `torch._grouped_mm` and combine.

The two versions differ only in who sorts the tokens by expert, gathers their rows and sums the
results. It times the layer forwards, its moves alone, and a training step.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from contest import DEVICE, contest, report
from torch import Tensor
from torch.nn import functional

import restride

TOKENS, EXPERTS, WIDTH, HIDDEN = (8192, 256, 7168, 256) if DEVICE == "cuda" else (256, 16, 256, 32)
CHOSEN = 8

# Takes the rows in their experts' order, and the end of each expert's rows.
Experts = Callable[[Tensor, Tensor], Tensor]
Moves = Callable[[Tensor, Tensor, Tensor, Experts], Tensor]


def by_torch(x: Tensor, keys: Tensor, weights: Tensor, experts: Experts) -> Tensor:
    in_order, order = keys.flatten().sort(stable=True)
    ends = torch.searchsorted(in_order, torch.arange(EXPERTS, device=DEVICE), right=True)
    places = torch.empty_like(order).scatter(0, order, torch.arange(len(order), device=DEVICE))
    results = experts(x[order // CHOSEN], ends.int())
    return (results[places.view_as(keys)] * weights[..., None]).sum(1).to(x.dtype)


class Dispatch(torch.autograd.Function):  # type: ignore[misc]
    """Sends each token to its places. A gather by `order` would read it once for each of them."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, places: Tensor) -> Tensor:
        ctx.save_for_backward(places)
        rows = x.new_empty(places.numel(), WIDTH)
        restride.copy_indexed(x[:, None], rows, dst_index=places, disjoint=True)
        return rows

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return restride.gather_sum(gradient, *ctx.saved_tensors), None


def by_restride(x: Tensor, keys: Tensor, weights: Tensor, experts: Experts) -> Tensor:
    _, places, offsets = restride.group_by(keys, EXPERTS)
    results = experts(Dispatch.apply(x, places), offsets[1:])
    return restride.gather_sum(results, places, weights)


def parameter(*shape: int) -> Tensor:
    numbers = torch.randn(shape, device=DEVICE, dtype=torch.bfloat16)
    return (numbers / shape[-2] ** 0.5).requires_grad_()


torch.manual_seed(0)
GATE = parameter(WIDTH, EXPERTS)
UP, DOWN = parameter(EXPERTS, WIDTH, HIDDEN), parameter(EXPERTS, HIDDEN, WIDTH)
X = torch.randn(TOKENS, WIDTH, device=DEVICE, dtype=torch.bfloat16, requires_grad=True)
FROM_ABOVE = torch.randn_like(X)


def route(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each token's experts, and their weights."""
    scores, keys = (x @ GATE).float().topk(CHOSEN)
    return keys, scores.softmax(-1)


def feed_forward(rows: Tensor, ends: Tensor) -> Tensor:
    return torch._grouped_mm(functional.silu(torch._grouped_mm(rows, UP, ends)), DOWN, ends)


def layer(moves: Moves) -> Tensor:
    return moves(X, *route(X), feed_forward)


def gradients(moves: Moves) -> tuple[Tensor, ...]:
    return tuple(torch.autograd.grad(layer(moves), (X, GATE, UP, DOWN), FROM_ABOVE))


if __name__ == "__main__":
    with torch.no_grad():
        print("The layer")
        contest(partial(layer, by_torch), partial(layer, by_restride), exact=False)
        print("Its moves alone")
        operands = X, *route(X), lambda rows, _: rows
        contest(partial(by_torch, *operands), partial(by_restride, *operands), exact=False)
    print("A training step")
    torch.testing.assert_close(gradients(by_restride), gradients(by_torch), atol=0.1, rtol=0.05)
    report("eager", lambda: gradients(by_torch)[0], lambda: gradients(by_restride)[0])
