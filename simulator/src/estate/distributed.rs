//! Distributed switches, their port groups, and their members.

use chrono::Utc;

use super::entity;
use crate::methods::ports;
use crate::model::{Ref, Value, data};
use crate::world::World;

const UPLINKS: [&str; 4] = ["Uplink 1", "Uplink 2", "Uplink 3", "Uplink 4"];
const HEALTH_CHECKS: [&str; 2] = ["VMwareDVSVlanMtuHealthCheckConfig", "VMwareDVSTeamingHealthCheckConfig"];
const PROXIES: &str = "config.network.proxySwitch";

/// Adds `dvs1`, with `dvpg1` and `dvpg2`. Every host is a member, and gives it no uplink.
pub fn add_first(world: &mut World, folder: &Ref, hosts: &[Ref]) {
    let switch = add_switch(world, folder, "dvs1");
    for name in ["dvpg1", "dvpg2"] {
        add_port_group(world, &switch, name, false);
    }
    let backing = data!("DistributedVirtualSwitchHostMemberPnicBacking" {});
    set_members(world, &switch, Value::list(hosts.iter().map(|host| member(host, &backing))));
}

/// Adds a switch with its uplink port group.
pub fn add_switch(world: &mut World, folder: &Ref, name: &str) -> Ref {
    const TYPE: &str = "VmwareDistributedVirtualSwitch";
    let switch = world.allocate(TYPE, "dvs-");
    let number: u32 = switch.id.trim_start_matches("dvs-").parse().unwrap_or_default();
    let bytes = number.to_be_bytes().map(|byte| format!("{byte:02x}"));
    let uuid = format!("50 00 00 00 00 00 00 00-00 00 00 00 {}", bytes.join(" "));
    let config = data!("VMwareDVSConfigInfo" {
        uuid: uuid.as_str(), name: name, numStandalonePorts: 0, numPorts: 24, maxPorts: i32::MAX,
        uplinkPortPolicy: data!("DVSNameArrayUplinkPortPolicy" { uplinkPortName: UPLINKS }),
        defaultPortConfig: port_setting(false),
        productInfo: data!("DistributedVirtualSwitchProductSpec" { name: "DVS", version: super::VERSION }),
        configVersion: "1",
        contact: data!("DVSContactInfo" {}),
        createTime: Utc::now(),
        networkResourceManagementEnabled: true,
        healthCheckConfig: HEALTH_CHECKS.map(|ty| data!(ty { enable: false })),
        ipfixConfig: data!("VMwareIpfixConfig" {
            activeFlowTimeout: 60, idleFlowTimeout: 15, samplingRate: 4096, internalFlowsOnly: false,
        }),
        maxMtu: 1500,
        linkDiscoveryProtocolConfig: data!("LinkDiscoveryProtocolConfig" { protocol: "cdp", operation: "listen" }),
    });
    world.insert(&switch, entity(TYPE, Some(folder), name).with("uuid", uuid).with("config", config));
    let uplinks = add_port_group(world, &switch, &format!("{name}-uplinks"), true);
    world.set(&switch, "config.uplinkPortgroup", [uplinks]);
    switch
}

pub fn add_port_group(world: &mut World, switch: &Ref, name: &str, uplink: bool) -> Ref {
    let group = world.allocate("DistributedVirtualPortgroup", "dvportgroup-");
    let properties = entity("DistributedVirtualPortgroup", world.link(switch, "parent"), name)
        .with("key", &*group.id)
        .with("config", port_group_config(world, &group, switch, name, uplink));
    world.insert(&group, properties);
    let all = Value::list(world.get(switch, "portgroup").references().chain([&group]));
    world.set(switch, "portgroup", all);
    touch_members(world, switch);
    group
}

/// Each member lists the switch's port groups as its networks.
pub fn touch_members(world: &mut World, switch: &Ref) {
    let members = world.get(switch, "config.host").clone();
    members
        .items()
        .iter()
        .flat_map(|it| it.get("config.host").references())
        .for_each(|host| world.touch(host));
}

pub fn member(host: &Ref, backing: &Value) -> Value {
    let config = data!("DistributedVirtualSwitchHostMemberConfigInfo" {
        host: host, maxProxySwitchPorts: 512, backing: backing,
    });
    data!("DistributedVirtualSwitchHostMember" { config: config, status: "up" })
}

/// The members of a switch, but for one host.
pub fn other_members(members: &Value, host: &Ref) -> Vec<Value> {
    members.items().iter().filter(|it| it.get("config.host").reference() != Some(host)).cloned().collect()
}

/// Sets `config.host`, and gives each member a proxy switch that says what the switch does.
pub fn set_members(world: &mut World, switch: &Ref, members: Value) {
    let config = world.get(switch, "config").clone();
    let host_of = |member: &Value| member.get("config.host").reference().cloned();
    for host in config.get("host").items().iter().filter_map(host_of) {
        if world.get(&host, PROXIES).is_set() {
            world.set(
                &host,
                PROXIES,
                world.get(&host, PROXIES).without("dvsUuid", config.get("uuid").text()),
            );
        }
    }
    for member in members.items() {
        let Some(host) = host_of(member).filter(|host| world.get(host, "config").is_set()) else { continue };
        let backing = member.get("config.backing");
        let nics = backing.get("pnicSpec").items().iter().map(|nic| nic.get("pnicDevice").text());
        let proxy = data!("HostProxySwitch" {
            dvsUuid: config.get("uuid"),
            dvsName: config.get("name"),
            key: format!("DvsPortset-{}", switch.id.trim_start_matches("dvs-")),
            numPorts: 2560,
            numPortsAvailable: 2550,
            mtu: config.get("maxMtu"),
            pnic: Value::list(nics.map(super::network::nic_key)),
            spec: data!("HostProxySwitchSpec" { backing: backing }),
        });
        world.set(&host, PROXIES, world.get(&host, PROXIES).upsert("dvsUuid", proxy));
    }
    world.set(switch, "config.host", members);
}

fn port_group_config(world: &World, group: &Ref, switch: &Ref, name: &str, uplink: bool) -> Value {
    let every_vlan = data!("VmwareDistributedVirtualSwitchTrunkVlanSpec" {
        inherited: false, vlanId: [data!("NumericRange" { start: 0, end: 4094 })],
    });
    let setting = match uplink {
        true => port_setting(true).with("vlan", every_vlan),
        false => ports::as_inherited(world.get(switch, "config.defaultPortConfig")),
    };
    data!("DVPortgroupConfigInfo" {
        key: &*group.id,
        name: name,
        numPorts: 8,
        distributedVirtualSwitch: switch,
        defaultPortConfig: setting,
        type: "earlyBinding",
        backingType: "standard",
        policy: data!("VMwareDVSPortgroupPolicy" {
            blockOverrideAllowed: true, shapingOverrideAllowed: false, vendorConfigOverrideAllowed: false,
            livePortMovingAllowed: false, portConfigResetAtDisconnect: true, vlanOverrideAllowed: false,
            uplinkTeamingOverrideAllowed: false, securityPolicyOverrideAllowed: false,
            networkResourcePoolOverrideAllowed: false, trafficFilterOverrideAllowed: false,
            ipfixOverrideAllowed: false, macManagementOverrideAllowed: false,
        }),
        configVersion: "0",
        uplink: uplink,
    })
}

/// The same three flags stand in the old `securityPolicy` and in `macManagementPolicy`.
fn port_setting(forged_transmits: bool) -> Value {
    let inherited = false;
    let flag = |value: bool| data!("BoolPolicy" { inherited: inherited, value: value });
    data!("VMwareDVSPortSetting" {
        vlan: data!("VmwareDistributedVirtualSwitchVlanIdSpec" { inherited: inherited, vlanId: 0 }),
        blocked: flag(false),
        ipfixEnabled: flag(false),
        uplinkTeamingPolicy: data!("VmwareUplinkPortTeamingPolicy" {
            inherited: inherited,
            policy: data!("StringPolicy" { inherited: inherited, value: "loadbalance_srcid" }),
            reversePolicy: flag(true), notifySwitches: flag(true), rollingOrder: flag(false),
            failureCriteria: data!("DVSFailureCriteria" { inherited: inherited, checkBeacon: flag(false) }),
            uplinkPortOrder: data!("VMwareUplinkPortOrderPolicy" {
                inherited: inherited, activeUplinkPort: UPLINKS,
            }),
        }),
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
