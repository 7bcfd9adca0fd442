//! `query` over several masters.

use anyhow::Context;
use serde::Deserialize;

use super::View;
use crate::query::{Found, unmatched_everywhere};

impl View {
    pub fn query(self) -> anyhow::Result<Found> {
        self.check()?;
        let mut merged = Found { problems: Vec::from_iter(self.never_seen_notice()), ..Found::default() };
        let mut unmatched = Vec::new();
        for share in self.shares() {
            if let Some(answer) = &share.answer {
                let found = Found::deserialize(answer)
                    .with_context(|| format!("cannot read the answer of {}", share.id))?;
                merged.columns = found.columns;
                merged.rows.extend(found.rows);
                merged.unvouched.extend(found.unvouched);
                merged
                    .problems
                    .extend(found.problems.iter().map(|it| format!("on the master {}: {it}", share.id)));
                unmatched.push(found.unmatched);
            } else if !self.is_covered(share) {
                merged.problems.push(share.trouble());
                let held = share.objects.iter().filter_map(|object| object.get("id")?.as_str());
                merged.unvouched.extend(held.map(|id| (id.into(), share.trouble())));
            }
        }
        merged.rows.sort_by(|a, b| a.0.cmp(&b.0));
        merged.unmatched = unmatched_everywhere(unmatched.iter());
        Ok(merged)
    }
}
