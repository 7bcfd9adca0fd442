use proptest::prelude::*;
use serde_json::json;

use super::*;

/// Midnight UTC at the start of Monday 4 January 2027.
const MONDAY: i64 = 1_799_020_800_000;
const HOUR: i64 = 3_600_000;

fn label() -> Label {
    Label {
        state_id: "No SSH".into(),
        name: "TSM-SSH".into(),
        control: Some(json!(["A-1", "B-2"])),
        ..Label::default()
    }
}

fn policy(ours: Value) -> Policy {
    Policy::read(&json!({"halosphere": ours}))
}

#[test]
fn a_waiver_covers_its_control_or_state_until_it_expires() {
    let terms =
        |key: &str, name: &str| json!({key: name, "Reason": "why", "expires": "2027-01-04T00:00:00Z"});
    let forms =
        [json!([terms("control", "b-2")]), terms("state", "no ssh"), json!({"TSM-*": terms("owner", "me")})];
    for waivers in forms {
        let policy = policy(json!({"Waivers": waivers}));
        assert_eq!(policy.problems, [""; 0]);
        assert!(policy.waiver(&label(), MONDAY - 1).is_some() && policy.waiver(&label(), MONDAY).is_none());
    }
    assert!(policy(json!({"waivers": [terms("control", "No SSH")]})).waiver(&label(), 0).is_none());
}

#[test]
fn a_control_of_the_stig_is_waived_under_any_of_its_ids() {
    let state = Label { control: Some(json!("ESXI-80-000014")), ..label() };
    let waives = |name: &str| {
        policy(json!({"waivers": {name: {"reason": "why", "expires": "2027-01-04"}}}))
            .waiver(&state, 0)
            .is_some()
    };
    assert!(waives("v-258732") && !waives("V-258737") && !waives("V-*"));
}

#[test]
fn a_bad_waiver_waives_nothing_and_is_named() {
    let bad =
        policy(json!({"waivers": [{"control": "A-1", "reason": "why", "expires": "01/02/2027"}, "B-2"]}));
    assert!(bad.waiver(&label(), 0).is_none());
    assert!(
        bad.problems[0].contains("for 'A-1'")
            && bad.problems[0].contains("could be")
            && bad.problems[1].contains("number 2")
    );
    assert!(policy(json!({"waiver": []})).problems[0].contains("did you mean 'waivers'?"));
    assert_eq!(policy(json!({"scope": "self", "windows": null})).problems, [""; 0]);
}

#[test]
fn a_key_that_is_unknown_or_misplaced_is_a_problem_that_names_the_right_one() {
    let waivers = json!([{"control": "A-1", "reason": "why", "expires": "2027-01-31"}]);
    for (pillar, named) in [
        (
            json!({"halosphere": {"change_windows": ["sat"]}}),
            "halosphere:change_windows is not known; did you mean 'windows'?",
        ),
        (json!({"halosphere": {"exceptions": waivers}}), "did you mean 'waivers'?"),
        (json!({"halosphere:site": null}), "halosphere:site is not known"),
        (json!({"halosphere": null, "waivers": ["A-1"]}), "as halosphere:waivers"),
        (json!({"Waivers": waivers}), "as halosphere:waivers"),
        (json!({"halosphere": {"scope": "self"}, "windows": ["sat"]}), "as halosphere:windows"),
        (json!({"halospere": {"waivers": waivers}}), "did you mean 'halosphere'?"),
        (json!({"halosphere": {"password:hunter2": null}}), "a key below halosphere is not known"),
    ] {
        let problems = Policy::read(&pillar).problems.join("; ");
        assert!(problems.contains(named) && !problems.contains("hunter2"), "{pillar}: {problems}");
    }
    let others = [
        json!({"halosphere": null}),
        json!({"windows": {"domain": "lab"}, "waivers": ["A-1"], "vsphere": {"windows": 1}}),
        json!({"waivers": waivers, "halosphere": {"waivers": []}}),
    ];
    others.iter().for_each(|pillar| assert_eq!(Policy::read(pillar).problems, [""; 0], "{pillar}"));
}

#[test]
fn a_waivers_last_day_is_shown_as_typed() {
    let policy = policy(json!({"waivers": {"A-1": {"reason": "why", "expires": "2027-01-31", "ticket": 7}}}));
    let shown = policy.waivers[0].1.describe();
    assert_eq!([&shown["expires"], &shown["ticket"]], ["2027-01-31", "7"]);
    assert_eq!(policy.described(), [("waiver", "A-1 until 2027-01-31: why".into())]);
}

#[test]
fn a_window_over_midnight_belongs_to_the_day_on_which_it_opens() {
    let window =
        Window::parse(&json!({"days": "Sunday", "start": "10pm", "end": 4, "timezone": "utc"})).unwrap();
    let open: Vec<_> = (-30..140).filter(|hour| window.is_open(MONDAY + hour * HOUR)).collect();
    assert_eq!(open, [-2, -1, 0, 1, 2, 3]);
}

#[test]
fn text_and_map_give_the_same_window_and_an_unquoted_time_is_refused() {
    let map = Window::parse(&json!({"days": ["fri", "weekends", "Mon"], "start": "22:00", "end": "04:30"}));
    assert_eq!(Window::parse(&json!("Fri-Mon 22:00 - 4:30")).unwrap(), map.unwrap());
    assert!(
        Window::parse(&json!({"start": 1320, "end": "04:00"})).unwrap_err().0.contains("put it in quotes")
    );
    assert!(Window::parse(&json!("")).is_err() && Window::parse(&json!("sat 22:00")).is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_window_is_open_for_its_length_on_each_of_its_days(start in 0i64..24, length in 1i64..24, first in 0usize..7, more in 0usize..7) {
        let names = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
        let days = format!("{}-{}", names[first], names[(first + more) % 7]);
        let window = Window::parse(&json!({"days": days, "start": start, "end": (start + length) % 24, "timezone": "UTC"})).unwrap();
        let open = (0..168).filter(|hour| window.is_open(MONDAY + hour * HOUR)).count();
        prop_assert_eq!(open, length as usize * (more + 1));
    }
}
