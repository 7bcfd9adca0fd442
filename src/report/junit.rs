//! The report for a CI server: drifted is a failure, unknown an error, waived and not checked are skipped.

use std::fmt::{Display, Write};

use super::By;
use super::model::{Finding, Report, Status, Topic, word};
use super::summary::{Counts, grouped};
use super::text::{printable, time};

struct Case {
    class: String,
    name: String,
    status: Status,
    detail: String,
    facts: String,
}

pub fn render(report: &Report, by: By) -> String {
    let mut suites = match by {
        By::Object => suites(grouped(report, |finding| [finding.object.id])),
        By::Cluster => suites(grouped(report, |finding| [finding.object.place()])),
        By::Control => suites(grouped(report, Finding::topics)),
    };
    if !report.problems.is_empty() {
        let case = |(index, problem): (usize, &&str)| Case {
            class: "halosphere".into(),
            name: format!("problem {}", index + 1),
            status: Status::Unknown,
            detail: problem.to_string(),
            facts: "status: unknown".into(),
        };
        suites.insert(0, ("(problems)".into(), report.problems.iter().enumerate().map(case).collect()));
    }

    let moment = report.as_of.unwrap_or(report.generated).format("%Y-%m-%dT%H:%M:%S").to_string();
    let all = totals(suites.iter().flat_map(|(_, cases)| cases));
    let mut text =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"halosphere\" {all}>\n");
    for (name, cases) in &suites {
        let (name, totals) = (xml(name), totals(cases));
        let _ = writeln!(text, "  <testsuite name=\"{name}\" {totals} time=\"0\" timestamp=\"{moment}\">");
        cases.iter().for_each(|case| write_case(&mut text, case));
        text.push_str("  </testsuite>\n");
    }
    text + "</testsuites>\n"
}

fn suites<'a>(
    groups: impl IntoIterator<Item = (impl Display, Vec<Finding<'a>>)>,
) -> Vec<(String, Vec<Case>)> {
    groups
        .into_iter()
        .map(|(name, findings)| (name.to_string(), findings.iter().map(case).collect()))
        .collect()
}

fn case(finding: &Finding) -> Case {
    let facts = [
        ("status", finding.status.key().into()),
        ("control", finding.controls()),
        ("severity", word(finding.severity()).into()),
        ("since", time(finding.since)),
        ("confirmed", time(finding.confirmed)),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let name = finding.state.map(|state| format!("{}: {} {}", state.state_id, state.fun, state.name));
    Case {
        class: finding.object.id.into(),
        name: name.unwrap_or_else(|| Topic::Object.to_string()),
        status: finding.status,
        detail: finding.detail(),
        facts: facts.map(|(key, value)| format!("{key}: {}", xml(value))).collect::<Vec<_>>().join("\n"),
    }
}

fn write_case(text: &mut String, case: &Case) {
    let _ = writeln!(
        text,
        "    <testcase classname=\"{}\" name=\"{}\" time=\"0\">",
        xml(&case.class),
        xml(&case.name)
    );
    let message = xml(format!("{}: {}", case.status.words(), case.detail).trim_end_matches(": "));
    let _ = match case.status {
        Status::Compliant => Ok(()),
        Status::Drifted => {
            writeln!(text, "      <failure type=\"drifted\" message=\"{message}\">{message}</failure>")
        }
        Status::Unknown => {
            writeln!(text, "      <error type=\"unknown\" message=\"{message}\">{message}</error>")
        }
        Status::Waived | Status::NotChecked => writeln!(text, "      <skipped message=\"{message}\"/>"),
    };
    let _ = writeln!(text, "      <system-out>{}</system-out>\n    </testcase>", case.facts);
}

fn totals<'a>(cases: impl IntoIterator<Item = &'a Case>) -> String {
    let Counts(counts) = cases.into_iter().map(|case| case.status).collect();
    let ([drifted, unknown, waived, not_checked, _], all) = (counts, counts.iter().sum::<usize>());
    format!(
        "tests=\"{all}\" failures=\"{drifted}\" errors=\"{unknown}\" skipped=\"{}\"",
        waived + not_checked
    )
}

/// XML has no escape for most control characters, so they are spelt out first.
fn xml(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}
