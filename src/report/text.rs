//! Keeps other people's names and values from being anything but text.

use std::fmt::Write;

use chrono::{DateTime, SecondsFormat, Utc};

/// Whether it steers a terminal, ends a line, reorders text or is barred from XML.
fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// The text on one line, with every character that steers spelt out, as in `\n` and `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

/// The same JSON, with an escape for each character that steers and that JSON allows bare.
pub fn printable_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && steers(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Puts an apostrophe before whatever a spreadsheet would run. A negative number stays a number.
pub fn inert(cell: &str) -> String {
    let cell = printable(cell);
    let formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if formula && cell.parse::<serde_json::Number>().is_err() { format!("'{cell}") } else { cell }
}

/// RFC 3339 to the second, or nothing.
pub(super) fn time(time: Option<DateTime<Utc>>) -> String {
    time.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)).unwrap_or_default()
}
