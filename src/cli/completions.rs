//! `halosphere completions`.

use std::process::ExitCode;

use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "halosphere", &mut script);
    super::output::print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
