"""`halosphere undo`, on a real master with the shipped reactor rule. vSphere is simulated."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from saltext.halosphere.demo.lab import wait_until
from support.baseline import CLUSTER, VM, esx, set_extra_config, sls, start, values
from support.jobs import printed, status
from support.vsphere import Simulator

ONE, TWO, THREE = map(esx, range(1, 4))
OPTIONS, BIAS, SHELL = "vmware_esxi.advanced_configs", "Power.PerfBias", "UserVars.ESXiShellTimeOut"
RULE = Path(__file__).parents[1] / "reactors/remediate.sls"
FILES = {
    "states/top.sls": f"base: {{'{ONE}': [bias]}}",
    "states/bias.sls": sls({"bias": (OPTIONS, {"configs": {BIAS: 17}})}),
}


@pytest.fixture(scope="module")
def lab(binary):
    config = {"reactor": [{"vsphere/*/*/drift": [str(RULE)]}]}
    with (
        Simulator(binary, "--hosts", 3, "--clusters", 1, "--vms", 1) as vc,
        start(vc, FILES, config=config) as lab,
    ):
        yield lab


def begin(lab, target, states):
    lab.master.write_state("job.sls", sls(states))
    return lab.master.client.cmd_async(target, "state.apply", ["job"])


def run(lab, target, states):
    jid = begin(lab, target, states)
    returned = lab.events.wait(f"salt/job/{jid}/ret/{target}").data
    assert returned["retcode"] == 0, returned
    return jid


def undo(lab, *args, code=0):
    done = lab.master.halosphere("undo", *args, "--json")
    assert done.returncode == code, done.stdout + done.stderr
    return printed(done)


def steps(report):
    return [(step["path"], step["status"]) for step in report["changes"]]


def restart_engine(lab):
    os.kill(pid := status(lab.master)["pid"], signal.SIGKILL)
    wait_until(lambda: lab.master.wait_ready()["pid"] != pid)


def test_a_mend_is_undone_stays_undone_and_that_is_undone(lab):
    lab.wait_status(ONE, "bias", "compliant")
    lab.vc.set_option(ONE, BIAS, 4)
    mend = lab.events.wait(f"vsphere/esxi/{ONE}/remediated").data["jid"]
    lab.wait_status(ONE, "bias", "compliant")
    with lab.writing():
        shown = undo(lab, mend, "--dry-run")
    assert [(step["old"], step["new"], step["status"]) for step in shown["changes"]] == [
        (17, 4, "would_undo")
    ]
    assert lab.master.halosphere("waivers", "--json").stdout.count("bias") == 0

    done = undo(lab, mend, "--yes")
    assert done["waivers"] == shown["waivers"] == [{"id": ONE, "state_id": "bias"}]
    lab.wait_status(ONE, "bias", "waived")
    assert lab.call(ONE, "drift.remediate")["status"] == "nothing" and lab.vc.get_option(ONE, BIAS) == 4
    lab.events.wait(
        f"vsphere/esxi/{ONE}/changed", lambda data: data.get("jid") == done["jid"] and data["new"] == 4
    )
    lab.events.wait(f"salt/job/{done['jid']}/ret/{ONE}")

    assert steps(lab.call(ONE, "drift.undo", done["jid"])) == [(f"options.{BIAS}", "undone")]
    assert lab.vc.get_option(ONE, BIAS) == 17
    assert printed(lab.master.halosphere("waivers", "--json")) == []


def test_it_asks_and_skips_what_has_changed_again(lab):
    jid = run(lab, CLUSTER, {"a": (OPTIONS, {"configs": {SHELL: 61}, "host_name": "*"})})
    lab.vc.set_option(TWO, SHELL, 62)
    assert "objects below this one" in lab.master.salt(CLUSTER, "drift.undo", jid).stdout

    def answer(text):
        command = [lab.master.program("halosphere"), "-c", lab.master.config_dir, "undo", jid]
        return subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)

    with lab.writing():
        assert [answer(text).returncode for text in ("n\n", "")] == [1, 2]
    assert steps(undo(lab, jid, "--id", "ESX0003*", "--yes")) == [(f"options.{SHELL}", "undone")]
    done = answer("y\n")
    assert done.returncode == 1 and "has changed again, to 62" in done.stdout
    assert [lab.vc.get_option(host, SHELL) for host in (ONE, TWO, THREE)] == [0, 62, 0]


def test_what_was_created_goes_last_first_and_comes_back_whole(lab):
    def listed():
        return [lab.call(TWO, f"vmware_esxi.list_{what}") for what in ("vswitches", "portgroups")]

    before = listed()
    switch = {"uplinks": ["vmnic1", "vmnic2"], "mtu": 9000, "standby": "vmnic1"}
    group = {"vswitch": "dmz", "vlan": 9, "promiscuous": True}
    jid = run(
        lab,
        TWO,
        {"dmz": ("vmware_esxi.vswitch_present", switch), "web": ("vmware_esxi.portgroup_present", group)},
    )
    made = listed()
    assert {status for _, status in steps(undo(lab, jid, "--dry-run"))} == {"would_undo"}
    undone = undo(lab, jid, "--yes")
    assert listed() == before
    undo(lab, undone["jid"], "--yes")
    assert listed() == made


def test_what_no_state_holds_is_named_as_lost(lab):
    switch, group = "vmware_esxi.vswitch_present", "vmware_esxi.portgroup_present"
    made = {
        "side": (switch, {"uplinks": "vmnic1 vmnic2"}),
        "own": (group, {"vswitch": "side", "active": "vmnic2"}),
    }
    run(lab, THREE, made)
    refused = lab.single(THREE, switch, "side", uplinks="vmnic1")
    assert refused["result"] is False and "own would be left with no uplink" in refused["comment"]
    jid = run(lab, THREE, {"side": (switch, {"uplinks": "vmnic1", "force": True})})
    [lost] = [step for step in undo(lab, jid, "--yes", code=1)["changes"] if step["status"] != "undone"]
    assert "the teaming order of own (vmnic2)" in lost["reason"]


def test_a_mend_that_a_held_state_stopped_runs_once_that_is_put_right(lab):
    held = {"name": SHELL, "value": 0, "mend": False}
    states = {"bias": (OPTIONS, {"configs": {BIAS: 17}, "require": ["held"]})}
    lab.master.write_state("bias.sls", sls(states | {"held": ("vmware_esxi.advanced_config", held)}))
    lab.call(ONE, "state.apply")
    lab.wait_status(ONE, "held", "compliant")
    lab.vc.set_option(ONE, SHELL, 5)
    lab.events.wait(f"vsphere/esxi/{ONE}/held", lambda data: data["reason"] == "risky")
    lab.vc.set_option(ONE, BIAS, 3)
    lab.events.wait(f"vsphere/esxi/{ONE}/held", lambda data: data["reason"] == "failed")
    lab.vc.set_option(ONE, SHELL, 0)
    wait_until(lambda: lab.vc.get_option(ONE, BIAS) == 17)


def test_a_waiver_needs_a_unit_and_names_the_one_that_it_replaces(lab):
    def waive(length, reason):
        return lab.master.halosphere("waive", ONE, "bias", "--for", length, "--reason", reason)

    assert "replaces" not in waive("30d", "a long move").stdout
    assert "has no unit" in waive("2", "a slip").stderr
    assert "a long move" in waive("2h", "shorter").stdout


def test_a_secret_has_no_inverse_and_is_not_stored(lab):
    set_extra_config(lab.vc.vm(), "app.password", "hunter1")
    fun = "vmware_vm.extra_config_present"
    jid = run(lab, VM, {"app.password": (fun, {"value": "hunter2"}), "app.mode": (fun, {"value": "x"})})
    assert steps(undo(lab, jid, "--yes", code=1)) == [
        ("extra_config.app.mode", "undone"),
        ("extra_config.app.password", "skipped"),
    ]
    assert values(lab.vc.vm().config.extraConfig)["app.password"] == "hunter2"
    stored = [path.read_bytes() for path in lab.master.root.rglob("halosphere.db*")]
    assert stored and not any(b"hunter" in data for data in stored)


def test_a_job_that_was_cut_short_is_undone_after_the_restart(lab):
    lab.vc.task_time("EnterMaintenanceMode_Task")
    lab.vc.reset_stats()
    states = {
        "first": (OPTIONS, {"configs": {BIAS: 2}}),
        "go in": ("vmware_esxi.maintenance_mode", {"enter_maintenance_mode": True}),
    }
    jid = begin(lab, THREE, states)
    wait_until(lambda: "EnterMaintenanceMode_Task" in lab.vc.stats()["writes"])
    restart_engine(lab)
    lab.vc.finish_tasks()
    assert steps(undo(lab, jid, "--yes")) == [
        ("maintenance.enabled", "undone"),
        (f"options.{BIAS}", "undone"),
    ]
    assert (lab.vc.host(THREE).runtime.inMaintenanceMode, lab.vc.get_option(THREE, BIAS)) == (False, 17)


def test_an_unknown_jid_or_id_is_an_error_with_the_remedy(lab):
    jid = run(lab, TWO, {"a": (OPTIONS, {"configs": {BIAS: 1}})})
    with lab.writing():
        for args, remedy in [(["1"], "halosphere journal"), ([jid, "--id", "nobody"], "leave --id out")]:
            done = lab.master.halosphere("undo", *args, "--yes")
            assert done.returncode == 2 and remedy in done.stderr
