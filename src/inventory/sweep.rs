//! Feeds the watched copy, and reads each host again in turn for changes that vCenter never pushed.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::MissedTickBehavior;

use super::{Health, Inventory, NewValues, Notice, Object, VCenter};
use crate::kind::Kind;
use crate::settings::live::Handle;
use crate::settings::{Family, Reading, Snapshot, Watched};
use crate::store::{self, Store, notes};
use crate::vsphere::{Client, Element};

/// What a host can change without vCenter's properties showing it, and what has no property.
const SWEPT: [Family; 4] =
    [Family::Options, Family::Services, Family::Acceptance, Family::LockdownExceptions];
/// Those of them that vCenter keeps a copy of.
const COPIED: [Family; 2] = [Family::Options, Family::Services];
/// The prefix of the notes that name, as `<vCenter>/<moid>`, the hosts of which that copy is behind.
const UNPUSHED: &str = "unpushed/";

pub(super) async fn run(inventory: Arc<Inventory>, vcenter: Arc<VCenter>) {
    let mut reads = tokio::task::JoinSet::new();
    let up = async || drop(vcenter.health.subscribe().wait_for(|health| *health == Health::Up).await);
    loop {
        up().await;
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
            // An outage holds the round up, so that no host loses its turn.
            up().await;
            // A few at a time: one slow host must not stop the round, nor many flood vCenter.
            while reads.try_join_next().is_some() || (reads.len() >= 8 && reads.join_next().await.is_some()) {
            }
            let inventory = inventory.clone();
            let due = |family: &&Family| SWEPT.contains(family) || host.watched.lock().follows_live(family);
            let families: Vec<_> = Family::of(Kind::Esxi).iter().filter(due).cloned().collect();
            reads.spawn(
                async move { tokio::join!(inventory.read_live(&host, &families), refresh_time(&host)) },
            );
        }
    }
}

/// Has vCenter look at the host's time settings, and so push a change. An auditing account may not.
async fn refresh_time(host: &Object) -> Option<Element> {
    let handle = host.handle().ok().filter(|handle| !handle.client.endpoint().read_only)?;
    let manager = handle.manager("dateTimeSystem").await.ok()?;
    handle.client.call(&Element::call("RefreshDateTimeSystem", &manager, [])).await.ok()
}

impl Inventory {
    /// Takes a family's value from vCenter's updates.
    pub(super) fn push(self: &Arc<Self>, object: &Arc<Object>, family: &Family, reading: &Reading) {
        let mut watched = object.watched.lock();
        let was_readable = watched.is_readable(family);
        match watched.push(family, reading) {
            Ok(false) => {}
            Ok(true) => self.tell(object, family, reading, true, was_readable),
            Err(_) if !object.vcenter.is_current() => {
                object
                    .vcenter
                    .doubted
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
        self.learn(object, &snapshot, began, false);
        Ok(snapshot)
    }

    /// With `doubted`, a read that failed also takes the place of vCenter's copy.
    fn learn(&self, object: &Arc<Object>, snapshot: &Snapshot, began: Instant, doubted: bool) {
        let mut watched = object.watched.lock();
        for (family, reading) in snapshot.iter() {
            let was_readable = watched.is_readable(family);
            // One failed call says less than vCenter's own copy does, where there is one.
            let counts = doubted || reading.is_ok() || watched.follows_live(family);
            if (counts || watched.snapshot().get(family).is_none()) && watched.offer(family, reading, began) {
                self.tell(object, family, reading, false, was_readable);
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
        let write = match COPIED.iter().any(|family| watched.follows_live(family)) {
            true if unpushed.insert(moid.clone()) => notes::set(key(), &true),
            // While the vCenter loads, the copy may be one that has yet to be doubted.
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
                vcenter.doubted.lock().insert(moid.into(), COPIED.into());
            }
        }
        Ok(())
    }

    /// The last step of a load: reads what vCenter's copy cannot be trusted for.
    pub(super) async fn read_doubted(&self, vcenter: &VCenter, client: &Client) {
        let doubted = std::mem::take(&mut *vcenter.doubted.lock());
        let reads = doubted.into_iter().map(async |(moid, families)| {
            let object = self.find_moid(vcenter, &moid).filter(|object| object.profile().is_connected())?;
            let (began, managers, portgroups) =
                (Instant::now(), Default::default(), object.profile().portgroups.clone());
            // Not `Object::handle`: the vCenter may count as down until this is done.
            let handle =
                Handle { client, kind: object.kind, moref: &object.moref, managers: &managers, portgroups };
            self.learn(&object, &handle.read(&Vec::from_iter(families)).await, began, true);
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
