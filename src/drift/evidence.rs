//! The data of a report, for now or for a time in the past.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::ensure;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Monitor;
use super::coverage::silent_since;
use super::desired::sha256;
use super::query::{Filter, Query};
use super::record::Record;
use super::selection::Selection;
use crate::dates;
use crate::input::items;
use crate::inventory::{Health, Object};
use crate::shared::Digest;
use crate::store::{self, Write, history, time};

fn summary(object: &Object, record: &Record) -> Value {
    let mut summary = object.describe();
    summary.as_object_mut().into_iter().for_each(|summary| summary.extend(record.summary()));
    summary
}

/// The rows that take the history from one record to the next.
pub(super) fn changes(
    object: &Object,
    before: &Record,
    after: &Record,
    last_summary: &mut Digest,
) -> Vec<Write> {
    let now = store::now();
    let mut old: HashMap<_, _> =
        before.states.iter().map(|state| (state.declaration.tag.as_str(), state)).collect();
    let mut writes = Vec::new();
    for state in &after.states {
        if old.remove(state.declaration.tag.as_str()) != Some(state) {
            writes.push(history::add(object.serial, &state.declaration.tag, now, Some(&state.row())));
        }
    }
    writes.extend(old.into_keys().map(|tag| history::add(object.serial, tag, now, None)));
    let summary = summary(object, after);
    let digest = sha256(&summary);
    if *last_summary != digest {
        writes.push(history::add(object.serial, history::OBJECT, now, Some(&summary)));
        *last_summary = digest;
    }
    writes
}

/// While an object cannot be judged, neither can any state of it.
pub(super) fn mark_unknown(object: &mut Value) {
    let (reason, since) = (object["reason"].clone(), object["since"].clone());
    let states = object["states"].as_array_mut().into_iter().flatten();
    for state in states
        .filter(|state| !reason.is_null() && state["status"] != "not_checked")
        .filter_map(Value::as_object_mut)
    {
        state.retain(|key, _| {
            !matches!(key.as_str(), "expected" | "actual" | "cause" | "waiver" | "attestation")
        });
        state.extend([
            ("status".into(), "unknown".into()),
            ("reason".into(), reason.clone()),
            ("since".into(), since.clone()),
        ]);
    }
}

impl Monitor {
    /// The report's JSON, an object at a time.
    pub async fn report(self: Arc<Self>, query: Query) -> anyhow::Result<impl Iterator<Item = String>> {
        let now = store::now();
        let as_of = query.as_of.as_ref().map(|given| dates::last_moment(given, now)).transpose()?;
        let since = query.since.as_ref().map(|given| dates::parse_since(given, now)).transpose()?;
        let filter = Filter::new(&query)?;
        let changes = match since {
            Some(since) => Some(self.changes(since, as_of.unwrap_or(now)).await?),
            None => None,
        };
        let (mut problems, mut past, mut present) = (Vec::new(), Vec::new(), Vec::new());
        match as_of {
            Some(at) => past = self.past(at).await?,
            None => {
                present = self.inventory.objects();
                present.sort_by_cached_key(|object| (object.kind, object.id()));
                for vcenter in self.inventory.vcenters.iter().filter(|vcenter| !vcenter.is_current()) {
                    let state = if let Health::Down(reason) = vcenter.health() {
                        format!("down: {reason}")
                    } else {
                        "still loading".into()
                    };
                    problems.push(format!("vCenter {} is {state}", vcenter.name));
                }
            }
        }
        let pauses = if as_of.is_none() { json!(*self.pauses.lock()) } else { json!([]) };
        let head = format!(
            r#"{{"generated":{},"as_of":{},"since":{},"filters":{},"pauses":{pauses},"objects":["#,
            json!(time(store::now())),
            json!(as_of.map(time)),
            json!(since.map(time)),
            filter.describe(),
        );
        let mut selection = Selection::new(filter, query.with_parts, changes, problems);
        present.retain(|object| selection.admits(&object.describe()));
        past.retain(|object| selection.admits(object));
        let mut rows = present.into_iter().map(move |object| self.present(&object)).chain(past);
        let (mut selection, mut separator) = (Some(selection), "");
        let rest = std::iter::from_fn(move || {
            let open = selection.as_mut()?;
            match rows.find_map(|row| open.narrow(row)) {
                Some(row) => Some(format!("{}{row}", std::mem::replace(&mut separator, ","))),
                None => Some(format!("],{}}}", selection.take()?.finish())),
            }
        });
        Ok([head].into_iter().chain(rest))
    }

    fn present(&self, object: &Object) -> Value {
        let record = self.record(object);
        let mut row = summary(object, &record);
        let desired = self.desired(object);
        let watched = if let Some(silent) = silent_since(&object.vcenter) {
            Some(silent)
        } else if record.reason.is_some() {
            object.reach().is_err().then_some(record.since)
        } else {
            *object.vcenter.confirmed.lock()
        };
        let declared: HashMap<_, _> = desired
            .iter()
            .flat_map(|desired| &desired.states)
            .map(|state| (&state.declaration.tag, &state.declared))
            .collect();
        let state = |state: &super::record::StateRecord| {
            let reads = declared
                .get(&state.declaration.tag)
                .and_then(|declared| declared.as_ref().ok())
                .map(|declared| declared.state.reads());
            let confirmed = reads.zip(watched).map(|(reads, watched)| {
                reads.iter().filter_map(|family| object.read_live_at(family)).fold(watched, i64::min)
            });
            let mut row = state.row();
            row["confirmed"] = json!(confirmed.map(time));
            row
        };
        row["confirmed"] = json!(watched.map(time));
        row["states"] = record.states.iter().map(state).collect();
        mark_unknown(&mut row);
        row
    }

    pub(super) fn check_retention(&self, at: i64) -> anyhow::Result<()> {
        let oldest = store::now() - self.inventory.config.retention.as_millis() as i64;
        ensure!(at >= oldest, "history is kept from {} on; see the engine's `retention`", time(oldest));
        Ok(())
    }

    async fn past(&self, at: i64) -> anyhow::Result<Vec<Value>> {
        self.check_retention(at)?;
        self.note_coverage();
        let (rows, covered) =
            self.store.read(move |db| Ok((history::as_of(db, at)?, history::covered_until(db, at)?))).await?;
        let mut objects: IndexMap<i64, Value> = IndexMap::new();
        for (serial, state, mut entry) in rows {
            if state == history::OBJECT {
                entry["states"] = json!([]);
                objects.insert(serial, entry);
            } else if let Some(states) =
                objects.get_mut(&serial).and_then(|object| object["states"].as_array_mut())
            {
                states.push(entry);
            }
        }
        ensure!(!objects.is_empty(), "nothing had been recorded by {}; give a later time", time(at));
        let finish = |mut object: Value| {
            let until = object["vcenter"].as_str().and_then(|vcenter| covered.get(vcenter)).copied();
            // A wait for updates that is still open has confirmed nothing yet.
            let vcenter = self.inventory.vcenters.iter().find(|vcenter| object["vcenter"] == vcenter.name);
            let latest = vcenter.and_then(|vcenter| *vcenter.confirmed.lock()).unwrap_or(at);
            let confirmed = match &object["reason"] {
                Value::Null => json!(until.map(|until| time(until.min(at).min(latest)))),
                _ => object["since"].clone(),
            };
            if until < Some(at) && object["reason"].is_null() && object["status"] != "not_checked" {
                object["status"] = "unknown".into();
                object["reason"] = "it was not being watched at that time".into();
                object["since"] = until.map_or(object["since"].clone(), |until| time(until).into());
            }
            for index in 0..items(&object["states"]).len() {
                object["states"][index]["confirmed"] = if object["states"][index]["status"] == "not_checked" {
                    Value::Null
                } else {
                    confirmed.clone()
                };
            }
            object["confirmed"] = confirmed;
            mark_unknown(&mut object);
            object
        };
        let mut objects: Vec<_> = objects.into_values().collect();
        objects.sort_by_cached_key(|object| {
            (crate::kind::Kind::parse(&object["kind"]).ok(), object["id"].to_string())
        });
        Ok(objects.into_iter().map(finish).collect())
    }
}
