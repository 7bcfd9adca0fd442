//! What the control socket can ask of mending.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Mender, Request, Terms};
use crate::drift::policy::matches;
use crate::drift::record::Cause;
use crate::input;
use crate::inventory::Object;
use crate::store::{self, Write};

/// The most characters in a reason, a ticket, a pattern or a user's name.
const LONGEST_TEXT: usize = 1000;
const LONGEST_TIME: Duration = Duration::from_secs(366 * 86_400);

/// `user` is who asks.
#[derive(Clone, Deserialize, Serialize)]
#[serde(tag = "command", content = "args", rename_all = "snake_case")]
pub enum Order {
    Pause {
        reason: Option<String>,
        id: Option<String>,
        #[serde(rename = "for")]
        length: Option<Value>,
        user: Option<String>,
    },
    Resume {
        id: Option<String>,
        user: Option<String>,
    },
    Waive {
        id: String,
        control: String,
        #[serde(rename = "for")]
        length: Value,
        reason: String,
        ticket: Option<String>,
        user: Option<String>,
    },
    Unwaive {
        id: String,
        control: String,
        user: Option<String>,
    },
    Waivers {},
    Held {},
    Conflicts {},
    Event {
        event_id: String,
    },
    Mend {
        event_id: String,
        user: Option<String>,
    },
}

impl Mender {
    pub async fn obey(self: &Arc<Self>, order: Order) -> anyhow::Result<Value> {
        match order {
            Order::Pause { reason, id, length, user } => {
                let reason = optional("reason", reason)?.unwrap_or("no reason was given".into());
                let (id, length) = (pattern(id)?, length.as_ref().map(length_of).transpose()?);
                self.pause(id, length, reason, optional("user", user)?).await
            }
            Order::Resume { id, user } => self.resume(pattern(id)?, optional("user", user)?).await,
            Order::Waive { id, control, length, reason, ticket, user } => {
                let terms = Terms {
                    reason: text("reason", &reason)?,
                    length: length_of(&length)?,
                    ticket: optional("ticket", ticket)?,
                    user: optional("user", user)?,
                };
                self.waive(&text("id", &id)?, &text("control", &control)?, terms).await
            }
            Order::Unwaive { id, control, user } => {
                self.unwaive(
                    &text("id", &id)?,
                    &text("control", &control)?,
                    optional("user", user)?.as_deref(),
                )
                .await
            }
            Order::Waivers {} => Ok(self.waivers()),
            Order::Held {} => Ok(self.held()),
            Order::Conflicts {} => Ok(self.conflicts()),
            Order::Event { event_id } => {
                let event = self.event(&event_id).await.map_err(anyhow::Error::msg)?;
                Ok(json!({"tag": event.tag, "time": store::time(event.time), "data": event.data}))
            }
            Order::Mend { event_id, user } => {
                let object = self.confirm_drift(&event_id).await.map_err(anyhow::Error::msg)?;
                Ok(self.mend_without_job(&object, Some(&Request::new(vec![Cause::Change], user))).await)
            }
        }
    }

    /// Never none. An exact id wins over a pattern.
    pub(super) fn objects_matching(&self, id: &str) -> anyhow::Result<Vec<Arc<Object>>> {
        if let Some(object) = self.inventory.find(id) {
            return Ok(vec![object]);
        }
        let (found, others): (Vec<_>, Vec<_>) =
            self.inventory.objects().into_iter().partition(|object| matches(id, &object.id()));
        if found.is_empty() {
            let ids: Vec<_> = others.iter().map(|object| object.id()).collect();
            let hint = input::hint(id, ids.iter().map(String::as_str));
            anyhow::bail!(
                "no object has the id '{id}', so nothing was done; {hint}. See `halosphere inventory`"
            );
        }
        Ok(found)
    }

    /// The states that cannot be judged because another wants a different value.
    fn conflicts(&self) -> Value {
        let mut rows = Vec::new();
        for object in self.inventory.objects() {
            let record = self.monitor.compliance(&object).record;
            for state in record.states.iter().filter(|state| state.verdict.is_conflict()) {
                let mut row = state.describe();
                row["id"] = object.id().into();
                rows.push(row);
            }
        }
        rows.into()
    }
}

/// An entry in an object's journal for something that a person ordered.
pub(super) fn journal_entry(
    object: &Object,
    path: &str,
    old: &Value,
    new: &Value,
    user: Option<&str>,
) -> Write {
    let now = store::now();
    let own = json!({"path": path, "old": old, "new": new, "while_down": false, "user": user});
    let parts = [json!({"time": store::time(now)}), object.describe(), own];
    let fields = parts.iter().filter_map(Value::as_object).flatten();
    store::journal::append(
        object.serial,
        now,
        &fields.map(|(key, value)| (key.clone(), value.clone())).collect(),
    )
}

fn text(name: &str, given: &str) -> anyhow::Result<String> {
    optional(name, Some(given.into()))?.with_context(|| format!("the {name} is empty; give one"))
}

fn optional(name: &str, given: Option<String>) -> anyhow::Result<Option<String>> {
    let given = given.map(|given| given.trim().to_owned()).filter(|given| !given.is_empty());
    let length = given.as_ref().map_or(0, |given| given.chars().count());
    ensure!(length <= LONGEST_TEXT, "the {name} has {length} characters; keep it to {LONGEST_TEXT}");
    Ok(given)
}

/// An empty pattern, as from an unset variable, must not mean every object.
fn pattern(id: Option<String>) -> anyhow::Result<Option<String>> {
    id.map(|id| text("id", &id)).transpose()
}

fn length_of(given: &Value) -> anyhow::Result<Duration> {
    ensure!(
        input::integer(given).is_err(),
        "{given} has no unit; give a length of time such as 30m, 2h or 7d"
    );
    let length = input::duration(given)?;
    ensure!(
        (Duration::from_secs(1)..=LONGEST_TIME).contains(&length),
        "{given} is not from 1s to 366d; give a length of time such as 2h"
    );
    Ok(length)
}
