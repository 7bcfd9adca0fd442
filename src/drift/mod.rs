//! Keeps a verdict on every state of every object, and announces the transitions.

mod announce;
mod authors;
pub mod basis;
mod changes;
mod compile;
mod compliance;
mod conflict;
mod consistency;
pub mod coverage;
mod demand;
mod desired;
mod digest;
mod edits;
mod evaluate;
mod evidence;
mod judge;
mod packed;
pub mod policy;
pub mod query;
pub mod record;
mod selection;
pub mod transition;
pub mod waivers;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tokio::sync::{Notify, mpsc};

pub use self::compile::Compilation;
pub use self::compliance::Compliance;
use self::consistency::Consistency;
use self::coverage::Coverage;
pub use self::desired::{Desired, DesiredState, Highstates};
pub use self::judge::why_risky;
use self::packed::Packed;
pub use self::policy::Policy;
pub use self::query::Query;
use self::waivers::Stored;
use crate::inventory::{Inventory, Notice, Object};
use crate::lowstate::Index;
use crate::outbox::Outbox;
use crate::salt::compiler::Compiler;
use crate::salt::freeze::Freeze;
use crate::salt::pillar::Pillar;
use crate::shared::Digest;
use crate::store::{self, Store};

/// The notices that are taken at a time.
const BATCH: usize = 256;

#[derive(Default)]
struct Tracked {
    /// `None` until first compiled.
    desired: Option<Result<Arc<Desired>, String>>,
    policy: Arc<Policy>,
    /// From the last pillar that was whole.
    freeze: Option<Freeze>,
    is_pillar_known: bool,
    record: Packed,
    /// What the object was when it was last compiled.
    compiled_as: Option<(Digest, Arc<Pillar>)>,
    /// A digest of the object's last row in the history.
    summary: Digest,
    /// When it is due to be judged again although nothing has changed, in Unix milliseconds.
    alarm: Option<i64>,
    /// Whether `record` reflects what is known now, and not just the last run or connection.
    current: bool,
    /// By lane: a compile is waiting for its turn.
    queued: [bool; 3],
    /// Compiles that have failed in a row.
    failures: u32,
    retrying: bool,
    /// A live read that a verdict waits for is under way.
    reading: bool,
    inquiry: authors::Inquiry,
    /// The last evaluation, while it waits for an author. Whatever outdates it takes it away.
    put_off: Option<Box<evaluate::Outcome>>,
    indexed_as: Option<String>,
}

type Declared = (Arc<Desired>, Arc<Policy>);

pub struct Monitor {
    inventory: Arc<Inventory>,
    compiler: Arc<Compiler>,
    outbox: Outbox,
    store: Store,
    index: Arc<Index>,
    tracked: Mutex<HashMap<i64, Arc<Mutex<Tracked>>>>,
    /// What `tracked` has of each object that compiles, for judging one object while another is locked.
    compiled: RwLock<HashMap<i64, Declared>>,
    highstates: Highstates,
    consistency: Consistency,
    evaluated: Notify,
    /// Objects that have moved away from a state that held, and when, until the breaker counts them.
    moved: Mutex<Vec<(i64, i64)>>,
    drifts: mpsc::UnboundedSender<Value>,
    /// By vCenter, while its verdicts are current.
    covering: Mutex<HashMap<String, Coverage>>,
    waivers: RwLock<Vec<Arc<Stored>>>,
    /// The pauses of mending, as a report shows them.
    pub pauses: Mutex<Vec<Value>>,
}

impl Monitor {
    pub async fn new(
        inventory: Arc<Inventory>,
        compiler: Arc<Compiler>,
        outbox: Outbox,
        index: Arc<Index>,
        store: &Store,
    ) -> Result<Arc<Self>, store::Error> {
        let records = store.read(store::objects::compliance::<Packed>).await?;
        let moved: Vec<_> =
            records.iter().filter_map(|(serial, record)| Some((*serial, record.head.moved?))).collect();
        let tracked = records
            .into_iter()
            .map(|(serial, record)| (serial, Arc::new(Tracked { record, ..Tracked::default() }.into())));
        let (drifts, to_digest) = mpsc::unbounded_channel();
        tokio::spawn(digest::run(to_digest, outbox.clone()));
        Ok(Arc::new(Self {
            inventory,
            compiler,
            outbox,
            store: store.clone(),
            index,
            tracked: Mutex::new(tracked.collect()),
            compiled: RwLock::default(),
            highstates: Highstates::default(),
            consistency: Consistency::load(store).await?,
            evaluated: Notify::new(),
            moved: moved.into(),
            drifts,
            covering: Mutex::default(),
            waivers: waivers::load(store).await?.into(),
            pauses: Mutex::default(),
        }))
    }

    pub async fn run(self: Arc<Self>, mut notices: mpsc::UnboundedReceiver<Notice>, roots: Vec<PathBuf>) {
        // Nothing is compiled before the files' first revision is known, or an edit in between would be missed.
        let revision = self.first_revision().await;
        let listen = async {
            let mut batch = Vec::new();
            while let count @ 1.. = notices.recv_many(&mut batch, BATCH).await {
                self.take(batch.drain(..));
                // In a wave, verdicts would otherwise pile up in memory faster than they can be stored.
                if count == BATCH {
                    let _ = self.store.write(Vec::new()).await;
                }
                tokio::task::yield_now().await;
            }
        };
        tokio::join!(
            listen,
            self.follow_files(revision, edits::Edits::under(roots)),
            self.roll_pillar(),
            self.keep_coverage(),
            self.review_demand()
        );
    }

    fn take(self: &Arc<Self>, notices: impl Iterator<Item = Notice>) {
        let mut changed = IndexMap::new();
        for notice in notices {
            let object = match notice {
                Notice::Stale(object, lane) => {
                    self.recompile(&object, lane);
                    continue;
                }
                Notice::Changed(object) => object,
                Notice::Removed(object) => {
                    self.compiled.write().remove(&object.serial);
                    let tracked = self.tracked.lock().remove(&object.serial);
                    tracked
                        .and_then(|tracked| tracked.lock().indexed_as.take())
                        .inspect(|id| self.index.forget(id));
                    object
                }
            };
            let looks_at_it = |above: &Arc<Object>| {
                self.compiled
                    .read()
                    .get(&above.serial)
                    .is_some_and(|(desired, _)| desired.looks_at(object.kind))
            };
            let above = self.inventory.above(&object).into_iter().filter(looks_at_it);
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
}
