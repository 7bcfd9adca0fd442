//! Each minion's entry in the index, and how each kind of return changes it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::graph::{Delta, Field, Graph, Layer, Terms};
use super::harvest::{Harvest, Lesson};
use super::tree::canonical;
use crate::shared::Digest;
use crate::store::{self, Write, lowstate};

/// The most SLS names, ids, functions and names in one layer of one minion.
const MAX_TERMS: usize = 100_000;

pub const NEVER_SEEN: &str = "its highstate has not been seen yet";

/// Stored as JSON: add fields with defaults, and never rename one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// When its whole highstate was last seen, in Unix milliseconds.
    pub updated: Option<i64>,
    /// The digest of the state and pillar files at that time.
    pub revision: Arc<str>,
    /// Why it is stale whatever the revision.
    pub doubt: Option<String>,
    /// When every SLS that it loads, with or without states, and every source was last known.
    pub exact_at: Option<i64>,
}

pub struct Minion {
    /// Shared with answers, so that a long one copies no text.
    pub id: Arc<str>,
    pub number: u32,
    pub entry: Entry,
    /// The master has accepted its key. A return can arrive just before we learn that.
    pub accepted: bool,
    /// A vSphere object, whose entry comes from our own compile.
    pub is_object: bool,
    pub touched: Instant,
    /// Of the object's highstate, if nothing else has been learnt since.
    pub outline: Option<Digest>,
}

impl Minion {
    /// Why its entry cannot be relied on, if it cannot.
    pub fn doubt(&self, revision: &str) -> Option<&str> {
        match (&self.entry.doubt, self.entry.updated) {
            (Some(doubt), _) => Some(doubt),
            (None, None) => Some(NEVER_SEEN),
            (None, Some(_)) => (*self.entry.revision != *revision)
                .then_some("the state or pillar files have changed since it was read"),
        }
    }
}

#[derive(Default)]
pub struct Entries {
    pub graph: Graph,
    pub minions: BTreeMap<String, Minion>,
    /// When this process last missed a return.
    pub missed_at: Option<i64>,
    free: Vec<u32>,
}

impl Entries {
    pub fn load(db: &rusqlite::Connection) -> rusqlite::Result<Self> {
        let (mut minions, mut held) = (BTreeMap::new(), Vec::new());
        for (id, entry, terms) in lowstate::minions(db, |bytes| RoaringBitmap::deserialize_from(bytes).ok())?
        {
            let entry = if terms.is_some() { entry } else { Entry::default() };
            minions.insert(
                id.clone(),
                Minion {
                    id: id.as_str().into(),
                    number: held.len() as u32,
                    entry,
                    accepted: true,
                    is_object: false,
                    touched: Instant::now(),
                    outline: None,
                },
            );
            held.push(terms.unwrap_or_default());
        }
        Ok(Self { graph: Graph::restore(lowstate::terms(db)?, held), minions, ..Self::default() })
    }

    pub fn minion(&mut self, id: &str) -> &mut Minion {
        if !self.minions.contains_key(id) {
            let number = self.free.pop().unwrap_or(self.minions.len() as u32);
            let minion = Minion {
                id: id.into(),
                number,
                entry: Entry::default(),
                accepted: false,
                is_object: false,
                touched: Instant::now(),
                outline: None,
            };
            self.minions.insert(id.into(), minion);
        }
        self.minions.get_mut(id).expect("it was just added")
    }

    pub fn remove(&mut self, id: &str) -> Vec<Write> {
        let Some(minion) = self.minions.remove(id) else { return Vec::new() };
        let mut delta = Delta::default();
        Layer::ALL
            .into_iter()
            .for_each(|layer| self.graph.set(minion.number, layer, &Terms::new(), &mut delta));
        self.free.push(minion.number);
        vec![lowstate::change_terms(delta.made, delta.freed), lowstate::delete_minion(id)]
    }

    /// `exact` says that a whole harvest's `rendered` and `sources` leave nothing out.
    pub fn learn(&mut self, id: &str, lesson: Lesson, revision: Arc<str>, exact: bool) -> Vec<Write> {
        let minion = self.minion(id);
        (minion.touched, minion.outline) = (Instant::now(), None);
        let (number, mut entry) = (minion.number, minion.entry.clone());
        let [mut main, mut hollow, mut manual, mut read] =
            Layer::ALL.map(|layer| self.graph.of(number, layer));
        let files = |terms: &Terms| {
            terms.iter().filter(|(field, _)| *field == Field::Sls).cloned().collect::<Terms>()
        };
        let sls_terms = |harvest: &Harvest| -> Terms {
            harvest.rendered.iter().map(|sls| (Field::Sls, canonical(sls))).collect()
        };
        match lesson {
            Lesson::Whole(harvest) => {
                let terms = Harvest::terms(&harvest.states);
                // The same files with states make it likely, not certain, that those without are the same too.
                let same_files = files(&terms) == files(&main);
                if exact || !same_files {
                    hollow.clear();
                }
                hollow.extend(sls_terms(&harvest));
                if exact || !harvest.sources.is_empty() {
                    let sources = harvest.sources.into_iter().map(|path| (Field::Name, path));
                    read = sources.chain(harvest.saltenvs.into_iter().map(|env| (Field::Id, env))).collect();
                }
                let now = Some(store::now());
                let still_exact = entry.exact_at.filter(|_| same_files && entry.revision == revision);
                let exact_at = if exact { now } else { still_exact };
                (main, entry) = (terms, Entry { updated: now, revision, doubt: None, exact_at });
            }
            Lesson::Part { harvest, doubtful } => {
                let terms = Harvest::terms(&harvest.states);
                // A run that shows exactly what is known already leaves nothing in doubt.
                if doubtful && (entry.revision != revision || !terms.is_subset(&main)) {
                    entry.doubt = Some(
                        "its last highstate may have left states out, through `failhard` or terse output"
                            .into(),
                    );
                }
                // States that were not known may have come with includes and sources that are not.
                entry.exact_at = entry.exact_at.filter(|_| files(&terms).is_subset(&(&main | &hollow)));
                main.extend(terms);
            }
            Lesson::ByHand { harvest, altered } => {
                let is_outside = |term: &_| altered || !(main.contains(term) || hollow.contains(term));
                manual.extend(sls_terms(&harvest).into_iter().filter(is_outside));
                let in_highstate = |sls: &String| !altered && main.contains(&(Field::Sls, canonical(sls)));
                let (inside, outside): (Vec<_>, Vec<_>) = harvest
                    .states
                    .into_iter()
                    .partition(|state| state.sls.as_ref().is_some_and(in_highstate));
                main.extend(Harvest::terms(&inside));
                manual.extend(Harvest::terms(&outside));
            }
            Lesson::Doubt(doubt) => entry.doubt = Some(doubt.reason().into()),
        }
        let mut delta = Delta::default();
        if [&main, &hollow, &manual, &read].iter().any(|terms| terms.len() > MAX_TERMS) {
            entry.doubt = Some(format!("it has more than {MAX_TERMS} SLS names, ids, functions and names"));
        } else {
            // An SLS that the top file has taken over is no longer outside it.
            let taken_over = |term: &_| main.contains(term) || hollow.contains(term);
            if files(&manual).iter().all(taken_over) && !files(&manual).is_empty() {
                manual.retain(|term| !taken_over(term));
            }
            for (layer, terms) in Layer::ALL.into_iter().zip([&main, &(&hollow - &main), &manual, &read]) {
                self.graph.set(number, layer, terms, &mut delta);
            }
        }
        self.minion(id).entry = entry;
        vec![lowstate::change_terms(delta.made, delta.freed), self.save(id)]
    }

    /// Brings an object's entry to `revision`, if it was made from a highstate with this outline.
    pub fn confirm(&mut self, id: &str, outline: Digest, revision: &Arc<str>) -> Option<Write> {
        let is_alike = |minion: &&mut Minion| minion.outline == Some(outline) && minion.entry.doubt.is_none();
        let (minion, now) = (self.minions.get_mut(id).filter(is_alike)?, Some(store::now()));
        minion.entry = Entry { updated: now, revision: revision.clone(), doubt: None, exact_at: now };
        (minion.accepted, minion.touched) = (true, Instant::now());
        Some(self.save(id))
    }

    /// Puts an entry in doubt, unless it is already.
    pub fn doubt(&mut self, id: &str, reason: &str) -> Option<Write> {
        let minion = self.minions.get_mut(id).filter(|minion| minion.entry.doubt.is_none())?;
        minion.entry.doubt = Some(reason.into());
        Some(self.save(id))
    }

    fn save(&self, id: &str) -> Write {
        let (minion, mut packed) = (&self.minions[id], Vec::new());
        self.graph.numbers(minion.number).serialize_into(&mut packed).expect("a vector takes every byte");
        lowstate::save_minion(id, &minion.entry, packed)
    }
}
