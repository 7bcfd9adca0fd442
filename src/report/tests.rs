use proptest::prelude::*;
use serde_json::{Value, json};

use super::{By, Format, Packed, render, render_findings};

const FORMATS: [Format; 6] =
    [Format::Summary, Format::Table, Format::Json, Format::Csv, Format::Junit, Format::Html];
const WAYS: [By; 3] = [By::Object, By::Cluster, By::Control];

pub(super) fn day(day: u8) -> String {
    format!("2026-03-{day:02}T00:00:00Z")
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub(super) fn state(id: &str, status: &str, more: Value) -> Value {
    let label = json!({"state_id": id, "sls": "s", "fun": "m.f", "name": id, "status": status});
    with(with(label, json!({"since": day(1), "confirmed": day(9)})), more)
}

pub(super) fn object(id: &str, status: &str, states: Value, more: Value) -> Value {
    let place =
        json!({"id": id, "kind": "esxi", "name": id, "vcenter": "vc1", "datacenter": "dc1", "cluster": "c1"});
    with(with(place, json!({"status": status, "since": day(1), "confirmed": null, "states": states})), more)
}

pub(super) fn answer(objects: Value) -> Value {
    json!({"generated": day(9), "as_of": null, "problems": [], "objects": objects})
}

fn text(answer: &Value, format: Format, by: By) -> String {
    render(answer, format, by).unwrap().text
}

fn parsed(answer: &Value) -> Value {
    serde_json::from_str(&text(answer, Format::Json, By::Object)).unwrap()
}

fn is_clean(answer: &Value) -> bool {
    render(answer, Format::Table, By::Object).unwrap().clean
}

#[test]
fn only_drift_the_unknown_and_problems_make_a_report_unclean() {
    let statuses = ["compliant", "waived", "not_checked", "not_applicable", "drifted", "unknown"];
    let one =
        |status| answer(json!([object("a", status, json!([state("x", status, json!({}))]), json!({}))]));
    assert_eq!(statuses.map(|status| is_clean(&one(status))), [true, true, true, true, false, false]);
    assert!(!is_clean(&with(one("compliant"), json!({"problems": ["vc2 has never loaded"]}))));
    assert!(!is_clean(&answer(json!([object("a", "compliant", json!([]), json!({"problems": ["bad"]}))]))));
}

#[test]
fn no_format_or_arrangement_hides_a_problem_or_an_unknown_object_without_states() {
    let fine = object("a", "compliant", json!([]), json!({"problems": ["waiver 2 has no reason"]}));
    let troubled = with(answer(json!([fine])), json!({"problems": ["vc2 has never loaded"]}));
    let lost = answer(json!([object("lost", "unknown", json!([]), json!({"reason": "disconnected"}))]));
    for (format, by) in FORMATS.into_iter().flat_map(|format| WAYS.map(|by| (format, by))) {
        let shown = text(&troubled, format, by);
        assert!(shown.contains("vc2 has never") && shown.contains("waiver 2 has"), "{format:?} {by:?}");
        let shown = text(&lost, format, by);
        let sign = match (format, by) {
            (Format::Table, By::Cluster | By::Control) => "  unknown  ",
            (Format::Csv, By::Cluster | By::Control) => r#""0","1","0","0","0""#,
            _ => "disconnected",
        };
        assert!(shown.contains(sign), "{format:?} {by:?}:\n{shown}");
    }
}

#[test]
fn an_object_counts_once_towards_each_control_with_its_worst_state() {
    let states = json!([
        state("x", "compliant", json!({"control": ["V-1", 2, "V-1"], "severity": "critical"})),
        state("y", "drifted", json!({"control": "V-1", "severity": "low", "since": day(3)})),
        state(
            "z",
            "drifted",
            json!({"control": " V-1", "severity": "High", "since": day(4), "confirmed": day(5)})
        ),
        state("plain", "not_checked", json!({})),
    ]);
    let controls = &parsed(&answer(json!([object("a", "drifted", states, json!({}))])))["controls"];
    let counts = |drifted, compliant| json!({"drifted": drifted, "unknown": 0, "waived": 0, "not_checked": 0, "compliant": compliant, "not_applicable": 0});
    let drifted = json!({"control": "V-1", "state_id": null, "status": "drifted", "severity": "high", "since": day(3),
                         "confirmed": day(5), "objects": counts(1, 0), "states": counts(2, 1)});
    assert_eq!(controls[1], drifted);
    assert_eq!((&controls[0]["control"], &controls[0]["status"]), (&json!("2"), &json!("compliant")));
    assert_eq!((&controls[2]["state_id"], &controls[2]["status"]), (&json!("plain"), &json!("not_checked")));
}

#[test]
fn clusters_of_one_name_stay_apart_and_an_object_without_states_does_not_decide() {
    let held = |since| json!([state("x", "compliant", json!({"since": day(since)}))]);
    let report = parsed(&answer(json!([
        object("a", "compliant", held(2), json!({})),
        object("b", "compliant", held(6), json!({})),
        object("c", "not_checked", json!([]), json!({})),
        object("d", "not_checked", json!([]), json!({"vcenter": "vc2"})),
    ])));
    let clusters = &report["clusters"];
    assert_eq!((&clusters[0]["status"], &clusters[0]["since"]), (&json!("compliant"), &json!(day(6))));
    assert_eq!((&clusters[1]["vcenter"], &clusters[1]["status"]), (&json!("vc2"), &json!("not_checked")));
}

#[test]
fn a_null_value_and_a_negative_number_are_kept() {
    let states = json!([state("x", "drifted", json!({"expected": -1, "actual": null}))]);
    let answer = answer(json!([object("a", "drifted", states, json!({}))]));
    assert!(text(&answer, Format::Csv, By::Object).contains(r#","-1","null","#));
    assert!(text(&answer, Format::Table, By::Object).contains("expected -1; found null"));
}

fn packed(answer: &Value) -> super::Report<'static> {
    serde_json::from_str::<Packed>(&answer.to_string()).unwrap().report().unwrap()
}

fn audited() -> Value {
    let waiver = json!({"reason": "agreed", "expires": "2099-01-31", "owner": "ops", "ticket": "CHG-7"});
    let attestation = json!({"result": "pass", "who": "sec", "when": "2026-03-01", "evidence": "photo", "expires": "2027-03-01"});
    let states = json!([
        state("a", "drifted", json!({"control": "V-1", "severity": "low", "title": "界".repeat(90)})),
        state("b", "drifted", json!({"control": "V-2", "severity": "High", "title": "Lockdown is on"})),
        state("c", "waived", json!({"severity": "CAT I", "waiver": waiver})),
        state("d", "compliant", json!({"actual": 900, "review": "look at the cables"})),
        state("e", "compliant", json!({"attestation": attestation})),
        state("f", "not_applicable", json!({"reason": "no iSCSI"})),
    ]);
    let objects = ["x", "y"].map(|id| object(id, "drifted", states.clone(), json!({})));
    let register = json!([with(waiver, json!({"controls": ["c"], "objects": ["x", "y"]}))]);
    with(answer(json!(objects)), json!({"waivers": register, "problems": ["word ".repeat(60)]}))
}

#[test]
fn every_list_of_findings_gives_the_evidence() {
    for format in [Format::Table, Format::Json, Format::Csv, Format::Junit, Format::Html] {
        let shown = text(&audited(), format, By::Object);
        for part in ["ops", "CHG-7", "900", "look at the cables", "photo", "no iSCSI"] {
            assert!(shown.contains(part), "{format:?} lacks {part}");
        }
    }
    let table = text(&audited(), Format::Table, By::Control);
    assert!(table.contains("c       2 objects  2099-01-31  ops    CHG-7   agreed"), "{table}");
}

#[test]
fn released_columns_keep_their_places() {
    let place = |by, name| {
        let text = text(&audited(), Format::Csv, by);
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let place = reader.headers().unwrap().iter().position(|heading| heading == name).unwrap();
        assert!(reader.records().all(|record| record.unwrap()[place] == day(9)));
        place
    };
    assert_eq!(WAYS.map(|by| place(by, "as_of")), [22, 13, 11]);
}

#[test]
fn the_summary_fits_its_width_and_puts_the_gravest_control_first() {
    let report = packed(&audited());
    let within = |width| render_findings(&report, Format::Summary, By::Object, width).unwrap().text;
    for width in 20..130 {
        assert!(
            within(width).lines().all(|line| console::measure_text_width(line) <= width),
            "{}",
            within(width)
        );
    }
    let lines: Vec<_> =
        within(80).lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    let place = |start: &str| lines.iter().position(|line| line.starts_with(start)).expect(start);
    assert!(
        place("high 2 0 2 0 0 0") < place("low 2 0 0")
            && place("low 2 0 0") < place("V-2 high 2 0 Lockdown is on")
    );
    assert!(place("V-2") < place("V-1 low 2 0 界"));
}

/// The same text in every field that a user can fill.
fn hostile(given: &str) -> Value {
    let labels = json!({"sls": given, "fun": given, "control": given, "severity": given, "reason": given, "title": given, "review": given});
    let values = json!({"expected": given, "actual": [given], "waiver": {"reason": given, "expires": given}});
    let states = json!([state(given, "drifted", with(labels, values))]);
    let place = json!({"vcenter": given, "datacenter": given, "cluster": given, "problems": [given]});
    with(answer(json!([object(given, "drifted", states, place)])), json!({"problems": [given]}))
}

pub(super) fn nasty() -> impl Strategy<Value = String> {
    r#"( |=|\+|-|@|\t|\r|\n|\x00|\x1b\[2J|\x9b|\u{202e}|\u{ffff}|"|'|,|&|]]>|</script>|<!--|<b>|a|\PC){0,6}"#
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

    #[test]
    fn an_answer_that_is_read_in_pieces_gives_the_same_report(given in nasty()) {
        for answer in [hostile(&given), audited()] {
            for format in [Format::Table, Format::Csv] {
                let in_pieces = render_findings(&packed(&answer), format, By::Object, 80).unwrap().text;
                prop_assert_eq!(in_pieces, text(&answer, format, By::Object));
            }
        }
    }

    #[test]
    fn any_text_stays_text_in_every_format(given in nasty(), by in prop::sample::select(&WAYS[..])) {
        let answer = hostile(&given);
        let all = FORMATS.map(|format| text(&answer, format, by));
        let steers = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}' || c == '\u{ffff}';
        prop_assert!(!all.iter().any(|text| text.contains(steers)));
        let [_, _, json, csv, junit, html] = all;

        prop_assert_eq!(&serde_json::from_str::<Value>(&json).unwrap()["objects"], &answer["objects"]);
        for record in csv::Reader::from_reader(csv.as_bytes()).records() {
            for cell in &record.unwrap() {
                prop_assert!(!cell.trim().starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok());
            }
        }
        let harmless = hostile("a");
        prop_assert_eq!(junit.matches('<').count(), text(&harmless, Format::Junit, by).matches('<').count());
        prop_assert_eq!(html.matches('<').count(), text(&harmless, Format::Html, by).matches('<').count());
    }
}
