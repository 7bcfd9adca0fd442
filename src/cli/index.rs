//! `halosphere index`: what the lowstate index holds, and how fresh it is.

use std::fmt::Write;
use std::process::ExitCode;
use std::time::Duration;

use comfy_table::Table;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::find::{Source, items};
use super::master::Master;
use super::output::{Format, plain};
use crate::engine::Request;
use crate::lowstate::Field;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// List every minion, with its status and age
    #[arg(long)]
    minions: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the SLS, ids, functions and names that a minion has
    Show { id: String },
    /// Count the minions that have each SLS, id, function or name
    Counts {
        #[arg(value_enum, ignore_case = true, default_value = "sls")]
        field: Field,
        /// Which states count
        #[arg(long, value_enum, default_value_t)]
        source: Source,
    },
    /// Read minions' states again, and exit 1 if any could not be read
    Refresh {
        /// The minions to read [default: the stale and the missing]
        ids: Vec<String>,
        /// Read every minion
        #[arg(long, conflicts_with = "ids")]
        all: bool,
        /// Return once they are queued
        #[arg(long)]
        no_wait: bool,
    },
}

pub async fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let format = Format { json: args.json };
    match args.command {
        None => format.print(&master.ask(Request::Index { minions: args.minions }).await?, coverage)?,
        Some(Command::Show { id }) => format.print(&master.ask(Request::IndexShow { id }).await?, entry)?,
        Some(Command::Counts { field, source }) => {
            format.print(&master.ask(Request::IndexCounts { field, source: Some(source) }).await?, counts)?
        }
        Some(Command::Refresh { ids, all, no_wait }) => {
            let which = (!ids.is_empty()).then(|| ids.iter().cloned().collect());
            let queued = master.ask(Request::IndexRefresh { ids: which, all }).await?;
            if !no_wait {
                return follow(master, queued["queued"].as_u64().unwrap_or(0), &ids, format).await;
            }
            format.print(&queued, |queued| format!("{} queued\n", queued["queued"]))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Waits for a refresh to end, and lists those of `ids` (of all, if it is empty) that could not be read.
async fn follow(master: &Master, queued: u64, ids: &[String], format: Format) -> anyhow::Result<ExitCode> {
    let style = ProgressStyle::with_template("Refreshing {wide_bar} {pos}/{len} minions, {eta} left")?;
    let bar = ProgressBar::new(queued).with_style(style);
    while let Some(left @ 1..) = master.ask(Request::Index { minions: false }).await?["refreshing"].as_u64() {
        bar.set_position(queued.saturating_sub(left));
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    bar.finish_and_clear();
    let mut index = master.ask(Request::Index { minions: true }).await?;
    let asked = |row: &Value| ids.is_empty() || ids.iter().any(|id| row["id"] == *id);
    let failed = items(&index["minions"])
        .iter()
        .filter(|row| (row["status"] != "current" || row["last_try_failed"] == true) && asked(row));
    index["minions"] = failed.cloned().collect();
    format.print(&index, coverage)?;
    Ok(ExitCode::from(u8::from(!items(&index["minions"]).is_empty())))
}

fn coverage(index: &Value) -> String {
    let mut text = format!(
        "Minions:  {} accepted: {} current, {} stale, {} missing\nOldest:   {}\nBackfill: {}, {} queued by hand\n",
        index["accepted"],
        index["current"],
        index["stale"],
        index["missing"],
        age(&index["oldest_seconds"]),
        if index["backfill"] == true { "on" } else { "off" },
        index["refreshing"],
    );
    let rows = items(&index["minions"]);
    if !rows.is_empty() {
        let cells =
            |row: &Value| [plain(&row["id"]), plain(&row["status"]), age(&row["age_seconds"]), reason(row)];
        text += &format!("\n{}", table(["MINION", "STATUS", "AGE", "REASON"], rows.iter().map(cells)));
    }
    text
}

fn reason(row: &Value) -> String {
    let failed = (row["last_try_failed"] == true).then(|| "the last try to read it failed".into());
    let parts: Vec<String> =
        row["reason"].as_str().map(|_| plain(&row["reason"])).into_iter().chain(failed).collect();
    parts.join("; ")
}

fn entry(entry: &Value) -> String {
    let mut text = format!("{} is {}", plain(&entry["id"]), plain(&entry["status"]));
    for (key, lead) in [("updated", ", last read"), ("reason", ":")] {
        if !entry[key].is_null() {
            let _ = write!(text, "{lead} {}", plain(&entry[key]));
        }
    }
    text.push('\n');
    for (part, suffix) in [(entry, ""), (&entry["manual"], " applied by hand")] {
        for (key, title) in [("sls", "SLS"), ("ids", "IDs"), ("functions", "Functions"), ("names", "Names")] {
            let lines: String = items(&part[key]).iter().map(|term| format!("  {}\n", plain(term))).collect();
            if !lines.is_empty() {
                let _ = write!(text, "{title}{suffix}:\n{lines}");
            }
        }
    }
    text
}

fn counts(counts: &Value) -> String {
    let mut rows: Vec<_> = counts.as_object().into_iter().flatten().collect();
    rows.sort_by_key(|(text, count)| (std::cmp::Reverse(count.as_u64()), *text));
    rows.iter().map(|(text, count)| format!("{:>7}  {}\n", plain(count), plain(&json!(text)))).collect()
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

fn age(seconds: &Value) -> String {
    seconds
        .as_u64()
        .map_or("-".into(), |seconds| indicatif::HumanDuration(Duration::from_secs(seconds)).to_string())
}
