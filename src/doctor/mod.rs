//! Checks a set-up, with the engine running or not yet enabled. It changes no key and nothing in vSphere.

mod conflicts;
pub mod deep;
mod filters;
mod master;
mod objects;
pub mod offline;
mod passwords;
mod privileges;
mod vcenter;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::{Config, Master};
use crate::engine::{Request, control};
use crate::inventory::preview;
use crate::kind::Kind;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    /// It works, but something is lost or may surprise.
    Note,
    Problem,
}

/// Takes a finding about one vCenter: its level, its check and its text.
trait Say: FnMut(Level, &'static str, String) {}

impl<T: FnMut(Level, &'static str, String)> Say for T {}

#[derive(Serialize)]
struct Finding {
    level: Level,
    check: &'static str,
    message: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub problems: usize,
    running: bool,
    findings: Vec<Finding>,
    /// The objects that would be targets.
    ids: Vec<String>,
    /// The real minions, which `'*'` reaches too.
    minions: Vec<String>,
    /// Those of the deep check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<deep::Read>,
}

impl Report {
    fn add(&mut self, level: Level, check: &'static str, message: impl Into<String>) {
        self.problems += usize::from(level == Level::Problem);
        self.findings.push(Finding { level, check, message: message.into() });
    }
}

#[derive(Deserialize)]
struct Survey {
    master: Master,
    options: Option<Map<String, Value>>,
    /// By sdb address.
    passwords: HashMap<String, String>,
    sdb_errors: HashMap<String, String>,
    minions: Vec<String>,
    foreign: HashSet<String>,
    setup: master::Setup,
}

pub async fn examine(salt: &offline::Salt, is_deep: bool) -> anyhow::Result<Report> {
    let survey: Survey = salt.ask("survey", Value::Null)?;
    let status = control::ask(&survey.master.run_dir, Request::Status {}).await;
    let silence =
        status.as_ref().err().filter(|error| error.is::<control::Silent>()).map(ToString::to_string);
    let status = status.unwrap_or_default();
    let mut report =
        Report { running: !status.is_null(), minions: survey.minions.clone(), ..Report::default() };
    let missing =
        "halosphere is not in the master's `engines`; add its block, or try one with --options FILE";
    let parsed = survey.options.as_ref().map(|options| Config::parse(options).map_err(|error| error.0));
    let config = match parsed.unwrap_or(Err(missing.into())) {
        Ok(config) => config,
        Err(error) => {
            report.add(Level::Problem, "config", error);
            return Ok(report);
        }
    };
    report.add(Level::Ok, "config", "the engine's options are valid");
    match report.running {
        false if silence.is_some() => report.add(Level::Problem, "engine", silence.unwrap_or_default()),
        true if status["active"] == false => {
            report.add(Level::Ok, "engine", "it is running, and stands idle")
        }
        true => report.add(Level::Ok, "engine", "it is running"),
        false => report.add(
            Level::Note,
            "engine",
            "it is not running; it starts when the master restarts with its block",
        ),
    }
    master::examine(&survey.setup, &survey.master, &config, &mut report);
    passwords::examine(&config, &mut report);
    let everything =
        survey.options.as_ref().filter(|_| is_deep).and_then(|options| Config::parse(options).ok());
    let everything = everything.map(|config| Config { kinds: Kind::ALL.into(), ..config });
    let (mut found, mut all_read) = (Vec::new(), !config.vcenters.is_empty());
    for entry in &config.vcenters {
        // The engine's refusal says nothing about a block that it has not seen.
        let known = if salt.options_file.is_none() { &status["vcenters"][&entry.name] } else { &Value::Null };
        let profiles =
            vcenter::examine(&config, everything.as_ref(), entry, &survey, known, &mut report).await;
        all_read &= !profiles.is_empty();
        found.extend(profiles.into_iter().map(|profile| (entry.name.clone(), profile)));
    }
    if all_read {
        filters::examine(&config, &Vec::from_iter(found.iter().map(|(_, profile)| profile)), &mut report);
    }
    found.retain(|(_, profile)| preview::admits(&config, profile));
    objects::examine(salt, &preview::name(&config, &found, &survey.foreign), &mut report)?;
    if status["active"] == true && salt.options_file.is_none() {
        conflicts::examine(&survey.master.run_dir, &mut report).await;
    }
    Ok(report)
}
