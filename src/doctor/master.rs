//! What the master's own settings cost the objects.

use serde::Deserialize;

use super::{Level, Report};
use crate::config::{Config, Master};

/// Seconds. A top master stores about a hundred returns a second.
const SYNDIC_PATIENCE: f64 = 60.0;

#[derive(Deserialize)]
pub(super) struct Setup {
    user: String,
    job_cache: bool,
    ext_job_cache: Option<String>,
    minion_data_cache: bool,
    key_cache: bool,
    no_zeromq: Option<String>,
    /// As (option, why its returner does not load).
    missing_returners: Vec<(String, String)>,
    /// Files of the engine's block that the master's user may not read.
    unreadable: Vec<String>,
    state_dir: String,
    state_dir_writable: bool,
    is_syndic: bool,
    syndic_forwards_events: bool,
    /// In seconds.
    syndic_patience: Option<f64>,
    is_top: bool,
    in_cluster: bool,
    cluster_is_isolated: bool,
}

pub(super) fn examine(setup: &Setup, master: &Master, config: &Config, report: &mut Report) {
    if let Some(advice) = &setup.no_zeromq {
        report.add(Level::Problem, "transport", advice);
    }
    caches(setup, report);
    files(setup, report);
    syndics(setup, report);
    standby(setup, master, config.active_on.as_deref(), report);
}

fn caches(setup: &Setup, report: &mut Report) {
    if let Some(name) = &setup.ext_job_cache {
        let text = format!(
            "objects' returns are sent to `{name}` from this master, so its settings must be in the master's \
             config, and not only in the minions' config or pillar"
        );
        report.add(Level::Note, "ext_job_cache", text);
    } else if !setup.job_cache {
        let lost = "with `job_cache: False` the master keeps no return, from objects as from minions, so \
                    `jobs.lookup_jid` finds none. Set it to True to keep them";
        report.add(Level::Note, "job_cache", lost);
    }
    for (option, reason) in &setup.missing_returners {
        let lost = format!(
            "the returner of `{option}` does not load on this master, so no return of an object is kept. \
             Install it here, with what it needs. Salt says: {reason}"
        );
        report.add(Level::Problem, "returner", lost);
    }
    if !setup.minion_data_cache {
        let lost = "with `minion_data_cache: False` the master holds no grains or pillar: `cache.grains` is empty, \
                    and for a grain or pillar target `salt` cannot tell who should answer. Set it to True";
        report.add(Level::Note, "minion_data_cache", lost);
    }
    if setup.key_cache {
        let lost = "with `key_cache` the master can take a `loop_interval` to see a new id, so a rule that targets \
                    an object on its `added` or `renamed` event may miss it";
        report.add(Level::Note, "key_cache", lost);
    }
}

fn files(setup: &Setup, report: &mut Report) {
    let user = &setup.user;
    for path in &setup.unreadable {
        let lost = format!("the master runs as {user}, who may not read {path}; give the file to {user}");
        report.add(Level::Problem, "user", lost);
    }
    if !setup.state_dir_writable {
        let lost = format!(
            "{} cannot be written, and the engine does not start without its store. Give the folder to {user}, \
             or set `state_dir` to another",
            setup.state_dir
        );
        report.add(Level::Problem, "state_dir", lost);
    }
}

fn syndics(setup: &Setup, report: &mut Report) {
    if setup.is_syndic && setup.syndic_forwards_events {
        let text = "jobs and events pass to and from the master above; objects take their states and pillar \
                    from this master";
        report.add(Level::Ok, "syndic", text);
    } else if setup.is_syndic {
        let lost = "with this `syndic_mode` the master above gets no `vsphere/` event, so its reactor rules \
                    never run. Keep the rules here, or set `syndic_mode: sync`";
        report.add(Level::Note, "syndic", lost);
    }
    if let Some(seconds) = setup.syndic_patience.filter(|seconds| *seconds < SYNDIC_PATIENCE) {
        let lost = format!(
            "the syndic gives the master above {seconds} s to take all the returns of a job, which is too little \
             for several hundred objects. On Salt 3008 it then passes no more up until it is restarted. Set \
             `return_retry_timer` and `return_retry_timer_max` to 300 in this machine's minion config"
        );
        report.add(Level::Note, "return_retry_timer", lost);
    }
    if setup.is_top {
        let text = "`status`, `report`, `find` and `salt` also cover each master below that has an engine; other \
                    commands cover this master's own objects and minions";
        report.add(Level::Note, "order_masters", text);
    }
}

fn standby(setup: &Setup, master: &Master, active_on: Option<&str>, report: &mut Report) {
    let id = &master.id;
    match active_on {
        Some(active) if master.is_called(active) => {
            report.add(Level::Ok, "active_on", format!("it names this master, {id}"));
        }
        Some(active) => {
            let lost = format!(
                "it is '{active}', so the engine on this master stands idle: it registers no id, answers no job and \
                 sees no drift. To work here, `halosphere restore` a backup from {active}, then set it to '{id}' on \
                 every master"
            );
            report.add(Level::Note, "active_on", lost);
        }
        None if setup.in_cluster => {
            let lost = format!(
                "this master is one of a cluster, whose engines would each answer and mend. Name one on every \
                 master, as in `active_on: {id}`"
            );
            report.add(Level::Problem, "active_on", lost);
        }
        None => {}
    }
    if setup.cluster_is_isolated {
        let lost = "with `cluster_isolated_filesystem` the objects' keys stay on the active master, so send \
                    their jobs from that one";
        report.add(Level::Note, "cluster", lost);
    }
}
