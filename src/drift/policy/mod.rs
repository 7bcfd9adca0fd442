//! What an object's pillar says about mending it: `halosphere:waivers` and `halosphere:windows`.

#[cfg(test)]
mod tests;
mod window;

use serde_json::Value;
pub use window::Window;

use super::record::{Label, Waiver};
use crate::input::{self, Fields, Result};
use crate::salt::matcher::Glob;
use crate::{dates, invalid};

const KEYS: [&str; 3] = ["waivers", "windows", "scope"];

#[derive(Default)]
pub struct Policy {
    waivers: Vec<(Covers, Waiver)>,
    /// `None` allows mending at any time.
    pub windows: Option<Vec<Window>>,
    /// While there is any, nothing on the object is mended.
    pub problems: Vec<String>,
}

/// Patterns in lower case.
enum Covers {
    Control(Vec<String>),
    State(Vec<String>),
    Either(String),
}

impl Policy {
    pub fn read(pillar: &Value) -> Self {
        let mut policy = Self::default();
        for (key, value) in entries(pillar) {
            let nearest =
                KEYS.into_iter().find(|known| strsim::normalized_damerau_levenshtein(known, &key) > 0.7);
            match (key.as_str(), nearest) {
                _ if value.is_null() => {}
                ("waivers", _) => policy.read_waivers(value),
                ("windows", _) => policy.read_windows(value),
                ("", _) => policy
                    .problems
                    .push("halosphere in pillar must be a map, with `waivers` or `windows` below it".into()),
                (_, Some(known)) if known != key => {
                    policy.problems.push(format!("halosphere:{key} is not known; did you mean '{known}'?"))
                }
                _ => {}
            }
        }
        policy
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
        let windows = self.windows.get_or_insert_default();
        for (index, window) in input::items(given).iter().enumerate() {
            match Window::parse(window) {
                Ok(window) => windows.push(window),
                Err(error) => self
                    .problems
                    .push(format!("halosphere:windows: window {} ({window}): {error}", index + 1)),
            }
        }
    }

    /// Of the waivers that cover the state at `now`, the one that lasts longest.
    pub fn waiver(&self, state: &Label, now: i64) -> Option<&Waiver> {
        let any = |patterns: &[String], texts: &[String]| {
            let matches =
                |pattern: &String, text: String| *pattern == text || Glob::new(pattern).matches(&text);
            patterns.iter().any(|pattern| texts.iter().any(|text| matches(pattern, text.to_lowercase())))
        };
        let controls =
            state.control.as_ref().and_then(|control| input::list(control).ok()).unwrap_or_default();
        let names = [state.state_id.clone(), state.name.clone()];
        let covers = |covers: &Covers| match covers {
            Covers::Control(patterns) => any(patterns, &controls),
            Covers::State(patterns) => any(patterns, &names),
            Covers::Either(pattern) => {
                [&controls[..], &names].into_iter().any(|texts| any(std::slice::from_ref(pattern), texts))
            }
        };
        let live = self.waivers.iter().filter(|(which, waiver)| waiver.expires > now && covers(which));
        live.map(|(_, waiver)| waiver).max_by_key(|waiver| waiver.expires)
    }
}

/// Our keys in pillar, in any letter case, nested or written as `halosphere:waivers`.
fn entries(pillar: &Value) -> Vec<(String, &Value)> {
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

fn waiver(name: Option<&String>, given: &Value) -> Result<(Covers, Waiver)> {
    let fields = Fields::of(
        given,
        &["control", "state", "reason", "expires", "expiry", "owner", "ticket"],
        "a key of a waiver",
    )?;
    let lower = |texts: Vec<String>| texts.iter().map(|text| text.trim().to_lowercase()).collect();
    let states = fields.get("state", |states| input::items(states).iter().map(input::text).collect())?;
    let covers = match (fields.get("control", input::list)?, states, name) {
        (Some(controls), None, _) => Covers::Control(lower(controls)),
        (None, Some(states), _) => Covers::State(lower(states)),
        (None, None, Some(name)) => Covers::Either(name.to_lowercase()),
        _ => return Err(invalid!("give exactly one of `control` and `state`")),
    };
    let reason = Some(fields.need("reason", input::text)?).filter(|reason| !reason.trim().is_empty());
    let expires = fields
        .either(["expires", "expiry"], dates::parse)?
        .ok_or_else(|| invalid!("'expires' is missing; add a date"))?;
    Ok((
        covers,
        Waiver {
            reason: reason.ok_or_else(|| invalid!("'reason' is empty; say why"))?,
            expires: expires.end,
        },
    ))
}
