//! The switches that hold all mending, and the release of what was held.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::guards::cluster_of;
use super::plan::Plan;
use super::{HELD, Mended, Mender, Request, SWITCHES};
use crate::drift::record::Cause;
use crate::inventory::Object;
use crate::journal::Author;
use crate::outbox::Event;
use crate::salt::job::{Job, Reply, new_jid};
use crate::store::notes;

const LOOK_EVERY: Duration = Duration::from_secs(1);

impl Mender {
    pub async fn run(self: Arc<Self>) {
        let starting = Arc::new(Mutex::new(HashSet::new()));
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            self.count_drifts();
            self.close_breaker_if_idle();
            let mut held = self.held.lock().clone();
            if held.is_empty() {
                continue;
            }
            // No more are started in a cluster than could get a place.
            let mut started = HashMap::<String, usize>::new();
            for object in self.inventory.objects() {
                let Some((request, _)) = held.remove(&object.serial) else { continue };
                let started = started.entry(cluster_of(&object)).or_default();
                if *started < self.inventory.config.max_mends_per_cluster
                    && self.may_go(&object, &request)
                    && starting.lock().insert(object.serial)
                {
                    *started += 1;
                    let (mender, starting) = (self.clone(), starting.clone());
                    tokio::spawn(async move {
                        mender.mend_unasked(&object, &request).await;
                        starting.lock().remove(&object.serial);
                    });
                }
            }
            // The rest are objects that have gone.
            self.held.lock().retain(|serial, _| !held.contains_key(serial));
            self.store
                .write(held.into_keys().map(|serial| notes::remove(format!("{HELD}{serial}"))).collect());
        }
    }

    /// Whether a mend would now get further than a guard, or find that nothing is left to do.
    fn may_go(&self, object: &Object, request: &Request) -> bool {
        let record = self.monitor.record(object);
        let Some(desired) = self.monitor.desired(object).filter(|_| record.reason.is_none()) else {
            return false;
        };
        let policy = self.monitor.policy(object);
        let plan = Plan::new(&record, &desired, &policy, request);
        if plan.picked.is_empty() && !request.whole {
            return !plan.flapping;
        }
        self.admit(object, &plan, &policy, false).is_ok()
    }

    /// Mends with no published job, and records what it did as one.
    pub async fn mend_unasked(&self, object: &Arc<Object>, request: &Request) -> Value {
        let _turn = object.queue.lock().await;
        let author = Author { jid: new_jid(), user: request.user.clone() };
        let mended = author.clone().signs(self.mend(object, request, &author.jid, false)).await;
        let ran = matches!(mended, Mended::Ran(_));
        let reply = Reply::from(mended);
        let value = reply.value.clone();
        if ran {
            self.outbox.send_job(Job::synthetic(
                &author.jid,
                &object.id(),
                "drift.remediate",
                json!([]),
                json!({"halosphere": "mend"}),
                reply,
            ));
        }
        value
    }

    /// Brings the breaker up to the drift that the monitor has seen.
    pub(super) fn count_drifts(&self) {
        let mut guards = self.guards.lock();
        for object in self.monitor.take_moved() {
            if let Some(count) = guards.note_drift(object, &self.inventory.config) {
                tracing::warn!(
                    "the breaker is open: {count} objects drifted at once. Nothing is mended until `halosphere resume`"
                );
                self.outbox.send(
                    vec![notes::set(SWITCHES, &guards.switches)],
                    vec![Event::of_engine("breaker_open", json!({"count": count}))],
                );
            }
        }
    }

    /// Once people have dealt with every one of the objects, the breaker has nothing left to protect.
    fn close_breaker_if_idle(&self) {
        let may_have_moved = |object: &Arc<Object>| {
            self.monitor.status(object).is_none()
                || self
                    .monitor
                    .record(object)
                    .states
                    .iter()
                    .any(|state| state.is_drifted() && state.cause == Cause::Change)
        };
        if self.guards.lock().switches.breaker_open && !self.inventory.objects().iter().any(may_have_moved) {
            let mut guards = self.guards.lock();
            guards.close_breaker();
            self.outbox.send(
                vec![notes::set(SWITCHES, &guards.switches)],
                vec![Event::of_engine("breaker_closed", json!({}))],
            );
        }
    }

    /// `halosphere pause` with a reason, and `halosphere resume`, which also closes the breaker, with none.
    pub async fn switch(&self, pause: Option<String>) -> anyhow::Result<Value> {
        self.count_drifts();
        {
            let mut guards = self.guards.lock();
            if pause.is_none() {
                guards.close_breaker();
            }
            let event = Event::of_engine(
                if pause.is_some() { "paused" } else { "resumed" },
                json!({"reason": pause}),
            );
            guards.switches.paused = pause;
            self.outbox.send(vec![notes::set(SWITCHES, &guards.switches)], vec![event]);
        }
        let _ = self.store.write(Vec::new()).await;
        self.store.trouble().map_or(Ok(self.status()), |trouble| {
            anyhow::bail!("it is in force, but would not survive a restart: {trouble}")
        })
    }

    pub fn status(&self) -> Value {
        let switches = self.guards.lock().switches.clone();
        json!({"paused": switches.paused.is_some(), "pause_reason": switches.paused, "breaker_open": switches.breaker_open, "held": self.held.lock().len()})
    }
}
