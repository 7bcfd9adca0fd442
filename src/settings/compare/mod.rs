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
        let chosen = keys.into_iter().filter(|key| selections.iter().any(|one| one.chooses(family, key)));
        comparison.disagreements.extend(chosen.filter_map(|key| vote(family, key, &tables)));
    }
    comparison
}

/// The keys in which any of `others` differs from `table`. Equal tables share their entries, and cost one pass over pointers.
pub fn differing<'a>(table: &'a Table, others: impl Iterator<Item = &'a Table>) -> BTreeSet<&'a str> {
    others.filter(|other| *other != table).flat_map(|other| table.diff(other)).map(|(key, ..)| key).collect()
}

fn vote(family: &Family, key: &str, tables: &[(&str, &Table)]) -> Option<Disagreement> {
    // As JSON, a number is the same whether a version of ESXi calls it int or long.
    let values = tables.iter().map(|(id, table)| (*id, table.json(key)));
    let values: Vec<_> = values.filter(|(_, value)| !(value.is_null() && is_detail(family, key))).collect();
    let mut votes = IndexMap::<&Value, usize>::new();
    values.iter().for_each(|(_, value)| *votes.entry(value).or_default() += 1);
    votes.sort_by(|_, a, _, b| b.cmp(a));
    let ((leader, most), (_, next)) = (votes.get_index(0)?, votes.get_index(1)?);
    let tie = most == next;
    let odd = values.iter().filter(|(_, value)| tie || value != *leader);
    Some(Disagreement {
        setting: format!("{family}.{key}"),
        tie,
        majority: if tie { Value::Null } else { shown(key, (*leader).clone()) },
        odd: odd.map(|(id, value)| (id.to_string(), shown(key, value.clone()))).collect(),
    })
}

/// A service, ruleset or port group that an object lacks is one difference, not one for each of its fields.
fn is_detail(family: &Family, key: &str) -> bool {
    let details: &[&str] = match family {
        Family::Services => &[".policy"],
        Family::Firewall => &[".all_ip", ".ip_address", ".ip_network"],
        Family::Network | Family::Portgroups => &[".mac_changes", ".forged_transmits"],
        _ => &[],
    };
    details.iter().any(|detail| key.ends_with(detail))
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
