"""restride's Python `quantize` and `dequantize` beside PyTorch's best, eager and compiled.

It needs the package `restride` and PyTorch. The CPU takes one thread. Each result is checked.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from contests import Contest, contest_parser, print_contests

import restride

E4M3, E8M0 = torch.float8_e4m3fn, torch.float8_e8m0fnu


@dataclass
class Format:
    name: str
    block: tuple[int, int]
    codes: Any = E4M3
    scales: Any = torch.float32


FORMATS = [
    Format("token", (1, -1)),
    Format("1x128", (1, 128)),
    Format("128x1", (128, 1)),
    Format("128x128", (128, 128)),
    Format("tensor", (-1, -1)),
    Format("int8_token", (1, -1), torch.int8),
    Format("mxfp8", (1, 32), scales=E8M0),
    Format("mxfp4", (1, 32), "e2m1", E8M0),
    Format("e2m1_1x16", (1, 16), "e2m1", E4M3),
]


def in_blocks(x: Any, block: tuple[int, int]) -> Any:
    rows, columns = (x.shape[k] if block[k] == -1 else block[k] for k in range(2))
    return x.view(-1, rows, x.shape[1] // columns, columns)


def to_e2m1(x: Any) -> Any:
    size = x.abs()
    low, middle, high = (2 * size).round(), size.round() + 2, (size / 2).round() + 4
    codes = torch.where(size < 2, low, torch.where(size < 4, middle, high)).to(torch.uint8)
    codes = codes | x.signbit().to(torch.uint8) << 3
    return codes[..., ::2] | codes[..., 1::2] << 4


def from_e2m1(packed: Any) -> Any:
    codes = torch.stack([packed & 15, packed >> 4], -1).flatten(-2)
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
    codes = (blocks / scales).clamp(-largest, largest).view(x.shape)
    if of.codes == "e2m1":
        return to_e2m1(codes), scales
    return (codes.round() if of.codes == torch.int8 else codes).to(of.codes), scales


def dequantized(codes: Any, scales: Any, of: Format) -> Any:
    numbers = from_e2m1(codes) if of.codes == "e2m1" else codes.float()
    return (in_blocks(numbers, of.block) * scales).view(numbers.shape).bfloat16()


def contests(x: Any) -> Iterator[Contest]:
    for of in FORMATS:
        encode = partial(restride.quantize, x, of.codes, of.block, scales=of.scales)
        decode = partial(restride.dequantize, *(ours := encode()), of.block, torch.bfloat16)
        codes, scales = quantized(x, of)
        own = ours[0].array if of.codes == "e2m1" else ours[0]
        assert own.view(torch.uint8).equal(codes.view(torch.uint8)), of.name
        assert decode().equal(dequantized(codes, scales, of)), of.name
        yield Contest(f"quantize_{of.name}", encode, partial(quantized, x, of))
        yield Contest(f"dequantize_{of.name}", decode, partial(dequantized, codes, scales, of))


def main() -> None:
    parser = contest_parser(__doc__)
    parser.add_argument("--shape", nargs=2, type=int, default=[16384, 7168], help="of bf16")
    arguments = parser.parse_args()
    x = torch.randn(arguments.shape, device=arguments.device, dtype=torch.bfloat16)
    print_contests(contests(x), arguments)


if __name__ == "__main__":
    main()
