"""The safety rules of mending, and the commands that steer it, on a real master. vCenter is simulated."""

import contextlib
import datetime
import json
import random
import sqlite3
from pathlib import Path

import psutil
import pytest
import yaml

from saltext.halosphere.control import ask
from saltext.halosphere.demo.lab import wait_until
from support import baseline
from support.baseline import esx, sls
from support.jobs import status
from support.vsphere import Simulator, wait

RULES = Path(__file__).parents[1] / "reactors"
OPTION, OTHER, SCOPED = "Security.AccountLockFailures", "Security.AccountUnlockTime", "Power.PerfBias"
PRESENT = "vmware_esxi.advanced_config_present"
LOCKOUT = {"lockout": (PRESENT, {"name": OPTION, "value": 5, "control": "AC-7"})}
# Hosts are dealt round the clusters, so this one has hosts 1, 6 and 11.
CLUSTER = "cluster.vc1.cluster01"
FILES = {
    "states/top.sls": f"base: {{'esx*': [own], '{CLUSTER}': [scoped]}}",
    "states/own.sls": "{% import_json 'by_id.json' as by_id %}"
    "{{ by_id.get(grains['id'], by_id['default']) | json }}",
    "states/by_id.json": json.dumps({"default": yaml.safe_load(sls(LOCKOUT))}),
    "states/scoped.sls": sls({"bias": (PRESENT, {"name": SCOPED, "value": 17, "host_name": "*"})}),
    "pillar/top.sls": "base: {'*': [own]}",
    "pillar/own.sls": "{% import_json 'by_id.json' as by_id %}{{ by_id.get(grains['id'], {}) | json }}",
    "pillar/by_id.json": "{}",
}


@pytest.fixture(scope="module")
def lab(binary):
    rules = {"vsphere/*/*/drift": "remediate", "vsphere/esxi/*/added": "new-host"}
    config = {"reactor": [{tag: [str(RULES / f"{rule}.sls")]} for tag, rule in rules.items()]}
    engine = {"kinds": ["cluster", "esxi"], "mend_interval": 1, "backfill": False}
    with (
        Simulator(binary, "--clusters", 5, "--hosts", 12, "--vms", 0) as vc,
        baseline.start(vc, FILES, engine, config) as lab,
    ):
        yield lab


def command(lab, name, **args):
    return ask(lab.master.config, name, **args)


def cli(lab, *args):
    done = lab.master.halosphere(*args, "--json")
    assert done.returncode in (0, 1) and done.stdout, done.stderr
    return json.loads(done.stdout)


def refusal(lab, *args):
    done = lab.master.halosphere(*args)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


def event(lab, target, what, **fields):
    return lab.events.wait(f"vsphere/*/{target}/{what}", lambda data: fields.items() <= data.items()).data


def edit(lab, folder, host, value):
    """Changes what the states or the pillar give one host, and has the engine take it in."""
    path = lab.master.root / folder / "by_id.json"
    lab.master.write(path, json.dumps(json.loads(path.read_text()) | {host: value}))
    lab.call(host, "saltutil.refresh_pillar")


def set_states(lab, host, states):
    edit(lab, "states", host, yaml.safe_load(sls(states)))


def drift(lab, host, key=OPTION, owner=None):
    lab.vc.set_option(host, key, 1)
    return event(lab, owner or host, "drift", cause="change")


def wait_value(lab, host, value=5, key=OPTION):
    wait_until(lambda: lab.vc.get_option(host, key) == value, what=f"{key} to be {value} on {host}")


def held(lab, host):
    return next((row for row in command(lab, "held") if row["id"] == host), None)


def kill_engine(lab):
    pid = status(lab.master)["pid"]
    psutil.Process(pid).kill()
    wait_until(lambda: lab.master.wait_ready()["pid"] != pid)


def test_waivers_and_pauses_name_who_gave_them_and_outlive_a_restart(lab):
    waived, paused = esx(2), esx(3)
    assert "did you mean 'AC-7'" in refusal(lab, "waive", waived, "AC-8", "--for", "2h", "--reason", "x")
    assert "halosphere inventory" in refusal(lab, "waive", "nope*", "AC-7", "--for", "2h", "--reason", "x")
    assert "length of time" in refusal(lab, "waive", waived, "AC-7", "--for", "soon", "--reason", "x")
    assert "id is empty" in refusal(lab, "pause", "--id", "")
    assert "no stored waiver" in refusal(lab, "unwaive", waived, "AC-7")
    assert cli(lab, "waivers") == []

    given = cli(lab, "waive", "ESX0002*", "ac-7", "--for", "2h", "--reason", "a move", "--ticket", "CHG-1")
    assert given["matches"] == {waived: ["lockout"]} and given["owner"]
    done = lab.master.run("halosphere.pause", "firmware", f"id={paused}", "duration=1h", "--out=json")
    assert not json.loads(done.stdout)["paused"]
    lab.vc.set_option(waived, OPTION, 1)
    drift(lab, paused)
    event(lab, paused, "held", reason="paused")
    kill_engine(lab)

    assert cli(lab, "waivers") == [given] and "CHG-1" in lab.master.halosphere("waivers").stdout
    [row] = json.loads(lab.master.run("halosphere.held", "--out=json").stdout)
    assert (row["id"], row["reason"], row["states"][0]["state_id"]) == (paused, "paused", "lockout")
    assert "firmware" in lab.master.halosphere("held").stdout
    report = cli(lab, "report")
    [state] = next(entry for entry in report["objects"] if entry["id"] == waived)["states"]
    assert (state["status"], state["waiver"]["owner"]) == ("waived", given["owner"])
    assert [(pause["id"], pause["user"]) for pause in report["pauses"]] == [(paused, given["owner"])]
    assert [lab.vc.get_option(host, OPTION) for host in (waived, paused)] == [1, 1]

    assert lab.master.run("halosphere.unwaive", waived, "AC-7").returncode == 0
    assert len(cli(lab, "resume", "--id", paused)["lifted"]) == 1
    for host, path in ((waived, "mending.waiver.ac-7"), (paused, "mending.pause")):
        wait_value(lab, host)
        began, ended = (
            entry for entry in command(lab, "journal", id=host)["entries"] if entry["path"] == path
        )
        assert (began["old"], ended["new"], began["new"]) == (None, None, ended["old"])
        assert began["user"] == ended["user"] == given["owner"]

    command(lab, "pause", id=paused, **{"for": "1s"})
    lab.events.wait("vsphere/engine/resumed", lambda data: data["reason"] == "the pause has expired")


def test_a_waiver_or_window_that_vanishes_from_pillar_lifts_no_guard(lab):
    host = esx(4)
    waiver = {"control": "AC-7", "reason": "why", "expires": "2099-01-31"}
    edit(lab, "pillar", host, {"halosphere": {"waivers": [waiver], "windows": ["daily"]}})
    lab.vc.set_option(host, OPTION, 1)
    lab.wait_status(host, "lockout", "waived")
    [listed] = command(lab, "waivers")
    assert (listed["source"], listed["expires"], listed["matches"]) == (
        "pillar",
        "2099-01-31",
        {host: ["lockout"]},
    )
    edit(lab, "pillar", host, {})
    event(lab, host, "drift", cause="desired")
    assert lab.call(host, "drift.remediate")["status"] == "nothing"
    assert "have gone" in lab.call(host, "drift.remediate", causes="desired")["detail"]
    assert lab.vc.get_option(host, OPTION) == 1
    assert command(lab, "resume")["without_windows"] == [host]
    wait_value(lab, host)


@pytest.mark.parametrize("switch", ["test", "minion_blackout"])
def test_a_freeze_in_pillar_holds_mending(lab, switch):
    host = esx(5)
    edit(lab, "pillar", host, {switch: True})
    drift(lab, host)
    assert switch in event(lab, host, "held", reason="frozen")["detail"]
    assert lab.vc.get_option(host, OPTION) == 1
    edit(lab, "pillar", host, {})
    assert "has gone from pillar" in lab.call(host, "drift.remediate")["detail"]
    edit(lab, "pillar", host, {switch: False})
    wait_value(lab, host)


def test_mend_false_holds_a_state_as_risky_and_the_others_are_mended(lab):
    host = esx(7)

    def declare(mend):
        set_states(lab, host, LOCKOUT | {"unlock": (PRESENT, {"name": OTHER, "value": 900, "mend": mend})})

    declare(False)
    drift(lab, host, OTHER)
    assert "mend: false" in event(lab, host, "held", reason="risky")["detail"]
    drift(lab, host)
    wait_value(lab, host)
    wait_until(lambda: held(lab, host))
    assert held(lab, host)["states"] == [{"state_id": "unlock", "member": None, "reason": "risky"}]
    declare(True)
    wait_value(lab, host, 900, OTHER)


def test_an_edit_is_not_written_from_behind_onchanges_nor_by_an_earlier_request(lab):
    host = esx(8)

    def declare(value, **requisite):
        set_states(lab, host, LOCKOUT | {"unlock": (PRESENT, {"name": OTHER, "value": value, **requisite})})

    for value in (900, 600):
        declare(value, onchanges=[{"vmware_esxi": "lockout"}])
    drift(lab, host)
    assert "not asked for" in event(lab, host, "held", reason="failed")["detail"]
    assert (lab.vc.get_option(host, OPTION), lab.vc.get_option(host, OTHER)) == (5, 900)

    command(lab, "pause", id=host)
    declare(600)
    assert lab.call(host, "drift.remediate", causes="desired")["reason"] == "paused"
    declare(300)
    command(lab, "resume")
    wait_until(lambda: not held(lab, host))
    assert lab.vc.get_option(host, OTHER) == 900
    lab.call(host, "drift.remediate", causes="desired")
    assert lab.vc.get_option(host, OTHER) == 300


def test_states_that_undo_each_other_are_unknown_and_not_mended(lab):
    host = esx(9)
    set_states(lab, host, LOCKOUT | {"rival": (PRESENT, {"name": OPTION, "value": 3})})
    states = event(lab, host, "unknown")["states"]
    assert len(states) == 2 and all("'lockout'" in s["reason"] and "'rival'" in s["reason"] for s in states)
    with lab.writing():
        assert lab.call(host, "drift.remediate", causes="change,desired")["status"] == "nothing"

    set_states(lab, esx(11), LOCKOUT | {"own bias": (PRESENT, {"name": SCOPED, "value": 4})})
    assert f"'bias' in scoped of {CLUSTER}" in event(lab, esx(11), "unknown")["reason"]
    assert sorted(row["id"] for row in command(lab, "conflicts")) == [host, host, esx(11)]
    for each in (host, esx(11)):
        set_states(lab, each, LOCKOUT)
    assert command(lab, "conflicts") == []


def test_a_scoped_state_is_mended_host_by_host_and_its_guards_are_checked_at_the_write(lab):
    first, second = esx(1), esx(6)
    wait(lab.vc.host(first).EnterMaintenanceMode(0))
    drift(lab, first, SCOPED, CLUSTER)
    event(lab, CLUSTER, "held", reason="maintenance_mode")
    drift(lab, second, SCOPED, CLUSTER)
    event(lab, CLUSTER, "remediated")
    assert [lab.vc.get_option(host, SCOPED) for host in (first, second)] == [1, 17]
    wait(lab.vc.host(first).ExitMaintenanceMode(0))
    event(lab, CLUSTER, "compliant")

    # A job keeps the host's queue, so the cluster's mend passes the guards and then waits there.
    slow = {"wait": ("test.fail_without_changes", {"retry": {"attempts": 2, "interval": 600}})}
    lab.master.write_state("slow.sls", sls(slow))
    jid = lab.master.client.pub(second, "state.apply", ["slow"], timeout=60)["jid"]
    wait_until(lambda: lab.call(second, "saltutil.find_job", jid))
    drift(lab, second, SCOPED, CLUSTER)
    wait_until(lambda: running_mends(lab))
    command(lab, "pause")
    lab.call(second, "saltutil.kill_job", jid)
    event(lab, CLUSTER, "held", reason="paused")
    assert lab.vc.get_option(second, SCOPED) == 1
    command(lab, "resume")
    wait_value(lab, second, 17, SCOPED)


def running_mends(lab):
    """The mends that have taken their place in a cluster's limit."""
    with contextlib.closing(sqlite3.connect(lab.master.root / "pki/halosphere/halosphere.db")) as db:
        [note] = db.execute("SELECT value FROM notes WHERE key = 'mend/switches'").fetchone()
    return [end for mends in json.loads(note)["mending"].values() for end in mends.values() if end is None]


def test_a_mend_that_a_kill_cuts_short_is_finished(lab):
    host = esx(10)
    lab.vc.inject("hang", matching="UpdateOptions")
    drift(lab, host)
    wait_until(lambda: lab.vc.stats()["faults_left"] == 0)
    kill_engine(lab)
    wait_value(lab, host)
    event(lab, host, "compliant")

    supervisor = psutil.Process(status(lab.master)["pid"]).parent()
    [bridge] = (
        c for c in supervisor.children() if c.nice() == supervisor.nice() and c.cmdline()[-1] != "engine"
    )
    bridge.suspend()
    lost = drift(lab, host)
    lab.events.wait("salt/job/*/new", lambda job: lost["event_id"] in str(job["arg"]))
    bridge.kill()
    assert event(lab, host, "drift")["event_id"] == lost["event_id"]
    wait_value(lab, host)


def test_a_new_host_is_onboarded_in_maintenance_mode(lab):
    host = esx(99)
    states = yaml.safe_load(sls({"lockout": (PRESENT, {"name": OPTION, "value": 9})}))
    path = lab.master.root / "states/by_id.json"
    lab.master.write(path, json.dumps(json.loads(path.read_text()) | {host: states}))
    lab.vc.add_host(host, "cluster05", maintenance=True)
    event(lab, host, "remediated")
    assert lab.vc.get_option(host, OPTION) == 9 and lab.vc.host(host).runtime.inMaintenanceMode


@pytest.mark.parametrize("seed", range(3))
def test_a_random_history_writes_only_what_held_and_only_with_every_guard_open(lab, seed):
    """The rules that `src/mend/model` tests on the decisions, against vCenter's own record of writes."""
    host, rng = esx(12), random.Random(seed)
    closed = (datetime.datetime.now() + datetime.timedelta(days=3)).strftime("%a")
    waiver = {"AC-7": {"reason": "why", "expires": "2099-01-31"}}
    edited = {"lockout": (PRESENT, {"name": OPTION, "value": 7, "control": "AC-7"})}

    def pillar(ours):
        return lambda: edit(lab, "pillar", host, {"halosphere": {"windows": "always"} | ours})

    guards = {
        "pause": (lambda: command(lab, "pause", id=host), lambda: command(lab, "resume")),
        "waiver": (
            lambda: command(lab, "waive", id=host, control="AC-7", reason="why", **{"for": "1h"}),
            lambda: command(lab, "unwaive", id=host, control="AC-7"),
        ),
        "pillar": (
            lambda: pillar(rng.choice([{"windows": closed}, {"waivers": waiver}, {"exceptions": waiver}]))(),
            pillar({}),
        ),
        "file": (
            lambda: set_states(lab, host, rng.choice([{}, edited, {"lockout": (PRESENT, {"name": OPTION})}])),
            lambda: set_states(lab, host, LOCKOUT),
        ),
    }
    start, shut, forbidden = len(lab.vc.writes()), {}, []
    steps = [*guards, *guards, *["change"] * 4, *(["kill"] if seed == 0 else [])]
    for step in rng.sample(steps, len(steps)):
        if step == "change":
            lab.vc.set_option(host, OPTION, rng.choice([1, 2, 3]))
            lab.job(host, "drift.remediate")
        elif step == "kill":
            kill_engine(lab)
        elif step in shut:
            forbidden += [(step, write) for write in lab.vc.writes()[shut.pop(step) :]]
            guards[step][1]()
        else:
            guards[step][0]()
            # This job waits for the queue, so no write that was allowed before is still on its way.
            lab.job(host, "drift.remediate")
            shut[step] = len(lab.vc.writes())

    def is_settled():
        [state] = lab.call(host, "drift.status")["states"]
        holds = lab.vc.get_option(host, OPTION) == 5
        return holds or (state["status"], state.get("cause")) == ("drifted", "desired")

    wait_until(is_settled, what="the drift to be mended, or left to a person")
    ours = [write for write in lab.vc.writes()[start:] if write["account"] == lab.vc.config()["user"]]
    assert [(guard, write) for guard, write in forbidden if write in ours] == []
    assert all([(c["key"], c["new"]) for c in write["changes"]] == [(OPTION, 5)] for write in ours)
    lab.call(host, "state.apply")
    drift(lab, host)
    wait_value(lab, host)


def test_a_silent_vcenter_vouches_for_nothing_now_or_later(lab):
    def statuses(*args):
        return {entry["status"] for entry in cli(lab, "report", *args)["objects"] if entry["kind"] == "esxi"}

    lab.vc.inject("hang", matching="WaitForUpdatesEx")
    lab.vc.set_option(esx(2), "Annotations.WelcomeMessage", "ends the wait that is open")
    wait_until(lambda: lab.vc.stats()["faults_left"] == 0)
    during = datetime.datetime.now(datetime.timezone.utc).isoformat()
    wait_until(lambda: status(lab.master)["compliance"].get("compliant") is None)
    assert statuses() == statuses("--as-of", during) == statuses("--as-of", "5s") == {"unknown"}
    kill_engine(lab)
    assert statuses() == {"compliant"} and statuses("--as-of", during) == {"unknown"}


def test_a_report_that_judged_nothing_is_not_clean(lab):
    assert cli(lab, "report")["clean"]
    lab.master.write_state("top.sls", "base: {'exs*': [own]}")
    wait_until(lambda: set(status(lab.master)["compliance"]) == {"not_checked"})
    report = cli(lab, "report")
    assert not report["clean"] and "top.sls" in report["problems"][0]
