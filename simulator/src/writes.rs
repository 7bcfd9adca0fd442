//! The simulator's own record of writes, which tests hold a client to.

use std::collections::VecDeque;

use serde::Serialize;
use serde_json::json;

use super::methods::esxcli;
use super::model::{Outcome, Value};
use super::service::Job;

/// Older writes are dropped, which shows in the number of the first.
const KEPT: usize = 100_000;

#[derive(Default, Serialize)]
pub struct Writes(VecDeque<Write>);

#[derive(Serialize)]
struct Write {
    number: u64,
    /// When it was asked for, and when it took effect.
    started: String,
    time: String,
    account: &'static str,
    method: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    entity: String,
    id: String,
    fault: Option<&'static str>,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    key: String,
    old: serde_json::Value,
    new: serde_json::Value,
}

impl Writes {
    /// `before` and `after` are the properties of the job's entity.
    pub fn record(&mut self, job: &Job, before: &Value, after: &Value, outcome: &Outcome) {
        let id = &*job.entity().id;
        self.0.push_back(Write {
            number: self.0.back().map_or(1, |last| last.number + 1),
            started: Value::from(job.started).text().into(),
            time: Value::from(chrono::Utc::now()).text().into(),
            account: job.by.login,
            method: job.method,
            command: (job.method == "ExecuteSoap").then(|| esxcli::command(&job.call.args).into()),
            entity: before.get("name").or(&id.into()).text().into(),
            id: id.into(),
            fault: match outcome {
                Ok(result) => result.get("fault").is_set().then_some("VimEsxCLICLIFault"),
                Err(fault) => Some(fault.detail.type_name()),
            },
            changes: changes(job, before, after),
        });
        if self.0.len() > KEPT {
            self.0.pop_front();
        }
    }
}

/// Each option or service that the call names, whether or not it changed.
fn changes(job: &Job, before: &Value, after: &Value) -> Vec<Change> {
    let change = |name: String, list: &str, key: &str, field: &str| {
        let of =
            |properties: &Value| properties.get(list).find("key", key).map(|item| plain(item.get(field)));
        Change { key: name, old: of(before).into(), new: of(after).into() }
    };
    let options = |argument, list| {
        let keys = job.call.arg(argument).items().iter().map(|option| option.get("key").text());
        keys.map(|key| change(key.into(), list, key, "value")).collect()
    };
    let service = |field| {
        let key = job.call.arg("id").text();
        vec![change(format!("{key}.{field}"), "config.service.service", key, field)]
    };
    match job.method {
        "UpdateOptions" if job.entity().is_a("HostSystem") => options("changedValue", "config.option"),
        "UpdateOptions" => options("changedValue", "setting"),
        "ReconfigVM_Task" => options("spec.extraConfig", "config.extraConfig"),
        "StartService" | "StopService" | "RestartService" => service("running"),
        "UpdateServicePolicy" => service("policy"),
        _ => Vec::new(),
    }
}

fn plain(value: &Value) -> serde_json::Value {
    match value.type_name() {
        "boolean" => json!(value.is_true()),
        "int" | "long" => json!(value.number()),
        _ => json!(value.text()),
    }
}
