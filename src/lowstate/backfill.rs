//! Asks minions for the entries that are missing, stale or old, a few at a time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use super::Index;
use super::harvest::{Doubt, Harvest, Lesson};
use crate::input::items;
use crate::salt::arguments::Arguments;
use crate::store;

/// A minion refuses a state job while any `state.*` function runs, `state.show_lowstate` included. Called
/// through this one, ours is no state job: it still yields to a user's run, and never blocks one.
pub(super) const WRAPPER: &str = "test.try";
/// Each only reads. The top file and the high data name the SLS files that have no state of their own.
const STEPS: [&str; 3] = ["state.show_top", "state.show_highstate", "state.show_lowstate"];
/// How long each step is waited for. The first is short, since it also finds the minions that are down.
const PATIENCE: [u64; 3] = [20, 180, 180];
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
            self.backfill
                .state
                .lock()
                .asked
                .extend(due.iter().map(|id| (id.clone(), (STEPS[0], answers.clone()))));
            batches.spawn(self.clone().read_batch(due, answered));
            tokio::time::sleep(pause).await;
        }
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
        let oldest = store::now() - config.backfill_age.as_millis() as i64;
        let rests = |id: &String| {
            let pause = |times: u32| Duration::from_secs(5 << times.min(10));
            state.failed.get(id).is_some_and(|(times, at, then)| {
                at.elapsed() < pause(if *then == revision { *times } else { (*times).min(1) })
            })
        };
        let mut due = Vec::new();
        for (id, minion) in entries.minions.iter().filter(|(_, minion)| minion.accepted && !minion.is_object)
        {
            let wanting = minion.doubt(&revision).is_some()
                || !minion.entry.thorough
                || minion.entry.updated < Some(oldest);
            let requested = state.requested.contains(id);
            if (requested || (config.backfill && wanting && !rests(id) && !state.busy.contains_key(id)))
                && !state.asked.contains_key(id)
            {
                due.push((!requested, minion.entry.updated, id));
            }
        }
        due.sort_unstable();
        due.into_iter().take(most).map(|(.., id)| id.clone()).collect()
    }

    async fn read_batch(
        self: Arc<Self>,
        mut ids: Vec<String>,
        mut answered: mpsc::UnboundedReceiver<Answer>,
    ) {
        let revision = self.look(&mut None).await;
        let mut harvests: HashMap<String, Harvest> = HashMap::new();
        for (step, patience) in STEPS.into_iter().zip(PATIENCE) {
            for id in &ids {
                self.backfill.state.lock().asked.entry(id.clone()).and_modify(|asked| asked.0 = step);
            }
            let mut waiting: HashSet<String> = ids.drain(..).collect();
            let arguments = json!([{"module": step, "queue": false, "__kwarg__": true}]);
            if let Err(error) =
                self.bridge.publish(&Vec::from_iter(waiting.iter().cloned()), WRAPPER, arguments).await
            {
                tracing::warn!("the backfill could not publish {step}: {error}");
            }
            let mut deadline = tokio::time::Instant::now() + Duration::from_secs(patience);
            while !waiting.is_empty()
                && let Ok(Some((id, returned))) = tokio::time::timeout_at(deadline, answered.recv()).await
            {
                if !waiting.remove(&id) {
                    continue;
                }
                // Minions that are down must not hold up those that have answered.
                if step == STEPS[0] {
                    deadline = deadline.min(tokio::time::Instant::now() + BATCH_EVERY);
                }
                match absorb(harvests.entry(id.clone()).or_default(), step, &returned) {
                    Ok(()) if step != STEPS[2] => ids.push(id),
                    Ok(()) => self.finish(&id, harvests.remove(&id).map(Lesson::Whole), &revision).await,
                    Err(doubt) => {
                        self.finish(&id, (doubt != Doubt::Busy).then_some(Lesson::Doubt(doubt)), &revision)
                            .await
                    }
                }
            }
            for id in waiting {
                self.finish(&id, None, &revision).await;
            }
            if ids.is_empty() {
                return;
            }
        }
    }

    async fn finish(&self, id: &str, lesson: Option<Lesson>, revision: &Arc<str>) {
        if let Some(lesson) = lesson {
            self.learn(id, lesson, revision.clone(), true).await;
        }
        let mended = self.entries.read().minions.get(id).is_some_and(|minion| {
            minion.doubt(revision).is_none()
                && minion.entry.thorough
                && minion.touched.elapsed() < BATCH_EVERY
        });
        let mut state = self.backfill.state.lock();
        state.asked.remove(id);
        state.requested.remove(id);
        let times = state.failed.remove(id).map_or(0, |(times, ..)| times);
        if !mended {
            state.failed.insert(id.into(), (times + 1, Instant::now(), revision.clone()));
        }
    }
}

/// Adds one step's answer to what is known of a minion. The wrapper turns an exception into `None`.
fn absorb(harvest: &mut Harvest, step: &str, returned: &Value) -> Result<(), Doubt> {
    match step {
        "state.show_top" => {
            let top = returned.as_object().ok_or_else(|| Doubt::of(returned))?;
            let names = top.values().flat_map(items).filter_map(Value::as_str);
            harvest.rendered.extend(names.filter(|name| !name.contains(['*', '?', '['])).map(Into::into));
        }
        "state.show_highstate" => harvest.rendered.extend(Harvest::from_high(returned)?.rendered),
        _ if returned.is_null() => return Err(Doubt::Busy),
        _ => {
            let low = Harvest::from_low(returned)?;
            harvest.states = low.states;
            harvest.rendered.extend(low.rendered);
        }
    }
    Ok(())
}
