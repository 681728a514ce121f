"""Each differentiable function beside PyTorch's own, on a tensor of shape (2, 4, 6)."""

from devices import torch

import restride

pad = torch.nn.functional.pad


def index(x, *entries):
    return torch.tensor(entries, device=x.device)


def flags(x):
    return torch.arange(48, device=x.device) % 5 < 2


def runs(x):
    return torch.arange(48, device=x.device) // 3


MOVES = {
    "contiguous": (lambda x, **o: restride.contiguous(x.mT, **o), lambda x: x.mT),
    "column_major": (lambda x, **o: restride.contiguous(x, order="F", **o), lambda x: x),
    "reshaped": (
        lambda x, **o: restride.copy_reshaped(x.mT, shape=[3, 16], **o),
        lambda x: x.mT.reshape(3, 16),
    ),
    "rearrange": (
        lambda x, **o: restride.rearrange(x, "... s (h d) -> h 1 (... d) s", h=2, **o),
        lambda x: x.view(2, 4, 2, 3).permute(2, 0, 3, 1).reshape(2, 1, 6, 4),
    ),
    "concat": (
        lambda x, **o: restride.concat([x[:, 2:], x.detach() * 0, x], axis=-2, **o),
        lambda x: torch.cat([x[:, 2:], x.detach() * 0, x], -2),
    ),
    "split": (
        lambda x, **o: restride.split(x, sizes=[1, 3, 2], axis=2, **o)[1],
        lambda x: x[..., 1:4],
    ),
    "roll": (
        lambda x, **o: restride.roll(x, shifts=[3, -1], axes=[1, 2], **o),
        lambda x: x.roll([3, -1], [1, 2]),
    ),
    "pad": (
        lambda x, **o: restride.pad(x, widths=[(0, 0), (1, 0), (2, 3)], value=0.5, **o),
        lambda x: pad(x, [2, 3, 1, 0], value=0.5),
    ),
    **{
        ours: (
            lambda x, mode=ours, **o: restride.pad(x, widths=[[0], [1], [3]], mode=mode, **o),
            lambda x, mode=theirs: pad(x, [3, 3, 1, 1], mode),
        )
        for ours, theirs in [("reflect", "reflect"), ("edge", "replicate"), ("wrap", "circular")]
    },
    "symmetric": (
        lambda x, **o: restride.pad(x, widths=[(3, 0), (0, 0), (0, 0)], mode="symmetric", **o),
        lambda x: x[index(x, 1, 1, 0, 0, 1)],
    ),
    "gather": (
        lambda x, **o: restride.copy_indexed(
            x, src_index=index(x, [5, 0], [5, 2]), src_axes=2, **o
        ),
        lambda x: x.flatten(0, 1)[index(x, [5, 0], [5, 2])],
    ),
    "padded_gather": (
        lambda x, **o: restride.copy_indexed(x, src_index=index(x, 1, -1), skip_negative=True, **o),
        lambda x: torch.stack([x[1], 0 * x[0]]),
    ),
}
# These are traced as operators of our own.
OPERATORS = {
    "scan": (lambda x, **o: restride.scan(x, axis=1, **o), lambda x: x.cumsum(1)),
    "keyed_scan": (
        lambda x, **o: restride.scan(x, keys=runs(x)[:6], exclusive=True, reverse=True, **o),
        lambda x: x.view(2, 4, 2, 3).flip(3).cumsum(3).flip(3).view(2, 4, 6) - x,
    ),
    "gather_sum": (
        lambda x, **o: restride.gather_sum(
            x,
            index(x, [1, -1, 1], [0, 1, 0]),
            index(x, [2.0, 3, 1], [1, 0, 2]),
            skip_negative=True,
            **o,
        ),
        lambda x: torch.stack([3 * x[1], 3 * x[0]]),
    ),
    "to_padded": (
        lambda x, **o: restride.to_padded(x[1], index(x, 1, 3, 4), length=2, left=True, **o),
        lambda x: torch.stack([x[1, 1], x[1, 2], 0 * x[1, 0], x[1, 3]]).view(2, 2, 6),
    ),
    "from_padded": (
        lambda x, **o: restride.from_padded(x, index(x, 0, 3, 4), rows=4, **o),
        lambda x: torch.cat([x[0, :3], x[1, :1]]),
    ),
}
SELECTIONS = {
    "rows": (
        lambda x, **o: restride.select_flagged(x.mT, flags(x)[:12].view(2, 6), **o),
        lambda x: x.mT[flags(x)[:12].view(2, 6)],
    ),
    "flagged": (
        lambda x, **o: restride.select_flagged(x.flatten(), flags(x), **o),
        lambda x: x.flatten()[flags(x)],
    ),
    "masked": (
        lambda x, **o: restride.select_masked(x[0, 0], index(x, 0b100110).byte(), **o),
        lambda x: x[0, 0][index(x, 1, 2, 5)],
    ),
    "if": (
        lambda x, **o: restride.select_if(x.flatten(), op=">", value=20.5, **o),
        lambda x: x[x > 20.5],
    ),
    "unique": (
        lambda x, **o: restride.unique(x[0, 0, :, None].expand(6, 2).flatten(), **o),
        lambda x: x[0, 0],
    ),
    "by_key": (
        lambda x, **o: restride.unique_by_key(runs(x), x.flatten(), **o)[1],
        lambda x: x.flatten()[::3],
    ),
}
FUNCTIONS = MOVES | OPERATORS | SELECTIONS


def sample(device="cpu", dtype=torch.float32):
    """Whole numbers that all differ, so that sums are exact in any order."""
    order = torch.randperm(48, generator=torch.Generator().manual_seed(1))
    return order.view(2, 4, 6).to(device, dtype)


def weighted(y):
    return (y * (torch.arange(y.numel(), device=y.device) % 3).view(y.shape)).sum()


def with_gradient(function, x):
    x = x.detach().requires_grad_()
    y = function(x)
    return y.tolist(), torch.autograd.grad(weighted(y), x)[0].tolist()
