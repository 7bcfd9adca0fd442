//! The ids that the master holds for us. Jobs are matched against this, and nothing else.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, oneshot, watch};

use super::grains::PackedGrains;
use super::{Health, Inventory, Object};
use crate::salt::bridge::{Bridge, Keys, Registration};
use crate::salt::link::Error;
use crate::salt::matcher::{Subject, Target};
use crate::salt::pillar::Pillar;

/// Keys are looked at when an event says that one changed. For what fires none, they are also looked at this often,
/// or less often when there are many, so that the looks cost the same share of a core.
const CHECK_EVERY: Duration = Duration::from_secs(5);
const CHECK_PAUSE_PER_KEY: Duration = Duration::from_millis(10);
/// How old the list of minion keys may be when a new id is claimed.
const KEYS_FRESH: Duration = Duration::from_millis(500);
const BATCH: usize = 100;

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

    fn check_every(&self) -> Duration {
        let accepted = self.accepted.borrow();
        CHECK_EVERY.max(CHECK_PAUSE_PER_KEY * (accepted.minions.len() + accepted.objects.len()) as u32)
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
        let reads_grains = target.reads_grains();
        let pick = |(id, entry): (&String, &Entry)| {
            let grains = if reads_grains { entry.grains.unpack() } else { Arc::default() };
            let is_decided = undecided.is_none_or(|serials| !serials.contains(&entry.object.serial));
            (is_decided && target.matches(&Subject { id, grains: &grains, pillar: &entry.pillar.value }))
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
        let unread = |vcenter: &Arc<super::VCenter>| {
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
pub(super) async fn run(inventory: Arc<Inventory>) {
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
        while let Err(error) = inventory.write(&objects, &mut released).await {
            inventory.warn_once(format!("cannot register with the master, and will keep trying: {error}"));
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        for done in waiting {
            let _ = done.send(());
        }
    }
}
