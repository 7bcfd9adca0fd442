"""Scope, its lock-outs, maintenance mode and older SLS files, through a real master. vSphere is simulated."""

import re
from pathlib import Path

import pytest

from saltext.halosphere.demo.lab import wait_until
from support.baseline import CLUSTER, DATACENTER, VCENTER, VM, by_id, change, esx, sls, start
from support.state_table import ruleset, service
from support.vsphere import Simulator, wait

EXAMPLES = Path(__file__).parents[1] / "examples"
# cluster01 has the odd hosts, and cluster02 the even ones.
HOSTS = [esx(number) for number in range(1, 7)]
ODD, OTHER = HOSTS[::2], "cluster.vc1.cluster02"
OPTION, KEY = "vmware_esxi.advanced_config_present", "Power.PerfBias"
MAINTENANCE = "vmware_esxi.maintenance_mode"
FILES = {f"states/orchestrate/{path.name}": path.read_text() for path in EXAMPLES.glob("orchestrate/*")} | {
    "states/top.sls": f"base: {{{OTHER}: [even]}}",
    "states/even.sls": sls({"Net.BlockGuestBPDU": (OPTION, {"value": 0, "host_name": "*"})}),
    "pillar/top.sls": f"base: {{{CLUSTER}: [lock]}}",
    "pillar/lock.sls": "{}",
}


@pytest.fixture(scope="module")
def lab(binary):
    # The latency makes the runs of several hosts overlap.
    with Simulator(binary, "--latency-ms", 5, "--esxi-version", "6.7") as vc, start(vc, FILES) as lab:
        yield lab


def in_maintenance(vc):
    return [host for host in HOSTS if vc.host(host).runtime.inMaintenanceMode]


@pytest.fixture
def maintenance(lab):
    yield
    for host in in_maintenance(lab.vc):
        wait(lab.vc.host(host).ExitMaintenanceMode(0))


@pytest.mark.parametrize(
    ("target", "scope", "reached"),
    [
        (CLUSTER, {"host_name": "*"}, ODD),
        (CLUSTER, {"cluster_name": "cluster01"}, ODD),
        (DATACENTER, {"host_names": ["ESX0001*", esx(2)]}, HOSTS[:2]),
        (
            VCENTER,
            {"datacenter_name": "dc1", "cluster_name": "*02", "host_name": "esx000[1-4]*"},
            HOSTS[1:4:2],
        ),
    ],
)
def test_a_scoped_state_writes_the_hosts_that_it_names_and_no_others(lab, target, scope, reached):
    for host in HOSTS:
        lab.vc.set_option(host, KEY, 17)
    changes = {host: {KEY: change(17, 1)} for host in reached}
    with lab.writing():
        dry = lab.single(target, OPTION, KEY, value=1, test=True, **scope)
    real = lab.single(target, OPTION, KEY, value=1, **scope)
    assert [(state["result"], state["changes"]) for state in (dry, real)] == [
        (None, changes),
        (True, changes),
    ]
    assert [host for host in HOSTS if lab.vc.get_option(host, KEY) == 1] == reached
    read = lab.call(target, "vmware_esxi.get_advanced_config", KEY, **scope)
    assert read == {host: {KEY: 1} for host in reached}


def test_a_vm_is_reached_through_its_host_or_cluster(lab):
    for target in (esx(1), CLUSTER):
        state = lab.single(target, "vmware_vm.extra_config_present", "via", value=target, vm_name="vm0001")
        assert state["changes"][VM]["via"]["new"] == target


@pytest.mark.parametrize(
    ("target", "scope", "words"),
    [
        (CLUSTER, {}, "say which with host_name"),
        (VCENTER, {"profile": "old"}, "say which with host_name"),
        (VM, {"host_name": esx(1)}, "target the host"),
        (esx(1), {"host_name": esx(3)}, "above or beside"),
        (esx(1), {"cluster_name": "cluster02"}, "above or beside"),
        (CLUSTER, {"cluster_name": "cluster02"}, "above or beside"),
        (CLUSTER, {"host_name": esx(2)}, "matches no host"),
        (VCENTER, {"host_names": [esx(1), "typo"]}, "'typo' matches no host"),
        (VCENTER, {"host_names": []}, "matches no host"),
        (CLUSTER, {"vm_name": "*"}, "takes no vm_name"),
    ],
)
def test_a_scope_that_is_missing_or_outside_the_target_writes_nothing(lab, target, scope, words):
    with lab.writing():
        state = lab.single(target, OPTION, KEY, value=2, **scope)
        job = lab.job(target, "vmware_esxi.set_advanced_config", KEY, 2, **scope)
    assert state["result"] is False and words in state["comment"]
    assert job["retcode"] == 1 and words in job["ret"]


def test_a_job_for_everything_writes_each_host_once(lab):
    with lab.writing(UpdateOptions=len(HOSTS)):
        jobs = lab.master.cmd("*", "state.single", [OPTION, KEY], {"value": 3})
    assert sorted(target for target, job in jobs.items() if job["retcode"] == 0) == HOSTS


def test_a_scoped_write_waits_in_the_hosts_own_queue(lab):
    pause = {"retry": {"attempts": 2, "interval": 2}}
    states = {KEY: (OPTION, {"value": 4}), "pause": ("test.fail_without_changes", pause)}
    lab.master.write_state("slow.sls", sls(states | {"still": (OPTION, {"name": KEY, "value": 4, **pause})}))
    jid = lab.master.client.cmd_async(esx(1), "state.apply", ["slow"])
    wait_until(lambda: lab.vc.get_option(esx(1), KEY) == 4, what="the slow run to begin")
    assert lab.single(CLUSTER, OPTION, KEY, value=5, host_name=esx(1))["result"] is True
    assert by_id(lab.events.wait(f"salt/job/{jid}/ret/*").data["return"])["still"]["changes"] == {}
    assert lab.vc.get_option(esx(1), KEY) == 5


def test_a_scoped_state_drifts_by_host(lab):
    lab.wait_status(OTHER, "Net.BlockGuestBPDU", "compliant")
    lab.vc.set_option(esx(4), "Net.BlockGuestBPDU", 1)
    entry = lab.drift(OTHER, "Net.BlockGuestBPDU", "change")
    assert (entry["expected"], entry["actual"]) == ({esx(4): 0}, {esx(4): 1})


@pytest.mark.parametrize(
    "pillar", ["halosphere: {scope: self}", "'halosphere:scope': Self", "halosphere: {scope: slef}", "a: ["]
)
def test_pillar_locks_out_the_levels_below_and_no_job_can_unlock_them(lab, pillar):
    def set_pillar(text):
        lab.master.write_pillar("lock.sls", text)
        lab.job(CLUSTER, "saltutil.refresh_pillar")

    unlock = {"pillar": {"halosphere": {"scope": "below"}, "halosphere:scope": "below"}}
    attempts = [
        ("vmware_esxi.set_advanced_config", [KEY, 6], {"host_name": "*"}),
        ("state.single", [OPTION, KEY], {"value": 6, "host_name": "*"} | unlock),
        ("state.apply", ["even"], unlock),
    ]
    set_pillar(pillar)
    try:
        for fun, args, kwargs in attempts:
            with lab.writing():
                job = lab.job(CLUSTER, fun, *args, **kwargs)
            assert job["retcode"] and re.search("halosphere:scope|Pillar failed", str(job["ret"])), job
        assert lab.call(CLUSTER, "vmware_cluster_drs.get")["enabled"] is False
    finally:
        set_pillar("{}")
    assert list(lab.call(CLUSTER, "vmware_esxi.get_acceptance_level", host_name="*")) == ODD


@pytest.mark.parametrize("name", [esx(3), "ESX0003", "gone.lab.test", "192.0.2.117"])
def test_a_state_named_for_one_host_touches_no_other(lab, maintenance, name):
    states = {
        "lock": ("vmware_esxi.lockdown_mode", {"name": name, "enter_lockdown_mode": True}),
        "enter": (MAINTENANCE, {"name": name, "enter_maintenance_mode": True}),
    }
    lab.master.write_state("old.sls", sls(states))
    meant = [esx(3)] if "0003" in name else []
    for host, job in lab.master.cmd("esx*", "state.apply", ["old"]).items():
        for state in by_id(job["ret"]).values():
            assert state["result"] is True
            assert bool(state["changes"]) == (host in meant) != ("Nothing was done" in state["comment"])
    assert in_maintenance(lab.vc) == meant
    lab.call(esx(3), "vmware_esxi.exit_lockdown_mode")


def test_the_host_argument_of_an_old_state_narrows_it(lab, maintenance):
    lab.master.cmd("esx*", "state.single", [MAINTENANCE, "it"], {"host": esx(4), "enter_maintenance_mode": 1})
    assert in_maintenance(lab.vc) == [esx(4)]


@pytest.mark.parametrize(
    ("target", "fun", "kwargs", "each"),
    [
        ("esx*", "state.single", {}, 1),
        ("esx*", "state.single", {"max_in_maintenance": 2}, 2),
        (VCENTER, "state.single", {"host_name": "*"}, 1),
        ("esx*", MAINTENANCE, {}, 1),
    ],
)
def test_hosts_that_all_enter_maintenance_at_once_keep_to_the_limit(
    lab, maintenance, target, fun, kwargs, each
):
    if fun == "state.single":
        kwargs = kwargs | {"fun": MAINTENANCE, "name": "enter", "enter_maintenance_mode": True}
    jobs = lab.master.cmd(target, fun, kwarg=kwargs)
    entered = in_maintenance(lab.vc)
    assert (len(entered), len(set(entered) & set(ODD))) == (2 * each, each)
    assert str(jobs).count(f"max_in_maintenance is {each}") == len(HOSTS) - len(entered)


def test_a_host_that_someone_else_put_in_maintenance_counts(lab, maintenance):
    wait(lab.vc.host(esx(5)).EnterMaintenanceMode(0))
    for test in (True, False):
        state = lab.single(esx(1), MAINTENANCE, enter_maintenance_mode=True, test=test)
        assert state["result"] is False and esx(5) in state["comment"]


@pytest.mark.parametrize("value", [7, 99])
def test_the_rolling_example_takes_the_hosts_that_need_it_in_turn_and_stops_at_a_failure(
    lab, maintenance, value
):
    lab.master.write_state("work.sls", sls({KEY: (OPTION, {"value": value})}))
    lab.vc.set_option(ODD[1], KEY, 7)
    lab.vc.capture()
    pillar = f'pillar={{"cluster": "{CLUSTER if value == 7 else "cluster01"}", "work": "work"}}'
    done = lab.master.run("state.orchestrate", "orchestrate.rolling", pillar)
    turn = ["EnterMaintenanceMode_Task", "UpdateOptions", "ExitMaintenanceMode_Task"]
    writes = [request["method"] for request in lab.vc.captured() if request["method"] in turn]
    lab.vc.capture(False)
    if value == 7:
        assert (done.returncode, writes) == (0, turn * 2), done.stdout + done.stderr
        assert [host for host in HOSTS if lab.vc.get_option(host, KEY) == 7] == ODD
    else:
        assert (done.returncode, writes) == (1, []), done.stdout + done.stderr
        assert f"requisite failed: work.{KEY}" in done.stdout


SALTEXT_VMWARE = """
    options:
      vmware_esxi.advanced_configs:
        - profile: vcenter
        - configs: {UserVars.ESXiShellTimeOut: 600}
    time:
      vmware_esxi.ntp_config:
        - service_running: True
        - ntp_servers: [192.0.2.1]
        - service_policy: 'on'
        - service_restart: True
        - service_instance: null
    rules:
      vmware_esxi.firewall_configs:
        - drift_level: 0
        - config:
          - name: sshServer
            enabled: true
            allowed_host: {all_ip: false, ip_network: [192.0.2.0/24]}
    later:
      vmware_esxi.firewall_config:
        - less: True
        - value: {later: [{name: sshServer, enabled: true}, {name: sshClient, enabled: true}]}
    lock:
      vmware_esxi.lockdown_mode:
        - enter_lockdown_mode: true
        - get_all_hosts: true
"""

CLASSIC = """
    time:
      esxi.ntp_configured:
        - service_running: True
        - ntp_servers: [192.0.2.1]
        - service_policy: automatic
        - update_datetime: False
    shell:
      esxi.ssh_configured:
        - service_running: True
        - service_policy: 'on'
        - service_restart: True
        - certificate_verify: True
    logs:
      esxi.syslog_configured:
        - syslog_configs:
            loghost: ssl://log.lab.test:1514,tcp://192.0.2.2:514
            default-size: 2048
        - firewall: True
        - reset_service: True
        - reset_syslog_config: False
"""


@pytest.mark.parametrize(
    ("host", "text"), [(esx(2), SALTEXT_VMWARE), (esx(6), CLASSIC)], ids=["saltext", "proxy"]
)
def test_sls_written_for_the_older_tools_runs_unchanged(lab, host, text):
    for state in lab.apply(host, text).values():
        assert state["result"] is True and state["changes"], state
    with lab.writing():
        assert all(state["result"] for state in lab.apply(host, text).values())
    assert service(lab.vc, "ntpd", host)[0]
    if text is SALTEXT_VMWARE:
        assert ruleset(lab.vc, "sshServer", host) == (True, False, ["192.0.2.0/24"])
    else:
        assert lab.vc.get_option(host, "Syslog.global.defaultSize") == 2048
