//! A host's standard networking.

use crate::model::{Value, data};

pub const GUEST_NETWORK: &str = "VM Network";
const MANAGEMENT_NETWORK: &str = "Management Network";
const KERNEL_PORT: &str = "key-vim.host.PortGroup.Port-33554432";
pub const NICS: usize = 4;

pub fn nic_key(device: &str) -> String {
    format!("key-vim.host.PhysicalNic-{device}")
}

pub fn switch_key(name: &str) -> String {
    format!("key-vim.host.VirtualSwitch-{name}")
}

pub fn group_key(name: &str) -> String {
    format!("key-vim.host.PortGroup-{name}")
}

/// A switch with the default policy, and with all its uplinks active.
pub fn switch(name: &str, uplinks: &Value) -> Value {
    let policy = data!("HostNetworkPolicy" {
        security: data!("HostNetworkSecurityPolicy" {
            allowPromiscuous: false, macChanges: true, forgedTransmits: true,
        }),
        nicTeaming: data!("HostNicTeamingPolicy" {
            policy: "loadbalance_srcid", reversePolicy: true, notifySwitches: true, rollingOrder: false,
            failureCriteria: data!("HostNicFailureCriteria" { checkBeacon: false }),
            nicOrder: data!("HostNicOrderPolicy" { activeNic: uplinks }),
        }),
        shapingPolicy: data!("HostNetworkTrafficShapingPolicy" { enabled: false }),
    });
    let bridge = uplinks.is_set().then(|| data!("HostVirtualSwitchBondBridge" { nicDevice: uplinks }));
    data!("HostVirtualSwitch" {
        name: name, key: switch_key(name), numPorts: 2560, numPortsAvailable: 2550, mtu: 1500,
        pnic: Value::list(uplinks.items().iter().map(|nic| nic_key(nic.text()))),
        spec: data!("HostVirtualSwitchSpec" { numPorts: 128, bridge: bridge, policy: policy }),
    })
}

/// One switch with two port groups, which inherit its policy.
pub fn standard() -> Value {
    let names = [GUEST_NETWORK, MANAGEMENT_NETWORK];
    let switch = switch("vSwitch0", &["vmnic0"].into()).with("portgroup", names.map(group_key));
    let groups = names.map(|name| {
        let own = data!("HostNetworkPolicy" { security: data!("HostNetworkSecurityPolicy" {}) });
        data!("HostPortGroup" {
            key: group_key(name),
            vswitch: switch.get("key"),
            computedPolicy: switch.get("spec.policy").prerendered(),
            spec: data!("HostPortGroupSpec" { name: name, vlanId: 0, vswitchName: "vSwitch0", policy: own }),
        })
    });
    data!("HostNetworkInfo" {
        vswitch: [switch.prerendered()], portgroup: groups, netStackInstance: super::adapters::stacks(),
        ipRouteConfig: data!("HostIpRouteConfig" { defaultGateway: "198.18.0.1" }),
    })
}

/// A locally administered address: the number of an adapter, then that of its owner.
pub fn mac(adapter: usize, owner: usize) -> String {
    format!("02:00:{adapter:02x}:{:02x}:{:02x}:{:02x}", owner >> 16 & 255, owner >> 8 & 255, owner & 255)
}

/// `network` with one host's own name and addresses.
pub fn addressed(network: &Value, name: &str, number: usize) -> Value {
    let (host, domain) = match name.split_once('.') {
        _ if name.parse::<std::net::IpAddr>().is_ok() => ("localhost", ""),
        parts => parts.unwrap_or((name, "")),
    };
    let link = data!("PhysicalNicLinkInfo" { speedMb: 10_000, duplex: true });
    let common = data!("PhysicalNic" { linkSpeed: link, spec: data!("PhysicalNicSpec" {}), wakeOnLanSupported: false });
    let physical = (0..NICS).map(|index| {
        let device = format!("vmnic{index}");
        common
            .with("key", nic_key(&device))
            .with("device", device)
            .with("pci", format!("0000:03:00.{index}"))
            .with("mac", mac(index, number))
    });
    let (address, own_mac) = (super::address(number), Value::from(mac(0, number)));
    let kernel = data!("HostVirtualNic" {
        device: "vmk0",
        key: "key-vim.host.VirtualNic-vmk0",
        portgroup: MANAGEMENT_NETWORK,
        port: KERNEL_PORT,
        spec: data!("HostVirtualNicSpec" {
            ip: data!("HostIpConfig" { dhcp: false, ipAddress: address, subnetMask: "255.254.0.0" }),
            mac: &own_mac,
            portgroup: MANAGEMENT_NETWORK,
            netStackInstanceKey: "defaultTcpipStack",
            mtu: 1500,
        }),
    });
    let dns = data!("HostDnsConfig" {
        dhcp: false, hostName: host, domainName: domain, address: ["192.0.2.53"],
        searchDomain: Value::list((!domain.is_empty()).then_some(domain)),
    });
    let port = data!("HostPortGroupPort" { key: KERNEL_PORT, mac: [own_mac], type: "host" });
    let groups = network.get("portgroup");
    let management =
        groups.find("spec.name", MANAGEMENT_NETWORK).expect("a new host has it").with("port", [port]);
    network
        .with("portgroup", groups.upsert("key", management))
        .with("pnic", Value::list(physical))
        .with("vnic", [kernel])
        .with("dnsConfig", dns)
}
