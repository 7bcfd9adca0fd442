//! The report as one page that needs no network.
//!
//! Names and values reach the page only as JSON, which its script shows as text nodes. Its content security
//! policy lets that one script run and nothing be fetched.

use base64::Engine;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::By;
use super::model::{Finding, Report, word};
use super::summary;
use super::text::{printable, time};

const SCRIPT: &str =
    concat!(include_str!("shared.js"), include_str!("overview.js"), include_str!("findings.js"));

pub fn render(report: &Report, by: By) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, SCRIPT.as_bytes());
    let estate = summary::estate(report);
    format!(
        include_str!("page.html"),
        digest = base64::engine::general_purpose::STANDARD.encode(digest),
        style = include_str!("page.css"),
        objects = estate.objects.words(),
        // With no `<` in it, the data cannot end its element or open a comment.
        data = data(report, by).to_string().replace('<', "\\u003c"),
        script = SCRIPT,
    )
}

/// Each distinct text once. Everything else refers to one by its position.
#[derive(Default)]
struct Texts(IndexSet<String>);

impl Texts {
    fn add(&mut self, text: &str) -> usize {
        self.0.insert_full(printable(text)).0
    }
}

/// What `shared.js` unpacks. A check is what states have in common across objects; a finding is six numbers.
fn data(report: &Report, by: By) -> Value {
    let (mut texts, mut checks, mut findings) = (Texts::default(), IndexMap::new(), Vec::new());
    let (mut places, mut topics, mut objects) = (IndexSet::new(), IndexSet::new(), Vec::new());
    for (index, object) in report.objects.iter().enumerate() {
        let [id, name, kind] = [object.id, object.name, object.kind].map(|text| texts.add(text));
        objects.push([id, name, kind, places.insert_full(object.place()).0, object.status as usize]);
        for finding in object.findings() {
            let label = finding
                .state
                .map(|state| (state.state_id, state.name, state.fun, state.sls, &state.controls));
            let check = checks.entry((label, finding.severity()));
            let position = check.index();
            check.or_insert_with(|| {
                let own: Vec<_> =
                    finding.topics().into_iter().map(|topic| topics.insert_full(topic).0).collect();
                json!([labels(&finding).map(|text| texts.add(&text)), own, finding.state.is_some()])
            });
            let said = [time(finding.since), time(finding.confirmed), finding.detail()];
            findings.extend([index, position, finding.status as usize]);
            findings.extend(said.map(|text| texts.add(&text)));
        }
    }
    let severities: std::collections::BTreeSet<_> =
        checks.keys().filter_map(|(_, severity)| *severity).collect();
    json!({
        "generated": time(Some(report.generated)),
        "asOf": time(report.as_of),
        "by": by,
        "problems": report.problems.iter().map(|problem| printable(problem)).collect::<Vec<_>>(),
        "severities": severities.iter().map(|severity| printable(&severity.word)).collect::<Vec<_>>(),
        "places": places.iter().map(|place| printable(&place.to_string())).collect::<Vec<_>>(),
        "topics": topics.iter().map(|topic| printable(&topic.to_string())).collect::<Vec<_>>(),
        "texts": texts.0,
        "checks": checks.values().collect::<Vec<_>>(),
        "objects": objects,
        "findings": findings,
    })
}

fn labels(finding: &Finding) -> [String; 6] {
    let own =
        finding.state.map(|state| [state.state_id, state.name, state.fun, state.sls.unwrap_or_default()]);
    let [id, name, fun, sls] = own.unwrap_or_default().map(String::from);
    [id, name, fun, sls, finding.controls(), word(finding.severity()).into()]
}
