//! The ids that the master holds for us. Jobs are matched against this, and nothing else.

mod writer;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, oneshot, watch};

pub(super) use self::writer::run;
use super::grains::PackedGrains;
use super::{Inventory, Object};
use crate::salt::bridge::{Bridge, Keys, Registration};
use crate::salt::link::Error;
use crate::salt::matcher::{Subject, Target};
use crate::salt::pillar::Pillar;

struct Entry {
    object: Arc<Object>,
    grains: PackedGrains,
    pillar: Arc<Pillar>,
    /// False until the master is known to hold exactly this.
    written: bool,
}

#[derive(Default)]
struct Entries {
    by_id: HashMap<String, Entry>,
    ids: HashMap<i64, String>,
    /// Objects whose pillar was not in the master's cache at the start, and has not been compiled since.
    lacking_pillar: HashSet<i64>,
}

/// The ids that have an accepted key.
pub struct Accepted {
    pub minions: HashSet<String>,
    pub objects: HashSet<String>,
    /// When the master was asked.
    pub as_of: Instant,
}

pub(super) struct Registry {
    accepted: watch::Sender<Accepted>,
    pub bridge: Bridge,
    entries: RwLock<Entries>,
    queue: Mutex<Vec<(Arc<Object>, oneshot::Sender<()>)>>,
    queued: Notify,
    keys_changed: Notify,
}

impl Registry {
    pub fn new(bridge: Bridge) -> Self {
        let (entries, queue, queued, keys_changed) = Default::default();
        let accepted = Accepted { minions: HashSet::new(), objects: HashSet::new(), as_of: Instant::now() };
        Self { accepted: watch::Sender::new(accepted), bridge, entries, queue, queued, keys_changed }
    }

    pub async fn keys(&self) -> Result<Keys, Error> {
        let as_of = Instant::now();
        let mut keys = self.bridge.keys().await?;
        self.accepted.send_replace(Accepted {
            minions: std::mem::take(&mut keys.minions),
            objects: keys.ours.clone(),
            as_of,
        });
        Ok(keys)
    }

    /// Notes a key that an earlier run left, with what the master has cached for it.
    pub fn adopt(&self, object: &Arc<Object>, cached: Option<Registration>) {
        let written = cached.is_some();
        self.entries.write().lacking_pillar.extend((!written).then_some(object.serial));
        self.put(object, cached.unwrap_or_else(|| object.identity()), written);
    }

    fn put(&self, object: &Arc<Object>, registration: Registration, written: bool) {
        let Registration { id, grains, pillar } = registration;
        let entry = Entry { object: object.clone(), grains: PackedGrains::new(&grains), pillar, written };
        let mut entries = self.entries.write();
        entries.ids.insert(object.serial, id.clone());
        entries.by_id.insert(id, entry);
    }

    /// Stops answering under the object's id unless that is `keep`, and returns the id given up.
    fn release(&self, object: &Object, keep: Option<&str>) -> Option<String> {
        let mut entries = self.entries.write();
        let id = entries.ids.get(&object.serial).filter(|id| Some(id.as_str()) != keep)?.clone();
        entries.ids.remove(&object.serial);
        // Another object may have taken the id over since.
        entries.by_id.get(&id).filter(|entry| entry.object.serial == object.serial)?;
        entries.by_id.remove(&id).map(|_| id)
    }

    fn holds(&self, object: &Object, wanted: Option<&Registration>) -> bool {
        let entries = self.entries.read();
        match (entries.ids.get(&object.serial), wanted) {
            (None, None) => true,
            (Some(id), Some(wanted)) => entries.by_id.get(id).is_some_and(|entry| {
                let is_same = *id == wanted.id && entry.pillar == wanted.pillar;
                entry.written
                    && entry.object.serial == object.serial
                    && is_same
                    && entry.grains.unpack() == wanted.grains
            }),
            _ => false,
        }
    }

    /// Resolves once the master has the object as it now is.
    pub async fn sync(&self, object: &Arc<Object>) {
        if !self.holds(object, wanted(object).as_ref()) {
            let _ = self.enqueue(object.clone()).await;
        }
        self.entries.write().lacking_pillar.remove(&object.serial);
    }

    fn enqueue(&self, object: Arc<Object>) -> oneshot::Receiver<()> {
        let (done, synced) = oneshot::channel();
        self.queue.lock().push((object, done));
        self.queued.notify_one();
        synced
    }
}

fn wanted(object: &Object) -> Option<Registration> {
    let state = object.state();
    let pillar = state.pillar.clone().filter(|_| state.is_target && !state.removed)?;
    Some(Registration { id: state.id.clone(), grains: state.grains.unpack(), pillar })
}

impl Inventory {
    /// The objects that a job's target picks, each with the id that it was picked under.
    pub fn matching(&self, target: &Target) -> Vec<(String, Arc<Object>)> {
        let entries = self.registry.entries.read();
        // Under `not`, a pillar that is merely unknown would match.
        let undecided = Some(&entries.lacking_pillar).filter(|_| target.reads_pillar());
        let (reads_grains, reads_pillar) = (target.reads_grains(), target.reads_pillar());
        let pick = |(id, entry): (&String, &Entry)| {
            let grains = if reads_grains { entry.grains.unpack() } else { Arc::default() };
            let pillar = if reads_pillar { entry.pillar.value() } else { Arc::default() };
            let is_decided = undecided.is_none_or(|serials| !serials.contains(&entry.object.serial));
            (is_decided && target.matches(&Subject { id, grains: &grains, pillar: &pillar }))
                .then(|| (id.clone(), entry.object.clone()))
        };
        match target.ids() {
            Some(ids) => {
                ids.into_iter().filter_map(|id| entries.by_id.get_key_value(id)).filter_map(pick).collect()
            }
            None => entries.by_id.iter().filter_map(pick).collect(),
        }
    }

    /// Whether jobs for this id are ours to answer.
    pub fn is_registered(&self, id: &str) -> bool {
        self.registry.entries.read().by_id.contains_key(id)
    }

    pub fn accepted(&self) -> watch::Receiver<Accepted> {
        self.registry.accepted.subscribe()
    }

    /// Has the master's keys looked at soon, since someone changed one.
    pub fn keys_changed(&self) {
        self.registry.keys_changed.notify_one();
    }
}
