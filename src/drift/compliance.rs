//! What the rest of the engine can ask about one object.

use std::sync::Arc;
use std::time::Duration;

use super::coverage::silent_since;
use super::record::{Record, Status};
use super::waivers::Waivers;
use super::{Desired, Monitor, Policy, Tracked};
use crate::inventory::Object;
use crate::salt::freeze::Freeze;
use crate::store;

/// An object's verdicts and what they were judged by, at one moment.
#[derive(Clone, Default)]
pub struct Compliance {
    pub record: Arc<Record>,
    pub desired: Option<Arc<Desired>>,
    pub waivers: Waivers,
    /// Why the record may be out of date.
    pub stale: Option<String>,
}

impl Compliance {
    /// Why the verdicts cannot be relied on now.
    pub fn unknown(&self) -> Option<&str> {
        self.stale.as_deref().or(self.record.reason.as_deref())
    }

    pub fn policy(&self) -> &Policy {
        &self.waivers.policy
    }
}

/// Why an object's record may be out of date, and since when.
fn staleness(object: &Object, tracked: &Tracked) -> Option<(String, i64)> {
    if !tracked.current {
        return Some(("its settings and states are still being loaded".into(), store::now()));
    }
    let since = silent_since(&object.vcenter).filter(|_| tracked.record.head.status != Status::NotChecked)?;
    Some((format!("vCenter {} has not answered since {}", object.vcenter.name, store::time(since)), since))
}

impl Monitor {
    pub fn compliance(&self, object: &Object) -> Compliance {
        let tracked = self.tracked(object);
        let tracked = tracked.lock();
        Compliance {
            record: tracked.record.unpack().into(),
            desired: tracked.desired.clone().and_then(Result::ok),
            waivers: self.waivers_of(object, tracked.policy.clone()),
            stale: staleness(object, &tracked).map(|(reason, _)| reason),
        }
    }

    /// The verdicts as they stand. While they may be out of date, the object is unknown.
    pub fn record(&self, object: &Object) -> Record {
        let tracked = self.tracked(object);
        let tracked = tracked.lock();
        let record = tracked.record.unpack();
        match staleness(object, &tracked) {
            None => record,
            Some((reason, since)) => {
                Record { status: Status::Unknown, since, reason: Some(reason), ..record }
            }
        }
    }

    /// The object's status, or `None` while it has not been evaluated.
    pub fn status(&self, object: &Object) -> Option<Status> {
        let tracked = self.tracked(object);
        let tracked = tracked.lock();
        tracked
            .current
            .then(|| staleness(object, &tracked).map_or(tracked.record.head.status, |_| Status::Unknown))
    }

    /// Gives an evaluation that waits on a read a moment to finish.
    pub async fn settle(&self, object: &Object) {
        let judged = async {
            while let (evaluated, None) = (self.evaluated.notified(), self.status(object)) {
                evaluated.await;
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(5), judged).await;
    }

    pub fn desired(&self, object: &Object) -> Option<Arc<Desired>> {
        self.tracked(object).lock().desired.clone()?.ok()
    }

    /// The waivers and windows of the last pillar that was whole.
    pub fn policy(&self, object: &Object) -> Arc<Policy> {
        self.tracked(object).lock().policy.clone()
    }

    /// The switches in its pillar and grains that stop changes, or `None` while those are not known.
    pub fn freeze(&self, object: &Object) -> Option<Freeze> {
        let tracked = self.tracked(object);
        let tracked = tracked.lock();
        tracked.freeze.clone().filter(|_| tracked.is_pillar_known)
    }

    /// The objects that have moved away from a state that held since this was last asked, each with the time.
    pub fn take_moved(&self) -> Vec<(i64, i64)> {
        std::mem::take(&mut self.moved.lock())
    }

    /// Accepts that an object no longer has change windows. Returns whether it had lost them.
    pub fn forget_windows(&self, object: &Object) -> bool {
        let tracked = self.tracked(object);
        let mut tracked = tracked.lock();
        let lost = tracked.is_pillar_known && tracked.policy.lost_windows(&tracked.record.head);
        if lost {
            (tracked.record.head.had_windows, tracked.put_off) = (false, None);
            self.store.write(vec![store::objects::save_compliance(object.serial, &tracked.record.unpack())]);
        }
        lost
    }
}
