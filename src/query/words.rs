//! `DRIFT@` and `SETTING@`: what each says of one object. An error is the reason why it cannot be told.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::column::{Column, Pattern};
use super::subject::Subject;
use crate::drift::Monitor;
use crate::drift::record::{Label, Verdict};
use crate::input;
use crate::settings::{Setting, Type, secret};

const MAX_COLONS: usize = 16;

/// A state's id and its controls.
fn names(label: &Label) -> Vec<String> {
    let mut names = crate::states::review::stig::all_names(label.control.as_ref());
    names.push(label.state_id.clone());
    names
}

pub struct Drift {
    pub text: String,
    pattern: Pattern,
}

impl Drift {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), pattern: Pattern::new(text) }
    }

    fn names(&self, label: &Label) -> bool {
        names(label).iter().any(|name| self.pattern.matches(name))
    }

    pub fn holds(&self, monitor: &Monitor, subject: &Subject) -> Result<bool, String> {
        let compliance = monitor.compliance(&subject.object);
        let record = &compliance.record;
        let mut doubt = record
            .missing
            .iter()
            .find(|missing| missing.awaited && self.names(&missing.state.declaration.label))
            .map(|missing| missing.reason());
        if let Some(reason) = compliance.unknown() {
            // An object that is known to have no such state has not drifted from it, reachable or not.
            let may_have = compliance.desired.as_ref().is_none_or(|desired| {
                desired.states.iter().any(|state| self.names(&state.declaration.label))
            });
            return if may_have { Err(reason.into()) } else { doubt.map_or(Ok(false), Err) };
        }
        for state in record.states.iter().filter(|state| self.names(&state.declaration.label)) {
            match &state.verdict {
                Verdict::Drifted(_) => return Ok(true),
                Verdict::Unknown(reason) => doubt = Some(reason.clone()),
                _ => {}
            }
        }
        doubt.map_or(Ok(false), Err)
    }

    /// The error, if no object has such a state. Under `not`, a mistyped control would match everyone.
    pub fn mistake(&self, monitor: &Monitor, subjects: &[Subject]) -> Option<String> {
        let (mut known, mut any_unknown) = (BTreeSet::new(), false);
        for subject in subjects {
            let compliance = monitor.compliance(&subject.object);
            any_unknown |= compliance.desired.is_none();
            let declared = compliance.desired.iter().flat_map(|it| &it.states).map(|it| &it.declaration);
            for declaration in declared.chain(compliance.record.states.iter().map(|it| &it.declaration)) {
                if self.names(&declaration.label) {
                    return None;
                }
                known.extend(names(&declaration.label));
            }
        }
        let cannot_tell = known.is_empty() && (any_unknown || self.pattern.is_everything());
        let hint = input::hint(&self.text, known.iter().map(String::as_str));
        (!cannot_tell).then(|| format!("no object has a control or state ID '{}'; {hint}", self.text))
    }
}

/// Paths and values can both hold colons, so each colon is tried as the one between them, as in `G@`.
pub struct Comparisons {
    pub text: String,
    each: Vec<(Column, Pattern, String)>,
}

impl Comparisons {
    pub fn new(text: &str) -> anyhow::Result<Self> {
        let colons: Vec<_> = text.match_indices(':').map(|(at, _)| at).collect();
        ensure!(!colons.is_empty(), "SETTING@{text} needs a value; write SETTING@{text}:* for any");
        ensure!(
            colons.len() <= MAX_COLONS,
            "a SETTING@ word can have {MAX_COLONS} colons; write ? for the rest"
        );
        let split = |at: usize| {
            let (column, mut value) = (Column::new(&text[..at]), text[at + 1..].to_owned());
            // `on` for true, or for poweredOn, as in a state; and a value that it can never have is refused.
            if let Some(field) = column.field().filter(|_| Pattern::new(&value).is_literal())
                && matches!(field.of, Type::Flag | Type::Permission | Type::Choice(_))
            {
                let parsed = field.of.parse(&value.into(), &Setting::Bool(false));
                value = parsed.with_context(|| format!("SETTING@{text}"))?.to_string();
            }
            Ok((column, Pattern::new(&value), value))
        };
        Ok(Self { text: text.into(), each: colons.into_iter().map(split).collect::<anyhow::Result<_>>()? })
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.each.iter().map(|(column, ..)| column)
    }

    pub fn holds(&self, subject: &Subject) -> Result<bool, String> {
        let mut doubt = None;
        for (column, pattern, text) in &self.each {
            let mut cells = subject.cells(column);
            for (path, value) in &cells.values {
                if *value == secret::MASK && !pattern.is_everything() {
                    doubt = Some(format!("{path} is a secret, which is never compared"));
                } else if fits(value, pattern, text) {
                    return Ok(true);
                }
            }
            doubt = doubt.or(cells.gaps.pop().map(|gap| gap.reason));
        }
        doubt.map_or(Ok(false), Err)
    }
}

/// A list fits if any item does.
fn fits(value: &Value, pattern: &Pattern, text: &str) -> bool {
    match value {
        Value::Null => false,
        Value::String(held) => pattern.matches(held),
        Value::Array(items) => items.iter().any(|item| fits(item, pattern, text)),
        Value::Bool(held) if input::flag(&text.into()) == Ok(*held) => true,
        other => pattern.matches(&other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn value_of(word: &str) -> Result<String, String> {
        Comparisons::new(word).map(|mut it| it.each.remove(0).2).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_value_is_spelt_as_in_a_state_and_one_that_cannot_be_is_refused() {
        assert_eq!(value_of("services.TSM-SSH.running:On").unwrap(), "true");
        assert_eq!(value_of("power.state:off").unwrap(), "poweredOff");
        assert!(value_of("services.TSM-SSH.running:ture").unwrap_err().contains("neither true nor false"));
        assert!(value_of("services.TSM-SSH.running").unwrap_err().contains("needs a value"));
    }

    #[test]
    fn a_list_fits_by_any_item() {
        let fit = |value, text| fits(&value, &Pattern::new(text), text);
        assert!(fit(json!(["a", "NTP2.lab"]), "ntp?.*") && fit(json!(900), "9*") && fit(json!(false), "off"));
        assert!(!fit(json!([]), "*") && !fit(json!(true), "off"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_colon_is_tried_between_path_and_value(text in r"options\.[aé:*]{1,8}") {
            let splits = Comparisons::new(&text).map(|it| it.each).unwrap_or_default();
            prop_assert_eq!(splits.len(), text.matches(':').count());
            prop_assert!(splits.iter().all(|(column, _, value)| [&*column.text, value].join(":") == text));
        }
    }
}
