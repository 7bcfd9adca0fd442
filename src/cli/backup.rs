//! `halosphere backup` and `halosphere restore`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::master::Master;
use super::output::plain;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    file: PathBuf,
    #[command(flatten)]
    offline: super::doctor::Args,
}

pub fn backup(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    run(master, args, "backup", |done| {
        format!("Saved {} objects to {}\n", done["objects"], plain(&done["file"]))
    })
}

pub fn restore(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    run(master, args, "restore", |done| {
        let restored = format!("Restored {} objects to {}\n", done["objects"], plain(&done["store"]));
        let replaced = match &done["replaced"] {
            Value::Null => String::new(),
            kept => format!("The store that was there is now {}\n", plain(kept)),
        };
        format!("{restored}{replaced}Mending will start paused, until `halosphere resume`\n")
    })
}

fn run(master: &Master, args: Args, op: &str, text: fn(&Value) -> String) -> anyhow::Result<ExitCode> {
    let file = serde_json::to_value(&args.file)?;
    args.offline.format.print(&args.offline.salt(master)?.ask(op, json!({"file": file}))?, text)?;
    Ok(ExitCode::SUCCESS)
}
