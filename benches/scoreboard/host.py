"""restride's Python functions beside NumPy's on one thread, on factors, lists, indices and scans.

It needs the package `restride`, NumPy and ml_dtypes. Give it a regular expression to run only the
workloads in whose name that is found.
"""

import os
import re
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import axes
import factors
import lists
import ml_dtypes
import numpy as np

import restride

TURNS = 3
MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]
LISTS = [*lists.JOINS, "split_8", "split_8192", "weights", "halo", "images", "roll", "fill"]

# NumPy's call, and restride's.
Contest = tuple[Callable[[], object], Callable[[], object]]


def names() -> Iterator[str]:
    for types in ("bf16_to_f8e4m3", "f8e4m3_to_bf16"):
        yield from (f"factors_{types}_{each}" for each in factors.GRANULARITIES)
    yield from (f"factors_u8_to_{dtype}_channel" for dtype in factors.IMAGES)
    yield from (
        f"indexed_{way}_{rows}" for way in ("gather", "scatter") for rows in (4096, 1 << 22)
    )
    yield from (f"lists_{name}" for name in [*LISTS, *(f"pad_{mode}" for mode in MODES)])
    yield from (f"small_pieces_{count}" for count in (1000, 30_000))
    yield from axes.NAMES


def make(shape: Sequence[int], dtype: str) -> Any:
    numbers = np.random.default_rng(0).integers(128, size=100_003).astype(np.float32)
    return np.resize(numbers.astype(getattr(ml_dtypes, dtype, dtype)), shape)


def by_factors(job: factors.Job) -> Contest:
    src = make(job.stored, job.src_type).transpose(job.axes)
    if job.has_zeros:
        src[make(job.stored, "uint8")[::-1, ::-1] % 2 == 0] = 0
    dst, values = make(src.shape, job.dst_type), np.asarray(make(job.factors, "float32") / 64 + 0.1)
    steps = {"bfloat16": ["divisor"], "uint8": ["scale", "offset"]}.get(job.src_type, ["scale"])
    options: dict[str, Any] = dict.fromkeys(steps, values)
    return (
        lambda: np.copyto(dst, job.steps(src.astype(np.float32), values), "unsafe"),
        lambda: restride.copy(src, dst, **options),
    )


def in_a_loop(srcs: list[Any], dsts: list[Any]) -> None:
    for src, dst in zip(srcs, dsts, strict=True):
        dst[...] = src


def of_list(job: lists.Job) -> Contest:
    srcs, dsts, axis = job.srcs, job.dsts, job.axis
    match job.call:
        case "concat":
            srcs = [np.broadcast_to(src, lists.shape_in(src, dsts[0], axis)) for src in srcs]
            return (
                lambda: np.concatenate(srcs, axis, out=dsts[0]),
                lambda: restride.concat(srcs, dsts[0], axis),
            )
        case "split":
            parts = np.split(srcs[0], np.cumsum([dst.shape[axis] for dst in dsts])[:-1], axis)
            return lambda: in_a_loop(parts, dsts), lambda: restride.split(srcs[0], dsts, axis)
        case "pad":
            mode: Any = job.mode
            value: dict[str, Any] = {"constant_values": lists.VALUE} if mode == "constant" else {}
            return (
                lambda: np.pad(srcs[0], [(0, 0), (0, 0), (3, 3), (3, 3)], mode, **value),
                lambda: restride.pad(srcs[0], dsts[0], [0, 0, 3, 3], mode, lists.VALUE),
            )
        case "roll":
            return (
                lambda: np.roll(srcs[0], (3, 3), (1, 2)),
                lambda: restride.roll(srcs[0], dsts[0], (3, 3), (1, 2)),
            )
        case "fill":
            return lambda: dsts[0].fill(lists.VALUE), lambda: restride.fill(dsts[0], lists.VALUE)
    return lambda: in_a_loop(srcs, dsts), lambda: restride.copy_many(srcs, dsts)


def of_rows(is_gather: bool, count: int) -> Contest:
    """Rows of 64 bytes. Without its checks `take` needs no buffer."""
    src, dst = (make((count, 16), "float32") for _ in range(2))
    index = np.random.default_rng(0).permutation(count)
    if is_gather:
        return (
            lambda: np.take(src, index, 0, dst, "clip"),
            lambda: restride.copy_indexed(src, dst, src_index=index),
        )
    return (
        lambda: dst.__setitem__(index, src),
        lambda: restride.copy_indexed(src, dst, dst_index=index),
    )


def contest(name: str) -> Contest:
    if match := re.fullmatch(r"indexed_(\w+)_(\d+)", name):
        return of_rows(match[1] == "gather", int(match[2]))
    if match := re.fullmatch(r"small_pieces_(\d+)", name):
        srcs = [np.ones((4, 16), np.float32) for _ in range(int(match[1]))]
        return of_list(lists.Job("concat", srcs, [np.concatenate(srcs)], 0))
    if along := axes.job(name):
        src, dst = (make(along.shape, along.dtype) for _ in range(2))
        return (
            lambda: np.cumsum(src, along.axis, out=dst),
            lambda: restride.scan(src, dst, axis=along.axis),
        )
    if many := lists.job(name, make):
        return of_list(many)
    job = factors.job(name)
    assert job, name
    return by_factors(job)


def seconds(calls: Contest) -> list[float]:
    """The median of some turns, in which the two alternate."""
    counts = [max(1, round(0.02 / timeit.timeit(call, number=1))) for call in calls]
    turns = [
        [timeit.timeit(call, number=n) / n for call, n in zip(calls, counts, strict=True)]
        for _ in range(TURNS)
    ]
    return [statistics.median(each) for each in zip(*turns, strict=True)]


def main() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    print(f"{'milliseconds':44}{'NumPy':>10}{'restride':>10}{'lead':>7}")
    leads = []
    for name in filter(re.compile(sys.argv[1] if sys.argv[1:] else "").search, names()):
        peer, ours = seconds(contest(name))
        leads.append(peer / ours)
        print(f"{name:44}{peer * 1e3:10.3f}{ours * 1e3:10.3f}{leads[-1]:7.2f}", flush=True)
    print(f"{'geometric mean':64}{statistics.geometric_mean(leads):7.2f}")


if __name__ == "__main__":
    main()
