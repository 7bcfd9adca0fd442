//! The shapes of a published job and of its returns.

use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// A job as the master published it.
#[derive(Debug, Deserialize)]
pub struct Job {
    pub jid: String,
    /// One function's name, or a list of names with a list of arguments for each.
    pub fun: Value,
    #[serde(default)]
    pub arg: Value,
    pub tgt: Value,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Job {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.rest.get(key).and_then(Value::as_str)
    }

    /// Whether its target is the bare `'*'`.
    pub fn is_for_everyone(&self) -> bool {
        self.tgt == "*" && self.text("tgt_type").is_none_or(|kind| kind == "glob")
    }

    /// The load of one object's return, as a minion would send it.
    pub fn answer(&self, id: &str, reply: Reply) -> Value {
        let mut load = json!({
            "cmd": "_return", "id": id, "jid": self.jid, "fun": self.fun, "fun_args": self.arg,
            "retcode": reply.retcode, "success": reply.success,
        });
        load["return"] = reply.value;
        if let Some(out) = reply.out {
            load["out"] = out.into();
        }
        for key in ["user", "metadata", "master_id"] {
            if let Some(value) = self.rest.get(key).filter(|value| !value.is_null()) {
                load[key] = value.clone();
            }
        }
        load
    }

    /// A job that was never published, with its one return, as the bridge stores them.
    pub fn synthetic(jid: &str, id: &str, fun: &str, arg: Value, metadata: Value, reply: Reply) -> Value {
        let load = json!({
            "jid": jid, "fun": fun, "arg": arg, "tgt": id, "tgt_type": "glob", "user": "halosphere", "ret": "",
            "metadata": metadata,
        });
        let job = Self::deserialize(&load).expect("it has a job's fields");
        json!({"return": job.answer(id, reply), "load": load})
    }

    pub fn return_tag(&self, id: &str) -> String {
        format!("salt/job/{}/ret/{id}", self.jid)
    }
}

/// What a function gave.
#[derive(Clone, Debug)]
pub struct Reply {
    pub value: Value,
    pub retcode: i32,
    pub success: bool,
    /// The outputter that `salt` should print it with.
    pub out: Option<&'static str>,
    /// It failed only because the job is one for minions.
    pub for_minions: bool,
}

impl Reply {
    pub fn ok(value: impl Into<Value>) -> Self {
        Self { value: value.into(), retcode: 0, success: true, out: None, for_minions: false }
    }

    pub fn failed(value: impl Into<Value>, retcode: i32) -> Self {
        Self { value: value.into(), retcode, success: false, out: Some("nested"), for_minions: false }
    }

    pub fn highstate(value: Value, retcode: i32) -> Self {
        Self { value, retcode, success: retcode == 0, out: Some("highstate"), for_minions: false }
    }

    pub fn for_minions(self, for_minions: bool) -> Self {
        Self { for_minions: for_minions && self.retcode != 0, ..self }
    }
}

/// A job id in Salt's form that this process has not given out before.
pub fn new_jid() -> String {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let now = Utc::now().timestamp_micros();
    let last = LAST.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| Some(now.max(last + 1)));
    let micros = now.max(last.unwrap_or_default() + 1);
    DateTime::from_timestamp_micros(micros).unwrap_or_default().format("%Y%m%d%H%M%S%6f").to_string()
}
