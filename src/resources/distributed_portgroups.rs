//! The security policy of distributed port groups.

use super::network_security::{self, FIELDS, NAMES, names};
use crate::settings::prelude::*;

pub static DISTRIBUTED_PORTGROUPS: Resource = Resource {
    name: "portgroups",
    kinds: &[Kind::Datacenter, Kind::Switch],
    manager: Manager::Object,
    source: Source::Portgroups(&[PORTS, "config.backingType"]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[FIELDS[0], FIELDS[1], FIELDS[2], Field::new("nsx", Type::Flag, "It belongs to NSX").added_later()],
    own: &[],
    privileges: &["DVPortgroup.Modify", "DVPortgroup.PolicyOp"],
    tasks: &["reconfigure"],
    read,
    context: &[Input::Portgroups(&[VERSION, PORTS])],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: network_security::risk,
    states: States::Written { capture, capture_reads: &[] },
};

const PORTS: &str = "config.defaultPortConfig";
const VERSION: &str = "config.configVersion";

pub fn belongs_to_nsx(table: &Table, label: &str) -> bool {
    table.get(&format!("{label}.nsx")).is_some()
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    if raw.name != PORTS {
        return Ok(entries.add("nsx", (raw.value.text == "nsx").then_some(Setting::Bool(true))).table());
    }
    // From 6.7 on, `macManagementPolicy` is the one in force, where it has the flag.
    for (ours, theirs) in names() {
        let newer = raw.value.flag_at(&format!("macManagementPolicy.{theirs}"));
        let older = || raw.value.flag_at(&format!("securityPolicy.{theirs}.value"));
        entries.add(ours, newer.or_else(older).map(Setting::Bool));
    }
    Ok(entries.table())
}

/// All three flags are sent, since the policy that vCenter holds may lack some.
fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    const ORDER: &[&str] = &["inherited", NAMES[0], NAMES[1], NAMES[2], "macLearningPolicy"];
    let label = &change.item;
    if belongs_to_nsx(now.table, label) {
        return Err(Refusal::new(format!("the port group {label} belongs to NSX; change its segment there")));
    }
    let unreadable = || Refusal::new(format!("the port group {label} is gone, or its policy may not be read"));
    let (_, group) = now.context.portgroups.iter().find(|(known, _)| known == label).ok_or_else(unreadable)?;
    let ports = group.values.get(PORTS).ok_or_else(unreadable)?;
    let mut policy = ports.get("macManagementPolicy").or(ports.get("securityPolicy")).ok_or_else(unreadable)?.clone();
    let is_newer = policy.name == "macManagementPolicy";
    policy.set("inherited", ORDER, false);
    for (ours, theirs) in names() {
        let Some(value) = change.after(ours, now.table) else { continue };
        let wrapped = || Element::node(theirs, [Element::leaf("inherited", false), Element::leaf("value", value)]);
        *policy.child_mut(theirs, ORDER) = if is_newer { Element::leaf(theirs, value) } else { wrapped() };
    }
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
