"""Grouping, weighted sums, ragged batches and masks of any rank."""

import numpy as np
import pytest
from devices import on_each_device, torch

import restride


def listed(arrays):
    return [array.tolist() for array in arrays]


@on_each_device
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64])
def test_groups_are_those_of_a_stable_sort(device, dtype):
    keys = torch.randint(200, (8, 700), generator=torch.Generator().manual_seed(1)).to(device).T
    order, places, offsets = restride.group_by(keys.to(dtype), 200)
    assert {order.dtype, places.dtype, offsets.dtype} == {torch.int32}
    assert order.tolist() == keys.flatten().argsort(stable=True).tolist()
    assert order[places].flatten().tolist() == [*range(5600)]
    assert offsets.diff().tolist() == keys.flatten().bincount(minlength=200).tolist()


def test_groups_start_at_multiples_and_use_the_arrays_that_are_given():
    given, skipped = np.zeros(8, np.int32)[::2], np.zeros(1, int)
    groups = restride.group_by(np.array([2, 0, 3, 2]), 3, offsets=given, align=4, skipped=skipped)
    assert groups[2] is given
    order = [1, -1, -1, -1, 0, 3] + [-1] * 7
    assert listed([*groups, skipped]) == [order, [4, 0, -1, 5], [0, 4, 4, 8], [1]]
    assert listed(restride.group_by(b"\1\0", 2)) == [[1, 0], [1, 0], [0, 1, 2]]


@on_each_device
def test_a_sum_adds_in_order_and_rounds_once(device):
    terms, index = torch.tensor([1e8, 1, -1e8], device=device), torch.arange(3, device=device)
    assert restride.gather_sum(terms, index).item() == 0
    assert restride.gather_sum(terms.double(), index).item() == 1
    ones = torch.ones(3, 5, dtype=torch.bfloat16, device=device)
    assert restride.gather_sum(ones, index.new_zeros(1000)).tolist() == [1000] * 5
    assert restride.gather_sum(ones, index.new_zeros(2, 0), None, ones[:2] + 1).count_nonzero() == 0


@pytest.mark.parametrize("shapes", [[(4, 2, 3), (2, 3, 2)], [(4,), (3,)], [(0, 2), (2, 2)]])
def test_a_sum_is_differentiable_in_its_rows_and_its_weights(shapes):
    random = torch.Generator().manual_seed(2)
    rows, weights = (torch.randn(it, generator=random).double().requires_grad_() for it in shapes)
    index, skipped = torch.randint(-1, 5, shapes[1], generator=random), torch.zeros(1).long()

    def summed(rows, weights):
        return restride.gather_sum(rows, index, weights, skipped=skipped)

    for inputs in [(rows, weights), (rows.detach(), weights), (rows, None)]:
        if any(each is not None and each.requires_grad and each.numel() for each in inputs):
            assert torch.autograd.gradcheck(summed, inputs, check_batched_grad=False)
            assert torch.autograd.gradgradcheck(summed, inputs)


def test_ragged_batches_there_and_back():
    empty = restride.to_padded(np.zeros(0, int), np.zeros(3, np.int32), length=2, value=-1)
    assert empty.tolist() == [[-1, -1], [-1, -1]]
    words, offsets = np.array([b"a", b"bc", b"d"]), np.array([0, 2, 3])
    padded = restride.to_padded(words, offsets, length=2, left=True)
    assert padded.tolist() == [[b"a", b"bc"], [b"", b"d"]]
    assert restride.from_padded(padded, offsets, rows=4, left=True).tolist() == [*words, b""]
    dst = np.empty((2, 2), np.float16).T
    assert restride.to_padded(np.arange(3), offsets, dst, length=2, value=-np.inf) is dst
    assert dst.tolist() == [[0, 1], [2, -np.inf]]


@on_each_device
@pytest.mark.parametrize("shape", [(), (0, 3), (70,), (5, 1, 9)])
def test_masks_of_any_rank(device, shape):
    x = torch.randn(*shape, 3, generator=torch.Generator().manual_seed(3)).to(device)
    mask = x[..., 0] > 0
    assert torch.equal(restride.nonzero(mask), mask.nonzero())
    assert torch.equal(restride.nonzero(x.relu().requires_grad_()), x.relu().nonzero())
    assert torch.equal(restride.select_flagged(x, x > 0), x[x > 0])
    if shape:
        assert torch.equal(restride.select_flagged(x, mask), x[mask])


def test_nonzero_with_a_destination_counts():
    found, count = np.full((3, 1), 9), np.zeros(1, int)
    assert restride.nonzero(b"\0a\0b", found) == 2
    assert found.tolist() == [[1], [3], [9]]
    restride.nonzero(np.ones(5), found, count=count)
    assert listed([found, count]) == [[[0], [1], [2]], [5]]
    assert restride.nonzero(b"\0a").tolist() == [[1]]


def routed(x, keys, weights):
    skipped, kept = keys.new_zeros(2, 1), x.new_zeros(2, 3, 2)
    order, places, offsets = restride.group_by(keys, 2, align=2, skipped=skipped[0])
    rows = restride.copy_indexed(x, src_index=order // 2, skip_negative=True)
    restride.to_padded(rows.detach(), offsets.clamp(max=3), kept, value=-1)
    again = restride.group_by(keys, 2, None, torch.empty_like(places), skipped=skipped[1])[1]
    summed = restride.gather_sum(rows * rows, places, weights, skip_negative=True)
    return summed, kept, again, skipped, restride.nonzero(keys)


@on_each_device
@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_routing_gives_the_same_values_and_gradients(device, dynamic):
    def outcome(function):
        x, weights = (torch.arange(6.0, device=device).view(3, 2).requires_grad_() for _ in "xw")
        results = function(x, torch.tensor([[1, 0], [5, 1], [1, -1]], device=device), weights)
        return listed([*results, *torch.autograd.grad(results[0].sum(), [x, weights])])

    torch.compiler.reset()
    assert outcome(torch.compile(routed, fullgraph=True, dynamic=dynamic)) == outcome(routed)


KEYS, ROWS = np.array([0, 2]), np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: restride.group_by(KEYS, 2), IndexError, "skip_negative"),
        (lambda: restride.group_by(KEYS, 2**40), ValueError, "4096 groups"),
        (lambda: restride.group_by(KEYS, 3, align=0), ValueError, "align of 1"),
        (lambda: restride.group_by(KEYS, 3, align=2**30), ValueError, "rows"),
        (lambda: restride.group_by(KEYS, 3, 4), TypeError, "align="),
        (lambda: restride.group_by(KEYS, 3, np.zeros(2, int)), TypeError, "i32"),
        (lambda: restride.group_by(ROWS, 3), TypeError, "keys"),
        (lambda: restride.gather_sum(ROWS, KEYS), IndexError, "entry 2"),
        (lambda: restride.gather_sum(KEYS, KEYS), TypeError, "floats"),
        (lambda: restride.gather_sum(ROWS, KEYS, ROWS), ValueError, "weights"),
        (lambda: restride.to_padded(ROWS, KEYS), TypeError, "length"),
        (lambda: restride.to_padded(ROWS, KEYS, length=1), IndexError, "length of 1"),
        (lambda: restride.to_padded(ROWS, KEYS[:0], length=1), ValueError, "batch"),
        (lambda: restride.to_padded(ROWS, KEYS, np.ones((1, 2, 3)), length=3), ValueError, "is 3"),
        (lambda: restride.from_padded(ROWS[None], KEYS, rows=1), IndexError, "1 packed rows"),
        (lambda: restride.from_padded(ROWS[None], KEYS, rows=-1), ValueError, "negative"),
        (lambda: restride.select_flagged(ROWS, ROWS[0]), ValueError, "leading axes"),
        (lambda: restride.nonzero(ROWS, np.zeros((2, 2), int)), ValueError, "6"),
    ],
)
def test_bad_input_is_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()
