//! Runs states on one object: read, compare, write what differs, and read back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::catalogue::{maintenance, options, services};
use super::run::{Backend, Chunk, Outcome};
use super::scope::Reach;
use super::{Access, Declared, Difference, Failure, Finding, Refusal, Result, Seen, State};
use crate::inventory::{Inventory, Object};
use crate::journal::Authors;
use crate::salt::pillar::Pillar;
use crate::settings::{Family, Snapshot};

/// How long one run trusts what it read, so that many states on one family cost one call.
const FRESH: Duration = Duration::from_secs(10);
/// vCenter's properties can trail a write; these are the waits before a write counts as ignored.
const SETTLING: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_secs(1)];

/// What all runs share.
pub struct Runtime {
    pub inventory: Arc<Inventory>,
    pub authors: Arc<Authors>,
    pub(super) definitions: options::Definitions,
    pub(super) entering: maintenance::Entering,
}

impl Runtime {
    pub fn new(inventory: Arc<Inventory>) -> Arc<Self> {
        Arc::new(Self {
            inventory,
            authors: Arc::default(),
            definitions: Default::default(),
            entering: Default::default(),
        })
    }
}

/// One run on one object, whose queue the caller holds.
pub struct ObjectRun {
    runtime: Arc<Runtime>,
    object: Arc<Object>,
    pillar: Arc<Pillar>,
    /// Answer from the watched copy. Only for dry runs.
    cached: bool,
    rendered: Vec<String>,
    read: Mutex<(Snapshot, Instant)>,
}

impl ObjectRun {
    pub fn new(runtime: &Arc<Runtime>, object: &Arc<Object>) -> Self {
        let read = Mutex::new((Snapshot::default(), Instant::now()));
        Self {
            runtime: runtime.clone(),
            object: object.clone(),
            pillar: object.identity().pillar,
            cached: false,
            rendered: Vec::new(),
            read,
        }
    }

    pub fn with(self, pillar: Arc<Pillar>, cached: bool) -> Self {
        Self { pillar, cached, ..self }
    }

    async fn settings(&self, families: &[Family]) -> Result<Snapshot> {
        self.object.reach()?;
        let mut known = match &mut *self.read.lock() {
            _ if self.cached && self.object.vcenter.is_current() => self.object.snapshot(),
            (known, since) if since.elapsed() < FRESH => known.clone(),
            stale => {
                *stale = (Snapshot::default(), Instant::now());
                Snapshot::default()
            }
        };
        let missing: Vec<_> = families.iter().filter(|family| known.get(family).is_none()).cloned().collect();
        if !missing.is_empty() {
            for (family, reading) in self.runtime.inventory.read_live(&self.object, &missing).await?.iter() {
                known.set(family.clone(), reading.clone());
                if reading.is_ok() {
                    self.read.lock().0.set(family.clone(), reading.clone());
                }
            }
        }
        Ok(known)
    }

    /// Names every SLS that was rendered for the run.
    pub fn of_sls(self, rendered: Vec<String>) -> Self {
        Self { rendered, ..self }
    }

    fn forget(&self) {
        *self.read.lock() = (Snapshot::default(), Instant::now());
    }

    fn seen<'a>(&'a self, settings: &'a Snapshot) -> Seen<'a> {
        Seen { object: &self.object, settings, inventory: &self.runtime.inventory }
    }

    /// Brings the object to one state, or with `test` says what that would change.
    pub async fn converge(&self, state: &dyn State, test: bool) -> Outcome {
        self.try_converge(state, test).await.unwrap_or_else(|failure| Outcome::failed(failure.0))
    }

    async fn try_converge(&self, state: &dyn State, test: bool) -> Result<Outcome> {
        let before = self.settings(&state.reads()).await?;
        let mut finding = state.look(&self.seen(&before), self.cached).await?;
        let mut outcome = if let Some(reason) = finding.skipped.take() {
            Outcome::passed(reason)
        } else if finding.differences.is_empty() {
            Outcome::passed("Already in the desired state")
        } else if finding.only_audits() {
            Outcome::failed(format!("{}. This state only audits", finding.describe()))
        } else {
            let access =
                Access { seen: self.seen(&before), handle: self.object.handle()?, runtime: &self.runtime };
            state.check(&access, &mut finding.differences).await?;
            if test {
                Outcome {
                    comment: format!("Would change: {}", finding.describe()),
                    changes: finding.changes(),
                    ..Outcome::default()
                }
            } else {
                let values = finding
                    .differences
                    .iter()
                    .map(|change| (&change.want.family, change.key(), change.new_value()));
                let _writing = self.runtime.authors.begin(self.object.serial, values);
                let written = state.apply(&access, &finding.differences).await;
                self.verify(state, &finding.differences, written).await
            }
        };
        outcome.warnings = finding.warnings;
        Ok(outcome)
    }

    /// `changes` comes from what is read back, whatever the write reported.
    async fn verify(&self, state: &dyn State, differences: &[Difference], written: Result<()>) -> Outcome {
        let mut pauses = SETTLING.iter().filter(|_| written.is_ok());
        let (after, left) = loop {
            match (self.read_back(state).await, pauses.next()) {
                (Ok((_, left)), Some(pause)) if !left.differences.is_empty() => {
                    tokio::time::sleep(*pause).await
                }
                (Ok(read), _) => break read,
                (Err(error), _) => {
                    let write = written.map_or_else(|failure| failure.0, |()| "The change was sent".into());
                    return Outcome::failed(format!(
                        "{write}. What changed is unknown, since reading back failed: {error}"
                    ));
                }
            }
        };
        let now = |difference: &Difference| {
            after.table(&difference.want.family).ok()?.get(difference.key()).cloned()
        };
        let changed = differences.iter().filter(|difference| now(difference) != difference.actual);
        let changes: Map<_, _> =
            changed.map(|difference| difference.change(now(difference).as_ref())).collect();
        let outcome = match written {
            Err(failure) => Outcome::failed(failure.0),
            Ok(()) if left.differences.is_empty() => {
                Outcome::passed(format!("Changed {}", crate::input::join(changes.keys())))
            }
            Ok(()) => Outcome::failed(format!(
                "vSphere accepted the change and did not keep it: {}",
                left.describe()
            )),
        };
        Outcome { changes, ..outcome }
    }

    async fn read_back(&self, state: &dyn State) -> Result<(Snapshot, Finding)> {
        // A write can change more than it names, so nothing read before it is used again.
        self.forget();
        let after = self.runtime.inventory.read_back(&self.object, &state.reads()).await?;
        let left = state.compare(&self.seen(&after))?;
        self.read.lock().0 = after.clone();
        Ok((after, left))
    }

    async fn restart(&self, service: &str, test: bool) -> Outcome {
        let restarted = async {
            if !test {
                services::act(&self.object.handle()?, "RestartService", service).await?;
            }
            Ok::<_, Failure>(())
        };
        if let Err(failure) = restarted.await {
            return Outcome::failed(failure.0);
        }
        let changes = Map::from_iter([("restarted".into(), serde_json::json!({"old": false, "new": true}))]);
        let comment = format!("{} {service}", if test { "Would restart" } else { "Restarted" });
        Outcome { result: (!test).then_some(true), comment, changes, warnings: Vec::new() }
    }

    async fn act(&self, state: &dyn State, test: bool, watched: bool) -> Outcome {
        match state.watched_service().filter(|_| watched) {
            Some(service) => self.restart(service, test).await,
            None => self.converge(state, test).await,
        }
    }

    async fn dispatch(&self, chunk: &Chunk, test: bool, watched: bool) -> Outcome {
        let declared = match Declared::new(chunk) {
            Ok(declared) => declared,
            Err(Refusal::NotAvailable) => return Outcome::not_found(chunk.function(), chunk.sls()),
            Err(Refusal::Invalid(failure)) => return Outcome::failed(failure.0),
        };
        // An attempt that was given the reading of the last one could never see a change.
        if chunk.low().contains_key("retry") {
            self.forget();
        }
        let members = match declared.reach(&self.runtime.inventory, &self.object) {
            Ok(Reach::Itself) => return self.act(&*declared.state, test, watched).await,
            Ok(Reach::Members(members)) => members,
            Err(miss) => return Outcome::failed(Failure::from(miss).0),
        };
        let declared = &declared;
        let each = |member: Arc<Object>| async move {
            let _turn = member.queue.lock().await;
            let run = ObjectRun::new(&self.runtime, &member).with(self.pillar.clone(), self.cached);
            (member.id(), run.act(&*declared.state, test, watched).await)
        };
        combine(join_all(members.into_iter().map(each)).await)
    }
}

/// One outcome for a scoped state, keyed by the id of each object.
fn combine(outcomes: Vec<(String, Outcome)>) -> Outcome {
    let mut all = Outcome::passed("");
    let mut lines = Vec::new();
    for (id, outcome) in outcomes {
        all.result = match (all.result, outcome.result) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (so_far, this) => so_far.and(this),
        };
        lines.push(format!("{id}: {}", outcome.comment));
        all.warnings.extend(outcome.warnings.iter().map(|warning| format!("{id}: {warning}")));
        if !outcome.changes.is_empty() {
            all.changes.insert(id, outcome.changes.into());
        }
    }
    Outcome { comment: lines.join("\n"), ..all }
}

#[async_trait]
impl Backend for ObjectRun {
    async fn call(&self, chunk: &Chunk, test: bool) -> Outcome {
        self.dispatch(chunk, test, false).await
    }

    async fn on_watch(&self, chunk: &Chunk, test: bool) -> Outcome {
        self.dispatch(chunk, test, true).await
    }

    fn has_watch(&self, chunk: &Chunk) -> bool {
        Declared::new(chunk).is_ok_and(|declared| declared.state.watched_service().is_some())
    }

    fn rendered_sls(&self) -> &[String] {
        &self.rendered
    }

    fn pillar(&self) -> &Value {
        &self.pillar.value
    }
}
