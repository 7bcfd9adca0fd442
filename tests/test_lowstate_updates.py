"""What changes the index of states, on one real master with three real minions. The tests run in order."""

import json
import re
from functools import partial
from pathlib import Path

import pytest

from saltext.halosphere.demo.lab import wait_until
from support.lowstate import (
    ALL,
    STATES,
    WEB,
    ask,
    find,
    held,
    jobs,
    mark,
    refresh,
    result,
    returned,
    start,
    stop_minions,
)
from support.vsphere import Simulator


@pytest.fixture(scope="module")
def master():
    with start() as master:
        yield master


@pytest.fixture(scope="module")
def vcenter(binary):
    with Simulator(binary, "--hosts", 1) as vcenter:
        yield vcenter


def status(master, id):
    return ask(master, "index_show", id=id)["status"]


def accept(master, *ids):
    folder = Path(master.config["pki_dir"], "minions")
    for id in ids:
        master.write(folder / id, (folder / "web1").read_text())
    master.client.event.fire_event({"act": "accept", "id": ids[0], "result": True}, "salt/key")
    wait_until(lambda: ask(master, "index")["accepted"] == 3 + len(ids))


def delete(master, glob):
    assert master.key("-y", "--rotate-aes-key=False", "-d", glob).returncode == 0
    wait_until(lambda: ask(master, "index")["accepted"] == 3)


def schedule(master, id, fun, **kwargs):
    job = {"function": fun, "job_kwargs": kwargs, "days": 1}
    with master.events() as events:
        for verb, options in [("add", job), ("run_job", None)]:
            master.cmd(id, f"schedule.{verb}", [fun], options)
        events.wait(f"salt/job/*/ret/{id}", lambda ret: ret.get("schedule") == fun)
    # A scheduled job returns before it ends, and until then the minion refuses other state jobs.
    wait_until(lambda: not master.cmd(id, "saltutil.is_running", [fun])[id]["ret"])
    # Or it would run again whenever the minion starts.
    assert master.cmd(id, "schedule.delete", [fun])[id]["ret"]["result"]


def test_a_partial_run_never_shrinks_an_entry_and_what_was_applied_by_hand_is_kept_apart(master):
    before = held(master, "web1")
    master.cmd("web1", "state.sls", ["tls"])
    ran = master.cmd("web1", "state.highstate", kwarg={"exclude": "common"})["web1"]["ret"]
    assert {state["__sls__"] for state in ran.values()} == {"apache", "apache.site", "tls"}
    schedule(master, "web1", "state.highstate", exclude="common")
    master.cmd("web1", "state.apply", ["debug"])
    wait_until(lambda: find(master, "ID@strace", source="manual"))
    assert held(master, "web1") == before
    assert master.halosphere("find", "-T", "debug").stdout == ""
    assert master.halosphere("find", "-T", "debug", "--source", "manual").stdout == "web1\n"
    assert find(master, "SLS@tls", source="manual") == []
    assert status(master, "web1") == "current"


def test_a_run_cut_short_by_failhard_never_shrinks_an_entry(master):
    before = held(master, "db1")
    failing = master.minions["db1"].write("fail", "")
    assert list(master.cmd("db1", "state.apply")["db1"]["ret"]) == [
        "test_|-gate_|-gate_|-configurable_test_state"
    ]
    mark(master, "db1", "after-failhard")
    assert held(master, "db1") == before
    failing.unlink()
    refresh(master)


def test_a_trimmed_return_keeps_the_entry_and_makes_every_way_in_doubt_it(master):
    before = held(master, "web2")
    returned(master, "web2", **{"return": "VALUE_TRIMMED"})
    wait_until(lambda: status(master, "web2") == "stale")
    assert held(master, "web2") == before
    done = master.halosphere("find", "SLS@apache")
    assert (done.returncode, done.stdout.split()) == (0, WEB) and "cannot vouch for web2" in done.stderr
    done = master.halosphere("find", "--strict", "--list", "SLS@apache")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(r"web2 +stale", master.halosphere("index", "--minions").stdout)
    with master.events() as events:
        assert master.halosphere("salt", "--strict", "-T", "apache", "test.echo", "x").returncode == 2
        assert jobs(events, "test.echo") == []
    done = master.run("lowstate.find", "SLS@apache", "strict=True")
    assert done.returncode != 0 and "cannot vouch for web2" in done.stdout
    refresh(master)


def test_more_matches_than_fit_in_an_argument_get_the_job_and_deleted_keys_leave_the_index(master):
    ids = [f"{'x' * 200}{number:03}" for number in range(700)]
    accept(master, *ids)
    for id in ids:
        returned(master, id, **{"return": result("postgres", "postgres-pkgs")})
    wait_until(lambda: len(find(master, "SLS@postgres")) == 701)
    with master.events() as events:
        done = master.halosphere("salt", "-T", "postgres", "--async", "test.echo", "many")
        assert done.returncode == 0, done.stderr
        assert jobs(events, "test.echo")[0]["tgt"] == ["db1", *ids]
        events.wait("salt/job/*/ret/db1", lambda ret: ret["return"] == "many")
    delete(master, "xx*")
    assert find(master, "SLS@postgres") == ["db1"]


def test_a_failed_compile_keeps_the_entry_and_each_kind_of_full_return_replaces_it(master):
    before = held(master, "db1")
    master.write_state("postgres.sls", "{{ broken")
    assert master.cmd("db1", "state.apply")["db1"]["retcode"] != 0
    mark(master, "db1", "after-failure")
    assert (status(master, "db1"), held(master, "db1")) == ("stale", before)
    done = master.halosphere("index", "refresh", "db1")
    assert done.returncode == 1 and re.search("db1 +stale", done.stdout)

    ways = [(master.cmd, "state.show_highstate"), (master.cmd, "state.show_lowstate")]
    for number, (send, fun) in enumerate(
        [*ways, (master.cmd, "state.apply"), (partial(schedule, master, test=True), "state.apply")]
    ):
        master.write_state("postgres.sls", f"postgres-{number}: test.nop")
        send("db1", fun)
        wait_until(lambda number=number: find(master, f"ID@postgres-{number}"), what=fun)
        assert held(master, "db1")["ids"] == before["ids"] - {"postgres-pkgs"} | {f"postgres-{number}"}
    master.write_state("postgres.sls", STATES["postgres.sls"])
    refresh(master, "--all")


def test_an_sls_with_no_states_is_not_vouched_for_by_a_run_that_cannot_show_it(master):
    master.write_state("top.sls", STATES["top.sls"].replace("[tuning]", "[common]"))
    master.cmd("web2", "state.apply")
    wait_until(lambda: not find(master, "NAME@apache2-tuned"))
    assert list(ask(master, "find", query="SLS@tuning and web2")["unvouched"]) == ["web2"]
    assert not ask(master, "find", query="SLS@tls and web2")["unvouched"]
    refresh(master, "web2")
    answer = ask(master, "find", query="SLS@tuning and web2")
    assert (answer["ids"], answer["unvouched"]) == ([], {})
    master.write_state("top.sls", STATES["top.sls"])
    refresh(master, "--all")


def test_a_key_is_unvouched_from_the_moment_that_it_is_accepted(master):
    """As under `auto_accept`, the key appears with no `salt/key` event."""
    folder = Path(master.config["pki_dir"], "minions")
    master.write(folder / "web3", (folder / "web1").read_text())
    done = master.halosphere("find", "--strict", "SLS@apache")
    assert (done.returncode, done.stdout) == (1, "") and "cannot vouch for web3:" in done.stderr
    delete(master, "web3")


def test_reading_never_makes_a_state_run_fail_in_either_order(master):
    """A template and a state each wait at a gate, so that the two jobs overlap for certain."""
    gate = master.root / "gate"
    wait = f"touch {gate}.reached; while [ -e {gate} ]; do sleep 0.1; done"

    def hold(text):
        gate.with_suffix(".reached").unlink(missing_ok=True)
        gate.touch()
        master.write_state("postgres.sls", text)

    with master.events() as events:
        hold(f"{{% do salt.cmd.shell('{wait}') %}}\nread-first: test.nop")
        ask(master, "index_refresh", ids=["db1"])
        wait_until(gate.with_suffix(".reached").exists)
        reply = master.cmd("db1", "state.apply", ["debug"])["db1"]
        gate.unlink()
        assert reply["retcode"] == 0, reply
        wait_until(lambda: not ask(master, "index")["refreshing"])
        assert find(master, "ID@read-first") == ["db1"]

        hold(f"run-first:\n  cmd.run:\n    - name: '{wait}'")
        jid = master.client.cmd_async("db1", "state.apply")
        wait_until(gate.with_suffix(".reached").exists)
        done = master.halosphere("index", "refresh", "db1")
        assert done.returncode == 1 and "the last try to read it failed" in done.stdout
        gate.unlink()
        assert events.wait(f"salt/job/{jid}/ret/db1").data["retcode"] == 0
        wait_until(lambda: not ask(master, "index")["refreshing"])
        assert wait_until(lambda: find(master, "ID@run-first")) == ["db1"]
    master.write_state("postgres.sls", STATES["postgres.sls"])
    refresh(master, "--all")


def test_the_index_survives_a_restart_and_the_backfill_follows_a_change_to_the_states(master, vcenter):
    master.cmd("web1", "state.apply", ["debug"])
    wait_until(lambda: "web1" in find(master, "SLS@debug", source="manual"))
    before = {id: held(master, id) for id in ALL}
    stop_minions(master)
    master.config["engines"] = [{"halosphere": {"vcenters": {"vc1": vcenter.config()}, "kinds": ["esxi"]}}]
    master.restart()
    master.wait_ready()
    assert {id: held(master, id) for id in ALL} == before
    assert "web1" in find(master, "SLS@debug", source="manual")

    def jobs():
        return json.loads(master.run("jobs.list_jobs", "--out=json").stdout)

    earlier = jobs()
    master.minions["db1"].start()
    master.write_state("postgres.sls", "rotated: test.nop")
    wait_until(lambda: find(master, "ID@rotated") == ["db1"] and status(master, "db1") == "current")
    wait_until(lambda: list(ask(master, "find", query="ID@rotated")["unvouched"]) == WEB)
    new = [job for jid, job in jobs().items() if jid not in earlier]
    # A verdict on a host is in the job cache too, as a job that was never sent.
    new = [job for job in new if job["User"] != "halosphere" and not job["Function"].startswith("runner.")]
    assert {job["Function"] for job in new} == {"test.try"}, new
    sent = {job["Arguments"][0]["module"] for job in new}
    assert sent == {f"state.show_{what}" for what in ("top", "highstate", "lowstate")}


def test_simulated_vsphere_objects_are_targets_beside_minions(master, vcenter):
    host = "esx0001.lab.test"
    assert wait_until(lambda: find(master, "SLS@role.esxi and ID@lock?out and G@os:ESXi")) == [host]
    done = master.halosphere("salt", "-C", "SLS@lockout or SLS@postgres", "test.ping", "-s", "--out=json")
    assert json.loads(done.stdout) == {"db1": True, host: True}
