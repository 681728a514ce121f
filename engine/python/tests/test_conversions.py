"""fp8, complex numbers, byte orders and factors, against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import NUMBERS, numbers, scattered, seeded, shapes

import restride

FP8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_value(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(256**size, dtype=f"u{size}").view(dtype)


def assert_same(got, wanted):
    """All NaNs count as one."""
    is_number = ~np.isnan(wanted)
    assert np.array_equal(~np.isnan(got), is_number)
    assert got[is_number].tobytes() == wanted[is_number].tobytes()


@pytest.mark.parametrize("dst_type", FP8)
@pytest.mark.parametrize("src_type", ["u1", "i1", "u2", "i2", "f2", ml_dtypes.bfloat16, *FP8])
def test_every_narrow_number_becomes_the_fp8_of_ml_dtypes(src_type, dst_type):
    src, largest = every_value(src_type), float(ml_dtypes.finfo(dst_type).max)
    exact, dst = src.astype("f4"), np.empty(src.shape, dst_type)
    restride.copy(src, dst, saturate=False)
    assert_same(dst, exact.astype(dst_type))
    restride.copy(src, dst, scale=1)
    stays = np.isinf(exact) & (dst_type == ml_dtypes.float8_e5m2)
    assert_same(dst, np.where(stays, exact, exact.clip(-largest, largest)).astype(dst_type))


@pytest.mark.parametrize("src_type", FP8)
@pytest.mark.parametrize("dst_type", ["f2", ml_dtypes.bfloat16, "f4", "f8", "c8", "c16"])
def test_every_fp8_widens_exactly(src_type, dst_type):
    src = every_value(src_type)
    assert_same(restride.contiguous(src, dst_type), src.astype("f4").astype(dst_type))


def test_what_is_too_large_for_e4m3():
    src, dst = np.array([464, 470, -np.inf], "f4"), np.empty(3, ml_dtypes.float8_e4m3fn)
    restride.copy(src, dst)
    assert dst.tolist() == [448, 448, -448]
    restride.copy(src, dst, saturate=False)
    assert dst.view("u1").tolist() == [0x7E, 0x7F, 0xFF]
    restride.copy(470, dst, saturate=False)
    assert np.isnan(dst).all()


@seeded
@given(st.data(), shapes, st.sampled_from(["u1", "i2", "f2", "f4"]), st.sampled_from(["f2", "f4"]))
def test_factors_broadcast(data, shape, src_type, dst_type):
    def factor():
        own = [n if data.draw(st.booleans()) else 1 for n in shape][data.draw(st.integers(0, 2)) :]
        values = np.random.default_rng(len(own)).uniform(0.1, 9, own)
        array = scattered(data, values.astype(data.draw(st.sampled_from(["f2", "f4", ">f8"]))))
        return data.draw(st.sampled_from([None, 0.3, np.float32(7), array, array]))

    src = scattered(data, numbers(int(np.prod(shape)), src_type).reshape(shape))
    scale, offset, divisor = factor(), factor(), factor()
    wanted = src.astype("f4")
    for step, value in [(np.multiply, scale), (np.add, offset), (np.divide, divisor)]:
        wanted = wanted if value is None else step(wanted, np.asarray(value, "f4"))
    dst = scattered(data, np.ones(shape, dst_type))
    restride.copy(src, dst, scale=scale, offset=offset, divisor=divisor)
    assert dst.tobytes() == wanted.astype(dst_type).tobytes()


@pytest.mark.parametrize("src_type", [*NUMBERS, "c8", "c16"])
@pytest.mark.parametrize("dst_type", ["c8", ">c8", ">c16"])
def test_any_address_and_either_byte_order(src_type, dst_type):
    def packed(values):
        field = np.zeros(9, [("pad", "u1"), ("value", values.dtype)])["value"]
        field[...] = values
        return field

    def shifted(values):
        return np.frombuffer(bytearray(b"." + values.tobytes()), values.dtype, offset=1)

    values = numbers(9, src_type) * (1 + 2j if src_type[0] == "c" else 1)
    for order in "<>":
        for place in (packed, shifted):
            dst = place(np.ones(9, dst_type))
            restride.copy(place(values.astype(values.dtype.newbyteorder(order))), dst)
            assert np.array_equal(dst, values.astype(dst_type))


def test_a_change_of_byte_order_keeps_every_bit():
    src = every_value("f2")
    assert restride.contiguous(src, ">f2").tobytes() == src.byteswap().tobytes()
    restride.copy(2**62 + 1, dst := np.zeros(2, ">i8"))
    assert dst.tolist() == [2**62 + 1] * 2


def test_the_offset_of_a_complex_number_is_real():
    restride.copy(np.array([1 + 2j]), dst := np.zeros(1, "c8"), scale=3, offset=1, divisor=2)
    assert dst.tolist() == [2 + 3j]
    assert restride.contiguous(np.array([0, 1j, 1]), "?").tolist() == [False, True, True]


@pytest.mark.parametrize("name", ["scale", "offset", "divisor"])
def test_a_bad_factor_is_named_and_nothing_is_written(name):
    dst = np.zeros((2, 3))
    for factor, error, message in [
        (np.ones(2), ValueError, "has shape .2., which does not broadcast"),
        (np.ones((1, 2, 3)), ValueError, "has shape"),
        (dst[1], ValueError, "may share memory with the destination"),
        (1j, TypeError, "must be a real number"),
        (np.complex64(1j), TypeError, "must be a real number"),
        (np.ones(3, "c8"), TypeError, "is c64"),
        (np.ones(3, "S1"), TypeError, "must be a real number"),
    ]:
        with pytest.raises(error, match=f"the {name} {message}"):
            restride.copy(np.ones((2, 3)), dst, **{name: factor})
    assert not dst.any()


def test_a_factor_may_be_a_part_of_the_source():
    src = np.array([[2.0, 4.0], [5.0, 20.0]])
    restride.copy(src, dst := np.zeros((2, 2)), divisor=src[:, :1])
    assert dst.tolist() == [[1, 2], [1, 4]]
    assert "over a view of f64" in restride.explain(src, dst, divisor=src[:, :1])


def test_with_a_factor_an_integer_is_the_nearest():
    numbers, dst = np.array([0.6, 1.5, 2.5, -0.6, 127.6], "f4"), np.zeros(5, "i1")
    restride.copy(numbers, dst, divisor=1)
    assert dst.tolist() == [1, 2, 2, -1, 127]
    restride.copy(numbers, dst)
    assert dst.tolist() == [0, 1, 2, 0, 127]


def test_infinity_stays_in_e5m2():
    dst = np.zeros((3, 3), pytest.importorskip("ml_dtypes").float8_e5m2)
    restride.copy(np.array([np.inf, -np.inf, 1e9]), dst[0])
    restride.fill(dst[1], np.inf)
    restride.pad(dst[0, 2:], dst[2], 1, value=-np.inf)
    wanted = [[np.inf, -np.inf, 57344], [np.inf] * 3, [-np.inf, 57344, -np.inf]]
    assert dst.astype(float).tolist() == wanted


@pytest.mark.parametrize("options", [{}, {"saturate": False}, {"scale": 1}, {"offset": 0}])
@pytest.mark.parametrize("kind", [int, np.int64, np.uint64])
def test_a_scalar_arrives_exactly(options, kind):
    restride.copy(kind(2**60 + 1), dst := np.zeros(1, "i8"), **options)
    assert dst.tolist() == [2**60 + 1]


@pytest.mark.parametrize("value", [300, -1, np.int16(300)])
@pytest.mark.parametrize("saturate", [False, True])
def test_an_integer_that_does_not_fit_is_refused(value, saturate):
    with pytest.raises(OverflowError):
        restride.copy(value, np.zeros(1, "u1"), saturate=saturate)


@pytest.mark.parametrize("kind", [int, np.int64, np.array])
def test_long_integers_are_offset_exactly(kind):
    times, dst = np.array([1700000000123456789]), np.zeros(1, "i8")
    restride.copy(times, dst, offset=kind(-1700000000000000001))
    assert dst.tolist() == [123456788]
