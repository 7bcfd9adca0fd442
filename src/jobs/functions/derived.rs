//! The function that lists each resource whose states are derived, or that asks for one.

use std::sync::LazyLock;

use super::vsphere::read;
use super::{Function, On, value};
use crate::settings::resource::{Layout, States};
use crate::settings::{Field, Resource, Type};
use crate::states::derived::{listing, only_kind};
use crate::{input, resources};

pub static FUNCTIONS: LazyLock<Vec<Function>> =
    LazyLock::new(|| resources::ALL.iter().filter_map(|it| function(it)).collect());

fn getter_and_noun(resource: &Resource) -> Option<(&'static str, &'static str)> {
    match resource.states {
        States::Derived { getter, noun, .. } | States::Listed { getter, noun, .. } => Some((getter, noun)),
        States::Written { .. } | States::NotCaptured => None,
    }
}

fn function(resource: &Resource) -> Option<Function> {
    let (getter, noun) = getter_and_noun(resource)?;
    let fields = match resource.states {
        States::Derived { present, .. } => format!("the fields that `{present}` takes"),
        _ => {
            let shown = resource.fields.iter().filter(|it| it.name != Field::PRESENT.name);
            let shown = shown.filter(|field| !matches!(field.of, Type::Secret));
            input::join(shown.map(|field| format!("`{}`", field.name)))
        }
    };
    let doc = match resource.layout {
        Layout::Items => format!("Each {noun} by its name, with {fields}."),
        Layout::Fields => format!("The {noun}, with {fields}."),
    };
    let run: super::Run = value!(|call| {
        let is_its =
            |it: &&&Resource| getter_and_noun(it).is_some_and(|(getter, _)| getter == call.function.name);
        let family = resources::ALL.iter().find(is_its).expect("the function was made from it").family();
        listing(&family, &read(&call, family.clone()).await?)
    });
    Some(Function { on: On::VSphere(only_kind(resource)), ..Function::new(getter, &[], doc.leak(), run) })
}
