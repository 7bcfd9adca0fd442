//! A host's firewall rulesets.

use crate::settings::prelude::*;

pub static FIREWALL: Resource = Resource {
    name: "firewall",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("firewallSystem"),
    source: Source::Properties(&[INFO]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshFirewall")),
    layout: Layout::Items,
    fields: &[
        Field::new("enabled", Type::Flag, "The ruleset lets traffic through"),
        Field::new("all_ip", Type::Flag, "From or to any address, whatever the lists hold"),
        Field::new("ip_address", Type::Set(Item::Address), "The addresses that are allowed"),
        Field::new("ip_network", Type::Set(Item::Network), "The networks that are allowed"),
        Field::new("incoming_blocked", Type::Flag, "What no ruleset allows in is dropped"),
        Field::new("outgoing_blocked", Type::Flag, "What no ruleset allows out is dropped"),
    ],
    own: &[],
    privileges: &["Host.Config.NetService"],
    tasks: &["firewall"],
    read: |raw| Ok(table(raw.value)),
    context: &[Input::Property(INFO)],
    calls: |changes, now| Ok(changes.iter().map(|change| calls(change, now)).collect::<Result<Vec<_>, _>>()?.concat()),
    risk: |change, now| if narrows(change, now) { Risk::Disruptive } else { Risk::Safe },
    states: States::Written { capture, capture_reads: &[] },
};

const INFO: &str = "config.firewall";
/// vCenter manages a host through these.
const USED_BY_VCENTER: [&str; 3] = ["vSphereClient", "vpxHeartbeats", "webAccess"];
/// vSphere HA switches it on and off by itself.
const HA_AGENT: &str = "fdm";
const HOSTS: [&str; 3] = ["all_ip", "ip_address", "ip_network"];

pub fn table(info: &Element) -> Table {
    let mut entries = Entries::default();
    entries.flag("incoming_blocked", info, "defaultPolicy.incomingBlocked");
    entries.flag("outgoing_blocked", info, "defaultPolicy.outgoingBlocked");
    let open_to_all = Element::node("allowedHosts", [Element::leaf("allIp", true)]);
    for ruleset in info.all("ruleset") {
        let hosts = ruleset.get("allowedHosts").unwrap_or(&open_to_all);
        let network = |network: &Element| {
            Some(format!("{}/{}", entries::address(network.text_at("network")?), network.text_at("prefixLength")?))
        };
        entries.item(ruleset.text_at("key").unwrap_or_default());
        entries.flag("enabled", ruleset, "enabled").flag("all_ip", hosts, "allIp");
        entries.list("ip_address", entries::set(entries::addresses(hosts, "ipAddress")));
        entries.list("ip_network", entries::set(hosts.all("ipNetwork").filter_map(network).collect()));
    }
    entries.table()
}

/// Whom a ruleset lets in.
pub struct Opening<'a> {
    pub enabled: bool,
    pub all_ip: bool,
    addresses: &'a [String],
    networks: &'a [String],
}

impl<'a> Opening<'a> {
    pub fn after(change: &'a Change, now: &'a Table) -> Self {
        let flag = |field| change.after(field, now).is_some_and(Setting::is_true);
        let list = |field| change.after(field, now).map_or(&[][..], Setting::items);
        Self { enabled: flag("enabled"), all_ip: flag("all_ip"), addresses: list("ip_address"), networks: list("ip_network") }
    }

    pub fn listed(&self) -> impl Iterator<Item = &String> {
        self.addresses.iter().chain(self.networks)
    }

    fn spec(&self) -> Element {
        let network = |network: &String| {
            let (address, length) = network.split_once('/').unwrap_or_default();
            Element::node("ipNetwork", [Element::leaf("network", address), Element::leaf("prefixLength", length)])
        };
        let hosts = self.addresses.iter().map(|address| Element::leaf("ipAddress", address));
        let hosts = hosts.chain(self.networks.iter().map(network)).chain([Element::leaf("allIp", self.all_ip)]);
        Element::node("spec", [Element::node("allowedHosts", hosts)])
    }
}

fn narrows(change: &Change, now: &Table) -> bool {
    let unchanged = Change::new(&change.family, &change.item, Vec::new());
    let (before, after) = (Opening::after(&unchanged, now), Opening::after(change, now));
    let loses_some = before.all_ip || before.listed().any(|entry| !after.listed().any(|kept| kept == entry));
    before.enabled && (!after.enabled || (!after.all_ip && loses_some))
}

pub fn could_cut_vcenter_off(change: &Change, now: &Table) -> bool {
    USED_BY_VCENTER.contains(&change.item.as_str()) && narrows(change, now)
}

/// The list goes first, so that a ruleset is never open wider than asked.
fn calls(change: &Change, now: &Now) -> Result<Vec<Call>, Refusal> {
    let name = change.item.as_str();
    let mut rulesets = now.context.get(INFO).into_iter().flat_map(|info| info.all("ruleset"));
    let Some(ruleset) = rulesets.find(|ruleset| ruleset.text_at("key") == Some(name)) else {
        return Err(Refusal::new(format!("'{name}' is not a ruleset of this host")));
    };
    let (after, id) = (Opening::after(change, now.table), Element::leaf("id", name));
    let mut calls = Vec::new();
    if change.edits_any(&HOSTS) {
        if ruleset.flag_at("ipListUserConfigurable") == Some(false) {
            return Err(Refusal::new(format!("{} sets the addresses of the ruleset {name}; leave allowed_hosts out", owner(ruleset))));
        }
        calls.push(Call::new("UpdateRuleset", [id.clone(), after.spec()]));
    }
    if change.edits_any(&["enabled"]) {
        if ruleset.flag_at("userControllable") == Some(false) {
            let reason = format!(
                "{} enables and disables the ruleset {name}; start, stop or set up that, and leave `enabled` out",
                owner(ruleset)
            );
            let service = ruleset.text_at("service").map(|service| format!("services.{service}"));
            return Err(Refusal::new(reason).until_changed(service));
        }
        calls.push(Call::new(if after.enabled { "EnableRuleset" } else { "DisableRuleset" }, [id]));
    }
    let danger = could_cut_vcenter_off(change, now.table)
        .then(|| format!("narrowing {name} could cut vCenter off from this host"));
    Ok(calls.into_iter().map(|call| call.dangerous(danger.clone())).collect())
}

fn owner(ruleset: &Element) -> String {
    match ruleset.text_at("service").filter(|service| !service.is_empty()) {
        Some(service) => format!("the service {service}"),
        None => format!("the part of ESXi that owns it ({})", ruleset.text_at("label").unwrap_or("unnamed")),
    }
}

fn capture(sls: &mut Sls, original: &Original) {
    let ruleset = |name: &&str| {
        let value = |field| original.value(&format!("{name}.{field}"));
        let is_used = |field: &&str| {
            let key = format!("{name}.{field}");
            let mut lists = original.peers.iter().chain([&original.table]).filter_map(|table| table.get(&key));
            *field == "all_ip" || value("all_ip") != true || lists.any(|list| !list.items().is_empty())
        };
        let hosts: Value = HOSTS.into_iter().filter(is_used).map(|field| (field, value(field))).collect();
        json!({"name": name, "enabled": value("enabled"), "allowed_hosts": hosts})
    };
    let names = original.table.names("enabled").filter(|name| *name != HA_AGENT);
    let (common, rare): (Vec<_>, Vec<_>) = names.partition(|name| original.is_everywhere(&format!("{name}.enabled")));
    let apart = rare.into_iter().map(|name| (format!("firewall {name}"), vec![name]));
    for (id, names) in [("firewall".into(), common)].into_iter().chain(apart) {
        let config: Vec<_> = names.iter().map(ruleset).collect();
        sls.state(&id, "vmware_esxi.firewall_configs", json!({"config": (!config.is_empty()).then_some(config)}));
    }
}
