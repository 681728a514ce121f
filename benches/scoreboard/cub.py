"""CUB on the workloads of select, scan, run-length coding and batched copy.

A workload's name says all that is needed to draw an input of the same distribution.
"""

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from timing import Calls, current_stream

SEQUENCE = r"(\w+)_([a-z0-9]+)_(2\^\d+|\d+)_run(\d+)"
SELECT = r"select_(if|flagged|masked)_(\w+)_2\^(\d+)_keep(\d+)"
SCAN = r"scan_([a-z0-9]+)(?:_by_([a-z0-9]+)_(?:seg(\d+)|single))?_(inclusive|exclusive)(?:_(\d+))?"
BATCH = (
    r"batched_u(\d+)_2\^(\d+)_(?:(\d+)-(\d+)|(one_huge|lognormal|exponential))(_shuffled)?(?:_raw)?"
)

FLOATS = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}
INTEGERS = {"i8": torch.int8, "i16": torch.int16, "i32": torch.int32, "i64": torch.int64}
NUMBERS = FLOATS | INTEGERS
PAIRS = {"i128": torch.int64, "f32x2": torch.float, "f64x2": torch.double}


def signed(name: str) -> str:
    """An unsigned type takes the same instructions as its signed twin."""
    return name.replace("u", "i")


def item_bytes(name: str) -> int:
    return int(NUMBERS[name].itemsize if name in NUMBERS else 2 * PAIRS[name].itemsize)


def runs(name: str, length: int, longest: int) -> torch.Tensor:
    """Items in runs of 1 to `longest`."""
    lengths = torch.randint(1, longest + 1, (3 * length // (longest + 1) + 64,), device="cuda")
    keys = (torch.arange(len(lengths), device="cuda") % 126).to(torch.int8)
    items = keys.repeat_interleave(lengths)[:length].to((NUMBERS | PAIRS)[name])
    return items.repeat_interleave(2) if name in PAIRS else items


def room(size: int) -> torch.Tensor:
    return torch.zeros(size, dtype=torch.uint8, device="cuda")


def packed(lengths: torch.Tensor, buffer: torch.Tensor, is_shuffled: bool) -> torch.Tensor:
    """Pointers to buffers that lie densely in `buffer`."""
    order = (torch.randperm if is_shuffled else torch.arange)(len(lengths), device="cuda")
    pointers = torch.empty_like(lengths)
    pointers[order] = buffer.data_ptr() + lengths[order].cumsum(0) - lengths[order]
    return pointers


def draw_lengths(total: int, low: int, high: int) -> torch.Tensor:
    lengths = torch.randint(low, high + 1, (3 * total // (low + high) + 64,), device="cuda")
    return lengths[lengths.cumsum(0) <= total]


def draw_tailed(total: int, shape: str) -> torch.Tensor:
    numbers = torch.empty(total // 16, device="cuda")
    numbers = numbers.log_normal_(3, 1) if shape == "lognormal" else numbers.exponential_(1 / 300)
    lengths = numbers.long()
    return lengths[lengths.cumsum(0) <= total]


class Cub:
    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path))

    def calls(self, name: str) -> Calls | None:
        """None for a workload that CUB has no call for."""
        if match := re.fullmatch(SEQUENCE, name):
            operation, item, length, longest = match.groups()
            length = 2 ** int(length[2:]) if "^" in length else int(length)
            return self.sequence(operation, signed(item), length, int(longest))
        if match := re.fullmatch(SELECT, name):
            method, item, log_length, percent = match.groups()
            return self.select(method, item, 2 ** int(log_length), int(percent))
        if match := re.fullmatch(SCAN, name):
            item, key, longest, kind, length = match.groups()
            length = int(length) if length else (128 << 20) // item_bytes(signed(item))
            return self.scan(kind, signed(item), length, key, longest)
        if match := re.fullmatch(BATCH, name):
            bits, log_total, low, high, shape, shuffled = match.groups()
            total = 2 ** int(log_total)
            if low:
                lengths = draw_lengths(total, int(low), int(high))
            elif shape != "one_huge":
                lengths = draw_tailed(total, shape)
            else:
                first, last = draw_lengths(total // 100, 0, 8).chunk(2)
                lengths = torch.cat([first, first.new_tensor([total // 100 * 99]), last])
            return self.batch(lengths * (int(bits) // 8), bool(shuffled))
        return None

    def sequence(self, operation: str, item: str, length: int, longest: int) -> Calls:
        entry, output = f"{operation}_{item}", room(length * max(item_bytes(item), 4))
        if operation == "decode":
            lengths = draw_lengths(length, 1, longest).int()
            keys = runs(item, len(lengths), 1)
            return self.bound(entry, [keys, lengths, room(4 * len(lengths)), output], len(lengths))
        if operation in ("unique_by_key", "reduce"):
            inputs = [runs("i32", length, longest), runs(item, length, 1)]
            return self.bound(entry, [*inputs, room(4 * length), output, room(8)], length)
        items = runs(item, length, longest)
        return self.bound(entry, [items, output, room(4 * length), room(8)], length)

    def select(self, method: str, item: str, length: int, percent: int) -> Calls:
        numbers = torch.randint(100, (length,), dtype=torch.uint8, device="cuda")
        items = room(length * item_bytes(item))
        items[:: item_bytes(item)] = numbers
        flags = (numbers < percent).byte()
        mask = (flags.view(-1, 8) << torch.arange(8, device="cuda")).sum(1).byte()
        choice: torch.Tensor | int = {"if": percent, "flagged": flags, "masked": mask}[method]
        return self.bound(f"{method}_{item}", [items, choice, room(len(items)), room(8)], length)

    def scan(
        self, kind: str, item: str, length: int, key: str | None, longest: str | None
    ) -> Calls:
        buffers = [runs(item, length, 1), room(length * item_bytes(item))]
        if not key:
            return self.bound(f"{kind}_{item}", buffers, length)
        keys = runs(key, length, int(longest)) if longest else room(length * item_bytes(key))
        return self.bound(f"{kind}_{item}_{key}", [keys, *buffers], length)

    def batch(self, lengths: torch.Tensor, is_shuffled: bool) -> Calls:
        sides = [room(int(lengths.sum())) for _ in range(2)]
        pointers = [packed(lengths, side, is_shuffled) for side in sides]
        return self.bound("batched", [*pointers, lengths.to(torch.uint32), *sides], len(lengths))

    def bound(self, entry: str, buffers: Sequence[torch.Tensor | int], count: int) -> Calls:
        """The calls of an entry point. They hold `buffers`, also those that it only points into."""
        size = ctypes.c_size_t()

        def calls(scratch: int | None, times: int) -> None:
            numbers = [each if isinstance(each, int) else each.data_ptr() for each in buffers]
            pointers = (ctypes.c_void_p * len(numbers))(*numbers)
            arguments = ctypes.c_void_p(scratch), ctypes.byref(size), pointers, count, times
            if status := self.library[entry](*arguments, current_stream()):
                raise RuntimeError(f"CUB's {entry} failed with CUDA error {status}")

        calls(None, 1)
        scratch = room(size.value)
        return lambda times: calls(scratch.data_ptr(), times)
