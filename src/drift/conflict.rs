//! Finds the states that would undo each other, in one highstate or across levels, so that neither is mended.

use std::sync::Arc;

use super::record::{CONFLICT, Status, Verdict};
use super::transition::Judged;
use super::waivers::Waivers;
use super::{Desired, DesiredState, Monitor};
use crate::inventory::Object;
use crate::states::scope::Reach;
use crate::states::{self, Declared, Seen};

/// An object with its highstate.
pub(super) struct Owner<'a> {
    pub object: &'a Arc<Object>,
    pub desired: &'a Desired,
    pub waivers: &'a Waivers,
}

/// A state that may reach the object in question.
struct Candidate<'a> {
    owner: &'a Arc<Object>,
    /// Its place in its owner's highstate.
    index: usize,
    state: &'a DesiredState,
    declared: &'a Declared,
}

impl<'a> Owner<'a> {
    /// A waived state is never written, so it can undo nothing.
    fn candidates(&self, target: &Object, now: i64) -> Vec<Candidate<'a>> {
        let candidate = |(index, state): (usize, &'a Arc<DesiredState>)| {
            let declared = state.declared.as_ref().ok()?;
            let may_reach = declared.definition.kind.is_none_or(|kind| kind == target.kind)
                && (self.object.serial == target.serial || !declared.scope.is_empty());
            let counts = may_reach && self.waivers.of(&state.declaration, now).is_none();
            counts.then_some(Candidate { owner: self.object, index, state, declared })
        };
        self.desired.states.iter().enumerate().filter_map(candidate).collect()
    }
}

impl Monitor {
    /// Makes each state that is in a conflict unknown. Of two such states one has always drifted.
    pub(super) fn mark_conflicts(&self, owner: &Owner, judged: &mut [Judged], now: i64) {
        let mut targets = Vec::new();
        for state in judged.iter().filter(|state| state.verdict.status() == Status::Drifted) {
            let members = state.members.iter().filter(|(_, status)| *status == Status::Drifted);
            targets.extend(members.map(|(serial, _)| *serial));
            targets.extend(state.members.is_empty().then_some(owner.object.serial));
        }
        targets.sort_unstable();
        targets.dedup();
        for target in targets.into_iter().filter_map(|serial| self.inventory.find_serial(serial)) {
            for (index, reason) in self.conflicts_on(&target, owner, now) {
                (judged[index].verdict, judged[index].holds) = (Verdict::Unknown(reason), false);
            }
        }
    }

    /// The owner's states that conflict with another on `target`, each with the reason.
    fn conflicts_on(&self, target: &Arc<Object>, owner: &Owner, now: i64) -> Vec<(usize, String)> {
        let levels = self.inventory.above(target).into_iter().chain([target.clone()]);
        let compiled = |object: Arc<Object>| {
            let (desired, policy) = self.compiled.read().get(&object.serial).cloned()?;
            Some((desired, self.waivers_of(&object, policy), object))
        };
        let others: Vec<_> =
            levels.filter(|object| object.serial != owner.object.serial).filter_map(compiled).collect();
        let mut candidates = owner.candidates(target, now);
        for (desired, waivers, object) in &others {
            candidates.extend(Owner { object, desired, waivers }.candidates(target, now));
        }
        let states: Vec<_> = candidates.iter().map(|candidate| &*candidate.declared.state).collect();
        let seen = Seen { object: target, settings: &target.snapshot(), inventory: &self.inventory };
        // Resolving a scope is slow, so it is left until two states are known to disagree.
        let reaches = |candidate: &Candidate| match candidate.declared.reach(&self.inventory, candidate.owner)
        {
            Ok(Reach::Itself) => candidate.owner.serial == target.serial,
            Ok(Reach::Members(members)) => members.iter().any(|member| member.serial == target.serial),
            Err(_) => false,
        };
        let mut found = Vec::new();
        for conflict in states::conflicts(&states, &seen) {
            let (first, second) = (&candidates[conflict.first], &candidates[conflict.second]);
            for (own, other) in [(first, second), (second, first)] {
                if own.owner.serial == owner.object.serial && reaches(own) && reaches(other) {
                    found.push((own.index, describe(own, other, &conflict.path, target)));
                }
            }
        }
        found
    }

    /// After an object's states have changed, judges again those above and below that were in a conflict.
    pub(super) fn review_conflicts(self: &Arc<Self>, object: &Object, reaches_below: bool) {
        let mut related = self.inventory.above(object);
        if reaches_below {
            related.extend(
                self.inventory
                    .objects_of(&object.vcenter)
                    .into_iter()
                    .filter(|it| it.serial != object.serial),
            );
        }
        for other in &related {
            if self.tracked(other).lock().record.verdicts().any(Verdict::is_conflict) {
                self.evaluate(other);
            }
        }
    }
}

fn describe(own: &Candidate, other: &Candidate, path: &str, target: &Object) -> String {
    let name = |candidate: &Candidate| {
        let label = &candidate.state.declaration.label;
        let sls = label.sls.as_ref().map(|sls| format!(" in {sls}")).unwrap_or_default();
        let is_elsewhere = candidate.owner.serial != own.owner.serial;
        let owner = if is_elsewhere { format!(" of {}", candidate.owner.id()) } else { String::new() };
        format!("'{}'{sls}{owner}", label.state_id)
    };
    let place =
        if own.owner.serial == target.serial { String::new() } else { format!(" on {}", target.id()) };
    format!(
        "{CONFLICT}{} and {} want different values for {path}{place}; keep one of them",
        name(own),
        name(other)
    )
}
