//! `halosphere journal`.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;

use super::master::Master;
use super::output::plain;
use crate::engine::Request;
use crate::journal::Query;
use crate::report::text::{printable, printable_json};

const PAGE: u32 = 5000;
const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Start at a date, or a length of time ago, such as 2026-03-31 or 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only this object, under any id that it has had; takes globs
    #[arg(long)]
    id: Option<String>,
    /// Keep printing new changes, and wait whenever the engine is away
    #[arg(short, long)]
    follow: bool,
    /// Print one line of JSON for each change
    #[arg(long)]
    json: bool,
    /// Start after the entry that has this cursor
    #[arg(long, value_name = "N")]
    cursor: Option<u64>,
    /// Keep the cursor here. Once the file has one, it is used in place of --cursor and --since
    #[arg(long, value_name = "FILE")]
    cursor_file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Page {
    entries: Vec<Value>,
    cursor: u64,
    more: bool,
}

pub async fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let mut saved = args.cursor_file.as_deref().map(load).transpose()?.flatten();
    let (mut after, mut since) = if saved.is_some() { (saved, None) } else { (args.cursor, args.since) };
    let mut out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    loop {
        // The cursor stands for `since` from the first page on: "2h" would slide past entries not yet read.
        let query = Request::Journal(Query {
            after: after.map(i64::try_from).transpose()?,
            since: since.take().map(Into::into),
            id: args.id.clone(),
            limit: Some(PAGE),
        });
        let answer = if args.follow { ask_patiently(master, query).await } else { master.ask(query).await };
        let page: Page = serde_json::from_value(answer?)?;

        let lines: String = page.entries.iter().map(if args.json { json_line } else { line }).collect();
        match out.write_all(lines.as_bytes()) {
            // The reader has gone, so the cursor stays before what it may have missed.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(ExitCode::SUCCESS),
            written => written.context("cannot write the journal")?,
        }
        after = Some(page.cursor);
        if let Some(path) = args.cursor_file.as_deref().filter(|_| saved != after) {
            if out.metadata()?.is_file() {
                out.sync_data().context("cannot write the journal")?;
            }
            save(path, page.cursor)
                .with_context(|| format!("cannot save the cursor in {}", path.display()))?;
            saved = after;
        }
        match (page.more, args.follow) {
            (true, _) => {}
            (false, true) => tokio::time::sleep(POLL).await,
            (false, false) => return Ok(ExitCode::SUCCESS),
        }
    }
}

/// Waits out an engine that is away. What a running engine refuses is an error, since waiting would not help.
async fn ask_patiently(master: &Master, query: Request) -> anyhow::Result<Value> {
    let is_up = async || master.ask(Request::Status {}).await.is_ok();
    let mut was_up = false;
    loop {
        let error = match master.ask(query.clone()).await {
            Ok(page) => return Ok(page),
            Err(error) => error,
        };
        match (was_up, is_up().await) {
            (true, true) => return Err(error),
            (false, true) => {}
            (_, false) => {
                eprintln!("halosphere: waiting for the engine: {error:#}");
                while !is_up().await {
                    tokio::time::sleep(POLL).await;
                }
            }
        }
        was_up = true;
    }
}

fn json_line(entry: &Value) -> String {
    printable_json(&entry.to_string()) + "\n"
}

fn line(entry: &Value) -> String {
    let [time, id, path] = ["time", "id", "path"].map(|key| plain(&entry[key]));
    let mut line = format!("{time}  {id}  {path}: {} -> {}", entry["old"], entry["new"]);
    for (key, words) in [("changed_by", "by"), ("user", "for Salt user"), ("jid", "in job")] {
        if !entry[key].is_null() {
            line += &format!("  {words} {}", plain(&entry[key]));
        }
    }
    if entry["mend"] == true {
        line += "  (a mend)";
    }
    if entry["while_down"] == true {
        line += "  (while the engine was down)";
    }
    printable(&line) + "\n"
}

/// Nothing if the file is missing or empty.
fn load(path: &Path) -> anyhow::Result<Option<u64>> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read the cursor in {}", path.display()))?,
    };
    let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty());
    text.map(str::parse).transpose().with_context(|| {
        format!(
            "{} does not hold a cursor; put a whole number in it, or remove it to start over",
            path.display()
        )
    })
}

/// Replaces the file whole, so that a crash leaves the old cursor or the new one.
fn save(path: &Path, cursor: u64) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    writeln!(draft, "{cursor}")?;
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(())
}
