//! The journal: every change to a watched setting, declared or not, with who made it.

mod authors;
mod baseline;
mod entry;
mod inquiry;
mod suspects;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use authors::{Author, Authors, Signature};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use self::baseline::{Baseline, disguise};
use self::entry::{Change, show};
use self::inquiry::Inquirer;
use self::suspects::Answer;
use crate::inventory::{Health, Inquiry, Inventory, NewValues, Object, VCenter, is_guestinfo};
use crate::outbox::Outbox;
use crate::salt::matcher::Glob;
use crate::settings::{Family, Field, Setting};
use crate::store::{self, Store, Write, journal};

/// Changes to one object that arrive within this long of a first one make one event.
const BURST: Duration = Duration::from_millis(400);
/// The most readings that share one look at the tasks.
const ASKED_AT_ONCE: usize = 4096;
/// The most changes listed in one event; the journal has them all.
const LISTED: usize = 100;

/// One reading's changes.
struct Noted {
    object: Arc<Object>,
    family: &'static Family,
    time: i64,
    arrived: Instant,
    changes: Vec<Change>,
    /// Who made those that are not ours.
    answer: Answer,
    /// What makes the reading the baseline.
    write: Write,
    /// Held until vCenter's tasks have been asked.
    inquiry: Option<Inquiry>,
}

pub struct Journal {
    inventory: Arc<Inventory>,
    authors: Arc<Authors>,
    outbox: Outbox,
    store: Store,
    baseline: Mutex<Baseline>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Query {
    pub after: Option<i64>,
    pub since: Option<Value>,
    pub id: Option<String>,
    pub limit: Option<u32>,
}

impl Journal {
    pub fn new(inventory: Arc<Inventory>, authors: Arc<Authors>, outbox: Outbox, store: Store) -> Arc<Self> {
        Arc::new(Self { inventory, authors, outbox, store, baseline: Mutex::default() })
    }

    pub async fn run(self: Arc<Self>, mut readings: mpsc::UnboundedReceiver<(NewValues, Inquiry)>) {
        match self.store.read(Baseline::load).await {
            Ok(mut baseline) => {
                self.store
                    .write(baseline.clean_patterns(|family, key| self.inventory.is_journalled(family, key)));
                *self.baseline.lock() = baseline;
            }
            Err(error) => tracing::error!("changes made while the engine was down cannot be found: {error}"),
        }
        // Each vCenter has its own writer, so that one that is slow to answer delays no other's events.
        let mut tasks = tokio::task::JoinSet::new();
        let mut writers = HashMap::new();
        for vcenter in &self.inventory.vcenters {
            let ((writer, noted), (onward, asked)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
            let inquirer = Arc::new(Inquirer::new(vcenter.clone()));
            writers.insert(vcenter.name.clone(), writer);
            tasks.spawn(name_authors(inquirer.clone(), noted, onward));
            tasks.spawn(self.clone().write_bursts(inquirer, asked));
            tasks.spawn(self.clone().read_polled(vcenter.clone()));
        }
        while let Some((reading, inquiry)) = readings.recv().await {
            if let (Some(writer), Some(noted)) =
                (writers.get(&reading.object.vcenter.name), self.note(reading, inquiry))
            {
                let _ = writer.send(noted);
            }
        }
    }

    /// What has no property is read at the start and after an outage, without waiting for the sweep.
    async fn read_polled(self: Arc<Self>, vcenter: Arc<VCenter>) {
        let mut health = vcenter.health.subscribe();
        while health.wait_for(|health| *health == Health::Up).await.is_ok() {
            for object in self.inventory.objects_of(&vcenter) {
                let unread =
                    || object.unread(Family::of(object.kind).iter().filter(|it| it.is_always_polled()));
                self.inventory.read_in_turn(&object, unread).await;
                tokio::task::consume_budget().await;
            }
            let _ = health.wait_for(|health| *health != Health::Up).await;
        }
    }

    fn note(&self, reading: NewValues, inquiry: Inquiry) -> Option<Noted> {
        let NewValues { object, family, table: plain, pushed, after_gap } = reading;
        let family = Family::of(object.kind).iter().find(|known| **known == family)?;
        let is_journalled = |key: &str| {
            self.inventory.is_journalled(family, key)
                && !family.field(key).is_some_and(|field| field.is_gauge)
        };
        let mut baseline = self.baseline.lock();
        let (table, before) = baseline.replace(&object, family, &plain);
        let kept = baseline::only(&table, is_journalled);
        let mut changes = Vec::new();
        if let Some((before, stored)) = &before {
            let had = |field: &Field| before.keys().any(|key| family.split(key).1 == field.name);
            // The stored baseline may be from another release, or from other options and states.
            let only_seems_changed = |key: &str, old: Option<&Setting>| match old {
                Some(old) => plain.get(key).is_some_and(|now| baseline::is_form_of(key, old, now)),
                None if is_guestinfo(family, key) => true,
                None => family.field(key).is_some_and(|field| field.is_later_addition && !had(field)),
            };
            for (key, old, new) in before.diff(&table) {
                if !family.lists(key) || !is_journalled(key) || (*stored && only_seems_changed(key, old)) {
                    continue;
                }
                let is_new = |written: Option<&Setting>| {
                    written.map(|value| disguise(key, value).unwrap_or(value.clone())).as_ref() == new
                };
                let path = family.path(key);
                let ours = self.authors.claim(
                    object.serial,
                    &path,
                    (old.is_none() || new.is_none()).then_some(old.is_none()),
                    is_new,
                );
                let while_down = ours.is_none() && (*stored || after_gap);
                let is_traceable = ours.is_none() && !while_down && (pushed || family.is_polled());
                changes.push(Change {
                    path,
                    old: show(key, old),
                    new: show(key, new),
                    while_down,
                    ours,
                    is_traceable,
                });
            }
            let is_saved =
                if *stored { *before == kept } else { baseline::only(before, is_journalled) == kept };
            if is_saved {
                return None;
            }
        }
        let write = baseline.save(&object, family, &kept, |pattern| drop(self.store.write(vec![pattern])));
        let (time, arrived, inquiry) = (store::now(), Instant::now(), Some(inquiry));
        Some(Noted { object, family, time, arrived, changes, answer: Answer::NoTrace, write, inquiry })
    }

    async fn write_bursts(
        self: Arc<Self>,
        inquirer: Arc<Inquirer>,
        mut asked: mpsc::UnboundedReceiver<Noted>,
    ) {
        while let Some(first) = asked.recv().await {
            if !first.changes.is_empty() {
                tokio::time::sleep(BURST).await;
            }
            let mut batch = vec![first];
            batch.extend(std::iter::from_fn(|| asked.try_recv().ok()));
            inquirer.ask_events(&mut batch).await;
            let mut bursts: IndexMap<i64, Vec<Noted>> = IndexMap::new();
            for noted in batch {
                bursts.entry(noted.object.serial).or_default().push(noted);
            }
            bursts.into_values().for_each(|burst| self.write(burst));
        }
    }

    /// The entries, the new baseline and the event are stored together, so a crash loses or doubles none.
    fn write(&self, burst: Vec<Noted>) {
        let Some(object) = burst.first().map(|noted| noted.object.clone()) else { return };
        let account = object.vcenter.client.as_ref().ok().map(|client| client.account());
        let (mut writes, mut entries) = (Vec::new(), Vec::new());
        for Noted { time, changes, answer, write, .. } in burst {
            writes.push(write);
            for change in changes {
                let author =
                    if change.ours.is_some() { account.as_deref() } else { answer.author_of(&change) };
                let entry = change.entry(author);
                let mut row = json!({"time": store::time(time)});
                let fields = [object.describe(), entry.clone()]
                    .into_iter()
                    .filter_map(|part| part.as_object().cloned())
                    .flatten();
                row.as_object_mut().expect("it is a map").extend(fields);
                writes.push(journal::append(object.serial, time, &row));
                entries.push(entry);
            }
        }
        let event = entries.first().cloned().map(|mut data| {
            // Salt's reactor skips any event whose `user` is `Reactor`, so the Salt user is only in `changes`.
            data.as_object_mut().map(|data| data.shift_remove("user"));
            data["count"] = entries.len().into();
            data["changes"] = entries.into_iter().take(LISTED).collect();
            object.event("changed", data)
        });
        self.outbox.send(writes, Vec::from_iter(event));
    }

    /// Frees what is held in memory for objects that have gone.
    pub fn tidy(&self) {
        let mut baseline = self.baseline.lock();
        baseline.keep(&self.inventory.objects().iter().map(|object| object.serial).collect());
    }

    pub async fn query(&self, query: Query) -> anyhow::Result<Value> {
        let since = query
            .since
            .map(|since| crate::dates::parse_since(&since, store::now()))
            .transpose()?
            .unwrap_or(0);
        // The cursor that is handed back stands for `since` too, even when there is no entry yet.
        let after = query.after.unwrap_or(0).max(since * 1000 - 1);
        let limit = query.limit.unwrap_or(1000).clamp(1, 5000);
        let pattern = query.id.as_ref().map(|id| Glob::new(&id.to_lowercase()));
        let read = self.store.read(move |db| {
            let chosen = |pattern: Glob| {
                Ok(store::objects::ids(db)?
                    .into_iter()
                    .filter(|(_, id)| pattern.matches(id))
                    .map(|(serial, _)| serial)
                    .collect())
            };
            let objects: Option<Vec<i64>> =
                pattern.map(chosen).transpose().map_err(|error: rusqlite::Error| error)?;
            Ok((
                journal::read(db, after, since, objects.as_deref(), limit)?,
                objects.is_some_and(|objects| objects.is_empty()),
            ))
        });
        let (rows, nobody) = read.await?;
        anyhow::ensure!(
            !nobody,
            "no object has the id '{}'; see `halosphere inventory`",
            query.id.unwrap_or_default()
        );
        let (cursor, more) = (rows.last().map_or(after, |(cursor, _)| *cursor), rows.len() == limit as usize);
        let entry = |(cursor, mut entry): (i64, Value)| {
            entry["cursor"] = cursor.into();
            entry
        };
        Ok(json!({"entries": rows.into_iter().map(entry).collect::<Value>(), "cursor": cursor, "more": more}))
    }
}

/// Looks up authors as soon as their changes arrive, and posts them on the objects for `drift` events.
async fn name_authors(
    inquirer: Arc<Inquirer>,
    mut noted: mpsc::UnboundedReceiver<Noted>,
    onward: mpsc::UnboundedSender<Noted>,
) {
    let mut batch = Vec::new();
    while noted.recv_many(&mut batch, ASKED_AT_ONCE).await > 0 {
        inquirer.ask_tasks(&mut batch).await;
        for mut noted in batch.drain(..) {
            for change in &noted.changes {
                noted.object.authorship.record(&change.path, noted.answer.author_of(change));
            }
            drop(noted.inquiry.take());
            let _ = onward.send(noted);
        }
    }
}
