//! Answers "who has this?", and says for whom the answer cannot be trusted.

mod files;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::syntax::{Word, parse};
use super::Index;
use super::entries::{Entries, Minion};
use super::graph::{Field, Layer};
use super::tree::{Survey, canonical_pattern};
use crate::config::Master;
use crate::salt::matcher::compound::Expr;
use crate::salt::matcher::{Subject, Target};

const INEXACT: &str = "only its states are known, and not its sources or any SLS that has no state of its own; \
                       see `halosphere index refresh`";
/// How long a query by state waits for the master's files to be read.
const SURVEY_PATIENCE: Duration = Duration::from_secs(10);
/// Minions whose grains and pillar are fetched, and held, at once.
const FETCH: usize = 200;

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// What the top file gives
    #[default]
    Highstate,
    /// What was applied by hand, outside the top file
    Manual,
    /// Both
    All,
}

impl Source {
    pub(super) fn layers(self) -> &'static [Layer] {
        match self {
            Source::Highstate => &[Layer::Highstate, Layer::Hollow],
            Source::Manual => &[Layer::Manual],
            Source::All => &[Layer::Highstate, Layer::Hollow, Layer::Manual],
        }
    }
}

/// One of `query`, `sls_or_id` and `files`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Question {
    pub query: Option<String>,
    pub sls_or_id: Option<String>,
    pub files: Option<Vec<String>>,
    pub root: Option<String>,
    pub pillar_root: Option<String>,
    pub source: Option<Source>,
    /// A master above asks, so a control or setting that this one lacks is noted, and is no error.
    pub partial: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Answer {
    pub ids: Vec<Arc<str>>,
    /// Accepted minions that the answer may be wrong about, in or out of `ids`, each with the reason.
    pub unvouched: BTreeMap<Arc<str>, String>,
    pub notes: Vec<String>,
    pub unplaced: Vec<String>,
    /// In a partial answer, the words that name nothing here, each with its error.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unmatched: BTreeMap<String, String>,
}

enum Test {
    Has(Holders),
    /// Those that match, whatever their entries say.
    Among(RoaringBitmap),
    /// Those that may match, for this reason. `counts` puts them in the answer.
    Perhaps {
        minions: RoaringBitmap,
        reason: String,
        counts: bool,
    },
    Id(Target),
    /// Needs grains or pillar.
    Data(Target),
    /// About what only an object has, and the index does not hold.
    OfObject,
}

/// The minions that have something.
#[derive(Default)]
struct Holders {
    /// Through a state.
    sure: RoaringBitmap,
    /// As a source, or an SLS with no states of its own, which a state run can neither show nor rule out.
    hollow: RoaringBitmap,
    /// It may be such a thing.
    elusive: bool,
}

/// One minion, as far as a test depends on it.
struct Candidate {
    id: Arc<str>,
    number: u32,
    is_known: bool,
    is_object: bool,
    doubt: Option<String>,
    exact: bool,
}

impl Index {
    pub async fn find(&self, question: Question, master: &Master) -> anyhow::Result<Answer> {
        self.find_except(question, master, &HashSet::new()).await
    }

    /// Leaves out the ids that the caller has `judged` by itself.
    pub async fn find_except(
        &self,
        question: Question,
        master: &Master,
        judged: &HashSet<&str>,
    ) -> anyhow::Result<Answer> {
        let layers = question.source.unwrap_or_default().layers();
        let (mut answer, mut open) = (Answer::default(), Vec::new());
        self.catch_up_with_keys(master).await?;
        let is_by_file = question.query.is_none() && question.sls_or_id.is_none();
        let changed = if is_by_file { Some(self.changed_files(&question, master).await?) } else { None };
        let survey = if is_by_file { None } else { self.survey_if_needed().await };
        let revision = self.compiler.files_digest();
        let tests = {
            let entries = self.entries.read();
            let lookup = Lookup { entries: &entries, layers, survey: survey.as_deref() };
            let tests = match &changed {
                Some(changed) => changed.plan(lookup, &mut answer),
                None => plan(lookup, &question, master)?,
            };
            if let Some(at) = entries.missed_at.filter(|_| layers.contains(&Layer::Manual)) {
                let at = crate::store::time(at);
                answer.notes.push(format!(
                    "returns were missed, last at {at}, so what they applied by hand is not known"
                ));
            }
            for minion in entries.minions.values().filter(|it| it.accepted && !judged.contains(&*it.id)) {
                // What was applied by hand does not depend on the highstate being known.
                let by_hand = layers == [Layer::Manual];
                let candidate = Candidate {
                    id: minion.id.clone(),
                    number: minion.number,
                    is_known: minion.entry.updated.is_some() || by_hand,
                    is_object: minion.is_object,
                    doubt: minion.doubt(&revision).filter(|_| !by_hand).map(Into::into),
                    exact: minion.entry.exact_at.is_some() || by_hand,
                };
                open.extend(answer.decide(&tests, candidate, None, false));
            }
            tests
        };
        let is_sorted = open.is_empty();
        while !open.is_empty() {
            let batch = open.split_off(open.len().saturating_sub(FETCH));
            let ids: Vec<_> = batch.iter().map(|candidate| candidate.id.to_string()).collect();
            let cached = self.bridge.cached(&Vec::from_iter(&ids)).await?;
            for candidate in batch {
                let data = cached.iter().find(|data| *data.id == *candidate.id);
                let pillar = data.map(|data| data.pillar.value());
                answer.decide(&tests, candidate, data.map(|data| &*data.grains).zip(pillar.as_deref()), true);
            }
        }
        if !is_sorted {
            answer.ids.sort();
        }
        Ok(answer)
    }

    /// Only an entry that is not exact depends on what the master's files say.
    async fn survey_if_needed(&self) -> Option<Arc<Survey>> {
        let revision = self.compiler.files_digest();
        let is_inexact =
            |minion: &Minion| minion.entry.exact_at.is_none() && minion.doubt(&revision).is_none();
        if !self.entries.read().minions.values().any(is_inexact) {
            return None;
        }
        tokio::time::timeout(SURVEY_PATIENCE, self.survey()).await.ok()?.ok()
    }
}

impl Answer {
    /// Gives the candidate back if only its grains and pillar can decide, and they are yet to be `fetched`.
    fn decide(
        &mut self,
        tests: &Expr<Test>,
        candidate: Candidate,
        data: Option<(&Value, &Value)>,
        fetched: bool,
    ) -> Option<Candidate> {
        let (grains, pillar) = data.unwrap_or((&Value::Null, &Value::Null));
        let subject = Subject { id: &candidate.id, grains, pillar };
        let (mut lacks_data, mut doubt, mut perhaps) = (false, None, None);
        let mut verdict = |strictly: bool| {
            judge(tests, &mut |test| match test {
                Test::Has(_) if strictly && candidate.doubt.is_some() => {
                    doubt = candidate.doubt.as_ref();
                    None
                }
                Test::Has(holders) if holders.sure.contains(candidate.number) => Some(true),
                Test::Has(holders) if strictly && holders.elusive && !candidate.exact => None,
                Test::Has(holders) if holders.hollow.contains(candidate.number) => Some(true),
                Test::Has(_) => candidate.is_known.then_some(false),
                Test::Among(minions) => Some(minions.contains(candidate.number)),
                Test::Perhaps { minions, .. } if !minions.contains(candidate.number) => Some(false),
                Test::Perhaps { reason, counts, .. } => {
                    perhaps = Some(reason.clone());
                    (!strictly).then_some(*counts)
                }
                Test::OfObject if candidate.is_object => {
                    perhaps = Some("the engine has not loaded it from its vCenter".into());
                    None
                }
                Test::OfObject => Some(false),
                Test::Data(_) if data.is_none() => {
                    lacks_data = true;
                    None
                }
                Test::Id(target) | Test::Data(target) => Some(target.matches(&subject)),
            })
        };
        let certain = verdict(true);
        let matched = certain.or_else(|| verdict(false));
        if certain.is_none() {
            if lacks_data && !fetched {
                return Some(candidate);
            }
            let other = if lacks_data { "the master has no grains or pillar cached for it" } else { INEXACT };
            let reason = doubt.cloned().or(perhaps).unwrap_or_else(|| other.into());
            self.unvouched.insert(candidate.id.clone(), reason);
        }
        self.ids.extend((matched == Some(true)).then_some(candidate.id));
        None
    }
}

/// Logic in three values: `None` is unknown, and stays so under `not`.
pub fn judge<T>(expression: &Expr<T>, test: &mut impl FnMut(&T) -> Option<bool>) -> Option<bool> {
    let (parts, decisive) = match expression {
        Expr::Leaf(leaf) => return test(leaf),
        Expr::Not(inner) => return judge(inner, test).map(|holds| !holds),
        Expr::And(parts) => (parts, false),
        Expr::Or(parts) => (parts, true),
    };
    let mut verdict = Some(!decisive);
    for part in parts {
        match judge(part, test) {
            Some(holds) if holds == decisive => return Some(decisive),
            Some(_) => {}
            None => verdict = None,
        }
    }
    verdict
}

#[derive(Clone, Copy)]
struct Lookup<'a> {
    entries: &'a Entries,
    layers: &'a [Layer],
    survey: Option<&'a Survey>,
}

impl Lookup<'_> {
    fn holders(self, fields: &[Field], pattern: &str) -> Holders {
        let (mut holders, sls) = (Holders::default(), canonical_pattern(pattern));
        for (layer, field) in self.layers.iter().flat_map(|layer| fields.iter().map(|field| (*layer, *field)))
        {
            let found =
                self.entries.graph.find(&[layer], field, if field == Field::Sls { &sls } else { pattern });
            *(if layer == Layer::Hollow { &mut holders.hollow } else { &mut holders.sure }) |= found;
        }
        holders.elusive = fields.contains(&Field::Sls)
            && (holders.sure.is_empty()
                || !holders.hollow.is_empty()
                || self.survey.is_none_or(|survey| survey.may_be_hollow(&sls)));
        holders
    }
}

fn plan(lookup: Lookup, question: &Question, master: &Master) -> anyhow::Result<Expr<Test>> {
    if let Some(query) = &question.query {
        return parse(query, &master.nodegroups)?.try_map(&mut |word| {
            Ok(match word {
                Word::State { field, pattern, .. } => Test::Has(lookup.holders(&[*field], pattern)),
                Word::Id(target) => Test::Id(target.clone()),
                Word::Data(target) => Test::Data(target.clone()),
                Word::Drift(_) | Word::Setting(_) => Test::OfObject,
            })
        });
    }
    let pattern = question.sls_or_id.as_ref().context("give a query, an SLS or id, or files")?;
    Ok(Expr::Leaf(Test::Has(lookup.holders(&[Field::Sls, Field::Id], pattern))))
}
