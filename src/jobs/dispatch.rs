//! From a published job to one return for each object that it matches.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::{Map, Value, json};
use tokio::sync::{OnceCell, mpsc};
use tokio::time::Instant;

use super::{Services, call, everyone, functions};
use crate::input;
use crate::inventory::{Health, Object};
use crate::journal::Author;
use crate::salt::arguments::Arguments;
use crate::salt::job::{Job, Reply};
use crate::salt::matcher::Target;

/// Salt's client starts listening only after it has published, and misses an answer that beats it.
const SOONEST: Duration = Duration::from_millis(50);
/// How long a job waits, just after a start, for its vCenter's first answer.
const FIRST_CONTACT: Duration = Duration::from_secs(3);

pub async fn run(services: Arc<Services>, mut jobs: mpsc::UnboundedReceiver<Job>) {
    while let Some(job) = jobs.recv().await {
        dispatch(&services, Arc::new(job));
    }
}

fn dispatch(services: &Arc<Services>, job: Arc<Job>) {
    let kind = job.text("tgt_type").unwrap_or("glob");
    let matched = match Target::parse(&job.tgt, kind, job.text("delimiter"), &services.master.nodegroups) {
        Ok(target) => services.inventory.matching(&target),
        Err(error) => {
            return tracing::info!("the target of job {} matches no vSphere object: {error}", job.jid);
        }
    };
    if matched.is_empty() {
        return;
    }
    services.pings.note(&job);
    let calls: Arc<[_]> = calls(&job).into();
    let for_everyone = Arc::new(OnceCell::new());
    let found = || calls.iter().filter_map(|(name, _)| functions::find(name));
    let queued = found().any(|function| function.queued);
    if found().any(|function| function.compiles) {
        services.compiler.begin_epoch();
    }
    let soonest = Instant::now() + SOONEST;
    let (returns, to_store) = mpsc::unbounded_channel();
    for (id, object) in matched {
        let Some(killed) = services.running.begin(&job, object.serial) else { continue };
        // Polled once here, so that jobs line up in the order in which they were published.
        let mut turn =
            queued.then(|| Box::pin(tokio::task::unconstrained(object.queue.clone().lock_owned())));
        let first = turn.as_mut().and_then(|turn| turn.now_or_never());
        let (services, job, calls, returns) = (services.clone(), job.clone(), calls.clone(), returns.clone());
        let for_everyone = for_everyone.clone();
        tokio::spawn(async move {
            if queued && !services.running.claim(&services.store, &job.jid, object.serial).await {
                return services.running.end(&job.jid, object.serial);
            }
            if job.rest.get("start_event") == Some(&Value::Bool(true)) {
                announce_start(&services, &job, &id).await;
            }
            let work = async {
                let _turn = match (first, turn) {
                    (None, Some(turn)) => Some(turn.await),
                    (first, _) => first,
                };
                let author = Author { jid: job.jid.clone(), user: job.text("user").map(Into::into) };
                author.signs(answer(&services, &job, &object, &calls, &for_everyone)).await
            };
            let reply = tokio::select! {
                biased;
                () = killed.notified() => Reply::failed("The job was killed. A write that it had sent may still take effect", 1),
                reply = work => reply,
            };
            tokio::time::sleep_until(soonest).await;
            let load = job.answer(&id, reply);
            let _ = returns.send(load.clone());
            services.bus.fire(&job.return_tag(&id), load).await;
            services.running.end(&job.jid, object.serial);
        });
    }
    tokio::spawn(store(services.clone(), job, to_store));
}

async fn announce_start(services: &Services, job: &Job, id: &str) {
    let mut data = json!({
        "id": id, "jid": job.jid, "fun": job.fun, "tgt": job.tgt, "tgt_type": job.text("tgt_type"), "user": job.text("user"),
    });
    if let Some(metadata) = job.rest.get("metadata") {
        data["metadata"] = metadata.clone();
    }
    super::fire_as_minion(services, id, &format!("salt/job/{}/start/{id}", job.jid), &job.jid, data).await;
}

/// Each function of the job with its arguments.
fn calls(job: &Job) -> Vec<(String, Arguments)> {
    let name = |fun: &Value| input::text(fun).unwrap_or_default();
    match &job.fun {
        Value::Array(funs) => funs
            .iter()
            .enumerate()
            .map(|(index, fun)| (name(fun), Arguments::split(&job.arg[index])))
            .collect(),
        fun => vec![(name(fun), Arguments::split(&job.arg))],
    }
}

async fn answer(
    services: &Arc<Services>,
    job: &Arc<Job>,
    object: &Arc<Object>,
    calls: &[(String, Arguments)],
    for_everyone: &OnceCell<bool>,
) -> Reply {
    let mut health = object.vcenter.health.subscribe();
    let _ = tokio::time::timeout(FIRST_CONTACT, health.wait_for(|health| *health != Health::Starting)).await;
    let (mut values, mut retcode) = (Map::new(), 0);
    for (name, arguments) in calls {
        let mut reply = call::invoke(services, job, object, name, arguments).await;
        if reply.for_minions
            && *for_everyone.get_or_init(|| services.pings.is_for_everyone(job, &services.bridge)).await
        {
            reply = everyone::excused(reply, arguments);
        }
        if !job.fun.is_array() {
            return reply;
        }
        retcode = retcode.max(reply.retcode);
        values.insert(name.clone(), reply.value);
    }
    Reply { retcode, success: retcode == 0, ..Reply::ok(values) }
}

/// Hands a job's returns to the job cache and its returners, as many at a time as have gathered.
async fn store(services: Arc<Services>, job: Arc<Job>, mut returns: mpsc::UnboundedReceiver<Value>) {
    let mut batch = Vec::new();
    while returns.recv_many(&mut batch, 100).await > 0 {
        let (services, job, batch) = (services.clone(), job.clone(), std::mem::take(&mut batch));
        // The answer waits for the job's returners, which must not hold up the next returns' way into the cache.
        tokio::spawn(async move {
            if let Err(error) = services.bridge.store_returns(&job, batch).await {
                tracing::error!("returns of job {} may be missing from the job cache: {error}", job.jid);
            }
        });
    }
}
