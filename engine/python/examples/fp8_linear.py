"""An fp8 linear layer: its input is quantised by token, and goes straight into `torch._scaled_mm`.

The two versions differ only in who quantises.
"""

from collections.abc import Callable
from functools import partial

import torch
from contest import DEVICE, contest
from torch import Tensor

import restride

TOKENS, WIDTH, OUTPUTS = (16384, 7168, 2048) if DEVICE == "cuda" else (64, 256, 32)
FP8 = torch.float8_e4m3fn

Quantiser = Callable[[Tensor], tuple[Tensor, Tensor]]


def by_torch(x: Tensor) -> tuple[Tensor, Tensor]:
    scales = x.abs().amax(1, keepdim=True).float() / torch.finfo(FP8).max
    return (x / scales).to(FP8), scales


def by_restride(x: Tensor) -> tuple[Tensor, Tensor]:
    return restride.quantize(x, FP8, (1, -1))


torch.manual_seed(0)
X = torch.randn(TOKENS, WIDTH, device=DEVICE, dtype=torch.bfloat16)
WEIGHT = torch.randn(OUTPUTS, WIDTH, device=DEVICE, dtype=torch.bfloat16) / WIDTH**0.5
WEIGHT_CODES, WEIGHT_SCALES = by_restride(WEIGHT)


def layer(quantize: Quantiser) -> Tensor:
    codes, scales = quantize(X)
    return torch._scaled_mm(codes, WEIGHT_CODES.T, scales, WEIGHT_SCALES.T, out_dtype=X.dtype)


if __name__ == "__main__":
    torch.testing.assert_close(layer(by_restride), X @ WEIGHT.T, atol=0.3, rtol=0)
    contest(partial(layer, by_torch), partial(layer, by_restride), exact=False)
