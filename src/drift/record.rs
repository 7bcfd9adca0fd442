//! What is remembered of an object's compliance. Stored as JSON: add fields with defaults, and never rename one.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::evidence::cloud;
use crate::shared::Pool;
use crate::store::time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Compliant,
    Drifted,
    #[default]
    Unknown,
    Waived,
    NotChecked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// The object moved away from a state that held.
    Change,
    /// The states changed.
    Desired,
    /// It never held.
    Initial,
}

/// How events and reports name a state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    pub state_id: String,
    pub sls: Option<String>,
    pub fun: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<Value>,
}

/// A state of the highstate, as far as its history depends on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Declaration {
    /// Its key in a highstate return.
    pub tag: String,
    /// A digest of its function, name and arguments.
    pub fingerprint: String,
    pub label: Label,
}

impl Declaration {
    pub fn shared(self) -> Arc<Self> {
        static POOL: LazyLock<Pool<Declaration>> = LazyLock::new(Pool::default);
        POOL.share(self)
    }

    fn read_shared<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<Self>, D::Error> {
        Self::deserialize(from).map(Self::shared)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deviation {
    pub expected: Value,
    pub actual: Value,
    pub comment: String,
    /// What mending would change; empty for a state that only audits.
    pub changes: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub reason: String,
    /// Unix milliseconds.
    pub expires: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Holds,
    Drifted(Box<Deviation>),
    Waived(Box<Deviation>, Box<Waiver>),
    Unknown(String),
    NotChecked(String),
}

impl Verdict {
    pub fn status(&self) -> Status {
        match self {
            Verdict::Holds => Status::Compliant,
            Verdict::Drifted(_) => Status::Drifted,
            Verdict::Waived(..) => Status::Waived,
            Verdict::Unknown(_) => Status::Unknown,
            Verdict::NotChecked(_) => Status::NotChecked,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateRecord {
    #[serde(deserialize_with = "Declaration::read_shared")]
    pub declaration: Arc<Declaration>,
    pub verdict: Verdict,
    /// When its status last changed, in Unix milliseconds.
    pub since: i64,
    /// The cause of its drift, present or next.
    pub cause: Cause,
    /// Whether a `drift` event has told of its present drift.
    pub announced: bool,
    /// When it drifted, within the flap window.
    pub drifts: Vec<i64>,
    pub flapping: bool,
}

impl StateRecord {
    pub fn is_drifted(&self) -> bool {
        self.verdict.status() == Status::Drifted
    }

    /// Its entry in an event's `states`.
    pub fn describe(&self) -> Value {
        let mut entry = json!(self.declaration.label);
        match &self.verdict {
            Verdict::Holds => {}
            Verdict::Drifted(deviation) | Verdict::Waived(deviation, _) => {
                entry["expected"] = deviation.expected.clone();
                entry["actual"] = deviation.actual.clone();
                entry["cause"] = json!(self.cause);
            }
            Verdict::Unknown(reason) | Verdict::NotChecked(reason) => {
                entry["reason"] = reason.as_str().into()
            }
        }
        if let Verdict::Waived(_, waiver) = &self.verdict {
            entry["waiver"] = json!({"reason": waiver.reason, "expires": time(waiver.expires)});
        }
        entry
    }

    /// Its row in a report.
    pub fn row(&self) -> Value {
        let mut row = self.describe();
        row["status"] = json!(self.verdict.status());
        row["since"] = time(self.since).into();
        if self.flapping {
            row["flapping"] = true.into();
        }
        row
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub status: Status,
    pub since: i64,
    /// Why the object as a whole cannot be judged. Its states then keep their last verdicts, for their causes.
    pub reason: Option<String>,
    /// What the last event said.
    pub announced: Option<Status>,
    /// Whether its states have ever been judged.
    pub judged: bool,
    /// Mistakes in its waivers and windows.
    pub problems: Vec<String>,
    pub states: Vec<StateRecord>,
}

impl Record {
    /// What it says of the object as a whole.
    pub fn summary(&self) -> Map<String, Value> {
        let mut summary = Map::from_iter([
            ("status".into(), json!(self.status)),
            ("since".into(), time(self.since).into()),
        ]);
        summary.extend(self.reason.as_deref().map(|reason| ("reason".into(), reason.into())));
        summary.extend((!self.problems.is_empty()).then(|| ("problems".into(), json!(self.problems))));
        summary
    }

    /// As `drift.status` shows it.
    pub fn describe(&self) -> Value {
        let mut all = Value::from(self.summary());
        all["states"] = self.states.iter().map(StateRecord::row).collect();
        cloud(&mut all);
        all
    }
}
