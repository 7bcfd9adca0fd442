//! The tests that `accept` takes.

use std::cmp::Ordering;

use serde_json::Value;

use crate::input::{self, Fields, Result};
use crate::salt::matcher::Regex;
use crate::settings::{Setting, Type};
use crate::{dates, invalid, store};

const NAMES: &[&str] = &[
    "min",
    "max",
    "not",
    "one_of",
    "subset_of",
    "matches",
    "before",
    "after",
    "min_age",
    "max_age",
    "min_length",
    "max_length",
    "absent",
];

#[derive(Clone, Debug)]
pub(super) enum Test {
    Min(Bound),
    Max(Bound),
    Not(Vec<Value>),
    OneOf(Vec<Value>),
    SubsetOf(Vec<String>),
    Matches(Regex),
    /// Times and ages are in milliseconds.
    Before(i64),
    After(i64),
    MinAge(i64),
    MaxAge(i64),
    MinLength(usize),
    MaxLength(usize),
}

#[derive(Clone, Debug)]
pub(super) enum Bound {
    Number(i64),
    Version(Vec<u64>),
}

/// The tests, and whether a value that is unset passes.
pub(super) fn parse(accept: &Value) -> Result<(Vec<Test>, bool)> {
    let fields = Fields::of(accept, NAMES, "a test")?;
    let items = |value: &Value| {
        input::items(value).iter().map(|item| input::text(item).map(|_| item.clone())).collect()
    };
    let regex = |value: &Value| Regex::new(&input::text(value)?).map_err(|error| invalid!("{error}"));
    let length = |value: &Value| input::integer_in(value, 0..=1_000_000).map(|length| length as usize);
    let age = |value: &Value| match input::integer(value) {
        Ok(_) => Err(invalid!("{value} has no unit; write such as 12h or 30d")),
        Err(_) => Ok(input::duration(value)?.as_millis() as i64),
    };
    let tests = [
        fields.get("min", Bound::parse)?.map(Test::Min),
        fields.get("max", Bound::parse)?.map(Test::Max),
        fields.get("not", items)?.map(Test::Not),
        fields.get("one_of", items)?.map(Test::OneOf),
        fields.get("subset_of", input::list)?.map(Test::SubsetOf),
        fields.get("matches", regex)?.map(Test::Matches),
        fields.get("before", dates::parse)?.map(|moment| Test::Before(moment.start)),
        fields.get("after", dates::parse)?.map(|moment| Test::After(moment.end)),
        fields.get("min_age", age)?.map(Test::MinAge),
        fields.get("max_age", age)?.map(Test::MaxAge),
        fields.get("min_length", length)?.map(Test::MinLength),
        fields.get("max_length", length)?.map(Test::MaxLength),
    ];
    // A test left empty, as by a missing pillar value, must not let everything pass.
    if let Some((name, _)) = input::map(accept)?.iter().find(|(_, test)| test.is_null()) {
        return Err(invalid!("'{name}' has no value; give it one, or remove it"));
    }
    Ok((tests.into_iter().flatten().collect(), fields.get("absent", input::flag)?.unwrap_or(false)))
}

/// The numbers in a text that starts with one and has a dot, such as `8.0.3-0.35.24280767`.
fn version(text: &str) -> Option<Vec<u64>> {
    let text = Some(text.trim())
        .filter(|text| text.starts_with(|c: char| c.is_ascii_digit()) && text.contains('.'))?;
    text.split(|c: char| !c.is_ascii_digit())
        .filter(|part| !part.is_empty())
        .map(|part| part.parse().ok())
        .collect()
}

impl Bound {
    fn parse(value: &Value) -> Result<Self> {
        if value.is_f64() && !value.to_string().ends_with(".0") {
            return Err(invalid!("YAML reads {value} and {value}0 as one number; put the version in quotes"));
        }
        let number = || input::integer(value).ok().map(Bound::Number);
        let bound = version(&input::text(value)?).map(Bound::Version).or_else(number);
        bound.ok_or_else(|| invalid!("{value} is not a whole number, or a version such as \"8.0.3\""))
    }

    /// How the value stands to the bound. A version is compared as far as the bound goes, so 8.0.3 is within 8.0.
    fn compare(&self, actual: &Setting) -> Option<Ordering> {
        let number = input::integer(&actual.to_json()).ok();
        let parts = || version(&actual.to_string()).or_else(|| Some(vec![number?.try_into().ok()?]));
        match (self, number) {
            (Bound::Number(bound), Some(number)) => Some(number.cmp(bound)),
            (Bound::Number(bound), None) => {
                Some(u64::try_from(*bound).map_or(Ordering::Greater, |it| parts().cmp(&Some(vec![it]))))
                    .filter(|_| parts().is_some())
            }
            (Bound::Version(bound), _) => {
                Some(parts()?.iter().chain(std::iter::repeat(&0)).take(bound.len()).cmp(bound))
            }
        }
    }
}

impl Test {
    pub fn ages(&self) -> bool {
        matches!(self, Test::MinAge(_) | Test::MaxAge(_))
    }

    pub fn is_of_length(&self) -> bool {
        matches!(self, Test::MinLength(_) | Test::MaxLength(_))
    }

    pub fn passes_length(&self, length: usize) -> bool {
        match self {
            Test::MinLength(least) => length >= *least,
            Test::MaxLength(most) => length <= *most,
            _ => true,
        }
    }

    pub fn passes(&self, of: Type, actual: &Setting) -> Result<bool> {
        let any = |values: &[Value]| {
            values.iter().try_fold(false, |any, value| Ok(equals(of, actual, value)? || any))
        };
        let items = |setting: &Setting| input::list(&of.fold(setting).to_json());
        let time = || dates::parse(&actual.to_json()).ok().map(|moment| moment.start);
        Ok(match self {
            Test::Min(least) => least.compare(actual).is_some_and(Ordering::is_ge),
            Test::Max(most) => most.compare(actual).is_some_and(Ordering::is_le),
            Test::Not(values) => !any(values)?,
            Test::OneOf(values) => any(values)?,
            Test::SubsetOf(allowed) => {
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
            Test::Before(limit) => time().is_some_and(|time| time < *limit),
            Test::After(limit) => time().is_some_and(|time| time >= *limit),
            Test::MinAge(least) => time().is_some_and(|time| store::now() - time >= *least),
            Test::MaxAge(most) => time().is_some_and(|time| store::now() - time <= *most),
            Test::MinLength(_) | Test::MaxLength(_) => self.passes_length(items(actual)?.len()),
        })
    }
}

pub(super) fn equals(of: Type, actual: &Setting, value: &Value) -> Result<bool> {
    Ok(match (of, actual, value) {
        (Type::AsHeld, Setting::Text(text), Value::Bool(flag)) => {
            input::flag(&text.as_str().into()) == Ok(*flag)
        }
        _ => of.is_same(Some(actual), Some(&of.parse(value, actual)?)),
    })
}
