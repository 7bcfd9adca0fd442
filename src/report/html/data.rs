//! The report as the page's script takes it. `shared.js` unpacks it.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use crate::input::join;
use crate::report::model::{Change, Finding, Registered, Report, word};
use crate::report::text::{printable, time};
use crate::report::words;
use crate::report::{By, summary};

/// Each distinct text once. Everything else refers to one by its position.
#[derive(Default)]
struct Texts(IndexSet<String>);

impl Texts {
    fn add(&mut self, text: &str) -> usize {
        self.0.insert_full(printable(text)).0
    }

    /// The only line ends in a text are those between its lines.
    fn add_lines(&mut self, lines: Vec<String>) -> usize {
        self.0.insert_full(Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")).0
    }
}

fn all<T: ToString>(texts: impl IntoIterator<Item = T>) -> Vec<String> {
    texts.into_iter().map(|text| printable(&text.to_string())).collect()
}

/// A check is what states have in common across objects; a finding is nine numbers.
pub fn pack(report: &Report, by: By) -> Value {
    let (mut texts, mut checks, mut findings) = (Texts::default(), IndexMap::new(), Vec::new());
    let (mut places, mut topics, mut objects) = (IndexSet::new(), IndexSet::new(), Vec::new());
    for (index, object) in report.objects.iter().enumerate() {
        let [id, name, kind] = [object.id, object.name, object.kind].map(|text| texts.add(text));
        objects.push([id, name, kind, places.insert_full(object.place()).0, object.status as usize]);
        for finding in object.findings() {
            let state = finding.state;
            let label = state.map(|it| (it.state_id, it.name, it.fun, it.sls, it.title, &it.controls));
            let check = checks.entry((label, finding.severity()));
            findings.extend([index, check.index(), finding.status as usize]);
            check.or_insert_with(|| {
                let own: Vec<_> =
                    finding.topics().into_iter().map(|topic| topics.insert_full(topic).0).collect();
                json!([labels(&finding).map(|text| texts.add(&text)), own, state.is_some()])
            });
            findings.extend(said(&finding).map(|lines| texts.add_lines(lines)));
        }
    }
    let severities: BTreeSet<_> = checks.keys().filter_map(|(_, severity)| *severity).collect();
    let titles: HashMap<_, _> =
        summary::controls(report).into_iter().map(|(topic, it)| (topic, it.title)).collect();
    let names: HashMap<_, _> = report.objects.iter().map(|object| (object.id, object.name)).collect();
    json!({
        "generated": time(Some(report.generated)),
        "asOf": time(report.as_of),
        "since": time(report.since),
        "filters": all(report.filters.iter().map(|(name, values)| format!("{name} {}", values.join(" or ")))),
        "by": by,
        "problems": all(&report.problems),
        "pauses": all(&report.pauses),
        "severities": all(severities.iter().map(|severity| &severity.word)),
        "places": all(&places),
        "topics": all(&topics),
        "titles": all(topics.iter().map(|topic| titles.get(topic).copied().flatten().unwrap_or_default())),
        "texts": texts.0,
        "checks": Vec::from_iter(checks.values()),
        "objects": objects,
        "findings": findings,
        "waivers": Vec::from_iter(report.waivers.iter().map(|it| waiver(it, &names))),
        "changes": Vec::from_iter(report.changes.iter().map(|it| change(it, &names))),
    })
}

fn labels(finding: &Finding) -> [String; 7] {
    let own =
        finding.state.map(|state| [state.state_id, state.name, state.fun, state.sls.unwrap_or_default()]);
    let [id, name, fun, sls] = own.unwrap_or_default().map(String::from);
    let title = finding.title().unwrap_or_default().into();
    [id, name, fun, sls, finding.controls(), word(finding.severity()).into(), title]
}

/// Since, confirmed, the mark, expected, found and the notes.
fn said(finding: &Finding) -> [Vec<String>; 6] {
    // An attestation stands in place of any values.
    let judged = finding.state.filter(|state| state.attestation.is_none());
    [
        vec![time(finding.since)],
        vec![time(finding.confirmed)],
        vec![words::mark(finding).into()],
        judged.and_then(|state| state.expected.as_ref()).map(words::expected).unwrap_or_default(),
        judged.and_then(|state| state.actual.as_ref()).map(words::found).unwrap_or_default(),
        words::notes(finding),
    ]
}

/// The objects' names, by id.
type Names<'a> = HashMap<&'a str, &'a str>;

fn waiver(registered: &Registered, names: &Names) -> Value {
    let waiver = &registered.waiver;
    json!({
        "controls": printable(&join(&registered.controls)),
        "objects": all(registered.objects.iter().map(|id| names.get(id).copied().unwrap_or(id))),
        "expires": printable(waiver.expires),
        "owner": printable(waiver.owner.unwrap_or_default()),
        "ticket": printable(waiver.ticket.unwrap_or_default()),
        "reason": printable(waiver.reason),
    })
}

fn change(change: &Change, names: &Names) -> Value {
    json!({
        "time": time(Some(change.time)),
        "id": printable(change.id),
        "name": printable(names.get(change.id).copied().unwrap_or(change.id)),
        "controls": printable(&join(&change.controls)),
        "state": change.state_id.map(printable),
        "title": printable(change.title.unwrap_or_default()),
        "severity": printable(word(change.severity.as_ref())),
        "from": change.from.map(|status| status as usize),
        "to": change.to.map(|status| status as usize),
        "reason": printable(change.reason.unwrap_or_default()),
    })
}
