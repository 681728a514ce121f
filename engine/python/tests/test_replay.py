"""A call that repeats is replayed. That must never show in its result."""

import random

import numpy as np
import pytest
from devices import on_each_device, torch

import restride

CALLS = [
    lambda a, b, c, _: restride.copy(a.T, b),
    lambda a, b, c, n: restride.copy(a, b, scale=n, offset=c),
    lambda a, b, c, n: restride.fill(a[n:], n),
    lambda a, b, c, n: restride.roll(a, b, n, 1),
    lambda a, b, c, n: restride.pad(a[:2, :2], b, n, "constant", n),
    lambda a, b, c, n: restride.concat([a[:n], c[n:]], b),
    lambda a, b, c, n: restride.copy_many([a, a[n]], [b, c]),
    lambda a, b, c, n: restride.rearrange(a, "(p q) r -> (q p) r", b, p=n),
    lambda a, b, c, n: restride.copy_indexed(a, b, src_index=c[0], skip_negative=n == 1),
    lambda a, b, c, n: restride.scan(a, b, axis=n - 1),
]


def outcome(call, memory, starts, number):
    views = [memory[start : start + 16].reshape(4, 4) for start in starts]
    try:
        call(*views, number)
    except (ValueError, IndexError) as error:
        return type(error), memory.tolist()
    return None, memory.tolist()


@on_each_device
@pytest.mark.parametrize("call", CALLS)
def test_any_alignment_and_overlap_gives_what_numpys_arrays_get(device, call):
    rng = random.Random(1)
    for _ in range(1500):
        base, number = rng.choice([0, 8, 8, 9]), rng.choice([1, 2])
        starts = [base + rng.choice([0, 4, 16, 32, 48]) for _ in range(3)]
        values = np.array(rng.choices(range(4), k=80), "i4")
        got = outcome(call, torch.tensor(values, device=device), starts, number)
        assert got == outcome(call, values, starts, number), (starts, number)


def test_a_replay_checks_what_its_signature_leaves_out():
    src, dst, index = torch.ones(3), torch.zeros(3), torch.tensor([0, 1, 2])
    for count in range(5):
        assert dst._version == count
        restride.copy_indexed(src, dst, src_index=index)
    with pytest.raises(IndexError):
        restride.copy_indexed(src, dst, src_index=index + 1)
    with pytest.raises(RuntimeError, match="gradients"):
        restride.copy_indexed(torch.ones(3, requires_grad=True), dst, src_index=index)
    src.untyped_storage().resize_(0)
    with pytest.raises(BufferError):
        restride.copy_indexed(src, dst, src_index=index)


def test_more_signatures_than_are_kept():
    for value in range(8000):
        restride.fill(dst := torch.empty(2), value // 3)
        assert dst[1] == value // 3
