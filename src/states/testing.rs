//! Salt's `test` states. They touch no object, and give the results and comments that a minion gives.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::run::{Chunk, Outcome};
use crate::salt::data::{python_repr, python_str, traverse, truthy};

/// Each state's name and what it does.
pub const FUNCTIONS: &[(&str, &str)] = &[
    ("test.check_pillar", "Fails unless the given pillar keys exist, and have the given types."),
    ("test.configurable_test_state", "Gives the changes, result, comment and warnings that it is told to."),
    ("test.fail_with_changes", "Fails, and reports a change that it did not make."),
    ("test.fail_without_changes", "Fails, and reports no change."),
    ("test.mod_watch", "Runs when a watched state has changed, and lists the states that did."),
    ("test.nop", "Does nothing; a place to hang requisites on."),
    ("test.show_notification", "Succeeds, with `text` as its comment."),
    ("test.succeed_with_changes", "Succeeds, and reports a change that it did not make."),
    ("test.succeed_without_changes", "Succeeds, and reports no change."),
];

type Args = Map<String, Value>;

pub fn call(chunk: &Chunk, test: bool, pillar: &Value) -> Outcome {
    let args = chunk.args();
    let comment = |default: &str| args.get("comment").map_or_else(|| default.to_owned(), comment_text);
    let with_changes = |real: Outcome, would_be: &str| {
        let dry = Outcome {
            comment: format!("If we weren't testing, this would be {would_be}"),
            ..Outcome::default()
        };
        Outcome { changes: pretended_change(), ..if test { dry } else { real } }
    };
    match chunk.fun() {
        "nop" => Outcome::passed("Success!"),
        "succeed_without_changes" => Outcome::passed(comment("Success!")),
        "fail_without_changes" if test => Outcome::failed("If we weren't testing, this would be a failure!"),
        "fail_without_changes" => Outcome::failed(comment("Failure!")),
        "succeed_with_changes" => {
            with_changes(Outcome::passed(comment("Success!")), "successful with changes")
        }
        "fail_with_changes" => with_changes(Outcome::failed(comment("Failure!")), "failed with changes"),
        "configurable_test_state" => configurable(&args, test).unwrap_or_else(Outcome::failed),
        "show_notification" => match args.get("text").filter(|text| truthy(text)) {
            Some(text) => Outcome::passed(comment_text(text)),
            None => Outcome::failed("Missing required argument text."),
        },
        "check_pillar" => check_pillar(&args, pillar).unwrap_or_else(Outcome::failed),
        "mod_watch" => on_watch(chunk, &[]),
        _ => Outcome::not_found(chunk.function(), chunk.sls()),
    }
}

/// `test.mod_watch`. The state's own `result`, `comment` and `changes` arguments override its answer.
pub fn on_watch(chunk: &Chunk, changed: &[String]) -> Outcome {
    let low = chunk.low();
    let changes = match low.get("changes") {
        None => Map::from_iter([("Requisites with changes".to_owned(), changed.into())]),
        Some(Value::Object(changes)) => changes.clone(),
        Some(_) => {
            return Outcome::failed("An exception occurred in this state: 'Changes' should be a dictionary.");
        }
    };
    Outcome {
        result: low.get("result").map_or(Some(true), |result| (!result.is_null()).then(|| truthy(result))),
        comment: low.get("comment").map_or_else(|| "Watch statement fired.".to_owned(), comment_text),
        changes,
        ..Outcome::default()
    }
}

fn comment_text(value: &Value) -> String {
    match value {
        Value::Array(lines) => lines.iter().map(python_str).collect::<Vec<_>>().join("\n"),
        other => python_str(other),
    }
}

fn pretended_change() -> Args {
    Map::from_iter([(
        "testing".to_owned(),
        json!({"old": "Unchanged", "new": "Something pretended to change"}),
    )])
}

fn only(args: &Args, function: &str, known: &[&str]) -> Result<(), String> {
    match args.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(format!(
            "'{key}' is an invalid keyword argument for '{function}'. It takes {}.",
            known.join(", ")
        )),
        None => Ok(()),
    }
}

fn configurable(args: &Args, test: bool) -> Result<Outcome, String> {
    let known = ["changes", "result", "comment", "warnings", "allow_test_mode_failure"];
    only(args, "test.configurable_test_state", &known)?;
    let choice = |key: &str| match args.get(key) {
        None => Ok(true),
        Some(Value::Bool(flag)) => Ok(*flag),
        Some(Value::String(text)) if text.eq_ignore_ascii_case("random") => Ok(fastrand::bool()),
        Some(other) => {
            Err(format!("'{key}' must be True, False or 'Random', but is {}.", python_repr(other)))
        }
    };
    let mut outcome = Outcome {
        changes: if choice("changes")? { pretended_change() } else { Map::new() },
        result: Some(choice("result")?),
        comment: args.get("comment").map(comment_text).unwrap_or_default(),
        warnings: texts(args, "warnings")?,
        ..Outcome::default()
    };
    if test {
        let is_false = |key| args.get(key) == Some(&Value::Bool(false));
        let may_fail = args.get("allow_test_mode_failure").is_some_and(truthy);
        outcome.result =
            if may_fail && is_false("result") { Some(false) } else { is_false("changes").then_some(true) };
        if outcome.comment.is_empty() {
            outcome.comment = "This is a test".into();
        }
    }
    Ok(outcome)
}

fn texts(args: &Args, key: &str) -> Result<Vec<String>, String> {
    match args.get(key) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::String(text)) => Ok(vec![text.clone()]),
        Some(Value::Array(items)) => Ok(items.iter().map(python_str).collect()),
        Some(other) => {
            Err(format!("'{key}' must be a string or a list of strings, but is {}.", python_repr(other)))
        }
    }
}

/// An argument of `check_pillar`, its type as Python prints it, and the test of that type.
type PillarCheck = (&'static str, &'static str, fn(&Value) -> bool);

const PILLAR_CHECKS: [PillarCheck; 6] = [
    ("present", "None", |_| true),
    ("boolean", "<class 'bool'>", Value::is_boolean),
    ("integer", "<class 'int'>", |value| value.is_i64() || value.is_u64() || value.is_boolean()),
    ("string", "(<class 'str'>,)", Value::is_string),
    ("listing", "<class 'list'>", Value::is_array),
    ("dictionary", "<class 'dict'>", Value::is_object),
];

fn check_pillar(args: &Args, pillar: &Value) -> Result<Outcome, String> {
    let known: Vec<_> = PILLAR_CHECKS.iter().map(|check| check.0).chain(["verbose"]).collect();
    only(args, "test.check_pillar", &known)?;
    let (mut failed, mut fine) = (IndexMap::new(), IndexMap::new());
    for (argument, type_name, is_right) in PILLAR_CHECKS {
        for key in texts(args, argument)? {
            match traverse(pillar, &key, ":").filter(|value| !value.is_null()) {
                None => _ = failed.insert(key, "missing".to_owned()),
                Some(value) if is_right(value) => _ = fine.insert(key, type_name),
                Some(_) => _ = failed.insert(key, format!("not {type_name}")),
            }
        }
    }
    if failed.is_empty() && fine.is_empty() {
        return Err(format!(
            "Name at least one pillar key, under {}.",
            known[..PILLAR_CHECKS.len()].join(", ")
        ));
    }
    let mut lines: Vec<_> =
        failed.iter().map(|(key, fault)| format!("Pillar key \"{key}\" is {fault}.\n")).collect();
    if args.get("verbose").is_some_and(truthy) && !fine.is_empty() {
        lines.push("Those keys passed the check:\n".into());
        lines.extend(fine.iter().map(|(key, type_name)| format!("- {key} ({type_name})\n")));
    }
    Ok(Outcome { result: Some(failed.is_empty()), comment: lines.concat(), ..Outcome::default() })
}
