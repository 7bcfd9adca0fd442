//! An object's highstate, parsed once. Objects share it, or those states of it, that their compiles gave alike.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ring::digest;
use serde_json::{Value, json};

use super::record::{Declaration, Label, Verdict};
use crate::input;
use crate::settings::sealed;
use crate::states::review::stig;
use crate::states::run::{self, Chunk};
use crate::states::{Declared, Refusal};

pub struct Desired {
    pub chunks: Vec<Chunk>,
    /// One for each distinct chunk.
    pub states: Vec<Arc<DesiredState>>,
}

pub struct DesiredState {
    pub chunk: Chunk,
    pub declaration: Arc<Declaration>,
    /// The state to judge, or the verdict that it always gets.
    pub declared: Result<Declared, Verdict>,
    /// A state that runs only on a condition. It gets no verdict, but is watched, to learn whether it has held.
    pub conditional: Option<Declared>,
}

impl Desired {
    pub fn declared(&self) -> impl Iterator<Item = &Declared> {
        self.states.iter().filter_map(|state| state.declared.as_ref().ok())
    }

    /// Whether a change to an object below could change a verdict.
    pub fn looks_below(&self) -> bool {
        self.declared()
            .chain(self.states.iter().filter_map(|state| state.conditional.as_ref()))
            .any(|declared| !declared.scope.is_empty() || !declared.state.reads_of_hosts().is_empty())
    }
}

fn declare(chunk: &Chunk) -> Result<Declared, Verdict> {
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
    Ok(declared)
}

impl DesiredState {
    fn new(chunk: Chunk) -> Self {
        let (declared, conditional) = match declare(&chunk) {
            Ok(declared) if run::is_conditional(&chunk) => {
                let reason = "it runs only when another state changes or fails";
                (Err(Verdict::NotChecked(reason.into())), Some(declared))
            }
            declared => (declared, None),
        };
        Self { declaration: declaration(&chunk).shared(), declared, conditional, chunk }
    }
}

fn fingerprint(mut meaning: Value) -> String {
    meaning.sort_all_objects();
    hex::encode(&sha256(&meaning)[..16])
}

fn declaration(chunk: &Chunk) -> Declaration {
    let given = |key| chunk.low().get(key).filter(|value| !value.is_null()).cloned();
    let text = |key| {
        input::text(chunk.get(key)).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    };
    let label = Label {
        state_id: chunk.id().into(),
        sls: chunk.sls().map(Into::into),
        fun: chunk.function().into(),
        name: chunk.name().into(),
        control: given("control"),
        severity: given("severity")
            .or_else(|| stig::severity(&stig::named(chunk.get("control"))).map(Into::into)),
        title: text("title"),
        review: text("review"),
    };
    let conditions =
        chunk.low().iter().filter(|(key, _)| key.starts_with("onchanges") || key.starts_with("onfail"));
    Declaration {
        tag: chunk.tag(),
        fingerprint: fingerprint(json!([chunk.function(), chunk.name(), sealed::in_arguments(chunk.args())])),
        conditions: run::is_conditional(chunk)
            .then(|| fingerprint(conditions.map(|(key, value)| (key.clone(), value.clone())).collect())),
        label,
    }
}

pub(super) fn sha256(value: &Value) -> Vec<u8> {
    digest::digest(&digest::SHA256, value.to_string().as_bytes()).as_ref().to_vec()
}

/// What has been made from each lowstate or chunk, for as long as some object holds it.
struct Known<T>(Mutex<HashMap<Vec<u8>, Weak<T>>>);

impl<T> Default for Known<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Known<T> {
    fn share(&self, low: &Value, make: impl FnOnce() -> Result<T, run::Error>) -> Result<Arc<T>, run::Error> {
        let key = sha256(low);
        if let Some(made) = self.0.lock().get(&key).and_then(Weak::upgrade) {
            return Ok(made);
        }
        let made = Arc::new(make()?);
        let mut known = self.0.lock();
        if known.len() == known.capacity() {
            known.retain(|_, made| made.strong_count() > 0);
        }
        known.insert(key, Arc::downgrade(&made));
        Ok(made)
    }
}

#[derive(Default)]
pub struct Highstates {
    whole: Known<Desired>,
    states: Known<DesiredState>,
}

impl Highstates {
    pub fn share(&self, low: &Value) -> Result<Arc<Desired>, run::Error> {
        self.whole.share(low, || {
            let states = low.as_array().into_iter().flatten().map(|low| self.state(low));
            let mut states = states.collect::<Result<Vec<_>, _>>()?;
            let chunks = states.iter().map(|state| state.chunk.clone()).collect();
            // Salt 3008 lists the target of a `prereq` twice.
            let mut tags = HashSet::new();
            states.retain(|state| tags.insert(state.declaration.tag.clone()));
            Ok(Desired { chunks, states })
        })
    }

    fn state(&self, low: &Value) -> Result<Arc<DesiredState>, run::Error> {
        self.states.share(low, || Chunk::new(low.clone()).map(DesiredState::new))
    }
}

pub fn chunks(low: &Value) -> Result<Vec<Chunk>, run::Error> {
    low.as_array().into_iter().flatten().cloned().map(Chunk::new).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_share_the_states_that_are_alike_and_no_other() {
        let state = |name: &str, value: &str| json!({"state": "vmware_esxi", "fun": "advanced_config", "__id__": name, "name": name, "value": value});
        let highstates = Highstates::default();
        let [one, other] = ["one", "other"]
            .map(|own| highstates.share(&json!([state("common", "x"), state("own", own)])).unwrap());
        assert!(Arc::ptr_eq(&one.states[0], &other.states[0]));
        assert_eq!([&one, &other].map(|desired| desired.chunks[1].get("value")), ["one", "other"]);
        assert_ne!(one.states[1].declaration, other.states[1].declaration);
    }
}
