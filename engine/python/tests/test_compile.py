"""`torch.compile` gives the bytes and the gradients of eager mode."""

import os
import random
import re
import threading

import numpy as np
import pytest
from devices import on_each_device, torch
from programs import Program
from torch._dynamo.testing import CompileCounter
from torch._inductor.utils import run_and_get_code

import restride

FP8 = torch.float8_e4m3fn
CASES = int(os.environ.get("RESTRIDE_CASES", "0"))
SEED = 1000 * int(os.environ.get("RESTRIDE_SEED", "1"))


@pytest.fixture(autouse=True)
def from_scratch():
    torch.compiler.reset()


def compiled(function, **options):
    return torch.compile(function, fullgraph=True, **options)


def test_a_result_has_its_gradient():
    t = torch.ones(2, 3, requires_grad=True)
    compiled(lambda t: (restride.contiguous(t.T) + t.T).sum())(t).backward()
    assert (t.grad == 2).all()


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_writes_land_in_inputs_that_have_an_offset(mode):
    def write(values, row):
        restride.copy(values, row[1:3])
        restride.copy_indexed(values, row[3:], dst_index=torch.tensor([2, 0]))

    with mode():
        compiled(write)(torch.tensor([7.0, 8]), (whole := torch.zeros(8))[2:])
    assert whole.tolist() == [0, 0, 0, 7, 8, 8, 0, 7]


@on_each_device
def test_an_append_lands_in_its_layer_with_dynamic_shapes(device):
    @torch.compile(fullgraph=True, dynamic=True)
    def append(tokens, layer, slots):
        restride.copy_indexed(tokens, layer.transpose(1, 2), dst_index=slots, dst_axes=2)

    cache, slots = torch.zeros(3, 4, 2, 5, 6, device=device), torch.tensor([7, 13], device=device)
    for layer in (1, 2, 0):
        append(torch.full((2, 2, 6), layer + 1.0, device=device), cache[layer], slots)
    assert cache.sum((1, 2, 3, 4)).tolist() == [24, 48, 72]
    assert (cache[:, 1, :, 2] > 0).all()


def test_a_clone_that_is_read_is_not_the_destination():
    def swap(x, y):
        old = x.clone()
        restride.concat([old[2:], old[:2]], x)
        restride.copy_indexed(y.clone(), y, dst_index=torch.tensor([3, 2, 1, 0]), disjoint=True)

    compiled(swap)(x := torch.arange(4), y := torch.arange(4))
    assert (x.tolist(), y.tolist()) == ([2, 3, 0, 1], [3, 2, 1, 0])


def test_a_write_to_a_clone_of_a_slice():
    def step(x):
        whole = x + 1
        part = whole[1:].clone()
        restride.fill(part[1:3, 1:3], 0)
        return torch.cat([whole, part]), whole, part

    x = torch.arange(16.0).view(4, 4)
    assert [it.tolist() for it in compiled(step)(x)] == [it.tolist() for it in step(x)]


def test_a_scalar_of_numpy_is_a_factor():
    def append(src, dst):
        restride.copy_indexed(src, dst, dst_index=torch.tensor([1]), divisor=np.sqrt(64))

    compiled(append)(torch.tensor([16.0]), dst := torch.zeros(2))
    assert dst.tolist() == [0, 2]


def test_a_changing_scale_is_never_stale():
    @compiled
    def scaled(ones, s):
        restride.copy(ones, y := torch.empty_like(ones), scale=s)
        return y + ones * s

    assert [scaled(torch.ones(1), 2.0**k).item() for k in range(12)] == [2 << k for k in range(12)]


def test_numbers_that_change_share_one_graph():
    def step(x, scale, heads, value):
        restride.fill(x[0], value)
        return restride.copy(restride.rearrange(x, "s (h d) -> h s d", h=heads), scale=scale)

    run = compiled(step, backend=(counter := CompileCounter()))
    for k in (2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 18, 20):
        x = torch.arange(720.0).view(2, 360)
        assert torch.equal(run(x.clone(), k + 0.5, k, k), step(x, k + 0.5, k, k))
    assert counter.frame_count <= 2


def test_a_scalar_is_exact_and_must_fit():
    fill = compiled(lambda dst, value: restride.fill(dst, value), dynamic=False)
    with pytest.raises(OverflowError):
        fill(torch.zeros(2, dtype=torch.uint8), 300)
    fill(dst := torch.zeros(2, dtype=torch.uint64), 2**64 - 1)
    assert dst.tolist() == [2**64 - 1] * 2


def by_index(token, cache):
    restride.copy_indexed(token, cache, dst_index=torch.tensor([5]), divisor=2.0)


def by_slice(token, cache):
    restride.copy(token, cache[5:6], divisor=2.0)


@pytest.mark.parametrize("append", [by_index, by_slice])
@pytest.mark.parametrize("dtype", [FP8, torch.int16])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("layer_first", [False, True])
def test_an_append_through_a_view_of_another_dtype_costs_one_token(
    append, dtype, mode, layer_first
):
    def step(token, cache):
        append(token, cache[1].view(FP8) if layer_first else cache.view(FP8)[1])

    with mode():
        token, cache = torch.full((1, 64), 6.0), torch.zeros(2, 99, 64, dtype=torch.uint8)
        _, [code] = run_and_get_code(compiled(step), token, cache.view(dtype))
    assert cache.view(FP8).float()[1, 5].sum() == cache.view(FP8).float().sum() == 3 * 64
    # No loop of the compiler's and no allocation is as large as a layer.
    assert not re.search(r"(empty_strided_cpu|static_cast<int64_t>)\(.*\b(99|\d{4,})L?\b", code)


@pytest.mark.parametrize("allocate", [torch.empty_like, lambda x: x.new_empty(4, 4).T])
def test_a_move_into_a_new_tensor_is_fused(allocate):
    def step(x):
        restride.roll(x + 1, y := allocate(x), 1, 0)
        return y * 2

    result, [code] = run_and_get_code(compiled(step), x := torch.rand(4, 4))
    assert torch.equal(result, step(x))
    assert "torch.ops.restride" not in code


def test_a_count_that_is_returned_is_checked():
    with pytest.raises(ValueError, match="has 4 items"):
        compiled(lambda x: restride.unique(x, x.new_empty(2)), backend="aot_eager")(torch.arange(4))


@pytest.mark.parametrize("entry", [-1, 3])
def test_a_bad_entry_is_an_error(entry):
    gather = compiled(lambda x, index: restride.copy_indexed(x, src_index=index))
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        gather(torch.ones(3), torch.tensor([0, entry]))


def test_calls_in_other_threads_are_eager_while_one_compiles():
    dst, mapped = np.zeros(1), torch.zeros(2, 2)

    def backend(graph, _):
        def call():
            restride.copy(torch.ones(1), torch.from_numpy(dst), scale=np.float32(3))
            torch.vmap(restride.copy, out_dims=None)(torch.eye(2), mapped)

        (other := threading.Thread(target=call)).start()
        other.join()
        return graph

    compiled(lambda x: x + 1, backend=backend)(torch.ones(1))
    assert dst == 3
    assert torch.equal(mapped, torch.eye(2))


@on_each_device
@pytest.mark.parametrize(("backend", "cases"), [("aot_eager", 40), ("inductor", 6)])
def test_random_programs(device, backend, cases):
    for seed in range(SEED, SEED + (CASES or cases)):
        torch.compiler.reset()
        program = Program(random.Random(seed), device)
        run = compiled(program.function, backend=backend, dynamic=seed % 3 == 0)
        assert program.outcome(run) == program.outcome(program.function), f"{seed}:\n{program.text}"
