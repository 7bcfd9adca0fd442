"""Simulated switches, port groups and datastores, written and read with pyvmomi."""

import pytest
from pyVmomi import vim, vmodl

from support.vsphere import Simulator, wait

InvalidArgument, ResourceInUse = vmodl.fault.InvalidArgument, vim.fault.ResourceInUse
ONE = "esx0001.lab.test"


@pytest.fixture
def vc(binary):
    with Simulator(binary) as simulator:
        yield simulator


def teaming(active=(), standby=(), policy=None):
    order = vim.host.NetworkPolicy.NicOrderPolicy(activeNic=list(active), standbyNic=list(standby))
    return vim.host.NetworkPolicy(
        nicTeaming=vim.host.NetworkPolicy.NicTeamingPolicy(policy=policy, nicOrder=order)
    )


def order_of(policy):
    return policy.nicTeaming.nicOrder.activeNic, policy.nicTeaming.nicOrder.standbyNic


def test_a_host_names_its_management_adapter_and_the_ports_in_use(vc):
    network = vc.host_config("network")
    assert [nic.device for nic in network.pnic] == ["vmnic0", "vmnic1", "vmnic2", "vmnic3"]
    assert [[port.type for port in group.port] for group in network.portgroup] == [
        ["virtualMachine"],
        ["host"],
    ]
    (role,) = (it for it in vc.host_config("virtualNicManagerInfo").netConfig if it.selectedVnic)
    (adapter,) = (it for it in role.candidateVnic if it.key in role.selectedVnic)
    assert (role.nicType, adapter.device, adapter.portgroup) == ("management", "vmk0", "Management Network")
    vc.update_host_portgroup(ONE, "Management Network", name="mgmt")
    assert vc.host_config("network").vnic[0].portgroup == "mgmt"


def test_teaming_is_inherited_whole_and_follows_the_uplinks(vc):
    vc.add_vswitch(ONE, "vSwitch1", ["vmnic1", "vmnic2"], mtu=9000, policy=teaming(["vmnic1"], ["vmnic2"]))
    vc.add_host_portgroup(ONE, "plain", "vSwitch1", vlan=4095)
    vc.add_host_portgroup(ONE, "own", "vSwitch1", policy=teaming(["vmnic2"]))
    assert order_of(vc.host_portgroup(ONE, "plain").computedPolicy) == (["vmnic1"], ["vmnic2"])
    assert order_of(vc.host_portgroup(ONE, "own").computedPolicy) == (["vmnic2"], [])
    vc.update_vswitch(
        ONE, "vSwitch1", bridge=vim.host.VirtualSwitch.BondBridge(nicDevice=["vmnic1"]), policy=None
    )
    switch = vc.vswitch(ONE, "vSwitch1")
    assert (switch.mtu, len(switch.portgroup), order_of(switch.spec.policy)) == (9000, 2, (["vmnic1"], []))
    assert order_of(vc.host_portgroup(ONE, "own").spec.policy) == ([], [])
    vc.network_system(ONE).RemoveVirtualSwitch("vSwitch1")
    assert (vc.vswitch(ONE, "vSwitch1"), vc.host_portgroup(ONE, "own")) == (None, None)
    assert (
        vc.content.taskManager.recentTask[-1].info.descriptionId == "host.NetworkSystem.removeVirtualSwitch"
    )


def test_a_wrong_network_is_refused_and_changes_nothing(vc):
    host, system = vc.host(), vc.network_system(ONE)
    before = str(system.networkInfo)
    for fault, change in [
        (vim.fault.AlreadyExists, lambda: vc.add_vswitch(host, "vSwitch0")),
        (InvalidArgument, lambda: vc.add_vswitch(host, "s" * 33)),
        (InvalidArgument, lambda: vc.add_vswitch(host, "new", mtu=9001)),
        (InvalidArgument, lambda: vc.add_vswitch(host, "new", ["vmnic9"])),
        (ResourceInUse, lambda: vc.add_vswitch(host, "new", ["vmnic0"])),
        (InvalidArgument, lambda: vc.update_vswitch(host, mtu=1279)),
        (InvalidArgument, lambda: vc.update_vswitch(host, policy=teaming(["vmnic1"]))),
        (InvalidArgument, lambda: vc.update_vswitch(host, policy=teaming(["vmnic0"], ["vmnic0"]))),
        (InvalidArgument, lambda: vc.update_vswitch(host, policy=teaming(policy="random"))),
        (vim.fault.AlreadyExists, lambda: vc.add_host_portgroup(host, "VM Network")),
        (vim.fault.NotFound, lambda: vc.add_host_portgroup(host, "new", "nope")),
        (InvalidArgument, lambda: vc.add_host_portgroup(host, "new", vlan=4096)),
        (InvalidArgument, lambda: vc.update_host_portgroup(host, policy=teaming(["vmnic1"]))),
        (ResourceInUse, lambda: system.RemovePortGroup("Management Network")),
        (ResourceInUse, lambda: system.RemoveVirtualSwitch("vSwitch0")),
        (vim.fault.NotFound, lambda: system.RemovePortGroup("nope")),
    ]:
        with pytest.raises(fault):
            change()
    assert str(system.networkInfo) == before


def test_a_port_group_is_in_use_while_a_machine_runs_on_it(vc):
    system = vc.network_system(ONE)
    vc.add_host_portgroup(ONE, "app")
    vc.connect_vm("vm0001", "app")
    system.RemovePortGroup("VM Network")
    with pytest.raises(ResourceInUse):
        system.RemovePortGroup("app")
    wait(vc.vm().PowerOff())
    system.RemovePortGroup("app")
    assert vc.vswitch(ONE).portgroup == ["key-vim.host.PortGroup-Management Network"]


def test_each_refresh_brings_only_its_own_part_of_a_held_host(vc):
    host = vc.host()
    managers = host.configManager
    parts = {
        "service": managers.serviceSystem,
        "firewall": managers.firewallSystem,
        "network": managers.networkSystem,
        "dateTimeInfo": managers.dateTimeSystem,
    }
    before = {part: str(vc.host_config(part, host)) for part in parts}
    vc.hold(ONE)
    managers.serviceSystem.UpdatePolicy("TSM", "on")
    managers.firewallSystem.EnableRuleset("syslog")
    vc.update_host_portgroup(host, vlanId=666)
    managers.dateTimeSystem.UpdateConfig(vim.host.DateTimeConfig(ntpConfig=vim.host.NtpConfig(server=["t"])))
    for count, manager in enumerate(parts.values(), 1):
        manager.Refresh()
        assert [it for it in parts if str(vc.host_config(it, host)) != before[it]] == list(parts)[:count]


def test_a_distributed_switch_reaches_its_members(vc):
    host, switch, member = vc.host(), vc.switch(), vim.dvs.HostMember
    assert [it.config.host for it in switch.config.host] == list(switch.summary.hostMember)
    backing = member.PnicBacking(pnicSpec=[member.PnicSpec(pnicDevice="vmnic3")])
    vc.reconfigure_switch(maxMtu=9000, host=[member.ConfigSpec(operation="edit", host=host, backing=backing)])
    vc.rename(switch, "core")
    (proxy,) = vc.host_config("network.proxySwitch")
    assert (switch.config.maxMtu, proxy.mtu, proxy.dvsName, switch.summary.numHosts) == (
        9000,
        9000,
        "core",
        6,
    )
    with pytest.raises(ResourceInUse):
        vc.add_vswitch(host, "new", ["vmnic3"])
    with pytest.raises(InvalidArgument):
        vc.reconfigure_switch(switch, maxMtu=9001)
    with pytest.raises(vim.fault.ConcurrentAccess):
        wait(switch.Reconfigure(type(switch).ConfigSpec(configVersion="1", maxMtu=1500)))


def test_two_switches_can_each_have_a_port_group_of_one_name(vc):
    first, switch = vc.portgroup(), vc.add_switch("dvs2")
    second = vc.add_portgroup("dvpg1", switch)
    assert (second.name, second.config.distributedVirtualSwitch) == (first.name, switch)
    with pytest.raises(vim.fault.DuplicateName):
        vc.add_portgroup("dvpg1", switch)
    vc.give_to_nsx(second)
    assert (first.config.backingType, second.config.backingType) == ("standard", "nsx")
    with pytest.raises(vmodl.fault.NotSupported):
        wait(second.Reconfigure(type(second).ConfigSpec(configVersion="0", numPorts=1)))


def test_datastores_come_and_go_with_their_hosts(vc):
    shared, local = vc.datastore(), vc.datastore("esx0001-local")
    assert (vc.host().datastore, vc.vm().datastore, len(shared.vm)) == ([shared, local], [shared], 4)
    assert ([mount.key for mount in local.host], len(vc.cluster().datastore)) == ([vc.host()], 4)
    host = vc.add_host("new.lab.test")
    assert [it.name for it in host.datastore] == ["datastore1", "new-local"]
    assert (len(shared.host), len(vc.datacenter().datastore)) == (7, 8)
    wait(host.Destroy())
    assert (len(shared.host), len(vc.datacenter().datastoreFolder.childEntity)) == (6, 7)


def test_a_datastore_is_renamed_filled_and_cut_off(vc):
    datastore = vc.datastore()
    vc.rename(datastore, "gold")
    vc.set_datastore("gold", free_percent=25, accessible=False)
    summary = datastore.summary
    assert (summary.name, summary.freeSpace / summary.capacity, summary.accessible) == ("gold", 0.25, False)
    assert datastore.host[0].mountInfo.accessible is False
    vc.content.customFieldsManager.AddFieldDefinition("tier", vim.Datastore)
    datastore.setCustomValue("tier", "1")
    assert datastore.customValue[0].value == "1"
    tag = vc.tag(datastore, "env", "prod")
    assert vc.rest("POST", f"tag-association/{tag}?action=list-attached-objects")[0]["type"] == "Datastore"
