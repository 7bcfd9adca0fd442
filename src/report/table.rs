//! The report for a terminal.

use std::fmt::{Display, Write};

use comfy_table::Table;

use super::By;
use super::model::{Change, Finding, Registered, Report, Status, word};
use super::summary::{self, Summary};
use super::text::{printable, time};

/// A longer cell, such as a login banner, would set the width of every row.
const WIDEST: usize = 200;

pub fn render(report: &Report, by: By) -> String {
    let mut text = match by {
        By::Object if report.since.is_some() => changes(report),
        By::Object => objects(report),
        By::Cluster => summaries("cluster", summary::clusters(report)),
        By::Control => summaries("control", summary::controls(report)),
    };
    if !report.waivers.is_empty() {
        let _ = write!(text, "\n\n{}", register(report));
    }
    let estate = summary::estate(report);
    let _ = write!(text, "\n\nObjects: {}\nStates:  {}\n", estate.objects.words(), estate.states.words());
    scope(report).iter().for_each(|line| _ = writeln!(text, "{}", printable(line)));
    let unlisted = if by == By::Object { Vec::new() } else { summary::object_problems(report) };
    for problem in report.problems.iter().copied().chain(unlisted.iter().map(String::as_str)) {
        let _ = writeln!(text, "Problem: {}", printable(problem));
    }
    text + &report.pauses.iter().map(|pause| printable(&pause.to_string()) + "\n").collect::<String>()
}

/// The time that the report is about, and what it leaves out.
pub(super) fn scope(report: &Report) -> Vec<String> {
    let generated = time(Some(report.generated));
    let mut lines = vec![match report.as_of {
        Some(_) => format!("As of {}, generated {generated}", time(report.as_of)),
        None => format!("Generated {generated}"),
    }];
    lines.extend(report.since.map(|_| format!("Only what has changed since {}", time(report.since))));
    lines
        .extend(report.filters.iter().map(|(name, items)| format!("Only the {name} {}", items.join(" or "))));
    lines
}

pub(super) fn before_and_after(change: &Change) -> [&'static str; 2] {
    [change.from.map_or("(new)", Status::words), change.to.map_or("(gone)", Status::words)]
}

fn changes(report: &Report) -> String {
    let row = |change: &Change| {
        let [from, to] = before_and_after(change);
        let (at, controls) = (time(Some(change.time)), change.controls.join(", "));
        let state = change.state_id.unwrap_or("(whole object)");
        let (severity, detail) =
            (word(change.severity.as_ref()), change.reason.or(change.title).unwrap_or_default());
        Vec::from([at.as_str(), change.id, from, to, severity, &controls, state, detail].map(String::from))
    };
    layout(
        ["time", "object", "from", "to", "severity", "control", "state", "detail"],
        report.changes.iter().map(row),
    )
}

/// The waivers in use, the first to expire first.
fn register(report: &Report) -> String {
    let row = |Registered { waiver, controls, objects }: &Registered| {
        let objects =
            if let [only] = objects[..] { only.into() } else { format!("{} objects", objects.len()) };
        let [owner, ticket] = [waiver.owner, waiver.ticket].map(Option::unwrap_or_default);
        vec![
            controls.join(", "),
            objects,
            waiver.expires.into(),
            owner.into(),
            ticket.into(),
            waiver.reason.into(),
        ]
    };
    layout(["waived", "on", "until", "owner", "ticket", "reason"], report.waivers.iter().map(row))
}

/// Every finding that is not compliant, and one line for all the states of an object that just hold.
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
        let just_holds = |finding: &Finding| {
            finding.status == Status::Compliant
                && finding.state.is_some_and(|state| state.review.is_none() && state.attestation.is_none())
        };
        // Whoever asks for a control or a status wants to see each state.
        let is_asked_for = ["control", "status"].iter().any(|name| report.filters.contains_key(name));
        let (held, mut rest): (Vec<_>, Vec<_>) =
            object.findings().partition(|it| !is_asked_for && just_holds(it));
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

pub(super) fn layout<'a>(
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
