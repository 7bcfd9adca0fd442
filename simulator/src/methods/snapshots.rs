//! Snapshots. They hold a machine's configuration, and cannot be reverted to.

use chrono::Utc;

use super::{Call, done, inventory, vm};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const ROOTS: &str = "snapshot.rootSnapshotList";
const CURRENT: &str = "snapshot.currentSnapshot";
const CHILDREN: &str = "childSnapshotList";

/// The new one is a child of the current one.
pub fn create(world: &mut World, call: &Call) -> Outcome {
    let machine = &call.this;
    vm::check_usable(world, machine)?;
    let name = inventory::stored_name(call.arg("name").text())?;
    let snapshot = world.allocate("VirtualMachineSnapshot", "snapshot-");
    let power = world.get(machine, "runtime.powerState").text();
    let node = data!("VirtualMachineSnapshotTree" {
        snapshot: &snapshot, vm: machine, name: name, description: call.arg("description").text(),
        id: snapshot.id.rsplit('-').next(), createTime: Utc::now(),
        state: if call.arg("memory").is_true() { power } else { "poweredOff" }, quiesced: call.arg("quiesce"),
    });
    let appended = |list: &Value| Value::list(list.items().iter().chain([&node]));
    let roots = match world.link(machine, CURRENT) {
        Some(current) => replaced(world.get(machine, ROOTS), current, &|it| {
            vec![it.with(CHILDREN, appended(it.get(CHILDREN)))]
        }),
        None => appended(world.get(machine, ROOTS)),
    };
    world.insert(
        &snapshot,
        data!("VirtualMachineSnapshot" { config: world.get(machine, "config"), vm: machine }),
    );
    store(world, machine, &roots, Some(snapshot.clone()))?;
    Ok(snapshot.into())
}

/// Its children take its place, unless they go too.
pub fn remove(world: &mut World, call: &Call) -> Outcome {
    vm::check_usable(world, &call.this)?;
    let snapshot = call.object(world, "_this", "VirtualMachineSnapshot")?;
    let keeps_children = !call.arg("removeChildren").is_true();
    let heirs = |it: &Value| it.get(CHILDREN).items().iter().filter(|_| keeps_children).cloned().collect();
    let old = world.get(&call.this, ROOTS);
    let roots = replaced(old, &snapshot, &heirs);
    let is_parent = |it: &&Value| it.get(CHILDREN).items().iter().any(|it| reference(it) == Some(&snapshot));
    let parent = flattened(old).into_iter().find(is_parent).and_then(reference);
    let remains = |current: &&Ref| flattened(&roots).into_iter().any(|it| reference(it) == Some(*current));
    let current = world.link(&call.this, CURRENT).filter(remains).or(parent).cloned();
    store(world, &call.this, &roots, current)
}

pub fn remove_all(world: &mut World, call: &Call) -> Outcome {
    vm::check_usable(world, &call.this)?;
    if call.arg("spec").is_set() {
        return Err(Fault::not_supported());
    }
    store(world, &call.this, Value::unset(), None)
}

fn reference(node: &Value) -> Option<&Ref> {
    node.get("snapshot").reference()
}

fn flattened(nodes: &Value) -> Vec<&Value> {
    nodes.items().iter().flat_map(|node| [node].into_iter().chain(flattened(node.get(CHILDREN)))).collect()
}

/// The trees, with what `change` makes of one snapshot in its place.
fn replaced(nodes: &Value, snapshot: &Ref, change: &dyn Fn(&Value) -> Vec<Value>) -> Value {
    Value::list(nodes.items().iter().flat_map(|node| match reference(node) == Some(snapshot) {
        true => change(node),
        false => vec![node.with(CHILDREN, replaced(node.get(CHILDREN), snapshot, change))],
    }))
}

fn store(world: &mut World, machine: &Ref, roots: &Value, current: Option<Ref>) -> Outcome {
    let (old, kept) = (world.get(machine, ROOTS).clone(), flattened(roots));
    for gone in flattened(&old).into_iter().filter_map(reference) {
        if !kept.iter().any(|node| reference(node) == Some(gone)) {
            world.remove(gone);
        }
    }
    let references = |nodes: &Value| Value::list(nodes.items().iter().filter_map(reference));
    for node in &kept {
        node.get("snapshot")
            .references()
            .for_each(|it| world.set(it, "childSnapshot", references(node.get(CHILDREN))));
    }
    let info = data!("VirtualMachineSnapshotInfo" { currentSnapshot: current, rootSnapshotList: roots });
    world.set(machine, "snapshot", (!kept.is_empty()).then_some(info));
    world.set(machine, "rootSnapshot", references(roots));
    done()
}
