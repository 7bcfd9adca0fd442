//! NFS datastores and path selection.

use super::{Call, done, inventory, item, one_of, put_item};
use crate::estate::datastore::{self, VOLUMES};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const UNITS: &str = "config.storageDevice.multipathInfo.lun";
const HPP: &str = "HostMultipathInfoHppLogicalUnitPolicy";
const POLICIES: [&str; 3] = ["VMW_PSP_RR", "VMW_PSP_MRU", "VMW_PSP_FIXED"];

/// An export that another host of the datacenter has mounted keeps the name that it has there.
pub fn mount_nfs(world: &mut World, call: &Call) -> Outcome {
    let (host, spec) = (&call.this, call.arg("spec"));
    one_of(call, "spec.accessMode", &["readOnly", "readWrite"])?;
    one_of(call, "spec.type", &["NFS", "NFS41"])?;
    let ty = spec.get("type").or(&"NFS".into()).clone();
    let servers = match ty.text() {
        "NFS41" => spec.get("remoteHostNames").clone(),
        _ => [spec.get("remoteHost")].into(),
    };
    let server = servers.texts().next().filter(|server| !server.is_empty());
    let server = server.ok_or_else(|| Fault::invalid_argument("spec.remoteHostNames"))?;
    let (path, name) = (spec.get("remotePath"), inventory::stored_name(spec.get("localPath").text())?);
    if path.text().is_empty() {
        return Err(Fault::invalid_argument("spec.remotePath"));
    }
    if server.starts_with("unreachable") {
        return Err(Fault::platform(format!(
            "NFS mount {server}:{} failed: Unable to connect to NFS server.",
            path.text()
        )));
    }
    let is_same =
        |volume: &Value| volume.get("remoteHost").text() == server && volume.get("remotePath") == path;
    if world.get(host, VOLUMES).items().iter().any(|mount| is_same(mount.get("volume"))) {
        return Err(Fault::already_exists(&format!("{server}:{}", path.text())));
    }
    if let Some(other) =
        world.get(host, "datastore").references().find(|it| world.get(it, "name").text() == name)
    {
        return Err(inventory::duplicate(&name, other));
    }
    let datacenter =
        world.ancestors(host).find(|it| it.is_a("Datacenter")).cloned().ok_or_else(Fault::not_supported)?;
    let known = world.read(&datacenter, "datastore")?;
    let known = known.references().find(|it| is_same(world.get(it, "info.nas"))).cloned();
    let volume = data!("HostNasVolume" {
        type: ty, remoteHost: server, remotePath: path, remoteHostNames: &servers,
        securityType: spec.get("securityType").or(&"AUTH_SYS".into()), protocolEndpoint: false,
    });
    let mounted = known.unwrap_or_else(|| datastore::add_nfs(world, &datacenter, &name, &volume));
    let volume = volume
        .with("name", world.get(&mounted, "name"))
        .with("capacity", world.get(&mounted, "summary.capacity"));
    datastore::mount(world, host, &mounted, &volume, spec.get("accessMode").text());
    Ok(mounted.into())
}

/// Unmounts an NFS datastore from this host. Any other is deleted, and so leaves every host.
pub fn remove_datastore(world: &mut World, call: &Call) -> Outcome {
    let target = call.object(world, "datastore", "Datastore")?;
    let name = world.get(&target, "name").text();
    if !world.get(&call.this, "datastore").references().any(|it| *it == target) {
        return Err(Fault::not_found(name));
    }
    let is_nfs = world.get(&target, "info.nas").is_set();
    let hosts: Vec<Ref> =
        world.users(&target, "HostSystem").filter(|it| !is_nfs || **it == call.this).cloned().collect();
    let is_affected = |vm: &Ref| world.link(vm, "runtime.host").is_some_and(|host| hosts.contains(host));
    if world.users(&target, "VirtualMachine").any(is_affected) {
        return Err(Fault::in_use(name));
    }
    hosts.iter().for_each(|host| datastore::unmount(world, host, &target));
    datastore::remove_if_unused(world, &target);
    done()
}

pub fn path_policies(_: &mut World, _: &Call) -> Outcome {
    Ok(Value::list(POLICIES.map(|key| {
        data!("HostPathSelectionPolicyOption" {
            policy: data!("ElementDescription" { label: key, summary: key, key: key }),
        })
    })))
}

pub fn set_hpp_policy(world: &mut World, call: &Call) -> Outcome {
    let unit = item(world, &call.this, UNITS, "id", call.arg("lunId").text())?;
    one_of(call, "policy.policy", &["FIXED", "LB-RR", "LB-IOPS", "LB-BYTES", "LB-Latency"])?;
    if unit.get("policy").type_name() != HPP {
        return Err(Fault::platform("The device does not belong to the high-performance plug-in."));
    }
    put_item(world, &call.this, UNITS, "id", unit.with("policy", call.arg("policy")))
}

/// `lunId` is the unit's `id`, not the name of its device.
pub fn set_path_policy(world: &mut World, call: &Call) -> Outcome {
    let unit = item(world, &call.this, UNITS, "id", call.arg("lunId").text())?;
    one_of(call, "policy.policy", &POLICIES)?;
    if unit.get("policy").type_name() == HPP {
        return Err(Fault::platform("The device belongs to the high-performance plug-in."));
    }
    let (name, preferred) = (call.arg("policy.policy"), call.arg("policy.prefer").text());
    let policy = if name.text() == "VMW_PSP_FIXED" {
        let mut paths = unit.get("path").items().iter().map(|path| path.get("name"));
        let path = paths.find(|path| preferred.is_empty() || path.text() == preferred);
        let path = path.ok_or_else(|| Fault::invalid_argument("policy.prefer"))?;
        data!("HostMultipathInfoFixedLogicalUnitPolicy" { policy: name, prefer: path })
    } else {
        data!("HostMultipathInfoLogicalUnitPolicy" { policy: name })
    };
    put_item(world, &call.this, UNITS, "id", unit.with("policy", policy))
}
