//! `halosphere query`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;

use super::fleet::Scope;
use super::master::Master;
use super::output::print;
use super::table::columns;
use crate::engine::Request;
use crate::query::{Question, Table};
use crate::report::text::{inert, printable, printable_json};

/// A longer cell, such as a login banner, would set the width of every row of a table.
const WIDEST: usize = 100;
/// The ids that are named for one reason. A vCenter that is down would give thousands.
const NAMED: usize = 20;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

#[derive(clap::Args)]
#[command(after_help = "Exits 0 with rows, 1 with none or when --strict cannot vouch, 2 on error.")]
pub struct Args {
    /// A setting's path or grains.NAME, which may be a glob: services.TSM-SSH.running, 'dns.*', grains.osbuild
    #[arg(required = true, value_name = "COLUMN")]
    columns: Vec<String>,
    /// A compound target, as for `find` [default: the kinds of object that have the columns]
    #[arg(short = 'C', long, value_name = "TARGET")]
    compound: Option<String>,
    /// What to write to standard output
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Exit 1 if a value is not known, or an object may be missing
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let question = Question { target: args.compound, columns: args.columns, partial: false };
    let table: Table = serde_json::from_value(args.scope.ask(master, Request::Query(question)).await?)
        .context("cannot read the engine's answer; restart the master after an upgrade")?;
    print(&match if args.json { Format::Json } else { args.format } {
        Format::Table => text(&table),
        Format::Csv => csv(&table)?,
        Format::Json => printable_json(&serde_json::to_string_pretty(&table.rows)?) + "\n",
    })?;
    let doubts = doubts(&table);
    doubts.iter().for_each(|line| eprintln!("halosphere: {}", printable(line)));
    if table.rows.is_empty() {
        eprintln!("halosphere: no object matches");
    }
    Ok(ExitCode::from(u8::from(table.rows.is_empty() || (args.strict && !doubts.is_empty()))))
}

fn doubts(table: &Table) -> Vec<String> {
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (id, reason) in &table.unvouched {
        by_reason.entry(reason).or_default().push(id);
    }
    let line = |(reason, ids): (&str, Vec<&str>)| {
        let (named, rest) = ids.split_at(ids.len().min(NAMED));
        let rest = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        format!("cannot vouch for {}{rest}: {reason}", named.join(", "))
    };
    let problems = table.problems.iter().map(|problem| format!("objects may be missing: {problem}"));
    problems.chain(by_reason.into_iter().map(line)).collect()
}

/// The headings, and then each row. `unset` stands for a setting that an object does not have.
fn lines<'a>(table: &'a Table, unset: &'a str) -> impl Iterator<Item = Vec<String>> + 'a {
    let headings = || ["id"].into_iter().chain(table.columns.iter().map(String::as_str));
    let rows = table.rows.iter().map(move |row| {
        headings().map(|key| row.get(key).filter(|it| !it.is_null()).map_or(unset.into(), cell)).collect()
    });
    [headings().map(String::from).collect()].into_iter().chain(rows)
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => crate::input::join(items.iter().map(cell)),
        other => other.to_string(),
    }
}

fn text(table: &Table) -> String {
    let cut = |text: String| match text.char_indices().nth(WIDEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    };
    columns(lines(table, "-").map(|line| line.into_iter().map(cut).collect()))
}

fn csv(table: &Table) -> anyhow::Result<String> {
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    lines(table, "").try_for_each(|line| writer.write_record(line.iter().map(|cell| inert(cell))))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}
