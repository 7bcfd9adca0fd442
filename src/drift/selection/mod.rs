//! Narrows a report's rows to what was asked for, one object at a time, and sums up what follows them. Pure.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::query::{Filter, Pattern, look_up, names_of, severity_of};
use super::record::Status;
use crate::input;
use crate::states::review::stig::is_part_of_vcenter;

const NOTHING_JUDGED: &str =
    "no object has a state that can be checked, so nothing was judged; check the targets in top.sls";

pub struct Selection {
    filter: Filter,
    with_parts: bool,
    problems: Vec<String>,
    /// `None` without `since`.
    changes: Option<Vec<Value>>,
    /// By [`key`]: the status before the first change.
    was: HashMap<String, Value>,
    /// By the waiver's JSON: its controls and objects.
    register: IndexMap<String, (Value, BTreeSet<String>, Vec<Value>)>,
    picked_vcenters: HashSet<String>,
    /// What there was to choose from, for each filter that was given.
    ids: IndexSet<String>,
    severities: IndexSet<String>,
    controls: IndexSet<String>,
    any_picked: bool,
    any_judged: bool,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Names a state of an object, or with a null `state` the object itself.
fn key(id: &Value, state: &Value) -> String {
    json!([id, state["state_id"], state["fun"], state["name"]]).to_string()
}

impl Selection {
    pub fn new(filter: Filter, with_parts: bool, changes: Option<Vec<Value>>, problems: Vec<String>) -> Self {
        let newest_first = changes.iter().flatten().rev();
        Self {
            was: newest_first.map(|change| (key(&change["id"], change), change["from"].clone())).collect(),
            filter,
            with_parts,
            problems,
            changes,
            register: IndexMap::new(),
            picked_vcenters: HashSet::new(),
            ids: IndexSet::new(),
            severities: IndexSet::new(),
            controls: IndexSet::new(),
            any_picked: false,
            any_judged: false,
        }
    }

    /// Whether `id` picks the object. A vCenter must come before its parts.
    pub fn admits(&mut self, object: &Value) -> bool {
        if self.filter.ids.is_empty() {
            return true;
        }
        let [id, kind, vcenter] = ["id", "kind", "vcenter"].map(|key| text(&object[key]));
        self.ids.insert(id.into());
        let is_picked = self.filter.takes_id(id);
        if is_picked && self.with_parts && kind == "vcenter" {
            self.picked_vcenters.insert(vcenter.into());
        }
        is_picked || (is_part_of_vcenter(kind) && self.picked_vcenters.contains(vcenter))
    }

    /// An object that was admitted, with the states that were asked for and the status that those give it.
    pub fn narrow(&mut self, mut object: Value) -> Option<Value> {
        let Value::Array(mut states) = object["states"].take() else { return None };
        let (count, is_lost) = (states.len(), !object["reason"].is_null());
        for state in &mut states {
            look_up(state);
            self.note(state);
        }
        if !self.filter.severities.is_empty() || !self.filter.controls.is_empty() {
            states.retain(|state| self.filter.takes_state(state));
            // An object whose states are not known may well have such a one.
            if states.is_empty() && !(is_lost && count == 0) {
                return None;
            }
        }
        self.any_picked = true;
        self.any_judged |= is_lost || states.iter().any(|state| state["status"] != "not_checked");

        let had_states = !states.is_empty();
        states.retain(|state| self.filter.takes_status(text(&state["status"])));
        let mut stands_alone = (!had_states || is_lost) && self.filter.takes_status(text(&object["status"]));
        if self.changes.is_some() {
            let was_whole = self.was.get(&key(&object["id"], &Value::Null)).filter(|_| is_lost);
            stands_alone &= was_whole.is_some();
            states.retain_mut(|state| match self.was.get(&key(&object["id"], state)) {
                Some(was) => {
                    state["was"] = was.clone();
                    true
                }
                None => was_whole.is_some(),
            });
        }
        // A problem counts as unknown. When it began is not known, so `since` cannot rule it out.
        if !self.filter.takes_status("unknown") {
            object.as_object_mut()?.shift_remove("problems");
        }
        if states.is_empty() && !stands_alone && object.get("problems").is_none() {
            return None;
        }
        if states.len() != count && !is_lost {
            restate(&mut object, &states);
        }
        states.iter().for_each(|state| self.register_waiver(&object["id"], state));
        object["states"] = states.into();
        Some(object)
    }

    fn note(&mut self, state: &Value) {
        if !self.filter.severities.is_empty() {
            self.severities.insert(severity_of(state));
        }
        if !self.filter.controls.is_empty() {
            self.controls.extend(names_of(state));
        }
    }

    fn register_waiver(&mut self, id: &Value, state: &Value) {
        let Some(waiver) = state.get("waiver") else { return };
        let entry = self.register.entry(waiver.to_string());
        let (_, controls, objects) = entry.or_insert_with(|| (waiver.clone(), BTreeSet::new(), Vec::new()));
        controls
            .extend(input::list(&state["control"]).unwrap_or_else(|_| vec![text(&state["state_id"]).into()]));
        if objects.last() != Some(id) {
            objects.push(id.clone());
        }
    }

    /// The rest of the report, as the members of a JSON object.
    pub fn finish(mut self) -> String {
        let mut changes = self.changes.take().unwrap_or_default();
        changes.retain(|change| self.filter.takes_id(text(&change["id"])));
        for change in &changes {
            // It may be of an object or a state that has gone.
            self.ids.insert(text(&change["id"]).into());
            self.note(change);
        }
        changes.retain(|change| change["state_id"].is_null() || self.filter.takes_state(change));
        let is_empty = !self.any_picked && changes.is_empty();
        changes.retain(|change| self.filter.takes_status(text(&change["to"])));
        let Filter { ids, severities, controls, .. } = &self.filter;
        let is_narrowed = !ids.is_empty() || !severities.is_empty() || !controls.is_empty();
        let mut unmatched = self.unmatched();
        if is_narrowed && is_empty {
            unmatched.insert("all".into(), "no state matches all of the filters; leave one out".into());
        } else if !self.any_judged && (self.any_picked || !is_narrowed) {
            let narrowed = "none of the states that were asked for can be checked, so nothing was judged";
            self.problems.insert(0, if is_narrowed { narrowed } else { NOTHING_JUDGED }.into());
        }
        let entry = |(mut waiver, controls, objects): (Value, BTreeSet<String>, Vec<Value>)| {
            (waiver["controls"], waiver["objects"]) = (json!(controls), objects.into());
            waiver
        };
        let mut waivers: Vec<_> = self.register.into_values().map(entry).collect();
        waivers.sort_by(|a, b| text(&a["until"]).cmp(text(&b["until"])));
        let [problems, waivers, changes, unmatched]: [Value; 4] =
            [self.problems.into(), waivers.into(), changes.into(), unmatched.into()];
        format!(r#""problems":{problems},"waivers":{waivers},"changes":{changes},"unmatched":{unmatched}"#)
    }

    /// An error for each item of a filter that matches nothing. On a top master, it is one only if every master says so.
    fn unmatched(&self) -> Map<String, Value> {
        let mut errors = Map::new();
        let mut add = |noun: &str, subject: &str, given: &str, known: &IndexSet<String>| {
            let hint = input::hint(given, known.iter().map(String::as_str).filter(|name| !name.is_empty()));
            errors.insert(
                format!("{noun} {given}"),
                format!("no {subject} has the {noun} '{given}'; {hint}").into(),
            );
        };
        let misses =
            |pattern: &Pattern, known: &IndexSet<String>| !known.iter().any(|name| pattern.matches(name));
        for pattern in self.filter.ids.iter().filter(|pattern| misses(pattern, &self.ids)) {
            add("id", "object", &pattern.text, &self.ids);
        }
        for pattern in self.filter.controls.iter().filter(|pattern| misses(pattern, &self.controls)) {
            add("control", "state", &pattern.text, &self.controls);
        }
        // The usual words are no slip, although no state may have one of them.
        let is_usual = |word: &str| ["critical", "high", "medium", "low"].contains(&word);
        for word in self.filter.severities.iter().filter(|it| !is_usual(it) && !self.severities.contains(*it))
        {
            add("severity", "state", word, &self.severities);
        }
        errors
    }
}

/// Gives the object the status of these states alone, and the time since which they have had it.
fn restate(object: &mut Value, states: &[Value]) {
    let has = |status: &Value| states.iter().any(|state| state["status"] == *status);
    let status = Status::DECIDING.map(|status| json!(status)).into_iter().find(has);
    // With no state left, it is there only for its problems.
    let status =
        status.unwrap_or(json!(if states.is_empty() { Status::Unknown } else { Status::NotChecked }));
    let starts =
        states.iter().filter(|state| state["status"] == status).filter_map(|state| state["since"].as_str());
    if let Some(since) = if status == "compliant" { starts.max() } else { starts.min() } {
        object["since"] = since.into();
    }
    object["status"] = status;
}
