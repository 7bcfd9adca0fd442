//! The function that lists each resource whose states are derived.

use std::sync::LazyLock;

use super::vsphere::read;
use super::{Function, On, value};
use crate::resources;
use crate::settings::Resource;
use crate::settings::resource::{Layout, States};
use crate::states::derived::{listing, only_kind};

pub static FUNCTIONS: LazyLock<Vec<Function>> =
    LazyLock::new(|| resources::ALL.iter().filter_map(|it| function(it)).collect());

fn function(resource: &Resource) -> Option<Function> {
    let States::Derived { getter, present, noun, .. } = resource.states else { return None };
    let doc = match resource.layout {
        Layout::Items => format!("Each {noun} by its name, with the fields that `{present}` takes."),
        Layout::Fields => format!("The {noun}, with the fields that `{present}` takes."),
    };
    let run: super::Run = value!(|call| {
        let is_its = |it: &&&Resource| matches!(it.states, States::Derived { getter, .. } if getter == call.function.name);
        let family = resources::ALL.iter().find(is_its).expect("the function was made from it").family();
        listing(&family, &read(&call, family.clone()).await?)
    });
    Some(Function { on: On::VSphere(only_kind(resource)), ..Function::new(getter, &[], doc.leak(), run) })
}
