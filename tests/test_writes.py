"""What a write reaches, and how it is carried through, on a real master. vSphere is simulated."""

import os
import signal

import pytest
from pyVmomi import vim

from saltext.halosphere.demo.lab import wait_until
from support.baseline import CLUSTER, DATACENTER, VCENTER, by_id, change, esx, reconfigure_cluster, sls, start
from support.jobs import status
from support.state_table import ruleset
from support.vsphere import Simulator, wait

ONE, TWO, THREE, FOUR = map(esx, range(1, 5))
OPTION, BIAS = "vmware_esxi.advanced_config_present", "Power.PerfBias"
LOCKDOWN, MAINTENANCE = "vmware_esxi.lockdown_mode", "vmware_esxi.maintenance_mode"
ENTER = "EnterMaintenanceMode_Task"


@pytest.fixture(scope="module")
def lab(binary):
    with Simulator(binary, "--hosts", 5, "--clusters", 1, "--vms", 0, "--esxi-version", "8.0.3") as vc:
        vms = {name: vc.add_vm(name) for name in ("db[12]", "db1", "web", "vCLS-1", "golden")}
        vms["twin"] = vc.add_vm("web", folder=vc.datacenter().vmFolder.CreateFolder("other"))
        vms["golden"].MarkAsTemplate()
        vc.rename(vc.portgroup("dvpg1"), "db-prod")
        vc.add_switch("dvs2")
        vc.add_portgroup("db-prod", "dvs2")
        vc.give_to_nsx("dvpg2")
        with start(vc, {}) as lab:
            yield lab


def failing(lab, target, fun, name="it", **args):
    """The comment of a state that must fail, and write nothing."""
    with lab.writing():
        state = lab.single(target, fun, name, **args)
    assert (state["result"], state["changes"]) == (False, {}), state
    return state["comment"]


def holds(lab, target, fun, name="it", **args):
    with lab.writing():
        return lab.single(target, fun, name, **args)["result"] is True


# A name reaches the object that it means, or none.


def test_an_exact_vm_name_wins_and_a_pattern_leaves_out_vcls_and_templates(lab):
    def reached(name):
        state = lab.single(CLUSTER, "vmware_vm.extra_config_present", "k", value=1, vm_name=name, test=True)
        assert state["result"] is None, state
        return sorted(key.removeprefix("vm.vc1.").split(".")[0] for key in state["changes"])

    assert reached("db[12]") == ["db-12-"]
    assert reached("*") == ["db-12-", "db1", "web", "web"]
    assert "is outside" in failing(lab, "vm.vc1.db1", "vmware_vm.power_state", state="on", vm_name="db[12]")
    ids = (
        failing(lab, CLUSTER, "vmware_vm.power_state", state="on", vm_name="web").split("ids ")[1].split(", ")
    )
    assert [reached(id_) for id_ in ids] == [["web"], ["web"]]


def test_port_groups_of_one_name_are_both_judged_and_those_of_nsx_left_out(lab):
    fun = "vmware_datacenter.portgroup_security"
    for pattern in ("*-prod", "*"):
        changes = lab.single(DATACENTER, fun, pattern, promiscuous=True, test=True)["changes"]
        assert [key.split(" (")[0] for key in changes] == ["db-prod"] * 2
    assert "name one of" in failing(lab, DATACENTER, fun, "db-prod", promiscuous=True)
    assert "belongs to NSX" in failing(lab, DATACENTER, fun, "dvpg2", promiscuous=True)


def test_the_name_of_a_lockdown_state_reaches_only_the_hosts_that_it_means(lab):
    wait(lab.vc.host(esx(5)).Destroy())
    lab.events.wait(f"vsphere/esxi/{esx(5)}/removed")
    names = {
        "list": [TWO],
        "both": [TWO, ONE],
        "typo": "esx-one",
        "esx0005": None,
        "cis-5.5.1": None,
        "a.b.c": None,
    }
    states = {
        id_: (LOCKDOWN, {"mode": "normal"} | ({"name": name} if name else {})) for id_, name in names.items()
    }
    results = {id_: state["result"] for id_, state in lab.apply(ONE, sls(states), test=True).items()}
    assert results == {
        "list": True,
        "both": None,
        "typo": False,
        "esx0005": True,
        "cis-5.5.1": None,
        "a.b.c": False,
    }


# What is missing is not written, and one value may have two spellings.


@pytest.mark.parametrize(
    "printed", ["{{ none }}", "{{ none | json }}", "", "tcp://{{ none }}:514", "[{{ none }}]"]
)
def test_a_missing_value_is_refused_however_jinja_prints_it(lab, printed):
    text = """
        log: {esxi.syslog_configured: [{syslog_configs: {loghost: VALUE }, }]}
        scope: {vmware_esxi.service_running: [{name: TSM}, {host_name: VALUE }]}
    """.replace("VALUE", printed if "tcp" not in printed else f'"{printed}"')
    with lab.writing():
        for state in lab.apply(ONE, text).values():
            assert state["result"] is False and "pillar" in state["comment"], state


def test_one_value_passes_in_either_spelling(lab):
    managers = lab.vc.host(TWO).configManager
    lab.vc.set_option(TWO, "Syslog.global.logHost", "udp://a:514, udp://b:514")
    managers.hostAccessManager.UpdateLockdownExceptions(["Backup", "nsx-user"])
    assert holds(
        lab, TWO, "esxi.syslog_configured", syslog_configs={"loghost": ["udp://b:514", "udp://a:514"]}
    )
    assert holds(lab, TWO, "vmware_esxi.dns_config", domain_name="LAB.test", search_domains=["lab.test "])
    assert holds(lab, TWO, LOCKDOWN, exception_users="backup", keep_users=["nsx-*", "mux_user"])
    assert holds(lab, TWO, "vmware_esxi.service_dead", "absent", missing_ok=True)
    changes = lab.single(TWO, "vmware_esxi.ntp_config", ntp_servers="a b")["changes"]
    assert changes == {"ntp_servers": change([], ["a", "b"])}

    managers.imageConfigManager.UpdateAcceptanceLevel("community")
    level = "vmware_esxi.acceptance_level"
    assert "does not pass" in failing(lab, TWO, level, accept={"not": "CommunitySupported"})
    assert "not one of" in failing(lab, TWO, level, accept={"not": "Comunity"})
    assert "did you mean 'TSM-SSH'" in failing(lab, TWO, "vmware_esxi.service_dead", "SSH")
    typo = lab.apply(TWO, sls({"TSM": ("vmware_esxi.service_runing", {})}))["TSM"]
    assert "did you mean 'vmware_esxi.service_running'" in typo["comment"]


def test_a_list_of_addresses_narrows_a_ruleset(lab):
    config = [{"name": "sshServer", "allowed_host": {"ip_address": ["192.0.2.7"]}}]
    assert lab.single(TWO, "vmware_esxi.firewall_configs", config=config)["result"] is True
    assert ruleset(lab.vc, "sshServer", TWO)[1:] == (False, ["192.0.2.7"])
    config[0]["name"] = "vSphereClient"
    assert "force" in failing(lab, TWO, "vmware_esxi.firewall_configs", config=config)
    system = [{"name": "ntpClient", "enabled": not ruleset(lab.vc, "ntpClient", TWO)[0]}]
    assert "leave `enabled` out" in failing(
        lab, TWO, "vmware_esxi.firewall_configs", config=system, test=True
    )


def test_a_cluster_keeps_its_pools_and_its_vms_are_monitored(lab):
    reconfigure_cluster(
        lab.vc.cluster(),
        drsConfig=vim.cluster.DrsConfigInfo(enabled=True),
        dasConfig=vim.cluster.DasConfigInfo(vmMonitoring="vmMonitoringOnly"),
    )
    lab.vc.add_pool("gold")
    assert "resource pools" in failing(lab, CLUSTER, "vmware_cluster.drs_configured", enabled=False)
    assert lab.single(CLUSTER, "vmware_cluster.ha_configured", vm_monitoring="vmMonitoringOnly")["changes"]
    tools = lab.vc.cluster().configurationEx.dasConfig.defaultVmSettings.vmToolsMonitoringSettings
    assert (tools.enabled, tools.vmMonitoring) == (True, "vmMonitoringOnly")


# The executor.


def test_a_change_on_the_host_itself_is_found_and_not_written_over(lab):
    managers, dns = lab.vc.host(THREE).configManager, lab.vc.host_config("network", THREE).dnsConfig
    was = ruleset(lab.vc, "sshClient", THREE)[0]
    lab.vc.hold(THREE)
    dns.searchDomain = ["own.test"]
    managers.networkSystem.UpdateDnsConfig(dns)
    (managers.firewallSystem.DisableRuleset if was else managers.firewallSystem.EnableRuleset)("sshClient")
    config = [{"name": "sshClient", "enabled": was}]
    assert lab.single(THREE, "vmware_esxi.firewall_configs", config=config, test=True)["result"] is None
    state = lab.single(THREE, "vmware_esxi.dns_config", servers=["192.0.2.9"])
    lab.vc.hold(THREE, False)
    assert (state["result"], list(state["changes"])) == (True, ["servers"])
    assert lab.vc.host_config("network", THREE).dnsConfig.searchDomain == ["own.test"]


def test_a_write_whose_effect_shows_late_succeeds(lab):
    lab.vc.lag(3000)
    try:
        assert lab.single(FOUR, LOCKDOWN, mode="normal")["changes"] == {"mode": change("disabled", "normal")}
    finally:
        lab.vc.lag(0)


def test_a_scoped_write_stops_at_the_first_host_on_which_it_fails(lab):
    lab.vc.inject("unavailable", matching="UpdateOptions", after=1)
    state = lab.single(VCENTER, OPTION, BIAS, value=3, host_name="*")
    assert (state["result"], list(state["changes"])) == (False, [ONE])
    assert state["comment"].count(f"Not attempted, since the write to {TWO} failed") == 2
    assert [lab.vc.get_option(host, BIAS) == 3 for host in (ONE, TWO, THREE, FOUR)] == [
        True,
        False,
        False,
        False,
    ]


def test_a_failure_names_the_type_of_its_fault(lab):
    lab.vc.deny("UpdateOptions")
    state = lab.single(FOUR, OPTION, BIAS, value=2)
    lab.vc.deny("UpdateOptions", denied=False)
    assert (state["result"], state["fault"]) == (False, "NoPermission")


@pytest.mark.parametrize("upset", ["poll", "restart", "other"])
def test_a_host_that_is_still_entering_maintenance_counts(lab, upset):
    host = lab.vc.host(THREE)
    lab.vc.task_time(ENTER)
    lab.vc.reset_stats()
    if upset == "other":
        host.EnterMaintenanceMode(0)
    else:
        lab.vc.inject("unavailable" if upset == "poll" else None, matching='type="Task"', after=1)
        jid = lab.master.client.cmd_async(
            THREE, "state.single", [MAINTENANCE, "in"], kwarg={"enter_maintenance_mode": True}
        )
        wait_until(lambda: ENTER in (stats := lab.vc.stats())["writes"] and not stats["faults_left"])
    if upset == "restart":
        os.kill(pid := status(lab.master)["pid"], signal.SIGKILL)
        wait_until(lambda: lab.master.wait_ready()["pid"] != pid)
    assert THREE in failing(lab, FOUR, MAINTENANCE, enter_maintenance_mode=True)
    lab.vc.finish_tasks()
    if upset == "poll":
        assert by_id(lab.events.wait(f"salt/job/{jid}/ret/*").data["return"])["in"]["result"] is True

    def becomes(value):
        return lab.events.wait(
            f"vsphere/esxi/{THREE}/changed",
            lambda data: (data["path"], data["new"]) == ("maintenance.enabled", value),
        )

    assert becomes(True).data.get("jid") == (None if upset == "other" else jid)
    wait(host.ExitMaintenanceMode(0))
    # Otherwise the next case's change could share this one's event.
    becomes(False)
