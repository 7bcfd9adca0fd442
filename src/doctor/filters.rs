//! Filters that match nothing. A misspelt `exclude` leaves the engine managing what it should not touch.

use super::{Level, Report};
use crate::config::{Config, Filter};
use crate::inventory::Profile;
use crate::kind::Kind;

/// `found` is every object of every vCenter, before any filter.
pub(super) fn examine(config: &Config, found: &[&Profile], report: &mut Report) {
    let filters = [
        ("include", &config.include, "so no cluster, host or VM is managed"),
        ("exclude", &config.exclude, "so nothing is left out"),
        ("vm_targets", &config.vm_targets, "so no VM is a target"),
    ];
    for (option, filter, effect) in filters {
        let Some(filter) = filter else { continue };
        let is_subject = |profile: &&&Profile| option != "vm_targets" || profile.kind == Kind::Vm;
        let matches =
            |(_, one): &&(String, Filter)| found.iter().filter(is_subject).any(|profile| profile.is_in(one));
        let criteria = filter.criteria();
        let idle: Vec<_> =
            criteria.iter().filter(|it| !matches(it)).map(|(text, _)| format!("`{text}`")).collect();
        let remedy = "Check the spelling, `kinds`, and that the account may see those objects and tags";
        let (level, effect) = match idle.len() {
            0 => continue,
            count if count == criteria.len() => (Level::Problem, effect),
            _ => (Level::Note, "though the rest does"),
        };
        report.add(
            level,
            "filters",
            format!("in `{option}`, {} matches nothing, {effect}. {remedy}", idle.join(" or ")),
        );
    }
}
