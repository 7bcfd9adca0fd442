//! What a report is asked for.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::input::{self, Result};
use crate::invalid;
use crate::salt::matcher::Glob;
use crate::states::review::stig;

const STATUSES: [&str; 6] = ["drifted", "unknown", "waived", "not_checked", "compliant", "not_applicable"];

/// Each filter is a list, or one text with commas. A state must pass them all, each by any of its items.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    pub as_of: Option<Value>,
    pub since: Option<Value>,
    pub id: Option<Value>,
    pub status: Option<Value>,
    pub severity: Option<Value>,
    pub control: Option<Value>,
    /// A vCenter that `id` picks brings its datacenters, clusters, switches and datastores.
    pub with_parts: bool,
}

/// A name or a glob, in any letter case.
pub struct Pattern {
    pub text: String,
    lower: String,
    glob: Glob,
}

impl Pattern {
    fn new(text: String) -> Self {
        let lower = text.to_lowercase();
        Self { glob: Glob::new(&lower), lower, text }
    }

    pub fn matches(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.lower == name || self.glob.matches(&name)
    }
}

/// An empty list lets everything through.
#[derive(Default)]
pub struct Filter {
    pub ids: Vec<Pattern>,
    statuses: Vec<String>,
    pub severities: Vec<String>,
    pub controls: Vec<Pattern>,
}

impl Filter {
    pub fn new(query: &Query) -> Result<Self> {
        let list = |name: &str, given: &Option<Value>| -> Result<Vec<String>> {
            let Some(given) = given else { return Ok(Vec::new()) };
            let lists = input::items(given).iter().map(input::list).collect::<Result<Vec<_>>>();
            match lists.map_err(|error| invalid!("{name}: {error}"))?.concat() {
                // As from a shell variable that is not set. It must not mean everything.
                items if items.is_empty() => Err(invalid!("{name} is empty; give a value, or leave it out")),
                items => Ok(items),
            }
        };
        let statuses: Result<Vec<_>> = list("status", &query.status)?.iter().map(|it| statuses(it)).collect();
        Ok(Self {
            ids: list("id", &query.id)?.into_iter().map(Pattern::new).collect(),
            statuses: statuses?.concat(),
            severities: list("severity", &query.severity)?.iter().map(|word| severity(word)).collect(),
            controls: list("control", &query.control)?.into_iter().map(Pattern::new).collect(),
        })
    }

    /// The filters that were given, as a [`Query`] takes them.
    pub fn describe(&self) -> Value {
        let texts = |patterns: &[Pattern]| Vec::from_iter(patterns.iter().map(|it| it.text.clone()));
        let all = [
            ("id", texts(&self.ids)),
            ("status", self.statuses.clone()),
            ("severity", self.severities.clone()),
            ("control", texts(&self.controls)),
        ];
        let given = all.into_iter().filter(|(_, items)| !items.is_empty());
        Map::from_iter(given.map(|(name, items)| (name.to_owned(), json!(items)))).into()
    }

    pub fn takes_id(&self, id: &str) -> bool {
        self.ids.is_empty() || self.ids.iter().any(|pattern| pattern.matches(id))
    }

    pub fn takes_status(&self, status: &str) -> bool {
        self.statuses.is_empty() || self.statuses.iter().any(|wanted| wanted == status)
    }

    pub fn takes_severity(&self, word: &str) -> bool {
        self.severities.is_empty() || self.severities.contains(&severity(word))
    }

    /// `names` are all that a state or control is known by.
    pub fn takes_control(&self, names: &[impl AsRef<str>]) -> bool {
        self.controls.is_empty()
            || self.controls.iter().any(|pattern| names.iter().any(|name| pattern.matches(name.as_ref())))
    }

    /// Whether a state's row passes `severity` and `control`.
    pub(super) fn takes_state(&self, state: &Value) -> bool {
        (self.severities.is_empty() || self.takes_severity(&severity_of(state)))
            && (self.controls.is_empty() || self.takes_control(&names_of(state)))
    }
}

/// The words of checklists are taken too.
fn statuses(given: &str) -> Result<Vec<String>> {
    let known = [&STATUSES[..], &["open", "not_reviewed", "not_a_finding"]].concat();
    let word = input::choice(&given.into(), &known)
        .map_err(|_| invalid!("'{given}' is not a status; {}", input::hint(given, STATUSES)))?;
    Ok(match word.as_str() {
        "open" => vec!["drifted".into(), "waived".into()],
        "not_reviewed" => vec!["unknown".into(), "not_checked".into()],
        "not_a_finding" => vec!["compliant".into()],
        _ => vec![word],
    })
}

/// One spelling for each severity.
pub fn severity(word: &str) -> String {
    let word = word.trim().to_lowercase();
    match word.replace([' ', '-', '_'], "").as_str() {
        "cati" | "cat1" => "high".into(),
        "moderate" | "catii" | "cat2" => "medium".into(),
        "catiii" | "cat3" => "low".into(),
        _ => word,
    }
}

pub(super) fn severity_of(state: &Value) -> String {
    severity(&input::join(input::list(&state["severity"]).unwrap_or_default()))
}

/// The id and the controls of a state's row, with the STIG's other ids for those.
pub(super) fn names_of(state: &Value) -> Vec<String> {
    let mut names = input::list(&state["control"]).unwrap_or_default();
    let known = stig::named(&state["control"]);
    names.extend(known.iter().flat_map(|it| [it.id, it.group_id, it.rule_id]).map(String::from));
    names.extend(state["state_id"].as_str().map(String::from));
    names
}

/// Gives a state's row the title and severity of its control, where it has none of its own.
pub(super) fn look_up(state: &mut Value) {
    let known = stig::named(&state["control"]);
    for (key, text) in [("title", known.first().map(|it| it.title)), ("severity", stig::severity(&known))] {
        if let Some(text) = text.filter(|_| state.get(key).is_none_or(Value::is_null)) {
            state[key] = text.into();
        }
    }
}
