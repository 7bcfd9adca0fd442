//! Which values pass, and what is written when one does not: `value` and `accept`.

use serde_json::Value;

use crate::input::{self, Fields, Result};
use crate::invalid;
use crate::salt::matcher::Regex;
use crate::settings::{Setting, Type};

#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// Without it the rule only audits.
    pub value: Option<Value>,
    /// As written, for messages.
    pub accept: Option<Value>,
    tests: Vec<Test>,
    absent: bool,
    of: Type,
}

#[derive(Clone, Debug)]
enum Test {
    Min(i64),
    Max(i64),
    Not(Vec<Value>),
    OneOf(Vec<Value>),
    SubsetOf(Vec<String>),
    Matches(Regex),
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
            rule.read_accept(accept).map_err(|error| invalid!("accept: {error}"))?;
        }
        if rule.value.is_none() && rule.tests.is_empty() && !rule.absent {
            return Err(invalid!("give the value to set, or `accept` to audit; write \"\" for empty text"));
        }
        Ok(rule)
    }

    fn read_accept(&mut self, accept: &Value) -> Result<()> {
        let fields =
            Fields::of(accept, &["min", "max", "not", "one_of", "subset_of", "matches", "absent"], "a test")?;
        let items = |value: &Value| {
            input::items(value).iter().map(|item| input::text(item).map(|_| item.clone())).collect()
        };
        let regex = |value: &Value| Regex::new(&input::text(value)?).map_err(|error| invalid!("{error}"));
        let tests = [
            fields.get("min", input::integer)?.map(Test::Min),
            fields.get("max", input::integer)?.map(Test::Max),
            fields.get("not", items)?.map(Test::Not),
            fields.get("one_of", items)?.map(Test::OneOf),
            fields.get("subset_of", input::list)?.map(Test::SubsetOf),
            fields.get("matches", regex)?.map(Test::Matches),
        ];
        // A test left empty, as by a missing pillar value, must not let everything pass.
        if let Some((name, _)) = input::map(accept)?.iter().find(|(_, test)| test.is_null()) {
            return Err(invalid!("'{name}' has no value; give it one, or remove it"));
        }
        self.tests = tests.into_iter().flatten().collect();
        self.absent = fields.get("absent", input::flag)?.unwrap_or(false);
        Ok(())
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
        let Some(value) = &self.value else { return Ok(None) };
        let setting = self.of.parse(value, like)?;
        if !self.passes(Some(&setting))? {
            return Err(invalid!("the value to set does not pass `accept`, so the state could never hold"));
        }
        Ok(Some(setting))
    }
}

impl Test {
    fn passes(&self, of: Type, actual: &Setting) -> Result<bool> {
        let number = || input::integer(&actual.to_json()).ok();
        let any = |values: &[Value]| {
            values.iter().try_fold(false, |any, value| Ok(equals(of, actual, value)? || any))
        };
        Ok(match self {
            Test::Min(least) => number().is_some_and(|number| number >= *least),
            Test::Max(most) => number().is_some_and(|number| number <= *most),
            Test::Not(values) => !any(values)?,
            Test::OneOf(values) => any(values)?,
            Test::SubsetOf(allowed) => {
                let items = |setting: &Setting| input::list(&of.fold(setting).to_json());
                let allowed = match of {
                    Type::List(_) | Type::Set(_) | Type::Joined => {
                        items(&of.parse(&allowed.as_slice().into(), actual)?)?
                    }
                    Type::Choice(_) => allowed
                        .iter()
                        .map(|word| Ok(of.parse(&word.as_str().into(), actual)?.to_string()))
                        .collect::<Result<_>>()?,
                    _ => allowed.clone(),
                };
                items(actual)?.iter().all(|item| allowed.contains(item))
            }
            Test::Matches(regex) => regex
                .matches(&actual.to_string())
                .ok_or_else(|| invalid!("`matches` backtracks too much on this value; simplify it"))?,
        })
    }
}

fn equals(of: Type, actual: &Setting, value: &Value) -> Result<bool> {
    Ok(match (of, actual, value) {
        (Type::AsHeld, Setting::Text(text), Value::Bool(flag)) => {
            input::flag(&text.as_str().into()) == Ok(*flag)
        }
        _ => of.is_same(Some(actual), Some(&of.parse(value, actual)?)),
    })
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

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_given_test_must_hold(actual in -5i64..5, min in -5i64..5, max in -5i64..5, not in -5i64..5) {
            let accept = json!({"min": min, "max": max.to_string(), "not": not});
            let expected = (min..=max).contains(&actual) && actual != not;
            prop_assert_eq!(passes(json!(null), accept.clone(), Some(Setting::Int(actual))), expected);
            prop_assert_eq!(passes(json!(null), accept, text(&actual.to_string())), expected);
        }
    }
}
