"""The time of a warm, small call beside each library's own, for those installed."""

import statistics
import timeit
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import restride

CALLS, TURNS = 1000, 15

# A name, the peer's statement and ours, the names in those, and what waits for the device.
Contest = tuple[str, str, str, dict[str, Any], Callable[[], object]]

# On a tensor `x` of (16, 64, 64), its transpose `t`, and an index `i`.
ALLOCATING = [
    ("contiguous", "t.contiguous()", "contiguous(t)"),
    (
        "rearrange",
        "einops.rearrange(x, 'b s (h d) -> (b h) s d', h=4)",
        "rearrange(x, 'b s (h d) -> (b h) s d', h=4)",
    ),
    ("concat", "torch.cat([x, x], 1)", "concat([x, x], axis=1)"),
    ("pad", "torch.nn.functional.pad(x, (1, 2))", "pad(x, widths=[(0, 0), (0, 0), (1, 2)])"),
    ("roll", "torch.roll(x, 3, 1)", "roll(x, shifts=3, axes=1)"),
    ("gather", "x[i]", "copy_indexed(x, src_index=i)"),
    ("scan", "torch.cumsum(x, 2)", "scan(x, axis=2)"),
]


def of_torch() -> Iterator[Contest]:
    import einops
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    wait, side = torch.get_device_module(device).synchronize, 64 if device == "cuda" else 4
    for name, view in [("transposed", torch.t), ("contiguous", torch.detach)]:
        src, dst = torch.ones(2, side, side, device=device)
        names = {"src": view(src), "dst": dst}
        yield f"PyTorch, {name}", "dst.copy_(src)", "copy(src, dst)", names, wait
    for count in (3, 26, 144):
        src, dst = ([torch.ones(side, 8 + k, device=device) for k in range(count)] for _ in "ab")
        names = {"src": src, "dst": dst, "peer": torch._foreach_copy_}
        yield f"PyTorch, {count} pieces", "peer(dst, src)", "copy_many(src, dst)", names, wait
    for suffix in ("", " with gradients"):
        x = torch.ones(16, side, side, device=device, requires_grad=bool(suffix))
        index = torch.arange(8, device=device)
        names = {"x": x, "t": x.mT, "i": index, "torch": torch, "einops": einops}
        for name, theirs, ours in ALLOCATING:
            yield f"PyTorch, {name}{suffix}", theirs, ours, names, wait


def contests() -> Iterator[Contest]:
    import numpy as np

    statements = "peer(dst, src)", "copy(src, dst)"
    names: dict[str, Any] = {"src": np.ones((4, 4), "f4").T, "dst": np.ones((4, 4), "f4")}
    yield "NumPy, 4 x 4 transposed", *statements, {**names, "peer": np.copyto}, int
    if find_spec("torch"):
        yield from of_torch()
    if find_spec("cupy"):
        import cupy

        for name, view in [("transposed", cupy.transpose), ("contiguous", cupy.asarray)]:
            src, dst = cupy.ones((2, 64, 64), "f4")
            names = {"src": view(src), "dst": dst, "peer": cupy.copyto}
            yield f"CuPy, {name}", *statements, names, cupy.cuda.Device().synchronize


def microseconds(statement: str, names: dict[str, Any], wait: Callable[[], object]) -> float:
    seconds = timeit.timeit(statement, globals=names, number=CALLS)
    return (seconds + timeit.timeit(wait, number=1)) / CALLS * 1e6


def main() -> None:
    print(f"{'median microseconds':36}{'peer':>8}{'restride':>10}{'ratio':>8}")
    for name, *statements, names, wait in contests():
        names = vars(restride) | names
        turns = [[microseconds(each, names, wait) for each in statements] for _ in range(TURNS)]
        peer, ours = map(statistics.median, zip(*turns, strict=True))
        print(f"{name:36}{peer:8.2f}{ours:10.2f}{ours / peer:8.2f}")


if __name__ == "__main__":
    main()
