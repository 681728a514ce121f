"""XLA on the copies that are transpositions.

It compiles each shape, and times its candidates on full-sized buffers meanwhile, so cases go one at
a time. Some never finish compiling, so they go in a process that can be ended.
"""

import multiprocessing
import os
import sys
from collections.abc import Iterator

from cases import Case
from timing import median_seconds

PATIENCE_SECONDS = 45


def seconds(shape: list[int], axes: list[int], dtype: str) -> float:
    """XLA runs on a stream of its own, which the host waits for between the two events."""
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_ENABLE_X64="1")
    import jax

    array = jax.numpy.ones(shape, dtype)
    program = jax.jit(lambda x: x.transpose(axes)).lower(array).compile()

    def calls(count: int) -> None:
        for _ in range(count - 1):
            program(array)
        program(array).block_until_ready()

    return median_seconds(calls, batch_seconds=0.04)


def measure(cases: list[Case]) -> Iterator[tuple[Case, float]]:
    jobs = ((case, (*how, case.dtypes()[0])) for case in cases if (how := case.transposition()))
    while True:
        with multiprocessing.get_context("spawn").Pool(1) as worker:
            for case, job in jobs:
                try:
                    yield case, worker.apply_async(seconds, job).get(PATIENCE_SECONDS)
                except (multiprocessing.TimeoutError, RuntimeError) as error:
                    print(f"leaving out XLA on {case.name}: {error!r:.200}", file=sys.stderr)
                    break
            else:
                return
