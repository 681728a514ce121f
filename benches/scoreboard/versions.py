"""What a run's figures were measured with."""

import json
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

FILE = "versions.json"
PACKAGES = {"PyTorch": "torch", "XLA, of JAX": "jax", "cuda::copy and CUB, of CCCL": "cuda-cccl"}


def record(folder: Path) -> None:
    """Notes the version of each peer that is installed."""
    found = {}
    for peer, package in PACKAGES.items():
        try:
            found[peer] = version(package)
        except PackageNotFoundError:
            continue
    (folder / FILE).write_text(json.dumps(found))


def sentence(folder: Path) -> str:
    found = json.loads((folder / FILE).read_text())
    return f"The peers: {'; '.join(f'{peer} {it}' for peer, it in found.items()) or 'none'}.\n"
