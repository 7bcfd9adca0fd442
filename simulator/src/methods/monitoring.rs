//! A distributed switch's discovery, I/O control, health checks, NetFlow and mirroring.

use std::net::IpAddr;

use super::{Call, done, one_of};
use crate::model::{Fault, Outcome, Value};
use crate::world::World;

pub fn check(call: &Call, spec: &Value) -> Outcome<()> {
    let call = &Call { args: spec.clone(), ..call.clone() };
    one_of(call, "linkDiscoveryProtocolConfig.protocol", &["cdp", "lldp"])?;
    one_of(call, "linkDiscoveryProtocolConfig.operation", &["none", "listen", "advertise", "both"])?;
    let flow = spec.get("ipfixConfig");
    let limits = [
        ("collectorPort", 0, 65535),
        ("activeFlowTimeout", 60, 3600),
        ("idleFlowTimeout", 10, 600),
        ("samplingRate", 0, 16384),
    ];
    let beyond = limits
        .iter()
        .find(|(field, least, most)| flow.get(field).number().is_some_and(|it| it < *least || it > *most));
    let collector = flow.get("collectorIpAddress").text();
    let malformed =
        (!collector.is_empty() && collector.parse::<IpAddr>().is_err()).then_some("collectorIpAddress");
    match beyond.map(|limit| limit.0).or(malformed) {
        Some(field) => Err(Fault::invalid_argument(&format!("spec.ipfixConfig.{field}"))),
        None => Ok(()),
    }
}

/// The mirroring sessions that a switch with this `config` has once `spec` is applied.
pub fn sessions(config: &Value, spec: &Value) -> Outcome {
    spec.get("vspanConfigSpec").items().iter().try_fold(config.get("vspanSession").clone(), |all, change| {
        let session = change.get("vspanSession");
        match (change.get("operation").text(), all.find("key", session.get("key").text())) {
            ("add", _) if all.find("name", session.get("name").text()).is_none() => {
                Ok(all.upsert("key", session.with("key", uuid::Uuid::new_v4().to_string())))
            }
            ("edit", Some(_)) => Ok(all.upsert("key", session.clone())),
            ("remove", Some(_)) => Ok(all.without("key", session.get("key").text())),
            _ => Err(Fault::invalid_argument("spec.vspanConfigSpec")),
        }
    })
}

pub fn set_io_control(world: &mut World, call: &Call) -> Outcome {
    set(world, call, "config.networkResourceManagementEnabled", call.arg("enable").clone())
}

/// Each check is known by its type.
pub fn set_health_checks(world: &mut World, call: &Call) -> Outcome {
    let mut all = world.get(&call.this, "config.healthCheckConfig").items().to_vec();
    for given in call.arg("healthCheckConfig").items() {
        let old = all.iter_mut().find(|it| it.type_name() == given.type_name());
        let old = old.ok_or_else(|| Fault::invalid_argument("healthCheckConfig"))?;
        *old = old.merged(given);
    }
    set(world, call, "config.healthCheckConfig", Value::list(all))
}

/// These calls name no `configVersion`, and still make the present one stale.
fn set(world: &mut World, call: &Call, path: &str, value: Value) -> Outcome {
    let version = world.get(&call.this, "config.configVersion").number().ok_or_else(Fault::not_supported)?;
    world.set(&call.this, path, value);
    world.set(&call.this, "config.configVersion", version + 1);
    done()
}
