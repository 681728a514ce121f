"""Runs restride, and then its peers, on one group of workloads."""

import json
import subprocess
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import cases
from results import Result


def restride(group: str, folder: Path) -> dict[str, Result]:
    is_copy = group in cases.SETS
    selection = ["--cases", str(cases.path(group))] if is_copy else ["--op", group]
    command = [str(folder / "bin/layout-planner"), "bench", "--device", "cuda", "--json"]
    lines = subprocess.check_output([*command, *selection], text=True).splitlines()
    return {
        row["name"]: Result(
            group,
            row["name"],
            row["seconds"] * row["share_of_memcpy"],
            {"restride": row["seconds"]},
        )
        for row in map(json.loads, lines)
        if "skipped" not in row
    }


def peers(group: str, names: list[str], folder: Path) -> Iterator[tuple[str, str, float | None]]:
    """PyTorch holds every peer's buffers, so there are none without it."""
    if not find_spec("torch"):
        return
    import copies
    import cub
    import pytorch
    import torch

    if group in cases.SETS:
        yield from copies.measure([c for c in cases.load(group) if c.name in names], folder)
    else:
        yield from ((name, "PyTorch", pytorch.seconds(name)) for name in names)
        if (path := folder / "cub.so").exists():
            library = cub.Cub(path)
            yield from ((name, "CUB", library.seconds(name)) for name in names)
    torch.cuda.empty_cache()


def measure(group: str, folder: Path) -> list[Result]:
    results = restride(group, folder)
    for name, peer, seconds in peers(group, list(results), folder):
        if seconds is not None:
            results[name].seconds[peer] = seconds
    return list(results.values())
