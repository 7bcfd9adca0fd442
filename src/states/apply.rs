//! Runs states on one object: read, compare, have the executor write what differs, and say what came of it.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::options::{self, Source};
use super::readings::Readings;
use super::run::{self, Backend, Chunk, Outcome};
use super::scope::Reach;
use super::{Declared, Difference, Failure, Finding, Refusal, Result, Runtime, Seen, State};
use crate::changes::{Guard, Order, Written};
use crate::input::join;
use crate::inventory::Object;
use crate::resources::services::SERVICES;
use crate::salt::pillar::Pillar;
use crate::settings::{Change, Risk, Snapshot};

/// One run on one object, whose queue the caller holds.
pub struct ObjectRun {
    pub(super) runtime: Arc<Runtime>,
    object: Arc<Object>,
    pillar: Arc<Value>,
    rendered: Arc<[String]>,
    read: Readings,
    definitions: options::Own,
    pub(super) guard: Option<Arc<dyn Guard>>,
    /// The items, by object, that earlier states of a dry run would have changed.
    pretended: Arc<Mutex<HashSet<(i64, String)>>>,
}

impl ObjectRun {
    pub fn new(runtime: &Arc<Runtime>, object: &Arc<Object>) -> Self {
        Self::of(runtime, object, object.pillar().value())
    }

    fn of(runtime: &Arc<Runtime>, object: &Arc<Object>, pillar: Arc<Value>) -> Self {
        Self {
            runtime: runtime.clone(),
            object: object.clone(),
            pillar,
            rendered: Arc::default(),
            read: Readings::new(false),
            definitions: Default::default(),
            guard: None,
            pretended: Arc::default(),
        }
    }

    pub fn with(self, pillar: Arc<Pillar>, cached: bool) -> Self {
        Self { pillar: pillar.value(), read: Readings::new(cached), ..self }
    }

    /// Has the executor ask `guard` before each write, to this object or through it.
    pub fn guarded(self, guard: Arc<dyn Guard>) -> Self {
        Self { guard: Some(guard), ..self }
    }

    /// The part of this run that reaches an object below.
    pub(super) fn on(&self, member: &Arc<Object>) -> Self {
        Self {
            read: Readings::new(self.read.cached),
            guard: self.guard.clone(),
            pretended: self.pretended.clone(),
            ..Self::of(&self.runtime, member, self.pillar.clone())
        }
    }

    /// Names every SLS that was rendered for the run.
    pub fn of_sls(self, rendered: Arc<[String]>) -> Self {
        Self { rendered, ..self }
    }

    /// Reads what the states will look at on the object itself, with as few calls as can be.
    pub async fn read_ahead(&self, chunks: &[Chunk]) {
        if self.read.cached || self.object.reach().is_err() {
            return;
        }
        let always = chunks.iter().filter(|chunk| !run::is_conditional(chunk));
        let mut families = Vec::new();
        for declared in always.filter_map(|chunk| chunk.declared().ok()) {
            if declared.scope.is_empty()
                && declared.definition.kind.is_none_or(|kind| kind == self.object.kind)
            {
                for family in declared.state.reads() {
                    if !families.contains(&family) {
                        families.push(family);
                    }
                }
            }
        }
        if families.len() > 1 {
            self.read.read_ahead(&self.runtime.inventory, &self.object, families).await;
        }
    }

    fn seen<'a>(&'a self, settings: &'a Snapshot) -> Seen<'a> {
        Seen { object: &self.object, settings, inventory: &self.runtime.inventory }
    }

    /// Brings the object to one state, or with `test` says what that would change.
    pub async fn converge(&self, state: &dyn State, test: bool, force: bool) -> Outcome {
        self.try_converge(state, test, force).await.unwrap_or_else(Outcome::from)
    }

    async fn look(&self, state: &dyn State) -> Result<(Snapshot, Finding)> {
        let settings = self.read.get(&self.runtime.inventory, &self.object, &state.reads()).await?;
        let finding = state.look(&self.seen(&settings), self.read.cached).await?;
        Ok((settings, finding))
    }

    async fn try_converge(&self, state: &dyn State, test: bool, force: bool) -> Result<Outcome> {
        let is_old = self.read.are_too_old_to_write_by();
        let (mut settings, mut finding) = self.look(state).await?;
        if is_old && !test && finding.risk().is_some() {
            self.read.forget();
            (settings, finding) = self.look(state).await?;
        }
        let note = state.note(&self.seen(&settings));
        let mut outcome = if let Some(reason) = finding.skipped.take() {
            Outcome::passed(reason)
        } else if finding.differences.is_empty() {
            Outcome::passed(HOLDS)
        } else if finding.has_unwritable_difference() {
            Outcome::failed(format!("{}. This state only audits", finding.describe()))
        } else {
            let seen = self.seen(&settings);
            let source = match (test, self.read.cached) {
                (true, true) => Source::PeersAlone,
                (true, false) => Source::Peers(&self.definitions),
                (false, _) => Source::Own(&self.definitions),
            };
            self.runtime.definitions.check(&seen, &mut finding.differences, source).await?;
            let changes = state.changes(&seen, &finding.differences);
            let order = self.order(&changes, state.forces(&seen, &changes).unwrap_or(force));
            if test {
                self.pretend(&order, &settings, &finding).await?
            } else {
                self.write(state, &order, settings, &finding).await?
            }
        };
        if let Some(note) = note.filter(|_| outcome.result != Some(false)) {
            outcome.comment = format!("{}. {note}", outcome.comment);
        }
        outcome.warnings.append(&mut finding.warnings);
        Ok(outcome)
    }

    fn order<'a>(&'a self, changes: &'a [Change], force: bool) -> Order<'a> {
        Order { object: &self.object, changes, force, guard: self.guard.as_deref() }
    }

    async fn pretend(&self, order: &Order<'_>, settings: &Snapshot, finding: &Finding) -> Result<Outcome> {
        let mut warnings = Vec::new();
        let is_pretended = |path: &str| self.pretended.lock().contains(&(self.object.serial, path.into()));
        if self.read.cached && order.needs_reads() {
            warnings.push("With cached=True, it is not checked whether this change would be refused".into());
        } else {
            match self.runtime.executor.check(order, settings).await {
                Err(error) if error.is_lifted(is_pretended) => {
                    warnings.push(format!("This needs an earlier state's change, since now {error}"))
                }
                checked => checked?,
            }
        }
        let items = order.changes.iter().map(|change| (self.object.serial, change.item_path()));
        self.pretended.lock().extend(items);
        let risk = risk(order, settings);
        let comment = format!("Would change: {}{}", finding.describe(), risk_note(risk));
        Ok(Outcome { comment, changes: finding.changes(), warnings, risk, ..Outcome::default() })
    }

    /// `changes` comes from what is read back, whatever the write reported.
    async fn write(
        &self,
        state: &dyn State,
        order: &Order<'_>,
        mut settings: Snapshot,
        finding: &Finding,
    ) -> Result<Outcome> {
        // What would stop a later family must stop the first.
        if order.changes.iter().any(|change| change.family != order.changes[0].family) {
            self.runtime.executor.check(order, &settings).await?;
        }
        let risk = risk(order, &settings);
        let Written { sent, error, before, after } = self.runtime.executor.write(order).await;
        // A write can change more than it names, so nothing read before it is used again.
        self.read.forget();
        let failure = error.map(Failure::from);
        if let Some(unread) = before.iter().find_map(|(family, _)| after.table(family).err()) {
            let write = failure.map_or("The change was sent".into(), |failure| failure.0);
            return Ok(Outcome {
                sent,
                ..Outcome::failed(format!(
                    "{write}. What changed is unknown, since reading back failed: {unread}"
                ))
            });
        }
        let made = |difference: &Difference| {
            let [old, new] = [&before, &after].map(|side| {
                side.table(&difference.want.family).ok().map(|table| table.get(difference.key()))
            });
            let (old, new) = old.zip(new).filter(|(old, new)| old != new)?;
            Some((
                difference.want.field.clone(),
                json!({"old": difference.show(old), "new": difference.show(new)}),
            ))
        };
        let changes: Map<_, _> = finding.differences.iter().filter_map(made).collect();
        after.iter().for_each(|(family, reading)| settings.set(family.clone(), reading.clone()));
        let outcome = match (failure, state.compare(&self.seen(&settings))) {
            (Some(failure), _) | (None, Err(failure)) => failure.into(),
            (None, Ok(left)) if !left.differences.is_empty() => Outcome::failed(format!(
                "vSphere accepted the change and did not keep it: {}",
                left.describe()
            )),
            _ if changes.is_empty() => Outcome::passed(HOLDS),
            _ => Outcome::passed(format!("Changed {}", join(changes.keys()))),
        };
        if let [only] = after.iter().as_slice() {
            self.read.replace([only.clone()].into_iter().collect());
        }
        Ok(Outcome { risk: risk.filter(|_| !changes.is_empty()), changes, sent, ..outcome })
    }

    pub async fn restart(&self, service: &str, test: bool) -> Outcome {
        let changes = [Change::restart(&SERVICES.family(), service)];
        let Written { sent, error, .. } = if test {
            Written::default()
        } else {
            self.runtime.executor.write(&self.order(&changes, false)).await
        };
        if let Some(error) = error {
            return Outcome { sent, ..Failure::from(error).into() };
        }
        let risk = Some(SERVICES.family().risk(&changes[0], &Default::default()));
        let comment = if test {
            format!("Would restart {service}{}", risk_note(risk))
        } else {
            format!("Restarted {service}")
        };
        let changes = Map::from_iter([("restarted".into(), json!({"old": false, "new": true}))]);
        Outcome { result: (!test).then_some(true), comment, changes, risk, sent, ..Outcome::default() }
    }

    pub(super) async fn act(&self, declared: &Declared, test: bool, watched: bool) -> Outcome {
        match declared.state.watched_service().filter(|_| watched) {
            Some(service) if declared.is_conditional => match self.look(&*declared.state).await {
                Ok((_, Finding { not_applicable: Some(_), skipped, .. })) => {
                    Outcome::passed(skipped.unwrap_or_default())
                }
                Ok(_) => self.restart(service, test).await,
                Err(failure) => failure.into(),
            },
            Some(service) => self.restart(service, test).await,
            None => self.converge(&*declared.state, test, declared.force).await,
        }
    }

    async fn dispatch(&self, chunk: &Chunk, test: bool, watched: bool) -> Outcome {
        let declared = match chunk.declared() {
            Ok(declared) => declared,
            Err(Refusal::NotAvailable) => return Outcome::not_found(chunk.function(), chunk.sls()),
            Err(Refusal::Invalid(failure)) => return failure.clone().into(),
        };
        // An attempt that was given the reading of the last one could never see a change.
        if chunk.low().contains_key("retry") {
            self.read.forget();
        }
        match declared.reach(&self.runtime.inventory, &self.object) {
            Ok(Reach::Itself) => self.act(declared, test, watched).await,
            Ok(Reach::Members(members)) => self.act_on_members(declared, members, test, watched).await,
            Err(miss) => Failure::from(miss).into(),
        }
    }
}

const HOLDS: &str = "Already in the desired state";

fn risk(order: &Order, settings: &Snapshot) -> Option<Risk> {
    let of = |change: &Change| Some(change.family.risk(change, settings.table(&change.family).ok()?));
    order.changes.iter().filter_map(of).max()
}

/// Salt's output shows a state's comment, and not its `risk`.
fn risk_note(risk: Option<Risk>) -> String {
    risk.map(|risk| format!(" (risk: {risk})")).unwrap_or_default()
}

impl From<Failure> for Outcome {
    fn from(Failure(reason, fault): Failure) -> Self {
        Self { fault, ..Self::failed(reason) }
    }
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
        chunk.declared().is_ok_and(|declared| declared.state.watched_service().is_some())
    }

    fn rendered_sls(&self) -> &[String] {
        &self.rendered
    }

    fn pillar(&self) -> &Value {
        &self.pillar
    }
}
