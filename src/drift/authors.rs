//! Names, in a `drift` event, the account that made the change.

use std::sync::Arc;

use futures::future::join_all;

use super::record::{Cause, Record, StateRecord};
use super::transition::News;
use super::{Monitor, Tracked};
use crate::inventory::Object;
use crate::states::{Difference, Seen};

/// Where an evaluation stands with the journal's search for an author.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Inquiry {
    #[default]
    None,
    Waiting,
    Over,
}

impl Monitor {
    /// The objects that have moved away from a state: the one that has it, or members of its scope.
    fn moved_from(&self, object: &Arc<Object>, state: &StateRecord) -> Vec<Arc<Object>> {
        let moved = state.targets().filter(|target| target.drifted && target.cause == Cause::Change);
        let find = |member| match member {
            Some(serial) => self.inventory.find_serial(serial),
            None => Some(object.clone()),
        };
        moved.filter_map(|target| find(target.member)).collect()
    }

    /// Whether new drift must wait a moment for its author.
    /// The whole verdict is put off, so that it is still stored together with its event.
    pub(super) fn awaits_author(
        self: &Arc<Self>,
        object: &Arc<Object>,
        tracked: &mut Tracked,
        record: &Record,
        news: &[News],
    ) -> bool {
        let Some(News::Drift(new)) = news.last() else { return false };
        let mut moved: Vec<_> =
            new.iter().flat_map(|index| self.moved_from(object, &record.states[*index])).collect();
        moved.retain(|object| object.authorship.is_pending());
        if moved.is_empty() || tracked.inquiry == Inquiry::Over {
            return false;
        }
        if std::mem::replace(&mut tracked.inquiry, Inquiry::Waiting) == Inquiry::None {
            let (monitor, object) = (self.clone(), object.clone());
            tokio::spawn(async move {
                join_all(moved.iter().map(|object| object.authorship.settled())).await;
                let tracked = monitor.tracked(&object);
                let mut tracked = tracked.lock();
                tracked.inquiry = Inquiry::Over;
                match tracked.put_off.take() {
                    Some(outcome) => monitor.conclude(&object, &mut tracked, *outcome),
                    None => monitor.evaluate_locked(&object, &mut tracked),
                }
                tracked.inquiry = Inquiry::None;
            });
        }
        true
    }

    /// The one account that made every change by which the state has drifted, if that is known.
    pub(super) fn author(
        &self,
        object: &Arc<Object>,
        tracked: &Tracked,
        record: &Record,
        index: usize,
    ) -> Option<String> {
        let desired = tracked.desired.as_ref()?.as_ref().ok()?;
        let declared = desired.states.get(index)?.declared.as_ref().ok()?;
        let mut authors = self.moved_from(object, &record.states[index]).into_iter().map(|moved| {
            let settings = moved.snapshot();
            let seen = Seen { object: &moved, settings: &settings, inventory: &self.inventory };
            let finding = declared.state.compare(&seen).ok()?;
            moved.authorship.changed_by(finding.differences.iter().map(Difference::path))
        });
        let first = authors.next()??;
        authors.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }
}
