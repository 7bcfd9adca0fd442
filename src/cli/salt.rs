//! `halosphere salt`. Salt's own command runs in the Python that has it, so that its flags, output and exit code
//! are Salt's, and the list of targets is not bound by the size of an argument.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Context;

use super::master::Master;

/// Nothing is imported from the working folder, which may well hold a `salt` of its own.
const START: &str = "import sys; sys.path[:] = filter(None, sys.path); \
                     from saltext.halosphere.salt_command import main; main()";

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// Replaces this process, so it returns only on failure.
pub fn run(master: &Master, args: Args) -> anyhow::Result<ExitCode> {
    let python = super::demo::python().context("cannot tell where this program is installed")?;
    let error = Command::new(&python)
        .args(["-c", START])
        .arg(std::env::current_exe()?)
        .arg("-c")
        .arg(&master.config_dir)
        .args(args.words)
        .exec();
    Err(error).with_context(|| format!("cannot run {}, the Python that should have Salt", python.display()))
}
