//! The default IPv4 gateway of a host's default stack.

use super::addresses::{self, gateway};
use super::vswitches::VMKERNEL;
use crate::settings::prelude::*;

pub static GATEWAY: Resource = Resource {
    name: "gateway",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("networkSystem"),
    source: Source::Properties(&[CONFIG]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshNetworkSystem")),
    layout: Layout::Fields,
    fields: &[Field::new("gateway", Type::Spelt(addresses::spell_gateway), "an IPv4 address on the subnet of one of its adapters")],
    own: &[],
    privileges: &["Host.Config.Network"],
    tasks: &["iproute", "updatenetworkconfig"],
    read: |raw| Ok(entries::one("gateway", Setting::Text(gateway(raw.value).into()))),
    context: &[Input::Property(CONFIG), Input::Property(VMKERNEL)],
    calls,
    risk: |_, _| Risk::Disruptive,
    states: States::Derived {
        present: "vmware_esxi.gateway_configured",
        absent: None,
        getter: "vmware_esxi.get_gateway",
        noun: "default gateway",
        doc: "`\"\"` is none. Replacing or removing one needs `force`.",
    },
};

const CONFIG: &str = "config.network.ipRouteConfig";

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let new = changes[0].new_value("gateway").map(Setting::to_string).unwrap_or_default();
    if !new.is_empty() {
        addresses::check_gateway(addresses::ipv4("gateway", &new)?.into(), now)?;
    }
    let mut config = now.context.get(CONFIG).cloned().unwrap_or_default().named("config");
    let danger = Some(gateway(&config))
        .filter(|old| !old.is_empty())
        .map(|old| format!("vCenter or storage may be reached through {old}, so this could cut them off from the host"));
    // The host finds the adapter from the address.
    config.take("gatewayDevice");
    config.set("defaultGateway", &[], new);
    Ok(vec![Call::new("UpdateIpRouteConfig", [config]).dangerous(danger)])
}
