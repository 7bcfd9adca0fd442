//! The jobs in progress on each object, and those already taken.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, OnceCell};

use crate::salt::job::Job;
use crate::store::{self, Store, jobs};

/// How long a jid is remembered after it was last published. Every slice of a batch can have the same one.
const REMEMBER: Duration = Duration::from_secs(3600);
/// The most (jid, object) pairs remembered; past it the older half of the jids goes.
const MAX_TAKEN: usize = 500_000;

#[derive(Default)]
struct Taken {
    by_jid: HashMap<String, (Instant, HashSet<i64>)>,
    since_purge: usize,
}

type InProgress = (Arc<Job>, Arc<Notify>);

#[derive(Default)]
pub struct Running {
    jobs: Mutex<HashMap<i64, Vec<InProgress>>>,
    taken: Mutex<Taken>,
    /// The (jid, object) pairs that earlier processes claimed.
    inherited: OnceCell<HashSet<(String, i64)>>,
}

impl Running {
    /// Returns the signal that kills the job, or `None` if this object has had this jid before.
    pub fn begin(&self, job: &Arc<Job>, object: i64) -> Option<Arc<Notify>> {
        let mut taken = self.taken.lock();
        taken.since_purge += 1;
        if taken.since_purge > MAX_TAKEN / 10 {
            taken.purge();
        }
        let (last, objects) =
            taken.by_jid.entry(job.jid.clone()).or_insert_with(|| (Instant::now(), HashSet::new()));
        *last = Instant::now();
        objects.insert(object).then(|| {
            let kill = Arc::new(Notify::new());
            self.jobs.lock().entry(object).or_default().push((job.clone(), kill.clone()));
            kill
        })
    }

    /// Notes in the store that a job which can write is about to run, or returns false if an earlier process did.
    ///
    /// A store that is failing stops no job, since the job may be what makes room on its disk.
    pub async fn claim(&self, store: &Store, jid: &str, object: i64) -> bool {
        let now = store::now();
        let oldest = now - REMEMBER.as_millis() as i64;
        let inherited =
            self.inherited.get_or_try_init(|| store.read(move |db| jobs::taken(db, oldest))).await;
        let pair = (jid.to_owned(), object);
        if inherited.is_ok_and(|inherited| inherited.contains(&pair)) {
            return false;
        }
        let _ = store.write(vec![jobs::take(pair.0, object, now, oldest)]).await;
        true
    }

    pub fn end(&self, jid: &str, object: i64) {
        let mut jobs = self.jobs.lock();
        let left = jobs.get_mut(&object).map(|own| {
            own.retain(|(job, _)| job.jid != jid);
            own.len()
        });
        if left == Some(0) {
            jobs.remove(&object);
        }
    }

    /// As `saltutil.running` gives them, queued ones included.
    pub fn list(&self, object: i64) -> Vec<Value> {
        let describe = |(job, _): &InProgress| {
            json!({
                "jid": job.jid, "fun": job.fun, "arg": job.arg, "tgt": job.tgt, "tgt_type": job.text("tgt_type"),
                "user": job.text("user"), "ret": job.text("ret"), "pid": std::process::id(),
            })
        };
        self.jobs.lock().get(&object).into_iter().flatten().map(describe).collect()
    }

    /// Returns whether there was such a job.
    pub fn kill(&self, jid: &str, object: i64) -> bool {
        let jobs = self.jobs.lock();
        jobs.get(&object)
            .into_iter()
            .flatten()
            .find(|(job, _)| job.jid == jid)
            .map(|(_, kill)| kill.notify_one())
            .is_some()
    }

    pub fn count(&self) -> usize {
        self.jobs.lock().values().map(Vec::len).sum()
    }
}

impl Taken {
    fn purge(&mut self) {
        self.since_purge = 0;
        let mut keep = REMEMBER;
        if self.by_jid.values().map(|(_, objects)| objects.len()).sum::<usize>() > MAX_TAKEN {
            let mut ages: Vec<_> = self.by_jid.values().map(|(last, _)| last.elapsed()).collect();
            ages.sort_unstable();
            keep = keep.min(ages[ages.len() / 2]);
        }
        self.by_jid.retain(|_, (last, _)| last.elapsed() < keep);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_of_once_is_the_jid_and_the_object() {
        let job: Arc<Job> =
            serde_json::from_value(json!({"jid": "1", "fun": "test.ping", "tgt": "*"})).unwrap();
        let running = Running::default();
        assert!(running.begin(&job, 1).is_some() && running.begin(&job, 2).is_some());
        running.end("1", 1);
        assert!(running.begin(&job, 1).is_none());
        assert_eq!((running.list(1).len(), running.list(2).len()), (0, 1));
    }

    #[tokio::test]
    async fn a_claim_outlasts_the_process() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        assert!(Running::default().claim(&store, "1", 1).await);
        let next = Running::default();
        assert!(!next.claim(&store, "1", 1).await);
        assert!(next.claim(&store, "1", 2).await && next.claim(&store, "2", 1).await);
    }
}
