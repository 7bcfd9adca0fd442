//! The ways in which what a client sees can be older than what is so.

use std::collections::{HashMap, HashSet};

use super::World;
use crate::model::{Ref, Value};

/// The properties that can lag behind a write.
const LAGGING: [&str; 4] = ["config", "configuration", "configurationEx", "setting"];

#[derive(Default)]
pub struct Stale {
    /// vCenter's copy of the `config` of each host whose changes do not reach it.
    held: HashMap<Ref, Value>,
    /// The number of each lag, and the object's properties when it began.
    lagging: HashMap<Ref, (u64, Value)>,
    lags: u64,
    /// Paths whose changes no filter reports, though a retrieval shows them.
    unpushed: HashMap<Ref, HashSet<String>>,
}

impl Stale {
    pub fn forget(&mut self, object: &Ref) {
        self.held.remove(object);
        self.lagging.remove(object);
        self.unpushed.remove(object);
    }
}

impl World {
    /// A stored property, as far as it has reached vCenter.
    pub fn shown(&self, object: &Ref, name: &str) -> &Value {
        let held = self.stale.held.get(object).filter(|_| name == "config");
        let lagging = || self.stale.lagging.get(object).filter(|_| LAGGING.contains(&name));
        held.or_else(|| Some(lagging()?.1.get(name))).unwrap_or_else(|| self.get(object, name))
    }

    /// Stops a host's changes from reaching its properties, or lets them catch up.
    pub fn hold(&mut self, host: &Ref, held: bool) {
        let shown = self.shown(host, "config").clone();
        self.stale.held.remove(host);
        self.stale.held.extend(held.then(|| (host.clone(), shown)));
        self.touch(host);
    }

    pub fn is_held(&self, host: &Ref) -> bool {
        self.stale.held.contains_key(host)
    }

    /// Brings one part of a host's `config` up to date.
    pub fn refresh(&mut self, host: &Ref, part: &str) {
        let live = self.get(host, "config").get(part).clone();
        if let Some(shown) = self.stale.held.get_mut(host) {
            *shown = shown.with(part, &live);
        }
        if let Some((_, shown)) = self.stale.lagging.get_mut(host) {
            *shown = shown.with(&format!("config.{part}"), live);
        }
        self.touch_with_managers(host);
    }

    /// Goes on showing `before`, unless the object lags already. Returns the number of a new lag.
    pub fn begin_lag(&mut self, object: &Ref, before: Value) -> Option<u64> {
        if self.stale.lagging.contains_key(object) || !self.contains(object) {
            return None;
        }
        self.stale.lags += 1;
        self.stale.lagging.insert(object.clone(), (self.stale.lags, before));
        Some(self.stale.lags)
    }

    /// Ends the lags whose numbers `ends` picks.
    pub fn end_lags(&mut self, ends: impl Fn(u64) -> bool) {
        let ended: Vec<_> = self.stale.lagging.extract_if(|_, (number, _)| ends(*number)).collect();
        ended.iter().for_each(|(object, _)| self.touch_with_managers(object));
    }

    pub fn set_pushed(&mut self, object: &Ref, path: String, pushed: bool) {
        let paths = self.stale.unpushed.entry(object.clone()).or_default();
        paths.remove(&path);
        paths.extend((!pushed).then_some(path));
        self.touch(object);
    }

    /// What a filter that last reported `old` for a path is to make of `new`.
    pub fn pushed(&self, object: &Ref, path: &str, old: &Value, new: Value) -> Value {
        let below = |inner: &str, outer: &str| Some(inner.strip_prefix(outer)?.strip_prefix('.')?.to_owned());
        self.stale.unpushed.get(object).into_iter().flatten().fold(new, |new, silent| {
            match below(silent, path) {
                Some(rest) if new.is_set() => new.with(&rest, old.get(&rest)),
                _ if silent == path || below(path, silent).is_some() => old.clone(),
                _ => new,
            }
        })
    }

    pub fn touch_with_managers(&mut self, object: &Ref) {
        let properties = self.properties(object).clone();
        super::managers(&properties).chain([object]).for_each(|it| self.touch(it));
    }
}
