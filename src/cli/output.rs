//! Printing for people and for programs.

use std::io::Write;

use serde_json::Value;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    pub fn print(&self, data: &Value, for_people: impl FnOnce(&Value) -> String) -> anyhow::Result<()> {
        print(&if self.json { format!("{data:#}\n") } else { for_people(data) })
    }
}

/// A reader that stops early, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A value as one line of plain text. Names come from other people, so nothing in one can steer the terminal.
pub fn plain(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() }).collect()
}
