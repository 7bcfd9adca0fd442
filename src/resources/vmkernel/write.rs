//! The calls that add, change and remove a VMkernel adapter.

use std::net::IpAddr;

use ipnet::Ipv4Net;

use super::*;
use crate::resources::references::name_of;
use crate::vsphere::Properties;

pub(super) fn calls(change: &Change, now: &Now) -> Result<Vec<Call>, Refusal> {
    let name = change.item.as_str();
    let device = || Element::leaf("device", name);
    let held = now.context.list(VMKERNEL).iter().find(|adapter| adapter.text_at("device") == Some(name));
    let danger = held.and_then(|held| danger(name, held, now));
    if change.action() == Action::Delete {
        return Ok(vec![Call::new("RemoveVirtualNic", [device()]).dangerous(danger)]);
    }
    if held.is_none() && change.action() != Action::Create {
        let reason = format!("'{name}' is not a VMkernel adapter of this host; {}", input::hint(name, now.table.names("present")));
        return Err(Refusal::new(reason).until_changed([change.item_path()]));
    }
    let stack = stack(change, held, now)?;
    let mut spec = Element::node("nic", ip(change, now)?);
    let place = (held.is_none() || change.edits_any(&["port_group_name", DISTRIBUTED])).then(|| place(change, now)).transpose()?;
    spec.children.extend(place);
    spec.children.extend(change.new_value("mtu").map(|mtu| Element::leaf("mtu", mtu)));
    spec.children.extend(held.is_none().then(|| Element::leaf("netStackInstanceKey", &stack)));
    spec.children.extend(route(change, held, now)?);
    let mut calls = Vec::new();
    if held.is_none() {
        check_name(name, now)?;
        let group = spec.take("portgroup").unwrap_or(Element::leaf("portgroup", ""));
        calls.push(Call::new("AddVirtualNic", [group, spec]));
    } else if !spec.children.is_empty() {
        calls.push(Call::new("UpdateVirtualNic", [device(), spec]).dangerous(danger.clone()));
    }
    for (ours, theirs) in SERVICES {
        let Some(is_on) = change.new_value(ours).map(Setting::is_true) else { continue };
        if stack != DEFAULT_STACK && is_on != (stack == theirs) {
            let stack = stack_name(&stack);
            return Err(Refusal::new(format!("{ours}: the {stack} stack decides what {name} carries; leave this out, or use the default stack")));
        }
        if stack == DEFAULT_STACK && (is_on || held.is_some()) {
            let manager = now.context.get(SERVICE_MANAGER).and_then(Element::reference);
            let manager = manager.ok_or_else(|| Refusal::new("this host does not let the services of its adapters be set"))?;
            let method = if is_on { "SelectVnicForNicType" } else { "DeselectVnicForNicType" };
            let danger = danger.clone().filter(|_| !is_on && [MANAGEMENT, VSAN].contains(&ours));
            calls.push(Call::new(method, [Element::leaf("nicType", theirs), device()]).on(&manager).dangerous(danger));
        }
    }
    Ok(calls)
}

/// What depends on the adapter. Where the host names none for management, any counts.
fn danger(name: &str, held: &Element, now: &Now) -> Option<String> {
    let manages = |device: &str| services(now.table, device).contains(&"management");
    if manages(name) || !now.table.names("present").any(manages) {
        return Some(format!("{name} carries the management network, so this could cut vCenter off from the host"));
    }
    let (carried, adapters) = (services(now.table, name), now.context.list(VMKERNEL));
    let is_next_to = |adapter: &Element, server: &str| {
        server.parse::<IpAddr>().is_ok_and(|address| addresses::subnets(adapter).iter().any(|subnet| subnet.contains(&address)))
    };
    // A server that is named or routed may be behind any adapter that has no other use.
    let may_reach = |server: &&str| {
        is_next_to(held, server) || (carried.is_empty() && !adapters.iter().any(|adapter| is_next_to(adapter, server)))
    };
    let servers = addresses::storage_servers(now);
    let used_for = carried.iter().copied().find(|service| is_storage(service)).or(servers.into_iter().find(may_reach))?;
    Some(format!("{name} may carry storage ({used_for}), so this could take it from running VMs"))
}

/// vSphere takes no name for a new adapter.
fn check_name(name: &str, now: &Now) -> Result<(), Refusal> {
    let next = addresses::next_device(now);
    if name == next {
        return Ok(());
    }
    let number: u8 = name.strip_prefix("vmk").and_then(|number| number.parse().ok()).unwrap_or(0);
    let gaps = (0..number).map(|number| format!("vmk{number}")).filter(|device| now.table.get(&format!("{device}.present")).is_none());
    let reason = format!("the host gives a new adapter the lowest free name, which is {next}; use that, or add it first");
    Err(Refusal::new(reason).until_changed(gaps.map(|device| format!("vmkernel_adapters.{device}"))))
}

/// vSphere's key for the stack that the adapter is to be on.
fn stack(change: &Change, held: Option<&Element>, now: &Now) -> Result<String, Refusal> {
    let asked = change.new_value(STACK).map(Setting::to_string);
    if let Some(held) = held {
        let key = held.text_at("spec.netStackInstanceKey").unwrap_or(DEFAULT_STACK);
        if asked.is_some_and(|asked| asked != stack_name(key)) {
            let (name, stack) = (&change.item, stack_name(key));
            return Err(Refusal::new(format!("{name} is on the {stack} stack, and cannot move; remove it with vmkernel_adapter_absent first")));
        }
        return Ok(key.into());
    }
    let Some(asked) = asked else { return Ok(DEFAULT_STACK.into()) };
    // The host makes the stacks for vMotion and provisioning when they are first used.
    let own = now.context.list(STACKS).iter().filter_map(|stack| stack.text_at("key"));
    let keys: indexmap::IndexSet<_> = STACK_NAMES[..3].iter().map(|(_, key)| *key).chain(own).collect();
    keys.iter().find(|key| stack_name(key) == asked).map(ToString::to_string).ok_or_else(|| {
        let hint = input::hint(&asked, keys.iter().map(|key| stack_name(key)));
        Refusal::new(format!("{STACK}: '{asked}' is not a TCP/IP stack of this host; {hint}"))
    })
}

fn uses_dhcp(change: &Change, now: &Now) -> bool {
    change.after("network_type", now.table).is_some_and(|kind| kind.to_string() == "dhcp")
}

/// The static address and prefix that the adapter is to have.
fn interface(change: &Change, now: &Now) -> Result<Ipv4Net, Refusal> {
    let (Some(address), Some(mask)) = (change.after(ADDRESS, now.table), change.after(MASK, now.table)) else {
        return Err(Refusal::new(format!("{} needs `{ADDRESS}` and `{MASK}`, or `network_type: dhcp`", change.item)));
    };
    let address = addresses::ipv4(ADDRESS, &address.to_string())?;
    let interface = Ipv4Net::with_netmask(address, addresses::ipv4(MASK, &mask.to_string())?)
        .map_err(|_| Refusal::new(format!("{MASK}: {mask} is not a mask such as 255.255.255.0")))?;
    if interface.prefix_len() < 31 && [interface.network(), interface.broadcast()].contains(&address) {
        let subnet = interface.trunc();
        return Err(Refusal::new(format!("{ADDRESS}: {address} is the first or last address of {subnet}; give one between them")));
    }
    Ok(interface)
}

fn ip(change: &Change, now: &Now) -> Result<Option<Element>, Refusal> {
    if !change.edits_any(&["present", "network_type", ADDRESS, MASK]) {
        return Ok(None);
    }
    if uses_dhcp(change, now) {
        if change.new_value(ADDRESS).or(change.new_value(MASK)).is_some() {
            return Err(Refusal::new(format!("{} takes its address from DHCP; add `network_type: static`", change.item)));
        }
        return Ok(Some(Element::node("ip", [Element::leaf("dhcp", true)])));
    }
    let interface = interface(change, now)?;
    if change.edits_any(&[ADDRESS]) {
        check_free(interface, &change.item, now)?;
    }
    let parts = [Element::leaf("ipAddress", interface.addr()), Element::leaf("subnetMask", interface.netmask())];
    Ok(Some(Element::node("ip", [Element::leaf("dhcp", false)].into_iter().chain(parts))))
}

fn check_free(interface: Ipv4Net, name: &str, now: &Now) -> Result<(), Refusal> {
    let address = interface.addr();
    let holder = |adapters: &[Element]| {
        let holder = adapters.iter().find(|adapter| addresses::interface(adapter).is_some_and(|it| it.addr() == address))?;
        holder.text_at("device").map(String::from)
    };
    let taken = |by: String| Refusal::new(format!("{ADDRESS}: {address} is taken by {by}; give a free address of {}", interface.trunc()));
    if let Some(device) = holder(now.context.list(VMKERNEL)).filter(|device| device != name) {
        return Err(taken(device.clone()).until_changed([format!("vmkernel_adapters.{device}")]));
    }
    let mut others = now.context.each(NEIGHBOURS).iter().filter(|host| host.object != *now.object);
    let on = |host: &Properties| Some(format!("{} of {}", holder(&host.values.get(VMKERNEL)?.children)?, name_of(host)));
    others.find_map(on).map_or(Ok(()), |by| Err(taken(by)))
}

fn route(change: &Change, held: Option<&Element>, now: &Now) -> Result<Option<Element>, Refusal> {
    const ORDER: &[&str] = &["defaultGateway", "gatewayDevice", "ipV6DefaultGateway", "ipV6GatewayDevice"];
    let asked = change.new_value(GATEWAY).map(Setting::to_string);
    let Some(gateway) = asked.filter(|gateway| held.is_some() || !gateway.is_empty()) else { return Ok(None) };
    let config = held.and_then(|held| held.get("spec.ipRouteSpec.ipRouteConfig"));
    let mut config = config.cloned().unwrap_or(Element::node("ipRouteConfig", []));
    config.take("defaultGateway");
    if !gateway.is_empty() {
        let gateway = addresses::ipv4(GATEWAY, &gateway)?;
        let subnet = (!uses_dhcp(change, now)).then(|| interface(change, now)).transpose()?;
        if let Some(subnet) = subnet.filter(|subnet| !subnet.contains(&gateway)) {
            return Err(Refusal::new(format!("{GATEWAY}: {gateway} is not on the adapter's subnet; give an address in {}", subnet.trunc())));
        }
        config.set("defaultGateway", ORDER, gateway);
    }
    Ok(Some(Element::node("ipRouteSpec", [config])))
}

/// The spec's `portgroup` or `distributedVirtualPort`. A standard port group wins over a distributed one of its name.
fn place(change: &Change, now: &Now) -> Result<Element, Refusal> {
    let asked = |field: &str| change.asked(field).map(Setting::to_string);
    let name = change.after("port_group_name", now.table).map(Setting::to_string);
    let name = name.ok_or_else(|| Refusal::new(format!("{} does not exist yet; add `port_group_name` to say where it goes", change.item)))?;
    let (standard, distributed) = (asked("vswitch_name"), asked("dvswitch_name"));
    let may_be = |is_distributed: bool| change.asked(DISTRIBUTED).is_none_or(|asked| asked.is_true() == is_distributed);
    let mut places = Vec::new();
    for spec in now.context.list(PORTGROUPS).iter().filter_map(|group| group.get("spec")) {
        let [id, switch] = ["name", "vswitchName"].map(|name| spec.text_at(name).unwrap_or_default());
        if may_be(false) && standard.as_ref().is_none_or(|asked| *asked == decode_name(switch)) {
            places.push((decode_name(id), Element::leaf("portgroup", id)));
        }
    }
    for switch in now.context.each(DISTRIBUTED_SWITCHES) {
        let (Some(uuid), Some(own)) = (switch.values.get("uuid"), switch.values.get("portgroup")) else { continue };
        if may_be(true) && distributed.as_ref().is_none_or(|asked| *asked == name_of(switch)) {
            for group in now.context.each(DISTRIBUTED_GROUPS).iter().filter(|group| own.children.iter().any(|it| it.text == group.object.id)) {
                let port = [Element::leaf("switchUuid", &uuid.text), Element::leaf("portgroupKey", &group.object.id)];
                places.push((name_of(group), Element::node("distributedVirtualPort", port)));
            }
        }
    }
    let mut found = places.iter().filter(|(known, _)| *known == name).map(|(_, place)| place);
    let Some(place) = found.next() else {
        let owner = distributed.or(standard).map_or("this host".into(), |switch| format!("{switch} on this host"));
        let hint = input::hint(&name, places.iter().map(|(name, _)| name.as_str()));
        return Err(Refusal::new(format!("'{name}' is not a port group of {owner}; {hint}")).until_changed([format!("portgroups.{name}")]));
    };
    if place.name != "portgroup" && found.next().is_some() {
        return Err(Refusal::new(format!("several distributed switches have a port group called '{name}'; add `dvswitch_name`")));
    }
    let is_on_it = |adapter: &&Element| place.name == "portgroup" && adapter.text_at("portgroup") == Some(place.text.as_str());
    if let Some(other) = now.context.list(VMKERNEL).iter().find(is_on_it).and_then(|adapter| adapter.text_at("device")) {
        let reason = format!("{other} is on {name}, and a standard port group takes one adapter; use another port group");
        return Err(Refusal::new(reason).until_changed([format!("vmkernel_adapters.{other}")]));
    }
    Ok(place.clone())
}
