"""Cluster consistency and `diff`, on a real master. vSphere is simulated; one vCenter replays a recording."""

import contextlib
from pathlib import Path

import pytest

from support.baseline import CLUSTER, esx, sls, start
from support.jobs import printed
from support.vsphere import Simulator, wait

RECORDING = Path(__file__).parents[2] / "shared/data/recording"
STATE = "vmware_cluster.hosts_consistent"
# cluster01 has the odd hosts and no SLS. cluster02 has the even hosts and the state.
RULED = "cluster.vc1.cluster02"
BIAS, ZERO = "Power.PerfBias", "Mem.MemEagerZero"
FILES = {
    "states/top.sls": f"base: {{'{RULED}': [agree]}}",
    "states/agree.sls": sls({"agree": (STATE, {"ignore": "power.*"})}),
}


@pytest.fixture(scope="module")
def lab(binary):
    with contextlib.ExitStack() as stack:
        vc = stack.enter_context(Simulator(binary, "--hosts", 6, "--esxi-version", "6.7"))
        vcenters = {"vc1": vc.config()}
        if RECORDING.is_dir():
            recorded = stack.enter_context(Simulator(binary, "--load", RECORDING))
            vcenters["rec"] = recorded.config(read_only=True)
        yield stack.enter_context(start(vc, FILES, {"vcenters": vcenters}))


def event(lab, cluster):
    """The next event of either sort, so that one too many fails the test that meets it."""
    tag, data = lab.events.wait(f"vsphere/cluster/{cluster}/*consistent")
    return tag.rsplit("/", 1)[1], data


def odd(key, majority, hosts, new=True):
    tie = majority is None
    return {"setting": f"options.{key}", "tie": tie, "majority": majority, "odd": hosts, "new": new}


def test_with_no_sls_each_further_difference_is_announced_and_then_agreement(lab):
    lab.vc.set_option(esx(3), "Syslog.global.logDir", "[datastore1] logs/esx3")
    lab.vc.set_option(esx(3), BIAS, 3)
    what, data = event(lab, CLUSTER)
    assert (what, data["hosts"], data["unread"]) == ("inconsistent", [esx(3)], [])
    assert data["differences"] == [odd(BIAS, 17, {esx(3): 3})]

    lab.vc.set_option(esx(1), BIAS, 4)
    lab.vc.set_option(esx(5), ZERO, 1)
    what, data = event(lab, CLUSTER)
    tie = odd(BIAS, None, {esx(1): 4, esx(3): 3, esx(5): 17}, new=False)
    assert (what, data["differences"]) == ("inconsistent", [odd(ZERO, 0, {esx(5): 1}), tie])

    lab.vc.set_option(esx(5), ZERO, 0)
    for number in (1, 3):
        lab.vc.set_option(esx(number), BIAS, 17)
    assert event(lab, CLUSTER)[0] == "consistent"


def test_a_slow_roll_is_two_events_and_a_restart_in_it_adds_none(lab):
    lab.vc.set_option(esx(1), BIAS, 9)
    assert event(lab, CLUSTER)[0] == "inconsistent"
    lab.vc.set_option(esx(3), BIAS, 9)
    lab.master.restart()
    lab.master.wait_ready()
    lab.events = lab.master.events()
    lab.vc.set_option(esx(5), BIAS, 9)
    assert event(lab, CLUSTER)[0] == "consistent"
    history = [entry["event"] for entry in lab.call(CLUSTER, "drift.history")]
    told = [what for what in history if what.endswith("consistent")]
    assert told[:3] == ["consistent", "inconsistent", "consistent"]


def test_the_state_and_its_arguments_rule_drift_and_events(lab):
    lab.wait_status(RULED, "agree", "compliant")
    lab.vc.set_option(esx(2), BIAS, 1)
    lab.vc.set_option(esx(4), ZERO, 1)
    entry = lab.drift(RULED, "agree", "change")
    assert (entry["expected"], entry["actual"]) == ({f"options.{ZERO}": 0}, {f"options.{ZERO}": {esx(4): 1}})
    assert event(lab, RULED)[1]["differences"] == [odd(ZERO, 0, {esx(4): 1})]

    with lab.writing():
        state = lab.single(RULED, STATE, settings="Mem")
    assert lab.vc.stats()["calls"]["QueryOptions"] >= 3
    assert (state["result"], state["changes"]) == (False, {})
    assert state["comment"].startswith(f"options.{ZERO} is 1 on {esx(4)}, and 0 on the majority")
    assert lab.single(RULED, STATE, settings=["ntp", "services.tsm-ssh"])["result"] is True
    slip = lab.single(RULED, STATE, settings="Memm")
    assert slip["result"] is False and "'Memm' in `settings` matches no setting" in slip["comment"]


def test_an_unreachable_host_is_not_taken_to_agree_and_one_that_leaves_no_longer_counts(lab):
    host = lab.vc.host(esx(4))
    wait(host.Disconnect())
    lab.wait_status(RULED, "agree", "unknown")
    assert f"{esx(4)} is disconnected" in lab.single(RULED, STATE, ignore="Power")["comment"]

    lab.vc.set_option(esx(2), "Net.BlockGuestBPDU", 1)
    lab.wait_status(RULED, "agree", "drifted")
    what, data = event(lab, RULED)
    assert (what, data["differences"]) == (
        "inconsistent",
        [odd("Net.BlockGuestBPDU", None, {esx(2): 1, esx(6): 0})],
    )
    assert len(data["unread"]) == 1

    wait(host.Reconnect())
    lab.vc.set_option(esx(2), "Net.BlockGuestBPDU", 0)
    wait(lab.vc.cluster("cluster01").MoveInto([host]))
    lab.wait_status(RULED, "agree", "compliant")
    assert event(lab, RULED)[0] == "consistent"
    assert event(lab, CLUSTER)[1]["hosts"] == [esx(4)]


def test_diff_exits_as_diff_does(lab):
    diff = lab.master.halosphere
    same = diff("diff", esx(1), esx(3).upper())
    assert (same.returncode, same.stdout) == (0, "")
    own = printed(diff("diff", esx(1), esx(3), "--all", "--json"))["differences"]
    assert [row["setting"] for row in own] == [
        "options.Syslog.global.logDir",
        "dns.host_name",
        "vmkernel_adapters.vmk0.network_ip_address",
        "certificate.subject",
    ]
    assert diff("diff", CLUSTER, RULED).returncode == 0

    lab.vc.set_option(esx(3), "Config.Etc.issue", "\u202eone\ntwo")
    done = diff("diff", esx(1), esx(3))
    listing = f'options.Config.Etc.issue\n  {esx(1)}  ""\n  {esx(3)}  "\\u{{202e}}one\\ntwo"\n'
    assert (done.returncode, done.stdout) == (1, listing)
    for other, message in [(CLUSTER, "two objects of one kind"), ("esx001.lab.test", "did you mean")]:
        done = diff("diff", esx(1), other)
        assert done.returncode == 2 and message in done.stderr

    lab.vc.deny("QueryLockdownExceptions")
    done = diff("diff", esx(1), esx(5))
    lab.vc.deny("QueryLockdownExceptions", denied=False)
    assert done.returncode == 2 and "cannot read lockdown_exceptions" in done.stderr
    found = printed(lab.master.run("halosphere.diff", esx(1), esx(3), "--out=json"))
    assert found["differences"] == [{"setting": "options.Config.Etc.issue", "a": "", "b": "\u202eone\ntwo"}]


def test_recorded_hosts_differ_only_where_they_were_set_apart(lab, shared):
    rows = printed(lab.master.halosphere("inventory", "--json"))
    [cluster] = [row["id"] for row in rows if row["id"].startswith("cluster.rec.")]
    [told] = [entry for entry in lab.call(cluster, "drift.history") if entry["event"] == "inconsistent"]
    found = {entry["setting"]: entry for entry in told["differences"]}
    assert len(found) == told["count"]
    # One host has NSX, which brings loggers and rulesets.
    extra = {
        name for name, entry in found.items() if name.startswith(("options.Syslog.loggers.", "firewall."))
    }
    assert {
        name: (found[name]["majority"], *found[name]["odd"].values()) for name in found.keys() - extra
    } == {
        "options.Net.GuestIPHack": (1, 0),
        "options.UserVars.HostClientCEIPOptIn": (1, 2),
        "services.sfcbd-watchdog.running": (True, False),
    }
    assert "firewall.nsxRMQ.enabled" in extra and "firewall.nfsClient.ip_address" not in extra
