//! The engine's answer, and the findings that every format is made of.

use std::borrow::Cow;
use std::fmt;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use super::details::{Attestation, Change, Registered, Severity, Waiver};
use super::details::{even_null, labels, severity};

pub type Time = DateTime<Utc>;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Drifted,
    Unknown,
    Waived,
    NotChecked,
    Compliant,
    NotApplicable,
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Drifted, Self::Unknown, Self::Waived, Self::NotChecked, Self::Compliant, Self::NotApplicable];

    /// Its spelling for programs.
    pub fn key(self) -> &'static str {
        ["drifted", "unknown", "waived", "not_checked", "compliant", "not_applicable"][self as usize]
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::NotChecked => "not checked",
            Self::NotApplicable => "not applicable",
            _ => self.key(),
        }
    }

    pub fn fails(self) -> bool {
        self <= Self::Unknown
    }
}

#[derive(Deserialize)]
pub struct Report<'a> {
    pub generated: Time,
    pub as_of: Option<Time>,
    pub since: Option<Time>,
    /// Those that were given.
    #[serde(default)]
    pub filters: IndexMap<&'a str, Vec<&'a str>>,
    #[serde(default, borrow)]
    pub problems: Vec<&'a str>,
    #[serde(default)]
    pub pauses: Vec<Pause<'a>>,
    pub objects: Vec<Object<'a>>,
    #[serde(default)]
    pub waivers: Vec<Registered<'a>>,
    #[serde(default)]
    pub changes: Vec<Change<'a>>,
}

/// No problem, and no reason to fail a report.
#[derive(Deserialize)]
pub struct Pause<'a> {
    /// A glob of the objects that it covers, if not all.
    pub id: Option<&'a str>,
    pub master: Option<&'a str>,
    pub user: Option<&'a str>,
    pub until: Option<&'a str>,
    pub reason: Option<&'a str>,
}

impl fmt::Display for Pause<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Mending is paused")?;
        let parts = [
            (" on", self.master),
            (" for", self.id),
            (" by", self.user),
            (" until", self.until),
            (":", self.reason),
        ];
        parts
            .iter()
            .try_for_each(|(lead, part)| part.iter().try_for_each(|part| write!(out, "{lead} {part}")))
    }
}

#[derive(Deserialize)]
pub struct Object<'a> {
    pub id: &'a str,
    /// On a top master, the master that it is on.
    pub master: Option<&'a str>,
    pub kind: &'a str,
    pub name: &'a str,
    pub vcenter: &'a str,
    pub datacenter: Option<&'a str>,
    pub cluster: Option<&'a str>,
    pub status: Status,
    pub since: Option<Time>,
    pub confirmed: Option<Time>,
    pub reason: Option<&'a str>,
    #[serde(default)]
    pub problems: Vec<&'a str>,
    #[serde(default)]
    pub states: Vec<State<'a>>,
}

#[derive(Deserialize)]
pub struct State<'a> {
    pub state_id: &'a str,
    pub sls: Option<&'a str>,
    pub fun: &'a str,
    pub name: &'a str,
    #[serde(default, rename = "control", deserialize_with = "labels")]
    pub controls: Vec<String>,
    #[serde(default, deserialize_with = "severity")]
    pub severity: Option<Severity>,
    pub status: Status,
    pub since: Option<Time>,
    pub confirmed: Option<Time>,
    #[serde(default, deserialize_with = "even_null")]
    pub expected: Option<Value>,
    #[serde(default, deserialize_with = "even_null")]
    pub actual: Option<Value>,
    pub cause: Option<&'a str>,
    pub reason: Option<&'a str>,
    #[serde(default)]
    pub flapping: bool,
    pub waiver: Option<Waiver<'a>>,
    pub title: Option<&'a str>,
    /// The part of its control that needs a person.
    pub review: Option<&'a str>,
    pub attestation: Option<Attestation<'a>>,
    /// In a report of what has changed, its status before.
    pub was: Option<Status>,
}

/// Text as it is, and any other value as JSON.
pub fn bare(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// A cluster. Its name alone is not unique, and objects outside clusters are grouped by what they are in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place<'a> {
    pub vcenter: &'a str,
    pub datacenter: Option<&'a str>,
    pub cluster: Option<&'a str>,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.vcenter)?;
        self.datacenter.iter().chain(&self.cluster).try_for_each(|part| write!(out, "/{part}"))?;
        if self.cluster.is_none() { out.write_str(" (no cluster)") } else { Ok(()) }
    }
}

/// What a finding counts towards in a report by control.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic<'a> {
    Control(&'a str),
    /// The id of a state that names no control.
    State(&'a str),
    /// The finding is about an object, and not one of its states.
    Object,
}

impl fmt::Display for Topic<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Topic::Control(control) => out.write_str(control),
            Topic::State(id) => write!(out, "state: {id}"),
            Topic::Object => out.write_str("(whole object)"),
        }
    }
}

/// One row of evidence: a state of an object, or something about the object that no state shows.
#[derive(Clone, Copy)]
pub struct Finding<'a> {
    pub object: &'a Object<'a>,
    pub state: Option<&'a State<'a>>,
    pub status: Status,
    pub since: Option<Time>,
    pub confirmed: Option<Time>,
    pub reason: Option<&'a str>,
}

impl Report<'_> {
    pub fn findings(&self) -> impl Iterator<Item = Finding<'_>> {
        self.objects.iter().flat_map(Object::findings)
    }

    pub fn is_clean(&self) -> bool {
        self.problems.is_empty() && !self.findings().any(|finding| finding.status.fails())
    }
}

impl Object<'_> {
    pub fn place(&self) -> Place<'_> {
        Place { vcenter: self.vcenter, datacenter: self.datacenter, cluster: self.cluster }
    }

    /// At least one, and always one with the object's own status. A problem is an unknown finding.
    pub fn findings(&self) -> impl Iterator<Item = Finding<'_>> {
        let whole = self.whole();
        let is_a_problem =
            self.status == Status::Unknown && self.reason.is_none() && !self.problems.is_empty();
        let own =
            (!is_a_problem && self.states.iter().all(|state| state.status != self.status)).then_some(whole);
        let problems = self.problems.iter().map(move |problem| Finding {
            status: Status::Unknown,
            since: None,
            reason: Some(problem),
            ..whole
        });
        let states = self.states.iter().map(move |state| Finding {
            object: self,
            state: Some(state),
            status: state.status,
            since: state.since,
            confirmed: state.confirmed,
            reason: state.reason.or(self.reason.filter(|_| state.status == Status::Unknown)),
        });
        own.into_iter().chain(problems).chain(states)
    }

    /// The object as one finding.
    pub fn whole(&self) -> Finding<'_> {
        let idle = self.states.is_empty() && !self.status.fails();
        let reason = self.reason.or(idle.then_some("it has no states"));
        let Self { status, since, confirmed, .. } = *self;
        Finding { object: self, state: None, status, since, confirmed, reason }
    }
}

impl<'a> Finding<'a> {
    pub fn severity(&self) -> Option<&'a Severity> {
        self.state?.severity.as_ref()
    }

    pub fn title(&self) -> Option<&'a str> {
        self.state?.title
    }

    pub fn controls(&self) -> String {
        self.state.map(|state| state.controls.join(", ")).unwrap_or_default()
    }

    /// Never empty.
    pub fn topics(&self) -> Vec<Topic<'a>> {
        match self.state {
            None => vec![Topic::Object],
            Some(state) if state.controls.is_empty() => vec![Topic::State(state.state_id)],
            Some(state) => state.controls.iter().map(|control| Topic::Control(control)).collect(),
        }
    }

    /// What was found, and why it has its status. Values are JSON, so that `5`, `"5"` and `""` can be told apart.
    pub fn facts(&self) -> Vec<String> {
        self.facts_with(Value::to_string, Value::to_string)
    }

    /// The same, for a reader who knows no JSON.
    pub fn facts_in_words(&self) -> Vec<String> {
        self.facts_with(
            |value| super::words::expected(value).join(", "),
            |value| super::words::found(value).join(", "),
        )
    }

    fn facts_with(&self, expected: fn(&Value) -> String, found: fn(&Value) -> String) -> Vec<String> {
        let mut parts: Vec<String> = self.reason.iter().map(|reason| reason.to_string()).collect();
        match self.state {
            Some(State { attestation: Some(attestation), .. }) => parts = vec![attestation.to_string()],
            Some(state) => {
                parts.extend(state.expected.iter().map(|value| format!("expected {}", expected(value))));
                parts.extend(state.actual.iter().map(|value| format!("found {}", found(value))));
            }
            None => {}
        }
        parts
    }

    /// What people have said of it, and what is left for one to do.
    pub fn remarks(&self) -> Vec<String> {
        let Some(state) = self.state else { return Vec::new() };
        let review =
            state.review.filter(|_| state.attestation.is_none() && self.status != Status::NotApplicable);
        let review = review.map(|review| format!("needs a person: {review}"));
        state.waiver.iter().map(Waiver::to_string).chain(review).collect()
    }

    /// All that there is to say of it, in one line.
    pub fn detail(&self) -> String {
        let mut parts = self.facts();
        if let Some(state) = self.state {
            parts.extend(
                state.cause.filter(|_| state.attestation.is_none()).map(|cause| format!("cause: {cause}")),
            );
            parts.extend(state.flapping.then(|| "flapping".into()));
            parts.extend(state.was.map(|was| format!("was {}", was.words())));
        }
        [parts, self.remarks()].concat().join("; ")
    }
}

pub fn word(severity: Option<&Severity>) -> &str {
    severity.map_or("", |severity| &severity.word)
}
