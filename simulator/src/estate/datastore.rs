//! Datastores: one that the hosts of a datacenter share, and one local to each host.

use super::entity;
use crate::model::{Ref, Value, data};
use crate::world::World;

const SHARED: &str = "datastore1";
/// The root folder took the number 1, so no other object can be given this id.
const SHARED_ID: &str = "datastore-1";

pub fn add_shared(world: &mut World, datacenter: &Ref, hosts: &[Ref]) {
    let datastore = Ref::new("Datastore", SHARED_ID);
    add(world, &datastore, datacenter, SHARED, 8 << 40, world.is_vcenter());
    for host in hosts {
        mount(world, host, &datastore);
    }
}

/// Gives a host its own datastore, and the shared one if that is in its datacenter.
pub fn add_local(world: &mut World, host: &Ref) {
    let datacenter_of = |object| world.ancestors(object).find(|above| above.is_a("Datacenter")).cloned();
    let shared = Ref::new("Datastore", SHARED_ID);
    let Some(datacenter) = datacenter_of(host) else { return };
    if datacenter_of(&shared).as_ref() == Some(&datacenter) {
        mount(world, host, &shared);
    }
    let Some(folder) = world.link(&datacenter, "datastoreFolder").cloned() else { return };
    let datastore = world.allocate("Datastore", "datastore-");
    let mut name = format!("{}-local", world.get(host, "config.network.dnsConfig.hostName").text());
    if world.child_named(&folder, &name).is_some() {
        name = format!("{name} ({})", datastore.id.trim_start_matches("datastore-"));
    }
    add(world, &datastore, &datacenter, &name, 512 << 30, false);
    mount(world, host, &datastore);
}

fn mount(world: &mut World, host: &Ref, datastore: &Ref) {
    let others = world.get(host, "datastore").references().filter(|other| *other != datastore);
    let all = Value::list(others.chain([datastore]));
    world.set(host, "datastore", all);
}

/// Adds a VMFS datastore that is half full.
fn add(world: &mut World, datastore: &Ref, datacenter: &Ref, name: &str, capacity: i64, shared: bool) {
    const MAX_FILE: i64 = 64 << 40;
    let number = datastore.id.trim_start_matches("datastore-");
    let url = Value::from(format!("ds:///vmfs/volumes/65000000-00000000-0000-{number:0>12}/"));
    let summary = data!("DatastoreSummary" {
        datastore: datastore, name: name, url: &url, capacity: capacity, freeSpace: capacity / 2,
        accessible: true, multipleHostAccess: shared, type: "VMFS", maintenanceMode: "normal",
    });
    let info = data!("VmfsDatastoreInfo" {
        name: name, url: url, freeSpace: capacity / 2, maxFileSize: MAX_FILE, maxMemoryFileSize: MAX_FILE,
        maxPhysicalRDMFileSize: MAX_FILE, maxVirtualRDMFileSize: MAX_FILE,
    });
    let properties = entity("Datastore", world.link(datacenter, "datastoreFolder"), name);
    world.insert(datastore, properties.with("summary", summary).with("info", info));
    world.touch(datacenter);
}
