//! Words a transition as an event, and as the job that nobody ran.

use serde_json::{Map, Value, json};

use super::basis::Basis;
use super::record::{Record, StateRecord, Status, Verdict};
use super::transition::News;
use crate::inventory::Object;
use crate::outbox::{Event, PackedJob};
use crate::salt::job::{Job, Reply, new_jid};

pub fn event(object: &Object, record: &Record, news: &News) -> Event {
    let with = |status| record.states.iter().filter(move |state| state.verdict.status() == status);
    let (what, mut data) = match news {
        News::Flapping(states) => {
            let states: Vec<_> = states.iter().map(|index| record.states[*index].describe()).collect();
            return object.event("flapping", json!({"states": states}));
        }
        News::Drift(new) => {
            let older = (0..record.states.len())
                .filter(|index| record.states[*index].is_drifted() && !new.contains(index));
            let describe = |index: usize| {
                let mut entry = record.states[index].describe();
                entry["new"] = new.contains(&index).into();
                entry
            };
            let states: Vec<_> = new.iter().copied().chain(older).map(describe).collect();
            (
                "drift",
                json!({"cause": new.iter().map(|index| record.states[*index].cause()).min(), "states": states}),
            )
        }
        News::Compliant => ("compliant", json!({})),
        News::Waived => {
            ("waived", json!({"states": Vec::from_iter(with(Status::Waived).map(StateRecord::describe))}))
        }
        News::Unknown => {
            let states: Vec<_> = with(Status::Unknown)
                .filter(|_| record.reason.is_none())
                .map(StateRecord::describe)
                .collect();
            ("unknown", json!({"reason": unknown_reason(record), "states": states}))
        }
    };
    let jid = new_jid();
    data["jid"] = jid.as_str().into();
    let mut event = object.event(what, data);
    let id = event.data["id"].as_str().unwrap_or_default();
    let (arg, metadata) =
        (json!([{"test": true, "__kwarg__": true}]), json!({"halosphere": what, "event_id": event.event_id}));
    event.job =
        Some(PackedJob::new(&Job::synthetic(&jid, id, "state.apply", arg, metadata, dry_run(record))));
    event
}

fn unknown_reason(record: &Record) -> String {
    let of_state = record.states.iter().find_map(|state| match &state.verdict {
        Verdict::Unknown(reason) => Some(format!("{}: {reason}", state.declaration.label.state_id)),
        _ => None,
    });
    record
        .reason
        .clone()
        .or(of_state)
        .unwrap_or_else(|| "it no longer has any state that can be checked".into())
}

/// What `state.apply test=True` would return for the states that are checked.
fn dry_run(record: &Record) -> Reply {
    if record.reason.is_some() || record.status == Status::NotChecked {
        return Reply::highstate(json!([unknown_reason(record)]), 1);
    }
    let (mut results, mut retcode) = (Map::new(), 0);
    let start_time = chrono::Local::now().format("%H:%M:%S%.6f").to_string();
    for state in &record.states {
        let (result, comment, changes) = match &state.verdict {
            Verdict::NotChecked(_) => continue,
            Verdict::NotApplicable(reason) => (Some(true), format!("Not applicable: {reason}"), Map::new()),
            Verdict::Holds => match state.basis.as_deref() {
                Some(Basis::Attested(attestation)) => (Some(true), attestation.to_string(), Map::new()),
                _ => (Some(true), "Already in the desired state".into(), Map::new()),
            },
            Verdict::Waived(drift, waiver) => {
                (None, format!("Waived ({}): {}", waiver.reason, drift.comment), drift.changes.clone())
            }
            Verdict::Unknown(reason) => (Some(false), reason.clone(), Map::new()),
            Verdict::Drifted(drift) if drift.changes.is_empty() => {
                (Some(false), drift.comment.clone(), Map::new())
            }
            Verdict::Drifted(drift) => {
                (None, format!("Would change: {}", drift.comment), drift.changes.clone())
            }
        };
        retcode = if result == Some(false) { 2 } else { retcode };
        let label = &state.declaration.label;
        let entry = json!({
            "name": label.name, "result": result, "comment": comment, "changes": changes, "__id__": label.state_id,
            "__sls__": label.sls, "__run_num__": results.len(), "start_time": start_time, "duration": 0.0,
        });
        results.insert(state.declaration.tag.clone(), entry);
    }
    Reply::highstate(Value::Object(results), retcode)
}
