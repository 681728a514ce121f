"""The Python program of the guide of release 0.2.0, for `torchrun`. It is frozen."""

import torch
import torch.distributed as distributed

import restride

distributed.init_process_group("gloo")
rank, ranks = distributed.get_rank(), distributed.get_world_size()
rows, columns = (restride.mesh_boxes((4096, 1024), [ranks], [axis]) for axis in (0, 1))
src, dst = torch.full(rows[rank][1], float(rank)), torch.empty(columns[rank][1])
restride.Reshard(rows, columns, rank).run(src, dst)
assert dst[-1, 0] == ranks - 1
distributed.destroy_process_group()
