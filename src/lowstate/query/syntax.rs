//! Reads a compound target with our own words in it.

use anyhow::bail;
use serde_json::{Map, Value};

use crate::lowstate::Field;
use crate::salt::matcher::Target;
use crate::salt::matcher::compound::{self, Expr, Leaf, Syntax};

/// The first are in the order of [`Field::ALL`].
const PREFIXES: [&str; 6] = ["SLS", "ID", "STATE", "NAME", "DRIFT", "SETTING"];

pub enum Word {
    /// `text` is the whole word.
    State {
        field: Field,
        pattern: String,
        text: String,
    },
    Drift(String),
    Setting(String),
    Id(Target),
    /// Needs grains or pillar.
    Data(Target),
}

pub fn parse(query: &str, nodegroups: &Map<String, Value>) -> anyhow::Result<Expr<Word>> {
    let test = |leaf: &Leaf| {
        let (prefix, pattern) = (leaf.prefix.as_deref(), leaf.pattern.clone());
        let field = PREFIXES.iter().zip(Field::ALL).find(|(own, _)| prefix == Some(**own));
        match (prefix, field) {
            (_, Some((_, field))) => Ok(Word::State { field, pattern, text: leaf.word.clone() }),
            (Some("DRIFT"), _) => Ok(Word::Drift(pattern)),
            (Some("SETTING"), _) => Ok(Word::Setting(pattern)),
            (None | Some("L" | "E"), _) => Target::from_leaf(leaf).map(Word::Id),
            _ => Target::from_leaf(leaf).map(Word::Data),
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
