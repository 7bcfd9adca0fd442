//! Decides, from the last record and the new verdicts, what has changed and what to announce. Pure.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use super::record::{Cause, Declaration, Record, StateRecord, Status, Verdict};

/// The verdict on each state, or why the object cannot be judged at all.
pub type Judgement = Result<Vec<(Arc<Declaration>, Verdict)>, String>;

#[derive(Clone, Copy)]
pub struct Clock {
    /// Unix milliseconds.
    pub now: i64,
    pub flap_window: i64,
    pub flap_limit: usize,
}

/// An event to fire. Numbers are places in the new record's `states`.
#[derive(Debug, PartialEq)]
pub enum News {
    /// The states whose drift is new.
    Drift(Vec<usize>),
    Compliant,
    /// What is left of its drift is waived.
    Waived,
    Unknown,
    Flapping(Vec<usize>),
}

pub fn advance(before: &Record, judgement: Judgement, clock: Clock) -> (Record, Vec<News>) {
    let mut record = before.clone();
    let mut news = Vec::new();
    match judgement {
        Err(reason) => (record.status, record.reason) = (Status::Unknown, Some(reason)),
        Ok(verdicts) => {
            let known: HashMap<_, _> =
                before.states.iter().map(|state| (&state.declaration.tag, state)).collect();
            let first = if before.judged { Cause::Desired } else { Cause::Initial };
            let mut flapping = Vec::new();
            record.states = Vec::with_capacity(verdicts.len());
            for (declaration, verdict) in verdicts {
                let last = known
                    .get(&declaration.tag)
                    .filter(|last| last.declaration.fingerprint == declaration.fingerprint);
                let state = advance_state(last.copied(), declaration, verdict, first, clock);
                if state.flapping && !last.is_some_and(|last| last.flapping) {
                    flapping.push(record.states.len());
                }
                record.states.push(state);
            }
            news.extend((!flapping.is_empty()).then_some(News::Flapping(flapping)));
            let has = |status: &Status| record.states.iter().any(|state| state.verdict.status() == *status);
            record.status = [Status::Drifted, Status::Unknown, Status::Waived, Status::Compliant]
                .into_iter()
                .find(has)
                .unwrap_or(Status::NotChecked);
            (record.reason, record.judged) = (None, true);
        }
    }
    if record.status != before.status || before.since == 0 {
        record.since = clock.now;
    }
    news.extend(announce(&mut record));
    (record, news)
}

fn advance_state(
    last: Option<&StateRecord>,
    declaration: Arc<Declaration>,
    verdict: Verdict,
    first: Cause,
    clock: Clock,
) -> StateRecord {
    let status = verdict.status();
    let same = last.filter(|last| last.verdict.status() == status);
    let mut drifts = last.map(|last| last.drifts.clone()).unwrap_or_default();
    if status == Status::Drifted && same.is_none() {
        drifts.push(clock.now);
    }
    drifts.retain(|at| clock.now - at < clock.flap_window);
    drifts.drain(..drifts.len().saturating_sub(clock.flap_limit + 1));
    StateRecord {
        declaration,
        verdict,
        since: same.map_or(clock.now, |last| last.since),
        cause: if status == Status::Compliant {
            Cause::Change
        } else {
            last.map_or(first, |last| last.cause)
        },
        announced: same.is_some_and(|last| last.announced),
        // It ends only after a whole window with no new drift.
        flapping: drifts.len() > clock.flap_limit
            || (last.is_some_and(|last| last.flapping) && !drifts.is_empty()),
        drifts,
    }
}

fn announce(record: &mut Record) -> Option<News> {
    let told = record.announced;
    let (status, news) = match record.status {
        Status::Drifted => {
            let is_new = |state: &StateRecord| {
                state.is_drifted() && !state.flapping && (!state.announced || told != Some(Status::Drifted))
            };
            let new: Vec<_> =
                (0..record.states.len()).filter(|index| is_new(&record.states[*index])).collect();
            new.iter().for_each(|index| record.states[*index].announced = true);
            (Status::Drifted, (!new.is_empty()).then_some(News::Drift(new)))
        }
        Status::Compliant => (
            Status::Compliant,
            matches!(told, Some(Status::Drifted | Status::Unknown | Status::Waived))
                .then_some(News::Compliant),
        ),
        Status::Waived => {
            (Status::Waived, matches!(told, Some(Status::Drifted | Status::Unknown)).then_some(News::Waived))
        }
        Status::Unknown => (Status::Unknown, (told != Some(Status::Unknown)).then_some(News::Unknown)),
        // Losing its states mends nothing, so an object that was drifted is not called compliant.
        Status::NotChecked => (Status::Unknown, (told == Some(Status::Drifted)).then_some(News::Unknown)),
    };
    if news.is_some() {
        record.announced = Some(status);
    }
    news
}
