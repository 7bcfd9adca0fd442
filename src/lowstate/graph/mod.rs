//! Which minion has which term, in both directions. Each term's text is held once.

mod haystack;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use self::haystack::Haystack;
use crate::salt::matcher::Glob;

/// The number of each is stored, so add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Field {
    Sls,
    Id,
    State,
    Name,
}

impl Field {
    pub const ALL: [Field; 4] = [Field::Sls, Field::Id, Field::State, Field::Name];
}

/// How a minion has a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// Through a state of its highstate.
    Highstate,
    /// An SLS of its highstate that has no state of its own. A state run's return cannot show these.
    Hollow,
    /// Through a state that was applied by hand.
    Manual,
}

impl Layer {
    pub const ALL: [Layer; 3] = [Layer::Highstate, Layer::Hollow, Layer::Manual];
}

/// A term as it is looked up and stored: its layer and field as one number, and its text.
pub type Key<'a> = (usize, &'a str);

pub fn class(layer: Layer, field: Field) -> usize {
    layer as usize * Field::ALL.len() + field as usize
}

pub type Terms = BTreeSet<(Field, String)>;

/// Many terms belong to one minion alone, and a bitmap for each would double their cost.
enum Holders {
    One(u32),
    Many(Box<RoaringBitmap>),
}

struct Term {
    class: u8,
    text: Arc<str>,
    holders: Holders,
}

/// What a change did to the table of terms.
#[derive(Default)]
pub struct Delta {
    pub made: Vec<(u32, usize, Arc<str>)>,
    pub freed: Vec<u32>,
}

#[derive(Default)]
pub struct Graph {
    by_text: [BTreeMap<Arc<str>, u32>; 12],
    haystacks: [Haystack; 12],
    terms: Vec<Option<Term>>,
    free: Vec<u32>,
    /// The terms of each minion, by its number.
    held: Vec<RoaringBitmap>,
}

impl Graph {
    /// Rebuilds from stored terms and each minion's stored set. Minions are numbered in the order given.
    pub fn restore(stored: Vec<(u32, usize, String)>, held: Vec<RoaringBitmap>) -> Self {
        let mut graph = Self::default();
        let mut texts: BTreeMap<u32, (usize, String)> =
            stored.into_iter().map(|(number, class, text)| (number, (class, text))).collect();
        graph.terms.resize_with(texts.last_key_value().map_or(0, |(last, _)| *last as usize + 1), || None);
        for (minion, mut numbers) in held.into_iter().enumerate() {
            for number in numbers.clone() {
                match (graph.terms.get_mut(number as usize).and_then(Option::as_mut), &mut texts) {
                    (Some(term), _) => term.holders.add(minion as u32),
                    (None, texts) => {
                        match texts.remove(&number).filter(|(class, _)| *class < graph.by_text.len()) {
                            Some((class, text)) => drop(graph.make(number, (class, &text), minion as u32)),
                            None => drop(numbers.remove(number)),
                        }
                    }
                }
            }
            graph.held.push(numbers);
        }
        graph.free =
            (0..graph.terms.len() as u32).filter(|number| graph.terms[*number as usize].is_none()).collect();
        graph
    }

    pub fn term_count(&self) -> usize {
        self.terms.len() - self.free.len()
    }

    pub fn numbers(&self, minion: u32) -> RoaringBitmap {
        self.held.get(minion as usize).cloned().unwrap_or_default()
    }

    /// A minion's terms in one layer.
    pub fn of(&self, minion: u32, layer: Layer) -> Terms {
        let terms = self
            .held
            .get(minion as usize)
            .into_iter()
            .flatten()
            .filter_map(|number| self.terms[number as usize].as_ref());
        let own = terms.filter(|term| term.class as usize / Field::ALL.len() == layer as usize);
        own.map(|term| (Field::ALL[term.class as usize % Field::ALL.len()], term.text.to_string())).collect()
    }

    /// Makes `terms` the minion's whole layer.
    pub fn set(&mut self, minion: u32, layer: Layer, terms: &Terms, delta: &mut Delta) {
        if self.held.len() <= minion as usize {
            self.held.resize(minion as usize + 1, RoaringBitmap::new());
        }
        let mut wanted = RoaringBitmap::new();
        for (field, text) in terms {
            let class = class(layer, *field);
            let number = self.by_text[class].get(text.as_str()).copied().unwrap_or_else(|| {
                let number = self.free.pop().unwrap_or(self.terms.len() as u32);
                delta.made.push((number, class, self.make(number, (class, text), minion)));
                delta.freed.retain(|freed| *freed != number);
                number
            });
            wanted.insert(number);
        }
        let held = std::mem::take(&mut self.held[minion as usize]);
        for number in &wanted - &held {
            self.terms[number as usize].iter_mut().for_each(|term| term.holders.add(minion));
        }
        for number in &held - &wanted {
            let slot = &mut self.terms[number as usize];
            if slot.as_ref().is_some_and(|term| term.class as usize / Field::ALL.len() != layer as usize) {
                wanted.insert(number);
            } else if let Some(term) = slot.take_if(|term| term.holders.remove_was_last(minion)) {
                self.by_text[term.class as usize].remove(&term.text);
                self.free.push(number);
                delta.freed.push(number);
            }
        }
        wanted.optimize();
        // A clone has no spare capacity.
        self.held[minion as usize] = wanted.clone();
    }

    fn make(&mut self, number: u32, (class, text): Key, minion: u32) -> Arc<str> {
        let text: Arc<str> = text.into();
        if number as usize == self.terms.len() {
            self.terms.push(None);
        }
        self.terms[number as usize] =
            Some(Term { class: class as u8, text: text.clone(), holders: Holders::One(minion) });
        let (known, haystack) = (&mut self.by_text[class], &mut self.haystacks[class]);
        if haystack.count() > known.len() * 2 + 2 {
            *haystack = Haystack::default();
            known.iter().for_each(|(text, number)| haystack.push(*number, text));
        }
        haystack.push(number, &text);
        known.insert(text.clone(), number);
        text
    }

    /// The minions with a term that the glob matches. A term that is spelt exactly as `pattern` matches too.
    pub fn find(&self, layers: &[Layer], field: Field, pattern: &str) -> RoaringBitmap {
        let glob = Glob::new(pattern);
        let prefix = &pattern[..pattern.find(['*', '?', '[']).unwrap_or(pattern.len())];
        let last = if prefix == pattern { Bound::Included(prefix) } else { Bound::Unbounded };
        let (mut found, mut singles) = (RoaringBitmap::new(), vec![false; self.held.len()]);
        let mut consider = |class: usize, number: u32| {
            let Some(term) = self.terms[number as usize].as_ref().filter(|term| term.class as usize == class)
            else {
                return;
            };
            let matches = || *term.text == *pattern || glob.matches(&term.text);
            match &term.holders {
                Holders::One(minion) => singles[*minion as usize] = singles[*minion as usize] || matches(),
                Holders::Many(minions) if found.len() < self.held.len() as u64 && matches() => {
                    found |= &**minions
                }
                Holders::Many(_) => {}
            }
        };
        let literals = pattern.split('[').next().unwrap_or_default().split(['*', '?']);
        let longest = literals.max_by_key(|literal| literal.len()).unwrap_or_default();
        for class in layers.iter().map(|layer| class(*layer, field)) {
            if prefix.is_empty() || longest.len() > prefix.len() {
                self.haystacks[class].candidates(longest).for_each(|number| consider(class, number));
            } else {
                let candidates = self.by_text[class].range::<str, _>((Bound::Included(prefix), last));
                candidates
                    .take_while(|(text, _)| text.starts_with(prefix))
                    .for_each(|(_, number)| consider(class, *number));
            }
        }
        found
            | (0..).zip(singles).filter_map(|(minion, has)| has.then_some(minion)).collect::<RoaringBitmap>()
    }

    /// Each term of a field, with the minions that have it.
    pub fn holders(&self, layers: &[Layer], field: Field) -> BTreeMap<&str, RoaringBitmap> {
        let mut all: BTreeMap<&str, RoaringBitmap> = BTreeMap::new();
        let numbers = layers.iter().flat_map(|layer| self.by_text[class(*layer, field)].values());
        for term in numbers.filter_map(|number| self.terms[*number as usize].as_ref()) {
            let minions = all.entry(&term.text).or_default();
            match &term.holders {
                Holders::One(minion) => drop(minions.insert(*minion)),
                Holders::Many(many) => *minions |= &**many,
            }
        }
        all
    }
}

impl Holders {
    fn add(&mut self, minion: u32) {
        match self {
            Holders::One(only) if *only == minion => {}
            Holders::One(only) => *self = Holders::Many(Box::new([*only, minion].into())),
            Holders::Many(minions) => drop(minions.insert(minion)),
        }
    }

    fn remove_was_last(&mut self, minion: u32) -> bool {
        match self {
            Holders::One(_) => true,
            Holders::Many(minions) => minions.remove(minion) && minions.is_empty(),
        }
    }
}
