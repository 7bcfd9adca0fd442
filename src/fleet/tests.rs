use serde_json::json;

use super::*;
use crate::lowstate::NEVER_SEEN;

fn view(own: Value, lower: Value) -> View {
    serde_json::from_value(json!({"own": own, "lower": lower, "minions": [], "never_seen": []})).unwrap()
}

fn found(id: &str, holds: &[&str], matches: &[&str], unvouched: Value) -> Value {
    let answer = json!({"ids": matches, "unvouched": unvouched, "notes": [], "unplaced": [id, "README"]});
    json!({"id": id, "name": id, "answered": true, "ids": holds, "answer": answer})
}

fn unvouched(answer: &Value) -> Vec<&str> {
    answer["unvouched"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn a_minion_on_two_masters_is_vouched_for_by_either_unless_they_differ() {
    let east = found("east", &["a", "b", "c"], &["a", "b"], json!({"c": "stale"}));
    let west = found("west", &["a", "b", "c"], &["a", "c"], json!({}));
    let answer = view(Value::Null, json!([east, west])).find().unwrap();
    assert_eq!((&answer["ids"], unvouched(&answer)), (&json!(["a", "b", "c"]), vec!["b"]));
    assert_eq!(answer["unplaced"], json!(["README"]));
}

#[test]
fn a_syndics_key_is_no_unread_minion_but_a_silent_syndic_is_named() {
    let own = found(
        "top",
        &["east", "new", "west"],
        &[],
        json!({"east": NEVER_SEEN, "new": NEVER_SEEN, "west": NEVER_SEEN}),
    );
    let lower = json!([found("east", &["a"], &["a"], json!({})), {"id": "west", "ids": ["b"]}]);
    assert_eq!(unvouched(&view(own, lower).find().unwrap()), ["b", "new", "west"]);
}

#[test]
fn an_idle_engine_is_a_problem_only_while_the_active_one_is_missing() {
    let idle = json!({"id": "west", "answered": true, "active_on": "East"});
    let report = json!({"as_of": null, "problems": [], "objects": [{"id": "esx1"}]});
    let active = json!({"id": "syndic1", "name": "east", "answered": true, "answer": report});
    let problems = |lower| view(Value::Null, lower).report().unwrap()["problems"].as_array().unwrap().len();
    assert_eq!((problems(json!([active, idle])), problems(json!([idle]))), (0, 1));
}

#[test]
fn the_same_error_from_every_master_is_the_commands_error() {
    let failing = |id| json!({"id": id, "answered": true, "error": "no such word"});
    let error = view(Value::Null, json!([failing("east"), failing("west")])).find().unwrap_err();
    assert_eq!(error.to_string(), "no such word");
    assert!(view(Value::Null, json!([])).status().is_err());
}
