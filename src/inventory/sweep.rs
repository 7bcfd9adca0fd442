//! Feeds the watched copy, and reads each host again in turn for changes that vCenter never pushed.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::MissedTickBehavior;

use super::{Health, Inventory, NewValues, Notice, Object, VCenter};
use crate::kind::Kind;
use crate::settings::{Family, Reading, Snapshot};

/// What a host can change without vCenter's properties showing it, and what has no property.
const SWEPT: [Family; 4] =
    [Family::Options, Family::Services, Family::Acceptance, Family::LockdownExceptions];

pub(super) async fn run(inventory: Arc<Inventory>, vcenter: Arc<VCenter>) {
    let mut reads = tokio::task::JoinSet::new();
    loop {
        let _ = vcenter.health.subscribe().wait_for(|health| *health == Health::Up).await;
        let mut hosts = inventory.objects_of(&vcenter);
        hosts.retain(|object| object.kind == Kind::Esxi);
        let gap = inventory.config.sweep_interval / hosts.len().max(1) as u32;
        let mut pace = tokio::time::interval_at(tokio::time::Instant::now() + gap, gap);
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        if hosts.is_empty() {
            pace.tick().await;
        }
        for host in hosts {
            pace.tick().await;
            // A few at a time: one slow host must not stop the round, nor many flood vCenter.
            while reads.try_join_next().is_some() || (reads.len() >= 8 && reads.join_next().await.is_some()) {
            }
            let inventory = inventory.clone();
            reads.spawn(async move { inventory.read_live(&host, &SWEPT).await });
        }
    }
}

impl Inventory {
    /// Takes a family's value from vCenter's updates.
    pub(super) fn push(self: &Arc<Self>, object: &Arc<Object>, family: &Family, reading: &Reading) {
        let mut watched = object.watched.lock();
        let was_readable = watched.is_readable(family);
        match watched.push(family, reading) {
            Ok(false) => {}
            Ok(true) => self.tell(object, family, reading, true, was_readable),
            Err(_) => {
                let (inventory, object, family) = (self.clone(), object.clone(), family.clone());
                tokio::spawn(async move { inventory.read_live(&object, &[family]).await });
            }
        }
    }

    /// Called with the watched copy locked, so that the journal gets an object's values in their order.
    fn tell(
        &self,
        object: &Arc<Object>,
        family: &Family,
        reading: &Reading,
        pushed: bool,
        was_readable: bool,
    ) {
        self.notify(Notice::Changed(object.clone()));
        if let Ok(table) = reading {
            let after_gap = !was_readable || !object.vcenter.is_current();
            let _ = self.values.send(NewValues {
                object: object.clone(),
                family: family.clone(),
                table: table.clone(),
                pushed,
                after_gap,
            });
        }
    }

    /// Reads from vSphere now, and lets the watched copy learn from it.
    pub async fn read_live(&self, object: &Arc<Object>, families: &[Family]) -> Result<Snapshot, String> {
        let began = Instant::now();
        let snapshot = object.handle()?.read(families).await;
        let mut watched = object.watched.lock();
        for (family, reading) in snapshot.iter() {
            let was_readable = watched.is_readable(family);
            // One failed call says less than vCenter's own copy does, where there is one.
            if (reading.is_ok() || watched.follows_live(family) || watched.snapshot().get(family).is_none())
                && watched.offer(family, reading, began)
            {
                self.tell(object, family, reading, false, was_readable);
            }
        }
        drop(watched);
        Ok(snapshot)
    }

    /// Reads what was just written. vCenter's updates will show the same, so the watched copy waits for them.
    pub async fn read_back(&self, object: &Arc<Object>, families: &[Family]) -> Result<Snapshot, String> {
        if families.iter().any(|family| object.watched.lock().follows_live(family)) {
            return self.read_live(object, families).await;
        }
        Ok(object.handle()?.read(families).await)
    }
}
