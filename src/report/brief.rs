//! The summary, for a terminal: counts by severity, then the failing controls. No line is wider than asked.

use std::cmp::Reverse;

use console::{measure_text_width as width_of, truncate_str};
use indexmap::IndexMap;

use super::model::{Report, Status, Topic, word};
use super::summary::{self, Counts};
use super::table::{before_and_after, layout, scope};
use super::text::printable;
use crate::drift::query::severity;

/// So many reasons why objects are unknown are given, and so many of their problems.
const MOST_REASONS: usize = 5;
const WIDEST_CONTROL: usize = 40;

pub fn render(report: &Report, width: usize) -> String {
    let page = Page { width: width.max(10) };
    let mut head = scope(report);
    head.push(format!("Objects: {}", present(summary::estate(report).objects)));
    let parts = [
        page.lines(head),
        changes(report, &page),
        severities(report, &page),
        failing(report, &page),
        page.lines(notes(report)),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n") + "\n"
}

/// The counts that are not 0.
fn present(counts: Counts) -> String {
    let some = Status::ALL.into_iter().zip(counts.0).filter(|(_, count)| *count > 0);
    let words = crate::input::join(some.map(|(status, count)| format!("{count} {}", status.words())));
    if words.is_empty() { "none".into() } else { words }
}

fn changes(report: &Report, page: &Page) -> String {
    let mut counts = IndexMap::<_, usize>::new();
    report.changes.iter().for_each(|change| *counts.entry(before_and_after(change)).or_default() += 1);
    counts.sort_by(|_, a, _, b| b.cmp(a));
    if report.since.is_some() && counts.is_empty() {
        return page.lines(["Nothing has changed.".into()]);
    }
    let rows =
        counts.iter().map(|([from, to], count)| vec![count.to_string(), from.to_string(), to.to_string()]);
    page.table(&["changes", "from", "to"], rows.collect(), false)
}

/// Counts states, where the failing controls count objects.
fn severities(report: &Report, page: &Page) -> String {
    let mut counts = IndexMap::<String, Counts>::new();
    let gravest_first =
        summary::grouped(report, |it| it.state.map(|_| (it.severity().is_none(), it.severity())));
    for ((_, own), findings) in gravest_first {
        let name = own.map_or("(none)".into(), |own| severity(&own.word));
        let counts = counts.entry(name).or_default();
        findings.iter().for_each(|finding| counts.0[finding.status as usize] += 1);
    }
    let row = |(name, counts): (String, Counts)| {
        [name].into_iter().chain(counts.0.map(|it| it.to_string())).collect()
    };
    let headings = [&["severity"][..], &Status::ALL.map(Status::words)].concat();
    page.titled("States:", page.table(&headings, counts.into_iter().map(row).collect(), false))
}

fn failing(report: &Report, page: &Page) -> String {
    let mut controls = summary::controls(report);
    controls.retain(|(topic, summary)| summary.status.fails() && *topic != Topic::Object);
    controls.sort_by_key(|(_, it)| (it.status, it.severity.is_none(), it.severity, Reverse(it.objects.0)));
    let rows = controls.iter().map(|(topic, summary)| {
        let [drifted, unknown] =
            [Status::Drifted, Status::Unknown].map(|it| summary.objects.0[it as usize].to_string());
        let control = truncate_str(&printable(&topic.to_string()), WIDEST_CONTROL, "…").into_owned();
        vec![
            control,
            severity(word(summary.severity)),
            drifted,
            unknown,
            summary.title.unwrap_or_default().into(),
        ]
    });
    let table = page.table(&["control", "severity", "drifted", "unknown", "title"], rows.collect(), true);
    page.titled("Failing controls, with the number of objects:", table)
}

fn notes(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    let objects = || report.objects.iter();
    let unknown =
        objects().filter(|it| it.status == Status::Unknown).filter_map(|it| Some((it.reason?, it.id)));
    lines.extend(commonest("Unknown", unknown));
    lines.extend(commonest(
        "Problem",
        objects().flat_map(|it| it.problems.iter().map(|problem| (*problem, it.id))),
    ));
    lines.extend(report.problems.iter().map(|problem| format!("Problem: {problem}")));
    lines.extend(report.pauses.iter().map(ToString::to_string));
    if let Some(first) = report.waivers.first() {
        lines.push(format!(
            "Waivers in use: {}; the first ends {}",
            report.waivers.len(),
            first.waiver.expires
        ));
    }
    lines.push("For each object and value, add --format table, with --control or --id.".into());
    lines
}

/// `said` has a text and the id of an object that it is about.
fn commonest<'a>(noun: &str, said: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let mut by_text = IndexMap::<&str, Vec<&str>>::new();
    said.for_each(|(text, id)| by_text.entry(text).or_default().push(id));
    by_text.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
    let line = |(text, ids): (&&str, &Vec<&str>)| match ids[..] {
        [only] => format!("{noun}: {only}: {text}"),
        _ => format!("{noun}: {} and {} more: {text}", ids[0], ids.len() - 1),
    };
    let left: usize = by_text.values().skip(MOST_REASONS).map(Vec::len).sum();
    let rest = (left > 0).then(|| format!("{noun}: {left} more"));
    by_text.iter().take(MOST_REASONS).map(line).chain(rest).collect()
}

struct Page {
    width: usize,
}

impl Page {
    /// Wraps each line between words, and cuts a word that is wider than the page.
    fn lines(&self, lines: impl IntoIterator<Item = String>) -> String {
        let mut wrapped: Vec<String> = Vec::new();
        for line in lines {
            for (place, word) in printable(&line).split_whitespace().enumerate() {
                let word = truncate_str(word, self.width - 2, "…");
                match wrapped.last_mut() {
                    _ if place == 0 => wrapped.push(word.into()),
                    Some(last) if width_of(last) + 1 + width_of(&word) <= self.width => {
                        last.push(' ');
                        last.push_str(&word);
                    }
                    _ => wrapped.push(format!("  {word}")),
                }
            }
        }
        wrapped.join("\n")
    }

    fn titled(&self, title: &str, body: String) -> String {
        if body.is_empty() { body } else { format!("{}\n{body}", self.lines([title.into()])) }
    }

    /// With `may_cut`, the last column gives way. Where the rest is too wide, each row becomes a sentence.
    fn table(&self, headings: &[&str], rows: Vec<Vec<String>>, may_cut: bool) -> String {
        if rows.is_empty() {
            return String::new();
        }
        let kept = headings.len() - usize::from(may_cut);
        let fixed = layout(headings[..kept].iter().copied(), rows.iter().map(|row| row[..kept].to_vec()));
        let room = if may_cut { 4 } else { 0 };
        if fixed.lines().all(|line| width_of(line) + room <= self.width) {
            let whole = layout(headings.iter().copied(), rows);
            return Vec::from_iter(whole.lines().map(|line| truncate_str(line, self.width, "…"))).join("\n");
        }
        self.lines(rows.iter().map(|row| {
            let cells =
                headings.iter().zip(row).skip(1).filter(|(_, cell)| !["", "0"].contains(&cell.as_str()));
            format!(
                "{}: {}",
                row[0],
                crate::input::join(cells.map(|(heading, cell)| format!("{heading} {cell}")))
            )
        }))
    }
}
