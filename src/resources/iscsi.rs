//! A host's iSCSI adapters. The software one is called `software`, since its device differs from host to host.

use crate::settings::prelude::*;

pub static ISCSI: Resource = Resource {
    name: "iscsi",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("storageSystem"),
    source: Source::HostLists(&[SWITCHED_ON, BUS_ADAPTERS]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[
        Field::new("enabled", Type::Flag, "it is on"),
        Field::new("targets", Type::Set(Item::Spelt(spell_target)), "its dynamic discovery addresses"),
        Field::new("chap", Type::Choice(&[NO_CHAP, &["chapDiscouraged", "discouraged"], &["chapPreferred", "preferred"], CHAP]), "whether it logs in"),
        Field::new("chap_name", Type::Text, "the name that it logs in with").from_pillar(),
        Field::new("chap_secret", Type::Text, "the secret that it logs in with").write_only(),
        Field::new("mutual_chap", Type::Choice(&[NO_CHAP, CHAP]), "whether targets log in to it"),
        Field::new("mutual_chap_name", Type::Text, "the name that targets log in with").from_pillar(),
        Field::new("mutual_chap_secret", Type::Text, "the secret that targets log in with").write_only(),
        Field::new("device", Type::Text, "its name on the host").audit_only(),
        Field::new("iqn", Type::Text, "its iSCSI name").audit_only(),
    ],
    own: &["vmhba*", "*.device", "*.iqn"],
    privileges: &["Host.Config.Storage"],
    tasks: &["internetscsi"],
    read,
    context: &[Input::Property(BUS_ADAPTERS), Input::Property(PATHS)],
    calls: |changes, now| Ok(changes.iter().map(|change| calls(change, now)).collect::<Result<Vec<_>, _>>()?.concat()),
    risk: |change, _| if interrupts(change) { Risk::Disruptive } else { Risk::Safe },
    states: States::Listed { getter: "vmware_esxi.get_iscsi", noun: "iSCSI adapter", capture, capture_reads: &[] },
};

pub const SOFTWARE: &str = "software";
pub(super) const BUS_ADAPTERS: &str = "config.storageDevice.hostBusAdapter";
pub(super) const PATHS: &str = "config.storageDevice.multipathInfo";
const SWITCHED_ON: &str = "config.storageDevice.softwareInternetScsiEnabled";
const PORT: u16 = 3260;

const NO_CHAP: &[&str] = &["chapProhibited", "none", "prohibited", "false"];
const CHAP: &[&str] = &["chapRequired", "required", "true"];
/// For each direction: the fields for its level, name and secret, and vSphere's names for them.
const DIRECTIONS: [[(&str, &str); 3]; 2] = [
    [("chap", "chapAuthenticationType"), ("chap_name", "chapName"), ("chap_secret", "chapSecret")],
    [("mutual_chap", "mutualChapAuthenticationType"), ("mutual_chap_name", "mutualChapName"), ("mutual_chap_secret", "mutualChapSecret")],
];

/// Adapters that only offload iSCSI also say `isSoftwareBased`, so the driver decides.
fn label(adapter: &Element) -> Option<&str> {
    adapter.get("iScsiName")?;
    if adapter.text_at("driver") == Some("iscsi_vmk") { Some(SOFTWARE) } else { adapter.text_at("device") }
}

pub(super) fn find<'a>(context: &'a Context, name: &str) -> Option<&'a Element> {
    context.list(BUS_ADAPTERS).iter().find(|adapter| label(adapter) == Some(name))
}

/// The host and port of `host`, `host:port`, an IPv6 address, or `[address]:port`.
pub fn split_target(text: &str) -> Option<(&str, u16)> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, port.parse().ok().filter(|port| *port > 0)?),
        _ => (text, PORT),
    };
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    (is_name || host.parse::<std::net::Ipv6Addr>().is_ok()).then_some((host, port))
}

fn spell_target(text: &str) -> Result<String, String> {
    split_target(text).map(join_target).ok_or(format!("'{text}' is not a target such as 192.0.2.9 or san.example.com:3260"))
}

fn join_target((host, port): (&str, u16)) -> String {
    let host = entries::address(host).to_lowercase();
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn target(held: &Element) -> (&str, u16) {
    (held.text_at("address").unwrap_or_default(), held.text_at("port").and_then(|port| port.parse().ok()).unwrap_or(PORT))
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    if raw.name == SWITCHED_ON {
        return Ok(entries.item(SOFTWARE).add("enabled", raw.value.flag().map(Setting::Bool)).table());
    }
    for (name, adapter) in raw.value.children.iter().filter_map(|adapter| Some((label(adapter)?, adapter))) {
        entries.item(name).add("enabled", (name != SOFTWARE).then_some(Setting::Bool(true)));
        entries.text("device", adapter, "device").text("iqn", adapter, "iScsiName");
        entries.list("targets", entries::set(adapter.all("configuredSendTarget").map(target).map(join_target).collect()));
        let held = |name: &str| adapter.get("authenticationProperties").and_then(|all| all.text_at(name));
        for [level, name, _] in DIRECTIONS {
            let is_on = level.0 == "chap" && held("chapAuthEnabled") == Some("true");
            let by_default = if is_on { "chapPreferred" } else { NO_CHAP[0] };
            entries.add(level.0, Some(Setting::Text(held(level.1).unwrap_or(by_default).into())));
            entries.add(name.0, held(name.1).filter(|name| !name.is_empty()).map(|name| Setting::Text(name.into())));
        }
    }
    Ok(entries.table())
}

fn edits_chap(change: &Change) -> bool {
    change.edits.iter().any(|edit| edit.field.contains("chap"))
}

/// Whether sessions could end, now or at their next login.
fn interrupts(change: &Change) -> bool {
    let keeps = |edit: &Edit, old: &String| edit.new.iter().flat_map(Setting::items).any(|new| new == old);
    let drops_target = |edit: &Edit| !edit.old.iter().flat_map(Setting::items).all(|old| keeps(edit, old));
    edits_chap(change) || change.new_value("enabled") == Some(&Setting::Bool(false)) || change.edit("targets").is_some_and(drops_target)
}

/// Set where the host reaches any device through the adapter.
pub(super) fn danger(adapter: &Element, now: &Now) -> Option<String> {
    let is_through_it = |unit: &&Element| unit.all("path").any(|path| path.text_at("adapter") == adapter.text_at("key"));
    let count = now.context.list(PATHS).iter().filter(is_through_it).count();
    let device = adapter.text_at("device").unwrap_or_default();
    (count > 0).then(|| format!("the host reaches {count} of its devices through {device}, so this could take storage from running VMs"))
}

pub(super) fn is_off() -> Refusal {
    Refusal::new("software iSCSI is off; add `enabled: true`").until_changed([format!("iscsi.{SOFTWARE}")])
}

fn calls(change: &Change, now: &Now) -> Result<Vec<Call>, Refusal> {
    let (name, held) = (change.item.as_str(), find(now.context, &change.item));
    let switch = |is_on: bool| Call::new("UpdateSoftwareInternetScsiEnabled", [Element::leaf("enabled", is_on)]);
    let danger = held.and_then(|held| danger(held, now));
    if name != SOFTWARE && change.edits_any(&["enabled"]) {
        return Err(Refusal::new(format!("{name} is a hardware adapter, which is always on; leave `enabled` out")));
    }
    if change.new_value("enabled") == Some(&Setting::Bool(false)) {
        return Ok(vec![switch(false).dangerous(danger)]);
    }
    let login = edits_chap(change).then(|| login(change, now)).transpose()?;
    let Some(held) = held.filter(|_| !change.edits_any(&["enabled"])) else {
        return match change.after("enabled", now.table).is_some_and(Setting::is_true) {
            true => Ok(vec![switch(true).first_step()]),
            false => Err(is_off()),
        };
    };
    let device = held.text_at("device").unwrap_or_default();
    let on_it = |method, rest: Vec<Element>| Call::new(method, [Element::leaf("iScsiHbaDevice", device)].into_iter().chain(rest));
    let login = login.map(|login| on_it("UpdateInternetScsiAuthenticationProperties", vec![login]).dangerous(danger.clone()));
    let mut calls = Vec::from_iter(login);
    let Some(wanted) = change.new_value("targets").map(Setting::items) else { return Ok(calls) };
    let element = |(host, port): (&str, u16)| Element::node("targets", [Element::leaf("address", host), Element::leaf("port", port)]);
    let has: Vec<_> = held.all("configuredSendTarget").map(target).collect();
    let new = wanted.iter().filter(|wanted| !has.iter().any(|held| join_target(*held) == **wanted));
    let new: Vec<_> = new.filter_map(|text| split_target(text)).map(element).collect();
    let old: Vec<_> = has.into_iter().filter(|held| !wanted.contains(&join_target(*held))).map(element).collect();
    calls.extend((!new.is_empty()).then(|| on_it("AddInternetScsiSendTargets", new)));
    calls.extend((!old.is_empty()).then(|| on_it("RemoveInternetScsiSendTargets", old).dangerous(danger)));
    calls.push(Call::new("RescanHba", [Element::leaf("hbaDevice", device)]));
    Ok(calls)
}

/// vSphere takes CHAP whole and gives no secret back, so each secret in use must be given.
fn login(change: &Change, now: &Now) -> Result<Element, Refusal> {
    let level = |field| change.after(field, now.table).map_or(NO_CHAP[0].into(), Setting::to_string);
    if level("mutual_chap") == CHAP[0] && level("chap") != CHAP[0] {
        return Err(Refusal::new("`mutual_chap` needs `chap: required`; add it"));
    }
    if change.asked("chap_secret").is_some() && change.asked("chap_secret") == change.asked("mutual_chap_secret") {
        return Err(Refusal::new("ESXi refuses one secret for both directions; give `mutual_chap_secret` its own"));
    }
    let mut properties = vec![Element::leaf("chapAuthEnabled", level("chap") != NO_CHAP[0])];
    for [(field, theirs), name, secret] in DIRECTIONS {
        if level(field) != NO_CHAP[0] {
            for ((ours, theirs), value) in [(name, change.after(name.0, now.table)), (secret, change.asked(secret.0))] {
                let value = value.filter(|value| !value.to_string().is_empty());
                let value = value.ok_or_else(|| Refusal::new(format!("CHAP is set as a whole, and `{field}` is on; add `{ours}`")))?;
                properties.push(Element::leaf(theirs, value));
            }
        } else if change.new_value(name.0).or(change.new_value(secret.0)).is_some() {
            return Err(Refusal::new(format!("`{field}` is off, so its name and secret would not be used; add `{field}: required`")));
        }
        properties.push(Element::leaf(theirs, level(field)));
    }
    Ok(Element::node("authenticationProperties", properties))
}

fn capture(sls: &mut Sls, original: &Original) {
    let value = |field: &str| original.value(&format!("{SOFTWARE}.{field}"));
    let mut arguments = json!({"enabled": value("enabled")});
    if value("enabled") == true {
        arguments["targets"] = value("targets");
        for [(level, _), (name, _), (secret, _)] in DIRECTIONS {
            arguments[level] = value(level);
            for field in [name, secret].into_iter().filter(|_| value(level) != NO_CHAP[0]) {
                arguments[field] = value(field);
            }
        }
    }
    sls.state("software iSCSI", "vmware_esxi.iscsi_configured", arguments);
}
