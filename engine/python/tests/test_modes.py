"""A test for each row of the Python page's table of PyTorch's modes."""

import subprocess
import sys

import pytest
from devices import needs_gpu, on_each_device, torch
from functions import FUNCTIONS, MOVES, OPERATORS, SELECTIONS, sample, weighted, with_gradient
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import restride

for_each_function = pytest.mark.parametrize("name", FUNCTIONS)
for_each_of_fixed_shape = pytest.mark.parametrize("name", MOVES | OPERATORS)


def all_functions(x):
    return torch.cat([ours(x).flatten() for ours, _ in FUNCTIONS.values()])


def all_of_fixed_shape(x):
    return torch.cat([ours(x).flatten() for ours, _ in (MOVES | OPERATORS).values()])


def appended(x):
    cache = x.new_zeros(3, 4, 6)
    restride.copy_indexed(x, cache, dst_index=torch.arange(2, device=x.device) * 2, scale=2.0)
    restride.copy(x[0], cache[1], offset=1)
    return cache


class Module(torch.nn.Module):
    def forward(self, x):
        return all_functions(x), appended(x.long().float())


@on_each_device
@pytest.mark.parametrize("dynamic", [False, True])
def test_inductor(device, dynamic):
    torch.compiler.reset()
    compiled = torch.compile(all_functions, fullgraph=True, dynamic=dynamic)
    assert with_gradient(compiled, sample(device)) == with_gradient(all_functions, sample(device))


@needs_gpu
def test_reduce_overhead():
    def step(x, cache, slots, scale):
        restride.copy_indexed(x.detach(), cache, dst_index=slots, scale=scale)
        return all_of_fixed_shape(x) + cache.sum()

    compiled, caches = torch.compile(step, mode="reduce-overhead"), torch.zeros(2, 9, 4, 6).cuda()
    ours, theirs = (cache.clone() for cache in caches)
    torch._dynamo.mark_static_address(ours)
    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    for k in range(6):
        x, rest = sample("cuda") + k, (torch.tensor([k, k + 2]).cuda(), 2.0**k)
        torch.compiler.cudagraph_mark_step_begin()
        assert torch.equal(compiled(x, ours, *rest), step(x, theirs, *rest))
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == skips


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    program, x = torch.export.export(Module(), (sample(),), strict=strict), sample().flip(0)
    for module in (program.module(), program.run_decompositions().module()):
        assert with_gradient(lambda x, m=module: m(x)[0], x) == with_gradient(all_functions, x)
        assert torch.equal(module(x)[1], appended(x))


@pytest.mark.parametrize("imports", ["restride, torch", "torch, restride"])
def test_an_export_loads_after_importing_restride(imports, tmp_path):
    torch.export.save(torch.export.export(Module(), (sample(),)), tmp_path / "saved.pt2")
    run = "torch.export.load('saved.pt2').module()(torch.ones(2, 4, 6))[1].sum().item()"
    printed = subprocess.check_output(
        [sys.executable, "-c", f"import {imports}; print({run})"], cwd=tmp_path
    )
    assert float(printed) == appended(torch.ones(2, 4, 6)).sum()


def test_importing_restride_does_not_import_pytorch():
    program = "import restride, sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("mode", ["real", "symbolic"])
@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_make_fx(mode, pre_dispatch):
    for function in (all_of_fixed_shape, appended, SELECTIONS["if"][0]):
        graph = make_fx(function, tracing_mode=mode, pre_dispatch=pre_dispatch)(sample())
        assert torch.equal(graph(2 * sample()), function(2 * sample()))


@for_each_of_fixed_shape
def test_fake_and_meta_tensors(name):
    def described(x):
        y = FUNCTIONS[name][0](x)
        return y.shape, y.stride(), y.dtype, appended(x).shape

    wanted = described(sample())
    assert described(sample("meta")) == wanted
    with FakeTensorMode():
        assert described(torch.empty(2, 4, 6)) == wanted


@for_each_of_fixed_shape
def test_vmap(name):
    ours, batch = FUNCTIONS[name][0], torch.stack([sample(), 2 * sample(), -sample()], 1)
    wanted = torch.stack([ours(each) for each in batch.unbind(1)])
    assert torch.equal(torch.vmap(ours, 1)(batch), wanted)


@for_each_function
def test_func_grad(name):
    ours, theirs = (lambda x, f=f: weighted(f(x) ** 2) for f in FUNCTIONS[name])
    assert torch.equal(torch.func.grad(ours)(sample()), torch.func.grad(theirs)(sample()))
    twice = [torch.func.grad(lambda x, f=f: torch.func.grad(f)(x).sum()) for f in (ours, theirs)]
    assert torch.equal(twice[0](sample()), twice[1](sample()))
    pulled = [torch.func.vjp(f, sample())[1](torch.tensor(1.0))[0] for f in (ours, theirs)]
    assert torch.equal(*pulled)


@for_each_of_fixed_shape
def test_gradients_for_each_sample(name):
    ours, theirs = (torch.func.grad(lambda x, f=f: weighted(f(x) ** 2)) for f in FUNCTIONS[name])
    batch = torch.stack([sample(), 2 * sample()])
    assert torch.equal(torch.vmap(ours)(batch), torch.vmap(theirs)(batch))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(use_reentrant):
    x = sample().requires_grad_()
    weighted(checkpoint(all_functions, x, use_reentrant=use_reentrant)).backward()
    assert x.grad.tolist() == with_gradient(all_functions, x)[1]


@for_each_function
def test_forward_mode_works_for_moves_and_raises_for_the_rest(name):
    (ours, theirs), x = FUNCTIONS[name], sample()
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        dual = forward.make_dual(x, x.flip(0))
        if name in MOVES:
            assert torch.equal(*(forward.unpack_dual(f(dual)).tangent for f in (ours, theirs)))
        else:
            with pytest.raises(NotImplementedError, match="forward mode"):
                ours(dual)


def test_functionalize():
    function = torch.func.functionalize(all_of_fixed_shape)
    assert torch.equal(function(sample()), all_of_fixed_shape(sample()))


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no jit.trace")
def test_jit_trace_raises():
    for function in (all_of_fixed_shape, appended):
        with pytest.raises(RuntimeError, match=r"use torch\.export"):
            torch.jit.trace(function, sample())


def test_subclasses_get_operators_that_they_can_dispatch():
    from torch.testing._internal.two_tensor import TwoTensor

    both = all_of_fixed_shape(TwoTensor(sample(), 2 * sample()))
    assert torch.equal(both.b, all_of_fixed_shape(2 * sample()))


def test_the_profiler_names_calls():
    with torch.profiler.profile() as profile:
        appended(sample())
        FUNCTIONS["roll"][0](sample().requires_grad_())
    names = {event.name for event in profile.events()}
    assert {"restride::copy", "restride::copy_indexed", "restride::roll"} <= names
