"""Autograd, in eager mode."""

import weakref

import pytest
from devices import on_each_device, torch
from functions import FUNCTIONS, sample, with_gradient

import restride

for_each_function = pytest.mark.parametrize("name", FUNCTIONS)


@on_each_device
@for_each_function
def test_values_and_gradients_are_pytorchs_also_with_conversion(device, name):
    (ours, theirs), x = FUNCTIONS[name], sample(device)
    wanted = with_gradient(theirs, x)
    assert with_gradient(ours, x) == wanted
    assert with_gradient(lambda x: ours(x, dtype=torch.float64), x) == wanted
    assert ours(x.requires_grad_(), dtype=torch.float64).dtype == torch.float64
    with torch.autocast(device, torch.bfloat16):
        assert (
            with_gradient(lambda x: ours(x @ torch.eye(6, device=device)).float(), x)[1]
            == wanted[1]
        )


@for_each_function
def test_they_are_differentiable_twice(name):
    def squared(x):
        return FUNCTIONS[name][0](x) ** 2

    x = sample(dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(squared, x, fast_mode=True, check_batched_grad=False)
    assert torch.autograd.gradgradcheck(squared, x, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_complex_gradients(dtype):
    def turned(x):
        rolled = restride.roll(x, shifts=1, axes=0, dtype=torch.complex128)
        return restride.concat([rolled, x]).conj()

    assert torch.autograd.gradcheck(turned, torch.arange(3).to(dtype).requires_grad_())


def test_gradients_that_have_no_memory():
    assert (
        with_gradient(lambda x: FUNCTIONS["roll"][0](x).sgn(), sample())[1]
        == (0 * sample()).tolist()
    )


def test_a_move_is_ours_on_the_way_back_too():
    for name in ("rearrange", "roll", "split", "flagged"):
        y = FUNCTIONS[name][0](sample().requires_grad_())
        with torch.profiler.profile() as profile:
            y.backward(torch.ones_like(y))
        assert any(event.name.startswith("restride::") for event in profile.events())


@for_each_function
def test_the_graph_does_not_keep_the_source(name):
    x = sample().requires_grad_() + 1
    y, memory = FUNCTIONS[name][0](x), weakref.ref(x.untyped_storage())
    del x
    assert y.requires_grad
    assert memory() is None


def test_a_changed_index_is_noticed():
    y = restride.copy_indexed(sample().requires_grad_(), src_index=(index := torch.tensor([0])))
    index += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


WITHOUT_DERIVATIVE = [
    lambda x: restride.contiguous(x, torch.int32),
    lambda x: restride.copy(x, scale=2),
    lambda x: restride.copy(x.detach(), scale=x),
    lambda x: restride.scan(x, op="max"),
    lambda x: restride.reduce_by_key(x.detach().flatten(), x.flatten()),
    lambda x: restride.run_length_encode(x.flatten()),
    lambda x: restride.copy(x, torch.empty_like(x)),
    lambda x: restride.fill(x, 1),
    lambda x: restride.concat([x.detach(), x], torch.empty(4, 4, 6)),
    lambda x: restride.copy_indexed(x, torch.empty_like(x), dst_index=torch.tensor([1, 0])),
]


@pytest.mark.parametrize("call", WITHOUT_DERIVATIVE)
@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_what_has_no_derivative_refuses_a_tensor_that_needs_one(call, backend):
    torch.compiler.reset()
    call = torch.compile(call, backend=backend) if backend else call
    with pytest.raises(RuntimeError, match=r"no derivative|not differentiated"):
        call(torch.nn.Parameter(sample()))
    with torch.no_grad():
        call(torch.nn.Parameter(sample()))


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize("kind", [torch.Tensor, Subclass])
def test_parameters_are_taken_where_no_gradients_are_recorded(kind):
    class Transposed(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            restride.copy(x.mT, dst := x.new_empty(2, 6, 4))
            return dst

        @staticmethod
        def backward(_, grad):
            return grad.mT

    weight = torch.nn.Parameter(sample().as_subclass(kind))
    assert with_gradient(Transposed.apply, weight) == with_gradient(lambda x: x.mT, weight)
    for value, mode in enumerate([torch.no_grad, torch.inference_mode]):
        with mode():
            restride.fill(weight, value)
            assert (restride.contiguous(weight) == value).all()


@pytest.mark.parametrize("compiles", [False, True])
def test_a_join_of_channels_last_tensors_is_channels_last(compiles):
    def join(*parts):
        return restride.concat(parts, axis=1)

    join = torch.compile(join, backend="aot_eager", fullgraph=True) if compiles else join
    for rank, form in [(4, torch.channels_last), (5, torch.channels_last_3d)]:
        plain = torch.rand([2, 3, 4, 5, 2][:rank])
        last = plain.contiguous(memory_format=form)
        for parts in [(last, last[:, 1:]), (plain, plain), (last, plain)]:
            assert join(*parts).stride() == torch.cat(parts, 1).stride()
            assert torch.equal(join(*parts), torch.cat(parts, 1))
