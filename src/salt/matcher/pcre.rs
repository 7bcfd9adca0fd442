//! Regular expressions in Python's syntax, matched from the start as `re.match` does.

use std::fmt::Write;

use fancy_regex::RegexBuilder;

use super::Error;

const MAX_BYTES: usize = 128 * 1024;
const MAX_BACKTRACKS: usize = 100_000;
/// About how many bytes all the expressions of one target may take once compiled.
pub const MAX_WEIGHT: usize = 64 << 20;
/// What an expression weighs by itself, and what its parts do. `\w` spans all of Unicode.
const BASE: usize = 10_000;
const LITERAL: usize = 200;
const CLASS: usize = 5_000;
const WORD_CLASS: usize = 60_000;

#[derive(Clone, Debug)]
pub struct Regex(fancy_regex::Regex);

impl Regex {
    pub fn new(pattern: &str) -> Result<Regex, Error> {
        if pattern.len() > MAX_BYTES {
            return Err(Error::TooLarge { what: "bytes in a regular expression", limit: MAX_BYTES });
        }
        let invalid = |reason: String| Error::Regex { pattern: pattern.to_owned(), reason };
        let (translated, weight) = translate(pattern).map_err(|reason| invalid(reason.to_owned()))?;
        afford([weight])?;
        let built = RegexBuilder::new(&translated).backtrack_limit(MAX_BACKTRACKS).build();
        built.map(Regex).map_err(|error| invalid(error.to_string()))
    }

    /// Whether the start of `text` matches; `None` when the search ran past its limit.
    pub fn matches(&self, text: &str) -> Option<bool> {
        self.0.is_match(text).ok()
    }
}

/// An estimate of the bytes that a pattern takes once compiled. A few characters can stand for megabytes.
pub fn weight(pattern: &str) -> usize {
    translate(pattern).map_or(pattern.len() * LITERAL, |(_, weight)| weight)
}

/// Refuses expressions that together weigh too much, before any is compiled.
pub fn afford(weights: impl IntoIterator<Item = usize>) -> Result<(), Error> {
    let left = weights.into_iter().try_fold(MAX_WEIGHT, usize::checked_sub);
    left.map(drop)
        .ok_or(Error::TooLarge { what: "bytes of regular expressions once compiled", limit: MAX_WEIGHT })
}

/// Rewrites what the two syntaxes read differently, and refuses what Python refuses. Also gives the [`weight`].
fn translate(pattern: &str) -> Result<(String, usize), &'static str> {
    let (flags, mut rest) = leading_flags(pattern);
    let shared: String = "ims".chars().filter(|&flag| flags.contains(flag)).collect();
    let mut out = format!("\\A(?{shared}:");
    let mut repeatable = false;
    // The weight so far, of the last item, and before each group that is open.
    let (mut weight, mut last, mut open) = (BASE, 0_usize, Vec::new());
    while let Some(c) = take(&mut rest) {
        let counts = (c == '{').then(|| counts(&mut rest)).flatten();
        if counts.is_some() || "*+?".contains(c) {
            if !std::mem::take(&mut repeatable) {
                return Err("nothing to repeat");
            }
            let bounds =
                counts.iter().flat_map(|counts| counts.split(['{', ',', '}'])).filter(|n| !n.is_empty());
            let times = bounds.map(|bound| bound.parse().unwrap_or(usize::MAX)).max().unwrap_or(1);
            weight = weight.saturating_add(last.saturating_mul(times.saturating_sub(1)));
            out.push_str(&counts.unwrap_or_else(|| c.into()));
            if rest.starts_with(['?', '+']) {
                out.extend(take(&mut rest));
            }
            continue;
        }
        if flags.contains('x') && (c.is_ascii_whitespace() || c == '#') {
            if c == '#' {
                rest = rest.split_once('\n').map_or("", |(_, after)| after);
            }
            continue;
        }
        let anchor = "^$".contains(c) || c == '\\' && rest.starts_with(['A', 'Z', 'b', 'B']);
        repeatable = !(anchor || "(|".contains(c));
        let start = out.len();
        match c {
            '\\' => escape(&mut rest, false, &mut out)?,
            '[' => class(&mut rest, &mut out)?,
            '(' => {
                open.push(weight);
                out.push('(');
                out.push_str(group_opening(&mut rest)?);
            }
            ')' => {
                last = weight - open.pop().ok_or("unbalanced parenthesis")?;
                out.push(')');
                continue;
            }
            // Python's `$` also matches before a last newline.
            '$' if !flags.contains('m') => out.push_str("(?=\\n?\\z)"),
            '{' | '}' | ']' => literal(c, &mut out),
            c => out.push(c),
        }
        last = match &out[start..] {
            item if item.contains("\\w") || item.contains("\\W") => WORD_CLASS,
            "\\d" | "\\D" | "\\s" | "\\S" => CLASS,
            item if "[(.$".contains(c) => CLASS.max(item.len() * LITERAL / 4),
            _ => LITERAL,
        };
        weight = weight.saturating_add(last);
    }
    if !open.is_empty() {
        return Err("missing ), unterminated subpattern");
    }
    Ok((out + ")", weight))
}

fn take(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

fn literal(c: char, out: &mut String) {
    _ = write!(out, "\\x{{{:x}}}", c as u32);
}

fn leading_flags(mut pattern: &str) -> (String, &str) {
    let mut all = String::new();
    while let Some((flags, rest)) = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'))
        && !flags.is_empty()
        && flags.chars().all(|flag| "aimsux".contains(flag))
    {
        all.push_str(flags);
        pattern = rest;
    }
    (all, pattern)
}

/// Takes the `?…` that follows a `(`, if there is one.
fn group_opening<'a>(rest: &mut &'a str) -> Result<&'a str, &'static str> {
    let Some(after) = rest.strip_prefix('?') else { return Ok("") };
    let known = [":", "=", "!", ">", "<=", "<!", "P<", "P=", "#"].into_iter().find(|o| after.starts_with(o));
    let length = match known {
        Some(opening) => opening.len(),
        None if after.starts_with('(') => after.find(')').ok_or("missing ), unterminated name")? + 1,
        None => {
            let tail = after.trim_start_matches(['i', 'm', 's', 'x', '-']);
            tail.strip_prefix(':').map(|tail| after.len() - tail.len()).ok_or("unknown extension after (?")?
        }
    };
    let (opening, tail) = rest.split_at(length + 1);
    *rest = tail;
    Ok(opening)
}

/// Takes the rest of `{m,n}`. Any other `{` is an ordinary character.
fn counts(rest: &mut &str) -> Option<String> {
    let tail = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    let inside = &rest[..rest.len() - tail.len()];
    *rest = tail.strip_prefix('}').filter(|_| !inside.is_empty() && inside.matches(',').count() <= 1)?;
    Some(format!("{{{}{inside}}}", if inside.starts_with(',') { "0" } else { "" }))
}

fn escape(rest: &mut &str, in_class: bool, out: &mut String) -> Result<(), &'static str> {
    // Three octal digits are a character; fewer are a group's number.
    let octal = matches!(rest.as_bytes(), [b'0'..=b'7', b'0'..=b'7', b'0'..=b'7', ..]);
    match take(rest).ok_or("bad escape at the end of the pattern")? {
        'b' if in_class => literal('\u{8}', out),
        'Z' if !in_class => out.push_str("\\z"),
        c @ ('A' | 'b' | 'B' | '1'..='9') if !in_class && !octal => out.extend(['\\', c]),
        c @ ('d' | 'D' | 's' | 'S' | 'w' | 'W' | 'a' | 'f' | 'n' | 'r' | 't' | 'v') => out.extend(['\\', c]),
        c @ ('x' | 'u' | 'U') => {
            let width = if c == 'x' {
                2
            } else if c == 'u' {
                4
            } else {
                8
            };
            let (digits, tail) = rest.split_at_checked(width).ok_or("incomplete escape")?;
            let code = u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
            literal(code.ok_or("incomplete escape")?, out);
            *rest = tail;
        }
        c @ '0'..='7' => {
            let mut code = c as u32 - '0' as u32;
            for _ in 0..2 {
                let Some(digit) = rest.chars().next().and_then(|c| c.to_digit(8)) else { break };
                code = code * 8 + digit;
                take(rest);
            }
            literal(char::from(u8::try_from(code).map_err(|_| "octal escape out of range")?), out);
        }
        c if c.is_ascii_alphanumeric() => return Err("bad escape"),
        c => literal(c, out),
    }
    Ok(())
}

/// Python has no nested classes or set operations, so every member is spelt out.
fn class(rest: &mut &str, out: &mut String) -> Result<(), &'static str> {
    fn member(rest: &mut &str, out: &mut String) -> Result<(), &'static str> {
        match take(rest).ok_or("unterminated character set")? {
            '\\' => escape(rest, true, out)?,
            c => literal(c, out),
        }
        Ok(())
    }
    out.push('[');
    if rest.starts_with('^') {
        out.extend(take(rest));
    }
    loop {
        member(rest, out)?;
        if rest.starts_with('-') && !rest.starts_with("-]") {
            out.extend(take(rest));
            member(rest, out)?;
        }
        if rest.starts_with(']') {
            out.extend(take(rest));
            return Ok(());
        }
    }
}
