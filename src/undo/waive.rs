//! Waives the states that an undo leaves drifted, so that the reactor lets it stand.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Request, Undo};
use crate::drift::waivers::Stored;
use crate::inventory::Object;
use crate::mend::Terms;
use crate::settings::{Change, Family, Snapshot};
use crate::states::scope::Reach;
use crate::states::{Seen, State};

const LENGTH: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Deserialize, Serialize)]
pub struct Waived {
    /// The object whose highstate has the state.
    pub id: String,
    pub state_id: String,
    #[serde(skip)]
    tag: String,
}

pub(super) struct Waivers<'a> {
    pub undo: &'a Undo<'a>,
    pub request: &'a Request,
    /// The undo's own.
    pub jid: &'a str,
    pub object: &'a Arc<Object>,
}

type Found = Vec<(Arc<Object>, Waived)>;

fn by(jid: &str) -> String {
    format!(" by job {jid}")
}

/// Once an undo has itself been undone, what it waived holds again, and must be watched again.
pub(super) async fn end_those_of(
    undo: &Undo<'_>,
    request: &Request,
    owner: &Arc<Object>,
) -> anyhow::Result<()> {
    let mark = by(request.jid.trim());
    let is_its = |stored: &Stored| stored.tag.is_some() && stored.waiver.reason.ends_with(&mark);
    undo.mender.end_waivers(std::slice::from_ref(owner), is_its, request.user.as_deref()).await.map(drop)
}

impl Waivers<'_> {
    /// Of the states that reach the object, its own or from above, those that `pick` picks.
    fn states(&self, mut pick: impl FnMut(&dyn State) -> bool) -> Found {
        let inventory = &self.undo.states.inventory;
        let mut found = Vec::new();
        for owner in inventory.above(self.object).into_iter().chain([self.object.clone()]) {
            for state in self.undo.monitor.desired(&owner).iter().flat_map(|desired| &desired.states) {
                let Ok(declared) = &state.declared else { continue };
                let reaches = match declared.reach(inventory, &owner) {
                    Ok(Reach::Itself) => owner.serial == self.object.serial,
                    Ok(Reach::Members(members)) => {
                        members.iter().any(|member| member.serial == self.object.serial)
                    }
                    Err(_) => false,
                };
                if reaches && pick(&*declared.state) {
                    let (state_id, tag) =
                        (state.declaration.label.state_id.clone(), state.declaration.tag.clone());
                    found.push((owner.clone(), Waived { id: owner.id(), state_id, tag }));
                }
            }
        }
        found
    }

    /// The states that find a difference in `after` which they do not in `before`.
    fn drifting(&self, before: &Snapshot, after: &Snapshot) -> Found {
        self.states(|state| {
            let paths = |settings| {
                let finding = state.compare(&Seen {
                    object: self.object,
                    settings,
                    inventory: &self.undo.states.inventory,
                });
                Vec::from_iter(
                    finding.iter().flat_map(|it| &it.differences).map(|it| (it.path(), it.actual.clone())),
                )
            };
            let earlier = paths(before);
            paths(after).iter().any(|difference| !earlier.contains(difference))
        })
    }

    /// Known before the write, so that no `drift` is fired.
    pub fn after_changes(&self, changes: &[Change]) -> Found {
        let (before, mut after) = (self.object.snapshot(), self.object.snapshot());
        for family in Family::of(self.object.kind) {
            let Ok(table) = before.table(family) else { continue };
            let mut values = Vec::new();
            for (change, edit) in
                changes.iter().flat_map(|change| change.edits.iter().map(move |edit| (change, edit)))
            {
                let (key, path) = (change.key(&edit.field), change.family.path(&change.key(&edit.field)));
                let listed_here = || path.strip_prefix(&format!("{family}.")).map(String::from);
                let key = if change.family == *family {
                    Some(key)
                } else {
                    listed_here()
                        .or_else(|| table.keys().find(|key| family.path(key) == path).map(Into::into))
                };
                values.extend(key.map(|key| (key, edit.new.clone())));
            }
            after.set(family.clone(), Ok(table.patched(values)));
        }
        self.drifting(&before, &after)
    }

    /// Known after it.
    pub async fn since(&self, before: &Snapshot) -> Found {
        let mut families = Vec::new();
        self.states(|state| {
            let unlisted: Vec<_> =
                state.reads().into_iter().filter(|family| !families.contains(family)).collect();
            families.extend(unlisted);
            false
        });
        let after = self.undo.states.inventory.read_back(self.object, &families).await;
        after.map_or(Vec::new(), |after| self.drifting(before, &after))
    }

    /// A dry run only lists them.
    pub async fn give(&self, found: Found, given: &mut Vec<Waived>) -> Result<(), String> {
        for (owner, waived) in found {
            if given.iter().any(|known| (&known.id, &known.tag) == (&waived.id, &waived.tag)) {
                continue;
            }
            if !self.request.dry_run {
                let reason = format!("job {} was undone{}", self.request.jid.trim(), by(self.jid));
                let terms = Terms { reason, length: LENGTH, ticket: None, user: self.request.user.clone() };
                let waiving = self.undo.mender.waive_state(&owner, &waived.tag, terms).await;
                waiving.map_err(|error| format!("{} cannot be waived: {error:#}", waived.state_id))?;
            }
            given.push(waived);
        }
        Ok(())
    }
}
