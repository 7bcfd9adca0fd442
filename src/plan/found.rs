//! What a rehearsal found, in a form that tells whether another found the same.

use std::collections::HashSet;

use super::model::{Audit, Change, Conflict, Problem, Row, Unknown};
use crate::inventory::Object;

#[derive(Default)]
pub(super) struct Rehearsed {
    pub changes: Found<Change>,
    pub audits: Found<Audit>,
    pub conflicts: Found<Conflict>,
    pub errors: Found<Problem>,
    pub unknown: Found<Unknown>,
}

/// A row's `meaning` never leaves the engine, so it holds the secret values that the row hides.
pub(super) struct Found<T> {
    rows: Vec<((i64, String), Row<T>)>,
    meanings: HashSet<(i64, String)>,
}

impl<T> Default for Found<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), meanings: HashSet::new() }
    }
}

impl<T> Found<T> {
    /// Keeps the first of those that mean the same.
    pub fn add(&mut self, object: &Object, meaning: String, what: T) {
        if self.meanings.insert((object.serial, meaning.clone())) {
            self.rows.push(((object.serial, meaning), Row::new(object, what)));
        }
    }

    pub fn has(&self, object: &Object, meaning: String) -> bool {
        self.meanings.contains(&(object.serial, meaning))
    }

    pub fn new_since(self, before: &Self) -> Vec<Row<T>> {
        self.rows.into_iter().filter(|(key, _)| !before.meanings.contains(key)).map(|(_, row)| row).collect()
    }
}
