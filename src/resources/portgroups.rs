//! The port groups of a host's standard switches. Teaming and security are those in force, inherited or not.

use super::network_security::{self as security, GROUP_ORDER, PORTGROUPS};
use super::vswitches::{self, NETWORK, POLICY_ORDER, TEAMING, TEAMING_ORDER, VMKERNEL};
use crate::settings::prelude::*;

pub static STANDARD_PORTGROUPS: Resource = Resource {
    name: "portgroups",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("networkSystem"),
    source: Source::HostLists(&[PORTGROUPS]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshNetworkSystem")),
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("vswitch", Type::Text, "its standard switch, which a new port group needs"),
        Field::new("vlan", Type::Number(0, 4095), "its VLAN, where 0 is none and 4095 is all"),
        TEAMING[0],
        TEAMING[1],
        TEAMING[2],
        security::FIELDS[0].listed_as("network.portgroup"),
        security::FIELDS[1].listed_as("network.portgroup"),
        security::FIELDS[2].listed_as("network.portgroup"),
    ],
    own: &[],
    privileges: &["Host.Config.Network"],
    tasks: &["portgroup", "virtualswitch", "updatenetworkconfig"],
    read,
    context: NETWORK,
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: vswitches::risk,
    states: States::Derived {
        present: "vmware_esxi.portgroup_present",
        absent: Some("vmware_esxi.portgroup_absent"),
        getter: "vmware_esxi.list_portgroups",
        noun: "port group",
        doc: "Teaming and security that are the same as the switch's are inherited from it. On the management network, a \
              change to the VLAN or teaming needs `force`.",
    },
};

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for group in &raw.value.children {
        entries.item(&decode_name(group.text_at("spec.name").ok_or(ReadError::Unset("name of a port group"))?));
        let switch = group.text_at("spec.vswitchName").map(|name| Setting::Text(decode_name(name)));
        entries.add("present", Some(Setting::Bool(true))).add("vswitch", switch).number("vlan", group, "spec.vlanId");
        vswitches::read_policy(&mut entries, group.get("computedPolicy"));
    }
    Ok(entries.table())
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = change.item.as_str();
    let is_it = |group: &&Element| group.text_at("spec.name").map(decode_name).as_deref() == Some(name);
    let held = now.context.list(PORTGROUPS).iter().find(is_it);
    let id = held.and_then(|held| held.text_at("spec.name")).map_or(encode_name(name), Into::into);
    if change.action() == Action::Delete {
        check_unused(name, held, now)?;
        return Ok(Call::new("RemovePortGroup", [Element::leaf("pgName", id)]).losing(vswitches::unlisted(name, held)));
    }
    let switch = switch_of(change, held.is_some(), now)?;
    let mut spec = held.and_then(|held| held.get("spec")).cloned().unwrap_or_default().named("portgrp");
    spec.set("name", GROUP_ORDER, &id);
    spec.set("vlanId", GROUP_ORDER, change.after("vlan", now.table).unwrap_or(&Setting::Int(0)));
    spec.set("vswitchName", GROUP_ORDER, switch.text_at("name").unwrap_or_default());
    let in_force = held.map_or(switch.get("spec.policy"), |held| held.get("computedPolicy"));
    override_policy(spec.child_mut("policy", GROUP_ORDER), change, in_force, switch)?;
    if held.is_none() {
        return Ok(Call::new("AddPortGroup", [spec]));
    }
    let danger = (vswitches::moves_traffic(change) && vswitches::carries_management(now, name))
        .then(|| format!("{name} is the management network, so this could cut vCenter off from the host"));
    Ok(Call::new("UpdatePortGroup", [Element::leaf("pgName", id), spec]).dangerous(danger))
}

fn switch_of<'a>(change: &Change, exists: bool, now: &Now<'a>) -> Result<&'a Element, Refusal> {
    let name = &change.item;
    if let Some(Edit { old: Some(old), .. }) = change.edit("vswitch").filter(|_| exists) {
        return Err(Refusal::new(format!(
            "{name} is on {old}, and a port group cannot move to another switch; remove it with portgroup_absent first"
        )));
    }
    let switch = change.after("vswitch", now.table).map(Setting::to_string);
    let switch = switch.ok_or_else(|| Refusal::new(format!("{name} does not exist yet; add `vswitch` to say where it goes")))?;
    vswitches::find(now, &switch).ok_or_else(|| {
        let known = now.context.list(security::SWITCHES).iter().filter_map(|switch| switch.text_at("name"));
        let reason = format!("'{switch}' is not a standard switch of this host; {}", input::hint(&switch, known));
        Refusal::new(reason).until_changed([format!("vswitches.{switch}")])
    })
}

/// Overrides what is to differ from the switch, and inherits what is to be the same.
fn override_policy(policy: &mut Element, change: &Change, in_force: Option<&Element>, switch: &Element) -> Result<(), Refusal> {
    let inherited = switch.get("spec.policy");
    let inherits = |path: &str, value: &Setting| inherited.and_then(|policy| policy.text_at(path)) == Some(&value.to_string());
    for (ours, theirs) in security::names() {
        match change.new_value(ours) {
            Some(value) if inherits(&format!("security.{theirs}"), value) => drop(policy.child_mut("security", &[]).take(theirs)),
            Some(value) => security::write_policy(policy, theirs, value),
            None => {}
        }
    }
    if let Some(balancing) = change.new_value("load_balancing") {
        let teaming = policy.child_mut("nicTeaming", POLICY_ORDER);
        teaming.take("policy");
        if !inherits("nicTeaming.policy", balancing) {
            teaming.set("policy", TEAMING_ORDER, balancing);
        }
    }
    if change.edits_any(&["active", "standby"]) {
        let name = decode_name(switch.text_at("name").unwrap_or_default());
        let order = vswitches::asked_order(change, vswitches::nic_order(in_force), &vswitches::uplinks(switch), &name)?;
        let teaming = policy.child_mut("nicTeaming", POLICY_ORDER);
        teaming.take("nicOrder");
        if order != vswitches::nic_order(inherited) {
            teaming.children.push(vswitches::nic_order_element(&order));
        }
    }
    Ok(())
}

fn check_unused(name: &str, held: Option<&Element>, now: &Now) -> Result<(), Refusal> {
    let is_on_it = |adapter: &&Element| adapter.text_at("portgroup").map(decode_name).as_deref() == Some(name);
    if let Some(adapter) = now.context.list(VMKERNEL).iter().find(is_on_it) {
        let device = adapter.text_at("device").unwrap_or_default();
        return Err(Refusal::new(format!("the VMkernel adapter {device} is on {name}; move or remove it first")));
    }
    if held.is_some_and(|held| held.get("port").is_some()) {
        return Err(Refusal::new(format!("running VMs are connected to {name}; move them to another port group first")));
    }
    Ok(())
}
