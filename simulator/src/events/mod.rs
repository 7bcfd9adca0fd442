//! `EventManager`: the events so far, and the collectors that page through them.

mod kinds;
mod objects;

use std::collections::{HashMap, VecDeque};

use chrono::{DateTime, Utc};
use indexmap::IndexSet;

pub use self::kinds::of;
use super::methods::done;
use super::model::{Fault, Outcome, Ref, Value, data, schema};
use super::world::World;

/// The collectors that one session may have.
pub const MAX_COLLECTORS: usize = 32;
const KEPT: usize = 10_000;
const DEFAULT_PAGE: usize = 10;
const MAX_PAGE: usize = 1000;

#[derive(Default)]
pub struct Events {
    /// It wraps round, as vCenter's does.
    pub last_key: i32,
    posted: usize,
    log: VecDeque<Entry>,
    cursors: HashMap<Ref, Cursor>,
}

struct Entry {
    /// The place in the order of all events, which the key does not tell.
    position: usize,
    event: Value,
    /// The entity, and all that held it at the time.
    lineage: IndexSet<Ref>,
}

struct Cursor {
    filter: Value,
    page: usize,
    /// The position at which reading forward goes on.
    next: usize,
}

impl Events {
    pub fn post(&mut self, world: &mut World, entity: &Ref, event: Value) {
        self.last_key = self.last_key.wrapping_add(1);
        // An event that belongs to no task begins a chain of its own.
        let event =
            event.with("key", self.last_key).with("chainId", event.get("chainId").or(&self.last_key.into()));
        let entry = Entry { position: self.posted, event, lineage: lineage(world, entity) };
        self.posted += 1;
        if let Some(manager) = world.content("eventManager").reference().cloned() {
            world.set(&manager, "latestEvent", &entry.event);
        }
        for (collector, cursor) in self.cursors.iter().filter(|(_, cursor)| entry.passes(&cursor.filter)) {
            let page = [&entry.event].into_iter().chain(world.get(collector, "latestPage").items());
            let page = Value::list(page.take(cursor.page));
            world.set(collector, "latestPage", page);
        }
        self.log.push_back(entry);
        if self.log.len() > KEPT {
            self.log.pop_front();
        }
    }

    /// The newest events that pass, newest first.
    pub fn query(&self, world: &World, filter: &Value) -> Outcome {
        check_filter(world, filter)?;
        let most = if filter.get("maxCount").is_set() { count(filter)? } else { MAX_PAGE };
        Ok(Value::list(passing(&self.log, filter).rev().take(most).map(|entry| &entry.event)))
    }

    /// A new collector reads forward from the oldest event.
    pub fn open(&mut self, world: &mut World, collector: &Ref, filter: &Value) -> Outcome {
        check_filter(world, filter)?;
        world.insert(collector, data!("EventHistoryCollector" { filter: filter, initialized: true }));
        let cursor = Cursor { filter: filter.clone(), page: DEFAULT_PAGE, next: 0 };
        world.set(collector, "latestPage", latest_page(&self.log, &cursor));
        self.cursors.insert(collector.clone(), cursor);
        Ok(collector.into())
    }

    pub fn close(&mut self, world: &mut World, collector: &Ref) {
        self.cursors.remove(collector);
        world.remove(collector);
    }

    /// The methods of a collector.
    pub fn scroll(&mut self, world: &mut World, collector: &Ref, method: &str, args: &Value) -> Outcome {
        let cursor = self.cursors.get_mut(collector).ok_or_else(|| Fault::no_such_object(collector))?;
        let (filter, next) = (cursor.filter.clone(), cursor.next);
        let all = passing(&self.log, &filter);
        let read: Vec<_> = match method {
            "ReadNextEvents" => all.filter(|entry| entry.position >= next).take(count(args)?).collect(),
            "ReadPreviousEvents" => {
                all.rev().filter(|entry| entry.position < next).take(count(args)?).collect()
            }
            "RewindCollector" => {
                cursor.next = 0;
                return done();
            }
            "ResetCollector" => {
                cursor.next = all.rev().take(cursor.page).last().map_or(self.posted, |entry| entry.position);
                return done();
            }
            _ => {
                cursor.page = count(args)?;
                world.set(collector, "latestPage", latest_page(&self.log, cursor));
                return done();
            }
        };
        if let Some(last) = read.last() {
            cursor.next = last.position + usize::from(method == "ReadNextEvents");
        }
        Ok(Value::list(read.iter().map(|entry| &entry.event)))
    }
}

impl Entry {
    fn passes(&self, filter: &Value) -> bool {
        let event = &self.event;
        let is_type = |name: &Value| {
            name == event.get("eventTypeId")
                || schema::named(event.type_name()).is_a(name.text().trim_start_matches("vim.event."))
        };
        let types = filter.get("eventTypeId").or(filter.get("type"));
        let place = filter.get("entity.entity").reference().map(|entity| self.lineage.get_index_of(entity));
        let (users, user) = (filter.get("userName"), event.get("userName"));
        let created = time(event.get("createdTime"));
        (!types.is_set() || types.items().iter().any(is_type))
            && place.is_none_or(|place| match filter.get("entity.recursion").text() {
                "self" => place == Some(0),
                "children" => place == Some(1),
                _ => place.is_some(),
            })
            && (!users.is_set()
                || users.get("userList").items().contains(user)
                || users.get("systemUser").is_true() && user.text().is_empty())
            && time(filter.get("time.beginTime")) <= created
            && time(filter.get("time.endTime")).is_none_or(|end| created <= Some(end))
            && filter.get("eventChainId").or(event.get("chainId")) == event.get("chainId")
    }
}

/// An entity, its parent, and all else that holds it.
fn lineage(world: &World, entity: &Ref) -> IndexSet<Ref> {
    let holders = ["runtime.host", "config.distributedVirtualSwitch"].map(|path| world.link(entity, path));
    let starts = [entity].into_iter().chain(holders.into_iter().flatten());
    starts
        .flat_map(|start| [start].into_iter().chain(world.ancestors(start)))
        .filter(|it| world.contains(it))
        .cloned()
        .collect()
}

fn passing<'a>(log: &'a VecDeque<Entry>, filter: &'a Value) -> impl DoubleEndedIterator<Item = &'a Entry> {
    log.iter().filter(|entry| entry.passes(filter))
}

fn latest_page(log: &VecDeque<Entry>, cursor: &Cursor) -> Value {
    Value::list(passing(log, &cursor.filter).rev().take(cursor.page).map(|entry| &entry.event))
}

fn check_filter(world: &World, filter: &Value) -> Outcome<()> {
    if ["alarm", "scheduledTask", "category", "tag"].iter().any(|field| filter.get(field).is_set()) {
        return Err(Fault::not_supported());
    }
    let is_malformed = |path: &&str| filter.get(path).is_set() && time(filter.get(path)).is_none();
    if let Some(path) = ["time.beginTime", "time.endTime"].into_iter().find(is_malformed) {
        return Err(Fault::invalid_argument(path));
    }
    filter.get("entity.entity").references().try_for_each(|entity| world.resolve(entity).map(drop))
}

fn count(holder: &Value) -> Outcome<usize> {
    let count = holder.get("maxCount").number().and_then(|count| usize::try_from(count).ok());
    count.filter(|count| (1..=MAX_PAGE).contains(count)).ok_or_else(|| Fault::invalid_argument("maxCount"))
}

fn time(value: &Value) -> Option<DateTime<Utc>> {
    value.text().parse().ok()
}
