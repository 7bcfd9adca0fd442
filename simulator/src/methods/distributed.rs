//! Distributed switches and their port groups.

use super::{Call, done, inventory, one_of, switches};
use crate::estate::distributed;
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const SECURITY_FLAGS: [&str; 3] = ["allowPromiscuous", "macChanges", "forgedTransmits"];

pub fn create_switch(world: &mut World, call: &Call) -> Outcome {
    inventory::check_holds(world, &call.this, "DistributedVirtualSwitch")?;
    let spec = call.arg("spec.configSpec");
    let name = inventory::free_name(world, &call.this, spec.get("name").text())?;
    switches::check_mtu(spec.get("maxMtu"), "spec.maxMtu")?;
    let members = members(world, Value::unset(), spec)?;
    let switch = distributed::add_switch(world, &call.this, &name);
    configure_switch(world, &switch, spec, members);
    Ok(switch.into())
}

pub fn reconfigure_switch(world: &mut World, call: &Call) -> Outcome {
    let spec = call.arg("spec");
    let version = next_version(world, &call.this, spec)?;
    switches::check_mtu(spec.get("maxMtu"), "spec.maxMtu")?;
    let members = members(world, world.get(&call.this, "config"), spec)?;
    if spec.get("name").is_set() {
        inventory::set_name(world, &call.this, spec.get("name").text())?;
    }
    configure_switch(world, &call.this, spec, members);
    world.set(&call.this, "config.configVersion", version);
    done()
}

fn configure_switch(world: &mut World, switch: &Ref, spec: &Value, members: Value) {
    let mut config = world.get(switch, "config").clone();
    for field in ["maxMtu", "description", "contact", "linkDiscoveryProtocolConfig"] {
        config = config.with(field, config.get(field).merged(spec.get(field)));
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
    for spec in call.arg("spec").items() {
        let name = inventory::stored_name(spec.get("name").text())?;
        check_free(world, &call.this, &name)?;
        one_of(&Call { args: spec.clone(), ..call.clone() }, "type", &["earlyBinding", "ephemeral"])?;
        check_setting(spec)?;
        let group = distributed::add_port_group(world, &call.this, &name, false);
        configure_port_group(world, &group, spec);
    }
    done()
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
    check_setting(spec)?;
    if spec.get("name").is_set() {
        inventory::set_name(world, &call.this, spec.get("name").text())?;
    }
    configure_port_group(world, &call.this, spec);
    world.set(&call.this, "config.configVersion", version);
    done()
}

fn check_setting(spec: &Value) -> Outcome<()> {
    let setting = spec.get("defaultPortConfig");
    let bad_vlan = setting.get("vlan.vlanId").number().is_some_and(|id| !(0..=4094).contains(&id));
    if bad_vlan || setting.is_set() && setting.type_name() != "VMwareDVSPortSetting" {
        return Err(Fault::invalid_argument("spec.defaultPortConfig"));
    }
    Ok(())
}

fn configure_port_group(world: &mut World, group: &Ref, spec: &Value) {
    let mut config = world.get(group, "config").clone();
    let switch = config.get("distributedVirtualSwitch").reference();
    let defaults = switch.map_or(Value::unset(), |switch| world.get(switch, "config.defaultPortConfig"));
    let setting = port_setting(config.get("defaultPortConfig"), spec.get("defaultPortConfig"), defaults);
    for field in ["numPorts", "description", "type", "policy", "autoExpand"] {
        config = config.with(field, config.get(field).merged(spec.get(field)));
    }
    world.set(group, "config", config.with("defaultPortConfig", setting));
}

/// Applies `patch`, keeping the two copies of the security flags equal. `macManagementPolicy` wins
/// where both are given, and a policy marked `inherited` takes the switch's value whatever it holds.
/// A flag that a `macManagementPolicy` leaves out becomes false.
fn port_setting(old: &Value, patch: &Value, switch: &Value) -> Value {
    let mut new = old.merged(patch);
    let (mac, security) = (patch.get("macManagementPolicy"), patch.get("securityPolicy"));
    let inherits = mac.or(security).get("inherited");
    if !inherits.is_set() {
        return new;
    }
    for flag in SECURITY_FLAGS {
        let inherited = inherits.is_true() || !mac.is_set() && security.get(flag).get("inherited").is_true();
        let of = |setting: &Value| {
            setting
                .get("macManagementPolicy")
                .get(flag)
                .or(setting.get("securityPolicy").get(flag).get("value"))
                .clone()
        };
        let value = match (inherited, mac.is_set()) {
            (true, _) => of(switch),
            (false, true) => mac.get(flag).is_true().into(),
            (false, false) => security.get(flag).get("value").or(&of(old)).clone(),
        };
        new = new
            .with(
                &format!("securityPolicy.{flag}"),
                data!("BoolPolicy" { inherited: inherited, value: &value }),
            )
            .with(&format!("macManagementPolicy.{flag}"), value);
    }
    new.with("securityPolicy.inherited", inherits).with("macManagementPolicy.inherited", inherits)
}
