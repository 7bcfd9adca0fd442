//! Security switches of a host that only esxcli has.

use crate::settings::prelude::*;
use crate::vsphere::Error;

pub static HARDENING: Resource = Resource {
    name: "hardening",
    kinds: &[Kind::Esxi],
    manager: Manager::Object,
    source: Source::Gathered("hardening", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Fields,
    fields: &[
        Field::new("ssh_fips", Type::Flag, "SSH uses only what FIPS 140 allows"),
        Field::new("log_filtering", Type::Flag, "filters may drop log lines"),
        Field::new("key_persistence", Type::Flag, "encryption keys stay on the host through a reboot"),
    ],
    own: &[],
    privileges: &["Host.Config.Settings"],
    tasks: &["fips140", "logfilter", "keypersistence"],
    read: |raw| {
        let mut entries = Entries::default();
        for (field, _, name) in SWITCHES {
            let flag = |reply| cell(reply, name).and_then(Element::flag).ok_or(ReadError::Unset(name));
            entries.add(field, raw.value.get(field).map(flag).transpose()?.map(Setting::Bool));
        }
        Ok(entries.table())
    },
    context: &[],
    calls: |changes, _| changes[0].edits.iter().map(call).collect(),
    // Without its keys, a host that starts while the key server is away cannot start encrypted VMs.
    risk: |change, _| if change.edits_any(&["ssh_fips", "key_persistence"]) { Risk::Disruptive } else { Risk::Safe },
    states: States::Derived {
        present: "vmware_esxi.hardening_configured",
        absent: None,
        getter: "vmware_esxi.get_hardening",
        noun: "hardening",
        doc: "",
    },
};

/// Each field, its command, and its name in the reply.
const SWITCHES: [(&str, ReadCommand, &str); 3] = [
    ("ssh_fips", ReadCommand::new("system security fips140 ssh get"), "Enabled"),
    ("log_filtering", ReadCommand::new("system syslog config logfilter get"), "LogFilteringEnabled"),
    ("key_persistence", ReadCommand::new("system security keypersistence get"), "Enabled"),
];

async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    let mut replies = Vec::new();
    for (field, command, _) in SWITCHES {
        match handle.client.esxcli(handle.moref, command, &[]).await {
            Err(Error::Unsupported(_)) => {}
            reply => replies.push(reply?.named(field)),
        }
    }
    Ok(Element::node("hardening", replies))
}

fn call(edit: &Edit) -> Result<Call, Refusal> {
    let Some(on) = edit.old.as_ref().and(edit.new.as_ref()) else {
        return Err(Refusal::new(format!("this version of ESXi has no `{}`; leave it out for this host", edit.field)));
    };
    let none: [(&str, bool); 0] = [];
    Ok(match edit.field.as_str() {
        "ssh_fips" => Call::esxcli("system security fips140 ssh set", [("enable", on)]),
        "log_filtering" => Call::esxcli("system syslog config logfilter set", [("logfilteringenabled", on)]),
        _ if on.is_true() => Call::esxcli("system security keypersistence enable", none),
        _ => Call::esxcli("system security keypersistence disable", none),
    })
}
