"""Quantisation and 4-bit numbers. The Rust suite tries random layouts against plain arithmetic."""

import ml_dtypes
import numpy as np
import pytest
from devices import on_each_device, torch

import restride

E4M3, E5M2, E8M0 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu
FP4 = torch.float4_e2m1fn_x2


def bytes_of(tensor):
    return tensor.view(torch.uint8).flatten().tolist()


def rows(device, dtype=torch.bfloat16, powers=20):
    """Each row has a size of its own."""
    sizes = torch.logspace(-powers, powers, 200)[:, None]
    numbers = torch.randn(200, 160, generator=torch.Generator().manual_seed(1))
    return (numbers * sizes).to(device, dtype)


def test_zero_rows_get_the_least_scale():
    codes, scales = restride.quantize(
        np.float32([[0, 0], [2, -4]]), ml_dtypes.float8_e4m3fn, (1, -1)
    )
    assert codes.astype(float).tolist() == [[0, 0], [224, -448]]
    assert scales.tolist() == [[2.0**-126], [np.float32(4) / np.float32(448)]]


def test_a_block_of_mxfp4():
    numbers = np.array([0.5, 6, 1.25, -2.5])
    codes, scales = restride.quantize(numbers, "e2m1", [32], scales=ml_dtypes.float8_e8m0fnu)
    assert (codes.array.tobytes(), scales.tobytes(), codes.shape) == (b"\x71\xc2", b"\x7f", (4,))
    assert restride.dequantize(codes, scales, [32], "f4").tolist() == [0.5, 6, 1, -2]
    assert restride.copy(scales, dtype="f4").tolist() == [1]


@pytest.mark.parametrize("codes", [ml_dtypes.float8_e5m2, np.int8, "e2m1", "int4"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_all_of_a_block_that_is_not_finite_decodes_to_nan(codes, bad):
    result = restride.quantize(np.array([1, bad, 0, 2]), codes, [2])
    assert np.isnan(restride.dequantize(*result, [2], "f4")).tolist() == [True, True, False, False]


@on_each_device
@pytest.mark.parametrize("codes", [E4M3, E5M2, FP4])
@pytest.mark.parametrize(("rounding", "mode"), [("up", "RCEIL"), ("ocp", "FLOOR")])
def test_mx_formats_have_the_bytes_of_torchao(device, codes, rounding, mode):
    mx = pytest.importorskip("torchao.prototype.mx_formats.mx_tensor")
    wanted_scales, wanted = mx.to_mx(rows("cpu"), codes, 32, mx.ScaleCalculationMode[mode])
    for tiled, layout in [(False, wanted_scales), (True, mx.to_blocked(wanted_scales))]:
        options = {"scales": E8M0, "scale_rounding": rounding, "tiled": tiled}
        result, scales = restride.quantize(rows(device), codes, (1, 32), **options)
        assert (result.dtype, bytes_of(result), bytes_of(scales)) == (
            codes,
            bytes_of(wanted),
            bytes_of(layout),
        )
        decoded = restride.dequantize(result, scales, (1, 32), torch.float32, tiled=tiled)
        assert decoded.cpu().equal(mx.to_dtype(wanted, wanted_scales, codes, 32, torch.float32))


@on_each_device
def test_nvfp4_has_the_bytes_of_torchao(device):
    nv = pytest.importorskip("torchao.prototype.mx_formats.nvfp4_tensor")
    numbers = rows(device, torch.float32, powers=1)
    scale = restride.abs_max(numbers, (-1, -1)) / 2688
    wanted_scales, wanted = nv.nvfp4_quantize(numbers.cpu(), 16, scale.cpu().squeeze())
    codes, scales = restride.quantize(numbers, FP4, (1, 16), scales=E4M3, global_scale=scale)
    assert (bytes_of(codes), bytes_of(scales)) == (bytes_of(wanted), bytes_of(wanted_scales))


def by_rows_and_by_columns(x):
    transposed = x.new_empty(x.shape[::-1], dtype=E4M3)
    (codes, _), scales = restride.quantize(x, [E4M3, transposed.T], [(1, 128), (128, 1)])
    return codes, transposed, *scales


def nvfp4(x):
    scale = restride.abs_max(x, (-1, -1)) / 2688
    options = {"global_scale": scale, "tiled": True}
    codes, scales = restride.quantize(x, FP4, (1, 16), scales=E4M3, **options)
    return codes, scales, restride.dequantize(codes, scales, (1, 16), x.dtype, **options)


def append_to_a_cache(x):
    cache, scales = x.new_zeros((6, 160), dtype=torch.int8), x.new_zeros((6, 2))
    slots = torch.tensor([[4, 1], [-1, 3]], device=x.device)
    restride.quantize(
        x[:2, None], cache, (1, 1, 128), scales=scales, dst_index=slots, skip_negative=True
    )
    return cache, scales


def repacked(x):
    codes, _ = restride.quantize(x, "int4", (1, -1), global_scale=0.5)
    moved = restride.rearrange(codes, "(a b) c -> c (b a)", b=4)
    return moved.array, restride.copy(moved.T, dtype=torch.int8)


@on_each_device
@pytest.mark.parametrize("function", [by_rows_and_by_columns, nvfp4, append_to_a_cache, repacked])
def test_compiled_and_repeated_calls_give_the_same_bytes(device, function):
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True)
    for powers in (1, 2, 3):
        x = rows(device, powers=powers)
        assert [*map(bytes_of, compiled(x))] == [*map(bytes_of, function(x))]


def test_several_results_are_those_of_one_call_each():
    x = rows("cpu")
    codes, transposed, *scales = by_rows_and_by_columns(x)
    wanted = [*restride.quantize(x, E4M3, (1, 128)), *restride.quantize(x.T, E4M3, (1, 128))]
    found = [codes, scales[0], transposed, scales[1].T.contiguous()]
    assert [*map(bytes_of, found)] == [*map(bytes_of, wanted)]


def test_gptq_becomes_awq_in_one_call():
    weights = np.random.default_rng(1).integers(16, size=(16, 24), dtype="u4")
    shifts = 4 * np.arange(8, dtype="u4")
    gptq = (weights.reshape(2, 8, 24) << shifts[:, None]).sum(1, "u4").view("i4")
    wanted = (weights.reshape(16, 3, 8)[..., [0, 2, 4, 6, 1, 3, 5, 7]] << shifts).sum(2, "u4")
    src, dst = restride.packed(gptq, "uint4", 0), restride.packed(np.zeros((16, 3), "u4"), "uint4")
    restride.rearrange(src, "k (n i j) -> k (n j i)", dst, i=4, j=2)
    assert dst.array.tolist() == wanted.tolist()
    zeros, scales = restride.copy(weights[:2], dtype="uint4"), np.full((2, 24), 0.5, "f2")
    decoded = restride.dequantize(src, scales, (8, 1), float, zero_points=zeros)
    assert decoded.tolist() == (weights / 2 - weights[:2].repeat(8, 0) / 2).tolist()


def test_a_transposed_float4_tensor_is_packed_along_its_dense_axis():
    codes = torch.tensor([[0x21, 0x43], [0x65, 0x97]], dtype=torch.uint8).view(FP4)
    wanted = torch.tensor([[0.5, 1, 1.5, 2], [3, 4, 6, -0.5]])
    assert restride.copy(codes, dtype=torch.float32).equal(wanted)
    assert restride.copy(codes.T, dtype=torch.float32).equal(wanted.T)
    assert bytes_of(restride.copy(wanted, dtype=FP4)) == bytes_of(codes)


@pytest.mark.parametrize(
    ("kind", "message", "call"),
    [
        (ValueError, "each axis of the shape", lambda x, q: restride.quantize(x, q, 128)),
        (ValueError, "must be positive", lambda x, q: restride.quantize(x, q, (1, 0))),
        (
            ValueError,
            r"must be \[2, 2\]",
            lambda x, q: restride.quantize(x, q, (1, 2), scales=x + 0),
        ),
        (ValueError, r"must be \[2, 3\]", lambda x, q: restride.quantize(x, q.T, (1, 2))),
        (ValueError, "half a byte", lambda x, q: restride.quantize(x, "e2m1", (1, 2))),
        (TypeError, "quantised to", lambda x, q: restride.quantize(x, np.uint8, (1, 2))),
        (TypeError, "scales hold f64", lambda x, q: restride.quantize(x, q, (1, 2), scales=float)),
        (TypeError, "real numbers", lambda x, q: restride.quantize(x * 1j, q, (1, 2))),
        (
            ValueError,
            "scale_rounding",
            lambda x, q: restride.quantize(x, q, (1, 2), scale_rounding=""),
        ),
        (ValueError, "one number", lambda x, q: restride.quantize(x, q, (1, 2), global_scale=x)),
        (ValueError, "piece 1", lambda x, q: restride.quantize(x, [q, q.copy().T], [(1, 2)] * 2)),
        (TypeError, "needs arrays", lambda x, q: restride.quantize(x, q, (1, 2), dst_index=q[0])),
        (ValueError, "may share memory", lambda x, q: restride.quantize(q, q, (1, 2))),
        (TypeError, "into integers", lambda x, q: restride.copy(restride.packed(x, "int4"), q)),
        (
            TypeError,
            "no factors",
            lambda x, q: restride.copy(x, restride.packed(q, "int4"), scale=2),
        ),
        (ValueError, "must be one of", lambda x, q: restride.packed(q, "nf4")),
    ],
)
def test_bad_arguments_are_refused(kind, message, call):
    with pytest.raises(kind, match=message):
        call(np.ones((2, 3), "f4"), codes := np.zeros((2, 3), "i1"))
    assert not codes.any()


def test_contiguous_unpacks_and_packs():
    numbers = restride.contiguous(restride.packed(np.uint8([[0x21], [0xF3]]), "int4"), np.int8)
    assert numbers.tolist() == [[1, 2], [3, -1]]
    assert restride.contiguous(numbers.T, "int4").array.tolist() == [[0x31], [0xF2]]
