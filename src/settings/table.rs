//! Typed values by key, shared between the objects that agree on them.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use hashbrown::Equivalent;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::shared::{Pool, Pooled, Shared};
use crate::vsphere::Element;

/// A value in vSphere's own type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Setting {
    Bool(bool),
    Int(i64),
    Long(i64),
    Text(String),
    List(Vec<String>),
    /// The value at a property path.
    Other(Box<Value>),
}

impl Setting {
    /// From an `anyType` element. What has no type that we know is text.
    pub fn from_any(value: &Element) -> Self {
        let number = || value.text.trim().parse().ok();
        let typed = match value.kind.as_deref() {
            Some("boolean") => value.flag().map(Setting::Bool),
            Some("int" | "short" | "byte") => number().map(Setting::Int),
            Some("long") => number().map(Setting::Long),
            _ => None,
        };
        typed.unwrap_or_else(|| Setting::Text(value.text.to_string()))
    }

    pub fn to_any(&self, name: &str) -> Element {
        let kind = match self {
            Setting::Bool(_) => "boolean",
            Setting::Int(_) => "int",
            Setting::Long(_) => "long",
            _ => "string",
        };
        Element::leaf(name, self).typed(kind)
    }

    pub fn to_json(&self) -> Value {
        match self {
            Setting::Bool(flag) => (*flag).into(),
            Setting::Int(number) | Setting::Long(number) => (*number).into(),
            Setting::Text(text) => text.as_str().into(),
            Setting::List(items) => items.as_slice().into(),
            Setting::Other(value) => (**value).clone(),
        }
    }

    pub fn items(&self) -> &[String] {
        if let Setting::List(items) = self { items } else { &[] }
    }

    /// An element called `name` for each item of a list.
    pub fn leaves(list: Option<&Setting>, name: &str) -> Vec<Element> {
        list.into_iter().flat_map(Setting::items).map(|item| Element::leaf(name, item)).collect()
    }

    pub fn is_true(&self) -> bool {
        *self == Setting::Bool(true)
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Setting::Text(text) => out.write_str(text),
            other => other.to_json().fmt(out),
        }
    }
}

type Entry = (String, Setting);

/// An entry as it was read. Nearly all are in the pool already, so the key is copied only if it is not.
#[derive(Hash)]
struct Read<'a>(&'a str, Setting);

impl Equivalent<Arc<Entry>> for Read<'_> {
    fn equivalent(&self, entry: &Arc<Entry>) -> bool {
        self.1 == entry.1 && self.0 == entry.0
    }
}

/// Sorted by key. A table or an entry that many objects have is stored once, so a host's options cost 9 KB.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Table(Shared<Entries>);

/// Equal entries are one, so their addresses tell tables apart.
#[derive(Debug, Default, PartialEq, Eq)]
struct Entries(Box<[Arc<Entry>]>);

impl Hash for Entries {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.iter().for_each(|entry| Arc::as_ptr(entry).hash(hasher));
    }
}

impl Deref for Entries {
    type Target = [Arc<Entry>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Pooled for Entries {
    fn pool() -> &'static Pool<Self> {
        static POOL: LazyLock<Pool<Entries>> = LazyLock::new(Pool::default);
        &POOL
    }
}

impl Table {
    pub fn get(&self, key: &str) -> Option<&Setting> {
        self.0.binary_search_by(|entry| entry.0.as_str().cmp(key)).ok().map(|index| &self.0[index].1)
    }

    /// The key's value as JSON; null if it has none.
    pub fn json(&self, key: &str) -> Value {
        self.get(key).map(Setting::to_json).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Setting)> {
        self.0.iter().map(|entry| (entry.0.as_str(), &entry.1))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    /// The names of the things that have a key `<name>.<field>`.
    pub fn names<'a>(&'a self, field: &'a str) -> impl Iterator<Item = &'a str> {
        self.keys().filter_map(move |key| key.strip_suffix(field)?.strip_suffix('.'))
    }

    /// For showing to people: secrets are masked.
    pub fn to_map(&self) -> serde_json::Map<String, Value> {
        self.iter().map(|(key, value)| (key.to_owned(), super::secret::shown(key, value.to_json()))).collect()
    }

    /// A copy in which these keys have these values, or none.
    pub fn patched(&self, changes: Vec<(String, Option<Setting>)>) -> Table {
        if changes.is_empty() {
            return self.clone();
        }
        let changed: HashSet<_> = changes.iter().map(|(key, _)| key.as_str()).collect();
        let mut entries: Vec<_> =
            self.0.iter().filter(|entry| !changed.contains(entry.0.as_str())).cloned().collect();
        let added: Table = changes.iter().filter_map(|(key, value)| Some((key, value.clone()?))).collect();
        entries.extend(added.0.iter().cloned());
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Self(Entries(entries.into()).into())
    }

    /// Each key whose value differs, with its value here and in `other`.
    pub fn diff<'a>(&'a self, other: &'a Table) -> Vec<(&'a str, Option<&'a Setting>, Option<&'a Setting>)> {
        let (mut here, mut there, mut differences) = (&self.0[..], &other.0[..], Vec::new());
        loop {
            let same = here.iter().zip(there).take_while(|(a, b)| Arc::ptr_eq(a, b)).count();
            (here, there) = (&here[same..], &there[same..]);
            let Some(key) = here.first().into_iter().chain(there.first()).map(|entry| &entry.0).min() else {
                return differences;
            };
            let [old, new] = [&mut here, &mut there].map(|rest| {
                let entry = rest.first().filter(|entry| entry.0 == *key)?;
                *rest = &rest[1..];
                Some(&entry.1)
            });
            differences.push((key.as_str(), old, new));
        }
    }
}

impl<K: AsRef<str>> FromIterator<(K, Setting)> for Table {
    /// Of two entries with one key, the first is kept.
    fn from_iter<I: IntoIterator<Item = (K, Setting)>>(entries: I) -> Self {
        static POOL: LazyLock<Pool<Entry>> = LazyLock::new(Pool::default);
        let own = |Read(key, value): Read<'_>| (key.to_owned(), value);
        let mut entries: Vec<_> =
            entries.into_iter().map(|(key, value)| POOL.share_as(Read(key.as_ref(), value), own)).collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|later, first| later.0 == first.0);
        Self(Entries(entries.into()).into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_diff_has_exactly_the_keys_that_differ(a in btree_map("[a-e]", 0..3i64, 0..5), b in btree_map("[a-e]", 0..3i64, 0..5)) {
            let [old, new] = [&a, &b].map(|map| map.iter().rev().map(|(key, n)| (key, Setting::Long(*n))).collect::<Table>());
            let expected: Vec<_> = ["a", "b", "c", "d", "e"].into_iter().filter(|key| a.get(*key) != b.get(*key)).collect();
            let expected: Vec<_> = expected.into_iter().map(|key| (key, old.get(key), new.get(key))).collect();
            prop_assert_eq!(old.diff(&new), expected);
        }

        #[test]
        fn tables_share_the_entries_that_they_agree_on(a in btree_map("[a-e]", 0..2i64, 0..5), b in btree_map("[a-e]", 0..2i64, 0..5)) {
            let [old, new] = [&a, &b].map(|map| map.iter().map(|(key, n)| (key, Setting::Long(*n))).collect::<Table>());
            for (here, there) in old.0.iter().flat_map(|here| new.0.iter().map(move |there| (here, there))) {
                prop_assert_eq!(Arc::ptr_eq(here, there), **here == **there);
            }
        }
    }
}
