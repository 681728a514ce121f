"""One of four processes that reshard: `python ranks.py mpi`, `gloo` or `nccl`.

A failure of any is a status other than 0. test_reshard.py starts them.
"""

import datetime
import os
import sys

import numpy as np
import pytest

import restride

SHAPE = (37, 22, 3)
WHOLE = np.random.default_rng(0).normal(size=SHAPE).astype("f4")
NOTHING = ((0, 0, 0), (0, 0, 0))
# A mesh, with the placements before and after.
MESHES = [
    ((4,), [0], [1]),
    ((4,), [2], [0]),
    ((2, 2), [None, 0], [1, None]),
    ((2, 2), [0, 0], [None, None]),
    ((2, 2), [1, 0], [0, 1]),
]


def boxes(mesh, placements):
    return restride.mesh_boxes(SHAPE, mesh, placements)


def with_halo(box):
    starts = [max(0, start - 2) for start in box[0]]
    ends = [min(whole, start + n + 2) for whole, start, n in zip(SHAPE, *box, strict=True)]
    return starts, [end - start for start, end in zip(starts, ends, strict=True)]


GRID = boxes((2, 2), [0, 1])
JOBS = [
    *((boxes(mesh, before), boxes(mesh, after)) for mesh, before, after in MESHES),
    (boxes((4,), [0]), [*boxes((2,), [1]), NOTHING, NOTHING]),
    (GRID, [*map(with_halo, GRID)]),
]


def part(whole, box):
    return whole[tuple(slice(start, start + n) for start, n in zip(*box, strict=True))]


def over_mpi():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    for before, after in JOBS:
        plan = restride.Reshard(before, after, world.rank)
        src, wanted = part(WHOLE, before[world.rank]), part(WHOLE, after[world.rank])
        send, recv = (np.empty(sum(it), "f4") for it in (plan.send_counts, plan.recv_counts))
        plan.pack(src, send)
        world.Alltoallv([send, plan.send_counts], [recv, plan.recv_counts])
        plan.unpack(src, recv, dst := np.empty(wanted.shape, "f8", order="F"))
        assert np.array_equal(dst, wanted)


def over_torch(backend):
    import torch
    import torch.distributed as distributed
    from torch.distributed.tensor import DeviceMesh, DTensor, Replicate, Shard

    rank, device = int(os.environ["RANK"]), "cuda" if backend == "nccl" else "cpu"
    store, timeout = f"file://{os.environ['STORE']}", datetime.timedelta(seconds=100)
    distributed.init_process_group(backend, store, timeout, world_size=4, rank=rank)
    types = [(torch.float32,) * 2, (torch.bfloat16, torch.float8_e4m3fn), (torch.half, torch.float)]
    for before, after in JOBS:
        plan = restride.Reshard(before, after, rank)
        for src_type, dst_type in types:
            whole = torch.from_numpy(WHOLE).to(device, src_type)
            wanted = part(whole, after[rank]).to(dst_type)
            plan.run(part(whole, before[rank]), dst := torch.empty_like(wanted))
            assert torch.equal(dst.float(), wanted.float())

    whole = torch.from_numpy(WHOLE).to(device)
    for shape, *sides in MESHES:
        mesh = DeviceMesh(device, torch.arange(4).reshape(shape))
        before, after = (
            [Replicate() if it is None else Shard(it) for it in side] for side in sides
        )
        held = DTensor.from_local(whole, mesh, [Replicate()] * len(shape)).redistribute(
            mesh, before
        )
        wanted = held.redistribute(mesh, after).to_local()
        plan = restride.Reshard(boxes(shape, before), boxes(shape, after), rank)
        plan.run(held.to_local(), dst := torch.empty_like(wanted))
        assert torch.equal(dst, wanted)

    # The ghost cells of a grid, around its own inside.
    before, after = JOBS[-1]
    padded = torch.zeros_like(part(whole, after[rank]))
    inside = part(padded, (np.subtract(before[rank][0], after[rank][0]), before[rank][1]))
    inside.copy_(part(whole, before[rank]))
    restride.Reshard(before, after, rank).run(inside, padded)
    assert torch.equal(padded, part(whole, after[rank]))

    # One rank is at fault, and all raise.
    src, dst, is_odd = part(whole, before[rank]), torch.zeros_like(padded), rank == 2
    with pytest.raises(ValueError, match="other boxes"):
        restride.Reshard(before, [NOTHING, *after[1:]] if is_odd else after, rank).run(src, dst)
    with pytest.raises(TypeError, match="dtypes"):
        restride.Reshard(before, after, rank).run(src.double() if is_odd else src, dst)
    with pytest.raises(ValueError, match="must be the same"):
        restride.Reshard(before, after, rank).run(src, dst[1:] if is_odd else dst)
    assert not dst.any()
    distributed.destroy_process_group()


if __name__ == "__main__":
    over_mpi() if sys.argv[1] == "mpi" else over_torch(sys.argv[1])
