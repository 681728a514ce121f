"""Builds layout-planner, and NVIDIA's peers if nvcc and the `cuda-cccl` wheel are installed."""

import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cases

HERE = Path(__file__).parent
HEADERS = Path(sysconfig.get_path("purelib")) / "cuda/cccl/headers/include"


def build_peer(name: str, folder: Path, architecture: str) -> None:
    options = ["-O3", "-DNDEBUG", "--extended-lambda", "-shared", "-Xcompiler=-fPIC,-s"]
    options.append(f"-arch={architecture}")
    includes = [f"-I{HEADERS}", f"-I{folder}"]
    output = str(folder / f"{name}.so")
    subprocess.run(["nvcc", *options, *includes, HERE / f"{name}.cu", "-o", output], check=True)


def build_peers(folder: Path, architecture: str) -> None:
    if not (shutil.which("nvcc") and HEADERS.is_dir()):
        print("leaving out cuda::copy and CUB: they need nvcc and cuda-cccl", file=sys.stderr)
        return
    instances = sorted({case.instance() for name in cases.SETS for case in cases.load(name)})
    (folder / "instances.h").write_text("".join(f"INSTANCE{each}\n" for each in instances))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: build_peer(name, folder, architecture), ["copy", "cub"]))


def build(folder: Path, architecture: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    crate = HERE.parent.parent / "engine/cli"
    subprocess.run(
        ["cargo", "install", "--force", "--locked", "--path", crate, "--root", folder], check=True
    )
    build_peers(folder, architecture)
