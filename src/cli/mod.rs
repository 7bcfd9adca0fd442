//! The command line.

mod demo;
mod simulate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Makes every vSphere object a Salt target.
#[derive(Parser)]
#[command(name = "halosphere", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the product on a private master, minion and simulated vCenter
    Demo(demo::Args),
    /// Serve a simulated vCenter
    Simulate(simulate::Args),
}

/// Runs the command that the process was started with.
#[tokio::main]
pub async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Demo(args) => demo::run(args),
        Command::Simulate(args) => simulate::run(args).await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("halosphere: {error:#}");
        ExitCode::from(2)
    })
}
