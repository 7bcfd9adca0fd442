//! The report for a spreadsheet.

use super::By;
use super::model::{Finding, Report, Status, bare, word};
use super::summary::{self, Summary};
use super::text::{inert, time};

const FINDING: &str = "id kind name vcenter datacenter cluster status severity since confirmed control state_id \
                       sls fun state_name expected actual cause flapping waiver_reason waiver_expires \
                       reason as_of waiver_owner waiver_ticket title review attestation was";
/// Columns are only ever added at the end, since scripts count them.
const SUMMARY: &str = "status severity since confirmed drifted unknown waived not_checked compliant reason as_of \
                       not_applicable";

pub fn render(report: &Report, by: By) -> csv::Result<String> {
    let text = |text: Option<&str>| text.unwrap_or_default().to_owned();
    let moment = time(report.as_of.or(Some(report.generated)));
    let row = |names: Vec<String>, summary: &Summary| {
        let mut cells = summary.cells(Status::key);
        let added = cells.split_off(cells.len() - 1);
        [names, cells, vec![text(None), moment.clone()], added].concat()
    };
    let (headings, mut rows): (String, Vec<Vec<String>>) = match by {
        By::Object => (FINDING.into(), report.findings().map(|finding| cells(finding, &moment)).collect()),
        By::Cluster => {
            let rows = summary::clusters(report).into_iter().map(|(place, summary)| {
                row(vec![place.vcenter.into(), text(place.datacenter), text(place.cluster)], &summary)
            });
            (format!("vcenter datacenter cluster {SUMMARY}"), rows.collect())
        }
        By::Control => {
            let rows = summary::controls(report).into_iter().map(|(topic, summary)| {
                [row(vec![topic.to_string()], &summary), vec![text(summary.title)]].concat()
            });
            (format!("control {SUMMARY} title"), rows.collect())
        }
    };
    let headings: Vec<_> = headings.split(' ').collect();

    // A problem is a row too, so that a file that lacks a whole vCenter cannot pass for a clean one.
    let unlisted = if by == By::Object { Vec::new() } else { summary::object_problems(report) };
    for problem in report.problems.iter().copied().chain(unlisted.iter().map(String::as_str)) {
        let cell = |heading: &&str| match *heading {
            "status" => Status::Unknown.key().into(),
            "reason" => problem.into(),
            "as_of" => moment.clone(),
            _ => String::new(),
        };
        rows.push(headings.iter().map(cell).collect());
    }

    let mut bytes = Vec::new();
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(&mut bytes);
    writer.write_record(headings)?;
    for row in rows {
        writer.write_record(row.iter().map(|cell| inert(cell)))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn cells(finding: Finding, moment: &str) -> Vec<String> {
    let (object, state) = (finding.object, finding.state);
    let waiver = state.and_then(|state| state.waiver.as_ref());
    let expected = state.and_then(|state| state.expected.as_ref()).map(bare);
    let actual = state.and_then(|state| state.actual.as_ref()).map(bare);
    let attestation = state.and_then(|state| state.attestation.as_ref()).map(ToString::to_string);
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
        Some(moment),
        waiver.and_then(|waiver| waiver.owner),
        waiver.and_then(|waiver| waiver.ticket),
        finding.title(),
        state.and_then(|state| state.review),
        attestation.as_deref(),
        state.and_then(|state| state.was).map(Status::key),
    ];
    cells.map(|cell| cell.unwrap_or_default().to_owned()).into()
}
