"""What is particular to indexed copies on the host. `operations.py` compares them with NumPy."""

import numpy as np
import pytest

import restride


def test_blocks_are_forked_within_each_cache():
    layers, [src, dst] = np.arange(24).reshape(2, 4, 3), np.array([[0, 0, 1], [2, 3, 1]])
    wanted = layers[:, [0, 1, 0, 0]]
    restride.copy_indexed([*layers], [*layers], src_index=src, dst_index=dst)
    assert layers.tolist() == wanted.tolist()


def test_any_axis_is_indexed_by_a_slice_of_a_table():
    matrix, table = np.arange(12.0).reshape(3, 4), np.array([[3, 9], [0, 9], [3, 9]], "u4")
    restride.copy_indexed(matrix.T, (dst := np.empty((3, 3), "f2")).T, src_index=table[:, 0])
    assert dst.tolist() == matrix[:, [3, 0, 3]].tolist()


def test_each_source_may_have_factors_of_its_own():
    dsts, index = np.zeros((2, 3)), np.array([2, 0])
    divisors = [2, np.array([4.0, 8.0])]
    restride.copy_indexed([np.ones(2)] * 2, [*dsts], dst_index=index, scale=8, divisor=divisors)
    assert dsts.tolist() == [[4, 0, 4], [1, 0, 2]]


def test_without_an_index_it_is_a_copy():
    skipped = np.ones(1, "i8")
    restride.copy_indexed(np.arange(2), dst := np.zeros((2, 2)), max_sms=4, skipped=skipped)
    assert (dst.tolist(), skipped.tolist()) == ([[0, 1], [0, 1]], [0])


@pytest.mark.parametrize(
    ("kind", "message", "options"),
    [
        (IndexError, "entry 4, but there are 4 rows", {"dst_index": np.array([0, 1, 2, 4])}),
        (IndexError, "entry -1, .* skip_negative", {"src_index": np.array([0, 1, 2, -1])}),
        (TypeError, "integers of 32 or 64 bits", {"src_index": np.zeros(4, bool)}),
        (ValueError, "must start with", {"src_index": np.arange(3)}),
        (ValueError, "src_axes must be at least 1", {"src_index": np.arange(4), "src_axes": 0}),
        (ValueError, "spans 3 axes", {"dst_index": np.arange(4), "dst_axes": 3}),
        (ValueError, "max_sms must be at least 1", {"max_sms": -1}),
        (ValueError, "scale is a list of 2", {"scale": [1, 2]}),
        (ValueError, "scale has shape", {"src_index": np.arange(4), "scale": np.ones(3)}),
    ],
)
def test_bad_arguments_are_refused(kind, message, options):
    with pytest.raises(kind, match=message):
        restride.copy_indexed(np.ones((4, 2)), dst := np.zeros((4, 2)), **options)
    assert not dst.any()


def test_a_destination_may_meet_only_the_same_view_as_its_source():
    cache, index = np.zeros((4, 4), int), np.arange(4)
    for src, options in [(cache.T, {}), (cache, {"scale": 2})]:
        with pytest.raises(ValueError, match="within one array"):
            restride.copy_indexed(src, cache, src_index=index, **options)
    with pytest.raises(ValueError, match="keep indices and factors apart"):
        restride.copy_indexed(np.ones((4, 4), int), cache, src_index=cache[0])
    assert not cache.any()


def test_beams_are_reordered_and_the_last_entry_wins():
    restride.copy_indexed(beams := np.arange(4), beams, src_index=np.array([1, 0, 0, 2]))
    rows, places = np.arange(11, 16), np.array([0, 1, 1, 0, 2])
    restride.copy_indexed(rows, dst := np.zeros(3, int), dst_index=places)
    assert (beams.tolist(), dst.tolist()) == ([1, 0, 0, 2], [14, 13, 15])


@pytest.mark.parametrize(("skip_negative", "bad"), [(False, 2), (True, 1)])
def test_padding_is_not_counted_as_bad(skip_negative, bad):
    dst, skipped, index = np.zeros(3, int), np.zeros(1, int), np.array([1, -1, 2])
    options = {"skip_negative": skip_negative, "skipped": skipped}
    restride.copy_indexed(np.array([7, 8]), dst, src_index=index, **options)
    assert (dst.tolist(), skipped.tolist()) == ([8, 0, 0], [bad])
