//! Asks the masters below a top master. Publishing a job takes Salt, so Python gathers their answers.

use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use anyhow::Context;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::master::Master;
use super::output::print;
use crate::engine::Request;
use crate::fleet::View;

/// Nothing is imported from the working folder, which may well hold a `salt` of its own.
const START: &str = "import sys; sys.path[:] = filter(None, sys.path); \
                     from saltext.halosphere.fleet.gather import main; main()";

#[derive(clap::Args, Default)]
pub struct Scope {
    /// On a top master, leave out the masters below it
    #[arg(long)]
    local: bool,
    /// On a top master, how long to wait for a lower master [default: `timeout` plus `syndic_wait`]
    #[arg(long, value_name = "SECONDS", conflicts_with = "local", value_parser = clap::value_parser!(u32).range(1..=3600))]
    wait: Option<u32>,
    #[arg(skip)]
    python: Option<PathBuf>,
}

impl Scope {
    /// Whether this master's own engine gives the whole answer.
    pub fn is_local(&self, master: &Master) -> anyhow::Result<bool> {
        Ok(self.local || !master.is_top()?)
    }

    pub async fn ask(&self, master: &Master, mut request: Request) -> anyhow::Result<Value> {
        if self.is_local(master)? {
            return master.ask(request).await;
        }
        // Each master gives its part, and only the one at the very top can tell what none of them has.
        let is_part = match &mut request {
            Request::Find(question) => std::mem::replace(&mut question.partial, true),
            Request::Query(question) => std::mem::replace(&mut question.partial, true),
            _ => false,
        };
        let merge: fn(View) -> anyhow::Result<Value> = match request {
            Request::Find(_) if is_part => View::find,
            Request::Find(_) => whole_find,
            Request::Query(_) if is_part => |view| Ok(json!(view.query()?)),
            Request::Query(_) => |view| Ok(json!(view.query()?.into_table()?)),
            Request::Report { .. } => View::report,
            Request::Status {} => View::status,
            _ => anyhow::bail!("only find, query, report and status cover the masters below"),
        };
        merge(self.gather(master, &request).await?)
    }

    async fn gather(&self, master: &Master, request: &Request) -> anyhow::Result<View> {
        let python = self.python.clone().map_or_else(super::demo::python, Ok)?;
        let mut child = tokio::process::Command::new(&python)
            .args(["-c", START])
            .arg(&master.config_dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}, the Python that should have Salt", python.display()))?;
        if let Some(mut input) = child.stdin.take() {
            // If it has failed already, its own message says why.
            let _ =
                input.write_all(json!({"request": request, "wait": self.wait}).to_string().as_bytes()).await;
        }
        let output = child.wait_with_output().await?;
        let errors = String::from_utf8_lossy(&output.stderr);
        anyhow::ensure!(
            output.status.success(),
            "cannot ask the masters below: {}",
            errors.lines().last().unwrap_or_default()
        );
        serde_json::from_slice(&output.stdout)
            .context("cannot read a lower master's answer; give every master the same release")
    }
}

fn whole_find(view: View) -> anyhow::Result<Value> {
    let answer = view.find()?;
    if let Some(unmatched) = answer.get("unmatched") {
        crate::query::refuse_unmatched(&serde_json::from_value(unmatched.clone())?)?;
    }
    Ok(answer)
}

#[derive(clap::Args)]
pub struct AskArgs {
    /// The Python that has Salt
    #[arg(long)]
    python: Option<PathBuf>,
}

pub async fn run(master: &Master, args: AskArgs) -> anyhow::Result<ExitCode> {
    let request = Request::parse(serde_json::from_reader(std::io::stdin().lock())?)?;
    let answer = Scope { python: args.python, ..Scope::default() }.ask(master, request).await?;
    print(&answer.to_string()).map(|()| ExitCode::SUCCESS)
}
