//! A host's standard switches and their port groups.

use super::{Call, adapters, done, item};
use crate::estate::network::{self, group_key, nic_key, switch_key};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const SWITCHES: &str = "config.network.vswitch";
const GROUPS: &str = "config.network.portgroup";
const ORDER: &str = "nicTeaming.nicOrder";
const MAX_SWITCH_NAME: usize = 32;
const BALANCING: [&str; 4] =
    ["loadbalance_ip", "loadbalance_srcmac", "loadbalance_srcid", "failover_explicit"];

pub fn add_switch(world: &mut World, call: &Call) -> Outcome {
    let (name, spec) = (call.arg("vswitchName").text(), call.arg("spec"));
    if !(1..=MAX_SWITCH_NAME).contains(&name.chars().count()) {
        return Err(Fault::invalid_argument("vswitchName"));
    }
    if world.get(&call.this, SWITCHES).find("name", name).is_some() {
        return Err(Fault::already_exists(name));
    }
    let switch = network::switch(name, spec.get("bridge.nicDevice"));
    put_switch(world, &call.this, &switch, spec.or(switch.get("spec")))
}

/// The specification replaces the old one: a switch given no `bridge` loses its uplinks.
pub fn update_switch(world: &mut World, call: &Call) -> Outcome {
    let old = item(world, &call.this, SWITCHES, "name", call.arg("vswitchName").text())?;
    put_switch(world, &call.this, &old, call.arg("spec"))
}

fn put_switch(world: &mut World, host: &Ref, old: &Value, spec: &Value) -> Outcome {
    if !(Some(1)..=Some(4088)).contains(&spec.get("numPorts").number()) {
        return Err(Fault::invalid_argument("spec.numPorts"));
    }
    if !matches!(spec.get("bridge").type_name(), "" | "HostVirtualSwitchBondBridge") {
        return Err(Fault::invalid_argument("spec.bridge"));
    }
    let uplinks = spec.get("bridge.nicDevice");
    check_mtu(spec.get("mtu"), "spec.mtu")?;
    check_uplinks(world.get(host, "config.network"), uplinks, |other| other.get("key") == old.get("key"))?;
    check_teaming(spec.get("policy"), uplinks, "spec")?;
    let policy = within(&overlaid(old.get("spec.policy"), spec.get("policy")), uplinks);
    // A host reports the MTU beside the specification, and not in it.
    let switch = old
        .with("pnic", Value::list(uplinks.items().iter().map(|nic| nic_key(nic.text()))))
        .with("mtu", spec.get("mtu").or(old.get("mtu")))
        .with("spec", spec.with("policy", policy).with("mtu", Value::default()));
    store(world, host, world.get(host, SWITCHES).upsert("name", switch), world.get(host, GROUPS).clone())
}

/// Its port groups go with it.
pub fn remove_switch(world: &mut World, call: &Call) -> Outcome {
    let name = call.arg("vswitchName").text();
    item(world, &call.this, SWITCHES, "name", name)?;
    let groups = world.get(&call.this, GROUPS);
    groups
        .items()
        .iter()
        .filter(|group| group.get("spec.vswitchName").text() == name)
        .try_for_each(check_unused)?;
    let groups = groups.without("spec.vswitchName", name);
    store(world, &call.this, world.get(&call.this, SWITCHES).without("name", name), groups)
}

pub fn add_port_group(world: &mut World, call: &Call) -> Outcome {
    let spec = call.arg("portgrp");
    check_port_group(world, &call.this, spec, None)?;
    let group = data!("HostPortGroup" { key: group_key(spec.get("name").text()), spec: spec });
    let groups = world.get(&call.this, GROUPS).upsert("key", group);
    store(world, &call.this, world.get(&call.this, SWITCHES).clone(), groups)
}

/// The specification replaces the old one: what it leaves unset is inherited from the switch.
pub fn update_port_group(world: &mut World, call: &Call) -> Outcome {
    let (host, name, spec) = (&call.this, call.arg("pgName"), call.arg("portgrp"));
    let old = item(world, host, GROUPS, "spec.name", name.text())?;
    check_port_group(world, host, spec, Some(name))?;
    if spec.get("vswitchName") != old.get("spec.vswitchName") {
        return Err(Fault::invalid_argument("portgrp.vswitchName"));
    }
    let groups = world.get(host, GROUPS).upsert("key", old.with("spec", spec));
    store(world, host, world.get(host, SWITCHES).clone(), groups)?;
    if spec.get("name") == name {
        return done();
    }
    let renamed = world.get(host, "config.network.vnic").items().iter().map(|adapter| {
        match adapter.get("portgroup") == name {
            true => adapter.with("portgroup", spec.get("name")).with("spec.portgroup", spec.get("name")),
            false => adapter.clone(),
        }
    });
    let renamed = Value::list(renamed);
    adapters::store(world, host, renamed)
}

pub fn remove_port_group(world: &mut World, call: &Call) -> Outcome {
    let name = call.arg("pgName").text();
    check_unused(&item(world, &call.this, GROUPS, "spec.name", name)?)?;
    let groups = world.get(&call.this, GROUPS).without("spec.name", name);
    store(world, &call.this, world.get(&call.this, SWITCHES).clone(), groups)
}

fn check_port_group(world: &World, host: &Ref, spec: &Value, own_name: Option<&Value>) -> Outcome<()> {
    let name = spec.get("name");
    let switch = item(world, host, SWITCHES, "name", spec.get("vswitchName").text())?;
    if name.text().is_empty() {
        return Err(Fault::invalid_argument("portgrp.name"));
    }
    if !(Some(0)..=Some(4095)).contains(&spec.get("vlanId").number()) {
        return Err(Fault::invalid_argument("portgrp.vlanId"));
    }
    if own_name != Some(name) && world.get(host, GROUPS).find("spec.name", name.text()).is_some() {
        return Err(Fault::already_exists(name.text()));
    }
    check_teaming(spec.get("policy"), switch.get("spec.bridge.nicDevice"), "portgrp")
}

/// Each VMkernel adapter and each adapter of a running machine holds a port.
fn check_unused(group: &Value) -> Outcome<()> {
    if group.get("port").is_set() { Err(Fault::in_use(group.get("spec.name").text())) } else { Ok(()) }
}

pub fn check_mtu(mtu: &Value, path: &str) -> Outcome<()> {
    let fits = mtu.number().is_none_or(|mtu| (1280..=9000).contains(&mtu));
    if fits { Ok(()) } else { Err(Fault::invalid_argument(path)) }
}

/// Refuses an uplink that the host lacks, that is named twice, or that a switch which is not `own` has.
pub fn check_uplinks(network: &Value, uplinks: &Value, is_own: impl Fn(&Value) -> bool) -> Outcome<()> {
    for (index, nic) in uplinks.items().iter().enumerate() {
        let found = network.get("pnic").find("device", nic.text());
        let found = found.filter(|_| !uplinks.items()[..index].contains(nic));
        let key = found.ok_or_else(|| Fault::invalid_argument("spec.bridge.nicDevice"))?.get("key");
        let mut switches = network.get("vswitch").items().iter().chain(network.get("proxySwitch").items());
        if switches.any(|switch| !is_own(switch) && switch.get("pnic").items().contains(key)) {
            return Err(Fault::in_use(nic.text()));
        }
    }
    Ok(())
}

fn check_teaming(policy: &Value, uplinks: &Value, argument: &str) -> Outcome<()> {
    let refuse = |path| Err(Fault::invalid_argument(&format!("{argument}.policy.{path}")));
    let balancing = policy.get("nicTeaming.policy");
    if balancing.is_set() && !BALANCING.contains(&balancing.text()) {
        return refuse("nicTeaming.policy");
    }
    let order = policy.get(ORDER);
    let named = [order.get("activeNic").items(), order.get("standbyNic").items()].concat();
    let fits = |(index, nic): (usize, &Value)| uplinks.items().contains(nic) && !named[..index].contains(nic);
    if named.iter().enumerate().all(fits) { Ok(()) } else { refuse(ORDER) }
}

/// `base` with all that `own` sets. A teaming order stands as a whole.
fn overlaid(base: &Value, own: &Value) -> Value {
    let merged = base.merged(own);
    if own.get(ORDER).is_set() { merged.with(ORDER, own.get(ORDER)) } else { merged }
}

/// A policy whose teaming order names only these uplinks.
fn within(policy: &Value, uplinks: &Value) -> Value {
    let order = policy.get(ORDER);
    if !order.is_set() {
        return policy.clone();
    }
    let kept = |list| Value::list(order.get(list).items().iter().filter(|nic| uplinks.items().contains(nic)));
    policy.with(
        ORDER,
        data!("HostNicOrderPolicy" { activeNic: kept("activeNic"), standbyNic: kept("standbyNic") }),
    )
}

/// Stores both lists, with what each says of the other worked out again.
fn store(world: &mut World, host: &Ref, switches: Value, groups: Value) -> Outcome {
    let groups = Value::list(groups.items().iter().map(|group| {
        let name = group.get("spec.vswitchName").text();
        let spec = switches.find("name", name).map_or(Value::unset(), |switch| switch.get("spec"));
        let own = within(group.get("spec.policy"), spec.get("bridge.nicDevice"));
        group
            .with("key", group_key(group.get("spec.name").text()))
            .with("vswitch", switch_key(name))
            .with("computedPolicy", overlaid(spec.get("policy"), &own))
            .with("spec.policy", own)
    }));
    let switches = switches.items().iter().map(|switch| {
        let own = groups.items().iter().filter(|group| group.get("vswitch") == switch.get("key"));
        switch.with("portgroup", Value::list(own.map(|group| group.get("key"))))
    });
    world.set(host, SWITCHES, Value::list(switches));
    world.set(host, GROUPS, groups);
    done()
}
