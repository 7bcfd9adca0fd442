//! Brings the set of objects in line with what a vCenter shows: ids, targets and inventory events.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::json;

use super::departed::{self, Departed};
use super::host_names::HostNames;
use super::id::{self, Holder};
use super::tree::Sighting;
use super::unlisted::Unlisted;
use super::{Inventory, Notice, Object, Profile, VCenter};
use crate::config::Config;
use crate::kind::Kind;
use crate::salt::compiler::Lane;

/// More changes than this at once are compiled in the background, so as not to hold up single ones.
const BULK: usize = 50;

#[derive(Default)]
pub(super) struct Estate {
    pub by_id: HashMap<String, Arc<Object>>,
    pub by_serial: BTreeMap<i64, Arc<Object>>,
    pub by_kind: [BTreeMap<i64, Arc<Object>>; Kind::ALL.len()],
    pub by_moid: HashMap<String, HashMap<String, Arc<Object>>>,
    /// The object that stands for each vCenter.
    pub roots: HashMap<String, Arc<Object>>,
    /// Ids that minion keys hold.
    pub foreign: HashSet<String>,
    pub last_serial: i64,
    pub unlisted: Unlisted,
    pub host_names: HostNames,
    pub former_hosts: Departed,
}

impl Estate {
    pub fn insert(&mut self, object: &Arc<Object>) {
        let vcenter = &object.vcenter.name;
        self.by_id.insert(object.id(), object.clone());
        self.by_serial.insert(object.serial, object.clone());
        self.by_kind[object.kind as usize].insert(object.serial, object.clone());
        self.by_moid.entry(vcenter.clone()).or_default().insert(object.moref.id.clone(), object.clone());
        if object.kind == Kind::VCenter {
            self.roots.insert(vcenter.clone(), object.clone());
        }
    }

    fn get(&self, vcenter: &str, moid: &str) -> Option<Arc<Object>> {
        self.by_moid.get(vcenter)?.get(moid).cloned()
    }

    fn take(&mut self, vcenter: &str, moid: &str) -> Option<Arc<Object>> {
        let object = self.by_moid.get_mut(vcenter)?.remove(moid)?;
        self.by_id.remove(&object.id());
        self.by_serial.remove(&object.serial);
        self.by_kind[object.kind as usize].remove(&object.serial);
        self.roots.retain(|_, root| root.serial != object.serial);
        self.former_hosts.add(&object);
        Some(object)
    }

    fn free_id(&self, vcenter: &str, profile: &Profile) -> String {
        let holder = |id: &str| match self.by_id.get(id) {
            Some(other) if other.kind == profile.kind && other.vcenter.name == vcenter => Holder::Sibling,
            None if !self.foreign.contains(id) => Holder::Nobody,
            _ => Holder::Stranger,
        };
        id::choose(profile.kind, vcenter, &profile.name, &profile.moid, holder)
    }

    /// Gives an object, whose old id has been released, the best id that is free now.
    fn rename(&mut self, object: &Arc<Object>, profile: &Profile, old_name: &str) {
        let id = self.free_id(&object.vcenter.name, profile);
        self.by_id.insert(id.clone(), object.clone());
        let mut state = object.state();
        let old_id = std::mem::replace(&mut state.id, id);
        state.unsaved = true;
        // One that never reached the master has no old name to tell of.
        if state.pillar.is_some() && !state.news.iter().any(|(what, _)| *what == "added") {
            state.news.push(("renamed", json!({"old_id": old_id, "old_name": old_name})));
        }
    }
}

impl Inventory {
    /// Takes the objects that changed and the moids of those that went. `quiet` fires no `added`.
    pub(super) fn commit(
        self: &Arc<Self>,
        vcenter: &Arc<VCenter>,
        seen: Vec<Sighting>,
        mut gone: Vec<String>,
        quiet: bool,
    ) {
        let mut estate = self.estate.write();
        let last_serial = estate.last_serial;
        let mut kept = Vec::new();
        let (mut settings, departed) = estate.unlisted.update(&self.config, vcenter, &seen, &gone);
        for mut sighting in seen {
            let mut known = estate.get(&vcenter.name, &sighting.profile.moid);
            let replaced = known.take_if(|object| sighting.profile.replaces(&object.profile()));
            gone.extend(replaced.map(|object| object.moref.id.clone()));
            if sighting.profile.kind == Kind::Esxi {
                estate.host_names.add(&sighting.profile.name);
            }
            if let Some(object) = &known {
                sighting.profile.fill_from(&object.profile());
            }
            match admits(&self.config, &sighting.profile) {
                true if known.is_none() && estate.former_hosts.may_have(&vcenter.name, &sighting.profile) => {
                }
                true => kept.push((known, sighting)),
                false => gone.push(sighting.profile.moid),
            }
        }
        // Every id that is given up goes first, so that two objects can swap names.
        let removed: Vec<_> = gone.iter().filter_map(|moid| estate.take(&vcenter.name, moid)).collect();
        for (known, sighting) in &kept {
            if let Some(object) =
                known.as_ref().filter(|object| object.profile().name != sighting.profile.name)
            {
                estate.by_id.remove(&object.id());
            }
        }
        // New hosts before new VMs, so that they are targets long before the last VM is compiled.
        kept.sort_by_key(|(known, new)| {
            (known.as_ref().map_or(i64::MAX, |object| object.serial), new.profile.kind)
        });
        let mut stale = Vec::new();
        let mut vacated = Vec::new();
        let arriving: Vec<_> = kept.iter().filter_map(|(_, it)| it.profile.hardware_uuid.clone()).collect();
        let mut handovers = Vec::new();
        for (known, sighting) in kept {
            let before = known.as_ref().map(|object| object.profile());
            if let Some(before) = before.filter(|before| sighting.profile.has_moved_from(before)) {
                let levels = Kind::ALL.into_iter().filter_map(|kind| before.level(kind));
                vacated.extend(levels.filter_map(|level| estate.get(&vcenter.name, &level.moid)));
            }
            let (object, changed) = match known {
                Some(object) => (object.clone(), update(&mut estate, &object, *sighting.profile)),
                None => {
                    let object = add(&mut estate, vcenter, *sighting.profile, &arriving, quiet);
                    if !object.profile().former_serials.is_empty() {
                        handovers.extend([object.save(), departed::hand_over(&object)]);
                    }
                    (object, true)
                }
            };
            if changed {
                self.compose_grains(&object);
                stale.push(object.clone());
            }
            settings.push((object, sighting.settings));
        }
        // Without a filter, only an object that comes or goes can change which VMs are targets.
        if !removed.is_empty()
            || estate.last_serial != last_serial
            || (!stale.is_empty() && self.config.vm_targets.is_some())
        {
            stale.extend(self.choose_targets(&estate));
        }
        drop(estate);
        // All at once: after a crash in the middle of a first load, the rest must not pass for new hosts.
        if quiet {
            self.outbox.send(stale.iter().map(|object| object.save()).collect(), Vec::new());
        }
        if !handovers.is_empty() {
            // A crash must not leave a host in the store under both its old and its new number.
            removed.iter().for_each(|object| object.state().removed = true);
            handovers.extend(removed.iter().map(|object| object.save()));
            self.outbox.send(handovers, Vec::new());
        }
        removed.into_iter().for_each(|object| self.retire(object));
        let lane = if stale.len() > BULK { Lane::Background } else { Lane::Inventory };
        for (object, settings) in settings {
            settings.iter().for_each(|(family, reading)| self.push(&object, family, reading));
        }
        departed.into_iter().for_each(|object| self.notify(Notice::Removed(object)));
        // A verdict on a cluster can rest on a host that has just left it.
        vacated.into_iter().for_each(|above| self.notify(Notice::Changed(above)));
        for object in stale {
            self.notify(Notice::Changed(object.clone()));
            self.notify(Notice::Stale(object, lane));
        }
    }

    /// Moves an object off an id that a minion's key turns out to hold.
    pub(super) fn yield_id(&self, object: &Arc<Object>, id: &str) {
        let mut estate = self.estate.write();
        estate.foreign.insert(id.to_owned());
        if object.id() == id && !object.is_removed() {
            estate.by_id.remove(id);
            let profile = object.profile();
            estate.rename(object, &profile, &profile.name);
            self.compose_grains(object);
            tracing::warn!(
                "a minion's key holds the id {id}, so the {} takes the id {}",
                object.kind.noun(),
                object.id()
            );
            self.notify(Notice::Stale(object.clone(), Lane::Inventory));
        }
    }

    /// Makes objects of the capped kinds targets while there is room, keeping those that are. Returns the ones that changed.
    pub(super) fn choose_targets(&self, estate: &Estate) -> Vec<Arc<Object>> {
        let mut capped: Vec<_> = estate.by_serial.values().filter(|object| object.kind.is_capped()).collect();
        let mut room = self.config.max_targets.saturating_sub(estate.by_id.len() - capped.len());
        capped.sort_by_cached_key(|object| (!object.is_target(), object.kind == Kind::Vm));
        let mut changed = Vec::new();
        for object in capped {
            let mut state = object.state();
            let is_target = room > 0 && may_be_target(&self.config, &state.profile);
            room -= usize::from(is_target);
            if std::mem::replace(&mut state.is_target, is_target) != is_target {
                changed.push(object.clone());
            }
        }
        changed
    }

    pub(super) fn retire(self: &Arc<Self>, object: Arc<Object>) {
        let mut state = object.state();
        (state.removed, state.unsaved) = (true, true);
        state.news.push(("removed", json!({})));
        drop(state);
        self.notify(Notice::Removed(object.clone()));
        let inventory = self.clone();
        tokio::spawn(async move { inventory.publish(&object).await });
    }
}

pub fn admits(config: &Config, profile: &Profile) -> bool {
    config.kinds.contains(&profile.kind) && passes_filters(config, profile)
}

/// `include` and `exclude` never drop a vCenter, and `include` never drops a datacenter.
pub(super) fn passes_filters(config: &Config, profile: &Profile) -> bool {
    let included = matches!(profile.kind, Kind::VCenter | Kind::Datacenter)
        || config.include.as_ref().is_none_or(|filter| profile.is_in(filter));
    let excluded =
        profile.kind != Kind::VCenter && config.exclude.as_ref().is_some_and(|filter| profile.is_in(filter));
    included && !excluded
}

pub(super) fn may_be_target(config: &Config, profile: &Profile) -> bool {
    profile.kind != Kind::Vm || config.vm_targets.as_ref().is_none_or(|filter| profile.is_in(filter))
}

/// `arriving` has the hardware UUID of every host in the same update, this one's too.
fn add(
    estate: &mut Estate,
    vcenter: &Arc<VCenter>,
    mut profile: Profile,
    arriving: &[String],
    quiet: bool,
) -> Arc<Object> {
    let has_twin = || {
        let uuid = profile.hardware_uuid.as_ref();
        arriving.iter().filter(|other| Some(*other) == uuid).count() > 1
            || estate.by_serial.values().any(|other| other.profile().hardware_uuid.as_ref() == uuid)
    };
    let former = estate.former_hosts.take(&vcenter.name, &profile, has_twin);
    if let Some(former) = &former {
        profile.former_serials =
            former.profile.former_serials.iter().copied().chain([former.serial]).collect();
    }
    let news = if former.is_some() { json!({"returned": true}) } else { json!({}) };
    estate.last_serial += 1;
    let id = estate.free_id(&vcenter.name, &profile);
    let object = Arc::new(Object::new(estate.last_serial, vcenter.clone(), id, profile));
    estate.insert(&object);
    let mut state = object.state();
    (state.is_target, state.unsaved) = (!object.kind.is_capped(), true);
    state.set_grains = former.map(|former| former.grains).unwrap_or_default();
    state.news.extend((!quiet).then_some(("added", news)));
    drop(state);
    object
}

/// Returns whether anything changed.
fn update(estate: &mut Estate, object: &Arc<Object>, profile: Profile) -> bool {
    let before = object.profile();
    if *before == profile {
        return false;
    }
    if before.name != profile.name {
        estate.rename(object, &profile, &before.name);
    }
    let mut state = object.state();
    if profile.has_moved_from(&before) {
        let place = |profile: &Profile| {
            let [datacenter, cluster, host] =
                [Kind::Datacenter, Kind::Cluster, Kind::Esxi].map(|kind| profile.level_name(kind));
            json!({"datacenter": datacenter, "cluster": cluster, "host": host, "folder": profile.folder})
        };
        state.news.push(("moved", json!({"old": place(&before), "new": place(&profile)})));
    }
    let reconnected = profile.is_connected() != before.is_connected();
    if reconnected {
        let what = if profile.is_connected() { "connected" } else { "disconnected" };
        state.news.push((what, json!({"connection_state": profile.runtime.connection_state})));
    }
    (state.profile, state.unsaved) = (profile.into(), true);
    drop(state);
    if reconnected {
        object.watched.lock().forget(|family| family.is_polled() || family.resource().is_none());
    }
    true
}
