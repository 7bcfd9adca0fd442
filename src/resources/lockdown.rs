//! A host's lockdown mode, and the accounts that are exempt from it.

use crate::settings::prelude::*;

pub static LOCKDOWN: Resource = Resource {
    name: "lockdown",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("hostAccessManager"),
    source: Source::Properties(&["config.lockdownMode"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new("mode", Type::Choice(MODES), "Who may log in to the host itself")],
    own: &[],
    privileges: &["Host.Config.Settings"],
    tasks: &["lockdown"],
    read: |raw| Ok(entries::one("mode", Setting::Text(raw.value.text.trim_start_matches("lockdown").to_lowercase()))),
    context: &[],
    calls: |changes, _| {
        let wanted = changes[0].new_value("mode").map(Setting::to_string).unwrap_or_default();
        let mode = MODES.iter().find(|mode| mode[0] == wanted);
        let mode = mode.ok_or_else(|| Refusal::new(format!("'{wanted}' is no lockdown mode")))?;
        Ok(vec![Call::new("ChangeLockdownMode", [Element::leaf("mode", mode[1])])])
    },
    risk: |change, _| {
        let opens = change.new_value("mode").is_some_and(|mode| mode.to_string() == "disabled");
        if opens { Risk::Safe } else { Risk::Disruptive }
    },
    states: States::Written {
        capture: |sls, original| sls.state("lockdown mode", STATE, original.values(&["mode"])),
        capture_reads: &[],
    },
};

pub static LOCKDOWN_EXCEPTIONS: Resource = Resource {
    name: "lockdown_exceptions",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("hostAccessManager"),
    source: Source::Method(ReadMethod::new("QueryLockdownExceptions")),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new("users", Type::Set(Item::Account), "The accounts that keep their access in lockdown")],
    own: &[],
    privileges: &["Global.Settings"],
    tasks: &["lockdown"],
    read: |raw| Ok(entries::one("users", Setting::List(entries::set(raw.value.texts("returnval"))))),
    context: &[],
    calls: |changes, _| {
        Ok(vec![Call::new("UpdateLockdownExceptions", Setting::leaves(changes[0].new_value("users"), "users"))])
    },
    risk: |change, now| {
        let [before, after] = [now.get("users"), change.new_value("users")].map(|users| users.map_or(&[][..], Setting::items));
        if before.iter().all(|user| after.contains(user)) { Risk::Safe } else { Risk::Disruptive }
    },
    states: States::Written {
        capture: |sls, original| {
            sls.state("lockdown exceptions", STATE, json!({"exception_users": original.value("users")}));
        },
        capture_reads: &[],
    },
};

const STATE: &str = "vmware_esxi.lockdown_mode";
const MODES: &[&[&str]] =
    &[&["disabled", "lockdownDisabled"], &["normal", "lockdownNormal"], &["strict", "lockdownStrict"]];
