//! `halosphere capture`.

use std::process::ExitCode;

use super::master::Master;
use super::output::{Format, plain};
use crate::engine::Request;
use crate::input::items;

#[derive(clap::Args)]
pub struct Args {
    /// The object's id, as `halosphere inventory` shows it
    id: String,
    /// Also write the options that are at their defaults
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(master: &Master, Args { id, all, format }: Args) -> anyhow::Result<ExitCode> {
    let captured = master.ask(Request::Capture { id, all }).await?;
    format.print(&captured, |captured| captured["sls"].as_str().unwrap_or_default().into())?;
    items(&captured["unread"]).iter().for_each(|reason| eprintln!("halosphere: left out: {}", plain(reason)));
    Ok(ExitCode::SUCCESS)
}
