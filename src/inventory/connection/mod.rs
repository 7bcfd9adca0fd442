//! One connection to a vCenter: its first load, and the updates that follow.
//!
//! Each connection builds a new tree on the side, and objects change only once a reply's last page
//! is in. So an outage or half a reply never looks like a removal.

mod tags;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::audit;
use super::census::{self, Awaited};
use super::plan::Plan;
use super::tree::Tree;
use super::watch::WAIT;
use super::{Health, Inventory, VCenter, properties};
use crate::kind::Kind;
use crate::settings::live::PORTGROUP;
use crate::settings::resource::{Manager, Source};
use crate::settings::{Family, linked};
use crate::store;
use crate::vsphere::{Client, Error, MoRef, Selection, Update, Watcher};

/// How long an object that vCenter lists may take to show in its updates.
const LAG: Duration = Duration::from_secs(1);
/// How long a vCenter that had objects may show none before that is believed.
const BARE_GRACE: Duration = Duration::from_secs(1800);

struct View {
    tree: Tree,
    /// No reply is half read, so the tree is whole.
    between_replies: bool,
}

struct Connection<'a> {
    inventory: &'a Arc<Inventory>,
    vcenter: &'a Arc<VCenter>,
    client: &'a Arc<Client>,
    view: Mutex<View>,
    /// The managers whose properties are families of the vCenter, each with its property.
    managers: Mutex<Vec<(MoRef, &'static Family, &'static str)>>,
    filters: Mutex<Vec<(MoRef, Plan)>>,
    awaited: Mutex<Awaited>,
}

pub(super) async fn follow(
    inventory: &Arc<Inventory>,
    vcenter: &Arc<VCenter>,
    client: &Arc<Client>,
    watcher: &mut Watcher,
    bare_since: &mut Option<Instant>,
) -> Result<Infallible, Error> {
    let session = watcher.session.clone();
    let (content, kinds) = (&session.content, &inventory.config.kinds);
    let root = content.manager("rootFolder")?;
    let view =
        Mutex::new(View { tree: Tree::new(&vcenter.name, root.id.clone(), content), between_replies: false });
    let (managers, filters, awaited) = Default::default();
    let connection = Connection { inventory, vcenter, client, view, managers, filters, awaited };

    let plan = Plan::of_inventory(kinds, content);
    let settings = Plan::of_settings(kinds, &plan);
    let view = watcher.view(&plan.classes()).await?;
    let members = watcher.members(&view).await?;
    connection.awaited.lock().extend(members.iter().chain([&root]).cloned());
    let filter = watcher.watch(&plan.selection(&watcher.session.content).view(&view).object(&root)).await?;
    connection.filters.lock().push((filter, plan));
    if content.is_vcenter()
        && let Err(reason) =
            connection.watch_optional(watcher, content.manager("customFieldsManager"), "field").await?
    {
        connection.view.lock().tree.set_field_names(Err(reason.into()));
    }
    let (read, tags) = tokio::join!(connection.load(watcher), connection.first_tags(content.is_vcenter()));
    read.and(tags)?;
    connection.check_not_bare(bare_since)?;
    let gone = connection.vanished().await?;
    // Enabling the engine adds nothing to vSphere, so a vCenter's first load fires no `added`.
    connection.commit(gone, inventory.objects_of(vcenter).is_empty());
    if vcenter.health() == Health::Starting {
        inventory.set_health(vcenter, Health::Loading);
    }

    properties::reset(inventory, vcenter);
    let rest = async {
        connection.load_settings(watcher, &view, settings, members).await?;
        inventory.read_untrusted(vcenter, client).await;
        inventory.set_health(vcenter, Health::Up);
        tokio::select! {
            ended = connection.take_updates(watcher, &view, bare_since) => ended,
            ended = connection.poll_tags(), if content.is_vcenter() => ended,
        }
    };
    tokio::select! {
        ended = rest => ended,
        ended = properties::run(inventory, vcenter, client) => ended,
    }
}

impl Connection<'_> {
    async fn load_settings(
        &self,
        watcher: &mut Watcher,
        view: &MoRef,
        settings: Plan,
        mut members: Vec<MoRef>,
    ) -> Result<(), Error> {
        let (session, kinds) = (watcher.session.clone(), &self.inventory.config.kinds);
        members.retain(|member| !settings.paths(&member.class).is_empty());
        self.awaited.lock().extend(members);
        if !settings.classes().is_empty() {
            let filter = watcher.watch(&settings.selection(&session.content).view(view)).await?;
            self.filters.lock().push((filter, settings));
        }
        if session.content.is_vcenter() && kinds.contains(&Kind::VCenter) {
            self.watch_managers(watcher).await?;
        }
        if kinds.contains(&Kind::Esxi) {
            self.watch_audits(watcher).await?;
        }
        self.load_more(watcher, view).await?;
        self.read_names(false).await?;
        self.commit(Vec::new(), false);
        Ok(())
    }

    async fn take_updates(
        &self,
        watcher: &mut Watcher,
        view: &MoRef,
        bare_since: &mut Option<Instant>,
    ) -> Result<Infallible, Error> {
        let mut counted = Instant::now();
        loop {
            self.next(watcher, WAIT).await?;
            if counted.elapsed() > self.inventory.config.sweep_interval {
                self.recount(watcher, view).await?;
                self.read_names(true).await?;
                counted = Instant::now();
            }
            self.check_not_bare(bare_since)?;
            self.read_names(false).await?;
            self.commit(Vec::new(), false);
        }
    }

    async fn next(&self, watcher: &mut Watcher, wait: Duration) -> Result<(), Error> {
        watcher.next(wait, |update| self.take(&update)).await
    }

    /// Takes updates until each awaited object has been reported, or turns out to be gone.
    async fn load(&self, watcher: &mut Watcher) -> Result<(), Error> {
        self.drain(watcher).await?;
        let missing = std::mem::take(&mut *self.awaited.lock());
        census::confirm_gone(self.client, missing.clone()).await?;
        missing.iter().for_each(|gone| self.view.lock().tree.remove(&gone.id));
        Ok(())
    }

    /// As [`Connection::load`], for filters that were added after the first wait.
    async fn load_more(&self, watcher: &mut Watcher, view: &MoRef) -> Result<(), Error> {
        let all = self.awaited.lock().len();
        self.drain(watcher).await?;
        let left = self.awaited.lock().len();
        match left {
            0 => Ok(()),
            _ if left < all => self.load(watcher).await,
            // govmomi's simulator reports their present values only from the empty version.
            _ => {
                watcher.restart();
                self.load(watcher).await?;
                self.recount(watcher, view).await
            }
        }
    }

    /// Takes updates for as long as they bring awaited objects.
    async fn drain(&self, watcher: &mut Watcher) -> Result<(), Error> {
        self.next(watcher, Duration::ZERO).await?;
        let left = || self.awaited.lock().len();
        let mut before = usize::MAX;
        while (1..before).contains(&left()) {
            before = left();
            self.next(watcher, LAG).await?;
        }
        Ok(())
    }

    /// Finds the objects whose arrival or departure was left out of the updates.
    async fn recount(&self, watcher: &mut Watcher, view: &MoRef) -> Result<(), Error> {
        let mut listed = Awaited::from_iter(watcher.members(view).await?);
        let mut unlisted = self.inventory.objects_of(self.vcenter);
        unlisted.retain(|object| object.kind != Kind::VCenter && !listed.contains(&object.moref));
        listed.retain(|member| !self.view.lock().tree.contains(&member.id));
        listed.extend(unlisted.iter().map(|object| object.moref.clone()));
        *self.awaited.lock() = listed;
        self.load(watcher).await
    }

    /// Of the objects that settings refer to and that are not watched. Only with `again` is a new name noticed.
    async fn read_names(&self, again: bool) -> Result<(), Error> {
        let unnamed = self.view.lock().tree.unnamed(again);
        let names = linked::names(self.client, unnamed).await?;
        self.view.lock().tree.set_names(names);
        Ok(())
    }

    fn take(&self, update: &Update) {
        if update.entered {
            self.awaited.lock().remove(&update.properties.object);
        }
        let View { tree, between_replies } = &mut *self.view.lock();
        *between_replies = false;
        let properties = &update.properties;
        let filters = self.filters.lock();
        let index = filters.iter().position(|(filter, _)| filter.id == update.filter.id);
        match (index, properties.object.class.as_str()) {
            (_, "CustomFieldsManager") => tree.set_field_names(properties.get("field").map_err(Into::into)),
            (_, "EventHistoryCollector") => self.vcenter.audits.take(update),
            (None, _) => {
                for (_, family, path) in
                    self.managers.lock().iter().filter(|(manager, ..)| *manager == properties.object)
                {
                    tree.set_of_manager(family, family.read(path, properties));
                }
            }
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
        let View { tree, between_replies } = &mut *self.view.lock();
        *between_replies = true;
        let (seen, left) = tree.take_changes();
        gone.extend(left);
        self.inventory.commit(self.vcenter, seen, gone, quiet);
        *self.vcenter.confirmed.lock() = Some(store::now());
    }

    async fn watch_managers(&self, watcher: &Watcher) -> Result<(), Error> {
        for family in Family::of(Kind::VCenter) {
            let described = family.resource().map(|resource| (resource.source, resource.manager));
            let Some((Source::OfManager(path), Manager::OfServer(name))) = described else { continue };
            match self.watch_optional(watcher, watcher.session.content.manager(name), path).await? {
                Ok(manager) => self.managers.lock().push((manager, family, path)),
                Err(reason) => self.view.lock().tree.set_of_manager(family, Err(reason.into())),
            }
        }
        Ok(())
    }

    /// Without these events, what is changed on a host itself waits for the sweep.
    async fn watch_audits(&self, watcher: &mut Watcher) -> Result<(), Error> {
        if watcher.session.content.manager("eventManager").is_err() {
            return Ok(());
        }
        match watcher.watch_events(&audit::event_types()).await {
            Err(error @ (Error::Fault(_) | Error::Timeout(_))) if !error.is("NotAuthenticated") => {
                tracing::info!("the events of vCenter {} cannot be watched: {error}", self.vcenter.name);
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Watches a manager's property. An account that may not see it loses only what depends on it, and the
    /// inner error says why.
    async fn watch_optional(
        &self,
        watcher: &Watcher,
        manager: Result<MoRef, Error>,
        path: &str,
    ) -> Result<Result<MoRef, Error>, Error> {
        let Ok(manager) = manager else { return Ok(manager) };
        match watcher.watch(&Selection::default().properties(&manager.class, [path]).object(&manager)).await {
            Ok(_) => {
                self.awaited.lock().insert(manager.clone());
                Ok(Ok(manager))
            }
            Err(refusal) if refusal.fault().is_some() && !refusal.is("NotAuthenticated") => Ok(Err(refusal)),
            Err(error) => Err(error),
        }
    }

    /// An inventory that has become empty is not believed at first.
    fn check_not_bare(&self, since: &mut Option<Instant>) -> Result<(), Error> {
        let had_more = || self.inventory.objects_of(self.vcenter).iter().any(|it| it.kind != Kind::VCenter);
        let is_bare = self.view.lock().tree.is_bare();
        if is_bare && had_more() && since.get_or_insert_with(Instant::now).elapsed() < BARE_GRACE {
            let reason = "it shows an empty inventory; it may be starting, or the account may have lost its permissions";
            return Err(Error::Setup(reason.into()));
        }
        *since = None;
        Ok(())
    }

    /// The objects that we knew and the new tree lacks, once vCenter confirms that each is gone.
    async fn vanished(&self) -> Result<Vec<String>, Error> {
        let (mut gone, mut unseen) = (Vec::new(), Awaited::new());
        for object in self.inventory.objects_of(self.vcenter) {
            let (profile, tree) = (object.profile(), &self.view.lock().tree);
            gone.extend((!tree.contains(&object.moref.id)).then(|| object.moref.id.clone()));
            if self.inventory.config.kinds.contains(&object.kind) {
                // Without what is above it or in it, it would seem to have moved or changed.
                let above =
                    Kind::ALL.into_iter().filter_map(|kind| Some((kind.class(), &profile.level(kind)?.moid)));
                let within = profile.portgroups.iter().map(|moid| (PORTGROUP, moid));
                let related = above.chain(within).chain([(object.kind.class(), &object.moref.id)]);
                unseen.extend(
                    related.filter(|(_, id)| !tree.contains(id)).map(|(class, id)| MoRef::new(class, id)),
                );
            }
        }
        census::confirm_gone(self.client, unseen).await?;
        let unlisted =
            self.inventory.unlisted_of(self.vcenter).into_iter().map(|object| object.moref.id.clone());
        gone.extend(unlisted.filter(|moid| !self.view.lock().tree.contains(moid)));
        Ok(gone)
    }
}
