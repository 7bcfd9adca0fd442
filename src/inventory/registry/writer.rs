//! Keeps the master's keys and cached data as the registry wants them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Registry, wanted};
use crate::inventory::{Health, Inventory, Object, VCenter};
use crate::salt::link::Error;

/// Keys are looked at when an event says that one changed. For what fires none, they are also looked at this often,
/// or less often when there are many, so that the looks cost the same share of a core.
const CHECK_EVERY: Duration = Duration::from_secs(5);
const CHECK_PAUSE_PER_KEY: Duration = Duration::from_millis(10);
/// How old the list of minion keys may be when a new id is claimed.
const KEYS_FRESH: Duration = Duration::from_millis(500);
const BATCH: usize = 100;

impl Registry {
    fn check_every(&self) -> Duration {
        let accepted = self.accepted.borrow();
        CHECK_EVERY.max(CHECK_PAUSE_PER_KEY * (accepted.minions.len() + accepted.objects.len()) as u32)
    }
}

impl Inventory {
    /// Learns which ids minions hold, mends what was deleted of ours, and removes keys that stand for nothing.
    async fn check_keys(&self) -> Result<(), Error> {
        let registry = &self.registry;
        let keys = registry.keys().await?;
        self.estate.write().foreign = &keys.foreign - &keys.ours;
        for id in &keys.contested {
            self.warn_once(format!(
                "a minion has asked for the id {id}, which a vSphere object holds. Give the minion another id, or \
                 accept its key with `salt-key --include-denied --accept {id}`, and the object will take another"
            ));
        }
        let orphans: Vec<_> = {
            let mut entries = registry.entries.write();
            for (id, entry) in &mut entries.by_id {
                if !keys.ours.contains(id) || keys.uncached.contains(id) {
                    entry.written = false;
                    registry.enqueue(entry.object.clone());
                }
            }
            keys.ours.into_iter().filter(|id| !entries.by_id.contains_key(id)).collect()
        };
        // With a new store, a key may belong to an object of a vCenter that has not been read yet.
        let unread = |vcenter: &Arc<VCenter>| {
            vcenter.health() != Health::Up && !self.estate.read().by_moid.contains_key(&vcenter.name)
        };
        let orphans: Vec<_> = orphans
            .into_iter()
            .filter(|id| !self.find(id).is_some_and(|object| object.is_target()))
            .collect();
        if !orphans.is_empty() && !self.vcenters.iter().any(unread) {
            registry.bridge.unregister(&orphans).await?;
        }
        Ok(())
    }

    async fn write(&self, objects: &[Arc<Object>], released: &mut Vec<String>) -> Result<(), Error> {
        let registry = &self.registry;
        let mut changed = HashMap::new();
        for object in objects {
            let mut wanted = wanted(object);
            if let Some(taken) = wanted.take_if(|wanted| self.estate.read().foreign.contains(&wanted.id)) {
                self.yield_id(object, &taken.id);
                // Even with no entry here, an earlier run may have left the object's pillar cached under it.
                released.push(taken.id);
            }
            released.extend(registry.release(object, wanted.as_ref().map(|wanted| wanted.id.as_str())));
            if let Some(wanted) = wanted.filter(|wanted| !registry.holds(object, Some(wanted))) {
                // Answer from now on: the master may publish to the id as soon as its key is there.
                registry.put(object, wanted.clone(), false);
                changed.insert(wanted.id.clone(), (object, wanted));
            }
        }
        released.retain(|id| !self.is_registered(id));
        if !released.is_empty() {
            registry.bridge.unregister(released).await?;
            released.clear();
        }
        let registrations: Vec<_> = changed.values().map(|(_, wanted)| wanted.clone()).collect();
        let refused = if changed.is_empty() {
            HashMap::new()
        } else {
            registry.bridge.register(&registrations).await?
        };
        for (id, (object, wanted)) in changed {
            match refused.get(&id) {
                None => registry.put(object, wanted, true),
                // The next look at the keys tries it again, or moves it off an id that is taken.
                Some(reason) => {
                    self.warn_once(format!("cannot register {id}: {reason}"));
                    self.keys_changed();
                }
            }
        }
        Ok(())
    }
}

/// The one writer of our keys, so that changes reach the master in the order in which they were made.
pub async fn run(inventory: Arc<Inventory>) {
    let registry = &inventory.registry;
    let mut checked = Instant::now();
    let mut released = Vec::new();
    loop {
        let batch: Vec<_> = {
            let mut queue = registry.queue.lock();
            let size = queue.len().min(BATCH);
            queue.drain(..size).collect()
        };
        let (objects, waiting): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let every = registry.check_every();
        let mut check = checked.elapsed() > every;
        check |= checked.elapsed() > KEYS_FRESH
            && objects.iter().any(|object| !inventory.is_registered(&object.id()));
        if objects.is_empty() && !check {
            tokio::select! {
                () = registry.queued.notified() => continue,
                () = registry.keys_changed.notified() => tokio::time::sleep(KEYS_FRESH.saturating_sub(checked.elapsed())).await,
                () = tokio::time::sleep(every.saturating_sub(checked.elapsed())) => {}
            }
            check = true;
        }
        if check {
            if let Err(error) = inventory.check_keys().await {
                inventory.warn_once(format!("cannot read the master's keys: {error}"));
            }
            checked = Instant::now();
        }
        let mut pauses = crate::retry::RECONNECT.pauses();
        while let Err(error) = inventory.write(&objects, &mut released).await {
            inventory.warn_once(format!("cannot register with the master, and will keep trying: {error}"));
            tokio::time::sleep(pauses.next().unwrap_or_default()).await;
        }
        for done in waiting {
            let _ = done.send(());
        }
    }
}
