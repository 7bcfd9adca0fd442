//! Values and causes in words, for readers who know neither JSON nor Salt.

use serde_json::Value;

use crate::input::join;
use crate::report::model::{Finding, Status};

/// Each test of `accept`, and the words that go before its value.
const TESTS: &[(&str, &str)] = &[
    ("min", "at least"),
    ("max", "at most"),
    ("not", "anything but"),
    ("one_of", "one of"),
    ("subset_of", "nothing but"),
    ("matches", "matching"),
    ("before", "before"),
    ("after", "after"),
    ("min_age", "older than"),
    ("max_age", "no older than"),
    ("min_length", "a count of at least"),
    ("max_length", "a count of at most"),
];

/// What a state wants: a value, or the tests of an audit. A line for each field.
pub fn expected(value: &Value) -> Vec<String> {
    lines(value, &|value| tests(value).or_else(|| plain(value)))
}

pub fn found(value: &Value) -> Vec<String> {
    lines(value, &plain)
}

/// `whole` gives the words for anything but a map that is to be taken apart.
fn lines(value: &Value, whole: &dyn Fn(&Value) -> Option<String>) -> Vec<String> {
    if let Some(words) = whole(value) {
        return vec![words];
    }
    let fields = value.as_object().into_iter().flatten();
    fields
        .flat_map(|(key, inner)| lines(inner, whole).into_iter().map(move |line| format!("{key}: {line}")))
        .collect()
}

fn plain(value: &Value) -> Option<String> {
    Some(match value {
        Value::Null => "not set".into(),
        Value::String(text) if text.is_empty() => "empty".into(),
        // The spaces may be the whole difference.
        Value::String(text) if text.trim() != text => format!("“{text}”"),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => join(items.iter().map(one_line)),
        Value::Object(map) if map.is_empty() => "none".into(),
        Value::Object(_) => return None,
        other => other.to_string(),
    })
}

fn one_line(value: &Value) -> String {
    plain(value).unwrap_or_else(|| format!("({})", found(value).join("; ")))
}

fn tests(value: &Value) -> Option<String> {
    let map = value.as_object().filter(|map| !map.is_empty())?;
    let words = |(name, operand): (&String, &Value)| {
        let (_, lead) = TESTS.iter().find(|(test, _)| test == name)?;
        Some(match (name.as_str(), operand.as_array().map(Vec::as_slice)) {
            ("subset_of", Some([])) => "none".into(),
            ("one_of", Some([only])) => one_line(only),
            _ => format!("{lead} {}", one_line(operand)),
        })
    };
    let all: Vec<_> = map.iter().filter(|(name, _)| *name != "absent").map(words).collect::<Option<_>>()?;
    let may_be_absent = map.get("absent").is_some_and(|flag| crate::input::flag(flag) == Ok(true));
    let ways =
        [Some(all.join(" and ")).filter(|all| !all.is_empty()), may_be_absent.then(|| "not set".into())];
    Some(Vec::from_iter(ways.into_iter().flatten()).join(", or "))
}

/// All else that there is to say of a finding, a sentence to a line.
pub fn notes(finding: &Finding) -> Vec<String> {
    let mut notes = Vec::from_iter(finding.reason.map(String::from));
    if let Some(state) = finding.state {
        match &state.attestation {
            Some(attestation) => notes = vec![attestation.to_string()],
            None => notes.extend(state.cause.map(cause)),
        }
        notes.extend(state.flapping.then(|| "it keeps drifting and coming back".into()));
        notes.extend(state.was.map(|was| format!("it was {} before", was.words())));
    }
    [notes, finding.remarks()].concat()
}

fn cause(cause: &str) -> String {
    match cause {
        "change" => "it was compliant, and then changed in vSphere".into(),
        "initial" => "it has been like this since it was first checked".into(),
        "desired" => "what is expected has changed, or a waiver was withdrawn".into(),
        other => format!("cause: {other}"),
    }
}

/// What sets a status apart from one that a machine alone has given.
pub fn mark(finding: &Finding) -> &'static str {
    match finding.state {
        Some(state) if state.attestation.is_some() => "attested",
        Some(state) if state.review.is_some() && finding.status != Status::NotApplicable => "needs a person",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_tests_of_an_audit_are_a_phrase() {
        assert_eq!(
            expected(&json!({"max": 600, "not": [0, 1], "absent": true})),
            ["at most 600 and anything but 0, 1, or not set"]
        );
        assert_eq!(
            expected(&json!({"vlan": {"one_of": [7]}, "sessions": {"subset_of": []}})),
            ["vlan: 7", "sessions: none"]
        );
        assert_eq!(expected(&json!({"absent": true})), ["not set"]);
    }

    #[test]
    fn what_was_found_is_never_read_as_a_test_or_left_as_json() {
        let value = json!({"esx1": {"max": null, "servers": ["a", "b "], "banner": ""}, "esx2": [{"k": 1}]});
        assert_eq!(
            found(&value),
            ["esx1: max: not set", "esx1: servers: a, “b ”", "esx1: banner: empty", "esx2: (k: 1)"]
        );
    }
}
