//! The commands that steer automatic mending.

use std::process::ExitCode;

use serde_json::Value;

use super::master::Master;
use super::output::Format;
use crate::engine::Request;
use crate::mend::Order;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stop all automatic mending
    Pause {
        /// Why, for whoever finds mending paused
        #[arg(long)]
        reason: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Restart automatic mending, and close the breaker
    Resume(Format),
}

pub async fn run(master: &Master, command: Command) -> anyhow::Result<ExitCode> {
    let (order, format) = match command {
        Command::Pause { reason, format } => (Order::Pause { reason }, format),
        Command::Resume(format) => (Order::Resume {}, format),
    };
    format.print(&master.ask(Request::Mending(order)).await?, summary)?;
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
