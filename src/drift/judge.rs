//! Judges an object's states against the watched copy.

use std::sync::Arc;

use serde_json::Map;

use super::desired::{Desired, DesiredState};
use super::policy::Policy;
use super::record::{Deviation, Verdict};
use super::transition::Judgement;
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::settings::{Family, Snapshot};
use crate::states::scope::{Miss, Reach};
use crate::states::{Declared, Difference, Seen, State};
use crate::store;

/// Families that no update has brought, and that must be read before there is a verdict.
pub type Unread = Vec<(Arc<Object>, Family)>;

pub fn judge(
    inventory: &Inventory,
    object: &Arc<Object>,
    desired: &Desired,
    policy: &Policy,
) -> Result<Judgement, Unread> {
    let mut judge = Judge { inventory, unread: Vec::new() };
    let settings = object.snapshot();
    let verdict = |state: &Arc<DesiredState>| {
        let DesiredState { declaration, declared, .. } = &**state;
        let verdict = declared
            .as_ref()
            .map_or_else(Clone::clone, |declared| judge.declared(object, &settings, declared));
        let verdict = match (policy.waiver(&declaration.label, store::now()), verdict) {
            (Some(waiver), Verdict::Drifted(deviation)) => Verdict::Waived(deviation, waiver.clone().into()),
            (_, verdict) => verdict,
        };
        (Arc::clone(declaration), verdict)
    };
    let verdicts: Vec<_> = desired.states.iter().map(verdict).collect();
    match object.reach() {
        Err(reason) if verdicts.iter().any(|(_, verdict)| !matches!(verdict, Verdict::NotChecked(_))) => {
            Ok(Err(reason))
        }
        _ if judge.unread.is_empty() => Ok(Ok(verdicts)),
        _ => Err(judge.unread),
    }
}

struct Judge<'a> {
    inventory: &'a Inventory,
    unread: Unread,
}

impl Judge<'_> {
    fn declared(&mut self, object: &Arc<Object>, settings: &Snapshot, declared: &Declared) -> Verdict {
        match declared.reach(self.inventory, object) {
            Ok(Reach::Itself) => self.state(object, settings, &*declared.state),
            Ok(Reach::Members(members)) => combine(
                members
                    .iter()
                    .map(|member| (member.id(), self.state(member, &member.snapshot(), &*declared.state))),
            ),
            Err(Miss::Unaimed(reason)) => Verdict::NotChecked(reason),
            Err(Miss::Refused(reason)) => Verdict::Unknown(reason),
        }
    }

    fn note_unread_hosts(&mut self, cluster: &Object, families: &[Family]) {
        let hosts = if families.is_empty() { Vec::new() } else { self.inventory.below(cluster, Kind::Esxi) };
        for host in hosts.iter().filter(|host| host.reach().is_ok()) {
            let settings = host.snapshot();
            let unread = families.iter().filter(|family| settings.get(family).is_none());
            self.unread.extend(unread.map(|family| (host.clone(), family.clone())));
        }
    }

    fn state(&mut self, object: &Arc<Object>, settings: &Snapshot, state: &dyn State) -> Verdict {
        if let Err(reason) = object.reach() {
            return Verdict::Unknown(reason);
        }
        let unread = state.reads().into_iter().filter(|family| settings.get(family).is_none());
        self.unread.extend(unread.map(|family| (object.clone(), family)));
        self.note_unread_hosts(object, &state.reads_of_hosts());
        match state.compare(&Seen { object, settings, inventory: self.inventory }) {
            Err(failure) => Verdict::Unknown(failure.0),
            Ok(finding) if finding.differences.is_empty() => {
                finding.skipped.map_or(Verdict::Holds, Verdict::NotChecked)
            }
            Ok(finding) => Verdict::Drifted(Box::new(Deviation {
                expected: finding.side(Difference::shown_expected),
                actual: finding.side(Difference::shown_actual),
                comment: finding.describe(),
                changes: finding.changes(),
            })),
        }
    }
}

/// One verdict for a scoped state, keyed by the id of each object.
fn combine(verdicts: impl Iterator<Item = (String, Verdict)>) -> Verdict {
    let (mut expected, mut actual, mut changes) = (Map::new(), Map::new(), Map::new());
    let (mut comments, mut unknown, mut skipped, mut holds) = (Vec::new(), Vec::new(), String::new(), false);
    for (id, verdict) in verdicts {
        match verdict {
            Verdict::Holds => holds = true,
            Verdict::NotChecked(reason) => skipped = reason,
            Verdict::Unknown(reason) => unknown.push(format!("{id}: {reason}")),
            Verdict::Drifted(deviation) | Verdict::Waived(deviation, _) => {
                let deviation = *deviation;
                comments.push(format!("{id}: {}", deviation.comment));
                expected.insert(id.clone(), deviation.expected);
                actual.insert(id.clone(), deviation.actual);
                changes.extend((!deviation.changes.is_empty()).then(|| (id, deviation.changes.into())));
            }
        }
    }
    if !comments.is_empty() {
        Verdict::Drifted(
            Deviation {
                expected: expected.into(),
                actual: actual.into(),
                comment: comments.join("\n"),
                changes,
            }
            .into(),
        )
    } else if !unknown.is_empty() {
        Verdict::Unknown(unknown.join("\n"))
    } else if holds {
        Verdict::Holds
    } else {
        Verdict::NotChecked(skipped)
    }
}
