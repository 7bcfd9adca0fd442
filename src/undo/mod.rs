//! Puts back what a job or a mend wrote: the inverses of its changes, last first, through the executor.

mod step;
mod waive;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::step::{Status, Step};
use crate::changes::record::Record;
use crate::changes::{self, Order, Written};
use crate::drift::Monitor;
use crate::inventory::Object;
use crate::journal::Author;
use crate::mend::Mender;
use crate::outbox::Outbox;
use crate::salt::freeze::Freeze;
use crate::salt::job::{Job, Reply, new_jid};
use crate::salt::matcher::Glob;
use crate::settings::{Action, Change, Family, Snapshot, Table};
use crate::states::Runtime;
use crate::store::{Store, writes};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Request {
    pub jid: String,
    /// A glob over the ids of the objects.
    pub id: Option<String>,
    pub dry_run: bool,
    pub force: bool,
    pub user: Option<String>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Report {
    /// The job that is undone.
    pub undoes: String,
    /// The undo's own job, unless it is a dry run or wrote nothing.
    pub jid: Option<String>,
    pub changes: Vec<Step>,
    pub waivers: Vec<waive::Waived>,
}

impl Report {
    /// Whether all that can have an inverse is back, or would be.
    pub fn is_whole(&self) -> bool {
        self.changes.iter().all(|step| !matches!(step.status, Status::Skipped | Status::Failed))
    }

    pub fn reply(&self) -> Reply {
        let is_whole = self.is_whole();
        Reply { retcode: i32::from(!is_whole), success: is_whole, ..Reply::ok(json!(self)) }
    }
}

pub struct Undo<'a> {
    pub states: &'a Runtime,
    pub monitor: &'a Arc<Monitor>,
    pub mender: &'a Mender,
    pub outbox: &'a Outbox,
    pub store: &'a Store,
}

/// What a dry run would have done so far, which the changes before it in the job must be judged by.
#[derive(Default)]
struct Pretended {
    tables: HashMap<(i64, Family), Table>,
    items: HashSet<(i64, String)>,
}

impl Undo<'_> {
    /// With no published job. What it writes is recorded as one.
    pub async fn run_as_job(&self, request: &Request) -> anyhow::Result<Report> {
        let author = Author { jid: new_jid(), user: request.user.clone() };
        let report = author.clone().signs(self.run(request, &author.jid, None)).await?;
        let mut by_object = IndexMap::<&str, Report>::new();
        for step in report.changes.iter().filter(|_| report.jid.is_some()) {
            let of_object =
                || Report { undoes: report.undoes.clone(), jid: report.jid.clone(), ..Report::default() };
            by_object.entry(&step.id).or_insert_with(of_object).changes.push(step.clone());
        }
        for (id, part) in by_object {
            let (arg, metadata) =
                (json!([report.undoes]), json!({"halosphere": "undo", "user": request.user}));
            self.outbox.send_job(Job::synthetic(&author.jid, id, "drift.undo", arg, metadata, part.reply()));
        }
        Ok(report)
    }

    /// With `only`, whose queue the caller holds, it is about that object alone.
    pub async fn run(
        &self,
        request: &Request,
        jid: &str,
        only: Option<&Arc<Object>>,
    ) -> anyhow::Result<Report> {
        let undoes = request.jid.trim().to_owned();
        let mut records = self.records(&undoes, request.id.as_deref()).await?;
        if let Some(only) = only {
            let is_its = |object: &Arc<Object>| {
                // A switch or datastore that is no target can be reached only from above.
                let is_above = || {
                    self.states
                        .inventory
                        .above(object)
                        .last()
                        .is_some_and(|above| above.serial == only.serial)
                };
                object.serial == only.serial || (!object.is_listed() && is_above())
            };
            let is_below = |object: &Arc<Object>| {
                self.states.inventory.above(object).iter().any(|it| it.serial == only.serial)
            };
            let below =
                records.iter().flat_map(|(_, object)| object).find(|it| is_below(it)).map(|it| it.id());
            records.retain(|(_, object)| object.as_ref().is_some_and(is_its));
            if let Some(below) = below.filter(|_| records.is_empty()) {
                anyhow::bail!(
                    "the job wrote only to objects below this one, such as {below}; target those, or run `halosphere undo {undoes}`"
                );
            }
        }
        let (mut report, mut pretended) = (Report { undoes, ..Report::default() }, Pretended::default());
        let mut failed: Option<String> = None;
        for (record, object) in records.iter().rev() {
            let is_own = |object: &Object| only.is_some_and(|only| only.serial == object.serial);
            let outcome = match (object, &failed) {
                (None, _) => Err("the object is gone".to_owned()),
                (_, Some(id)) => Err(format!("not attempted, since the write to {id} failed")),
                (Some(object), None) => {
                    let _turn = if is_own(object) || request.dry_run {
                        None
                    } else {
                        Some(object.queue.lock().await)
                    };
                    match frozen(object).filter(|_| !is_own(object)) {
                        Some(reason) => Err(reason),
                        None => {
                            self.undo_record(request, jid, record, object, &mut pretended, &mut report).await
                        }
                    }
                }
            };
            let id = object.as_ref().map_or(record.id.clone(), |object| object.id());
            let steps = outcome.unwrap_or_else(|reason| step::all_skipped(&id, record, &reason));
            failed = failed.or(steps.iter().any(|step| step.status == Status::Failed).then_some(id));
            report.changes.extend(steps);
        }
        let wrote = report.changes.iter().any(|step| matches!(step.status, Status::Undone | Status::Failed));
        report.jid = wrote.then(|| jid.into());
        if wrote && report.is_whole() {
            let is_all = only.is_none() && request.id.is_none();
            for object in records.iter().flat_map(|(_, object)| object) {
                let above = if is_all { self.states.inventory.above(object) } else { Vec::new() };
                for owner in above.iter().chain([object]) {
                    waive::end_those_of(self, request, owner).await?;
                }
            }
        }
        Ok(report)
    }

    async fn records(
        &self,
        jid: &str,
        id: Option<&str>,
    ) -> anyhow::Result<Vec<(Record, Option<Arc<Object>>)>> {
        let wanted = jid.to_owned();
        let records: Vec<Record> = self.store.read(move |db| writes::of_job(db, &wanted)).await?;
        ensure!(
            !records.is_empty(),
            "this engine has no record that the job '{jid}' wrote anything; `halosphere journal` shows the jid of each write"
        );
        let inventory = &self.states.inventory;
        let find = |record: &Record| match record.serial {
            Some(serial) => inventory.find_serial(serial),
            None => inventory
                .find_moid(inventory.vcenters.iter().find(|it| it.name == record.vcenter)?, &record.moid),
        };
        let glob = Glob::new(&id.unwrap_or("*").trim().to_lowercase());
        let found = records.into_iter().map(|record| (find(&record), record));
        let chosen = found.filter(|(object, record)| {
            glob.matches(&record.id) || object.as_ref().is_some_and(|it| glob.matches(&it.id()))
        });
        Some(Vec::from_iter(chosen.map(|(object, record)| (record, object))))
            .filter(|chosen| !chosen.is_empty())
            .with_context(|| {
                format!(
                    "the job {jid} wrote to no object that '{}' matches; leave --id out to see all",
                    id.unwrap_or_default()
                )
            })
    }

    /// The error is why none of it can be tried.
    async fn undo_record(
        &self,
        request: &Request,
        jid: &str,
        record: &Record,
        object: &Arc<Object>,
        pretended: &mut Pretended,
        report: &mut Report,
    ) -> Result<Vec<Step>, String> {
        let family = record.family().ok_or("this release does not know that kind of setting")?;
        let slot = (object.serial, family.clone());
        let now = match pretended.tables.get(&slot) {
            Some(table) => table.clone(),
            None => self
                .states
                .inventory
                .read_back(object, std::slice::from_ref(&family))
                .await?
                .table(&family)?
                .clone(),
        };
        let (inverses, mut steps) = step::inverses(&object.id(), record, &family, &now);
        let force = record.force || request.force;
        let mut changes = Vec::new();
        for inverse in inverses {
            changes.extend(self.allowed(object, inverse, &now, force, pretended, &mut steps).await);
        }
        if changes.is_empty() {
            return Ok(steps);
        }
        let waivers = waive::Waivers { undo: self, request, jid, object };
        waivers.give(waivers.after_changes(&changes), &mut report.waivers).await?;
        if request.dry_run {
            let edits = changes.iter().flat_map(|change| {
                change.edits.iter().map(|edit| (change.key(&edit.field), edit.new.clone()))
            });
            pretended.tables.insert(slot, now.patched(edits.collect()));
            pretended.items.extend(changes.iter().map(|change| (object.serial, change.item_path())));
            steps.extend(
                changes
                    .iter()
                    .flat_map(|change| step::of(&object.id(), change, &now, |_| (Status::WouldUndo, None))),
            );
            return Ok(steps);
        }
        let watched = object.snapshot();
        let Written { error, after, .. } =
            self.states.executor.write(&Order { object, changes: &changes, force, guard: None }).await;
        for change in &changes {
            steps.extend(step::of(&object.id(), change, &now, |edit| match after.table(&family) {
                Ok(table) if change.holds_in(edit, edit.new.as_ref(), table) => (Status::Undone, None),
                Ok(_) if error.is_none() && edit.new.is_none() && change.action() == Action::Update => {
                    (Status::Skipped, Some("vSphere has no way to unset it again".into()))
                }
                read => {
                    let reason = error.as_ref().map(ToString::to_string).or(read.err());
                    (
                        Status::Failed,
                        Some(reason.unwrap_or("vSphere accepted the change and did not keep it".into())),
                    )
                }
            }));
        }
        // One change can move settings that it does not name, as a switch's does its port groups'.
        if let Err(reason) = waivers.give(waivers.since(&watched).await, &mut report.waivers).await {
            tracing::warn!("after the undo of job {}: {reason}", request.jid);
        }
        Ok(steps)
    }

    /// The part of `inverse` that the executor would not refuse. The rest is added to `steps`.
    async fn allowed(
        &self,
        object: &Arc<Object>,
        inverse: Change,
        now: &Table,
        force: bool,
        pretended: &Pretended,
        steps: &mut Vec<Step>,
    ) -> Option<Change> {
        let settings = Snapshot::from_iter([(inverse.family.clone(), Ok(now.clone()))]);
        let refusal = async |change: &Change| {
            let order = Order { object, changes: std::slice::from_ref(change), force, guard: None };
            let is_pretended = |path: &str| pretended.items.contains(&(object.serial, path.into()));
            match self.states.executor.check(&order, &settings).await.err()? {
                error if error.is_lifted(is_pretended) => None,
                changes::Error::NeedsForce(danger) => {
                    Some(format!("{danger}; add --force if that is what you mean"))
                }
                error => Some(error.to_string()),
            }
        };
        if refusal(&inverse).await.is_none() {
            return Some(inverse);
        }
        // An item goes back whole or not at all, and settings that stand alone go back one by one.
        let size = if inverse.item.is_empty() { 1 } else { inverse.edits.len() };
        let mut kept = Change::new(&inverse.family, &inverse.item, Vec::new());
        for edits in inverse.edits.chunks(size) {
            let part = Change { edits: edits.to_vec(), ..kept.clone() };
            match refusal(&part).await {
                None => kept.edits.extend(part.edits),
                reason => {
                    steps.extend(step::of(&object.id(), &part, now, |_| (Status::Skipped, reason.clone())))
                }
            }
        }
        Some(kept).filter(|kept| !kept.edits.is_empty())
    }
}

fn frozen(object: &Object) -> Option<String> {
    let identity = object.identity();
    Freeze::of(&identity.pillar.value(), &identity.grains).reason()
}
