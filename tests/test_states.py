"""Every state and function, through a real master. vSphere is simulated, and pyvmomi is the judge."""

import contextlib
import json
from pathlib import Path

import pytest
from pyVmomi import vim

from support import serialised
from support.baseline import CLUSTER, VCENTER, VM, by_id, change, esx, keyed, sls, start, values
from support.state_table import ROWS, service
from support.vsphere import Simulator

ROOT = Path(__file__).parents[1]
RECORDING = ROOT.parent / "shared/data/recording"
LABELS = {"control": "SITE-1", "severity": "high"}
# No row of the table touches this host.
SPARE = esx(4)


@pytest.fixture(scope="module")
def recorded(binary):
    with Simulator(binary, "--load", RECORDING) if RECORDING.is_dir() else contextlib.nullcontext() as vc:
        yield vc


@pytest.fixture(scope="module")
def lab(binary, recorded):
    files = {f"states/{row.id}.sls": sls({row.id: (row.fun, row.args | LABELS)}) for row in ROWS}
    top = {row.target: [other.id for other in ROWS if other.target == row.target] for row in ROWS}
    files["states/top.sls"] = json.dumps({"base": top})
    with Simulator(binary, "--hosts", 4, "--vms", 2, "--esxi-version", "6.7") as vc:
        vc.capture()
        vcenters = {"vc1": vc.config()} | ({"rec": recorded.config(read_only=True)} if recorded else {})
        with start(vc, files, {"vcenters": vcenters, "sweep_interval": 4}) as lab:
            yield lab


def check_requests(lab):
    """Holds each request since the last check to pyvmomi's, and gives their methods."""
    requests = {
        request["body"]: request for request in filter(serialised.is_ours, lab.vc.captured())
    }.values()
    for request in requests:
        ours, theirs = serialised.both(request)
        assert ours == theirs
    return {request["method"] for request in requests}


def test_the_requests_of_a_start_are_those_of_pyvmomi(lab):
    assert {"Login", "CreateFilter", "WaitForUpdatesEx"} <= check_requests(lab)


def test_every_state_has_a_row(lab):
    # Salt's `test` states change nothing. They are compared with a minion's.
    states = {name for name in lab.call(SPARE, "sys.list_state_functions") if not name.startswith("test.")}
    assert states == {row.fun for row in ROWS}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.id)
def test_a_state_predicts_converges_rests_and_drifts(lab, row):
    def run(**options):
        state = by_id(lab.job(row.target, "state.apply", row.id, **options)["ret"])[row.id]
        return state["result"], state["changes"], state["comment"]

    predicted = (None if row.changes else True, row.changes)
    with lab.writing():
        assert run(test=True)[:2] == predicted
        assert run(test=True, cached=True)[:2] == predicted
    assert row.holds(lab.vc) == (not row.changes)

    *outcome, comment = run()
    assert outcome == [True, row.changes], comment
    assert row.holds(lab.vc)
    assert lab.vc.stats()["writes"].keys() <= check_requests(lab)

    with lab.writing():
        assert run()[:2] == run(test=True)[:2] == (True, {})

    lab.wait_status(row.target, row.id, "compliant")
    row.disturb(lab.vc)
    entry = lab.drift(row.target, row.id, "change")
    assert (entry["expected"], entry["actual"]) == row.drift
    assert (LABELS | {"fun": row.fun, "sls": row.id}).items() <= entry.items()


def test_a_service_restarts_after_a_change_and_never_without_one(lab):
    def ntp(server):
        args = {"ntp_servers": [server], "service_running": True, "service_restart": True}
        return lab.single(SPARE, "vmware_esxi.ntp_config", **args)

    with lab.writing(UpdateDateTimeConfig=1, StartService=1):
        ntp("a.lab.test")
    with lab.writing(UpdateDateTimeConfig=1, RestartService=1):
        assert ntp("b.lab.test")["changes"] == {"ntp_servers": change(["a.lab.test"], ["b.lab.test"])}
    text = sls(
        {
            "Power.PerfBias": ("vmware_esxi.advanced_config", {"value": 1}),
            "ntpd": ("vmware_esxi.service_running", {"watch": ["Power.PerfBias"]}),
        }
    )
    with lab.writing():
        assert lab.apply(SPARE, text, test=True)["ntpd"]["result"] is None
    with lab.writing(UpdateOptions=1, RestartService=1):
        assert lab.apply(SPARE, text)["ntpd"]["changes"] == {"restarted": change(False, True)}
    with lab.writing():
        assert lab.apply(SPARE, text)["ntpd"]["changes"] == {}


def test_each_attempt_of_a_retry_reads_afresh(lab):
    audit = {"accept": {"min": 1}, "retry": {"attempts": 3, "interval": 0}}
    check_requests(lab)
    lab.vc.reset_stats()
    assert lab.single(VCENTER, "vmware_vcenter.setting_present", "config.absent", **audit)["result"] is False
    queries = [request["body"] for request in lab.vc.captured() if request["method"] == "QueryOptions"]
    assert sum("VpxSettings" in body for body in queries) == 3


def test_every_vsphere_function_reads_or_writes_what_pyvmomi_sees(lab):
    vc, host, key = lab.vc, lab.vc.host(SPARE), "UserVars.ESXiShellTimeOut"
    called = set()

    def call(fun, *args, on=SPARE, **kwargs):
        called.add(fun := fun if "." in fun else f"vmware_esxi.{fun}")
        return lab.call(on, fun, *args, **kwargs)

    assert call("get", "osrelease") == vc.host_config("product", host).version
    assert call("set_advanced_config", key, "600") == call("get_advanced_config", key) == {key: 600}
    assert call("set_advanced_configs", {key: 60}) == {key: 60} == {key: vc.get_option(SPARE, key)}
    assert call("get_advanced_config", "UserVars") == values(vc.options(SPARE).QueryOptions("UserVars."))

    assert call("service_start", "TSM") and call("service_policy", "TSM", "automatic")
    assert service(vc, "TSM", SPARE) == (True, "automatic")
    running = {"TSM": {"state": "running", "startup_policy": "automatic"}}
    assert call("list_services", startup_policy="automatic") == running
    with lab.writing(RestartService=1, StopService=1):
        assert call("service_restart", "TSM") and call("service_stop", "TSM")

    assert call("set_ntp_config", ["c.lab.test"])
    assert (
        call("get_ntp_config")["ntp_servers"]
        == vc.host_config("dateTimeInfo", host).ntpConfig.server
        == ["c.lab.test"]
    )
    assert call("get_dns_config")["ip"] == vc.host_config("network", host).dnsConfig.address
    [ssh] = call("get_firewall_config", "sshServer")
    assert (ssh["enabled"], ssh["allowed_hosts"]["all_ip"], ssh["rule"][0]["port"]) == (True, True, 22)
    assert call("get_acceptance_level") == "partner"
    assert call("list_vswitches")["vSwitch0"]["uplinks"] == vc.vswitch(SPARE).spec.bridge.nicDevice
    assert call("list_portgroups")["VM Network"]["vlan"] == vc.host_portgroup(SPARE).spec.vlanId

    assert call("maintenance_mode", SPARE) == {"maintenanceMode": "inMaintenance", "changes": True}
    assert host.runtime.inMaintenanceMode and call("in_maintenance_mode")["maintenanceMode"] != "normal"
    assert call("exit_maintenance_mode")["changes"] and not host.runtime.inMaintenanceMode
    assert call("lockdown_mode")["changes"] and vc.host_config("lockdownMode", host) == "lockdownNormal"
    assert call("in_lockdown_mode") == {"lockdownMode": "inLockdown"}
    assert (
        call("exit_lockdown_mode")["changes"] and vc.host_config("lockdownMode", host) == "lockdownDisabled"
    )

    cluster = vc.cluster().configurationEx
    assert sorted(call("list_hosts", on=VCENTER)) == [esx(number) for number in (1, 2, 3, 4)]
    assert sorted(call("vmware_cluster.get", on=CLUSTER)["hosts"]) == [esx(1), esx(3)]
    assert call("vmware_cluster_drs.get", on=CLUSTER)["vmotion_rate"] == 6 - cluster.drsConfig.vmotionRate
    assert call("vmware_cluster_ha.get", on=CLUSTER)["vm_monitoring"] == cluster.dasConfig.vmMonitoring
    info = call("vmware_vm.info", on=VM)
    assert (info["uuid"], info["esxi_hostname"]) == (vc.vm().config.uuid, esx(1))
    assert call("vsphere.property", "config.network.portgroup[*].spec.vlanId") == [0, 0]

    assert called == set(lab.call(SPARE, "sys.list_functions", "vmware_*", "vsphere"))
    assert {"RestartService", "ExitMaintenanceMode_Task"} <= check_requests(lab)


def test_every_state_function_runs_or_shows_the_same_states(lab):
    host, bias = esx(2), {"name": "Power.PerfBias", "value": "{{ pillar.get('bias', 17) }}"}
    names = [row.id for row in ROWS if row.target == host]
    assert lab.call(host, "state.show_top") == {"base": names}
    assert lab.call(host, "state.show_states") == names
    assert set(lab.call(host, "state.show_highstate")) == set(names)
    assert [chunk["__id__"] for chunk in lab.call(host, "state.show_lowstate")] == names
    assert list(lab.call(host, "state.show_sls", names[0])) == names[:1]
    states = {"a": ("test.nop", {}), "b": ("vmware_esxi.advanced_config", bias | {"require": ["a"]})}
    lab.master.write_state("three.sls", sls(states | {"c": ("test.nop", {})}).replace("''", '"'))

    def ids(*args, **kwargs):
        return set(by_id(lab.call(host, *args, **kwargs)))

    with lab.writing():
        assert ids("state.test") == ids("state.highstate", test=True, queue=True) == set(names)
        assert (
            ids("state.sls", "three", exclude=[{"id": "c"}]) == ids("state.sls_id", "b", "three") == {*"ab"}
        )
        dry = by_id(lab.call(host, "state.apply", "three", "test=True", pillar={"bias": 2}, saltenv="base"))
    assert dry["b"]["changes"] == {"Power.PerfBias": change(17, 2)}


def test_the_reference_page_says_what_sys_doc_says(lab):
    page = (ROOT / "docs/reference.md").read_text().splitlines()
    for listing, doc in [("sys.list_functions", "sys.doc"), ("sys.list_state_functions", "sys.state_doc")]:
        docs = lab.call(SPARE, doc)
        assert list(docs) == lab.call(SPARE, listing) != []
        for name, text in docs.items():
            assert any(f"`{name}`" in line and text.split("\n\n")[1] in line for line in page), name


def test_every_reader_agrees_with_pyvmomi_on_a_real_recording(lab, shared, recorded):
    def old(target, fun, name="it", **args):
        state = lab.single(target, fun, name, test=True, **args)
        assert state["result"] is not False, state["comment"]
        cached = lab.single(target, fun, name, test=True, cached=True, **args)
        assert cached["changes"] == state["changes"]
        return {field: entry["old"] for field, entry in state["changes"].items()}

    grains = {key: job["ret"]["vsphere"] for key, job in lab.master.cmd("*", "grains.items").items()}
    ids = {it["moid"]: key for key, it in grains.items() if it["vcenter"] == "rec"}
    hosts = recorded.all(vim.HostSystem).values()
    assert len(hosts) == 3
    for host in hosts:
        target, config = ids[host._moId], host.config
        options = lab.call(target, "vmware_esxi.get_advanced_config")
        assert len(options) > 1000 and options == values(config.option) | {"UserVars.NSX_Token": "********"}
        assert lab.call(target, "vmware_esxi.list_services") == {
            key: {"state": "running" if it.running else "stopped", "startup_policy": it.policy}
            for key, it in keyed(config.service.service).items()
        }
        assert {
            it["key"]: (it["enabled"], it["allowed_hosts"]["all_ip"])
            for it in lab.call(target, "vmware_esxi.get_firewall_config")
        } == {it.key: (it.enabled, it.allowedHosts.allIp) for it in config.firewall.ruleset}
        assert old(target, "esxi.ntp_configured", ntp_servers=["x"]) == {
            "ntp_servers": config.dateTimeInfo.ntpConfig.server
        }
        dns = config.network.dnsConfig
        read = lab.call(target, "vmware_esxi.get_dns_config")
        assert (read["ip"], read["search_domains"]) == (dns.address, dns.searchDomain)
        assert old(target, "vmware_esxi.lockdown_mode", mode="strict") == {"mode": "disabled"}
        assert lab.call(target, "vmware_esxi.in_maintenance_mode") == {"maintenanceMode": "normal"}
        policies = {f"switch.{it.name}": it.spec.policy for it in config.network.vswitch}
        policies |= {f"portgroup.{it.spec.name}": it.computedPolicy for it in config.network.portgroup}
        assert old(target, "vmware_esxi.network_security", "*", promiscuous=True) == {
            f"{label}.promiscuous": False
            for label, it in policies.items()
            if not it.security.allowPromiscuous
        }
    assert old(target, "vmware_esxi.advanced_config", "Power.PerfBias", value=1) == {"Power.PerfBias": 17}

    [cluster] = recorded.all(vim.ClusterComputeResource).values()
    target, config = ids[cluster._moId], cluster.configurationEx
    drs, ha = (lab.call(target, f"vmware_cluster_{part}.get") for part in ("drs", "ha"))
    assert (drs["enabled"], 6 - drs["vmotion_rate"]) == (
        config.drsConfig.enabled,
        config.drsConfig.vmotionRate,
    )
    assert ha["isolation_response"] == config.dasConfig.defaultVmSettings.isolationResponse
    assert ha["advanced_settings"] == values(config.dasConfig.option)
    assert old(target, "vsphere.attribute_present", "owner", value="x") == {"owner": None}

    for vm in recorded.all(vim.VirtualMachine).values():
        target, extra = ids[vm._moId], {key: it for key, it in values(vm.config.extraConfig).items() if it}
        read = old(target, "vmware_vm.extra_config_absent", "*")
        assert read.keys() == extra.keys() and all(read[key] in (extra[key], "********") for key in read)
        assert lab.call(target, "vmware_vm.info")["power_state"] == vm.runtime.powerState

    age = recorded.get_option(None, "event.maxAge")
    assert old("vcenter.rec", "vmware_vcenter.setting_present", "event.maxAge", value=1) == {
        "event.maxAge": age
    }
    [datacenter] = recorded.all(vim.Datacenter).values()
    # The recording names port groups that it does not hold.
    assert old(ids[datacenter._moId], "vmware_datacenter.portgroup_security", "*", promiscuous=True) == {}
    assert recorded.stats()["writes"] == {}
