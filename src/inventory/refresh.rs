//! Keeps an object's grains and pillar current, and tells the master.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::{Map, Value};

use super::{Inventory, Object, grains, object::State};
use crate::input;
use crate::invalid;
use crate::salt::bridge::Registration;
use crate::salt::compiler::{Provided, Request, Subject, Turn};
use crate::salt::link;

/// An object's identity with its grains and pillar freshly compiled.
pub struct Prepared {
    /// While there are errors, it keeps its last grains and pillar, and the pillar lists them under `_errors`.
    pub identity: Registration,
    /// Why the grains or the pillar are not whole. No state may be compiled from them then.
    pub errors: Vec<String>,
}

impl Object {
    /// An error for each grains provider that failed when it was last run.
    pub fn failed_providers(&self) -> Vec<String> {
        let state = self.state();
        let failed = state.provided.iter().filter(|provider| provider.error.is_some());
        // What it raised may hold a secret.
        failed
            .map(|it| format!("The grains provider {} failed; the master's log says why", it.name))
            .collect()
    }
}

impl Registration {
    pub fn subject(&self) -> Subject<'_> {
        Subject { id: &self.id, grains: &self.grains }
    }
}

impl Inventory {
    /// Runs the grains providers and compiles the pillar. The caller holds `object.compiling`.
    pub async fn prepare(&self, object: &Object, turn: &Turn<'_>) -> Prepared {
        let mut errors = match self.run_providers(object, turn).await {
            Ok(()) => object.failed_providers(),
            Err(error) => vec![format!("The grains providers could not be run: {error}")],
        };
        let mut identity = object.identity();
        match turn.pillar(identity.subject(), &Request::default()).await {
            Ok((pillar, failures)) => {
                errors.extend(failures);
                // A part of a pillar is better than none, for an object that has none yet.
                if errors.is_empty() || identity.pillar.is_blank() {
                    identity.pillar = pillar;
                }
            }
            Err(error) => errors.push(error.to_string()),
        }
        if !errors.is_empty() {
            identity.pillar = identity.pillar.with_errors(&errors);
        }
        object.state().pillar = Some(identity.pillar.clone());
        Prepared { identity, errors }
    }

    async fn run_providers(&self, object: &Object, turn: &Turn<'_>) -> Result<(), link::Error> {
        let mut provided = Vec::new();
        if self.has_providers.load(Ordering::Relaxed) {
            let (id, own) = (object.id(), Value::from(self.own_grains(object, &object.state())));
            let answer = turn.grains(Subject { id: &id, grains: &own }).await;
            let has_failed = !answer.as_ref().is_ok_and(|all| all.iter().all(|it| it.error.is_none()));
            if has_failed && object.state().provided.is_empty() {
                self.recall_provided(object, &id, &own).await;
            }
            provided = answer?;
        }
        let mut state = object.state();
        if !(provided.is_empty() && state.provided.is_empty()) {
            grains::keep_for_failed(&mut provided, &state.provided);
            state.provided = provided;
            drop(state);
            self.compose_grains(object);
        }
        Ok(())
    }

    /// After a restart, only the master's cache knows what the providers last gave.
    async fn recall_provided(&self, object: &Object, id: &String, own: &Value) {
        if !self.is_registered(id) {
            return;
        }
        let Some(cached) = self.registry.bridge.cached(&[id]).await.ok().and_then(|mut all| all.pop()) else {
            return;
        };
        let mut grains = cached.grains.as_object().cloned().unwrap_or_default();
        grains.retain(|name, _| own.get(name).is_none() && !grains::is_core(object.kind, name));
        object.state().provided = vec![Provided { name: String::new(), grains, error: None }];
        self.compose_grains(object);
    }

    /// Registers the object as it now is, or removes it; then fires the events that waited for that.
    pub async fn publish(&self, object: &Arc<Object>) {
        let (id, mut news) = {
            let mut state = object.state();
            (state.id.clone(), std::mem::take(&mut state.news))
        };
        self.registry.sync(object).await;
        let mut state = object.state();
        if state.id != id && !state.removed {
            // It changed its id meanwhile, and will be published again under the new one.
            if news.iter().any(|(what, _)| *what == "added") {
                state.news.retain(|(what, _)| *what != "renamed");
            }
            news.append(&mut state.news);
            state.news = news;
            return;
        }
        let unsaved = std::mem::take(&mut state.unsaved);
        drop(state);
        if unsaved || !news.is_empty() {
            self.outbox.send(
                vec![object.save()],
                news.into_iter().map(|(what, extra)| object.event(what, extra)).collect(),
            );
        }
    }

    /// `grains.setval` with `Some`, and `grains.delkey` with `None`.
    pub fn set_grain(&self, object: &Object, name: &str, value: Option<Value>) -> input::Result<()> {
        if grains::is_core(object.kind, name) {
            return Err(invalid!("'{name}' is a core grain, which only vSphere sets; use another name"));
        }
        let mut state = object.state();
        match value {
            Some(value) => {
                grains::check_limits(name, &value, &state.set_grains)?;
                state.set_grains.insert(name.into(), value)
            }
            None => state.set_grains.shift_remove(name),
        };
        state.unsaved = true;
        drop(state);
        self.compose_grains(object);
        Ok(())
    }

    pub(super) fn compose_grains(&self, object: &Object) {
        let mut state = object.state();
        let mut all = self.own_grains(object, &state);
        for provider in &state.provided {
            if let Some(error) = &provider.error {
                self.warn_once(format!("the grains provider {} failed: {error}", provider.name));
            }
            self.add_grains(&mut all, object, &provider.grains, &provider.name);
        }
        state.grains = grains::PackedGrains::new(&all);
    }

    /// The grains that the user's Python functions are given.
    fn own_grains(&self, object: &Object, state: &State) -> Map<String, Value> {
        let mut all = grains::from_vsphere(&state.id, &object.vcenter.name, &state.profile);
        all.extend(grains::of_salt(&self.config.salt_version));
        for (_, fixed) in self.config.grains.iter().filter(|(pattern, _)| pattern.matches(&state.id)) {
            self.add_grains(&mut all, object, fixed, "the engine's `grains` option");
        }
        self.add_grains(&mut all, object, &state.set_grains, "grains.setval");
        all
    }

    fn add_grains(
        &self,
        all: &mut Map<String, Value>,
        object: &Object,
        provided: &Map<String, Value>,
        source: &str,
    ) {
        for name in grains::add(all, object.kind, provided) {
            self.warn_once(format!(
                "{source} sets the core grain '{name}', which is ignored; use another name"
            ));
        }
    }
}
