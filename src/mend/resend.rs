//! A `drift` event reaches its mend as a job, and a job is lost if the engine or the bridge dies on its way.
//! So after each such fault, drift for which no request has come is told again, by the same event.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::Mender;
use crate::inventory::Object;
use crate::store::{self, events, notes};

/// The note that says since when a rule answers `drift` events. Without a rule, nothing is sent twice.
pub(super) const RULE: &str = "mend/rule_since";
/// The time that a new bridge gets to subscribe to jobs, and that a job on its way gets to arrive.
const PATIENCE: Duration = Duration::from_secs(5);
/// How far back in an object's events its last `drift` is looked for.
const SEARCHED: i64 = 200;

impl Mender {
    pub(super) fn note_rule(&self, since: i64) {
        let mut known = self.rule_since.lock();
        if known.is_none() {
            *known = Some(since);
            self.store.write(vec![notes::set(RULE, &since)]);
        }
    }

    /// `bridge` changes whenever the bridge connects. `has_rule` says that the master's own reactor has the rule.
    pub async fn resend_lost<T>(self: Arc<Self>, mut bridge: watch::Receiver<Option<T>>, has_rule: bool) {
        if has_rule {
            self.note_rule(store::now());
        }
        while bridge.wait_for(Option::is_some).await.is_ok() {
            tokio::select! {
                () = self.resend_all() => {}
                _ = bridge.changed() => continue,
            }
            if bridge.changed().await.is_err() {
                break;
            }
        }
        std::future::pending().await
    }

    async fn resend_all(&self) {
        // An event that was fired as the bridge came up can have lost its job too.
        let (mut objects, before) = (self.inventory.objects(), store::now() + 1000);
        while !objects.is_empty() {
            tokio::time::sleep(PATIENCE).await;
            let Some(since) = *self.rule_since.lock() else { return };
            let is_judged =
                |object: &mut Arc<Object>| object.is_removed() || self.monitor.status(object).is_some();
            for object in Vec::from_iter(objects.extract_if(.., is_judged)) {
                let case = self.case(&object);
                if case.compliance.record.reason.is_none() && self.ledger.lock().is_unanswered(&case) {
                    self.resend(object.serial, since..before).await;
                }
            }
        }
    }

    async fn resend(&self, serial: i64, fired: std::ops::Range<i64>) {
        let history =
            self.store.read(move |db| events::history(db, serial, SEARCHED)).await.unwrap_or_default();
        let last = history
            .into_iter()
            .find(|event| event.tag.ends_with("/drift") || event.tag.ends_with("/flapping"));
        if let Some(event) = last.filter(|event| fired.contains(&event.time)) {
            self.outbox.send(Vec::new(), vec![events::Event { job: None, ..event }]);
        }
    }
}
