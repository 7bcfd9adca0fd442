//! The command line.

mod backup;
mod capture;
mod completions;
mod demo;
mod diff;
mod doctor;
mod find;
mod fleet;
mod index;
mod init;
mod journal;
mod master;
mod mending;
mod output;
mod plan;
mod purge;
mod query;
mod report;
mod salt;
mod status;
mod table;
mod undo;

use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the product on a private master, minion and simulated vCenter
    Demo(demo::Args),
    /// Write the STIG baseline, the health audits or the reactor rules into a folder
    Init(init::Args),
    /// Show the engine's health
    Status(status::Args),
    /// Show the tree of objects with their compliance
    Inventory(output::Format),
    /// List the minions and objects that have a state, drift or setting
    Find(find::Args),
    /// Run salt on the minions and objects that have a state, drift or setting
    Salt(salt::Args),
    /// Show settings and grains, one row for each object
    Query(query::Args),
    /// Inspect and refresh the index of who has which state
    Index(index::Args),
    /// Write the SLS that describes an object
    Capture(capture::Args),
    /// Compare the settings of two objects of one kind
    Diff(diff::Args),
    /// Show what would change if other state and pillar files were the master's
    Plan(plan::Args),
    /// Report on compliance, now or in the past
    Report(report::Args),
    /// Show what changed, when and by whom
    Journal(journal::Args),
    #[command(flatten)]
    Mending(mending::Command),
    /// Put back what a job or a mend wrote
    Undo(undo::Args),
    /// Check the set-up, with the engine running or not yet enabled
    Doctor(doctor::Checks),
    /// Remove every key and cache entry that the engine registered
    Purge(purge::Args),
    /// Copy the store, with its ids and history, to a new file
    Backup(backup::Args),
    /// Replace the store of a stopped or idle engine with a backup
    Restore(backup::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the reference of states and functions, as Markdown
    Reference,
    /// The process that the Salt master starts
    #[command(hide = true)]
    Engine,
    /// For the runners: a request on standard input, answered for every master below this one
    #[command(hide = true)]
    Ask(fleet::AskArgs),
}

/// `program` describes the whole command line, for the shells' completion scripts.
pub async fn run(
    command: Command,
    config_dir: PathBuf,
    program: fn() -> clap::Command,
) -> anyhow::Result<ExitCode> {
    let master = master::Master { config_dir };
    match command {
        Command::Init(args) => init::run(args),
        Command::Status(args) => status::status(&master, args).await,
        Command::Inventory(format) => status::inventory(&master, format).await,
        Command::Find(args) => find::run(&master, args).await,
        Command::Salt(args) => salt::run(&master, args),
        Command::Query(args) => query::run(&master, args).await,
        Command::Index(args) => index::run(&master, args).await,
        Command::Capture(args) => capture::run(&master, args).await,
        Command::Diff(args) => diff::run(&master, args).await,
        Command::Plan(args) => plan::run(&master, args).await,
        Command::Report(args) => report::run(&master, args).await,
        Command::Journal(args) => journal::run(&master, args).await,
        Command::Undo(args) => undo::run(&master, args).await,
        Command::Mending(command) => mending::run(&master, command).await,
        Command::Reference => output::print(&crate::jobs::reference::page()).map(|()| ExitCode::SUCCESS),
        Command::Doctor(args) => doctor::run(&master, args).await,
        Command::Purge(args) => purge::run(&master, args),
        Command::Backup(args) => backup::backup(&master, args),
        Command::Restore(args) => backup::restore(&master, args),
        Command::Completions(args) => completions::run(args, program()),
        Command::Engine => crate::engine::run().await,
        Command::Ask(args) => fleet::run(&master, args).await,
        Command::Demo(args) => demo::run(args),
    }
}
