"""The workloads of many copies in one call, on the arrays of any library."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Make = Callable[[Sequence[int], str], Any]
"""Makes a dense array of a shape and a dtype."""

WIDTHS = [13, 1, 16, 64, 3, 128, 32, 8, 5, 16, 16, 2, 48] * 2
# A dtype, an axis, and the shapes of the parts.
JOINS: dict[str, tuple[str, int, list[tuple[int, ...]]]] = {
    "append_token": ("bfloat16", 2, [(8, 8, 2047, 128), (8, 8, 1, 128)]),
    "broadcast_join": ("bfloat16", 2, [(8192, 128, 128), (8192, 1, 64)]),
    "narrow_blocks": ("float32", 1, [(65536, width) for width in WIDTHS]),
    "three_planes": ("uint8", 3, [(64, 1080, 1920, 1)] * 3),
    "vertices": ("float32", 1, [(1 << 24, width) for width in (3, 3, 2)]),
    "vectors": ("float32", 0, [(100 + k * 7919 % 9001,) for k in range(1000)]),
}
LINEAR = [(768, 2304), (768, 768), (768, 3072), (3072, 768)]
WEIGHTS = ([shape for both in LINEAR for shape in (both, both[1:])] + [(768,)] * 4) * 12
VALUE = 1.5


@dataclass
class Job:
    """`call` names restride's function. A join's sources still have to be broadcast."""

    call: str
    srcs: list[Any]
    dsts: list[Any]
    axis: int = 0
    mode: str = ""


def join(name: str, make: Make) -> Job:
    dtype, axis, shapes = JOINS[name]
    whole = [*shapes[0]]
    whole[axis] = sum(shape[axis] for shape in shapes)
    return Job("concat", [make(shape, dtype) for shape in shapes], [make(whole, dtype)], axis)


def split(tokens: int, make: Make) -> Job:
    dsts = [make((heads, tokens, 128), "bfloat16").swapaxes(0, 1) for heads in (32, 8, 8)]
    return Job("split", [make((tokens, 48, 128), "bfloat16")], dsts, 1)


def halo(make: Make) -> Job:
    grid, ranges = make((256,) * 3, "float64"), [slice(2), slice(2, 254), slice(254, 256)]
    boxes = [grid[index] for index in itertools.product(ranges, repeat=3)]
    srcs = [part for part in boxes if 2 in part.shape]
    return Job("copy_many", srcs, [make(src.shape, "float64") for src in srcs])


def images(make: Make) -> Job:
    batch = make((64, 3, 500, 500), "float32")
    sizes = [(300 + k * 37 % 201, 300 + k * 91 % 201) for k in range(64)]
    srcs = [make((h, w, 3), "uint8").swapaxes(0, 2).swapaxes(1, 2) for h, w in sizes]
    return Job("copy_many", srcs, [batch[k, :, :h, :w] for k, (h, w) in enumerate(sizes)])


def job(name: str, make: Make) -> Job | None:
    """None for a workload of another operation."""
    match name.split("_", 2):
        case ["lists", "split", tokens]:
            return split(int(tokens), make)
        case ["lists", "weights"]:
            srcs, dsts = ([make(s, dtype) for s in WEIGHTS] for dtype in ("float32", "bfloat16"))
            return Job("copy_many", srcs, dsts)
        case ["lists", "halo"]:
            return halo(make)
        case ["lists", "images"]:
            return images(make)
        case ["lists", "pad", mode]:
            src, dst = (make((32, 64, side, side), "float32") for side in (224, 230))
            return Job("pad", [src], [dst], mode=mode)
        case ["lists", "roll"]:
            src, dst = (make((128, 56, 56, 288), "bfloat16") for _ in range(2))
            return Job("roll", [src], [dst])
        case ["lists", "fill"]:
            return Job("fill", [], [make((1 << 26,), "float32")])
        case ["lists", *words]:
            return join("_".join(words), make)
    return None


def shape_in(src: Any, whole: Any, axis: int) -> list[int]:
    """That to which a source of a join broadcasts."""
    return [src.shape[k] if k == axis else extent for k, extent in enumerate(whole.shape)]
