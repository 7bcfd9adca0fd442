//! Decides, from a stored write and the settings as they are now, what can go back. Pure.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::changes::record::Record;
use crate::settings::secret::{MASK, shown};
use crate::settings::{Action, Change, Edit, Family, Risk, Setting, Table};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Undone,
    WouldUndo,
    /// It has its earlier value already, or the job only restarted it.
    NothingToDo,
    Skipped,
    Failed,
}

/// One setting that an undo puts back, or does not. `old` is what the job wrote, and `new` what was there before.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Step {
    pub id: String,
    pub path: String,
    pub old: Value,
    pub new: Value,
    pub risk: Risk,
    pub status: Status,
    pub reason: Option<String>,
}

fn show(key: &str, value: Option<&Setting>) -> Value {
    shown(key, value.map(Setting::to_json).unwrap_or_default())
}

/// A step for each edit of an inverse.
pub(super) fn of(
    id: &str,
    inverse: &Change,
    now: &Table,
    outcome: impl Fn(&Edit) -> (Status, Option<String>),
) -> Vec<Step> {
    let risk = inverse.family.risk(inverse, now);
    let step = |edit: &Edit| {
        let (key, (status, reason)) = (inverse.key(&edit.field), outcome(edit));
        let (old, new) = (show(&key, edit.old.as_ref()), show(&key, edit.new.as_ref()));
        Step { id: id.into(), path: inverse.family.path(&key), old, new, risk, status, reason }
    };
    inverse.edits.iter().map(step).collect()
}

pub(super) fn all_skipped(id: &str, record: &Record, reason: &str) -> Vec<Step> {
    let inverses = record.changes().into_iter().rev().filter_map(|change| change.inverse());
    let skipped = inverses
        .flat_map(|inverse| of(id, &inverse, &Table::default(), |_| (Status::Skipped, Some(reason.into()))));
    skipped.chain(without_inverse(id, record)).collect()
}

fn without_inverse(id: &str, record: &Record) -> Vec<Step> {
    let step = |parts: [&str; 3], value: Value, status, reason: &str| {
        let path = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(".");
        Step {
            id: id.into(),
            path,
            old: value.clone(),
            new: value,
            risk: Risk::Safe,
            status,
            reason: Some(reason.into()),
        }
    };
    let lost = |loss| {
        step(
            [&record.family, "", ""],
            Value::Null,
            Status::Skipped,
            &format!("{loss} cannot be put back; set that by hand"),
        )
    };
    let mut steps = Vec::from_iter(record.losses.iter().map(lost));
    for item in &record.items {
        let reason = "it is a secret, whose earlier value is not kept; set it again from pillar";
        steps.extend(
            item.secrets
                .iter()
                .map(|field| step([&record.family, &item.name, field], MASK.into(), Status::Skipped, reason)),
        );
        steps.extend(item.restarted.then(|| {
            step(
                [&record.family, &item.name, ""],
                Value::Null,
                Status::NothingToDo,
                "a restart has no inverse",
            )
        }));
    }
    steps
}

/// The inverses of what still stands as the job left it, last first; and a step for all the rest.
pub(super) fn inverses(id: &str, record: &Record, family: &Family, now: &Table) -> (Vec<Change>, Vec<Step>) {
    let (mut changes, mut steps) = (Vec::new(), without_inverse(id, record));
    for inverse in record.changes().iter().rev().filter_map(Change::inverse) {
        let is_back = |edit: &Edit| inverse.holds_in(edit, edit.new.as_ref(), now);
        let stands = |edit: &Edit| inverse.holds_in(edit, edit.old.as_ref(), now);
        let changed_again = |edit: &Edit| {
            let key = inverse.key(&edit.field);
            (!is_back(edit) && !stands(edit))
                .then(|| format!("{} has changed again, to {}", family.path(&key), show(&key, now.get(&key))))
        };
        // An item that somebody has changed since is theirs: it is neither deleted nor made anew.
        let is_whole = inverse.action() != Action::Update;
        let of_item = inverse.edits.iter().find_map(changed_again).filter(|_| is_whole);
        let (edits, rest) = inverse
            .edits
            .iter()
            .cloned()
            .partition(|edit| of_item.is_none() && stands(edit) && !is_back(edit));
        let outcome = |edit: &Edit| match of_item.clone().or_else(|| changed_again(edit)) {
            None => (Status::NothingToDo, None),
            reason => (Status::Skipped, reason),
        };
        steps.extend(of(id, &Change { edits: rest, ..inverse.clone() }, now, outcome));
        changes.extend(Some(Change { edits, ..inverse.clone() }).filter(|change| !change.edits.is_empty()));
    }
    (changes, steps)
}
