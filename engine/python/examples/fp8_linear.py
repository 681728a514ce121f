"""An fp8 linear layer, whose quantised input goes straight into `torch._scaled_mm`.

It has a scale for each token, or DeepSeek's blocks: 1 x 128 of the input, and 128 x 128 of the
weight. The two versions of each differ only in who quantises.
"""

from collections.abc import Callable
from functools import partial

import torch
from contest import DEVICE, Step, contest, eager_contest
from torch import Tensor

import restride

TOKENS, WIDTH, OUTPUTS = (16384, 7168, 2048) if DEVICE == "cuda" else (64, 256, 32)
FP8 = torch.float8_e4m3fn
# On a GPU PyTorch multiplies by the reciprocal of a plain number, which would move some codes.
LARGEST = torch.tensor(torch.finfo(FP8).max, device=DEVICE)

Quantised = tuple[Tensor, Tensor]
# Takes the input, and the numbers of a token that share a scale.
Quantiser = Callable[[Tensor, int], Quantised]


def by_torch(x: Tensor, group: int) -> Quantised:
    groups = x.unflatten(1, (-1, group))
    scales = groups.abs().amax(2).float() / LARGEST
    return (groups / scales[..., None]).to(FP8).flatten(1), scales.T.contiguous().T


def by_restride(x: Tensor, group: int) -> Quantised:
    if group == WIDTH:
        return restride.quantize(x, FP8, (1, -1))
    by_columns = x.new_empty(WIDTH // group, len(x), dtype=torch.float32).T
    return restride.quantize(x, FP8, (1, group), scales=by_columns)


torch.manual_seed(0)
X = torch.randn(TOKENS, WIDTH, device=DEVICE, dtype=torch.bfloat16)
WEIGHT = torch.randn(OUTPUTS, WIDTH, device=DEVICE, dtype=torch.bfloat16) / WIDTH**0.5


def layer(quantize: Quantiser, group: int, weight: Quantised) -> Tensor:
    codes, scales = quantize(X, group)
    return torch._scaled_mm(codes, weight[0].T, scales, weight[1].T, out_dtype=X.dtype)


def versions(group: int, weight_block: tuple[int, int]) -> tuple[Step, Step]:
    weight = restride.quantize(WEIGHT, FP8, weight_block)
    theirs, ours = (partial(layer, it, group, weight) for it in (by_torch, by_restride))
    torch.testing.assert_close(ours(), X @ WEIGHT.T, atol=0.3, rtol=0)
    return theirs, ours


if __name__ == "__main__":
    print("By rows")
    contest(*versions(WIDTH, (1, -1)), exact=False)
    # PyTorch's product takes blocks only on a GPU.
    if DEVICE == "cuda":
        print("By blocks")
        eager_contest(*versions(128, (128, 128)), exact=False)
