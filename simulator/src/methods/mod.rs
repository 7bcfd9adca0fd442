//! The methods of inventory objects and of their managers.

pub mod accounts;
mod adapters;
mod alarms;
pub mod authority;
mod cluster;
mod devices;
mod distributed;
pub mod esxcli;
pub mod evc;
mod fields;
mod host;
mod inventory;
mod iscsi;
mod membership;
mod monitoring;
mod network;
mod options;
mod pools;
pub mod ports;
pub mod rollback;
mod routes;
mod rules;
mod snapshots;
pub mod snmp;
mod storage;
mod switches;
mod system;
mod table;
mod vm;

pub use self::table::{NO_TASK, find};
use super::model::{Fault, Outcome, Ref, Value};
use super::world::{HostExtras, World};

/// A request that has passed the checks of schema, session and privilege.
#[derive(Clone)]
pub struct Call {
    /// The receiver or, for a `configManager` object, its host.
    pub this: Ref,
    pub args: Value,
}

impl Call {
    pub fn arg(&self, path: &str) -> &Value {
        self.args.get(path)
    }

    /// The object that an argument names, which must exist and be a `ty`.
    pub fn object(&self, world: &World, path: &str, ty: &str) -> Outcome<Ref> {
        let object =
            world.resolve(self.arg(path).reference().ok_or_else(|| Fault::invalid_argument(path))?)?;
        if object.is_a(ty) { Ok(object) } else { Err(Fault::invalid_argument(path)) }
    }
}

pub type Handler = fn(&mut World, &Call) -> Outcome;

/// The result of a method that returns nothing.
pub fn done() -> Outcome {
    Ok(Value::default())
}

fn refresh(world: &mut World, call: &Call, parts: &[&str]) -> Outcome {
    parts.iter().for_each(|part| world.refresh(&call.this, part));
    done()
}

fn extras<'a>(world: &'a mut World, host: &Ref) -> Outcome<&'a mut HostExtras> {
    world.extras.get_mut(host).ok_or_else(Fault::not_supported)
}

/// Refuses text that is set and is none of `allowed`.
fn one_of(call: &Call, path: &str, allowed: &[&str]) -> Outcome<()> {
    let value = call.arg(path);
    if value.is_set() && !allowed.contains(&value.text()) {
        Err(Fault::invalid_argument(path))
    } else {
        Ok(())
    }
}

/// Refuses what only a vCenter can do.
fn needs_vcenter(world: &World) -> Outcome<()> {
    if world.is_vcenter() { Ok(()) } else { Err(Fault::not_supported()) }
}

/// The item of a list property that has `key` at `key_path`.
fn item(world: &World, object: &Ref, list: &str, key_path: &str, key: &str) -> Outcome {
    world.get(object, list).find(key_path, key).cloned().ok_or_else(|| Fault::not_found(key))
}

/// Puts an item into a list property, in place of the one with the same key.
fn put_item(world: &mut World, object: &Ref, list: &str, key_path: &str, item: Value) -> Outcome {
    world.set(object, list, world.get(object, list).upsert(key_path, item));
    done()
}
