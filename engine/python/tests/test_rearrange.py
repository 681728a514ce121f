"""Patterns, against einops itself."""

import subprocess

import einops
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import scattered, seeded

import restride


@st.composite
def grouped(draw, names):
    """Brackets around some neighbours, and axes of extent 1 between them."""
    groups = []
    for name in names:
        if groups and "..." not in (name, *groups[-1]) and draw(st.booleans()):
            groups[-1].append(name)
        else:
            groups += [[]] * draw(st.sampled_from([0, 0, 0, 1])) + [[name]]
    return groups


def written(groups):
    return " ".join(group[0] if len(group) == 1 else f"({' '.join(group)})" for group in groups)


@st.composite
def cases(draw):
    """A pattern, the source's shape, and the extents that it needs."""
    names = draw(st.lists(st.sampled_from(["a", "b", "c", "h1", "w_2", "..."]), unique=True))
    extents = {name: draw(st.integers(1, 4)) for name in names}
    left, right = draw(grouped(names)), written(draw(grouped(draw(st.permutations(names)))))
    if draw(st.booleans()):
        right = right.replace("()", "1").replace("...", "(...)")
    shape, needed = [], {}
    for group in left:
        if group == ["..."]:
            shape += draw(st.lists(st.integers(1, 3), max_size=2))
        else:
            shape.append(int(np.prod([extents[name] for name in group])))
            needed |= {name: extents[name] for name in draw(st.permutations(group))[1:]}
    return f"{written(left)} -> {right}", shape, needed


@seeded
@given(st.data(), cases())
def test_it_matches_einops(data, case):
    pattern, shape, extents = case
    src = scattered(data, np.arange(int(np.prod(shape)), dtype="i2").reshape(shape))
    wanted = einops.rearrange(src, pattern, **extents)
    got = restride.rearrange(src, pattern, **extents)
    assert (got.dtype, got.shape, got.tolist()) == (wanted.dtype, wanted.shape, wanted.tolist())
    dst = scattered(data, np.zeros(wanted.shape, "f4"))
    assert restride.rearrange(src, pattern, dst, **extents) is dst
    assert np.array_equal(dst, wanted)


@seeded
@given(*[st.lists(st.sampled_from(["a", "b", "(", ")", "...", "1", "2", "()"]), max_size=5)] * 2)
def test_it_takes_every_pattern_that_einops_takes(left, right):
    pattern, src = f"{' '.join(left)} -> {' '.join(right)}", np.arange(6).reshape(1, 2, 3)
    try:
        wanted = einops.rearrange(src, pattern)
    except einops.EinopsError:
        with pytest.raises(ValueError, match="cannot apply"):
            restride.rearrange(src, pattern)
    else:
        assert restride.rearrange(src, pattern).tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("pattern", "extents", "error", "message"),
    [
        ("h w -> h", {}, ValueError, "axis w is only on the left"),
        ("h (w p) -> h w p", {"p": 4}, ValueError, r"\(w p\), has extent 6"),
        ("h (w p) -> h w p", {"p": -1}, ValueError, "axis p must be"),
        ("h (w p) -> h w p", {"p": 2.0}, TypeError, "axis p must be"),
        ("h w -> w h", {}, ValueError, r"gives shape \[6, 4\]"),
    ],
)
def test_a_refusal_names_the_axis(pattern, extents, error, message):
    with pytest.raises(error, match=message):
        restride.rearrange(np.ones((4, 6)), pattern, dst := np.zeros((4, 6)), **extents)
    assert not dst.any()


@pytest.mark.parametrize("order", ["c", "f"])
def test_the_command_line_takes_patterns(tmp_path, order):
    pattern, images = "b (h p) (w q) c -> b (h w) (p q c)", np.arange(288).reshape(2, 6, 8, 3)
    np.save(tmp_path / "in.npy", images)
    flags = ["--flip", "0", "--pattern", pattern, "--extents", "p=3, q=2", "--order", order]
    command = ["layout-planner", "copy", "--device", "host", "in.npy", "out.npy", *flags]
    subprocess.run(command, cwd=tmp_path, check=True)
    wanted = einops.rearrange(images[::-1], pattern, p=3, q=2)
    assert np.array_equal(np.load(tmp_path / "out.npy"), wanted)
