//! The report for a CI server: drifted is a failure, unknown an error, and the rest but compliant is skipped.

use std::fmt::Display;
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::By;
use super::model::{Finding, Report, Status, Topic, word};
use super::summary::grouped;
use super::text::{printable, time};

pub fn render(report: &Report, by: By) -> String {
    let mut suites = match by {
        By::Object => suites(grouped(report, |finding| [finding.object.id])),
        By::Cluster => suites(grouped(report, |finding| [finding.object.place()])),
        By::Control => suites(grouped(report, Finding::topics)),
    };
    if !report.problems.is_empty() {
        let problem = |(index, problem): (usize, &&str)| {
            case("halosphere", &format!("problem {}", index + 1), Status::Unknown, problem, &[])
        };
        suites.insert(0, suite("(problems)", report.problems.iter().enumerate().map(problem)));
    }
    // JUnit's schema has no time zone, and the library's own timestamp does.
    let moment = report.as_of.unwrap_or(report.generated).format("%Y-%m-%dT%H:%M:%S").to_string();
    for suite in &mut suites {
        suite.extra.insert("timestamp".into(), moment.as_str().into());
    }
    let mut all = quick_junit::Report::new("halosphere");
    all.add_test_suites(suites).to_string().expect("a string takes any text")
}

fn suites<'a>(groups: impl IntoIterator<Item = (impl Display, Vec<Finding<'a>>)>) -> Vec<TestSuite> {
    groups
        .into_iter()
        .map(|(name, findings)| suite(&name.to_string(), findings.iter().map(finding)))
        .collect()
}

fn suite(name: &str, cases: impl Iterator<Item = TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(printable(name));
    suite.set_time(Duration::ZERO).add_test_cases(cases);
    suite
}

fn finding(finding: &Finding) -> TestCase {
    let facts = [
        ("control", finding.controls()),
        ("title", finding.title().unwrap_or_default().into()),
        ("severity", word(finding.severity()).into()),
        ("since", time(finding.since)),
        ("confirmed", time(finding.confirmed)),
        // A case that passes has no message.
        ("detail", if finding.status == Status::Compliant { finding.detail() } else { String::new() }),
    ];
    let name = finding.state.map(|state| format!("{}: {} {}", state.state_id, state.fun, state.name));
    let name = name.unwrap_or_else(|| Topic::Object.to_string());
    case(finding.object.id, &name, finding.status, &finding.detail(), &facts)
}

/// XML has no escape for most control characters, so they are spelt out.
fn case(class: &str, name: &str, status: Status, detail: &str, facts: &[(&str, String)]) -> TestCase {
    let message = printable(format!("{}: {detail}", status.words()).trim_end_matches(": "));
    let failed = |kind| {
        let mut outcome = TestCaseStatus::non_success(kind);
        outcome.set_type(status.key()).set_description(message.as_str());
        outcome
    };
    let mut outcome = match status {
        Status::Compliant => TestCaseStatus::success(),
        Status::Drifted => failed(NonSuccessKind::Failure),
        Status::Unknown => failed(NonSuccessKind::Error),
        _ => TestCaseStatus::skipped(),
    };
    outcome.set_message(message.as_str());
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let lines: String = facts.map(|(key, value)| format!("\n{key}: {}", printable(value))).collect();
    let mut case = TestCase::new(printable(name), outcome);
    case.set_classname(printable(class)).set_time(Duration::ZERO);
    case.set_system_out(format!("status: {}{lines}", status.key()));
    case
}
