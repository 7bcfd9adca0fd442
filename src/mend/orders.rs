//! What the control socket can ask of mending.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Mender, Request};
use crate::drift::record::Cause;
use crate::store;

#[derive(Clone, Deserialize, Serialize)]
#[serde(tag = "command", content = "args", rename_all = "snake_case")]
pub enum Order {
    Pause { reason: Option<String> },
    Resume {},
    Event { event_id: String },
    Mend { event_id: String, user: Option<String> },
}

impl Mender {
    pub async fn obey(&self, order: Order) -> anyhow::Result<Value> {
        match order {
            Order::Pause { reason } => {
                self.switch(Some(reason.unwrap_or("no reason was given".into()))).await
            }
            Order::Resume {} => self.switch(None).await,
            Order::Event { event_id } => {
                let event = self.event(&event_id).await.map_err(anyhow::Error::msg)?;
                Ok(json!({"tag": event.tag, "time": store::time(event.time), "data": event.data}))
            }
            Order::Mend { event_id, user } => {
                let object = self.confirm_drift(&event_id).await.map_err(anyhow::Error::msg)?;
                let request = Request { causes: vec![Cause::Change], whole: false, user };
                Ok(self.mend_unasked(&object, &request).await)
            }
        }
    }
}
