//! Answers "who has this?", and says for whom the answer cannot be trusted.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, bail};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Index;
use super::entries::Entries;
use super::files::{self, Reach};
use super::graph::{Field, Layer};
use crate::config::Master;
use crate::salt::matcher::compound::{self, Expr, Leaf, Syntax};
use crate::salt::matcher::{Subject, Target};

const PREFIXES: [&str; 4] = ["SLS", "ID", "STATE", "NAME"];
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
            Source::All => &Layer::ALL,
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
    pub source: Option<Source>,
}

#[derive(Debug, Default, Serialize)]
pub struct Answer {
    ids: Vec<Arc<str>>,
    /// Accepted minions that the answer may be wrong about, in or out of `ids`, each with the reason.
    unvouched: BTreeMap<Arc<str>, String>,
    notes: Vec<String>,
    unplaced: Vec<String>,
}

enum Test {
    Has(Holders),
    Id(Target),
    /// Needs grains or pillar.
    Data(Target),
}

/// The minions that have something.
struct Holders {
    /// Through a state.
    sure: RoaringBitmap,
    /// As an SLS with no states of its own, which a state run can neither show nor rule out.
    hollow: RoaringBitmap,
    /// It may be such an SLS.
    elusive: bool,
}

/// One minion, as far as a test depends on it.
struct Candidate {
    id: Arc<str>,
    number: u32,
    is_known: bool,
    doubt: Option<String>,
    thorough: bool,
}

impl Index {
    pub async fn find(&self, question: Question, master: &Master) -> anyhow::Result<Answer> {
        let layers = question.source.unwrap_or_default().layers();
        let (mut answer, mut open) = (Answer::default(), Vec::new());
        let revision = self.compiler.files_digest();
        let tests = {
            let entries = self.entries.read();
            let tests = plan(&entries, &question, master, &mut answer)?;
            if let Some(at) = entries.missed_at.filter(|_| layers.contains(&Layer::Manual)) {
                let at = crate::store::time(at);
                answer.notes.push(format!(
                    "returns were missed, last at {at}, so what they applied by hand is not known"
                ));
            }
            for minion in entries.minions.values().filter(|minion| minion.accepted) {
                // What was applied by hand does not depend on the highstate being known.
                let by_hand = layers == [Layer::Manual];
                let candidate = Candidate {
                    id: minion.id.clone(),
                    number: minion.number,
                    is_known: minion.entry.updated.is_some() || by_hand,
                    doubt: minion.doubt(&revision).filter(|_| !by_hand).map(Into::into),
                    thorough: minion.entry.thorough || by_hand,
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
                answer.decide(&tests, candidate, data.map(|data| (&*data.grains, &data.pillar.value)), true);
            }
        }
        if !is_sorted {
            answer.ids.sort();
        }
        Ok(answer)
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
        let mut lacks_data = false;
        let mut verdict = |strictly: bool| {
            judge(tests, &mut |test| match test {
                Test::Has(_) if strictly && candidate.doubt.is_some() => None,
                Test::Has(holders) if holders.sure.contains(candidate.number) => Some(true),
                Test::Has(holders) if strictly && holders.elusive && !candidate.thorough => None,
                Test::Has(holders) if holders.hollow.contains(candidate.number) => Some(true),
                Test::Has(_) => candidate.is_known.then_some(false),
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
            let other = match lacks_data {
                true => "the master has no grains or pillar cached for it",
                false => {
                    "it is known from a state run alone, which does not show an SLS that only includes or extends"
                }
            };
            self.unvouched.insert(candidate.id.clone(), candidate.doubt.unwrap_or_else(|| other.into()));
        }
        self.ids.extend((matched == Some(true)).then_some(candidate.id));
        None
    }
}

/// Logic in three values: `None` is unknown, and stays so under `not`.
fn judge(expression: &Expr<Test>, test: &mut impl FnMut(&Test) -> Option<bool>) -> Option<bool> {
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

fn plan(
    entries: &Entries,
    question: &Question,
    master: &Master,
    answer: &mut Answer,
) -> anyhow::Result<Expr<Test>> {
    let layers = question.source.unwrap_or_default().layers();
    let holders = |fields: &[Field], pattern: &str| {
        let (mut sure, mut hollow) = (RoaringBitmap::new(), RoaringBitmap::new());
        for (layer, field) in layers.iter().flat_map(|layer| fields.iter().map(move |field| (*layer, *field)))
        {
            *(if layer == Layer::Hollow { &mut hollow } else { &mut sure }) |=
                entries.graph.find(&[layer], field, pattern);
        }
        let elusive = fields.contains(&Field::Sls) && (sure.is_empty() || !hollow.is_empty());
        Test::Has(Holders { sure, hollow, elusive })
    };
    let has = |field, pattern: &str| holders(&[field], pattern);
    match question {
        Question { query: Some(query), .. } => parse(query, &master.nodegroups, has),
        Question { sls_or_id: Some(pattern), .. } => {
            Ok(Expr::Leaf(holders(&[Field::Sls, Field::Id], pattern)))
        }
        Question { files, root, .. } => {
            let known: BTreeSet<_> = entries.graph.holders(layers, Field::Sls).into_keys().collect();
            let roots: Vec<_> =
                root.iter().map(Into::into).chain(master.file_roots.iter().cloned()).collect();
            let mut tests = Vec::new();
            for path in files
                .as_ref()
                .context("give a query, an SLS or id, or files")?
                .iter()
                .filter(|path| !path.trim().is_empty())
            {
                match files::reach(path, &roots, &known) {
                    Reach::Everyone => {
                        tests.push(Test::Id(Target::parse(&"*".into(), "glob", None, &master.nodegroups)?))
                    }
                    Reach::Sls(name) if known.contains(name.as_str()) => tests.push(has(Field::Sls, &name)),
                    Reach::Near(names) => {
                        answer.notes.push(format!(
                            "{path} is no SLS; it is taken to serve {}",
                            crate::input::join(&names)
                        ));
                        tests.extend(names.into_iter().map(|name| has(Field::Sls, name)));
                    }
                    // Nobody has it as a state file, but it may be pillar, or be imported by one.
                    Reach::Sls(_) | Reach::Unknown => answer.unplaced.push(path.clone()),
                }
            }
            Ok(Expr::Or(tests.into_iter().map(Expr::Leaf).collect()))
        }
    }
}

fn parse(
    query: &str,
    nodegroups: &Map<String, Value>,
    has: impl Fn(Field, &str) -> Test,
) -> anyhow::Result<Expr<Test>> {
    let test = |leaf: &Leaf| {
        let prefix = leaf.prefix.as_deref();
        match PREFIXES.iter().position(|own| prefix == Some(own)) {
            Some(field) => Ok(has(Field::ALL[field], &leaf.pattern)),
            None if matches!(prefix, None | Some("L" | "E")) => Target::from_leaf(leaf).map(Test::Id),
            None => Target::from_leaf(leaf).map(Test::Data),
        }
    };
    let parsed = compound::parse(query, Syntax { extra_prefixes: &PREFIXES, nodegroups: Some(nodegroups) });
    let parsed = parsed.map_err(|error| pointing(query, error.span(), &error))?;
    parsed.leaves().into_iter().try_for_each(|leaf| check_word(query, leaf))?;
    parsed.try_map(&mut |leaf| test(leaf).map_err(|error| pointing(query, Some(leaf.span.clone()), &error)))
}

/// Salt reads a word with an unknown prefix as a glob on the id, which under `not` would match everyone.
fn check_word(query: &str, leaf: &Leaf) -> anyhow::Result<()> {
    let mistyped = leaf
        .word
        .split_once('@')
        .filter(|(prefix, _)| leaf.prefix.is_none() && prefix.chars().all(char::is_alphabetic));
    let problem = match (mistyped, leaf.prefix.as_deref()) {
        (Some((prefix, "")), _) => format!("{prefix}@ needs a pattern after it"),
        (Some((prefix, _)), _) => format!(
            "'{prefix}@' is no matcher; {}",
            crate::input::hint(prefix, PREFIXES.into_iter().chain(["G", "P", "I", "J", "L", "E", "S", "N"]))
        ),
        (None, Some(prefix)) if leaf.pattern.is_empty() => format!("{prefix}@ needs a pattern after it"),
        (None, Some(prefix @ ("T" | "M"))) => {
            format!("{prefix}@ selects Salt's Resources, which the index does not hold; use SLS@ or ID@")
        }
        _ => return Ok(()),
    };
    bail!(pointing(query, Some(leaf.span.clone()), &problem))
}

fn pointing(
    query: &str,
    span: Option<std::ops::Range<usize>>,
    problem: &dyn std::fmt::Display,
) -> anyhow::Error {
    let Some(span) = span.filter(|_| query.len() < 2000) else { return anyhow::anyhow!("{problem}") };
    let width = |text: Option<&str>| text.map_or(0, |text| text.chars().count());
    let (before, under) =
        (" ".repeat(width(query.get(..span.start))), "^".repeat(width(query.get(span)).max(1)));
    anyhow::anyhow!("{problem}\n  {}\n  {before}{under}", query.replace(char::is_control, " "))
}
