//! The limit on how many hosts of a cluster are in maintenance mode.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Change, Error};
use crate::input;
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::resources::maintenance::enters;
use crate::settings::{Refusal, Setting};
use crate::vsphere::{self, Client, Element, MoRef, Selection, decode_name};

/// The hosts that we are putting into maintenance mode, whose tasks vCenter may not list yet.
#[derive(Default)]
pub(super) struct Entering(Mutex<Vec<Arc<Object>>>);

pub(super) struct Claim<'a>(&'a Entering, i64);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.0.lock().retain(|host| host.serial != self.1);
    }
}

impl Entering {
    pub async fn check(&self, inventory: &Inventory, host: &Object, changes: &[Change]) -> Result<(), Error> {
        let Some(change) = changes.iter().find(|change| enters(change)) else { return Ok(()) };
        let ours = peers(&self.0.lock(), host);
        check_limit(inventory, host, change, ours).await
    }

    /// As [`Entering::check`], and the host counts against the limit from now until the claim is dropped.
    pub async fn claim(
        &self,
        inventory: &Inventory,
        host: &Arc<Object>,
        changes: &[Change],
    ) -> Result<Option<Claim<'_>>, Error> {
        let Some(change) = changes.iter().find(|change| enters(change)) else { return Ok(None) };
        let earlier = {
            let mut entering = self.0.lock();
            let earlier = peers(&entering, host);
            entering.push(host.clone());
            earlier
        };
        let claim = Claim(self, host.serial);
        check_limit(inventory, host, change, earlier).await.map(|()| Some(claim))
    }
}

fn peers(entering: &[Arc<Object>], host: &Object) -> BTreeSet<String> {
    let same_cluster = |other: &&Arc<Object>| {
        other.vcenter.name == host.vcenter.name && other.profile().cluster == host.profile().cluster
    };
    entering.iter().filter(same_cluster).map(|other| other.profile().name.clone()).collect()
}

async fn check_limit(
    inventory: &Inventory,
    host: &Object,
    change: &Change,
    mut busy: BTreeSet<String>,
) -> Result<(), Error> {
    let Some(cluster) = host.profile().cluster.clone() else { return Ok(()) };
    let client = host.handle().map_err(Error::Unreachable)?.client;
    busy.extend(in_or_entering(client, &MoRef::new(Kind::Cluster.class(), &cluster.moid)).await?);
    let limit = match change.asked("max_in_maintenance") {
        Some(Setting::Int(limit)) => *limit as usize,
        _ => inventory.config.max_in_maintenance,
    };
    if busy.len() >= limit {
        let (name, busy) = (cluster.name.clone(), input::join(busy));
        return Err(Error::Refused(Refusal::new(format!(
            "max_in_maintenance is {limit}, and in cluster {name} these are in maintenance mode or entering it: {busy}. \
             Take one out first, or raise the limit"
        ))));
    }
    Ok(())
}

/// Whoever put them there. Tasks are read first, so that one which ends meanwhile shows in its host.
async fn in_or_entering(client: &Client, cluster: &MoRef) -> Result<Vec<String>, vsphere::Error> {
    let read = async |class, objects: &[MoRef], paths: &[&str]| {
        let selection = objects.iter().fold(Selection::default().properties(class, paths), Selection::object);
        if objects.is_empty() { Ok(Vec::new()) } else { client.retrieve(&selection).await }
    };
    let references = |list: Option<&Element>| {
        Vec::from_iter(list.iter().flat_map(|list| &list.children).filter_map(Element::reference))
    };
    let hosts = references(Some(&client.property(cluster, "host").await?));
    let mut tasks = Vec::new();
    for host in read(Kind::Esxi.class(), &hosts, &["recentTask"]).await? {
        tasks.extend(references(host.get("recentTask")?));
    }
    let mut entering = Vec::new();
    for task in read("Task", &tasks, &["info"]).await? {
        let text = |path| task.values.get("info").and_then(|info| info.text_at(path)).unwrap_or_default();
        task.get("info")?;
        if matches!(text("state"), "queued" | "running")
            && text("descriptionId").to_lowercase().contains("entermaintenancemode")
        {
            entering.push(text("entity").to_owned());
        }
    }
    let mut names = Vec::new();
    for host in read(Kind::Esxi.class(), &hosts, &["name", "runtime.inMaintenanceMode"]).await? {
        if host.get("runtime.inMaintenanceMode")?.and_then(Element::flag) == Some(true)
            || entering.contains(&host.object.id)
        {
            names.push(host.get("name")?.map_or(host.object.id.clone(), |name| decode_name(&name.text)));
        }
    }
    Ok(names)
}
