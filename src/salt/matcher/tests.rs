//! What the comparison with Salt in `tests/test_matcher.py` cannot show: the tree, errors and limits.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::compound::{MAX_DEPTH, MAX_WORDS, parse};
use super::*;

const BY_STATE: Syntax = Syntax { extra_prefixes: &["SLS", "ID", "STATE", "NAME"], nodegroups: None };

fn target(tgt: &str, tgt_type: &str) -> Result<Target, Error> {
    Target::parse(&json!(tgt), tgt_type, None, &Map::new())
}

fn takes(tgt: &str, tgt_type: &str, id: &str, grains: &Value) -> bool {
    target(tgt, tgt_type).unwrap().matches(&Subject { id, grains, pillar: &Value::Null })
}

#[test]
fn extra_prefixes_are_leaves_that_know_their_place() {
    let source = "SLS@é.*  and not ( ID@a@b or G|@os|x or N@web )";
    let tree = parse(source, BY_STATE).unwrap();
    let leaves: Vec<_> = tree
        .leaves()
        .into_iter()
        .map(|leaf| {
            (leaf.prefix.as_deref().unwrap(), leaf.delimiter, &*leaf.pattern, &source[leaf.span.clone()])
        })
        .collect();
    assert_eq!(
        leaves,
        [
            ("SLS", None, "é.*", "SLS@é.*"),
            ("ID", None, "a@b", "ID@a@b"),
            ("G", Some('|'), "os|x", "G|@os|x"),
            ("N", None, "web", "N@web"),
        ]
    );
}

#[test]
fn a_syntax_error_points_at_the_word() {
    let cases =
        [("a and or b", 6..8), ("a b", 2..3), ("( a", 3..3), ("a )", 2..3), ("not not a", 4..7), ("", 0..0)];
    for (source, span) in cases {
        assert_eq!(parse(source, BY_STATE).unwrap_err().span(), Some(span), "{source}");
    }
    assert_eq!(target("a or E@(", "compound").unwrap_err().span(), Some(5..8));
}

#[test]
fn only_lists_and_literal_globs_name_their_ids() {
    assert_eq!(target("a,b,a", "list").unwrap().ids(), Some(vec!["a", "b"]));
    assert_eq!(target("a[", "glob").unwrap().ids(), Some(vec!["a["]));
    assert_eq!(target("a[b]", "glob").unwrap().ids(), None);
    assert_eq!(target("not a", "compound").unwrap().ids(), None);
}

#[test]
fn resource_targets_match_no_object() {
    assert!(!takes("T@esxi or M@host", "compound", "host", &Value::Null));
    assert!(takes("not T@esxi", "compound", "host", &Value::Null));
}

#[test]
fn targets_past_a_limit_are_refused() {
    let nested = |depth| format!("{}a{}", "not ( ".repeat(depth), " )".repeat(depth));
    assert!(takes(&nested(MAX_DEPTH), "compound", "a", &Value::Null));
    for (tgt, tgt_type) in [
        (nested(MAX_DEPTH + 1), "compound"),
        ("a or ".repeat(MAX_WORDS) + "a", "compound"),
        ("a".repeat(MAX_BYTES + 1), "glob"),
        ("a:".repeat(65), "grain"),
        ("a".repeat(128 * 1024 + 1), "pcre"),
        (r"((\w{99}){99}){99999999999999999999}".into(), "pcre"),
        (r"\w{100}(?=a)".repeat(100), "pcre"),
        (r"E@\w{100} or ".repeat(5000) + "a", "compound"),
        ("a:".repeat(60) + r"\w{100}", "grain_pcre"),
        (r"P@a:\w{100} or ".repeat(100) + "a", "compound"),
    ] {
        assert!(matches!(target(&tgt, tgt_type), Err(Error::TooLarge { .. })), "{tgt_type}");
    }
}

#[test]
fn long_targets_that_people_write_are_within_the_limits() {
    let hosts = || (0..2500).map(|number| format!(r"esx{number:04}\.lab\.test"));
    let alternatives = hosts().collect::<Vec<_>>().join("|");
    let words = hosts().take(500).map(|host| format!("E@{host}$")).collect::<Vec<_>>().join(" or ");
    for (tgt, tgt_type) in [(&*alternatives, "pcre"), (&words, "compound"), (r"\w{1,63}(\.\w+){2}", "pcre")] {
        assert!(takes(tgt, tgt_type, "esx0499.lab.test", &Value::Null), "{tgt_type}");
    }
}

#[test]
fn nodegroups_that_loop_multiply_or_are_missing_are_refused() {
    let mut groups: Map<_, _> =
        (0..60).map(|n| (n.to_string(), json!(format!("N@{0} or N@{0}", n + 1)))).collect();
    groups.insert("60".into(), json!("a".repeat(10_000)));
    groups.insert("loop".into(), json!("a or N@loop"));
    let error = |name| Target::parse(&json!(name), "nodegroup", None, &groups).unwrap_err().to_string();
    assert!(error("0").contains("with its nodegroups expanded"));
    assert!(error("loop").contains("`loop` contains itself"));
    assert!(error("web").contains("`web` is not defined"));
}

#[test]
fn patterns_built_to_backtrack_still_end() {
    let id = "a".repeat(200);
    assert!(!Glob::new(&("*a".repeat(100) + "b")).matches(&id));
    let deep = (0..60).fold(json!("x"), |inner, _| json!({"k": inner}));
    assert!(!takes(&("*:".repeat(60) + "y"), "grain", "", &deep));
    // The search gives up, and `not` must not turn that into a match.
    assert!(!takes(r"not E@(a*)*\1b", "compound", &id, &Value::Null));
}

fn spelt(tree: &Expr<String>) -> String {
    let joined =
        |parts: &[Expr<String>], by| format!("( {} )", parts.iter().map(spelt).collect::<Vec<_>>().join(by));
    match tree {
        Expr::Leaf(word) => word.clone(),
        Expr::Not(inner) => format!("not ( {} )", spelt(inner)),
        Expr::And(parts) => joined(parts, " and "),
        Expr::Or(parts) => joined(parts, "\tor\n"),
    }
}

fn trees() -> impl Strategy<Value = Expr<String>> {
    "(SLS@|G@)?[x-z*é]{1,3}".prop_map(Expr::Leaf).prop_recursive(4, 24, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|tree| Expr::Not(Box::new(tree))),
            prop::collection::vec(inner.clone(), 2..4).prop_map(Expr::And),
            prop::collection::vec(inner, 2..4).prop_map(Expr::Or),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_tree_survives_being_spelt_and_parsed(tree in trees()) {
        let source = spelt(&tree);
        let words = parse(&source, BY_STATE)?.try_map(&mut |leaf| Ok::<_, Error>(source[leaf.span.clone()].to_owned()));
        prop_assert_eq!(words?, tree);
    }

    #[test]
    fn a_mutated_compound_target_is_refused_in_place_or_can_be_tried(source in mutated::text(mutated::COMPOUNDS)) {
        match Target::parse(&json!(source), "compound", None, &mutated::nodegroups()) {
            Ok(target) => mutated::try_on_a_host(&target),
            Err(error) => prop_assert!(error.span().is_none_or(|span| source.get(span).is_some())),
        }
    }

    #[test]
    fn a_mutated_target_of_any_type_and_delimiter_never_panics(
        source in mutated::text(mutated::PATTERNS),
        tgt_type in "glob|pcre|list|grain|grain_pcre|pillar|pillar_pcre|pillar_exact|ipcidr|nodegroup",
        delimiter in prop::option::of("[:*|aé]{0,3}"),
    ) {
        if let Ok(target) = Target::parse(&json!(source), &tgt_type, delimiter.as_deref(), &mutated::nodegroups()) {
            mutated::try_on_a_host(&target);
        }
    }

    #[test]
    fn an_error_in_any_text_lies_inside_it(source in r"(and |not |\( |\) |[GPEN]é?@|[\\\[\]{}()?*é:x,1 ]){0,12}") {
        if let Some(span) = target(&source, "compound").err().and_then(|error| error.span()) {
            prop_assert!(source.get(span).is_some());
        }
    }
}
