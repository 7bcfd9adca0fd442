//! A cluster's EVC mode. Every simulated CPU is an Intel Ice Lake.

use super::{Call, done};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

pub const HOST_MODE: &str = "intel-icelake";
const CURRENT: &str = "summary.currentEVCModeKey";
/// Oldest first.
const INTEL: [&str; 12] = [
    "merom",
    "penryn",
    "nehalem",
    "westmere",
    "sandybridge",
    "ivybridge",
    "haswell",
    "broadwell",
    "skylake",
    "cascadelake",
    "icelake",
    "sapphirerapids",
];
const AMD: [&str; 4] = ["zen", "zen2", "zen3", "zen4"];

pub fn modes() -> Value {
    let of = |vendor: &'static str, names: &'static [&'static str]| {
        names.iter().enumerate().map(move |(tier, name)| {
            let key = format!("{vendor}-{name}");
            data!("EVCMode" {
                label: key.as_str(), summary: key.as_str(), key: key, vendor: vendor, track: [vendor],
                vendorTier: tier,
            })
        })
    };
    Value::list(of("intel", &INTEL).chain(of("amd", &AMD)))
}

pub fn manager(world: &mut World, call: &Call) -> Outcome {
    let manager = Ref::new("ClusterEVCManager", format!("evc{}", call.this.id));
    if !world.contains(&manager) {
        world.insert(&manager, data!("ClusterEVCManager" { managedCluster: &call.this }));
    }
    Ok(manager.into())
}

/// The `evcState` of a cluster's manager.
pub fn state(world: &World, cluster: &Ref) -> Value {
    data!("ClusterEVCManagerEVCState" {
        supportedEVCMode: modes(), currentEVCModeKey: world.get(cluster, CURRENT),
    })
}

pub fn configure(world: &mut World, call: &Call) -> Outcome {
    let (all, key) = (modes(), call.arg("evcModeKey").text());
    let mode = all.find("key", key).ok_or_else(|| Fault::invalid_argument("evcModeKey"))?;
    let mut lacking = Vec::new();
    for host in world.hosts(&call.this) {
        let Some(best) = all.find("key", world.get(host, "summary.maxEVCModeKey").text()) else { continue };
        if best.get("vendor") != mode.get("vendor") {
            let detail = data!("EVCModeIllegalByVendor" {
                clusterCPUVendor: best.get("vendor"), modeCPUVendor: mode.get("vendor"),
            });
            return Err(Fault::new(detail, format!("The EVC mode {key} is for another vendor's CPUs.")));
        }
        if best.get("vendorTier").number() < mode.get("vendorTier").number() {
            lacking.push(host);
        }
    }
    if !lacking.is_empty() {
        let names = Value::list(lacking.iter().map(|host| world.get(host, "name")));
        let detail =
            data!("EVCModeUnsupportedByHosts" { evcMode: key, host: Value::list(lacking), hostName: names });
        return Err(Fault::new(detail, format!("The CPUs of some hosts do not support the EVC mode {key}.")));
    }
    set(world, call)
}

/// Stores the mode that the call names, or none.
pub fn set(world: &mut World, call: &Call) -> Outcome {
    let summary = world.read(&call.this, "summary")?.with("currentEVCModeKey", call.arg("evcModeKey"));
    world.set(&call.this, "summary", summary);
    for host in world.hosts(&call.this).cloned().collect::<Vec<_>>() {
        world.set(&host, CURRENT, call.arg("evcModeKey"));
    }
    call.arg("_this").references().for_each(|manager| world.touch(manager));
    done()
}
