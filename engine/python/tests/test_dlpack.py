"""What other libraries than NumPy may export."""

import numpy as np
import pytest
from producer import IS_COPIED, IS_PADDED, Array, Immutable

import restride

FLOAT4 = {"code": 17, "bits": 4}


def test_a_destination_must_be_one_that_its_library_would_write():
    dst = np.zeros(3)
    with pytest.raises(ValueError, match="read-only: a Immutable is immutable"):
        restride.copy(np.ones(3), Immutable(dst))
    with pytest.raises(BufferError, match="only a copy"):
        restride.copy(np.ones(3), Array(dst, flags=IS_COPIED))
    assert not dst.any()
    restride.copy(Immutable(np.ones(3), flags=IS_COPIED), Array(dst))
    assert dst.all()


@pytest.mark.parametrize(("lanes", "storage"), [(1, "u1"), (2, "u2"), (4, "u4")])
def test_padded_lanes_take_a_byte_each(lanes, storage):
    src, dst = np.arange(1, 1 + 6 * lanes, dtype="u1").view(storage), np.zeros(6, storage)
    padded = {**FLOAT4, "lanes": lanes, "flags": IS_PADDED}
    restride.copy(Array(src[::-1], **padded), Array(dst, **padded))
    assert dst.tolist() == src[::-1].tolist()


def test_padded_and_packed_lanes_are_different_dtypes():
    padded = Array(np.ones(6, "u2"), **FLOAT4, lanes=2, flags=IS_PADDED)
    with pytest.raises(TypeError, match="does not convert to"):
        restride.copy(padded, Array(np.zeros(6, "u1"), **FLOAT4, lanes=2))


def test_an_array_without_memory_is_refused():
    with pytest.raises((BufferError, ValueError), match=r"memory|null"):
        restride.copy(Array(np.ones(3), data=0), np.zeros(3))
