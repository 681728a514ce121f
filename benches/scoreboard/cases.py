"""The case files of copies."""

import json
from dataclasses import dataclass
from math import prod
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "cases"
SETS = ("cccl", "ttc57", "workloads", "odd", "traced", "views", "sizes")
# As case files name them, and as PyTorch and JAX do.
NUMBERS = {"u8": "uint8", "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
BITS = {1: "uint8", 2: "int16", 4: "int32", 8: "int64", 16: "complex128"}


@dataclass(frozen=True)
class Case:
    """Strides and offsets count elements of `elem` bytes."""

    name: str
    elem: int
    shape: list[int]
    src_strides: list[int]
    dst_strides: list[int]
    src_offset: int
    dst_offset: int
    src_dtype: str | None = None
    dst_dtype: str | None = None

    def dtypes(self) -> list[str]:
        """The source's type and the destination's. Plain bytes get any of their size."""
        return [
            NUMBERS[name] if name else BITS[self.elem] for name in (self.src_dtype, self.dst_dtype)
        ]

    def sides(self) -> list[tuple[list[int], int]]:
        return [(self.src_strides, self.src_offset), (self.dst_strides, self.dst_offset)]

    def lengths(self) -> list[int]:
        """The elements of the source's buffer and the destination's."""
        return [
            offset + 1 + sum((n - 1) * max(s, 0) for n, s in zip(self.shape, strides, strict=True))
            for strides, offset in self.sides()
        ]

    def instance(self) -> tuple[int, int, int]:
        """The element size, the rank and the index width that suit `cuda::copy` best."""
        is_narrow = max(*self.lengths(), prod(self.shape)) < 2**31
        return self.elem, len(self.shape), 32 if is_narrow else 64

    def transposition(self) -> tuple[list[int], list[int]] | None:
        """A row-major shape and an order of its axes, if the copy is just that transposition."""
        if self.src_dtype != self.dst_dtype:
            return None
        moving = [k for k, extent in enumerate(self.shape) if extent > 1]
        orders = []
        for strides, offset in self.sides():
            order = sorted(moving, key=strides.__getitem__, reverse=True)
            extents = [self.shape[k] for k in order]
            if offset or any(strides[k] != prod(extents[n + 1 :]) for n, k in enumerate(order)):
                return None
            orders.append(order)
        src, dst = orders
        return None if src == dst else ([self.shape[k] for k in src], [src.index(k) for k in dst])


def path(name: str) -> Path:
    return FOLDER / f"{name}.jsonl"


def load(name: str) -> list[Case]:
    return [Case(**json.loads(line)) for line in path(name).read_text().splitlines()]
