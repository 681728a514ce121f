"""The devices that PyTorch's tests run on."""

import os

import pytest

# That cache knows a graph by its text, and would hide an edit to how an operator is traced.
os.environ["TORCHINDUCTOR_AUTOGRAD_CACHE"] = "0"
torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
