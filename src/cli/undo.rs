//! `halosphere undo`.

use std::fmt::Write;
use std::io::IsTerminal;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::master::Master;
use super::output::{Format, plain};
use crate::engine::Request;
use crate::undo::{self, Report, Status};

#[derive(clap::Args)]
#[command(
    after_help = "Exit code: 0 if all is back, 1 if something was skipped, failed or declined, 2 on an error."
)]
pub struct Args {
    /// The job or mend, as `halosphere journal` shows it
    jid: String,
    /// Only the objects whose id this matches
    #[arg(long, value_name = "GLOB")]
    id: Option<String>,
    /// Only show what would be put back
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Also make a change that could cut vCenter off or lose data
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(
    master: &Master,
    Args { jid, id, dry_run, yes, force, format }: Args,
) -> anyhow::Result<ExitCode> {
    let request = undo::Request { jid, id, dry_run, force, user: super::mending::user() };
    let ask = async |dry_run| -> anyhow::Result<Report> {
        Ok(serde_json::from_value(
            master.ask(Request::Undo(undo::Request { dry_run, ..request.clone() })).await?,
        )?)
    };
    let mut report = ask(dry_run || !yes).await?;
    if !dry_run && !yes && report.changes.iter().any(|step| step.status == Status::WouldUndo) {
        eprint!("{}Put these back? [y/N] ", text(&report));
        let mut answer = String::new();
        let is_answered = std::io::stdin().read_line(&mut answer)? > 0;
        anyhow::ensure!(
            is_answered || std::io::stdin().is_terminal(),
            "nobody answered, so nothing was written; add --yes"
        );
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            eprintln!("Nothing was written");
            return Ok(ExitCode::FAILURE);
        }
        report = ask(false).await?;
    }
    format.print(&json!(report), |_| text(&report))?;
    Ok(ExitCode::from(u8::from(!report.is_whole())))
}

fn text(report: &Report) -> String {
    let safe = |text: &str| plain(&text.into());
    let word = |value: &Value| if value.is_null() { "unset".into() } else { safe(&value.to_string()) };
    let mut text = String::new();
    for step in &report.changes {
        let status = match step.status {
            Status::Undone => "undone".into(),
            Status::WouldUndo => format!("to undo ({})", step.risk),
            Status::NothingToDo => "nothing to do".into(),
            Status::Skipped => "skipped".into(),
            Status::Failed => "failed".into(),
        };
        let values = if step.old == step.new {
            String::new()
        } else {
            format!(": {} -> {}", word(&step.old), word(&step.new))
        };
        let reason = step.reason.as_ref().map(|reason| format!(": {}", safe(reason))).unwrap_or_default();
        let _ = writeln!(text, "{}  {}{values}  {status}{reason}", safe(&step.id), safe(&step.path));
    }
    let verb = if report.jid.is_some() { "is" } else { "would be" };
    for waived in &report.waivers {
        let _ = writeln!(
            text,
            "{}  the state '{}' {verb} waived for 24 hours",
            safe(&waived.id),
            safe(&waived.state_id)
        );
    }
    match &report.jid {
        Some(jid) => text + &format!("This undo is job {jid}\n"),
        None if text.is_empty() => format!("Job {} changed nothing\n", safe(&report.undoes)),
        None => text,
    }
}
