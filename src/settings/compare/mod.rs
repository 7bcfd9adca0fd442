//! Compares the settings of several objects of one kind: what differs, who is odd, and what most have.

mod selection;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use indexmap::IndexMap;
pub use selection::{Selection, is_own};
use serde::Serialize;
use serde_json::{Map, Value};

use super::secret::shown;
use super::{Family, Snapshot, Table};
use crate::input::join;

/// One of the objects compared: its settings, or why it cannot be reached.
pub struct Member {
    pub id: String,
    pub settings: Result<Snapshot, String>,
}

/// A setting that has more than one value. Secrets are masked, and null stands for an object that lacks it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Disagreement {
    /// `<family>.<key>`.
    pub setting: String,
    /// No value is held by more objects than every other value.
    pub tie: bool,
    /// The commonest value. Null in a tie.
    pub majority: Value,
    /// By id, the objects that have another value. In a tie, all of them.
    pub odd: Map<String, Value>,
}

/// What could not be read, and so was not compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub id: String,
    /// `None` for the whole object.
    pub family: Option<Family>,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Comparison {
    pub disagreements: Vec<Disagreement>,
    pub gaps: Vec<Gap>,
}

/// Compares what `selections` choose of `families`. The cost is linear in the members.
pub fn compare(members: &[Member], families: &[Family], selections: &[Selection]) -> Comparison {
    let mut comparison = Comparison::default();
    let mut reached = Vec::new();
    for Member { id, settings } in members {
        match settings {
            Ok(settings) => reached.push((id.as_str(), settings)),
            Err(reason) => comparison.gaps.push(Gap { id: id.clone(), family: None, reason: reason.clone() }),
        }
    }
    for family in families {
        let mut tables = Vec::new();
        for (id, settings) in &reached {
            match settings.table(family) {
                Ok(table) => tables.push((*id, table)),
                Err(reason) => comparison.gaps.push(Gap {
                    id: id.to_string(),
                    family: Some(family.clone()),
                    reason: format!("{id}: {reason}"),
                }),
            }
        }
        let Some((_, first)) = tables.first() else { continue };
        let keys = differing(first, tables.iter().map(|(_, table)| *table));
        let chosen = keys
            .into_iter()
            .filter(|key| family.lists(key) && selections.iter().any(|one| one.chooses(family, key)));
        comparison.disagreements.extend(chosen.filter_map(|key| vote(family, key, &tables)));
    }
    comparison
}

/// The keys in which any of `others` differs from `table`. Equal tables share their entries, and cost one pass over pointers.
pub fn differing<'a>(table: &'a Table, others: impl Iterator<Item = &'a Table>) -> BTreeSet<&'a str> {
    others.filter(|other| *other != table).flat_map(|other| table.diff(other)).map(|(key, ..)| key).collect()
}

fn vote(family: &Family, key: &str, tables: &[(&str, &Table)]) -> Option<Disagreement> {
    // An item that an object lacks is one difference, not one for each of its fields.
    let tables = tables.iter().filter(|(_, table)| !family.is_of_missing_item(key, table));
    let meaning = |table: &Table| table.get(key).map(|held| family.type_of(key).fold(held));
    let values: Vec<_> = tables.map(|(id, table)| (*id, meaning(table), table.json(key))).collect();
    let mut votes = IndexMap::<_, (usize, &Value)>::new();
    values.iter().for_each(|(_, meaning, value)| votes.entry(meaning).or_insert((0, value)).0 += 1);
    votes.sort_by(|_, a, _, b| b.0.cmp(&a.0));
    let ((leader, (most, commonest)), (_, (next, _))) = (votes.get_index(0)?, votes.get_index(1)?);
    let tie = most == next;
    let odd = values.iter().filter(|(_, meaning, _)| tie || meaning != *leader);
    Some(Disagreement {
        setting: format!("{family}.{key}"),
        tie,
        majority: if tie { Value::Null } else { shown(key, (*commonest).clone()) },
        odd: odd.map(|(id, _, value)| (id.to_string(), shown(key, value.clone()))).collect(),
    })
}

impl std::fmt::Display for Disagreement {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let word = |value: &Value| if value.is_null() { "unset".into() } else { value.to_string() };
        let odd = join(self.odd.iter().map(|(id, value)| format!("{} on {id}", word(value))));
        match self.tie {
            true => write!(out, "{} is a tie: {odd}", self.setting),
            false => write!(out, "{} is {odd}, and {} on the majority", self.setting, word(&self.majority)),
        }
    }
}
