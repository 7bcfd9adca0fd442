"""Reports in every format and the journal's command line, from a real master. vCenter is simulated."""

import csv
import io
import json
import os
import signal
import subprocess
from datetime import datetime, timezone
from xml.etree import ElementTree

import pytest

from saltext.halosphere.demo.lab import wait_until
from support import baseline
from support.baseline import esx, sls
from support.jobs import printed, status
from support.vsphere import Simulator, wait

BANNER = "Annotations.WelcomeMessage"
HOSTILE = '=cmd()</script><img src=x onerror="document.title=1">'
STATES = {
    "banner": (
        "vmware_esxi.advanced_config_present",
        {"name": BANNER, "value": "", "control": "AC-8", "severity": "high"},
    ),
    "vim": ("pkg.installed", {}),
}
WAIVER = {"control": "AC-8", "reason": "agreed", "expires": "2099-01-31"}
FILES = {
    "states/top.sls": "base: {'esx*': [all]}",
    "states/all.sls": sls(STATES),
    "pillar/top.sls": f"base: {{{esx(3)}: [waive]}}",
    "pillar/waive.sls": json.dumps({"halosphere": {"waivers": [WAIVER]}}),
}
EXPECTED = {esx(1): "compliant", esx(2): "drifted", esx(3): "waived", esx(4): "unknown"}


def now():
    return datetime.now(timezone.utc).isoformat()


@pytest.fixture(scope="module")
def lab(binary):
    with Simulator(binary, "--hosts", 4) as vc, baseline.start(vc, FILES, {"kinds": ["esxi"]}) as lab:
        assert lab.master.halosphere("report").returncode == 0
        past = ("report", "--json", "--as-of")
        lab.clean_at = wait_until(lambda: lab.master.halosphere(*past, at := now()).returncode == 0 and at)
        for number in (2, 3):
            vc.set_option(esx(number), BANNER, HOSTILE)
            lab.events.wait(f"vsphere/esxi/{esx(number)}/changed")
        wait(vc.host(esx(4)).Disconnect())
        for host, expected in EXPECTED.items():
            lab.wait_status(host, "banner", expected)
        yield lab


def report(lab, *args):
    done = lab.master.halosphere("report", *args)
    assert done.returncode == 1, done.stderr
    return done.stdout


def statuses(done):
    return {entry["id"]: entry["status"] for entry in printed(done)["objects"]}


def test_every_format_keeps_the_five_statuses_apart(lab):
    assert statuses(lab.master.halosphere("report", "--json")) == EXPECTED
    rows = list(csv.DictReader(io.StringIO(report(lab, "--format", "csv"))))
    banners = {row["id"]: row for row in rows if row["state_id"] == "banner"}
    assert {host: row["status"] for host, row in banners.items()} == EXPECTED
    assert {row["status"] for row in rows if row["state_id"] == "vim"} == {"not_checked"}
    drifted = banners[esx(2)]
    assert (drifted["actual"], drifted["severity"], drifted["control"]) == (f"'{HOSTILE}", "high", "AC-8")
    assert drifted["since"] and drifted["confirmed"] and banners[esx(3)]["waiver_reason"] == "agreed"
    suites = ElementTree.fromstring(report(lab, "--format", "junit"))
    assert [suites.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["8", "1", "1", "5"]
    table = report(lab)
    assert all(word in table for word in (esx(2), "drifted", "unknown", "waived"))
    assert "AC-8" in report(lab, "--by", "control") and "cluster02" in report(lab, "--by", "cluster")
    assert len(printed(lab.master.run("halosphere.report", "--out=json"))["objects"]) == 4


def test_a_bad_date_is_an_error(lab):
    for date, cause in (("01/02/2026", "could be"), ("2999-01-01", "future"), ("1999-01-01", "retention")):
        done = lab.master.halosphere("report", "--as-of", date)
        assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_pause_and_resume_are_commands(lab):
    assert printed(lab.master.halosphere("pause", "--reason", "freeze", "--json"))["paused"]
    assert "paused: freeze" in lab.master.halosphere("status").stdout
    assert not printed(lab.master.halosphere("resume", "--json"))["paused"]


def test_the_past_is_reported_and_a_follower_misses_nothing_across_a_crash(lab, binary, tmp_path):
    log, cursor = tmp_path / "log", tmp_path / "cursor"
    command = [binary, "-c", lab.master.config_dir, "journal", "--json", "--cursor-file", cursor]

    def shipped():
        return [json.loads(line)["new"] for line in log.read_text().splitlines(True) if line.endswith("\n")]

    with log.open("w") as out, subprocess.Popen([*command, "--follow"], stdout=out) as follower:
        try:
            wait_until(lambda: len(shipped()) >= 2)
            # That a host was disconnected, and its settings with it, is no change to them.
            assert shipped() == [HOSTILE, HOSTILE]
            pid = status(lab.master)["pid"]
            os.kill(pid, signal.SIGSTOP)
            lab.vc.set_option(esx(1), "Config.Etc.motd", "unseen")
            down_at = now()
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: shipped() == [HOSTILE, HOSTILE, "unseen"])
            wait_until(
                lambda: int(cursor.read_text()) == json.loads(log.read_text().splitlines()[-1])["cursor"]
            )
        finally:
            follower.terminate()
    lab.master.wait_ready()
    lab.vc.set_option(esx(1), "Config.Etc.motd", "later")
    lab.events.wait(f"vsphere/esxi/{esx(1)}/changed", lambda data: data["new"] == "later")
    assert printed(subprocess.run(command, capture_output=True, text=True))["new"] == "later"
    assert lab.master.halosphere("journal", "--since", "1h", "--id", esx(1)).stdout.count("motd") == 2

    past = ("report", "--json", "--as-of")
    assert set(statuses(lab.master.halosphere(*past, lab.clean_at)).values()) == {"compliant"}
    assert set(statuses(lab.master.halosphere(*past, down_at)).values()) == {"unknown"}
