//! The gateway and the routes of a host's default stack.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use super::{Call, done};
use crate::estate::adapters::{self, ON_LINK};
use crate::model::{Fault, Outcome, Value};
use crate::world::World;

const NETWORK: &str = "config.network";

/// The configuration replaces the old one: one that names no gateway removes it.
pub fn set_gateway(world: &mut World, call: &Call) -> Outcome {
    let (network, gateway) = (world.get(&call.this, NETWORK), call.arg("config.defaultGateway").text());
    if !gateway.is_empty() {
        gateway.parse::<Ipv4Addr>().map_err(|_| Fault::invalid_argument("config.defaultGateway"))?;
        check_reachable(network, gateway)?;
    }
    let network = adapters::with_routes(&network.with("ipRouteConfig", call.arg("config")));
    world.set(&call.this, NETWORK, network);
    done()
}

pub fn change(world: &mut World, call: &Call) -> Outcome {
    let mut network = world.get(&call.this, NETWORK).clone();
    for list in ["ipRoute", "ipv6Route"] {
        for operation in call.arg("config").get(list).items() {
            network = changed(&network, list, operation)?;
        }
    }
    world.set(&call.this, NETWORK, adapters::with_routes(&network));
    done()
}

fn changed(network: &Value, list: &str, operation: &Value) -> Outcome {
    let route = operation.get("route");
    let invalid = |field: &str| Fault::invalid_argument(&format!("config.{list}.{field}"));
    let to = destination(route).filter(|to| to.trunc() == *to && to.addr().is_ipv4() == (list == "ipRoute"));
    let to = to.ok_or_else(|| invalid("route.network"))?;
    let gateway = route.get("gateway").text();
    gateway.parse::<IpAddr>().map_err(|_| invalid("route.gateway"))?;
    let path = format!("routeTableInfo.{list}");
    let (same, mut all): (Vec<_>, Vec<_>) =
        network.get(&path).items().iter().partition(|it| destination(it) == Some(to));
    let existing = same.first().map(|it| it.get("gateway").text());
    let kept = match (operation.get("changeOperation").text(), existing) {
        ("add", Some(_)) => return Err(Fault::platform(format!("A route to {to} exists already."))),
        (_, Some(ON_LINK)) => return Err(Fault::platform(format!("An adapter is on {to}."))),
        ("add", None) | ("edit", Some(_)) => Some(route),
        ("remove", Some(old)) if old == gateway => None,
        ("edit" | "remove", _) => {
            return Err(Fault::platform(format!("There is no route to {to} through {gateway}.")));
        }
        _ => return Err(invalid("changeOperation")),
    };
    if kept.is_some() && to.addr().is_ipv4() {
        check_reachable(network, gateway)?;
    }
    all.extend(kept);
    let network = network.with(&path, Value::list(all));
    let is_default = to.prefix_len() == 0 && to.addr().is_ipv4();
    Ok(if is_default { network.with("ipRouteConfig.defaultGateway", kept.map(|_| gateway)) } else { network })
}

fn destination(route: &Value) -> Option<IpNet> {
    format!("{}/{}", route.get("network").text(), route.get("prefixLength").text()).parse().ok()
}

fn check_reachable(network: &Value, gateway: &str) -> Outcome<()> {
    let refusal =
        || Fault::platform(format!("Network unreachable: no adapter is on the network of {gateway}."));
    adapters::device_towards(network, gateway).map(drop).ok_or_else(refusal)
}
