//! Whether a job's target means an object, decided as a minion decides it.
//!
//! A target that Salt cannot read matches no minion. Here it is an [`Error`], which says why.

pub mod compound;
mod glob;
#[cfg(test)]
pub mod mutated;
mod nodegroup;
mod pcre;
mod subdict;
mod subnet;
#[cfg(test)]
mod tests;

use std::ops::Range;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use self::compound::{Expr, Leaf, MAX_BYTES, Syntax};
pub use self::glob::Glob;
pub use self::pcre::Regex;
use self::subdict::{Style, Subdict};
use self::subnet::Subnet;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("objects cannot be targeted by `{0}`; use glob, pcre, list, grain, pillar, ipcidr or compound")]
    Type(String),
    #[error("a `{0}` target must be text")]
    Shape(String),
    #[error("expected {expected} at position {}, but found {found}", span.start + 1)]
    Syntax { expected: &'static str, found: String, span: Range<usize> },
    #[error("`{pattern}` is not a regular expression: {reason}")]
    Regex { pattern: String, reason: String },
    #[error("`{0}` is not an address, or a network such as 192.0.2.0/24 with no host bits set")]
    Address(String),
    #[error("nodegroup `{name}` {problem}; see `nodegroups` in the master's configuration")]
    Nodegroup { name: String, problem: &'static str },
    #[error("the delimiter is empty; leave it out to use `:`")]
    EmptyDelimiter,
    #[error("the target has more than {limit} {what}; make it smaller")]
    TooLarge { what: &'static str, limit: usize },
    #[error("{source} (at position {})", span.start + 1)]
    Word { source: Box<Error>, span: Range<usize> },
}

impl Error {
    /// The bytes of a compound expression that are at fault, where that is known.
    pub fn span(&self) -> Option<Range<usize>> {
        match self {
            Error::Syntax { span, .. } | Error::Word { span, .. } => Some(span.clone()),
            _ => None,
        }
    }
}

/// What is known of the object that a target is tried on.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub grains: &'a Value,
    pub pillar: &'a Value,
}

/// A job's target, compiled once and tried on any number of objects.
#[derive(Clone, Debug)]
pub struct Target(Expr<Test>);

#[derive(Clone, Debug)]
enum Test {
    Glob(Glob),
    Regex(Regex),
    List(IndexSet<String>),
    Grain(Subdict),
    Pillar(Subdict),
    Subnet(Subnet),
    Nothing,
}

impl Target {
    /// As on a minion, `delimiter` counts only for `grain`, `grain_pcre` and `pillar`.
    pub fn parse(
        tgt: &Value,
        tgt_type: &str,
        delimiter: Option<&str>,
        nodegroups: &Map<String, Value>,
    ) -> Result<Target, Error> {
        let syntax = Syntax { extra_prefixes: &[], nodegroups: Some(nodegroups) };
        let shape = || Error::Shape(tgt_type.to_owned());
        let single = |test| Ok(Target(Expr::Leaf(test)));
        let tree = match (tgt_type, tgt) {
            ("compound", Value::String(text)) => compound::parse(text, syntax)?,
            ("compound", Value::Array(words)) => {
                let words: Option<Vec<_>> = words.iter().map(Value::as_str).collect();
                compound::parse_words(words.ok_or_else(shape)?, syntax)?
            }
            ("nodegroup", Value::String(name)) => compound::parse_words([&*format!("N@{name}")], syntax)?,
            ("list", Value::Array(ids)) => {
                return single(Test::List(ids.iter().filter_map(Value::as_str).map(str::to_owned).collect()));
            }
            (_, Value::String(text)) => {
                let delimiter = delimiter.filter(|_| matches!(tgt_type, "grain" | "grain_pcre" | "pillar"));
                return single(Test::new(tgt_type, text, delimiter.unwrap_or(":"))?);
            }
            _ => return Err(shape()),
        };
        tree.try_map(&mut Test::from_leaf).map(Target)
    }

    /// The target that one word of a compound expression stands for.
    pub fn from_leaf(leaf: &Leaf) -> Result<Target, Error> {
        Ok(Target(Expr::Leaf(Test::from_leaf(leaf)?)))
    }

    /// A regular expression that runs past its limit makes the whole target miss, even under `not`.
    pub fn matches(&self, subject: &Subject) -> bool {
        let mut decided = true;
        let matched = self.0.eval(&mut |test| {
            let verdict = if decided { test.matches(subject) } else { None };
            decided = verdict.is_some();
            verdict == Some(true)
        });
        matched && decided
    }

    /// Every id that matches, each once, when the target is no more than a list of them.
    pub fn ids(&self) -> Option<Vec<&str>> {
        match &self.0 {
            Expr::Leaf(Test::Glob(glob)) => glob.literal().map(|id| vec![id]),
            Expr::Leaf(Test::List(ids)) => Some(ids.iter().map(String::as_str).collect()),
            Expr::Leaf(Test::Nothing) => Some(Vec::new()),
            _ => None,
        }
    }

    /// Whether the answer can depend on the subject's grains.
    pub fn reads_grains(&self) -> bool {
        self.0.leaves().iter().any(|test| matches!(test, Test::Grain(_) | Test::Subnet(_)))
    }

    /// Whether the answer can depend on the subject's pillar.
    pub fn reads_pillar(&self) -> bool {
        self.0.leaves().iter().any(|test| matches!(test, Test::Pillar(_)))
    }
}

impl Test {
    fn new(tgt_type: &str, text: &str, delimiter: &str) -> Result<Test, Error> {
        if text.len() > MAX_BYTES {
            return Err(Error::TooLarge { what: "bytes", limit: MAX_BYTES });
        }
        Ok(match tgt_type {
            "glob" => Test::Glob(Glob::new(text)),
            "pcre" => Test::Regex(Regex::new(text)?),
            "list" => Test::List(text.split(',').map(str::to_owned).collect()),
            "grain" => Test::Grain(Subdict::new(text, delimiter, Style::Glob)?),
            "grain_pcre" => Test::Grain(Subdict::new(text, delimiter, Style::Regex)?),
            "pillar" => Test::Pillar(Subdict::new(text, delimiter, Style::Glob)?),
            "pillar_pcre" => Test::Pillar(Subdict::new(text, delimiter, Style::Regex)?),
            "pillar_exact" => Test::Pillar(Subdict::new(text, delimiter, Style::Exact)?),
            "ipcidr" => Test::Subnet(Subnet::new(text).ok_or_else(|| Error::Address(text.to_owned()))?),
            // An object is no Salt Resource, and manages none.
            "resource" | "managing_minion" => Test::Nothing,
            other => return Err(Error::Type(other.to_owned())),
        })
    }

    fn from_leaf(leaf: &Leaf) -> Result<Test, Error> {
        let tgt_type = match leaf.prefix.as_deref() {
            None => "glob",
            Some("E") => "pcre",
            Some("L") => "list",
            Some("G") => "grain",
            Some("P") => "grain_pcre",
            Some("I") => "pillar",
            Some("J") => "pillar_pcre",
            Some("S") => "ipcidr",
            Some("T") => "resource",
            Some("M") => "managing_minion",
            Some("R") => "range",
            Some(other) => other,
        };
        match Test::new(tgt_type, &leaf.pattern, &leaf.delimiter.unwrap_or(':').to_string()) {
            // A minion takes a bad address as false, and goes on with the rest of the expression.
            Err(Error::Address(_)) => Ok(Test::Nothing),
            other => other.map_err(|error| Error::Word { source: Box::new(error), span: leaf.span.clone() }),
        }
    }

    fn matches(&self, subject: &Subject) -> Option<bool> {
        match self {
            Test::Glob(glob) => Some(glob.matches(subject.id)),
            Test::Regex(regex) => regex.matches(subject.id),
            Test::List(ids) => Some(ids.contains(subject.id)),
            Test::Grain(subdict) => subdict.matches(subject.grains),
            Test::Pillar(subdict) => subdict.matches(subject.pillar),
            Test::Subnet(subnet) => Some(subnet.matches(subject.grains)),
            Test::Nothing => Some(false),
        }
    }
}
