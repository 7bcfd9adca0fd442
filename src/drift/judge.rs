//! Judges an object's states against the watched copy.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::Monitor;
use super::basis::Basis;
use super::conflict::Owner;
use super::desired::{Desired, DesiredState};
use super::record::{Deviation, Status, Verdict};
use super::transition::{Judged, Judgement};
use super::waivers::Waivers;
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::salt::data::truthy;
use crate::settings::{Family, Risk, Snapshot};
use crate::states::scope::{Miss, Reach};
use crate::states::{Declared, Difference, Seen};

/// Families that no update has brought, and that must be read before there is a verdict.
pub type Unread = Vec<(Arc<Object>, Family)>;

pub fn judge(
    monitor: &Monitor,
    object: &Arc<Object>,
    desired: &Desired,
    waivers: &Waivers,
    now: i64,
) -> Result<Judgement, Unread> {
    let unread = object.unread(desired.reads(object.kind));
    if !unread.is_empty() && object.reach().is_ok() {
        return Err(unread.into_iter().map(|family| (object.clone(), family)).collect());
    }
    let mut judge = Judge { inventory: &monitor.inventory, unread: Vec::new() };
    let settings = object.snapshot();
    let judged = |state: &Arc<DesiredState>| {
        judge
            .desired(object, &settings, state)
            .attested(&waivers.policy.attestations, now)
            .waived(waivers, now)
    };
    let mut all: Vec<_> = desired.states.iter().map(judged).collect();
    match object.reach() {
        Err(reason) if all.iter().any(|judged| judged.verdict.status() != Status::NotChecked) => {
            Ok(Err(reason))
        }
        _ if judge.unread.is_empty() => {
            monitor.mark_conflicts(&Owner { object, desired, waivers }, &mut all, now);
            Ok(Ok(all))
        }
        _ => Err(judge.unread),
    }
}

/// The values that a state holds by are kept for so many members of its scope.
const MEMBERS_SHOWN: usize = 50;

/// A verdict, and if the state holds, the values that it holds by.
type Found = (Verdict, Option<Value>);

struct Judge<'a> {
    inventory: &'a Inventory,
    unread: Unread,
}

impl Judge<'_> {
    fn desired(&mut self, object: &Arc<Object>, settings: &Snapshot, state: &DesiredState) -> Judged {
        let declaration = state.declaration.clone();
        match (&state.declared, &state.conditional) {
            (Ok(declared), _) => {
                let ((verdict, found), members) = self.declared(object, settings, declared);
                let basis = found.filter(|_| !truthy(state.chunk.get("no_log"))).map(Basis::found);
                Judged { members, basis, ..Judged::new(declaration, verdict) }
            }
            (Err(verdict), Some(declared)) => {
                let ((seen, _), members) = self.declared(object, settings, declared);
                Judged { members, holds: seen == Verdict::Holds, ..Judged::new(declaration, verdict.clone()) }
            }
            (Err(verdict), None) => Judged::new(declaration, verdict.clone()),
        }
    }

    /// The verdict, and the status of each member of the scope.
    fn declared(
        &mut self,
        object: &Arc<Object>,
        settings: &Snapshot,
        declared: &Declared,
    ) -> (Found, Vec<(i64, Status)>) {
        let mut statuses = Vec::new();
        let verdict = match declared.reach(self.inventory, object) {
            Ok(Reach::Itself) => self.state(object, settings, declared),
            Ok(Reach::Members(members)) => match &declared.without_members {
                Some((_, reason)) if members.is_empty() => (Verdict::NotApplicable(reason.clone()), None),
                _ => combine(members.iter().map(|member| {
                    let found = self.state(member, &member.snapshot(), declared);
                    statuses.push((member.serial, found.0.status()));
                    (member.id(), found)
                })),
            },
            Err(Miss::Unaimed(reason)) => (Verdict::NotChecked(reason), None),
            Err(Miss::Refused(reason)) => (Verdict::Unknown(reason), None),
        };
        (verdict, statuses)
    }

    fn note_unread_hosts(&mut self, cluster: &Object, families: &[Family]) {
        let hosts = if families.is_empty() { Vec::new() } else { self.inventory.below(cluster, Kind::Esxi) };
        for host in hosts.iter().filter(|host| host.reach().is_ok()) {
            let settings = host.snapshot();
            let unread = families.iter().filter(|family| settings.get(family).is_none());
            self.unread.extend(unread.map(|family| (host.clone(), family.clone())));
        }
    }

    fn state(&mut self, object: &Arc<Object>, settings: &Snapshot, declared: &Declared) -> Found {
        let state = &*declared.state;
        if let Err(reason) = object.reach() {
            return (Verdict::Unknown(reason), None);
        }
        let unread = state.reads().into_iter().filter(|family| settings.get(family).is_none());
        self.unread.extend(unread.map(|family| (object.clone(), family)));
        self.note_unread_hosts(object, &state.reads_of_hosts());
        let seen = Seen { object, settings, inventory: self.inventory };
        let verdict = match state.compare(&seen) {
            Err(failure) => Verdict::Unknown(failure.0),
            Ok(finding) if finding.differences.is_empty() => {
                match (finding.not_applicable, finding.skipped) {
                    (Some(reason), _) => Verdict::NotApplicable(reason),
                    (None, Some(reason)) => Verdict::NotChecked(reason),
                    (None, None) => return (Verdict::Holds, finding.found.or_else(|| declared.found(&seen))),
                }
            }
            Ok(finding) => Verdict::Drifted(Box::new(Deviation {
                expected: finding.side(Difference::shown_expected),
                actual: finding.side(Difference::shown_actual),
                comment: finding.describe(),
                changes: finding.changes(),
                risky: finding.risk().and_then(|risk| why_risky(declared, risk)),
            })),
        };
        (verdict, None)
    }
}

/// Why the state leaves a change of this risk to a person, if it does.
pub fn why_risky(declared: &Declared, risk: Risk) -> Option<String> {
    match declared.mend {
        _ if declared.may_mend(risk) => None,
        Some(false) => Some("it has `mend: false`".into()),
        _ => Some(format!("its change is {risk}")),
    }
}

/// One verdict for a scoped state, keyed by the id of each object.
fn combine(verdicts: impl Iterator<Item = (String, Found)>) -> Found {
    let (mut expected, mut actual, mut changes) = (Map::new(), Map::new(), Map::new());
    let (mut comments, mut unknown, mut values, mut holding) = (Vec::new(), Vec::new(), Map::new(), 0);
    let (mut risky, mut skipped, mut not_applicable) = (None, None, None);
    for (id, (verdict, found)) in verdicts {
        match verdict {
            Verdict::Holds => {
                holding += 1;
                values.extend(found.filter(|_| holding <= MEMBERS_SHOWN).map(|found| (id, found)));
            }
            Verdict::NotChecked(reason) => skipped = Some(reason),
            Verdict::NotApplicable(reason) => not_applicable = not_applicable.or(Some(reason)),
            Verdict::Unknown(reason) => unknown.push(format!("{id}: {reason}")),
            Verdict::Drifted(deviation) | Verdict::Waived(deviation, _) => {
                let deviation = *deviation;
                risky = risky.or(deviation.risky);
                comments.push(format!("{id}: {}", deviation.comment));
                expected.insert(id.clone(), deviation.expected);
                actual.insert(id.clone(), deviation.actual);
                changes.extend((!deviation.changes.is_empty()).then(|| (id, deviation.changes.into())));
            }
        }
    }
    let verdict = if !comments.is_empty() {
        Verdict::Drifted(
            Deviation {
                expected: expected.into(),
                actual: actual.into(),
                comment: comments.join("\n"),
                changes,
                risky,
            }
            .into(),
        )
    } else if !unknown.is_empty() {
        Verdict::Unknown(unknown.join("\n"))
    } else if holding > 0 {
        if holding > MEMBERS_SHOWN && !values.is_empty() {
            values.insert("…".into(), format!("and {} more", holding - MEMBERS_SHOWN).into());
        }
        return (Verdict::Holds, (!values.is_empty()).then(|| values.into()));
    } else {
        match (skipped, not_applicable) {
            (None, Some(reason)) => Verdict::NotApplicable(reason),
            (skipped, _) => Verdict::NotChecked(skipped.unwrap_or_default()),
        }
    };
    (verdict, None)
}
