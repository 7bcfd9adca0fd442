"""`halosphere backup` and `restore` on one real master. vCenter is simulated."""

import os
import threading

import pytest

from saltext.halosphere.control import ask
from saltext.halosphere.demo.lab import wait_until
from support import baseline
from support.baseline import esx, sls
from support.jobs import status
from support.vsphere import Simulator

OPTION = "Security.AccountLockFailures"
FILES = {
    "states/top.sls": "base: {'esx*': [own]}",
    "states/own.sls": sls({"lockout": ("vmware_esxi.advanced_config_present", {"name": OPTION, "value": 5})}),
}


@pytest.fixture(scope="module")
def lab(binary):
    with (
        Simulator(binary, "--hosts", 2, "--vms", 0) as vc,
        baseline.start(vc, FILES, {"kinds": ["esxi"], "backfill": False}) as lab,
    ):
        yield lab


def test_a_path_that_is_not_there_is_named_with_what_to_do(lab, tmp_path):
    missing = tmp_path / "none" / "copy.db"
    for command, words in (("backup", f"{missing.parent} is not a folder; "), ("restore", "is not a file; ")):
        done = lab.master.halosphere(command, str(missing))
        assert done.returncode == 2 and words in done.stderr and "Errno" not in done.stderr


def test_a_restored_store_keeps_a_held_mend_only_if_its_drift_is_still_there(lab, tmp_path):
    master, file, (mended, drifted) = lab.master, str(tmp_path / "copy.db"), (esx(1), esx(2))
    assert master.halosphere("pause", "--reason", "freeze").returncode == 0
    for host in (mended, drifted):
        lab.vc.set_option(host, OPTION, 1)
        lab.drift(host, "lockout", "change")
        assert lab.job(host, "drift.remediate")["ret"]["status"] == "held"
    assert master.halosphere("backup", file).returncode == 0
    lab.call(mended, "state.apply")

    master.stop()
    assert "halosphere resume" in master.halosphere("restore", file).stdout
    master.start()
    master.wait_ready()
    wait_until(lambda: [row["id"] for row in ask(master.config, "held")] == [drifted], what="one held mend")
    assert status(master)["mending"]["paused"] and lab.vc.get_option(drifted, OPTION) == 1
    assert "start now" in master.halosphere("resume").stdout
    wait_until(lambda: lab.vc.get_option(drifted, OPTION) == 5, what="the held mend to run")


def test_a_backup_is_restored_from_a_pipe(lab, tmp_path):
    file, pipe = tmp_path / "copy.db", tmp_path / "pipe"
    assert lab.master.halosphere("backup", str(file)).returncode == 0
    lab.master.stop()
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[file.read_bytes()], daemon=True).start()
    done = lab.master.halosphere("restore", str(pipe))
    assert done.stdout.startswith("Restored 2 objects"), done.stderr
