//! The report for a spreadsheet.

use super::By;
use super::model::{Finding, Report, Status, bare, word};
use super::summary::{self, Summary};
use super::text::{printable, time};

const FINDING: &str = "id kind name vcenter datacenter cluster status severity since confirmed control state_id \
                       sls fun state_name expected actual cause flapping waiver_reason waiver_expires";

pub fn render(report: &Report, by: By) -> csv::Result<String> {
    let text = |text: Option<&str>| text.unwrap_or_default().to_owned();
    let row = |names: Vec<String>, summary: &Summary| {
        [names, summary.cells(Status::key), vec![text(None)]].concat()
    };
    let (mut headings, mut rows): (Vec<&str>, Vec<Vec<String>>) = match by {
        By::Object => (FINDING.split(' ').collect(), report.findings().map(cells).collect()),
        By::Cluster => {
            let rows = summary::clusters(report).into_iter().map(|(place, summary)| {
                row(vec![place.vcenter.into(), text(place.datacenter), text(place.cluster)], &summary)
            });
            ([&["vcenter", "datacenter", "cluster"][..], &Summary::HEADINGS].concat(), rows.collect())
        }
        By::Control => {
            let controls = summary::controls(report);
            let rows = controls.iter().map(|(topic, summary)| row(vec![topic.to_string()], summary));
            ([&["control"][..], &Summary::HEADINGS].concat(), rows.collect())
        }
    };
    headings.push("reason");

    // A problem is a row too, so that a file that lacks a whole vCenter cannot pass for a clean one.
    let unlisted = if by == By::Object { Vec::new() } else { summary::object_problems(report) };
    for problem in report.problems.iter().copied().chain(unlisted.iter().map(String::as_str)) {
        let cell = |heading: &&str| match *heading {
            "status" => Status::Unknown.key().into(),
            "reason" => problem.into(),
            _ => String::new(),
        };
        rows.push(headings.iter().map(cell).collect());
    }

    let (moment, mut bytes) = (time(report.as_of.or(Some(report.generated))), Vec::new());
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(&mut bytes);
    writer.write_record(headings.into_iter().chain(["as_of"]))?;
    for row in rows {
        writer.write_record(row.iter().chain([&moment]).map(|cell| inert(cell)))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn cells(finding: Finding) -> Vec<String> {
    let (object, state) = (finding.object, finding.state);
    let waiver = state.and_then(|state| state.waiver.as_ref());
    let expected = state.and_then(|state| state.expected.as_ref()).map(bare);
    let actual = state.and_then(|state| state.actual.as_ref()).map(bare);
    let (since, confirmed, controls) = (time(finding.since), time(finding.confirmed), finding.controls());
    let cells = [
        Some(object.id),
        Some(object.kind),
        Some(object.name),
        Some(object.vcenter),
        object.datacenter,
        object.cluster,
        Some(finding.status.key()),
        Some(word(finding.severity())),
        Some(&since),
        Some(&confirmed),
        Some(&controls),
        state.map(|state| state.state_id),
        state.and_then(|state| state.sls),
        state.map(|state| state.fun),
        state.map(|state| state.name),
        expected.as_deref(),
        actual.as_deref(),
        state.and_then(|state| state.cause),
        state.filter(|state| state.flapping).map(|_| "true"),
        waiver.map(|waiver| waiver.reason),
        waiver.map(|waiver| waiver.expires),
        finding.reason,
    ];
    cells.map(|cell| cell.unwrap_or_default().to_owned()).into()
}

/// Puts an apostrophe before whatever a spreadsheet would run. A negative number stays a number.
fn inert(cell: &str) -> String {
    let cell = printable(cell);
    let formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if formula && cell.parse::<serde_json::Number>().is_err() { format!("'{cell}") } else { cell }
}
