"""Runs a step of a model in two ways, holds their results to be equal, and prints their times."""

import timeit
from collections.abc import Callable

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CALLS = 50 if DEVICE == "cuda" else 1

Step = Callable[[], torch.Tensor]


def replayed(step: Step) -> Step:
    """On a GPU, the same step as a CUDA graph."""
    if DEVICE != "cuda":
        return step
    # The first call compiles, which a graph must not wait for.
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return result

    return replay


def milliseconds(step: Step) -> float:
    def batch() -> None:
        for _ in range(CALLS):
            step()
        torch.get_device_module(DEVICE).synchronize()

    return timeit.timeit(batch, number=1) / CALLS * 1e3


def report(mode: str, with_torch: Step, with_restride: Step) -> None:
    """The two take turns, and the best of each counts."""
    turns = [[milliseconds(step) for step in (with_torch, with_restride)] for _ in range(5)]
    before, after = map(min, zip(*turns, strict=True))
    times = f"PyTorch {before:.3f} ms, restride {after:.3f} ms, {before / after:.2f} times"
    print(f"{mode} on {DEVICE}: {times}")


def eager_contest(with_torch: Step, with_restride: Step, exact: bool = True) -> None:
    """Times both in CUDA graphs. Sums in two orders are not `exact`."""
    eager = replayed(with_torch), replayed(with_restride)
    tolerance = {"atol": 0, "rtol": 0} if exact else {}
    torch.testing.assert_close(eager[0](), eager[1](), **tolerance)
    report("eager", *eager)


def contest(with_torch: Step, with_restride: Step, exact: bool = True) -> None:
    """Times both as they are, and then compiled."""
    eager_contest(with_torch, with_restride, exact)
    compiled = [replayed(torch.compile(it, fullgraph=True)) for it in (with_torch, with_restride)]
    # The compiler rounds once in each kernel, so the bits depend on what it has fused.
    torch.testing.assert_close(compiled[0](), compiled[1](), atol=0.1, rtol=0.05)
    report("compiled", *compiled)
