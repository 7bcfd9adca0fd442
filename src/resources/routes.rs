//! The static routes of a host's default stack, each named for its network.

use std::net::IpAddr;

use ipnet::IpNet;

use super::addresses::{self, VCENTER};
use super::iscsi::BUS_ADAPTERS;
use super::nfs::VOLUMES;
use super::vswitches::VMKERNEL;
use crate::settings::prelude::*;

pub static ROUTES: Resource = Resource {
    name: "routes",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("networkSystem"),
    source: Source::HostLists(&[TABLE]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshNetworkSystem")),
    layout: Layout::Items,
    fields: &[Field::PRESENT.items_spelt(spell_network), Field::new("gateway", Type::Spelt(addresses::spell_ip), "the router")],
    own: &[],
    privileges: &["Host.Config.Network"],
    tasks: &["iproute", "updatenetworkconfig"],
    read,
    context: &[
        Input::Property(TABLE),
        Input::Property(VMKERNEL),
        Input::Property(VCENTER),
        Input::Property(VOLUMES),
        Input::Property(BUS_ADAPTERS),
    ],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: |change, _| if change.action() == Action::Delete { Risk::Destructive } else { Risk::Disruptive },
    states: States::Derived {
        present: "vmware_esxi.route_present",
        absent: Some("vmware_esxi.route_absent"),
        getter: "vmware_esxi.list_routes",
        noun: "static route",
        doc: "`name` is its network, such as `10.1.0.0/16`. One that covers vCenter or a storage server needs `force`.",
    },
};

const TABLE: &str = "config.network.routeTableInfo";

fn spell_network(text: &str) -> Result<String, String> {
    match text.parse::<IpNet>() {
        Err(_) => Err(format!("'{text}' is not a network such as 192.0.2.0/24")),
        Ok(network) if network.prefix_len() == 0 => Err(format!("{text} is the default route; use gateway_configured")),
        Ok(network) if network != network.trunc() => Err(format!("'{text}' has host bits set; the network is {}", network.trunc())),
        Ok(network) => Ok(network.to_string()),
    }
}

/// Its network and gateway. None for the default route, and for those that the host makes for its own adapters.
fn static_route(entry: &Element) -> Option<(IpNet, IpAddr)> {
    let network: IpNet = format!("{}/{}", entry.text_at("network")?, entry.text_at("prefixLength")?).parse().ok()?;
    let gateway: IpAddr = entry.text_at("gateway")?.parse().ok()?;
    let is_hosts_own = gateway.is_unspecified() || gateway.is_loopback() || network.addr().is_multicast();
    (network.prefix_len() > 0 && !is_hosts_own).then_some((network.trunc(), gateway))
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for (network, gateway) in raw.value.children.iter().filter_map(static_route) {
        entries.item(&network.to_string()).add("present", Some(Setting::Bool(true)));
        entries.add("gateway", Some(Setting::Text(gateway.to_string())));
    }
    Ok(entries.table())
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = &change.item;
    let network: IpNet = name.parse().map_err(|_| Refusal::new(format!("'{name}' is not a network such as 192.0.2.0/24")))?;
    let list = if network.addr().is_ipv4() { "ipRoute" } else { "ipv6Route" };
    let step = |operation: &str, route: Element| Element::node(list, [Element::leaf("changeOperation", operation), route]);
    let held = now.context.list(TABLE).iter().filter(|entry| static_route(entry).is_some_and(|(known, _)| known == network));
    let mut steps: Vec<_> = held.map(|entry| step("remove", entry.clone().named("route"))).collect();
    if change.action() != Action::Delete {
        let gateway = change.new_value("gateway").map(Setting::to_string);
        let gateway = gateway.ok_or_else(|| Refusal::new(format!("there is no route to {name} yet; add `gateway`")))?;
        let gateway = gateway.parse::<IpAddr>().ok().filter(|it| it.is_ipv4() == network.addr().is_ipv4()).ok_or_else(|| {
            Refusal::new(format!("gateway: '{gateway}' is not an address of the same IP version as {name}"))
        })?;
        if let Some(adapter) = now.context.list(VMKERNEL).iter().find(|it| addresses::is_on_default_stack(it) && addresses::subnets(it).contains(&network)) {
            let device = adapter.text_at("device").unwrap_or_default();
            return Err(Refusal::new(format!("{device} is on {name}, so it needs no route; remove this state")));
        }
        addresses::check_gateway(gateway, now)?;
        let route = [Element::leaf("network", network.addr()), Element::leaf("prefixLength", network.prefix_len())];
        steps.push(step("add", Element::node("route", route.into_iter().chain([Element::leaf("gateway", gateway)]))));
    }
    Ok(Call::new("UpdateIpRouteTableConfig", [Element::node("config", steps)]).dangerous(danger(network, now)))
}

fn danger(network: IpNet, now: &Now) -> Option<String> {
    let covers = |address: &str| address.parse::<IpAddr>().ok().map(|address| network.contains(&address));
    match now.context.get(VCENTER).and_then(|address| covers(&address.text)) {
        None => Some(format!("the host does not give vCenter's address, so a route to {network} could cut vCenter off")),
        Some(true) => Some(format!("vCenter is in {network}, so this could cut it off from the host")),
        Some(false) => {
            let server = addresses::storage_servers(now).into_iter().find(|server| covers(server) == Some(true))?;
            Some(format!("the storage server {server} is in {network}, so this could take storage from running VMs"))
        }
    }
}
