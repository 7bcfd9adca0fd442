//! `OptionManager`, for hosts and for vCenter.

use super::{Call, done, put_item};
use crate::model::{Fault, Outcome, Value};
use crate::world::World;

/// vCenter takes any key under this prefix, as text.
const FREE_PREFIX: &str = "config.";

/// Where the receiver keeps its values and its definitions.
fn paths(call: &Call) -> (&'static str, &'static str) {
    if call.this.is_a("HostSystem") {
        ("config.option", "config.optionDef")
    } else {
        ("setting", "supportedOption")
    }
}

pub fn query(world: &mut World, call: &Call) -> Outcome {
    let (all, name) = (world.get(&call.this, paths(call).0), call.arg("name").text());
    if name.is_empty() {
        return Ok(all.clone());
    }
    let found = match name.ends_with('.') {
        true => Value::list(all.items().iter().filter(|option| option.get("key").text().starts_with(name))),
        false => Value::list(all.find("key", name)),
    };
    if found.items().is_empty() { Err(Fault::invalid_name(name)) } else { Ok(found) }
}

/// Writes in the order given and stops at the first refusal, leaving the earlier writes in place.
pub fn write(world: &mut World, call: &Call, options: &Value) -> Outcome {
    let (values, definitions) = paths(call);
    for option in options.items() {
        let (key, value) = (option.get("key").text(), option.get("value"));
        let find = |list, field| world.get(&call.this, list).find("key", key).map(|found| found.get(field));
        let allowed = match (find(definitions, "optionType"), find(values, "value")) {
            (Some(definition), _) => permits(definition, value),
            (None, Some(current)) => current.type_name() == value.type_name(),
            (None, None) if !call.this.is_a("HostSystem") && key.starts_with(FREE_PREFIX) => {
                value.type_name() == "string"
            }
            (None, None) => return Err(Fault::invalid_name(key)),
        };
        if !allowed {
            return Err(Fault::invalid_argument(key));
        }
        if !world.ignored_options.contains(key) {
            put_item(world, &call.this, values, "key", option.prerendered())?;
        }
    }
    done()
}

fn permits(definition: &Value, value: &Value) -> bool {
    let in_range =
        || (definition.get("min").number()..=definition.get("max").number()).contains(&value.number());
    !definition.get("valueIsReadonly").is_true()
        && match (definition.type_name(), value.type_name()) {
            ("IntOption", "int") | ("LongOption", "long") => in_range(),
            ("ChoiceOption", "string") => definition.get("choiceInfo").find("key", value.text()).is_some(),
            ("BoolOption", "boolean") | ("StringOption", "string") | ("FloatOption", "float") => true,
            _ => false,
        }
}
