//! Reads what people type: the engine's options, and the arguments of states and functions.
//!
//! YAML types a value by its look, so every reader here takes each spelling that can mean only one
//! thing (`"900"` and `900`, `on` and `"on"`), and otherwise says what it would accept.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

/// A value that cannot be used. The text names it and says what would be accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

pub type Result<T> = std::result::Result<T, Invalid>;

/// Builds an [`Invalid`] as `format!` builds a string.
#[macro_export]
macro_rules! invalid {
    ($($text:tt)*) => { $crate::input::Invalid(format!($($text)*)) };
}

pub fn flag(value: &Value) -> Result<bool> {
    match text(value).unwrap_or_default().trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(invalid!("{value} is neither true nor false")),
    }
}

pub fn integer(value: &Value) -> Result<i64> {
    let number = match value {
        Value::Number(number) => {
            let whole = |float: &f64| float.fract() == 0.0 && float.abs() < 9e15;
            number.as_i64().or_else(|| number.as_f64().filter(whole).map(|float| float as i64))
        }
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    };
    number.ok_or_else(|| invalid!("{value} is not a whole number"))
}

pub fn integer_in(value: &Value, range: RangeInclusive<i64>) -> Result<i64> {
    let number = integer(value).ok().filter(|number| range.contains(number));
    number.ok_or_else(|| invalid!("{value} is not a whole number from {} to {}", range.start(), range.end()))
}

pub fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(invalid!("{value} is not a single value")),
    }
}

/// A list, or one text with commas between its items.
pub fn list(value: &Value) -> Result<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().map(text).collect(),
        Value::Object(_) => Err(invalid!("{value} is not a list")),
        _ => Ok(text(value)?
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(Into::into)
            .collect()),
    }
}

/// A list, or one item alone. Unlike [`list`], a comma is part of the item.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub fn map(value: &Value) -> Result<&Map<String, Value>> {
    value.as_object().ok_or_else(|| invalid!("{value} is not a map; write it as `key: value` lines"))
}

/// The one of `choices` that `value` spells, whatever its case, dashes and underscores.
/// A boolean picks the choice that YAML would have read as that boolean.
pub fn choice<S: AsRef<str>>(value: &Value, choices: &[S]) -> Result<String> {
    let fold = |word: &str| word.trim().to_lowercase().replace(['_', '-', ' '], "");
    let given = text(value).unwrap_or_else(|_| value.to_string());
    let choices = || choices.iter().map(AsRef::as_ref);
    choices()
        .find(|choice| *choice == given)
        .or_else(|| choices().find(|choice| fold(choice) == fold(&given)))
        .or_else(|| choices().find(|choice| value.is_boolean() && flag(&(*choice).into()) == flag(value)))
        .map(Into::into)
        .ok_or_else(|| invalid!("{value} is not one of {}", join(choices())))
}

/// Seconds, given as a number or with one of the units `s`, `m`, `h` and `d`.
pub fn duration(value: &Value) -> Result<std::time::Duration> {
    let given = text(value)?.trim().to_lowercase();
    let (number, unit) = given.split_at(given.find(|c: char| c.is_alphabetic()).unwrap_or(given.len()));
    let unit = match unit {
        "" | "s" | "sec" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "minute" | "minutes" => Some(60.0),
        "h" | "hour" | "hours" => Some(3600.0),
        "d" | "day" | "days" => Some(86400.0),
        _ => None,
    };
    let seconds = unit.zip(number.trim().parse::<f64>().ok()).map(|(unit, number)| unit * number);
    seconds
        .filter(|seconds| (0.0..=4e9).contains(seconds))
        .map(std::time::Duration::from_secs_f64)
        .ok_or_else(|| invalid!("{value} is not a length of time; write seconds, or such as 15m, 2h or 30d"))
}

/// Whether the text is, or is built round, Jinja's `None`. In a sentence that is only a word.
pub fn looks_missing(text: &str) -> bool {
    let is_sentence = text.split(',').any(|part| part.trim().contains(char::is_whitespace));
    !is_sentence && text.split(|c: char| !c.is_alphanumeric()).any(|word| word == "None")
}

/// Refuses what Jinja prints for a value that is missing, anywhere in an argument: nothing, `null` or `None`.
pub fn refuse_missing(name: &str, value: &Value) -> Result<()> {
    const CAUSE: &str = "check the pillar key or grain that it comes from";
    match value {
        Value::Null => {
            Err(invalid!("'{name}' has no value; {CAUSE}, remove it, or write \"\" for empty text"))
        }
        Value::String(text) if looks_missing(text) => {
            Err(invalid!("{name}: 'None' is how Jinja prints a value that is missing; {CAUSE}"))
        }
        Value::Array(items) => items.iter().try_for_each(|item| refuse_missing(name, item)),
        Value::Object(map) => map.iter().try_for_each(|(key, value)| {
            refuse_missing(name, &key.as_str().into())?;
            refuse_missing(if is_word(key) { key } else { name }, value)
        }),
        _ => Ok(()),
    }
}

fn is_word(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

/// YAML makes a key of `password:Secret`, and in a flow map of what follows a comma in a password.
fn unknown_key(key: &str, value: &Value, known: &[&str], noun: &str) -> Invalid {
    let takes_secrets = known.iter().any(|name| name.contains("password"));
    let word = key.trim().split(|c: char| !is_word(c.encode_utf8(&mut [0; 4]))).next().unwrap_or_default();
    let may_be_secret = takes_secrets && nearest(word, known.iter().copied()).is_none();
    match word == key.trim() {
        whole if may_be_secret && (value.is_null() || !whole) => invalid!(
            "a key is not {noun}, and is not shown, since it could be part of a password; put the password in quotes ({})",
            hint("", known.iter().copied())
        ),
        true => invalid!("'{key}' is not {noun}; {}", hint(key, known.iter().copied())),
        false => invalid!(
            "'{word}…' is not {noun}; put a colon and a space after a key; {}",
            hint(word, known.iter().copied())
        ),
    }
}

pub fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The name that `given` most likely stands for: one that is spelt much like it, or else the only one that holds it.
pub fn nearest<'a>(given: &str, known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let given: String = given.to_lowercase().chars().take(200).collect();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase());
    // In an id such as ESXI-80-000005, the likeliest slip is in the number of zeros.
    let but_for_zeros = |name: &str| name.to_lowercase().replace('0', "") == given.replace('0', "");
    let rated = known.clone().map(|name| (likeness(name), name));
    let best =
        rated.max_by(|a, b| a.0.total_cmp(&b.0).then_with(|| but_for_zeros(a.1).cmp(&but_for_zeros(b.1))));
    let holding: Vec<_> =
        known.filter(|name| given.len() > 2 && name.to_lowercase().contains(&given)).collect();
    best.filter(|(likeness, _)| *likeness > 0.55)
        .map(|(_, name)| name)
        .or(holding.first().copied().filter(|_| holding.len() == 1))
}

/// What to tell someone who typed `given` where one of `known` was wanted.
pub fn hint<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 30;
    let known: Vec<&str> = known.into_iter().collect();
    let guess = nearest(given, known.iter().copied()).map(|name| format!("did you mean '{name}'?"));
    let choices = match known.len() {
        0 => "there are none".to_owned(),
        1..=LISTED => format!("accepted: {}", join(&known)),
        count => format!("there are {count}, such as {}", join(&known[..3])),
    };
    guess.map_or_else(|| choices.clone(), |guess| format!("{guess} ({choices})"))
}

/// Named values whose names have been checked. A null counts as left out.
#[derive(Clone, Debug, Default)]
pub struct Fields(Map<String, Value>);

impl Fields {
    /// Takes `given` if each of its keys is one of `known`, in any letter case. `noun` says what a key is.
    pub fn new(given: &Map<String, Value>, known: &[&str], noun: &str) -> Result<Self> {
        let mut fields = Map::new();
        for (key, value) in given {
            let name = key.trim().to_lowercase().replace('-', "_");
            let Some(name) = known.iter().find(|known| known.replace('-', "_") == name) else {
                return Err(unknown_key(key, value, known, noun));
            };
            if fields.insert((*name).to_owned(), value.clone()).is_some() {
                return Err(invalid!("'{name}' is given twice; keep one"));
            }
        }
        Ok(Self(fields))
    }

    /// As [`Fields::new`], for a value that must be a map.
    pub fn of(value: &Value, known: &[&str], noun: &str) -> Result<Self> {
        Self::new(map(value)?, known, noun)
    }

    pub fn raw(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    /// As [`Fields::raw`], but a null that was given is a value.
    pub fn given(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn get<'a, T>(&'a self, name: &str, read: impl FnOnce(&'a Value) -> Result<T>) -> Result<Option<T>> {
        self.raw(name).map(read).transpose().map_err(|error| invalid!("{name}: {error}"))
    }

    pub fn need<'a, T>(&'a self, name: &str, read: impl FnOnce(&'a Value) -> Result<T>) -> Result<T> {
        self.get(name, read)?.ok_or_else(|| invalid!("'{name}' is missing; add it"))
    }

    /// The value under whichever of two spellings was used.
    pub fn either<'a, T>(&'a self, names: [&str; 2], read: fn(&'a Value) -> Result<T>) -> Result<Option<T>> {
        match (self.get(names[0], read)?, self.get(names[1], read)?) {
            (Some(_), Some(_)) => Err(invalid!("'{}' and '{}' mean the same; keep one", names[0], names[1])),
            (first, second) => Ok(first.or(second)),
        }
    }

    /// Refuses another tool's argument, unless it is left out or set to what happens anyway.
    pub fn only(&self, name: &str, harmless: Value) -> Result<()> {
        let same =
            |value: &Value| *value == harmless || (harmless.is_boolean() && flag(value) == flag(&harmless));
        match self.raw(name) {
            Some(value) if !same(value) => {
                Err(invalid!("'{name}' is not supported on vSphere objects; remove it"))
            }
            _ => Ok(()),
        }
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        fields.0.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_boolean_picks_the_word_that_yaml_turned_into_it() {
        assert_eq!(choice(&json!(false), &["on", "off", "automatic"]).unwrap(), "off");
        assert_eq!(
            choice(&json!("Fully_Automated"), &["manual", "fullyAutomated"]).unwrap(),
            "fullyAutomated"
        );
        assert_eq!(choice(&json!(true), &["a", "b"]).unwrap_err().0, "true is not one of a, b");
    }

    #[test]
    fn a_misspelt_key_gets_its_nearest_neighbour() {
        let error =
            Fields::of(&json!({"pasword": "hunter2"}), &["user", "password"], "an option").unwrap_err();
        assert_eq!(
            error.0,
            "'pasword' is not an option; did you mean 'password'? (accepted: user, password)"
        );
    }

    #[test]
    fn a_key_that_could_hold_a_password_is_not_shown() {
        for given in [json!({"password:Secret": null}), json!({"Secret": null}), json!({"Secret!x": 1})] {
            let error = Fields::of(&given, &["user", "password"], "an option").unwrap_err().0;
            assert!(!error.contains("Secret") && error.contains("password"), "{error}");
        }
    }

    #[test]
    fn every_way_that_jinja_prints_a_missing_value_is_refused_and_a_sentence_is_not() {
        for missing in [
            json!(null),
            json!("None"),
            json!(["a", null]),
            json!("a, None"),
            json!({"k": "tcp://None:514"}),
            json!({"None": 1}),
        ] {
            assert!(refuse_missing("it", &missing).unwrap_err().0.contains("pillar"), "{missing}");
        }
        assert_eq!(refuse_missing("it", &json!(["none", "", "None may enter", "Nonesuch"])), Ok(()));
    }

    #[test]
    fn two_spellings_of_one_key_are_ambiguous() {
        assert!(Fields::of(&json!({"User": 1, "user": 2}), &["user"], "an option").is_err());
    }

    #[test]
    fn durations_take_units() {
        for (given, seconds) in
            [(json!(90), 90), (json!("90"), 90), (json!("15M"), 900), (json!("2 days"), 172_800)]
        {
            assert_eq!(duration(&given).unwrap().as_secs(), seconds);
        }
        assert!(duration(&json!("-1")).is_err() && duration(&json!("soon")).is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_quoted_number_is_the_number(number: i64) {
            prop_assert_eq!(integer(&json!(format!(" {number} "))), Ok(number));
        }

        #[test]
        fn no_text_panics_a_reader(given: String) {
            let value = json!(given);
            let _ = (duration(&value), flag(&value), list(&value), hint(&given, ["a"]));
        }
    }
}
