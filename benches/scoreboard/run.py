"""Runs restride and its peers on one GPU, and fills in the tables and the chart of the docs.

Each peer runs if it is installed: `pip install -U torch 'jax[cuda13]' cuda-cccl`, and nvcc for the
last. The tables name their versions. The chart needs matplotlib.
"""

import argparse
import sys
from pathlib import Path

import cases
import results
import versions
from build import build
from measure import measure
from tables import fill_in, tables

STEPS = ("build", "measure", "report")
COPIES = (
    "batched",
    "convert",
    "factors",
    "lists",
    "indexed",
    "quantize",
    "routing",
    "reshard",
    "reshape",
    "within",
    "transfer",
)
GROUPS = (*cases.SETS, "unique", "select", "scan", "axes", "reduce", "rle", "decode", *COPIES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--folder", type=Path, default=Path("target/scoreboard"))
    parser.add_argument("--page", type=Path, default=Path("docs/performance.md"))
    parser.add_argument("--architecture", default="native", help="for nvcc, such as sm_90")
    parser.add_argument(
        "--compile-step",
        type=int,
        default=1,
        help="XLA and torch.compile take one in so many of the large permutations",
    )
    parser.add_argument("--no-xla", action="store_true", help="it is slow to start")
    arguments = parser.parse_args()
    folder: Path = arguments.folder.resolve()

    if "build" in arguments.steps:
        build(folder, arguments.architecture)
    if "measure" in arguments.steps:
        versions.record(folder)
        for group in arguments.groups:
            print(f"measuring {group}", file=sys.stderr)
            measured = measure(group, folder, arguments.compile_step, not arguments.no_xla)
            results.append(measured, folder)
    if "report" in arguments.steps:
        from chart import draw

        measured, page = results.load(folder), arguments.page
        parts = {"peers": versions.sentence(folder), **tables(measured)}
        page.write_text(fill_in(page.read_text(), parts))
        draw(measured, page.with_name("chart.svg"))


if __name__ == "__main__":
    main()
