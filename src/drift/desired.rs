//! An object's highstate, parsed once. Objects share it, or those states of it, that their compiles gave alike.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::record::{Declaration, Label, Verdict};
use crate::input;
use crate::kind::Kind;
use crate::lowstate::harvest::Harvest;
use crate::salt::compiler::{Low, PackedChunk};
use crate::settings::{Family, sealed};
use crate::shared::{Digest, digest};
use crate::states::review::stig;
use crate::states::run::{self, Chunk};
use crate::states::{Declared, Refusal};

pub struct Desired {
    /// Held, so that the next compile finds it.
    pub low: Arc<Low>,
    pub chunks: Vec<Chunk>,
    /// One for each distinct chunk.
    pub states: Vec<Arc<DesiredState>>,
    /// What the states with no scope read, each with the kind that they are for.
    reads: Vec<(Option<Kind>, Family)>,
    /// By kind: a change to such an object below could change a verdict.
    looks_at: [bool; Kind::ALL.len()],
}

pub struct DesiredState {
    pub chunk: Chunk,
    pub declaration: Arc<Declaration>,
    /// The state to judge, or the verdict that it always gets.
    pub declared: Result<Arc<Declared>, Verdict>,
    /// A state that runs only on a condition. It gets no verdict, but is watched, to learn whether it has held.
    pub conditional: Option<Arc<Declared>>,
    /// A digest of what the index takes from it.
    outline: Digest,
}

impl Desired {
    fn new(low: Arc<Low>, all: Vec<Arc<DesiredState>>) -> Self {
        let chunks = all.iter().map(|state| state.chunk.clone()).collect();
        // Salt 3008 lists the target of a `prereq` twice.
        let mut tags = HashSet::new();
        let states = Vec::from_iter(all.iter().filter(|state| tags.insert(&state.declaration.tag)).cloned());
        let (mut reads, mut looks_at) = (Vec::new(), [false; Kind::ALL.len()]);
        for declared in states.iter().filter_map(|state| state.parsed()) {
            let members = declared.scope.lowest().map(|lowest| declared.definition.kind.unwrap_or(lowest));
            let hosts = (!declared.state.reads_of_hosts().is_empty()).then_some(Kind::Esxi);
            for lowest in members.into_iter().chain(hosts) {
                for kind in Kind::ALL.into_iter().filter(|kind| *kind == lowest || kind.contains(lowest)) {
                    looks_at[kind as usize] = true;
                }
            }
            for family in declared.state.reads().into_iter().filter(|_| declared.scope.is_empty()) {
                let read = (declared.definition.kind, family);
                if !reads.contains(&read) {
                    reads.push(read);
                }
            }
        }
        reads.shrink_to_fit();
        Self { low, chunks, states, reads, looks_at }
    }

    pub fn declared(&self) -> impl Iterator<Item = &Declared> {
        self.states.iter().filter_map(|state| state.declared.as_deref().ok())
    }

    /// Families of its own without which an object of this kind gets no verdict.
    pub fn reads(&self, kind: Kind) -> impl Iterator<Item = &Family> {
        self.reads.iter().filter(move |(of, _)| of.is_none_or(|of| of == kind)).map(|(_, family)| family)
    }

    /// Whether a change to an object below could change a verdict.
    pub fn looks_below(&self) -> bool {
        self.looks_at.contains(&true)
    }

    /// The same, for objects of one kind.
    pub fn looks_at(&self, kind: Kind) -> bool {
        self.looks_at[kind as usize]
    }

    /// The same for two highstates that give the index the same.
    pub fn outline(&self) -> Digest {
        let sls = self.low.sls.join("\n");
        digest(self.states.iter().map(|state| &state.outline[..]).chain([sls.as_bytes()]))
    }
}

fn declare(chunk: &Chunk) -> Result<Arc<Declared>, Verdict> {
    let declared = chunk.declared().map_err(|refusal| match refusal {
        Refusal::NotAvailable if chunk.state() == "test" => {
            Verdict::NotChecked("it describes no setting".into())
        }
        Refusal::NotAvailable => {
            Verdict::NotChecked(format!("vSphere objects have no state {}", chunk.function()))
        }
        Refusal::Invalid(failure) => Verdict::Unknown(failure.0.clone()),
    })?;
    if let Some(reason) = run::unsupported(chunk) {
        return Err(Verdict::Unknown(reason));
    }
    Ok(declared.clone())
}

impl DesiredState {
    fn new(packed: &PackedChunk) -> Result<Self, run::Error> {
        let low = packed.unpack();
        let outline = digest([format!("{:?}", Harvest::from_chunks(std::slice::from_ref(&low))).as_bytes()]);
        let chunk = Chunk::new(low)?;
        let (declared, conditional) = match declare(&chunk) {
            Ok(declared) if run::is_conditional(&chunk) => {
                let reason = "it runs only when another state changes or fails";
                (Err(Verdict::NotChecked(reason.into())), Some(declared))
            }
            declared => (declared, None),
        };
        Ok(Self { declaration: declaration(&chunk).shared(), declared, conditional, chunk, outline })
    }

    /// The state, whether it gets a verdict or runs only on a condition.
    pub fn parsed(&self) -> Option<&Declared> {
        self.declared.as_deref().ok().or(self.conditional.as_deref())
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

pub(super) fn sha256(value: &Value) -> Digest {
    digest([value.to_string().as_bytes()])
}

/// What has been made from each lowstate or chunk, for as long as some object holds it.
struct Known<T>(Mutex<HashMap<Digest, Weak<T>>>);

impl<T> Default for Known<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Known<T> {
    fn share(&self, key: Digest, make: impl FnOnce() -> Result<T, run::Error>) -> Result<Arc<T>, run::Error> {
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
    pub fn share(&self, low: &Arc<Low>) -> Result<Arc<Desired>, run::Error> {
        let state = |chunk: &Arc<PackedChunk>| self.states.share(chunk.digest, || DesiredState::new(chunk));
        let states = || low.chunks.iter().map(state).collect::<Result<_, _>>();
        self.whole.share(low.digest, || Ok(Desired::new(low.clone(), states()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_share_the_states_that_are_alike_and_no_other() {
        let state = |name: &str, value: &str| json!({"state": "vmware_esxi", "fun": "advanced_config", "__id__": name, "name": name, "value": value});
        let highstates = Highstates::default();
        let [one, other] = ["one", "other"].map(|own| {
            let chunks = [state("common", "x"), state("own", own)].map(|chunk| PackedChunk::new(&chunk));
            highstates.share(&Low::new(chunks.into(), Arc::default(), false)).unwrap()
        });
        assert!(Arc::ptr_eq(&one.states[0], &other.states[0]));
        assert_eq!([&one, &other].map(|desired| desired.chunks[1].get("value")), ["one", "other"]);
        assert_ne!(one.states[1].declaration, other.states[1].declaration);
    }
}
