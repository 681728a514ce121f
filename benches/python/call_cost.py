"""The time of a warm, small `restride.copy` beside each library's own copy, for those installed."""

import statistics
import timeit
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import restride

CALLS, TURNS = 1000, 15

# A name, the peer's statement, the arrays, and what waits for the device. Lists of arrays go to
# `copy_many`.
Contest = tuple[str, str, dict[str, Any], Callable[[], object]]


def contests() -> Iterator[Contest]:
    import numpy as np

    arrays: dict[str, Any] = {"src": np.ones((4, 4), "f4").T, "dst": np.ones((4, 4), "f4")}
    yield "NumPy, 4 x 4 transposed", "peer(dst, src)", {**arrays, "peer": np.copyto}, int

    if find_spec("torch"):
        import torch

        for name, view in [("transposed", torch.t), ("contiguous", torch.detach)]:
            if torch.cuda.is_available():
                src, dst = torch.ones(2, 64, 64, device="cuda")
                arrays = {"src": view(src), "dst": dst}
                yield f"PyTorch, 64 x 64 {name}", "dst.copy_(src)", arrays, torch.cuda.synchronize

        for count in (3, 26, 144) if torch.cuda.is_available() else ():
            src, dst = ([torch.ones(64, 8 + k, device="cuda") for k in range(count)] for _ in "ab")
            arrays = {"src": src, "dst": dst, "peer": torch._foreach_copy_}
            yield f"PyTorch, {count} pieces", "peer(dst, src)", arrays, torch.cuda.synchronize

    if find_spec("cupy"):
        import cupy

        for name, view in [("transposed", cupy.transpose), ("contiguous", cupy.asarray)]:
            src, dst = cupy.ones((2, 64, 64), "f4")
            arrays = {"src": view(src), "dst": dst, "peer": cupy.copyto}
            yield f"CuPy, 64 x 64 {name}", "peer(dst, src)", arrays, cupy.cuda.Device().synchronize


def microseconds(statement: str, names: dict[str, Any], wait: Callable[[], object]) -> float:
    seconds = timeit.timeit(statement, globals=names, number=CALLS)
    return (seconds + timeit.timeit(wait, number=1)) / CALLS * 1e6


def main() -> None:
    print(f"{'median microseconds':30}{'peer':>8}{'restride':>10}{'ratio':>8}")
    for name, statement, arrays, wait in contests():
        copy = restride.copy_many if isinstance(arrays["src"], list) else restride.copy
        names, statements = {**arrays, "copy": copy}, (statement, "copy(src, dst)")
        turns = [[microseconds(each, names, wait) for each in statements] for _ in range(TURNS)]
        peer, ours = map(statistics.median, zip(*turns, strict=True))
        print(f"{name:30}{peer:8.2f}{ours:10.2f}{ours / peer:8.2f}")


if __name__ == "__main__":
    main()
