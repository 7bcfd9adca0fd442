//! Audits of what an esxcli command or a REST path gives.

use std::sync::Arc;

use serde_json::Value;

use super::Definition;
use super::audit::{Audit, Verdict};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::salt::matcher::Glob;
use crate::settings::secret::MASK;
use crate::settings::{Family, Probe};
use crate::states::{Result, Rule, Seen, State};

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vmware_esxi.esxcli_matches"],
        kind: Some(Kind::Esxi),
        arguments: &["args", "where", "field", "accept", "if_none"],
        inherited: &[],
        doc: "The esxcli command `name`, with the options in the map `args`, gives a `field` that passes `accept`. In a list, \
              every row does that the map `where` picks, by fields and globs. If none is picked, `if_none` is the reason why \
              the state does not apply. Only commands that read are taken. Audit only.",
        parse: &|name, fields| matches(Probe::esxcli(name.text, fields.get("args", input::map)?)?, fields),
    },
    Definition {
        names: &["vmware_vcenter.rest_matches"],
        kind: Some(Kind::VCenter),
        arguments: &["where", "field", "accept", "if_none"],
        inherited: &[],
        doc: "As `vmware_esxi.esxcli_matches`, for a GET of the path `name` under `/api`. A `*` in it stands for each id that \
              is listed there. `field` has dots between its levels, and `*` for each value of a map. Audit only.",
        parse: &|name, fields| matches(Probe::rest(name.text)?, fields),
    },
];

/// Fields, each with the globs of which one must match it.
pub(super) struct Filter(Vec<(String, Vec<Glob>)>);

impl Filter {
    pub fn parse(fields: &Fields) -> Result<Self> {
        let each = |(field, globs): (&String, &Value)| Ok((field.trim().to_owned(), self::globs(globs)?));
        Ok(Self(
            fields.get("where", |value| input::map(value)?.iter().map(each).collect())?.unwrap_or_default(),
        ))
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(field, _)| field.as_str())
    }

    /// `values` gives what the row has in a field.
    pub fn picks(&self, values: impl Fn(&str) -> Vec<Value>) -> bool {
        self.0.iter().all(|(field, globs)| {
            values(field).iter().filter_map(|it| input::text(it).ok()).any(|text| is_match(globs, &text))
        })
    }
}

/// One or a list, in any letter case.
pub(super) fn globs(value: &Value) -> input::Result<Vec<Glob>> {
    input::items(value).iter().map(|glob| Ok(Glob::new(&input::text(glob)?.trim().to_lowercase()))).collect()
}

pub(super) fn is_match(globs: &[Glob], text: &str) -> bool {
    globs.iter().any(|glob| glob.matches(&text.to_lowercase()))
}

/// The values at a dotted path, in any letter case, with lists opened. Null stands for one that is missing.
fn pick(value: &Value, path: &str) -> Vec<Value> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    let fold = |name: &str| name.replace(' ', "").to_lowercase();
    match value {
        Value::Array(items) => items.iter().flat_map(|item| pick(item, path)).collect(),
        _ if first.is_empty() => vec![value.clone()],
        Value::Object(map) if first == "*" => map.values().flat_map(|item| pick(item, rest)).collect(),
        Value::Object(map) => pick(
            map.iter().find(|(name, _)| fold(name) == fold(first)).map_or(&Value::Null, |(_, it)| it),
            rest,
        ),
        _ => vec![Value::Null],
    }
}

/// A field that no row has is a mistake, where it would otherwise pass for one that is absent or picks nothing.
fn check_spelling(rows: &[Value], field: &str, is_esxcli: bool) -> Result<()> {
    let first = field.split('.').next().unwrap_or_default();
    let known = Vec::from_iter(
        rows.iter().filter_map(Value::as_object).flat_map(|row| row.keys().map(String::as_str)),
    );
    if known.is_empty() || first == "*" || rows.iter().any(|row| pick(row, first) != [Value::Null]) {
        return Ok(());
    }
    // REST leaves out what is not set, so there only a near miss counts.
    if is_esxcli || input::nearest(first, known.iter().copied()).is_some() {
        let known = indexmap::IndexSet::<_>::from_iter(known);
        return Err(format!("the reply has no field '{first}'; {}", input::hint(first, known)).into());
    }
    Ok(())
}

fn matches(probe: Probe, fields: &Fields) -> Result<Box<dyn State>> {
    let (rule, filter) = (Rule::new(None, Some(fields.need("accept", Ok)?))?, Filter::parse(fields)?);
    let (field, if_none) =
        (fields.get("field", input::text)?.unwrap_or_default(), fields.get("if_none", input::text)?);
    let label = if field.is_empty() { probe.name().to_owned() } else { field.clone() };
    let (is_esxcli, family) = (!probe.name().starts_with('/'), Family::Probe(Arc::new(probe)));
    let (reads, ages) = (vec![family.clone()], rule.ages());
    let judge = move |seen: &Seen| {
        let reply = seen.table(&family)?.json("");
        let rows = input::items(&reply);
        for field in filter.fields().chain([field.as_str()]).filter(|field| !field.is_empty()) {
            check_spelling(rows, field, is_esxcli)?;
        }
        let rows = rows.iter().filter(|row| filter.picks(|field| pick(row, field)));
        let picked = Vec::from_iter(rows.flat_map(|row| pick(row, &field)));
        if picked.iter().any(|value| value == MASK) {
            return Err(format!("{label} is a secret, and cannot be audited").into());
        }
        Verdict::of(&label, picked, &rule, &if_none)
    };
    Audit { reads, ages, judge }.state()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_opens_lists_and_maps_and_shows_what_is_missing() {
        let reply = json!({"default": {"Enable": true, "days": ["MON", "TUE"]}, "other": {}});
        assert_eq!(pick(&reply, "*.enable"), [json!(true), Value::Null]);
        assert_eq!(pick(&reply, "default.days"), ["MON", "TUE"]);
        assert_eq!(pick(&json!(false), ""), [false]);
    }

    #[test]
    fn a_misspelt_field_is_an_error_with_the_nearest() {
        let rows = [json!({"Key": "a", "Value": "b"})];
        assert!(check_spelling(&rows, "Vallue", false).unwrap_err().0.contains("Value"));
        assert!(
            check_spelling(&rows, "policy_id", false).is_ok()
                && check_spelling(&rows, "policy_id", true).is_err()
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_row_gives_one_value_for_a_field(rows in proptest::collection::vec(proptest::option::of(0..9), 0..6)) {
            let reply: Value = rows.iter().map(|held| held.map_or(json!({}), |held| json!({"A": {"b": held}}))).collect();
            prop_assert_eq!(pick(&reply, "a.B"), Vec::from_iter(rows.iter().map(|held| json!(held))));
        }
    }
}
