//! The lowstate index: which minion or object has which states.

mod backfill;
mod entries;
mod files;
mod graph;
pub mod harvest;
mod ingest;
mod missed;
mod query;
mod report;

use std::sync::Arc;

pub use graph::Field;
use parking_lot::RwLock;
pub use query::{Question, Source};
use serde_json::Value;

use self::entries::Entries;
use self::harvest::{Doubt, Lesson};
use crate::inventory::{Accepted, Inventory};
use crate::salt::arguments::Arguments;
use crate::salt::bridge::Bridge;
use crate::salt::bus::Inbox;
use crate::salt::compiler::{Compiler, Lane, Request, Show};
use crate::salt::job::Job;
use crate::store::{self, Store};

pub struct Index {
    entries: RwLock<Entries>,
    backfill: backfill::Backfill,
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
        let index = Self { entries, backfill: Default::default(), inventory, bridge, compiler, store };
        index.admit(&index.inventory.accepted().borrow());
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
        (tag.starts_with("salt/job/") && memchr::memmem::find(packed, b"state.").is_some())
            || tag == "salt/key"
            || (tag.starts_with("salt/minion/") && tag.ends_with("/start"))
    }

    /// Makes the entries those of the accepted keys. One that is newer than the list is given the benefit of the doubt.
    fn admit(&self, accepted: &Accepted) {
        let mut entries = self.entries.write();
        for (ids, is_object) in [(&accepted.minions, false), (&accepted.objects, true)] {
            for id in ids {
                if entries.minions.get(id).is_some_and(|minion| minion.is_object && !is_object) {
                    self.store.write(entries.remove(id));
                }
                let minion = entries.minion(id);
                (minion.accepted, minion.is_object) = (true, is_object);
            }
        }
        let listed = |id: &String| accepted.minions.contains(id) || accepted.objects.contains(id);
        let gone =
            entries.minions.iter().filter(|(id, minion)| !listed(id) && minion.touched < accepted.as_of);
        for id in gone.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.store.write(entries.remove(&id));
        }
    }

    /// Takes the outcome of our own compile or run for an object that is a target.
    pub fn learn_of_object(&self, id: &str, lesson: Lesson, revision: Arc<str>) {
        let mut entries = self.entries.write();
        let minion = entries.minion(id);
        (minion.accepted, minion.is_object) = (true, true);
        self.store.write(entries.learn(id, lesson, revision, true));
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
        if let Some(lesson @ Lesson::ByHand { .. }) = lesson {
            self.learn_of_object(id, lesson, self.compiler.files_digest());
        }
    }

    pub fn forget(&self, id: &str) {
        self.store.write(self.entries.write().remove(id));
    }

    async fn learn(&self, id: &str, mut lesson: Lesson, revision: Arc<str>, thorough: bool) {
        if matches!(&lesson, Lesson::Whole(harvest) if harvest.states.is_empty())
            && !self.top_renders(id).await
        {
            lesson = Lesson::Doubt(Doubt::Failed);
        }
        let mut entries = self.entries.write();
        self.store.write(entries.learn(id, lesson, revision, thorough));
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
