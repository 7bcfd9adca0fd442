"""Faults of the engine and the master, on a real master. vCenter is simulated.

`HALOSPHERE_KILLS` sets the rounds of each test that kills at random, and `HALOSPHERE_KILL_SEED` the seed.
"""

import itertools
import json
import os
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import salt.utils.jid

from saltext.halosphere.demo.lab import Minion, wait_until
from support import flood, recovery
from support.jobs import accepted, printed, status, value, values, wait_logged
from support.recovery import BASELINE, HOSTS, OPTION, WANTED, drifted_and_mended, story

ROUNDS = int(os.environ.get("HALOSPHERE_KILLS", "1"))
SEED = os.environ.get("HALOSPHERE_KILL_SEED", "1")


@pytest.fixture(scope="module")
def running(binary):
    with recovery.start(binary) as lab:
        lab.settle()
        yield lab


@pytest.fixture
def lab(running):
    return recovery.afresh(running)


def protected(master):
    """The ids that the master's cached grains and pillar pick."""
    target = "G@os:ESXi and I@protected:yes*"
    return sorted(master.client.pub(target, "test.true", tgt_type="compound", timeout=60)["minions"])


# Killed


def during_start_up(lab, victim, number, moment):
    with lab.engine_dead():
        lab.set(HOSTS, number)
    lab.processes("engine")
    time.sleep(moment * 0.8)
    lab.kill(victim)


def during_registration(lab, victim, number, moment):
    with lab.engine_dead():
        lab.set(HOSTS, number)
        for id_ in HOSTS:
            (lab.master.root / "pki" / "minions" / id_).unlink()
    wait_until(lambda: len(accepted(lab.master)) > moment * (len(HOSTS) - 1), what="the keys")
    lab.kill(victim)


def during_a_wave_of_drift(lab, victim, number, moment):
    processes = lab.processes(victim)
    killer = threading.Timer(moment * 0.1, recovery.end, [processes])
    killer.start()
    lab.set(HOSTS, number)
    killer.join()


@pytest.mark.parametrize("victim", ["engine", "bridge"])
@pytest.mark.parametrize("kill", [during_start_up, during_registration, during_a_wave_of_drift])
def test_whenever_it_is_killed_each_change_is_told_once_under_one_event_id(lab, kill, victim):
    chance = random.Random(f"{SEED} {kill.__name__} {victim}")
    numbers = [turn % WANTED for turn in range(ROUNDS)]
    for number in numbers:
        kill(lab, victim, number, chance.random())
        lab.wait_drifted()
        lab.settle()
    assert [story(lab, id_) for id_ in HOSTS] == [drifted_and_mended(*numbers)] * len(HOSTS)
    assert accepted(lab.master) == set(HOSTS)
    lab.ping()


def test_drift_while_it_was_dead_has_the_cause_of_what_moved(lab):
    moved, edited = HOSTS[:2]
    with lab.engine_dead():
        lab.set([moved], 1)
        lab.master.write_state(
            "baseline.sls",
            BASELINE.replace(str(WANTED), f"{{{{ 2 if grains.id == '{edited}' else {WANTED} }}}}"),
        )
    try:
        assert (lab.drift(moved, 1)["cause"], lab.drift(edited, WANTED)["cause"]) == ("change", "desired")
    finally:
        lab.master.write_state("baseline.sls", BASELINE)


def test_an_event_whose_sending_was_cut_short_comes_again_the_same(lab):
    # An event is done with only when its job is in the job cache, which takes the bridge.
    with lab.suspended("bridge"):
        lab.set(HOSTS[:1], 3)
        first = lab.drift(HOSTS[0], 3)
        lab.kill("engine")
    assert lab.drift(HOSTS[0], 3)["event_id"] == first["event_id"]
    lab.settle()
    assert story(lab, HOSTS[0]) == drifted_and_mended(3)
    assert list(printed(lab.master.run("--out=json", "jobs.lookup_jid", first["jid"]))) == HOSTS[:1]


@pytest.mark.parametrize("victim", ["engine", "bridge"])
def test_a_job_that_was_in_flight_is_not_run_again_though_it_is_published_again(lab, victim):
    chance = random.Random(f"{SEED} {victim}")

    def note_writes():
        calls = [call["body"] for call in lab.vc.captured() if call["method"] == "UpdateOptions"]
        mends = [body for body in calls if f">{WANTED}<" in body]
        written.extend(id_ for body in mends for id_ in HOSTS if f">{lab.managers[id_]._moId}<" in body)
        return written

    lab.vc.capture()
    for turn in range(ROUNDS):
        lab.set(HOSTS, 4)
        lab.vc.captured()
        written, jid = [], salt.utils.jid.gen_jid({})
        lab.publish("state.apply", jid=jid)
        if turn % 2:
            time.sleep(chance.random() * 0.5)
        else:
            wait_until(note_writes, what="the first write")
        lab.kill(victim)
        lab.ping()
        # Each of these runs waits in a host's queue behind whatever came before it.
        lab.run("state.test")
        lab.set(HOSTS, 4)
        lab.publish("state.apply", jid=jid)
        lab.run("state.test")
        assert sorted(note_writes()) == sorted(set(written))
    lab.vc.capture(False)
    # Or the events of the last round could come during the next test.
    lab.set(HOSTS, 11)
    lab.wait_drifted()


# The master


def test_a_cleared_cache_is_filled_again(lab):
    lab.master.run("cache.clear_all", "*")
    wait_until(lambda: protected(lab.master) == HOSTS, what="cached data")
    for entry in Path(lab.master.config["cachedir"]).iterdir():
        shutil.rmtree(entry, ignore_errors=True)
    wait_until(lambda: protected(lab.master) == HOSTS, what="cached data")
    lab.set(HOSTS[:1], 5)
    lab.drift(HOSTS[0], 5)
    assert lab.master.cmd(HOSTS[0], "state.apply")[HOSTS[0]]["retcode"] == 0
    lab.settle()
    assert story(lab, HOSTS[0]) == drifted_and_mended(5)


def test_a_pillar_that_was_lost_with_the_cache_matches_no_target_until_it_is_compiled(lab):
    with lab.suspended("compiler"):
        with lab.engine_dead():
            for path in Path(lab.master.config["cachedir"]).rglob("*.p"):
                if "/esx" in str(path) and "/jobs/" not in str(path):
                    path.write_bytes(b"\xc1")
        lab.ping()
        jid = lab.publish("test.true", tgt="esx* or I@protected:no", tgt_type="compound")["jid"]
        lab.ping()
        assert lab.events.seen(f"salt/job/{jid}/ret/*") == []
    lab.settle()
    assert sorted(values(lab.master, "protected:yes*", "test.ping", tgt_type="pillar")) == HOSTS


def test_a_key_deleted_with_salt_key_comes_back_and_jobs_follow_the_rotation(lab):
    lab.master.key("--yes", "--delete", HOSTS[0])
    lab.events.wait("salt/key", lambda data: (data["act"], data["id"]) == ("delete", HOSTS[0]))
    lab.events.wait("key", lambda data: data.get("rotate_aes_key"))
    wait_until(lambda: protected(lab.master) == HOSTS, what="the key and its data")
    assert lab.run("test.ping") == [True] * len(HOSTS)
    assert story(lab, HOSTS[0]) == []


def test_a_minion_that_asks_for_our_id_gets_nothing_of_the_object(lab):
    id_, master, pki = HOSTS[-1], lab.master, lab.master.root / "pki"
    other = f"esxi.vc1.{id_}"
    with Minion(master, id_, accepted=False) as minion:
        assert "--include-denied" in wait_logged(master, f"a minion has asked for the id {id_}")
        key = (minion.root / "pki" / "minion.pub").read_text().split()
        assert (pki / "minions_denied" / id_).read_text().split() == key
        assert value(master, id_, "grains.get", "os") == "ESXi"

    master.key("--yes", "--include-denied", "--accept", id_)
    assert lab.events.wait(f"vsphere/esxi/{other}/renamed").data["old_id"] == id_
    wait_logged(master, f"a minion's key holds the id {id_}")
    assert protected(master) == sorted([*HOSTS[:-1], other])
    jid = lab.publish("test.ping", tgt=id_)["jid"]
    assert lab.run("test.ping", ids=[other]) == [True]
    assert lab.events.seen(f"salt/job/{jid}/ret/*") == []
    assert (pki / "minions" / id_).read_text().split() == key

    # A new name is the occasion for a new id.
    for state in ("minions_denied", "minions"):
        (pki / state / id_).unlink(missing_ok=True)
    host = lab.vc.host(id_)

    def rename(name):
        lab.vc.rename(host, name)
        return lab.events.wait("vsphere/esxi/*/renamed", lambda data: data["name"] == name).data["id"]

    # The id is free once the engine has looked at the keys again.
    wait_until(lambda: rename("spare.lab.test") and rename(id_) == id_, what="the host to have its id back")


# Hangs and floods


def test_status_gives_up_on_a_frozen_engine(lab):
    with lab.suspended("engine"), ThreadPoolExecutor() as pool:
        asking = [
            pool.submit(lab.master.halosphere, "status"),
            pool.submit(lab.master.run, "halosphere.status"),
        ]
        for done in (future.result() for future in asking):
            assert done.returncode and "is not answering" in done.stdout + done.stderr


def test_a_template_that_loops_for_ever_leaves_its_host_alone_unknown(lab):
    stuck, other = HOSTS[:2]
    loop = "{% for _ in range(99999) %}" * 3 + "{% endfor %}" * 3
    lab.master.write_state(
        "baseline.sls", f"{{% if grains.id == '{stuck}' %}}{loop}{{% endif %}}\n{BASELINE}"
    )
    try:
        lab.set([other], 8)
        lab.drift(other, 8)
        assert lab.run("test.ping") == [True] * len(HOSTS)
        assert "compile_timeout" in lab.events.wait(f"vsphere/esxi/{stuck}/unknown").data["reason"]
        lab.run("state.apply", ids=[other])
        assert lab.vc.get_option(other, OPTION) == WANTED
    finally:
        lab.master.write_state("baseline.sls", BASELINE)
    lab.events.wait(f"vsphere/esxi/{stuck}/compliant")


def test_a_flood_stops_neither_jobs_nor_drift_and_a_return_that_it_costs_is_known_to_be_missing(lab):
    master = lab.master

    def lowstate(sls, jid="1", **more):
        chunk = {"state": "test", "fun": "nop", "name": "it", "__id__": "it", "__sls__": sls, **more}
        return flood.returned("web1", "state.show_lowstate", [chunk], jid)

    def entry():
        return json.loads(master.halosphere("index", "show", "web1", "--json").stdout or "{}")

    key = master.write("pki/minions/web1", "a minion's key")
    with flood.writer(master, lab.events) as send, ThreadPoolExecutor() as pool:
        wait_until(entry, what="the minion's entry")
        enough = threading.Event()
        flooding = pool.submit(send, itertools.takewhile(lambda _: not enough.is_set(), flood.noise()))
        try:
            lab.events.wait("salt/job/5001/new")
            lab.set(HOSTS[:1], 9)
            lab.drift(HOSTS[0], 9)
            assert lab.run("test.ping") == [True] * len(HOSTS)
        finally:
            enough.set()
        flooding.result()
        wait_until(lambda: send([lowstate("old")]) or entry()["status"] == "current", what="a current entry")

        dropped = status(master)["queues"]["bus_dropped"]
        # An empty lowstate makes the index ask the bridge, so nothing after it is read.
        with lab.suspended("bridge"):
            send([flood.returned("stranger", "state.show_lowstate", [])])
            # More than the 64 MiB that may wait, and then a return that is too large for what room is left.
            send([flood.returned("stranger", "state.apply", "x" * (1 << 18))] * 260)
            send([lowstate("new", "2", comment="x" * (1 << 19))])
            lab.events.wait("salt/job/2/ret/web1")
            # The engine has heard all of that once it has heard an event of its own.
            lab.set(HOSTS[:1], WANTED)
            lab.events.wait(f"vsphere/esxi/{HOSTS[0]}/compliant")
            wait_until(lambda: status(master)["queues"]["events"] == 0, what="the engine's own event")
        assert status(master)["queues"]["bus_dropped"] > dropped
        assert "missed" in wait_until(lambda: entry()["reason"], what="a doubt")
        refused = master.halosphere("find", "--strict", "SLS@old")
        assert (refused.returncode, refused.stdout) == (1, "") and "cannot vouch for web1" in refused.stderr
        wait_until(lambda: send([lowstate("new")]) or entry()["status"] == "current", what="a current entry")
    key.unlink()


# This restarts the master, so it comes last.
def test_after_the_master_restarts_with_no_cachedir_ids_stay_and_drift_is_a_change(running):
    lab, master = running, running.master
    master.stop()
    shutil.rmtree(master.config["cachedir"])
    [(last,)] = lab.sql("SELECT max(sequence) FROM events")
    lab.set(HOSTS[:1], 10)
    lab.start_master()
    master.wait_ready()
    wait_until(lambda: protected(master) == HOSTS, what="cached data")
    lab.ping()

    def last_drift():
        told = value(master, HOSTS[0], "drift.history")
        drift = next((event for event in told if event["event"] == "drift"), None)
        return drift if drift and drift["states"][0]["actual"] == 10 else None

    assert wait_until(last_drift, what="the drift")["cause"] == "change"
    lab.settle()
    since = {tag.rpartition("/")[2] for (tag,) in lab.sql(f"SELECT tag FROM events WHERE sequence > {last}")}
    assert since.isdisjoint({"added", "removed", "renamed"})
