//! A host's standard switches.

use super::network_security::{self as security, PORTGROUPS, SWITCH_ORDER, SWITCHES};
use crate::settings::prelude::*;

pub static VSWITCHES: Resource = Resource {
    name: "vswitches",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("networkSystem"),
    source: Source::HostLists(&[SWITCHES]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshNetworkSystem")),
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("mtu", Type::Number(1280, 9000), "the largest frame, in bytes"),
        Field::new("uplinks", Type::Set(Item::Word), "its physical adapters, such as `vmnic1`"),
        TEAMING[0],
        TEAMING[1],
        TEAMING[2],
        security::FIELDS[0].listed_as("network.switch"),
        security::FIELDS[1].listed_as("network.switch"),
        security::FIELDS[2].listed_as("network.switch"),
    ],
    own: &[],
    privileges: &["Host.Config.Network"],
    tasks: &["virtualswitch", "updatenetworkconfig"],
    read,
    context: NETWORK,
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk,
    states: States::Derived {
        present: "vmware_esxi.vswitch_present",
        absent: Some("vmware_esxi.vswitch_absent"),
        getter: "vmware_esxi.list_vswitches",
        noun: "standard switch",
        doc: "A new uplink is active unless `active` or `standby` says otherwise. On the switch of the management network, \
              a change to the MTU, uplinks or teaming needs `force`.",
    },
};

pub(super) const TEAMING: [Field; 3] = [
    Field::new("active", Type::List(Item::Word), "the uplinks in use"),
    Field::new("standby", Type::List(Item::Word), "the uplinks that take over"),
    Field::new(
        "load_balancing",
        Type::Choice(&[
            &["loadbalance_srcid", "portid"],
            &["loadbalance_srcmac", "mac"],
            &["loadbalance_ip", "iphash"],
            &["failover_explicit", "explicit"],
        ]),
        "how traffic is spread over them",
    ),
];
pub(super) const POLICY_ORDER: &[&str] = &["security", "nicTeaming"];
pub(super) const TEAMING_ORDER: &[&str] =
    &["policy", "reversePolicy", "notifySwitches", "rollingOrder", "failureCriteria", "nicOrder"];

const ADAPTERS: &str = "config.network.pnic";
const DISTRIBUTED: &str = "config.network.proxySwitch";
pub(super) const VMKERNEL: &str = "config.network.vnic";
pub(super) const ROLES: &str = "config.virtualNicManagerInfo";
pub(super) const NETWORK: &[Input] = &[
    Input::Property(SWITCHES),
    Input::Property(PORTGROUPS),
    Input::Property(ADAPTERS),
    Input::Property(DISTRIBUTED),
    Input::Property(VMKERNEL),
    Input::Property(ROLES),
];

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for switch in &raw.value.children {
        entries.item(&decode_name(switch.text_at("name").ok_or(ReadError::Unset("name of a switch"))?));
        entries.add("present", Some(Setting::Bool(true))).number("mtu", switch, "mtu");
        read_policy(entries.list("uplinks", entries::set(uplinks(switch))), switch.get("spec.policy"));
    }
    Ok(entries.table())
}

pub(super) fn uplinks(switch: &Element) -> Vec<String> {
    switch.get("spec.bridge").map(|bridge| bridge.texts("nicDevice")).unwrap_or_default()
}

/// Adds teaming and security from a `HostNetworkPolicy`.
pub(super) fn read_policy(entries: &mut Entries, policy: Option<&Element>) {
    let [active, standby] = nic_order(policy);
    entries.list("active", active).list("standby", standby);
    let balancing = policy.and_then(|policy| policy.text_at("nicTeaming.policy"));
    security::read_policy(entries.add("load_balancing", balancing.map(|text| Setting::Text(text.into()))), policy);
}

/// The active uplinks and the standby ones.
pub(super) fn nic_order(policy: Option<&Element>) -> [Vec<String>; 2] {
    let order = policy.and_then(|policy| policy.get("nicTeaming.nicOrder"));
    ["activeNic", "standbyNic"].map(|name| order.map(|order| order.texts(name)).unwrap_or_default())
}

pub(super) fn nic_order_element([active, standby]: &[Vec<String>; 2]) -> Element {
    let active = active.iter().map(|nic| Element::leaf("activeNic", nic));
    Element::node("nicOrder", active.chain(standby.iter().map(|nic| Element::leaf("standbyNic", nic))))
}

/// The order that the change asks for. A list that it leaves out keeps those of `held` that the other does not take.
pub(super) fn asked_order(change: &Change, held: [Vec<String>; 2], uplinks: &[String], switch: &str) -> Result<[Vec<String>; 2], Refusal> {
    let asked = ["active", "standby"].map(|field| change.asked(field).map(devices));
    let named: Vec<_> = asked.iter().flatten().flatten().collect();
    if let Some(nic) = named.iter().find(|nic| !uplinks.contains(nic)) {
        let hint = input::hint(nic, uplinks.iter().map(String::as_str));
        let reason = format!("'{nic}' is not an uplink of {switch}; {hint}");
        return Err(Refusal::new(reason).until_changed([format!("vswitches.{switch}")]));
    }
    if let Some(nic) = named.iter().find(|nic| named.iter().filter(|other| other == nic).count() > 1) {
        return Err(Refusal::new(format!("{nic} is listed twice in `active` and `standby`; keep one")));
    }
    let kept = |held: &[String]| held.iter().filter(|nic| uplinks.contains(nic) && !named.contains(nic)).cloned().collect();
    Ok([0, 1].map(|list| asked[list].clone().unwrap_or_else(|| kept(&held[list]))))
}

/// ESXi's names for devices are in lower case.
fn devices(list: &Setting) -> Vec<String> {
    list.items().iter().map(|device| device.to_lowercase()).collect()
}

pub(super) fn find<'a>(now: &Now<'a>, name: &str) -> Option<&'a Element> {
    now.context.list(SWITCHES).iter().find(|switch| switch.text_at("name").map(decode_name).as_deref() == Some(name))
}

/// Whether vCenter may reach the host through the port group. Where the host does not say, any VMkernel adapter counts.
pub(super) fn carries_management(now: &Now, portgroup: &str) -> bool {
    let mut roles = now.context.get(ROLES).into_iter().flat_map(|info| info.all("netConfig"));
    let role = roles.find(|role| role.text_at("nicType") == Some("management"));
    let selected = role.map(|role| role.texts("selectedVnic")).unwrap_or_default();
    now.context.list(VMKERNEL).iter().any(|adapter| {
        let ending = format!("-{}", adapter.text_at("device").unwrap_or_default());
        adapter.text_at("portgroup").map(decode_name).as_deref() == Some(portgroup)
            && (selected.is_empty() || selected.iter().any(|key| key.ends_with(&ending)))
    })
}

pub(super) fn risk(change: &Change, now: &Table) -> Risk {
    match change.action() {
        Action::Create => Risk::Safe,
        Action::Delete => Risk::Destructive,
        _ if moves_traffic(change) => Risk::Disruptive,
        _ => security::risk(change, now),
    }
}

pub(super) fn moves_traffic(change: &Change) -> bool {
    change.edits.iter().any(|edit| security::names().all(|(ours, _)| ours != edit.field))
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = change.item.as_str();
    let is_its = |group: &&Element| group.text_at("spec.vswitchName").map(decode_name).as_deref() == Some(name);
    let groups = now.context.list(PORTGROUPS).iter().filter(is_its).filter_map(|group| group.text_at("spec.name"));
    let groups: Vec<_> = groups.map(decode_name).collect();
    let held = find(now, name);
    let id = Element::leaf("vswitchName", held.and_then(|held| held.text_at("name")).map_or(encode_name(name), Into::into));
    if change.action() == Action::Delete {
        if !groups.is_empty() {
            let reason = format!("{name} still has the port groups {}; remove them first", input::join(&groups));
            return Err(Refusal::new(reason).until_changed(groups.iter().map(|group| format!("portgroups.{group}"))));
        }
        return Ok(Call::new("RemoveVirtualSwitch", [id]).losing(unlisted(name, held)));
    }
    let mut spec = held.and_then(|held| held.get("spec")).cloned().unwrap_or(Element::node("spec", [Element::leaf("numPorts", 128)]));
    let before = held.map(uplinks).unwrap_or_default();
    let after = change.new_value("uplinks").map_or(before.clone(), devices);
    if change.edits_any(&["uplinks"]) {
        after.iter().filter(|nic| !before.contains(nic)).try_for_each(|nic| check_free(nic, now))?;
        set_uplinks(&mut spec, &after);
    }
    // The spec that vSphere gives has no MTU until one is set, and one that lacks it may be read as 1500.
    if let Some(mtu) = change.after("mtu", now.table) {
        spec.set("mtu", SWITCH_ORDER, mtu);
    }
    let mut order = asked_order(change, nic_order(spec.get("policy")), &after, name)?;
    if held.is_none() {
        // A switch's policy must be whole, so the rest waits until the host has filled in its defaults.
        return Ok(Call::new("AddVirtualSwitch", [id, spec]).first_step());
    }
    if change.asked("active").is_none() {
        let new: Vec<_> = after.iter().filter(|nic| !before.contains(nic) && !order[1].contains(nic)).cloned().collect();
        order[0].extend(new);
    }
    let policy = spec.child_mut("policy", SWITCH_ORDER);
    if change.edits_any(&["uplinks", "active", "standby"]) {
        *policy.child_mut("nicTeaming", POLICY_ORDER).child_mut("nicOrder", TEAMING_ORDER) = nic_order_element(&order);
    }
    if let Some(balancing) = change.new_value("load_balancing") {
        policy.child_mut("nicTeaming", POLICY_ORDER).set("policy", TEAMING_ORDER, balancing);
    }
    for (ours, theirs) in security::names() {
        change.new_value(ours).inspect(|value| security::write_policy(policy, theirs, value));
    }
    let danger = (moves_traffic(change) && groups.iter().any(|group| carries_management(now, group)))
        .then(|| format!("{name} carries the management network, so this could cut vCenter off from the host"));
    // The host takes an uplink that leaves out of every port group's own order.
    let (mut narrowed, mut stranded) = (Vec::new(), Vec::new());
    for group in now.context.list(PORTGROUPS).iter().filter(is_its) {
        let (own, name) = (nic_order(group.get("spec.policy")).concat(), decode_name(group.text_at("spec.name").unwrap_or_default()));
        let kept = own.iter().filter(|nic| after.contains(nic) || !before.contains(nic)).count();
        stranded.extend((kept == 0 && !own.is_empty()).then(|| name.clone()));
        narrowed.extend((kept < own.len()).then(|| format!("{name} ({})", input::join(&own))));
    }
    let strands = || (!stranded.is_empty()).then(|| format!("the port groups {} would be left with no uplink", input::join(&stranded)));
    let loss = (!narrowed.is_empty()).then(|| format!("the teaming order of {}", input::join(narrowed)));
    Ok(Call::new("UpdateVirtualSwitch", [id, spec]).dangerous(danger.or_else(strands)).losing(loss))
}

/// What a switch or port group has that is no field of ours, and is not as a new one's would be.
pub(super) fn unlisted(name: &str, held: Option<&Element>) -> Option<String> {
    const UNUSUAL: [(&str, &str, &str); 4] = [
        ("shapingPolicy.enabled", "true", "traffic shaping"),
        ("nicTeaming.notifySwitches", "false", "the notifying of switches"),
        ("nicTeaming.rollingOrder", "true", "failback"),
        ("nicTeaming.failureCriteria.checkBeacon", "true", "beacon probing"),
    ];
    let policy = held?.get("spec.policy")?;
    let found = input::join(UNUSUAL.iter().filter(|(path, value, _)| policy.text_at(path) == Some(value)).map(|(.., what)| what));
    (!found.is_empty()).then(|| format!("how {name} had {found}"))
}

fn check_free(nic: &str, now: &Now) -> Result<(), Refusal> {
    let adapters = now.context.list(ADAPTERS);
    let Some(adapter) = adapters.iter().find(|adapter| adapter.text_at("device") == Some(nic)) else {
        let hint = input::hint(nic, adapters.iter().filter_map(|adapter| adapter.text_at("device")));
        return Err(Refusal::new(format!("'{nic}' is not a physical adapter of this host; {hint}")));
    };
    let uses = |switch: &&Element| switch.all("pnic").any(|key| Some(key.text.as_str()) == adapter.text_at("key"));
    match [SWITCHES, DISTRIBUTED].into_iter().flat_map(|list| now.context.list(list)).find(uses) {
        None => Ok(()),
        Some(switch) => {
            let other = decode_name(switch.text_at("name").or(switch.text_at("dvsName")).unwrap_or_default());
            let reason = format!("{nic} is an uplink of {other}; take it from there first, or use another adapter");
            Err(Refusal::new(reason).until_changed([format!("vswitches.{other}")]))
        }
    }
}

/// A switch with no uplink has no bridge.
fn set_uplinks(spec: &mut Element, uplinks: &[String]) {
    let rest = spec.take("bridge").into_iter().flat_map(|bridge| bridge.children).filter(|child| child.name != "nicDevice");
    if !uplinks.is_empty() {
        let children = uplinks.iter().map(|nic| Element::leaf("nicDevice", nic)).chain(rest);
        *spec.child_mut("bridge", SWITCH_ORDER) = Element::node("bridge", children).typed("HostVirtualSwitchBondBridge");
    }
}
