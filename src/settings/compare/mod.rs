//! Compares the settings of several objects of one kind: what differs, who is odd, and what most have.

mod selection;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
pub use selection::{Selection, is_own};
use serde::Serialize;
use serde_json::{Map, Value};

use super::secret::shown;
use super::{Family, Setting, Snapshot, Table};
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

/// Which settings differ. Saying on whom costs many times more, and is left to [`Split::vote`].
#[derive(Default)]
pub struct Survey {
    pub splits: Vec<Split>,
    pub gaps: Vec<Gap>,
}

/// A setting that has more than one value.
pub struct Split {
    /// `<family>.<key>`.
    pub setting: String,
    family: Family,
    /// By id.
    tables: Arc<[(String, Table)]>,
}

/// Compares what `selections` choose of `families`. The cost is linear in the members.
pub fn compare(members: &[Member], families: &[Family], selections: &[Selection]) -> Comparison {
    let Survey { splits, gaps } = survey(members, families, selections);
    Comparison { disagreements: splits.iter().map(Split::vote).collect(), gaps }
}

pub fn survey(members: &[Member], families: &[Family], selections: &[Selection]) -> Survey {
    let mut survey = Survey::default();
    let mut reached = Vec::new();
    for Member { id, settings } in members {
        match settings {
            Ok(settings) => reached.push((id, settings)),
            Err(reason) => survey.gaps.push(Gap { id: id.clone(), family: None, reason: reason.clone() }),
        }
    }
    for family in families {
        let mut tables = Vec::new();
        for (id, settings) in &reached {
            match settings.table(family) {
                Ok(table) => tables.push((id.to_string(), table.clone())),
                Err(reason) => survey.gaps.push(Gap {
                    id: id.to_string(),
                    family: Some(family.clone()),
                    reason: format!("{id}: {reason}"),
                }),
            }
        }
        let tables = Arc::<[_]>::from(tables);
        let distinct: IndexSet<_> = tables.iter().map(|(_, table)| table).collect();
        let Some(first) = distinct.first() else { continue };
        for key in differing(first, distinct.iter().copied()) {
            let is_chosen = family.lists(key) && selections.iter().any(|one| one.chooses(family, key));
            let mut meanings = distinct.iter().filter_map(|table| meaning(family, key, table));
            if is_chosen && meanings.next().is_some_and(|first| meanings.any(|other| other != first)) {
                let (setting, family, tables) = (format!("{family}.{key}"), family.clone(), tables.clone());
                survey.splits.push(Split { setting, family, tables });
            }
        }
    }
    survey
}

/// The keys in which any of `others` differs from `table`.
pub fn differing<'a>(table: &'a Table, others: impl Iterator<Item = &'a Table>) -> BTreeSet<&'a str> {
    others.filter(|other| *other != table).flat_map(|other| table.diff(other)).map(|(key, ..)| key).collect()
}

/// `None` for a table that has no say: an item that it lacks is one difference, not one for each of its fields.
fn meaning(family: &Family, key: &str, table: &Table) -> Option<Option<Setting>> {
    (!family.is_of_missing_item(key, table))
        .then(|| table.get(key).map(|held| family.type_of(key).fold(held)))
}

impl Split {
    pub fn vote(&self) -> Disagreement {
        let key = &self.setting[self.family.name().len() + 1..];
        let say = |(id, table): &'_ (String, Table)| {
            Some((id.clone(), meaning(&self.family, key, table)?, table.json(key)))
        };
        let values: Vec<_> = self.tables.iter().filter_map(say).collect();
        let mut votes = IndexMap::<_, (usize, &Value)>::new();
        values.iter().for_each(|(_, meaning, value)| votes.entry(meaning).or_insert((0, value)).0 += 1);
        votes.sort_by(|_, a, _, b| b.0.cmp(&a.0));
        let (leader, (most, commonest)) = votes.first().expect("a split has two values");
        let tie = *most == votes[1].0;
        let odd = values.iter().filter(|(_, meaning, _)| tie || meaning != *leader);
        Disagreement {
            setting: self.setting.clone(),
            tie,
            majority: if tie { Value::Null } else { shown(key, (*commonest).clone()) },
            odd: odd.map(|(id, _, value)| (id.clone(), shown(key, value.clone()))).collect(),
        }
    }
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
