//! A distributed switch's own settings.

use super::addresses::spell_ip;
use super::distributed_portgroups::{read_security, security_policy};
use super::network_security::{self, FIELDS, names};
use super::references::name_of;
use super::vswitches::VMKERNEL;
use crate::settings::prelude::*;

pub static DISTRIBUTED_SWITCH: Resource = Resource {
    name: "switch",
    kinds: &[Kind::Switch],
    manager: Manager::Object,
    // A path cannot go into a subtype, which is where most of these are.
    source: Source::Properties(&[CONFIG]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[
        Field::new("mtu", Type::Number(1280, 9190), "the largest frame, in bytes"),
        Field::new("discovery_protocol", Type::Choice(&[&["cdp"], &["lldp"]]), "how it meets physical switches"),
        Field::new(
            "discovery_operation",
            Type::Choice(&[&["none", "disabled", "off"], &["listen"], &["advertise"], &["both"]]),
            "what it does with that protocol",
        ),
        Field::new("network_io_control", Type::Flag, "bandwidth is shared out by kind of traffic"),
        Field::new(CHECKS[0].0, Type::Flag, "VLANs and the MTU are checked against the physical switch"),
        Field::new(CHECKS[1].0, Type::Flag, "teaming is checked likewise"),
        Field::new("netflow_collector", Type::Spelt(spell_collector), "the address that NetFlow goes to, or `\"\"` for none"),
        Field::new("netflow_port", Type::Number(0, 65535), "that collector's port"),
        FIELDS[0],
        FIELDS[1],
        FIELDS[2],
        Field::new("mirror_sessions", Type::Set(Item::Account), "the names of its port mirroring sessions").audit_only(),
        Field::new("uplinks", Type::List(Item::Account), "the names of its uplinks").audit_only(),
    ],
    own: &[],
    privileges: &["DVSwitch.Modify", "DVSwitch.PortSetting", "DVSwitch.ResourceManagement", "DVSwitch.Ipfix"],
    tasks: &["reconfigure", "healthcheck", "resourcemanagement"],
    read,
    context: &[Input::Property(CONFIG), MEMBER_LIST, MEMBER_ADAPTERS],
    calls,
    risk: |change, now| if change.edits_any(&["mtu"]) { Risk::Disruptive } else { network_security::risk(change, now) },
    states: States::Derived {
        present: "vmware_dvswitch.configured",
        absent: None,
        getter: "vmware_dvswitch.get_config",
        noun: "distributed switch",
        doc: "Security is the default for its port groups. Changing the MTU needs `force` while a host has a VMkernel adapter on it.",
    },
};

pub(super) const CONFIG: &str = "config";
const MEMBERS: &[&str] = &["summary.hostMember"];
pub(super) const MEMBER_LIST: Input = Input::Property(MEMBERS[0]);
pub(super) const MEMBER_ADAPTERS: Input = Input::Each(MEMBERS, &["name", VMKERNEL]);
const CHECKS: [(&str, &str); 2] =
    [("health_check_vlan_mtu", "VMwareDVSVlanMtuHealthCheckConfig"), ("health_check_teaming", "VMwareDVSTeamingHealthCheckConfig")];

fn spell_collector(text: &str) -> Result<String, String> {
    if text.is_empty() { Ok(String::new()) } else { spell_ip(text) }
}

fn check<'a>(config: &'a Element, class: &str) -> Option<&'a Element> {
    config.all("healthCheckConfig").find(|check| check.kind.as_deref() == Some(class))
}

pub(super) fn uplinks(config: &Element) -> Vec<String> {
    config.get("uplinkPortPolicy").map(|policy| policy.texts("uplinkPortName")).unwrap_or_default()
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let (config, mut entries) = (raw.value, Entries::default());
    entries.number("mtu", config, "maxMtu").flag("network_io_control", config, "networkResourceManagementEnabled");
    entries.text("discovery_protocol", config, "linkDiscoveryProtocolConfig.protocol");
    entries.text("discovery_operation", config, "linkDiscoveryProtocolConfig.operation");
    for (ours, class) in CHECKS {
        entries.add(ours, Some(Setting::Bool(check(config, class).is_some_and(|check| check.flag_at("enable") == Some(true)))));
    }
    let collector = entries::address(config.text_at("ipfixConfig.collectorIpAddress").unwrap_or_default());
    let port = config.text_at("ipfixConfig.collectorPort").and_then(|port| port.trim().parse().ok()).unwrap_or(0);
    entries.add("netflow_collector", Some(Setting::Text(collector))).add("netflow_port", Some(Setting::Int(port)));
    let sessions = config.all("vspanSession").map(|it| it.text_at("name").filter(|name| !name.trim().is_empty()).unwrap_or("unnamed").into());
    entries.list("mirror_sessions", entries::set(sessions.collect())).list("uplinks", uplinks(config));
    config.get("defaultPortConfig").inspect(|ports| read_security(&mut entries, ports));
    Ok(entries.table())
}

/// A VMkernel adapter of a member host whose `distributedVirtualPort` has this value in this field.
pub(super) fn adapter_on(now: &Now, field: &str, value: &str) -> Option<String> {
    now.context.each(MEMBERS).iter().find_map(|host| {
        let is_on_it = |adapter: &&Element| adapter.text_at(&format!("spec.distributedVirtualPort.{field}")) == Some(value);
        let adapter = host.values.get(VMKERNEL)?.children.iter().find(is_on_it)?;
        Some(format!("{} of {}", adapter.text_at("device")?, name_of(host)))
    })
}

/// Set where a VMkernel adapter is on `what`, as [`adapter_on`] finds it, or where a host that cannot be read may have one.
pub(super) fn danger(now: &Now, field: &str, value: &str, what: &str) -> Option<String> {
    let read = now.context.each(MEMBERS).iter().filter(|host| host.values.contains_key(VMKERNEL)).count();
    let unread = (read < now.context.list(MEMBERS[0]).len()).then(|| "a host that cannot be read may have a VMkernel adapter".into());
    let adapter = adapter_on(now, field, value).map(|adapter| format!("{adapter} is")).or(unread)?;
    Some(format!("{adapter} on {what}, so this could cut hosts off from vCenter or storage"))
}

/// The call that carries `configVersion` goes first, since each of the others moves it on.
fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let change = &changes[0];
    let config = now.context.get(CONFIG).ok_or_else(|| Refusal::new("the switch's configuration may not be read"))?;
    let mut parts = Vec::new();
    if names().any(|(ours, _)| change.edit(ours).is_some()) {
        let policy = config.get("defaultPortConfig").and_then(|ports| security_policy(ports, change, now));
        let policy = policy.ok_or_else(|| Refusal::new("the switch has no default security policy"))?;
        parts.push(Element::node("defaultPortConfig", [policy]).typed("VMwareDVSPortSetting"));
    }
    parts.extend(change.new_value("mtu").map(|mtu| Element::leaf("maxMtu", mtu)));
    if change.edits_any(&["discovery_protocol", "discovery_operation"]) {
        let part = |name: &str, default: &str| {
            Element::leaf(name, change.after(&format!("discovery_{name}"), now.table).map_or(default.into(), Setting::to_string))
        };
        parts.push(Element::node("linkDiscoveryProtocolConfig", [part("protocol", "cdp"), part("operation", "listen")]));
    }
    if change.edits_any(&["netflow_collector", "netflow_port"]) {
        parts.push(netflow(change, config, now)?);
    }
    let mut calls = Vec::new();
    if !parts.is_empty() {
        let uuid = config.text_at("uuid").unwrap_or_default();
        let danger = danger(now, "switchUuid", uuid, "this switch").filter(|_| change.edits_any(&["mtu"]));
        let spec = Element::node("spec", config.get("configVersion").cloned().into_iter().chain(parts));
        calls.push(Call::new("ReconfigureDvs_Task", [spec.typed("VMwareDVSConfigSpec")]).dangerous(danger));
    }
    let control = change.new_value("network_io_control");
    calls.extend(control.map(|is_on| Call::new("EnableNetworkResourceManagement", [Element::leaf("enable", is_on)])));
    if change.edits_any(&CHECKS.map(|(ours, _)| ours)) {
        let both = CHECKS.map(|(ours, class)| {
            let is_on = change.after(ours, now.table).is_some_and(Setting::is_true);
            let interval = check(config, class).and_then(|check| check.text_at("interval")).filter(|minutes| *minutes != "0");
            let interval = interval.or(is_on.then_some("1")).map(|minutes| Element::leaf("interval", minutes));
            Element::node("healthCheckConfig", [Element::leaf("enable", is_on)].into_iter().chain(interval)).typed(class)
        });
        calls.push(Call::new("UpdateDVSHealthCheckConfig_Task", both));
    }
    Ok(calls)
}

fn netflow(change: &Change, config: &Element, now: &Now) -> Result<Element, Refusal> {
    const ORDER: &[&str] = &["collectorIpAddress", "collectorPort"];
    let mut netflow = config.get("ipfixConfig").cloned().ok_or_else(|| Refusal::new("this switch has no NetFlow; upgrade it"))?;
    let collector = change.after("netflow_collector", now.table).map(Setting::to_string).unwrap_or_default();
    let port = change.after("netflow_port", now.table).unwrap_or(&Setting::Int(0));
    if !collector.is_empty() && *port == Setting::Int(0) {
        return Err(Refusal::new("a collector needs a port; add `netflow_port`, such as 2055"));
    }
    netflow.set(ORDER[0], ORDER, collector);
    netflow.set(ORDER[1], ORDER, port);
    Ok(netflow)
}
