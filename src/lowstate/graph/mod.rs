//! Which minion has which term, in both directions. Each term's text is held once.

mod dictionary;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use self::dictionary::{Dictionary, Slot};
use crate::salt::matcher::Glob;

/// The number of each is stored, so add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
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
    /// What its highstate reads: each `salt://` source as a [`Field::Name`], and each saltenv as a [`Field::Id`].
    Files,
}

impl Layer {
    pub const ALL: [Layer; 4] = [Layer::Highstate, Layer::Hollow, Layer::Manual, Layer::Files];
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
    slot: Slot,
    holders: Holders,
}

/// What a change did to the table of terms.
#[derive(Default)]
pub struct Delta {
    pub made: Vec<(u32, usize, String)>,
    pub freed: Vec<u32>,
}

#[derive(Default)]
pub struct Graph {
    texts: [Dictionary; Layer::ALL.len() * Field::ALL.len()],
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
                        match texts.remove(&number).filter(|(class, _)| *class < graph.texts.len()) {
                            Some((class, text)) => graph.make(number, (class, &text), minion as u32),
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
        own.map(|term| {
            (
                Field::ALL[term.class as usize % Field::ALL.len()],
                self.texts[term.class as usize].text(term.slot).to_owned(),
            )
        })
        .collect()
    }

    /// Makes `terms` the minion's whole layer.
    pub fn set(&mut self, minion: u32, layer: Layer, terms: &Terms, delta: &mut Delta) {
        if self.held.len() <= minion as usize {
            self.held.resize(minion as usize + 1, RoaringBitmap::new());
        }
        let mut wanted = RoaringBitmap::new();
        for (field, text) in terms {
            let class = class(layer, *field);
            let number = self.texts[class].number(text).unwrap_or_else(|| {
                let number = self.free.pop().unwrap_or(self.terms.len() as u32);
                self.make(number, (class, text), minion);
                delta.made.push((number, class, text.clone()));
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
                self.texts[term.class as usize].remove(term.slot);
                self.free.push(number);
                delta.freed.push(number);
            }
        }
        wanted.optimize();
        // A clone has no spare capacity.
        self.held[minion as usize] = wanted.clone();
    }

    fn make(&mut self, number: u32, (class, text): Key, minion: u32) {
        if number as usize == self.terms.len() {
            self.terms.push(None);
        }
        self.texts[class]
            .compact(|number, slot| self.terms[number as usize].iter_mut().for_each(|term| term.slot = slot));
        let slot = self.texts[class].insert(number, text);
        self.terms[number as usize] = Some(Term { class: class as u8, slot, holders: Holders::One(minion) });
    }

    /// The minions with a term that the glob matches. A term that is spelt exactly as `pattern` matches too.
    pub fn find(&self, layers: &[Layer], field: Field, pattern: &str) -> RoaringBitmap {
        let glob = Glob::new(pattern);
        let (mut found, mut singles) = (RoaringBitmap::new(), vec![false; self.held.len()]);
        let mut consider = |number: u32, text: &str| {
            let matches = || text == pattern || glob.matches(text);
            match self.terms[number as usize].as_ref().map(|term| &term.holders) {
                Some(Holders::One(minion)) => {
                    singles[*minion as usize] = singles[*minion as usize] || matches()
                }
                Some(Holders::Many(minions)) if matches() => found |= &**minions,
                _ => {}
            }
        };
        let fragments = pattern.split('[').next().unwrap_or_default().split(['*', '?']);
        let longest = fragments.max_by_key(|fragment| fragment.len()).unwrap_or_default();
        for texts in layers.iter().map(|layer| &self.texts[class(*layer, field)]) {
            match glob.literal() {
                Some(text) => texts.number(text).into_iter().for_each(|number| consider(number, text)),
                None => texts.holding(longest).for_each(|(number, text)| consider(number, text)),
            }
        }
        found
            | (0..).zip(singles).filter_map(|(minion, has)| has.then_some(minion)).collect::<RoaringBitmap>()
    }

    /// The minions with exactly this term.
    pub fn exactly(&self, layer: Layer, field: Field, text: &str) -> RoaringBitmap {
        let number = self.texts[class(layer, field)].number(text);
        match number.and_then(|number| self.terms[number as usize].as_ref()).map(|term| &term.holders) {
            Some(Holders::One(minion)) => [*minion].into(),
            Some(Holders::Many(minions)) => (**minions).clone(),
            None => RoaringBitmap::new(),
        }
    }

    /// Each term of a field, with the minions that have it.
    pub fn holders(&self, layers: &[Layer], field: Field) -> BTreeMap<&str, RoaringBitmap> {
        let mut all: BTreeMap<&str, RoaringBitmap> = BTreeMap::new();
        let texts = layers.iter().flat_map(|layer| self.texts[class(*layer, field)].holding(""));
        for (term, text) in
            texts.filter_map(|(number, text)| Some((self.terms[number as usize].as_ref()?, text)))
        {
            let minions = all.entry(text).or_default();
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
