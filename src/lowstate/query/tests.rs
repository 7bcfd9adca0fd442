use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::salt::matcher::compound::{MAX_BYTES, MAX_DEPTH, MAX_WORDS};
use crate::salt::matcher::mutated;

const QUERIES: &[&str] = &[
    "SLS@apache.* and not ( ID@pkg[0-9] or G@os:Debian )",
    "STATE@pkg.installed not NAME@/etc/é*.cf or N@nested",
    r"not SLS@a and E@web\d+ and L@a,b",
    "DRIFT@ESXI-80-* or not SETTING@ntp.servers:a:b",
];

fn parsed(query: &str) -> anyhow::Result<Expr<Word>> {
    let words = parse(query, &mutated::nodegroups())?;
    for word in words.leaves() {
        if let Word::State { field, pattern, .. } = word {
            assert!(Entries::default().graph.find(&Layer::ALL, *field, pattern).is_empty());
        }
    }
    Ok(words)
}

#[test]
fn a_query_past_a_limit_is_refused_in_a_short_message() {
    for query in [
        "( ".repeat(MAX_DEPTH + 1) + "SLS@a",
        "SLS@a or ".repeat(MAX_WORDS) + "SLS@a",
        format!("NAME@{}", "a".repeat(MAX_BYTES)),
        r"E@\w{100} or ".repeat(5000) + "SLS@a",
    ] {
        let message = parsed(&query).err().unwrap().to_string();
        assert!(message.contains("has more than") && message.len() < 200, "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_mutated_query_is_refused_or_never_vouches_for_a_state_of_an_unknown_minion(query in mutated::text(QUERIES)) {
        let Ok(tests) = parsed(&query) else { return Ok(()) };
        let with = |has: Option<bool>| {
            judge(&tests, &mut |test| match test {
                Word::State { .. } | Word::Drift(_) | Word::Setting(_) => has,
                Word::Id(target) | Word::Data(target) => {
                    Some(target.matches(&Subject { id: "web1", grains: &Value::Null, pillar: &Value::Null }))
                }
            })
        };
        prop_assert!(with(None).is_none_or(|sure| [with(Some(true)), with(Some(false))] == [Some(sure); 2]));
    }
}
