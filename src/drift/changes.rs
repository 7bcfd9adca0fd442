//! What has changed in compliance between two times.

use anyhow::ensure;
use serde_json::{Value, json};

use super::Monitor;
use super::query::look_up;
use crate::store::history::{self, Step};
use crate::store::time;

impl Monitor {
    /// Each change of status, oldest first. The times are Unix milliseconds.
    pub(super) async fn changes(&self, since: i64, until: i64) -> anyhow::Result<Vec<Value>> {
        ensure!(
            since <= until,
            "since: {} is later than the report's own time; give an earlier one",
            time(since)
        );
        self.check_retention(since)?;
        let steps = self.store.read(move |db| history::steps(db, since, until, is_news)).await?;
        Ok(steps.iter().map(describe).collect())
    }
}

/// An entry is null where there was no such state or object.
fn is_news(before: &Value, after: &Value) -> bool {
    let is_state = [before, after].iter().any(|entry| entry.get("state_id").is_some());
    let (from, to) = (before["status"].as_str(), after["status"].as_str());
    match (from, to) {
        // An object's status follows from its states, unless it cannot be judged at all.
        _ if !is_state => to.is_none() || before["reason"].is_null() != after["reason"].is_null(),
        (None, Some(to)) => ["drifted", "unknown", "waived"].contains(&to),
        _ => from != to,
    }
}

fn describe(Step { time: at, id, before, after }: &Step) -> Value {
    let mut change = json!({"time": time(*at), "id": id, "state_id": null});
    let entry = if after.is_null() { before } else { after };
    if entry.get("state_id").is_some() {
        for key in ["state_id", "fun", "name", "control", "severity", "title"] {
            if let Some(value) = entry.get(key) {
                change[key] = value.clone();
            }
        }
        look_up(&mut change);
    }
    (change["from"], change["to"]) = (before["status"].clone(), after["status"].clone());
    if let Some(reason) = why(after) {
        change["reason"] = reason.into();
    }
    change
}

/// What gave a state its status.
fn why(entry: &Value) -> Option<String> {
    let attested = entry["attestation"]["who"].as_str().map(|who| format!("attested by {who}"));
    let waived = || entry["waiver"]["reason"].as_str().map(|reason| format!("waived: {reason}"));
    let found = || entry.get("actual").map(|value| format!("found {value}"));
    attested.or_else(|| entry["reason"].as_str().map(Into::into)).or_else(waived).or_else(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_value_or_a_new_state_that_passes_is_no_news_and_a_lost_state_is() {
        let state = |status: &str, actual: u8| json!({"state_id": "s", "status": status, "actual": actual});
        assert!(!is_news(&state("compliant", 1), &state("compliant", 2)));
        assert!(!is_news(&Value::Null, &state("compliant", 1)));
        assert!(is_news(&Value::Null, &state("drifted", 1)));
        assert!(is_news(&state("compliant", 1), &state("not_applicable", 1)));
        assert!(is_news(&state("compliant", 1), &Value::Null));
    }

    #[test]
    fn a_change_says_what_gave_the_new_status() {
        assert_eq!(why(&json!({"actual": 3})).unwrap(), "found 3");
        assert_eq!(why(&json!({"actual": 3, "waiver": {"reason": "a move"}})).unwrap(), "waived: a move");
    }

    #[test]
    fn an_object_is_news_only_when_it_goes_or_cannot_be_judged_or_can_again() {
        let (fine, lost) = (json!({"status": "compliant"}), json!({"status": "unknown", "reason": "away"}));
        assert!(is_news(&fine, &lost) && is_news(&lost, &fine) && is_news(&fine, &Value::Null));
        assert!(!is_news(&fine, &json!({"status": "drifted"})) && !is_news(&Value::Null, &fine));
    }
}
