//! The report for programs: the engine's answer, whole, with the summaries beside it.

use serde::Serialize;
use serde_json::Value;

use super::model::{Place, Report, Topic};
use super::summary::{self, Summary};
use super::text::printable_json;

#[derive(Serialize)]
struct Document<'a> {
    clean: bool,
    summary: Summary<'a>,
    clusters: Vec<Group<'a, Place<'a>>>,
    controls: Vec<Group<'a, Control<'a>>>,
    #[serde(flatten)]
    answer: &'a Value,
}

#[derive(Serialize)]
struct Group<'a, K> {
    #[serde(flatten)]
    key: K,
    #[serde(flatten)]
    summary: Summary<'a>,
}

#[derive(Serialize)]
struct Control<'a> {
    control: Option<&'a str>,
    state_id: Option<&'a str>,
}

pub fn render(report: &Report, answer: &Value) -> serde_json::Result<String> {
    let control = |(topic, summary)| {
        let (control, state_id) = match topic {
            Topic::Control(control) => (Some(control), None),
            Topic::State(id) => (None, Some(id)),
            Topic::Object => (None, None),
        };
        Group { key: Control { control, state_id }, summary }
    };
    let document = Document {
        clean: report.is_clean(),
        summary: summary::estate(report),
        clusters: summary::clusters(report)
            .into_iter()
            .map(|(key, summary)| Group { key, summary })
            .collect(),
        controls: summary::controls(report).into_iter().map(control).collect(),
        answer,
    };
    Ok(printable_json(&serde_json::to_string_pretty(&document)?) + "\n")
}
