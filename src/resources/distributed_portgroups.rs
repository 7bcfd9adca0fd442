//! The security policy of a datacenter's distributed port groups. The rest of them is their switch's to set.

use super::network_security::{self, FIELDS, NAMES, names};
use super::vlans;
use crate::settings::prelude::*;

pub static DISTRIBUTED_PORTGROUPS: Resource = Resource {
    name: "portgroups",
    kinds: &[Kind::Datacenter],
    manager: Manager::Object,
    source: Source::Portgroups(&[PORTS, BACKING]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[FIELDS[0], FIELDS[1], FIELDS[2], NSX, Field::new("vlan", Type::Spelt(vlans::spell), "Its VLAN").audit_only().added_later()],
    own: &[],
    privileges: &["DVPortgroup.Modify", "DVPortgroup.PolicyOp"],
    tasks: &["reconfigure"],
    read,
    context: &[Input::Portgroups(&[VERSION, PORTS])],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: network_security::risk,
    states: States::Written { capture, capture_reads: &[] },
};

pub(super) const PORTS: &str = "config.defaultPortConfig";
pub(super) const VERSION: &str = "config.configVersion";
pub(super) const BACKING: &str = "config.backingType";
pub(super) const NSX: Field = Field::new("nsx", Type::Flag, "It belongs to NSX").added_later();

pub fn belongs_to_nsx(table: &Table, label: &str) -> bool {
    table.get(&format!("{label}.nsx")).is_some()
}

pub(super) fn refuse_nsx(table: &Table, label: &str) -> Result<(), Refusal> {
    if belongs_to_nsx(table, label) {
        return Err(Refusal::new(format!("the port group {label} belongs to NSX; change its segment there")));
    }
    Ok(())
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    if raw.name != PORTS {
        return Ok(entries.add("nsx", (raw.value.text == "nsx").then_some(Setting::Bool(true))).table());
    }
    read_security(entries.add("vlan", vlans::read(raw.value)), raw.value);
    Ok(entries.table())
}

/// From 6.7 on, `macManagementPolicy` is the one in force, where it has the flag.
pub(super) fn read_security(entries: &mut Entries, ports: &Element) {
    for (ours, theirs) in names() {
        let newer = ports.flag_at(&format!("macManagementPolicy.{theirs}"));
        let older = || ports.flag_at(&format!("securityPolicy.{theirs}.value"));
        entries.add(ours, newer.or_else(older).map(Setting::Bool));
    }
}

/// The security policy of `ports` after the change. All three flags are sent, since the policy that vCenter holds may lack some.
pub(super) fn security_policy(ports: &Element, change: &Change, now: &Now) -> Option<Element> {
    const ORDER: &[&str] = &["inherited", NAMES[0], NAMES[1], NAMES[2], "macLearningPolicy"];
    let mut policy = ports.get("macManagementPolicy").or(ports.get("securityPolicy"))?.clone();
    let is_newer = policy.name == "macManagementPolicy";
    policy.set("inherited", ORDER, false);
    for (ours, theirs) in names() {
        let Some(value) = change.after(ours, now.table) else { continue };
        let wrapped = || Element::node(theirs, [Element::leaf("inherited", false), Element::leaf("value", value)]);
        *policy.child_mut(theirs, ORDER) = if is_newer { Element::leaf(theirs, value) } else { wrapped() };
    }
    Some(policy)
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let label = &change.item;
    refuse_nsx(now.table, label)?;
    let unreadable = || Refusal::new(format!("the port group {label} is gone, or its policy may not be read"));
    let (_, group) = now.context.portgroups.iter().find(|(known, _)| known == label).ok_or_else(unreadable)?;
    let policy = group.values.get(PORTS).and_then(|ports| security_policy(ports, change, now)).ok_or_else(unreadable)?;
    let version = group.values.get(VERSION).map(|version| Element::leaf("configVersion", &version.text));
    let ports = Element::node("defaultPortConfig", [policy]).typed("VMwareDVSPortSetting");
    let spec = Element::node("spec", version.into_iter().chain([ports]));
    Ok(Call::new("ReconfigureDVPortgroup_Task", [spec]).on(&group.object))
}

fn capture(sls: &mut Sls, original: &Original) {
    let (theirs, ours): (Vec<_>, Vec<_>) =
        original.table.names("promiscuous").partition(|name| belongs_to_nsx(original.table, name));
    for name in ours {
        let arguments = network_security::arguments(original, name, name);
        sls.state(&format!("port group {name}"), "vmware_datacenter.portgroup_security", arguments);
    }
    sls.leave_out("since they belong to NSX", theirs);
}
