//! A small Linux virtual machine.

use std::sync::LazyLock;

use super::{address, entity};
use crate::model::{Ref, Value, data};
use crate::world::World;

static TEMPLATE: LazyLock<Value> = LazyLock::new(|| {
    let disk = data!("VirtualDisk" {
        key: 2000,
        backing: data!("VirtualDiskFlatVer2BackingInfo" {
            fileName: "[datastore1] disk.vmdk", diskMode: "persistent",
        }),
        capacityInKB: 16_i64 << 20,
    });
    let extra = [("svga.present", "TRUE"), ("tools.guest.desktop.autolock", "FALSE")];
    let config = data!("VirtualMachineConfigInfo" {
        changeVersion: "2024-01-01T00:00:00.000000Z",
        modified: "1970-01-01T00:00:00Z",
        guestFullName: "Ubuntu Linux (64-bit)",
        version: "vmx-19",
        template: false,
        guestId: "ubuntu64Guest",
        alternateGuestName: "",
        files: data!("VirtualMachineFileInfo" { vmPathName: "[datastore1] vm.vmx" }),
        flags: data!("VirtualMachineFlagInfo" { enableLogging: true }),
        defaultPowerOps: data!("VirtualMachineDefaultPowerOpInfo" {}),
        hardware: data!("VirtualHardware" { numCPU: 2, numCoresPerSocket: 1, memoryMB: 4096, device: [disk] }),
        extraConfig: extra.map(|(key, value)| data!("OptionValue" { key: key, value: value }).prerendered()),
        migrateEncryption: "opportunistic",
        ftEncryptionMode: "ftEncryptionOpportunistic",
    });
    let runtime = data!("VirtualMachineRuntimeInfo" {
        connectionState: "connected", powerState: "poweredOff", faultToleranceState: "notConfigured",
        toolsInstallerMounted: false, numMksConnections: 0, recordReplayState: "inactive",
        onlineStandby: false, consolidationNeeded: false,
    });
    entity("VirtualMachine", None, "")
        .with("config", config)
        .with("runtime", runtime)
        .with("guest.guestState", "notRunning")
});

/// Adds a machine that is powered off.
pub fn add(world: &mut World, folder: &Ref, host: &Ref, name: &str) -> Ref {
    let vm = world.allocate("VirtualMachine", if world.is_vcenter() { "vm-" } else { "" });
    let number = number(&vm);
    let config = TEMPLATE
        .get("config")
        .with("name", name)
        .with("uuid", format!("42000000-0000-4000-8000-{number:012x}"))
        .with("instanceUuid", format!("50000000-0000-4000-8000-{number:012x}"));
    let properties = TEMPLATE
        .with("parent", folder)
        .with("name", config.get("name"))
        .with("resourcePool", pool_of(world, host))
        .with("runtime.host", host)
        .with("config", config);
    world.insert(&vm, properties);
    vm
}

/// The root resource pool that a host's machines run in.
pub fn pool_of(world: &World, host: &Ref) -> Option<Ref> {
    world.link(world.link(host, "parent")?, "resourcePool").cloned()
}

/// Sets the power state. Only a running guest reports an address.
pub fn set_power(world: &mut World, vm: &Ref, state: &str) {
    let guest = match state {
        "poweredOn" => data!("GuestInfo" { ipAddress: address(number(vm)), guestState: "running" }),
        _ => TEMPLATE.get("guest").clone(),
    };
    world.set(vm, "runtime.powerState", state);
    world.set(vm, "guest", guest);
}

fn number(vm: &Ref) -> usize {
    vm.id.trim_start_matches("vm-").parse().unwrap_or_default()
}
