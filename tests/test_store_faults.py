"""A store that is full, corrupt or too new, on a real master. vCenter is simulated."""

import contextlib
import resource
import sqlite3

import pytest

from saltext.halosphere.demo.lab import wait_until
from support import recovery
from support.jobs import accepted, status, value, wait_logged
from support.recovery import HOSTS, drifted_and_mended, story


@pytest.fixture(scope="module")
def running(binary):
    with recovery.start(binary) as lab:
        lab.settle()
        yield lab


@pytest.fixture
def lab(running):
    return recovery.afresh(running)


@contextlib.contextmanager
def disk_full(lab):
    [engine] = lab.processes("engine")
    before = engine.rlimit(resource.RLIMIT_FSIZE)
    engine.rlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        if engine.is_running():
            engine.rlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("killed", [False, True])
def test_while_the_disk_is_full_jobs_run_and_events_wait(lab, killed):
    with disk_full(lab):
        lab.set(HOSTS[:1], 6)
        assert str(lab.store) in lab.events.wait("vsphere/engine/store_down").data["reason"]
        wait_until(lambda: value(lab.master, HOSTS[0], "drift.status")["status"] == "drifted", what="drift")
        assert lab.master.cmd(HOSTS[1], "state.apply")[HOSTS[1]]["retcode"] == 0
        report = status(lab.master)
        assert report["store_error"] and report["queues"]["events"] > 0
        assert lab.events.seen("vsphere/*/drift") == []
        if killed:
            lab.kill("engine")
            lab.master.wait_ready()
    lab.drift(HOSTS[0], 6)
    if not killed:
        lab.events.wait("vsphere/engine/store_up")
    lab.settle()
    assert (story(lab, HOSTS[0]), status(lab.master)["store_error"]) == (drifted_and_mended(6), None)


def set_aside(lab):
    return sorted(lab.store.parent.glob("*.corrupt-*[0-9]"))


def check_it_starts_afresh(lab):
    assert "corrupt" in lab.events.wait("vsphere/engine/store_replaced").data["reason"]
    assert "corrupt" in lab.master.wait_ready()["mending"]["pause_reason"]
    lab.master.halosphere("resume")
    assert lab.drift(HOSTS[0], 7)["cause"] == "initial"
    lab.settle()
    assert [story(lab, id_) for id_ in HOSTS[1:]] == [[]] * (len(HOSTS) - 1)
    assert accepted(lab.master) == set(HOSTS)
    lab.ping()


def test_a_bad_row_costs_only_itself(lab):
    lab.set(HOSTS[:1], 7)
    lab.drift(HOSTS[0], 7)
    lab.settle()
    before, [history] = set_aside(lab), lab.run("drift.history", 10_000, ids=HOSTS[:1])
    with lab.engine_dead():
        lab.sql(f"UPDATE events SET data = 'not JSON' WHERE event_id = '{history[0]['event_id']}'")
        lab.sql("UPDATE compliance SET record = '' WHERE object = (SELECT max(object) FROM compliance)")
    lab.settle()
    lab.ping()
    [now] = lab.run("drift.history", 10_000, ids=HOSTS[:1])
    assert (history[0] in now, history[1] in now, set_aside(lab)) == (False, True, before)


def test_a_store_that_is_corrupt_at_the_start_is_set_aside(lab):
    with lab.engine_dead():
        lab.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        whole = lab.store.read_bytes()
        lab.store.write_bytes(damaged := whole[:4096] + b"\x07" * (len(whole) - 4096))
        lab.set(HOSTS[:1], 7)
    check_it_starts_afresh(lab)
    assert set_aside(lab)[-1].read_bytes() == damaged


def test_a_store_that_is_found_corrupt_later_is_set_aside(lab):
    lab.set(HOSTS[:1], 7)
    lab.drift(HOSTS[0], 7)
    before, pid = set_aside(lab), status(lab.master)["pid"]
    with contextlib.closing(sqlite3.connect(lab.store, timeout=60)) as db:
        db.executescript(
            "PRAGMA writable_schema = ON; BEGIN IMMEDIATE;"
            "UPDATE sqlite_master SET sql = 'damaged' WHERE name = 'events';"
            "PRAGMA schema_version = 999; COMMIT"
        )
    lab.publish("drift.history", tgt=HOSTS[0])
    wait_until(lambda: lab.master.wait_ready()["pid"] != pid, what="a new engine")
    check_it_starts_afresh(lab)
    [kept] = set(set_aside(lab)) - set(before)
    assert f"it is kept as {kept}" in lab.master.log()


# This ends the master, so it comes last.
def test_a_store_from_a_newer_release_is_refused_untouched(lab):
    with lab.engine_dead():
        [(version,)] = lab.sql("PRAGMA user_version")
        lab.sql("PRAGMA user_version = 999")
        before = lab.store.read_bytes(), set_aside(lab)
    wait_logged(lab.master, "has format 999, from a newer Halosphere")
    wait_logged(lab.master, "Halosphere is not running")
    lab.master.stop()
    assert (lab.store.read_bytes(), set_aside(lab)) == before
    lab.sql(f"PRAGMA user_version = {version}")
