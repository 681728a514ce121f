"""The workloads of scans along an axis, as a peer's user would write them."""

import re
from dataclasses import dataclass

DTYPES = {"f32": "float32", "bf16": "bfloat16"}
LARGE = [
    "8192x8192_along1",
    "8192x8192_along0",
    "64x4096x256_along1",
    "65536x1024_along0",
    "1048576x64_along0",
    "1048576x64_along1",
    "8388608x8_along1",
    "64x1048576_along1",
    "512x131072_along1",
]
NAMES = [
    *(f"axes_{dtype}_{each}" for dtype in DTYPES for each in LARGE),
    "axes_f32_8x131072_along1",
]


@dataclass
class Job:
    dtype: str
    shape: list[int]
    axis: int


def job(name: str) -> Job | None:
    """None for a workload of another operation."""
    match = re.fullmatch(r"axes_(\w+)_([\dx]+)_along(\d+)", name)
    return match and Job(DTYPES[match[1]], [*map(int, match[2].split("x"))], int(match[3]))
