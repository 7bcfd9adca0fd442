//! The settings that a host's kernel starts with.

use crate::settings::prelude::*;

pub static KERNEL: Resource = Resource {
    name: "kernel",
    kinds: &[Kind::Esxi],
    manager: Manager::Object,
    source: Source::Esxcli(ReadCommand::new("system settings kernel list")),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[Field::new("value", Type::Spelt(value), "its value from the next boot"), Field::RUNNING, Field::DEFAULT],
    own: &["*.running", "*.default"],
    privileges: &["Host.Config.Settings"],
    tasks: &["kernel"],
    read: |raw| {
        let mut entries = Entries::default();
        for row in &raw.value.children {
            let text = |name| cell(row, name).map(|it| Setting::Text(it.text.trim().into()));
            let (name, value) = text("Name").zip(text("Configured")).ok_or(ReadError::Unset("fields Name and Configured"))?;
            entries.item(&name.to_string()).add("value", Some(value)).add("running", text("Runtime")).add("default", text("Default"));
        }
        Some(entries.table()).filter(|table| !table.is_empty()).ok_or(ReadError::Unset("kernel setting"))
    },
    context: &[],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    // A bad one shows only at the next boot.
    risk: |_, _| Risk::Disruptive,
    states: States::Derived {
        present: "vmware_esxi.kernel_setting_present",
        absent: None,
        getter: "vmware_esxi.list_kernel_settings",
        noun: "kernel setting",
        doc: "The comment says when it waits for a reboot.",
    },
};

fn value(text: &str) -> Result<String, String> {
    Ok(if ["true", "false"].contains(&text.to_lowercase().as_str()) { text.to_uppercase() } else { text.into() })
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = &change.item;
    let Some((held, wanted)) = now.table.get(&change.key("value")).zip(change.new_value("value")) else {
        let hint = input::hint(name, now.table.names("value"));
        return Err(Refusal::new(format!("this host has no kernel setting '{name}'; {hint}")));
    };
    let is_flag = |value: &Setting| ["TRUE", "FALSE"].contains(&value.to_string().as_str());
    if is_flag(held) && !is_flag(wanted) {
        return Err(Refusal::new(format!("{name} takes true or false, not '{wanted}'")));
    }
    let is_number = |value: &Setting| value.to_string().starts_with(|c: char| c.is_ascii_digit() || c == '-');
    if held.to_string().parse::<i64>().is_ok() && !is_number(wanted) {
        return Err(Refusal::new(format!("{name} takes a number, not '{wanted}'")));
    }
    Ok(Call::esxcli("system settings kernel set", [("setting", name.clone()), ("value", wanted.to_string())]))
}
