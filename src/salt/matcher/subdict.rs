//! `path:pattern` over grains or pillar.
//!
//! Any delimiter may be the one that ends the path, so every pattern that is tried is a suffix of the
//! expression. A suffix is named by its offset, and compiled once, when first needed.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use serde_json::Value;

use super::{Error, Glob, Regex, pcre};
use crate::salt::data::{python_str, traverse};

const MAX_BYTES: usize = 16 * 1024;
const MAX_DELIMITERS: usize = 64;

/// How the pattern is read. Letter case never matters.
#[derive(Clone, Copy, Debug)]
pub enum Style {
    Glob,
    Regex,
    Exact,
}

#[derive(Clone, Debug)]
enum Pattern {
    Glob(Glob),
    /// A suffix that is no regular expression matches nothing.
    Regex(Option<Regex>),
    Exact(String),
}

#[derive(Clone, Debug)]
pub struct Subdict {
    expression: String,
    delimiter: String,
    style: Style,
    suffixes: HashMap<usize, OnceLock<Pattern>>,
}

impl Subdict {
    pub fn new(expression: &str, delimiter: &str, style: Style) -> Result<Subdict, Error> {
        if delimiter.is_empty() {
            return Err(Error::EmptyDelimiter);
        }
        if expression.len() > MAX_BYTES {
            return Err(Error::TooLarge { what: "bytes in a grain or pillar expression", limit: MAX_BYTES });
        }
        let suffixes: HashMap<_, _> =
            offsets(expression, delimiter).map(|offset| (offset, OnceLock::new())).collect();
        if suffixes.len() > MAX_DELIMITERS + 1 {
            return Err(Error::TooLarge { what: "delimiters in one expression", limit: MAX_DELIMITERS });
        }
        if matches!(style, Style::Regex) {
            pcre::afford(weights(expression, delimiter))?;
        }
        Ok(Subdict { expression: expression.to_owned(), delimiter: delimiter.to_owned(), style, suffixes })
    }

    /// `None` when nothing matched and a regular expression ran past its limit.
    pub fn matches(&self, data: &Value) -> Option<bool> {
        let mut search = Search { of: self, tried: HashSet::new(), gave_up: false };
        let found = search.path(data, 0, &self.delimiter);
        (found || !search.gave_up).then_some(found)
    }

    fn pattern(&self, from: usize) -> &Pattern {
        self.suffixes[&from].get_or_init(|| {
            let text = self.expression[from..].to_lowercase();
            match self.style {
                Style::Glob => Pattern::Glob(Glob::new(&text)),
                Style::Regex => Pattern::Regex(Regex::new(&text).ok()),
                Style::Exact => Pattern::Exact(text),
            }
        })
    }
}

fn offsets<'a>(expression: &'a str, delimiter: &'a str) -> impl Iterator<Item = usize> {
    // Below the first mapping the text is split at `:`, also inside a longer delimiter.
    let colons = expression.match_indices(":").filter(move |_| delimiter != ":");
    expression.match_indices(delimiter).chain(colons).map(|(at, found)| at + found.len()).chain([0])
}

/// Of each regular expression that matching may compile.
pub fn weights<'a>(expression: &'a str, delimiter: &'a str) -> impl Iterator<Item = usize> {
    offsets(expression, delimiter)
        .take(MAX_DELIMITERS + 1)
        .map(|from| pcre::weight(&expression[from..].to_lowercase()))
}

struct Search<'a> {
    of: &'a Subdict,
    /// Each mapping meets each suffix once, however many `*:` lead there.
    tried: HashSet<(*const Value, usize)>,
    gave_up: bool,
}

impl Search<'_> {
    fn path(&mut self, data: &Value, from: usize, delimiter: &str) -> bool {
        let expression = &self.of.expression[from..];
        expression.match_indices(delimiter).any(|(cut, _)| {
            let (found, from) = match &expression[..cut] {
                "*" => (Some(data), from),
                key => (traverse(data, key, delimiter), from + cut + delimiter.len()),
            };
            match found {
                None => false,
                Some(value @ Value::Object(map)) => !map.is_empty() && self.mapping(value, from),
                Some(Value::Array(items)) => {
                    items.iter().any(|item| self.mapping(item, from) || self.value(item, from))
                }
                Some(value) => self.value(value, from),
            }
        })
    }

    /// Below the first mapping, Salt splits at `:` whatever the delimiter was.
    fn mapping(&mut self, data: &Value, from: usize) -> bool {
        let Value::Object(map) = data else { return false };
        if !self.tried.insert((data, from)) {
            return false;
        }
        let any_key = self.of.expression[from..].starts_with("*:");
        let from = if any_key { from + 2 } else { from };
        let pattern = &self.of.expression[from..];
        pattern == "*"
            || map.contains_key(pattern)
            || map.keys().any(|key| self.text(key, from))
            || self.path(data, from, ":")
            || any_key
                && map.values().any(|value| match value {
                    Value::Object(_) => self.mapping(value, from),
                    Value::Array(items) => items.iter().any(|item| self.value(item, from)),
                    _ => self.value(value, from),
                })
    }

    fn value(&mut self, value: &Value, from: usize) -> bool {
        match value {
            Value::String(text) => self.text(text, from),
            other => self.text(&python_str(other), from),
        }
    }

    fn text(&mut self, text: &str, from: usize) -> bool {
        let text = text.to_lowercase();
        match self.of.pattern(from) {
            Pattern::Glob(glob) => glob.matches(&text),
            Pattern::Exact(exact) => *exact == text,
            Pattern::Regex(None) => false,
            Pattern::Regex(Some(regex)) => {
                let verdict = if self.gave_up { None } else { regex.matches(&text) };
                self.gave_up = verdict.is_none();
                verdict == Some(true)
            }
        }
    }
}
