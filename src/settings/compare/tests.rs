use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::kind::Kind;
use crate::resources::{attributes::ATTRIBUTES, firewall::FIREWALL, ntp::NTP, options::OPTIONS};
use crate::settings::secret::MASK;
use crate::settings::{Setting, entries};

fn members(family: &Family, tables: impl IntoIterator<Item = Table>) -> Vec<Member> {
    let member = |(number, table)| Member {
        id: format!("h{number}"),
        settings: Ok([(family.clone(), Ok(table))].into_iter().collect()),
    };
    tables.into_iter().enumerate().map(member).collect()
}

fn found(family: Family, tables: impl IntoIterator<Item = Table>) -> Vec<Disagreement> {
    compare(&members(&family, tables), &[family], &[Selection::default()]).disagreements
}

fn selection(settings: &[&str], ignore: &[&str]) -> Selection {
    let owned = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
    Selection::new(owned(settings), owned(ignore))
}

#[test]
fn secrets_are_compared_and_not_shown() {
    let tables = ["a", "b", "a"].map(|text| entries::one("Mail.password", Setting::Text(text.into())));
    assert_eq!(
        json!(found(OPTIONS.family(), tables)),
        json!([{"setting": "options.Mail.password", "tie": false, "majority": MASK, "odd": {"h1": MASK}}])
    );
}

#[test]
fn an_int_and_a_long_of_one_value_agree() {
    assert_eq!(
        found(OPTIONS.family(), [Setting::Int(5), Setting::Long(5)].map(|n| entries::one("A.b", n))),
        []
    );
}

#[test]
fn a_missing_ruleset_is_one_difference() {
    let ruleset = ["x.enabled", "x.all_ip"].map(|key| (key, Setting::Bool(true))).into_iter().collect();
    let found = found(FIREWALL.family(), [ruleset, Table::default(), Table::default()]);
    assert_eq!(join(found), "firewall.x.enabled is true on h0, and unset on the majority");
}

#[test]
fn what_cannot_be_read_is_a_gap_and_the_rest_is_still_compared() {
    let mut hosts = members(&OPTIONS.family(), [1, 2].map(|n| entries::one("A.b", Setting::Int(n))));
    hosts.push(Member { id: "gone".into(), settings: Err("it is disconnected".into()) });
    let comparison = compare(&hosts, &[OPTIONS.family(), NTP.family()], &[Selection::default()]);
    assert_eq!(join(comparison.disagreements), "options.A.b is a tie: 1 on h0, 2 on h1");
    assert_eq!(join(comparison.gaps.iter().map(|gap| &gap.id)), "gone, h0, h1");
}

#[test]
fn a_pattern_takes_any_case_what_is_below_it_and_a_bare_option() {
    for pattern in
        ["options.Power.PerfBias", " power.perfbias", "Power", "Power.", "Pow*", "OPTIONS", "*Bias"]
    {
        let (asked, ignored) = (selection(&[pattern], &[]), selection(&[], &[pattern]));
        assert!(
            asked.chooses(&OPTIONS.family(), "Power.PerfBias") && asked.needs(&OPTIONS.family()),
            "{pattern}"
        );
        assert!(!ignored.chooses(&OPTIONS.family(), "Power.PerfBias"), "{pattern}");
        assert!(ignored.chooses(&NTP.family(), "servers") && ignored.needs(&NTP.family()), "{pattern}");
    }
    assert!(!selection(&["Power.Perf"], &[]).chooses(&OPTIONS.family(), "Power.PerfBias"));
    assert!(selection(&["Net*"], &[]).chooses(&OPTIONS.family(), "Net.GuestIPHack"));
}

#[test]
fn an_own_setting_is_compared_only_when_it_is_named() {
    let chooses = |settings| selection(settings, &[]).chooses(&OPTIONS.family(), "Syslog.global.logDir");
    assert!(!chooses(&[]) && !chooses(&["*"]) && !chooses(&["Syslog.*"]));
    assert!(chooses(&["Syslog.global.logDir"]));
    assert!(Selection::default().chooses(&OPTIONS.family(), "Syslog.global.logDirUnique"));
    assert!(!Selection::default().needs(&ATTRIBUTES.family()));
    assert!(selection(&["attributes.rack"], &[]).needs(&ATTRIBUTES.family()));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_odd_are_those_without_the_one_commonest_value(values in prop::collection::vec(prop::option::of(0..3i64), 0..8)) {
        let table = |value: &Option<i64>| value.iter().map(|n| ("A.b", Setting::Long(*n))).collect::<Table>();
        let found = found(OPTIONS.family(), values.iter().map(table));
        let count = |value: &Option<i64>| values.iter().filter(|other| *other == value).count();
        let most = values.iter().map(count).max().unwrap_or(0);
        prop_assert_eq!(found.len(), usize::from(most < values.len()));
        if let [one] = found.as_slice() {
            let leaders: BTreeSet<_> = values.iter().filter(|value| count(value) == most).collect();
            prop_assert_eq!(one.tie, leaders.len() > 1);
            prop_assert_eq!(&one.majority, &if one.tie { json!(null) } else { json!(leaders.first()) });
            let odd = values.iter().enumerate().filter(|(_, value)| one.tie || !leaders.contains(value));
            prop_assert_eq!(&one.odd, &odd.map(|(n, value)| (format!("h{n}"), json!(value))).collect::<Map<_, _>>());
        }
    }

    #[test]
    fn a_family_with_a_chosen_setting_is_always_read(
        settings in prop::collection::vec(r"(ntp|dns|options|\*|\?|\.|s|servers){1,3}", 0..3),
        ignore in prop::collection::vec(r"(ntp|dns|options|\*|\?|\.|s|servers){1,3}", 0..2),
    ) {
        let selection = Selection::new(settings, ignore);
        for family in Family::of(Kind::Esxi) {
            prop_assert!(selection.needs(family) || !selection.chooses(family, "servers"), "{}", family);
        }
    }
}
