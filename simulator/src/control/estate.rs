//! Commands that change the estate in ways that no method can.

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::find;
use crate::model::{decode, schema};
use crate::service::Service;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Datastore {
    name: String,
    free_percent: Option<f64>,
    accessible: Option<bool>,
}

pub fn datastore(service: &mut Service, wanted: Datastore) -> anyhow::Result<()> {
    let datastore = find(service, "Datastore", &wanted.name)?;
    let world = &mut service.world;
    if let Some(percent) = wanted.free_percent {
        ensure!((0.0..=100.0).contains(&percent), "free_percent must be from 0 to 100");
        let capacity = world.get(&datastore, "summary.capacity").number().unwrap_or_default();
        let free = (capacity as f64 * percent / 100.0).ceil() as i64;
        world.set(&datastore, "summary.freeSpace", free);
        world.set(&datastore, "info.freeSpace", free);
    }
    if let Some(accessible) = wanted.accessible {
        world.set(&datastore, "summary.accessible", accessible);
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Set {
    name: String,
    /// Tells apart namesakes, such as a host and the compute resource that wraps it.
    r#type: Option<String>,
    path: String,
    value: serde_json::Value,
}

/// Sets a property that holds one text, number or flag, or unsets any.
pub fn set(service: &mut Service, wanted: Set) -> anyhow::Result<()> {
    let Set { name, r#type, path, value } = wanted;
    let object = find(service, r#type.as_deref().unwrap_or("ManagedEntity"), &name)?;
    // The path may enter a subtype, provided that the object holds one there.
    let (holder, last) = path.rsplit_once('.').unwrap_or_default();
    let held = schema::find(service.world.get(&object, holder).type_name());
    let held = held.filter(|_| service.world.get(&object, holder).items().is_empty());
    let field = object.ty.resolve(&path).or_else(|| held?.field(last));
    let field = field.with_context(|| format!("{} has no property {path}", object.ty.name))?;
    let value = match value {
        serde_json::Value::Null => Default::default(),
        _ if field.many => anyhow::bail!("{path} is a list, and only single values can be set"),
        serde_json::Value::String(text) => decode::text(field.ty, &text)?,
        other => decode::text(field.ty, &other.to_string())?,
    };
    service.world.set(&object, &path, value);
    Ok(())
}
