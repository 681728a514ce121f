"""What PyTorch's autograd, compiler and transforms make of the package's functions.

This is imported by itself, as soon as both restride and PyTorch are.

| Module | Its job |
|---|---|
| `modes` | Chooses a backend for a call, by the mode that the thread is in |
| `eager` | Runs the kernels on plain tensors |
| `gradients` | Differentiates the functions that return their result |
| `traced_results`, `traced_writes` | Put a call in terms of operators that a tracer sees |
| `operators`, `writing` | Define `torch.ops.restride`, for what PyTorch's own operators cannot do |
| `arguments` | Passes any call's arguments through those operators |
| `indexing` | The index arithmetic of patterns, pads and gathers |
"""

import torch

from .. import _backend
from . import modes

_backend.tensor_class, _backend.modes = torch.Tensor, modes
_backend.float4 = torch.float4_e2m1fn_x2
