//! Puts an object's grains together from its providers, in their fixed order.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Profile;
use crate::kind::Kind;

/// Names that only vSphere may give, on every kind, whether or not it has a value for this object.
pub const CORE: &[&str] = &["id", "os", "os_family", "vsphere"];
const CORE_OF_PRODUCT: &[&str] = &["osfullname", "osrelease", "osrelease_info", "osmajorrelease", "osbuild"];
const CORE_OF_HOST: &[&str] = &[
    "kernel",
    "manufacturer",
    "productname",
    "serialnumber",
    "biosversion",
    "biosreleasedate",
    "cpu_model",
    "num_cpu_sockets",
    "num_cpu_cores",
    "num_cpus",
    "mem_total",
    "host",
    "domain",
    "fqdn",
    "ipv4",
    "ip4_interfaces",
    "hwaddr_interfaces",
    "timezone",
];

/// Grains in an eighth of the room of their tree.
#[derive(Default)]
pub struct PackedGrains(Box<[u8]>);

impl PackedGrains {
    pub fn new(grains: &impl serde::Serialize) -> Self {
        Self(rmp_serde::to_vec(grains).expect("grains are plain data").into())
    }

    pub fn unpack(&self) -> Arc<Value> {
        rmp_serde::from_slice(&self.0).unwrap_or_default()
    }
}

pub fn is_core(kind: Kind, name: &str) -> bool {
    CORE.contains(&name)
        || (matches!(kind, Kind::Esxi | Kind::VCenter) && CORE_OF_PRODUCT.contains(&name))
        || (kind == Kind::Esxi && CORE_OF_HOST.contains(&name))
}

pub fn from_vsphere(id: &str, vcenter: &str, profile: &Profile) -> Map<String, Value> {
    let tags = || profile.tags.iter().flatten();
    let mut by_category = Map::new();
    for tag in tags() {
        let names = by_category.entry(&tag.category).or_insert_with(|| json!([]));
        names.as_array_mut().expect("it was made a list").push(tag.name.as_str().into());
    }
    let runtime = &profile.runtime;
    let mut vsphere = json!({
        "kind": profile.kind, "name": profile.name, "moid": profile.moid, "vcenter": vcenter,
        "datacenter": profile.level_name(Kind::Datacenter), "cluster": profile.level_name(Kind::Cluster),
        "host": profile.level_name(Kind::Esxi), "folder": profile.folder,
        "tags": tags().map(|tag| &tag.name).collect::<BTreeSet<_>>(), "tags_by_category": by_category,
        "attributes": profile.attributes, "connection_state": runtime.connection_state,
        "maintenance_mode": runtime.maintenance_mode, "power_state": runtime.power_state,
        "template": runtime.template, "system_vm": runtime.system_vm,
    });
    vsphere.as_object_mut().expect("it is a map").retain(|_, value| !value.is_null());
    let os = if profile.kind == Kind::Esxi { "ESXi" } else { "vSphere" };
    let core =
        CORE.iter().map(|name| name.to_string()).zip([id.into(), os.into(), "vSphere".into(), vsphere]);
    core.chain(profile.facts.clone()).collect()
}

/// Lays a later provider's grains over `grains`, and returns the core names that it tried to set.
pub fn add<'a>(
    grains: &mut Map<String, Value>,
    kind: Kind,
    provided: &'a Map<String, Value>,
) -> Vec<&'a str> {
    let (clashes, own): (Vec<_>, Vec<_>) = provided.iter().partition(|(name, _)| is_core(kind, name));
    grains.extend(own.into_iter().map(|(name, value)| (name.clone(), value.clone())));
    clashes.into_iter().map(|(name, _)| name.as_str()).collect()
}
