//! A host's VMkernel adapters, in saltext.vmware's words.

mod write;

use super::addresses::{self, DEFAULT_STACK};
use super::iscsi::BUS_ADAPTERS;
use super::network_security::PORTGROUPS;
use super::nfs::VOLUMES;
use super::vswitches::{ROLES, VMKERNEL};
use crate::settings::live::PORTGROUP;
use crate::settings::prelude::*;
use crate::vsphere::MoRef;

pub static VMKERNEL_ADAPTERS: Resource = Resource {
    name: "vmkernel_adapters",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("networkSystem"),
    // The first gives the services that are on, which win over the second's defaults.
    source: Source::HostLists(&[ROLES, VMKERNEL]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshNetworkSystem")),
    layout: Layout::Items,
    fields: &[
        Field::PRESENT.items_spelt(device_name),
        Field::new("port_group_name", Type::Text, "its standard or distributed port group").names_objects(),
        Field::new(DISTRIBUTED, Type::Flag, "that is a distributed one"),
        Field::new("mtu", Type::Number(1280, 9000), "the largest frame, in bytes"),
        Field::new("network_type", Type::Choice(&[&["static"], &["dhcp"]]), "how it gets its IPv4 address"),
        Field::new(ADDRESS, Type::Spelt(addresses::spell_ipv4), "its static address").from_pillar(),
        Field::new(MASK, Type::Spelt(addresses::spell_mask), "its static subnet mask"),
        Field::new(GATEWAY, Type::Spelt(addresses::spell_gateway), "a gateway in place of its stack's"),
        Field::new(STACK, Type::Spelt(spell_stack), "its TCP/IP stack"),
        Field::new(SERVICES[0].0, Type::Flag, "it carries management traffic"),
        Field::new(SERVICES[1].0, Type::Flag, "it carries vSAN"),
        Field::new(SERVICES[2].0, Type::Flag, "it carries vMotion"),
        Field::new(SERVICES[3].0, Type::Flag, "it carries provisioning traffic"),
        Field::new(SERVICES[4].0, Type::Flag, "it carries Fault Tolerance logging"),
        Field::new(SERVICES[5].0, Type::Flag, "it carries vSphere Replication"),
        Field::new(SERVICES[6].0, Type::Flag, "it carries vSphere Replication NFC"),
        Field::new(OTHER_SERVICES, Type::Set(Item::Word), "what else it carries, in vSphere's words").audit_only(),
        Field::new("subnet", Type::Text, "the IPv4 subnet that it is on, static or not").audit_only().gauge(),
    ],
    own: &["*.subnet"],
    privileges: &["Host.Config.Network"],
    tasks: &["virtualnic", "vnic", "updatenetworkconfig"],
    read: |raw| if raw.name == ROLES { Ok(read_services(raw.value)) } else { read_adapters(raw.value) },
    context: &[
        Input::Property(VMKERNEL),
        Input::Property(PORTGROUPS),
        Input::Property(STACKS),
        Input::Property(SERVICE_MANAGER),
        Input::Property(VOLUMES),
        Input::Property(BUS_ADAPTERS),
        Input::Each(DISTRIBUTED_GROUPS, &["name"]),
        Input::Each(DISTRIBUTED_SWITCHES, &["name", "uuid", "portgroup"]),
        Input::Each(NEIGHBOURS, &["name", VMKERNEL]),
    ],
    calls: |changes, now| Ok(changes.iter().map(|change| write::calls(change, now)).collect::<Result<Vec<_>, _>>()?.concat()),
    risk,
    states: States::Listed { getter: "vmware_esxi.get_vmkernel_adapters", noun: "VMkernel adapter", capture, capture_reads: &[] },
};

pub const ADDRESS: &str = "network_ip_address";
pub const DISTRIBUTED: &str = "distributed";
pub const MASK: &str = "network_subnet_mask";
pub const GATEWAY: &str = "network_default_gateway";
pub const STACK: &str = "network_tcp_ip_stack";
pub const OTHER_SERVICES: &str = "other_services";
pub const MANAGEMENT: &str = "enable_management_traffic";
pub const VSAN: &str = "enable_vsan";
pub const VMOTION: &str = "enable_vmotion";

/// Our name and vSphere's, for each.
pub const SERVICES: [(&str, &str); 7] = [
    (MANAGEMENT, "management"),
    (VSAN, "vsan"),
    (VMOTION, "vmotion"),
    ("enable_provisioning", "vSphereProvisioning"),
    ("enable_fault_tolerance", "faultToleranceLogging"),
    ("enable_replication", "vSphereReplication"),
    ("enable_replication_nfc", "vSphereReplicationNFC"),
];
/// Likewise. A stack that is named for a service always carries that one, and no other.
const STACK_NAMES: [(&str, &str); 4] =
    [("default", DEFAULT_STACK), ("vmotion", "vmotion"), ("provisioning", "vSphereProvisioning"), ("vxlan", "vxlan")];

const STACKS: &str = "config.network.netStackInstance";
const SERVICE_MANAGER: &str = "configManager.virtualNicManager";
const DISTRIBUTED_GROUPS: &[&str] = &["network[DistributedVirtualPortgroup]"];
const DISTRIBUTED_SWITCHES: &[&str] = &[DISTRIBUTED_GROUPS[0], "config.distributedVirtualSwitch"];
/// The hosts of its cluster.
const NEIGHBOURS: &[&str] = &["parent", "host"];

fn read_services(roles: &Element) -> Table {
    let mut entries = Entries::default();
    let mut others = std::collections::BTreeMap::<&str, Vec<String>>::new();
    for role in roles.all("netConfig") {
        let theirs = role.text_at("nicType").unwrap_or_default();
        for device in role.all("selectedVnic").filter_map(|key| key.text.rsplit('-').next()) {
            match SERVICES.iter().find(|service| service.1 == theirs) {
                Some((ours, _)) => _ = entries.item(device).add(ours, Some(Setting::Bool(true))),
                None => others.entry(device).or_default().push(theirs.into()),
            }
        }
    }
    for (device, services) in others {
        entries.item(device).list(OTHER_SERVICES, entries::set(services));
    }
    entries.table()
}

fn read_adapters(adapters: &Element) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    let text = |text: &str| Some(Setting::Text(text.into()));
    for adapter in &adapters.children {
        entries.item(adapter.text_at("device").ok_or(ReadError::Unset("name of a VMkernel adapter"))?);
        let distributed = adapter.text_at("spec.distributedVirtualPort.portgroupKey");
        let group = distributed.map(|key| entries::reference(&MoRef::new(PORTGROUP, key)));
        let group = group.or_else(|| adapter.text_at("portgroup").filter(|name| !name.is_empty()).map(decode_name));
        entries.add("present", Some(Setting::Bool(true))).add("port_group_name", group.map(Setting::Text));
        entries.add(DISTRIBUTED, Some(Setting::Bool(distributed.is_some()))).number("mtu", adapter, "spec.mtu");
        // A lease is no setting.
        if adapter.flag_at("spec.ip.dhcp") == Some(true) {
            entries.add("network_type", text("dhcp"));
        } else {
            entries.add("network_type", text("static"));
            if addresses::interface(adapter).is_some() {
                entries.text(ADDRESS, adapter, "spec.ip.ipAddress").text(MASK, adapter, "spec.ip.subnetMask");
            }
        }
        entries.add("subnet", addresses::interface(adapter).map(|it| Setting::Text(it.trunc().to_string())));
        entries.add(GATEWAY, text(adapter.get("spec.ipRouteSpec.ipRouteConfig").map_or("", addresses::gateway)));
        let stack = adapter.text_at("spec.netStackInstanceKey").unwrap_or(DEFAULT_STACK);
        entries.add(STACK, text(stack_name(stack))).list(OTHER_SERVICES, Vec::new());
        for (ours, theirs) in SERVICES {
            entries.add(ours, Some(Setting::Bool(theirs == stack)));
        }
    }
    Ok(entries.table())
}

fn device_name(text: &str) -> Result<String, String> {
    let number = text.to_lowercase().strip_prefix("vmk").and_then(|number| number.parse::<u8>().ok());
    number.map(|number| format!("vmk{number}")).ok_or(format!("'{text}' is not the name of a VMkernel adapter, such as vmk1"))
}

fn spell_stack(text: &str) -> Result<String, String> {
    let known = STACK_NAMES.iter().find(|(ours, theirs)| ours.eq_ignore_ascii_case(text) || theirs.eq_ignore_ascii_case(text));
    Ok(known.map_or(text, |(ours, _)| ours).into())
}

fn stack_name(key: &str) -> &str {
    STACK_NAMES.iter().find(|(_, theirs)| *theirs == key).map_or(key, |(ours, _)| ours)
}

/// vSphere's names for all that the adapter carries.
pub fn services<'a>(table: &'a Table, device: &str) -> Vec<&'a str> {
    let of = |field: &str| table.get(&format!("{device}.{field}"));
    let named = SERVICES.into_iter().filter(|(ours, _)| of(ours).is_some_and(Setting::is_true)).map(|(_, theirs)| theirs);
    named.chain(of(OTHER_SERVICES).into_iter().flat_map(Setting::items).map(String::as_str)).collect()
}

pub fn is_storage(service: &str) -> bool {
    service.starts_with("vsan") || service.starts_with("nvme")
}

fn risk(change: &Change, _: &Table) -> Risk {
    match change.action() {
        Action::Create => Risk::Safe,
        Action::Delete => Risk::Destructive,
        _ if change.edits.iter().all(|edit| edit.new == Some(Setting::Bool(true))) => Risk::Safe,
        _ => Risk::Disruptive,
    }
}

/// In the order of their numbers, which is how a blank host will name them.
fn capture(sls: &mut Sls, original: &Original) {
    let is_of_nsx = |device: &&str| {
        let stack = original.value(&format!("{device}.{STACK}"));
        stack == "vxlan" || stack == "hyperbus" || original.value(&format!("{device}.port_group_name")).is_null()
    };
    let (theirs, mut ours): (Vec<_>, Vec<_>) = original.table.names("present").partition(is_of_nsx);
    ours.sort_by_key(|device| (device.len(), *device));
    for device in ours {
        let arguments = super::items::arguments(original, device);
        sls.state(&format!("VMkernel adapter {device} is present"), "vmware_esxi.vmkernel_adapter_present", arguments);
    }
    sls.leave_out("since they belong to NSX", theirs);
}
