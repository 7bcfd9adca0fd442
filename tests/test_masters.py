"""A top master over two real syndics, the switch-over between those two, and then a second top master.

vCenter is simulated. The tests run in order.
"""

import contextlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import salt.version

from saltext.halosphere.control import ask
from saltext.halosphere.demo.lab import Master, Minion, wait_until
from saltext.halosphere.fleet.message import FUNCTION, Signer
from support.baseline import KINDS, by_id, esx, set_extra_config, values
from support.jobs import accepted, printed, status, value
from support.masters import OPTION, beside, put_below
from support.vsphere import Simulator

RULES = Path(__file__).parents[1] / "reactors"
STATES = {
    "top.sls": "base: {'G@os:ESXi': [host], 'vm.*': [vm]}",
    "host.sls": f"{OPTION}: {{vmware_esxi.advanced_config_present: [value: {{{{ pillar.failures }}}}]}}",
    "vm.sls": "guestinfo.copy: vmware_vm.extra_config_absent",
}
# Each master has a value of its own in pillar, which shows whose files were used.
FAILURES = {"top": 9, "east": 6, "west": 7}
# Hosts and VMs are dealt round the clusters: east has the odd ones, and west the even ones.
HOSTS = {esx(1): "east", esx(2): "west", esx(3): "east", esx(4): "west"}
# The syndic of Salt 3008.4 hangs after its first request over ZeroMQ, with or without an engine.
UPLINK = {"transport": "tcp"} if salt.version.__saltstack_version__.major >= 3008 else {}


def block(vc, name, cluster, **more):
    options = {"vcenters": {name: vc.config()}, "kinds": KINDS, "include": {"cluster": cluster}}
    return options | {"max_targets": 1, "backfill": False} | more


def master(name, engine, config):
    made = Master(engine, {"id": name} | config)
    for path, text in STATES.items():
        made.write_state(path, text)
    made.write_pillar("top.sls", "base: {'*': [site]}")
    made.write_pillar("site.sls", f"failures: {FAILURES[name]}")
    return made


def misleading(vc, folder):
    """What a minion or syndic on the same machine may have. Any of it would show if the engine read it."""
    return {
        "engines": [{"halosphere": block(vc, "stray", "*")}],
        "file_roots": {"base": [str(folder)]},
        "pillar_roots": {"base": [str(folder)]},
        "saltenv": "stray",
        "pillarenv": "stray",
        "state_top": "stray.sls",
        "test": True,
        "grains": {"stray": True},
        "pillar": {"failures": 1},
        "stray": True,
    }


@pytest.fixture(scope="module")
def site(binary):
    rules = {"*/*/drift": "remediate", "esxi/*/added": "new-host", "engine/paused": "inconsistent"}
    reactor = [{f"vsphere/{tag}": [str(RULES / f"{rule}.sls")]} for tag, rule in rules.items()]
    with contextlib.ExitStack() as stack:
        vc = stack.enter_context(Simulator(binary, "--clusters", 2, "--hosts", 4, "--vms", 2))
        for host, name in HOSTS.items():
            vc.set_option(host, OPTION, FAILURES[name])
        top = master("top", None, {"order_masters": True, "syndic_wait": 1, "reactor": reactor} | UPLINK)
        east = master("east", block(vc, "vc1", "cluster01", active_on="east"), {})
        west = master("west", block(vc, "vc2", "cluster02"), {"zmq_filtering": True, "job_cache": False})
        # A second entry, as when a block is pasted in twice.
        west.config["engines"] *= 2
        for lower in (east, west):
            options = misleading(vc, lower.root / "nowhere")
            put_below(top, lower, options)
            lower.write(lower.config_dir / "minion.d/stray.conf", json.dumps(options))
        for each in (top, east, west):
            stack.callback(each.close)
        for each in (top, east, west):
            each.start()
        events = top.events()
        syndics = stack.enter_context(contextlib.ExitStack())
        for lower in (east, west):
            lower.wait_ready()
            syndics.enter_context(beside(lower, "salt-syndic", lambda: True))
        site = SimpleNamespace(vc=vc, top=top, east=east, west=west, events=events, syndics=syndics)
        # A syndic says that it has started before its subscription is in place.
        for lower, host in ((east, esx(1)), (west, esx(2))):
            events.wait(f"salt/syndic/{lower.config['id']}/start")
            wait_until(lambda host=host: is_heard(site, host), what=f"{host} to answer the top master")
        yield site


def is_heard(site, id_):
    jid = site.top.client.pub(id_, "test.true", timeout=60)["jid"]
    with contextlib.suppress(TimeoutError):
        return site.events.wait(f"salt/job/{jid}/ret/{id_}", timeout=3)
    return site.events.seen(f"salt/job/*/ret/{id_}", lambda data: data["fun"] == "test.true")


def from_top(site, tgt, fun, ids, arg=(), tgt_type="glob"):
    """A top master cannot know who will answer, so this waits for `ids` and not for `syndic_wait`."""
    jid = site.top.client.pub(tgt, fun, arg, tgt_type=tgt_type, timeout=60)["jid"]
    return jid, {id_: site.events.wait(f"salt/job/{jid}/ret/{id_}").data for id_ in ids}


def mends(site, id_):
    """The mending jobs that the top master sent to `id_`, once it has reacted to all that has come."""
    marker = f"marker.{len(site.events.seen())}"
    site.events.fire(f"vsphere/esxi/{marker}/drift", {"id": marker})
    site.events.wait("salt/job/*/new", lambda job: job["tgt"] == [marker])
    return site.events.seen(
        "salt/job/*/new", lambda job: (job["fun"], job["tgt"]) == ("drift.remediate", [id_])
    )


def test_the_top_master_pings_the_objects_of_both_and_keeps_their_returns(site):
    jid, returns = from_top(site, "os:ESXi", "test.ping", HOSTS, tgt_type="grain")
    assert {id_: it["return"] for id_, it in returns.items()} == dict.fromkeys(HOSTS, True)
    assert accepted(site.top) == {"east", "west"}
    wait_until(lambda: site.top.client.get_cache_returns(jid).keys() == HOSTS.keys(), what="the job cache")
    assert site.west.client.get_cache_returns(jid) == {}


def test_a_state_run_from_the_top_uses_the_lower_masters_files_and_pillar(site):
    other = "Security.AccountUnlockTime"
    site.top.write_state("once.sls", "only on the top master: test.fail_without_changes")
    for lower in (site.east, site.west):
        lower.write_state("once.sls", STATES["host.sls"].replace(OPTION, other))
    _, returns = from_top(site, "esx*", "state.apply", HOSTS, ["once"])
    for host, name in HOSTS.items():
        assert (list(by_id(returns[host]["return"])), returns[host]["retcode"]) == ([other], 0)
        assert site.vc.get_option(host, other) == FAILURES[name]


def test_the_top_master_finds_targets_and_reports_on_the_objects_of_both(site):
    top = site.top
    assert top.halosphere("find", "--strict", "SLS@host").stdout.split() == sorted(HOSTS)
    assert printed(top.run("lowstate.find", "SLS@host and I@failures:7", "--out=json")) == [esx(2), esx(4)]
    done = top.halosphere("salt", "--strict", "-T", "host", "test.ping", "--static", "--out=json")
    assert printed(done) == dict.fromkeys(HOSTS, True)
    done = top.halosphere("find", "SLS@host and")
    assert done.returncode == 2 and "^" in done.stderr

    rows = printed(top.run("halosphere.query", f"options.{OPTION}", "strict=True", "--out=json"))
    assert rows == [{"id": id_, f"options.{OPTION}": FAILURES[name]} for id_, name in HOSTS.items()]
    assert top.halosphere("find", f"SETTING@options.{OPTION}:7").stdout.split() == [esx(2), esx(4)]
    done = top.halosphere("find", f"not SETTING@options.{OPTION}z:7")
    assert done.returncode == 2 and f"did you mean 'options.{OPTION}'" in done.stderr

    objects = json.loads(top.halosphere("report", "--json").stdout)["objects"]
    assert {it["id"]: it["master"] for it in objects if it["kind"] == "esxi"} == HOSTS
    below = [it for lower in (site.east, site.west) for it in ask(lower.config, "report")["objects"]]
    assert [(it["id"], it["status"]) for it in objects] == [(it["id"], it["status"]) for it in below]
    whole = status(top)
    assert (whole["complete"], whole["objects"]["esxi"], list(whole["vcenters"])) == (True, 4, ["vc1", "vc2"])


@pytest.mark.parametrize("host", [esx(1), esx(2)])
def test_drift_reaches_the_top_once_and_is_mended_once(site, host):
    site.vc.reset_stats()
    site.vc.set_option(host, OPTION, 1)
    drift = site.events.wait(f"vsphere/esxi/{host}/drift").data
    site.events.wait(f"vsphere/esxi/{host}/remediated")
    site.events.wait(f"vsphere/esxi/{host}/compliant")
    assert site.vc.get_option(host, OPTION) == FAILURES[HOSTS[host]]
    assert (len(mends(site, host)), site.vc.stats()["writes"]) == (1, {"UpdateOptions": 2})
    # Salt adds a copy under the syndic's name, which no rule for `vsphere/` matches.
    copies = site.events.seen("*/drift", lambda data: data.get("event_id") == drift["event_id"])
    tag = f"vsphere/esxi/{host}/drift"
    assert sorted(event.tag for event in copies) == [f"syndic/{HOSTS[host]}/{tag}", tag]
    synthetic = site.events.wait(f"salt/job/{drift['jid']}/ret/{host}").data
    assert by_id(synthetic["return"])[OPTION]["result"] is None


def test_a_vm_that_is_no_target_is_mended_from_the_top_through_its_host(site):
    vm = site.vc.vm("vm0002")
    set_extra_config(vm, "guestinfo.copy", "x")
    drift = site.events.wait("vsphere/vm/vm.vc2.vm0002/drift").data
    assert (drift["target"], drift["via"]) == (False, vm.runtime.host.name)
    site.events.wait("vsphere/vm/vm.vc2.vm0002/remediated")
    assert "guestinfo.copy" not in values(vm.config.extraConfig)
    assert "another object" in value(site.west, "vcenter.vc2", "drift.remediate", drift["event_id"])


def test_a_new_host_gets_its_highstate_from_a_rule_on_the_top(site):
    site.vc.add_host(esx(9), "cluster02")
    site.events.wait(f"vsphere/esxi/{esx(9)}/remediated")
    assert site.vc.get_option(esx(9), OPTION) == FAILURES["west"]


def test_a_rule_that_needs_the_engine_says_that_it_belongs_below(site):
    ask(site.west.config, "pause", reason="a test")
    ask(site.west.config, "resume")
    alert = site.events.wait("salt/run/*/ret", lambda ret: ret["fun"] == "runner.halosphere.alert")
    assert "master below this one" in alert.data["return"]


def test_no_other_config_on_the_machine_reaches_the_engine_or_starts_a_second(site):
    with beside(site.east, "salt-minion", lambda: site.events.seen("salt/minion/east/start")):
        assert value(site.east, esx(1), "config.get", "stray", "unset") == "unset"
        assert "stray" not in value(site.east, esx(1), "grains.items")
        assert list(status(site.east)["vcenters"]) == ["vc1"]
        assert not list(site.east.root.glob("minion/**/halosphere"))
        assert "Engine(" not in (site.east.root / "minion/log").read_text()
    assert "Another Halosphere engine runs" in site.west.log()
    # One for each lower master, and the operator's.
    assert site.vc.stats()["soap_sessions"] == 3


def restart(master, engine):
    master.config["engines"] = [{"halosphere": engine}]
    master.restart()
    if engine["active_on"] == master.config["id"]:
        master.wait_ready()
    else:
        wait_until(lambda: "Standing idle" in master.halosphere("status").stdout, what="the engine to idle")


def test_the_switch_over_keeps_every_id_the_history_and_the_pause(site, tmp_path):
    vc, old, new = site.vc, site.east, site.west
    site.syndics.close()
    shared = old.config["engines"][0]["halosphere"]

    # An id that a first start would not give: the suffix stays after the clash has gone.
    with old.events() as events:
        vc.rename(vc.host(esx(3)), esx(1).upper())
        suffixed = events.wait("vsphere/esxi/*/renamed").data["id"]
        vc.rename(vc.host(esx(1)), "moved.lab.test")
        events.wait("vsphere/esxi/moved.lab.test/renamed")
    ask(old.config, "pause", reason="moving house")
    ids, history = accepted(old), value(old, suffixed, "drift.history")
    assert suffixed in ids and suffixed != esx(1) and esx(1) not in ids

    # Two masters for one vCenter: the one that is not named gives up its keys and never logs in.
    vc.reset_stats()
    new.write("pki/minions/web1", "a minion's key")
    restart(new, shared)
    # Not `logins`, which counts those with which the working engine reads tags.
    assert (accepted(new), vc.stats()["calls"].get("Login"), vc.stats()["soap_sessions"]) == (
        {"web1"},
        None,
        2,
    )
    file = str(tmp_path / "backup.db")
    assert old.halosphere("backup", f"{file}.nightly").returncode == 0
    assert "using its store" in old.halosphere("restore", f"{file}.nightly").stderr
    # Many keep a standby's keys in step by copying them.
    shutil.copy(old.root / "pki/minions" / suffixed, new.root / "pki/minions")

    # The steps of docs/masters.md.
    shared = shared | {"active_on": "west"}
    restart(old, shared)
    assert (accepted(old), vc.stats()["soap_sessions"]) == (set(), 1)
    saved = printed(old.halosphere("backup", file, "--json"))
    restored = printed(new.halosphere("restore", file, "--json"))
    assert restored["objects"] == saved["objects"] and Path(restored["replaced"]).exists()
    restart(new, shared)

    wait_until(lambda: accepted(new) == ids | {"web1"}, what="the same ids")
    assert value(new, suffixed, "drift.history")[-len(history) :] == history
    assert status(new)["mending"]["pause_reason"] == "moving house"
    assert value(new, suffixed, "test.ping") is True


@pytest.fixture(scope="module")
def pair(site):
    """Both syndics under two top masters, the second with an engine. East now has a minion and no vCenter."""
    top, east, west = site.top, site.east, site.west
    site.syndics.close()
    ports = {port: top.config[port] for port in ("publish_port", "ret_port")}
    config = {"id": "top2", "interface": "127.0.0.2", "order_masters": True, "syndic_wait": 1}
    config["halosphere_lower_masters"] = ["east", "west"]
    with contextlib.ExitStack() as stack:
        second = Master({"backfill": False}, config | ports | UPLINK)
        for name in ("master.pem", "master.pub", "minions/east", "minions/west"):
            second.write(f"pki/{name}", (top.root / "pki" / name).read_text())
        stack.enter_context(second)
        (west.root / "pki/minions/web1").unlink()
        for lower in (east, west):
            lower.config["syndic_master"] = [top.config["interface"], second.config["interface"]]
            lower.write_config()
        east.write_state("top.sls", "base: {'*': [role]}")
        east.write_state("role.sls", "include: [host]")
        east.write_state("host.sls", "motd: test.nop")
        east.config["engines"] = [{"halosphere": {}}]
        east.restart()
        syndics = {}
        for lower in (east, west):
            syndics[lower.config["id"]] = stack.enter_context(beside(lower, "salt-syndic", lambda: True))
        minion = stack.enter_context(Minion(east, "db1"))
        for each in (top, second):
            wait_until(
                lambda each=each: each.halosphere("find", "--strict", "--wait=5", "SLS@role").returncode == 0,
                what="both syndics to answer",
            )
        yield SimpleNamespace(tops=[top, second], minion=minion, syndics=syndics, held=accepted(west))


def test_two_top_masters_see_the_same_minions_and_objects_and_no_minion_runs_their_question(site, pair):
    hosts = ask(site.west.config, "find", query="SLS@host")["ids"]
    objects = {it["id"] for it in ask(site.west.config, "inventory")}
    assert hosts
    with site.east.events() as events:
        for top in pair.tops:
            assert top.halosphere("find", "--strict", "-T", "host").stdout.split() == sorted(["db1", *hosts])
            report = json.loads(top.halosphere("report", "--json").stdout)
            assert ({it["id"] for it in report["objects"]}, report["problems"]) == (objects, [])
        assert value(site.east, "db1", "test.ping")
        events.sync()
        assert len(events.seen("salt/job/*/new", lambda job: job["fun"] == FUNCTION)) == 4
        assert not events.seen("salt/job/*/ret/*", lambda ret: ret["fun"] == FUNCTION)
    assert pair.tops[1].halosphere("find", "--local", "-T", "host").stdout == ""


def test_a_silent_lower_master_is_named_with_all_that_it_held_whatever_a_minion_forges(site, pair):
    top = site.top
    earlier = [event.data for event in site.events.seen("syndic/west/salt/job/*/halosphere")]
    pair.syndics["west"].stop()
    with top.events() as events, site.east.events() as below, ThreadPoolExecutor() as pool:
        asking = pool.submit(top.halosphere, "find", "--json", "--strict", "--wait=6", "SLS@host")
        job = events.wait("salt/job/*/new", lambda job: job["fun"] == FUNCTION).data
        # The minion knows the question, and has a key of its own. An old answer of west's is tried as well.
        lie = {"ids": [], "answer": {"ids": ["db1"], "unvouched": {}, "notes": [], "unplaced": []}}
        signer = Signer("west", (pair.minion.root / "pki/minion.pem").read_bytes())
        tag = f"syndic/west/salt/job/{job['jid']}/halosphere"
        for forged in [*signer.events(job["arg"][0], lie), earlier[-1]]:
            below.fire(tag, forged)
            events.wait(tag)
        done = asking.result()
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["ids"], set(answer["unvouched"])) == (1, ["db1"], {"west", *pair.held})
    assert "the lower master west did not answer" in done.stderr

    with ThreadPoolExecutor() as pool:
        shown = pool.submit(top.halosphere, "status", "--wait=4")
        done = pair.tops[1].halosphere("report", "--json", "--wait=4")
    assert "the lower master west did not answer" in shown.result().stdout
    report = json.loads(done.stdout)
    assert done.returncode == 1 and "west did not answer" in report["problems"][0]
    held = {it["id"]: "unknown" for it in ask(site.west.config, "inventory")}
    assert {it["id"]: it["status"] for it in report["objects"]} == held
