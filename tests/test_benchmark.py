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
def test_the_parts_run_and_give_their_rows(tmp_path):
    figures = tmp_path / "figures.json"
    # `forks` is `resources` with one option changed, and `starts` needs an earlier release.
    parts = ["few", "resources", "proxies", "many", "large", "syndics"]
    command = [sys.executable, BENCHMARK, *parts, "--tiny", "--proxy", PROXY, "--json", figures]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1500)
    assert done.returncode == 0, done.stderr[-3000:]
    rows = ["Resources, threads", "Proxy minions", "pyvmomi, the options alone"]
    rows += [
        "Dry run with `cached=True`",
        "`plan` of a one-line edit",
        "An edit that puts the host's id",
    ]
    rows += [
        "Restart with the same files",
        "During a report",
        "a mend held for every host",
        "`report --json`",
    ]
    assert [row for row in rows if row not in done.stdout] == []
    many = json.loads(figures.read_text())["many"]
    calls = {way: sum(profile["calls"].values()) for way, profile in many["queries"].items()}
    assert calls["query"] == calls["glob"] == calls["find"] == 0 < calls["salt"]
    assert many["cached"]["calls"] == many["plan"]["calls"] == {} != many["live"]["calls"]
