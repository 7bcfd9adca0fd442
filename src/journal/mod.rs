//! The journal: every change to a watched setting, declared or not, with who made it.

mod authors;
mod baseline;
mod tasks;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use authors::{Author, Authors, Signature};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use self::baseline::{Baseline, disguise};
use self::tasks::Tasks;
use crate::inventory::{Health, Inventory, NewValues, Object, VCenter};
use crate::outbox::Outbox;
use crate::salt::matcher::Glob;
use crate::settings::resource::Source;
use crate::settings::secret::shown;
use crate::settings::{Family, Field, Setting};
use crate::store::{self, Store, Write, journal};

/// Changes to one object that arrive within this long of a first one make one event.
const BURST: Duration = Duration::from_millis(400);
/// How long vCenter may take to say who did it.
const ASKING: Duration = Duration::from_secs(2);
/// The most changes listed in one event; the journal has them all.
const LISTED: usize = 100;

struct Change {
    family: &'static Family,
    time: i64,
    /// `path`, `old`, `new` and `while_down`, and `jid` and `user` if it is ours.
    entry: Value,
    /// vCenter told of it as it happened, so its recent tasks may say who did it.
    fresh: bool,
}

/// One reading's changes, and the write that makes it the baseline.
type Noted = (Arc<Object>, Vec<Change>, Write);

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

    pub async fn run(self: Arc<Self>, mut readings: mpsc::UnboundedReceiver<NewValues>) {
        match self.store.read(Baseline::load).await {
            Ok(baseline) => *self.baseline.lock() = baseline,
            Err(error) => tracing::error!("changes made while the engine was down cannot be found: {error}"),
        }
        // Each vCenter has its own writer, so that one that is slow to answer delays no other's events.
        let mut tasks = tokio::task::JoinSet::new();
        let mut writers = HashMap::new();
        for vcenter in &self.inventory.vcenters {
            let (writer, noted) = mpsc::unbounded_channel();
            writers.insert(vcenter.name.clone(), writer);
            tasks.spawn(self.clone().write_bursts(vcenter.clone(), noted));
            tasks.spawn(self.clone().read_polled(vcenter.clone()));
        }
        while let Some(reading) = readings.recv().await {
            if let (Some(writer), Some(noted)) =
                (writers.get(&reading.object.vcenter.name), self.note(reading))
            {
                let _ = writer.send(noted);
            }
        }
    }

    /// What has no property is read once on each connection, without waiting for the sweep.
    async fn read_polled(self: Arc<Self>, vcenter: Arc<VCenter>) {
        let mut health = vcenter.health.subscribe();
        while health.wait_for(|health| *health == Health::Up).await.is_ok() {
            for object in self.inventory.objects_of(&vcenter) {
                let polled = Family::of(object.kind).iter().filter(|family| family.is_polled());
                let _ = self.inventory.read_live(&object, &Vec::from_iter(polled.cloned())).await;
            }
            let _ = health.wait_for(|health| *health != Health::Up).await;
        }
    }

    fn note(&self, NewValues { object, family, table, pushed, after_gap }: NewValues) -> Option<Noted> {
        let family = Family::of(object.kind).iter().find(|known| **known == family)?;
        let mut baseline = self.baseline.lock();
        let (table, before) = baseline.replace(&object, family, &table);
        let mut changes = Vec::new();
        if let Some((before, stored)) = &before {
            let had = |field: &Field| before.keys().any(|key| family.split(key).1 == field.name);
            let came_with_upgrade = |key| {
                *stored && family.field(key).is_some_and(|field| field.is_later_addition && !had(field))
            };
            let differences = before.diff(&table);
            for &(key, old, new) in
                differences.iter().filter(|(key, ..)| family.lists(key) && !came_with_upgrade(key))
            {
                let show =
                    |value: Option<&Setting>| shown(key, value.map(Setting::to_json).unwrap_or_default());
                let is_new = |written: Option<&Setting>| {
                    written.map(|value| disguise(key, value).unwrap_or(value.clone())).as_ref() == new
                };
                let author = self.authors.claim(
                    object.serial,
                    &family.path(key),
                    old.is_none() || new.is_none(),
                    is_new,
                );
                let while_down = author.is_none() && (*stored || after_gap);
                let mut entry = json!({"path": family.path(key), "old": show(old), "new": show(new), "while_down": while_down});
                if let Some(author) = author {
                    (entry["jid"], entry["user"]) = (author.jid.into(), json!(author.user));
                    if author.mend {
                        entry["mend"] = true.into();
                    }
                }
                changes.push(Change {
                    family,
                    time: store::now(),
                    entry,
                    fresh: (pushed || family.is_polled()) && !while_down,
                });
            }
            differences.first()?;
        }
        let write = baseline.save(&object, family, &table, |pattern| drop(self.store.write(vec![pattern])));
        Some((object, changes, write))
    }

    async fn write_bursts(self: Arc<Self>, vcenter: Arc<VCenter>, mut noted: mpsc::UnboundedReceiver<Noted>) {
        let mut tasks = Tasks::default();
        while let Some(first) = noted.recv().await {
            if !first.1.is_empty() {
                tokio::time::sleep(BURST).await;
            }
            let mut bursts: IndexMap<i64, (_, Vec<Change>, Vec<Write>)> = IndexMap::new();
            for (object, changes, write) in
                [first].into_iter().chain(std::iter::from_fn(|| noted.try_recv().ok()))
            {
                let burst = bursts.entry(object.serial).or_insert((object, Vec::new(), Vec::new()));
                burst.1.extend(changes);
                burst.2.push(write);
            }
            let any_fresh = bursts.values().any(|burst| burst.1.iter().any(|change| change.fresh));
            if let (Ok(client), true) = (&vcenter.client, any_fresh) {
                let _ = tokio::time::timeout(ASKING, tasks.refresh(client)).await;
            }
            bursts
                .into_values()
                .for_each(|(object, changes, writes)| self.write(&object, changes, writes, &mut tasks));
        }
    }

    /// The entries, the new baseline and the event are stored together, so a crash loses or doubles none.
    fn write(&self, object: &Object, changes: Vec<Change>, mut writes: Vec<Write>, tasks: &mut Tasks) {
        let profile = object.profile();
        let mut entries = Vec::new();
        for Change { family, time, mut entry, fresh } in changes {
            let entities = if matches!(family.source(), Some(Source::Portgroups(_))) {
                profile.portgroups.iter().map(String::as_str).collect()
            } else {
                vec![profile.moid.as_str()]
            };
            let named = fresh.then(|| tasks.user(&entities, family)).flatten();
            let account = object
                .vcenter
                .client
                .as_ref()
                .ok()
                .filter(|_| entry.get("jid").is_some())
                .map(|client| client.endpoint().user.clone());
            if let Some(user) = named.or(account) {
                entry["changed_by"] = user.into();
            }
            let mut row = json!({"time": store::time(time)});
            let fields = [object.describe(), entry.clone()]
                .into_iter()
                .filter_map(|part| part.as_object().cloned())
                .flatten();
            row.as_object_mut().expect("it is a map").extend(fields);
            writes.push(journal::append(object.serial, time, &row));
            entries.push(entry);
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
