"""Times a peer as `layout-planner bench` times restride."""

import math
import statistics
from collections.abc import Callable

import torch

Calls = Callable[[int], object]
"""Queues so many calls on the default stream."""


def repeated(call: Callable[[], object]) -> Calls:
    def calls(count: int) -> None:
        for _ in range(count):
            call()

    return calls


def median_seconds(calls: Calls, batch_seconds: float = 0.008) -> float:
    """One call: warm, back to back, and the median of three batches."""

    def batch(count: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        calls(count)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000 / count

    calls(1)
    torch.cuda.synchronize()
    count = math.ceil(min(batch_seconds / batch(1), 500))
    return statistics.median(batch(count) for _ in range(3))
