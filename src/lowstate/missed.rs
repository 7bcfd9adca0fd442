//! A return that was missed leaves its minion's entry in doubt, until the minion is read again.

use std::collections::HashSet;

use super::Index;
use crate::salt::bus::Missed;
use crate::store;

const REASON: &str = "one of its returns may have been missed on the event bus";

/// The minions whose returns were missed.
#[derive(Default)]
pub(super) struct Suspects {
    ids: HashSet<String>,
    everyone: bool,
}

impl Suspects {
    pub fn include(&self, id: &str) -> bool {
        self.everyone || self.ids.contains(id)
    }
}

impl Index {
    pub(super) fn note_missed(&self, missed: Missed, suspects: &mut Suspects) {
        let is_minion =
            |id: &&str| self.entries.read().minions.get(*id).is_some_and(|minion| !minion.is_object);
        let ids = match missed {
            Missed::Tags(tags) => {
                let returned = tags.iter().filter_map(|tag| Some(tag.split_once("/ret/")?.1));
                let ids: Vec<String> = returned.filter(is_minion).map(Into::into).collect();
                suspects.ids.extend(ids.clone());
                ids
            }
            Missed::Unknown => {
                suspects.everyone = true;
                self.entries.read().minions.keys().cloned().collect()
            }
        };
        ids.iter().for_each(|id| self.suspect(id));
    }

    /// An object's entry comes from our own compile, and depends on no return.
    pub(super) fn suspect(&self, id: &str) {
        let mut entries = self.entries.write();
        if entries.minions.get(id).is_some_and(|minion| minion.accepted && !minion.is_object) {
            entries.missed_at = Some(store::now());
            if let Some(write) = entries.doubt(id, REASON) {
                self.store.write(vec![write]);
            }
        }
    }
}
