//! Finds our keys in pillar, and those that were meant to be ours: a slip there would silently lift a guard.

use serde_json::Value;

use super::Policy;
use crate::states::review::Attestations;

const KEYS: [&str; 4] = ["waivers", "windows", "scope", "attestations"];

/// Parts of the words that people use for each key.
const MEANINGS: [(&str, &[&str]); 3] = [
    ("attestations", &["attest", "review", "manual"]),
    ("waivers", &["waive", "except", "exempt", "exclu", "ignore", "skip"]),
    ("windows", &["window", "schedule", "hour", "maint", "change", "time"]),
];

fn likeness(one: &str, other: &str) -> f64 {
    strsim::normalized_damerau_levenshtein(one, &other.chars().take(100).collect::<String>())
}

/// The problem with a key below `halosphere` that is not one of ours.
pub(super) fn unknown(key: &str) -> String {
    let meant = MEANINGS.iter().find(|(_, parts)| parts.iter().any(|part| key.contains(part)));
    let nearest = KEYS.into_iter().max_by(|a, b| likeness(a, key).total_cmp(&likeness(b, key)));
    let nearest = meant.map(|(known, _)| *known).or(nearest).unwrap_or_default();
    // With a space missing after its colon, a key holds its value, which may be a secret.
    let is_word = key.len() <= 40 && key.chars().all(|c| c.is_ascii_alphabetic() || "_- ".contains(c));
    let name = if is_word { format!("halosphere:{key}") } else { "a key below halosphere".into() };
    format!("{name} is not known; did you mean '{nearest}'? (accepted: {})", KEYS.join(", "))
}

/// The problems with `waivers` and `windows` that stand beside `halosphere`, or below a misspelling of it.
pub(super) fn misplaced(pillar: &Value, ours: &[(String, &Value)]) -> Vec<String> {
    let is_left_empty = ours.iter().any(|(key, value)| key.is_empty() && value.is_null());
    let mut problems = Vec::new();
    for (key, value) in pillar.as_object().into_iter().flatten() {
        let key = key.to_lowercase();
        if key == "waivers" || key == "windows" {
            // Other formulas use these words too, so the value must look like ours.
            let is_stray = (is_left_empty && !value.is_null()) || is_ours(&key, value);
            if is_stray && !ours.iter().any(|(own, _)| *own == key) {
                problems.push(format!(
                    "'{key}' is at the top of pillar; indent it below halosphere, as halosphere:{key}"
                ));
            }
        } else if key != "halosphere"
            && ["waivers", "windows"].iter().any(|own| value.get(own).is_some())
            && likeness("halosphere", &key) > 0.75
        {
            problems.push(format!("'{key}' in pillar is not known; did you mean 'halosphere'?"));
        }
    }
    problems
}

fn is_ours(key: &str, value: &Value) -> bool {
    let mut trial = Policy::default();
    trial.read_key(key, value);
    !trial.waivers.is_empty() || trial.windows.is_some_and(|windows| !windows.is_empty())
}

/// The problem with attestations that stand beside `halosphere`. They lift no guard, so it stops no mending.
pub(super) fn misplaced_attestations(pillar: &Value) -> Option<String> {
    let (_, given) = pillar.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case("attestations"))?;
    let trial = Attestations::read(&serde_json::json!({"halosphere:attestations": given}));
    // Other formulas may use the word too, so the value must look like ours.
    (trial.errors().len() < given.as_object()?.len()).then(|| {
        "'attestations' is at the top of pillar; indent it below halosphere, as halosphere:attestations"
            .into()
    })
}
