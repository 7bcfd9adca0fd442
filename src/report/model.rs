//! The engine's answer, and the findings that every format is made of.

use std::borrow::Cow;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::input::items;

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
}

impl Status {
    pub const ALL: [Self; 5] =
        [Self::Drifted, Self::Unknown, Self::Waived, Self::NotChecked, Self::Compliant];

    /// Its spelling for programs.
    pub fn key(self) -> &'static str {
        ["drifted", "unknown", "waived", "not_checked", "compliant"][self as usize]
    }

    pub fn words(self) -> &'static str {
        if self == Self::NotChecked { "not checked" } else { self.key() }
    }

    pub fn fails(self) -> bool {
        self <= Self::Unknown
    }
}

#[derive(Deserialize)]
pub struct Report<'a> {
    pub generated: Time,
    pub as_of: Option<Time>,
    #[serde(default, borrow)]
    pub problems: Vec<&'a str>,
    #[serde(default)]
    pub pauses: Vec<Pause<'a>>,
    pub objects: Vec<Object<'a>>,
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
}

#[derive(Deserialize)]
pub struct Waiver<'a> {
    pub reason: &'a str,
    pub expires: &'a str,
    pub owner: Option<&'a str>,
    pub ticket: Option<&'a str>,
}

/// A user's word for how much a state matters, in lower case. The gravest sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Severity {
    #[serde(skip)]
    rank: u8,
    pub word: String,
}

fn severity<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Severity>, D::Error> {
    let word = labels(from)?.join(", ").to_lowercase();
    let rank = match word.replace([' ', '-', '_'], "").as_str() {
        "" => return Ok(None),
        "critical" => 0,
        "high" | "cati" | "cat1" => 1,
        "medium" | "moderate" | "catii" | "cat2" => 2,
        "low" | "catiii" | "cat3" => 3,
        _ => 4,
    };
    Ok(Some(Severity { rank, word }))
}

/// One label or a list of them, of whatever type YAML gave each.
fn labels<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let given = Value::deserialize(from)?;
    let labels = items(&given).iter().filter(|item| !item.is_null()).map(|item| bare(item).trim().to_owned());
    let labels: indexmap::IndexSet<_> = labels.filter(|label| !label.is_empty()).collect();
    Ok(labels.into_iter().collect())
}

fn even_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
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
        let own = self.states.iter().all(|state| state.status != self.status).then_some(whole);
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

    /// Why it has its status. Values are JSON, so that `5`, `"5"` and `""` can be told apart.
    pub fn detail(&self) -> String {
        let mut parts: Vec<String> = self.reason.iter().map(|reason| reason.to_string()).collect();
        if let Some(state) = self.state {
            parts.extend(state.expected.iter().map(|value| format!("expected {value}")));
            parts.extend(state.actual.iter().map(|value| format!("found {value}")));
            parts.extend(state.cause.map(|cause| format!("cause: {cause}")));
            parts.extend(state.flapping.then(|| "flapping".into()));
            let waiver = state.waiver.as_ref();
            parts.extend(waiver.map(|waiver| format!("waiver until {}: {}", waiver.expires, waiver.reason)));
            parts.extend(waiver.and_then(|waiver| waiver.owner).map(|owner| format!("owner: {owner}")));
            parts.extend(waiver.and_then(|waiver| waiver.ticket).map(|ticket| format!("ticket: {ticket}")));
        }
        parts.join("; ")
    }
}

pub fn word(severity: Option<&Severity>) -> &str {
    severity.map_or("", |severity| &severity.word)
}
