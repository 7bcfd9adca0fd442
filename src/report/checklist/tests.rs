use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::report::tests::{answer, nasty, object, state};

const STYLES: [Style; 3] = [Style::Ckl, Style::Cklb, Style::Xccdf];
const CONTROL: &str = "VCSA-80-000034";

fn with_each<T>(objects: Value, filter: Value, each: impl FnMut(Checklist) -> T) -> Result<Vec<T>> {
    let answer = answer(objects);
    let (report, filter) =
        (Report::deserialize(&answer).unwrap(), Filter::new(&serde_json::from_value(filter).unwrap())?);
    let all = checklists(&report, &filter)?.map(each).collect();
    Ok(all)
}

fn vcenter() -> Value {
    object("vc", "not_checked", json!([]), json!({"kind": "vcenter"}))
}

fn cluster(status: &str, vcenter: &str) -> Value {
    let states = json!([state("s", status, json!({"control": format!("own, {}", CONTROL.to_lowercase())}))]);
    object("c", status, states, json!({"kind": "cluster", "vcenter": vcenter}))
}

fn status_with(parts: Vec<Value>) -> &'static str {
    let objects = json!([vec![vcenter()], parts].concat());
    with_each(objects, json!({"control": CONTROL}), |it| it.rules[0].status.key()).unwrap()[0]
}

#[test]
fn a_control_is_as_bad_as_its_worst_state_on_any_part_of_that_vcenter() {
    let order = ["drifted", "waived", "unknown", "not_checked", "compliant", "not_applicable"];
    for (place, worse) in order.into_iter().enumerate() {
        for better in &order[place..] {
            assert_eq!(
                status_with(vec![cluster(better, "vc1"), cluster(worse, "vc1"), cluster("drifted", "vc2")]),
                worse
            );
        }
    }
    assert_eq!(status_with(Vec::new()), "not_checked");
}

#[test]
fn a_part_whose_states_are_not_known_keeps_a_control_from_passing() {
    let lost =
        |kind| object("lost", "unknown", json!([]), json!({"kind": kind, "reason": "it does not compile"}));
    assert_eq!(status_with(vec![cluster("compliant", "vc1"), lost("cluster")]), "unknown");
    assert_eq!(status_with(vec![cluster("compliant", "vc1"), lost("datastore")]), "compliant");
}

#[test]
fn a_filter_picks_whole_rules_and_a_mistake_in_one_is_an_error() {
    let objects = || json!([vcenter(), cluster("compliant", "vc1"), cluster("drifted", "vc1")]);
    let sizes = |filter| with_each(objects(), filter, |it| it.rules.len()).map_err(|error| error.0);
    assert_eq!([sizes(json!({})), sizes(json!({"status": "open"}))], [Ok(vec![67]), Ok(vec![1])]);
    assert_eq!(sizes(json!({"status": "compliant"})), Ok(Vec::new()));
    assert!(sizes(json!({"control": "VCSA-80-00034"})).unwrap_err().contains("did you mean"));
    assert!(sizes(json!({"control": "ESXI-*"})).is_err() && sizes(json!({"severity": "hihg"})).is_err());
    assert!(with_each(json!([cluster("drifted", "vc1")]), json!({}), |_| ()).is_err());
}

fn hostile(given: &str) -> Value {
    let more = json!({"control": "ESXI-80-000005", "actual": given, "review": given, "reason": given});
    let states = json!([state(given, "drifted", more)]);
    let twin = object(given, "drifted", states, json!({"vcenter": given, "problems": [given]}));
    json!([twin, twin])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

    #[test]
    fn any_text_stays_text_in_every_checklist(given in nasty()) {
        let texts = |given: &str| {
            let filter = json!({"control": "ESXI-80-000005"});
            with_each(hostile(&format!("a{given}")), filter, |it| STYLES.map(|style| it.render(style))).unwrap().remove(0)
        };
        for (text, harmless) in texts(&given).iter().zip(texts("")) {
            let steers = |c: char| (c.is_control() && c != '\n') || c == '\u{ffff}';
            prop_assert!(!text.contains(steers));
            let is_json = serde_json::from_str::<Value>(text).is_ok();
            prop_assert!(is_json || text.matches('<').count() == harmless.matches('<').count());
        }
    }

    #[test]
    fn a_file_name_is_one_plain_name_of_its_own(given in r"(\.\.|/|-|\\|\x00|\*|é|A){1,90}") {
        let mut taken = HashSet::new();
        let names = with_each(hostile(&given), json!({}), |it| it.file_name(Style::Cklb, &mut taken)).unwrap();
        prop_assert_ne!(&names[0], &names[1]);
        for name in names {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-%+".contains(c));
            prop_assert!(is_plain && name.len() < 255 && !name.starts_with(['.', '-']));
        }
    }
}
