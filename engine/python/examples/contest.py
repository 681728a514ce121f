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


def contest(with_torch: Step, with_restride: Step) -> None:
    """The two take turns, and the best of each counts."""
    steps = replayed(with_torch), replayed(with_restride)
    assert torch.equal(steps[0](), steps[1]()), "the outputs differ"
    turns = [[milliseconds(step) for step in steps] for _ in range(5)]
    before, after = map(min, zip(*turns, strict=True))
    print(
        f"on {DEVICE}: PyTorch {before:.3f} ms, restride {after:.3f} ms, {before / after:.2f} times"
    )
