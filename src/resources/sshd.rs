//! The settings of a host's SSH daemon, from ESXi 8.0 U2.

use crate::settings::prelude::*;

pub static SSHD: Resource = Resource {
    name: "sshd",
    kinds: &[Kind::Esxi],
    manager: Manager::Object,
    source: Source::Esxcli(ReadCommand::new("system ssh server config list")),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[Field::new("value", Type::Spelt(value), "its value, where a list is joined with commas").items_spelt(keyword)],
    own: &[],
    privileges: &["Host.Config.Settings"],
    tasks: &["sshserver"],
    read: |raw| {
        let mut entries = Entries::default();
        for row in &raw.value.children {
            let (key, value) = cell(row, "Key").zip(cell(row, "Value")).ok_or(ReadError::Unset("fields Key and Value"))?;
            entries.item(&key.text.to_lowercase()).add("value", Some(Setting::Text(value.text.trim().into())));
        }
        Some(entries.table()).filter(|table| !table.is_empty()).ok_or(ReadError::Unset("SSH setting"))
    },
    context: &[],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: |change, _| {
        let agrees_with_client = ["algorithms", "ciphers", "macs", "authentication", "permitrootlogin"];
        let can_bar = agrees_with_client.iter().any(|end| change.item.ends_with(end)) && change.item != "hostbasedauthentication";
        if can_bar { Risk::Disruptive } else { Risk::Safe }
    },
    states: States::Derived {
        present: "vmware_esxi.sshd_config_present",
        absent: None,
        getter: "vmware_esxi.list_sshd_config",
        noun: "SSH keyword",
        doc: "From ESXi 8.0 U2.",
    },
};

fn keyword(text: &str) -> Result<String, String> {
    match text.chars().all(|c| c.is_ascii_alphanumeric()) {
        true => Ok(text.to_lowercase()),
        false => Err(format!("'{text}' is not a keyword of sshd_config, such as PermitTunnel")),
    }
}

/// YAML turns a bare yes or no into a boolean.
fn value(text: &str) -> Result<String, String> {
    match text.to_lowercase().as_str() {
        "true" | "yes" => Ok("yes".into()),
        "false" | "no" => Ok("no".into()),
        _ if text.is_empty() || text.contains(['\n', '\r']) => Err("it is empty or has several lines; give one line".into()),
        _ => Ok(text.into()),
    }
}

/// The list has only the keywords that are set, so one that it lacks is refused only if it is nearly one of them.
fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = &change.item;
    let nearest = now.table.names("value").map(|known| (strsim::damerau_levenshtein(known, name), known)).min();
    if let Some((1..=2, known)) = nearest {
        return Err(Refusal::new(format!("'{name}' is not a keyword of sshd_config; did you mean '{known}'?")));
    }
    let to = change.new_value("value").map_or(("reset", "true".into()), |value| ("value", value.to_string()));
    Ok(Call::esxcli("system ssh server config set", [("keyword", name.clone()), to]))
}
