//! Custom attributes, on any kind of object.

use std::collections::HashMap;

use crate::settings::prelude::*;

pub static ATTRIBUTES: Resource = Resource {
    name: "attributes",
    kinds: &Kind::ALL,
    manager: Manager::OfServer("customFieldsManager"),
    source: Source::CustomValues,
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new("*", Type::AsHeld, "An attribute's text")],
    own: &["*"],
    privileges: &["Global.ManageCustomFields", "Global.SetCustomField"],
    tasks: &["setfield", "setcustomvalue"],
    read: |raw| {
        let names = pairs(raw.value.get("field"), "name").into_iter().collect();
        Ok(table(&pairs(raw.value.get("customValue"), "value"), &names))
    },
    context: &[Input::OfManager("field")],
    calls: |changes, now| Ok(changes.iter().flat_map(|change| &change.edits).map(|edit| call(edit, now)).collect()),
    risk: |_, _| Risk::Safe,
    states: States::NotCaptured,
};

/// (key, text) from a `customValue`, or with `field` as "name", from the definitions.
pub fn pairs(list: Option<&Element>, field: &str) -> Vec<(String, String)> {
    let pair = |item: &Element| Some((item.text_at("key")?.to_owned(), item.text_at(field)?.to_owned()));
    let mut pairs: Vec<_> = list.iter().flat_map(|list| &list.children).filter_map(pair).collect();
    // They are kept for each VM.
    pairs.shrink_to_fit();
    pairs
}

/// vSphere clears an attribute by setting it to nothing, so an empty one is left out.
pub fn table(values: &[(String, String)], names: &HashMap<String, String>) -> Table {
    let values = values.iter().filter(|(_, value)| !value.is_empty());
    values.filter_map(|(key, value)| Some((names.get(key)?, Setting::Text(value.clone())))).collect()
}

fn call(edit: &Edit, now: &Now) -> Call {
    let fits = |field: &&Element| {
        let class = field.text_at("managedObjectType").filter(|class| !matches!(*class, "" | "ManagedEntity"));
        field.text_at("name") == Some(&edit.field) && class.is_none_or(|class| now.object.class.ends_with(class))
    };
    match now.context.list("field").iter().find(fits).and_then(|field| field.get("key")) {
        Some(key) => {
            let value = Element::leaf("value", edit.new.as_ref().map(Setting::to_string).unwrap_or_default());
            Call::new("SetField", [now.object.element("entity"), key.clone(), value])
        }
        None => {
            let arguments = [Element::leaf("name", &edit.field), Element::leaf("moType", &now.object.class)];
            Call::new("AddCustomFieldDef", arguments).first_step()
        }
    }
}
