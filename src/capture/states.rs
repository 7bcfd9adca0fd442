//! The states for each family that vSphere gives no defaults for, and that is therefore written whole.

use serde_json::{Map, Value, json};

use super::Source;
use super::yaml::Sls;
use crate::settings::compare::is_own;
use crate::settings::read::SECURITY;
use crate::settings::secret::is_secret;
use crate::settings::{Family, Setting, Table};

/// The service and the ruleset that vSphere HA switches on and off by itself.
const HA_AGENT: [&str; 2] = ["vmware-fdm", "fdm"];
const ADVANCED: &str = "advanced_settings.";

pub fn write(sls: &mut Sls, family: &Family, source: &Source) {
    let table = source.table;
    match family {
        Family::Dns if table.get("dhcp").is_some_and(Setting::is_true) => {
            sls.leave_out("since it comes from DHCP", ["dns"]);
        }
        Family::Dns => {
            sls.state(
                "dns",
                "vmware_esxi.dns_config",
                pick(table, &["servers", "search_domains", "domain_name"]),
            );
        }
        Family::Ntp => {
            let arguments = json!({"ntp_servers": table.json("servers"), "service_restart": true});
            sls.state("time servers", "vmware_esxi.ntp_config", arguments);
        }
        Family::Services => services(sls, table),
        Family::Firewall => firewall(sls, source),
        Family::Network => network(sls, table),
        Family::Acceptance => {
            let arguments = json!({"acceptance_level": table.json("level")});
            sls.state("acceptance level", "vmware_esxi.acceptance_level", arguments);
        }
        Family::LockdownExceptions => {
            let arguments = json!({"exception_users": table.json("users")});
            sls.state("lockdown exceptions", "vmware_esxi.lockdown_mode", arguments);
        }
        Family::Lockdown => sls.state("lockdown mode", "vmware_esxi.lockdown_mode", pick(table, &["mode"])),
        Family::Drs => drs(sls, source),
        Family::Ha => ha(sls, table),
        Family::Portgroups => table.names("promiscuous").for_each(|name| {
            let function = "vmware_datacenter.portgroup_security";
            sls.state(&format!("port group {name}"), function, security(table, name, name));
        }),
        Family::ExtraConfig => {
            for (key, value) in copyable(sls, family, table.iter()) {
                let arguments = json!({"name": key, "value": value});
                sls.state(&format!("extra config {key}"), "vmware_vm.extra_config_present", arguments);
            }
        }
        _ => unreachable!("{family} is not captured so"),
    }
}

/// Those of `entries` that can be given to another object. Secrets are named in a comment instead.
pub fn copyable<'a>(
    sls: &mut Sls,
    family: &Family,
    entries: impl Iterator<Item = (&'a str, &'a Setting)>,
) -> Vec<(&'a str, Value)> {
    let (mut kept, mut secret, mut unwritable) = (Vec::new(), Vec::new(), Vec::new());
    for (key, value) in entries.filter(|(key, _)| !is_own(family, key)) {
        match value {
            Setting::Bool(_) => kept.push((key, value.to_json())),
            _ if is_secret(key) => secret.push(key),
            Setting::Text(text) if text.contains("\r\n") => unwritable.push(key),
            _ => kept.push((key, value.to_json())),
        }
    }
    sls.leave_out("since they are secret (set them from pillar)", secret);
    sls.leave_out("since a state would change their Windows line ends", unwritable);
    kept
}

fn pick(table: &Table, keys: &[&str]) -> Value {
    keys.iter().map(|key| (*key, table.json(key))).collect()
}

fn services(sls: &mut Sls, table: &Table) {
    for name in table.names("running").filter(|name| !HA_AGENT.contains(name)) {
        let runs = table.json(&format!("{name}.running")) == true;
        let function = if runs { "vmware_esxi.service_running" } else { "vmware_esxi.service_dead" };
        let arguments = json!({"name": name, "policy": table.json(&format!("{name}.policy"))});
        sls.state(&format!("service {name}"), function, arguments);
    }
}

fn firewall(sls: &mut Sls, source: &Source) {
    let ruleset = |name: &&str| {
        let value = |field| source.table.json(&format!("{name}.{field}"));
        let is_used = |field: &&str| {
            let key = format!("{name}.{field}");
            let mut lists = source.peers.iter().chain([&source.table]).filter_map(|table| table.get(&key));
            value("all_ip") != true || lists.any(|list| !list.items().is_empty())
        };
        let fields = ["all_ip"].into_iter().chain(["ip_address", "ip_network"].into_iter().filter(is_used));
        let hosts: Value = fields.map(|field| (field, value(field))).collect();
        json!({"name": name, "enabled": value("enabled"), "allowed_hosts": hosts})
    };
    let names = source.table.names("enabled").filter(|name| !HA_AGENT.contains(name));
    let (common, rare): (Vec<_>, Vec<_>) =
        names.partition(|name| source.is_everywhere(&format!("{name}.enabled")));
    let apart = rare.into_iter().map(|name| (format!("firewall {name}"), vec![name]));
    for (id, names) in [("firewall".into(), common)].into_iter().chain(apart) {
        let config: Vec<_> = names.iter().map(ruleset).collect();
        sls.state(
            &id,
            "vmware_esxi.firewall_configs",
            json!({"config": (!config.is_empty()).then_some(config)}),
        );
    }
}

/// Switches come first, so that port groups which inherit from them go on doing so.
fn network(sls: &mut Sls, table: &Table) {
    let mut clashes = Vec::new();
    for (kind, other, noun) in [("switch", "portgroup", "switch"), ("portgroup", "switch", "port group")] {
        for label in table.names("promiscuous") {
            let Some(name) = label.strip_prefix(&format!("{kind}.")) else { continue };
            let (own, twin) =
                (security(table, label, name), security(table, &format!("{other}.{name}"), name));
            if twin["promiscuous"].is_null() || twin == own {
                sls.state(&format!("{noun} {name}"), "vmware_esxi.network_security", own);
            } else {
                clashes.push(label);
            }
        }
    }
    sls.leave_out("since a state cannot tell a switch from a port group of the same name", clashes);
}

fn security(table: &Table, label: &str, name: &str) -> Value {
    let literal: String =
        name.chars().map(|c| if "*?[".contains(c) { format!("[{c}]") } else { c.into() }).collect();
    let values = SECURITY.map(|(field, _)| (field, table.json(&format!("{label}.{field}"))));
    [("name", literal.into())].into_iter().chain(values).collect()
}

fn drs(sls: &mut Sls, source: &Source) {
    // Empty text removes an option, which brings back a peer that has one more.
    let absent = Setting::Text(String::new());
    let theirs = source.peers.iter().flat_map(|peer| peer.keys()).map(|key| (key, &absent));
    let entries: Table = source.table.iter().chain(theirs).map(|(key, value)| (key, value.clone())).collect();
    let entries = entries.iter().filter_map(|(key, value)| Some((key.strip_prefix(ADVANCED)?, value)));
    let advanced: Map<_, _> = copyable(sls, &Family::Drs, entries)
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect();
    let mut arguments = pick(source.table, &["enabled", "default_vm_behavior", "vmotion_rate"]);
    arguments["advanced_settings"] = json!((!advanced.is_empty()).then_some(advanced));
    sls.state("drs", "vmware_cluster.drs_configured", arguments);
}

fn ha(sls: &mut Sls, table: &Table) {
    let (advanced, own): (Vec<_>, Vec<_>) = table.keys().partition(|key| key.starts_with(ADVANCED));
    sls.state("ha", "vmware_cluster.ha_configured", pick(table, &own));
    sls.leave_out("since no state sets them", advanced.iter().map(|key| format!("ha.{key}")));
}
