"""The functions without a destination, against NumPy."""

import importlib.metadata

import numpy as np
import pytest

import restride

X = np.arange(24, dtype="i2").reshape(2, 3, 4)[:, ::-1]
RUNS, INDEX = np.array([7, 7, 2, 5, 5, 5], "f4"), np.array([[1, 0], [1, 1]])
WIDTHS = [2, (1, 2), [(1,), (0,), (3,)], [(0, 0), (1, 2), (5, 0)], np.array([[1, 2]])]
CASES = [
    (lambda **o: restride.copy(X, **o), X),
    (lambda **o: restride.contiguous(X, order="F", **o), X),
    (lambda **o: restride.copy_reshaped(X, shape=(4, 6), **o), X.reshape(4, 6)),
    (lambda **o: restride.rearrange(X, "a b c -> c (b a)", **o), X.T.reshape(4, 6)),
    (lambda **o: restride.copy_many([X, RUNS], **o), (X, RUNS)),
    (lambda **o: restride.concat([X, X[:, 1:]], axis=1, **o), np.concatenate([X, X[:, 1:]], 1)),
    (lambda **o: restride.concat([X[0, 0], RUNS], **o), np.concatenate([X[0, 0], RUNS])),
    (lambda **o: restride.split(X, sizes=[1, 0, 3], axis=-1, **o), (*np.split(X, [1, 1], -1),)),
    (lambda **o: restride.split(X, sizes=2, axis=1, **o), (X[:, :2], X[:, 2:])),
    (lambda **o: restride.roll(X, shifts=3, axes=2, **o), np.roll(X, 3, 2)),
    (lambda **o: restride.roll(X, shifts=5, **o), np.roll(X, 5)),
    *((lambda w=w, **o: restride.pad(X, widths=w, **o), np.pad(X, w)) for w in WIDTHS),
    (lambda **o: restride.pad(X, widths=4, mode="reflect", **o), np.pad(X, 4, "reflect")),
    (lambda **o: restride.scan(X, axis=0, **o), X.cumsum(0)),
    (lambda **o: restride.scan(X, op="max", axis=1, **o), np.maximum.accumulate(X, 1)),
    (lambda **o: restride.copy_indexed(X, src_index=INDEX, **o), X[INDEX]),
    (lambda **o: restride.copy_indexed([X, X.T[:2]], src_index=INDEX, **o), (X[INDEX], X.T[INDEX])),
    (lambda **o: restride.copy_indexed(X, src_index=INDEX, src_axes=2, **o), X[0][INDEX]),
    (lambda **o: restride.unique(RUNS, **o), RUNS[[0, 2, 3]]),
    (lambda **o: restride.select_if(RUNS, op="<", value=6, **o), RUNS[2:]),
    (lambda **o: restride.select_if(RUNS, op="<", value=0, **o), RUNS[:0]),
    (lambda **o: restride.select_flagged(RUNS, RUNS, **o), RUNS),
    (lambda **o: restride.select_masked(RUNS, b"\x0c", bit_offset=1, **o), RUNS[1:3]),
    (lambda **o: restride.run_length_decode(RUNS[1:4], np.array([2, 1, 3]), **o), RUNS),
]


@pytest.mark.parametrize(("call", "wanted"), CASES)
@pytest.mark.parametrize("dtype", [None, "f8"])
def test_the_result_is_numpys_in_memory_of_its_own(call, wanted, dtype):
    got = call(dtype=dtype)
    assert isinstance(got, tuple) == isinstance(wanted, tuple)
    for own, other in zip(got, wanted, strict=True) if isinstance(got, tuple) else [(got, wanted)]:
        assert (own.dtype, own.shape, own.tolist()) == (
            dtype or other.dtype,
            other.shape,
            other.tolist(),
        )
        assert own.base is None or own.base.size == own.size


def test_several_results_come_in_the_order_of_their_arguments():
    values = np.arange(6, dtype="u1") * 50
    results = [
        restride.unique_by_key(RUNS, values),
        restride.reduce_by_key(RUNS, values, dtype="i4"),
        restride.run_length_encode(RUNS),
        restride.non_trivial_runs(RUNS),
    ]
    assert [[each.tolist() for each in pair] for pair in results] == [
        [[7, 2, 5], [0, 100, 150]],
        [[7, 2, 5], [50, 100, 600]],
        [[7, 2, 5], [2, 1, 3]],
        [[0, 3], [2, 3]],
    ]


def test_the_order_is_that_of_memory():
    assert restride.contiguous(X, order="F").flags.f_contiguous
    assert restride.contiguous(X.T).flags.c_contiguous


def test_rows_that_a_gather_skips_are_zero():
    words, skipped = np.array(["a", "bc"]), np.zeros(1, int)
    assert restride.copy_indexed(words, src_index=np.array([1, 2]), skipped=skipped)[1] == ""
    assert skipped == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: restride.concat([X, X], 1), r"concat\(parts, axis=1\)"),
        (lambda: restride.split(X, [1, 1]), r"split\(x, sizes="),
        (lambda: restride.split(X, 1), r"split\(x, sizes="),
        (lambda: restride.roll(X, 3, 1), r"roll\(x, shifts="),
        (lambda: restride.pad(X, [(0, 0), (1, 2)]), r"pad\(x, widths="),
        (lambda: restride.scan(X, 0), r"scan\(x, op="),
        (lambda: restride.select_if(RUNS, ">", 3), r"select_if\(x, op="),
        (lambda: restride.copy(X, X.copy(), dtype="f4"), "its own dtype"),
        (lambda: restride.unique(RUNS, count=np.zeros(1, int)), "count needs a destination"),
        (lambda: restride.copy_indexed(X, dst_index=INDEX), "dst_index needs a destination"),
        (lambda: restride.pad(X), "widths is missing"),
    ],
)
def test_a_wrong_call_is_shown_the_right_one(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_the_version_is_the_packages():
    assert restride.__version__ == importlib.metadata.version("restride")


def test_a_buffer_of_several_axes_rolls_in_row_major_order():
    rolled = restride.roll(memoryview(bytes(range(6))).cast("B", (2, 3)), shifts=1)
    assert rolled.tolist() == [[5, 0, 1], [2, 3, 4]]
