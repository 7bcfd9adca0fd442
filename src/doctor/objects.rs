//! The ids that would appear, and what the top file and pillar give them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::offline::Salt;
use super::{Level, Report};
use crate::drift::policy::Policy;
use crate::inventory::preview::Candidate;
use crate::states::{catalogue, testing};

#[derive(Deserialize)]
struct Compiled {
    errors: Vec<String>,
    /// As (function, SLS).
    states: Vec<(String, String)>,
    pillar: Value,
}

const ONLY_MINIONS: &str =
    "If `'*':` in the top file brings it, change that line to:\n  'not G@os_family:vSphere':";

pub(super) fn examine(salt: &Salt, candidates: &[Candidate], report: &mut Report) -> anyhow::Result<()> {
    for Candidate { id, first_choice, .. } in candidates.iter().filter(|it| it.id != it.first_choice) {
        let text = format!(
            "a key or another object holds {first_choice}, so this object is {id}; rename one to avoid that"
        );
        report.add(Level::Note, "ids", text);
    }
    report.ids = candidates.iter().filter(|it| it.is_target).map(|it| it.id.clone()).collect();
    report.ids.sort();
    let (objects, minions) = (report.ids.len(), report.minions.len());
    report.add(
        Level::Ok,
        "targets",
        format!("salt '*' reaches {objects} objects and {minions} minions with the engine on"),
    );
    if let left @ 1.. = candidates.len() - objects {
        let text = format!(
            "{left} objects are watched but are not targets; raise `max_targets` or widen `vm_targets`"
        );
        report.add(Level::Note, "targets", text);
    }
    if candidates.is_empty() {
        return Ok(());
    }
    let objects = candidates.iter().map(|it| json!({"id": it.id, "grains": it.grains})).collect();
    let compiled: Vec<Compiled> = salt.ask("compile", objects)?;
    let mut faults: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (candidate, compiled) in candidates.iter().zip(&compiled) {
        faults_of(compiled)
            .into_iter()
            .for_each(|fault| faults.entry(fault).or_default().push(&candidate.id));
    }
    let hosts =
        candidates.iter().zip(&compiled).filter(|(it, _)| it.grains.get("os").is_some_and(|os| os == "ESXi"));
    let hosts: Vec<_> = hosts.map(|(_, compiled)| compiled).collect();
    if !hosts.is_empty() && hosts.iter().all(|host| host.states.is_empty() && host.errors.is_empty()) {
        let text =
            "no host has a state, so none is judged. Give them one in the top file, under `'G@os:ESXi':`";
        report.add(Level::Note, "top", text);
    } else if faults.is_empty() {
        report.add(
            Level::Ok,
            "top",
            "every object's pillar and highstate compile, to states that objects have",
        );
    }
    for ((check, text), ids) in faults {
        report.add(Level::Problem, check, format!("for {} objects, such as {}: {text}", ids.len(), ids[0]));
    }
    Ok(())
}

fn faults_of(compiled: &Compiled) -> BTreeSet<(&'static str, String)> {
    let exists = |function: &str| {
        catalogue::find(function).is_some() || testing::FUNCTIONS.iter().any(|(name, _)| *name == function)
    };
    let absent = compiled.states.iter().filter(|(function, _)| !exists(function));
    let absent = absent.map(|(function, sls)| {
        ("top", format!("the SLS {sls} uses {function}, which objects do not have. {ONLY_MINIONS}"))
    });
    let errors = (!compiled.errors.is_empty()).then(|| {
        ("top", format!("{}\nIf that file is for minions: {ONLY_MINIONS}", compiled.errors.join("\n")))
    });
    let waivers = Policy::read(&compiled.pillar).problems.into_iter().map(|problem| ("waivers", problem));
    absent.chain(errors).chain(waivers).collect()
}
