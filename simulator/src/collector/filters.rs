//! A collector's filters, indexed so that a change costs nothing for those that it does not concern.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;

use super::filter::Filter;
use crate::model::Ref;
use crate::world::World;

/// Filters are numbered as they are made, and report in that order.
#[derive(Default)]
pub struct Filters {
    made: u64,
    all: HashMap<u64, (Ref, Filter)>,
    numbers: HashMap<Ref, u64>,
    /// Those that any change may concern.
    with_views: BTreeSet<u64>,
    /// The others, under each object that they have had an interest in.
    by_object: HashMap<Ref, BTreeSet<u64>>,
    /// Those that may have something to report.
    pending: BTreeSet<u64>,
}

impl Filters {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn add(&mut self, name: Ref, filter: Filter) {
        self.made += 1;
        self.numbers.insert(name.clone(), self.made);
        self.all.insert(self.made, (name, filter));
        self.pending.insert(self.made);
        self.index(self.made);
    }

    pub fn remove(&mut self, name: &Ref) -> bool {
        let Some(number) = self.numbers.remove(name) else { return false };
        self.all.remove(&number);
        self.with_views.remove(&number);
        true
    }

    pub fn restart(&mut self, world: &World) {
        self.all.values_mut().for_each(|(_, filter)| filter.restart(world));
        self.pending = self.all.keys().copied().collect();
        self.pending.clone().into_iter().for_each(|number| self.index(number));
    }

    pub fn notice(&mut self, world: &World, changed: &IndexSet<Ref>) {
        let mut concerned: BTreeMap<u64, IndexSet<Ref>> = BTreeMap::new();
        for object in changed {
            let Some(numbers) = self.by_object.get_mut(object) else { continue };
            numbers.retain(|number| self.all.contains_key(number));
            for number in numbers.iter() {
                concerned.entry(*number).or_default().insert(object.clone());
            }
        }
        let with_views = self.with_views.clone().into_iter().map(|number| (number, changed));
        for (number, objects) in with_views.chain(concerned.iter().map(|(number, own)| (*number, own))) {
            self.pending.insert(number);
            if self.all.get_mut(&number).is_some_and(|(_, filter)| filter.notice(world, objects)) {
                self.index(number);
            }
        }
    }

    /// The oldest filter that has something to report, with its name.
    pub fn first_with_news(&mut self, world: &World) -> Option<&mut (Ref, Filter)> {
        loop {
            let number = *self.pending.first()?;
            if self.all.get_mut(&number).is_some_and(|(_, filter)| filter.has_news(world)) {
                return self.all.get_mut(&number);
            }
            self.pending.pop_first();
        }
    }

    fn index(&mut self, number: u64) {
        let Some(interests) = self.all[&number].1.interests() else {
            self.with_views.insert(number);
            return;
        };
        for object in interests {
            self.by_object.entry(object.clone()).or_default().insert(number);
        }
    }
}
