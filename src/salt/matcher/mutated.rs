//! Valid targets with a few random edits, for the tests of every parser that reads one.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Map, Value, json};

use super::{Subject, Target};

pub const COMPOUNDS: &[&str] = &[
    "esx* and not ( G@os:ESXi or L@a,b )",
    r"E@(?i)esx\d{1,4}(?!x)\.[^a-c]+$ or P@a:*:b:(x|y)",
    "G|@a|a|b and S@192.0.2.0/24 not I@list:0:é",
    "N@web or N@nested and J@*:a:.*",
];

pub const PATTERNS: &[&str] = &[
    "a:a:b:x",
    "*:*:b:[!a-c]?",
    "a::a::b",
    "*aa*aa*",
    "list:-1:é",
    r"(?x) (?P<n>e)sx \x30 [\d-]{2,} (?P=n)? # c",
    "2001:db8::/32",
    "esx0001.lab.test,b",
    "nested",
];

const PIECE: &str =
    r"( and | not | or | \( | \) |[GPEINLS]@|N@loop|\{9,\}|[\\\[\]{}()?*+^$|!@é日İ:,.a01\n\x00 -]){0,2}";

pub fn text(valid: &'static [&'static str]) -> impl Strategy<Value = String> {
    let edits = prop::collection::vec((any::<Index>(), 0..4usize, PIECE), 0..4);
    (select(valid), edits).prop_map(|(valid, edits)| {
        let mut chars: Vec<char> = valid.chars().collect();
        for (at, cut, put) in edits {
            let at = at.index(chars.len() + 1);
            chars.splice(at..chars.len().min(at + cut), put.chars());
        }
        chars.into_iter().collect()
    })
}

pub fn nodegroups() -> Map<String, Value> {
    let groups =
        json!({"web": "web* or G@os:x", "nested": ["N@web", "and", "not", 7], "loop": "a or N@loop"});
    serde_json::from_value(groups).unwrap()
}

/// A target that is a list of ids must match exactly those.
pub fn try_on_a_host(target: &Target) {
    let data = json!({
        "os": "ESXi", "ipv4": ["192.0.2.1"], "list": [{"é": 1}, "é", null], "": {"": {"": 1}},
        "a": {"a": {"b": "x", "a": {"*": [1]}}, "": {"a": 2}},
    });
    let id = "esx0001.lab.test";
    let matched = target.matches(&Subject { id, grains: &data, pillar: &data });
    assert!(target.ids().is_none_or(|ids| ids.contains(&id) == matched));
}
