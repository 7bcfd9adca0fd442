//! `halosphere plan`.

mod page;

use std::convert::Infallible;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;

use super::master::Master;
use super::output;
use crate::engine::Request;
use crate::plan::{self, Plan, Progress};

/// How often progress is shown on a terminal, and in a log.
const REDRAW: Duration = Duration::from_millis(250);
const LOG_LINE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "Exits 0 with no difference, 1 with any, 2 on error or if that is unknown.")]
#[command(group(clap::ArgGroup::new("candidate").required(true).multiple(true)))]
pub struct Args {
    /// A folder of states, in place of the master's
    #[arg(long, value_name = "DIR", group = "candidate")]
    states: Option<PathBuf>,
    /// A folder of pillar, in place of the master's
    #[arg(long, value_name = "DIR", group = "candidate")]
    pillar: Option<PathBuf>,
    /// A branch, tag or commit of the master's roots, gitfs or git_pillar
    #[arg(long, value_name = "REF", group = "candidate", conflicts_with_all = ["states", "pillar"])]
    git: Option<String>,
    /// The environment that the states are for, if not the engine's or base
    #[arg(long, value_name = "ENV")]
    saltenv: Option<String>,
    /// The environment that the pillar is for, if not the engine's or base
    #[arg(long, value_name = "ENV")]
    pillarenv: Option<String>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// For a comment on a pull request
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub async fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let name = format!("{}-{}", std::process::id(), crate::store::now());
    let request = plan::Request {
        states: args.states.map(absolute).transpose()?,
        pillar: args.pillar.map(absolute).transpose()?,
        git: args.git,
        saltenv: args.saltenv,
        pillarenv: args.pillarenv,
        name: Some(name.clone()),
    };
    let answer = tokio::select! {
        answer = master.ask(Request::Plan(request)) => answer,
        never = show_progress(master, name) => match never {},
    };
    if std::io::stderr().is_terminal() {
        eprint!("\r\x1b[K");
    }
    let answer = answer?;
    let plan: Plan = serde::Deserialize::deserialize(&answer)?;
    output::print(&match if args.json { Format::Json } else { args.format } {
        Format::Text => page::text(&plan),
        Format::Markdown => page::markdown(&plan),
        Format::Json => format!("{answer:#}\n"),
    })?;
    Ok(ExitCode::from(plan.exit_code()))
}

/// The engine runs in another folder than this command.
fn absolute(folder: PathBuf) -> anyhow::Result<String> {
    let path = std::path::absolute(&folder).context("cannot tell which folder is meant")?;
    Ok(path.to_str().with_context(|| format!("the name of {} is not UTF-8", path.display()))?.into())
}

async fn show_progress(master: &Master, name: String) -> Infallible {
    let is_terminal = std::io::stderr().is_terminal();
    loop {
        tokio::time::sleep(if is_terminal { REDRAW } else { LOG_LINE }).await;
        let answer = master.ask(Request::PlanProgress { name: name.clone() }).await.unwrap_or_default();
        if let Ok(Progress { done, total }) = serde_json::from_value(answer) {
            eprint!("Planned {done} of {total} objects{}", if is_terminal { '\r' } else { '\n' });
        }
    }
}
