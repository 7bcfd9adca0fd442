//! One entry of a lowstate.

use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};

use super::keywords::is_keyword;
use crate::salt::data::python_str;
use crate::states::{Declared, Refusal};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("a low chunk must be a mapping, as state.show_lowstate gives it")]
    NotAMapping,
    #[error("a low chunk needs `{0}`, as state.show_lowstate gives it")]
    Missing(&'static str),
}

/// A low chunk that has a state, a function, an ID and a name. Clones share their data.
#[derive(Clone)]
pub struct Chunk(Arc<Parts>);

impl PartialEq for Chunk {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.low == other.0.low
    }
}

impl std::fmt::Debug for Chunk {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.tag())
    }
}

struct Parts {
    id: String,
    name: String,
    function: String,
    /// Where the module ends in `function`.
    dot: usize,
    low: Map<String, Value>,
    declared: OnceLock<Result<Arc<Declared>, Refusal>>,
}

impl Chunk {
    pub fn new(low: Value) -> Result<Chunk, Error> {
        let Value::Object(low) = low else { return Err(Error::NotAMapping) };
        let word =
            |key| low.get(key).and_then(Value::as_str).filter(|w| !w.is_empty()).ok_or(Error::Missing(key));
        let text = |key| low.get(key).map(python_str).ok_or(Error::Missing(key));
        let (state, fun) = (word("state")?, word("fun")?);
        let (function, dot) = (format!("{state}.{fun}"), state.len());
        let (id, name) = (text("__id__")?, text("name")?);
        Ok(Chunk(Arc::new(Parts { id, name, function, dot, low, declared: OnceLock::new() })))
    }

    /// It as one of our states. Its arguments are read once, for all objects and runs that share it.
    pub fn declared(&self) -> Result<&Arc<Declared>, &Refusal> {
        self.0.declared.get_or_init(|| Declared::new(self).map(Arc::new)).as_ref()
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The name as text, even if YAML typed it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn sls(&self) -> Option<&str> {
        self.text("__sls__")
    }

    /// The SLS files through which this one was included. Salt 3006 does not record them.
    pub fn included_from(&self) -> impl Iterator<Item = &str> {
        self.get("__sls_included_from__").as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Such as `vmware_esxi.advanced_config_present`.
    pub fn function(&self) -> &str {
        &self.0.function
    }

    /// The module: the part of the function before the dot.
    pub fn state(&self) -> &str {
        &self.0.function[..self.0.dot]
    }

    /// The part of the function after the dot.
    pub fn fun(&self) -> &str {
        &self.0.function[self.0.dot + 1..]
    }

    /// The key in a highstate return.
    pub fn tag(&self) -> String {
        tag(self.state(), self.id(), self.name(), self.fun())
    }

    /// The state's own arguments: no name, dunders, requisites, run keywords, or labels such as `control`.
    pub fn args(&self) -> Map<String, Value> {
        let own = self.0.low.iter().filter(|(key, _)| !is_keyword(key)).map(|(k, v)| (k.clone(), v.clone()));
        // `state` holds the module, so the compiler moves an argument of that name. Salt's own states never see it.
        let moved = self.0.low.get("__state_argument__").filter(|_| self.state() != "test");
        own.chain(moved.map(|value| ("state".into(), value.clone()))).collect()
    }

    pub fn low(&self) -> &Map<String, Value> {
        &self.0.low
    }

    /// The value under a key; null if there is none.
    pub fn get(&self, key: &str) -> &Value {
        self.0.low.get(key).unwrap_or(&Value::Null)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.get(key).as_str()
    }
}

pub(super) fn tag(state: &str, id: &str, name: &str, fun: &str) -> String {
    format!("{state}_|-{id}_|-{name}_|-{fun}")
}
