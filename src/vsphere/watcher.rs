//! Follows properties as they change, on a collector of its own.

use std::sync::Arc;
use std::time::Duration;

use super::activity::event_filter;
use super::paging::Paging;
use super::session::insist;
use super::{Client, Element, Error, MoRef, Properties, Selection, Session};

/// Objects in one reply. A host with its options is 135 KB.
const PAGE: usize = 100;

/// Events that can come between two waits with none missed.
const EVENT_PAGE: usize = 100;

/// One object's changes under one filter.
#[derive(Debug)]
pub struct Update {
    pub filter: MoRef,
    /// The filter's first report of this object, in which a path that is not named is unset.
    pub entered: bool,
    pub left: bool,
    /// Every path that changed, including those that became unset or unreadable.
    pub paths: Vec<String>,
    pub properties: Properties,
}

impl Update {
    pub(super) fn new(filter_update: &Element, object: Element) -> Self {
        let (entered, left) =
            (object.text_at("kind") == Some("enter"), object.text_at("kind") == Some("leave"));
        let paths =
            object.children.iter().filter_map(|child| child.text_at("name").or(child.text_at("path")));
        let mut paths: Vec<String> = paths.map(Into::into).collect();
        paths.sort_unstable();
        paths.dedup();
        let filter = filter_update.reference_at("filter").unwrap_or_default();
        Self { filter, entered, left, paths, properties: Properties::from_content(object) }
    }
}

/// Lives and dies with one session. After any error, close it and start again with a new one.
pub struct Watcher {
    client: Arc<Client>,
    pub session: Arc<Session>,
    collector: MoRef,
    views: Vec<MoRef>,
    events: Option<MoRef>,
    version: String,
}

impl Watcher {
    pub async fn open(client: Arc<Client>) -> Result<Self, Error> {
        let (session, collector) = client
            .with_session(async |session| {
                let request = Element::call(
                    "CreatePropertyCollector",
                    &session.content.manager("propertyCollector")?,
                    [],
                );
                let collector = client.create(&session, &request).await?;
                Ok((session, collector))
            })
            .await?;
        Ok(Self { client, session, collector, views: Vec::new(), events: None, version: String::new() })
    }

    /// A view of every object of these classes.
    pub async fn view(&mut self, classes: &[&str]) -> Result<MoRef, Error> {
        let content = &self.session.content;
        let classes = classes.iter().map(|class| Element::leaf("type", class));
        let arguments = [content.manager("rootFolder")?.element("container")].into_iter().chain(classes);
        let arguments = arguments.chain([Element::leaf("recursive", true)]);
        let request = Element::call("CreateContainerView", &content.manager("viewManager")?, arguments);
        let view = self.client.create(&self.session, &request).await?;
        self.views.push(view.clone());
        Ok(view)
    }

    /// What a view holds now, asked for apart from the updates.
    pub async fn members(&self, view: &MoRef) -> Result<Vec<MoRef>, Error> {
        let listed = self.client.properties(view, &["view"]).await?;
        Ok(listed.get("view")?.iter().flat_map(|all| &all.children).filter_map(Element::reference).collect())
    }

    /// Adds a filter, whose present values come with the next updates.
    pub async fn watch(&self, selection: &Selection) -> Result<MoRef, Error> {
        let arguments = [selection.element("spec"), Element::leaf("partialUpdates", false)];
        let request = Element::call("CreateFilter", &self.collector, arguments);
        self.client
            .send(&self.session, &request)
            .await?
            .reference_at("returnval")
            .ok_or_else(|| Error::lacks("returnval"))
    }

    /// Has the newest events of these types come with the updates, as the `latestPage` of an `EventHistoryCollector`.
    pub async fn watch_events(&mut self, types: &[&str]) -> Result<(), Error> {
        // Without a time, vCenter searches all that it has. The hour is for a clock that is behind ours.
        let filter = event_filter(chrono::Utc::now() - chrono::TimeDelta::hours(1), types);
        let request = Element::call(
            "CreateCollectorForEvents",
            &self.session.content.manager("eventManager")?,
            [filter],
        );
        let events = self.client.create(&self.session, &request).await?;
        self.events = Some(events.clone());
        let request = Element::call("SetCollectorPageSize", &events, [Element::leaf("maxCount", EVENT_PAGE)]);
        self.client.send(&self.session, &request).await?;
        self.watch(&Selection::default().properties(&events.class, ["latestPage"]).object(&events))
            .await
            .map(drop)
    }

    /// Has the next updates report every object again. They do not say which have left.
    pub fn restart(&mut self) {
        self.version.clear();
    }

    /// Waits up to `wait` for changes and passes on every page of them. What `each` was given is
    /// only whole once this returns `Ok`.
    pub async fn next(&mut self, wait: Duration, mut each: impl FnMut(Update)) -> Result<(), Error> {
        let (mut wait, mut paging) = (wait, Paging::default());
        loop {
            let options =
                [Element::leaf("maxWaitSeconds", wait.as_secs()), Element::leaf("maxObjectUpdates", PAGE)];
            let arguments = [Element::leaf("version", &self.version), Element::node("options", options)];
            let request = Element::call("WaitForUpdatesEx", &self.collector, arguments);
            let mut alive = Ok(());
            let pass_on = |filter: &Element, object| {
                let update = Update::new(filter, object);
                match update.properties.check_session() {
                    Ok(()) if paging.admit() => each(update),
                    Ok(()) => {}
                    dead => alive = dead,
                }
            };
            let reply = self.client.stream(&self.session, &request, wait, "objectSet", pass_on).await?;
            alive?;
            paging.turn()?;
            let Some(set) = reply.get("returnval") else { return Ok(()) };
            self.version = set.text_at("version").ok_or_else(|| Error::lacks("update version"))?.to_owned();
            if set.flag_at("truncated") != Some(true) {
                return Ok(());
            }
            wait = Duration::ZERO;
        }
    }

    /// Frees what the server holds for this watcher. It does so itself when the session ends.
    pub async fn close(self) {
        let views = self.views.iter().map(|view| Element::call("DestroyView", view, []));
        let events = self.events.iter().map(|events| Element::call("DestroyCollector", events, []));
        for request in [Element::call("DestroyPropertyCollector", &self.collector, [])]
            .into_iter()
            .chain(views)
            .chain(events)
        {
            match insist(|| self.client.send(&self.session, &request)).await {
                Err(error) if !error.is("ManagedObjectNotFound") => return,
                _ => {}
            }
        }
    }
}
