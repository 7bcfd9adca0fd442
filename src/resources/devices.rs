//! The drives and ports of a VM that can be connected, each named for its type and vSphere's key: `cdrom-3000`.

use super::extra_config::refuse_template;
use crate::settings::prelude::*;

pub static REMOVABLE_DEVICES: Resource = Resource {
    name: "devices",
    kinds: &[Kind::Vm],
    manager: Manager::Object,
    source: Source::Properties(&[DEVICES]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[Field::new(FLAGS[0].0, Type::Flag, "it is connected"), Field::new(FLAGS[1].0, Type::Flag, "it connects at power-on")],
    own: &["*"],
    privileges: &["VirtualMachine.Config.EditDevice", "VirtualMachine.Interact.DeviceConnection"],
    tasks: &["reconfigure", "power"],
    read,
    context: &[Input::Property(DEVICES), Input::Property(VERSION)],
    calls,
    risk: |_, _| Risk::Disruptive,
    states: States::Listed { getter: "vmware_vm.list_devices", noun: "removable device", capture: |_, _| {}, capture_reads: &[] },
};

pub(super) const DEVICES: &str = "config.hardware.device";
pub(super) const VERSION: &str = "config.changeVersion";
/// Our name and vSphere's, for each.
pub const FLAGS: [(&str, &str); 2] = [("connected", "connected"), ("start_connected", "startConnected")];
/// Our name for each type, and vSphere's classes.
pub const TYPES: [(&str, &[&str]); 5] = [
    ("cdrom", &["VirtualCdrom"]),
    ("floppy", &["VirtualFloppy"]),
    ("serial", &["VirtualSerialPort"]),
    ("parallel", &["VirtualParallelPort"]),
    ("sound", &["VirtualHdAudioCard", "VirtualEnsoniq1371", "VirtualSoundBlaster16"]),
];

fn label(device: &Element) -> Option<String> {
    let class = device.kind.as_deref()?;
    let (name, _) = TYPES.iter().find(|(_, classes)| classes.contains(&class))?;
    Some(format!("{name}-{}", device.text_at("key")?))
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for (label, state) in raw.value.children.iter().filter_map(|device| label(device).zip(device.get("connectable"))) {
        for (ours, theirs) in FLAGS {
            entries.item(&label).flag(ours, state, theirs);
        }
    }
    Ok(entries.table())
}

/// A device is sent whole, so this has vSphere refuse it if the VM has changed since it was read.
pub(super) fn version(now: &Now) -> Option<Element> {
    now.context.get(VERSION).map(|version| Element::leaf("changeVersion", &version.text))
}

pub(super) fn edit(device: Element) -> Element {
    Element::node("deviceChange", [Element::leaf("operation", "edit"), device.named("device")])
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    refuse_template(now)?;
    let mut spec = Vec::from_iter(version(now));
    for change in changes {
        let held = now.context.list(DEVICES).iter().find(|device| label(device).as_ref() == Some(&change.item));
        let mut device = held.cloned().ok_or_else(|| Refusal::new(format!("the device {} is gone", change.item)))?;
        for (ours, theirs) in FLAGS {
            change.new_value(ours).inspect(|value| device.child_mut("connectable", &[]).set(theirs, &[], value));
        }
        spec.push(edit(device));
    }
    Ok(vec![Call::new("ReconfigVM_Task", [Element::node("spec", spec)])])
}
