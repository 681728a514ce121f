"""The workloads of conversions by factors that are arrays, as a peer's user would write them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# The shape in which a source is stored, the order of its axes, and the shape of the factors.
GRANULARITIES = {
    "tensor": ((16384, 8192), (0, 1), ()),
    "tensor_half_zeros": ((16384, 8192), (0, 1), ()),
    "tensor_transposed": ((8192, 16384), (1, 0), ()),
    "token": ((16384, 8192), (0, 1), (16384, 1)),
    "group": ((16384, 64, 128), (0, 1, 2), (16384, 64, 1)),
    "block": ((128, 128, 64, 128), (0, 1, 2, 3), (128, 1, 64, 1)),
}
IMAGES = {"f32": 11, "bf16": 22}
NAMES = {"u8": "uint8", "f32": "float32", "bf16": "bfloat16", "f8e4m3": "float8_e4m3fn"}
STEPS: dict[str, Callable[[Any, Any], Any]] = {
    "bf16": lambda numbers, factors: (numbers / factors).clip(-448, 448),
    "f8e4m3": lambda numbers, factors: numbers * factors,
    "u8": lambda numbers, factors: numbers * factors + factors,
}


@dataclass
class Job:
    """`steps` takes the source's numbers as f32, and the factors."""

    src_type: str
    dst_type: str
    stored: tuple[int, ...]
    axes: tuple[int, ...]
    factors: tuple[int, ...]
    steps: Callable[[Any, Any], Any]
    has_zeros: bool


def job(name: str) -> Job | None:
    """None for a workload of another operation."""
    match = re.fullmatch(r"factors_(\w+?)_to_(\w+?)_(\w+)", name)
    if not match:
        return None
    src, dst, granularity = match.groups()
    shapes = GRANULARITIES.get(granularity) or (
        (IMAGES[dst], 1080, 1920, 3),
        (0, 3, 1, 2),
        (3, 1, 1),
    )
    return Job(NAMES[src], NAMES[dst], *shapes, STEPS[src], granularity.endswith("zeros"))
