"""Scales, offsets and divisors in lists and in `rearrange`."""

import numpy as np
import pytest
from devices import on_each_device, torch

import restride


def every_function(x, by_row):
    parts, options = [x[:2], x[2:5], x[5:]], {"dtype": torch.float64, "offset": 1}
    restride.concat(parts, into := torch.zeros_like(x), divisor=by_row)
    restride.split(x, halves := [*torch.zeros_like(x).split(4)], scale=[2.0, by_row[4:]])
    restride.rearrange(x, "(a b) c -> (b a) c", swapped := torch.zeros_like(x), a=2, scale=by_row)
    return [
        restride.concat(parts, scale=[2, by_row[2:5], None], **options),
        restride.split(x, sizes=[3, 5], divisor=by_row, **options)[1],
        restride.copy_many(parts[1:], scale=by_row[:3], **options)[1],
        restride.contiguous(x.T, scale=by_row.T, **options),
        restride.rearrange(x, "(scale b) c -> c (b scale)", scale=2, divisor=by_row.T, **options),
        into,
        torch.cat(halves),
        swapped,
    ]


@on_each_device
@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_each_function_scales(device, backend):
    x = torch.arange(24.0, device=device).view(8, 3)
    by_row = 2 ** torch.arange(8.0, device=device)[:, None]
    swapped = x.view(2, 4, 3).transpose(0, 1).flatten(0, 1)
    wanted = [
        torch.cat([2 * x[:2], (by_row * x)[2:5], x[5:]]) + 1,
        ((x + 1) / by_row)[3:],
        x[5:] * by_row[:3] + 1,
        (x * by_row + 1).T,
        ((swapped + 1) / by_row).T,
        x / by_row,
        torch.cat([2 * x[:4], (by_row * x)[4:]]),
        swapped * by_row,
    ]
    run = (
        torch.compile(every_function, backend=backend, fullgraph=True)
        if backend
        else every_function
    )
    for _ in range(3):
        assert [it.tolist() for it in run(x, by_row)] == [it.tolist() for it in wanted]


@on_each_device
def test_weights_are_fused_into_fp8_in_one_call(device):
    weights = [torch.randn(rows, 64).bfloat16() for rows in (32, 8, 8)]
    divisors = [it.abs().amax(1, keepdim=True).float() / 448 for it in weights]
    wanted = (torch.cat(weights).float() / torch.cat(divisors)).to(torch.float8_e4m3fn)
    weights, divisors = ([it.to(device) for it in each] for each in (weights, divisors))
    got = restride.concat(weights, dtype=torch.float8_e4m3fn, divisor=divisors)
    assert torch.equal(got.view(torch.uint8).cpu(), wanted.view(torch.uint8))


def test_many_alike_pieces_each_get_their_own_part_of_a_factor():
    rows, scale = np.ones((5000, 2)), np.arange(10_000.0)
    assert restride.concat([*rows], scale=scale).tolist() == scale.tolist()


def test_a_factor_may_not_be_written_by_any_piece():
    dst = np.ones((2, 3))
    for scale in ([dst[1], None], [dst[0], None]):
        with pytest.raises(ValueError, match="share"):
            restride.copy_many([np.zeros(3)] * 2, [*dst], scale=scale)
    assert dst.all()
