//! `find` over several masters. A minion may have a key on more than one.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Share, View};
use crate::lowstate::{Answer, NEVER_SEEN};
use crate::query::unmatched_everywhere;

const NO_ENGINE: &str = "its key is on this master, which has no engine";
const DISAGREE: &str = "it has a key on several masters, whose answers differ";

/// One master's answer, with its matches as a set.
struct Said<'a> {
    share: &'a Share,
    answer: Answer,
    matches: BTreeSet<Arc<str>>,
}

impl Said<'_> {
    fn vouches_for(&self, id: &str) -> bool {
        self.share.ids.contains(id) && !self.answer.unvouched.contains_key(id)
    }
}

impl View {
    pub fn find(self) -> anyhow::Result<Value> {
        self.check()?;
        let mut said = Vec::new();
        for (share, answer) in self.shares().filter_map(|share| Some((share, share.answer.as_ref()?))) {
            let answer = Answer::deserialize(answer)
                .with_context(|| format!("cannot read the answer of {}", share.id))?;
            said.push(Said { share, matches: answer.ids.iter().cloned().collect(), answer });
        }
        let ids: BTreeSet<_> = said.iter().flat_map(|said| &said.matches).cloned().collect();
        let mut merged = Answer { ids: ids.iter().cloned().collect(), ..Answer::default() };
        for (id, reason) in self.doubts(&said) {
            if !said.iter().any(|said| said.vouches_for(id)) {
                merged.unvouched.insert(id.into(), reason);
            }
        }
        for id in ids {
            if said.iter().any(|said| said.vouches_for(&id) && !said.matches.contains(&id)) {
                merged.unvouched.insert(id, DISAGREE.into());
            }
        }
        // It may hold minions that it did not when it last answered, so it is named even if it held none.
        for share in self.shares().filter(|share| share.answer.is_none() && share.active_on.is_none()) {
            let held = share.ids.iter().chain([&share.id]);
            merged.unvouched.extend(held.map(|id| (id.as_str().into(), share.trouble())));
        }
        merged.notes =
            Vec::from_iter(BTreeSet::from_iter(said.iter().flat_map(|said| said.answer.notes.clone())));
        // A path that serves only one master's minions is no mystery for being unused on another.
        let everywhere = |path: &&String| said.iter().all(|said| said.answer.unplaced.contains(path));
        merged.unplaced =
            said.iter().take(1).flat_map(|said| &said.answer.unplaced).filter(everywhere).cloned().collect();
        merged.unmatched = unmatched_everywhere(said.iter().map(|said| &said.answer.unmatched));
        let mut merged = json!(merged);
        merged["masters"] = self.masters(|_| None);
        Ok(merged)
    }

    /// Those that another master's word can settle.
    fn doubts<'a>(&'a self, said: &'a [Said]) -> Vec<(&'a str, String)> {
        let mut doubts = Vec::new();
        let is_syndic = |id: &str| self.lower.iter().any(|share| share.id == id);
        for Said { share, answer, .. } in said {
            // A syndic has a key here, and need not run a minion.
            let is_own = self.own.as_ref().is_some_and(|own| std::ptr::eq(own, *share));
            let minions = answer
                .unvouched
                .iter()
                .filter(|(id, reason)| !(is_own && is_syndic(id) && *reason == NEVER_SEEN));
            doubts.extend(minions.map(|(id, reason)| (&**id, reason.clone())));
        }
        for share in self.shares().filter(|share| share.active_on.is_some()) {
            doubts.extend(share.ids.iter().filter(|id| !is_syndic(id)).map(|id| (&**id, share.trouble())));
        }
        if self.own.is_none() {
            doubts.extend(self.minions.iter().map(|id| (&**id, NO_ENGINE.into())));
        }
        doubts
    }
}
