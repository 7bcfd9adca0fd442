//! Asks minions for the entries that are missing, stale or old, a few at a time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, mpsc};

use super::Index;
use super::harvest::Lesson;
use super::reading::{Reading, Step};
use crate::salt::arguments::Arguments;
use crate::store;

/// A minion refuses a state job while any `state.*` function runs, `state.show_lowstate` included. Called
/// through this one, ours is no state job: it still yields to a user's run, and never blocks one.
pub(super) const WRAPPER: &str = "test.try";
/// How long a batch's first job is waited for. It is short, since it also finds the minions that are down.
const FIRST_PATIENCE: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(180);
const BATCH_EVERY: Duration = Duration::from_secs(5);
/// A state job that never returns stops counting as running after this.
const BUSY_LASTS: Duration = Duration::from_secs(600);

type Answer = (String, Value);

#[derive(Default)]
struct State {
    /// Minions that are being asked: for which function, and where its answer goes.
    asked: HashMap<String, (&'static str, mpsc::UnboundedSender<Answer>)>,
    busy: HashMap<String, Instant>,
    /// Minions whose last try failed: how often in a row, when, and under which revision.
    failed: HashMap<String, (u32, Instant, Arc<str>)>,
    requested: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Backfill {
    state: Mutex<State>,
    wake: Notify,
}

impl Backfill {
    pub fn set_busy<'a>(&self, ids: impl Iterator<Item = &'a str>, busy: bool) {
        let mut state = self.state.lock();
        for id in ids {
            if busy {
                state.busy.insert(id.into(), Instant::now())
            } else {
                state.busy.remove(id)
            };
        }
    }

    pub fn came_back(&self, id: &str) {
        let mut state = self.state.lock();
        state.busy.remove(id);
        state.failed.remove(id);
    }

    pub fn deliver(&self, id: &str, arguments: &Arguments, returned: &Value) {
        let module = arguments.named.get("module").and_then(Value::as_str);
        if let Some((_, answers)) =
            self.state.lock().asked.get(id).filter(|(function, _)| Some(*function) == module)
        {
            let _ = answers.send((id.into(), returned.clone()));
        }
    }

    pub fn request(&self, ids: Vec<String>) {
        self.state.lock().requested.extend(ids);
        self.wake.notify_one();
    }

    /// Whether a try to read the minion has come to nothing since then.
    pub fn failed_since(&self, id: &str, then: Instant) -> bool {
        self.state.lock().failed.get(id).is_some_and(|(_, at, _)| *at > then)
    }

    pub fn requested(&self) -> usize {
        self.state.lock().requested.len()
    }
}

impl Index {
    pub(super) async fn run_backfill(self: &Arc<Self>) {
        let rate = self.inventory.config.backfill_rate as u32;
        let size = (rate * BATCH_EVERY.as_secs() as u32).div_ceil(60);
        let mut batches = tokio::task::JoinSet::new();
        loop {
            while batches.try_join_next().is_some() {}
            let due = self.due(size as usize);
            if due.is_empty() {
                let _ = tokio::time::timeout(Duration::from_secs(2), self.backfill.wake.notified()).await;
                continue;
            }
            let pause = Duration::from_secs(60) * due.len() as u32 / rate;
            let (answers, answered) = mpsc::unbounded_channel();
            self.backfill.state.lock().asked.extend(due.iter().map(|id| (id.clone(), ("", answers.clone()))));
            batches.spawn(self.clone().read_batch(due, answered));
            tokio::time::sleep(pause).await;
        }
    }

    fn oldest_acceptable(&self) -> i64 {
        store::now() - self.inventory.config.backfill_age.as_millis() as i64
    }

    /// Those that were asked for, then those never seen, then the oldest.
    fn due(&self, most: usize) -> Vec<String> {
        let (config, revision) = (&self.inventory.config, self.compiler.files_digest());
        let (entries, mut state) = (self.entries.read(), self.backfill.state.lock());
        let known =
            |id: &String| entries.minions.get(id).is_some_and(|minion| minion.accepted && !minion.is_object);
        state.busy.retain(|id, since| since.elapsed() < BUSY_LASTS && known(id));
        state.requested.retain(known);
        state.failed.retain(|id, _| known(id));
        if revision.is_empty() || (!config.backfill && state.requested.is_empty()) {
            return Vec::new();
        }
        let oldest = self.oldest_acceptable();
        let rests = |id: &String| {
            let pause = |times: u32| Duration::from_secs(5 << times.min(10));
            state.failed.get(id).is_some_and(|(times, at, then)| {
                at.elapsed() < pause(if *then == revision { *times } else { (*times).min(1) })
            })
        };
        let mut due = Vec::new();
        for (id, minion) in entries.minions.iter().filter(|(_, minion)| minion.accepted && !minion.is_object)
        {
            let is_outdated = minion.doubt(&revision).is_some() || minion.entry.exact_at < Some(oldest);
            let requested = state.requested.contains(id);
            if (requested || (config.backfill && is_outdated && !rests(id) && !state.busy.contains_key(id)))
                && !state.asked.contains_key(id)
            {
                due.push((!requested, minion.entry.updated, id));
            }
        }
        due.sort_unstable();
        due.into_iter().take(most).map(|(.., id)| id.clone()).collect()
    }

    /// Takes the minions through their steps together, so that most steps are one job for all.
    async fn read_batch(self: Arc<Self>, ids: Vec<String>, mut answered: mpsc::UnboundedReceiver<Answer>) {
        let revision = self.look(&mut None).await;
        let mut readings: HashMap<_, _> = ids.into_iter().map(|id| (id, Reading::default())).collect();
        while !readings.is_empty() {
            let is_first = readings.values().any(|reading| reading.step == Step::Top);
            self.publish_steps(&readings).await;
            let mut waiting = std::mem::take(&mut readings);
            let mut deadline = tokio::time::Instant::now() + if is_first { FIRST_PATIENCE } else { PATIENCE };
            while !waiting.is_empty()
                && let Ok(Some((id, returned))) = tokio::time::timeout_at(deadline, answered.recv()).await
            {
                let Some(mut reading) = waiting.remove(&id) else { continue };
                // Minions that are down must not hold up those that have answered.
                if is_first {
                    deadline = deadline.min(tokio::time::Instant::now() + BATCH_EVERY);
                }
                match self.advance(&mut reading, &returned).await {
                    Ok(None) => drop(readings.insert(id, reading)),
                    Ok(Some(exact)) => self.finish(&id, reading.lesson(), exact, &revision).await,
                    Err(doubt) => self.finish(&id, doubt.lesson(), false, &revision).await,
                }
            }
            for (id, reading) in waiting {
                self.finish(&id, reading.lesson(), false, &revision).await;
            }
        }
    }

    async fn publish_steps(&self, readings: &HashMap<String, Reading>) {
        let mut jobs: HashMap<&Step, Vec<String>> = HashMap::new();
        for (id, Reading { step, .. }) in readings {
            self.backfill.state.lock().asked.entry(id.clone()).and_modify(|asked| asked.0 = step.function());
            jobs.entry(step).or_default().push(id.clone());
        }
        for (step, ids) in jobs {
            if let Err(error) = self.bridge.publish(&ids, WRAPPER, step.arguments()).await {
                tracing::warn!("the backfill could not publish {}: {error}", step.function());
            }
        }
    }

    async fn finish(&self, id: &str, lesson: Option<Lesson>, exact: bool, revision: &Arc<str>) {
        if let Some(lesson) = lesson {
            self.learn(id, lesson, revision.clone(), exact).await;
        }
        let succeeded = self.entries.read().minions.get(id).is_some_and(|minion| {
            minion.doubt(revision).is_none()
                && (exact || minion.entry.exact_at >= Some(self.oldest_acceptable()))
                && minion.touched.elapsed() < BATCH_EVERY
        });
        let mut state = self.backfill.state.lock();
        state.asked.remove(id);
        state.requested.remove(id);
        let times = state.failed.remove(id).map_or(0, |(times, ..)| times);
        if !succeeded {
            state.failed.insert(id.into(), (times + 1, Instant::now(), revision.clone()));
        }
    }
}
