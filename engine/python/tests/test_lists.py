"""What is particular to lists on the host. `operations.py` compares them with NumPy."""

import numpy as np
import pytest

import restride


def test_an_error_names_its_piece_and_nothing_is_written():
    good, dst = np.ones(2), np.zeros((3, 2))
    frozen = np.broadcast_to(np.zeros(2), 2)
    for kind, message, srcs, dsts in [
        (ValueError, "piece 1: shape .3. does not broadcast", [good, np.ones(3)], dst[:2]),
        (TypeError, "piece 2: c128 does not convert", [good, good, good * 1j], dst),
        (TypeError, "piece 1: <U1 does not convert to f64", [good, np.array(["a", "b"])], dst[:2]),
        (ValueError, "piece 1: the destination is read-only", [good, good], [dst[0], frozen]),
        (ValueError, "piece 0 shares .* destination of piece 1", [good[:1]] * 2, [dst, dst[1]]),
        (ValueError, "piece 0 shares .* source of piece 1", [good, dst[0]], dst[:2]),
        (ValueError, "1 sources but 3 destinations", [good], dst),
    ]:
        with pytest.raises(kind, match=message):
            restride.copy_many(srcs, dsts)
    assert not dst.any()


def test_pieces_may_interleave_and_each_may_overlap_itself():
    pixels = np.arange(12).reshape(4, 3)
    wanted = np.stack([pixels[::-1, 0], pixels[:, 1], np.full(4, 7)], 1)
    restride.copy_many([pixels[::-1, 0], pixels[:, 1], np.array(7.5)], pixels.T)
    assert pixels.tolist() == wanted.tolist()


def test_a_source_that_is_in_its_place_stays_there():
    cache = np.arange(6.0).reshape(2, 3)
    restride.concat([cache[:, :2], np.full((2, 1), 9)], cache, 1)
    restride.pad(cache[:, 1:2], grid := cache[:, :2], [0, 1], "edge")
    assert (grid.tolist(), cache[:, 2].tolist()) == ([[1, 1], [4, 4]], [9, 9])


def test_nothing_is_fine():
    restride.copy_many([], [])
    restride.concat([], np.empty((0, 3)))
    restride.split(np.empty((3, 0)), [], 1)
    restride.roll(empty := np.lib.stride_tricks.as_strided(np.ones(1), (5, 0), (0, 0)), empty, 1, 0)
    restride.pad(np.empty((0, 2)), dst := np.ones((1, 2)), 0, value=4)
    assert dst.tolist() == [[4, 4]]


@pytest.mark.parametrize("dtype", ["U3", "M8[s]", ">f4", "c16", "i2,u1"])
def test_any_plain_dtype_is_padded_and_filled(dtype):
    src = np.arange(1, 4).astype(dtype)
    restride.pad(src, dst := np.empty(6, dtype), 1)
    assert dst.tobytes() == bytes(src.itemsize) + src.tobytes() + bytes(2 * src.itemsize)
    scalar = np.str_("abc") if dtype == "U3" else src[1]
    restride.fill(dst[::2], scalar)
    assert (dst[::2] == scalar).all()


def test_one_shift_or_one_axis_serves_all():
    src, dst = np.arange(12).reshape(3, 4), np.empty((3, 4))
    for shifts, axes in [(1, (0, -1)), ((1, 2), 1), (np.int8(-5), np.int64(0))]:
        restride.roll(src, dst, shifts, axes)
        assert dst.tolist() == np.roll(src, shifts, axes).tolist()


@pytest.mark.parametrize(
    ("kind", "message", "call"),
    [
        (ValueError, "no axis -2", lambda a, b: restride.concat([a], b, -2)),
        (ValueError, "add up to 3", lambda a, b: restride.concat([a], b)),
        (ValueError, "negative", lambda a, b: restride.pad(a, b, -1)),
        (ValueError, "does not fit", lambda a, b: restride.pad(a, b, 2)),
        (ValueError, "mode must be", lambda a, b: restride.pad(a, b, 1, "circular")),
        (TypeError, "must be a number", lambda a, b: restride.pad(a, b, 1, value=a)),
        (OverflowError, "range of u8", lambda a, b: restride.pad(a, b, 1, value=256)),
        (OverflowError, "range of u8", lambda a, b: restride.fill(b, -1)),
        (ValueError, "2 shifts but 3", lambda a, b: restride.roll(b, b, (1, 2), (0, 0, 0))),
    ],
)
def test_bad_arguments_are_refused(kind, message, call):
    with pytest.raises(kind, match=message):
        call(np.ones(3, "u1"), dst := np.zeros(4, "u1"))
    assert not dst.any()


def test_the_field_of_a_packed_record_is_a_piece_like_any_other():
    src, dst = np.zeros((2, 3), "u1,f8")
    src["f1"], dst["f0"] = [1, 2, 3], 9
    restride.copy_many([src["f1"]], [dst["f1"]])
    assert dst.tolist() == [(9, 1), (9, 2), (9, 3)]
    restride.concat([src["f1"][1:], src["f1"][:1]], dst["f1"])
    assert dst.tolist() == [(9, 2), (9, 3), (9, 1)]


def test_pieces_that_look_alike_keep_their_own_dtypes_strides_and_rights():
    whole = np.arange(12, dtype="i4").reshape(3, 4)
    swapped, frozen = whole.astype(">i4"), np.zeros((2, 2), "i4")
    srcs = [whole[:2, :2], whole[1:, 2:], whole[:2, 2:].T, whole.astype("f4")[:2, :2]]
    srcs += [whole[:2, :2], swapped[:2, :2], swapped[1:, :2], whole[::-2, :2], whole[::-2, 2:]]
    assert restride.concat(srcs, dtype="i4").tolist() == np.concatenate(srcs).tolist()
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="piece 1: the destination is read-only"):
        restride.split(np.ones((4, 2), "i4"), [first := np.zeros((2, 2), "i4"), frozen])
    assert not first.any()


def test_small_pieces_that_meet_their_whole_are_refused():
    whole = np.arange(6)
    with pytest.raises(ValueError, match="shares memory"):
        restride.concat([whole[3:], whole[:3]], whole)
    with pytest.raises(ValueError, match="shares memory"):
        restride.split(whole, [whole[3:], whole[:3]])
    assert whole.tolist() == [0, 1, 2, 3, 4, 5]
