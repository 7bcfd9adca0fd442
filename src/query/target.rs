//! Which objects a compound target means. It takes in those that have no key, which the index does not hold.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::spelling;
use super::subject::{Subject, read_unwatched};
use super::words::{Comparisons, Drift};
use crate::jobs::Services;
use crate::lowstate::{self, Answer, Source, Word};
use crate::salt::matcher::compound::Expr;
use crate::salt::matcher::{self, Target};

const NOT_INDEXED: &str =
    "it is no target, so the index does not hold its states; rule it out with a word such as G@os:ESXi";

enum Test {
    Target(Target),
    /// What the index says of one of its own words.
    Indexed(Answer),
    Drift(Drift),
    Setting(Comparisons),
}

#[derive(Default)]
pub struct Selection {
    /// For each subject, whether it matches.
    pub matches: Vec<bool>,
    pub unvouched: BTreeMap<String, String>,
    pub unmatched: BTreeMap<String, String>,
}

pub async fn select(
    services: &Services,
    words: &Expr<Word>,
    source: Option<Source>,
    subjects: &mut [Subject],
) -> anyhow::Result<Selection> {
    let tests = plan(services, words, source).await?;
    let leaves = tests.leaves();
    let mut columns = Vec::new();
    for test in &leaves {
        if let Test::Setting(comparisons) = test {
            columns.extend(comparisons.columns());
        }
    }
    let mut verdicts: Vec<_> = subjects.iter().map(|subject| decide(services, &tests, subject)).collect();
    // Only an object that the rest of the target leaves open is worth a call to vCenter.
    let open = subjects.iter_mut().zip(&verdicts).filter(|(_, (_, doubt))| doubt.is_some());
    let open: Vec<_> = open.map(|(subject, _)| subject).collect();
    read_unwatched(&services.inventory, open, &columns).await;
    let mut selection = Selection::default();
    for (subject, verdict) in subjects.iter().zip(&mut verdicts) {
        if verdict.1.is_some() {
            *verdict = decide(services, &tests, subject);
        }
        selection.matches.push(verdict.0);
        selection.unvouched.extend(verdict.1.take().map(|reason| (subject.id.clone(), reason)));
    }
    selection.unmatched = leaves.iter().filter_map(|test| mistake(services, test, subjects)).collect();
    Ok(selection)
}

async fn plan(services: &Services, words: &Expr<Word>, source: Option<Source>) -> anyhow::Result<Expr<Test>> {
    let mut tests = Vec::new();
    for word in words.leaves() {
        tests.push(match word {
            Word::Id(target) | Word::Data(target) => Test::Target(target.clone()),
            Word::Drift(pattern) => Test::Drift(Drift::new(pattern)),
            Word::Setting(text) => Test::Setting(Comparisons::new(text)?),
            Word::State { text, .. } => {
                let question = lowstate::Question { query: Some(text.clone()), source, ..Default::default() };
                Test::Indexed(services.index.find(question, &services.master).await?)
            }
        });
    }
    // Both go through the leaves from the left.
    let mut tests = tests.into_iter();
    words.try_map(&mut |_| tests.next().ok_or_else(|| anyhow::anyhow!("a word of the target was lost")))
}

/// Whether the object matches, and why that may be wrong. What is not known matches nothing, even under `not`.
fn decide(services: &Services, tests: &Expr<Test>, subject: &Subject) -> (bool, Option<String>) {
    let (identity, mut doubt) = (LazyCell::new(|| subject.object.identity()), None);
    let id = subject.id.as_str();
    let mut verdict = |strictly: bool| {
        lowstate::judge(tests, &mut |test| {
            let said = match test {
                Test::Target(target) if !target.reads_grains() && !target.reads_pillar() => {
                    Ok(target.matches(&matcher::Subject { id, grains: &NOTHING, pillar: &NOTHING }))
                }
                Test::Target(target)
                    if target.reads_pillar() && services.monitor.freeze(&subject.object).is_none() =>
                {
                    Err("its pillar is not known".to_owned())
                }
                Test::Target(target) => {
                    let (grains, pillar) = (&*identity.grains, &*identity.pillar.value());
                    Ok(target.matches(&matcher::Subject { id, grains, pillar }))
                }
                Test::Indexed(_) if !services.inventory.is_registered(id) => Err(NOT_INDEXED.into()),
                Test::Indexed(answer) => {
                    let has = answer.ids.binary_search_by(|other| (**other).cmp(id)).is_ok();
                    // As in the index, a stale entry still matches what it had.
                    let reason = answer.unvouched.get(id).filter(|_| strictly || !has);
                    reason.cloned().map_or(Ok(has), Err)
                }
                Test::Drift(drift) => drift.holds(&services.monitor, subject),
                Test::Setting(comparisons) => comparisons.holds(subject),
            };
            said.map_err(|reason| doubt = Some(reason)).ok()
        })
    };
    match verdict(true) {
        Some(matches) => (matches, None),
        None => (verdict(false) == Some(true), doubt),
    }
}

static NOTHING: serde_json::Value = serde_json::Value::Null;

/// The word, and its error.
fn mistake(services: &Services, test: &Test, subjects: &[Subject]) -> Option<(String, String)> {
    match test {
        Test::Drift(drift) => {
            Some((format!("DRIFT@{}", drift.text), drift.mistake(&services.monitor, subjects)?))
        }
        Test::Setting(comparisons) => {
            let is_wrong =
                comparisons.columns().all(|it| spelling::is_mistake(it, &services.inventory, subjects));
            let first = comparisons.columns().next().filter(|_| is_wrong)?;
            Some((
                format!("SETTING@{}", comparisons.text),
                spelling::explain(first, &services.inventory, subjects),
            ))
        }
        Test::Target(_) | Test::Indexed(_) => None,
    }
}
