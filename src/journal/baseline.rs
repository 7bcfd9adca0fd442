//! The last settings that the journal saw of each object, kept across restarts.

use std::collections::{HashMap, HashSet};

use ring::digest;

use crate::inventory::Object;
use crate::kind::Kind;
use crate::settings::secret::{MASK, shown};
use crate::settings::{Family, Setting, Table};
use crate::store::{Write, journal};

/// A key's value; or `None` where the pattern has the key and the object does not.
type Differences = Vec<(String, Option<Setting>)>;

#[derive(Default)]
pub(super) struct Baseline {
    patterns: HashMap<String, Table>,
    /// With whether it is from an earlier run.
    last: HashMap<i64, Vec<(&'static Family, Table, bool)>>,
}

fn pattern_name(kind: Kind, family: &Family) -> String {
    format!("{kind}.{family}")
}

/// A secret is replaced by a few bits of its digest: enough to see it change, too few to find it from.
pub(super) fn disguise(key: &str, value: &Setting) -> Option<Setting> {
    (matches!(value, Setting::Text(_)) && shown(key, value.to_json()) == MASK)
        .then(|| short_digest(key, value))
}

fn short_digest(key: &str, value: &Setting) -> Setting {
    let digest = digest::digest(&digest::SHA256, format!("{key}={value}").as_bytes());
    Setting::Text(hex::encode(&digest.as_ref()[..2]))
}

/// Whether `stored` stands for `value`. What counts as a secret may have changed since it was stored.
pub(super) fn is_form_of(key: &str, stored: &Setting, value: &Setting) -> bool {
    stored == value || *stored == short_digest(key, value)
}

pub(super) fn only(table: &Table, keeps: impl Fn(&str) -> bool) -> Table {
    table.patched(table.keys().filter(|key| !keeps(key)).map(|key| (key.to_owned(), None)).collect())
}

fn families() -> HashMap<String, &'static Family> {
    let of = |kind: Kind| Family::of(kind).iter().map(move |family| (pattern_name(kind, family), family));
    Kind::ALL.into_iter().flat_map(of).collect()
}

impl Baseline {
    pub fn load(db: &rusqlite::Connection) -> rusqlite::Result<Self> {
        let patterns = journal::patterns::<Vec<(String, Setting)>>(db)?.into_iter();
        let mut baseline = Self {
            patterns: patterns.map(|(name, settings)| (name, Table::from_iter(settings))).collect(),
            ..Self::default()
        };
        let families = families();
        journal::settings(db, |object, name, differences: Differences| {
            if let (Some(family), Some(pattern)) = (families.get(name), baseline.patterns.get(name)) {
                baseline.last.entry(object).or_default().push((family, pattern.patched(differences), true));
            }
        })?;
        Ok(baseline)
    }

    /// Takes out of the stored patterns what is no longer kept, or has become a secret. An object's own row is
    /// rewritten at its first reading.
    pub fn clean_patterns(&mut self, keeps: impl Fn(&Family, &str) -> bool) -> Vec<Write> {
        let mut writes = Vec::new();
        for (name, family) in families() {
            let Some(pattern) = self.patterns.get_mut(&name) else { continue };
            let is_digest = |text: &str| text.len() == 4 && hex::decode(text).is_ok();
            let clean = |(key, value): (&str, &Setting)| match value {
                _ if !keeps(family, key) => Some((key.to_owned(), None)),
                Setting::Text(text) if is_digest(text) => None,
                _ => Some((key.to_owned(), Some(disguise(key, value)?))),
            };
            let changes: Differences = pattern.iter().filter_map(clean).collect();
            if !changes.is_empty() {
                *pattern = pattern.patched(changes);
                writes.push(journal::save_pattern(&name, &Vec::from_iter(pattern.iter())));
            }
        }
        writes
    }

    /// Takes a new table. Returns it with its secrets disguised, and the one before with whether that is from an earlier run.
    pub fn replace(
        &mut self,
        object: &Object,
        family: &'static Family,
        table: &Table,
    ) -> (Table, Option<(Table, bool)>) {
        let disguised = |table: &Table| {
            let secrets =
                table.iter().filter_map(|(key, value)| Some((key.to_owned(), Some(disguise(key, value)?))));
            table.patched(secrets.collect())
        };
        let own = self.last.entry(object.serial).or_default();
        let before = own.iter().position(|(known, ..)| *known == family).map(|index| own.swap_remove(index));
        own.reserve_exact(1);
        // As it came, so that it stays one with the watched copy's.
        own.push((family, table.clone(), false));
        (
            disguised(table),
            before.map(|(_, table, stored)| (if stored { table } else { disguised(&table) }, stored)),
        )
    }

    pub fn keep(&mut self, objects: &HashSet<i64>) {
        self.last.retain(|object, _| objects.contains(object));
    }

    /// `first` gets the write that must reach the store before any object's.
    pub fn save(
        &mut self,
        object: &Object,
        family: &Family,
        table: &Table,
        first: impl FnOnce(Write),
    ) -> Write {
        let name = pattern_name(object.kind, family);
        let pattern = self.patterns.entry(name.clone()).or_insert_with(|| {
            first(journal::save_pattern(&name, &Vec::from_iter(table.iter())));
            table.clone()
        });
        let differences: Vec<_> =
            pattern.diff(table).into_iter().map(|(key, _, value)| (key, value)).collect();
        journal::save_settings(object.serial, &name, &differences)
    }
}
