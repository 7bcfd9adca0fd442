//! `applies_if`, which any state takes.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::words;
use crate::input::{self, Fields};
use crate::invalid;
use crate::settings::compare::Selection;
use crate::settings::{Change, Family, Path, Setting};
use crate::states::{Difference, Finding, Result, Rule, Seen, State, Want};

/// All must hold. Never empty.
pub struct Conditions(Vec<Condition>);

struct Condition {
    /// Without it, the state applies to whatever its scope picks.
    property: Option<Family>,
    accept: Option<Rule>,
    reason: String,
}

impl Condition {
    fn parse(given: &Value, is_scoped: bool) -> input::Result<Self> {
        let fields = Fields::of(given, &["path", "accept", "reason"], "a key of applies_if")?;
        let path = fields.get("path", |path| Path::parse(&input::text(path)?))?;
        let accept = match fields.raw("accept") {
            Some(accept) if input::map(accept).is_ok_and(|tests| tests.is_empty()) => {
                return Err(invalid!("'accept' is empty; give it a test, or remove it"));
            }
            accept => accept.map(|accept| Rule::new(None, Some(accept))).transpose()?,
        };
        if path.is_none() && (accept.is_some() || !is_scoped) {
            return Err(invalid!("'path' is missing; add the property that decides it"));
        }
        let property = path.map(|path| Family::Property(Arc::new(path)));
        Ok(Self { property, accept, reason: fields.need("reason", words)? })
    }

    /// `picked` is the value at the path.
    fn is_met_by(&self, picked: &Value) -> input::Result<bool> {
        // Replies do not say which leaves are numbers, so each is compared as text.
        let as_text = |item: &Value| Setting::Text(input::text(item).unwrap_or_else(|_| item.to_string()));
        let items: Vec<_> = input::items(picked).iter().filter(|item| !item.is_null()).map(as_text).collect();
        match &self.accept {
            None => Ok(!items.is_empty()),
            Some(rule) if items.is_empty() => rule.passes(None),
            Some(rule) => items.iter().try_fold(false, |any, item| Ok(rule.passes(Some(item))? || any)),
        }
    }
}

impl Conditions {
    pub fn parse(given: &Value, is_scoped: bool) -> input::Result<Self> {
        let each = input::items(given).iter().map(|given| Condition::parse(given, is_scoped));
        let all = each.collect::<input::Result<Vec<_>>>()?;
        if all.is_empty() { Err(invalid!("it is empty; give it a path and a reason")) } else { Ok(Self(all)) }
    }

    /// Why the state does not apply where its scope has nothing to pick.
    pub fn first_reason(&self) -> &str {
        &self.0[0].reason
    }

    pub fn around(self, state: Box<dyn State>) -> Box<dyn State> {
        Box::new(Conditional { conditions: self, state })
    }

    /// The reason of the first that does not hold. `read` gives the value at a path.
    pub(super) fn unmet(&self, read: impl Fn(&Family) -> Result<Value>) -> Result<Option<&str>> {
        for condition in &self.0 {
            let Some(property) = &condition.property else { continue };
            let doubt = |error: String| format!("cannot tell whether the state applies: {property}: {error}");
            let picked = read(property).map_err(|failure| doubt(failure.0))?;
            if !condition.is_met_by(&picked).map_err(|error| doubt(error.0))? {
                return Ok(Some(&condition.reason));
            }
        }
        Ok(None)
    }
}

struct Conditional {
    conditions: Conditions,
    state: Box<dyn State>,
}

impl Conditional {
    fn unmet(&self, seen: &Seen) -> Result<Option<&str>> {
        self.conditions.unmet(|property| Ok(seen.table(property)?.json("")))
    }
}

#[async_trait]
impl State for Conditional {
    fn reads(&self) -> Vec<Family> {
        let mut families = self.state.reads();
        for property in self.conditions.0.iter().filter_map(|condition| condition.property.as_ref()) {
            if !families.contains(property) {
                families.push(property.clone());
            }
        }
        families
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        if self.unmet(seen)?.is_some() { Ok(Vec::new()) } else { self.state.wants(seen) }
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        match self.unmet(seen)? {
            Some(reason) => Ok(Finding::inapplicable(reason)),
            None => self.state.compare(seen),
        }
    }

    async fn look(&self, seen: &Seen, cached: bool) -> Result<Finding> {
        match self.unmet(seen)? {
            Some(reason) => Ok(Finding::inapplicable(reason)),
            None => self.state.look(seen, cached).await,
        }
    }

    fn reads_of_hosts(&self) -> Vec<Family> {
        self.state.reads_of_hosts()
    }

    fn compared_across_hosts(&self) -> Option<&Selection> {
        self.state.compared_across_hosts()
    }

    fn changes(&self, seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        self.state.changes(seen, differences)
    }

    fn forces(&self, seen: &Seen, changes: &[Change]) -> Option<bool> {
        self.state.forces(seen, changes)
    }

    fn note(&self, seen: &Seen) -> Option<String> {
        self.unmet(seen).ok()?.is_none().then(|| self.state.note(seen))?
    }

    fn ages(&self) -> bool {
        self.state.ages() || self.conditions.0.iter().any(|it| it.accept.as_ref().is_some_and(Rule::ages))
    }

    fn watched_service(&self) -> Option<&str> {
        self.state.watched_service()
    }
}
