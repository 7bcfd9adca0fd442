//! `saltutil.*`.

use serde_json::{Value, json};

use super::{Function, value};
use crate::input;
use crate::jobs::Call;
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
        value!(|call| {
            let jid = jid(&call)?;
            if call.services.running.kill(&jid, call.object.serial) {
                format!("Job {jid} was stopped")
            } else {
                String::new()
            }
        }),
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
];

/// A jid has more digits than a number in a job can hold, so Salt sends it as text; other clients may not.
fn jid(call: &Call) -> Result<String> {
    Ok(call.args.need("jid", input::text)?)
}

fn running(call: &Call) -> Vec<Value> {
    let mut jobs = call.services.running.list(call.object.serial);
    jobs.retain(|job| job["jid"] != call.job.jid);
    jobs
}

async fn refresh(call: &Call) -> bool {
    call.services.monitor.refresh(&call.object).await;
    true
}
