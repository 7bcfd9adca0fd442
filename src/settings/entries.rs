//! What the resources' readers build their tables with.

use super::{Setting, Table};
use crate::vsphere::{Element, MoRef};

/// Collects entries, leaving out those that vSphere did not send.
#[derive(Default)]
pub struct Entries {
    entries: Vec<(String, Setting)>,
    prefix: String,
}

impl Entries {
    /// The fields that follow are this item's.
    pub fn item(&mut self, name: &str) -> &mut Self {
        self.prefix = format!("{name}.");
        self
    }

    pub fn add(&mut self, field: &str, value: Option<Setting>) -> &mut Self {
        self.entries.extend(value.map(|value| (format!("{}{field}", self.prefix), value)));
        self
    }

    pub fn text(&mut self, field: &str, from: &Element, path: &str) -> &mut Self {
        self.add(field, from.text_at(path).map(|text| Setting::Text(text.into())))
    }

    pub fn flag(&mut self, field: &str, from: &Element, path: &str) -> &mut Self {
        self.add(field, from.flag_at(path).map(Setting::Bool))
    }

    pub fn number(&mut self, field: &str, from: &Element, path: &str) -> &mut Self {
        self.add(field, from.text_at(path).and_then(|text| text.trim().parse().ok()).map(Setting::Int))
    }

    pub fn list(&mut self, field: &str, items: Vec<String>) -> &mut Self {
        self.add(field, Some(Setting::List(items)))
    }

    pub fn table(&mut self) -> Table {
        self.entries.drain(..).collect()
    }
}

pub fn one(key: &str, value: Setting) -> Table {
    [(key, value)].into_iter().collect()
}

/// What a reader gives for an object in a field that [names objects](super::Field::names_objects).
pub fn reference(object: &MoRef) -> String {
    format!("{}:{}", object.class, object.id)
}

/// Sorted, for lists whose order means nothing.
pub fn set(mut items: Vec<String>) -> Vec<String> {
    items.sort();
    items.dedup();
    items
}

/// An IPv6 address has many spellings. This is the one that the journal shows.
pub fn address(text: &str) -> String {
    text.parse::<std::net::IpAddr>().map_or_else(|_| text.into(), |address| address.to_string())
}

pub fn addresses(from: &Element, name: &str) -> Vec<String> {
    from.texts(name).iter().filter(|text| !text.is_empty()).map(|text| address(text)).collect()
}
