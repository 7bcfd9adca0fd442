//! What is known of one object for a query, and what is not.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;

use super::answer::{Cells, Gap};
use super::column::{Column, GRAINS};
use crate::drift::coverage::LAG;
use crate::inventory::{Health, Inventory, Object, VCenter};
use crate::settings::{Family, ReadError, Setting, Snapshot, secret};
use crate::store;

/// The objects that are read live at a time, which leaves most of `max_calls` to jobs.
const AT_ONCE: usize = 8;

/// Why the watched copy of a vCenter's objects cannot be relied on now.
pub fn why_stale(vcenter: &VCenter) -> Option<String> {
    let name = &vcenter.name;
    match vcenter.health() {
        Health::Down(reason) => Some(format!("vCenter {name} is down: {reason}")),
        Health::Starting | Health::Loading => Some(format!("vCenter {name} is still loading")),
        Health::Up => {
            let silent = (*vcenter.confirmed.lock()).filter(|at| store::now() - at > LAG)?;
            Some(format!("vCenter {name} has not answered since {}", store::time(silent)))
        }
    }
}

pub struct Subject {
    pub object: Arc<Object>,
    pub id: String,
    pub settings: Result<Snapshot, String>,
}

impl Subject {
    /// Every object, by id.
    pub fn all(inventory: &Inventory) -> Vec<Self> {
        let subject = |object: Arc<Object>| {
            let usable = why_stale(&object.vcenter).map_or_else(|| object.reach(), Err);
            Self { id: object.id(), settings: usable.map(|()| object.snapshot()), object }
        };
        let mut all: Vec<_> = inventory.objects().into_iter().map(subject).collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        all
    }

    pub fn cells(&self, column: &Column) -> Cells {
        if column.is_grain() { self.grains(column) } else { self.settings(column) }
    }

    fn settings(&self, column: &Column) -> Cells {
        let mut cells = Cells::default();
        for family in column.families(self.object.kind) {
            let settings = self.settings.as_ref();
            // What this version of vSphere does not have is known: it is not set.
            if settings.is_ok_and(|it| matches!(it.get(family), Some(Err(ReadError::Unsupported(_))))) {
                continue;
            }
            match settings.map_err(Clone::clone).and_then(|settings| settings.table(family)) {
                Ok(table) => {
                    let taken = table.iter().filter(|(key, _)| column.takes(key) && family.lists(key));
                    let cell = |(key, value): (&str, &Setting)| {
                        let value =
                            if family.is_write_only(key) { secret::MASK.into() } else { value.to_json() };
                        (family.path(key), masked(key, value))
                    };
                    cells.values.extend(taken.map(cell));
                }
                Err(reason) => {
                    let start = family.name();
                    cells.gaps.push(Gap { start: start.into(), heading: column.within(start), reason });
                }
            }
        }
        cells
    }

    fn grains(&self, column: &Column) -> Cells {
        let (grains, mut cells, mut leaves) = (self.object.identity().grains, Cells::default(), Vec::new());
        flatten(&grains, &mut Vec::new(), &mut leaves);
        let delimiter = if column.text.contains(':') { ":" } else { "." };
        for (names, value) in leaves.into_iter().filter(|(names, _)| column.takes(&names.join("."))) {
            let path = format!("{GRAINS}.{}", names.join(delimiter));
            match self.doubt_of_grain(&names) {
                Some(reason) => cells.gaps.push(Gap { start: path.clone(), heading: path, reason }),
                None => {
                    let shown = names.iter().fold(value.clone(), |value, name| masked(name, value));
                    cells.values.push((path, shown));
                }
            }
        }
        if cells.values.is_empty() && cells.gaps.is_empty() {
            let names: Vec<_> = column.text.split(['.', ':']).skip(1).collect();
            let gap = |reason| Gap { start: GRAINS.into(), heading: column.within(GRAINS), reason };
            cells.gaps.extend(self.doubt_of_grain(&names).map(gap));
        }
        cells
    }

    /// Grains keep their last values through an outage, so that targets do not change. A query must not pass
    /// those off as current.
    fn doubt_of_grain(&self, names: &[&str]) -> Option<String> {
        let profile = self.object.profile();
        match names {
            ["id" | "os" | "os_family"] | ["vsphere", "kind" | "vcenter" | "moid"] => None,
            ["vsphere", "tags" | "tags_by_category", ..]
                if profile.tags.is_none() && profile.instance.is_some() =>
            {
                Some(format!("the tags of vCenter {} cannot be read", self.object.vcenter.name))
            }
            ["vsphere", ..] => why_stale(&self.object.vcenter),
            _ => self.settings.as_ref().err().cloned().or_else(|| {
                let is_provided = names.first().is_none_or(|name| !profile.facts.contains_key(*name));
                self.object.failed_providers().pop().filter(|_| is_provided)
            }),
        }
    }

    /// The families of these columns that its watched copy lacks.
    fn unwatched(&self, columns: &[&Column]) -> Vec<Family> {
        let Ok(settings) = &self.settings else { return Vec::new() };
        let wanted = columns.iter().flat_map(|column| column.families(self.object.kind));
        let lacking: indexmap::IndexSet<_> = wanted.filter(|family| settings.get(family).is_none()).collect();
        lacking.into_iter().cloned().collect()
    }

    async fn read(&mut self, inventory: &Inventory, families: Vec<Family>) {
        match (inventory.read_live(&self.object, &families).await, &mut self.settings) {
            (Ok(read), Ok(settings)) => {
                read.iter().for_each(|(family, reading)| settings.set(family.clone(), reading.clone()))
            }
            (failed, settings) => *settings = failed,
        }
    }
}

/// Asks vCenter for what these columns need and the watched copy lacks, and for nothing else.
pub async fn read_unwatched(inventory: &Inventory, subjects: Vec<&mut Subject>, columns: &[&Column]) {
    let mut reads = Vec::new();
    for subject in subjects {
        let families = subject.unwatched(columns);
        if !families.is_empty() {
            reads.push((subject, families));
        }
    }
    let mut running = futures::stream::FuturesUnordered::new();
    for (subject, families) in reads {
        if running.len() == AT_ONCE {
            running.next().await;
        }
        running.push(subject.read(inventory, families));
    }
    while running.next().await.is_some() {}
}

/// Each value that is no map, with the names that lead to it.
pub fn flatten<'a>(value: &'a Value, names: &mut Vec<&'a str>, leaves: &mut Vec<(Vec<&'a str>, &'a Value)>) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (name, inner) in map {
                names.push(name);
                flatten(inner, names, leaves);
                names.pop();
            }
        }
        _ => leaves.push((names.clone(), value)),
    }
}

/// As [`secret::shown`], at every depth.
fn masked(key: &str, value: Value) -> Value {
    match secret::shown(key, value) {
        Value::Array(items) => items.into_iter().map(|item| masked("", item)).collect(),
        Value::Object(map) => {
            map.into_iter().map(|(key, value)| (key.clone(), masked(&key, value))).collect()
        }
        plain => plain,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_masked_inside_a_list_too() {
        let shown = masked("logins", json!([{"user": "a", "password": "b"}]));
        assert_eq!(shown, json!([{"user": "a", "password": secret::MASK}]));
    }
}
