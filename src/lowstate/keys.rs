//! Keeps one entry for each accepted key, so that a new minion is unvouched and never left out.

use std::time::{Duration, Instant};

use anyhow::Context;

use super::Index;
use crate::config::Master;
use crate::inventory::Accepted;

/// How long a query waits for the list of keys.
const PATIENCE: Duration = Duration::from_secs(10);

impl Index {
    /// Makes the entries those of the accepted keys. One that is newer than the list is given the benefit of the doubt.
    pub(super) fn admit(&self, accepted: &Accepted) {
        let mut entries = self.entries.write();
        for (ids, is_object) in [(&accepted.minions, false), (&accepted.objects, true)] {
            for id in ids {
                if entries.minions.get(id).is_some_and(|minion| minion.is_object && !is_object) {
                    self.store.write(entries.remove(id));
                }
                let minion = entries.minion(id);
                (minion.accepted, minion.is_object) = (true, is_object);
            }
        }
        let listed = |id: &String| accepted.minions.contains(id) || accepted.objects.contains(id);
        let gone =
            entries.minions.iter().filter(|(id, minion)| !listed(id) && minion.touched < accepted.as_of);
        for id in gone.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.store.write(entries.remove(&id));
        }
    }

    /// `auto_accept` and `autosign_file` fire no `salt/key`. The event may be forged, so it only prompts a look.
    pub(super) fn note_signed_in(&self, id: &str) {
        if !self.entries.read().minions.get(id).is_some_and(|minion| minion.accepted) {
            *self.keys_seen.lock() = None;
            self.inventory.keys_changed();
        }
    }

    /// Reads the keys now if they may have changed. One that is copied into place fires no event at all.
    pub(super) async fn catch_up_with_keys(&self, master: &Master) -> anyhow::Result<()> {
        let folder = master.marker_dir.with_file_name("minions");
        // Other key drivers leave the folder alone, and there the event is the only sign.
        let changed = folder.metadata().and_then(|folder| folder.modified()).unwrap_or(std::time::UNIX_EPOCH);
        if *self.keys_seen.lock() == Some(changed) {
            return Ok(());
        }
        let as_of = Instant::now();
        let keys = tokio::time::timeout(PATIENCE, self.bridge.keys()).await.ok().and_then(Result::ok);
        let keys =
            keys.context("cannot read the master's keys, so a minion could be missed; see the master's log")?;
        self.admit(&Accepted { minions: keys.minions, objects: keys.ours, as_of });
        *self.keys_seen.lock() = Some(changed);
        Ok(())
    }
}
