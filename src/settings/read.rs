//! Turns vSphere's data objects into tables. Keys and values are in the words that states use.

use std::collections::HashMap;
use std::net::IpAddr;

use super::{Path, Setting, Table};
use crate::vsphere::{Element, decode_name};

/// Our names for the three security settings of a switch or port group, and vSphere's.
pub const SECURITY: [(&str, &str); 3] = [
    ("promiscuous", "allowPromiscuous"),
    ("mac_changes", "macChanges"),
    ("forged_transmits", "forgedTransmits"),
];

/// Collects entries, leaving out those that vSphere did not send.
#[derive(Default)]
struct Entries(Vec<(String, Setting)>);

impl Entries {
    fn add(&mut self, key: impl Into<String>, value: Option<Setting>) -> &mut Self {
        self.0.extend(value.map(|value| (key.into(), value)));
        self
    }

    fn text(&mut self, key: impl Into<String>, from: &Element, path: &str) -> &mut Self {
        self.add(key, from.text_at(path).map(|text| Setting::Text(text.into())))
    }

    fn flag(&mut self, key: impl Into<String>, from: &Element, path: &str) -> &mut Self {
        self.add(key, from.flag_at(path).map(Setting::Bool))
    }

    fn list(&mut self, key: impl Into<String>, items: Vec<String>) -> &mut Self {
        self.add(key, Some(Setting::List(items)))
    }

    fn advanced(&mut self, from: &Element) -> &mut Self {
        for option in from.all("option").filter(is_filled) {
            self.text(
                format!("advanced_settings.{}", option.text_at("key").unwrap_or_default()),
                option,
                "value",
            );
        }
        self
    }

    fn table(&mut self) -> Table {
        self.0.drain(..).collect()
    }
}

pub fn one(key: &str, value: Setting) -> Table {
    [(key, value)].into_iter().collect()
}

/// Sorted, for lists whose order means nothing.
pub fn set(mut items: Vec<String>) -> Vec<String> {
    items.sort();
    items.dedup();
    items
}

/// From `OptionValue`s.
pub fn options<'a>(values: impl IntoIterator<Item = &'a Element>) -> Table {
    values
        .into_iter()
        .filter_map(|option| Some((option.text_at("key")?, Setting::from_any(option.get("value")?))))
        .collect()
}

/// A VM's or a cluster's option is deleted by making it empty, and vSphere may go on listing it so.
fn is_filled(option: &&Element) -> bool {
    option.text_at("value").is_some_and(|text| !text.is_empty())
}

pub fn extra_config(list: &Element) -> Table {
    options(list.children.iter().filter(is_filled))
}

/// An IPv6 address has many spellings. This is the one that states compare.
fn address(text: &str) -> String {
    text.parse::<IpAddr>().map_or_else(|_| text.into(), |address| address.to_string())
}

fn addresses(from: &Element, name: &str) -> Vec<String> {
    from.texts(name).iter().filter(|text| !text.is_empty()).map(|text| address(text)).collect()
}

pub fn services(info: &Element) -> Table {
    let mut entries = Entries::default();
    for service in info.all("service") {
        let key = service.text_at("key").unwrap_or_default();
        entries.flag(format!("{key}.running"), service, "running").text(
            format!("{key}.policy"),
            service,
            "policy",
        );
    }
    entries.table()
}

pub fn ntp(info: &Element) -> Table {
    one("servers", Setting::List(info.get("ntpConfig").map(|ntp| ntp.texts("server")).unwrap_or_default()))
}

pub fn dns(config: &Element) -> Table {
    let filled = |name| config.texts(name).into_iter().filter(|text| !text.is_empty()).collect();
    let mut entries = Entries::default();
    entries.flag("dhcp", config, "dhcp").text("host_name", config, "hostName").text(
        "domain_name",
        config,
        "domainName",
    );
    entries
        .list("servers", addresses(config, "address"))
        .list("search_domains", filled("searchDomain"))
        .table()
}

pub fn firewall(info: &Element) -> Table {
    let mut entries = Entries::default();
    entries.flag("incoming_blocked", info, "defaultPolicy.incomingBlocked");
    entries.flag("outgoing_blocked", info, "defaultPolicy.outgoingBlocked");
    let none = Element::default();
    for ruleset in info.all("ruleset") {
        let key = ruleset.text_at("key").unwrap_or_default();
        let hosts = ruleset.get("allowedHosts");
        let network = |network: &Element| {
            Some(format!("{}/{}", address(network.text_at("network")?), network.text_at("prefixLength")?))
        };
        entries
            .flag(format!("{key}.enabled"), ruleset, "enabled")
            .add(
                format!("{key}.all_ip"),
                hosts.map_or(Some(true), |hosts| hosts.flag_at("allIp")).map(Setting::Bool),
            )
            .list(format!("{key}.ip_address"), set(addresses(hosts.unwrap_or(&none), "ipAddress")))
            .list(
                format!("{key}.ip_network"),
                set(hosts.unwrap_or(&none).all("ipNetwork").filter_map(network).collect()),
            );
    }
    entries.table()
}

pub fn lockdown(mode: &Element) -> Table {
    one("mode", Setting::Text(mode.text.trim_start_matches("lockdown").to_lowercase()))
}

pub fn maintenance(flag: &Element) -> Table {
    Entries::default().add("enabled", flag.flag().map(Setting::Bool)).table()
}

/// From a host's switches or its port groups. A port group's values are those in force, inherited or not.
pub fn network(list: &Element) -> Table {
    let mut entries = Entries::default();
    for item in &list.children {
        let (name, policy) = match (item.text_at("name"), item.text_at("spec.name")) {
            (Some(name), _) => (format!("switch.{}", decode_name(name)), "spec.policy"),
            (None, name) => {
                (format!("portgroup.{}", decode_name(name.unwrap_or_default())), "computedPolicy")
            }
        };
        for (ours, theirs) in SECURITY {
            entries.flag(format!("{name}.{ours}"), item, &format!("{policy}.security.{theirs}"));
        }
    }
    entries.table()
}

/// From a distributed port group's `defaultPortConfig`. From 6.7 on, `macManagementPolicy` is the one in force.
pub fn port_security(config: &Element) -> [Option<bool>; 3] {
    SECURITY.map(|(_, field)| {
        let newer = config.flag_at(&format!("macManagementPolicy.{field}"));
        newer.or_else(|| config.flag_at(&format!("securityPolicy.{field}.value")))
    })
}

/// What each of a datacenter's port groups, given as (moid, name), is called in keys. Twins get their moid.
pub fn portgroup_labels<'a>(groups: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> Vec<String> {
    let mut uses = HashMap::<&str, usize>::new();
    groups.clone().for_each(|(_, name)| *uses.entry(name).or_default() += 1);
    groups
        .map(|(moid, name)| if uses[name] > 1 { format!("{name} ({moid})") } else { name.to_owned() })
        .collect()
}

/// From each port group's moid, name and [`port_security`].
pub fn portgroups(groups: &[(&str, &str, [Option<bool>; 3])]) -> Table {
    let labels = portgroup_labels(groups.iter().map(|(moid, name, _)| (*moid, *name)));
    let mut entries = Entries::default();
    for (label, (_, _, security)) in labels.iter().zip(groups) {
        for ((field, _), value) in SECURITY.iter().zip(security) {
            entries.add(format!("{label}.{field}"), value.map(Setting::Bool));
        }
    }
    entries.table()
}

pub fn drs(cluster: &Element) -> Table {
    let Some(drs) = cluster.get("drsConfig") else { return Table::default() };
    // The vSphere client shows 6 minus the API's number.
    let rate =
        drs.text_at("vmotionRate").and_then(|rate| rate.parse::<i32>().ok()).map(|rate| 6 - i64::from(rate));
    let mut entries = Entries::default();
    entries.flag("enabled", drs, "enabled").flag(
        "enable_vm_behavior_overrides",
        drs,
        "enableVmBehaviorOverrides",
    );
    entries.text("default_vm_behavior", drs, "defaultVmBehavior").add("vmotion_rate", rate.map(Setting::Int));
    entries.advanced(drs).table()
}

pub fn ha(cluster: &Element) -> Table {
    let Some(ha) = cluster.get("dasConfig") else { return Table::default() };
    let mut entries = Entries::default();
    entries.flag("enabled", ha, "enabled").flag("admission_control_enabled", ha, "admissionControlEnabled");
    entries.text("host_monitoring", ha, "hostMonitoring").text("vm_monitoring", ha, "vmMonitoring");
    entries.text("isolation_response", ha, "defaultVmSettings.isolationResponse");
    entries.text("restart_priority", ha, "defaultVmSettings.restartPriority").advanced(ha).table()
}

pub fn power(state: &Element) -> Table {
    one("state", Setting::Text(state.text.to_string()))
}

/// (key, text) from a `customValue`, or with `field` as "name", from the definitions.
pub fn custom_pairs(list: Option<&Element>, field: &str) -> Vec<(String, String)> {
    let pair = |item: &Element| Some((item.text_at("key")?.to_owned(), item.text_at(field)?.to_owned()));
    list.iter().flat_map(|list| &list.children).filter_map(pair).collect()
}

/// vSphere clears an attribute by setting it to nothing, so an empty one is left out.
pub fn attributes(values: &[(String, String)], names: &HashMap<String, String>) -> Table {
    let values = values.iter().filter(|(_, value)| !value.is_empty());
    values.filter_map(|(key, value)| Some((names.get(key)?, Setting::Text(value.clone())))).collect()
}

pub fn property(path: &Path, value: Option<&Element>) -> Table {
    one("", Setting::Other(path.select(value).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vm_key_that_is_listed_with_no_text_is_not_set() {
        let option =
            |key, text| Element::node("option", [Element::leaf("key", key), Element::leaf("value", text)]);
        let list = Element::node("val", [option("gone", ""), option("kept", "1")]);
        assert_eq!(extra_config(&list).keys().collect::<Vec<_>>(), ["kept"]);
    }
}
