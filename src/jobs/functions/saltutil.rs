//! `saltutil.*`.

use serde_json::{Value, json};

use super::{Function, value};
use crate::input;
use crate::jobs::Call;
use crate::salt::matcher::Glob;
use crate::states::Result;

pub const FUNCTIONS: &[Function] = &[
    Function::new(
        "saltutil.running",
        &[],
        "The jobs that are running or queued on the object.",
        value!(|call| running(&call)),
    ),
    Function::new(
        "saltutil.find_job",
        &["jid"],
        "The job `jid`, while it is running or queued.",
        value!(|call| {
            let jid = jid(&call)?;
            running(&call).into_iter().find(|job| job["jid"] == jid).unwrap_or(json!({}))
        }),
    ),
    Function::new(
        "saltutil.kill_job",
        &["jid"],
        "Stops a job. A write that it has already sent is not undone.",
        value!(|call| stop(&call, &jid(&call)?)),
    ),
    Function::new("saltutil.term_job", &["jid"], "As `kill_job`.", value!(|call| stop(&call, &jid(&call)?))),
    Function::new(
        "saltutil.signal_job",
        &["jid", "sig"],
        "As `kill_job`, for the signals 2, 9 and 15. A job has no process to take another.",
        value!(|call| {
            call.args.need("sig", |signal| input::choice(signal, &["2", "9", "15"]))?;
            stop(&call, &jid(&call)?)
        }),
    ),
    Function::new(
        "saltutil.kill_all_jobs",
        &[],
        "Stops every running or queued job.",
        value!(|call| stop_all(&call)),
    ),
    Function::new("saltutil.term_all_jobs", &[], "As `kill_all_jobs`.", value!(|call| stop_all(&call))),
    Function::new(
        "saltutil.is_running",
        &["fun"],
        "The running or queued jobs whose function matches the glob `fun`.",
        value!(|call| running_as(&call, &call.args.need("fun", input::text)?)),
    ),
    Function::new(
        "saltutil.refresh_pillar",
        &[],
        "Compiles the pillar and the highstate again.",
        value!(|call| refresh(&call).await),
    )
    .inheriting(&["wait", "timeout", "clean_cache"])
    .compiles(),
    Function::new(
        "saltutil.refresh_grains",
        &[],
        "Runs the grains providers again, then as `refresh_pillar`.",
        value!(|call| refresh(&call).await),
    )
    .inheriting(&["refresh_pillar", "clean_pillar_cache"])
    .compiles(),
    Function::new(
        "saltutil.sync_all",
        &["saltenv", "refresh"],
        "Objects have no modules, so there is nothing to sync.",
        value!(|_| json!({})),
    )
    .inheriting(&["extmod_whitelist", "extmod_blacklist", "clean_pillar_cache"]),
    syncs("saltutil.sync_beacons"),
    syncs("saltutil.sync_clouds"),
    syncs("saltutil.sync_engines"),
    syncs("saltutil.sync_executors"),
    syncs("saltutil.sync_grains"),
    syncs("saltutil.sync_log_handlers"),
    syncs("saltutil.sync_matchers"),
    syncs("saltutil.sync_modules"),
    syncs("saltutil.sync_output"),
    syncs("saltutil.sync_outputters"),
    syncs("saltutil.sync_pillar"),
    syncs("saltutil.sync_proxymodules"),
    syncs("saltutil.sync_renderers"),
    syncs("saltutil.sync_resources"),
    syncs("saltutil.sync_returners"),
    syncs("saltutil.sync_sdb"),
    syncs("saltutil.sync_serializers"),
    syncs("saltutil.sync_states"),
    syncs("saltutil.sync_thorium"),
    syncs("saltutil.sync_tops"),
    syncs("saltutil.sync_utils"),
    syncs("saltutil.sync_wrapper"),
    has_nothing_to_do("saltutil.refresh_modules"),
    has_nothing_to_do("saltutil.refresh_beacons"),
    has_nothing_to_do("saltutil.refresh_matchers"),
    has_nothing_to_do("saltutil.clear_cache"),
];

const fn syncs(name: &'static str) -> Function {
    Function::new(name, &["saltenv", "refresh"], "There is nothing to sync.", value!(|_| json!([])))
        .inheriting(&["extmod_whitelist", "extmod_blacklist", "clean_pillar_cache"])
}

const fn has_nothing_to_do(name: &'static str) -> Function {
    Function::new(name, &["**kwargs"], "There is nothing to do, so it returns True.", value!(|_| true))
}

/// A jid has more digits than a number in a job can hold, so Salt sends it as text; other clients may not.
fn jid(call: &Call) -> Result<String> {
    Ok(call.args.need("jid", input::text)?)
}

fn running(call: &Call) -> Vec<Value> {
    let mut jobs = call.services.running.list(call.object.serial);
    jobs.retain(|job| job["jid"] != call.job.jid);
    jobs
}

pub(super) fn running_as(call: &Call, function: &str) -> Vec<Value> {
    let pattern = Glob::new(function);
    let mut jobs = running(call);
    jobs.retain(|job| {
        input::items(&job["fun"]).iter().filter_map(Value::as_str).any(|name| pattern.matches(name))
    });
    jobs
}

fn stop(call: &Call, jid: &str) -> String {
    if call.services.running.kill(jid, call.object.serial) {
        format!("Job {jid} was stopped")
    } else {
        String::new()
    }
}

/// The newest first, or a queued job could get the turn of the one before it, and write.
fn stop_all(call: &Call) -> Vec<String> {
    running(call).iter().rev().filter_map(|job| job["jid"].as_str()).map(|jid| stop(call, jid)).collect()
}

async fn refresh(call: &Call) -> bool {
    call.services.monitor.refresh(&call.object).await;
    true
}
