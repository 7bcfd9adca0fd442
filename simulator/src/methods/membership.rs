//! Hosts joining, moving within and dropping out of a vCenter. No host is ever contacted.

use super::{Call, done, inventory, needs_vcenter, vm};
use crate::estate::{cluster, datastore, host};
use crate::model::{Fault, Outcome, Ref};
use crate::world::World;

pub fn add_to_cluster(world: &mut World, call: &Call) -> Outcome {
    let name = new_name(world, call)?;
    add(world, &call.this, name, call.arg("asConnected").is_true())
}

pub fn add_standalone(world: &mut World, call: &Call) -> Outcome {
    inventory::check_holds(world, &call.this, "ComputeResource")?;
    let name = new_name(world, call)?;
    inventory::check_free(world, &call.this, name)?;
    let resource = cluster::add_single(world, &call.this, name);
    add(world, &resource, name, call.arg("addConnected").is_true())?;
    Ok(resource.into())
}

/// A vCenter manages a host once, wherever in the inventory it is.
fn new_name<'a>(world: &World, call: &'a Call) -> Outcome<&'a str> {
    let name = call.arg("spec.hostName").text();
    if name.is_empty() {
        return Err(Fault::invalid_argument("spec.hostName"));
    }
    let namesake = world.all("HostSystem").find(|host| world.get(host, "name").text() == name);
    namesake.map_or(Ok(name), |other| Err(inventory::duplicate(name, other)))
}

fn add(world: &mut World, parent: &Ref, name: &str, connected: bool) -> Outcome {
    let added = world.allocate("HostSystem", "host-");
    host::add(world, &added, parent, name);
    let uuid = |host| world.get(host, "hardware.systemInfo.uuid");
    if world.all("HostSystem").any(|other| *other != added && uuid(other) == uuid(&added)) {
        // The hardware that first had this name is still here, under another.
        host::set_identity(world, &added, &added.id);
    }
    let in_maintenance = world.arriving_in_maintenance.contains(name);
    world.set(&added, "runtime.inMaintenanceMode", in_maintenance);
    datastore::add_local(world, &added);
    connect(world, &added, connected)?;
    Ok(added.into())
}

pub fn connect(world: &mut World, host: &Ref, connected: bool) -> Outcome {
    needs_vcenter(world)?;
    set_connection(world, host, if connected { "connected" } else { "disconnected" });
    done()
}

pub fn set_connection(world: &mut World, host: &Ref, state: &str) {
    for guest in world.guests(host).cloned().collect::<Vec<_>>() {
        world.set(
            &guest,
            "runtime.connectionState",
            if state == "connected" { state } else { "disconnected" },
        );
    }
    world.set(host, "runtime.connectionState", state);
}

pub fn move_into_cluster(world: &mut World, call: &Call) -> Outcome {
    for host in call.arg("host").references() {
        let host = world.resolve(host)?;
        if !host.is_a("HostSystem") {
            return Err(Fault::invalid_argument("host"));
        }
        reparent(world, &host, &call.this);
    }
    done()
}

pub fn leave_cluster(world: &mut World, host: &Ref, folder: &Ref) -> Outcome<()> {
    let name = world.get(host, "name").clone();
    inventory::check_free(world, folder, name.text())?;
    let resource = cluster::add_single(world, folder, name.text());
    reparent(world, host, &resource);
    Ok(())
}

/// Moves a host with its machines. A compute resource that only wrapped it goes.
fn reparent(world: &mut World, host: &Ref, parent: &Ref) {
    let wrapper = world.link(host, "parent").filter(|old| !old.is_a("ClusterComputeResource")).cloned();
    world.set(host, "parent", parent);
    for guest in world.guests(host).cloned().collect::<Vec<_>>() {
        if world.get(&guest, "resourcePool").is_set() {
            vm::place_in_pool(world, &guest, host, None);
        }
    }
    if let Some(wrapper) = wrapper {
        world.remove(&wrapper);
    }
}
