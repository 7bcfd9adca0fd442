//! Fields that name other objects: vSphere holds references, and people write names.

use crate::settings::prelude::*;
use crate::vsphere::{MoRef, Properties};

/// What a reader gives for a field that `names_objects`, sorted.
pub(super) fn all(from: &Element, name: &str) -> Vec<String> {
    entries::set(
        from.all(name).filter_map(Element::reference).map(|object| entries::reference(&object)).collect(),
    )
}

pub(super) fn name_of(object: &Properties) -> String {
    object.values.get("name").map(|name| decode_name(&name.text)).unwrap_or_default()
}

/// An element called `element` for each of `names`. `noun` says what `known` are, as in "a VM of this cluster".
pub(super) fn elements(
    element: &str,
    names: Option<&Setting>,
    known: &[Properties],
    noun: &str,
) -> Result<Vec<Element>, Refusal> {
    let known: Vec<_> = known.iter().map(|object| (name_of(object), &object.object)).collect();
    let names = names.map_or(&[][..], Setting::items);
    names.iter().map(|name| Ok(find(name, &known, noun)?.element(element))).collect()
}

/// An exact name wins over one in another letter case.
fn find<'a>(name: &str, known: &[(String, &'a MoRef)], noun: &str) -> Result<&'a MoRef, Refusal> {
    let mut found: Vec<_> =
        known.iter().filter(|(known, _)| known.to_lowercase() == name.to_lowercase()).collect();
    if found.iter().any(|(known, _)| known == name) {
        found.retain(|(known, _)| known == name);
    }
    match found.as_slice() {
        [(_, only)] => Ok(only),
        [] => Err(Refusal::new(format!(
            "'{name}' is not {noun}; {}",
            input::hint(name, known.iter().map(|(name, _)| name.as_str()))
        ))),
        several => {
            let moids = input::join(several.iter().map(|(_, object)| &object.id));
            Err(Refusal::new(format!("several are called '{name}' ({moids}); rename all but one")))
        }
    }
}
