"""Every dtype that NumPy has, and buffers."""

import array
import ctypes
import mmap

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from strategies import cuts, seeded, shapes

import restride

PLAIN = st.one_of(
    arrays.nested_dtypes(max_leaves=4),
    st.sampled_from([ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4, "g", "G", "V7"]),
).map(np.dtype)


def noise(count, dtype):
    return np.frombuffer(
        bytearray(np.random.default_rng(count).bytes(count * dtype.itemsize)), dtype
    )


@seeded
@given(st.data(), shapes, PLAIN.filter(lambda dtype: dtype.itemsize > 0))
def test_equal_dtypes_are_copied_as_bytes(data, shape, dtype):
    (src_len, src_of), (dst_len, dst_of) = data.draw(cuts(shape)), data.draw(cuts(shape))
    src, got = noise(src_len, dtype), noise(dst_len + 1, dtype)
    raw = np.dtype((np.void, dtype.itemsize))
    wanted = got.view(raw).copy()
    dst_of(wanted)[...] = src_of(src.view(raw))
    restride.copy(src_of(src), dst_of(got))
    assert got.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("fields", ["b", "c", "d", ["a", "c"], ["d", "a"], []])
def test_a_view_of_some_fields_leaves_the_others(fields):
    inner = np.dtype({"names": ["x"], "formats": ["u1"], "offsets": [1], "itemsize": 3})
    dtype = np.dtype([("a", "u1"), ("b", "f4"), ("c", "i2", 2), ("d", inner, 2)])
    src = noise(12, dtype).reshape(3, 4)
    for copy, as_source in [(restride.copy, np.asarray), (restride.copy_reshaped, np.ravel)]:
        got, wanted = (noise(13, dtype)[1:].reshape(4, 3).T for _ in range(2))
        for name in [fields] if isinstance(fields, str) else fields:
            (wanted[name]["x"] if name == "d" else wanted[name])[...] = (
                src[name]["x"] if name == "d" else src[name]
            )
        copy(as_source(src[fields]), got[fields])
        assert bytes(got.base.data) == bytes(wanted.base.data)


def test_bfloat16_converts():
    src = np.array([1.5, -3, 1e30], ml_dtypes.bfloat16)
    assert np.array_equal(restride.contiguous(src[::-1], "f4"), src[::-1].astype("f4"))
    assert np.array_equal(restride.contiguous(src.astype("f8"), ml_dtypes.bfloat16), src)


@pytest.mark.parametrize(
    ("src", "dst"),
    [
        ("M8[s]", "M8[ns]"),
        ("M8[s]", "i8"),
        ("S4", "U1"),
        ("S3", "S4"),
        ("i1,i1", "i2"),
        ("O", "O"),
        ("O,i1", "O,i1"),
        ("T", "T"),
        (ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz),
    ],
)
def test_other_pairs_and_objects_are_refused(src, dst):
    with pytest.raises(TypeError, match=r"does not convert to|references"):
        restride.copy(np.zeros(3, src), np.zeros(3, dst))


def test_buffers_are_arrays():
    text = bytearray(6)
    restride.copy(memoryview(b"abcdef")[::-1], text)
    assert text == b"fedcba"
    with mmap.mmap(-1, 6) as mapped:
        restride.copy(text, mapped)
        restride.copy(np.array([[65], [66]]), memoryview(mapped).cast("B", (2, 3)))
        assert mapped[:] == b"AAABBB"
    numbers = array.array("d", [0, 0])
    restride.copy((ctypes.c_int16 * 2)(-1, 7), numbers)
    assert numbers.tolist() == [-1, 7]
    restride.copy(b"", bytearray())
    text.extend(b"no export is left")


def test_a_buffer_that_does_not_fit_is_refused():
    with mmap.mmap(-1, 2, access=mmap.ACCESS_READ) as mapped:
        for dst in (b"ab", memoryview(bytearray(2)).toreadonly(), mapped, np.uint8(1)):
            with pytest.raises(ValueError, match="read-only"):
                restride.copy(0, dst)
    for dtype in ("O", ">f4"):
        with pytest.raises(TypeError, match="holds no numbers"):
            restride.copy(memoryview(np.zeros(2, dtype)), np.zeros(2))
    with pytest.raises(TypeError, match=r"numpy\.asarray"):
        restride.contiguous([1, 2])
    with pytest.raises(TypeError, match="format of one letter"):
        restride.contiguous(b"ab", np.float32)


def test_a_buffer_gives_a_new_memoryview():
    assert restride.contiguous(memoryview(b"abcd")[::-2]) == b"db"
    assert restride.contiguous(b"\1\2", "f").tolist() == [1.0, 2.0]
    assert restride.contiguous(b"", "f").tolist() == []
    assert restride.rearrange(b"\0\1\2\3", "(a b) -> b a", a=2).tolist() == [[0, 2], [1, 3]]
