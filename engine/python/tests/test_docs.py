"""The Python of the README and the guide runs as it stands."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
pytest.importorskip("torch")


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


IMPORTS, *RECIPES, RESHARDING = blocks("docs/guide.md")


@pytest.mark.parametrize("code", [*blocks("README.md"), *(IMPORTS + it for it in RECIPES)], ids=len)
def test_a_recipe_holds_its_assertions(code, tmp_path, monkeypatch):
    assert "assert" in code
    monkeypatch.chdir(tmp_path)
    sys.modules["torch"].manual_seed(0)
    exec(code, {})


def test_the_resharding_runs_on_three_ranks(tmp_path):
    (script := tmp_path / "example.py").write_text(IMPORTS + RESHARDING)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "3"]
    local = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [*torchrun, "--master-addr", "127.0.0.1", script]
    assert subprocess.run(command, env=local, timeout=200).returncode == 0
