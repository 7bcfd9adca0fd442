"""VMkernel adapters, routes and distributed switches."""

import functools

from pyVmomi import vim

from support.state_table.row import Row, absent, audit, drifts, host, made, moved, of
from support.vsphere import wait

ONE, TWO, THREE, FOUR, FIVE = map(host, range(1, 6))
SWITCH = of("switch", "dvs1")
Dvs = vim.dvs.VmwareDistributedVirtualSwitch


def adapter(vc, esx, name):
    return next((it for it in vc.network_system(esx).networkInfo.vnic if it.device == name), None)


def add_adapter(vc, esx, group, address=None, **spec):
    """On a port group of vSwitch0, unless the host has that group already. Without an address, by DHCP."""
    if not vc.host_portgroup(esx, group):
        vc.add_host_portgroup(esx, group)
    ip = vim.host.IpConfig(dhcp=not address, ipAddress=address, subnetMask=address and "255.255.255.0")
    return vc.network_system(esx).AddVirtualNic(group, vim.host.VirtualNic.Specification(ip=ip, **spec))


def carrying(vc, esx, traffic):
    config = vc.host(esx).configManager.virtualNicManager.QueryNetConfig(traffic)
    return [it.device for it in config.candidateVnic if it.key in config.selectedVnic]


def carry(vc, esx, traffic, device, carried=True):
    manager = vc.host(esx).configManager.virtualNicManager
    (manager.SelectVnic if carried else manager.DeselectVnic)(traffic, device)


def vmotion_adapter(vc):
    spec = (found := adapter(vc, ONE, "vmk1")) and found.spec
    return found and (found.portgroup, spec.mtu, spec.ip.dhcp, spec.ip.ipAddress, spec.ip.subnetMask)


def distributed_adapter(vc):
    spec = (found := adapter(vc, FOUR, "vmk1")) and found.spec
    return found and (spec.distributedVirtualPort.portgroupKey, spec.ip.dhcp, spec.netStackInstanceKey)


def routes(vc, esx):
    table = vc.network_system(esx).networkInfo.routeTableInfo
    return {f"{it.network}/{it.prefixLength}": it.gateway for it in table.ipRoute}


def route(vc, esx, network, **gateways):
    """Each keyword is an operation: `add` or `remove`."""
    address, length = network.split("/")
    entry = functools.partial(vim.host.IpRouteEntry, network=address, prefixLength=int(length))
    steps = [vim.host.IpRouteOp(changeOperation=it, route=entry(gateway=gateways[it])) for it in gateways]
    vc.network_system(esx).UpdateIpRouteTableConfig(vim.host.IpRouteTableConfig(ipRoute=steps))


def set_dns(vc, esx, **fields):
    config = vc.network_system(esx).networkInfo.dnsConfig
    for field, value in fields.items():
        setattr(config, field, value)
    vc.network_system(esx).UpdateDnsConfig(config)


def switch(vc):
    config = vc.switch().config
    discovery, flow = config.linkDiscoveryProtocolConfig, config.ipfixConfig
    checks = {type(it)._wsdlName: it.enable for it in config.healthCheckConfig}
    return (
        (config.maxMtu, discovery.protocol, discovery.operation, config.networkResourceManagementEnabled),
        (checks.get("VMwareDVSVlanMtuHealthCheckConfig"), checks.get("VMwareDVSTeamingHealthCheckConfig")),
        flow and (flow.collectorIpAddress, flow.collectorPort),
    )


def portgroups(vc):
    return vc.all(vim.dvs.DistributedVirtualPortgroup)


def reconfigure_portgroup(vc, name, **setting):
    group = vc.portgroup(name)
    spec = vim.dvs.DistributedVirtualPortgroup.ConfigSpec(
        configVersion=group.config.configVersion, defaultPortConfig=Dvs.VmwarePortConfigPolicy(**setting)
    )
    wait(group.Reconfigure(spec))


def set_vlan(vc, name, vlan):
    reconfigure_portgroup(vc, name, vlan=Dvs.VlanIdSpec(inherited=False, vlanId=vlan))


def trunk(vc):
    if not (group := portgroups(vc).get("trunk")):
        return None
    setting, policy = group.config.defaultPortConfig, group.config.policy
    teaming = setting.uplinkTeamingPolicy
    return (
        [(it.start, it.end) for it in setting.vlan.vlanId],
        (teaming.policy.value, teaming.uplinkPortOrder.activeUplinkPort),
        (setting.macManagementPolicy.forgedTransmits, setting.ipfixEnabled.value),
        (policy.blockOverrideAllowed, policy.vlanOverrideAllowed, policy.portConfigResetAtDisconnect),
    )


VMOTION = {
    "port_group_name": "vMotion",
    "mtu": 1400,
    "network_type": "static",
    "network_ip_address": "192.0.2.11",
    "network_subnet_mask": "255.255.255.0",
    "enable_vmotion": True,
}
DISTRIBUTED = {"port_group_name": "kernel", "network_type": "dhcp", "network_tcp_ip_stack": "vmotion"}
TRUNK = {
    "vlan": "10-20,30",
    "load_balancing": "loadbalance_loadbased",
    "active": ["Uplink 1"],
    "forged_transmits": True,
    "netflow": True,
    "reset_at_disconnect": False,
    "overrides": ["vlan"],
}
SETTINGS = {
    "mtu": (1500, 9000),
    "discovery_protocol": ("cdp", "lldp"),
    "discovery_operation": ("listen", "both"),
    "network_io_control": (True, False),
    "health_check_vlan_mtu": (False, True),
    "health_check_teaming": (False, True),
    "netflow_collector": ("", "192.0.2.30"),
    "netflow_port": (0, 2055),
}

ROWS = [
    Row(
        "vmware_esxi.vmkernel_adapter_present",
        ONE,
        {"name": "vmk1"} | VMOTION,
        made(**VMOTION),
        lambda vc: (
            vmotion_adapter(vc) == ("vMotion", 1400, False, "192.0.2.11", "255.255.255.0")
            and carrying(vc, ONE, "vmotion") == ["vmk1"]
        ),
        lambda vc: vc.network_system(ONE).UpdateVirtualNic(
            "vmk1", vim.host.VirtualNic.Specification(mtu=1300)
        ),
        drifts("mtu", 1400, 1300),
        "vmkernel_adapters.vmk1.mtu",
        prepare=lambda vc: vc.add_host_portgroup(ONE, "vMotion"),
    ),
    Row(
        "vmware_esxi.vmkernel_adapter_present",
        FOUR,
        {"name": "vmk1", "dvswitch_name": "dvs1"} | DISTRIBUTED,
        made(distributed=True, **DISTRIBUTED),
        lambda vc: distributed_adapter(vc) == (vc.portgroup("kernel").key, True, "vmotion"),
        lambda vc: vc.network_system(FOUR).UpdateVirtualNic(
            "vmk1",
            vim.host.VirtualNic.Specification(
                ip=vim.host.IpConfig(dhcp=False, ipAddress="192.0.2.14", subnetMask="255.255.255.0")
            ),
        ),
        drifts("network_type", "dhcp", "static"),
        "vmkernel_adapters.vmk1.network_type",
        prepare=lambda vc: vc.add_portgroup("kernel"),
    ),
    absent(
        "vmware_esxi.vmkernel_adapter_absent",
        THREE,
        "vmk1",
        "vmkernel_adapters",
        lambda vc: add_adapter(vc, THREE, "rogue", "192.0.2.13"),
        lambda vc: adapter(vc, THREE, "vmk1"),
    ),
    Row(
        "vmware_esxi.vmotion_configured",
        THREE,
        {"enabled": True, "device": "vmk0"},
        moved(**{"vmk0.enable_vmotion": (False, True)}),
        lambda vc: carrying(vc, THREE, "vmotion") == ["vmk0"],
        lambda vc: carry(vc, THREE, "vmotion", "vmk0", False),
        drifts("vmk0.enable_vmotion", True, False),
        "vmkernel_adapters.vmk0.enable_vmotion",
    ),
    Row(
        "esxi.vmotion_configured",
        TWO,
        {"enabled": False},
        moved(**{"vmk0.enable_vmotion": (True, False)}),
        lambda vc: carrying(vc, TWO, "vmotion") == [],
        lambda vc: carry(vc, TWO, "vmotion", "vmk0"),
        drifts("vmk0.enable_vmotion", False, True),
        "vmkernel_adapters.vmk0.enable_vmotion",
        prepare=lambda vc: carry(vc, TWO, "vmotion", "vmk0"),
    ),
    Row(
        "vmware_esxi.route_present",
        ONE,
        {"name": "203.0.113.0/24", "gateway": "198.18.0.2"},
        made(gateway="198.18.0.2"),
        lambda vc: routes(vc, ONE).get("203.0.113.0/24") == "198.18.0.2",
        lambda vc: route(vc, ONE, "203.0.113.0/24", remove="198.18.0.2", add="198.18.0.3"),
        drifts("gateway", "198.18.0.2", "198.18.0.3"),
        "routes.203.0.113.0/24.gateway",
    ),
    absent(
        "vmware_esxi.route_absent",
        FOUR,
        "203.0.113.0/25",
        "routes",
        lambda vc: route(vc, FOUR, "203.0.113.0/25", add="198.18.0.2"),
        lambda vc: "203.0.113.0/25" in routes(vc, FOUR),
    ),
    Row(
        "vmware_esxi.gateway_configured",
        THREE,
        {"gateway": "198.18.0.254", "force": True},
        moved(gateway=("198.18.0.1", "198.18.0.254")),
        lambda vc: vc.network_system(THREE).networkInfo.ipRouteConfig.defaultGateway == "198.18.0.254",
        lambda vc: vc.network_system(THREE).UpdateIpRouteConfig(
            vim.host.IpRouteConfig(defaultGateway="198.18.0.253")
        ),
        drifts("gateway", "198.18.0.254", "198.18.0.253"),
        "gateway.gateway",
    ),
    Row(
        "vmware_esxi.dns_config",
        ONE,
        {"hostname": "first"},
        moved(hostname=("esx0001", "first")),
        lambda vc: vc.network_system(ONE).networkInfo.dnsConfig.hostName == "first",
        lambda vc: set_dns(vc, ONE, hostName="other"),
        drifts("hostname", "first", "other"),
        "dns.host_name",
    ),
    Row(
        "vmware_esxi.dns_config",
        FIVE,
        {"dhcp": True},
        moved(dhcp=(False, True)),
        lambda vc: (
            ((dns := vc.network_system(FIVE).networkInfo.dnsConfig).dhcp, dns.virtualNicDevice)
            == (True, "vmk1")
        ),
        lambda vc: set_dns(vc, FIVE, dhcp=False, virtualNicDevice=None),
        drifts("dhcp", True, False),
        "dns.dhcp",
        prepare=lambda vc: add_adapter(vc, FIVE, "leased"),
    ),
    audit(
        "vmware_esxi.traffic_isolated",
        FIVE,
        {"name": "management", "vlan": 0},
        lambda vc: carrying(vc, FIVE, "vmotion") == [],
        lambda vc: carry(vc, FIVE, "vmotion", "vmk0"),
        ({"only": "management", "vlan": [0]}, {"vmk0": {"services": ["management", "vmotion"], "vlan": 0}}),
        "vmkernel_adapters.vmk0.enable_vmotion",
    ),
    Row(
        "vmware_dvswitch.configured",
        SWITCH,
        {field: new for field, (_, new) in SETTINGS.items()} | {"force": True},
        moved(**SETTINGS),
        lambda vc: switch(vc) == ((9000, "lldp", "both", False), (True, True), ("192.0.2.30", 2055)),
        lambda vc: vc.reconfigure_switch(maxMtu=1600),
        drifts("mtu", 9000, 1600),
        "switch.mtu",
    ),
    Row(
        "vmware_dvswitch.portgroup_present",
        SWITCH,
        {"name": "trunk"} | TRUNK,
        made(**TRUNK),
        lambda vc: (
            trunk(vc)
            == (
                [(10, 20), (30, 30)],
                ("loadbalance_loadbased", ["Uplink 1"]),
                (True, True),
                (False, True, False),
            )
        ),
        lambda vc: set_vlan(vc, "trunk", 1),
        drifts("vlan", "10-20,30", "1"),
        "portgroups.trunk.vlan",
    ),
    absent(
        "vmware_dvswitch.portgroup_absent",
        SWITCH,
        "rogue",
        "portgroups",
        lambda vc: vc.add_portgroup("rogue"),
        lambda vc: "rogue" in portgroups(vc),
    ),
    Row(
        "vmware_dvswitch.portgroups_configured",
        SWITCH,
        {"name": "dvpg*", "vlan": "21"},
        moved(**{f"dvpg{number}.vlan": ("0", "21") for number in (1, 2)}),
        lambda vc: all(
            vc.portgroup(it).config.defaultPortConfig.vlan.vlanId == 21 for it in ("dvpg1", "dvpg2")
        ),
        lambda vc: set_vlan(vc, "dvpg2", 22),
        drifts("dvpg2.vlan", "21", "22"),
        "portgroups.dvpg2.vlan",
    ),
]
