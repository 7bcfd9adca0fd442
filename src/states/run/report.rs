//! The return of a run, and its retcode.

use std::collections::HashMap;
use std::time::Duration;

use chrono::{Local, NaiveTime};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::Outcome;
use super::call::shown_name;
use super::graph::Graph;
use super::requisite::{Kind, references};

const COMPILER_ERROR: i32 = 1;
const STATE_FAILURE: i32 = 2;

/// One state's result in a run.
#[derive(Clone, Debug)]
pub struct Entry {
    pub outcome: Outcome,
    pub number: usize,
    /// False when a requisite skipped it; `_any` forms and `onfail` do not count such a state.
    pub ran: bool,
    pub start: NaiveTime,
    pub duration: Duration,
}

impl Entry {
    pub fn new(outcome: Outcome, number: usize) -> Entry {
        Entry { outcome, number, ran: true, start: Local::now().time(), duration: Duration::ZERO }
    }

    pub fn into_value(self, id: &str, name: &str, sls: Option<&str>) -> Value {
        let Outcome { result, comment, changes, warnings, risk, fault, .. } = self.outcome;
        let mut value = json!({
            "name": name,
            "changes": changes,
            "result": result,
            "comment": comment,
            "__sls__": sls,
            "__run_num__": self.number,
            "start_time": self.start.format("%H:%M:%S%.6f").to_string(),
            "duration": self.duration.as_micros() as f64 / 1000.0,
            "__id__": id,
        });
        if !warnings.is_empty() {
            value["warnings"] = warnings.into();
        }
        if let Some(risk) = risk {
            value["risk"] = json!(risk);
        }
        if let Some(fault) = fault {
            value["fault"] = fault.into();
        }
        if !self.ran {
            value["__state_ran__"] = false.into();
        }
        value
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// The job's `return`: results by tag, or a list of errors.
    pub value: Value,
    pub retcode: i32,
}

impl Report {
    /// A run that could not start.
    pub fn errors(errors: Vec<String>) -> Report {
        Report { value: errors.into(), retcode: COMPILER_ERROR }
    }

    /// As in Salt, a run with no states at all is a failure.
    pub(super) fn new(graph: &Graph, results: IndexMap<usize, Entry>, late: Vec<(String, Value)>) -> Report {
        let failed = results.is_empty()
            || has_unhandled_failure(graph, &results)
            || late.iter().any(|(_, value)| value["result"] == false);
        let tagged = results.into_iter().map(|(node, entry)| {
            let chunk = graph.nodes[node].chunk;
            (chunk.tag(), entry.into_value(chunk.id(), shown_name(chunk), chunk.sls()))
        });
        let value = Value::Object(tagged.chain(late).collect::<Map<_, _>>());
        Report { value, retcode: if failed { STATE_FAILURE } else { 0 } }
    }
}

/// A failure is forgiven when the last `onfail` handler on it that has `onfail_stop: False` succeeded.
fn has_unhandled_failure(graph: &Graph, results: &IndexMap<usize, Entry>) -> bool {
    let address = |node: usize| (graph.nodes[node].chunk.state(), graph.nodes[node].chunk.id());
    // One ID can be several states, through `names`.
    let mut passed = HashMap::new();
    for (&node, entry) in results {
        if let Some(result) = entry.outcome.result {
            *passed.entry(address(node)).or_insert(true) &= result;
        }
    }
    let mut forgiven = HashMap::new();
    for (node, own) in graph.nodes.iter().enumerate().filter(|(_, n)| n.chunk.get("onfail_stop") == false) {
        let Some(&passed) = passed.get(&address(node)) else { continue };
        for reference in references(own.chunk, Kind::Onfail.keyword()) {
            forgiven.insert((reference.key, reference.value), passed);
        }
    }
    let mut failures = results.iter().filter(|(_, entry)| entry.outcome.result == Some(false));
    failures.any(|(&node, _)| {
        let (state, id) = address(node);
        forgiven.get(&(Some(state), id)).or_else(|| forgiven.get(&(None, id))) != Some(&true)
    })
}
