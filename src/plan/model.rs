//! A plan, as the control socket and `--json` give it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::changes::Risk;
use crate::inventory::Object;
use crate::kind::Kind;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The riskiest first.
    pub changes: Vec<Row<Change>>,
    pub dropped: Vec<Row<Dropped>>,
    pub conflicts: Vec<Row<Conflict>>,
    /// What does not render, and states that a run would refuse.
    pub errors: Vec<Row<Problem>>,
    /// States that only audit, and would start to fail.
    pub audits: Vec<Row<Audit>>,
    pub policy: Vec<Row<PolicyChange>>,
    /// Objects that the edit may reach, and that cannot be judged now.
    pub unknown: Vec<Row<Unknown>>,
    pub minions: Vec<String>,
    /// Minions that `minions` may be wrong about, each with the reason.
    pub unvouched: BTreeMap<String, String>,
    pub notes: Vec<String>,
    pub replaced: Vec<Replaced>,
    pub files: Vec<File>,
    pub objects: usize,
    /// How many of the objects get other states or another pillar.
    pub reached: usize,
}

/// Something about one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row<T> {
    pub id: String,
    pub kind: Kind,
    #[serde(flatten)]
    pub what: T,
}

impl<T> Row<T> {
    pub fn new(object: &Object, what: T) -> Self {
        Self { id: object.id(), kind: object.kind, what }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub state_id: String,
    pub path: String,
    pub old: Value,
    pub new: Value,
    pub risk: Risk,
    /// A waiver covers the state, so only a state run would write it.
    pub waived: bool,
    /// The object that has the state, if it reaches this one through scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    pub state_id: String,
    pub sls: Option<String>,
    pub fun: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    /// The ids of the two states.
    pub first: String,
    pub second: String,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// `None` if it is not one state's.
    pub state_id: Option<String>,
    pub error: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub state_id: String,
    pub path: String,
    pub actual: Value,
    pub expected: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicyChange {
    /// Such as `waiver` or `window`.
    pub what: String,
    pub change: Edit,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unknown {
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    Added,
    Changed,
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tree {
    States,
    Pillar,
}

/// One of the master's roots or remotes, and the folder or ref that stood for it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Replaced {
    pub kind: Tree,
    pub source: String,
    pub by: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct File {
    pub kind: Tree,
    pub path: String,
    pub change: Edit,
    /// Where the master has it, or would have it.
    pub on_master: String,
}

impl Plan {
    /// Takes the rows of a plan for other objects.
    pub(super) fn absorb(&mut self, other: Plan) {
        self.changes.extend(other.changes);
        self.dropped.extend(other.dropped);
        self.conflicts.extend(other.conflicts);
        self.errors.extend(other.errors);
        self.audits.extend(other.audits);
        self.policy.extend(other.policy);
        self.unknown.extend(other.unknown);
        self.reached += other.reached;
    }

    /// Each object's rows stay in the order of its run.
    pub(super) fn sort(&mut self) {
        fn by_id<T>(rows: &mut [Row<T>]) {
            rows.sort_by(|a, b| a.id.cmp(&b.id));
        }
        self.changes.sort_by(|a, b| b.what.risk.cmp(&a.what.risk).then_with(|| a.id.cmp(&b.id)));
        by_id(&mut self.dropped);
        by_id(&mut self.conflicts);
        by_id(&mut self.errors);
        by_id(&mut self.audits);
        by_id(&mut self.policy);
        by_id(&mut self.unknown);
        self.unknown.dedup();
    }

    pub fn has_differences(&self) -> bool {
        let counts = [self.changes.len(), self.dropped.len(), self.conflicts.len(), self.audits.len()];
        counts.into_iter().chain([self.policy.len(), self.minions.len()]).any(|count| count > 0)
    }

    /// As `diff` exits. A plan that could not judge an object never says that nothing changes.
    pub fn exit_code(&self) -> u8 {
        match (self.errors.is_empty(), self.has_differences(), self.unknown.is_empty()) {
            (true, true, _) => 1,
            (true, false, true) => 0,
            _ => 2,
        }
    }
}
