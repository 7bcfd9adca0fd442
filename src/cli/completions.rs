//! `halosphere completions`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut program: clap::Command) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "halosphere", &mut script);
    super::output::print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
