//! Custom attributes.

use super::{Call, done, inventory, put_item};
use crate::model::{Fault, Outcome, Ref, Value, data, schema};
use crate::world::World;

pub fn define(world: &mut World, call: &Call) -> Outcome {
    let (name, ty) = (call.arg("name"), call.arg("moType"));
    if ty.is_set() && !schema::find(ty.text()).is_some_and(|ty| ty.is_a("ManagedEntity")) {
        return Err(Fault::invalid_argument("moType"));
    }
    let clashes = |field: &Value| {
        let other = field.get("managedObjectType");
        field.get("name") == name && other.or(ty) == ty.or(other)
    };
    if world.custom_fields().items().iter().any(clashes) {
        return Err(inventory::duplicate(name.text(), &call.this));
    }
    let keys = world.custom_fields().items().iter().filter_map(|field| field.get("key").number());
    let key = keys.max().unwrap_or(100) + 1;
    let field = data!("CustomFieldDef" { key: key, name: name, type: "string", managedObjectType: ty });
    put_item(world, &call.this, "field", "key", field.clone())?;
    // A definition changes every entity's `availableField`.
    for entity in world.all("ManagedEntity").cloned().collect::<Vec<_>>() {
        world.touch(&entity);
    }
    Ok(field)
}

pub fn set_by_key(world: &mut World, call: &Call) -> Outcome {
    let entity = call.object(world, "entity", "ManagedEntity")?;
    set(world, &entity, "key", call)
}

pub fn set_by_name(world: &mut World, call: &Call) -> Outcome {
    if !call.this.is_a("ManagedEntity") {
        return Err(Fault::not_supported());
    }
    set(world, &call.this, "name", call)
}

/// Sets the field whose definition has the call's `key` at `by`. An empty value removes it.
fn set(world: &mut World, entity: &Ref, by: &str, call: &Call) -> Outcome {
    let available = world.read(entity, "availableField")?;
    let key =
        available.find(by, call.arg("key").text()).ok_or_else(|| Fault::invalid_argument("key"))?.get("key");
    let (values, value) = (world.get(entity, "customValue"), call.arg("value"));
    let values = match value.text() {
        "" => values.without("key", key.text()),
        _ => values.upsert("key", data!("CustomFieldStringValue" { key: key, value: value })),
    };
    world.set(entity, "customValue", values);
    done()
}
