//! Folders and datacenters; naming, moving and destroying any entity.

use super::{Call, distributed, done, host, membership, needs_vcenter, pools, vm};
use crate::estate;
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const MAX_NAME: usize = 80;

/// A name as vSphere stores it. A `%` that already starts one of the three escapes is kept.
fn escape(name: &str) -> String {
    let is_escape = |at: usize| {
        name.get(at..at + 3).is_some_and(|it| ["%2f", "%5c", "%25"].contains(&it.to_lowercase().as_str()))
    };
    let pieces = name.char_indices().map(|(at, character)| match character {
        '/' => "%2f",
        '\\' => "%5c",
        '%' if !is_escape(at) => "%25",
        _ => &name[at..at + character.len_utf8()],
    });
    pieces.collect()
}

/// The stored form of a name that no child of `parent` has.
pub fn free_name(world: &World, parent: &Ref, name: &str) -> Outcome<String> {
    let name = stored_name(name)?;
    check_free(world, parent, &name)?;
    Ok(name)
}

pub fn stored_name(name: &str) -> Outcome<String> {
    if name.is_empty() || name.chars().count() > MAX_NAME {
        return Err(Fault::invalid_name(name));
    }
    Ok(escape(name))
}

pub fn check_free(world: &World, parent: &Ref, name: &str) -> Outcome<()> {
    world.child_named(parent, name).map_or(Ok(()), |other| Err(duplicate(name, other)))
}

pub fn duplicate(name: &str, other: &Ref) -> Fault {
    Fault::new(
        data!("DuplicateName" { name: name, object: other }),
        format!("The name '{name}' already exists."),
    )
}

/// Refuses a folder that is not for objects of this type.
pub fn check_holds(world: &World, folder: &Ref, ty: &str) -> Outcome<()> {
    let holds = world.get(folder, "childType").items().iter().any(|held| held.text() == ty);
    if holds && (world.is_vcenter() || ty == "VirtualMachine") { Ok(()) } else { Err(Fault::not_supported()) }
}

pub fn create_folder(world: &mut World, call: &Call) -> Outcome {
    check_holds(world, &call.this, "Folder")?;
    let name = free_name(world, &call.this, call.arg("name").text())?;
    let folder = world.allocate("Folder", call.this.id.trim_end_matches(|last: char| last.is_ascii_digit()));
    estate::add_folder(world, &folder, Some(&call.this), &name, world.get(&call.this, "childType").clone());
    Ok(folder.into())
}

pub fn create_datacenter(world: &mut World, call: &Call) -> Outcome {
    check_holds(world, &call.this, "Datacenter")?;
    let name = free_name(world, &call.this, call.arg("name").text())?;
    Ok(estate::add_datacenter(world, &call.this, &name).into())
}

pub fn rename(world: &mut World, call: &Call) -> Outcome {
    set_name(world, &call.this, call.arg("newName").text())
}

pub fn set_name(world: &mut World, entity: &Ref, name: &str) -> Outcome {
    if escape(name) == world.get(entity, "name").text() {
        return done();
    }
    let parent = holder(world, entity)?.clone();
    let name = stored_name(name)?;
    match world.link(entity, "config.distributedVirtualSwitch").cloned() {
        Some(switch) => {
            distributed::check_free(world, &switch, &name)?;
            world.touch(&switch);
        }
        None => check_free(world, &parent, &name)?,
    }
    if entity.is_a("HostSystem") && !parent.is_a("ClusterComputeResource") {
        set_name(world, &parent, &name)?;
    }
    for copy in ["config.name", "summary.name", "info.name", "info.nas.name"] {
        if world.get(entity, copy).is_set() {
            world.set(entity, copy, name.as_str());
        }
    }
    estate::datastore::set_in_mounts(world, entity, "volume.name", &name.as_str().into());
    if entity.is_a("DistributedVirtualSwitch") {
        estate::distributed::set_members(world, entity, world.get(entity, "config.host").clone());
    }
    world.set(entity, "name", name);
    done()
}

fn holder<'a>(world: &'a World, entity: &Ref) -> Outcome<&'a Ref> {
    world.link(entity, "parent").or(world.link(entity, "parentVApp")).ok_or_else(Fault::not_supported)
}

/// The root folder, a datacenter's four folders and a root resource pool stay where they are.
fn check_movable(world: &World, entity: &Ref) -> Outcome<()> {
    let parent = holder(world, entity)?;
    if parent.is_a("Datacenter") || entity.is_a("ResourcePool") && !parent.is_a("ResourcePool") {
        Err(Fault::not_supported())
    } else {
        Ok(())
    }
}

/// Removes an entity with all that it holds, and the machines of any host among them.
pub fn destroy(world: &mut World, call: &Call) -> Outcome {
    check_movable(world, &call.this)?;
    let mut entity = call.this.clone();
    if entity.is_a("VirtualMachine") {
        vm::check_off(world, &entity)?;
    } else if entity.is_a("VirtualApp") {
        world.contents(&entity).iter().try_for_each(|machine| vm::check_off(world, machine))?;
    } else if entity.is_a("ResourcePool") {
        pools::dissolve(world, &entity);
        return done();
    } else {
        needs_vcenter(world)?;
    }
    if entity.is_a("HostSystem")
        && let Some(wrapper) = world.link(&entity, "parent").filter(|it| !it.is_a("ClusterComputeResource"))
    {
        entity = wrapper.clone();
    }
    let below = world.contents(&entity);
    if entity.is_a("Datastore") && world.users(&entity, "ManagedEntity").next().is_some() {
        return Err(Fault::in_use(world.get(&entity, "name").text()));
    }
    if entity.is_a("DistributedVirtualPortgroup") {
        distributed::check_removable(world, &entity)?;
    }
    for object in below.iter().chain([&entity]) {
        detach(world, object);
    }
    for object in below.iter().rev().chain([&entity]) {
        world.remove(object);
    }
    done()
}

/// Takes an object out of the lists that name it, and removes what exists only through it.
fn detach(world: &mut World, object: &Ref) {
    if object.is_a("HostSystem") {
        for switch in world.all("DistributedVirtualSwitch").cloned().collect::<Vec<_>>() {
            let others = estate::distributed::other_members(world.get(&switch, "config.host"), object);
            world.set(&switch, "config.host", Value::list(others));
        }
        let mounted = world.get(object, "datastore").clone();
        world.set(object, "datastore", Value::default());
        mounted.references().for_each(|datastore| estate::datastore::remove_if_unused(world, datastore));
    } else if object.is_a("DistributedVirtualSwitch") {
        estate::distributed::set_members(world, object, Value::default());
        world.get(object, "portgroup").clone().references().for_each(|group| world.remove(group));
    } else if let Some(switch) = world.link(object, "config.distributedVirtualSwitch").cloned() {
        let others =
            Value::list(world.get(&switch, "portgroup").references().filter(|other| *other != object));
        world.set(&switch, "portgroup", others);
        estate::distributed::touch_members(world, &switch);
    }
}

pub fn move_into_folder(world: &mut World, call: &Call) -> Outcome {
    needs_vcenter(world)?;
    let folder = &call.this;
    for entity in call.arg("list").references() {
        let entity = world.resolve(entity)?;
        check_movable(world, &entity)?;
        let holds = world.get(folder, "childType");
        if entity.is_a("HostSystem") {
            check_holds(world, folder, "ComputeResource")?;
            if world.is_connected(&entity) && !host::in_maintenance(world, &entity) {
                return Err(Fault::invalid_state());
            }
            membership::leave_cluster(world, &entity, folder)?;
            continue;
        }
        if world.get(&entity, "parentFolder").is_set() {
            check_holds(world, folder, "VirtualMachine")?;
            world.set(&entity, "parentFolder", folder);
            continue;
        }
        let fits = match entity.is_a("Folder") {
            true => world.get(&entity, "childType") == holds,
            false => holds.items().iter().any(|ty| entity.is_a(ty.text())),
        };
        if !fits || entity == *folder || world.ancestors(folder).any(|above| *above == entity) {
            return Err(Fault::not_supported());
        }
        set_parent(world, &entity, folder)?;
    }
    done()
}

pub fn set_parent(world: &mut World, entity: &Ref, folder: &Ref) -> Outcome<()> {
    if world.get(entity, "parentVApp").is_set() {
        return Err(Fault::not_supported());
    }
    if world.link(entity, "parent") != Some(folder) {
        check_free(world, folder, world.get(entity, "name").text())?;
        world.set(entity, "parent", folder);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_escaped_once() {
        let escaped = super::escape("a/b\\c 100%é %2F");
        assert_eq!(escaped, "a%2fb%5cc 100%25é %2F");
        assert_eq!(super::escape(&escaped), escaped);
    }
}
