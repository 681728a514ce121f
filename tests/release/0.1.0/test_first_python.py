"""A program written against the release eb05bfa. It is frozen: mend the library, not this file."""

import numpy as np
import pytest

import restride


def test_copy_and_explain():
    src: restride.SupportsDLPack = np.arange(6, dtype="u1").reshape(2, 3).T
    dst = np.zeros((3, 2), "f4")
    assert isinstance(restride.explain(src=src, dst=dst), str)
    assert not dst.any()
    assert restride.copy(src=src, dst=dst, stream=None) is None
    assert dst.tolist() == [[0, 3], [1, 4], [2, 5]]
    restride.copy(dst[::-1], dst, None)
    assert dst.tolist() == [[2, 5], [1, 4], [0, 3]]
    restride.copy(np.array([True, False]), dst)
    assert dst.tolist() == [[1, 0]] * 3


def test_the_types_of_exceptions():
    for src, dst, stream, error in [
        (np.ones(4), np.zeros(3), None, ValueError),
        (np.ones(3), np.broadcast_to(0.0, 3), None, ValueError),
        (np.ones(3), np.zeros(3), 0, ValueError),
        (np.ones(3, "c16"), np.zeros(3), None, TypeError),
        (object(), np.zeros(3), None, TypeError),
    ]:
        with pytest.raises(error):
            restride.copy(src, dst, stream)
