//! The reverse questions: the index's coverage, one minion's states, and how common each is.

use std::collections::BTreeSet;

use anyhow::Context;
use roaring::RoaringBitmap;
use serde_json::{Value, json};

use super::entries::Minion;
use super::graph::{Field, Layer};
use super::{Index, Source};
use crate::store;

fn describe(id: &str, minion: &Minion, revision: &str) -> Value {
    let (doubt, updated) = (minion.doubt(revision), minion.entry.updated);
    let status = if updated.is_none() {
        "missing"
    } else if doubt.is_some() {
        "stale"
    } else {
        "current"
    };
    json!({
        "id": id, "status": status, "exact": minion.entry.exact_at.is_some(), "reason": doubt, "updated": updated.map(store::time),
        "age_seconds": updated.map(|at| (store::now() - at) / 1000),
    })
}

impl Index {
    pub fn coverage(&self, with_minions: bool) -> Value {
        let (entries, revision) = (self.entries.read(), self.compiler.files_digest());
        let accepted = || entries.minions.iter().filter(|(_, minion)| minion.accepted);
        let seen = || accepted().filter(|(_, minion)| minion.entry.updated.is_some());
        let current = seen().filter(|(_, minion)| minion.doubt(&revision).is_none()).count();
        let mut coverage = json!({
            "accepted": accepted().count(), "current": current, "stale": seen().count() - current,
            "missing": accepted().count() - seen().count(), "refreshing": self.backfill.requested(),
            "backfill": self.inventory.config.backfill, "terms": entries.graph.term_count(),
            "oldest_seconds": seen().filter_map(|(_, minion)| minion.entry.updated).min().map(|at| (store::now() - at) / 1000),
        });
        if with_minions {
            let row = |(id, minion): (&String, &Minion)| {
                let mut row = describe(id, minion, &revision);
                row["last_try_failed"] = self.backfill.failed_since(id, minion.touched).into();
                row
            };
            coverage["minions"] = accepted().map(row).collect();
        }
        coverage
    }

    pub fn show(&self, id: &str) -> anyhow::Result<Value> {
        let entries = self.entries.read();
        let minion = entries.minions.get(id).filter(|minion| minion.accepted);
        let minion =
            minion.with_context(|| format!("'{id}' has no accepted key on this master; see salt-key"))?;
        let mut shown = describe(id, minion, &self.compiler.files_digest());
        let of = |layer| entries.graph.of(minion.number, layer);
        let (highstate, manual) = (&of(Layer::Highstate) | &of(Layer::Hollow), of(Layer::Manual));
        for (field, name) in Field::ALL.into_iter().zip(["sls", "ids", "functions", "names"]) {
            let texts = |terms: &super::graph::Terms| {
                terms.iter().filter(|(own, _)| *own == field).map(|(_, text)| text.as_str()).collect()
            };
            shown[name] = texts(&highstate);
            shown["manual"][name] = texts(&manual);
        }
        Ok(shown)
    }

    pub fn counts(&self, field: Field, source: Source) -> Value {
        let entries = self.entries.read();
        let accepted: RoaringBitmap =
            entries.minions.values().filter(|minion| minion.accepted).map(|minion| minion.number).collect();
        let counts = entries
            .graph
            .holders(source.layers(), field)
            .into_iter()
            .map(|(text, minions)| (text, minions.intersection_len(&accepted)));
        counts.filter(|(_, count)| *count > 0).collect()
    }

    /// Has minions read again: these, or all, or those that are not known in full. Objects need no asking.
    pub async fn refresh(&self, ids: Option<BTreeSet<String>>, all: bool) -> anyhow::Result<Value> {
        let revision = self.look(&mut None).await;
        ids.iter().flatten().try_for_each(|id| self.show(id).map(drop))?;
        let entries = self.entries.read();
        let wanted = |(id, minion): &(&String, &Minion)| match &ids {
            Some(ids) => ids.contains(*id),
            None => all || minion.doubt(&revision).is_some() || minion.entry.exact_at.is_none(),
        };
        let minions = entries.minions.iter().filter(|(_, minion)| minion.accepted && !minion.is_object);
        let queued: Vec<_> = minions.filter(wanted).map(|(id, _)| id.clone()).collect();
        let answer = json!({"queued": queued.len()});
        self.backfill.request(queued);
        Ok(answer)
    }
}
