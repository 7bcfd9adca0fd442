//! Which values pass, and what is written when one does not: `value` and `accept`.

use serde_json::Value;

use super::accept::{self, Test, equals};
use crate::input::{self, Result};
use crate::invalid;
use crate::settings::{Setting, Type};

#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// Without it the rule only audits.
    pub value: Option<Value>,
    /// As written, for messages.
    pub accept: Option<Value>,
    tests: Vec<Test>,
    absent: bool,
    is_audit: bool,
    of: Type,
}

impl Rule {
    pub fn equal(value: impl Into<Value>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    /// Values are then read and compared as this type says.
    pub fn typed(self, of: Type) -> Self {
        Self { of, ..self }
    }

    pub fn absent() -> Self {
        Self { absent: true, ..Self::default() }
    }

    pub fn new(value: Option<Value>, accept: Option<&Value>) -> Result<Self> {
        let mut rule = Self { value, accept: accept.cloned(), ..Self::default() };
        if let Some(accept) = accept {
            (rule.tests, rule.absent) = accept::parse(accept).map_err(|error| invalid!("accept: {error}"))?;
        }
        if rule.value.is_none() && rule.tests.is_empty() && !rule.absent {
            return Err(invalid!("give the value to set, or `accept` to audit; write \"\" for empty text"));
        }
        Ok(rule)
    }

    /// Its value is only compared, and never written.
    pub fn audited(self) -> Self {
        let accept = self.accept.or(self.value.clone()).unwrap_or(serde_json::json!({"absent": true}));
        Self { accept: Some(accept), is_audit: true, ..self }
    }

    pub fn ages(&self) -> bool {
        self.tests.iter().any(Test::ages)
    }

    /// Whether all that a path picked passes: each item, and their number. Replies do not say which leaves are
    /// numbers, so each is compared as text.
    pub fn passes_each(&self, items: &[Value]) -> Result<bool> {
        let (lengths, tests): (Vec<_>, Vec<_>) = self.tests.iter().cloned().partition(Test::is_of_length);
        let count = items.iter().filter(|item| !item.is_null()).count();
        let mut all = lengths.iter().all(|test| test.passes_length(count)) || (count == 0 && self.absent);
        if tests.is_empty() && !lengths.is_empty() {
            return Ok(all);
        }
        let each = Self { tests, ..self.clone() };
        for item in if items.is_empty() { &[Value::Null] } else { items } {
            let text = || Setting::Text(input::text(item).unwrap_or_else(|_| item.to_string()));
            all &= each.passes((!item.is_null()).then(text).as_ref())?;
        }
        Ok(all)
    }

    /// With no test given, only `value` itself passes.
    pub fn passes(&self, actual: Option<&Setting>) -> Result<bool> {
        let Some(actual) = actual else { return Ok(self.absent) };
        if self.tests.is_empty() {
            return self.value.as_ref().map_or(Ok(false), |value| equals(self.of, actual, value));
        }
        self.tests.iter().try_fold(true, |all, test| Ok(test.passes(self.of, actual)? && all))
    }

    /// What to write, in the type of `like`.
    pub fn to_write(&self, like: &Setting) -> Result<Option<Setting>> {
        let Some(value) = self.value.as_ref().filter(|_| !self.is_audit) else { return Ok(None) };
        let setting = self.of.parse(value, like)?;
        if !self.passes(Some(&setting))? {
            return Err(invalid!("the value to set does not pass `accept`, so the state could never hold"));
        }
        Ok(Some(setting))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn passes(value: Value, accept: Value, actual: Option<Setting>) -> bool {
        let rule =
            Rule::new(Some(value).filter(|value| !value.is_null()), Some(&accept).filter(|a| !a.is_null()));
        rule.unwrap().passes(actual.as_ref()).unwrap()
    }

    fn text(text: &str) -> Option<Setting> {
        Some(Setting::Text(text.into()))
    }

    #[test]
    fn values_are_compared_in_the_type_of_the_setting() {
        assert!(passes(json!("900"), json!(null), Some(Setting::Long(900))));
        assert!(passes(json!(900), json!(null), text("900")));
        assert!(
            passes(json!(true), json!(null), text("on")) && passes(json!("True"), json!(null), text("TRUE"))
        );
        assert!(!passes(json!("Info"), json!(null), text("info")));
        assert!(Rule::equal("many").passes(Some(&Setting::Long(1))).is_err());
    }

    #[test]
    fn absent_alone_adds_to_the_value_and_never_lets_everything_pass() {
        let absent = || json!({"absent": true});
        assert!(passes(json!(true), absent(), None) && !passes(json!(true), absent(), text("FALSE")));
        assert!(
            !passes(json!(null), absent(), text("anything")) && !passes(json!(1), json!({"max": 5}), None)
        );
    }

    #[test]
    fn lists_and_patterns_pass_as_documented() {
        assert!(passes(json!(null), json!({"subset_of": ["a", "b", "c"]}), text("a, c")));
        assert!(!passes(json!(null), json!({"subset_of": ["a"], "matches": "a"}), text("a,d")));
        assert!(passes(json!(null), json!({"matches": "ssl://", "not": ""}), text("ssl://log")));
    }

    #[test]
    fn a_rule_that_could_never_hold_or_never_fail_is_refused() {
        assert!(
            Rule::new(Some(json!(9)), Some(&json!({"max": 5}))).unwrap().to_write(&Setting::Long(0)).is_err()
        );
        assert!(
            Rule::new(None, Some(&json!({}))).is_err()
                && Rule::new(None, Some(&json!({"min": 1, "max": null}))).is_err()
        );
    }

    #[test]
    fn versions_dates_ages_and_lengths_pass_as_documented() {
        let audit = |accept, actual: &str| passes(json!(null), accept, text(actual));
        assert!(audit(json!({"min": "8.0.3"}), "8.0.10") && !audit(json!({"min": "8.0.3"}), "8.0.2-99"));
        assert!(
            audit(json!({"max": 8.0}), "8.0.3")
                && audit(json!({"min": 8}), "8.0.3")
                && !audit(json!({"min": "1.0"}), "none")
        );
        assert!(Rule::new(None, Some(&json!({"min": 7.1}))).unwrap_err().0.contains("quotes"));
        let old = "2020-01-02T03:04:05Z";
        assert!(
            audit(json!({"before": "2021-01-01", "min_age": "30d"}), old)
                && !audit(json!({"after": "3 Jan 2020"}), old)
        );
        assert!(!audit(json!({"max_age": "30d"}), old) && !audit(json!({"max_age": "30d"}), "never"));
        assert!(Rule::new(None, Some(&json!({"max_age": 30}))).is_err());
        assert!(audit(json!({"min_length": 2}), "a, b") && !audit(json!({"max_length": 1}), "a, b"));
        let each =
            |accept, items: &[Value]| Rule::new(None, Some(&accept)).unwrap().passes_each(items).unwrap();
        assert!(
            each(json!({"max_length": 0}), &[])
                && !each(json!({"max_length": 1, "min": 0}), &[json!(1), json!(2)])
        );
        assert!(!each(json!({"min": 0}), &[]) && !each(json!({"min": 0}), &[json!(1), Value::Null]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn versions_are_ordered_by_their_numbers(actual in [0u8..12, 0u8..12, 0u8..12], bound in [0u8..12, 0u8..12, 0u8..12]) {
            let [held, written] = [actual, bound].map(|[a, b, c]| format!("{a}.{b}.{c}"));
            prop_assert_eq!(passes(json!(null), json!({"min": written}), text(&held)), actual >= bound);
            prop_assert_eq!(passes(json!(null), json!({"max": written}), text(&held)), actual <= bound);
        }

        #[test]
        fn every_given_test_must_hold(actual in -5i64..5, min in -5i64..5, max in -5i64..5, not in -5i64..5) {
            let accept = json!({"min": min, "max": max.to_string(), "not": not});
            let expected = (min..=max).contains(&actual) && actual != not;
            prop_assert_eq!(passes(json!(null), accept.clone(), Some(Setting::Int(actual))), expected);
            prop_assert_eq!(passes(json!(null), accept, text(&actual.to_string())), expected);
        }
    }
}
