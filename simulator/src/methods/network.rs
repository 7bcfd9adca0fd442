//! DNS and the firewall.

use std::net::IpAddr;

use super::{Call, done, item, put_item};
use crate::model::{Fault, Outcome, Value, data};
use crate::world::World;

const RULESETS: &str = "config.firewall.ruleset";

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
    let text =
        format!("Invalid operation requested: Can not {action} this ruleset, it is owned by system service.");
    Err(Fault::new(data!("PlatformConfigFault" { text: text.as_str() }), text))
}
