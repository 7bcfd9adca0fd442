//! The switches and datastores that `kinds` leaves out. They are no targets, and have no events, history or place in
//! the store; they are watched so that a state can be aimed at them from above.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::estate::passes_filters;
use super::id::{self, Holder};
use super::tree::Sighting;
use super::{Object, VCenter};
use crate::config::Config;
use crate::settings::Snapshot;

#[derive(Default)]
pub(super) struct Unlisted {
    /// By vCenter and moid.
    objects: HashMap<String, BTreeMap<String, Arc<Object>>>,
    /// Serials count down from 0, away from the store's.
    last_serial: i64,
}

type Updated = (Vec<(Arc<Object>, Snapshot)>, Vec<Arc<Object>>);

impl Unlisted {
    pub fn of(&self, vcenter: &VCenter) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.get(&vcenter.name).into_iter().flat_map(BTreeMap::values)
    }

    pub fn get(&self, vcenter: &VCenter, moid: &str) -> Option<&Arc<Object>> {
        self.objects.get(&vcenter.name)?.get(moid)
    }

    /// Returns those that were seen, with their settings, and those that went.
    pub fn update(
        &mut self,
        config: &Config,
        vcenter: &Arc<VCenter>,
        seen: &[Sighting],
        gone: &[String],
    ) -> Updated {
        let objects = self.objects.entry(vcenter.name.clone()).or_default();
        let mut departed: Vec<_> = gone.iter().filter_map(|moid| objects.remove(moid)).collect();
        let mut updated = Vec::new();
        let is_unlisted =
            |it: &&Sighting| it.profile.kind.is_always_in_reach() && !config.kinds.contains(&it.profile.kind);
        for Sighting { profile, settings } in seen.iter().filter(is_unlisted) {
            let stays = passes_filters(config, profile);
            if !stays || objects.get(&profile.moid).is_some_and(|known| known.profile().name != profile.name)
            {
                departed.extend(objects.remove(&profile.moid));
            }
            if stays && !objects.contains_key(&profile.moid) {
                let holder = |id: &str| {
                    if objects.values().any(|other| other.state().id == id) {
                        Holder::Sibling
                    } else {
                        Holder::Nobody
                    }
                };
                let id = id::choose(profile.kind, &vcenter.name, &profile.name, &profile.moid, holder);
                self.last_serial -= 1;
                objects.insert(
                    profile.moid.clone(),
                    Object::new(self.last_serial, vcenter.clone(), id, (**profile).clone()).into(),
                );
            }
            if let Some(object) = objects.get(&profile.moid) {
                object.state().profile = Arc::new((**profile).clone());
                updated.push((object.clone(), settings.clone()));
            }
        }
        departed.iter().for_each(|object| object.state().removed = true);
        (updated, departed)
    }
}
