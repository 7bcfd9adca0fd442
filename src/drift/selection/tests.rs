use super::*;
use crate::input::items;

fn estate() -> Vec<Value> {
    let waiver = json!({"reason": "agreed", "expires": "2099-01-31", "owner": "ops"});
    let state =
        |id: &str, control: &str, status: &str| json!({"state_id": id, "control": control, "status": status});
    let waived = json!({"state_id": "own", "severity": "CAT III", "status": "waived", "waiver": waiver});
    let object = |id: &str, kind: &str, status: &str, states: Value| json!({"id": id, "kind": kind, "vcenter": "vc1", "status": status, "states": states});
    let mut lost = object("esx3", "esxi", "unknown", json!([]));
    lost["reason"] = "its states do not compile".into();
    let lock = |status| state("lock", "ESXI-80-000005", status);
    vec![
        object("vcenter.vc1", "vcenter", "not_checked", json!([])),
        object("cluster.vc1.c", "cluster", "not_applicable", json!([state("vsan", "X-1", "not_applicable")])),
        object(
            "esx1",
            "esxi",
            "drifted",
            json!([lock("compliant"), state("fips", "ESXI-80-000014", "drifted"), waived]),
        ),
        object("esx2", "esxi", "drifted", json!([lock("drifted"), waived])),
        lost,
    ]
}

fn ask_since(query: Value, changes: Option<Vec<Value>>) -> Value {
    let query: crate::drift::Query = serde_json::from_value(query).unwrap();
    let mut selection = Selection::new(Filter::new(&query).unwrap(), query.with_parts, changes, Vec::new());
    let mut rows = estate();
    rows.retain(|row| selection.admits(row));
    let rows: Value = rows.into_iter().filter_map(|row| selection.narrow(row)).collect();
    serde_json::from_str(&format!(r#"{{"objects":{rows},{}}}"#, selection.finish())).unwrap()
}

fn ask(query: Value) -> Value {
    ask_since(query, None)
}

fn shown(answer: &Value) -> String {
    let object =
        |it: &Value| format!("{} {} {}", text(&it["id"]), text(&it["status"]), items(&it["states"]).len());
    input::join(items(&answer["objects"]).iter().map(object))
}

#[test]
fn with_no_filter_every_row_stays_and_gains_what_its_control_says() {
    let answer = ask(json!({}));
    assert_eq!(items(&answer["objects"]).len(), 5);
    let fips = &answer["objects"][2]["states"][1];
    assert_eq!([&fips["severity"], &fips["title"]], ["high", "SSH runs in FIPS mode"]);
    let entry = json!({"reason": "agreed", "expires": "2099-01-31", "owner": "ops", "controls": ["own"], "objects": ["esx1", "esx2"]});
    assert_eq!(
        [&answer["waivers"], &answer["problems"], &answer["unmatched"]],
        [&json!([entry]), &json!([]), &json!({})]
    );
}

#[test]
fn an_object_takes_the_status_of_what_is_left_and_one_whose_states_are_not_known_stays() {
    for (query, expected) in [
        (json!({"control": "v-258728"}), "esx1 compliant 1, esx2 drifted 1, esx3 unknown 0"),
        (json!({"severity": "cat 1", "id": "ESX[12]"}), "esx1 drifted 1"),
        (json!({"severity": "low", "status": "Open"}), "esx1 waived 1, esx2 waived 1"),
        (json!({"status": ["not-applicable,unknown"]}), "cluster.vc1.c not_applicable 1, esx3 unknown 0"),
        (
            json!({"id": "vcenter.*", "with_parts": true}),
            "vcenter.vc1 not_checked 0, cluster.vc1.c not_applicable 1",
        ),
    ] {
        let answer = ask(query);
        assert_eq!((shown(&answer).as_str(), &answer["unmatched"]), (expected, &json!({})));
    }
}

#[test]
fn a_filter_that_picks_nothing_cannot_pass_for_clean() {
    for (query, said) in [
        (json!({"id": "esx1,exs2"}), "did you mean 'esx2'?"),
        (json!({"control": "ESXI-80-00014"}), "did you mean 'ESXI-80-000014'?"),
        (json!({"severity": "hihg"}), "did you mean 'high'?"),
        (json!({"id": "esx2", "severity": "high"}), "no state matches all"),
    ] {
        let errors = ask(query)["unmatched"].to_string();
        assert!(errors.contains(said), "{errors}");
    }
    assert!(ask(json!({"id": "vcenter.vc1"}))["problems"].to_string().contains("nothing was judged"));
    for query in [json!({"status": "drift"}), json!({"id": ""}), json!({"control": []})] {
        assert!(Filter::new(&serde_json::from_value(query).unwrap()).is_err());
    }
}

#[test]
fn since_keeps_the_states_that_changed_even_if_they_changed_back() {
    let change = |id, from, to| json!({"id": id, "state_id": "lock", "from": from, "to": to});
    let changes = vec![
        change("esx1", "compliant", "drifted"),
        change("esx1", "drifted", "compliant"),
        change("gone", "drifted", "waived"),
    ];
    let answer = ask_since(json!({}), Some(changes.clone()));
    assert_eq!((shown(&answer).as_str(), items(&answer["changes"]).len()), ("esx1 compliant 1", 3));
    assert_eq!(answer["objects"][0]["states"][0]["was"], "compliant");
    let answer = ask_since(json!({"id": "gone"}), Some(changes));
    assert_eq!((&answer["unmatched"], items(&answer["changes"]).len()), (&json!({}), 1));
}
