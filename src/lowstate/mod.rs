//! The lowstate index: which minion or object has which states.

mod backfill;
mod entries;
mod files;
mod graph;
pub mod harvest;
mod ingest;
mod keys;
mod loaded;
mod missed;
mod query;
mod reading;
mod report;
mod tree;

use std::sync::Arc;
use std::time::SystemTime;

pub use entries::NEVER_SEEN;
pub use graph::Field;
use parking_lot::{Mutex, RwLock};
pub use query::{Answer, Question, Source, Word, judge, parse};
use serde_json::Value;

use self::entries::Entries;
use self::harvest::Harvest;
use self::harvest::{Doubt, Lesson};
use crate::inventory::Inventory;
use crate::salt::arguments::Arguments;
use crate::salt::bridge::Bridge;
use crate::salt::bus::Inbox;
use crate::salt::compiler::Low;
use crate::salt::compiler::{Compiler, Lane, Request, Show};
use crate::salt::job::Job;
use crate::shared::Digest;
use crate::store::{self, Store};

pub struct Index {
    entries: RwLock<Entries>,
    backfill: backfill::Backfill,
    trees: tree::Trees,
    /// When the folder of accepted keys had last changed, as of the last look at the keys.
    keys_seen: Mutex<Option<SystemTime>>,
    inventory: Arc<Inventory>,
    bridge: Bridge,
    compiler: Arc<Compiler>,
    store: Store,
}

impl Index {
    pub async fn open(
        inventory: Arc<Inventory>,
        bridge: Bridge,
        compiler: Arc<Compiler>,
        store: Store,
    ) -> Result<Arc<Self>, store::Error> {
        let entries = RwLock::new(store.read(Entries::load).await?);
        let (backfill, trees, keys_seen) = Default::default();
        let index = Self { entries, backfill, trees, keys_seen, inventory, bridge, compiler, store };
        index.admit(&index.inventory.accepted().borrow());
        index.doubt_other_spellings();
        Ok(index.into())
    }

    /// `events` are those that [`Index::wants`].
    pub async fn run(self: Arc<Self>, events: Inbox) {
        let follow_keys = async {
            let mut accepted = self.inventory.accepted();
            while accepted.changed().await.is_ok() {
                self.admit(&accepted.borrow_and_update());
            }
        };
        tokio::join!(follow_keys, self.ingest(events), self.run_backfill());
    }

    /// A job that nowhere names a state function teaches nothing, and takes no room from one that does.
    pub fn wants(tag: &str, packed: &[u8]) -> bool {
        let names_a_reader = || {
            ["state.", reading::RENDERER]
                .iter()
                .any(|name| memchr::memmem::find(packed, name.as_bytes()).is_some())
        };
        (tag.starts_with("salt/job/") && names_a_reader())
            || matches!(tag, "salt/key" | "salt/auth")
            || (tag.starts_with("salt/minion/") && tag.ends_with("/start"))
    }

    /// An earlier release stored `a/b` and `a.init` as they were written, where no query now finds them.
    fn doubt_other_spellings(&self) {
        let mut entries = self.entries.write();
        let find = |glob| entries.graph.find(Source::Highstate.layers(), Field::Sls, glob);
        let numbers = find("*/*") | find("*.init");
        let affected = entries
            .minions
            .values()
            .filter(|minion| minion.entry.exact_at.is_none() && numbers.contains(minion.number));
        for id in affected.map(|minion| minion.id.clone()).collect::<Vec<_>>() {
            self.store.write(Vec::from_iter(entries.doubt(&id, "it was read by an earlier release")));
        }
    }

    /// Takes the outcome of our own compile or run for an object that is a target.
    pub fn learn_of_object(&self, id: &str, lesson: Lesson, revision: Arc<str>) {
        let mut entries = self.entries.write();
        let minion = entries.minion(id);
        (minion.accepted, minion.is_object) = (true, true);
        self.store.write(entries.learn(id, lesson, revision, true));
    }

    /// As [`Index::learn_of_object`], for its whole highstate. Most edits leave its `outline` as it was.
    pub fn learn_of_highstate(&self, id: &str, low: &Low, outline: Digest, revision: Arc<str>) {
        let mut entries = self.entries.write();
        if let Some(write) = entries.confirm(id, outline, &revision) {
            return drop(self.store.write(vec![write]));
        }
        let whole =
            |harvest| Lesson::Whole(Harvest { rendered: low.sls.iter().cloned().collect(), ..harvest });
        let lesson = Harvest::from_low(&low.unpack()).map_or(Lesson::Doubt(Doubt::Failed), whole);
        self.store.write(entries.learn(id, lesson, revision, true));
        let minion = entries.minion(id);
        (minion.accepted, minion.is_object, minion.outline) = (true, true, Some(outline));
    }

    /// Notes what a job applied to an object by hand. Its highstate is known from our own compile.
    pub fn learn_of_run(&self, job: &Job, id: &str, returned: &Value) {
        let arguments = Arguments::split(&job.arg);
        let lesson = harvest::lesson(
            job.fun.as_str().unwrap_or_default(),
            !arguments.positional.is_empty(),
            &arguments.named,
            returned,
        );
        if let Some(mut lesson @ Lesson::ByHand { .. }) = lesson {
            if let Lesson::ByHand { harvest, .. } = &mut lesson {
                let named = ingest::named_sls(job.fun.as_str().unwrap_or_default(), &arguments);
                harvest.rendered.extend(named.into_iter().filter(|name| !name.contains(['*', '?', '['])));
            }
            self.learn_of_object(id, lesson, self.compiler.files_digest());
        }
    }

    pub fn forget(&self, id: &str) {
        self.store.write(self.entries.write().remove(id));
    }

    async fn learn(&self, id: &str, mut lesson: Lesson, revision: Arc<str>, exact: bool) {
        if matches!(&lesson, Lesson::Whole(harvest) if harvest.states.is_empty())
            && !self.top_renders(id).await
        {
            lesson = Lesson::Doubt(Doubt::Failed);
        }
        let mut entries = self.entries.write();
        self.store.write(entries.learn(id, lesson, revision, exact));
        if !entries.minion(id).accepted {
            self.inventory.keys_changed();
        }
    }

    /// A minion answers a broken top file as it answers one that gives it nothing, so the master is asked.
    async fn top_renders(&self, id: &str) -> bool {
        let Some(minion) =
            self.bridge.cached(&[&id.to_owned()]).await.ok().and_then(|mut cached| cached.pop())
        else {
            return true;
        };
        let request = Request { show: Show::Top, ..Request::default() };
        let top = self
            .compiler
            .turn(Lane::Inventory)
            .await
            .compile(minion.subject(), &minion.pillar, &request)
            .await;
        top.is_ok_and(|top| top.errors.is_empty())
    }
}
