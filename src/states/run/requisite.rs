//! Requisites as a chunk declares them.

use serde_json::Value;

use super::Chunk;
use crate::salt::data::python_repr;

/// In the order in which Salt runs the states that they name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Prereq,
    Onfail,
    OnfailAny,
    OnfailAll,
    Onchanges,
    OnchangesAny,
    /// Added by the compiler, before 3008, to the state that a `prereq` names.
    Prerequired,
}

impl Kind {
    pub const ALL: [Kind; 11] = [
        Kind::Require,
        Kind::RequireAny,
        Kind::Watch,
        Kind::WatchAny,
        Kind::Prereq,
        Kind::Onfail,
        Kind::OnfailAny,
        Kind::OnfailAll,
        Kind::Onchanges,
        Kind::OnchangesAny,
        Kind::Prerequired,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Kind::Require => "require",
            Kind::RequireAny => "require_any",
            Kind::Watch => "watch",
            Kind::WatchAny => "watch_any",
            Kind::Prereq => "prereq",
            Kind::Onfail => "onfail",
            Kind::OnfailAny => "onfail_any",
            Kind::OnfailAll => "onfail_all",
            Kind::Onchanges => "onchanges",
            Kind::OnchangesAny => "onchanges_any",
            Kind::Prerequired => "prerequired",
        }
    }

    /// The kind without its `_any` or `_all`.
    pub fn base(self) -> Kind {
        match self {
            Kind::RequireAny => Kind::Require,
            Kind::WatchAny => Kind::Watch,
            Kind::OnfailAny | Kind::OnfailAll => Kind::Onfail,
            Kind::OnchangesAny => Kind::Onchanges,
            other => other,
        }
    }

    /// Whether the state runs only on another's change or failure.
    pub fn is_condition(self) -> bool {
        matches!(self.base(), Kind::Onchanges | Kind::Onfail | Kind::Prereq)
    }
}

/// One item under a requisite: `- test: a`, `- sls: b`, or a bare `- c`, which has no `key`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reference<'a> {
    pub key: Option<&'a str>,
    pub value: &'a str,
}

impl<'a> Reference<'a> {
    /// `id`, `sls` or a state module.
    pub fn scope(&self) -> &'a str {
        self.key.and_then(|key| key.split('.').next()).unwrap_or("id")
    }

    /// `Ok(None)` for an item left blank, which Salt passes over.
    fn read(item: &'a Value) -> Result<Option<Self>, ()> {
        match item {
            Value::String(value) => Ok(Some(Reference { key: None, value })),
            Value::Object(map) if map.len() == 1 => match map.iter().next() {
                Some((key, Value::String(value))) => Ok(Some(Reference { key: Some(key), value })),
                Some((_, Value::Null)) => Ok(None),
                _ => Err(()),
            },
            _ => Err(()),
        }
    }
}

/// The readable items under a keyword. [`malformed`] reports the others.
pub fn references<'a>(chunk: &'a Chunk, keyword: &str) -> impl Iterator<Item = Reference<'a>> + use<'a> {
    chunk.get(keyword).as_array().into_iter().flatten().filter_map(|item| Reference::read(item).ok()?)
}

/// Why a requisite of the chunk cannot be read, if one cannot.
pub fn malformed(chunk: &Chunk) -> Option<String> {
    Kind::ALL.map(Kind::keyword).into_iter().chain(["listen", "listen_in"]).find_map(|keyword| {
        let bad = match chunk.get(keyword) {
            Value::Null => return None,
            Value::Array(items) => items.iter().find(|item| Reference::read(item).is_err())?,
            other => other,
        };
        Some(format!(
            "'{keyword}' takes a list, each item an ID or one 'module: ID' pair, but has {}. Quote an ID that is a number.",
            python_repr(bad)
        ))
    })
}
