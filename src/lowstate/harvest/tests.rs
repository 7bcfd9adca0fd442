use proptest::prelude::*;
use serde_json::json;

use super::*;

fn run(results: &[(&str, bool)]) -> Value {
    let entry = |(number, (id, result)): (usize, &(&str, bool))| {
        (
            format!("pkg_|-{id}_|-{id}-name_|-installed"),
            json!({"result": result, "__run_num__": number, "__sls__": "web"}),
        )
    };
    results.iter().enumerate().map(entry).collect()
}

fn learn(function: &str, named: Value, returned: &Value) -> Option<Lesson> {
    lesson(function, false, named.as_object().unwrap(), returned)
}

#[test]
fn only_a_run_that_reached_its_end_is_whole() {
    let state = State {
        sls: Some("web".into()),
        id: "a".into(),
        function: "pkg.installed".into(),
        name: "a-name".into(),
    };
    let harvest = Harvest { states: vec![state], ..Harvest::default() };
    assert_eq!(learn("state.apply", json!({}), &run(&[("a", true)])), Some(Lesson::Whole(harvest.clone())));
    assert_eq!(
        learn("state.apply", json!({}), &run(&[("a", false)])),
        Some(Lesson::Part { harvest, doubtful: true })
    );
    assert!(matches!(
        learn("state.highstate", json!({}), &run(&[("a", false), ("b", true)])),
        Some(Lesson::Whole(_))
    ));
    assert!(matches!(
        learn("state.apply", json!({"exclude": "x"}), &run(&[])),
        Some(Lesson::Part { doubtful: false, .. })
    ));
}

#[test]
fn a_run_by_name_counts_only_if_it_was_real() {
    let returned = run(&[("a", true)]);
    assert!(matches!(
        learn("state.apply", json!({"mods": "web"}), &returned),
        Some(Lesson::ByHand { altered: false, .. })
    ));
    assert!(matches!(
        learn("state.apply", json!({"pillar": {"a": 1}}), &returned),
        Some(Lesson::ByHand { altered: true, .. })
    ));
    assert_eq!(learn("state.sls", json!({"test": true}), &returned), None);
    assert_eq!(learn("state.sls", json!({}), &json!(["No matching sls found"])), None);
}

#[test]
fn a_failure_is_doubt_and_a_refusal_is_nothing() {
    let doubt = |returned| learn("state.highstate", json!({}), &returned);
    assert_eq!(doubt(json!(["Rendering SLS 'base:web' failed"])), Some(Lesson::Doubt(Doubt::Failed)));
    assert_eq!(doubt(json!("VALUE_TRIMMED")), Some(Lesson::Doubt(Doubt::Trimmed)));
    assert_eq!(doubt(json!(["The function \"state.apply\" is running as PID 7"])), None);
}

#[test]
fn high_data_is_read_with_extend_exclude_and_names() {
    let high = json!({
        "a": {"pkg": [{"names": ["x", {"y": []}]}, "installed"], "__sls__": "web", "__sls_included_from__": ["role"]},
        "b": {"service": [{"name": "httpd"}, "running"], "__sls__": "web"},
        "c": {"test": ["nop"], "__sls__": "old.c"},
        "__extend__": [{"httpd": {"service": ["dead"], "__sls__": "tweak"}}],
        "__exclude__": [{"sls": "old.*"}],
    });
    let harvest = Harvest::from_high(&high).unwrap();
    let states: Vec<_> = harvest
        .states
        .iter()
        .map(|state| format!("{} {} {}", state.id, state.function, state.name))
        .collect();
    assert_eq!(states, ["a pkg.installed x", "a pkg.installed y", "b service.dead httpd"]);
    assert_eq!(Vec::from_iter(harvest.rendered), ["role", "tweak"]);
}

fn anything() -> impl Strategy<Value = Value> {
    let word =
        "__sls__|__extend__|__exclude__|__run_num__|__id__|state|fun|names?|id|a_\\|-b_\\|-c_\\|-d|_\\|-";
    let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), word.prop_map(Value::from)];
    leaf.prop_recursive(4, 40, 4, move |inner| {
        let map = proptest::collection::vec((word, inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![proptest::collection::vec(inner, 0..4).prop_map(Value::from), map]
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn whatever_a_minion_sends_is_read_or_doubted(returned in anything()) {
        for function in ["state.apply", "state.show_lowstate", "state.show_highstate"] {
            prop_assert!(lesson(function, false, &Map::new(), &returned).is_some());
        }
    }
}

#[test]
fn gaps_in_the_numbers_mean_terse_output_only_if_no_state_was_already_right() {
    let second =
        |changes| json!({"pkg_|-a_|-a_|-installed": {"result": true, "__run_num__": 1, "changes": changes}});
    assert!(matches!(learn("state.apply", json!({}), &second(json!({}))), Some(Lesson::Whole(_))));
    for terse in [second(json!({"a": 1})), json!({})] {
        assert!(matches!(learn("state.apply", json!({}), &terse), Some(Lesson::Part { doubtful: true, .. })));
    }
}
