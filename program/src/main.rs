//! The `halosphere` program: the product's commands, and the simulator's.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

// The system's allocator keeps what one thread has freed from the others, so memory would stay at its peak.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Makes every vSphere object a Salt target.
#[derive(Parser)]
#[command(name = "halosphere", version)]
struct Program {
    /// The Salt master's configuration folder
    #[arg(short, long, global = true, env = "SALT_CONFIG_DIR", default_value = "/etc/salt")]
    config_dir: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Product(halosphere::cli::Command),
    /// Serve a simulated vCenter
    Simulate(simulator::cli::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let Program { config_dir, command } = Program::parse();
    let outcome = match command {
        Command::Product(command) => halosphere::cli::run(command, config_dir, Program::command).await,
        Command::Simulate(args) => simulator::cli::run(args).await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("halosphere: {error:#}");
        ExitCode::from(2)
    })
}
