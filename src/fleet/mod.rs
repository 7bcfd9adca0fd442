//! One view from a top master: merges the answers of the engines below it. Pure.
//!
//! A lower master that gives no answer is named, and what it last held is unvouched or unknown.

mod find;
mod query;
mod report;
mod status;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value};

/// What one master said, or what it held when it last said anything.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Share {
    /// Its syndic's key.
    id: String,
    /// The `id` of its master's config, by which `active_on` names it.
    name: String,
    answered: bool,
    answer: Option<Value>,
    error: Option<String>,
    /// Its engine stands idle in favour of this master's.
    active_on: Option<String>,
    has_no_vcenter: bool,
    /// Its accepted keys.
    ids: BTreeSet<String>,
    objects: Vec<Map<String, Value>>,
}

impl Share {
    /// Why it has no answer.
    fn trouble(&self) -> String {
        let id = &self.id;
        match (&self.active_on, &self.error) {
            (Some(active), _) => format!("the engine on the master {id} stands idle in favour of {active}"),
            (_, Some(error)) => format!("the master {id} could not answer: {error}"),
            _ => {
                format!("the lower master {id} did not answer; check its salt-syndic, its engine and its log")
            }
        }
    }
}

#[derive(Deserialize)]
pub struct View {
    /// The top master's, if it has an engine.
    own: Option<Share>,
    lower: Vec<Share>,
    /// The top master's other accepted keys.
    minions: Vec<String>,
    /// Those of them that have never signed in, and so may be lower masters.
    never_seen: Vec<String>,
}

impl View {
    fn shares(&self) -> impl Iterator<Item = &Share> {
        self.own.iter().chain(&self.lower)
    }

    /// An idle engine leaves nothing out while the one that works in its place answers.
    fn is_covered(&self, share: &Share) -> bool {
        let stands_in = |other: &Share, active: &str| {
            other.answer.is_some()
                && other.name.eq_ignore_ascii_case(active.trim().trim_end_matches("_master"))
        };
        share.answer.is_some()
            || share
                .active_on
                .as_ref()
                .is_some_and(|active| self.shares().any(|other| stands_in(other, active)))
    }

    /// A mistake in the question is an error, as on one master, and not a doubt about everyone.
    fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.shares().next().is_some(),
            "this master has no engine, and no master below it has answered. Check each one's salt-syndic, and \
             that its `engines` list has halosphere"
        );
        let errors: Option<BTreeSet<_>> = self.shares().map(|share| share.error.as_ref()).collect();
        match errors.as_ref().filter(|errors| errors.len() == 1).and_then(BTreeSet::first) {
            Some(error) => anyhow::bail!("{error}"),
            None => Ok(()),
        }
    }

    fn never_seen_notice(&self) -> Option<String> {
        (!self.never_seen.is_empty()).then(|| {
            format!(
                "these keys have never signed in, and any may be a lower master's: {}. List the lower masters \
                 under `halosphere_lower_masters` to settle it",
                crate::input::join(&self.never_seen)
            )
        })
    }
}
