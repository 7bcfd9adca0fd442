//! Keeps a verdict on every state of every object, and announces the transitions.

mod announce;
mod compile;
mod desired;
mod judge;
pub mod record;
mod transition;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use compile::Compilation;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::mpsc;

pub use self::desired::chunks;
use self::desired::{Desired, Highstates};
use self::record::Record;
use self::transition::Clock;
use crate::inventory::{Health, Inventory, Notice, Object};
use crate::lowstate::Index;
use crate::outbox::Outbox;
use crate::salt::compiler::Compiler;
use crate::settings::Family;
use crate::store::{self, Store};

#[derive(Default)]
struct Tracked {
    /// `None` until first compiled.
    desired: Option<Result<Arc<Desired>, String>>,
    record: Record,
    /// Whether `record` reflects what is known now, and not just the last run or connection.
    current: bool,
    /// By lane: a compile is waiting for its turn.
    queued: [bool; 3],
    /// Compiles that have failed in a row.
    failures: u32,
    retrying: bool,
    /// A live read that a verdict waits for is under way.
    reading: bool,
    indexed_as: Option<String>,
}

pub struct Monitor {
    inventory: Arc<Inventory>,
    compiler: Arc<Compiler>,
    outbox: Outbox,
    index: Arc<Index>,
    tracked: Mutex<HashMap<i64, Arc<Mutex<Tracked>>>>,
    highstates: Highstates,
}

impl Monitor {
    pub async fn new(
        inventory: Arc<Inventory>,
        compiler: Arc<Compiler>,
        outbox: Outbox,
        index: Arc<Index>,
        store: &Store,
    ) -> Result<Arc<Self>, store::Error> {
        let records = store.read(store::objects::compliance::<Record>).await?;
        let tracked = records
            .into_iter()
            .map(|(serial, record)| (serial, Arc::new(Tracked { record, ..Tracked::default() }.into())));
        Ok(Arc::new(Self {
            inventory,
            compiler,
            outbox,
            index,
            tracked: Mutex::new(tracked.collect()),
            highstates: Highstates::default(),
        }))
    }

    pub async fn run(self: Arc<Self>, mut notices: mpsc::UnboundedReceiver<Notice>) {
        // Nothing is compiled before the files' first revision is known, or an edit in between would be missed.
        let revision = self.first_revision().await;
        let listen = async {
            let mut batch = Vec::new();
            while notices.recv_many(&mut batch, 256).await > 0 {
                self.take(batch.drain(..));
                tokio::task::yield_now().await;
            }
        };
        tokio::join!(listen, self.follow_files(revision), self.roll_pillar(), self.revisit());
    }

    fn take(self: &Arc<Self>, notices: impl Iterator<Item = Notice>) {
        let mut changed = IndexMap::new();
        for notice in notices {
            let object = match notice {
                Notice::Stale(object, lane) => {
                    self.recompile(&object, lane);
                    continue;
                }
                Notice::Changed(object, _) => object,
                Notice::Removed(object) => {
                    let tracked = self.tracked.lock().remove(&object.serial);
                    tracked
                        .and_then(|tracked| tracked.lock().indexed_as.take())
                        .inspect(|id| self.index.forget(id));
                    object
                }
            };
            let looks_below = |above: &Arc<Object>| matches!(&self.tracked(above).lock().desired, Some(Ok(desired)) if desired.looks_below());
            let above = self.inventory.above(&object).into_iter().filter(looks_below);
            changed.extend([object.clone()].into_iter().chain(above).map(|object| (object.serial, object)));
        }
        changed.values().for_each(|object| self.evaluate(object));
    }

    fn tracked(&self, object: &Object) -> Arc<Mutex<Tracked>> {
        if object.is_removed() {
            return Arc::default();
        }
        self.tracked.lock().entry(object.serial).or_default().clone()
    }

    /// The verdicts as they stand. Until they have been confirmed in this run, the object is unknown.
    pub fn record(&self, object: &Object) -> Record {
        let tracked = self.tracked(object);
        let tracked = tracked.lock();
        if tracked.current {
            return tracked.record.clone();
        }
        let reason = Some("its settings and states are still being loaded".into());
        Record { status: record::Status::Unknown, since: store::now(), reason, ..tracked.record.clone() }
    }

    /// The object's status, or `None` while it has not been evaluated.
    pub fn status(&self, object: &Object) -> Option<record::Status> {
        let tracked = self.tracked(object);
        let tracked = tracked.lock();
        tracked.current.then_some(tracked.record.status)
    }

    fn evaluate(self: &Arc<Self>, object: &Arc<Object>) {
        let tracked = self.tracked(object);
        let mut tracked = tracked.lock();
        tracked.current = false;
        let judgement = match &tracked.desired {
            None => return,
            Some(Err(reason)) => Err(reason.clone()),
            Some(Ok(_)) if matches!(object.vcenter.health(), Health::Starting | Health::Loading) => return,
            Some(Ok(desired)) => match judge::judge(&self.inventory, object, desired) {
                Ok(judgement) => judgement,
                Err(_) if tracked.reading => return,
                Err(unread) => {
                    tracked.reading = true;
                    tokio::spawn(self.clone().read_then_evaluate(object.clone(), unread));
                    return;
                }
            },
        };
        let config = &self.inventory.config;
        let clock = Clock {
            now: store::now(),
            flap_window: config.flap_window.as_millis() as i64,
            flap_limit: config.flap_limit,
        };
        let (record, news) = transition::advance(&tracked.record, judgement, clock);
        if record != tracked.record {
            let events = news.iter().map(|news| announce::event(object, &record, news)).collect();
            self.outbox.send(vec![store::objects::save_compliance(object.serial, &record)], events);
        }
        (tracked.record, tracked.current) = (record, true);
    }

    async fn read_then_evaluate(self: Arc<Self>, object: Arc<Object>, unread: judge::Unread) {
        let mut by_object: IndexMap<i64, (Arc<Object>, Vec<Family>)> = IndexMap::new();
        for (object, family) in unread {
            if let Family::Property(path) = &family {
                object.vcenter.watch_property(object.kind, path);
            }
            let families = &mut by_object.entry(object.serial).or_insert((object, Vec::new())).1;
            if !families.contains(&family) {
                families.push(family);
            }
        }
        futures::future::join_all(
            by_object.values().map(|(object, families)| self.inventory.read_live(object, families)),
        )
        .await;
        self.tracked(&object).lock().reading = false;
        self.evaluate(&object);
    }

    /// Looks again at what time alone can change.
    async fn revisit(self: &Arc<Self>) {
        loop {
            tokio::time::sleep((self.inventory.config.flap_window / 4).min(Duration::from_secs(30))).await;
            for object in self.inventory.objects() {
                if self.tracked(&object).lock().record.states.iter().any(|state| state.flapping) {
                    self.evaluate(&object);
                }
            }
        }
    }
}
