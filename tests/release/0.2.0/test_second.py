"""Runs what the user docs of release 0.2.0 show. If it fails, mend the library, not those files."""

import doctest
import json
import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import restride

HERE = Path(__file__).parent
COMMANDS = [shlex.split(line) for line in (HERE / "commands.txt").read_text().splitlines()]
# What the guide's commands take each input for.
INPUTS = {"--slice": (6, 30), "--pattern": (32, 48, 3), "--input-dtype": (5, 7)}


def test_the_docstrings():
    names = {"np": np, "restride": restride}
    results = doctest.testfile(str(HERE / "docstrings.txt"), module_relative=False, globs=names)
    assert results.attempted > 50
    assert results.failed == 0


def test_the_python_page():
    assert runpy.run_path(str(HERE / "python_page.py"))["patches"].shape == (90 * 160, 12 * 12 * 3)


def test_the_guides_python():
    pytest.importorskip("torch")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command = [*torchrun, "--master-addr", "127.0.0.1", HERE / "guide.py"]
    local = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    assert subprocess.run(command, env=local, timeout=200).returncode == 0


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_the_guides_commands(command, tmp_path):
    """Those that would take minutes run one small case, under the same arguments."""
    if command[1] == "copy":
        shape = next(shape for flag, shape in INPUTS.items() if flag in command)
        np.save(tmp_path / command[2], np.ones(shape, "V1" if "fp8.npy" in command else "f4"))
    elif "--cases" in command:
        (tmp_path / "benches/cases").mkdir(parents=True)
        (tmp_path / command[-1]).write_text((HERE / "cases.jsonl").read_text())
    elif command[1] == "bench":
        command = [*command[:-1], f"{command[-1]}_100000_run2$"]
    elif command[1] == "tune":
        command = [*command, "--rounds", "0"]
    assert subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout


def test_the_stored_case_files_and_policy():
    policy = (HERE / "policy.txt").read_text().strip()
    flags = ["--device", "host", "--policy", policy]
    bench = ["layout-planner", "bench", "--json", "--cases", HERE / "cases.jsonl", *flags]
    results = [json.loads(line) for line in subprocess.check_output(bench).splitlines()]
    assert [(it["name"], it["verified"]) for it in results] == [("t", True), ("converts", True)]
    tune = ["layout-planner", "tune", "--op", "copy", "--filter", "transpose", "--rounds", "0"]
    printed = subprocess.check_output([*tune, *flags], text=True)
    assert set(printed.strip().split(",")) >= set(policy.split(","))
