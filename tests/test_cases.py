"""Situations that broke other tools, and bad input, through a real master. vSphere is simulated."""

import contextlib

import pytest
from pyVmomi import vim

from saltext.halosphere.demo.lab import wait_until
from support.baseline import (
    CLUSTER,
    DATACENTER,
    VCENTER,
    VM,
    by_id,
    change,
    esx,
    set_extra_config,
    sls,
    start,
    values,
)
from support.state_table import ruleset, service
from support.vsphere import Simulator, wait

ONE, TWO, THREE = esx(1), esx(2), esx(3)
OPTION, OPTIONS = "vmware_esxi.advanced_config_present", "vmware_esxi.advanced_configs"
FILES = {
    "states/top.sls": "base: {'esx*': [ntp], 'esx0001*': [ssh], 'vm.*': [secret]}",
    "states/secret.sls": "power: {vmware_vm.power_state: [{state: on}]}",
    "states/ntp.sls": sls({"ntp": ("vmware_esxi.ntp_config", {"ntp_servers": ["ntp.lab.test"]})}),
    "states/ssh.sls": "TSM-SSH:\r\n  vmware_esxi.service_dead:\r\n    - policy: off\r\n",
}


@pytest.fixture(scope="module")
def lab(binary):
    with Simulator(binary, "--hosts", 3, "--vms", 1, "--esxi-version", "6.7") as vc:
        vc.tag(vc.host(), "site", "north")
        for datacenter in (vc.datacenter(), vc.content.rootFolder.CreateDatacenter("dc2")):
            datacenter.hostFolder.CreateClusterEx("prod", vim.cluster.ConfigSpecEx())
        with start(vc, FILES, {"exclude": {"tag": "retired"}, "tags_interval": 1}) as lab:
            yield lab


def converges(lab, target, fun, name="it", **args):
    """The changes of a state, which a dry run must predict and a second run must not repeat."""
    with lab.writing():
        dry = lab.single(target, fun, name, test=True, **args)
    real = lab.single(target, fun, name, **args)
    assert (dry["result"], real["result"], dry["changes"]) == (None, True, real["changes"]), real
    with lab.writing():
        for test in (False, True):
            again = lab.single(target, fun, name, test=test, **args)
            assert (again["result"], again["changes"]) == (True, {})
    return real["changes"]


@pytest.mark.parametrize(
    ("key", "off", "on"),
    [("event.maxAgeEnabled", False, True), ("config.log.compressOnRoll", "false", "true")],
)
def test_a_vcenter_setting_keeps_its_own_type(lab, key, off, on):
    lab.vc.set_option(None, key, off)
    fun = "vmware_vcenter.setting_present"
    assert converges(lab, VCENTER, fun, key, value=True) == {key: change(off, on)}
    with lab.writing():
        assert lab.single(VCENTER, fun, key, value="True")["result"] is True
    assert lab.vc.get_option(None, key) == on


def test_a_boolean_for_a_vm_key_is_sent_as_text_and_an_existing_true_passes(lab):
    key, fun = "isolation.tools.copy.disable", "vmware_vm.extra_config_present"
    assert converges(lab, VM, fun, key, value=True) == {key: change(None, "true")}
    set_extra_config(lab.vc.vm(), key, "TRUE")
    with lab.writing():
        assert lab.single(VM, fun, key, value=True)["result"] is True
    assert converges(lab, VM, fun, key, value="") == {key: change("TRUE", None)}


def test_an_option_with_no_value_takes_its_type_from_its_definition(lab):
    configs = {"Vpx.Vpxa.config.log.level": "verbose", "Power.PerfBias": 4}
    changes = converges(lab, ONE, OPTIONS, configs=configs)
    assert [entry["old"] for entry in changes.values()] == [None, 17]
    assert {key: lab.vc.get_option(ONE, key) for key in configs} == configs
    assert converges(lab, TWO, OPTION, "Vpx.Vpxa.config.log.level", value="info")


def test_a_stopped_service_that_starts_with_the_host_has_drifted(lab):
    lab.wait_status(ONE, "TSM-SSH", "compliant")
    lab.vc.host().configManager.serviceSystem.UpdateServicePolicy("TSM-SSH", "on")
    assert lab.drift(ONE, "TSM-SSH", "change")["actual"] == {"policy": "on"}
    with lab.writing(UpdateServicePolicy=1):
        mended = by_id(lab.call(ONE, "state.apply", "ssh"))["TSM-SSH"]
    assert mended["changes"] == {"policy": change("on", "off")}
    assert service(lab.vc, "TSM-SSH") == (False, "off")


@pytest.mark.parametrize(
    "entry", [{"allowed_hosts": {"all_ip": False, "ip_network": ["198.51.100.0/24"]}}, {"enabled": False}]
)
def test_cutting_vcenter_off_needs_force(lab, entry):
    config = [{"name": "httpClient", "enabled": True}, {"name": "vSphereClient", **entry}]
    with lab.writing():
        for test in (True, False):
            refused = lab.single(ONE, "vmware_esxi.firewall_configs", config=config, test=test)
            assert (refused["result"], refused["changes"]) == (False, {})
            assert "vSphereClient" in refused["comment"] and "force" in refused["comment"]
    assert converges(lab, TWO, "vmware_esxi.firewall_configs", config=config, force=True)


def test_a_ruleset_that_allows_nobody_is_enabled_with_a_warning(lab):
    nobody = vim.host.Ruleset.RulesetSpec(allowedHosts=vim.host.Ruleset.IpList(allIp=False))
    lab.vc.host().configManager.firewallSystem.UpdateRuleset("nfsClient", nobody)
    state = lab.single(ONE, "vmware_esxi.firewall_configs", config=[{"name": "nfsClient", "enabled": True}])
    assert state["result"] is True and "allows nobody" in state["warnings"][0]
    assert ruleset(lab.vc, "nfsClient") == (True, False, [])


def test_an_ipv6_address_passes_however_the_host_spells_it(lab):
    hosts = vim.host.Ruleset.IpList(allIp=False, ipAddress=["2001:0DB8:0:0::1"])
    lab.vc.host().configManager.firewallSystem.UpdateRuleset(
        "snmp", vim.host.Ruleset.RulesetSpec(allowedHosts=hosts)
    )
    config = [{"name": "snmp", "allowed_hosts": {"ip_address": ["2001:db8::1"]}}]
    with lab.writing():
        assert lab.single(ONE, "vmware_esxi.firewall_configs", config=config)["result"] is True


def test_cluster_options_are_sent_as_text_and_removed_by_empty_text(lab):
    def options(**settings):
        converges(lab, CLUSTER, "vmware_cluster.drs_configured", advanced_settings=settings)
        return values(lab.vc.cluster().configurationEx.drsConfig.option)

    assert options(TryBalanceVmsPerHost=1, Flag=True) == {"TryBalanceVmsPerHost": "1", "Flag": "true"}
    assert options(Flag="") == {"TryBalanceVmsPerHost": "1"}


def test_names_with_a_slash_or_a_percent_sign_are_decoded_once(lab):
    names = {"dvpg1": ("net-192.0.2.0%2f24", "net-192.0.2.0/24"), "dvpg2": ("a%252fb", "a%2fb")}
    fun = "vmware_datacenter.portgroup_security"
    for old, (escaped, name) in names.items():
        group = lab.vc.portgroup(old)
        lab.vc.rename(group, escaped)
        assert group.name == escaped
        changes = converges(lab, DATACENTER, fun, name, promiscuous=True)
        assert changes == {f"{name}.promiscuous": change(False, True)}
        assert group.config.defaultPortConfig.macManagementPolicy.allowPromiscuous
    assert lab.single(DATACENTER, fun, "a/b", promiscuous=True)["result"] is False


def test_a_disconnected_host_fails_by_name_and_the_others_converge(lab):
    wait(lab.vc.host(THREE).Disconnect())
    try:
        lab.events.wait(f"vsphere/esxi/{THREE}/unknown")
        jobs = lab.master.cmd("esx*", "state.apply", ["ntp"])
        assert {host: job["retcode"] for host, job in jobs.items()} == {ONE: 0, TWO: 0, THREE: 2}
        assert f"{THREE} is disconnected" in by_id(jobs[THREE]["ret"])["ntp"]["comment"]
        assert lab.call(THREE, "drift.status")["status"] == "unknown"
        for host in (ONE, TWO):
            assert lab.vc.host_config("dateTimeInfo", host).ntpConfig.server == ["ntp.lab.test"]
    finally:
        wait(lab.vc.host(THREE).Reconnect())
    lab.wait_status(THREE, "ntp", "drifted")


def test_clusters_of_one_name_in_two_datacenters_are_apart(lab):
    jobs = lab.master.cmd("cluster.vc1.prod*", "grains.get", ["vsphere:datacenter"])
    ids = {job["ret"]: cluster for cluster, job in jobs.items()}
    assert ids.keys() == {"dc1", "dc2"}
    converges(lab, ids["dc2"], "vmware_cluster.ha_configured", enabled=True)
    for name in ids:
        [prod] = (it for it in lab.vc.datacenter(name).hostFolder.childEntity if it.name == "prod")
        assert prod.configurationEx.dasConfig.enabled == (name == "dc2")


def test_the_argument_called_state_survives_extend_and_state_single(lab):
    lab.master.write_state("powered.sls", "power: {vmware_vm.power_state: [{state: on}]}")
    text = "include: [powered]\nextend: {power: {vmware_vm: [{state: suspended}]}}"
    extended = lab.apply(VM, text, test=True)["power"]
    single = lab.single(VM, "vmware_vm.power_state", state="suspended", test=True)
    assert extended["changes"] == single["changes"] == {"state": change("poweredOn", "suspended")}


def test_a_dry_run_leaves_a_vm_on(lab):
    state = lab.apply(VM, "power: {vmware_vm.power_state: [{state: off}]}", test=True)["power"]
    assert (state["result"], state["changes"]) == (None, {"state": change("poweredOn", "poweredOff")})
    assert lab.vc.vm().runtime.powerState == "poweredOn"


BAD = {
    ONE: [
        (OPTION, {"name": "Power.PerfBias", "value": "many"}, ["many", "whole number"]),
        (OPTION, {"name": "Power.PerfBias", "value": 99}, ["99", "from 0 to 18"]),
        (OPTION, {"name": "Power.PerfBias", "value": [1]}, ["[1]", "whole number"]),
        (OPTION, {"name": "Power.PerfBias", "value": 9, "accept": {"max": 3}}, ["never hold"]),
        (OPTION, {"name": "Power.PerfBias", "accept": {"most": 3}}, ["most", "min, max"]),
        (OPTION, {"name": "Power.PerfBias", "valeu": 1}, ["valeu", "did you mean 'value'"]),
        (OPTION, {"name": "Power.PerfBias"}, ["give the value"]),
        (OPTION, {"name": "Power.PerfBais", "value": 1}, ["PerfBais", "did you mean 'Power.PerfBias'"]),
        (OPTION, {"name": "Syslog.global.logDirUnique", "value": 7}, ["7", "true nor false"]),
        (OPTION, {"name": "Config.HostAgent.log.level", "value": "loud"}, ["loud", "verbose"]),
        (OPTION, {"name": "ScratchConfig.CurrentScratchLocation", "value": "/x"}, ["read-only"]),
        (OPTION, {"name": "DCUI.Access", "value": "a\x01"}, ["control character"]),
        (OPTIONS, {"configs": {"Net.BlockGuestBPDU": 1, "Power.PerfBias": -1}}, ["-1", "from 0 to 18"]),
        ("vmware_esxi.service_running", {"name": "ssh"}, ["'ssh'", "TSM-SSH"]),
        ("vmware_esxi.service_running", {"name": "TSM", "state": "stopped"}, ["'state' is not an argument"]),
        ("vmware_esxi.service_dead", {"name": "TSM", "policy": "never"}, ["never", "on, off, automatic"]),
        ("vmware_esxi.firewall_configs", {"config": [{"name": "ssh", "enabled": 1}]}, ["'ssh'", "sshServer"]),
        (
            "vmware_esxi.firewall_configs",
            {"config": [{"name": "dns", "allowed_hosts": {"ip_network": ["192.0.2.1/24"]}}]},
            ["192.0.2.1/24", "192.0.2.0/24"],
        ),
        ("vmware_esxi.dns_config", {"servers": ["dns.lab.test"]}, ["dns.lab.test", "IP address"]),
        ("vmware_esxi.dns_config", {"domain_name": "None"}, ["'None'", "pillar"]),
        ("vmware_esxi.ntp_config", {"ntp_servers": "None"}, ["'None'", "pillar"]),
        ("vmware_esxi.lockdown_mode", {"mode": "total"}, ["total", "disabled, normal, strict"]),
        ("vmware_esxi.maintenance_mode", {"enter_maintenance_mode": "maybe"}, ["maybe", "true nor false"]),
        ("vmware_esxi.acceptance_level", {"acceptance_level": "any"}, ["any", "partner"]),
        ("vmware_esxi.network_security", {"name": "vSwitch9", "promiscuous": 0}, ["vSwitch9", "vSwitch0"]),
        (
            "esxi.syslog_configured",
            {"syslog_configs": {"default-timeout": 1}},
            ["default-timeout", "loghost"],
        ),
        ("esxi.ssh_configured", {"service_running": True, "ssh_key": "k"}, ["ssh_key", "not supported"]),
        ("esxi.ntp_configured", {"service_running": True, "update_datetime": True}, ["update_datetime"]),
        ("vsphere.property_matches", {"name": "config.nothing", "accept": {"absent": 1}}, ["config.nothing"]),
        ("pkg.installed", {}, ["'pkg.installed' is not available"]),
        *(
            ("vmware_esxi.service_running", {"name": "TSM", guard: "/bin/true"}, [guard])
            for guard in ("onlyif", "unless", "creates")
        ),
    ],
    CLUSTER: [
        ("vmware_cluster.drs_configured", {"vmotion_rate": 6}, ["6", "from 1 to 5"]),
        ("vmware_cluster.ha_configured", {"restart_priority": "top"}, ["top", "highest"]),
        ("vmware_cluster.ha_configured", {}, ["nothing is asked for"]),
    ],
    VCENTER: [("vmware_vcenter.setting_present", {"name": "event.maxAg", "value": 1}, ["'event.maxAge'"])],
    VM: [("vmware_vm.power_state", {"state": "reboot"}, ["reboot", "on, off, suspended"])],
}


@pytest.mark.parametrize("target", BAD)
def test_bad_input_fails_its_own_state_and_says_what_would_do(lab, target):
    states = {f"bad{number}": row[:2] for number, row in enumerate(BAD[target])}
    states["good"] = ("vsphere.attribute_present", {"name": "survivor", "value": target})
    with lab.writing(AddCustomFieldDef=1, SetField=1):
        results = lab.apply(target, sls(states))
    assert results["good"]["result"] is True
    for number, (_, _, words) in enumerate(BAD[target]):
        state = results[f"bad{number}"]
        assert (state["result"], state["changes"]) == (False, {}), state
        assert all(word in state["comment"] for word in words), state["comment"]


@contextlib.contextmanager
def denied(vc, method):
    vc.deny(method)
    try:
        yield
    finally:
        vc.deny(method, denied=False)


def test_a_missing_privilege_is_named_and_changes_shows_what_was_written_before_it(lab):
    states = {
        "ntp": ("esxi.ntp_configured", {"ntp_servers": ["other.lab.test"], "service_running": True}),
        "Net.BlockGuestBPDU": (OPTION, {"value": 1}),
    }
    before = list(lab.vc.host_config("dateTimeInfo", TWO).ntpConfig.server)
    with denied(lab.vc, "StartService"):
        results = lab.apply(TWO, sls(states))
    assert [state["result"] for state in results.values()] == [False, True]
    assert "lacks the privilege Host.Config.NetService" in results["ntp"]["comment"]
    assert results["ntp"]["changes"] == {"ntp_servers": change(before, ["other.lab.test"])}


def test_a_write_that_is_accepted_and_ignored_fails(lab):
    lab.vc.ignore_option("Mem.ShareForceSalting")
    state = lab.single(TWO, OPTIONS, configs={"Mem.ShareForceSalting": 0, "Power.PerfBias": 1})
    assert (state["result"], state["changes"]) == (False, {"Power.PerfBias": change(17, 1)})
    assert "did not keep it: Mem.ShareForceSalting is 2, not 0" in state["comment"]
    state = lab.single(VM, "vmware_vm.extra_config_present", "vmx.managed", value=1)
    assert (state["result"], state["changes"]) == (False, {})
    assert lab.job(TWO, "vmware_esxi.set_advanced_config", "Mem.ShareForceSalting", 0)["retcode"] == 1


def test_a_secret_is_written_and_never_shown(lab):
    key = "guestinfo.join.password"
    lab.master.write_state("secret.sls", sls({key: ("vmware_vm.extra_config_present", {"value": "hunter2"})}))
    assert lab.drift(VM, key, "desired")["expected"] == "********"
    assert by_id(lab.call(VM, "state.apply"))[key]["changes"] == {key: change(None, "********")}
    assert values(lab.vc.vm().config.extraConfig)[key] == "hunter2"
    assert key in str(lab.call(VM, "vsphere.property", "config.extraConfig"))
    lab.wait_status(VM, key, "compliant")
    lab.events.sync()
    assert "hunter2" not in str(lab.events.seen()) + lab.master.log()


def test_an_expired_session_costs_one_login(lab):
    lab.vc.capture()
    lab.vc.expire_sessions()
    assert lab.single(ONE, OPTION, "UserVars.ESXiShellTimeOut", value=5)["result"] is True
    lab.vc.host().configManager.serviceSystem.StartService("TSM-SSH")
    assert lab.drift(ONE, "TSM-SSH", "change")["actual"] == {"running": True}
    logins = [request["body"] for request in lab.vc.captured() if request["method"] == "Login"]
    assert sum(lab.vc.user in body for body in logins) == 1


def test_sessions_stay_flat_and_none_is_left_after_a_stop(lab):
    """The last of the module, since it stops the master."""

    def sessions():
        stats = lab.vc.stats()
        return stats["soap_sessions"], stats["rest_sessions"]

    lab.vc.disconnect()
    assert lab.call(ONE, "grains.get", "vsphere:tags") == ["north"]
    for number in range(50):
        assert lab.single(ONE, OPTION, "UserVars.ESXiShellTimeOut", value=number)["result"] is True
        assert max(sessions()) == 1
    lab.master.stop()
    wait_until(lambda: sessions() == (0, 0), 30, what="the engine to log out")
