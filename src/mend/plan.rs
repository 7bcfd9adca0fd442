//! Which states a mend may write, and the run that keeps to that.

use std::collections::HashMap;

use async_trait::async_trait;
use serde_json::Value;

use super::Request;
use crate::drift::record::{Record, StateRecord, Verdict};
use crate::drift::{Desired, Policy};
use crate::settings::Family;
use crate::states::run::{self, Backend, Chunk, Outcome};
use crate::states::{Declared, ObjectRun};
use crate::store;

/// Why a state may be looked at and not written.
#[derive(Clone, Copy, PartialEq)]
enum Bar {
    Waived,
    Disruptive,
    Cause,
    Flapping,
    Unknown,
}

fn disrupts(chunk: &Chunk) -> bool {
    Declared::new(chunk).is_ok_and(|declared| declared.state.reads().iter().any(Family::is_runtime))
}

pub(super) struct Plan<'a> {
    /// The drifted states to mend.
    pub picked: Vec<&'a StateRecord>,
    /// Some would be picked if they were not flapping.
    pub flapping: bool,
    bars: HashMap<String, Bar>,
}

impl<'a> Plan<'a> {
    pub fn new(record: &'a Record, desired: &Desired, policy: &Policy, request: &Request) -> Self {
        // From the chunks, since a state that runs only on a condition has no verdict.
        let disruptive = desired.chunks.iter().filter(|chunk| disrupts(chunk));
        let bars = disruptive.map(|chunk| (chunk.tag(), Bar::Disruptive)).collect();
        let mut plan = Self { picked: Vec::new(), flapping: false, bars };
        for state in &record.states {
            let bar = match &state.verdict {
                _ if policy.waiver(&state.declaration.label, store::now()).is_some() => Bar::Waived,
                _ if plan.bars.get(&state.declaration.tag) == Some(&Bar::Disruptive) => continue,
                Verdict::Drifted(_) if !request.causes.contains(&state.cause) => Bar::Cause,
                Verdict::Drifted(drift) if drift.changes.is_empty() => continue,
                Verdict::Drifted(_) if state.flapping => Bar::Flapping,
                Verdict::Drifted(_) => {
                    plan.picked.push(state);
                    continue;
                }
                Verdict::Unknown(_) => Bar::Unknown,
                _ => continue,
            };
            plan.flapping |= bar == Bar::Flapping;
            plan.bars.insert(state.declaration.tag.clone(), bar);
        }
        plan
    }

    /// The picked states with what they require or trigger; or the whole highstate.
    pub fn chunks(&self, desired: &Desired, whole: bool) -> Vec<Chunk> {
        let is_picked = |index: &usize| {
            self.picked.iter().any(|state| state.declaration.tag == desired.chunks[*index].tag())
        };
        if whole {
            desired.chunks.clone()
        } else {
            run::related(&desired.chunks, &Vec::from_iter((0..desired.chunks.len()).filter(is_picked)))
        }
    }
}

/// A requisite can bring in a state that must not be written. It passes if it holds, and fails what needs it if not.
pub(super) struct Guarded<'a> {
    pub plan: &'a Plan<'a>,
    pub run: ObjectRun,
}

impl Guarded<'_> {
    fn bar(&self, chunk: &Chunk) -> Option<Bar> {
        self.plan.bars.get(&chunk.tag()).copied()
    }
}

#[async_trait]
impl Backend for Guarded<'_> {
    async fn call(&self, chunk: &Chunk, test: bool) -> Outcome {
        let why = match self.bar(chunk) {
            None => return self.run.call(chunk, test).await,
            Some(Bar::Waived) => return Outcome::passed("Waived, and left as it is"),
            Some(Bar::Disruptive) => "mending never changes power state or maintenance mode",
            Some(Bar::Cause) => "its drift has a cause that was not asked for",
            Some(Bar::Flapping) => "it is flapping",
            Some(Bar::Unknown) => "it could not be judged",
        };
        match self.run.call(chunk, true).await {
            Outcome { result: None, comment, .. } => {
                Outcome::failed(format!("Not mended, since {why}. {comment}"))
            }
            outcome => outcome,
        }
    }

    async fn on_watch(&self, chunk: &Chunk, test: bool) -> Outcome {
        match self.bar(chunk) {
            None => self.run.on_watch(chunk, test).await,
            Some(_) => self.call(chunk, test).await,
        }
    }

    fn has_watch(&self, chunk: &Chunk) -> bool {
        self.run.has_watch(chunk)
    }

    fn pillar(&self) -> &Value {
        self.run.pillar()
    }

    fn rendered_sls(&self) -> &[String] {
        self.run.rendered_sls()
    }
}
