//! DNS, standard switches, the firewall and distributed port groups.

use std::net::IpAddr;

use super::{Call, done, inventory, item, put_item};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const SWITCHES: &str = "config.network.vswitch";
const GROUPS: &str = "config.network.portgroup";
const RULESETS: &str = "config.firewall.ruleset";
const SECURITY_FLAGS: [&str; 3] = ["allowPromiscuous", "macChanges", "forgedTransmits"];

fn are_addresses(list: &Value) -> bool {
    list.items().iter().all(|address| address.text().parse::<IpAddr>().is_ok())
}

pub fn set_dns(world: &mut World, call: &Call) -> Outcome {
    if !are_addresses(call.arg("config.address")) {
        return Err(Fault::invalid_argument("config.address"));
    }
    if call.arg("config.hostName").text().is_empty() && !call.arg("config.dhcp").is_true() {
        return Err(Fault::invalid_argument("config.hostName"));
    }
    world.set(&call.this, "config.network.dnsConfig", call.arg("config"));
    done()
}

/// The specification replaces the old one: a switch given no `bridge` loses its uplinks.
pub fn set_switch(world: &mut World, call: &Call) -> Outcome {
    let old = item(world, &call.this, SWITCHES, "name", call.arg("vswitchName").text())?;
    let spec = call.arg("spec");
    let spec = spec.with("policy", old.get("spec.policy").merged(spec.get("policy")));
    let uplinks = spec.get("bridge.nicDevice").items().iter();
    let switch = old
        .with("pnic", Value::list(uplinks.map(|nic| format!("key-vim.host.PhysicalNic-{}", nic.text()))))
        .with("mtu", spec.get("mtu").or(old.get("mtu")))
        .with("spec", &spec);
    put_item(world, &call.this, SWITCHES, "name", switch)?;
    inherit(world, &call.this)
}

/// The specification replaces the old one: what it leaves unset is inherited from the switch.
pub fn set_port_group(world: &mut World, call: &Call) -> Outcome {
    let group = item(world, &call.this, GROUPS, "spec.name", call.arg("pgName").text())?;
    let spec = call.arg("portgrp");
    item(world, &call.this, SWITCHES, "name", spec.get("vswitchName").text())?;
    if !(Some(0)..=Some(4095)).contains(&spec.get("vlanId").number()) {
        return Err(Fault::invalid_argument("portgrp.vlanId"));
    }
    let namesake = world.get(&call.this, GROUPS).find("spec.name", spec.get("name").text());
    if namesake.is_some_and(|other| *other != group) {
        return Err(Fault::new(data!("AlreadyExists" { name: spec.get("name") }), "The name is taken."));
    }
    put_item(world, &call.this, GROUPS, "key", group.with("spec", spec))?;
    inherit(world, &call.this)
}

fn inherit(world: &mut World, host: &Ref) -> Outcome {
    let groups = world.get(host, GROUPS).items().iter().map(|group| {
        let switch = world.get(host, SWITCHES).find("name", group.get("spec.vswitchName").text());
        let inherited = switch.map_or(Value::unset(), |switch| switch.get("spec.policy"));
        group.with("computedPolicy", inherited.merged(group.get("spec.policy")))
    });
    world.set(host, GROUPS, Value::list(groups));
    done()
}

pub fn enable(world: &mut World, call: &Call, enabled: bool) -> Outcome {
    let ruleset = item(world, &call.this, RULESETS, "key", call.arg("id").text())?;
    put_item(world, &call.this, RULESETS, "key", ruleset.with("enabled", enabled))
}

pub fn set_allowed_hosts(world: &mut World, call: &Call) -> Outcome {
    let ruleset = item(world, &call.this, RULESETS, "key", call.arg("id").text())?;
    let allowed = call.arg("spec.allowedHosts");
    let is_network = |it: &Value| {
        format!("{}/{}", it.get("network").text(), it.get("prefixLength").text())
            .parse::<ipnet::IpNet>()
            .is_ok()
    };
    if !are_addresses(allowed.get("ipAddress")) || !allowed.get("ipNetwork").items().iter().all(is_network) {
        return Err(Fault::invalid_argument("spec.allowedHosts"));
    }
    put_item(world, &call.this, RULESETS, "key", ruleset.with("allowedHosts", allowed))
}

pub fn reconfigure_distributed(world: &mut World, call: &Call) -> Outcome {
    let (spec, mut config) = (call.arg("spec"), world.get(&call.this, "config").clone());
    let version = config.get("configVersion").clone();
    if !version.is_set() || *spec.get("configVersion") != version {
        return Err(Fault::plain("ConcurrentAccess", "Another operation has changed the port group."));
    }
    let setting = spec.get("defaultPortConfig");
    if setting.is_set() {
        if setting.type_name() != "VMwareDVSPortSetting" {
            return Err(Fault::invalid_argument("spec.defaultPortConfig"));
        }
        let switch = config.get("distributedVirtualSwitch").reference();
        let defaults = switch.map_or(Value::unset(), |switch| world.get(switch, "config.defaultPortConfig"));
        config = config
            .with("defaultPortConfig", port_setting(config.get("defaultPortConfig"), setting, defaults));
    }
    for field in ["numPorts", "description", "policy", "autoExpand"] {
        config = config.with(field, config.get(field).merged(spec.get(field)));
    }
    if spec.get("name").is_set() {
        inventory::set_name(world, &call.this, spec.get("name").text())?;
        config = config.with("name", world.get(&call.this, "name"));
    }
    world.set(&call.this, "config", config.with("configVersion", version.number().unwrap_or(0) + 1));
    done()
}

/// Applies `patch`, keeping the two copies of the security flags equal. `macManagementPolicy` wins
/// where both are given, and a policy marked `inherited` takes the switch's value whatever it holds.
fn port_setting(old: &Value, patch: &Value, switch: &Value) -> Value {
    let mut new = old.merged(patch);
    let (mac, security) = (patch.get("macManagementPolicy"), patch.get("securityPolicy"));
    let inherits = mac.or(security).get("inherited");
    if !inherits.is_set() {
        return new;
    }
    for flag in SECURITY_FLAGS {
        let inherited = inherits.is_true() || !mac.is_set() && security.get(flag).get("inherited").is_true();
        let given = if mac.is_set() { mac.get(flag) } else { security.get(flag).get("value") };
        let of = |setting: &Value| setting.get("macManagementPolicy").get(flag).clone();
        let value = if inherited { of(switch) } else { given.or(&of(old)).clone() };
        new = new
            .with(
                &format!("securityPolicy.{flag}"),
                data!("BoolPolicy" { inherited: inherited, value: &value }),
            )
            .with(&format!("macManagementPolicy.{flag}"), value);
    }
    new.with("securityPolicy.inherited", inherits).with("macManagementPolicy.inherited", inherits)
}
