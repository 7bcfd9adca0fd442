//! Where a host sends a core dump over the network.

use std::net::IpAddr;

use crate::settings::prelude::*;

pub static COREDUMP: Resource = Resource {
    name: "coredump",
    kinds: &[Kind::Esxi],
    manager: Manager::Object,
    source: Source::Esxcli(ReadCommand::new("system coredump network get")),
    live: Live::OnDemand,
    layout: Layout::Fields,
    fields: &[
        Field::new("enabled", Type::Flag, "dumps are sent"),
        Field::new("dump_ip", Type::Spelt(address), "the collector's address"),
        Field::new("host_vnic", Type::Name, "the VMkernel adapter that sends them, at first vmk0"),
        Field::new("dump_port", Type::Number(1, 65535), "the collector's port, at first 6500"),
    ],
    own: &[],
    privileges: &["Host.Config.Settings"],
    tasks: &["coredump"],
    read: |raw| {
        let enabled = cell(raw.value, "Enabled").and_then(Element::flag).ok_or(ReadError::Unset("field Enabled"))?;
        let text = |name| cell(raw.value, name).map(|it| it.text.trim()).filter(|text| !["", "0", "0.0.0.0"].contains(text));
        Ok(Entries::default()
            .add("enabled", Some(Setting::Bool(enabled)))
            .add("dump_ip", text("NetworkServerIP").map(|text| Setting::Text(entries::address(text))))
            .add("host_vnic", text("HostVNic").map(|text| Setting::Text(text.into())))
            .add("dump_port", text("NetworkServerPort").and_then(|text| text.parse().ok()).map(Setting::Int))
            .table())
    },
    context: &[Input::Property(ADAPTERS)],
    calls: |changes, now| calls(&changes[0], now),
    risk: |_, _| Risk::Safe,
    states: States::Derived {
        present: "esxi.coredump_configured",
        absent: None,
        getter: "esxi.get_coredump_network_config",
        noun: "network core dump",
        doc: "",
    },
};

const ADAPTERS: &str = "config.network.vnic";
const SET: &str = "system coredump network set";

fn address(text: &str) -> Result<String, String> {
    text.parse::<IpAddr>().map(|it| it.to_string()).map_err(|_| format!("'{text}' is not an IP address such as 192.0.2.1"))
}

/// esxcli takes the collector and the switch in separate commands.
fn calls(change: &Change, now: &Now) -> Result<Vec<Call>, Refusal> {
    let after = |field| change.after(field, now.table).map(Setting::to_string);
    if change.edits.iter().any(|edit| edit.new.is_none()) {
        return Err(Refusal::new("esxcli cannot take a collector away; it does nothing while `enabled` is false"));
    }
    let mut calls = Vec::new();
    if let Some(collector) = after("dump_ip").filter(|_| change.edits_any(&["dump_ip", "host_vnic", "dump_port"])) {
        let adapter = after("host_vnic").unwrap_or("vmk0".into()).to_lowercase();
        let known = Vec::from_iter(now.context.list(ADAPTERS).iter().filter_map(|it| it.text_at("device")));
        if !known.contains(&adapter.as_str()) {
            let reason = format!("'{adapter}' is not a VMkernel adapter of this host; {}", input::hint(&adapter, known));
            return Err(Refusal::new(reason).until_changed([format!("vmkernel_adapters.{adapter}")]));
        }
        let port = after("dump_port").unwrap_or("6500".into());
        calls.push(Call::esxcli(SET, [("interfacename", adapter), ("serverip", collector), ("serverport", port)]));
    }
    let switch = change.new_value("enabled").filter(|on| !on.is_true() || after("dump_ip").is_some());
    calls.extend(switch.map(|on| Call::esxcli(SET, [("enable", on)])));
    if calls.is_empty() {
        return Err(Refusal::new("there is no collector yet; give `dump_ip`"));
    }
    Ok(calls)
}
