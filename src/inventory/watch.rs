//! Follows one vCenter for as long as the engine runs.
//!
//! Each connection builds a new tree on the side, and objects change only once a reply's last page
//! is in. So an outage or half a reply never looks like a removal.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::BackoffBuilder;
use parking_lot::Mutex;
use serde_json::json;

use super::plan::Plan;
use super::tree::Tree;
use super::{Health, Inventory, Notice, VCenter, properties};
use crate::kind::Kind;
use crate::outbox::Event;
use crate::settings::Family;
use crate::store;
use crate::vsphere::{Client, Error, MoRef, Selection, Update, Watcher};

/// How long one wait for updates lasts. Each also keeps the session alive.
pub(super) const WAIT: Duration = Duration::from_secs(20);
/// How long a vCenter that had objects may show none before that is believed.
const BARE_GRACE: Duration = Duration::from_secs(1800);

pub(super) async fn run(inventory: Arc<Inventory>, vcenter: Arc<VCenter>) {
    let client = match &vcenter.client {
        Ok(client) => client.clone(),
        Err(reason) => return inventory.set_health(&vcenter, Health::Down(reason.clone())),
    };
    let backoff = backon::ExponentialBuilder::new().with_min_delay(Duration::from_millis(250));
    let backoff = backoff.with_max_delay(Duration::from_secs(10)).without_max_times();
    let mut pauses = backoff.build();
    let mut bare_since = None;
    loop {
        let began = Instant::now();
        let error = match Watcher::open(client.clone()).await {
            Err(error) => error,
            Ok(mut watcher) => {
                let Err(error) = follow(&inventory, &vcenter, &client, &mut watcher, &mut bare_since).await;
                if error.is("NotAuthenticated") {
                    client.forget(&watcher.session).await;
                } else {
                    tokio::spawn(watcher.close());
                }
                error
            }
        };
        // An ended session or a dropped connection is no outage if the next try works.
        if vcenter.health() == Health::Up && !matches!(error, Error::Timeout(_)) {
            tracing::info!("reconnecting to vCenter {}: {error}", vcenter.name);
            *vcenter.last_error.lock() = Some(error.to_string());
            inventory.set_health(&vcenter, Health::Loading);
            if began.elapsed() > Duration::from_secs(2) {
                pauses = backoff.build();
                continue;
            }
        } else {
            inventory.set_health(&vcenter, Health::Down(error.to_string()));
        }
        tokio::time::sleep(pauses.next().unwrap_or_default()).await;
    }
}

/// One connection's view of a vCenter.
struct Connection<'a> {
    inventory: &'a Arc<Inventory>,
    vcenter: &'a Arc<VCenter>,
    client: &'a Arc<Client>,
    /// With whether it is between replies, and so whole.
    tree: Mutex<(Tree, bool)>,
    filters: Mutex<Vec<(MoRef, Plan)>>,
}

async fn follow(
    inventory: &Arc<Inventory>,
    vcenter: &Arc<VCenter>,
    client: &Arc<Client>,
    watcher: &mut Watcher,
    bare_since: &mut Option<Instant>,
) -> Result<Infallible, Error> {
    let session = watcher.session.clone();
    let (content, kinds) = (&session.content, &inventory.config.kinds);
    let root = content.manager("rootFolder")?;
    let tree = Mutex::new((Tree::new(&vcenter.name, root.id.clone(), content), false));
    let connection = Connection { inventory, vcenter, client, tree, filters: Mutex::default() };

    let plan = Plan::of_inventory(kinds, content.is_vcenter());
    let settings = Plan::of_settings(kinds, &plan);
    let view = watcher.view(&plan.classes()).await?;
    let filter = watcher.watch(&plan.selection().view(&view).object(&root)).await?;
    connection.filters.lock().push((filter, plan));
    if content.is_vcenter() {
        connection.watch_optional(watcher, content.manager("customFieldsManager"), "field").await?;
    }
    let (read, tags) =
        tokio::join!(connection.next(watcher, Duration::ZERO), connection.first_tags(content.is_vcenter()));
    read.and(tags)?;
    let gone = connection.vanished(bare_since).await?;
    // Enabling the engine adds nothing to vSphere, so a vCenter's first load fires no `added`.
    connection.commit(gone, inventory.objects_of(vcenter).is_empty());
    if vcenter.health() == Health::Starting {
        inventory.set_health(vcenter, Health::Loading);
    }

    if !settings.classes().is_empty() {
        let filter = watcher.watch(&settings.selection().view(&view)).await?;
        connection.filters.lock().push((filter, settings));
    }
    if content.is_vcenter() && kinds.contains(&Kind::VCenter) {
        connection.watch_optional(watcher, content.manager("setting"), "setting").await?;
    }
    connection.next(watcher, Duration::ZERO).await?;
    connection.commit(Vec::new(), false);
    inventory.set_health(vcenter, Health::Up);

    let updates = async {
        loop {
            connection.next(watcher, WAIT).await?;
            connection.commit(Vec::new(), false);
        }
    };
    tokio::select! {
        ended = updates => ended,
        ended = properties::run(inventory, vcenter, client) => ended,
        never = connection.poll_tags(), if content.is_vcenter() => match never {},
    }
}

impl Connection<'_> {
    async fn next(&self, watcher: &mut Watcher, wait: Duration) -> Result<(), Error> {
        watcher.next(wait, |update| self.take(&update)).await
    }

    fn take(&self, update: &Update) {
        let (tree, whole) = &mut *self.tree.lock();
        *whole = false;
        let properties = &update.properties;
        let filters = self.filters.lock();
        let index = filters.iter().position(|(filter, _)| filter.id == update.filter.id);
        match (index, properties.object.class.as_str()) {
            (_, "CustomFieldsManager") => {
                tree.set_field_names(properties.get("field").map_err(|fault| fault.to_string()))
            }
            (_, "OptionManager") => tree.set_vcenter_options(Family::Options.read("setting", properties)),
            (Some(0), _) if update.left => tree.remove(&properties.object.id),
            (Some(index), class)
                if !update.left && (update.entered || tree.contains(&properties.object.id)) =>
            {
                let unset = if update.entered { filters[index].1.paths(class) } else { &[] };
                let unset =
                    unset.iter().copied().filter(|path| !update.paths.iter().any(|sent| sent == path));
                tree.update(properties, update.paths.iter().map(String::as_str).chain(unset));
            }
            _ => {}
        }
    }

    fn commit(&self, mut gone: Vec<String>, quiet: bool) {
        let (tree, whole) = &mut *self.tree.lock();
        *whole = true;
        let (seen, left) = tree.take_changes();
        gone.extend(left);
        self.inventory.commit(self.vcenter, seen, gone, quiet);
        *self.vcenter.confirmed.lock() = Some(store::now());
    }

    /// Watches a manager's property. An account that may not see it loses only what depends on it.
    async fn watch_optional(
        &self,
        watcher: &Watcher,
        manager: Result<MoRef, Error>,
        path: &str,
    ) -> Result<(), Error> {
        let watch = async |manager: MoRef| {
            watcher.watch(&Selection::default().properties(&manager.class, [path]).object(&manager)).await
        };
        let reason = match async { watch(manager?).await }.await {
            Ok(_) => return Ok(()),
            Err(error @ (Error::Fault(_) | Error::Reply(_))) if !error.is("NotAuthenticated") => {
                error.to_string()
            }
            Err(error) => return Err(error),
        };
        let tree = &mut self.tree.lock().0;
        if path == "field" {
            tree.set_field_names(Err(reason))
        } else {
            tree.set_vcenter_options(Err(reason.into()))
        }
        Ok(())
    }

    /// The objects that we knew and the new tree lacks, once vCenter confirms that each is gone.
    async fn vanished(&self, bare_since: &mut Option<Instant>) -> Result<Vec<String>, Error> {
        let mut missing = self.inventory.objects_of(self.vcenter);
        missing.retain(|object| !self.tree.lock().0.contains(&object.moref.id));
        if !missing.is_empty()
            && self.tree.lock().0.is_bare()
            && bare_since.get_or_insert_with(Instant::now).elapsed() < BARE_GRACE
        {
            let reason = "it shows an empty inventory; it may be starting, or the account may have lost its permissions";
            return Err(Error::Setup(reason.into()));
        }
        *bare_since = None;
        let still_watched =
            missing.iter().filter(|object| self.inventory.config.kinds.contains(&object.kind));
        let checks =
            still_watched.map(async |object| match self.client.properties(&object.moref, &["name"]).await {
                Ok(found) if found.values.contains_key("name") => {
                    Err(Error::Reply(format!("its inventory leaves out {}", object.id())))
                }
                Ok(_) => Ok(()),
                Err(error) if error.is("ManagedObjectNotFound") || error.is("NoPermission") => Ok(()),
                Err(error) => Err(error),
            });
        futures::future::try_join_all(checks.collect::<Vec<_>>()).await?;
        Ok(missing.iter().map(|object| object.moref.id.clone()).collect())
    }

    async fn read_tags(&self) -> Result<(), Error> {
        let tags = self.vcenter.tags.lock().await.read(self.client).await?;
        self.tree.lock().0.set_tags(tags);
        Ok(())
    }

    /// Without tags, objects keep those last known; unless tags choose the objects, which must not be guessed.
    async fn first_tags(&self, is_vcenter: bool) -> Result<(), Error> {
        let unreadable = |error| format!("cannot read the tags of vCenter {}: {error}", self.vcenter.name);
        match if is_vcenter { self.read_tags().await } else { Ok(()) } {
            Err(error) if self.inventory.config.uses_tags() => {
                return Err(Error::Setup(format!(
                    "{}; the engine's options choose objects by tag",
                    unreadable(error)
                )));
            }
            Err(error) => self.inventory.warn_once(unreadable(error)),
            Ok(()) => {}
        }
        Ok(())
    }

    async fn poll_tags(&self) -> Infallible {
        loop {
            tokio::time::sleep(self.inventory.config.tags_interval).await;
            match self.read_tags().await {
                Ok(()) if self.tree.lock().1 => self.commit(Vec::new(), false),
                Ok(()) => {}
                Err(error) => self
                    .inventory
                    .warn_once(format!("cannot read the tags of vCenter {}: {error}", self.vcenter.name)),
            }
        }
    }
}

impl Inventory {
    fn set_health(&self, vcenter: &VCenter, health: Health) {
        let objects = self.objects_of(vcenter);
        if health == Health::Up {
            objects.iter().for_each(|object| object.watched.lock().forget_unpushed());
        }
        let before = vcenter.health.send_replace(health.clone());
        if before == health {
            return;
        }
        let (what, data) = match &health {
            Health::Down(reason) => {
                tracing::error!("vCenter {} is down: {reason}", vcenter.name);
                *vcenter.last_error.lock() = Some(reason.clone());
                ("vcenter_down", json!({"vcenter": vcenter.name, "reason": reason}))
            }
            _ => ("vcenter_up", json!({"vcenter": vcenter.name})),
        };
        let is_up = health == Health::Up;
        if health != Health::Loading && vcenter.announced.lock().replace(is_up) != Some(is_up) {
            self.outbox.send(Vec::new(), vec![Event::of_engine(what, data)]);
        }
        objects.into_iter().for_each(|object| self.notify(Notice::Changed(object)));
    }
}
