"""The other operations on the host, and what any function makes of nonsense."""

import contextlib
import doctest
import inspect
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from operations import OPERATIONS, Checks
from strategies import scattered, seeded

import restride

FUNCTIONS = [each for each in vars(restride).values() if inspect.isfunction(each)]


@pytest.mark.parametrize("check", OPERATIONS)
@settings(seeded, max_examples=150)
@given(st.data())
def test_it_matches_numpy(check, data):
    def put(values, is_dense=False):
        return values.copy() if is_dense else scattered(data, values)

    check(Checks(data, put, np.asarray))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_function_has_an_example_that_works(function):
    (example,) = doctest.DocTestFinder().find(function, globs={"np": np, "restride": restride})
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0
    assert results.failed == 0


def test_items_of_any_plain_dtype_are_selected_and_repeated():
    words, dst = np.array(["one", "two", "three"]), np.zeros(4, "U5")
    assert restride.select_flagged(words, np.array([True, False, True]), dst) == 2
    assert restride.run_length_decode(dst[:2].copy(), np.array([1, 3]), dst) == 4
    assert dst.tolist() == ["one", "three", "three", "three"]


@pytest.mark.parametrize(
    "call",
    [
        lambda dst: restride.unique(b"aabcc", dst),
        lambda dst: restride.select_if(b"abzc", dst, "<", ord("z")),
        lambda dst: restride.run_length_encode(b"aabcc", dst, np.zeros(9, int)),
        lambda dst: restride.run_length_decode(b"abc", np.ones(3, int), dst),
    ],
)
def test_an_output_that_is_too_short_raises_with_the_size_needed(call):
    with pytest.raises(ValueError, match="has 3 items, but the output has room for 2"):
        call(dst := bytearray(2))
    assert dst == b"ab"


def test_a_bad_buffer_is_an_error_unless_it_is_counted():
    lists = np.array([[0, 9], [0, 1], [1, 1]])
    with pytest.raises(IndexError, match="skipped"):
        restride.copy_buffers(b"ab", dst := bytearray(2), *lists)
    assert dst == bytes(2)
    restride.copy_buffers(b"ab", dst, *lists[:2, :1], lists[2, :1].astype("i4"))
    assert dst == b"a\0"


def test_masks_and_flags_come_in_any_dtype_that_can_hold_them():
    items, validity = np.arange(3), memoryview(bytes([0b101])).cast("b")
    assert restride.select_masked(items, validity, dst := np.zeros(2, int)) == 2
    assert dst.tolist() == [0, 2]
    flags = np.array([-0.0, 0.5, 2], pytest.importorskip("ml_dtypes").float8_e4m3fn)
    assert restride.select_flagged(items, flags, dst) == 2
    assert dst.tolist() == [1, 2]


@pytest.mark.parametrize(
    "call",
    [
        lambda data, dst: restride.run_length_decode(dst[:1].repeat(len(data)), data, dst),
        lambda data, dst: restride.run_length_encode(data, dst, dst.copy()),
        lambda data, dst: restride.non_trivial_runs(data, dst, dst.copy()),
        lambda data, dst: restride.reduce_by_key(data, data, dst, dst.copy()),
        lambda data, dst: restride.select_flagged(data, data, dst),
        lambda data, dst: restride.unique(data, dst),
        lambda data, dst: restride.copy_indexed(data[:2], dst[: len(data)], src_index=data),
        lambda data, dst: restride.copy_indexed(dst[: len(data)], dst[: len(data)], dst_index=data),
        lambda data, dst: restride.copy_buffers(data, dst, data, data, data),
    ],
)
def test_a_thread_that_changes_an_input_causes_no_panic(call):
    data, is_over = np.zeros(300_000, int), threading.Event()

    def change():
        while not is_over.is_set():
            restride.copy(np.random.default_rng().integers(0, 3, len(data)), data)
            restride.fill(data, 0)

    (other := threading.Thread(target=change)).start()
    try:
        for _ in range(30):
            room = np.zeros(3 * len(data), int)
            with contextlib.suppress(IndexError):
                call(data, room[: 2 * len(data)])
            assert not room[2 * len(data) :].any()
    finally:
        is_over.set()
        other.join()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a, b: restride.scan(a, b, "mean"), ValueError, "one of"),
        (lambda a, b: restride.scan(a, b, initial=0.5), TypeError, "no value of i64"),
        (lambda a, b: restride.scan(a, b, initial=2**63), OverflowError, "out of the range"),
        (lambda a, b: restride.scan(a.view("f8"), b), TypeError, "i64 does not hold every f64"),
        (lambda a, b: restride.scan(a[1:], b), ValueError, "must be the same"),
        (lambda a, b: restride.scan(a, b, axis=-2), ValueError, "no axis -2"),
        (lambda a, b: restride.scan(a, b, keys=a[1:]), ValueError, "does not broadcast"),
        (lambda a, b: restride.scan(b[::-1], b), ValueError, "share memory"),
        (lambda a, b: restride.scan(a.view("?"), b.view("?")), TypeError, "not defined for bool"),
        (lambda a, b: restride.unique(a.reshape(2, 2), b), ValueError, "one dimension"),
        (lambda a, b: restride.unique(a, b, count=np.zeros(1)), TypeError, "64-bit integers"),
        (lambda a, b: restride.unique(a, b, count=np.zeros(2, "i8")), ValueError, "one element"),
        (lambda a, b: restride.select_masked(a, a > 0, b), TypeError, "use select_flagged"),
        (lambda a, b: restride.run_length_decode(a, a.view("f8"), b), TypeError, "integers"),
        (lambda a, b: restride.run_length_decode(a[:2], np.int32([1, -1]), b), ValueError, "run 1"),
        (lambda a, b: restride.copy_reshaped(a[1:], b), ValueError, "counts differ"),
    ],
)
def test_a_refusal_writes_nothing(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones(4, "i8"), dst := np.zeros(4, "i8"))
    assert not dst.any()


ARRAYS = st.builds(
    lambda dtype, shape: np.ones(shape, dtype),
    st.sampled_from(["i8", "i8", "i8", "i4", "u1", "f4", "?", "c8", "S2", "V0", "i1,f8", "O"]),
    st.sampled_from([4, 4, 4, 1, 0, (), (2, 2), (0, 3)]),
)
NONSENSE = st.one_of(
    *[ARRAYS] * 6,
    st.sampled_from(
        [None, "sum", "<", "a -> a", "\ud800", -1, 1, 2**70, 0.5, np.nan, 1j, b"ab", []]
    ),
)


@pytest.mark.parametrize("function", FUNCTIONS)
@settings(seeded, max_examples=300)
@given(st.data())
def test_any_arguments_give_a_result_or_an_ordinary_exception(function, data):
    arguments = {
        name: data.draw(NONSENSE)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "extents"
        and (parameter.default is parameter.empty or data.draw(st.integers(0, 3)) == 0)
    }
    arrays = [each for each in arguments.values() if isinstance(each, np.ndarray)]
    before = [each.tobytes() for each in arrays]
    try:
        function(**arguments)
    except (TypeError, ValueError, OverflowError, IndexError) as error:
        if "the output has room for" in str(error):
            return
        assert [each.tobytes() for each in arrays] == before


def test_complex_numbers_scan():
    items = np.array([1 + 2j, 3j, -1], np.complex64)
    restride.scan(items, products := np.empty(3, np.complex128), "product", initial=2j)
    assert products.tolist() == (2j * items.cumprod()).tolist()
