//! `halosphere doctor`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::{Value, json};

use super::master::Master;
use super::output::{Format, plain};
use super::table::columns;
use crate::doctor::{self, deep, offline::Salt};
use crate::input::items;

#[derive(clap::Args)]
#[command(after_help = "Exits 0 with no problem, 1 with any, 2 on error.")]
pub struct Checks {
    /// Also read every kind of setting on one object of each kind and version. Nothing is written
    #[arg(long)]
    deep: bool,
    /// As --deep, and keep the outcome for a bug report, with no name, address or value
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    offline: Args,
}

/// What every command takes that works with no engine.
#[derive(clap::Args)]
pub struct Args {
    /// Take the engine's block from this file, in place of the master's config
    #[arg(long, value_name = "FILE")]
    options: Option<PathBuf>,
    /// The Python that has Salt, if it is not the one beside this program
    #[arg(long, env = "SALT_PYTHON", hide = true)]
    python: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

impl Args {
    pub fn salt(&self, master: &Master) -> anyhow::Result<Salt> {
        let python = self.python.clone().map_or_else(super::demo::python, Ok);
        Ok(Salt {
            python: python.context("cannot tell where this program is installed")?,
            config_dir: master.config_dir.clone(),
            options_file: self.options.clone(),
        })
    }
}

pub async fn run(master: &Master, checks: Checks) -> anyhow::Result<ExitCode> {
    let report = doctor::examine(&checks.offline.salt(master)?, checks.deep || checks.save.is_some()).await?;
    checks.offline.format.print(&json!(report), text)?;
    if let Some(file) = &checks.save {
        let name = file.display();
        anyhow::ensure!(!report.reads.is_empty(), "nothing was read, so {name} was not written");
        std::fs::write(file, format!("{:#}\n", deep::saved(&report.reads)))
            .with_context(|| format!("cannot write {name}"))?;
        eprintln!("halosphere: saved {name}");
    }
    Ok(ExitCode::from(u8::from(report.problems > 0)))
}

fn text(report: &Value) -> String {
    let mut text = String::new();
    if report["running"] == false && !items(&report["ids"]).is_empty() {
        text.push_str("These ids would appear:\n");
        text.extend(items(&report["ids"]).iter().map(|id| format!("  {}\n", plain(id))));
    }
    text += &reads(super::find::items(&report["reads"]));
    for finding in items(&report["findings"]) {
        let lines = finding["message"].as_str().unwrap_or_default().lines();
        let message = lines.map(|line| plain(&line.into())).collect::<Vec<_>>().join("\n        ");
        let _ = writeln!(text, "{:<8}{}: {message}", plain(&finding["level"]), plain(&finding["check"]));
    }
    let _ = writeln!(text, "Problems: {}", report["problems"]);
    text
}

/// A table for each object that was read.
fn reads(reads: &[Value]) -> String {
    let about = |read: &Value| ["vcenter", "kind", "object", "version"].map(|key| plain(&read[key]));
    let table = |reads: &[Value]| {
        let [vcenter, kind, object, version] = about(&reads[0]);
        let version = if version.is_empty() { "version not known".into() } else { version };
        let line = |read: &Value| {
            let outcome = plain(&read["outcome"]).replace('_', " ");
            vec![format!("  {}", plain(&read["resource"])), outcome, plain(&read["detail"])]
        };
        format!("{vcenter}: {kind} {object} ({version})\n{}\n", columns(reads.iter().map(line)))
    };
    reads.chunk_by(|a, b| about(a) == about(b)).map(table).collect()
}
