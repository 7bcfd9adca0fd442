//! Checks, stores, sends, follows and reads back a list of changes.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::maintenance::Entering;
use super::record::{Item, Record};
use super::{Change, Error, Guard};
use crate::inventory::{Inventory, Object};
use crate::journal::{Authors, Signature};
use crate::resources::maintenance;
use crate::settings::resource::{Live, Now};
use crate::settings::sealed;
use crate::settings::secret::{MASK, is_secret};
use crate::settings::{Call, Family, Refusal, Setting, Snapshot, Table, Via};
use crate::store::{self, Store, writes};
use crate::vsphere::Element;
use crate::{retry, vsphere};

/// How long vCenter's properties may trail a write before that counts as ignored.
const LAG: Duration = Duration::from_secs(20);
/// The same where the host itself is asked.
const LAG_OF_HOST: Duration = Duration::from_secs(2);

/// What [`vsphere::Client::write`] asks for. No code outside this file can make one.
pub struct Permit(());

pub struct Executor {
    pub(super) inventory: Arc<Inventory>,
    pub(super) authors: Arc<Authors>,
    pub(super) store: Store,
    pub(super) entering: Entering,
    last_number: Mutex<i64>,
}

/// Changes to one object. Whoever has them written holds the object's queue.
pub struct Order<'a> {
    pub object: &'a Arc<Object>,
    pub changes: &'a [Change],
    pub force: bool,
    pub guard: Option<&'a dyn Guard>,
}

/// What came of an order.
#[derive(Default)]
pub struct Written {
    /// Whether any call was sent.
    pub sent: bool,
    /// What stopped it. Changes before that point stand.
    pub error: Option<Error>,
    /// Each family that was reached, as it was just before its write and as it was read back.
    pub before: Snapshot,
    pub after: Snapshot,
}

impl Order<'_> {
    /// Whether [`Executor::check`] would call vSphere.
    pub fn needs_reads(&self) -> bool {
        let has_context = |change: &Change| change.family.resource().is_some_and(|it| !it.context.is_empty());
        self.changes.iter().any(|change| has_context(change) || maintenance::enters(change))
    }

    /// Each run of changes to one family.
    fn groups(&self) -> impl Iterator<Item = &[Change]> {
        self.changes.chunk_by(|a, b| a.family == b.family)
    }
}

impl Executor {
    pub async fn open(
        inventory: Arc<Inventory>,
        authors: Arc<Authors>,
        store: Store,
    ) -> Result<Arc<Self>, store::Error> {
        let (last, unended) = store.read(|db| Ok((writes::last_number(db)?, writes::unended(db)?))).await?;
        let executor = Arc::new(Self {
            inventory,
            authors,
            store,
            entering: Entering::default(),
            last_number: last.into(),
        });
        executor.resume(unended);
        Ok(executor)
    }

    /// Refuses what a write would refuse, given these settings, and sends nothing.
    pub async fn check(&self, order: &Order<'_>, settings: &Snapshot) -> Result<(), Error> {
        for changes in order.groups() {
            self.calls(order, changes, table(settings, &changes[0].family)?).await?;
            self.entering.check(&self.inventory, order.object, changes).await?;
        }
        Ok(())
    }

    /// Writes each family's changes in turn, and stops at the first failure.
    pub async fn write(&self, order: &Order<'_>) -> Written {
        let mut written = Written::default();
        for changes in order.groups() {
            if let Err(error) = self.write_family(order, changes, &mut written).await {
                written.error = Some(error);
                break;
            }
        }
        written
    }

    async fn write_family(
        &self,
        order: &Order<'_>,
        asked: &[Change],
        written: &mut Written,
    ) -> Result<(), Error> {
        let (object, family) = (order.object, &asked[0].family);
        object.handle().map_err(Error::Unreachable)?.client.check_writable()?;
        // The journal then sees this write, even where no highstate asks for the family.
        object.demand(family);
        let before = self.read(object, family).await?;
        for snapshot in [&mut written.before, &mut written.after] {
            snapshot.set(family.clone(), Ok(before.clone()));
        }
        let changes = outstanding(asked, &before);
        if changes.is_empty() {
            return Ok(());
        }
        let _claim = self.entering.claim(&self.inventory, object, &changes).await?;
        let calls = self.calls(order, &changes, &before).await?;
        allow(order, &changes, &before)?;

        let mut record = self.record(order, &changes);
        let _ = self.store.write(vec![record.save(false)]).await;
        let _expected = self.authors.expect(object.serial, &record.author, &changes);
        written.sent = true;
        let sent = self.send_all(order, &changes, calls, &before, &mut record).await;
        let sent = sent.map_err(|error| without_secrets(error, &changes));

        let after = self.read_back(object, &changes, sent.is_ok()).await;
        self.end(record, &changes, &before, after.as_ref().ok());
        written.after.forget(family);
        match after {
            Ok(after) => written.after.set(family.clone(), Ok(after)),
            Err(Error::Unreadable(_, error)) => written.after.set(family.clone(), Err(error)),
            Err(_) => {}
        }
        sent
    }

    async fn calls(&self, order: &Order<'_>, changes: &[Change], table: &Table) -> Result<Vec<Call>, Error> {
        let (object, family) = (order.object, &changes[0].family);
        let resource =
            family.resource().ok_or_else(|| Refusal::new(format!("{family} cannot be written")))?;
        let context =
            object.handle().map_err(Error::Unreachable)?.context(resource, resource.context).await?;
        let table = &sealed::without(family, table);
        let is_template = object.profile().runtime.template == Some(true);
        let calls =
            (resource.calls)(changes, &Now { object: &object.moref, table, context: &context, is_template })?;
        if !calls.iter().flat_map(|call| &call.arguments).all(Element::is_writable) {
            return Err(vsphere::Error::Unwritable.into());
        }
        match calls.iter().find_map(|call| call.danger.clone()).filter(|_| !order.force) {
            Some(danger) => Err(Error::NeedsForce(danger)),
            None => Ok(calls),
        }
    }

    async fn send_all(
        &self,
        order: &Order<'_>,
        changes: &[Change],
        mut calls: Vec<Call>,
        before: &Table,
        record: &mut Record,
    ) -> Result<(), Error> {
        let (object, family) = (order.object, &changes[0].family);
        let (mut first_steps, mut waits) = (Vec::new(), retry::POLL.for_at_most(LAG).pauses());
        loop {
            let mut is_whole = true;
            for call in &calls {
                is_whole &= !call.is_first_step;
                if !first_steps.contains(call) {
                    allow(order, changes, before)?;
                    match self.send(object, family, call, record).await {
                        // Another object's run made the same thing at the same moment.
                        Err(Error::Call(error)) if call.is_first_step && error.is("DuplicateName") => {}
                        outcome => outcome?,
                    }
                    record.losses.extend(call.loss.clone());
                    self.inventory.remember_secrets(object, changes, call);
                    first_steps.extend(call.is_first_step.then(|| call.clone()));
                } else {
                    tokio::time::sleep(
                        waits.next().ok_or_else(|| vsphere::Error::lacks("sign of what it made"))?,
                    )
                    .await;
                }
            }
            if is_whole {
                return Ok(());
            }
            let now = self.read(object, family).await?;
            calls = match outstanding(changes, &now).as_slice() {
                [] => return Ok(()),
                left => self.calls(order, left, &now).await?,
            };
        }
    }

    async fn send(
        &self,
        object: &Object,
        family: &Family,
        call: &Call,
        record: &mut Record,
    ) -> Result<(), Error> {
        let handle = object.handle().map_err(Error::Unreachable)?;
        match &call.via {
            Via::Soap => {}
            Via::Esxcli => {
                return Ok(handle
                    .client
                    .write_esxcli(&Permit(()), &object.moref, call.method, &call.arguments)
                    .await?);
            }
            Via::Rest(path, body) => {
                return Ok(handle.rest().await?.write(&Permit(()), call.method, path, body).await?);
            }
        }
        let this = match (&call.on, family.resource()) {
            (None, Some(resource)) => handle.manager(resource.manager).await?,
            (on, _) => on.clone().unwrap_or_default(),
        };
        let reply = handle
            .client
            .write(&Permit(()), &Element::call(call.method, &this, call.arguments.clone()))
            .await?;
        if call.method.ends_with("_Task") {
            let task = reply.reference_at("returnval").ok_or_else(|| vsphere::Error::lacks("task"))?;
            record.task = Some(task.clone());
            let _ = self.store.write(vec![record.save(false)]).await;
            handle.client.follow(&task).await?;
        }
        Ok(())
    }

    /// The family as it is now. What an earlier step wrote comes to the watched copy with vCenter's updates, in order.
    pub(super) async fn read(&self, object: &Arc<Object>, family: &Family) -> Result<Table, Error> {
        let snapshot = self.inventory.read_back(object, std::slice::from_ref(family)).await;
        table(&snapshot.map_err(Error::Unreachable)?, family).cloned()
    }

    /// After calls that succeeded, waits for them to show.
    async fn read_back(&self, object: &Arc<Object>, changes: &[Change], waits: bool) -> Result<Table, Error> {
        let family = &changes[0].family;
        let asks_host = family.is_polled() || matches!(family.live(), Live::Ask(_));
        let mut pauses =
            retry::POLL.for_at_most(if asks_host { LAG_OF_HOST } else { LAG }).pauses().filter(|_| waits);
        loop {
            let after = self.read(object, family).await;
            let is_final = match &after {
                Ok(table) => outstanding(changes, table).iter().all(|left| left.edits.is_empty()),
                Err(error) => error.fault().is_some() || matches!(error, Error::Unreachable(_)),
            };
            match if is_final { None } else { pauses.next() } {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return after,
            }
        }
    }

    fn record(&self, order: &Order<'_>, changes: &[Change]) -> Record {
        let (object, mut last) = (order.object, self.last_number.lock());
        *last = (*last + 1).max(store::now() * 1000);
        Record {
            number: *last,
            author: Signature::current(),
            id: object.id(),
            vcenter: object.vcenter.name.clone(),
            kind: object.kind,
            moid: object.moref.id.clone(),
            serial: object.is_listed().then_some(object.serial),
            family: changes[0].family.to_string(),
            force: order.force,
            items: changes.iter().map(Item::from).collect(),
            task: None,
            is_read_back: false,
            losses: Vec::new(),
        }
    }

    fn end(&self, mut record: Record, changes: &[Change], before: &Table, after: Option<&Table>) {
        if let Some(after) = after {
            record.items = changes.iter().map(|change| Item::from(&change.as_made(before, after))).collect();
            record.is_read_back = true;
        }
        self.store.write(vec![record.save(true)]);
    }
}

fn table<'a>(settings: &'a Snapshot, family: &Family) -> Result<&'a Table, Error> {
    let unread = || Error::Unreachable(format!("{family} has not been read"));
    settings
        .get(family)
        .ok_or_else(unread)?
        .as_ref()
        .map_err(|error| Error::Unreadable(family.to_string(), error.clone()))
}

/// A fault may quote the value that it refuses.
fn without_secrets(mut error: Error, changes: &[Change]) -> Error {
    let Error::Call(vsphere::Error::Fault(fault)) = &mut error else { return error };
    for change in changes {
        let edits = change.edits.iter().filter_map(|edit| Some((&edit.field, edit.new.as_ref()?)));
        for (field, value) in edits.chain(change.given.iter().map(|(field, value)| (field, value))) {
            if let (true, Setting::Text(text)) = (is_secret(field), value) {
                for part in [text.as_str()].into_iter().chain(text.split(',')).filter(|part| !part.is_empty())
                {
                    fault.message = fault.message.replace(part, MASK);
                }
            }
        }
    }
    error
}

fn outstanding(changes: &[Change], now: &Table) -> Vec<Change> {
    changes.iter().filter_map(|change| change.outstanding(now)).collect()
}

fn allow(order: &Order, changes: &[Change], now: &Table) -> Result<(), Error> {
    let risk = changes.iter().map(|change| change.family.risk(change, now)).max();
    order.guard.zip(risk).map_or(Ok(()), |(guard, risk)| guard.allow(order.object, risk).map_err(Error::Held))
}
