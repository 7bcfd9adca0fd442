//! DNS and the firewall.

use std::net::IpAddr;

use super::{Call, done, item, put_item};
use crate::estate::adapters;
use crate::model::{Fault, Outcome, Value};
use crate::world::World;

const RULESETS: &str = "config.firewall.ruleset";

fn are_addresses(list: &Value) -> bool {
    list.items().iter().all(|address| address.text().parse::<IpAddr>().is_ok())
}

pub fn set_dns(world: &mut World, call: &Call) -> Outcome {
    if !are_addresses(call.arg("config.address")) {
        return Err(Fault::invalid_argument("config.address"));
    }
    let (network, config) = (world.get(&call.this, "config.network"), call.arg("config"));
    let name = config.get("hostName").text();
    if config.get("dhcp").is_true() {
        let device = config.get("virtualNicDevice");
        let adapter = network.get("vnic").find("device", device.text());
        if device.is_set() && adapter.is_none() {
            return Err(Fault::not_found(device.text()));
        }
        if !adapter.is_some_and(|adapter| adapter.get("spec.ip.dhcp").is_true()) {
            return Err(Fault::invalid_argument("config.virtualNicDevice"));
        }
    } else if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-') {
        return Err(Fault::invalid_argument("config.hostName"));
    }
    // No DHCP server answers, so a host that asks one keeps what it has.
    let kept = network
        .get("dnsConfig")
        .or(config)
        .with("dhcp", true)
        .with("virtualNicDevice", config.get("virtualNicDevice"));
    let network = network.with("dnsConfig", if config.get("dhcp").is_true() { &kept } else { config });
    world.set(&call.this, "config.network", adapters::with_routes(&network));
    done()
}

pub fn enable(world: &mut World, call: &Call, enabled: bool) -> Outcome {
    let ruleset = item(world, &call.this, RULESETS, "key", call.arg("id").text())?;
    check_open_to_users(&ruleset, "userControllable", "enable/disable")?;
    put_item(world, &call.this, RULESETS, "key", ruleset.with("enabled", enabled))
}

pub fn set_allowed_hosts(world: &mut World, call: &Call) -> Outcome {
    let ruleset = item(world, &call.this, RULESETS, "key", call.arg("id").text())?;
    check_open_to_users(&ruleset, "ipListUserConfigurable", "change allowed ip list")?;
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

/// A host older than 8.0 U2 has neither flag, and leaves every ruleset to its users.
fn check_open_to_users(ruleset: &Value, flag: &str, action: &str) -> Outcome<()> {
    if ruleset.get(flag).text() != "false" {
        return Ok(());
    }
    Err(Fault::platform(format!(
        "Invalid operation requested: Can not {action} this ruleset, it is owned by system service."
    )))
}
