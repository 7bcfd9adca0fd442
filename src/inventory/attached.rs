//! Reads the attached tags of the objects whose states need them. For many objects, that is one list of all tags.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Health, Inventory, Object, VCenter};
use crate::resources::attached_tags::{self, ATTACHED_TAGS};
use crate::settings::{ReadError, Snapshot};

/// Up to so many objects are asked about one by one, which takes a REST session each.
const FEW: usize = 8;
/// Lets the objects of one wave gather.
const GATHER: Duration = Duration::from_millis(50);

pub(super) async fn run(inventory: Arc<Inventory>, vcenter: Arc<VCenter>) {
    let family = [ATTACHED_TAGS.family()];
    loop {
        vcenter.tags_wanted.notified().await;
        tokio::time::sleep(GATHER).await;
        let _ = vcenter.health.subscribe().wait_for(|health| *health == Health::Up).await;
        let mut due = inventory.all_of(&vcenter);
        due.retain(|object| inventory.due(object).contains(&family[0]) && object.reach().is_ok());
        let began = Instant::now();
        if due.len() > FEW && read_all(&inventory, &vcenter, &due).await.is_some() {
            // While objects keep coming, listing must not take the time that they need.
            tokio::time::sleep(began.elapsed().min(Duration::from_secs(2))).await;
            continue;
        }
        for object in due {
            let _ = inventory.read_live(&object, &family).await;
        }
    }
}

/// `None` for a standalone host, which has no such list.
async fn read_all(inventory: &Inventory, vcenter: &VCenter, objects: &[Arc<Object>]) -> Option<()> {
    let client = vcenter.client.clone().ok()?;
    client.session().await.ok().filter(|session| session.content.is_vcenter())?;
    let began = Instant::now();
    let attached = vcenter.read_tags(&client, true).await.0.map_err(ReadError::from);
    for object in objects {
        let own = attached.as_ref().map(|all| {
            attached_tags::table(all.get(&object.moref.id).into_iter().flat_map(|own| own.iter()))
        });
        let snapshot = Snapshot::from_iter([(ATTACHED_TAGS.family(), own.map_err(Clone::clone))]);
        inventory.learn(object, &snapshot, began, false);
        tokio::task::consume_budget().await;
    }
    Some(())
}
