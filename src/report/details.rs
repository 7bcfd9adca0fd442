//! The smaller parts of the engine's answer: waivers, attestations, changes and labels.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::model::{Status, Time, bare};
use crate::input::items;
use crate::states::review::Attested;

#[derive(Deserialize)]
pub struct Waiver<'a> {
    pub reason: &'a str,
    pub expires: &'a str,
    pub owner: Option<&'a str>,
    pub ticket: Option<&'a str>,
}

impl fmt::Display for Waiver<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "waiver until {}: {}", self.expires, self.reason)?;
        self.owner.iter().try_for_each(|owner| write!(out, "; owner: {owner}"))?;
        self.ticket.iter().try_for_each(|ticket| write!(out, "; ticket: {ticket}"))
    }
}

/// A waiver that is in use.
#[derive(Deserialize)]
pub struct Registered<'a> {
    #[serde(flatten, borrow)]
    pub waiver: Waiver<'a>,
    /// With the id of any state that has no control.
    pub controls: Vec<&'a str>,
    pub objects: Vec<&'a str>,
}

#[derive(Deserialize)]
pub struct Attestation<'a> {
    pub result: Attested,
    pub who: &'a str,
    pub when: &'a str,
    pub evidence: &'a str,
    pub expires: &'a str,
}

impl fmt::Display for Attestation<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { result, who, when, evidence, expires } = self;
        write!(out, "attested as {} by {who} on {when}, until {expires}: {evidence}", result.words())
    }
}

/// A change of status. A status is `None` where there was no such state or object.
#[derive(Deserialize)]
pub struct Change<'a> {
    pub time: Time,
    pub id: &'a str,
    /// `None` if it is of the whole object.
    pub state_id: Option<&'a str>,
    #[serde(default, rename = "control", deserialize_with = "labels")]
    pub controls: Vec<String>,
    #[serde(default, deserialize_with = "severity")]
    pub severity: Option<Severity>,
    pub title: Option<&'a str>,
    pub from: Option<Status>,
    pub to: Option<Status>,
    pub reason: Option<&'a str>,
}

/// A user's word for how much a state matters, in lower case. The gravest sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Severity {
    #[serde(skip)]
    rank: u8,
    pub word: String,
}

pub(super) fn severity<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Severity>, D::Error> {
    let word = labels(from)?.join(", ").to_lowercase();
    let rank = match crate::drift::query::severity(&word).as_str() {
        "" => return Ok(None),
        "critical" => 0,
        "high" => 1,
        "medium" => 2,
        "low" => 3,
        _ => 4,
    };
    Ok(Some(Severity { rank, word }))
}

/// One label or a list of them, of whatever type YAML gave each.
pub(super) fn labels<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let given = Value::deserialize(from)?;
    let labels = items(&given).iter().filter(|item| !item.is_null()).map(|item| bare(item).trim().to_owned());
    let labels: indexmap::IndexSet<_> = labels.filter(|label| !label.is_empty()).collect();
    Ok(labels.into_iter().collect())
}

pub(super) fn even_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
}
