//! Runs one state on the objects that its scope names.

use std::sync::Arc;

use futures::future::join_all;

use super::run::Outcome;
use super::{Declared, ObjectRun};
use crate::inventory::Object;
use crate::salt::freeze::Freeze;

impl ObjectRun {
    /// All are read at once. Those that need a change are then written one at a time, until a write fails.
    pub(super) async fn act_on_members(
        &self,
        declared: &Declared,
        mut members: Vec<Arc<Object>>,
        test: bool,
        watched: bool,
    ) -> Outcome {
        if let Some((_, reason)) = declared.without_members.as_ref().filter(|_| members.is_empty()) {
            return Outcome::passed(format!("Not applicable: {reason}"));
        }
        members.retain(|member| self.guard.as_ref().is_none_or(|guard| guard.includes(member)));
        let act = async |member: &Arc<Object>, test| {
            let _turn = member.queue.lock().await;
            self.on(member).act(declared, test, watched).await
        };
        let mut outcomes = join_all(members.iter().map(|member| act(member, true))).await;
        let mut failed = None;
        for (member, outcome) in
            members.iter().zip(&mut outcomes).filter(|(_, outcome)| outcome.result.is_none())
        {
            let identity = member.identity();
            match (Freeze::of(&identity.pillar.value(), &identity.grains).reason(), &failed) {
                (Some(frozen), _) => {
                    *outcome = Outcome::failed(format!("Not changed, since {frozen}. {}", outcome.comment))
                }
                _ if test => {}
                (None, Some(failed)) => {
                    *outcome = Outcome::failed(format!("Not attempted, since the write to {failed} failed"))
                }
                (None, None) => {
                    *outcome = act(member, false).await;
                    failed = (outcome.sent && outcome.result == Some(false)).then_some(identity.id);
                }
            }
        }
        combine(members.iter().map(|member| member.id()).zip(outcomes))
    }
}

/// One outcome for a scoped state, keyed by the id of each object.
fn combine(outcomes: impl Iterator<Item = (String, Outcome)>) -> Outcome {
    let mut all = Outcome::passed("");
    let mut lines = Vec::new();
    for (id, outcome) in outcomes {
        all.result = match (all.result, outcome.result) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (so_far, this) => so_far.and(this),
        };
        lines.push(format!("{id}: {}", outcome.comment));
        all.warnings.extend(outcome.warnings.iter().map(|warning| format!("{id}: {warning}")));
        (all.risk, all.fault, all.sent) =
            (all.risk.max(outcome.risk), all.fault.or(outcome.fault), all.sent || outcome.sent);
        if !outcome.changes.is_empty() {
            all.changes.insert(id, outcome.changes.into());
        }
    }
    Outcome { comment: lines.join("\n"), ..all }
}
