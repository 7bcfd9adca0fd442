//! Judges one object now, and stores and announces what came of it.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::judge::{self, Unread};
use super::record::Record;
use super::transition::{self, Clock, News};
use super::{Monitor, Tracked, announce, evidence};
use crate::bulk;
use crate::inventory::{Health, Object};
use crate::settings::Family;
use crate::store;

/// An evaluation that has yet to be stored and announced.
pub(super) struct Outcome {
    before: Record,
    record: Record,
    news: Vec<News>,
    clock: Clock,
}

impl Monitor {
    pub(super) fn evaluate(self: &Arc<Self>, object: &Arc<Object>) {
        self.evaluate_locked(object, &mut self.tracked(object).lock());
    }

    pub(super) fn evaluate_locked(self: &Arc<Self>, object: &Arc<Object>, tracked: &mut Tracked) {
        self.compare_hosts_soon(object);
        (tracked.current, tracked.put_off) = (false, None);
        let config = &self.inventory.config;
        let clock = Clock {
            now: store::now(),
            flap_window: config.flap_window.as_millis() as i64,
            flap_limit: config.flap_limit,
        };
        let waivers = self.waivers_of(object, tracked.policy.clone());
        let judgement = match &tracked.desired {
            None => return,
            Some(Err(reason)) => Err(reason.clone()),
            Some(Ok(_)) if matches!(object.vcenter.health(), Health::Starting | Health::Loading) => return,
            Some(Ok(desired)) => match judge::judge(self, object, desired, &waivers, clock.now) {
                Ok(judgement) => judgement,
                Err(mut unread) => {
                    unread.retain(|(object, family)| !object.subscribe(family));
                    if !unread.is_empty() && !std::mem::replace(&mut tracked.reading, true) {
                        bulk::runtime().spawn(self.clone().read_then_evaluate(object.clone(), unread));
                    }
                    return;
                }
            },
        };
        let before = tracked.record.unpack();
        let (mut record, news) = transition::advance(&before, judgement, &tracked.policy, clock);
        if let Some(Ok(desired)) = &tracked.desired {
            let labels = desired.states.iter().map(|state| &state.declaration.label);
            record.problems.extend(tracked.policy.stray_attestations(labels));
        }
        let is_put_off = self.awaits_author(object, tracked, &record, &news);
        let outcome = Outcome { before, record, news, clock };
        if is_put_off {
            tracked.put_off = Some(outcome.into())
        } else {
            self.conclude(object, tracked, outcome)
        }
    }

    pub(super) fn conclude(self: &Arc<Self>, object: &Arc<Object>, tracked: &mut Tracked, outcome: Outcome) {
        let Outcome { before, record, news, clock } = outcome;
        self.publish(object, tracked, &before, &record, &news);
        self.set_alarm(object, tracked, &record, clock);
        (tracked.record, tracked.current) = (record.into(), true);
        self.evaluated.notify_waiters();
    }

    fn publish(
        &self,
        object: &Arc<Object>,
        tracked: &mut Tracked,
        before: &Record,
        record: &Record,
        news: &[News],
    ) {
        let mut writes = evidence::changes(object, before, record, &mut tracked.summary);
        if record != before {
            writes.push(store::objects::save_compliance(object.serial, record));
        }
        let mut events: Vec<_> = news.iter().map(|news| announce::event(object, record, news)).collect();
        for event in events.iter_mut().filter(|_| !object.is_target()) {
            // A rule on a top master can reach this engine only by a job, and a job needs a target.
            if let Some(nearest) = self.inventory.above(object).last() {
                event.data["via"] = nearest.id().into();
            }
        }
        for (news, event) in news.iter().zip(&mut events) {
            let News::Drift(new) = news else { continue };
            // The event lists the new states first.
            for (place, index) in new.iter().enumerate() {
                if let Some(author) = self.author(object, tracked, record, *index) {
                    event.data["states"][place]["changed_by"] = author.into();
                }
            }
            let first = event.data["states"][0].get("changed_by").cloned().unwrap_or_default();
            if !first.is_null()
                && (0..new.len()).all(|place| event.data["states"][place].get("changed_by") == Some(&first))
            {
                event.data["changed_by"] = first;
            }
            let _ = self.drifts.send(event.data.clone());
        }
        if let Some(moved) = record.moved.filter(|_| record.moved != before.moved) {
            self.moved.lock().push((object.serial, moved));
        }
        if !writes.is_empty() {
            self.outbox.send(writes, events);
        }
    }

    /// Has the object judged again when time alone will change its record.
    fn set_alarm(
        self: &Arc<Self>,
        object: &Arc<Object>,
        tracked: &mut Tracked,
        record: &Record,
        clock: Clock,
    ) {
        // At least hourly, in case the clock is set.
        let due = transition::next_change(record, clock).map(|due| due.min(clock.now + 3_600_000));
        if let Some(due) = due.filter(|due| tracked.alarm.is_none_or(|alarm| *due < alarm)) {
            tracked.alarm = Some(due);
            let (monitor, object) = (self.clone(), object.clone());
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_millis((due - clock.now).max(0) as u64 + 10)).await;
                monitor.tracked(&object).lock().alarm.take_if(|alarm| *alarm == due);
                monitor.evaluate(&object);
            });
        }
    }

    async fn read_then_evaluate(self: Arc<Self>, object: Arc<Object>, unread: Unread) {
        let mut by_object: IndexMap<i64, (Arc<Object>, Vec<Family>)> = IndexMap::new();
        for (object, family) in unread {
            let families = &mut by_object.entry(object.serial).or_insert((object, Vec::new())).1;
            if !families.contains(&family) {
                families.push(family);
            }
        }
        let read = async |(object, families): &(Arc<Object>, Vec<Family>)| {
            self.inventory.read_in_turn(object, || object.unread(families.iter())).await;
        };
        futures::future::join_all(by_object.values().map(read)).await;
        self.tracked(&object).lock().reading = false;
        self.evaluate(&object);
    }
}
