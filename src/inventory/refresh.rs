//! Keeps an object's grains and pillar current, and tells the master.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::{Map, Value};

use super::{Inventory, Object, grains, object::State};
use crate::input;
use crate::invalid;
use crate::salt::bridge::Registration;
use crate::salt::compiler::{Request, Subject, Turn};

/// An object's identity with its pillar freshly compiled.
pub struct Prepared {
    pub identity: Registration,
    /// Why the pillar is not whole. No state may be compiled from it then.
    pub errors: Vec<String>,
}

impl Registration {
    pub fn subject(&self) -> Subject<'_> {
        Subject { id: &self.id, grains: &self.grains }
    }
}

impl Inventory {
    /// Runs the grains providers and compiles the pillar. The caller holds `object.compiling`.
    pub async fn prepare(&self, object: &Object, turn: &Turn<'_>) -> Prepared {
        let mut errors = Vec::new();
        let mut provided = Vec::new();
        if self.has_providers.load(Ordering::Relaxed) {
            let (id, grains) = (object.id(), Value::from(self.own_grains(object, &object.state())));
            match turn.grains(Subject { id: &id, grains: &grains }).await {
                Ok(answer) => provided = answer,
                Err(error) => errors.push(format!("The grains providers could not be run: {error}")),
            }
        }
        if errors.is_empty() && !(provided.is_empty() && object.state().provided.is_empty()) {
            object.state().provided = provided;
            self.compose_grains(object);
        }
        let mut identity = object.identity();
        match turn.pillar(identity.subject(), &Request::default()).await {
            Ok((pillar, failures)) => {
                identity.pillar = pillar;
                errors.extend(failures);
            }
            Err(error) => errors.push(error.to_string()),
        }
        object.state().pillar = Some(identity.pillar.clone());
        Prepared { identity, errors }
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
            Some(value) => state.set_grains.insert(name.into(), value),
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
