//! `halosphere pause` and `halosphere resume`.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::master::Master;
use super::output::Format;

#[derive(clap::Args)]
pub struct Args {
    /// Why, for whoever finds mending paused
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn pause(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    args.format.print(&master.ask("pause", json!({"reason": args.reason})).await?, summary)?;
    Ok(ExitCode::SUCCESS)
}

pub async fn resume(master: &Master, format: Format) -> anyhow::Result<ExitCode> {
    format.print(&master.ask("resume", json!({})).await?, summary)?;
    Ok(ExitCode::SUCCESS)
}

fn summary(mending: &Value) -> String {
    let state = match (mending["paused"] == true, mending["breaker_open"] == true) {
        (true, true) => "paused, and the breaker is open, until `halosphere resume`",
        (true, false) => "paused until `halosphere resume`",
        (false, true) => "stopped by the breaker until `halosphere resume`",
        (false, false) => "on",
    };
    format!("Mending is {state}. Objects held: {}\n", mending["held"])
}
