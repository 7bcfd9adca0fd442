//! Sets any property of any object, from JSON or XML.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use super::find;
use crate::model::decode::{self, Mode};
use crate::model::schema::{self, ANY, Field, Kind, REFERENCE};
use crate::model::{Value, xml};
use crate::service::Service;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Set {
    name: String,
    /// Tells apart namesakes, such as a host and the compute resource that wraps it.
    r#type: Option<String>,
    path: String,
    #[serde(default)]
    value: Json,
    xml: Option<String>,
}

pub fn set(service: &mut Service, wanted: Set) -> Result<()> {
    let object = find(service, wanted.r#type.as_deref().unwrap_or("ManagedEntity"), &wanted.name)?;
    let mut properties = service.world.properties(&object).clone();
    // One status stands in both places.
    let statuses = ["overallStatus", "summary.overallStatus"];
    let paths = match statuses.contains(&wanted.path.as_str()) {
        true => statuses.into_iter().filter(|path| properties.get(path).is_set()).collect(),
        false => vec![wanted.path.as_str()],
    };
    let make = |field: &Field, is_list: bool| match &wanted.xml {
        Some(text) => from_xml(text, field.ty, is_list),
        None => from_json(service, &wanted.value, field.ty, is_list),
    };
    for path in paths {
        properties =
            put(&properties, path, &make).map_err(|error| anyhow::anyhow!("cannot set {path}: {error}"))?;
    }
    service.world.insert(&object, properties);
    Ok(())
}

/// `holder` with what `make` gives at `path`. `make` is told whether a whole list is wanted.
fn put(holder: &Value, path: &str, make: &dyn Fn(&Field, bool) -> Result<Value>) -> Result<Value> {
    let (name, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
    let field = schema::find(holder.type_name()).and_then(|ty| ty.field(name));
    let field = field.with_context(|| format!("{} has no property {name}", holder.type_name()))?;
    let inner =
        |old: &Value, rest: &str, is_list: bool| match (rest.strip_prefix('.'), schema::find(field.ty)) {
            (None, _) if rest.is_empty() => make(field, is_list),
            (Some(_), _) if is_list => bail!("{name} is a list; name an item, as in {name}[0]"),
            (Some(rest), Some(ty)) if ty.kind == Kind::Data => {
                put(old.or(&Value::build(ty.name, Vec::new())), rest, make)
            }
            (Some(rest), _) if old.is_set() => put(old, rest, make),
            _ => bail!("{name} has no property {rest}"),
        };
    let Some((choice, rest)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) else {
        return Ok(holder.with(name, inner(holder.get(name), rest, field.many)?));
    };
    ensure!(field.many, "{name} is no list");
    let mut items = holder.get(name).items().to_vec();
    if choice == "+" {
        items.push(Value::default());
    }
    let index = match choice.split_once('=') {
        Some((key, wanted)) => items.iter().position(|item| item.get(key).text() == wanted),
        None if choice == "+" => Some(items.len() - 1),
        None => choice.parse().ok().filter(|index| *index < items.len()),
    };
    let index = index.with_context(|| format!("{name} has no item [{choice}]"))?;
    items[index] = inner(&items[index], rest, false)?;
    Ok(holder.with(name, Value::list(items.into_iter().filter(Value::is_set))))
}

fn from_xml(text: &str, ty: &'static str, is_list: bool) -> Result<Value> {
    let all =
        xml::parse(&format!(r#"<all xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">{text}</all>"#))?;
    let values = all.children.iter().map(|element| decode::value(element, ty, Mode::Strict));
    let mut values = values.collect::<Result<Vec<_>, _>>()?;
    ensure!(is_list || values.len() == 1, "give one element");
    Ok(if is_list { Value::list(values) } else { values.remove(0) })
}

fn from_json(service: &Service, json: &Json, declared: &'static str, is_list: bool) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::default(),
        Json::Array(items) if is_list => {
            let items = items.iter().map(|item| from_json(service, item, declared, false));
            Value::list(items.collect::<Result<Vec<_>>>()?)
        }
        _ if is_list => bail!("it is a list"),
        Json::Array(_) => bail!("it is no list"),
        Json::Object(fields) => {
            let name = fields.get("_type").and_then(Json::as_str).unwrap_or(declared);
            let ty = schema::find(name)
                .filter(|ty| ty.kind == Kind::Data && (declared == ANY || ty.is_a(declared)));
            let ty = ty.with_context(|| format!("{name} is no object of the type {declared}"))?;
            if let Some(missing) = ty.fields.iter().find(|it| it.required && !fields.contains_key(it.name)) {
                bail!("{name} needs {}", missing.name);
            }
            let values = fields.iter().filter(|(key, _)| *key != "_type").map(|(key, value)| {
                let field = ty.field(key).with_context(|| format!("{name} has no property {key}"))?;
                Ok((field.name, from_json(service, value, field.ty, field.many)?))
            });
            Value::build(name, values.collect::<Result<_>>()?)
        }
        Json::String(name) if declared == REFERENCE => find(service, "ManagedEntity", name)
            .or_else(|_| find(service, "ExtensibleManagedObject", name))?
            .into(),
        Json::String(text) => decode::text(if declared == ANY { "string" } else { declared }, text)?,
        Json::Bool(flag) if declared == ANY => (*flag).into(),
        other => decode::text(if declared == ANY { "int" } else { declared }, &other.to_string())?,
    })
}
