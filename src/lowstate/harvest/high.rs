//! Reads `state.show_highstate`, in which `extend`, `exclude` and `names` are still to be applied.

use indexmap::IndexMap;
use serde_json::Value;

use super::{Doubt, Harvest, MASK, State};
use crate::input::items;
use crate::salt::data::{python_str, truthy};
use crate::salt::matcher::Glob;

/// One state module under one id.
#[derive(Default)]
struct Declaration {
    functions: Vec<String>,
    name: Option<String>,
    names: Vec<String>,
    no_log: bool,
}

impl Declaration {
    /// Takes the arguments of a declaration, or lays those of an `extend` over it.
    fn take(&mut self, arguments: &Value) {
        let functions: Vec<String> =
            items(arguments).iter().filter_map(Value::as_str).map(Into::into).collect();
        if !functions.is_empty() {
            self.functions = functions;
        }
        let find = |key| items(arguments).iter().rev().find_map(|argument| argument.get(key));
        self.no_log = find("no_log").map_or(self.no_log, truthy);
        if let Some(name) = find("name") {
            (self.name, self.names) = (Some(python_str(name)), Vec::new());
        }
        if let Some(names) = find("names") {
            let name = |entry: &Value| {
                entry
                    .as_object()
                    .and_then(|map| map.keys().next().cloned())
                    .unwrap_or_else(|| python_str(entry))
            };
            self.names = items(names).iter().map(name).collect();
        }
    }
}

/// An id's SLS and its declarations by state module.
type Body = (Option<String>, IndexMap<String, Declaration>);

fn modules(body: &Value) -> impl Iterator<Item = (&String, &Value)> {
    body.as_object().into_iter().flatten().filter(|(key, _)| !key.starts_with("__"))
}

impl Harvest {
    pub fn from_high(high: &Value) -> Result<Self, Doubt> {
        let declared = high.as_object().ok_or_else(|| Doubt::of(high))?;
        if let Some(trimmed) = declared.values().find(|body| body.is_string()) {
            return Err(Doubt::of(trimmed));
        }
        let mut harvest = Self::default();
        let mut ids: IndexMap<String, Body> = IndexMap::new();
        for (id, body) in modules(high) {
            harvest.note_includes(body);
            let own =
                ids.entry(id.clone()).or_insert((body["__sls__"].as_str().map(Into::into), IndexMap::new()));
            modules(body)
                .for_each(|(module, arguments)| own.1.entry(module.clone()).or_default().take(arguments));
        }
        for (id, body) in items(&high["__extend__"]).iter().flat_map(modules) {
            harvest.note_includes(body);
            harvest.rendered.extend(body["__sls__"].as_str().map(Into::into));
            for (module, arguments) in modules(body) {
                let by_name = |(_, declared): &Body| {
                    declared.get(module).is_some_and(|own| own.name.as_ref() == Some(id))
                };
                let index =
                    ids.get_index_of(id).or_else(|| ids.values().position(by_name)).ok_or(Doubt::Failed)?;
                ids[index].1.entry(module.clone()).or_default().take(arguments);
            }
        }
        for excluded in items(&high["__exclude__"]).iter().filter(|excluded| !excluded.is_null()) {
            if let Some(glob) = excluded.as_str().or(excluded["sls"].as_str()).map(Glob::new) {
                ids.retain(|_, (sls, _)| !sls.as_ref().is_some_and(|sls| glob.matches(sls)));
            }
            excluded.get("id").map(|id| ids.swap_remove(&python_str(id)));
        }
        for (id, (sls, declared)) in ids {
            for (module, Declaration { functions, name, mut names, no_log }) in declared {
                names.extend(names.is_empty().then(|| name.unwrap_or_else(|| id.clone())));
                for (function, name) in
                    functions.iter().flat_map(|function| names.iter().map(move |name| (function, name)))
                {
                    harvest.states.push(State {
                        sls: sls.clone(),
                        id: id.clone(),
                        function: format!("{module}.{function}"),
                        name: if no_log { MASK.into() } else { name.clone() },
                    });
                }
            }
        }
        Ok(harvest)
    }
}
