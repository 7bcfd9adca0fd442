//! The report for a terminal.

use std::fmt::{Display, Write};

use comfy_table::Table;

use super::By;
use super::model::{Finding, Report, Status, word};
use super::summary::{self, Summary};
use super::text::{printable, time};

/// A longer cell, such as a login banner, would set the width of every row.
const WIDEST: usize = 200;

pub fn render(report: &Report, by: By) -> String {
    let mut text = match by {
        By::Object => objects(report),
        By::Cluster => summaries("cluster", summary::clusters(report)),
        By::Control => summaries("control", summary::controls(report)),
    };
    let (estate, generated) = (summary::estate(report), time(Some(report.generated)));
    let _ = write!(text, "\n\nObjects: {}\nStates:  {}\n", estate.objects.words(), estate.states.words());
    let _ = match report.as_of {
        Some(_) => writeln!(text, "As of {}, generated {generated}", time(report.as_of)),
        None => writeln!(text, "Generated {generated}"),
    };
    let unlisted = if by == By::Object { Vec::new() } else { summary::object_problems(report) };
    for problem in report.problems.iter().copied().chain(unlisted.iter().map(String::as_str)) {
        let _ = writeln!(text, "Problem: {}", printable(problem));
    }
    text + &report.pauses.iter().map(|pause| printable(&pause.to_string()) + "\n").collect::<String>()
}

/// Every finding that is not compliant, and one line for all the compliant states of an object.
fn objects(report: &Report) -> String {
    let row = |finding: Finding, state: String| {
        vec![
            finding.object.id.into(),
            finding.status.words().into(),
            word(finding.severity()).into(),
            finding.controls(),
            state,
            time(finding.since),
            time(finding.confirmed),
            finding.detail(),
        ]
    };
    let mut rows = Vec::new();
    for object in &report.objects {
        let (held, mut rest): (Vec<_>, Vec<_>) = object
            .findings()
            .partition(|finding| finding.status == Status::Compliant && finding.state.is_some());
        rest.sort_by_key(|finding| (finding.status, finding.severity().is_none(), finding.severity()));
        rows.extend(rest.into_iter().map(|finding| row(finding, title(&finding))));
        match held[..] {
            [] => {}
            [only] => rows.push(row(only, title(&only))),
            [first, ..] => {
                let since = held.iter().filter_map(|finding| finding.since).max();
                let confirmed = held.iter().filter_map(|finding| finding.confirmed).min();
                let all = Finding { state: None, since, confirmed, reason: None, ..first };
                rows.push(row(all, format!("({} states)", held.len())));
            }
        }
    }
    layout(["object", "status", "severity", "control", "state", "since", "confirmed", "detail"], rows)
}

fn title(finding: &Finding) -> String {
    match finding.state {
        Some(state) if state.name != state.state_id => format!("{} ({})", state.state_id, state.name),
        Some(state) => state.state_id.into(),
        None => String::new(),
    }
}

fn summaries(heading: &str, groups: Vec<(impl Display, Summary)>) -> String {
    let rows =
        groups.iter().map(|(name, summary)| [vec![name.to_string()], summary.cells(Status::words)].concat());
    layout([heading].into_iter().chain(Summary::HEADINGS), rows)
}

fn layout<'a>(
    headings: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let cell = |text: &String| match text.char_indices().nth(WIDEST) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text),
    };
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(headings.into_iter().map(|heading| heading.replace('_', " ").to_uppercase()));
    table.add_rows(rows.into_iter().map(|row| row.iter().map(cell).collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}
