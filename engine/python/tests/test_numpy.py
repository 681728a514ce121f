import multiprocessing
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import restride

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


@seeded
@given(st.data(), shapes)
def test_it_matches_copyto(data, shape):
    src_type = data.draw(st.sampled_from([*NUMBERS, "?", "c8", "c16"]))
    converts = src_type[0] != "c" and data.draw(st.booleans())
    dst_type = data.draw(st.sampled_from(NUMBERS)) if converts else src_type
    src_shape = [n if data.draw(st.integers(0, 5)) else 1 for n in shape]
    src_shape = [1] * data.draw(st.integers(0, 1)) + src_shape[data.draw(st.integers(0, 1)) :]
    (src_len, src_of), (dst_len, dst_of) = data.draw(cuts(src_shape)), data.draw(cuts(shape))
    src, wanted = src_of(numbers(src_len, src_type)), numbers(dst_len + 1, dst_type)
    got = wanted.copy()
    np.copyto(dst_of(wanted), src, casting="unsafe")
    restride.copy(src, dst_of(got))
    assert got.tobytes() == wanted.tobytes()


@seeded
@given(st.data(), shapes, st.sampled_from(NUMBERS), st.sampled_from(NUMBERS))
def test_overlapping_arrays_are_read_first(data, shape, src_type, dst_type):
    (src_len, src_of), (dst_len, dst_of) = data.draw(cuts(shape)), data.draw(cuts(shape))
    wanted = numbers(8 * max(src_len, dst_len), src_type)
    got = wanted.copy()
    np.copyto(dst_of(wanted.view(dst_type)), src_of(wanted).copy(), casting="unsafe")
    restride.copy(src_of(got), dst_of(got.view(dst_type)))
    assert got.tobytes() == wanted.tobytes()


def test_floats_saturate():
    dst = np.ones(4, "u1")
    restride.copy(np.array([-5, 300, np.nan, 7.9], "f4"), dst)
    assert dst.tolist() == [0, 255, 0, 7]


def test_a_bool_is_any_byte_but_zero():
    flags = np.array([0, 1, 2, 255], "u1").view("?")
    for dtype in NUMBERS:
        restride.copy(flags, dst := np.ones(4, dtype))
        assert dst.tolist() == [0, 1, 1, 1]
    restride.copy(np.array([-0.0, 0.1, 256, np.nan]), flags)
    assert flags.view("u1").tolist() == [0, 1, 1, 1]


def test_a_small_stack_is_enough():
    src, results = numbers(900, "f4").reshape(30, 30).T, []

    def work():
        for dtype in ("f4", "f8"):
            restride.copy(src, dst := np.zeros((30, 30), dtype))
            results.append(np.array_equal(src, dst))

    usual = threading.stack_size(32 << 10)
    try:
        (thread := threading.Thread(target=work)).start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert results == [True, True]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("src", "dst", "stream", "error", "message"),
    [
        (np.ones(3), read_only(np.zeros(3)), None, ValueError, "read-only"),
        (np.ones(4), np.zeros(3), None, ValueError, "broadcast"),
        (np.ones(3, "c16"), np.zeros(3), None, TypeError, "dtypes differ"),
        (np.ma.array([1, 2], mask=[0, 1]), np.zeros(2), None, TypeError, "lose the mask"),
        (np.ones(2), np.ma.array([0, 0], mask=[0, 1]), None, TypeError, "lose the mask"),
        ([1, 2, 3], np.zeros(3), None, TypeError, "list is not an array"),
        (np.ones(3), np.zeros(3), 0, ValueError, "neither array is on a GPU"),
        (np.ones(3, ">f8"), np.zeros(3), None, BufferError, "byte order"),
        (np.ones(3), np.ndarray(3, "f8", bytearray(8), strides=0), None, ValueError, "one address"),
    ],
)
def test_a_refusal_writes_nothing(src, dst, stream, error, message):
    with pytest.raises(error, match=message):
        restride.copy(src, dst, stream)
    assert not dst.any()


def test_a_source_may_be_read_only_or_of_the_old_protocol():
    class Old:
        def __dlpack__(self, stream=None):
            return np.arange(3.0).__dlpack__()

        def __dlpack_device__(self):
            return 1, 0

    for src in (Old(), read_only(np.arange(3.0))):
        restride.copy(src, dst := np.zeros(3))
        assert dst.tolist() == [0, 1, 2]


def test_explain_names_the_plan_and_writes_nothing():
    dst = np.zeros((300, 200), "f4")
    text = restride.explain(np.ones((200, 300), "u1").T, dst)
    assert "transpose" in text
    assert "u8 to f32" in text
    assert not dst.any()


def test_no_reference_is_kept():
    src, dst = np.ones(3), np.zeros(3)
    before = sys.getrefcount(src), sys.getrefcount(dst)
    restride.copy(src, dst)
    with pytest.raises(ValueError, match="broadcast"):
        restride.copy(src, dst[:2])
    assert (sys.getrefcount(src), sys.getrefcount(dst)) == before


def test_another_thread_runs_during_a_copy():
    src, dst = np.ones((4096, 4096), "u1").T, np.zeros((4096, 4096), "f4")
    seen, interval = threading.Event(), sys.getswitchinterval()

    def work():
        for _ in range(100):
            if seen.is_set():
                return
            restride.copy(src, dst)

    # No thread is made to yield, so this one gets the GIL early only if a copy lets go of it.
    sys.setswitchinterval(1000)
    try:
        (thread := threading.Thread(target=work)).start()
        was_running = thread.is_alive()
        seen.set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert was_running


def large_copy():
    src, dst = numbers(1 << 22, "f4").reshape(2048, -1).T, np.empty((2048, 2048), "f4")
    restride.copy(src, dst)
    return np.array_equal(src, dst)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_can_copy():
    assert large_copy()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(large_copy).get(timeout=60)
