import multiprocessing
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import NUMBERS, cuts, numbers, scattered, seeded, shapes

import restride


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


@seeded
@given(st.data(), shapes, st.sampled_from(NUMBERS), st.sampled_from(["f4", "f8"]))
def test_a_scale_and_an_offset_each_round(data, shape, src_type, dst_type):
    src = scattered(data, numbers(int(np.prod(shape)), src_type).reshape(shape))
    scale, offset = data.draw(st.sampled_from([(0.3, None), (None, -7), (-1 / 255, 0.1)]))
    is_narrow = dst_type == "f4" and (src.itemsize < 4 or src_type == "f4")
    wanted = src.astype("f4" if is_narrow else "f8") * (scale or 1) + (offset or -0.0)
    restride.copy(src, dst := np.ones(shape, dst_type), scale=scale, offset=offset)
    assert dst.tobytes() == wanted.astype(dst_type).tobytes()


@seeded
@given(st.data(), shapes, st.sampled_from([*NUMBERS, "c8", "U3", ">i2"]), st.booleans())
def test_contiguous_makes_a_new_array(data, shape, dtype, converts):
    src = scattered(data, numbers(int(np.prod(shape)), dtype).reshape(shape))
    wanted = np.array(src, "f4" if converts and dtype in NUMBERS else None, order="C")
    got = restride.contiguous(src, wanted.dtype if converts else None)
    assert (got.dtype, got.shape, got.tobytes()) == (wanted.dtype, shape, wanted.tobytes())
    assert got.flags.c_contiguous
    assert not np.shares_memory(got, src)


@seeded
@given(st.data(), shapes, st.sampled_from(NUMBERS), st.booleans())
def test_it_reshapes_converts_and_overlaps(data, shape, dst_type, overlaps):
    other = data.draw(st.permutations(shape).map(tuple))
    (src_len, src_of), (dst_len, dst_of) = data.draw(cuts(shape)), data.draw(cuts(other))
    wanted = numbers(max(src_len, dst_len), dst_type)
    got = wanted.copy()
    src = src_of(got if overlaps else numbers(src_len, "u1"))
    dst_of(wanted)[...] = src.reshape(other)
    restride.copy_reshaped(src, dst_of(got))
    assert got.tobytes() == wanted.tobytes()


def test_an_array_is_copied_onto_itself_only_to_be_scaled():
    array = np.arange(6.0).reshape(2, 1, 3)
    assert "nothing to copy" in restride.explain(array[:, 0][:, None], array)
    restride.copy(array, array)
    restride.copy(array, array, scale=2)
    assert array.ravel().tolist() == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("dtype", [*NUMBERS, "?", "c8", "c16"])
@pytest.mark.parametrize("scalar", [True, 0, 100, 2.5])
def test_scalars_broadcast(scalar, dtype):
    wanted = np.full((2, 3), scalar).astype(dtype)
    for src in (scalar, wanted[0, 0]):
        restride.copy(src, dst := np.ones((2, 3), dtype))
        assert np.array_equal(dst, wanted)


def test_an_int_is_exact_and_must_fit():
    restride.copy(2**64 - 1, dst := np.zeros(2, "u8"))
    assert dst.tolist() == [2**64 - 1] * 2
    for number in (2**64, -1, 2**200):
        with pytest.raises(OverflowError, match="out of the range of u64"):
            restride.copy(number, dst)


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
        (np.ones(3, "c16"), np.zeros(3), None, TypeError, "would lose a part"),
        (np.ma.array([1, 2], mask=[0, 1]), np.zeros(2), None, TypeError, "lose the mask"),
        (np.ones(2), np.ma.array([0, 0], mask=[0, 1]), None, TypeError, "lose the mask"),
        ([1, 2, 3], np.zeros(3), None, TypeError, "list is not an array"),
        (np.ones(3), np.zeros(3), 0, ValueError, "no array is on a GPU"),
        (np.ones(3, "M8[s]"), np.zeros(3), None, BufferError, "does not convert to"),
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
