"""PyTorch's tensors, autograd and compiler, on the host and on a GPU."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from devices import needs_gpu, on_each_device, torch
from hypothesis import given, settings
from hypothesis import strategies as st
from operations import OPERATIONS, Checks
from strategies import seeded

import restride


class Subclass(torch.Tensor):
    """It comes in a capsule, as all tensors of older versions do."""


@on_each_device
@pytest.mark.parametrize("check", OPERATIONS)
@settings(seeded, max_examples=25)
@given(st.data())
def test_operations_match_numpy(device, check, data):
    def put(values, is_dense=False):
        return torch.tensor(values, device=device)

    check(Checks(data, put, lambda tensor: tensor.cpu().numpy(), ["u1", "f4", "i8"]))


@on_each_device
def test_new_tensors_are_where_their_source_is(device):
    src = torch.arange(24.0, device=device).reshape(2, 3, 4)
    got = restride.contiguous(src.permute(2, 0, 1), torch.bfloat16)
    assert got.is_contiguous()
    assert torch.equal(got, src.permute(2, 0, 1).bfloat16())
    got = restride.rearrange(src, "b s (h d) -> b h s d", h=2)
    assert torch.equal(got, src.reshape(2, 3, 2, 2).transpose(1, 2))
    restride.copy(7, got)
    assert (got == 7).all()


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn"])
def test_the_types_of_ml_dtypes_are_those_of_pytorch(name):
    src = np.array([1.5, -3], getattr(pytest.importorskip("ml_dtypes"), name))
    restride.copy(src, dst := torch.empty(2, dtype=getattr(torch, name)))
    assert dst.float().tolist() == [1.5, -3]


@on_each_device
@pytest.mark.parametrize("kind", [torch.Tensor, Subclass])
def test_what_an_export_would_lose_is_refused(device, kind):
    conjugate = torch.tensor([1 + 2j], device=device).as_subclass(kind).conj()
    for tensor in (conjugate, conjugate.imag):
        plain = torch.zeros(1, dtype=tensor.dtype, device=device)
        for sides in ((tensor, plain), (plain, tensor)):
            with pytest.raises(BufferError, match="bit set"):
                restride.copy(*sides)
        restride.copy(tensor.detach().resolve_conj().resolve_neg(), plain)
        assert torch.equal(plain, tensor)


def test_tensors_without_plain_memory_are_refused():
    for tensor in (torch.eye(2).to_sparse(), torch.empty(2, 2, device="meta")):
        with pytest.raises((BufferError, ValueError)):
            restride.copy(tensor, np.zeros((2, 2)))


@on_each_device
@pytest.mark.parametrize("kind", [torch.Tensor, Subclass])
def test_a_view_of_memory_that_is_gone_is_refused(device, kind):
    for size in (0, 20):
        whole = torch.arange(8.0, device=device)
        view = whole[4:].as_subclass(kind)
        whole.untyped_storage().resize_(size)
        with pytest.raises(BufferError, match="memory"):
            restride.copy(view, np.zeros(4))


def test_a_slice_of_a_wrapper_is_refused():
    from torch.distributed._functional_collectives import AsyncCollectiveTensor

    with pytest.raises(BufferError, match="memory"):
        restride.copy(AsyncCollectiveTensor(torch.arange(8.0))[4:], np.zeros(4))


@on_each_device
@pytest.mark.parametrize("kind", [torch.Tensor, Subclass])
def test_autograd_notices_a_write(device, kind):
    weight, saved = torch.ones(3, device=device, requires_grad=True), torch.ones(3, device=device)
    loss = (weight * saved).sum()
    restride.copy(saved, torch.empty_like(saved))
    loss.backward(retain_graph=True)
    restride.scan(saved[1:].as_subclass(kind), saved[1:].as_subclass(kind))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        restride.copy(saved, dst := torch.empty_like(saved))
    assert dst.tolist() == [1, 1, 2]


def every_operation(x, cache):
    heads = restride.rearrange(x * 2, "s (h d) -> h s d", h=2)
    restride.copy(heads, cache[:, 1:5], scale=0.5, offset=1)
    restride.fill(cache[:, 0], 3)
    restride.pad(x, padded := x.new_empty(7, 9), [1, 2], value=0.5)
    restride.roll(padded, padded, [1, -2], [0, 1])
    restride.split(padded, parts := [x.new_empty(7, 4), x.new_empty(7, 5)], -1)
    restride.concat(parts[::-1], joined := torch.empty_like(padded), 1)
    restride.copy_many([joined[0], x[0, :1]], [padded[1], parts[0]])
    flat = restride.contiguous(x.T, torch.int64).view(-1)
    layers = [x.new_zeros(24, 6), x.new_zeros(24, 6)]
    restride.copy_indexed([x, x], layers, src_index=flat, scale=[2, x[0]], offset=0.5)
    restride.copy_indexed(x, layers[0], src_index=flat[:1], dst_index=flat[1:2], max_sms=2)
    restride.copy_reshaped(x, rows := x.new_empty(x.numel()))
    restride.scan(flat, sums := torch.empty_like(flat), "max", initial=2, keys=rows)
    kept, counts = flat.new_zeros(10, len(flat)), flat.new_zeros(10, 1)
    restride.unique(flat, kept[0], count=counts[0])
    restride.unique_by_key(flat, sums, kept[1], kept[2], count=counts[1])
    restride.select_if(flat, kept[3], ">", 1, count=counts[2])
    restride.select_flagged(sums, flat, kept[4], count=counts[3])
    restride.select_masked(sums, flat.to(torch.uint8), kept[5], bit_offset=3, count=counts[4])
    restride.run_length_encode(flat, kept[6], kept[7], count=counts[5])
    restride.run_length_decode(kept[6], kept[7], kept[8], count=counts[6])
    restride.non_trivial_runs(flat, kept[6], kept[7], count=counts[7])
    restride.copy_indexed(sums, kept[9], src_index=flat - 1, skipped=counts[8])
    restride.copy_buffers(sums, kept[9], flat[:1], flat[1:2], flat[2:3], skipped=counts[9])
    return heads + 1, kept, counts, padded, parts[0], *layers


def inputs(device, seed):
    values = np.random.default_rng(seed).integers(0, 3, (4, 6))
    return torch.tensor(values, dtype=torch.float, device=device), torch.zeros(
        2, 6, 3, device=device
    )


def assert_same(got, wanted):
    assert [each.tolist() for each in got] == [each.tolist() for each in wanted]


@on_each_device
def test_the_compiler_takes_every_operation_in_one_graph(device):
    compiled = torch.compile(every_operation, fullgraph=True)
    for seed in range(2):
        ours, theirs = inputs(device, seed), inputs(device, seed)
        assert_same([*compiled(*ours), *ours], [*every_operation(*theirs), *theirs])


def test_an_export_takes_the_operations():
    class Transposing(torch.nn.Module):
        def forward(self, x):
            return restride.contiguous(x.T, torch.half)

    program, x = torch.export.export(Transposing(), (torch.ones(2, 3),)), torch.rand(2, 3)
    assert torch.equal(program.module()(x), x.T.half())


@on_each_device
def test_the_compiler_takes_changing_shapes_and_returned_counts(device):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def distinct(x):
        items = restride.rearrange(x, "(a p) b -> (b a p)", p=2)
        return restride.unique(items, items) + items[0], items.shape[0]

    # These are more shapes than it would compile apart.
    for rows in range(4, 40, 2):
        assert distinct(torch.arange(4, device=device).expand(rows, 4)) == (4, 4 * rows)


@needs_gpu
def test_a_cuda_graph_takes_every_operation():
    ours, graph = inputs("cuda", 0), torch.cuda.CUDAGraph()
    every_operation(*ours)
    with torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="cannot wait for a count"):
            restride.unique(ours[0][0], ours[0][0])
        results = every_operation(*ours)
    for seed in range(1, 3):
        theirs = inputs("cuda", seed)
        ours[0].copy_(theirs[0])
        graph.replay()
        assert_same([*results, *ours], [*every_operation(*theirs), *theirs])


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_fp8_by_block_matches_pytorch_also_when_compiled(device, dtype):
    def quantise(src, divisor):
        dst = torch.empty(src.shape, dtype=dtype, device=device)
        restride.copy(src, dst, scale=0.5, divisor=divisor)
        return dst

    generator = torch.Generator().manual_seed(1)
    src = torch.randn(2, 128, 3, 128, generator=generator).bfloat16()
    divisor = src.abs().amax((1, 3), keepdim=True).float() / 448
    wanted = (src.float() * 0.5 / divisor).to(dtype).view(torch.uint8)
    for run in (quantise, torch.compile(quantise, fullgraph=True, backend="aot_eager")):
        assert torch.equal(run(src.to(device), divisor.to(device)).view(torch.uint8).cpu(), wanted)


@needs_gpu
def test_a_replayed_graph_sees_a_new_scale():
    src, scale = torch.ones(64, device="cuda"), torch.ones((), device="cuda")
    restride.copy(src, dst := torch.empty_like(src), scale=scale)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        restride.copy(src, dst, scale=scale)
    scale.fill_(3)
    graph.replay()
    assert (dst == 3).all()
    for arrays, elsewhere in [((src, dst), scale.cpu()), ((src.cpu(), dst.cpu()), scale)]:
        with pytest.raises(ValueError, match="the scale is on"):
            restride.copy(*arrays, scale=elsewhere)


@pytest.mark.parametrize(
    "name", ["decode_step", "experts", "fp8_linear", "swin_block", "swin_training"]
)
def test_a_model_gives_the_same_with_restride(name):
    example = Path(__file__).parents[1] / "examples" / f"{name}.py"
    assert "times" in subprocess.check_output([sys.executable, example], text=True)
