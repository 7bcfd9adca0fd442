//! `halosphere doctor`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::{Value, json};

use super::master::Master;
use super::output::{Format, plain};
use crate::doctor::{self, offline::Salt};
use crate::input::items;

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

pub async fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let report = doctor::examine(&args.salt(master)?).await?;
    args.format.print(&json!(report), text)?;
    Ok(ExitCode::from(u8::from(report.problems > 0)))
}

fn text(report: &Value) -> String {
    let mut text = String::new();
    if report["running"] == false && !items(&report["ids"]).is_empty() {
        text.push_str("These ids would appear:\n");
        text.extend(items(&report["ids"]).iter().map(|id| format!("  {}\n", plain(id))));
    }
    for finding in items(&report["findings"]) {
        let lines = finding["message"].as_str().unwrap_or_default().lines();
        let message = lines.map(|line| plain(&line.into())).collect::<Vec<_>>().join("\n        ");
        let _ = writeln!(text, "{:<8}{}: {message}", plain(&finding["level"]), plain(&finding["check"]));
    }
    let _ = writeln!(text, "Problems: {}", report["problems"]);
    text
}
