//! A Salt master engine that makes every vSphere object a Salt target.
//!
//! `docs/architecture.md` describes how the modules fit together.

pub mod bulk;
pub mod capture;
pub mod changes;
pub mod cli;
pub mod config;
pub mod dates;
pub mod doctor;
pub mod drift;
pub mod engine;
pub mod fleet;
pub mod input;
pub mod inventory;
pub mod jobs;
pub mod journal;
pub mod kind;
pub mod lowstate;
pub mod mend;
pub mod outbox;
pub mod plan;
pub mod query;
pub mod report;
pub mod resources;
pub mod retry;
pub mod salt;
pub mod settings;
pub mod shared;
pub mod states;
pub mod store;
pub mod undo;
pub mod vsphere;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

/// An outside test file, from the folder beside the project. Without it, the test says that it skips.
#[cfg(test)]
fn shared_file(path: &str) -> Option<std::path::PathBuf> {
    use std::io::Write;
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    // Not `eprintln!`, whose output a passing test hides.
    let skipped = || drop(writeln!(std::io::stderr(), "skipped: needs ../shared/{path}"));
    file.exists().then_some(file).ok_or_else(skipped).ok()
}
