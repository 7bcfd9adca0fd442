use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::dates;

const CONTROL: &str = "VCSA-80-000024";

fn at(time: &str) -> i64 {
    dates::parse(&time.into()).unwrap().start
}

fn given(more: Value) -> Value {
    let mut all = json!({"result": "pass", "who": "sec", "when": "2026-03-01", "evidence": 17, "expires": "2026-03-31"});
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all
}

fn standing(entries: Value, time: &str) -> String {
    let all = Attestations::read(&json!({"halosphere": {"attestations": entries}}));
    match all.standing(Subject { name: "banner", control: Some(&CONTROL.into()) }, at(time)) {
        Standing::Attested(attestation) => attestation.to_string(),
        Standing::NotReviewed { reason, .. } => reason,
        Standing::Mistaken(error) => format!("error: {error}"),
    }
}

#[test]
fn each_control_belongs_to_one_benchmark_and_is_found_by_any_of_its_ids() {
    assert_eq!(Vec::from_iter(stig::BENCHMARKS.iter().map(|it| it.controls().count())), [76, 67, 25]);
    for control in stig::CONTROLS.iter() {
        for id in [control.id, control.group_id, control.rule_id] {
            assert_eq!(stig::find(&format!(" {} ", id.to_lowercase())), Some(control));
        }
    }
    assert_eq!(stig::severity(&stig::named(&json!("ESXI-80-000005, own, ESXI-80-000014"))), Some("high"));
}

#[test]
fn an_attestation_stands_from_its_date_to_the_end_of_its_last_day() {
    let on = |time| standing(json!({CONTROL: given(json!({}))}), time);
    assert_eq!(on("2026-03-31 23:59"), "attested as passing by sec on 2026-03-01, until 2026-03-31: 17");
    assert_eq!(on("2026-04-01"), "not reviewed: the attestation by sec expired on 2026-03-31");
    assert!(on("2026-02-28").contains("in the future"));
    assert!(standing(json!({}), "2026-03-02").ends_with("halosphere:attestations:VCSA-80-000024"));
}

#[test]
fn an_attestation_is_the_same_however_it_is_typed() {
    let typed = json!({"Result": "Not a Finding", "WHO": ["sec"], "when": "2026/03/01", "evidence": "17", "expiry": "2026/03/31"});
    let plain = standing(json!({CONTROL: given(json!({}))}), "2026-03-02");
    for name in ["vcsa-80-000024", stig::find(CONTROL).unwrap().group_id, "Banner"] {
        assert_eq!(standing(json!({name: typed}), "2026-03-02"), plain);
    }
}

#[test]
fn a_mistake_in_an_attestation_never_passes() {
    for (mistake, said) in [
        (json!({"evidense": "x"}), "did you mean 'evidence'?"),
        (json!({"result": "pas"}), "did you mean 'pass'?"),
        (json!({"result": true}), "is not a result"),
        (json!({"who": " "}), "who: it is empty"),
        (json!({"who": "None"}), "missing"),
        (json!({"evidence": []}), "evidence: it is empty"),
        (json!({"expires": null}), "'expires' is missing"),
        (json!({"expires": "2026-02-01"}), "expires before"),
    ] {
        let error = standing(json!({CONTROL: given(mistake)}), "2026-03-02");
        assert!(error.starts_with("error: ") && error.contains(said), "{error}");
    }
    let twice = json!({CONTROL: given(json!({})), "banner": given(json!({"result": "fail"}))});
    assert!(standing(twice, "2026-03-02").contains("keep one"));
}

#[test]
fn an_attestation_that_no_state_takes_is_a_problem_unless_it_is_for_other_objects() {
    let problems = |name: &str| {
        let states = [(CONTROL, true), ("VCSA-80-000034", false)];
        Attestations::read(&json!({"halosphere:attestations": {name: given(json!({}))}}))
            .unclaimed(states.into_iter().map(|(name, is)| (Subject { name, control: None }, is)))
            .concat()
    };
    assert_eq!([problems(CONTROL), problems("ESXI-80-000236")], ["", ""]);
    assert!(problems("VCSA-80-00024").ends_with("did you mean 'VCSA-80-000024'?"));
    assert!(problems("VCSA-80-000034").contains("the engine judges"));
    let list = Attestations::read(&json!({"halosphere:attestations": [1]}));
    assert!(list.unclaimed(std::iter::empty())[0].contains("must be a map"));
}

fn applies(accept: Value, picked: Value) -> bool {
    let conditions = Conditions::parse(&json!({"path": "name", "accept": accept, "reason": "why"}), false);
    conditions.unwrap().unmet(|_| Ok(picked.clone())).unwrap().is_none()
}

#[test]
fn a_state_applies_where_its_path_picks_something_and_is_unknown_where_that_cannot_be_read() {
    let picks = [json!(null), json!([]), json!([null]), json!(false), json!(["a"])];
    assert_eq!(picks.clone().map(|it| applies(Value::Null, it)), [false, false, false, true, true]);
    assert_eq!(picks.map(|it| applies(json!({"absent": true}), it)), [true, true, true, false, false]);
    let conditions = Conditions::parse(&json!({"path": "name", "reason": "why"}), false).unwrap();
    assert!(conditions.unmet(|_| Err("denied".to_owned().into())).unwrap_err().0.contains("denied"));
}

#[test]
fn a_condition_that_could_not_decide_is_refused() {
    for (given, said) in [
        (json!({"path": "name"}), "'reason' is missing"),
        (json!({"reason": "why"}), "'path' is missing"),
        (json!({"pth": "name", "reason": "why"}), "did you mean 'path'?"),
        (json!({"path": "name", "accept": {}, "reason": "why"}), "'accept' is empty"),
        (json!([]), "empty"),
    ] {
        assert!(Conditions::parse(&given, false).is_err_and(|error| error.0.contains(said)), "{given}");
    }
    assert!(Conditions::parse(&json!({"reason": "why"}), true).is_ok());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn one_item_that_passes_is_enough(items in prop::collection::vec(0i64..9, 0..4), min in 0i64..9) {
        prop_assert_eq!(applies(json!({"min": min}), json!(items)), items.iter().any(|item| *item >= min));
    }
}
