"""doctor, purge, metrics and completions, on a real master with a simulated vCenter."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import psutil
import pytest

from saltext.halosphere import binary
from saltext.halosphere.demo.lab import LOOPBACK, Master, free_ports, wait_until
from support.vsphere import Simulator

TAKEN = "esx0002.lab.test"


@pytest.fixture(scope="module")
def vc():
    with Simulator(binary.find(), "--hosts", 2) as simulator:
        yield simulator


@pytest.fixture
def master(vc):
    """Not started. A minion's key holds the name of one host."""
    master = Master({"vcenters": {"vc1": vc.config()}, "metrics": free_ports(1)[0]})
    master.write(f"pki/minions/{TAKEN}", "a minion's key")
    master.write_config()
    yield master
    master.close()


def doctor(master, *args):
    done = master.halosphere("doctor", "--json", *args)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["problems"])
    return report


def said(report, level):
    findings = [it for it in report["findings"] if it["level"] == level]
    return {
        it["check"]: " ".join(f["message"] for f in findings if f["check"] == it["check"]) for it in findings
    }


def keys_and_cache(master):
    folders = [
        "pki/minions",
        "pki/halosphere",
        "run/halosphere",
        "cache/minions",
        "cache/grains",
        "cache/pillar",
    ]
    paths = [path for folder in folders for path in Path(master.root, folder).rglob("*")]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def test_doctor_names_each_fault_of_a_block_that_is_not_installed(master, vc):
    master.config |= {"engines": [], "job_cache": False, "minion_data_cache": False, "transport": "tcp"}
    master.write_config()
    master.write_state("top.sls", "base: {'*': [common]}")
    master.write_state("common.sls", "vim: pkg.installed")
    master.write_pillar("top.sls", "base: {'*': [waivers]}")
    master.write_pillar("waivers.sls", "halosphere: {waivers: [{control: X-1, expires: soon}]}")
    vcenters = {
        "weak": vc.config(user=vc.read_only_user),
        "typo": vc.config(password="not-the-password"),
        "pinned": vc.config(thumbprint="AB" * 32),
        "away": vc.config(host=f"127.0.0.1:{free_ports(1)[0]}"),
    }
    block = {"vcenters": vcenters, "active_on": "other", "state_dir": str(master.states / "top.sls" / "x")}
    block |= {"kinds": ["esxi", "vm"], "max_targets": 2}
    options = master.write("block.conf", json.dumps({"engines": [{"halosphere": block}]}))
    vc.reset_stats()
    report = doctor(master, "--options", str(options))
    problems, notes = said(report, "problem"), said(report, "note")
    assert "Host.Config.NetService" in problems["privileges"]
    assert problems["login"].startswith("typo: ") and problems["reach"].startswith("away: ")
    assert vc.thumbprint in problems["certificate"]
    assert "pkg.installed" in problems["top"] and "'not G@os_family:vSphere':" in problems["top"]
    assert "X-1" in problems["waivers"] and "transport_opts" in problems["transport"]
    assert "state_dir" in problems
    assert {"job_cache", "minion_data_cache", "active_on", "targets"} <= notes.keys()
    assert report["ids"] == ["esx0001.lab.test", f"esxi.weak.{TAKEN}"]
    assert "not-the-password" not in json.dumps(report)
    stats = vc.stats()
    assert (stats["failed_logins"], stats["soap_sessions"], stats["rest_sessions"]) == (1, 0, 0)


def test_doctor_knows_salts_test_states_and_minds_an_open_password_file(master, vc):
    password = master.write("vc.pw", vc.password)
    password.chmod(0o644)
    master.config["engines"][0]["halosphere"]["vcenters"]["vc1"] |= {
        "password": None,
        "password_file": str(password),
    }
    master.write_config()
    master.write_state("top.sls", "base: {'esx*': [anchor]}")
    master.write_state("anchor.sls", "anchor: test.nop")
    report = doctor(master)
    assert list(said(report, "problem")) == ["password_file"] and "top" not in said(report, "note")


def test_doctor_names_filters_that_match_nothing(master):
    filters = {"include": ["esx0001*", "Typo*"], "exclude": {"folder": "vendor"}, "vm_targets": "vm0001"}
    master.config["engines"][0]["halosphere"] |= filters | {"kinds": ["esxi", "vm"]}
    master.write_config()
    report = doctor(master)
    problem, note = said(report, "problem")["filters"], said(report, "note")["filters"]
    assert "`exclude`, `folder: vendor` matches nothing" in problem and "vm_targets" not in problem
    assert "`include`, `name: Typo*` matches nothing" in note and report["ids"] == ["esx0001.lab.test"]


@pytest.mark.parametrize(
    ("timers", "seconds"),
    [({}, 5), ({"": 300}, 5), ({"": 20, "_max": 300}, 20), ({"": 300, "_max": 300}, None)],
)
def test_doctor_minds_a_syndic_that_gives_up_on_a_batch_of_returns(master, timers, seconds):
    master.config["syndic_master"] = LOOPBACK
    master.write_config()
    options = {f"return_retry_timer{ending}": value for ending, value in timers.items()}
    master.write(master.config_dir / "minion", json.dumps({"id": "east", "master": LOOPBACK} | options))
    note = said(doctor(master), "note").get("return_retry_timer")
    assert f"gives the master above {seconds} s" in note if seconds else note is None


def test_doctor_prints_no_text_that_could_be_a_password(master, vc):
    master.write_pillar("top.sls", "base: {'*': [login]}")
    master.write_pillar("login.sls", "password: !Secret42")
    done = master.halosphere("doctor")
    assert done.returncode == 1 and "login" in done.stdout and "Secret42" not in done.stdout + done.stderr
    master.write(
        "etc/master.d/engine.conf", "engines: [halosphere: {vcenters: {vc1: {password: !Secret42 }}}]"
    )
    done = master.halosphere("doctor")
    assert "engine.conf is not valid YAML at line 1" in done.stderr and "Secret42" not in done.stderr


def test_a_killed_backup_leaves_nothing_and_a_whole_one_is_marked(master, tmp_path):
    store = master.root / "pki/halosphere/halosphere.db"
    store.parent.mkdir()
    shutil.copy(Path(__file__).parent / "released/halosphere.db", store)
    command = [binary.find(), "-c", master.config_dir, "backup", tmp_path / "copy.db"]

    def has_a_draft(process):
        with contextlib.suppress(OSError):
            return any(
                "/draft-" in os.readlink(it) and "(deleted)" in os.readlink(it)
                for it in Path(f"/proc/{process.pid}/fd").iterdir()
            )

    # The lock holds the backup at its first read of the store.
    with contextlib.closing(sqlite3.connect(store)) as db:
        db.execute("BEGIN EXCLUSIVE")
        with psutil.Popen(command, start_new_session=True) as backup:
            wait_until(lambda: any(map(has_a_draft, backup.children(recursive=True))), what="the draft")
            os.killpg(backup.pid, signal.SIGKILL)
    assert (list(tmp_path.iterdir()), list(store.parent.iterdir())) == ([], [store])

    assert subprocess.run(command, check=False).returncode == 0
    dumps = []
    for path in (store, tmp_path / "copy.db"):
        with contextlib.closing(sqlite3.connect(path)) as db:
            dumps.append({*db.iterdump(), db.execute("PRAGMA user_version").fetchone()})
    [mark] = dumps[0] ^ dumps[1]
    assert "store/unsure" in mark and (tmp_path / "copy.db").stat().st_mode & 0o777 == 0o600


def test_a_folder_with_no_master_is_an_error(master):
    (master.config_dir / "master").unlink()
    done = master.halosphere("purge")
    assert done.returncode == 2 and "holds no master's config" in done.stderr


def test_completions_offer_the_commands(master):
    assert "--dry-run" in master.halosphere("completions", "bash").stdout


@pytest.mark.every_salt
def test_doctor_foretells_the_ids_and_purge_takes_them_away(master):
    master.write_state("top.sls", "base: {'not G@os_family:vSphere': [common]}")
    master.write_state("common.sls", "vim: pkg.installed")
    before = keys_and_cache(master)
    report = doctor(master)
    assert (said(report, "problem"), report["running"], report["minions"]) == ({}, False, [TAKEN])
    assert "no host has a state" in said(report, "note")["top"] and keys_and_cache(master) == before

    master.start()
    status = master.wait_ready()
    accepted = master.root / "pki/minions"
    wait_until(lambda: {key.name for key in accepted.iterdir()} == {*report["ids"], TAKEN}, what="the keys")
    again = json.loads(master.run("halosphere.doctor", "--out=json").stdout)
    assert (again["running"], again["problems"], again["ids"]) == (True, 0, report["ids"])

    scrape = http.client.HTTPConnection("127.0.0.1", master.config["engines"][0]["halosphere"]["metrics"])
    scrape.request("GET", "/metrics")
    lines = scrape.getresponse().read().decode().splitlines()
    scrape.close()
    assert {f"halosphere_targets {status['targets']}", 'halosphere_vcenter_up{vcenter="vc1"} 1'} <= set(lines)

    refused = master.halosphere("purge")
    assert refused.returncode == 2 and "engine is running" in refused.stderr
    master.stop()
    listed = json.loads(master.halosphere("purge", "--dry-run", "--json").stdout)
    assert listed["keys"] == listed["cache"] == report["ids"]
    assert (accepted / report["ids"][0]).exists()
    assert master.halosphere("purge").returncode == 0
    assert Path(listed["store_kept"]).exists() and [key.name for key in accepted.iterdir()] == [TAKEN]
    assert master.halosphere("purge", "--store").returncode == 0
    assert keys_and_cache(master) == before
