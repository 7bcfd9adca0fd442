//! `halosphere pause` and `halosphere resume`.

use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value, json};

use super::Mender;
use super::guards::Pause;
use super::ledger::Ledger;
use super::orders::journal_entry;
use crate::drift::policy::matches;
use crate::outbox::Event;
use crate::store::{self, notes};

/// The store leaves this note when it was restored or replaced.
const UNSURE: &str = "store/unsure";

impl Mender {
    /// A store that is not the last one knows nothing of the latest pauses, waivers and edits.
    pub(super) async fn pause_if_store_was_replaced(&self) -> Result<(), store::Error> {
        let why = self.store.read(|db| notes::all::<String>(db, UNSURE)).await?.pop();
        self.update(|ledger, events| {
            let is_paused =
                ledger.guards.switches.pauses.iter().any(|pause| pause.id.is_none() && pause.until.is_none());
            if let Some((_, reason)) = why.as_ref().filter(|_| !is_paused) {
                tracing::warn!(
                    "mending is paused, since {reason}. See `halosphere held`, then run `halosphere resume`"
                );
                self.add_pause(
                    ledger,
                    events,
                    Pause { reason: reason.clone(), since: store::now(), ..Pause::default() },
                );
            }
            self.show_pauses(ledger);
        });
        if why.is_some() {
            self.store.write(vec![notes::remove(UNSURE)]);
        }
        Ok(())
    }

    pub(super) async fn pause(
        &self,
        id: Option<String>,
        length: Option<Duration>,
        reason: String,
        user: Option<String>,
    ) -> anyhow::Result<Value> {
        let objects = id.as_deref().map(|id| self.objects_matching(id)).transpose()?.unwrap_or_default();
        let (objects, since) = (objects.iter().map(|object| object.serial).collect(), store::now());
        let until = length.map(|length| since + length.as_millis() as i64);
        self.update(|ledger, events| {
            self.add_pause(ledger, events, Pause { id, objects, reason, user, since, until })
        });
        self.stored().await.map(|()| self.status())
    }

    fn add_pause(&self, ledger: &mut Ledger, events: &mut Vec<Event>, pause: Pause) {
        events.push(engine_event("paused", &pause, pause.user.as_deref()));
        self.journal_pause(&pause, Value::Null, pause.describe(), pause.user.as_deref());
        ledger.guards.pause(pause);
        self.show_pauses(ledger);
    }

    /// With no `id` it lifts every pause and closes the breaker. Objects that have lost their windows go on without.
    pub(super) async fn resume(&self, id: Option<String>, user: Option<String>) -> anyhow::Result<Value> {
        self.count_moves();
        let objects = match &id {
            Some(id) => {
                self.inventory.objects().into_iter().filter(|object| matches(id, &object.id())).collect()
            }
            None => self.inventory.objects(),
        };
        let without_windows: Vec<_> = objects
            .iter()
            .filter(|object| self.monitor.forget_windows(object))
            .map(|object| object.id())
            .collect();
        let is_meant = |pause: &Pause| match (&id, &pause.id) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(id), Some(own)) => {
                let is_named = |serial: &i64| objects.iter().any(|object| object.serial == *serial);
                id.eq_ignore_ascii_case(own) || pause.objects.iter().all(is_named)
            }
        };
        let lifted = self.update(|ledger, events| {
            let lifted = self.lift_pauses(ledger, is_meant, user.as_deref());
            if id.is_none() {
                ledger.guards.close_breaker(store::now());
            }
            if id.is_none() || !lifted.is_empty() || !without_windows.is_empty() {
                events.push(Event::of_engine("resumed", json!({"reason": null, "id": id, "by": user})));
            }
            lifted
        });
        if let Some(id) = id.filter(|_| lifted.is_empty() && without_windows.is_empty()) {
            let pauses = self.ledger.lock().guards.switches.pauses.clone();
            ensure!(
                !pauses.is_empty(),
                "nothing is paused, so nothing was done for '{id}'; see `halosphere held`"
            );
            let known =
                crate::input::join(pauses.iter().map(|pause| pause.id.as_deref().unwrap_or("everything")));
            anyhow::bail!(
                "'{id}' covers no whole pause (in force: {known}); give the pattern that was paused, or no --id to lift all"
            );
        }
        self.stored().await?;
        let mut status = self.status();
        status["lifted"] = lifted.iter().map(Pause::describe).collect();
        status["without_windows"] = without_windows.into();
        Ok(status)
    }

    pub(super) fn end_expired_pauses(&self) {
        self.update(|ledger, events| {
            let has_expired = |pause: &Pause| pause.until.is_some_and(|until| until <= store::now());
            for pause in self.lift_pauses(ledger, has_expired, None) {
                events.push(engine_event(
                    "resumed",
                    &Pause { reason: "the pause has expired".into(), ..pause },
                    None,
                ));
            }
        });
    }

    fn lift_pauses(
        &self,
        ledger: &mut Ledger,
        which: impl Fn(&Pause) -> bool,
        user: Option<&str>,
    ) -> Vec<Pause> {
        let lifted = ledger.guards.lift(which);
        for pause in &lifted {
            self.journal_pause(pause, pause.describe(), Value::Null, user);
            self.show_pauses(ledger);
        }
        lifted
    }

    /// The journal is kept by object, so a pause of everything is only an event.
    fn journal_pause(&self, pause: &Pause, old: Value, new: Value, user: Option<&str>) {
        let objects = pause.objects.iter().filter_map(|serial| self.inventory.find_serial(*serial));
        self.store
            .write(objects.map(|object| journal_entry(&object, "mending.pause", &old, &new, user)).collect());
    }

    fn show_pauses(&self, ledger: &Ledger) {
        *self.monitor.pauses.lock() = ledger.guards.switches.pauses.iter().map(Pause::describe).collect();
    }
}

/// Salt's reactor skips any event whose `user` is `Reactor`, so who asked is `by`.
fn engine_event(what: &str, pause: &Pause, user: Option<&str>) -> Event {
    let until = pause.until.map(store::time);
    Event::of_engine(what, json!({"reason": pause.reason, "id": pause.id, "until": until, "by": user}))
}
