//! Definitions of alarms. None ever triggers.

use super::{Call, done, inventory};
use crate::estate::authority;
use crate::model::{Fault, Outcome, Ref, Value};
use crate::world::World;

/// Those defined on an entity, or all.
pub fn list(world: &mut World, call: &Call) -> Outcome {
    let entity = call.arg("entity");
    entity.references().try_for_each(|it| world.resolve(it).map(drop))?;
    Ok(Value::list(
        world.all("Alarm").filter(|it| !entity.is_set() || world.get(it, "info.entity") == entity),
    ))
}

pub fn create(world: &mut World, call: &Call) -> Outcome {
    let entity = call.object(world, "entity", "ManagedEntity")?;
    if call.arg("spec.systemName").is_set() {
        return Err(Fault::invalid_argument("spec.systemName"));
    }
    check(world, &call.this, call.arg("spec"))?;
    let alarm = world.allocate("Alarm", "alarm-");
    authority::put_alarm(world, &alarm, &entity, call.arg("spec"));
    Ok(alarm.into())
}

/// The specification replaces the old one, actions and all.
pub fn reconfigure(world: &mut World, call: &Call) -> Outcome {
    let old = world.get(&call.this, "info").clone();
    check(world, &call.this, call.arg("spec"))?;
    let entity = old.get("entity").reference().ok_or_else(Fault::not_supported)?;
    authority::put_alarm(
        world,
        &call.this,
        entity,
        &call.arg("spec").with("systemName", old.get("systemName")),
    );
    done()
}

pub fn remove(world: &mut World, call: &Call) -> Outcome {
    world.remove(&call.this);
    done()
}

fn check(world: &World, own: &Ref, spec: &Value) -> Outcome<()> {
    let name = spec.get("name");
    inventory::stored_name(name.text())?;
    if let Some(other) = world.all("Alarm").find(|it| *it != own && world.get(it, "info.name") == name) {
        return Err(inventory::duplicate(name.text(), other));
    }
    if is_complete(spec.get("expression")) { Ok(()) } else { Err(Fault::invalid_argument("spec.expression")) }
}

/// An event of the two open types is known only by its `eventTypeId`.
fn is_complete(expression: &Value) -> bool {
    match expression.type_name() {
        "AlarmExpression" => false,
        "EventAlarmExpression" => match expression.get("eventType").text().trim_start_matches("vim.event.") {
            "EventEx" | "ExtendedEvent" => !expression.get("eventTypeId").text().is_empty(),
            ty => ty.ends_with("Event") || ty.ends_with("EventEx"),
        },
        _ => expression.get("expression").items().iter().all(is_complete),
    }
}
