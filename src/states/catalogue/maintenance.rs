//! A host's maintenance mode, and the limit on how many of a cluster are in it.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::Definition;
use crate::input::{self, Fields};
use crate::inventory::Object;
use crate::kind::Kind;
use crate::settings::{Family, Setting};
use crate::states::{Access, Difference, Finding, Result, Runtime, Seen, State, Want};
use crate::vsphere::{Element, MoRef, Selection, decode_name};

pub const MAINTENANCE_MODE: Definition = Definition {
    names: &["vmware_esxi.maintenance_mode"],
    kind: Some(Kind::Esxi),
    arguments: &["enter_maintenance_mode", "timeout", "evacuate_powered_off_vms", "max_in_maintenance"],
    inherited: &["maintenance_spec", "host"],
    doc: "The host is in maintenance mode or not. `timeout` is in seconds (0: none). Entering fails while \
          `max_in_maintenance` hosts of the cluster are in it (the engine's option, 1). If `name` is another host, nothing is done.",
    parse: |name, fields| {
        let enter = fields.need("enter_maintenance_mode", input::flag)?;
        Ok(Box::new(Maintenance { name: Some(name.into()), ..Maintenance::new(enter, fields)? }))
    },
};

/// Upstream, `name` is the host that the state is for. An SLS written so must not reach every host.
pub(super) fn meant_for_another(seen: &Seen, name: &str) -> Option<Finding> {
    let name = name.trim().to_lowercase();
    let answers_to = |host: &Object| {
        let own = host.profile().name.to_lowercase();
        own == name
            || host.id() == name
            || (own.split('.').next() == Some(&name) && name.parse::<u8>().is_err())
    };
    // A host that is excluded, renamed or in another vCenter is still not this one.
    let domain = |name: &str| name.split_once('.').map(|(_, domain)| domain.to_lowercase());
    let is_address = name.parse::<std::net::IpAddr>().is_ok()
        || (name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
            && (name.matches('.').count() > 1
                || domain(&name).is_some_and(|own| Some(own) == domain(&seen.object.profile().name))));
    let is_another = !answers_to(seen.object) && (is_address || seen.inventory.any_host(answers_to));
    let reason = || {
        format!(
            "Nothing was done: `name` is the host {name}, not this one. For every host, use a name that is no host's"
        )
    };
    is_another.then(|| Finding { skipped: Some(reason()), ..Finding::default() })
}

pub struct Maintenance {
    name: Option<String>,
    enter: bool,
    timeout: i64,
    evacuate: Option<bool>,
    limit: Option<usize>,
}

impl Maintenance {
    pub fn new(enter: bool, fields: &Fields) -> Result<Self> {
        fields.only("maintenance_spec", Value::Null)?;
        Ok(Self {
            name: None,
            enter,
            timeout: fields
                .get("timeout", |value| input::integer_in(value, 0..=i32::MAX.into()))?
                .unwrap_or(0),
            evacuate: fields.get("evacuate_powered_off_vms", input::flag)?,
            limit: fields
                .get("max_in_maintenance", |value| input::integer_in(value, 1..=1000))?
                .map(|limit| limit as usize),
        })
    }

    /// Counts the hosts that vCenter says are in maintenance mode, ours or not, and those on their way in.
    async fn check_limit(&self, access: &Access<'_>, mut busy: BTreeSet<String>) -> Result<()> {
        let Some(cluster) = access.seen.object.profile().cluster.clone().filter(|_| self.enter) else {
            return Ok(());
        };
        let client = access.handle.client;
        let hosts = client.property(&MoRef::new(Kind::Cluster.class(), &cluster.moid), "host").await?;
        let selection =
            Selection::default().properties(Kind::Esxi.class(), ["name", "runtime.inMaintenanceMode"]);
        let selection = hosts
            .children
            .iter()
            .filter_map(Element::reference)
            .fold(selection, |all, host| all.object(&host));
        for host in client.retrieve(&selection).await? {
            if host.get("runtime.inMaintenanceMode")?.and_then(Element::flag) == Some(true) {
                busy.extend(host.get("name")?.map(|name| decode_name(&name.text)));
            }
        }
        let limit = self.limit.unwrap_or(access.seen.inventory.config.max_in_maintenance);
        if busy.len() >= limit {
            return Err(format!(
                "max_in_maintenance is {limit}, and in cluster {} these are in maintenance mode or entering it: {}. \
                 Take one out first, or raise the limit",
                cluster.name,
                input::join(busy),
            )
            .into());
        }
        Ok(())
    }
}

/// The hosts that we are putting into maintenance mode.
#[derive(Default)]
pub struct Entering(Mutex<Vec<Arc<Object>>>);

struct Claim(Arc<Runtime>, i64);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.entering.0.lock().retain(|host| host.serial != self.1);
    }
}

fn peers(entering: &[Arc<Object>], host: &Object) -> BTreeSet<String> {
    let same_cluster = |other: &&Arc<Object>| {
        other.vcenter.name == host.vcenter.name && other.profile().cluster == host.profile().cluster
    };
    entering.iter().filter(same_cluster).map(|other| other.profile().name.clone()).collect()
}

#[async_trait]
impl State for Maintenance {
    fn reads(&self) -> Vec<Family> {
        vec![Family::Maintenance]
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let want = Want::exactly(Family::Maintenance, "enabled", Some(Setting::Bool(self.enter)));
        let wants = Vec::from_iter(want.map(|want| want.called("maintenance_mode").alone()));
        self.name
            .as_deref()
            .and_then(|name| meant_for_another(seen, name))
            .map_or_else(|| wants.compare(seen), Ok)
    }

    async fn check(&self, access: &Access, _: &mut [Difference]) -> Result<()> {
        let entering = peers(&access.runtime.entering.0.lock(), access.seen.object);
        self.check_limit(access, entering).await
    }

    async fn apply(&self, access: &Access, _: &[Difference]) -> Result<()> {
        let (host, timeout) = (access.seen.object, Element::leaf("timeout", self.timeout));
        if !self.enter {
            return Ok(access
                .handle
                .client
                .task(&Element::call("ExitMaintenanceMode_Task", &host.moref, [timeout]))
                .await?);
        }
        let earlier = {
            let mut entering = access.runtime.entering.0.lock();
            let earlier = peers(&entering, host);
            entering.extend(access.seen.inventory.find_moid(&host.vcenter, &host.moref.id));
            earlier
        };
        let claim = Claim(access.runtime.clone(), host.serial);
        self.check_limit(access, earlier).await?;
        let evacuate = self.evacuate.map(|evacuate| Element::leaf("evacuatePoweredOffVms", evacuate));
        let request =
            Element::call("EnterMaintenanceMode_Task", &host.moref, [timeout].into_iter().chain(evacuate));
        let client = host.vcenter.client.clone()?;
        // vCenter carries on if the job is killed, so the claim must outlive the job.
        let task = tokio::spawn(async move {
            let _claim = claim;
            client.task(&request).await
        });
        Ok(task.await.map_err(|error| error.to_string())??)
    }
}
