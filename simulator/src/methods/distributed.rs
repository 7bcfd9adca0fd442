//! Distributed switches and their port groups.

use super::{Call, done, inventory, monitoring, one_of, ports, switches};
use crate::estate::distributed;
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

pub fn create_switch(world: &mut World, call: &Call) -> Outcome {
    inventory::check_holds(world, &call.this, "DistributedVirtualSwitch")?;
    let spec = call.arg("spec.configSpec");
    let name = inventory::free_name(world, &call.this, spec.get("name").text())?;
    switches::check_mtu(spec.get("maxMtu"), "spec.maxMtu")?;
    monitoring::check(call, spec)?;
    let members = members(world, Value::unset(), spec)?;
    let switch = distributed::add_switch(world, &call.this, &name);
    configure_switch(world, &switch, spec, members);
    Ok(switch.into())
}

pub fn reconfigure_switch(world: &mut World, call: &Call) -> Outcome {
    let spec = call.arg("spec");
    let version = next_version(world, &call.this, spec)?;
    switches::check_mtu(spec.get("maxMtu"), "spec.maxMtu")?;
    monitoring::check(call, spec)?;
    let config = world.get(&call.this, "config");
    ports::check(
        spec.get("defaultPortConfig"),
        spec.get("uplinkPortPolicy").or(config.get("uplinkPortPolicy")),
    )?;
    let (members, sessions) = (members(world, config, spec)?, monitoring::sessions(config, spec)?);
    if spec.get("name").is_set() {
        inventory::set_name(world, &call.this, spec.get("name").text())?;
    }
    configure_switch(world, &call.this, spec, members);
    world.set(&call.this, "config.vspanSession", sessions);
    world.set(&call.this, "config.configVersion", version);
    done()
}

fn configure_switch(world: &mut World, switch: &Ref, spec: &Value, members: Value) {
    let mut config = world.get(switch, "config").clone();
    for field in [
        "maxMtu",
        "description",
        "contact",
        "linkDiscoveryProtocolConfig",
        "ipfixConfig",
        "switchIpAddress",
        "uplinkPortPolicy",
    ] {
        config = config.with(field, config.get(field).merged(spec.get(field)));
    }
    if config.get("ipfixConfig").is_set() && config.get("ipfixConfig.collectorIpAddress").text().is_empty() {
        config = config.with("ipfixConfig.collectorIpAddress", Value::default());
    }
    if spec.get("defaultPortConfig").is_set() {
        let old = config.get("defaultPortConfig");
        let defaults = ports::changed(old, spec.get("defaultPortConfig"), Value::unset());
        for group in world.get(switch, "portgroup").clone().references() {
            let setting = ports::refreshed(world.get(group, "config.defaultPortConfig"), &defaults);
            world.set(group, "config.defaultPortConfig", setting);
        }
        config = config.with("defaultPortConfig", defaults);
    }
    world.set(switch, "config", config);
    distributed::set_members(world, switch, members);
}

/// The members that a switch with this `config` has once `spec` is applied.
fn members(world: &World, config: &Value, spec: &Value) -> Outcome {
    let mut members = config.get("host").clone();
    for change in spec.get("host").items() {
        let host = change.get("host").reference().filter(|host| host.is_a("HostSystem"));
        let host = world.resolve(host.ok_or_else(|| Fault::invalid_argument("spec.host.host"))?)?;
        let mut others = distributed::other_members(&members, &host);
        match (change.get("operation").text(), others.len() < members.items().len()) {
            ("add", true) => return Err(Fault::already_exists(world.get(&host, "name").text())),
            ("edit" | "remove", false) => return Err(Fault::not_found(&host.id)),
            ("remove", true) => {}
            ("add" | "edit", _) => {
                let none = data!("DistributedVirtualSwitchHostMemberPnicBacking" {});
                let backing = change.get("backing").or(&none);
                let nics =
                    Value::list(backing.get("pnicSpec").items().iter().map(|nic| nic.get("pnicDevice")));
                let is_own = |other: &Value| {
                    other.get("dvsUuid").is_set() && other.get("dvsUuid") == config.get("uuid")
                };
                switches::check_uplinks(world.get(&host, "config.network"), &nics, is_own)?;
                others.push(distributed::member(&host, backing));
            }
            _ => return Err(Fault::invalid_argument("spec.host.operation")),
        }
        members = Value::list(others);
    }
    Ok(members)
}

/// The version that follows the present one, which a specification must name.
fn next_version(world: &World, object: &Ref, spec: &Value) -> Outcome<i64> {
    let version = world.get(object, "config.configVersion");
    if !version.is_set() || spec.get("configVersion") != version {
        return Err(Fault::plain("ConcurrentAccess", "Another operation has changed the object."));
    }
    Ok(version.number().unwrap_or(0) + 1)
}

pub fn add_port_groups(world: &mut World, call: &Call) -> Outcome {
    call.arg("spec").items().iter().try_for_each(|spec| add_port_group(world, call, spec).map(drop))?;
    done()
}

pub fn add_port_group(world: &mut World, call: &Call, spec: &Value) -> Outcome {
    let name = inventory::stored_name(spec.get("name").text())?;
    check_free(world, &call.this, &name)?;
    one_of(&Call { args: spec.clone(), ..call.clone() }, "type", &["earlyBinding", "ephemeral"])?;
    ports::check(spec.get("defaultPortConfig"), world.get(&call.this, "config.uplinkPortPolicy"))?;
    let group = distributed::add_port_group(world, &call.this, &name, false);
    configure_port_group(world, &group, spec);
    Ok(group.into())
}

/// Refuses a port group of NSX or of uplinks, and one that a machine or a VMkernel adapter is on.
pub fn check_removable(world: &World, group: &Ref) -> Outcome<()> {
    if world.get(group, "config.backingType").text() == "nsx" {
        return Err(Fault::not_supported());
    }
    let has_adapter = |host| {
        world
            .get(host, "config.network.vnic")
            .find("spec.distributedVirtualPort.portgroupKey", &group.id)
            .is_some()
    };
    let in_use = world.get(group, "config.uplink").is_true()
        || !world.read(group, "vm")?.items().is_empty()
        || world.all("HostSystem").any(has_adapter);
    if in_use { Err(Fault::in_use(world.get(group, "name").text())) } else { Ok(()) }
}

/// A port group's name is unique only on its switch.
pub fn check_free(world: &World, switch: &Ref, name: &str) -> Outcome<()> {
    let mut groups = world.get(switch, "portgroup").references();
    let namesake = groups.find(|group| world.get(group, "name").text() == name);
    namesake.map_or(Ok(()), |other| Err(inventory::duplicate(name, other)))
}

pub fn reconfigure_port_group(world: &mut World, call: &Call) -> Outcome {
    let spec = call.arg("spec");
    if world.get(&call.this, "config.backingType").text() == "nsx" {
        return Err(Fault::not_supported());
    }
    let version = next_version(world, &call.this, spec)?;
    let switch = world.link(&call.this, "config.distributedVirtualSwitch");
    ports::check(
        spec.get("defaultPortConfig"),
        switch.map_or(Value::unset(), |it| world.get(it, "config.uplinkPortPolicy")),
    )?;
    if spec.get("name").is_set() {
        inventory::set_name(world, &call.this, spec.get("name").text())?;
    }
    configure_port_group(world, &call.this, spec);
    world.set(&call.this, "config.configVersion", version);
    done()
}

fn configure_port_group(world: &mut World, group: &Ref, spec: &Value) {
    let mut config = world.get(group, "config").clone();
    let switch = config.get("distributedVirtualSwitch").reference();
    let defaults = switch.map_or(Value::unset(), |switch| world.get(switch, "config.defaultPortConfig"));
    let setting = ports::changed(config.get("defaultPortConfig"), spec.get("defaultPortConfig"), defaults);
    for field in ["numPorts", "description", "type", "policy", "autoExpand"] {
        config = config.with(field, config.get(field).merged(spec.get(field)));
    }
    world.set(group, "config", config.with("defaultPortConfig", setting));
}
