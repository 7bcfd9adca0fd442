//! What a mend was asked to do.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::drift::record::{Cause, Record, StateRecord, Status, Target};

/// Stored as JSON while it is held: add fields with defaults, and never rename one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    causes: Vec<Cause>,
    /// Run the whole highstate, as for a new host.
    pub(super) whole: bool,
    /// The Salt user who asked.
    pub(super) user: Option<String>,
    /// The host may be in maintenance mode, as a new one usually is.
    #[serde(default)]
    pub(super) in_maintenance: bool,
    /// The states that a cause other than `change` meant when it was asked for. A later edit is not among them.
    #[serde(default)]
    approved: BTreeSet<String>,
}

/// Names one form of a state on one object.
pub(super) fn key(state: &StateRecord, target: Target) -> String {
    let declaration = &state.declaration;
    let conditions = declaration.conditions.as_deref().unwrap_or_default();
    format!("{}{conditions}/{}/{}", declaration.fingerprint, target.member.unwrap_or(0), declaration.tag)
}

fn approval(state: &StateRecord, target: Target) -> String {
    format!("{}/{}", target.cause as u8, key(state, target))
}

impl Request {
    pub fn new(causes: Vec<Cause>, user: Option<String>) -> Self {
        Self { causes, user, ..Self::default() }
    }

    pub(super) fn onboarding(user: Option<String>) -> Self {
        Self { whole: true, in_maintenance: true, ..Self::new(vec![Cause::Initial, Cause::Change], user) }
    }

    pub(super) fn causes(&self) -> &[Cause] {
        &self.causes
    }

    /// Whether it only restores, so that its writes are the engine's own and no person's.
    pub(super) fn is_automatic(&self) -> bool {
        self.approved.is_empty() || self.whole
    }

    /// Ties the request to the states as they are in `record`.
    pub(super) fn approving(mut self, record: &Record) -> Self {
        for state in record.states.iter().filter(|state| state.verdict.status() != Status::Waived) {
            let is_meant =
                |target: &Target| target.cause != Cause::Change && self.causes.contains(&target.cause);
            let meant: Vec<_> =
                state.targets().filter(is_meant).map(|target| approval(state, target)).collect();
            self.approved.extend(meant);
        }
        self
    }

    pub(super) fn covers(&self, state: &StateRecord, target: Target) -> bool {
        match target.cause {
            Cause::Change => self.causes.contains(&Cause::Change),
            Cause::Initial if self.whole => true,
            _ => self.approved.contains(&approval(state, target)),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.causes.extend(other.causes);
        self.causes.sort();
        self.causes.dedup();
        self.whole |= other.whole;
        self.in_maintenance |= other.in_maintenance;
        // Whoever approved an edit answers for its write.
        if self.user.is_none() || !other.approved.is_empty() {
            self.user = other.user;
        }
        self.approved.extend(other.approved);
    }

    /// What is left of it once its highstate has run.
    pub(super) fn after_run(self, record: &Record) -> Self {
        if !self.whole {
            return self;
        }
        let Self { approved, .. } = Self::new(vec![Cause::Initial], None).approving(record);
        let approved = self.approved.iter().cloned().chain(approved).collect();
        Self { whole: false, in_maintenance: false, approved, ..self }
    }
}
