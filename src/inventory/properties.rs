//! Watches the further properties that `vsphere.property_matches` states name.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_all;
use tokio::sync::watch;

use super::watch::WAIT;
use super::{Inventory, Notice, VCenter};
use crate::kind::Kind;
use crate::settings::{Family, Path, Reading};
use crate::vsphere::{Client, Error, Properties, Selection, Update, Watcher};

/// Lets the paths of one highstate gather before the watch starts over for them.
const GATHER: Duration = Duration::from_millis(100);

/// By kind, the paths that states have asked for. Each says whether it is settled: this connection has had all objects' values.
#[derive(Default)]
pub(super) struct Paths([watch::Sender<HashMap<Arc<Path>, bool>>; Kind::ALL.len()]);

impl Paths {
    /// Says whether the path is settled.
    pub fn want(&self, kind: Kind, path: &Arc<Path>) -> bool {
        let paths = &self.0[kind as usize];
        let known = paths.borrow().get(path).copied();
        known.unwrap_or_else(|| {
            paths.send_modify(|paths| {
                paths.entry(path.clone()).or_default();
            });
            false
        })
    }

    pub fn all(&self) -> Vec<(Kind, Arc<Path>)> {
        let of =
            |kind: Kind| Vec::from_iter(self.0[kind as usize].borrow().keys().map(|it| (kind, it.clone())));
        Kind::ALL.into_iter().flat_map(of).collect()
    }

    /// Does not start the watch over.
    fn mark(&self, kind: Kind, is_settled: impl Fn(&Arc<Path>) -> bool) {
        self.0[kind as usize].send_if_modified(|paths| {
            paths.iter_mut().for_each(|(path, settled)| *settled = is_settled(path));
            false
        });
    }
}

/// Frees the server's collector however the watch ends.
struct Closing(Option<Watcher>);

impl Drop for Closing {
    fn drop(&mut self) {
        if let (Some(watcher), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(watcher.close());
        }
    }
}

/// For a path that stays on the object.
pub(super) fn reading(path: &Path, kind: Kind, properties: &Properties) -> Reading {
    Ok(Family::of_property(path.route(kind)?.select(properties)?))
}

/// Forgets what the last connection pushed. Call it before the new one is up.
pub(super) fn reset(inventory: &Inventory, vcenter: &VCenter) {
    Kind::ALL.into_iter().for_each(|kind| vcenter.paths.mark(kind, |_| false));
    for object in inventory.all_of(vcenter) {
        object.watched.lock().forget(|family| family.pushed_path(object.kind).is_some());
    }
}

/// Each kind has a collector of its own, so that a new path for hosts does not have all VMs sent again.
pub(super) async fn run(
    inventory: &Arc<Inventory>,
    vcenter: &VCenter,
    client: &Arc<Client>,
) -> Result<Infallible, Error> {
    select_all(Kind::ALL.map(|kind| Box::pin(watch_kind(inventory, vcenter, client, kind)))).await.0
}

async fn watch_kind(
    inventory: &Arc<Inventory>,
    vcenter: &VCenter,
    client: &Arc<Client>,
    kind: Kind,
) -> Result<Infallible, Error> {
    let mut wanted = vcenter.paths.0[kind as usize].subscribe();
    let _ = wanted.wait_for(|wanted| !wanted.is_empty()).await;
    loop {
        tokio::time::sleep(GATHER).await;
        let paths: Vec<_> = wanted.borrow_and_update().keys().cloned().collect();
        let mut watcher = Closing(None);
        let watcher = watcher.0.insert(Watcher::open(client.clone()).await?);
        tokio::select! {
            ended = follow(inventory, vcenter, watcher, kind, paths) => return ended,
            _ = wanted.changed() => {}
        }
    }
}

async fn follow(
    inventory: &Arc<Inventory>,
    vcenter: &VCenter,
    watcher: &mut Watcher,
    kind: Kind,
    paths: Vec<Arc<Path>>,
) -> Result<Infallible, Error> {
    let families: Vec<_> = paths.iter().cloned().map(Family::Property).collect();
    let mut by_property = BTreeMap::<&str, Vec<&Arc<Path>>>::new();
    for (path, route) in families.iter().filter_map(|family| family.pushed_path(kind)) {
        by_property.entry(route.property()).or_default().push(path);
    }
    let objects = match kind {
        Kind::VCenter => Selection::default().object(&watcher.session.content.manager("rootFolder")?),
        _ => Selection::default().view(&watcher.view(&[kind.class()]).await?),
    };
    let mut filters = HashMap::new();
    for (property, paths) in by_property {
        match watcher.watch(&objects.clone().properties(kind.class(), [property])).await {
            Ok(filter) => drop(filters.insert(filter.id, paths)),
            // Its first live read tells the state's author so.
            Err(error) if error.is("InvalidProperty") => {}
            Err(error) => return Err(error),
        }
    }
    let take = |update: Update| {
        let paths = filters.get(&update.filter.id).filter(|_| !update.left);
        if let Some((paths, object)) = paths.zip(inventory.find_moid(vcenter, &update.properties.object.id)) {
            for path in paths {
                let family = Family::Property(Arc::clone(path));
                inventory.push(&object, &family, &reading(path, kind, &update.properties));
            }
        }
    };
    watcher.next(Duration::ZERO, take).await?;
    vcenter.paths.mark(kind, |path| paths.contains(path));
    // What the first pass left out is now read for each object.
    let pushed = || families.iter().filter(|family| family.pushed_path(kind).is_some());
    for object in inventory.all_of(vcenter) {
        if object.kind == kind && !object.unread(pushed()).is_empty() {
            inventory.notify(Notice::Changed(object));
        }
    }
    loop {
        watcher.next(WAIT, take).await?;
    }
}
