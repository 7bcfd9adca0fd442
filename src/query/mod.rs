//! Questions about the estate, answered from the watched copy: `query`, and `DRIFT@` and `SETTING@` in `find`.

mod answer;
mod column;
mod spelling;
mod subject;
mod target;
mod words;

use std::collections::HashSet;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

pub use self::answer::{Found, Table, refuse_unmatched, unmatched_everywhere};
use self::column::Column;
use self::subject::{Subject, read_unwatched, why_stale};
use self::target::Selection;
use crate::jobs::Services;
use crate::kind::Kind;
use crate::lowstate::{self, Word};

const MAX_COLUMNS: usize = 1000;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Question {
    /// Compound.
    pub target: Option<String>,
    pub columns: Vec<String>,
    /// A master above asks, and makes the table from the answers of all.
    pub partial: bool,
}

pub async fn query(services: &Services, question: &Question) -> anyhow::Result<Found> {
    ensure!(
        !question.columns.is_empty(),
        "name a column, such as services.TSM-SSH.running or grains.osbuild"
    );
    ensure!(
        question.columns.len() <= MAX_COLUMNS,
        "name at most {MAX_COLUMNS} columns; a glob stands for many"
    );
    let inventory = &services.inventory;
    // Every row starts with its id.
    let typed = question.columns.iter().filter(|text| !text.trim().eq_ignore_ascii_case("id"));
    let columns: Vec<_> = typed.map(|text| Column::new(text)).collect();
    let mut subjects = Subject::all(inventory);
    let Selection { mut matches, unvouched, mut unmatched } = match &question.target {
        Some(target) => {
            let words = lowstate::parse(target, &services.master.nodegroups)?;
            target::select(services, &words, None, &mut subjects).await?
        }
        None => Selection { matches: vec![true; subjects.len()], ..Selection::default() },
    };
    if columns.iter().all(Column::has_source) {
        let chosen = subjects.iter_mut().zip(&matches).filter(|(_, matches)| **matches);
        let chosen: Vec<_> = chosen.map(|(subject, _)| subject).collect();
        read_unwatched(inventory, chosen, &Vec::from_iter(&columns)).await;
    }
    for column in columns.iter().filter(|column| spelling::is_mistake(column, inventory, &subjects)) {
        unmatched.insert(column.text.clone(), spelling::explain(column, inventory, &subjects));
    }
    if question.target.is_none() {
        let kinds = kinds_with(&columns, &subjects);
        matches = subjects.iter().map(|subject| kinds.contains(&subject.object.kind)).collect();
    }
    let (mut rows, mut size) = (Vec::new(), 0);
    for (subject, _) in subjects.iter().zip(matches).filter(|(_, matches)| *matches) {
        let cells: Vec<_> = columns.iter().map(|column| subject.cells(column)).collect();
        size += cells.iter().map(|cells| cells.values.len().max(1)).sum::<usize>();
        answer::check_size(size)?;
        rows.push((subject.id.clone(), cells));
    }
    let problems = inventory.vcenters.iter().filter_map(|vcenter| why_stale(vcenter)).collect();
    let columns = columns.into_iter().map(|column| column.text).collect();
    Ok(Found { columns, rows, unvouched, problems, unmatched })
}

/// Whom a query with no target is about: the kinds that have every column or, if none does, any of them.
fn kinds_with(columns: &[Column], subjects: &[Subject]) -> Vec<Kind> {
    let having = |all: bool| {
        let has = |kind: &Kind| {
            let mut each = columns.iter().map(|column| spelling::applies(column, *kind, subjects));
            if all { each.all(|has| has) } else { each.any(|has| has) }
        };
        Vec::from_iter(Kind::ALL.into_iter().filter(has))
    };
    Some(having(true)).filter(|kinds| !kinds.is_empty()).unwrap_or_else(|| having(false))
}

/// The index's answer, with the objects judged here if the query asks about their drift or settings.
pub async fn find(services: &Services, question: lowstate::Question) -> anyhow::Result<lowstate::Answer> {
    let (index, master) = (&services.index, &services.master);
    let words =
        question.query.as_ref().map(|query| lowstate::parse(query, &master.nodegroups)).transpose()?;
    let is_ours = |word: &&Word| matches!(word, Word::Drift(_) | Word::Setting(_));
    let Some(words) = words.filter(|words| words.leaves().iter().any(is_ours)) else {
        return index.find(question, master).await;
    };
    let mut subjects = Subject::all(&services.inventory);
    let selection = target::select(services, &words, question.source, &mut subjects).await?;
    if !question.partial {
        refuse_unmatched(&selection.unmatched)?;
    }
    let has_key = |id: &str| services.inventory.is_registered(id);
    let judged: HashSet<_> = subjects.iter().map(|it| it.id.as_str()).filter(|id| has_key(id)).collect();
    let mut answer = index.find_except(question, master, &judged).await?;
    let matching = subjects.iter().zip(selection.matches).filter(|(_, matches)| *matches);
    let (ids, keyless): (Vec<_>, Vec<_>) =
        matching.map(|(it, _)| &*it.id).partition(|id| judged.contains(id));
    answer.ids.extend(ids.into_iter().map(Into::into));
    answer.ids.sort();
    let unvouched = selection.unvouched.into_iter().filter(|(id, _)| judged.contains(id.as_str()));
    answer.unvouched.extend(unvouched.map(|(id, reason)| (id.into(), reason)));
    if !keyless.is_empty() {
        let count = keyless.len();
        answer.notes.push(format!("{count} more match but are no targets; `halosphere query -C` lists them"));
    }
    answer.unmatched = selection.unmatched;
    Ok(answer)
}
