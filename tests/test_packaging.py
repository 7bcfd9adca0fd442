"""The package as a user installs it: by pip, from a git URL, into a folder of its own as `salt-pip` does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from saltext.halosphere.demo.processes import environment

ROOT = Path(__file__).parents[1]


def run(*command, **variables):
    env = environment() | variables
    env.pop("HALOSPHERE_BINARY", None)
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.packaging
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_an_install_from_a_git_url_brings_no_salt_and_runs_the_demo(tmp_path):
    site = tmp_path / "site"
    # The dependencies are already built there, with these settings.
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    install = [sys.executable, "-m", "pip", "install", "--target", site, f"git+{ROOT.as_uri()}"]
    run(*install, CARGO_TARGET_DIR=str(target), MATURIN_PEP517_ARGS="--profile dev --features testing")
    assert sorted(path.name for path in site.iterdir() if path.suffix != ".dist-info") == ["bin", "saltext"]
    assert not (site / "saltext" / "__init__.py").exists()

    find = "from saltext.halosphere.binary import find; print(find())"
    assert run(sys.executable, "-c", find, PYTHONPATH=str(site)).strip() == str(site / "bin" / "halosphere")

    run(site / "bin" / "halosphere", "init", "reactors", tmp_path / "rules")
    assert (tmp_path / "rules/remediate.sls").read_text() == (ROOT / "reactors/remediate.sls").read_text()

    shown = run(site / "bin" / "halosphere", "demo", "--once", PYTHONPATH=str(site))
    assert all(f"esx000{number}.lab.test: True" in shown for number in range(1, 7))
    assert "vsphere/esxi/esx0002.lab.test/drift" in shown
    assert "vsphere/esxi/esx0002.lab.test/compliant, and vCenter reads 5 again" in shown
