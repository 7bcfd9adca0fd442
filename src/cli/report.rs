//! `halosphere report`.

use std::process::ExitCode;

use super::fleet::Scope;
use super::master::Master;
use super::output;
use crate::engine::Request;
use crate::report::{By, Format, render};

#[derive(clap::Args)]
#[command(after_help = "Exit code: 0 clean, 1 drift or unknown, 2 error.")]
pub struct Args {
    /// What to write to standard output
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// What to arrange the report by
    #[arg(long, value_enum, ignore_case = true, default_value = "object")]
    by: By,
    /// Report on a past moment, such as 2026-03-31, 2026-03-31T12:00:00Z or 30d (ago)
    #[arg(long, value_name = "DATE")]
    as_of: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let answer = args.scope.ask(master, Request::Report { as_of: args.as_of.map(Into::into) }).await?;
    let report = render(&answer, if args.json { Format::Json } else { args.format }, args.by)?;
    output::print(&report.text)?;
    Ok(if report.clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
