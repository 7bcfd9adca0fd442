//! Datastores: one that the hosts of a datacenter share, and one local to each host.

use super::{entity, storage};
use crate::model::{Ref, Value, data};
use crate::world::World;

pub const VOLUMES: &str = "config.fileSystemVolume.mountInfo";
const SHARED: &str = "datastore1";
/// The root folder took the number 1, so no other object can be given this id.
const SHARED_ID: &str = "datastore-1";

pub fn add_shared(world: &mut World, datacenter: &Ref, hosts: &[Ref]) {
    let datastore = Ref::new("Datastore", SHARED_ID);
    add(world, &datastore, datacenter, SHARED, 8 << 40, world.is_vcenter());
    for host in hosts {
        mount_vmfs(world, host, &datastore);
    }
}

/// Gives a host its own datastore, and the shared one if that is in its datacenter.
pub fn add_local(world: &mut World, host: &Ref) {
    let datacenter_of = |object| world.ancestors(object).find(|above| above.is_a("Datacenter")).cloned();
    let shared = Ref::new("Datastore", SHARED_ID);
    let Some(datacenter) = datacenter_of(host) else { return };
    if datacenter_of(&shared).as_ref() == Some(&datacenter) {
        mount_vmfs(world, host, &shared);
    }
    let Some(folder) = world.link(&datacenter, "datastoreFolder").cloned() else { return };
    let datastore = world.allocate("Datastore", "datastore-");
    let mut name = format!("{}-local", world.get(host, "config.network.dnsConfig.hostName").text());
    if world.child_named(&folder, &name).is_some() {
        name = format!("{name} ({})", datastore.id.trim_start_matches("datastore-"));
    }
    add(world, &datastore, &datacenter, &name, 512 << 30, false);
    mount_vmfs(world, host, &datastore);
}

/// Adds the datastore of an NFS export. A name that is taken gets a number.
pub fn add_nfs(world: &mut World, datacenter: &Ref, name: &str, volume: &Value) -> Ref {
    const CAPACITY: i64 = 4 << 40;
    let datastore = world.allocate("Datastore", "datastore-");
    let is_free = |name: &String| {
        world.link(datacenter, "datastoreFolder").is_none_or(|it| world.child_named(it, name).is_none())
    };
    let name = [name.to_owned()]
        .into_iter()
        .chain((1..).map(|number| format!("{name} ({number})")))
        .find(is_free)
        .unwrap_or_default();
    add(world, &datastore, datacenter, &name, CAPACITY, true);
    let info = data!("NasDatastoreInfo" { nas: volume.with("name", name).with("capacity", CAPACITY) });
    let common =
        world.get(&datastore, "info").fields().iter().filter(|(field, _)| !field.name.contains("RDM"));
    let info = common.fold(info, |info, (field, value)| info.with(field.name, value));
    world.set(&datastore, "info", info);
    world.set(&datastore, "summary.type", volume.get("type"));
    datastore
}

fn mount_path<'a>(world: &'a World, datastore: &Ref) -> &'a str {
    world.get(datastore, "summary.url").text().trim_start_matches("ds://").trim_end_matches('/')
}

fn mount_vmfs(world: &mut World, host: &Ref, datastore: &Ref) {
    let is_local = *datastore.id != *SHARED_ID;
    let disk = if is_local { storage::LOCAL_DISK } else { storage::SHARED_DISK };
    let volume = data!("HostVmfsVolume" {
        type: "VMFS", name: world.get(datastore, "name"), capacity: world.get(datastore, "summary.capacity"),
        blockSizeMb: 1, maxBlocks: 63_963_136, majorVersion: 6, version: "6.82",
        uuid: mount_path(world, datastore).rsplit('/').next(),
        extent: [data!("HostScsiDiskPartition" { diskName: disk, partition: 1 })], vmfsUpgradable: false,
        local: is_local,
    });
    mount(world, host, datastore, &volume, "readWrite");
}

pub fn mount(world: &mut World, host: &Ref, datastore: &Ref, volume: &Value, mode: &str) {
    let info = data!("HostMountInfo" {
        path: mount_path(world, datastore), accessMode: mode, mounted: true, accessible: true,
    });
    let mounted = data!("HostFileSystemMountInfo" { mountInfo: info, volume: volume });
    world.set(host, VOLUMES, world.get(host, VOLUMES).upsert("mountInfo.path", mounted));
    let others = world.get(host, "datastore").references().filter(|other| *other != datastore);
    world.set(host, "datastore", Value::list(others.chain([datastore])));
}

pub fn unmount(world: &mut World, host: &Ref, datastore: &Ref) {
    world.set(
        host,
        VOLUMES,
        world.get(host, VOLUMES).without("mountInfo.path", mount_path(world, datastore)),
    );
    world.set(
        host,
        "datastore",
        Value::list(world.get(host, "datastore").references().filter(|other| *other != datastore)),
    );
}

/// vCenter forgets a datastore that no host has mounted.
pub fn remove_if_unused(world: &mut World, datastore: &Ref) {
    if world.users(datastore, "HostSystem").next().is_none() {
        let above: Vec<_> = world.ancestors(datastore).cloned().collect();
        above.iter().for_each(|holder| world.touch(holder));
        world.remove(datastore);
    }
}

/// Sets a part of what each host that has mounted a datastore says of it.
pub fn set_in_mounts(world: &mut World, datastore: &Ref, path: &str, value: &Value) {
    for host in world.users(datastore, "HostSystem").cloned().collect::<Vec<_>>() {
        let all = world.get(&host, VOLUMES);
        if let Some(own) = all.find("mountInfo.path", mount_path(world, datastore)) {
            world.set(&host, VOLUMES, all.upsert("mountInfo.path", own.with(path, value)));
        }
    }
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
