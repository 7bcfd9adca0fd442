//! The security policy that is in force on each of a host's standard switches and port groups.

use crate::settings::prelude::*;

pub static NETWORK_SECURITY: Resource = Resource {
    name: "network",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("networkSystem"),
    source: Source::HostLists(&[SWITCHES, PORTGROUPS]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshNetworkSystem")),
    layout: Layout::Items,
    fields: &FIELDS,
    own: &[],
    privileges: &["Host.Config.Network"],
    tasks: &["virtualswitch", "portgroup", "updatenetworkconfig"],
    read,
    context: &[Input::Property(SWITCHES), Input::Property(PORTGROUPS)],
    calls,
    risk,
    // It is captured with each switch and port group, so that a dry run passes on a host that lacks them.
    states: States::Written { capture: |_, _| {}, capture_reads: &[] },
};

pub(super) const SWITCHES: &str = "config.network.vswitch";
pub(super) const PORTGROUPS: &str = "config.network.portgroup";
pub(super) const SWITCH_ORDER: &[&str] = &["numPorts", "bridge", "policy", "mtu"];
pub(super) const GROUP_ORDER: &[&str] = &["name", "vlanId", "vswitchName", "policy"];

pub const FIELDS: [Field; 3] = [
    Field::new("promiscuous", Type::Permission, "a VM may see all frames"),
    Field::new("mac_changes", Type::Permission, "a guest may change its MAC address"),
    Field::new("forged_transmits", Type::Permission, "a guest may send from another MAC address"),
];
/// vSphere's names for those.
pub(super) const NAMES: [&str; 3] = ["allowPromiscuous", "macChanges", "forgedTransmits"];

/// Our name and vSphere's, for each.
pub(super) fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    FIELDS.iter().map(|field| field.name).zip(NAMES)
}

/// Adds the three fields from a `HostNetworkPolicy`.
pub(super) fn read_policy(entries: &mut Entries, policy: Option<&Element>) {
    for (ours, theirs) in names() {
        entries.add(ours, policy.and_then(|policy| policy.get("security")?.flag_at(theirs)).map(Setting::Bool));
    }
}

/// Sets one of the three in a `HostNetworkPolicy`.
pub(super) fn write_policy(policy: &mut Element, theirs: &str, value: &Setting) {
    policy.child_mut("security", &[]).set(theirs, &NAMES, value);
}

/// A switch's name is its own property, and a port group's is in its spec.
fn label(item: &Element) -> String {
    match item.text_at("name") {
        Some(name) => format!("switch.{}", decode_name(name)),
        None => format!("portgroup.{}", decode_name(item.text_at("spec.name").unwrap_or_default())),
    }
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for item in &raw.value.children {
        read_policy(entries.item(&label(item)), item.get(if raw.name == SWITCHES { "spec.policy" } else { "computedPolicy" }));
    }
    Ok(entries.table())
}

/// Rejecting what was accepted stops the VMs that rely on it, such as nested hosts and virtual firewalls.
pub(super) fn risk(change: &Change, _: &Table) -> Risk {
    let rejects = names().any(|(ours, _)| change.new_value(ours) == Some(&Setting::Bool(false)));
    if rejects { Risk::Disruptive } else { Risk::Safe }
}

/// Switches come first, since their port groups may inherit the change.
fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let planned = |label: &str, field| changes.iter().find(|change| change.item == label)?.new_value(field);
    let mut calls = Vec::new();
    for item in [SWITCHES, PORTGROUPS].into_iter().flat_map(|list| now.context.list(list)) {
        let Some(held) = item.get("spec") else { continue };
        let (label, switch, mut spec) = (label(item), item.text_at("name"), held.clone());
        let parent = held.text_at("vswitchName").map(|switch| format!("switch.{}", decode_name(switch)));
        for (ours, theirs) in names() {
            let inherits = held.get(&format!("policy.security.{theirs}")).is_none();
            let inherited = parent.as_ref().filter(|_| inherits).and_then(|parent| planned(parent, ours));
            if let Some(value) = planned(&label, ours).filter(|value| Some(*value) != inherited) {
                write_policy(spec.child_mut("policy", if switch.is_some() { SWITCH_ORDER } else { GROUP_ORDER }), theirs, value);
            }
        }
        calls.push(match switch {
            _ if spec == *held => continue,
            Some(name) => Call::new("UpdateVirtualSwitch", [Element::leaf("vswitchName", name), spec]),
            None => {
                let name = Element::leaf("pgName", held.text_at("name").unwrap_or_default());
                Call::new("UpdatePortGroup", [name, spec.named("portgrp")])
            }
        });
    }
    Ok(calls)
}

/// The glob that matches this text alone.
pub(super) fn literal(text: &str) -> String {
    text.chars().map(|c| if "*?[".contains(c) { format!("[{c}]") } else { c.into() }).collect()
}

/// The arguments of a state for the item `label`, which the glob that it is given as `name` matches alone.
pub(super) fn arguments(original: &Original, label: &str, name: &str) -> Value {
    let values = names().map(|(field, _)| (field, original.value(&format!("{label}.{field}"))));
    [("name", literal(name).into())].into_iter().chain(values).collect()
}
