//! Turns a nodegroup into the words of a compound target.

use serde_json::{Map, Value};

use super::Error;
use super::compound::{MAX_BYTES, MAX_DEPTH, is_operator};
use crate::salt::data::python_str;

pub struct Expander<'a> {
    groups: &'a Map<String, Value>,
    open: Vec<String>,
    /// Counted over the whole target, so that groups of groups cannot multiply without bound.
    bytes: usize,
}

impl<'a> Expander<'a> {
    pub fn new(groups: &'a Map<String, Value>) -> Self {
        Expander { groups, open: Vec::new(), bytes: 0 }
    }

    /// As in Salt, a group gets parentheses only if it is inside another or has another inside it.
    pub fn expand(&mut self, name: &str) -> Result<Vec<String>, Error> {
        let invalid = |problem| Error::Nodegroup { name: name.to_owned(), problem };
        if self.open.iter().any(|open| open == name) {
            return Err(invalid("contains itself"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(Error::TooLarge { what: "levels of nodegroups", limit: MAX_DEPTH });
        }
        let words: Vec<String> = match self.groups.get(name) {
            Some(Value::String(text)) => text.split_whitespace().map(str::to_owned).collect(),
            Some(Value::Array(items)) => items.iter().map(python_str).collect(),
            Some(_) => return Err(invalid("is neither text nor a list")),
            None => return Err(invalid("is not defined")),
        };
        self.bytes += words.iter().map(|word| word.len() + 1).sum::<usize>();
        if self.bytes > MAX_BYTES {
            return Err(Error::TooLarge { what: "bytes with its nodegroups expanded", limit: MAX_BYTES });
        }
        if let Some(word) = as_one_word(&words) {
            return Ok(vec![word]);
        }
        if self.open.is_empty() && !words.iter().any(|word| reference(word).is_some()) {
            return Ok(words);
        }
        self.open.push(name.to_owned());
        let mut expanded = vec!["(".to_owned()];
        for word in words {
            match reference(&word) {
                Some(inner) => expanded.extend(self.expand(inner)?),
                None => expanded.push(word),
            }
        }
        expanded.push(")".to_owned());
        self.open.pop();
        Ok(expanded)
    }
}

/// The group that a word such as `N@web` names.
pub fn reference(word: &str) -> Option<&str> {
    word.strip_prefix("N@").filter(|name| !name.is_empty())
}

/// A group of bare names is a list of ids, or a regular expression if it looks like one.
fn as_one_word(words: &[String]) -> Option<String> {
    let prefixed = |word: &str| matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..]);
    if words.iter().any(|word| is_operator(word) || word.contains('*') || prefixed(word)) {
        return None;
    }
    let regex = words.iter().any(|word| word.contains(['(', '[', '{', '\\', '?', '}', ']', ')']));
    Some(format!("{}@{}", if regex { 'E' } else { 'L' }, words.join(",")))
}
