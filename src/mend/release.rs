//! Starts each held mend once its guards have lifted, and keeps the breaker.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::guards::Switches;
use super::ledger::{Decision, Pending, Stage, Step, may_have_moved};
use super::{Mended, Mender, Request, held};
use crate::inventory::Object;
use crate::journal::Author;
use crate::outbox::Event;
use crate::salt::job::{Job, Reply, new_jid};
use crate::store;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// While no switch moves and nothing is being mended, each look takes in this many held mends, in turn.
const AT_REST: usize = 100;

impl Mender {
    pub async fn run(self: Arc<Self>) {
        let starting = Arc::new(Mutex::new(HashSet::new()));
        let (mut switches, mut next) = (Switches::default(), 0);
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            self.count_moves();
            self.close_breaker_if_idle();
            self.end_expired_pauses();
            // No more are started in a cluster than could get a place.
            let mut started = HashMap::<String, usize>::new();
            for serial in self.due(&mut switches, &mut next) {
                if starting.lock().contains(&serial) {
                    continue;
                }
                let Some((object, cluster)) = self.review(serial) else { continue };
                let started = started.entry(cluster).or_default();
                if *started < self.inventory.config.max_mends_per_cluster {
                    *started += 1;
                    starting.lock().insert(serial);
                    let (mender, starting) = (self.clone(), starting.clone());
                    tokio::spawn(async move {
                        mender.mend_without_job(&object, None).await;
                        starting.lock().remove(&serial);
                    });
                }
            }
        }
    }

    /// The objects to review now. `switches` are those of the last look, and `next` is whose turn it is.
    fn due(&self, switches: &mut Switches, next: &mut i64) -> Vec<i64> {
        let ledger = self.ledger.lock();
        let (pending, guards) = (ledger.pending(), &ledger.guards);
        if *switches != guards.switches
            || guards.has_mended_since(store::now() - 2 * LOOK_EVERY.as_millis() as i64)
        {
            switches.clone_from(&guards.switches);
            return pending.keys().copied().collect();
        }
        let in_turn = pending.range(*next..).chain(pending.range(..*next)).map(|(serial, _)| *serial);
        let due: Vec<_> = in_turn.take(AT_REST).collect();
        *next = due.last().map_or(0, |last| last + 1);
        due
    }

    /// Reviews what is owed on an object. Returns it, with its cluster, if its mend can start.
    fn review(&self, serial: i64) -> Option<(Arc<Object>, String)> {
        let object = self.inventory.find_serial(serial);
        self.update(|ledger, events| {
            let Some(object) = object else {
                ledger.remove(serial, store::now());
                return None;
            };
            // A mend holds the queue for as long as it runs.
            if ledger.pending().get(&serial)?.stage == Stage::Running && object.queue.try_lock().is_err() {
                return None;
            }
            let case = self.case(&object);
            match ledger.review(&case) {
                Step::Wait => {}
                Step::Start => return Some((object, case.object.cluster)),
                Step::Announce(hold) => events.push(held(&object, &hold, None)),
            }
            None
        })
    }

    /// Mends with no published job, and records what it did as one. With no request, it takes up what was held.
    pub(super) async fn mend_without_job(
        self: &Arc<Self>,
        object: &Arc<Object>,
        request: Option<&Request>,
    ) -> Value {
        let _turn = object.queue.lock().await;
        let held = self
            .ledger
            .lock()
            .pending()
            .get(&object.serial)
            .filter(|it| it.is_held())
            .map(|it| it.request.clone());
        // A job that was ahead in the queue may have dealt with it.
        let Some(user) = request.or(held.as_ref()).map(|request| request.user.clone()) else {
            return Value::Null;
        };
        let author = Author { jid: new_jid(), user };
        let mended = author.clone().signs(self.mend_for(object, request, &author.jid, false)).await;
        let ran = matches!(mended, Mended::Ran(_) | Mended::Stopped(..));
        let reply = Reply::from(mended);
        let value = reply.value.clone();
        if ran {
            let metadata = json!({"halosphere": "mend"});
            self.outbox.send_job(Job::synthetic(
                &author.jid,
                &object.id(),
                "drift.remediate",
                json!([]),
                metadata,
                reply,
            ));
        }
        value
    }

    /// Brings the breaker up to the drift that the monitor has seen.
    pub(super) fn count_moves(&self) {
        self.update(|ledger, events| {
            for (object, at) in self.monitor.take_moved() {
                if let Some(count) = ledger.guards.count_move(object, at, store::now()) {
                    tracing::warn!(
                        "the breaker is open: {count} objects drifted at once. Nothing is mended until `halosphere resume`"
                    );
                    events.push(Event::of_engine("breaker_open", json!({"count": count})));
                }
            }
        });
    }

    /// Once people have dealt with every one of the objects, the breaker has nothing left to protect.
    fn close_breaker_if_idle(&self) {
        let (is_open, now) = (self.ledger.lock().guards.switches.breaker_open, store::now());
        if is_open
            && !self.inventory.objects().iter().any(|object| may_have_moved(&self.monitor.compliance(object)))
        {
            self.update(|ledger, events| {
                ledger.guards.close_breaker(now);
                events.push(Event::of_engine("breaker_closed", json!({})));
            });
        }
    }

    pub fn status(&self) -> Value {
        let ledger = self.ledger.lock();
        let switches = &ledger.guards.switches;
        let of_all = switches.pauses.iter().rfind(|pause| pause.id.is_none());
        json!({
            "paused": of_all.is_some(), "pause_reason": of_all.map(|pause| &pause.reason),
            "breaker_open": switches.breaker_open,
            "held": ledger.pending().values().filter(|pending| pending.is_held()).count(),
            "pauses": Vec::from_iter(switches.pauses.iter().map(|pause| pause.describe())),
        })
    }

    /// `halosphere held`.
    pub(super) fn held(&self) -> Value {
        let mut pending: Vec<_> = self.ledger.lock().pending().clone().into_iter().collect();
        pending.retain(|(_, pending)| pending.is_held());
        let row =
            |(serial, pending)| Some(self.describe_held(&*self.inventory.find_serial(serial)?, &pending));
        let mut rows: Vec<_> = pending.into_iter().filter_map(row).collect();
        rows.sort_by(|one, other| one["id"].as_str().cmp(&other["id"].as_str()));
        rows.into()
    }

    fn describe_held(&self, object: &Object, pending: &Pending) -> Value {
        let (case, ledger) = (self.case(object), self.ledger.lock());
        let plan = ledger.rules(&case, &pending.request).plan();
        // What holds it now may not be what was announced.
        let (reason, detail) = match ledger.decide(&case, &pending.request) {
            Decision::Hold(hold, _) if pending.stage != Stage::Failed => (Some(hold.reason), hold.detail),
            _ => (pending.reason, pending.detail.clone()),
        };
        let picked = plan.picked.iter().filter(|item| pending.holds_back(item)).map(|item| (item, reason));
        let states = picked.chain(plan.left.iter().map(|(item, hold)| (item, Some(hold.reason)))).map(|(item, reason)| {
            let member = item.member.and_then(|serial| self.inventory.find_serial(serial));
            json!({"state_id": item.state_id, "member": member.map(|member| member.id()), "reason": reason})
        });
        let mut row = object.describe();
        row["reason"] = json!(reason);
        row["detail"] = detail.into();
        row["since"] = json!((pending.since != 0).then(|| store::time(pending.since)));
        row["user"] = json!(pending.request.user);
        row["causes"] = json!(pending.request.causes());
        row["states"] = states.collect();
        row
    }
}
