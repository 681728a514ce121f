"""The workloads of quantising and decoding by blocks, as a user of PyTorch would write them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from routing import CHOSEN, WIDTH

E4M3, E8M0 = torch.float8_e4m3fn, torch.float8_e8m0fnu


@dataclass
class Format:
    block: tuple[int, int]
    codes: Any = E4M3
    scales: Any = torch.float32


FORMATS = {
    "token": Format((1, -1)),
    "1x128": Format((1, 128)),
    "128x1": Format((128, 1)),
    "128x128": Format((128, 128)),
    "tensor": Format((-1, -1)),
    "int8_token": Format((1, -1), torch.int8),
    "mxfp8": Format((1, 32), scales=E8M0),
    "mxfp4": Format((1, 32), "e2m1", E8M0),
    "nvfp4": Format((1, 16), "e2m1", E4M3),
}


def in_blocks(x: Any, block: tuple[int, int]) -> Any:
    rows, columns = (x.shape[k] if block[k] == -1 else block[k] for k in range(2))
    if missing := -x.shape[1] % columns:
        x = torch.nn.functional.pad(x, (0, missing))
    return x.view(-1, rows, x.shape[1] // columns, columns)


def from_blocks(blocks: Any, like: Any) -> Any:
    return blocks.reshape(len(like), -1)[:, : like.shape[1]]


def paired(codes: Any) -> Any:
    return codes[..., ::2] | codes[..., 1::2] << 4


def unpaired(pairs: Any) -> Any:
    return torch.stack([pairs & 15, pairs >> 4], -1).flatten(-2)


def to_e2m1(x: Any) -> Any:
    size = x.abs()
    low, middle, high = (2 * size).round(), size.round() + 2, (size / 2).round() + 4
    codes = torch.where(size < 2, low, torch.where(size < 4, middle, high)).to(torch.uint8)
    return paired(codes | x.signbit().to(torch.uint8) << 3)


def from_e2m1(packed: Any) -> Any:
    codes = unpaired(packed)
    size = (codes & 7).float()
    size = torch.where(size < 4, size / 2, torch.where(size < 6, size - 2, 2 * size - 8))
    return torch.where(codes < 8, size, -size)


def quantized(x: Any, of: Format) -> tuple[Any, Any]:
    largest, blocks = {E4M3: 448, torch.int8: 127, "e2m1": 6}[of.codes], in_blocks(x, of.block)
    scales = blocks.abs().amax((1, 3), keepdim=True).float() / largest
    if of.scales == E8M0:
        scales = (scales.view(torch.int32) + 0x7FFFFF & 0x7F800000).view(torch.float32)
    else:
        scales = scales.clamp(torch.finfo(of.scales).tiny).to(of.scales).float()
    codes = from_blocks((blocks / scales).clamp(-largest, largest), x)
    if of.codes == "e2m1":
        return to_e2m1(codes), scales
    return (codes.round() if of.codes == torch.int8 else codes).to(of.codes), scales


def dequantized(codes: Any, scales: Any, of: Format) -> Any:
    numbers = from_e2m1(codes) if of.codes == "e2m1" else codes.float()
    return from_blocks(in_blocks(numbers, of.block) * scales, numbers).bfloat16()


def narrowed(scales: Any, of: Format) -> Any:
    is_exponent = of.scales == E8M0
    return (scales.view(torch.int32) >> 23).byte() if is_exponent else scales.to(of.scales)


def widened(scales: Any, of: Format) -> Any:
    return (scales.int() << 23).view(torch.float32) if of.scales == E8M0 else scales.float()


def encoded(x: Any, of: Format) -> tuple[Any, Any]:
    """As a product takes them: dense codes, and scales of one byte in cuBLAS's tiles."""
    codes, scales = quantized(x, of)
    if of.scales != torch.float32:
        scales = narrowed(scales, of).view(len(x) // 128, 4, 32, -1, 4).transpose(1, 3)
    return codes.contiguous(), scales.contiguous()


def encoding(x: Any, variant: str, of: Format) -> Callable[[], object]:
    match variant:
        case "from_f32":
            x = x.float()
        case "from_transposed":
            x = x.T.contiguous().T
        case "rows_and_columns":
            return lambda: (encoded(x, of), encoded(x.T, of))
        case "to_8_experts":
            tokens = torch.randperm(len(x) * CHOSEN, device="cuda") // CHOSEN
            return lambda: [part.view(torch.uint8)[tokens] for part in encoded(x, of)]
    return lambda: encoded(x, of)


def decoding(x: Any, of: Format) -> Callable[[], object]:
    """The scales are not tiled, which makes the peer's job easier."""
    codes, scales = quantized(x, of)
    scales = narrowed(scales, of)
    return lambda: dequantized(codes, widened(scales, of), of).contiguous()


def of_int4(verb: str, side: int) -> Callable[[], object]:
    pairs = torch.randint(256, (side, side // 2), dtype=torch.uint8, device="cuda")
    if verb == "transpose":
        return lambda: paired(unpaired(pairs).T).contiguous()
    scales = torch.rand(side, 1, side // 128, 1, dtype=torch.bfloat16, device="cuda")
    zero_points = torch.randint_like(scales, 16, dtype=torch.uint8)
    return lambda: (in_blocks(unpaired(pairs), (1, 128)).bfloat16() - zero_points) * scales


def formula(name: str) -> Callable[[], object] | None:
    """None for a workload of another operation."""
    match = re.fullmatch(r"(quantize|dequantize|transpose)_(\w+)_(\d+)", name)
    if not match:
        return None
    verb, variant, rows = match[1], match[2], int(match[3])
    if variant == "int4":
        return of_int4(verb, rows)
    x = torch.randn(rows, WIDTH - (variant == "odd_rows"), dtype=torch.bfloat16, device="cuda")
    of = FORMATS.get(variant, FORMATS["1x128"])
    return encoding(x, variant, of) if verb == "quantize" else decoding(x, of)
