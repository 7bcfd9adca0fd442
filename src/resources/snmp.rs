//! A host's SNMP agent, as far as versions 1 and 2c go.

use crate::settings::prelude::*;

pub static SNMP: Resource = Resource {
    name: "snmp",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("snmpSystem"),
    source: Source::OfManager(CONFIGURATION),
    live: Live::OnDemand,
    layout: Layout::Fields,
    fields: &[
        Field::new("enabled", Type::Flag, "the agent runs"),
        Field::new("communities", Type::Spelt(communities), "the communities that may read, a list in any order"),
        Field::new("targets", Type::Set(Item::Spelt(target)), "where traps go, each as `host` or `host@port`"),
        Field::new("trap_community", Type::Spelt(communities), "the community of traps, which for a new target is otherwise the first of `communities`"),
    ],
    own: &[],
    privileges: &["Global.Settings"],
    tasks: &["snmp"],
    read: |raw| {
        let joined = |names: Vec<String>| Some(Setting::Text(communities(&names.join(",")).unwrap_or_default()));
        let trap_communities = destinations(raw.value).map(|(_, community)| community.to_owned()).collect();
        Ok(Entries::default()
            .add("enabled", Some(Setting::Bool(raw.value.flag_at("enabled").unwrap_or(false))))
            .add("communities", joined(raw.value.texts("readOnlyCommunities")))
            .list("targets", entries::set(destinations(raw.value).map(|(target, _)| target).collect()))
            .add("trap_community", joined(trap_communities))
            .table())
    },
    context: &[Input::OfManager(CONFIGURATION)],
    calls: |changes, now| call(&changes[0], now).map(|call| vec![call]),
    risk: |_, _| Risk::Safe,
    states: States::Derived {
        present: "vmware_esxi.snmp_configured",
        absent: None,
        getter: "vmware_esxi.get_snmp",
        noun: "SNMP agent",
        doc: "Communities are secrets. Version 3 is left alone.",
    },
};

const CONFIGURATION: &str = "configuration";

/// One text, since that is what the journal keeps secret.
fn communities(text: &str) -> Result<String, String> {
    Ok(entries::set(text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()).join(","))
}

/// The error does not quote it, since esxcli's form ends in a community.
fn target(text: &str) -> Result<String, String> {
    let (host, port) = text.split_once('@').unwrap_or((text, "162"));
    match port.parse::<u16>() {
        Ok(port @ 1..) if !host.is_empty() && !host.contains('/') => Ok(format!("{host}@{port}")),
        _ => Err("a target is not `host` or `host@port`; put its community in `trap_community`".into()),
    }
}

/// Each as `host@port`, with its community.
fn destinations(configuration: &Element) -> impl Iterator<Item = (String, &str)> {
    configuration.all("trapTargets").filter_map(|it| {
        let host = it.text_at("hostName").filter(|host| !host.is_empty())?;
        Some((format!("{host}@{}", it.text_at("port")?), it.text_at("community").unwrap_or_default()))
    })
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let held = now.context.get(CONFIGURATION).ok_or_else(|| Refusal::new("this host shows no SNMP agent"))?;
    let text = |value: Option<&Setting>| value.map(Setting::to_string).filter(|text| !text.is_empty());
    let (readers, asked) = (text(change.after("communities", now.table)), text(change.new_value("trap_community")));
    let targets = change.after("targets", now.table).map_or(&[][..], Setting::items);
    if asked.as_ref().is_some_and(|asked| asked.contains(',') || targets.is_empty()) {
        return Err(Refusal::new("`trap_community` takes one community, and needs `targets`"));
    }
    let mut spec = Vec::from_iter(change.after("enabled", now.table).map(|on| Element::leaf("enabled", on)));
    spec.extend(held.get("port").cloned());
    // A list that is left out stays as it is, so one empty item stands for none.
    let clears = |field: &str| change.edit(field).is_some();
    if readers.is_some() || clears("communities") {
        spec.extend(readers.as_deref().unwrap_or_default().split(',').map(|name| Element::leaf("readOnlyCommunities", name)));
    }
    let destination = |host: &str, port: &str, community: &str| {
        let parts = [("hostName", host), ("port", port), ("community", community)];
        Element::node("trapTargets", parts.map(|(name, value)| Element::leaf(name, value)))
    };
    let usual = text(change.asked("trap_community")).or(readers);
    for target in targets {
        let own = destinations(held).find(|(known, _)| known.eq_ignore_ascii_case(target)).map(|(_, community)| community);
        let community = asked.as_deref().or(own).or_else(|| usual.as_deref()?.split(',').next());
        let community = community.ok_or_else(|| Refusal::new(format!("{target} needs a community; add `trap_community`")))?;
        let (host, port) = target.split_once('@').unwrap_or((target, "162"));
        spec.push(destination(host, port, community));
    }
    spec.extend((targets.is_empty() && clears("targets")).then(|| destination("", "0", "")));
    Ok(Call::new("ReconfigureSnmpAgent", [Element::node("spec", spec)]))
}
