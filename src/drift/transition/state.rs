//! Takes one state from its last record to its next, and above all decides the cause of its drift.

use std::sync::Arc;

use super::Clock;
use crate::drift::basis::Basis;
use crate::drift::record::{Cause, Declaration, StateRecord, Status, Target, Verdict};
use crate::drift::waivers::Waivers;

/// What judging one state found.
pub struct Judged {
    pub declaration: Arc<Declaration>,
    pub verdict: Verdict,
    /// It was seen to hold. A state that runs only on a condition can, although it gets no verdict.
    pub holds: bool,
    /// The status of each object in its scope, by serial.
    pub members: Vec<(i64, Status)>,
    /// When the waiver that pillar gives it expires.
    pub waived_until: Option<i64>,
    pub basis: Option<Arc<Basis>>,
}

impl Judged {
    pub fn new(declaration: Arc<Declaration>, verdict: Verdict) -> Self {
        Self {
            declaration,
            holds: verdict == Verdict::Holds,
            verdict,
            members: Vec::new(),
            waived_until: None,
            basis: None,
        }
    }

    pub fn waived(self, waivers: &Waivers, now: i64) -> Self {
        let waived_until = waivers.policy.waiver(&self.declaration.label, now).map(|waiver| waiver.expires);
        let verdict = match self.verdict {
            Verdict::Drifted(deviation) => match waivers.of(&self.declaration, now) {
                Some(waiver) => Verdict::Waived(deviation, waiver.clone().into()),
                None => Verdict::Drifted(deviation),
            },
            verdict => verdict,
        };
        Self { verdict, waived_until, ..self }
    }
}

/// The last record of a state, as far as it can be believed once the comparisons have changed. That it
/// held under the old ones says nothing, so it keeps its cause only if it was found the same again.
pub(super) fn after_upgrade(last: &StateRecord, now: &Verdict) -> StateRecord {
    let is_same = match (last.verdict.deviation(), now.deviation()) {
        (Some(before), Some(now)) => before.expected == now.expected,
        _ => [&last.verdict, now].iter().all(|verdict| verdict.status() == Status::NotChecked),
    };
    if is_same {
        last.clone()
    } else {
        StateRecord { cause: Cause::Desired, members: Vec::new(), ..last.clone() }
    }
}

/// `first` is the cause of a state that has no last record.
pub(super) fn advance(last: Option<&StateRecord>, judged: Judged, first: Cause, clock: Clock) -> StateRecord {
    let status = judged.verdict.status();
    let same = last.filter(|last| last.verdict.status() == status);
    let is_attested = matches!(judged.basis.as_deref(), Some(Basis::Attested(_)));
    let cause = if is_attested { Cause::Desired } else { last.map_or(first, |last| last.cause) };
    let members = members(last, &judged, cause, clock.now);

    let before = |member: &Target| last?.member(member.member?);
    let newly_drifted: Vec<_> = members
        .iter()
        .filter(|member| member.drifted)
        .map(before)
        .filter(|was| !was.is_some_and(|was| was.drifted))
        .collect();
    // Many members that each drift once are not flapping.
    let drifts_again =
        newly_drifted.iter().flatten().any(|was| was.since != 0 && clock.now - was.since < clock.flap_window);
    let mut drifts = last.map(|last| last.drifts.clone()).unwrap_or_default();
    if status == Status::Drifted && (same.is_none() || drifts_again) {
        drifts.push(clock.now);
    }
    drifts.retain(|at| clock.now - at < clock.flap_window);
    drifts.drain(..drifts.len().saturating_sub(clock.flap_limit + 1));

    let had_waiver = last.is_some_and(|last| last.waiver_lost || last.waived_until > Some(clock.now));
    StateRecord {
        since: same.map_or(clock.now, |last| last.since),
        cause: if judged.holds { Cause::Change } else { cause },
        // A record from before members were kept has told of them all.
        announced: same
            .is_some_and(|last| last.announced && (newly_drifted.is_empty() || last.members.is_empty())),
        // It ends only after a whole window with no new drift.
        flapping: drifts.len() > clock.flap_limit
            || (last.is_some_and(|last| last.flapping) && !drifts.is_empty()),
        drifts,
        waived_until: judged.waived_until,
        waiver_lost: had_waiver && judged.waived_until.is_none() && !judged.holds,
        members,
        basis: judged.basis,
        declaration: judged.declaration,
        verdict: judged.verdict,
    }
}

/// Each member has a cause of its own: that the state held on one host says nothing about the next.
fn members(last: Option<&StateRecord>, judged: &Judged, cause: Cause, now: i64) -> Vec<Target> {
    let known = last.map_or(&[][..], |last| &last.members);
    if judged.members.is_empty() {
        // Its scope could not be resolved.
        return known.iter().map(|member| Target { drifted: false, ..*member }).collect();
    }
    let of_newcomer = if cause == Cause::Change && !known.is_empty() { Cause::Initial } else { cause };
    let member = |&(serial, status): &(i64, Status)| {
        let found = known.binary_search_by_key(&Some(serial), |member| member.member);
        let newcomer = Target { member: Some(serial), cause: of_newcomer, drifted: false, since: 0 };
        let before = found.map_or(newcomer, |index| known[index]);
        let drifted = status == Status::Drifted;
        Target {
            cause: if status == Status::Compliant { Cause::Change } else { before.cause },
            drifted,
            since: if drifted && !before.drifted { now } else { before.since },
            ..before
        }
    };
    let mut members: Vec<_> = judged.members.iter().map(member).collect();
    members.sort_by_key(|member| member.member);
    members
}
