//! An object's highstate, parsed once and shared by every object whose compile gave the same.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ring::digest;
use serde_json::{Value, json};

use super::record::{Declaration, Label, Verdict};
use crate::states::run::{self, Chunk};
use crate::states::{Declared, Refusal};

pub struct Desired {
    pub chunks: Vec<Chunk>,
    /// For each distinct chunk, the state to judge, or the verdict that it always gets.
    pub states: Vec<(Arc<Declaration>, Result<Declared, Verdict>)>,
}

impl Desired {
    fn new(chunks: Vec<Chunk>) -> Self {
        // Salt 3008 lists the target of a `prereq` twice.
        let mut tags = HashSet::new();
        let states = (0..chunks.len())
            .filter(|index| tags.insert(chunks[*index].tag()))
            .map(|index| (declaration(&chunks[index]).into(), declare(&chunks, index)))
            .collect();
        Self { chunks, states }
    }

    pub fn declared(&self) -> impl Iterator<Item = &Declared> {
        self.states.iter().filter_map(|(_, declared)| declared.as_ref().ok())
    }

    /// Whether a change to an object below could change a verdict.
    pub fn looks_below(&self) -> bool {
        self.declared()
            .any(|declared| !declared.scope.is_empty() || !declared.state.reads_of_hosts().is_empty())
    }
}

fn declare(chunks: &[Chunk], index: usize) -> Result<Declared, Verdict> {
    let chunk = &chunks[index];
    let declared = Declared::new(chunk).map_err(|refusal| match refusal {
        Refusal::NotAvailable if chunk.state() == "test" => {
            Verdict::NotChecked("it describes no setting".into())
        }
        Refusal::NotAvailable => {
            Verdict::NotChecked(format!("vSphere objects have no state {}", chunk.function()))
        }
        Refusal::Invalid(failure) => Verdict::Unknown(failure.0),
    })?;
    if let Some(reason) = run::unsupported(chunk) {
        return Err(Verdict::Unknown(reason));
    }
    if run::is_conditional(chunks, index) {
        return Err(Verdict::NotChecked("it runs only when another state changes or fails".into()));
    }
    Ok(declared)
}

fn declaration(chunk: &Chunk) -> Declaration {
    let mut meaning = json!([chunk.function(), chunk.name(), chunk.args()]);
    meaning.sort_all_objects();
    let given = |key| chunk.low().get(key).filter(|value| !value.is_null()).cloned();
    let label = Label {
        state_id: chunk.id().into(),
        sls: chunk.sls().map(Into::into),
        fun: chunk.function().into(),
        name: chunk.name().into(),
        control: given("control"),
        severity: given("severity"),
    };
    Declaration { tag: chunk.tag(), fingerprint: hex::encode(&sha256(&meaning)[..16]), label }
}

fn sha256(value: &Value) -> Vec<u8> {
    digest::digest(&digest::SHA256, value.to_string().as_bytes()).as_ref().to_vec()
}

#[derive(Default)]
pub struct Highstates(Mutex<HashMap<Vec<u8>, Weak<Desired>>>);

impl Highstates {
    pub fn share(&self, low: &Value) -> Result<Arc<Desired>, run::Error> {
        let key = sha256(low);
        if let Some(desired) = self.0.lock().get(&key).and_then(Weak::upgrade) {
            return Ok(desired);
        }
        let desired = Arc::new(Desired::new(chunks(low)?));
        let mut known = self.0.lock();
        if known.len() == known.capacity() {
            known.retain(|_, desired| desired.strong_count() > 0);
        }
        known.insert(key, Arc::downgrade(&desired));
        Ok(desired)
    }
}

pub fn chunks(low: &Value) -> Result<Vec<Chunk>, run::Error> {
    low.as_array().into_iter().flatten().cloned().map(Chunk::new).collect()
}
