//! Reads a compound target with the index's own words in it.

use anyhow::bail;
use serde_json::{Map, Value};

use super::Test;
use crate::lowstate::Field;
use crate::salt::matcher::Target;
use crate::salt::matcher::compound::{self, Expr, Leaf, Syntax};

const PREFIXES: [&str; 4] = ["SLS", "ID", "STATE", "NAME"];

pub(super) fn parse(
    query: &str,
    nodegroups: &Map<String, Value>,
    has: impl Fn(Field, &str) -> Test,
) -> anyhow::Result<Expr<Test>> {
    let test = |leaf: &Leaf| {
        let prefix = leaf.prefix.as_deref();
        match PREFIXES.iter().position(|own| prefix == Some(own)) {
            Some(field) => Ok(has(Field::ALL[field], &leaf.pattern)),
            None if matches!(prefix, None | Some("L" | "E")) => Target::from_leaf(leaf).map(Test::Id),
            None => Target::from_leaf(leaf).map(Test::Data),
        }
    };
    let parsed = compound::parse(query, Syntax { extra_prefixes: &PREFIXES, nodegroups: Some(nodegroups) });
    let parsed = parsed.map_err(|error| pointing(query, error.span(), &error))?;
    parsed.leaves().into_iter().try_for_each(|leaf| check_word(query, leaf))?;
    parsed.try_map(&mut |leaf| test(leaf).map_err(|error| pointing(query, Some(leaf.span.clone()), &error)))
}

/// Salt reads a word with an unknown prefix as a glob on the id, which under `not` would match everyone.
fn check_word(query: &str, leaf: &Leaf) -> anyhow::Result<()> {
    let mistyped = leaf
        .word
        .split_once('@')
        .filter(|(prefix, _)| leaf.prefix.is_none() && prefix.chars().all(char::is_alphabetic));
    let problem = match (mistyped, leaf.prefix.as_deref()) {
        (Some((prefix, "")), _) => format!("{prefix}@ needs a pattern after it"),
        (Some((prefix, _)), _) => format!(
            "'{prefix}@' is no matcher; {}",
            crate::input::hint(prefix, PREFIXES.into_iter().chain(["G", "P", "I", "J", "L", "E", "S", "N"]))
        ),
        (None, Some(prefix)) if leaf.pattern.is_empty() => format!("{prefix}@ needs a pattern after it"),
        (None, Some(prefix @ ("T" | "M"))) => {
            format!("{prefix}@ selects Salt's Resources, which the index does not hold; use SLS@ or ID@")
        }
        _ => return Ok(()),
    };
    bail!(pointing(query, Some(leaf.span.clone()), &problem))
}

fn pointing(
    query: &str,
    span: Option<std::ops::Range<usize>>,
    problem: &dyn std::fmt::Display,
) -> anyhow::Error {
    let Some(span) = span.filter(|_| query.len() < 2000) else { return anyhow::anyhow!("{problem}") };
    let width = |text: Option<&str>| text.map_or(0, |text| text.chars().count());
    let (before, under) =
        (" ".repeat(width(query.get(..span.start))), "^".repeat(width(query.get(span)).max(1)));
    anyhow::anyhow!("{problem}\n  {}\n  {before}{under}", query.replace(char::is_control, " "))
}
