//! What has been done lately, and by whom: tasks and events.

use chrono::{DateTime, SecondsFormat, Utc};

use super::{Client, Element, Error, MoRef, Properties, ReadMethod};

/// The most events in one reply, which is vCenter's own limit.
const MAX_EVENTS: usize = 1000;

/// A task or an event.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// A task's moid, or an event's key. Keys overflow, so they say nothing about order.
    pub id: String,
    /// What a task shares with its events.
    pub chain: Option<String>,
    /// The moid of what it was done to.
    pub entity: String,
    /// A task's `descriptionId` in lower case, or an event's type.
    pub what: String,
    /// `None` for the system, and for what was done on a host itself.
    pub user: Option<String>,
    /// By the server's clock. `None` while it runs.
    pub ended: Option<DateTime<Utc>>,
    pub failed: bool,
}

fn filled(element: &Element, path: &str) -> Option<String> {
    element.text_at(path).filter(|text| !text.is_empty()).map(Into::into)
}

impl Activity {
    fn of_task(task: Properties) -> Option<Self> {
        let info = task.values.get("info")?;
        Some(Self {
            chain: filled(info, "eventChainId").filter(|chain| chain != "0"),
            entity: filled(info, "entity")?,
            what: filled(info, "descriptionId")?.to_lowercase(),
            user: filled(info, "reason.userName"),
            ended: info.text_at("completeTime").and_then(|time| time.parse().ok()),
            failed: info.text_at("state") == Some("error"),
            id: task.object.id,
        })
    }

    pub fn of_event(event: &Element) -> Option<Self> {
        // An event also names all that its object is in, so the innermost counts.
        const PLACES: [&str; 6] = [
            "entity.entity",
            "vm.vm",
            "net.network",
            "host.host",
            "dvs.dvs",
            "computeResource.computeResource",
        ];
        Some(Self {
            id: filled(event, "key")?,
            chain: filled(event, "chainId").filter(|chain| chain != "0"),
            entity: PLACES.iter().find_map(|place| filled(event, place))?,
            what: filled(event, "eventTypeId").or_else(|| Some(event.kind.as_deref()?.into()))?,
            user: filled(event, "userName"),
            ended: Some(event.text_at("createdTime")?.parse().ok()?),
            failed: false,
        })
    }
}

/// An `EventFilterSpec`, without its `maxCount`.
pub(super) fn event_filter(since: DateTime<Utc>, types: &[&str]) -> Element {
    let since = Element::leaf("beginTime", since.to_rfc3339_opts(SecondsFormat::Millis, true));
    let types = types.iter().map(|name| Element::leaf("eventTypeId", name));
    Element::node("filter", [Element::node("time", [since])].into_iter().chain(types))
}

impl Client {
    pub async fn clock(&self) -> Result<DateTime<Utc>, Error> {
        const CLOCK: ReadMethod = ReadMethod::new("CurrentTime");
        let reply = self.query(CLOCK, &MoRef::new("ServiceInstance", "ServiceInstance"), []).await?;
        reply.text_at("returnval").and_then(|now| now.parse().ok()).ok_or_else(|| Error::lacks("time"))
    }

    /// In one call, the recent tasks of these entities; with none, of the whole server.
    pub async fn recent_tasks(&self, entities: &[MoRef]) -> Result<Vec<Activity>, Error> {
        // It has no pages, so a caller that gives up leaves nothing on the server.
        const RETRIEVE: ReadMethod = ReadMethod::new("RetrieveProperties");
        let session = self.session().await?;
        let manager = [session.content.manager("taskManager")?];
        let through = |holder: &MoRef| {
            let step = [Element::leaf("type", &holder.class), Element::leaf("path", "recentTask")];
            let step = Element::node("selectSet", step).typed("TraversalSpec");
            Element::node("objectSet", [holder.element("obj"), Element::leaf("skip", true), step])
        };
        let info =
            Element::node("propSet", [Element::leaf("type", "Task"), Element::leaf("pathSet", "info")]);
        let holders = if entities.is_empty() { &manager[..] } else { entities };
        let spec = Element::node("specSet", [info].into_iter().chain(holders.iter().map(through)));
        let reply = self.query(RETRIEVE, &session.content.manager("propertyCollector")?, [spec]).await?;
        Ok(reply.children.into_iter().map(Properties::from_content).filter_map(Activity::of_task).collect())
    }

    /// The events of these types. A list that may have been cut short is an error.
    pub async fn events_since(&self, since: DateTime<Utc>, types: &[&str]) -> Result<Vec<Activity>, Error> {
        const QUERY: ReadMethod = ReadMethod::new("QueryEvents");
        let manager = self.session().await?.content.manager("eventManager")?;
        let reply = self.query(QUERY, &manager, [event_filter(since, types)]).await?;
        if reply.children.len() >= MAX_EVENTS {
            return Err(Error::Reply(format!("it has {MAX_EVENTS} events, and there may be more")));
        }
        Ok(reply.children.iter().filter_map(Activity::of_event).collect())
    }
}
