"""Times a peer as `layout-planner bench` times restride."""

import ctypes
import functools
import math
import statistics
from collections.abc import Callable

import torch

Calls = Callable[[int], object]
"""Queues a number of calls on PyTorch's current stream."""
ROUNDS = 20


def current_stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


def repeated(call: Callable[[], object]) -> Calls:
    def calls(count: int) -> None:
        for _ in range(count):
            call()

    return calls


def median_seconds(calls: Calls, batch_seconds: float = 0.002) -> float:
    """One call: warm, back to back, and the median of three batches."""

    def batch(count: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The first timed call is queued behind this one, and so does not wait for the host.
        calls(1)
        start.record()
        calls(count)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000 / count

    calls(1)
    torch.cuda.synchronize()
    count = math.ceil(min(batch_seconds / batch(1), 500))
    return statistics.median(batch(count) for _ in range(3))


def between_tiny_kernels(calls: Calls) -> Calls:
    """Replays of a graph of `ROUNDS` calls."""
    graph, word = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
    with torch.cuda.graph(graph):
        word.add_(1)
        for _ in range(ROUNDS):
            calls(1)
            word.add_(1)

    # The graph only points to `word`, so the replay holds it.
    def replay(_word: torch.Tensor = word) -> None:
        graph.replay()

    return repeated(replay)


@functools.cache
def idle() -> Calls:
    return between_tiny_kernels(lambda _: None)


def graph_seconds(calls: Calls) -> float:
    """What one warm call adds to a graph, in which it runs between two tiny kernels."""
    return (median_seconds(between_tiny_kernels(calls)) - median_seconds(idle())) / ROUNDS
