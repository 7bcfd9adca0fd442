//! What an edit does to one object: everything of its planned side that today's side lacks.

use std::sync::Arc;

use serde_json::Value;

use super::found::Rehearsed;
use super::model::{Dropped, Edit, Plan, PolicyChange, Problem, Row, Unknown};
use super::readings::Readings;
use super::rehearsal::Rehearsal;
use crate::drift::record::Label;
use crate::drift::{Desired, Policy};
use crate::inventory::Object;
use crate::jobs::Services;
use crate::salt::compiler::Compiled;
use crate::salt::data::python_str;
use crate::salt::pillar::Pillar;

/// Keys of pillar that stop or narrow an object's runs, beside its waivers and windows.
const SWITCHES: [&str; 4] = ["halosphere:scope", "test", "minion_blackout", "minion_blackout_whitelist"];

/// The outcome of compiling against one set of files.
pub(super) struct Side {
    pub pillar: Arc<Value>,
    pillar_failed: bool,
    pub policy: Policy,
    pub desired: Result<Arc<Desired>, Vec<String>>,
    /// Every SLS that was rendered.
    pub sls: Arc<[String]>,
}

impl Side {
    pub fn new(services: &Services, (pillar, compiled): (Arc<Pillar>, Compiled)) -> Self {
        // The first line of a pillar's errors only announces them.
        let (pillar_failed, pillar) = (pillar.has_errors(), pillar.value());
        let errors = compiled.errors.iter().skip(usize::from(pillar_failed)).map(python_str);
        let prefix = if pillar_failed { "In pillar: " } else { "" };
        let desired = match compiled.errors.is_empty() {
            true => services.monitor.parse(&compiled.low).map_err(|error| vec![error]),
            false => Err(errors.map(|error| format!("{prefix}{error}")).collect()),
        };
        Self { policy: Policy::read(&pillar), pillar, pillar_failed, desired, sls: compiled.low.sls.clone() }
    }

    fn labels(&self) -> impl Iterator<Item = &Label> {
        self.desired.iter().flat_map(|desired| &desired.states).map(|state| &state.declaration.label)
    }

    fn policy_lines(&self) -> Vec<(&'static str, String)> {
        let pillar = &*self.pillar;
        let switches = SWITCHES.into_iter().filter_map(|key| {
            let nested = || key.split(':').try_fold(pillar, |value, part| value.get(part));
            // A site may keep anything under `test`.
            let value =
                pillar.get(key).or_else(nested).filter(|value| key != "test" || value.is_boolean())?;
            Some(("switch", format!("{key}: {value}")))
        });
        let attested =
            self.policy.attested(self.labels()).into_iter().flatten().map(|line| ("attestation", line));
        self.policy.described().into_iter().chain(attested).chain(switches).collect()
    }
}

pub(super) async fn object(services: &Services, object: &Arc<Object>, today: &Side, planned: &Side) -> Plan {
    let mut plan = Plan::default();
    let problem = |error: &String| Row::new(object, Problem { state_id: None, error: error.clone() });
    let desired = match (&planned.desired, &today.desired) {
        (Ok(desired), Ok(old)) if desired.chunks == old.chunks && planned.pillar == today.pillar => {
            return plan;
        }
        (Ok(desired), _) => desired,
        (Err(errors), Err(old)) if errors == old => {
            let reason = format!("it does not compile today either: {}", errors.join("; "));
            return Plan { unknown: vec![Row::new(object, Unknown { reason })], ..plan };
        }
        (Err(errors), _) => return Plan { errors: errors.iter().map(problem).collect(), reached: 1, ..plan },
    };
    plan.reached = 1;
    plan.errors.extend(only_in(&planned.policy.problems, &today.policy.problems).map(problem));
    let [misattested, already] = [planned, today].map(|side| {
        let unreadable = side.policy.attested(side.labels()).into_iter().filter_map(Result::err);
        Vec::from_iter(unreadable.chain(side.policy.stray_attestations(side.labels())))
    });
    plan.errors.extend(only_in(&misattested, &already).map(problem));
    if !today.pillar_failed {
        plan.policy = policy_changes(today, planned).into_iter().map(|it| Row::new(object, it)).collect();
    }
    let (readings, mut before) = (&Readings::default(), Rehearsed::default());
    if let Ok(old) = &today.desired {
        plan.dropped = dropped(old, desired).map(|state| Row::new(object, state)).collect();
        before = Rehearsal { services, object, readings, side: today, before: None }.run(old).await;
    }
    let after =
        Rehearsal { services, object, readings, side: planned, before: Some(&before) }.run(desired).await;
    plan.changes = after.changes.new_since(&before.changes);
    plan.audits = after.audits.new_since(&before.audits);
    plan.conflicts = after.conflicts.new_since(&before.conflicts);
    plan.unknown = after.unknown.new_since(&before.unknown);
    plan.errors.extend(after.errors.new_since(&before.errors));
    plan
}

fn only_in<'a, T: PartialEq>(these: &'a [T], those: &'a [T]) -> impl Iterator<Item = &'a T> {
    these.iter().filter(|item| !those.contains(item))
}

fn policy_changes(today: &Side, planned: &Side) -> Vec<PolicyChange> {
    let (old, new) = (today.policy_lines(), planned.policy_lines());
    let removed = only_in(&old, &new).map(|line| (Edit::Removed, line));
    let both = removed.chain(only_in(&new, &old).map(|line| (Edit::Added, line)));
    both.map(|(change, (what, text))| PolicyChange { what: what.to_string(), change, text: text.clone() })
        .collect()
}

/// A state that only gets other arguments, or only another id, is not lost.
fn dropped<'a>(old: &'a Desired, new: &'a Desired) -> impl Iterator<Item = Dropped> + 'a {
    let states = old.states.iter().map(|state| &state.declaration);
    let lost = states.filter(|old| {
        let mut kept = new.states.iter().map(|state| &state.declaration);
        !kept.any(|new| new.tag == old.tag || new.fingerprint == old.fingerprint)
    });
    lost.map(|state| state.label.clone()).map(|label| Dropped {
        state_id: label.state_id,
        sls: label.sls,
        fun: label.fun,
        name: label.name,
    })
}
