//! Reads again, each at its pace, the families that are read only on demand.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;

use super::{Health, Inventory, Notice, Object, VCenter};
use crate::resources::attached_tags::{self, ATTACHED_TAGS};
use crate::settings::{Family, ReadError};

const AT_ONCE: usize = 8;
/// After a read that got no answer.
const RETRY: Duration = Duration::from_secs(60);

pub(super) async fn run(inventory: Arc<Inventory>, vcenter: Arc<VCenter>) {
    let paces = inventory.config.watch.iter().filter_map(|(_, pace)| *pace);
    let shortest = paces.fold(inventory.config.sweep_interval, Duration::min);
    let tick = (shortest / 10).clamp(Duration::from_millis(200), Duration::from_secs(15));
    loop {
        let _ = vcenter.health.subscribe().wait_for(|health| *health == Health::Up).await;
        let mut due = Vec::new();
        for object in inventory.all_of(&vcenter) {
            let mut families = inventory.due(&object);
            if families.extract_if(.., |family| *family == ATTACHED_TAGS.family()).count() > 0 {
                vcenter.tags_wanted.notify_one();
            }
            due.extend((!families.is_empty()).then_some((object, families)));
        }
        let read = |(object, families): (Arc<Object>, Vec<Family>)| {
            let inventory = inventory.clone();
            async move {
                let still_due =
                    || Vec::from_iter(inventory.due(&object).into_iter().filter(|it| families.contains(it)));
                inventory.read_in_turn(&object, still_due).await
            }
        };
        futures::stream::iter(due).for_each_concurrent(AT_ONCE, read).await;
        tokio::time::sleep(tick).await;
    }
}

impl Inventory {
    pub(super) fn due(&self, object: &Object) -> Vec<Family> {
        let (profile, mut watched) = (object.profile(), object.watched.lock());
        for (family, _) in self.config.watch.iter().filter(|_| object.is_listed()) {
            if Family::of(object.kind).contains(family) {
                watched.demand(family);
            }
        }
        let is_due = |family: &&Family| {
            let own =
                self.config.watch.iter().find(|(named, _)| named == *family).and_then(|(_, pace)| *pace);
            let pace = own.unwrap_or(self.config.sweep_interval);
            let Some((reading, at)) = watched.current(family) else { return true };
            // A poll of all tags has failed since these were read, or has worked since they could not be.
            let polled = || object.vcenter.tags_polled.lock().filter(|(began, _)| *began > at);
            if **family == ATTACHED_TAGS.family()
                && polled().is_some_and(|(_, worked)| worked != reading.is_ok())
            {
                return true;
            }
            at.elapsed()
                >= match reading {
                    Err(ReadError::Call(error)) if error.fault().is_none() => pace.min(RETRY),
                    // All tags are polled for the grains, more often.
                    Ok(table) if attached_tags::is_behind(family, table, profile.tags.as_deref()) => {
                        Duration::ZERO
                    }
                    _ => pace,
                }
        };
        watched.demanded().iter().filter(is_due).cloned().collect()
    }

    /// Stops polling the object for what neither `wanted` nor the option `watch` names.
    pub fn keep_polling(&self, object: &Arc<Object>, wanted: &[Family]) {
        let is_wanted = |family: &Family| {
            wanted.contains(family) || self.config.watch.iter().any(|(named, _)| named == family)
        };
        if object.watched.lock().keep_demanded(is_wanted) {
            // A state that came since `wanted` was listed then asks again.
            self.notify(Notice::Changed(object.clone()));
        }
    }

    /// With the switches and datastores that `kinds` leaves out.
    pub fn all_objects(&self) -> Vec<Arc<Object>> {
        let unlisted = self.vcenters.iter().flat_map(|vcenter| self.unlisted_of(vcenter));
        self.objects().into_iter().chain(unlisted).collect()
    }
}
