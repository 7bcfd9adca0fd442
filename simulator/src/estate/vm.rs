//! A small Linux virtual machine.

use std::sync::LazyLock;

use super::{address, entity, network};
use crate::model::{Ref, Value, data};
use crate::world::World;

const DEVICES: &str = "config.hardware.device";
const GROUPS: &str = "config.network.portgroup";

static TEMPLATE: LazyLock<Value> = LazyLock::new(|| {
    let label = |text: &str| data!("Description" { label: text, summary: text });
    let video = data!("VirtualMachineVideoCard" {
        key: 500, deviceInfo: label("Video card "), enable3DSupport: false,
    });
    let disk = data!("VirtualDisk" {
        key: 2000,
        deviceInfo: label("Hard disk 1"),
        backing: data!("VirtualDiskFlatVer2BackingInfo" {
            fileName: "[datastore1] disk.vmdk", diskMode: "persistent",
        }),
        capacityInKB: 16_i64 << 20,
    });
    let adapter = data!("VirtualVmxnet3" {
        key: 4000,
        deviceInfo: label("Network adapter 1"),
        backing: data!("VirtualEthernetCardNetworkBackingInfo" { deviceName: network::GUEST_NETWORK }),
        addressType: "assigned",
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
        hardware: data!("VirtualHardware" {
            numCPU: 2, numCoresPerSocket: 1, memoryMB: 4096, device: [video, disk, adapter],
        }),
        extraConfig: extra.map(|(key, value)| data!("OptionValue" { key: key, value: value }).prerendered()),
        firmware: "efi",
        bootOptions: data!("VirtualMachineBootOptions" { bootDelay: 0, efiSecureBootEnabled: false }),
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
    let devices = TEMPLATE.get(DEVICES).items().iter().map(|device| with_mac(&vm, device));
    let config = TEMPLATE
        .get("config")
        .with("hardware.device", Value::list(devices))
        .with("name", name)
        .with("uuid", format!("42000000-0000-4000-8000-{number:012x}"))
        .with("instanceUuid", format!("50000000-0000-4000-8000-{number:012x}"));
    let properties = TEMPLATE
        .with("parent", folder)
        .with("name", config.get("name"))
        .with("resourcePool", pool_of(world, host))
        .with("runtime.host", host)
        .with("datastore", Value::list(world.get(host, "datastore").references().next()))
        .with("config", config);
    world.insert(&vm, properties);
    vm
}

/// The root resource pool that a host's machines run in.
pub fn pool_of(world: &World, host: &Ref) -> Option<Ref> {
    world.link(world.link(host, "parent")?, "resourcePool").cloned()
}

/// Moves a machine to a pool. In a vApp it has no `parent`, and when it leaves one it takes the vApp's folder.
pub fn set_pool(world: &mut World, vm: &Ref, pool: &Ref) {
    let app = pool.is_a("VirtualApp").then_some(pool);
    let apps = world
        .link(vm, "parentVApp")
        .into_iter()
        .flat_map(|old| [old].into_iter().chain(world.ancestors(old)));
    let folder = world
        .link(vm, "parent")
        .into_iter()
        .chain(apps.filter_map(|it| world.link(it, "parentFolder")))
        .next();
    let properties = world
        .properties(vm)
        .with("resourcePool", pool)
        .with("parentVApp", app)
        .with("parent", folder.filter(|_| app.is_none()));
    world.insert(vm, properties);
}

/// Sets the power state. Only a running guest reports an address.
pub fn set_power(world: &mut World, vm: &Ref, state: &str) {
    let guest = match state {
        "poweredOn" => data!("GuestInfo" { ipAddress: address(number(vm)), guestState: "running" }),
        _ => TEMPLATE.get("guest").clone(),
    };
    replug(world, vm, "runtime.powerState", state.into());
    world.set(vm, "guest", guest);
    let devices =
        world.get(vm, DEVICES).items().iter().map(|device| match device.get("connectable.startConnected") {
            at_start if at_start.is_set() => {
                device.with("connectable.connected", at_start.is_true() && state == "poweredOn")
            }
            _ => device.clone(),
        });
    if world.get(vm, DEVICES).is_set() {
        world.set(vm, DEVICES, Value::list(devices));
    }
}

pub fn set_host(world: &mut World, vm: &Ref, host: &Ref) {
    replug(world, vm, "runtime.host", host.into());
}

pub fn set_devices(world: &mut World, vm: &Ref, devices: &Value) {
    // A distributed port group lists its machines.
    for device in world.get(vm, DEVICES).clone().items().iter().chain(devices.items()) {
        let group = device.get("backing.port.portgroupKey");
        if group.is_set() {
            world.touch(&Ref::new("DistributedVirtualPortgroup", group.text()));
        }
    }
    replug(world, vm, DEVICES, Value::list(devices.items().iter().map(|device| with_mac(vm, device))));
}

/// Gives a network adapter an address, if it has none.
fn with_mac(vm: &Ref, device: &Value) -> Value {
    let is_adapter = crate::model::schema::named(device.type_name()).is_a("VirtualEthernetCard");
    if !is_adapter || device.get("macAddress").is_set() {
        return device.clone();
    }
    let index = device.get("key").number().unwrap_or_default().rem_euclid(100) as usize;
    device.with("macAddress", network::mac(128 + index, number(vm)))
}

/// Sets a property that decides which ports of its host's port groups a machine holds.
fn replug(world: &mut World, vm: &Ref, path: &str, value: Value) {
    set_ports(world, vm, false);
    world.set(vm, path, value);
    set_ports(world, vm, true);
}

fn set_ports(world: &mut World, vm: &Ref, plugged: bool) {
    let runs = world.get(vm, "runtime.powerState").text() == "poweredOn";
    let Some(host) = world.link(vm, "runtime.host").filter(|_| runs).cloned() else { return };
    let devices = world.get(vm, DEVICES).clone();
    for adapter in devices.items().iter().filter(|device| device.get("macAddress").is_set()) {
        let mac = adapter.get("macAddress");
        let is_own = |port: &Value| port.get("mac").items().contains(mac);
        let groups = world.get(&host, GROUPS);
        let group = match plugged {
            true => groups.find("spec.name", adapter.get("backing.deviceName").text()),
            false => groups.items().iter().find(|group| group.get("port").items().iter().any(is_own)),
        };
        let Some(group) = group else { continue };
        let key = format!("key-vim.host.PortGroup.Port-{}{}", number(vm), adapter.get("key").text());
        let own =
            plugged.then(|| data!("HostPortGroupPort" { key: key, mac: [mac], type: "virtualMachine" }));
        let ports = group.get("port").items().iter().filter(|port| !is_own(port)).cloned().chain(own);
        let groups = groups.upsert("key", group.with("port", Value::list(ports)));
        world.set(&host, GROUPS, groups);
    }
}

fn number(vm: &Ref) -> usize {
    vm.id.trim_start_matches("vm-").parse().unwrap_or_default()
}
