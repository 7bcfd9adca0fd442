//! `halosphere diff`.

use std::process::ExitCode;

use serde_json::Value;

use super::master::Master;
use super::output::{Format, plain};
use crate::engine::Request;
use crate::input::items;

#[derive(clap::Args)]
#[command(after_help = "Exits 0 if they are the same, 1 if they differ, 2 on error or if that is unknown.")]
pub struct Args {
    /// An object's id, as `halosphere inventory` shows it
    a: String,
    /// The id of another object of the same kind
    b: String,
    /// Also compare what is each object's own, such as names, addresses and paths
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

/// Exits as `diff` does. Two objects are never called the same while a part of them could not be read.
pub async fn run(master: &Master, Args { a, b, all, format }: Args) -> anyhow::Result<ExitCode> {
    let found = master.ask(Request::Diff { a, b, all }).await?;
    format.print(&found, listing)?;
    let (differences, unread) = (items(&found["differences"]), items(&found["unread"]));
    unread.iter().for_each(|reason| eprintln!("halosphere: not compared: {}", plain(reason)));
    Ok(ExitCode::from(match (differences, unread) {
        ([], []) => 0,
        ([], _) => 2,
        _ => 1,
    }))
}

fn listing(found: &Value) -> String {
    let (a, b) = (plain(&found["a"]), plain(&found["b"]));
    let width = a.len().max(b.len());
    let word =
        |value: &Value| if value.is_null() { "unset".into() } else { plain(&value.to_string().into()) };
    let entry = |row: &Value| {
        format!(
            "{}\n  {a:<width$}  {}\n  {b:<width$}  {}\n",
            plain(&row["setting"]),
            word(&row["a"]),
            word(&row["b"])
        )
    };
    items(&found["differences"]).iter().map(entry).collect()
}
