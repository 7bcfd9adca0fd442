//! `halosphere purge`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::master::Master;
use super::output::plain;
use crate::input::items;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// List what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Remove the store too, with the audit trail that it holds
    #[arg(long)]
    store: bool,
    #[command(flatten)]
    offline: super::doctor::Args,
}

pub fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let request = json!({"dry_run": args.dry_run, "store": args.store});
    args.offline.format.print(&args.offline.salt(master)?.ask("purge", request)?, text)?;
    Ok(ExitCode::SUCCESS)
}

fn text(removed: &Value) -> String {
    let verb = if removed["dry_run"] == true { "Would remove" } else { "Removed" };
    let mut text = String::new();
    for (list, what) in [("keys", "the key of "), ("cache", "the cached data of "), ("files", "")] {
        text.extend(items(&removed[list]).iter().map(|name| format!("{verb} {what}{}\n", plain(name))));
    }
    if text.is_empty() {
        text.push_str("Nothing to remove\n");
    }
    if !removed["store_kept"].is_null() {
        text += &format!(
            "{} holds the audit trail and stays; --store removes it\n",
            plain(&removed["store_kept"])
        );
    }
    text
}
