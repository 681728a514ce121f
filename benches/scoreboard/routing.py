"""restride's routing, ragged batches and masks from Python, beside PyTorch's and NumPy's.

It needs the package `restride` and PyTorch. Each result is checked.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from contests import Contest, contest_parser, print_contests

import restride

EXPERTS, CHOSEN, WIDTH = 256, 8, 7168


def grouped(keys: Any) -> tuple[Any, Any, Any]:
    in_order, order = keys.flatten().sort(stable=True)
    places = torch.empty_like(order).scatter(0, order, torch.arange(len(order)))
    return order, places.view_as(keys), torch.searchsorted(in_order, torch.arange(EXPERTS + 1))


def grouped_by_numpy(keys: Any) -> tuple[Any, Any, Any]:
    # Keys of 16 bits get NumPy's radix sort.
    order = keys.ravel().astype(np.int16).argsort(kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return order, places, np.bincount(keys.ravel(), minlength=EXPERTS).cumsum()


def summed(rows: Any, index: Any, weights: Any) -> Any:
    return (rows[index] * weights[..., None]).sum(1).to(rows.dtype)


def padded(rows: Any, offsets: Any, length: int) -> Any:
    return torch.ops.aten._jagged_to_padded_dense_forward(rows, [offsets], [length])


def packed(batch: Any, offsets: Any, rows: int) -> Any:
    return torch.ops.aten._padded_dense_to_jagged_forward(batch, [offsets], rows)


def routes(tokens: int) -> Iterator[Contest]:
    spread = torch.rand(tokens, EXPERTS).topk(CHOSEN).indices
    for name, keys in [("", spread), ("_one_expert", spread * 0)]:
        ours, by_numpy = partial(restride.group_by, keys, EXPERTS), keys.cpu().numpy()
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
        by_numpy = partial(np.compress, mask.cpu().numpy(), rows.cpu().numpy(), 0)
        yield Contest(f"rows_by_mask_{width}", ours, theirs, by_numpy, waits=True)
    for share in (0.01, 0.5):
        mask = torch.rand(numbers // 8192, 1024) < share
        calls = partial(restride.nonzero, mask), partial(torch.nonzero, mask)
        yield Contest(
            f"nonzero_{share}", *calls, partial(np.nonzero, mask.cpu().numpy()), waits=True
        )


def contests(tokens: int) -> Iterator[Contest]:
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


def main() -> None:
    parser = contest_parser(__doc__)
    parser.add_argument("--tokens", type=int, default=8192, help="the other sizes grow with it")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    if arguments.device != "cpu":
        # This slows every call on a tensor, which the time of a graph leaves out.
        torch.set_default_device(arguments.device)
    print_contests(contests(arguments.tokens), arguments)


if __name__ == "__main__":
    main()
