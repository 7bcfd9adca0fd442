//! STIG checklists: every control of a benchmark, with how one host, VM or vCenter stands on it.

mod ckl;
mod cklb;
#[cfg(test)]
mod tests;
mod xccdf;
mod xml;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::model::{Finding, Object, Report, Status, Time};
use super::text::{printable, time};
use crate::drift::query::Filter;
use crate::input::{self, Result};
use crate::invalid;
use crate::states::review::stig::{self, Benchmark, CONTROLS, Control, is_part_of_vcenter};

/// Characters. STIG Manager cuts a longer text, and says nothing.
const LONGEST_TEXT: usize = 32_000;
/// Bytes. Most file systems take 255.
const LONGEST_NAME: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Ckl,
    Cklb,
    Xccdf,
}

/// What a checklist can say of a control.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Open,
    NotReviewed,
    NotAFinding,
    NotApplicable,
}

struct Rule {
    control: &'static Control,
    /// The worst among its states.
    status: Status,
    details: String,
    comments: String,
}

impl Rule {
    fn outcome(&self) -> Outcome {
        outcome(self.status)
    }
}

fn outcome(status: Status) -> Outcome {
    match status {
        Status::Drifted | Status::Waived => Outcome::Open,
        Status::Unknown | Status::NotChecked => Outcome::NotReviewed,
        Status::Compliant => Outcome::NotAFinding,
        Status::NotApplicable => Outcome::NotApplicable,
    }
}

pub struct Checklist<'a> {
    object: &'a Object<'a>,
    benchmark: &'static Benchmark,
    moment: Time,
    rules: Vec<Rule>,
    /// Those of the object and its parts, each with its id.
    pub problems: Vec<String>,
}

/// One for each host, VM and vCenter of the report that has a rule which passes the filter. Each is made
/// when it is asked for. The filter picks whole rules, so the report itself must have every state.
pub fn checklists<'a>(
    report: &'a Report<'a>,
    filter: &'a Filter,
) -> Result<impl Iterator<Item = Checklist<'a>>> {
    let owners = || report.objects.iter().filter_map(|object| Some((object, Benchmark::of(object.kind)?)));
    if let Some(pattern) =
        filter.controls.iter().find(|it| !CONTROLS.iter().flat_map(ids).any(|id| it.matches(id)))
    {
        let hint = input::hint(&pattern.text, CONTROLS.iter().map(|control| control.id));
        return Err(invalid!("the STIG has no control '{}'; {hint}", pattern.text));
    }
    for word in &filter.severities {
        input::choice(&word.as_str().into(), &["high", "medium", "low"])
            .map_err(|error| invalid!("severity: {error}"))?;
    }
    let takes =
        |control: &Control| filter.takes_severity(control.severity) && filter.takes_control(&ids(control));
    if owners().next().is_none() {
        return Err(invalid!(
            "only hosts, VMs and vCenters have checklists, and none was picked; a vCenter's takes in its datacenters, \
             clusters, switches and datastores"
        ));
    } else if !owners().any(|(_, benchmark)| benchmark.controls().any(takes)) {
        return Err(invalid!(
            "no control of these objects' checklists matches all of the filters; leave one out"
        ));
    }
    let mut parts = HashMap::<_, Vec<&Object>>::new();
    for part in report.objects.iter().filter(|object| is_part_of_vcenter(object.kind)) {
        parts.entry((part.master, part.vcenter)).or_default().push(part);
    }
    let checklist = move |(object, benchmark): (&'a Object<'a>, &'static Benchmark)| {
        let own = parts.get(&(object.master, object.vcenter)).filter(|_| object.kind == "vcenter");
        let all: Vec<_> = [object].into_iter().chain(own.into_iter().flatten().copied()).collect();
        let findings = by_control(&all);
        let rule = |control: &'static Control| {
            rule(control, findings.get(control.id).map_or(&[], Vec::as_slice), &all)
        };
        let rules = benchmark.controls().filter(|control| takes(control)).map(rule);
        let problems = all.iter().flat_map(|it| it.problems.iter().map(|text| format!("{}: {text}", it.id)));
        Checklist {
            object,
            benchmark,
            moment: report.as_of.unwrap_or(report.generated),
            rules: rules.filter(|rule| filter.takes_status(rule.status.key())).collect(),
            problems: problems.collect(),
        }
    };
    Ok(owners().map(checklist).filter(|checklist| !checklist.rules.is_empty()))
}

fn ids(control: &Control) -> [&'static str; 3] {
    [control.id, control.group_id, control.rule_id]
}

fn by_control<'a>(objects: &[&'a Object<'a>]) -> HashMap<&'static str, Vec<Finding<'a>>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for finding in objects.iter().flat_map(|object| object.findings()) {
        let names = finding.state.iter().flat_map(|state| &state.controls).flat_map(|names| names.split(','));
        let ids: HashSet<_> = names.filter_map(stig::find).map(|control| control.id).collect();
        ids.into_iter().for_each(|id| all.entry(id).or_default().push(finding));
    }
    all
}

/// `objects` are the checklist's own and then its parts.
fn rule<'a>(control: &'static Control, findings: &[Finding<'a>], objects: &[&'a Object<'a>]) -> Rule {
    // An object whose states have never compiled may have this control too, and fail it.
    let may_have_it = |object: &&&Object| {
        let is_alike = findings.is_empty() || findings.iter().any(|it| it.object.kind == object.kind);
        object.status == Status::Unknown && object.states.is_empty() && is_alike
    };
    let mut findings = Vec::from_iter(
        findings.iter().copied().chain(objects.iter().filter(may_have_it).map(|it| it.whole())),
    );
    // What is known to be open outweighs what is not known.
    findings.sort_by_key(|finding| (outcome(finding.status) as u8, finding.status));
    let Some(worst) = findings.first() else {
        let details = "No state has this control, so it was not reviewed.".into();
        return Rule { control, status: Status::NotChecked, details, comments: String::new() };
    };
    let subject = |finding: &Finding| match finding.state {
        Some(state) if objects.len() == 1 => state.state_id.to_owned(),
        Some(state) => format!("{}, {}", finding.object.id, state.state_id),
        None => finding.object.id.to_owned(),
    };
    let detail = |finding: &Finding| {
        let mut facts = finding.facts_in_words();
        let is_read =
            finding.state.is_some_and(|state| state.actual.is_some() && state.attestation.is_none());
        facts.extend(finding.confirmed.filter(|_| is_read).map(|at| format!("confirmed {}", time(Some(at)))));
        let head = format!("{}: {}", subject(finding), finding.status.words());
        [vec![head], facts].concat().join("; ")
    };
    let remarks = findings.iter().flat_map(|finding| {
        let attestation = finding.state.and_then(|state| state.attestation.as_ref()).map(ToString::to_string);
        attestation.into_iter().chain(finding.remarks())
    });
    let comments = paragraph(indexmap::IndexSet::<_>::from_iter(remarks));
    Rule { control, status: worst.status, details: paragraph(findings.iter().map(detail)), comments }
}

fn paragraph(lines: impl IntoIterator<Item = String>) -> String {
    let text = Vec::from_iter(lines.into_iter().map(|line| printable(&line))).join("\n");
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…\nThe rest is in `halosphere report --json`.", &text[..end]),
        None => text,
    }
}

impl Checklist<'_> {
    pub fn render(&self, style: Style) -> String {
        match style {
            Style::Ckl => ckl::render(self),
            Style::Cklb => cklb::render(self),
            Style::Xccdf => xccdf::render(self),
        }
    }

    /// Nothing in it is drifted or unknown, and there is no problem.
    pub fn is_clean(&self) -> bool {
        self.problems.is_empty() && !self.rules.iter().any(|rule| rule.status.fails())
    }

    pub fn has_judged_nothing(&self) -> bool {
        self.rules.iter().all(|rule| rule.status == Status::NotChecked)
    }

    /// The id, with `%XX` for each byte that a path or a shell could take for more than text. `taken` has the names so
    /// far, in lower case: two masters can have the same id, and some file systems ignore case.
    pub fn file_name(&self, style: Style, taken: &mut HashSet<String>) -> String {
        let mut stem = String::new();
        for (place, byte) in self.object.id.bytes().enumerate() {
            if byte.is_ascii_alphanumeric() || byte == b'_' || (place > 0 && b".-".contains(&byte)) {
                stem.push(byte.into());
            } else {
                let _ = write!(stem, "%{byte:02X}");
            }
        }
        stem.truncate(LONGEST_NAME);
        let extension = ["ckl", "cklb", "xml"][style as usize];
        let name = |number| {
            if number == 1 { format!("{stem}.{extension}") } else { format!("{stem}+{number}.{extension}") }
        };
        (1..usize::MAX).map(name).find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
    }

    /// Tools tell assets apart by this. Two VMs can have one name, so it is the id.
    fn host_name(&self) -> String {
        printable(self.object.id)
    }

    /// A host's address and its domain name. vCenter knows it by one of the two.
    fn address_and_fqdn(&self) -> [String; 2] {
        let name = if self.object.kind == "esxi" { printable(self.object.name) } else { String::new() };
        if name.parse::<std::net::IpAddr>().is_ok() { [name, String::new()] } else { [String::new(), name] }
    }

    fn comment(&self) -> String {
        let Object { name, vcenter, .. } = self.object;
        let head = format!("{name}, on the vCenter {vcenter}, as of {}", time(Some(self.moment)));
        paragraph([head].into_iter().chain(self.problems.iter().map(|problem| format!("Problem: {problem}"))))
    }

    /// Readers take the release from between `Release: ` and the next space.
    fn release_info(&self) -> String {
        format!("Release: {} Benchmark Date: not recorded", self.benchmark.release)
    }
}
