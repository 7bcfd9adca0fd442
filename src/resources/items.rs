//! What the resources whose states are written by hand share in `capture`.

use crate::settings::prelude::*;

/// The item's name, and each of its fields that a state sets.
pub(super) fn arguments(original: &Original, item: &str) -> Value {
    let fields = original.family.resource().map_or(&[][..], |resource| resource.fields).iter();
    let fields = fields.filter(|field| field.name != Field::PRESENT.name && !field.is_audit_only);
    let values = fields.map(|field| (field.name, original.value(&format!("{item}.{}", field.name))));
    [("name", item.into())].into_iter().chain(values).collect()
}
