//! A host's standard networking, and the datacenter's distributed switch.

use chrono::Utc;

use super::entity;
use crate::model::{Ref, Value, data};
use crate::world::World;

const SWITCH_KEY: &str = "key-vim.host.VirtualSwitch-vSwitch0";
const NIC_KEY: &str = "key-vim.host.PhysicalNic-vmnic0";
const PORT_GROUPS: [&str; 2] = ["VM Network", "Management Network"];

/// One switch with two port groups, which inherit its policy.
pub fn standard() -> Value {
    let policy = data!("HostNetworkPolicy" {
        security: data!("HostNetworkSecurityPolicy" {
            allowPromiscuous: false, macChanges: true, forgedTransmits: true,
        }),
        nicTeaming: data!("HostNicTeamingPolicy" {
            policy: "loadbalance_srcid", reversePolicy: true, notifySwitches: true, rollingOrder: false,
            nicOrder: data!("HostNicOrderPolicy" { activeNic: ["vmnic0"] }),
        }),
        shapingPolicy: data!("HostNetworkTrafficShapingPolicy" { enabled: false }),
    });
    let key = |name| format!("key-vim.host.PortGroup-{name}");
    let groups = PORT_GROUPS.map(|name| {
        let own = data!("HostNetworkPolicy" { security: data!("HostNetworkSecurityPolicy" {}) });
        data!("HostPortGroup" {
            key: key(name),
            vswitch: SWITCH_KEY,
            computedPolicy: &policy,
            spec: data!("HostPortGroupSpec" { name: name, vlanId: 0, vswitchName: "vSwitch0", policy: own }),
        })
    });
    let switch = data!("HostVirtualSwitch" {
        name: "vSwitch0", key: SWITCH_KEY, numPorts: 2560, numPortsAvailable: 2550, mtu: 1500,
        portgroup: PORT_GROUPS.map(key),
        pnic: [NIC_KEY],
        spec: data!("HostVirtualSwitchSpec" {
            numPorts: 128,
            bridge: data!("HostVirtualSwitchBondBridge" { nicDevice: ["vmnic0"] }),
            policy: policy,
        }),
    });
    data!("HostNetworkInfo" { vswitch: [switch], portgroup: groups })
}

/// `network` with one host's own name and addresses.
pub fn addressed(network: &Value, name: &str, address: &str, mac: &str) -> Value {
    let (host, domain) = match name.split_once('.') {
        _ if name.parse::<std::net::IpAddr>().is_ok() => ("localhost", ""),
        parts => parts.unwrap_or((name, "")),
    };
    let physical = data!("PhysicalNic" {
        key: NIC_KEY, device: "vmnic0", pci: "0000:03:00.0", spec: data!("PhysicalNicSpec" {}),
        wakeOnLanSupported: false, mac: mac,
    });
    let kernel = data!("HostVirtualNic" {
        device: "vmk0",
        key: "key-vim.host.VirtualNic-vmk0",
        portgroup: PORT_GROUPS[1],
        spec: data!("HostVirtualNicSpec" {
            ip: data!("HostIpConfig" { dhcp: false, ipAddress: address, subnetMask: "255.254.0.0" }),
            mac: mac,
            mtu: 1500,
        }),
    });
    let dns = data!("HostDnsConfig" {
        dhcp: false, hostName: host, domainName: domain, address: ["192.0.2.53"],
        searchDomain: Value::list((!domain.is_empty()).then_some(domain)),
    });
    network.with("pnic", [physical]).with("vnic", [kernel]).with("dnsConfig", dns)
}

/// Adds `dvs1`, with its uplink port group, `dvpg1` and `dvpg2`.
pub fn add_distributed_switch(world: &mut World, datacenter: &Ref) {
    const TYPE: &str = "VmwareDistributedVirtualSwitch";
    const UUID: &str = "50 00 00 00 00 00 00 00-00 00 00 00 00 00 00 01";
    let folder = world.link(datacenter, "networkFolder").cloned();
    let switch = world.allocate(TYPE, "dvs-");
    let groups = [("dvs1-uplinks", true), ("dvpg1", false), ("dvpg2", false)].map(|(name, uplink)| {
        let group = world.allocate("DistributedVirtualPortgroup", "dvportgroup-");
        let config = port_group_config(&group, &switch, name, uplink);
        let properties = entity("DistributedVirtualPortgroup", folder.as_ref(), name);
        world.insert(&group, properties.with("key", &*group.id).with("config", config));
        group
    });
    let config = data!("VMwareDVSConfigInfo" {
        uuid: UUID, name: "dvs1", numStandalonePorts: 0, numPorts: 24, maxPorts: i32::MAX,
        uplinkPortPolicy: data!("DVSNameArrayUplinkPortPolicy" { uplinkPortName: ["Uplink 1"] }),
        uplinkPortgroup: [&groups[0]],
        defaultPortConfig: port_setting(false, false),
        productInfo: data!("DistributedVirtualSwitchProductSpec" { name: "DVS", version: super::VERSION }),
        configVersion: "1",
        contact: data!("DVSContactInfo" {}),
        createTime: Utc::now(),
        networkResourceManagementEnabled: true,
        maxMtu: 1500,
        linkDiscoveryProtocolConfig: data!("LinkDiscoveryProtocolConfig" { protocol: "cdp", operation: "listen" }),
    });
    let properties = entity(TYPE, folder.as_ref(), "dvs1").with("uuid", UUID).with("config", config);
    world.insert(&switch, properties.with("portgroup", groups));
}

fn port_group_config(group: &Ref, switch: &Ref, name: &str, uplink: bool) -> Value {
    data!("DVPortgroupConfigInfo" {
        key: &*group.id,
        name: name,
        numPorts: 8,
        distributedVirtualSwitch: switch,
        defaultPortConfig: port_setting(!uplink, uplink),
        type: "earlyBinding",
        policy: data!("VMwareDVSPortgroupPolicy" {
            blockOverrideAllowed: true, shapingOverrideAllowed: false, vendorConfigOverrideAllowed: false,
            livePortMovingAllowed: false, portConfigResetAtDisconnect: true, vlanOverrideAllowed: false,
            uplinkTeamingOverrideAllowed: false, securityPolicyOverrideAllowed: false,
        }),
        configVersion: "0",
        uplink: uplink,
    })
}

/// The same three flags stand in the old `securityPolicy` and in `macManagementPolicy`.
fn port_setting(inherited: bool, forged_transmits: bool) -> Value {
    let flag = |value: bool| data!("BoolPolicy" { inherited: inherited, value: value });
    data!("VMwareDVSPortSetting" {
        vlan: data!("VmwareDistributedVirtualSwitchVlanIdSpec" { inherited: inherited, vlanId: 0 }),
        securityPolicy: data!("DVSSecurityPolicy" {
            inherited: inherited,
            allowPromiscuous: flag(false), macChanges: flag(false), forgedTransmits: flag(forged_transmits),
        }),
        macManagementPolicy: data!("DVSMacManagementPolicy" {
            inherited: inherited,
            allowPromiscuous: false, macChanges: false, forgedTransmits: forged_transmits,
            macLearningPolicy: data!("DVSMacLearningPolicy" { inherited: inherited, enabled: false }),
        }),
    })
}
