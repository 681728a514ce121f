"""A tensor that is spread over ranks, from one set of boxes to another."""

import contextlib
import operator
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from . import _native
from ._dlpack import CUDA
from ._types import Array, Box


def mesh_boxes(
    shape: Sequence[int], mesh: Sequence[int], placements: Sequence[object]
) -> list[Box]:
    """The box of each rank of a mesh of this shape, whose ranks count in row-major order.

    Each axis of the mesh has a placement: the axis of the tensor that it shards, `None` to
    replicate, or a `Shard` or `Replicate` of PyTorch. Uneven shards are those of its DTensor.

    >>> restride.mesh_boxes((5, 8), (3,), [0])
    [((0, 0), (2, 8)), ((2, 0), (2, 8)), ((4, 0), (1, 8))]
    """
    boxes = _native.mesh_boxes(shape, mesh, [_axis(each, len(shape)) for each in placements])
    return [(tuple(offsets), tuple(extents)) for offsets, extents in boxes]


def _axis(placement: Any, rank: int) -> int | None:
    kind = type(placement).__name__
    if placement is None or kind == "Replicate":
        return None
    if kind != "Shard" and not hasattr(placement, "__index__"):
        raise TypeError(f"a placement must be an axis, None, Shard or Replicate, not {kind}")
    axis = operator.index(placement.dim if kind == "Shard" else placement)
    if not -rank <= axis < rank:
        raise ValueError(f"there is no axis {axis} in an array of {rank} dimensions")
    return axis % rank


class Reshard:
    """One rank's plan to turn the box of a tensor that it holds into the box that it wants.

    A box is `(offsets, shape)`, and each list has one for every rank. Boxes may be uneven or empty,
    and may overlap. Each wanted element is sent once, unless the rank has it, and replicas share
    the sending. An array has the shape of its box, and any strides.

    `pack` and `unpack` go around any all-to-all that takes `send_counts` and `recv_counts`, which
    are in elements. They convert as `copy` does. Ranks whose plans fit have one `fingerprint`.

    >>> rows, columns = (restride.mesh_boxes((2, 4), (2,), [axis]) for axis in (0, 1))
    >>> plan, src = restride.Reshard(rows, columns, rank=0), np.array([[1, 2, 3, 4]])
    >>> plan.pack(src, send := np.empty(sum(plan.send_counts), int))
    >>> plan.send_counts, send.tolist()
    ([0, 2], [3, 4])
    >>> plan.unpack(src, np.array([5, 6]), dst := np.empty((2, 2), int))
    >>> dst.tolist()
    [[1, 2], [5, 6]]
    """

    def __init__(self, src_boxes: Sequence[Box], dst_boxes: Sequence[Box], rank: int) -> None:
        self._plan = _native.Reshard([*map(_pair, src_boxes)], [*map(_pair, dst_boxes)], rank)
        self._rank = rank
        self._checked: set[object] = set()
        self.send_counts, self.recv_counts = self._plan.counts()
        self.fingerprint = self._plan.fingerprint()

    def pack(self, src: Array, send: Array, stream: object = None) -> None:
        """Writes the messages to all ranks, end to end, into an array of one dimension."""
        self._plan.pack(src, send, stream)

    def unpack(self, src: Array, recv: Array, dst: Array, stream: object = None) -> None:
        """Fills `dst` from the messages of all ranks, and from the rank's own part of `src`."""
        self._plan.unpack(src, recv, dst, stream, False)

    def run(self, src: Array, dst: Array, group: Any = None) -> None:
        """Packs, exchanges over a group of `torch.distributed`, and unpacks, on the current stream.

        Every rank of the group must call it. Between two dtypes the wire carries the narrower.
        It allocates all that the rank sends and receives.

        The first call with a group and two dtypes waits for all ranks. It raises on every one of
        them if their plans or dtypes differ, or if the arrays of any are wrong.
        """
        import torch
        import torch.distributed as distributed

        key = (group, *(getattr(each, "dtype", None) for each in (src, dst)))
        if key not in self._checked:
            self._check(src, dst, group)
            self._checked.add(key)
        send, recv = self._buffers(src, dst)
        self.pack(src, send)
        # Bytes suit every back end, whatever the dtype.
        sizes = [[n * send.itemsize for n in it] for it in (self.recv_counts, self.send_counts)]
        as_bytes = recv.view(torch.uint8), send.view(torch.uint8)
        distributed.all_to_all_single(*as_bytes, sizes[0], sizes[1], group=group)
        self.unpack(src, recv, dst)

    def _buffers(self, src: Any, dst: Any) -> tuple[Any, Any]:
        import torch

        src, dst = (it if torch.is_tensor(it) else torch.from_dlpack(it) for it in (src, dst))
        dtype = dst.dtype if dst.itemsize < src.itemsize else src.dtype
        send, recv = (
            dst.new_empty(sum(it), dtype=dtype) for it in (self.send_counts, self.recv_counts)
        )
        return send, recv

    def _check(self, src: Any, dst: Any, group: Any) -> None:
        """Each rank learns of the others' faults before it raises its own."""
        import torch.distributed as distributed

        ranks, fault = distributed.get_world_size(group), None
        try:
            if (given := (distributed.get_rank(group), ranks)) != (
                self._rank,
                len(self.send_counts),
            ):
                planned = f"rank {self._rank} of {len(self.send_counts)}"
                raise ValueError(f"the plan is for {planned}, but this is {given[0]} of {ranks}")
            self._plan.unpack(src, self._buffers(src, dst)[1], dst, None, True)
            own: Any = (self.fingerprint, *(str(it.dtype).split(".")[-1] for it in (src, dst)))
        except Exception as error:
            own, fault = str(error), error
        everyone: list[Any] = [None] * ranks
        # NCCL gathers on the current device, which need not be the arrays'.
        with _on_device_of(dst, src):
            distributed.all_gather_object(everyone, own, group)
        if fault is not None:
            raise fault
        for rank, other in enumerate(everyone):
            if isinstance(other, str):
                raise ValueError(f"the call is wrong on rank {rank}: {other}")
            if other[0] != own[0]:
                raise ValueError(f"rank {rank} has other boxes; make the same plan on every rank")
            if other != own:
                raise TypeError(f"rank {rank} has the dtypes {other[1:]}, and this one {own[1:]}")


def _on_device_of(*arrays: Any) -> AbstractContextManager[object]:
    """Makes the GPU of the first array that is on one the current device of PyTorch."""
    import torch

    for array in arrays:
        with contextlib.suppress(Exception):  # A wrong array is reported to all ranks afterwards.
            kind, ordinal = array.__dlpack_device__()
            if kind == CUDA:
                on_its_gpu: AbstractContextManager[object] = torch.cuda.device(ordinal)
                return on_its_gpu
    return contextlib.nullcontext()


def _pair(box: Box) -> Box:
    offsets, shape = box
    return offsets, shape
