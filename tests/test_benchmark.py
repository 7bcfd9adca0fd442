"""Keeps the benchmark working, at a size whose figures mean nothing. vCenter is simulated."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[1] / "bench" / "run.py"
PROXY = os.environ.get("HALOSPHERE_SALT_PROXY")


@pytest.mark.skipif(not PROXY, reason="needs HALOSPHERE_SALT_PROXY, the salt-proxy of Salt 3006")
def test_every_part_runs_and_gives_its_rows(tmp_path):
    figures = tmp_path / "figures.json"
    command = [sys.executable, BENCHMARK, "--tiny", "--proxy", PROXY, "--json", figures]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
    for work in ("; Resources", "; proxies", "; the floor", "; pyvmomi", "drift at once", "hosts against"):
        assert work in done.stdout
    assert "plan of a one-line edit" in done.stdout
    assert "query of 3 columns" in done.stdout
    calls = json.loads(figures.read_text())["query"]["calls"]
    assert calls["query"] == calls["glob"] == calls["find"] == 0 < calls["salt"]
    vms = json.loads(figures.read_text())["vms"]
    assert vms["reported"] == vms["vms"] > vms["targets"] - vms["hosts"]
