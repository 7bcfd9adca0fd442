use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::super::record::{Deviation, Label};
use super::super::waivers::Waivers;
use super::*;

const CLOCK: Clock = Clock { now: 1, flap_window: 100, flap_limit: 2 };

/// Each word is a state: its tag, its version, and `+` holds, `-` drifted, `?` unknown or `.` not checked.
/// Several signs are the members of a scope. A last `w` is a waiver in pillar.
fn judge(states: &str) -> Judgement {
    let verdict = |signs: &str| {
        let (expected, actual) = (Value::Null, Value::Null);
        let deviation =
            Deviation { expected, actual, comment: String::new(), changes: Default::default(), risky: None };
        match signs {
            _ if signs.contains('-') => Verdict::Drifted(deviation.into()),
            _ if signs.contains('?') => Verdict::Unknown(String::new()),
            _ if signs.contains('+') => Verdict::Holds,
            _ => Verdict::NotChecked(String::new()),
        }
    };
    let state = |word: &str| {
        let label = Label { state_id: word[2..].into(), sls: Some(word[..1].into()), ..Label::default() };
        let declaration =
            Declaration { tag: word[..1].into(), fingerprint: word[1..2].into(), conditions: None, label };
        let signs = word[2..].trim_end_matches('w');
        let members = signs.chars().filter(|_| signs.len() > 1).zip(1..);
        let members = members.map(|(sign, serial)| (serial, verdict(&sign.to_string()).status())).collect();
        let pillar = json!({"halosphere:waivers": {"*w": {"reason": "why", "expires": "2099-01-01"}}});
        let waivers = Waivers { policy: Policy::read(&pillar).into(), stored: Vec::new() };
        Judged { members, ..Judged::new(Arc::new(declaration), verdict(signs)) }.waived(&waivers, CLOCK.now)
    };
    if states == "away" { Err("away".into()) } else { Ok(states.split_whitespace().map(state).collect()) }
}

fn advance(before: &Record, judgement: Judgement, clock: Clock) -> (Record, Vec<News>) {
    super::advance(before, judgement, &Policy::default(), clock)
}

/// The last record, and the news of the last step.
fn after(steps: &[&str]) -> (Record, Vec<News>) {
    steps.iter().fold(Default::default(), |(record, _), step| advance(&record, judge(step), CLOCK))
}

fn cause(steps: &[&str]) -> Cause {
    let (record, news) = after(steps);
    let [News::Drift(new)] = &news[..] else { panic!("{news:?}") };
    record.states[new[0]].cause()
}

#[test]
fn the_cause_says_who_moved() {
    assert_eq!(cause(&["a1-"]), Cause::Initial);
    assert_eq!(cause(&["away", "a1-"]), Cause::Initial);
    assert_eq!(cause(&["a1+", "a1-"]), Cause::Change);
    assert_eq!(cause(&["a1+", "away", "a1-"]), Cause::Change);
    assert_eq!(cause(&["a1+", "a2-"]), Cause::Desired);
    assert_eq!(cause(&["a1+", "a1+ b1-"]), Cause::Desired);
    assert_eq!(cause(&["a1+", "a2?", "a2-"]), Cause::Desired);
}

#[test]
fn events_fire_on_transitions_only() {
    assert_eq!(after(&["a1+"]).1, []);
    assert_eq!(after(&["a1-", "a1-"]).1, []);
    assert_eq!(after(&["a1- b1+", "a1- b1-"]).1, [News::Drift(vec![1])]);
    assert_eq!(after(&["a1- b1-", "a1+ b1-"]).1, []);
    assert_eq!(after(&["a1- b1.", "a1+ b1."]).1, [News::Compliant]);
    assert_eq!(after(&["a1+", "away", "a1+"]).1, [News::Compliant]);
    assert_eq!(after(&["a1-", "away", "a1-"]).1, [News::Drift(vec![0])]);
}

#[test]
fn a_waiver_that_goes_before_its_date_is_an_edit_until_it_is_back() {
    assert_eq!(cause(&["a1+w", "a1-w", "a1-"]), Cause::Desired);
    assert_eq!(cause(&["a1+w", "a1-w", "a1?", "away", "a1-"]), Cause::Desired);
    assert_eq!(cause(&["a1+w", "a1-"]), Cause::Desired);
    assert_eq!(cause(&["a1+w", "a1-w", "a1-", "a1+", "a1-"]), Cause::Change);
    let (record, _) = after(&["a1+w", "a1-w", "a1-", "a1-w"]);
    let expired = Clock { now: next_change(&record, CLOCK).unwrap(), ..CLOCK };
    assert_eq!(advance(&record, judge("a1-"), expired).0.states[0].cause(), Cause::Change);
}

#[test]
fn each_member_of_a_scope_has_its_own_drift_and_cause() {
    assert_eq!(cause(&["a1++", "a1-+", "a1--"]), Cause::Change);
    assert_eq!(cause(&["a1-+", "a1--"]), Cause::Change);
    assert_eq!(cause(&["a1++", "a1++-"]), Cause::Initial);
    assert_eq!(cause(&["a1++", "a1?", "a1+-"]), Cause::Change);
    assert_eq!(after(&["a1++", "a1--", "a1-+"]).1, []);
    assert_eq!(after(&["a1++++", "a1-+++", "a1--++", "a1---+", "a1----"]).1, [News::Drift(vec![0])]);
    assert_eq!(after(&["a1-+", "a1--", "a1-+", "a1--", "a1-+", "a1--"]).1, [News::Flapping(vec![0])]);
}

#[test]
fn a_file_that_is_empty_for_a_moment_changes_nothing() {
    for (rest, at_last) in [("b1+", News::Compliant), ("", News::Unknown)] {
        let drifted = format!("a1- {rest}");
        let (before, _) = after(&[&format!("a1+ {rest}"), &drifted]);
        let (emptied, news) = advance(&before, judge(rest), CLOCK);
        assert_eq!((emptied.status, news), (Status::Unknown, vec![]));
        assert_eq!(advance(&emptied, judge(&drifted), CLOCK), (before, vec![]));
        let later = Clock { now: next_change(&emptied, CLOCK).unwrap(), ..CLOCK };
        assert_eq!(advance(&emptied, judge(rest), later).1, [at_last]);
    }
    assert_eq!(cause(&["a1+", "a1-", "a2?", "a1-"]), Cause::Change);
    assert_eq!(cause(&["a1+", "a1-", "a2+", "a1-"]), Cause::Desired);
}

#[test]
fn drift_that_an_upgrade_reveals_is_desired_and_what_was_known_keeps_its_cause() {
    let (record, _) = after(&["a1+ b1+ c1+ d1+", "a1+ b1- c1+ d1+"]);
    let mut stored = json!(record);
    stored.as_object_mut().unwrap().remove("edition");
    let causes = |record: Record| {
        let steps = ["away", "a1- b1- c1? d1+", "a1- b1- c1- d1-"];
        let record = steps.iter().fold(record, |record, step| advance(&record, judge(step), CLOCK).0);
        Vec::from_iter(record.states.iter().map(StateRecord::cause))
    };
    let upgraded = causes(serde_json::from_value(stored).unwrap());
    assert_eq!(upgraded, [Cause::Desired, Cause::Change, Cause::Desired, Cause::Change]);
    assert_eq!(causes(serde_json::from_value(json!(record)).unwrap()), [Cause::Change; 4]);
}

#[test]
fn a_flapping_state_is_quiet_until_it_has_settled() {
    let (record, news) = after(&["a1-", "a1+", "a1-", "a1+", "a1-"]);
    assert_eq!(news, [News::Flapping(vec![0])]);
    assert_eq!(advance(&record, judge("a1-"), Clock { now: 100, ..CLOCK }).1, []);
    assert_eq!(advance(&record, judge("a1-"), Clock { now: 101, ..CLOCK }).1, [News::Drift(vec![0])]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn compliant_is_said_only_when_true_and_no_drift_goes_untold(steps in proptest::collection::vec("away|a[12][-+?.] b1[-+?.]", 1..12)) {
        let clock = Clock { flap_limit: 99, ..CLOCK };
        let mut record = Record::default();
        for step in &steps {
            let (next, news) = advance(&record, judge(step), clock);
            if news.contains(&News::Compliant) {
                prop_assert!(step.contains('+') && !step.contains(['-', '?']));
            }
            if step.contains('-') {
                prop_assert_eq!(next.announced, Some(Status::Drifted));
                prop_assert!(next.states.iter().all(|state| state.announced == state.is_drifted()));
            }
            prop_assert_eq!(advance(&next, judge(step), clock), (next.clone(), vec![]));
            record = next;
        }
    }
}

#[test]
fn drift_that_stops_applying_is_over_and_what_never_applied_never_held() {
    let inapplicable = || {
        let verdict = || Verdict::NotApplicable("why".into());
        Ok(judge("a1-").unwrap().into_iter().map(|it| Judged::new(it.declaration, verdict())).collect())
    };
    let (record, news) = advance(&after(&["a1-"]).0, inapplicable(), CLOCK);
    assert_eq!((record.status, news), (Status::NotApplicable, vec![News::Compliant]));
    let (record, _) = advance(&record, judge("a1-"), CLOCK);
    assert_eq!(record.states[0].cause(), Cause::Initial);
}

#[test]
fn a_found_value_comes_back_from_the_store_as_it_was_even_if_it_is_null() {
    let found = |it| Judged { basis: Some(crate::drift::basis::Basis::found(json!(null))), ..it };
    let (record, _) =
        advance(&Record::default(), Ok(judge("a1+").unwrap().into_iter().map(found).collect()), CLOCK);
    assert_eq!(record.states[0].row().get("actual"), Some(&json!(null)));
    assert_eq!(serde_json::from_value::<Record>(json!(record)).unwrap(), record);
}
