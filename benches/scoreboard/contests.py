"""Times whole jobs from Python, beside PyTorch's eager and compiled calls.

Every call allocates its result. The CPU takes one thread, and a GPU's calls run in a CUDA graph.
"""

import argparse
import os
import re
import timeit
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from timing import graph_seconds, median_seconds, repeated

Call = Callable[[], Any]


class Contest(NamedTuple):
    name: str
    restride: Call
    pytorch: Call
    numpy: Call | None = None
    # No graph can capture a call that waits for a count.
    waits: bool = False


def contest_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the jobs")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    os.environ["RAYON_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    return parser


def seconds(call: Call, device: str, waits: bool) -> float:
    call()
    if device == "cpu":
        return min(timeit.repeat(call, number=1, repeat=9))
    return (median_seconds if waits else graph_seconds)(repeated(call))


def print_contests(contests: Iterable[Contest], arguments: argparse.Namespace) -> None:
    print(f"{'microseconds':28}{'restride':>10}{'eager':>10}{'compiled':>10}{'NumPy':>10}")
    for name, ours, eager, numpy, waits in contests:
        if re.search(arguments.filter, name):
            torch.compiler.reset()
            calls = [ours, eager, torch.compile(eager, fullgraph=True)]
            calls += [numpy] if numpy and arguments.device == "cpu" else []
            times = [seconds(call, arguments.device, waits) * 1e6 for call in calls]
            print(f"{name:28}" + "".join(f"{time:10.1f}" for time in times), flush=True)
