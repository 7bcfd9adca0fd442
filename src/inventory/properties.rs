//! Watches the further properties that `vsphere.property_matches` states name.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use super::watch::WAIT;
use super::{Inventory, VCenter};
use crate::kind::Kind;
use crate::settings::{Family, Path, Reading};
use crate::vsphere::{Client, Error, Properties, Selection, Watcher};

/// Lets the paths of one highstate gather before the watch starts over for them.
const GATHER: Duration = Duration::from_millis(100);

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

pub(super) async fn run(
    inventory: &Arc<Inventory>,
    vcenter: &VCenter,
    client: &Arc<Client>,
) -> Result<Infallible, Error> {
    let mut wanted = vcenter.wanted.subscribe();
    let _ = wanted.wait_for(|wanted| !wanted.is_empty()).await;
    loop {
        tokio::time::sleep(GATHER).await;
        let paths: Vec<_> = wanted.borrow_and_update().iter().cloned().collect();
        let mut watcher = Closing(None);
        let watcher = watcher.0.insert(Watcher::open(client.clone()).await?);
        tokio::select! {
            ended = follow(inventory, vcenter, watcher, paths) => return ended,
            _ = wanted.changed() => {}
        }
    }
}

async fn follow(
    inventory: &Arc<Inventory>,
    vcenter: &VCenter,
    watcher: &mut Watcher,
    paths: Vec<(Kind, Arc<Path>)>,
) -> Result<Infallible, Error> {
    let mut classes: Vec<_> = paths.iter().map(|(kind, _)| kind.class()).collect();
    classes.sort_unstable();
    classes.dedup();
    let (view, root) = (watcher.view(&classes).await?, watcher.session.content.manager("rootFolder")?);
    let mut filters = Vec::new();
    for (kind, path) in paths {
        // The sweep reads a path that leads to other objects.
        let Some(route) = path.route(kind).ok().filter(|route| route.stays_on_object()) else { continue };
        let selection = Selection::default().properties(kind.class(), [route.property()]);
        let selection = if kind == Kind::VCenter { selection.object(&root) } else { selection.view(&view) };
        match watcher.watch(&selection).await {
            Ok(filter) => filters.push((filter.id, path)),
            // Its first live read tells the state's author so.
            Err(error) if error.is("InvalidProperty") => {}
            Err(error) => return Err(error),
        }
    }
    loop {
        let each = |update: crate::vsphere::Update| {
            let path = filters.iter().find(|(filter, _)| *filter == update.filter.id && !update.left);
            if let (Some((_, path)), Some(object)) =
                (path, inventory.find_moid(vcenter, &update.properties.object.id))
            {
                inventory.push(
                    &object,
                    &Family::Property(path.clone()),
                    &reading(path, object.kind, &update.properties),
                );
            }
        };
        watcher.next(WAIT, each).await?;
    }
}
