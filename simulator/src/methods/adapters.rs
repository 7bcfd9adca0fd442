//! VMkernel adapters, and the services that they carry.

use super::{Call, done, iscsi, item, switches};
use crate::estate::adapters::{self, DEFAULT_STACK, SERVICES};
use crate::estate::network;
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const ADAPTERS: &str = "config.network.vnic";
const GROUPS: &str = "config.network.portgroup";

pub fn add(world: &mut World, call: &Call) -> Outcome {
    let (host, spec) = (&call.this, call.arg("nic"));
    let is_free = |index: &usize| world.get(host, ADAPTERS).find("device", &format!("vmk{index}")).is_none();
    let index =
        (0..256).find(is_free).ok_or_else(|| Fault::platform("The host has no room for an adapter."))?;
    let stack = spec.get("netStackInstanceKey").or(&DEFAULT_STACK.into()).clone();
    if world.get(host, "config.network.netStackInstance").find("key", stack.text()).is_none() {
        return Err(Fault::invalid_argument("nic.netStackInstanceKey"));
    }
    if !spec.get("ip").is_set() {
        return Err(Fault::invalid_argument("nic.ip"));
    }
    let group = call.arg("portgroup");
    if !group.text().is_empty() && spec.get("portgroup").or(group) != group {
        return Err(Fault::invalid_argument("nic.portgroup"));
    }
    let device = format!("vmk{index}");
    let blank = data!("HostVirtualNic" {
        device: device.as_str(), key: format!("key-vim.host.VirtualNic-{device}"), portgroup: "",
        spec: data!("HostVirtualNicSpec" {
            mac: network::mac(16 + index % 100, world.next_number()), mtu: 1500, tsoEnabled: true,
            netStackInstanceKey: stack,
        }),
    });
    put(world, host, &blank, &spec.with("portgroup", (!group.text().is_empty()).then_some(group)))?;
    Ok(device.into())
}

/// What the specification leaves out stays.
pub fn update(world: &mut World, call: &Call) -> Outcome {
    let old = item(world, &call.this, ADAPTERS, "device", call.arg("device").text())?;
    let stack = call.arg("nic.netStackInstanceKey");
    if stack.is_set() && stack.text() != adapters::stack_of(&old) {
        return Err(Fault::invalid_argument("nic.netStackInstanceKey"));
    }
    put(world, &call.this, &old, call.arg("nic"))
}

pub fn remove(world: &mut World, call: &Call) -> Outcome {
    let (host, device) = (&call.this, call.arg("device").text());
    item(world, host, ADAPTERS, "device", device)?;
    if iscsi::is_bound(world, host, device) {
        return Err(Fault::in_use(device));
    }
    store(world, host, world.get(host, ADAPTERS).without("device", device))
}

fn put(world: &mut World, host: &Ref, old: &Value, patch: &Value) -> Outcome {
    switches::check_mtu(patch.get("mtu"), "nic.mtu")?;
    let others = world.get(host, ADAPTERS).without("device", old.get("device").text());
    let mut spec = old.get("spec").merged(patch).with("ip", address(old, patch.get("ip"), &others)?);
    let port = patch.get("distributedVirtualPort");
    let number: usize = old.get("device").text().trim_start_matches("vmk").parse().unwrap_or_default();
    if port.is_set() {
        let is_member =
            world.get(host, "config.network.proxySwitch").find("dvsUuid", port.get("switchUuid").text());
        let group = Ref::new("DistributedVirtualPortgroup", port.get("portgroupKey").text());
        if is_member.is_none() || world.resolve(&group).is_err() || !patch.get("portgroup").text().is_empty()
        {
            return Err(Fault::invalid_argument("nic.distributedVirtualPort"));
        }
        let port = port.with("portKey", port.get("portKey").or(&world.next_number().to_string().into()));
        spec = spec.with("portgroup", Value::default()).with("distributedVirtualPort", port);
    } else if patch.get("portgroup").is_set() || !spec.get("distributedVirtualPort").is_set() {
        let name = spec.get("portgroup").text();
        world
            .get(host, GROUPS)
            .find("spec.name", name)
            .ok_or_else(|| Fault::invalid_argument("portgroup"))?;
        if others.find("portgroup", name).is_some() {
            return Err(Fault::already_exists(name));
        }
        spec = spec.with("distributedVirtualPort", Value::default());
    }
    let key = Value::from(format!("key-vim.host.PortGroup.Port-{}", 33_554_432 + number));
    let adapter = old
        .with("portgroup", spec.get("portgroup").text())
        .with("port", spec.get("portgroup").is_set().then_some(old.get("port").or(&key)))
        .with("spec", spec);
    store(world, host, world.get(host, ADAPTERS).upsert("device", adapter))
}

/// The `ip` that an adapter ends up with. DHCP leaves it the address that it has, and gives a new one no
/// lease.
fn address(adapter: &Value, wanted: &Value, others: &Value) -> Outcome {
    let old = adapter.get("spec.ip");
    if wanted.get("dhcp").is_true() {
        let own = format!("169.254.0.{}", others.items().len() + 1);
        let unleased = data!("HostIpConfig" { ipAddress: own, subnetMask: "255.255.0.0" });
        return Ok(old.or(&unleased).with("dhcp", true));
    }
    let ip = old.merged(wanted);
    if wanted.is_set() {
        let subnet = adapters::subnet(&ip).ok_or_else(|| Fault::invalid_argument("nic.ip"))?;
        if subnet.prefix_len() < 31 && [subnet.network(), subnet.broadcast()].contains(&subnet.addr()) {
            return Err(Fault::invalid_argument("nic.ip.ipAddress"));
        }
        if others.find("spec.ip.ipAddress", ip.get("ipAddress").text()).is_some() {
            return Err(Fault::platform(format!("Another adapter has the address {}.", subnet.addr())));
        }
    }
    Ok(ip)
}

/// Stores the adapters, with the ports, services and routes that follow from them.
pub fn store(world: &mut World, host: &Ref, all: Value) -> Outcome {
    let old = world.get(host, "config").clone();
    let groups = old.get("network.portgroup").items().iter().map(|group| {
        let own = all.items().iter().filter(|it| it.get("portgroup") == group.get("spec.name"));
        let own = own.map(
            |it| data!("HostPortGroupPort" { key: it.get("port"), mac: [it.get("spec.mac")], type: "host" }),
        );
        group.with(
            "port",
            Value::list(group.get("port").without("type", "host").items().iter().cloned().chain(own)),
        )
    });
    let network = old.get("network").with("portgroup", Value::list(groups)).with("vnic", &all);
    let config = old.with("network", adapters::with_routes(&network));
    world.set(
        host,
        "config",
        adapters::with_services(&config, |service, device| adapters::carries(&old, service, device)),
    );
    done()
}

pub fn service(world: &mut World, call: &Call) -> Outcome {
    find_service(world, &call.this, call.arg("nicType").text()).cloned()
}

fn find_service<'a>(world: &'a World, host: &Ref, name: &str) -> Outcome<&'a Value> {
    world
        .get(host, "config")
        .get(SERVICES)
        .find("nicType", name)
        .ok_or_else(|| Fault::invalid_argument("nicType"))
}

pub fn select(world: &mut World, call: &Call, selected: bool) -> Outcome {
    let (name, device) = (call.arg("nicType").text(), call.arg("device").text());
    let service = find_service(world, &call.this, name)?;
    let adapter = service.get("candidateVnic").find("device", device);
    if adapters::stack_of(adapter.ok_or_else(|| Fault::invalid_argument("device"))?) != DEFAULT_STACK
        && !selected
    {
        return Err(Fault::platform("An adapter on the stack of a service always carries it."));
    }
    let keeps_others = !selected || service.get("multiSelectAllowed").is_true();
    choose(world, &call.this, name, |other, was| if other == device { selected } else { was && keeps_others })
}

/// The vMotion system knows of one adapter, so selecting one deselects the others. No `device` deselects all.
pub fn select_for_vmotion(world: &mut World, call: &Call) -> Outcome {
    let device = call.arg("device");
    let candidates = find_service(world, &call.this, "vmotion")?.get("candidateVnic");
    if device.is_set() && candidates.find("device", device.text()).is_none() {
        return Err(Fault::invalid_argument("device"));
    }
    choose(world, &call.this, "vmotion", |other, _| other == device.text())
}

/// `wanted` is given each device, and whether it carries the service now.
fn choose(world: &mut World, host: &Ref, name: &str, wanted: impl Fn(&str, bool) -> bool) -> Outcome {
    let old = world.get(host, "config");
    let config = adapters::with_services(old, |service, device| {
        let was = adapters::carries(old, service, device);
        if service == name { wanted(device, was) } else { was }
    });
    world.set(host, "config", config);
    done()
}
