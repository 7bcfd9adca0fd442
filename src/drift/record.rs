//! What is remembered of an object's compliance. Stored as JSON: add fields with defaults, and never rename one.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::basis::Basis;
use super::evidence::mark_unknown;
use crate::shared::Pool;
use crate::states::review::Subject;
use crate::store::time;

/// How the reason of a state that conflicts with another begins.
pub(super) const CONFLICT: &str = "conflict: ";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Compliant,
    Drifted,
    #[default]
    Unknown,
    Waived,
    NotChecked,
    NotApplicable,
}

impl Status {
    /// An object has the first of these that any of its states has.
    pub const DECIDING: [Self; 5] =
        [Self::Drifted, Self::Unknown, Self::Waived, Self::Compliant, Self::NotApplicable];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// The object moved away from a state that held.
    Change,
    /// The states changed, a waiver went before its date, or a new release compares differently.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The part of its control that needs a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
}

impl Label {
    pub fn subject(&self) -> Subject<'_> {
        Subject { name: &self.name, control: self.control.as_ref() }
    }
}

/// A state of the highstate, as far as its history depends on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Declaration {
    /// Its key in a highstate return.
    pub tag: String,
    /// A digest of its function, name and arguments.
    pub fingerprint: String,
    /// A digest of its `onchanges` and `onfail`, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<String>,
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
    /// Why only a person may make those changes, if that is so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risky: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub reason: String,
    /// Unix milliseconds.
    pub expires: i64,
    /// Its last day as it was typed, if it was given no time of day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_day: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
}

impl Waiver {
    pub fn describe(&self) -> Value {
        let until = time(self.expires);
        let mut entry = json!({"reason": self.reason, "expires": self.last_day.as_ref().unwrap_or(&until), "until": until});
        for (key, text) in [("owner", &self.owner), ("ticket", &self.ticket)] {
            if let Some(text) = text {
                entry[key] = text.as_str().into();
            }
        }
        entry
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Holds,
    Drifted(Box<Deviation>),
    Waived(Box<Deviation>, Box<Waiver>),
    Unknown(String),
    NotChecked(String),
    NotApplicable(String),
}

impl Verdict {
    pub fn status(&self) -> Status {
        match self {
            Verdict::Holds => Status::Compliant,
            Verdict::Drifted(_) => Status::Drifted,
            Verdict::Waived(..) => Status::Waived,
            Verdict::Unknown(_) => Status::Unknown,
            Verdict::NotChecked(_) => Status::NotChecked,
            Verdict::NotApplicable(_) => Status::NotApplicable,
        }
    }

    pub fn deviation(&self) -> Option<&Deviation> {
        match self {
            Verdict::Drifted(deviation) | Verdict::Waived(deviation, _) => Some(deviation),
            _ => None,
        }
    }

    /// Whether it cannot be judged because another state wants a different value.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Verdict::Unknown(reason) if reason.starts_with(CONFLICT))
    }
}

/// How a state stands on one of the objects that it is aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The serial of an object below, or `None` for the one that has the state.
    pub member: Option<i64>,
    pub cause: Cause,
    pub drifted: bool,
    /// When it last drifted, in Unix milliseconds; 0 if it never has.
    pub since: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateRecord {
    #[serde(deserialize_with = "Declaration::read_shared")]
    pub declaration: Arc<Declaration>,
    pub verdict: Verdict,
    /// When its status last changed, in Unix milliseconds.
    pub since: i64,
    /// See [`StateRecord::cause`], which allows for members and waivers.
    pub(super) cause: Cause,
    /// Whether a `drift` event has told of its present drift.
    pub announced: bool,
    /// When it drifted, within the flap window.
    pub drifts: Vec<i64>,
    pub flapping: bool,
    /// When the waiver that pillar gives it expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) waived_until: Option<i64>,
    /// That waiver went before its date, and the state has not held since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) waiver_lost: bool,
    /// The objects in its scope, by serial.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) members: Vec<Target>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "Basis::read_shared")]
    pub(super) basis: Option<Arc<Basis>>,
}

impl StateRecord {
    /// The cause of its drift, present or next.
    pub fn cause(&self) -> Cause {
        let of_members = self.members.iter().filter(|member| member.drifted).map(|member| member.cause).min();
        if self.waiver_lost { Cause::Desired } else { of_members.unwrap_or(self.cause) }
    }

    /// The object itself, or each member of the state's scope.
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        let own = self.members.is_empty().then(|| self.itself());
        own.into_iter().chain(self.members.iter().map(|member| self.with_waiver(member)))
    }

    pub fn member(&self, serial: i64) -> Option<Target> {
        let index = self.members.binary_search_by_key(&Some(serial), |member| member.member).ok()?;
        Some(self.with_waiver(&self.members[index]))
    }

    fn itself(&self) -> Target {
        Target { member: None, cause: self.cause(), drifted: self.is_drifted(), since: self.since }
    }

    fn with_waiver(&self, member: &Target) -> Target {
        Target { cause: if self.waiver_lost { Cause::Desired } else { member.cause }, ..*member }
    }

    pub fn is_drifted(&self) -> bool {
        self.verdict.status() == Status::Drifted
    }

    /// Its entry in an event's `states`.
    pub fn describe(&self) -> Value {
        let mut entry = json!(self.declaration.label);
        match &self.verdict {
            Verdict::Holds => {
                if let Some(Basis::Found(found)) = self.basis.as_deref() {
                    entry["actual"] = found.clone();
                }
            }
            Verdict::Drifted(deviation) | Verdict::Waived(deviation, _) => {
                entry["expected"] = deviation.expected.clone();
                entry["actual"] = deviation.actual.clone();
                entry["cause"] = json!(self.cause());
            }
            Verdict::Unknown(reason) | Verdict::NotChecked(reason) | Verdict::NotApplicable(reason) => {
                entry["reason"] = reason.as_str().into()
            }
        }
        if let Verdict::Waived(_, waiver) = &self.verdict {
            entry["waiver"] = waiver.describe();
        }
        if let Some(Basis::Attested(attestation)) = self.basis.as_deref() {
            entry["attestation"] = attestation.describe();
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

/// A state that left the highstate while it did not hold, as when its file is empty for a moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Missing {
    pub state: StateRecord,
    /// Unix milliseconds.
    pub since: i64,
    /// It is still expected back, so the object is not called compliant.
    pub awaited: bool,
}

impl Missing {
    pub fn reason(&self) -> String {
        let state = &self.state.declaration.label.state_id;
        format!("the drifted state '{state}' has just left its highstate; its file may be half saved")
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
    /// Mistakes in its waivers, windows and attestations.
    pub problems: Vec<String>,
    pub states: Vec<StateRecord>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Missing>,
    /// The edition of the comparisons that gave these verdicts.
    pub edition: u32,
    /// Its pillar has had change windows, and nobody has said since that it needs none.
    #[serde(skip_serializing_if = "is_default")]
    pub had_windows: bool,
    /// When it last moved away from a state that held, in Unix milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved: Option<i64>,
}

impl Record {
    pub fn state(&self, tag: &str) -> Option<&StateRecord> {
        self.states.iter().find(|state| state.declaration.tag == tag)
    }

    /// What it says of the object as a whole.
    pub fn summary(&self) -> Map<String, Value> {
        let mut summary = Map::from_iter([
            ("status".into(), json!(self.status)),
            ("since".into(), time(self.since).into()),
        ]);
        let awaited = self.missing.iter().find(|missing| missing.awaited && self.status == Status::Unknown);
        if let Some(reason) = self.reason.clone().or_else(|| awaited.map(Missing::reason)) {
            summary.insert("reason".into(), reason.into());
        }
        summary.extend((!self.problems.is_empty()).then(|| ("problems".into(), json!(self.problems))));
        summary
    }

    /// As `drift.status` shows it.
    pub fn describe(&self) -> Value {
        let mut all = Value::from(self.summary());
        all["states"] = self.states.iter().map(StateRecord::row).collect();
        mark_unknown(&mut all);
        all
    }
}
