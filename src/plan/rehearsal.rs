//! A real run of a highstate, requisites and all, in which each write is noted and none is sent.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::compare::Side;
use super::found::Rehearsed;
use super::model::{Audit, Change, Conflict, Problem, Unknown};
use super::readings::Readings;
use crate::changes::{self, Risk};
use crate::drift::{Desired, DesiredState};
use crate::inventory::Object;
use crate::jobs::Services;
use crate::resources::services::SERVICES;
use crate::states::run::{self, Backend, Chunk, Outcome, Report};
use crate::states::scope::Reach;
use crate::states::{self, Declared, Difference, Failure, Finding, Fix, Refusal, Seen, State};
use crate::{input, store};

/// What Salt shows of a state with `no_log`.
const MASK: &str = "**********";

pub(super) struct Rehearsal<'a> {
    pub services: &'a Services,
    pub object: &'a Arc<Object>,
    pub readings: &'a Readings,
    pub side: &'a Side,
    /// Today's rehearsal, if this is the planned one.
    pub before: Option<&'a Rehearsed>,
}

struct Stage<'a> {
    rehearsal: &'a Rehearsal<'a>,
    /// By tag.
    states: HashMap<&'a str, &'a DesiredState>,
    found: Mutex<Rehearsed>,
    /// What the run has changed so far, by object.
    written: Mutex<HashMap<i64, Vec<changes::Change>>>,
}

impl Rehearsal<'_> {
    pub async fn run(&self, desired: &Desired) -> Rehearsed {
        let states = desired.states.iter().map(|state| (&*state.declaration.tag, &**state)).collect();
        let stage = Stage { rehearsal: self, states, found: Mutex::default(), written: Mutex::default() };
        let master = &self.services.master;
        let options = run::Options { test: false, failhard: master.failhard, salt_line: master.line() };
        let chunks: Vec<_> = desired.chunks.iter().map(without_retry).collect();
        stage.note_failures(&run::run(&chunks, &stage, &options).await);
        stage.note_conflicts(desired).await;
        stage.found.into_inner()
    }
}

/// Nothing changes between the attempts of a rehearsal, which would only wait.
fn without_retry(chunk: &Chunk) -> Chunk {
    if chunk.get("retry").is_null() || run::unsupported(chunk).is_some() {
        return chunk.clone();
    }
    let mut low = chunk.low().clone();
    low.shift_remove("retry");
    Chunk::new(low.into()).expect("it was a chunk with that key")
}

fn meaning(difference: &Difference) -> String {
    format!("{} {:?}", difference.path(), difference.fix)
}

fn shown(state: &DesiredState, value: Value) -> Value {
    if is_hidden(state) { MASK.into() } else { value }
}

fn is_hidden(state: &DesiredState) -> bool {
    input::flag(state.chunk.get("no_log")).unwrap_or(false)
}

impl Stage<'_> {
    fn members(&self, declared: &Declared) -> Result<Vec<Arc<Object>>, Failure> {
        let Rehearsal { services, object, .. } = self.rehearsal;
        Ok(match declared.reach(&services.inventory, object)? {
            Reach::Itself => vec![Arc::clone(object)],
            Reach::Members(members) => members,
        })
    }

    async fn act(&self, chunk: &Chunk, test: bool, restarts: bool) -> Outcome {
        let (state, object) = (self.states[&*chunk.tag()], self.rehearsal.object);
        let Some(declared) = state.parsed() else {
            let reason = match chunk.declared() {
                Err(Refusal::Invalid(failure)) => failure.0.clone(),
                _ => format!("vSphere objects have no state {}", chunk.function()),
            };
            return self.refuse(object, state, reason);
        };
        let members = match self.members(declared) {
            Ok(members) => members,
            Err(failure) => return self.refuse(object, state, failure.0),
        };
        let mut all = Outcome::passed("");
        for member in &members {
            let outcome = match declared.state.watched_service().filter(|_| restarts) {
                Some(service) => self.restart(member, state, service, test),
                None => self.converge(member, state, declared, test).await,
            };
            all.changes.extend(outcome.changes);
            if all.result != Some(false) && outcome.result != Some(true) {
                all.result = outcome.result;
            }
        }
        all
    }

    /// With `test`, as for a `prereq` or a state's own `test`, the run writes nothing, so nothing is noted.
    async fn converge(
        &self,
        member: &Arc<Object>,
        state: &DesiredState,
        declared: &Declared,
        test: bool,
    ) -> Outcome {
        let wanted = &declared.state;
        let Rehearsal { services, readings, before, .. } = self.rehearsal;
        let families = wanted.reads();
        let settings = match readings.of(member, &families).await {
            Ok(settings) => settings,
            Err(reason) => return self.cannot_judge(member, state, reason),
        };
        let seen = Seen { object: member, settings: &settings, inventory: &services.inventory };
        let is_unread = || families.iter().any(|family| settings.table(family).is_err());
        let finding = match wanted.compare(&seen) {
            Ok(finding) if finding.skipped.is_some() || finding.differences.is_empty() => {
                return Outcome::passed("");
            }
            Ok(finding) => finding,
            Err(Failure(reason, _)) if is_unread() || !wanted.reads_of_hosts().is_empty() => {
                return self.cannot_judge(member, state, reason);
            }
            Err(Failure(reason, _)) => return self.refuse(member, state, reason),
        };
        if finding.has_unwritable_difference() {
            return self.fail_audit(member, state, &finding);
        }
        // Drift that is there today is taken to be writable, since asking may cost a call to vSphere.
        let is_new = |before: &Rehearsed| {
            finding.differences.iter().any(|it| !before.changes.has(member, meaning(it)))
        };
        let meanings: Vec<_> = finding.differences.iter().map(meaning).collect();
        let finding = match before.is_some_and(is_new) {
            false => finding,
            true => {
                let earlier = self.written.lock().get(&member.serial).cloned().unwrap_or_default();
                match states::preview(&services.states, &seen, declared, &earlier).await {
                    Ok(checked) => checked,
                    Err(failure) => return self.refuse(member, state, failure.0),
                }
            }
        };
        if !test {
            let changes = wanted.changes(&seen, &finding.differences);
            self.written.lock().entry(member.serial).or_default().extend(changes);
            for (difference, meaning) in finding.differences.iter().zip(meanings) {
                let values = [difference.shown_actual(), difference.shown_expected()];
                let change = self.change(member, state, difference.path(), values, difference.risk);
                self.found.lock().changes.add(member, meaning, change);
            }
        }
        changed(test)
    }

    fn restart(&self, member: &Object, state: &DesiredState, service: &str, test: bool) -> Outcome {
        if !test {
            let (family, path) = (SERVICES.family(), format!("services.{service}.restarted"));
            let risk = family.risk(&changes::Change::restart(&family, service), &Default::default());
            let change = self.change(member, state, path.clone(), [false.into(), true.into()], risk);
            self.found.lock().changes.add(member, path, change);
        }
        changed(test)
    }

    fn change(
        &self,
        member: &Object,
        state: &DesiredState,
        path: String,
        values: [Value; 2],
        risk: Risk,
    ) -> Change {
        let Rehearsal { object, side, .. } = self.rehearsal;
        let [old, new] = values.map(|value| shown(state, value));
        let waived = side.policy.waiver(&state.declaration.label, store::now()).is_some();
        let via = (member.serial != object.serial).then(|| object.id());
        Change { state_id: state.chunk.id().into(), path, old, new, risk, waived, via }
    }

    fn fail_audit(&self, member: &Object, state: &DesiredState, finding: &Finding) -> Outcome {
        for difference in finding.differences.iter().filter(|it| matches!(it.fix, Fix::Audit(_))) {
            let [actual, expected] =
                [difference.shown_actual(), difference.shown_expected()].map(|it| shown(state, it));
            let audit =
                Audit { state_id: state.chunk.id().into(), path: difference.path(), actual, expected };
            self.found.lock().audits.add(member, meaning(difference), audit);
        }
        Outcome::failed("")
    }

    fn refuse(&self, member: &Object, state: &DesiredState, reason: String) -> Outcome {
        let meaning = format!("{} {reason}", state.declaration.fingerprint);
        let error = if is_hidden(state) { MASK.into() } else { reason };
        self.found.lock().errors.add(
            member,
            meaning,
            Problem { state_id: Some(state.chunk.id().into()), error },
        );
        Outcome::failed("")
    }

    fn cannot_judge(&self, member: &Object, state: &DesiredState, reason: String) -> Outcome {
        let meaning = format!("{} {:?}", state.declaration.fingerprint, state.declaration.conditions);
        self.found.lock().unknown.add(member, meaning, Unknown { reason });
        Outcome::failed("")
    }

    /// Those that the run itself gives, such as for a requisite that names no state. Ours have no comment.
    fn note_failures(&self, report: &Report) {
        let note = |state_id: Option<&str>, error: &str| {
            let problem = Problem { state_id: state_id.map(Into::into), error: error.trim().into() };
            self.found.lock().errors.add(self.rehearsal.object, format!("{problem:?}"), problem);
        };
        report.value.as_array().into_iter().flatten().filter_map(Value::as_str).for_each(|it| note(None, it));
        for result in report.value.as_object().into_iter().flat_map(Map::values) {
            let comment = result["comment"].as_str().unwrap_or_default();
            let is_consequence = comment.starts_with("One or more requisite failed");
            if result["result"] == false && !comment.is_empty() && !is_consequence {
                note(result["__id__"].as_str(), comment);
            }
        }
    }

    async fn note_conflicts(&self, desired: &Desired) {
        type Reached<'a> = (Arc<Object>, Vec<&'a str>, Vec<&'a dyn State>);
        let mut by_member: IndexMap<i64, Reached> = IndexMap::new();
        for state in &desired.states {
            let Ok(declared) = &state.declared else { continue };
            for member in self.members(declared).unwrap_or_default() {
                let (_, ids, states) =
                    by_member.entry(member.serial).or_insert((member, Vec::new(), Vec::new()));
                ids.push(state.chunk.id());
                states.push(&*declared.state);
            }
        }
        for (member, ids, states) in by_member.values().filter(|(_, ids, _)| ids.len() > 1) {
            let families: Vec<_> = states.iter().flat_map(|state| state.reads()).collect();
            let Ok(settings) = self.rehearsal.readings.of(member, &families).await else { continue };
            let seen =
                Seen { object: member, settings: &settings, inventory: &self.rehearsal.services.inventory };
            for states::Conflict { first, second, path } in states::conflicts(states, &seen) {
                let mut both = [ids[first], ids[second]];
                both.sort();
                let conflict = Conflict { first: both[0].into(), second: both[1].into(), path };
                self.found.lock().conflicts.add(member, format!("{conflict:?}"), conflict);
            }
        }
    }
}

/// Requisites ask only whether there are changes.
fn changed(test: bool) -> Outcome {
    let changes = Map::from_iter([("changed".into(), true.into())]);
    Outcome { result: (!test).then_some(true), changes, ..Outcome::default() }
}

#[async_trait]
impl Backend for Stage<'_> {
    async fn call(&self, chunk: &Chunk, test: bool) -> Outcome {
        self.act(chunk, test, false).await
    }

    async fn on_watch(&self, chunk: &Chunk, test: bool) -> Outcome {
        self.act(chunk, test, true).await
    }

    fn has_watch(&self, chunk: &Chunk) -> bool {
        let declared = self.states.get(&*chunk.tag()).and_then(|state| state.parsed());
        declared.is_some_and(|declared| declared.state.watched_service().is_some())
    }

    fn pillar(&self) -> &Value {
        &self.rehearsal.side.pillar
    }

    fn rendered_sls(&self) -> &[String] {
        &self.rehearsal.side.sls
    }
}
