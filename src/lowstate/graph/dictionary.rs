//! The texts of one class of terms, end to end: no allocation for each, and one pass finds a fragment in all.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;
use memchr::memmem;

/// A text's place in the dictionary.
pub(super) type Slot = u32;

#[derive(Default)]
struct Texts {
    all: String,
    /// Where each text ends, with its term's number; `None` once it has been removed.
    slots: Vec<(usize, Option<u32>)>,
}

impl Texts {
    fn get(&self, slot: Slot) -> &str {
        let start = slot.checked_sub(1).map_or(0, |before| self.slots[before as usize].0);
        &self.all[start..self.slots[slot as usize].0]
    }
}

#[derive(Default)]
pub(super) struct Dictionary {
    texts: Texts,
    by_text: HashTable<Slot>,
    hasher: RandomState,
}

impl Dictionary {
    pub fn text(&self, slot: Slot) -> &str {
        self.texts.get(slot)
    }

    pub fn number(&self, text: &str) -> Option<u32> {
        let slot = self.by_text.find(self.hasher.hash_one(text), |slot| self.text(*slot) == text)?;
        self.texts.slots[*slot as usize].1
    }

    /// Adds a text that is not there yet.
    pub fn insert(&mut self, number: u32, text: &str) -> Slot {
        let Self { texts, by_text, hasher } = self;
        let slot = texts.slots.len() as Slot;
        texts.all.push_str(text);
        texts.slots.push((texts.all.len(), Some(number)));
        by_text.insert_unique(hasher.hash_one(text), slot, |slot| hasher.hash_one(texts.get(*slot)));
        slot
    }

    pub fn remove(&mut self, slot: Slot) {
        if let Ok(entry) =
            self.by_text.find_entry(self.hasher.hash_one(self.texts.get(slot)), |own| *own == slot)
        {
            entry.remove();
        }
        self.texts.slots[slot as usize].1 = None;
    }

    /// Drops removed texts once they are the greater part, and tells each term that is left its new slot.
    pub fn compact(&mut self, mut moved: impl FnMut(u32, Slot)) {
        if self.texts.slots.len() > self.by_text.len() * 2 + 2 {
            let old = std::mem::take(self);
            old.holding("").for_each(|(number, text)| moved(number, self.insert(number, text)));
        }
    }

    /// Every term that holds `fragment`, and perhaps some that do not.
    pub fn holding<'a>(&'a self, fragment: &'a str) -> impl Iterator<Item = (u32, &'a str)> {
        let finder = memmem::Finder::new(fragment).into_owned();
        let (mut from, mut next) = (0, 0);
        let slots = std::iter::from_fn(move || {
            let found = from + finder.find(&self.texts.all.as_bytes()[from..])?;
            let rest = &self.texts.slots[next..];
            let is_before = |(end, _): &(usize, _)| *end < found + fragment.len().min(1);
            let slot =
                next + if rest.first().is_some_and(is_before) { rest.partition_point(is_before) } else { 0 };
            (from, next) = (self.texts.slots.get(slot)?.0, slot + 1);
            Some(slot)
        });
        slots.filter_map(|slot| Some((self.texts.slots[slot].1?, self.text(slot as Slot))))
    }
}
