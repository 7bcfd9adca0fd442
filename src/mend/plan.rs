//! Which states a mend may write, and on which objects. Pure.

use super::case::{Case, Hold, Reason};
use super::guards::Guards;
use super::request::{Request, key};
use crate::drift::record::{Cause, Declaration, StateRecord, Target, Verdict};

/// Why a state may be looked at and not written.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum SkipReason {
    Waived,
    Cause,
    Unknown,
    /// It is owed a mend, once this lifts.
    Held(Hold),
}

/// One drifted state on one object.
#[derive(Clone, Debug)]
pub(super) struct Item {
    pub tag: String,
    pub state_id: String,
    pub member: Option<i64>,
    pub key: String,
    since: i64,
}

impl Item {
    fn new(state: &StateRecord, target: Target) -> Self {
        Self {
            tag: state.declaration.tag.clone(),
            state_id: state.declaration.label.state_id.clone(),
            member: target.member,
            key: key(state, target),
            since: target.since.max(state.since),
        }
    }

    /// Tells this drift from a later one of the same state.
    pub fn occurrence(&self) -> String {
        format!("{}/{}", self.since, self.key)
    }
}

/// The drift that a request covers and that can be written.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub picked: Vec<Item>,
    /// What has to wait, for a reason of its own.
    pub left: Vec<(Item, Hold)>,
}

/// The rules for one request on one object, at one moment.
pub(super) struct Rules<'a> {
    pub case: &'a Case<'a>,
    pub guards: &'a Guards,
    pub request: &'a Request,
}

impl Rules<'_> {
    pub fn plan(&self) -> Plan {
        let record = &self.case.compliance.record;
        let is_writable = |state: &StateRecord| matches!(&state.verdict, Verdict::Drifted(drift) if !drift.changes.is_empty());
        let mut plan = Plan::default();
        for state in record.states.iter().filter(|state| is_writable(state)) {
            for target in state.targets().filter(|target| target.drifted) {
                match self.skip_target(state, target) {
                    None => plan.picked.push(Item::new(state, target)),
                    Some(SkipReason::Held(hold)) => plan.left.push((Item::new(state, target), hold)),
                    Some(_) => {}
                }
            }
        }
        for gone in record.missing.iter().filter(|gone| gone.awaited && is_writable(&gone.state)) {
            let owed = gone
                .state
                .targets()
                .filter(|target| target.drifted && self.request.covers(&gone.state, *target));
            plan.left.extend(
                owed.map(|target| {
                    (Item::new(&gone.state, target), Hold::new(Reason::Unknown, gone.reason()))
                }),
            );
        }
        plan
    }

    /// Why nothing of a state may be written. A scoped state may be if one of its drifted members may.
    pub fn skip(&self, state: &StateRecord) -> Option<SkipReason> {
        let any_drifted = state.targets().any(|target| target.drifted);
        let targets = state.targets().filter(|target| target.drifted || !any_drifted);
        let reasons: Option<Vec<_>> = targets.map(|target| self.skip_target(state, target)).collect();
        reasons?.into_iter().next()
    }

    /// Why a state may not be written on the object that has it, or on this member of its scope.
    pub fn skip_on(&self, state: &StateRecord, serial: i64) -> Option<SkipReason> {
        match state.member(serial) {
            Some(target) => self.skip_target(state, target),
            None if serial == self.case.object.serial => self.skip(state),
            None => Some(SkipReason::Unknown),
        }
    }

    fn skip_target(&self, state: &StateRecord, target: Target) -> Option<SkipReason> {
        let Case { compliance, now, .. } = self.case;
        let is_asked_for = match &state.verdict {
            _ if compliance.waivers.of(&state.declaration, *now).is_some() => {
                return Some(SkipReason::Waived);
            }
            Verdict::Waived(..) => return Some(SkipReason::Waived),
            Verdict::Unknown(_) => return Some(SkipReason::Unknown),
            // A state that runs on a condition need never have held, but nobody may have edited it since it could have.
            Verdict::NotChecked(_) => target.cause != Cause::Desired,
            _ => !target.drifted && target.cause == Cause::Change,
        };
        if !is_asked_for && !self.request.covers(state, target) {
            return Some(SkipReason::Cause);
        }
        self.check_state(state, target).err().map(SkipReason::Held)
    }

    fn check_state(&self, state: &StateRecord, target: Target) -> Result<(), Hold> {
        let label = &state.declaration.label;
        if let Some(why) = state.verdict.deviation().and_then(|deviation| deviation.risky.as_ref()) {
            return Err(risky(&label.state_id, why));
        }
        if state.flapping && state.is_drifted() {
            let detail = format!("'{}' keeps drifting back; find what is changing it", label.state_id);
            return Err(Hold::new(Reason::Flapping, detail));
        }
        let freeze = self.case.object.freeze.as_ref();
        let of_sls = freeze.zip(label.sls.as_ref()).and_then(|(freeze, sls)| freeze.disabled_by(sls));
        if let Some(by) = of_sls.or_else(|| freeze?.disables_function(&label.fun)) {
            let detail = format!(
                "'{}' is disabled; run `state.enable {by}` on {}",
                label.state_id, self.case.object.id
            );
            return Err(Hold::new(Reason::Frozen, detail));
        }
        let Some(serial) = target.member else { return Ok(()) };
        let member = (self.case.member)(serial);
        let member = member.ok_or_else(|| Hold::new(Reason::Unknown, "an object in its scope has gone"))?;
        self.guards.check_target(&member, false, self.case.now)
    }

    /// Asked just before each write: `planned` is the state as the mend found it, and `serial` the object written to.
    pub fn allow_write(&self, planned: &Declaration, serial: i64) -> Result<(), Hold> {
        if let Some(reason) = self.case.compliance.unknown() {
            return Err(Hold::new(Reason::Unknown, reason));
        }
        self.guards.check(self.case, self.request.in_maintenance)?;
        let is_same = |state: &&StateRecord| {
            (&state.declaration.fingerprint, &state.declaration.conditions)
                == (&planned.fingerprint, &planned.conditions)
        };
        let state = self.case.compliance.record.state(&planned.tag).filter(is_same);
        match state.map_or(Some(SkipReason::Cause), |state| self.skip_on(state, serial)) {
            None => Ok(()),
            Some(SkipReason::Held(hold)) => Err(hold),
            Some(_) => {
                let detail =
                    format!("'{}' or its waivers changed while the mend waited", planned.label.state_id);
                Err(Hold::new(Reason::Interrupted, detail))
            }
        }
    }
}

pub(super) fn risky(state_id: &str, why: &str) -> Hold {
    let detail = format!(
        "'{state_id}' is left to a person, since {why}; run `state.apply`, or give the state `mend: true`"
    );
    Hold::new(Reason::Risky, detail)
}
