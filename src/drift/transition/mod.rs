//! Decides, from the last record and the new verdicts, what has changed and what to announce. Pure.

mod state;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use self::state::Judged;
use super::Policy;
use super::record::{Cause, Declaration, Missing, Record, StateRecord, Status, Target, Verdict};

/// Raise it in a release that corrects a comparison. Drift that this reveals then has the cause `desired`.
const EDITION: u32 = 1;
/// For how many milliseconds a drifted state that has left the highstate is expected back.
pub const AWAITED_FOR: i64 = 20_000;
/// For how many it keeps its cause, if it does come back.
const REMEMBERED_FOR: i64 = 300_000;

/// What was found of each state, or why the object cannot be judged at all.
pub type Judgement = Result<Vec<Judged>, String>;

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

pub fn advance(before: &Record, judgement: Judgement, policy: &Policy, clock: Clock) -> (Record, Vec<News>) {
    let (mut record, mut news) = match judgement {
        Err(reason) => {
            (Record { status: Status::Unknown, reason: Some(reason), ..before.clone() }, Vec::new())
        }
        Ok(judged) => advance_states(before, judged, clock),
    };
    record.problems.clone_from(&policy.problems);
    record.had_windows = policy.windows.is_some() || policy.lost_windows(before);
    let is_waiting = record.missing.iter().any(|missing| missing.awaited)
        && !matches!(record.status, Status::Drifted | Status::Unknown);
    if is_waiting {
        record.status = Status::Unknown;
    } else {
        news.extend(announce(&mut record));
    }
    if record.status != before.status || before.since == 0 {
        record.since = clock.now;
    }
    // Drift that is only told again, after an outage, is no new move.
    let has_moved = |state: &StateRecord| {
        let is_move = |target: Target| {
            target.drifted && target.cause == Cause::Change && target.since.max(state.since) == clock.now
        };
        state.targets().any(is_move)
    };
    if news.iter().any(
        |news| matches!(news, News::Drift(new) if new.iter().any(|index| has_moved(&record.states[*index]))),
    ) {
        record.moved = Some(clock.now);
    }
    (record, news)
}

fn advance_states(before: &Record, judged: Vec<Judged>, clock: Clock) -> (Record, Vec<News>) {
    let known: HashMap<_, _> = before.states.iter().map(|state| (&state.declaration.tag, state)).collect();
    let first = if before.judged { Cause::Desired } else { Cause::Initial };
    let is_upgrade = before.edition != EDITION;
    // The first edition kept no conditions.
    let is_same = |one: &Declaration, other: &Declaration| {
        (&one.tag, &one.fingerprint) == (&other.tag, &other.fingerprint)
            && (one.conditions == other.conditions || before.edition == 0)
    };
    let mut missing = before.missing.clone();
    missing.retain(|missing| clock.now - missing.since < REMEMBERED_FOR);
    let (mut states, mut flapping, mut any_new) = (Vec::with_capacity(judged.len()), Vec::new(), false);
    for judged in judged {
        let returned = missing.iter().position(|gone| is_same(&gone.state.declaration, &judged.declaration));
        // Once it was no longer awaited, its held mend may have been dropped, so its drift is told again.
        let returned = returned
            .map(|index| missing.remove(index))
            .map(|gone| StateRecord { announced: gone.state.announced && gone.awaited, ..gone.state });
        let last = known.get(&judged.declaration.tag).copied();
        let last = last.filter(|last| is_same(&last.declaration, &judged.declaration)).or(returned.as_ref());
        let upgraded = last.filter(|_| is_upgrade).map(|last| state::after_upgrade(last, &judged.verdict));
        let state = state::advance(upgraded.as_ref().or(last), judged, first, clock);
        if state.flapping && !last.is_some_and(|last| last.flapping) {
            flapping.push(states.len());
        }
        any_new |= last.is_none();
        states.push(state);
    }

    let now: HashMap<_, _> = states.iter().map(|state| (&state.declaration.tag, state)).collect();
    let has_left = |state: &&StateRecord| {
        !now.get(&state.declaration.tag).is_some_and(|now| is_same(&now.declaration, &state.declaration))
    };
    for state in
        before.states.iter().filter(|state| state.verdict != Verdict::Holds && !is_upgrade).filter(has_left)
    {
        // A file that is cut short only loses states, where an edit often brings new ones.
        let sls = &state.declaration.label.sls;
        let is_emptied = states.iter().all(|other| other.declaration.label.sls != *sls);
        let awaited = state.is_drifted() && !any_new && (state.cause() == Cause::Change || is_emptied);
        missing.push(Missing { state: state.clone(), since: clock.now, awaited });
    }
    // A state that could be judged in another form was edited, and its old form has no claim any more.
    missing.retain(|gone| {
        now.get(&gone.state.declaration.tag).is_none_or(|now| now.verdict.status() == Status::Unknown)
    });
    missing.iter_mut().for_each(|gone| gone.awaited &= clock.now - gone.since < AWAITED_FOR);

    let has = |status: &Status| states.iter().any(|state| state.verdict.status() == *status);
    let status = Status::DECIDING.into_iter().find(has);
    let record = Record {
        status: status.unwrap_or(Status::NotChecked),
        reason: None,
        judged: true,
        problems: Vec::new(),
        states,
        missing,
        edition: EDITION,
        ..*before
    };
    (record, Vec::from_iter((!flapping.is_empty()).then_some(News::Flapping(flapping))))
}

/// When time alone will change the record: a waiver, an attestation or a spell of flapping ends, or a missing state is given up.
pub fn next_change(record: &Record, clock: Clock) -> Option<i64> {
    let ends = |state: &StateRecord| match &state.verdict {
        Verdict::Waived(_, waiver) => Some(waiver.expires),
        _ => state.drifts.last().filter(|_| state.flapping).map(|last| last + clock.flap_window),
    };
    let given_up = |gone: &Missing| gone.since + if gone.awaited { AWAITED_FOR } else { REMEMBERED_FOR };
    let attestations = record.states.iter().filter_map(|state| state.basis.as_ref()?.until());
    let all =
        record.states.iter().filter_map(ends).chain(attestations).chain(record.missing.iter().map(given_up));
    all.min().filter(|_| record.reason.is_none())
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
        // A state that has stopped applying leaves nothing to mend, so whoever was told of its drift is told so.
        Status::Compliant | Status::NotApplicable => (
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
