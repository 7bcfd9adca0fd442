//! Feeds the watched copy, and reads each object again in turn for changes that vCenter never pushed.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::MissedTickBehavior;

use super::{Health, Inventory, NewValues, Notice, Object, VCenter, properties};
use crate::kind::Kind;
use crate::settings::resource::Live;
use crate::settings::{Family, Path, Reading, Snapshot, Watched};
use crate::store::{self, Store, notes};
use crate::vsphere::{Client, Selection};

/// One slow host must not stop the round, nor many flood vCenter.
const AT_ONCE: usize = 8;
/// The objects whose property is read in one call.
const BATCH: usize = 100;
/// The prefix of the notes that name, as `<vCenter>/<moid>`, the hosts of which vCenter's copy is behind.
const UNPUSHED: &str = "unpushed/";

pub(super) async fn run(inventory: Arc<Inventory>, vcenter: Arc<VCenter>) {
    tokio::join!(sweep_settings(inventory.clone(), vcenter.clone()), sweep_properties(&inventory, &vcenter));
}

/// vSphere pushes no change to some properties, such as `summary.overallStatus`, and its schema does not say which.
async fn sweep_properties(inventory: &Inventory, vcenter: &VCenter) {
    let every = inventory.config.sweep_interval;
    let mut pace = tokio::time::interval_at(tokio::time::Instant::now() + every, every);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        pace.tick().await;
        let _ = vcenter.health.subscribe().wait_for(|health| *health == Health::Up).await;
        for (kind, path) in vcenter.paths.all() {
            let Ok(route) = path.route(kind) else { continue };
            // vCenter itself keeps a VM's configuration, and VMs are many.
            if kind == Kind::Vm && route.property().starts_with("config.") && route.stays_on_object() {
                continue;
            }
            let family = [Family::Property(path.clone())];
            let mut objects = inventory.all_of(vcenter);
            objects.retain(|object| {
                object.kind == kind && object.reach().is_ok() && object.watched.lock().has(&family[0])
            });
            for batch in objects.chunks(BATCH) {
                if !route.stays_on_object() || read_batch(inventory, batch, &path).await.is_none() {
                    for object in batch {
                        let _ = inventory.read_live(object, &family).await;
                    }
                }
            }
        }
    }
}

/// Reads a path of objects of one kind in one call, which fails if one of them has just gone.
async fn read_batch(inventory: &Inventory, objects: &[Arc<Object>], path: &Arc<Path>) -> Option<()> {
    let (began, kind, vcenter) = (Instant::now(), objects[0].kind, &objects[0].vcenter);
    let selection = Selection::default().properties(kind.class(), [path.route(kind).ok()?.property()]);
    let selection = objects.iter().fold(selection, |all, object| all.object(&object.moref));
    for found in vcenter.client.as_ref().ok()?.retrieve(&selection).await.ok()? {
        let snapshot =
            Snapshot::from_iter([(Family::Property(path.clone()), properties::reading(path, kind, &found))]);
        inventory.learn(&inventory.find_moid(vcenter, &found.object.id)?, &snapshot, began, false);
    }
    Some(())
}

async fn sweep_settings(inventory: Arc<Inventory>, vcenter: Arc<VCenter>) {
    let mut reads = tokio::task::JoinSet::new();
    let up = async || drop(vcenter.health.subscribe().wait_for(|health| *health == Health::Up).await);
    loop {
        up().await;
        let mut objects = inventory.objects_of(&vcenter);
        objects.retain(|object| {
            Family::of(object.kind).iter().any(|family| family.is_always_polled() || can_be_behind(family))
        });
        let gap = inventory.config.sweep_interval / objects.len().max(1) as u32;
        let mut pace = tokio::time::interval_at(tokio::time::Instant::now() + gap, gap);
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        if objects.is_empty() {
            pace.tick().await;
        }
        for object in objects {
            pace.tick().await;
            // An outage holds the round up, so that no object loses its turn.
            up().await;
            while reads.try_join_next().is_some() {}
            if reads.len() >= AT_ONCE {
                reads.join_next().await;
            }
            reads.spawn(visit(inventory.clone(), object));
        }
    }
}

/// Whether vCenter's copy of the family can miss a change that was made on the host itself.
fn can_be_behind(family: &Family) -> bool {
    family.live() != Live::AsWatched && !family.is_polled()
}

/// Reads what only a read can tell. For the rest it is enough to have vCenter look, since it pushes what it finds.
async fn visit(inventory: Arc<Inventory>, object: Arc<Object>) {
    let needs_read =
        |family: &Family| matches!(family.live(), Live::Ask(_)) || object.watched.lock().follows_live(family);
    let (read, rest): (Vec<_>, Vec<_>) =
        Family::of(object.kind).iter().filter(|family| !family.is_on_demand()).cloned().partition(needs_read);
    let Ok(handle) = object.handle() else { return };
    let _ = tokio::join!(inventory.read_live(&object, &read), handle.refresh(&rest));
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Pushed,
    Read,
}

impl Inventory {
    /// Takes a family's value from vCenter's updates.
    pub(super) fn push(self: &Arc<Self>, object: &Arc<Object>, family: &Family, reading: &Reading) {
        let mut watched = object.watched.lock();
        let (was_readable, reading) = (watched.is_readable(family), &object.sealed.added_to(family, reading));
        match watched.push(family, reading) {
            Ok(false) => {}
            Ok(true) => self.publish_reading(object, family, reading, Origin::Pushed, was_readable),
            Err(_) if !object.vcenter.is_current() => {
                object
                    .vcenter
                    .needs_live_read
                    .lock()
                    .entry(object.moref.id.clone())
                    .or_default()
                    .insert(family.clone());
            }
            Err(_) => {
                let (inventory, object, family) = (self.clone(), object.clone(), family.clone());
                tokio::spawn(async move { inventory.read_live(&object, &[family]).await });
            }
        }
    }

    /// Called with the watched copy locked, so that the journal gets an object's values in their order.
    fn publish_reading(
        &self,
        object: &Arc<Object>,
        family: &Family,
        reading: &Reading,
        origin: Origin,
        was_readable: bool,
    ) {
        self.notify(Notice::Changed(object.clone()));
        if let Some(table) =
            reading.as_ref().ok().filter(|_| object.is_listed() && family.resource().is_some())
        {
            let after_gap = !was_readable || !object.vcenter.is_current();
            let _ = self.values.send(NewValues {
                object: object.clone(),
                family: family.clone(),
                table: table.clone(),
                pushed: origin == Origin::Pushed,
                after_gap,
            });
        }
    }

    /// Reads from vSphere now, and lets the watched copy learn from it.
    pub async fn read_live(&self, object: &Arc<Object>, families: &[Family]) -> Result<Snapshot, String> {
        let began = Instant::now();
        let snapshot = object.handle()?.read(families).await;
        self.learn(object, &snapshot, began, false);
        Ok(snapshot)
    }

    /// Reads, when its turn comes, what is `wanted` by then. Few do so at once, so that jobs need not wait behind thousands.
    pub async fn read_in_turn(&self, object: &Arc<Object>, wanted: impl Fn() -> Vec<Family>) {
        let _alone = object.reading.lock().await;
        if !wanted().is_empty() {
            let _turn = object.vcenter.background_reads.acquire().await;
            // Boxed, since every object's task may be waiting for its turn at once.
            let _ = Box::pin(self.read_live(object, &wanted())).await;
        }
    }

    /// With `copy_is_untrusted`, a read that failed also takes the place of vCenter's copy.
    pub(super) fn learn(
        &self,
        object: &Arc<Object>,
        snapshot: &Snapshot,
        began: Instant,
        copy_is_untrusted: bool,
    ) {
        let mut watched = object.watched.lock();
        for (family, reading) in snapshot.iter() {
            let was_readable = watched.is_readable(family);
            // One failed call says less than vCenter's own copy does, where there is one.
            let counts = copy_is_untrusted || reading.is_ok() || watched.follows_live(family);
            if (counts || !watched.has(family)) && watched.offer(family, reading, began) {
                self.publish_reading(object, family, reading, Origin::Read, was_readable);
            }
        }
        if object.kind == Kind::Esxi {
            self.note_unpushed(object, &watched);
        }
    }

    /// Called with the watched copy locked, so that the note is stored before any verdict that rests on it.
    fn note_unpushed(&self, host: &Object, watched: &Watched) {
        let (moid, mut unpushed) = (&host.moref.id, host.vcenter.unpushed.lock());
        let key = || format!("{UNPUSHED}{}/{moid}", host.vcenter.name);
        let write = match Family::of(host.kind)
            .iter()
            .any(|family| can_be_behind(family) && watched.follows_live(family))
        {
            true if unpushed.insert(moid.clone()) => notes::set(key(), &true),
            // During the first load, vCenter's cached value has not been checked against the host, so keep the note.
            false if host.vcenter.is_current() && unpushed.remove(moid) => notes::remove(key()),
            _ => return,
        };
        self.outbox.send(vec![write], Vec::new());
    }

    /// After a restart vCenter's copy is all there is, and where it is behind it would pass for compliant.
    pub(super) async fn restore_unpushed(&self, store: &Store) -> Result<(), store::Error> {
        for (key, _) in store.read(|db| notes::all::<bool>(db, UNPUSHED)).await? {
            let Some((name, moid)) = key.split_once('/') else { continue };
            if let Some(vcenter) = self.vcenters.iter().find(|vcenter| vcenter.name == name) {
                vcenter.unpushed.lock().insert(moid.into());
                vcenter.needs_live_read.lock().insert(
                    moid.into(),
                    Family::of(Kind::Esxi).iter().filter(|family| can_be_behind(family)).cloned().collect(),
                );
            }
        }
        Ok(())
    }

    /// The last step of a load: reads what vCenter's copy cannot be trusted for.
    pub(super) async fn read_untrusted(&self, vcenter: &VCenter, client: &Arc<Client>) {
        let wanted = std::mem::take(&mut *vcenter.needs_live_read.lock());
        let reads = wanted.into_iter().map(async |(moid, families)| {
            let object = self.find_moid(vcenter, &moid).filter(|object| object.profile().is_connected())?;
            let began = Instant::now();
            // Not `Object::handle`: the vCenter may count as down until this is done.
            self.learn(
                &object,
                &object.handle_with(client).read(&Vec::from_iter(families)).await,
                began,
                true,
            );
            Some(())
        });
        futures::future::join_all(reads.collect::<Vec<_>>()).await;
    }

    /// Reads what was just written. vCenter's updates will show the same, so the watched copy waits for them.
    pub async fn read_back(&self, object: &Arc<Object>, families: &[Family]) -> Result<Snapshot, String> {
        if families.iter().any(|family| object.watched.lock().follows_live(family)) {
            return self.read_live(object, families).await;
        }
        Ok(object.handle()?.read(families).await)
    }
}
