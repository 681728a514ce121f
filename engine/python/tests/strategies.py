"""Arrays as programs make them, for hypothesis to draw."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

NUMBERS = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=400)
shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=13)


def numbers(count, dtype):
    """Values that every type holds, where NumPy's casts are defined."""
    return np.random.default_rng(count).uniform(0, 127, count).astype(dtype)


@st.composite
def cuts(draw, shape):
    """The length of a buffer, and a function that gives a view of `shape` into one."""
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, -3])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    whole = [shape[k] * abs(steps[k]) + draw(st.integers(0, 2)) for k in order]
    start, count = draw(st.integers(0, 5)), int(np.prod(whole))

    def view(buffer):
        padded = buffer[start : start + count].reshape(whole).transpose(np.argsort(order))
        stepped = padded[(*(slice(None, None, step) for step in steps), ...)]
        return stepped[(*map(slice, shape), ...)]

    return start + count, view


def scattered(data, values):
    """The same values, in a view of any strides."""
    length, view_of = data.draw(cuts(values.shape))
    view = view_of(np.zeros(length, values.dtype))
    view[...] = values
    return view
