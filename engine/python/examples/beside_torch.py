"""Times restride.copy beside Tensor.copy_, on a GPU if there is one."""

import functools
import timeit
from collections.abc import Callable

import torch

import restride

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CALLS = 100 if DEVICE == "cuda" else 1

# The source's shape, the order of its axes in the destination, and both dtypes.
CASES = {
    "attention keys": ((8, 4096, 32, 128), (0, 2, 3, 1), torch.half, torch.half),
    "images to planes": ((16, 1080, 1920, 3), (0, 3, 1, 2), torch.uint8, torch.float),
    "an odd matrix to bf16": ((8191, 8193), (1, 0), torch.float, torch.bfloat16),
    "a small matrix": ((64, 64), (1, 0), torch.float, torch.float),
}


def microseconds(copy: Callable[[], object]) -> float:
    def batch() -> None:
        for _ in range(CALLS):
            copy()
        torch.get_device_module(DEVICE).synchronize()

    return min(timeit.repeat(batch, number=1, repeat=4)) / CALLS * 1e6


def main() -> None:
    print(f"{'microseconds on ' + DEVICE:24}{'Tensor.copy_':>14}{'restride.copy':>15}")
    for name, (shape, axes, src_type, dst_type) in CASES.items():
        src = torch.randint(256, shape, dtype=src_type, device=DEVICE).permute(axes)
        theirs, ours = (torch.empty(src.shape, dtype=dst_type, device=DEVICE) for _ in range(2))
        before = microseconds(functools.partial(theirs.copy_, src))
        after = microseconds(functools.partial(restride.copy, src, ours))
        assert torch.equal(ours, theirs)
        print(f"{name:24}{before:14.0f}{after:15.0f}")


if __name__ == "__main__":
    main()
