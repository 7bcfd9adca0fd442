//! Custom attributes, on any kind of object.

use super::Definition;
use super::vm::text_rule;
use crate::settings::{Family, Setting};
use crate::states::{Access, Difference, Result, Want};
use crate::vsphere::{Element, Error};

pub const ATTRIBUTE_PRESENT: Definition = Definition {
    names: &["vsphere.attribute_present"],
    kind: None,
    arguments: &["value", "accept"],
    inherited: &[],
    doc: "The custom attribute `name` has `value`. One that vCenter does not have yet is defined for this kind of object.",
    parse: |name, fields| Ok(Box::new(vec![Want::new(Family::Attributes, name, text_rule(fields)?).alone()])),
};

pub(super) async fn write(access: &Access<'_>, difference: &Difference) -> Result<()> {
    let (handle, name) = (&access.handle, difference.key());
    let manager = handle.service("customFieldsManager").await?;
    let find = async || {
        let fields = handle.custom_fields().await?.unwrap_or_default();
        let fits = |field: &&Element| {
            let class =
                field.text_at("managedObjectType").filter(|class| !matches!(*class, "" | "ManagedEntity"));
            field.text_at("name") == Some(name)
                && class.is_none_or(|class| handle.moref.class.ends_with(class))
        };
        Ok::<_, Error>(fields.children.iter().find(fits).and_then(|field| field.get("key")).cloned())
    };
    let mut key = find().await?;
    if key.is_none() {
        let arguments = [Element::leaf("name", name), Element::leaf("moType", &handle.moref.class)];
        key = match handle.client.write(&Element::call("AddCustomFieldDef", &manager, arguments)).await {
            // Another object's run defined it at the same moment.
            Err(error) if error.is("DuplicateName") => Some(find().await?.ok_or(error)?),
            added => added?.get("returnval.key").cloned(),
        };
    }
    let value = Element::leaf("value", difference.new_value().map(Setting::to_string).unwrap_or_default());
    let arguments =
        [handle.moref.element("entity"), key.ok_or_else(|| Error::lacks("attribute key"))?, value];
    handle.client.write(&Element::call("SetField", &manager, arguments)).await?;
    Ok(())
}
