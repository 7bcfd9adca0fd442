//! The spans of time in which a vCenter's verdicts were current, for reports about the past.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Monitor;
use crate::inventory::{Health, Object, VCenter};
use crate::store::{self, history};

/// A vCenter answers each wait for updates within 20 s. After this many milliseconds of silence, no verdict stands.
pub const LAG: i64 = 30_000;
/// How often an open span is written down. After a crash, this much may count as unwatched.
const HEARTBEAT: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub began: i64,
    pub ended: i64,
}

/// The span that is open, which ends at vCenter's last answer.
#[derive(Default)]
pub struct Coverage(Option<Span>);

impl Coverage {
    /// Takes the time of vCenter's last answer. Returns the span that a silence has cut short, if one has.
    pub fn observe(&mut self, confirmed: i64, now: i64) -> Option<Span> {
        let is_silent = now - confirmed > LAG;
        let closed = self.0.take_if(|open| is_silent || confirmed - open.ended > LAG);
        if !is_silent {
            let open = self.0.get_or_insert(Span { began: now, ended: confirmed });
            open.ended = confirmed;
        }
        closed.map(|span| Span { ended: span.ended.max(span.began), ..span })
    }

    /// The open span, up to now.
    pub fn open(&self, now: i64) -> Option<Span> {
        self.0.map(|span| Span { ended: now, ..span })
    }
}

/// When a vCenter that counts as up last answered, if that is too long ago.
pub(super) fn silent_since(vcenter: &VCenter) -> Option<i64> {
    let confirmed = *vcenter.confirmed.lock();
    confirmed.filter(|confirmed| store::now() - confirmed > LAG && vcenter.is_current())
}

impl Monitor {
    pub(super) async fn keep_coverage(&self) {
        futures::future::join_all(self.inventory.vcenters.iter().map(|vcenter| self.cover(vcenter))).await;
        std::future::pending().await
    }

    async fn cover(&self, vcenter: &VCenter) {
        let mut health = vcenter.health.subscribe();
        while health.wait_for(|health| *health == Health::Up).await.is_ok() {
            self.wait_until_judged(vcenter).await;
            self.covering.lock().insert(vcenter.name.clone(), Coverage::default());
            let mut due = Instant::now();
            while vcenter.is_current() {
                let is_due = due <= Instant::now();
                if is_due {
                    due = Instant::now() + HEARTBEAT;
                }
                self.observe(vcenter, is_due);
                let _ = tokio::time::timeout(LOOK_EVERY, health.changed()).await;
            }
            self.observe(vcenter, false);
            self.covering.lock().remove(&vcenter.name);
        }
    }

    /// Verdicts from before an outage stand in the history until each object is judged again.
    async fn wait_until_judged(&self, vcenter: &VCenter) {
        let awaited = |object: &Arc<Object>| {
            vcenter.is_current() && !object.is_removed() && self.status(object).is_none()
        };
        // The newest is judged last, so the others are looked at only once it has been.
        while let Some(object) = self.inventory.objects_of(vcenter).into_iter().rfind(awaited) {
            while awaited(&object) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }

    fn observe(&self, vcenter: &VCenter, save_open: bool) {
        let mut covering = self.covering.lock();
        let Some(coverage) = covering.get_mut(&vcenter.name) else { return };
        let (confirmed, now) = (*vcenter.confirmed.lock(), store::now());
        let closed = coverage.observe(confirmed.unwrap_or_default(), now);
        for span in closed.into_iter().chain(coverage.open(now).filter(|_| save_open)) {
            self.store.write(vec![history::cover(&vcenter.name, span.began, span.ended)]);
        }
    }

    /// Brings the open spans up to now.
    pub fn note_coverage(&self) {
        self.inventory.vcenters.iter().for_each(|vcenter| self.observe(vcenter, true));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silence_ends_the_span_at_the_last_answer_even_if_nobody_looked_during_it() {
        for looked in [true, false] {
            let mut coverage = Coverage::default();
            assert_eq!([coverage.observe(0, 0), coverage.observe(20_000, 45_000)], [None, None]);
            assert_eq!(coverage.open(45_000), Some(Span { began: 0, ended: 45_000 }));
            let during = looked.then(|| coverage.observe(20_000, 60_000)).flatten();
            let closed = during.or(coverage.observe(100_000, 100_500));
            assert_eq!(closed, Some(Span { began: 0, ended: 20_000 }));
            assert_eq!(coverage.open(101_000), Some(Span { began: 100_500, ended: 101_000 }));
        }
    }
}
