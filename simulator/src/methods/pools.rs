//! Resource pools and vApps.

use super::{Call, done, inventory, needs_vcenter};
use crate::estate::{self, vm};
use crate::model::{Fault, Outcome, Ref};
use crate::world::World;

pub fn create_pool(world: &mut World, call: &Call) -> Outcome {
    let pool = add(world, call, "ResourcePool", "resgroup-")?;
    world.set(&pool, "config", call.arg("spec").with("entity", &pool));
    Ok(pool.into())
}

/// A vApp is in a folder, unless it is in another vApp.
pub fn create_app(world: &mut World, call: &Call) -> Outcome {
    needs_vcenter(world)?;
    let (path, holder) = match call.this.is_a("VirtualApp") {
        true if call.arg("vmFolder").is_set() => return Err(Fault::invalid_argument("vmFolder")),
        true => ("parentVApp", call.this.clone()),
        false => {
            let folder = call.object(world, "vmFolder", "Folder")?;
            inventory::check_holds(world, &folder, "VirtualMachine")?;
            ("parentFolder", folder)
        }
    };
    let app = add(world, call, "VirtualApp", "resgroup-v")?;
    world.set(&app, path, holder);
    world.set(&app, "config", call.arg("resSpec").with("entity", &app));
    Ok(app.into())
}

/// A cluster has pools of its own only while DRS is on.
fn add(world: &mut World, call: &Call, ty: &str, prefix: &str) -> Outcome<Ref> {
    let owner = world.link(&call.this, "owner").ok_or_else(Fault::not_supported)?.clone();
    if owner.is_a("ClusterComputeResource")
        && !world.get(&owner, "configurationEx.drsConfig.enabled").is_true()
    {
        return Err(Fault::not_supported());
    }
    let name = inventory::free_name(world, &call.this, call.arg("name").text())?;
    let pool = world.allocate(ty, prefix);
    world.insert(&pool, estate::entity(ty, Some(&call.this), &name).with("owner", owner));
    Ok(pool)
}

/// Takes machines of the same compute resource.
pub fn move_into(world: &mut World, call: &Call) -> Outcome {
    for machine in call.arg("list").references() {
        let machine = world.resolve(machine)?;
        let pool = world.link(&machine, "resourcePool").filter(|_| machine.is_a("VirtualMachine"));
        if pool.is_none_or(|pool| world.get(pool, "owner") != world.get(&call.this, "owner")) {
            return Err(Fault::invalid_argument("list"));
        }
        vm::set_pool(world, &machine, &call.this);
    }
    done()
}

/// Removes a pool with those below it. Their machines go to its parent.
pub fn dissolve(world: &mut World, pool: &Ref) {
    let Some(parent) = world.link(pool, "parent").cloned() else { return };
    for machine in world.contents(pool).iter().filter(|it| it.is_a("VirtualMachine")) {
        vm::set_pool(world, machine, &parent);
    }
    world.remove(pool);
}

/// What switching DRS off does to a cluster.
pub fn dissolve_all(world: &mut World, cluster: &Ref) {
    let Some(root) = world.link(cluster, "resourcePool") else { return };
    for pool in world.children(root).cloned().collect::<Vec<_>>() {
        dissolve(world, &pool);
    }
}
