"""A script written against the release eb05bfa. It is frozen: mend the command, not this file."""

import json
import subprocess
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
POLICY = (HERE / "policy.txt").read_text()


def run(line, *more):
    command = ["layout-planner", *line.split(), *more]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_explain():
    layouts = "explain --json (999,999):(1,999) (999,999)"
    plan = json.loads(run(f"{layouts} --dtype u8 --to f32 --scale 2 --offset -1 --policy", POLICY))
    step = {"kernel", "reason", "passes", "tile", "launch", "host"}
    assert set(plan) >= step | {"route", "chunks", "scratch_bytes", "steps"}
    assert set(plan["steps"][0]) >= step
    assert set(plan["passes"][0]) >= {"pass", "elem", "src_elem", "src", "dst"}
    launch = {"instance", "blocks", "threads", "shared_bytes", "load_bytes", "store_bytes"}
    assert set(plan["launch"]) >= launch
    assert (plan["kernel"], plan["route"], plan["host"]) == ("transpose", "direct", None)
    host = json.loads(run(f"{layouts} --device host"))["host"]
    assert set(host) >= {"simd", "mover", "streams"}
    for flags, route in [
        ("--within --dtype 3", "scratch"),
        ("--reshape --dtype c128 --device auto", "direct"),
        ("--src-memory pinned --dtype fp8 --device cuda", "relayed"),
        ("--src-memory device --dst-memory pageable --dtype bool", "staged"),
    ]:
        assert json.loads(run(f"{layouts} {flags}"))["route"] == route


def test_copy(tmp_path):
    src, dst = tmp_path / "in.npy", tmp_path / "out.npy"
    array = np.arange(24, dtype=">i2").reshape(2, 3, 4)
    np.save(src, array)
    flags = "--slice [:,::2,1:] --flip -1 --permute (2,0,1) --order F --device host"
    run(f"copy {flags} --dtype float32 --scale 0.5 --offset -1", src, dst)
    result = np.load(dst)
    assert (result.dtype, result.flags.f_contiguous) == ("f4", True)
    assert np.array_equal(result, array[:, ::2, 1:][..., ::-1].transpose(2, 0, 1) * 0.5 - 1)
    np.save(src, np.array([False, True]))
    run("copy --device host --scale 255 --dtype u8", src, dst)
    assert np.load(dst).tobytes() == b"\x00\xff"


def test_bench():
    text = run("bench --device host --json --policy host_lean=1 --cases", HERE / "cases.jsonl")
    first, second, skipped = map(json.loads, text.splitlines())
    fields = {"name", "device", "kernel", "bytes", "seconds", "share_of_memcpy", "policy"}
    assert set(first) >= fields
    assert (first["verified"], second["verified"], second["bytes"]) == (True, True, 96)
    assert set(skipped) >= {"name", "skipped"}
    operations = "copy,unique,select,scan,rle,decode,batched,indexed,convert,reshape,within"
    operations += ",transfer"
    assert run(f"bench --device host --op {operations} --random 1 --seed 2 --filter _small")


def test_tune():
    printed = run("tune --device host --op copy --filter transpose --rounds 0 --policy", POLICY)
    assert set(printed.strip().split(",")) >= set(POLICY.strip().split(","))
