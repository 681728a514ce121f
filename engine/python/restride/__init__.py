"""Copies between any two strided arrays at the speed of memcpy, on NVIDIA GPUs and CPUs.

Every function takes arrays of NumPy, PyTorch and CuPy, anything else that exports DLPack, and
buffers such as `bytes`. Sources come first, and then destinations.

If the destination is left out, the function returns a new array of the source's library, on its
device, and optionally of another `dtype`. The later arguments are then keywords. A new tensor has
PyTorch's gradients. For a buffer the result is a `memoryview`, and `dtype` a format of `struct`.
JAX lets nobody write its arrays, so it has no such results.

On a GPU a call is queued on the current stream of the arrays' library, or after that stream's work
on `stream`: a stream of PyTorch or CuPy, or a handle. If an array is on the host, the call waits.

A call raises TypeError for dtypes that do not fit or an array with a mask or a unit, ValueError for
shapes that do not or a read-only destination, IndexError for a bad entry of an index, BufferError
for an array that cannot be exported, and RuntimeError if CUDA fails. It has then written nothing,
unless the error came from a count: see `unique` and `copy_buffers`.
"""

import os

from . import _backend, _native
from ._batches import copy_buffers
from ._copies import contiguous, copy, copy_reshaped, explain, rearrange
from ._indexed import copy_indexed
from ._lists import concat, copy_many, fill, pad, roll, split
from ._packed import Packed, packed
from ._quantize import abs_max, dequantize, quantize
from ._reshard import Reshard, mesh_boxes
from ._routing import from_padded, gather_sum, group_by, to_padded
from ._runs import non_trivial_runs, run_length_decode, run_length_encode
from ._scans import reduce_by_key, scan
from ._sequences import nonzero, select_flagged, select_if, select_masked, unique, unique_by_key
from ._types import Array, Box, SupportsDLPack

__all__ = [
    "Array",
    "Box",
    "Packed",
    "Reshard",
    "SupportsDLPack",
    "abs_max",
    "concat",
    "contiguous",
    "copy",
    "copy_buffers",
    "copy_indexed",
    "copy_many",
    "copy_reshaped",
    "dequantize",
    "explain",
    "fill",
    "from_padded",
    "gather_sum",
    "group_by",
    "mesh_boxes",
    "non_trivial_runs",
    "nonzero",
    "packed",
    "pad",
    "quantize",
    "rearrange",
    "reduce_by_key",
    "roll",
    "run_length_decode",
    "run_length_encode",
    "scan",
    "select_flagged",
    "select_if",
    "select_masked",
    "split",
    "to_padded",
    "unique",
    "unique_by_key",
]

__version__: str = _native.VERSION

_backend.follow_torch()
if os.name == "posix":
    os.register_at_fork(after_in_child=_native.stay_on_one_thread)
