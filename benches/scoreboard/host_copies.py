"""restride's Python `copy` on the CPU, beside NumPy and, if they are installed, PyTorch and XLA.

It needs the package `restride`, NumPy and ml_dtypes. All take turns in one process, and the best
time of each counts. `cargo bench --bench host` has the peers in Rust.
"""

import argparse
import os
import statistics
import timeit
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import cases
import ml_dtypes
import numpy as np

import restride

TURNS = 3
Call = Callable[[], object]


def arrays(case: cases.Case) -> tuple[list[Any], list[Any]]:
    """The buffers of the source and the destination, and the views of those."""
    dtypes = [np.dtype(getattr(ml_dtypes, name, name)) for name in case.dtypes()]
    buffers = [np.ones(n, dtype) for n, dtype in zip(case.lengths(), dtypes, strict=True)]
    views = [
        np.ndarray(
            case.shape,
            it.dtype,
            it.view("u1"),
            offset * it.itemsize,
            [s * it.itemsize for s in strides],
        )
        for it, (strides, offset) in zip(buffers, case.sides(), strict=True)
    ]
    return buffers, views


def by_pytorch(case: cases.Case, buffers: list[Any]) -> Call | None:
    if not find_spec("torch") or min(*case.src_strides, *case.dst_strides) < 0:
        return None
    import torch

    src, dst = (
        torch.from_numpy(buffer.view("u1"))
        .view(getattr(torch, dtype))
        .as_strided(case.shape, *side)
        for buffer, dtype, side in zip(buffers, case.dtypes(), case.sides(), strict=True)
    )
    return lambda: dst.copy_(src)


def by_xla(case: cases.Case) -> Call | None:
    """It only transposes, and allocates its result."""
    if not find_spec("jax") or not (how := case.transposition()):
        return None
    import jax

    array, program = (
        jax.numpy.ones(how[0], case.dtypes()[0]),
        jax.jit(lambda x: x.transpose(how[1])),
    )
    return lambda: program(array).block_until_ready()


def seconds(case: cases.Case) -> dict[str, float]:
    buffers, (src, dst) = arrays(case)
    offered = {
        "restride": lambda: restride.copy(src, dst),
        "NumPy": lambda: np.copyto(dst, src, "unsafe"),
        "PyTorch": by_pytorch(case, buffers),
        "XLA": by_xla(case),
    }
    calls = {name: call for name, call in offered.items() if call}
    best = {name: timeit.timeit(call, number=1) for name, call in calls.items()}
    for name in [*calls] * TURNS:
        count = max(1, round(0.005 / best[name]))
        best[name] = min(best[name], timeit.timeit(calls[name], number=count) / count)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=cases.SETS)
    parser.add_argument("--threads", type=int, default=1, help="the cores to use")
    parser.add_argument("--step", type=int, default=1, help="run one in so many cases")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    os.environ.update(
        dict.fromkeys(["RAYON_NUM_THREADS", "OMP_NUM_THREADS"], str(arguments.threads))
    )
    os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="1")
    for name in arguments.sets:
        leads = []
        for case in cases.load(name)[:: arguments.step]:
            times = seconds(case)
            ours, peer = times.pop("restride"), min(times, key=times.__getitem__)
            leads.append(times[peer] / ours)
            print(f"{case.name:48}{leads[-1]:7.2f} times {peer}", flush=True)
        print(f"{name}: mean {statistics.geometric_mean(leads):.2f}, least {min(leads):.2f}\n")


if __name__ == "__main__":
    main()
