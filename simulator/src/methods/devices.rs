//! A virtual machine's devices, and the changes that need it to be off.

use crate::model::{Fault, Outcome, Value, data, schema};

/// Each type of device, the start of its label, and whether it can come and go while its machine runs.
const KINDS: [(&str, &str, bool); 11] = [
    ("VirtualDisk", "Hard disk", true),
    ("VirtualEthernetCard", "Network adapter", true),
    ("VirtualCdrom", "CD/DVD drive", true),
    ("VirtualUSBController", "USB controller", true),
    ("VirtualUSBXHCIController", "USB xHCI controller", true),
    ("VirtualUSB", "USB", true),
    ("VirtualFloppy", "Floppy drive", false),
    ("VirtualSerialPort", "Serial port", false),
    ("VirtualParallelPort", "Parallel port", false),
    ("VirtualPCIPassthrough", "PCI device", false),
    ("VirtualMachineVideoCard", "Video card", false),
];

fn kind(device: &Value) -> (&'static str, bool) {
    let ty = schema::named(device.type_name());
    KINDS.iter().find(|kind| ty.is_a(kind.0)).map_or(("Device", true), |kind| (kind.1, kind.2))
}

/// The devices that a machine has once `spec` is applied. A new one gets the next free key, and a label.
pub fn changed(present: &Value, spec: &Value, runs: bool) -> Outcome {
    spec.get("deviceChange").items().iter().try_fold(present.clone(), |all, change| {
        let mut device = change.get("device").clone();
        if !runs && device.get("connectable").is_set() {
            device = device.with("connectable.connected", false);
        }
        let key = change.get("device.key").text();
        match (change.get("operation").text(), all.find("key", key)) {
            ("add", None) => {
                let last = all.items().iter().filter_map(|other| other.get("key").number()).max();
                let name = kind(&device).0;
                let label =
                    format!("{name} {}", all.items().iter().filter(|it| kind(it).0 == name).count() + 1);
                let info = data!("Description" { label: label.as_str(), summary: label });
                Ok(all.upsert("key", device.with("key", last.unwrap_or(0) + 1).with("deviceInfo", info)))
            }
            ("edit", Some(old)) if old.type_name() == device.type_name() => {
                // An edit that leaves a field out keeps it, but a backing stands as a whole.
                let backing = device.get("backing").or(old.get("backing"));
                Ok(all.upsert("key", old.merged(&device).with("backing", backing)))
            }
            ("remove", Some(_)) => Ok(all.without("key", key)),
            _ => Err(Fault::invalid_argument("spec.deviceChange")),
        }
    })
}

/// Whether `spec` changes something of this `config` that a running machine cannot take.
pub fn needs_power_off(config: &Value, spec: &Value) -> bool {
    let switches = |old: &Value, new: &Value| new.is_set() && new.is_true() != old.is_true();
    let is_cold = |change: &Value| {
        let device = change.get("device");
        let old = config.get("hardware.device").find("key", device.get("key").text());
        match (change.get("operation").text(), old) {
            ("edit", Some(old)) => {
                let mode = device.get("backing.diskMode");
                switches(old.get("enable3DSupport"), device.get("enable3DSupport"))
                    || mode.is_set() && mode != old.get("backing.diskMode")
            }
            _ => !kind(old.unwrap_or(device)).1,
        }
    };
    const SECURE_BOOT: &str = "bootOptions.efiSecureBootEnabled";
    switches(config.get(SECURE_BOOT), spec.get(SECURE_BOOT))
        || spec.get("firmware").or(config.get("firmware")) != config.get("firmware")
        || spec.get("deviceChange").items().iter().any(is_cold)
}
