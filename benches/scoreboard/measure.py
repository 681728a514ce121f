"""Runs restride, and then its peers, on one group of workloads."""

import ctypes
import json
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cases
from results import Result

# A compiler may never end on more.
MOST_AXES = 12


def restride(group: str, folder: Path) -> dict[str, Result]:
    is_copy = group in cases.SETS
    selection = ["--cases", str(cases.path(group))] if is_copy else ["--op", group]
    command = [str(folder / "bin/layout-planner"), "bench", "--device", "cuda", "--json"]
    lines = subprocess.check_output([*command, *selection], text=True).splitlines()
    rows = (row for row in map(json.loads, lines) if "skipped" not in row)
    return {row["name"]: result_of(group, row) for row in rows}


def result_of(group: str, row: dict[str, Any]) -> Result:
    seconds = row["seconds"]
    result = Result(group, row["name"], row["bytes"], seconds * row["share_of_memcpy"])
    result.seconds["restride"] = seconds
    if in_graph := row.get("graph_seconds"):
        result.graph_memcpy_seconds = in_graph * row["graph_share_of_memcpy"]
        result.graph_seconds["restride"] = in_graph
    return result


def add_peers(
    group: str, results: dict[str, Result], folder: Path, step: int, with_xla: bool
) -> None:
    import copies
    import cub
    import pytorch
    import torch
    import xla
    from timing import Calls, graph_seconds, median_seconds

    def add(peer: str, calls_of: Callable[[str], Calls | None]) -> None:
        for name, result in results.items():
            if calls := calls_of(name):
                result.seconds[peer] = median_seconds(calls)
                if result.graph_seconds:
                    try:
                        result.graph_seconds[peer] = graph_seconds(calls)
                    except torch.AcceleratorError:
                        print(f"leaving out {peer} on {name}: it breaks a capture", file=sys.stderr)
            # They hold the buffers.
            del calls
        torch.cuda.empty_cache()

    if group not in cases.SETS:
        add("PyTorch", pytorch.calls)
        add("torch.compile", pytorch.compiled_calls)
        if (path := folder / "cub.so").exists():
            add("CUB", cub.Cub(path).calls)
        return
    named = {case.name: case for case in cases.load(group) if case.name in results}
    if (path := folder / "copy.so").exists():
        library = ctypes.CDLL(str(path))
        add("cuda::copy", lambda name: copies.cuda_copy(named[name], library))
    add("PyTorch", lambda name: copies.pytorch(named[name]))
    # These two compile each case. XLA only transposes, and its calls cannot be captured.
    large = [case for name, case in named.items() if not results[name].graph_seconds]
    dense = [case for case in large if case.transposition() and len(case.shape) <= MOST_AXES]
    sample = {case.name: case for case in dense[::step]}
    add(
        "torch.compile", lambda name: copies.pytorch(sample[name], True) if name in sample else None
    )
    if with_xla and sample and find_spec("jax"):
        for case, seconds in xla.measure(list(sample.values())):
            results[case.name].seconds["XLA"] = seconds


def measure(group: str, folder: Path, step: int, with_xla: bool) -> list[Result]:
    """PyTorch holds every peer's buffers, so there are none without it."""
    results = restride(group, folder)
    if find_spec("torch"):
        add_peers(group, results, folder, step, with_xla)
    return list(results.values())
