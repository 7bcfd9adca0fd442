"""Simulated pools, vApps, cluster rules and the identity of hosts, with pyvmomi as the judge."""

import pytest
from pyVmomi import vim, vmodl

from support.vsphere import Simulator, wait

ONE, TWO = "esx0001.lab.test", "esx0002.lab.test"


@pytest.fixture
def vc(binary):
    with Simulator(binary) as simulator:
        yield simulator


def test_a_machine_of_a_vapp_has_no_parent_and_is_inside_its_folder(vc):
    folder = vc.datacenter().vmFolder.CreateFolder("vendor")
    vapp = vc.add_vapp("appliance", ["inner"], folder)
    vm = vc.vm("inner")
    assert (vm.parent, vm.parentVApp, vm.resourcePool) == (None, vapp, vapp)
    assert (vapp.parentFolder, vapp.parent, vapp.vm) == (folder, vc.cluster().resourcePool, [vm])
    assert folder.childEntity == [vapp]
    assert vc.content.viewManager.CreateContainerView(folder, [vim.VirtualMachine], True).view == [vm]
    vc.rename(vm, "renamed")
    wait(vapp.Destroy())
    assert ("renamed" in vc.all(vim.VirtualMachine), folder.childEntity) == (False, [])


def test_switching_drs_off_deletes_pools_and_keeps_their_machines(vc):
    pool, vm, root = vc.add_pool("gold"), vc.vm(), vc.cluster().resourcePool
    spec = pool.config
    pool.MoveInto([vm])
    vapp = vc.add_vapp("appliance", ["inner"])
    assert (root.resourcePool, pool.vm) == ([pool, vapp], [vm])
    vc.set_drs(False)
    inner = vc.vm("inner")
    assert (root.resourcePool, vm.resourcePool, inner.resourcePool) == ([], root, root)
    assert (inner.parent, inner.parentVApp) == (vc.datacenter().vmFolder, None)
    with pytest.raises(vmodl.fault.NotSupported):
        root.CreateResourcePool("gold", spec)


def test_a_cluster_has_rules_an_evc_mode_monitoring_defaults_and_a_profile_flag(vc):
    cluster = vc.cluster()
    assert (cluster.summary.currentEVCModeKey, cluster.configManagerEnabled) == (None, False)
    vc.add_rule("apart")
    vc.set_evc("intel-icelake")
    vc.use_configuration_profiles()
    tools = vim.cluster.VmToolsMonitoringSettings(vmMonitoring="vmMonitoringOnly")
    defaults = vim.cluster.DasVmSettings(vmToolsMonitoringSettings=tools)
    vc.reconfigure_cluster(dasConfig=vim.cluster.DasConfigInfo(defaultVmSettings=defaults))
    (rule,), das = cluster.configurationEx.rule, cluster.configurationEx.dasConfig
    assert (rule.name, rule.enabled, len(rule.vm)) == ("apart", True, 2)
    assert (cluster.summary.currentEVCModeKey, cluster.configManagerEnabled) == ("intel-icelake", True)
    tools = das.defaultVmSettings.vmToolsMonitoringSettings
    assert (tools.vmMonitoring, tools.failureInterval) == ("vmMonitoringOnly", 30)
    with pytest.raises(vmodl.fault.InvalidArgument):
        vc.add_rule("apart")
    vc.reconfigure_cluster(rulesSpec=[vim.cluster.RuleSpec(operation="remove", removeKey=rule.key)])
    assert cluster.configurationEx.rule == []


def test_a_host_that_returns_has_its_hardware_uuid_and_a_new_moid(vc):
    host = vc.host()
    uuid = host.hardware.systemInfo.uuid
    wait(host.Destroy())
    again = vc.add_host(ONE, maintenance=True)
    assert (again != host, again.summary.hardware.uuid, again.runtime.inMaintenanceMode) == (True, uuid, True)
    vc.rename(again, "other.lab.test")
    third = vc.add_host(ONE)
    assert (third.summary.hardware.uuid != uuid, third.runtime.inMaintenanceMode) == (True, False)


def test_two_hosts_swap_their_moids_and_nothing_else(vc):
    def facts(name):
        host = vc.host(name)
        own = host.summary.hardware.uuid, host.parent.name, [vm.name for vm in host.vm]
        return host._moId, (*own, vc.get_option(host, "Power.PerfBias"), host.datastore[1].name)

    vc.set_option(ONE, "Power.PerfBias", 3)
    tag = vc.tag(vc.host(ONE), "env", "prod")
    (first, one), (second, two) = facts(ONE), facts(TWO)
    vc.swap_hosts(ONE, TWO)
    assert (facts(ONE), facts(TWO)) == ((second, one), (first, two))
    assert [it["id"] for it in vc.rest("POST", f"tag-association/{tag}?action=list-attached-objects")] == [
        second
    ]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [("nope", 1, "no property"), ("overallStatus", "blue", "blue"), ("datastore", "x", "is a list")],
)
def test_setting_a_property_checks_the_schema(vc, path, value, message):
    with pytest.raises(RuntimeError, match=message):
        vc.set_property(ONE, path, value)
