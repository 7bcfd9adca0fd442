//! What the supervisor tells the engine about the master.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::salt::bus;

#[derive(Deserialize)]
pub struct Master {
    pub id: String,
    pub version: String,
    pub run_dir: PathBuf,
    pub pki_dir: PathBuf,
    /// Beside the minions' keys, and shared with any master that shares those.
    pub marker_dir: PathBuf,
    pub log_level: String,
    pub max_event_size: usize,
    pub nodegroups: Map<String, Value>,
    pub file_roots: Vec<PathBuf>,
    #[serde(default)]
    pub pillar_roots: Vec<PathBuf>,
    pub compilers: usize,
    pub failhard: bool,
    #[serde(default)]
    pub state_events: bool,
    /// Whether the master's `reactor` lists the rule that mends.
    #[serde(default)]
    pub remediates: bool,
    pub bus: bus::Address,
}

impl Master {
    /// Salt adds `_master` to the `id` of a master's configuration, so either spelling names it.
    pub fn is_called(&self, name: &str) -> bool {
        self.id.trim_end_matches("_master").eq_ignore_ascii_case(name.trim().trim_end_matches("_master"))
    }

    /// The major release, such as 3008.
    pub fn line(&self) -> u16 {
        self.version
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .and_then(|line| line.parse().ok())
            .unwrap_or(3008)
    }
}
