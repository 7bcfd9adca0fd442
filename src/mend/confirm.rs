//! Any minion can put an event on the bus, so a rule's `event_id` is checked against those that we sent.

use std::sync::Arc;

use super::{Mender, Request};
use crate::inventory::Object;
use crate::store::events::{self, Event};
use crate::store::{self, notes};

/// How long after a host was added its event can still ask for its highstate, in milliseconds.
const NEW_FOR: i64 = 3_600_000;

impl Mender {
    pub async fn event(&self, event_id: &str) -> Result<Event, String> {
        let event_id = event_id.to_owned();
        let found = self
            .store
            .read(move |db| events::find(db, &event_id))
            .await
            .map_err(|error| error.to_string())?;
        found.ok_or_else(|| "this engine sent no event with that event_id, so nothing was done".into())
    }

    /// The object that the event is about, if it is one of the `kinds` of event.
    async fn confirm(&self, event_id: &str, kinds: &[&str]) -> Result<(Arc<Object>, Event), String> {
        let event = self.event(event_id).await?;
        if !kinds.contains(&event.tag.rsplit('/').next().unwrap_or_default()) {
            return Err(format!(
                "that event_id is of {}, which is no {} event; nothing was done",
                event.tag,
                kinds.join(" or ")
            ));
        }
        let object = event.object.and_then(|serial| self.inventory.find_serial(serial));
        Ok((object.ok_or("the object of that event is gone; nothing was done")?, event))
    }

    pub async fn confirm_drift(&self, event_id: &str) -> Result<Arc<Object>, String> {
        let (object, event) = self.confirm(event_id, &["drift", "flapping"]).await?;
        self.note_rule(event.time);
        Ok(object)
    }

    /// Each `added` event gives one request, so that a repeat cannot roll out what was edited since. The caller holds the queue.
    pub async fn confirm_added(
        &self,
        object: &Object,
        event_id: &str,
        user: Option<String>,
    ) -> Result<Option<Request>, String> {
        let (added, event) = self.confirm(event_id, &["added"]).await?;
        if added.serial != object.serial || store::now() - event.time > NEW_FOR {
            return Err("that event is about another object, or is over an hour old; nothing was done".into());
        }
        // A host that has come back is not new.
        if event.data["returned"] == true {
            return Ok(None);
        }
        let key = format!("mend/onboarded/{}/", object.serial);
        let prefix = key.clone();
        let done = self
            .store
            .read(move |db| notes::all::<i64>(db, &prefix))
            .await
            .map_err(|error| error.to_string())?;
        let request = done.is_empty().then(|| Request::onboarding(user));
        if request.is_some() {
            // The request is stored first, so that a kill cannot leave the event used up and the host as it was.
            self.update(|ledger, _| ledger.ask(object.serial, request.clone(), store::now()));
            self.store.write(vec![notes::set(key, &event.time)]);
        }
        Ok(request)
    }
}
