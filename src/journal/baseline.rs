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
    let digest = || digest::digest(&digest::SHA256, format!("{key}={value}").as_bytes());
    (matches!(value, Setting::Text(_)) && shown(key, value.to_json()) == MASK)
        .then(|| Setting::Text(hex::encode(&digest().as_ref()[..2])))
}

impl Baseline {
    pub fn load(db: &rusqlite::Connection) -> rusqlite::Result<Self> {
        let patterns = journal::patterns::<Vec<(String, Setting)>>(db)?.into_iter();
        let mut baseline = Self {
            patterns: patterns.map(|(name, settings)| (name, Table::from_iter(settings))).collect(),
            ..Self::default()
        };
        let families: HashMap<_, _> = Kind::ALL
            .iter()
            .flat_map(|kind| Family::of(*kind).iter().map(|family| (pattern_name(*kind, family), family)))
            .collect();
        journal::settings(db, |object, name, differences: Differences| {
            if let (Some(family), Some(pattern)) = (families.get(name), baseline.patterns.get(name)) {
                baseline.last.entry(object).or_default().push((family, pattern.patched(differences), true));
            }
        })?;
        Ok(baseline)
    }

    /// Takes a new table. Returns it with its secrets disguised, and the one before with whether that is from an earlier run.
    pub fn replace(
        &mut self,
        object: &Object,
        family: &'static Family,
        table: &Table,
    ) -> (Table, Option<(Table, bool)>) {
        let secrets: Differences = table
            .iter()
            .filter_map(|(key, value)| Some((key.to_owned(), Some(disguise(key, value)?))))
            .collect();
        let table = table.patched(secrets);
        let own = self.last.entry(object.serial).or_default();
        let before = own.iter().position(|(known, ..)| *known == family).map(|index| own.swap_remove(index));
        own.push((family, table.clone(), false));
        (table, before.map(|(_, table, stored)| (table, stored)))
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
