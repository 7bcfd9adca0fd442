//! A person's word on a control: `halosphere:attestations` in pillar.

use std::fmt;
use std::sync::{Arc, LazyLock};

use chrono::{DateTime, Local};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{NEEDS_A_PERSON, stig, words};
use crate::dates::{self, Moment};
use crate::input::{self, Fields, Result};
use crate::invalid;
use crate::shared::Pool;
use crate::store::time;

const KEY: &str = "halosphere:attestations";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attested {
    Pass,
    Fail,
    NotApplicable,
}

impl Attested {
    /// The words of reports and checklists are taken too.
    fn parse(value: &Value) -> Result<Self> {
        const NAMES: [&str; 3] = ["pass", "fail", "not_applicable"];
        let is = |spellings: &[&str]| input::choice(value, spellings).is_ok();
        if is(&[NAMES[0], "passed", "compliant", "not_a_finding"]) {
            Ok(Self::Pass)
        } else if is(&[NAMES[1], "failed", "drifted", "open"]) {
            Ok(Self::Fail)
        } else if is(&[NAMES[2], "n/a", "na"]) {
            Ok(Self::NotApplicable)
        } else {
            Err(invalid!("{value} is not a result; {}", input::hint(&input::text(value)?, NAMES)))
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Pass => "passing",
            Self::Fail => "failing",
            Self::NotApplicable => "not applicable",
        }
    }
}

/// Stored as JSON: add fields with defaults, and never rename one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attestation {
    pub result: Attested,
    pub who: String,
    pub when: String,
    pub evidence: String,
    /// Its last day, or the time at which it ends.
    pub expires: String,
    /// Unix milliseconds, as is `until`.
    from: i64,
    pub until: i64,
}

impl Attestation {
    fn parse(given: &Value) -> Result<Self> {
        let keys = ["result", "who", "when", "evidence", "expires", "expiry"];
        let fields = Fields::of(given, &keys, "a key of an attestation")?;
        let text = |value: &Value| {
            input::refuse_missing("it", value)?;
            let parts = input::items(value).iter().map(words).collect::<Result<Vec<_>>>()?;
            words(&input::join(parts).into())
        };
        let (result, when) = (fields.need("result", Attested::parse)?, fields.need("when", dates::parse)?);
        let expires = fields.either(["expires", "expiry"], dates::parse)?;
        let expires = expires.ok_or_else(|| invalid!("'expires' is missing; add a date"))?;
        if expires.end <= when.start {
            return Err(invalid!("it expires before `when`; correct one of the dates"));
        }
        Ok(Self {
            result,
            who: fields.need("who", text)?,
            when: shown(when),
            evidence: fields.need("evidence", text)?,
            expires: shown(expires),
            from: when.start,
            until: expires.end,
        })
    }

    /// Its entry in events and reports.
    pub fn describe(&self) -> Value {
        let Self { result, who, when, evidence, expires, until, .. } = self;
        json!({"result": result, "who": who, "when": when, "evidence": evidence, "expires": expires, "until": time(*until)})
    }
}

fn shown(moment: Moment) -> String {
    match DateTime::from_timestamp_millis(moment.start).filter(|_| moment.start != moment.end) {
        Some(start) => start.with_timezone(&Local).date_naive().to_string(),
        None => time(moment.start),
    }
}

impl fmt::Display for Attestation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { result, who, when, evidence, expires, .. } = self;
        write!(out, "attested as {} by {who} on {when}, until {expires}: {evidence}", result.words())
    }
}

/// What a state can be attested under.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub name: &'a str,
    pub control: Option<&'a Value>,
}

impl Subject<'_> {
    /// Never empty. Its controls come first.
    fn names(&self) -> Vec<String> {
        let mut names = self.control.and_then(|control| input::list(control).ok()).unwrap_or_default();
        names.push(self.name.into());
        names
    }

    fn keys(&self) -> Vec<String> {
        self.names().iter().map(|name| key_of(name)).collect()
    }
}

/// One spelling for all the names of a control.
fn key_of(name: &str) -> String {
    stig::find(name).map_or(name.trim(), |control| control.id).to_lowercase()
}

#[derive(Debug, PartialEq)]
pub enum Standing<'a> {
    Attested(&'a Attestation),
    /// `until` is when time alone will change that.
    NotReviewed {
        reason: String,
        until: Option<i64>,
    },
    Mistaken(String),
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Entry {
    name: String,
    key: String,
    is_of_stig: bool,
    attestation: std::result::Result<Attestation, String>,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Attestations {
    entries: Vec<Entry>,
    is_no_map: bool,
}

impl Attestations {
    /// Objects whose pillar attests the same share one copy.
    pub fn read(pillar: &Value) -> Arc<Self> {
        static POOL: LazyLock<Pool<Attestations>> = LazyLock::new(Pool::default);
        let mut all = Self::default();
        for (_, given) in own_entries(pillar).into_iter().filter(|(key, _)| key == "attestations") {
            all.is_no_map |= !given.is_object() && !given.is_null();
            all.entries.extend(given.as_object().into_iter().flatten().map(|(name, given)| Entry {
                name: name.clone(),
                key: key_of(name),
                is_of_stig: stig::find(name).is_some(),
                attestation: Attestation::parse(given).map_err(|error| format!("{KEY}:{name}: {error}")),
            }));
        }
        POOL.share(all)
    }

    pub fn standing(&self, subject: Subject, now: i64) -> Standing<'_> {
        let keys = subject.keys();
        let own: Vec<_> = self.entries.iter().filter(|entry| keys.contains(&entry.key)).collect();
        let not_reviewed =
            |why: String, until| Standing::NotReviewed { reason: format!("not reviewed: {why}"), until };
        match own[..] {
            [] => not_reviewed(
                format!("{NEEDS_A_PERSON}; attest it in pillar, under {KEY}:{}", subject.names()[0]),
                None,
            ),
            [Entry { attestation: Err(error), .. }] => Standing::Mistaken(error.clone()),
            [Entry { attestation: Ok(it), .. }] if it.until <= now => {
                not_reviewed(format!("the attestation by {} expired on {}", it.who, it.expires), None)
            }
            [Entry { attestation: Ok(it), .. }] if it.from > now => {
                let why =
                    format!("the attestation by {} is dated {}, which is in the future", it.who, it.when);
                not_reviewed(why, Some(it.from))
            }
            [Entry { attestation: Ok(it), .. }] => Standing::Attested(it),
            [first, second, ..] => Standing::Mistaken(format!(
                "{KEY}: '{}' and '{}' attest the same state; keep one",
                first.name, second.name
            )),
        }
    }

    /// What is wrong with the entries that cannot be read.
    pub fn errors(&self) -> Vec<String> {
        self.entries.iter().filter_map(|entry| entry.attestation.clone().err()).collect()
    }

    /// Each entry that one of these states takes, in words, or why it cannot be read.
    pub fn taken_by<'a>(
        &self,
        states: impl Iterator<Item = Subject<'a>>,
    ) -> Vec<std::result::Result<String, String>> {
        let keys = Vec::from_iter(states.flat_map(|state| state.keys()));
        let taken = self.entries.iter().filter(|entry| keys.contains(&entry.key));
        taken.map(|entry| entry.attestation.clone().map(|it| format!("{} is {it}", entry.name))).collect()
    }

    /// What is wrong with the entries that no state takes. Each state comes with whether it is one to attest.
    /// A control of the STIG that the object has no state for is left to other objects with the same pillar.
    pub fn unclaimed<'a>(&self, states: impl Iterator<Item = (Subject<'a>, bool)>) -> Vec<String> {
        let no_map = || format!("{KEY} must be a map, from each control to its attestation");
        let mut problems = Vec::from_iter(self.is_no_map.then(no_map));
        if self.entries.is_empty() {
            return problems;
        }
        let (attested, judged): (Vec<_>, Vec<_>) = states.partition(|(_, is_attested)| *is_attested);
        let claimed: Vec<_> = attested.iter().flat_map(|(state, _)| state.keys()).collect();
        // A slip in the id of a vCenter's control is no host's problem.
        let own = Vec::from_iter(attested.iter().chain(&judged).flat_map(|(state, _)| state.keys()));
        let is_for_others = |key: &str| {
            let start = key.split_inclusive('-').next().unwrap_or_default();
            stig::CONTROLS.iter().any(|it| it.id.to_lowercase().starts_with(start) && start.ends_with('-'))
                && !own.iter().any(|key| key.starts_with(start))
        };
        let judged = judged.iter().filter(|_| !attested.is_empty());
        let judged: Vec<_> = judged.flat_map(|(state, _)| state.keys()).collect();
        for Entry { name, key, is_of_stig, .. } in &self.entries {
            if claimed.contains(key) {
                continue;
            } else if judged.contains(key) {
                problems.push(format!(
                    "{KEY}:{name}: the engine judges this control, so the attestation counts for nothing; \
                     remove it, or add a vsphere.attested state for the part that needs a person"
                ));
            } else if !is_of_stig && !is_for_others(key) {
                let own: Vec<_> = attested.iter().flat_map(|(state, _)| state.names()).collect();
                // Of two that are as near, the later wins.
                let known = stig::CONTROLS.iter().map(|it| it.id).chain(own.iter().map(String::as_str));
                let advice = input::nearest(name, Vec::from_iter(known).into_iter())
                    .map_or("correct it, or give it only to objects that have one".into(), |nearest| {
                        format!("did you mean '{nearest}'?")
                    });
                problems.push(format!("{KEY}: no vsphere.attested state has the control '{name}'; {advice}"));
            }
        }
        problems
    }
}

/// Halosphere's keys in pillar, in any letter case, nested or written as `halosphere:waivers`.
pub fn own_entries(pillar: &Value) -> Vec<(String, &Value)> {
    let mut entries = Vec::new();
    for (key, value) in pillar.as_object().into_iter().flatten() {
        match (key.to_lowercase().strip_prefix("halosphere"), value) {
            (Some(""), Value::Object(ours)) => {
                entries.extend(ours.iter().map(|(key, value)| (key.to_lowercase(), value)))
            }
            (Some(rest), _) if rest.is_empty() || rest.starts_with(':') => {
                entries.push((rest.trim_start_matches(':').into(), value))
            }
            _ => {}
        }
    }
    entries
}
