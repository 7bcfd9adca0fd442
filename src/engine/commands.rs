//! What the control socket can be asked.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::control::{Answer, list, whole};
use super::status;
use crate::jobs::Services;
use crate::lowstate::{Field, Question, Source};
use crate::{capture, journal, mend, query};

#[derive(Clone, Deserialize, Serialize)]
#[serde(remote = "Self", tag = "command", content = "args", rename_all = "snake_case")]
pub enum Request {
    Status {},
    Inventory {},
    Capture {
        id: String,
        #[serde(default)]
        all: bool,
    },
    Diff {
        a: String,
        b: String,
        #[serde(default)]
        all: bool,
    },
    Find(Question),
    Query(query::Question),
    Index {
        #[serde(default)]
        minions: bool,
    },
    IndexShow {
        id: String,
    },
    IndexCounts {
        field: Field,
        source: Option<Source>,
    },
    IndexRefresh {
        ids: Option<BTreeSet<String>>,
        #[serde(default)]
        all: bool,
    },
    Journal(journal::Query),
    Undo(crate::undo::Request),
    Plan(crate::plan::Request),
    PlanProgress {
        name: String,
    },
    Report(Box<crate::drift::Query>),
    #[serde(skip)]
    Mending(mend::Order),
}

impl Serialize for Request {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Mending(order) => order.serialize(to),
            _ => Self::serialize(self, to),
        }
    }
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::deserialize(from)
    }
}

impl Request {
    /// The error names the argument that is wrong, which serde's own untagged variants would not.
    pub fn parse(mut line: Value) -> anyhow::Result<Self> {
        anyhow::ensure!(line.is_object(), "the request is not a JSON object");
        if line["args"].is_null() {
            line["args"] = json!({});
        }
        let is_other = |error: &serde_path_to_error::Error<_>| error.path().to_string() == "command";
        let parsed = match serde_path_to_error::deserialize(&line) {
            Err(error) if is_other(&error) => serde_path_to_error::deserialize(&line).map(Self::Mending),
            parsed => parsed,
        };
        parsed.map_err(|error| match is_other(&error) {
            true => anyhow::anyhow!(
                "the running engine has no command '{}'; restart the master after an upgrade",
                line["command"].as_str().unwrap_or_default()
            ),
            false => anyhow::anyhow!("an argument is missing or wrong: {error}"),
        })
    }
}

pub(super) async fn answer(services: Arc<Services>, request: Request) -> anyhow::Result<Answer> {
    let (index, inventory) = (&services.index, &services.inventory);
    let value = match request {
        // These can be long, so they go straight to text.
        Request::Find(question) => {
            return Ok(whole(serde_json::to_string(&query::find(&services, question).await?)?));
        }
        Request::Query(question) => {
            let found = query::query(&services, &question).await?;
            return Ok(whole(match question.partial {
                true => serde_json::to_string(&found)?,
                false => serde_json::to_string(&found.into_table()?)?,
            }));
        }
        Request::Report(query) => return Ok(Box::new(services.monitor.clone().report(*query).await?)),
        Request::Plan(request) => {
            return Ok(whole(serde_json::to_string(&crate::plan::plan(&services, request).await?)?));
        }
        Request::Inventory {} => return Ok(list(status::inventory(services))),
        Request::PlanProgress { name } => json!(crate::plan::progress(&name)),
        Request::Status {} => status::status(&services),
        Request::Capture { id, all } => capture::capture(inventory, &id, all).await?,
        Request::Diff { a, b, all } => capture::diff(inventory, &a, &b, all).await?,
        Request::Index { minions } => index.coverage(minions),
        Request::IndexShow { id } => index.show(&id)?,
        Request::IndexCounts { field, source } => index.counts(field, source.unwrap_or_default()),
        Request::IndexRefresh { ids, all } => index.refresh(ids, all).await?,
        Request::Journal(query) => services.journal.query(query).await?,
        Request::Undo(request) => json!(services.undo().run_as_job(&request).await?),
        Request::Mending(order) => services.mender.obey(order).await?,
    };
    Ok(whole(value.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_cannot_be_read_says_what_is_wrong() {
        let error = |line| Request::parse(line).err().map(|error| error.to_string()).unwrap_or_default();
        assert_eq!(error(json!({"command": "resume"})), "");
        assert!(error(json!({"command": "nope"})).contains("no command 'nope'"));
        assert!(error(json!({"command": "event", "args": {}})).contains("event_id"));
        assert!(error(json!({"command": "capture", "args": {"id": 1}})).contains("args.id"));
    }
}
