//! Findings rolled up for the whole estate, by cluster and by control.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::model::{Finding, Place, Report, Severity, Status, Time, Topic};
use super::text::time;
use crate::states::review::stig;

#[derive(Clone, Copy, Default)]
pub struct Counts(pub [usize; 6]);

impl FromIterator<Status> for Counts {
    fn from_iter<I: IntoIterator<Item = Status>>(statuses: I) -> Self {
        let mut counts = Self::default();
        statuses.into_iter().for_each(|status| counts.0[status as usize] += 1);
        counts
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(Status::ALL.map(Status::key).into_iter().zip(self.0))
    }
}

impl Counts {
    /// Such as `2 drifted, 0 unknown, 0 waived, 0 not checked, 4 compliant, 0 not applicable`.
    pub fn words(&self) -> String {
        crate::input::join(
            Status::ALL.map(|status| format!("{} {}", self.0[status as usize], status.words())),
        )
    }
}

#[derive(Serialize)]
pub struct Summary<'a> {
    /// The worst among its objects. One that has no states decides only when there is no other.
    pub status: Status,
    /// The gravest among the findings that have that status.
    pub severity: Option<&'a Severity>,
    /// Of a control.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<&'a str>,
    /// The earliest among those findings or, when all is compliant, the latest: since then all of it has held.
    pub since: Option<Time>,
    /// The oldest confirmation.
    pub confirmed: Option<Time>,
    pub objects: Counts,
    pub states: Counts,
}

impl<'a> Summary<'a> {
    /// An object's findings must be next to each other. `judge` gives the object's status from them.
    fn of(findings: &[Finding<'a>], judge: fn(&[Finding]) -> Status) -> Self {
        let objects = || findings.chunk_by(|a, b| std::ptr::eq(a.object, b.object));
        let deciding = objects().filter(|own| !own[0].object.states.is_empty() || judge(own).fails());
        let status = deciding.map(judge).min().or_else(|| objects().map(judge).min());
        let status = status.unwrap_or(Status::NotChecked);
        let alike = || findings.iter().filter(|finding| finding.status == status);
        let starts = alike().filter_map(|finding| finding.since);
        Summary {
            status,
            severity: alike().filter_map(Finding::severity).min(),
            title: None,
            since: if status == Status::Compliant { starts.max() } else { starts.min() },
            confirmed: findings.iter().filter_map(|finding| finding.confirmed).min(),
            objects: objects().map(judge).collect(),
            states: findings.iter().filter_map(|finding| Some(finding.state?.status)).collect(),
        }
    }

    pub const HEADINGS: [&'static str; 10] = [
        "status",
        "severity",
        "since",
        "confirmed",
        "drifted",
        "unknown",
        "waived",
        "not_checked",
        "compliant",
        "not_applicable",
    ];

    /// Its cells under [`Self::HEADINGS`]. The counts are of objects.
    pub fn cells(&self, spell: fn(Status) -> &'static str) -> Vec<String> {
        let severity = super::model::word(self.severity).into();
        let cells = [spell(self.status).into(), severity, time(self.since), time(self.confirmed)];
        cells.into_iter().chain(self.objects.0.map(|count| count.to_string())).collect()
    }
}

fn as_judged(findings: &[Finding]) -> Status {
    findings[0].object.status
}

fn worst(findings: &[Finding]) -> Status {
    findings.iter().map(|finding| finding.status).fold(Status::NotApplicable, Ord::min)
}

/// Findings under each of their keys, in the order of the keys.
pub fn grouped<'a, K: Ord, I: IntoIterator<Item = K>>(
    report: &'a Report,
    keys: impl Fn(&Finding<'a>) -> I,
) -> BTreeMap<K, Vec<Finding<'a>>> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    for finding in report.findings() {
        keys(&finding).into_iter().for_each(|key| groups.entry(key).or_default().push(finding));
    }
    groups
}

pub fn estate<'a>(report: &'a Report) -> Summary<'a> {
    let mut summary = Summary::of(&report.findings().collect::<Vec<_>>(), as_judged);
    if !report.is_clean() {
        summary.status = summary.status.min(Status::Unknown);
    }
    summary
}

pub fn clusters<'a>(report: &'a Report) -> Vec<(Place<'a>, Summary<'a>)> {
    let groups = grouped(report, |finding| [finding.object.place()]);
    groups.into_iter().map(|(place, findings)| (place, Summary::of(&findings, as_judged))).collect()
}

/// An object counts once towards a control, with the worst status among its states of that control.
pub fn controls<'a>(report: &'a Report) -> Vec<(Topic<'a>, Summary<'a>)> {
    let groups = grouped(report, Finding::topics);
    let summary = |(topic, findings): (Topic<'a>, Vec<Finding<'a>>)| {
        // A state with several controls has the title of the first.
        let of_stig = if let Topic::Control(id) = topic { stig::find(id) } else { None };
        let mut own = findings.iter().filter(|it| it.topics().len() == 1 || of_stig.is_none());
        let title = own.find_map(Finding::title).or(of_stig.map(|control| control.title));
        (topic, Summary { title, ..Summary::of(&findings, worst) })
    };
    groups.into_iter().map(summary).collect()
}

/// The problems that belong to objects, each with its object's id.
pub fn object_problems(report: &Report) -> Vec<String> {
    let objects = report.objects.iter();
    objects.flat_map(|object| object.problems.iter().map(|text| format!("{}: {text}", object.id))).collect()
}
