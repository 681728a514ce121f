"""Times quantisation and routing from Python on one thread of the CPU, beside PyTorch and NumPy.

It needs the package `restride` and PyTorch. Every call allocates its result, which is checked.
"""

import argparse
import itertools
import os
import re
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from quantize import FORMATS, dequantized, quantized
from routing import CHOSEN, EXPERTS, WIDTH, grouped, packed, padded, summed

import restride

Call = Callable[[], Any]


class Contest(NamedTuple):
    name: str
    restride: Call
    pytorch: Call
    numpy: Call | None = None


def quantisations(x: Any) -> Iterator[Contest]:
    for name, of in FORMATS.items():
        encode = partial(restride.quantize, x, of.codes, of.block, scales=of.scales)
        decode = partial(restride.dequantize, *(ours := encode()), of.block, torch.bfloat16)
        codes, scales = quantized(x, of)
        own = ours[0].array if of.codes == "e2m1" else ours[0]
        assert own.view(torch.uint8).equal(codes.view(torch.uint8)), name
        assert decode().equal(dequantized(codes, scales, of)), name
        yield Contest(f"quantize_{name}", encode, partial(quantized, x, of))
        yield Contest(f"dequantize_{name}", decode, partial(dequantized, codes, scales, of))


def grouped_by_numpy(keys: Any) -> tuple[Any, Any, Any]:
    # Keys of 16 bits get NumPy's radix sort.
    order = keys.ravel().astype(np.int16).argsort(kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return order, places, np.bincount(keys.ravel(), minlength=EXPERTS).cumsum()


def routes(tokens: int) -> Iterator[Contest]:
    spread = torch.rand(tokens, EXPERTS).topk(CHOSEN).indices
    for name, keys in [("", spread), ("_one_expert", spread * 0)]:
        ours, by_numpy = partial(restride.group_by, keys, EXPERTS), keys.numpy()
        theirs = partial(grouped, keys), partial(grouped_by_numpy, by_numpy)
        yield Contest(f"group_by_{tokens}{name}", ours, *theirs)
    rows, weights = torch.randn(tokens * CHOSEN, WIDTH).bfloat16(), torch.rand(tokens, CHOSEN)
    operands = rows, grouped(spread)[1], weights
    calls = partial(restride.gather_sum, *operands), partial(summed, *operands)
    yield Contest(f"gather_sum_{tokens}", *calls)


def batches(numbers: int, width: int) -> Iterator[Contest]:
    length = 512
    even = torch.rand(numbers // width // length)
    for name, shares in [("", even), ("_heavy_tail", even**8)]:
        offsets = torch.nn.functional.pad((shares * length).long().cumsum(0), [1, 0])
        rows = torch.randn(total := int(offsets[-1]), width).bfloat16()
        pad = partial(restride.to_padded, rows, offsets, length=length)
        yield Contest(f"to_padded_{width}{name}", pad, partial(padded, rows, offsets, length))
        unpad = partial(restride.from_padded, batch := pad(), offsets, rows=total)
        yield Contest(f"from_padded_{width}{name}", unpad, partial(packed, batch, offsets, total))


def masks(numbers: int) -> Iterator[Contest]:
    for width in (4, 1024):
        rows, mask = (
            torch.randn(numbers // 2 // width, width),
            torch.rand(numbers // 2 // width) < 0.5,
        )
        ours, theirs = partial(restride.select_flagged, rows, mask), lambda x=rows, m=mask: x[m]
        by_numpy = partial(np.compress, mask.numpy(), rows.numpy(), 0)
        yield Contest(f"rows_by_mask_{width}", ours, theirs, by_numpy)
    for share in (0.01, 0.5):
        mask = torch.rand(numbers // 8192, 1024) < share
        calls = partial(restride.nonzero, mask), partial(torch.nonzero, mask)
        yield Contest(f"nonzero_{share}", *calls, partial(np.nonzero, mask.numpy()))


def routings(tokens: int) -> Iterator[Contest]:
    numbers = tokens * 16384
    for jobs in (
        routes(32),
        routes(tokens),
        batches(numbers, 2048),
        batches(numbers, 64),
        masks(numbers),
    ):
        for job in jobs:
            torch.testing.assert_close(job.restride(), job.pytorch(), check_dtype=False)
            yield job


def seconds(call: Call) -> float:
    call()
    return min(timeit.repeat(call, number=1, repeat=9))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the jobs")
    parser.add_argument("--shape", nargs=2, type=int, default=[2048, 7168], help="to quantise")
    parser.add_argument("--tokens", type=int, default=512, help="to route; batches grow with it")
    arguments = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    torch.manual_seed(0)

    x = torch.randn(arguments.shape, dtype=torch.bfloat16)
    print(f"{'microseconds':28}{'restride':>10}{'eager':>10}{'compiled':>10}{'NumPy':>10}")
    for name, ours, eager, numpy in itertools.chain(quantisations(x), routings(arguments.tokens)):
        if re.search(arguments.filter, name):
            torch.compiler.reset()
            calls = [ours, eager, torch.compile(eager, fullgraph=True), numpy]
            times = [seconds(call) * 1e6 for call in calls if call]
            print(f"{name:28}" + "".join(f"{time:10.1f}" for time in times), flush=True)


if __name__ == "__main__":
    main()
