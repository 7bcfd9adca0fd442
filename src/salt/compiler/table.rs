//! What renders did after each run of questions and answers.
//!
//! A key is a digest of all the answers so far, those of the files included. So no entry can go stale: after
//! an edit it is only no longer reached, and in time it is dropped.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use super::low::Low;
use super::question::Question;
use super::recipe::{Part, Recipe};
use crate::salt::pillar::Pillar;
use crate::shared::Digest;

/// The bytes of one generation, of which there are two. A host whose states hold its own addresses takes 6 KB.
const GENERATION: usize = 32 << 20;
const OVERHEAD: usize = 128;

#[derive(Clone)]
pub(super) enum Entry {
    Ask(Arc<Question>),
    Part(Arc<Part>),
    /// `None` where Salt's compiler compared values. Only objects that agree on those too share the lowstate.
    Recipe(Option<Arc<Recipe>>),
    /// These two are kept for as long as an object holds them.
    Pillar(Weak<Pillar>),
    Low(Weak<Low>),
}

impl Entry {
    fn size(&self) -> usize {
        OVERHEAD
            + match self {
                Entry::Part(part) => part.size(),
                Entry::Recipe(Some(recipe)) => recipe.size(),
                _ => 0,
            }
    }
}

#[derive(Default)]
pub(super) struct Table {
    young: HashMap<Digest, Entry>,
    old: HashMap<Digest, Entry>,
    size: usize,
}

impl Table {
    pub fn get(&mut self, key: &Digest) -> Option<Entry> {
        if let Some(entry) = self.young.get(key) {
            return Some(entry.clone());
        }
        let entry = self.old.remove(key)?;
        self.put(*key, entry.clone());
        Some(entry)
    }

    pub fn put(&mut self, key: Digest, entry: Entry) {
        if self.size > GENERATION {
            (self.old, self.size) = (std::mem::take(&mut self.young), 0);
        }
        self.size += entry.size();
        self.size -= self.young.insert(key, entry).map_or(0, |replaced| replaced.size());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_stays_and_the_rest_goes() {
        let mut table = Table::default();
        let part = Entry::Part(Part::new(String::new(), &["x".repeat(GENERATION / 10).into()]));
        for number in 0..100 {
            table.put([number; 32], part.clone());
            assert!(table.get(&[0; 32]).is_some());
        }
        assert!(table.get(&[1; 32]).is_none() && table.young.len() + table.old.len() <= 22);
    }
}
