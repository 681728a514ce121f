"""Resharding, in one process and in four."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import restride

RANKS = Path(__file__).with_name("ranks.py")
ROWS, COLUMNS = (restride.mesh_boxes((4, 6), (2,), [axis]) for axis in (0, -1))


def test_four_processes_over_mpi():
    pytest.importorskip("mpi4py")
    # Under mpi4py's runner a failure of one ends them all.
    command = [Path(sys.executable).with_name("mpiexec"), "-n", "4", sys.executable, "-m", "mpi4py"]
    assert subprocess.run([*command, RANKS, "mpi"], timeout=200).returncode == 0


@pytest.mark.parametrize("backend", ["gloo", "nccl"])
def test_four_processes_over_torch(backend, tmp_path):
    if not pytest.importorskip("torch").cuda.is_available() and backend == "nccl":
        pytest.skip("needs a GPU")

    def start(rank):
        own = {"RANK": str(rank), "STORE": str(tmp_path / "store"), "GLOO_SOCKET_IFNAME": "lo"}
        # NCCL lets ranks share a GPU if it takes them for different machines.
        own |= {"NCCL_HOSTID": str(rank), "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
        return subprocess.Popen([sys.executable, RANKS, backend], env=os.environ | own)

    processes = [start(rank) for rank in range(4)]
    assert [process.wait() for process in processes] == [0] * 4


def test_boxes_may_be_lists_or_arrays():
    plan = restride.Reshard(np.array(ROWS), [[list(it) for it in box] for box in COLUMNS], 1)
    assert (plan.send_counts, plan.recv_counts) == ([6, 0], [6, 0])
    assert plan.fingerprint == restride.Reshard(ROWS, COLUMNS, 0).fingerprint
    assert plan.fingerprint != restride.Reshard(COLUMNS, ROWS, 0).fingerprint


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: restride.Reshard(ROWS, COLUMNS, 2), ValueError, "this is rank 2"),
        (lambda: restride.Reshard(ROWS, COLUMNS[:1], 0), ValueError, "1 after"),
        (lambda: restride.Reshard([], [], 0), ValueError, "0 ranks"),
        (
            lambda: restride.Reshard(ROWS[:1] * 2, COLUMNS, 0),
            ValueError,
            r"\[2..4, 0..3\], which no",
        ),
        (lambda: restride.Reshard([((-1,), (2,))], [((0,), (1,))], 0), ValueError, "negative"),
        (lambda: restride.mesh_boxes((4,), (2,), [1]), ValueError, "no axis 1"),
        (lambda: restride.mesh_boxes((4,), (2, 2), [0]), ValueError, "1 placements for 2"),
        (lambda: restride.mesh_boxes((4,), (2**40,), [0]), ValueError, "must be from 1 to"),
        (lambda: restride.mesh_boxes((4,), (2,), ["rows"]), TypeError, "a placement must be"),
    ],
)
def test_bad_boxes_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_bad_arrays_are_refused_with_nothing_written():
    plan, src, dst = restride.Reshard(ROWS, COLUMNS, 0), np.ones((2, 6)), np.zeros((4, 3))
    with pytest.raises(ValueError, match="needs a buffer of 6"):
        plan.unpack(src, np.ones(5), dst)
    with pytest.raises(ValueError, match="must be the same"):
        plan.unpack(src.T, np.ones(6), dst)
    with pytest.raises(ValueError, match="one dimension"):
        plan.pack(src, dst)
    assert not dst.any()
