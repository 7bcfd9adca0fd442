//! What an object's pillar says about judging and mending it: its waivers, windows and attestations.

mod keys;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
pub use window::Window;

use super::record::{Label, Record, Waiver};
use crate::input::{self, Fields, Result};
use crate::salt::matcher::Glob;
use crate::states::review::{ATTESTED_NAME, Attestations, own_entries, stig};
use crate::store::time;
use crate::{dates, invalid};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub waivers: Vec<(Covers, Waiver)>,
    /// `None` allows mending at any time.
    pub windows: Option<Vec<Window>>,
    /// Pillar says `windows: always`, so having none is meant.
    pub always: bool,
    /// While there is any, nothing on the object is mended.
    pub problems: Vec<String>,
    pub attestations: Arc<Attestations>,
    pub misplaced_attestations: Option<String>,
}

/// The patterns by which a waiver names states. Letter case does not count.
#[derive(Clone, Debug, PartialEq)]
pub struct Covers {
    pub patterns: Vec<String>,
    controls: bool,
    /// Their ids and names.
    states: bool,
}

impl Covers {
    /// A control, or a state's id or name.
    pub fn either(pattern: &str) -> Self {
        Self { patterns: vec![pattern.into()], controls: true, states: true }
    }

    pub fn covers(&self, state: &Label) -> bool {
        let controls = state.control.as_ref().filter(|_| self.controls);
        let mut texts = controls.and_then(|control| input::list(control).ok()).unwrap_or_default();
        if self.states {
            texts.extend([state.state_id.clone(), state.name.clone()]);
        }
        // Only a whole id counts under its other forms: a released glob such as `*-25*` must not come to waive more.
        let is_same_control = |pattern: &str| {
            stig::find(pattern).is_some_and(|it| {
                controls.is_some_and(|own| stig::named(own).iter().any(|own| own.id == it.id))
            })
        };
        self.patterns
            .iter()
            .any(|pattern| texts.iter().any(|text| matches(pattern, text)) || is_same_control(pattern))
    }
}

/// Whether the text is the pattern or matches it as a glob, in any letter case.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.trim().to_lowercase(), text.to_lowercase());
    pattern == text || Glob::new(&pattern).matches(&text)
}

impl Policy {
    /// Most objects have the same as the one before.
    pub(super) fn shared(self) -> Arc<Self> {
        static LAST: Mutex<Option<Arc<Policy>>> = Mutex::new(None);
        let mut last = LAST.lock();
        last.take_if(|last| **last != self);
        last.get_or_insert_with(|| self.into()).clone()
    }

    pub fn read(pillar: &Value) -> Self {
        let ours = own_entries(pillar);
        let mut policy = Self {
            problems: keys::misplaced(pillar, &ours),
            attestations: Attestations::read(pillar),
            misplaced_attestations: keys::misplaced_attestations(pillar),
            ..Self::default()
        };
        ours.iter().for_each(|(key, value)| policy.read_key(key, value));
        policy
    }

    fn read_key(&mut self, key: &str, value: &Value) {
        match key {
            "" | "waivers" | "windows" if value.is_null() => {}
            "" => self
                .problems
                .push("halosphere in pillar must be a map, with `waivers` or `windows` below it".into()),
            "waivers" => self.read_waivers(value),
            "windows" => self.read_windows(value),
            "scope" | "attestations" => {}
            _ => self.problems.push(keys::unknown(key)),
        }
    }

    /// A list of waivers; or, since Salt merges maps and not lists, a map from a control or state to its waiver.
    fn read_waivers(&mut self, waivers: &Value) {
        let named: Vec<(Option<&String>, &Value)> = match waivers.as_object() {
            Some(map) if map.values().all(Value::is_object) => {
                map.iter().map(|(name, waiver)| (Some(name), waiver)).collect()
            }
            _ => input::items(waivers).iter().map(|waiver| (None, waiver)).collect(),
        };
        for (index, (name, given)) in named.into_iter().enumerate() {
            match waiver(name, given) {
                Ok(waiver) => self.waivers.push(waiver),
                Err(error) => {
                    let own =
                        ["control", "state"].into_iter().find_map(|key| input::text(given.get(key)?).ok());
                    let name = name
                        .cloned()
                        .or(own)
                        .map_or(format!("number {}", index + 1), |name| format!("for '{name}'"));
                    self.problems.push(format!("halosphere:waivers: the waiver {name}: {error}"));
                }
            }
        }
    }

    fn read_windows(&mut self, given: &Value) {
        if matches!(input::items(given), [only] if input::choice(only, &["always"]).is_ok()) {
            self.always = true;
            return;
        }
        let windows = self.windows.get_or_insert_default();
        for (index, window) in input::items(given).iter().enumerate() {
            match Window::parse(window) {
                Ok(window) => windows.push(window),
                Err(error) => {
                    self.problems.push(format!("halosphere:windows: window {}: {error}", index + 1))
                }
            }
        }
    }

    /// Of the waivers that cover the state at `now`, the one that lasts longest.
    pub fn waiver(&self, state: &Label, now: i64) -> Option<&Waiver> {
        let live = self.waivers.iter().filter(|(which, waiver)| waiver.expires > now && which.covers(state));
        live.map(|(_, waiver)| waiver).max_by_key(|waiver| waiver.expires)
    }

    /// The attestations that none of these states takes. They fail a report, and stop no mending.
    pub fn stray_attestations<'a>(&self, states: impl Iterator<Item = &'a Label>) -> Vec<String> {
        let mut problems =
            self.attestations.unclaimed(states.map(|it| (it.subject(), it.fun == ATTESTED_NAME)));
        problems.extend(self.misplaced_attestations.clone());
        problems
    }

    /// A line for each attestation that one of these states takes, or what is wrong with it.
    pub fn attested<'a>(
        &self,
        states: impl Iterator<Item = &'a Label>,
    ) -> Vec<std::result::Result<String, String>> {
        self.attestations.taken_by(states.filter(|it| it.fun == ATTESTED_NAME).map(Label::subject))
    }

    /// Whether the object had change windows, and pillar now has none without saying so.
    pub fn lost_windows(&self, record: &Record) -> bool {
        record.had_windows && self.windows.is_none() && !self.always
    }

    /// A line for each waiver and window, after the word `waiver` or `window`.
    pub fn described(&self) -> Vec<(&'static str, String)> {
        let waiver = |(covers, waiver): &(Covers, Waiver)| {
            let noun = match (covers.controls, covers.states) {
                (true, false) => "the control ",
                (false, true) => "the state ",
                _ => "",
            };
            let until = waiver.last_day.clone().unwrap_or_else(|| time(waiver.expires));
            ("waiver", format!("{noun}{} until {until}: {}", covers.patterns.join(", "), waiver.reason))
        };
        let windows = match self.windows.as_deref() {
            None => Vec::from_iter(self.always.then(|| "always".into())),
            Some([]) => vec!["never".into()],
            Some(windows) => windows.iter().map(Window::to_string).collect(),
        };
        self.waivers.iter().map(waiver).chain(windows.into_iter().map(|window| ("window", window))).collect()
    }
}

fn waiver(name: Option<&String>, given: &Value) -> Result<(Covers, Waiver)> {
    let fields = Fields::of(
        given,
        &["control", "state", "reason", "expires", "expiry", "owner", "ticket"],
        "a key of a waiver",
    )?;
    let states = fields.get("state", |states| input::items(states).iter().map(input::text).collect())?;
    let covers = match (fields.get("control", input::list)?, states, name) {
        (Some(patterns), None, _) => Covers { patterns, controls: true, states: false },
        (None, Some(patterns), _) => Covers { patterns, controls: false, states: true },
        (None, None, Some(name)) => Covers::either(name),
        _ => return Err(invalid!("give exactly one of `control` and `state`")),
    };
    let reason = Some(fields.need("reason", input::text)?).filter(|reason| !reason.trim().is_empty());
    let (expires, typed) = fields
        .either(["expires", "expiry"], |date| Ok((dates::parse(date)?, input::text(date)?)))?
        .ok_or_else(|| invalid!("'expires' is missing; add a date"))?;
    let note = |key| input::list(fields.raw(key)?).ok().map(input::join);
    Ok((
        covers,
        Waiver {
            reason: reason.ok_or_else(|| invalid!("'reason' is empty; say why"))?,
            expires: expires.end,
            last_day: (expires.start != expires.end).then(|| typed.trim().into()),
            owner: note("owner"),
            ticket: note("ticket"),
        },
    ))
}
