use proptest::prelude::*;
use serde_json::Value;

use super::super::record::Deviation;
use super::*;

const CLOCK: Clock = Clock { now: 1, flap_window: 100, flap_limit: 2 };

/// Each word is a state: its tag, its version, and `+` holds, `-` drifted, `?` unknown or `.` not checked.
fn judge(states: &str) -> Judgement {
    let state = |word: &str| {
        let deviation = Deviation {
            expected: Value::Null,
            actual: Value::Null,
            comment: String::new(),
            changes: Default::default(),
        };
        let verdict = match &word[2..] {
            "+" => Verdict::Holds,
            "-" => Verdict::Drifted(deviation.into()),
            "?" => Verdict::Unknown(String::new()),
            _ => Verdict::NotChecked(String::new()),
        };
        (
            Arc::new(Declaration {
                tag: word[..1].into(),
                fingerprint: word[1..2].into(),
                ..Default::default()
            }),
            verdict,
        )
    };
    if states == "away" { Err("away".into()) } else { Ok(states.split_whitespace().map(state).collect()) }
}

/// The last record, and the news of the last step.
fn after(steps: &[&str]) -> (Record, Vec<News>) {
    steps.iter().fold(Default::default(), |(record, _), step| advance(&record, judge(step), CLOCK))
}

fn cause(steps: &[&str]) -> Cause {
    let (record, news) = after(steps);
    let [News::Drift(new)] = &news[..] else { panic!("{news:?}") };
    record.states[new[0]].cause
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
    assert_eq!(after(&["a1-", ""]).1, [News::Unknown]);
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
