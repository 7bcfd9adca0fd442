//! Waivers that were given by command and are kept in the store, beside those of pillar.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::policy::Covers;
use super::record::{Declaration, Waiver};
use super::{Monitor, Policy};
use crate::inventory::Object;
use crate::store::{self, Store, Write, notes};

const NOTES: &str = "waivers/";

/// Stored as JSON: add fields with defaults, and never rename one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub key: String,
    /// The pattern that was given. It was matched once, so a waiver follows a rename and covers no later object.
    pub id: String,
    pub objects: BTreeSet<i64>,
    /// A pattern for a control, or for a state's id or name.
    pub control: String,
    /// The one state that it covers, in place of that pattern.
    pub tag: Option<String>,
    /// Unix milliseconds.
    pub since: i64,
    pub waiver: Waiver,
}

impl Stored {
    /// A host that has come back has a new serial, and keeps the waivers of its earlier ones.
    pub fn is_for(&self, object: &Object) -> bool {
        self.objects.contains(&object.serial)
            || object.profile().former_serials.iter().any(|serial| self.objects.contains(serial))
    }

    pub fn covers(&self, state: &Declaration) -> bool {
        match &self.tag {
            Some(tag) => *tag == state.tag,
            None => Covers::either(&self.control).covers(&state.label),
        }
    }
}

/// All the waivers of one object.
#[derive(Clone, Default)]
pub struct Waivers {
    pub policy: Arc<Policy>,
    pub stored: Vec<Arc<Stored>>,
}

impl Waivers {
    /// Of the waivers that cover the state at `now`, the one that lasts longest.
    pub fn of(&self, state: &Declaration, now: i64) -> Option<&Waiver> {
        let stored = self.stored.iter().filter(|stored| stored.waiver.expires > now && stored.covers(state));
        let all = stored.map(|stored| &stored.waiver).chain(self.policy.waiver(&state.label, now));
        all.max_by_key(|waiver| waiver.expires)
    }
}

pub(super) async fn load(store: &Store) -> Result<Vec<Arc<Stored>>, store::Error> {
    let saved = store.read(|db| notes::all::<Stored>(db, NOTES)).await?;
    Ok(saved.into_iter().map(|(_, stored)| stored.into()).collect())
}

impl Monitor {
    pub(super) fn waivers_of(&self, object: &Object, policy: Arc<Policy>) -> Waivers {
        let all = self.waivers.read();
        Waivers { policy, stored: all.iter().filter(|it| it.is_for(object)).cloned().collect() }
    }

    /// Those that have not expired, oldest first.
    pub fn stored_waivers(&self) -> Vec<Arc<Stored>> {
        let mut all = self.waivers.read().clone();
        all.retain(|stored| stored.waiver.expires > store::now());
        all.sort_by_key(|stored| stored.since);
        all
    }

    /// Takes `objects` out of the stored waivers that `ends` picks, adds `new`, and judges those objects again.
    /// `journal` is stored in the same transaction.
    pub fn change_waivers(
        self: &Arc<Self>,
        objects: &[Arc<Object>],
        ends: impl Fn(&Stored) -> bool,
        new: Option<Stored>,
        journal: Vec<Write>,
    ) {
        let (mut all, mut writes) = (self.waivers.write(), journal);
        let save = |stored: &Stored| notes::set(format!("{NOTES}{}", stored.key), stored);
        for stored in all.iter_mut().filter(|stored| ends(stored)) {
            let stored = Arc::make_mut(stored);
            for object in objects {
                let profile = object.profile();
                stored
                    .objects
                    .retain(|serial| *serial != object.serial && !profile.former_serials.contains(serial));
            }
            writes.push(save(stored));
        }
        let is_over =
            |stored: &mut Arc<Stored>| stored.objects.is_empty() || stored.waiver.expires <= store::now();
        writes.extend(
            all.extract_if(.., is_over).map(|stored| notes::remove(format!("{NOTES}{}", stored.key))),
        );
        if let Some(new) = new {
            writes.push(save(&new));
            all.push(new.into());
        }
        self.store.write(writes);
        drop(all);
        objects.iter().for_each(|object| self.evaluate(object));
    }
}
