//! The grammar of compound targets: `not` binds tightest, then `and`, then `or`.

use std::iter::Peekable;
use std::ops::Range;

use serde_json::{Map, Value};

use super::nodegroup::{Expander, reference};
use super::{Error, pcre, subdict};

pub const MAX_BYTES: usize = 4 * 1024 * 1024;
pub const MAX_WORDS: usize = 20_000;
pub const MAX_DEPTH: usize = 100;

/// An expression tree. Chains of `and` or `or` are flat, so its depth is bounded by [`MAX_DEPTH`].
#[derive(Clone, Debug, PartialEq)]
pub enum Expr<L = Leaf> {
    Leaf(L),
    Not(Box<Expr<L>>),
    And(Vec<Expr<L>>),
    Or(Vec<Expr<L>>),
}

/// One word that is no operator, such as `G@os:ESXi`.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub word: String,
    /// `G`, `SLS` and so on, without the `@`. A glob on the id has none.
    pub prefix: Option<String>,
    /// The `|` of `G|@a|b`.
    pub delimiter: Option<char>,
    pub pattern: String,
    /// The word's bytes in the source. A word from a nodegroup has those of its `N@` word.
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Syntax<'a> {
    /// Further prefixes to accept, without the `@`.
    pub extra_prefixes: &'a [&'a str],
    /// With these, `N@` words are expanded. Without, they stay leaves.
    pub nodegroups: Option<&'a Map<String, Value>>,
}

impl<L> Expr<L> {
    /// The same tree over other leaves.
    pub fn try_map<T, E>(&self, convert: &mut impl FnMut(&L) -> Result<T, E>) -> Result<Expr<T>, E> {
        let mut all =
            |parts: &[Expr<L>]| parts.iter().map(|part| part.try_map(convert)).collect::<Result<_, E>>();
        Ok(match self {
            Expr::And(parts) => Expr::And(all(parts)?),
            Expr::Or(parts) => Expr::Or(all(parts)?),
            Expr::Not(inner) => Expr::Not(Box::new(inner.try_map(convert)?)),
            Expr::Leaf(leaf) => Expr::Leaf(convert(leaf)?),
        })
    }

    /// Evaluates from the left, and no further than needed.
    pub fn eval(&self, holds: &mut impl FnMut(&L) -> bool) -> bool {
        match self {
            Expr::Leaf(leaf) => holds(leaf),
            Expr::Not(inner) => !inner.eval(holds),
            Expr::And(parts) => parts.iter().all(|part| part.eval(holds)),
            Expr::Or(parts) => parts.iter().any(|part| part.eval(holds)),
        }
    }

    /// The leaves, from the left.
    pub fn leaves(&self) -> Vec<&L> {
        match self {
            Expr::Leaf(leaf) => vec![leaf],
            Expr::Not(inner) => inner.leaves(),
            Expr::And(parts) | Expr::Or(parts) => parts.iter().flat_map(Expr::leaves).collect(),
        }
    }
}

type Word = (String, Range<usize>);

/// Parses an expression whose words are separated by white space.
pub fn parse(source: &str, syntax: Syntax) -> Result<Expr, Error> {
    if source.len() > MAX_BYTES {
        return Err(Error::TooLarge { what: "bytes", limit: MAX_BYTES });
    }
    let offset = |word: &str| word.as_ptr().addr() - source.as_ptr().addr();
    parse_placed(source.split_whitespace().map(|word| (word, offset(word))), syntax)
}

/// Parses words that are already split, and so may hold spaces. Spans count one byte between words.
pub fn parse_words<'a>(words: impl IntoIterator<Item = &'a str>, syntax: Syntax) -> Result<Expr, Error> {
    let place = |at: &mut usize, word: &'a str| Some((word, std::mem::replace(at, *at + word.len() + 1)));
    parse_placed(words.into_iter().scan(0, place), syntax)
}

fn parse_placed<'a>(placed: impl Iterator<Item = (&'a str, usize)>, syntax: Syntax) -> Result<Expr, Error> {
    let mut expander = syntax.nodegroups.map(Expander::new);
    let mut words: Vec<Word> = Vec::new();
    for (word, start) in placed {
        let span = start..start + word.len();
        if span.end > MAX_BYTES {
            return Err(Error::TooLarge { what: "bytes", limit: MAX_BYTES });
        }
        match reference(word).zip(expander.as_mut()) {
            Some((name, groups)) => words.extend(groups.expand(name)?.into_iter().map(|w| (w, span.clone()))),
            None => words.push((word.to_owned(), span)),
        }
        if words.len() > MAX_WORDS {
            return Err(Error::TooLarge { what: "words", limit: MAX_WORDS });
        }
    }
    let end = words.last().map_or(0, |(_, span)| span.end);
    let mut parser = Parser { words: words.into_iter().peekable(), end, extra: syntax.extra_prefixes };
    let expr = parser.any(0)?;
    match parser.words.peek() {
        None => pcre::afford(expr.leaves().into_iter().map(Leaf::weight)).map(|()| expr),
        Some(_) => Err(parser.expected("`and`, `or` or the end (a value cannot hold a space: write `?`)")),
    }
}

pub(super) fn is_operator(word: &str) -> bool {
    matches!(word, "and" | "or" | "not" | "(" | ")")
}

struct Parser<'a> {
    words: Peekable<std::vec::IntoIter<Word>>,
    end: usize,
    extra: &'a [&'a str],
}

impl Parser<'_> {
    fn sees(&mut self, operator: &str) -> bool {
        self.words.peek().is_some_and(|(word, _)| word == operator)
    }

    fn eats(&mut self, operator: &str) -> bool {
        self.words.next_if(|(word, _)| word == operator).is_some()
    }

    fn expected(&mut self, expected: &'static str) -> Error {
        match self.words.peek() {
            Some((word, span)) => Error::Syntax { expected, found: format!("`{word}`"), span: span.clone() },
            None => Error::Syntax { expected, found: "the end".into(), span: self.end..self.end },
        }
    }

    fn any(&mut self, depth: usize) -> Result<Expr, Error> {
        let mut parts = vec![self.all(depth)?];
        while self.eats("or") {
            parts.push(self.all(depth)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expr::Or(parts) })
    }

    /// `a not b` means `a and not b`.
    fn all(&mut self, depth: usize) -> Result<Expr, Error> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.eats("and") || self.sees("not") {
            let negated = self.eats("not");
            let operand = self.operand(depth)?;
            parts.push(if negated { Expr::Not(Box::new(operand)) } else { operand });
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expr::And(parts) })
    }

    fn operand(&mut self, depth: usize) -> Result<Expr, Error> {
        if let Some((word, span)) = self.words.next_if(|(word, _)| !is_operator(word)) {
            return Ok(Expr::Leaf(Leaf::new(word, span, self.extra)));
        }
        if !self.eats("(") {
            return Err(self.expected("a target or `(`"));
        }
        if depth == MAX_DEPTH {
            return Err(Error::TooLarge { what: "levels of parentheses", limit: MAX_DEPTH });
        }
        let inner = self.any(depth + 1)?;
        if self.eats(")") { Ok(inner) } else { Err(self.expected("`and`, `or` or `)`, between spaces")) }
    }
}

impl Leaf {
    fn new(word: String, span: Range<usize>, extra: &[&str]) -> Leaf {
        let (prefix, delimiter, pattern) = match split(&word, extra) {
            Some((prefix, delimiter, pattern)) => (Some(prefix.to_owned()), delimiter, pattern.to_owned()),
            None => (None, None, word.clone()),
        };
        Leaf { word, prefix, delimiter, pattern, span }
    }

    /// Of its regular expressions.
    fn weight(&self) -> usize {
        match self.prefix.as_deref() {
            Some("E") => pcre::weight(&self.pattern),
            Some("P" | "J") => subdict::weights(&self.pattern, &self.delimiter.unwrap_or(':').to_string())
                .fold(0, usize::saturating_add),
            _ => 0,
        }
    }
}

/// Extra prefixes come first: Salt would read `ID@x` as pillar with the delimiter `D`.
fn split<'a>(word: &'a str, extra: &[&str]) -> Option<(&'a str, Option<char>, &'a str)> {
    if let Some((prefix, pattern)) = word.split_once('@').filter(|(prefix, _)| extra.contains(prefix)) {
        return Some((prefix, None, pattern));
    }
    let (prefix, rest) = word.split_at_checked(1).filter(|(prefix, _)| "GPIJLNSERTM".contains(prefix))?;
    let pattern = |text: &'a str| text.strip_prefix('@').filter(|pattern| !pattern.is_empty());
    let mut after = rest.chars();
    let delimiter = after.next().filter(|_| "GPIJ".contains(prefix));
    match delimiter.and(pattern(after.as_str())) {
        Some(pattern) => Some((prefix, delimiter, pattern)),
        None => Some((prefix, None, pattern(rest)?)),
    }
}
