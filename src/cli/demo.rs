//! `halosphere demo`. The demo drives Salt, so it is written in Python, and this hands over to it.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Exit after the tour, instead of staying up
    #[arg(long)]
    once: bool,
}

/// Replaces this process, so it returns only on failure.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let python = python().context("cannot tell where this program is installed")?;
    let error = Command::new(&python)
        .args(["-m", "saltext.halosphere.demo"])
        .args(args.once.then_some("--once"))
        .exec();
    Err(error).with_context(|| format!("cannot run {}; the demo needs Python and Salt", python.display()))
}

/// The Python that the wheel was installed into: a virtual environment's, a onedir Salt's, or the one on `PATH`.
pub(super) fn python() -> std::io::Result<PathBuf> {
    let program = std::env::current_exe()?;
    let nearby = ["python3", "../../bin/python3"].map(|path| program.with_file_name(path));
    Ok(nearby.into_iter().find(|path| path.is_file()).unwrap_or_else(|| "python3".into()))
}
