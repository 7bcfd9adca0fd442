//! A record as it is held between evaluations. Objects share the states that differ only in their time.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::record::{Record, StateRecord, Verdict};
use crate::shared::Pool;

/// With no `since`, and with its times of drift counted from that.
#[derive(PartialEq)]
struct Timeless(StateRecord);

impl Eq for Timeless {}

impl Hash for Timeless {
    /// Equal declarations, and equal bases, are one.
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (Arc::as_ptr(&self.0.declaration), self.0.basis.as_ref().map(Arc::as_ptr)).hash(hasher);
        self.0.drifts.hash(hasher);
        match &self.0.verdict {
            Verdict::Holds => {}
            Verdict::Drifted(found) | Verdict::Waived(found, _) => {
                (&found.comment, &found.actual).hash(hasher)
            }
            Verdict::Unknown(reason) | Verdict::NotChecked(reason) | Verdict::NotApplicable(reason) => {
                reason.hash(hasher)
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(from = "Record")]
pub(super) struct Packed {
    /// All but the states.
    pub head: Record,
    states: Box<[(Arc<Timeless>, i64)]>,
}

impl From<Record> for Packed {
    fn from(mut head: Record) -> Self {
        static POOL: LazyLock<Pool<Timeless>> = LazyLock::new(Pool::default);
        let pack = |mut state: StateRecord| {
            let since = std::mem::take(&mut state.since);
            state.drifts.iter_mut().for_each(|at| *at -= since);
            // The hash does not tell members apart.
            let is_common = state.members.is_empty();
            (if is_common { POOL.share(Timeless(state)) } else { Arc::new(Timeless(state)) }, since)
        };
        let mut states = Vec::with_capacity(head.states.len());
        states.extend(std::mem::take(&mut head.states).into_iter().map(pack));
        Self { head, states: states.into() }
    }
}

impl Packed {
    pub fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.states.iter().map(|(state, _)| &state.0.verdict)
    }

    pub fn unpack(&self) -> Record {
        let states = self.states.iter().map(|(state, since)| {
            let mut state = StateRecord { since: *since, ..state.0.clone() };
            state.drifts.iter_mut().for_each(|at| *at += since);
            state
        });
        Record { states: states.collect(), ..self.head.clone() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_record_comes_back_whole_and_only_what_is_alike_is_shared() {
        let record = |since: i64, found: Value| -> Record {
            let label = json!({"state_id": "a", "sls": null, "fun": "f", "name": "a"});
            let state = json!({
                "declaration": {"tag": "a", "fingerprint": "", "label": label}, "verdict": "holds", "since": since,
                "cause": "change", "announced": false, "drifts": [since], "flapping": false, "basis": {"found": found},
            });
            serde_json::from_value(json!({"since": since, "states": [state]})).unwrap()
        };
        let records = [record(1, json!(5)), record(2, json!(5)), record(2, json!(6))];
        let packed = records.clone().map(Packed::from);
        assert_eq!(packed.each_ref().map(Packed::unpack), records);
        let [first, later, other] = packed.each_ref().map(|it| &it.states[0].0);
        assert!(Arc::ptr_eq(first, later) && !Arc::ptr_eq(later, other));
    }
}
