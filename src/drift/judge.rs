//! Judges an object's states against the watched copy.

use std::sync::Arc;

use serde_json::Map;

use super::Monitor;
use super::conflict::Owner;
use super::desired::{Desired, DesiredState};
use super::record::{Deviation, Status, Verdict};
use super::transition::{Judged, Judgement};
use super::waivers::Waivers;
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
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
    let mut judge = Judge { inventory: &monitor.inventory, unread: Vec::new() };
    let settings = object.snapshot();
    let judged = |state: &Arc<DesiredState>| judge.desired(object, &settings, state).waived(waivers, now);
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

struct Judge<'a> {
    inventory: &'a Inventory,
    unread: Unread,
}

impl Judge<'_> {
    fn desired(&mut self, object: &Arc<Object>, settings: &Snapshot, state: &DesiredState) -> Judged {
        let declaration = state.declaration.clone();
        match (&state.declared, &state.conditional) {
            (Ok(declared), _) => {
                let (verdict, members) = self.declared(object, settings, declared);
                Judged { members, ..Judged::new(declaration, verdict) }
            }
            (Err(verdict), Some(declared)) => {
                let (seen, members) = self.declared(object, settings, declared);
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
    ) -> (Verdict, Vec<(i64, Status)>) {
        let mut statuses = Vec::new();
        let verdict = match declared.reach(self.inventory, object) {
            Ok(Reach::Itself) => self.state(object, settings, declared),
            Ok(Reach::Members(members)) => combine(members.iter().map(|member| {
                let verdict = self.state(member, &member.snapshot(), declared);
                statuses.push((member.serial, verdict.status()));
                (member.id(), verdict)
            })),
            Err(Miss::Unaimed(reason)) => Verdict::NotChecked(reason),
            Err(Miss::Refused(reason)) => Verdict::Unknown(reason),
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

    fn state(&mut self, object: &Arc<Object>, settings: &Snapshot, declared: &Declared) -> Verdict {
        let state = &*declared.state;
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
                risky: finding.risk().and_then(|risk| why_risky(declared, risk)),
            })),
        }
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
fn combine(verdicts: impl Iterator<Item = (String, Verdict)>) -> Verdict {
    let (mut expected, mut actual, mut changes) = (Map::new(), Map::new(), Map::new());
    let (mut comments, mut unknown, mut skipped, mut holds) = (Vec::new(), Vec::new(), String::new(), false);
    let mut risky = None;
    for (id, verdict) in verdicts {
        match verdict {
            Verdict::Holds => holds = true,
            Verdict::NotChecked(reason) => skipped = reason,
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
    if !comments.is_empty() {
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
    } else if holds {
        Verdict::Holds
    } else {
        Verdict::NotChecked(skipped)
    }
}
