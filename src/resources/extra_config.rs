//! A VM's extra configuration.

use super::options;
use crate::settings::prelude::*;

pub static EXTRA_CONFIG: Resource = Resource {
    name: "extra_config",
    kinds: &[Kind::Vm],
    manager: Manager::Object,
    source: Source::Properties(&["config.extraConfig"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new("*", Type::AsHeld, "A key's text")],
    own: OWN,
    privileges: &["VirtualMachine.Config.AdvancedConfig", "VirtualMachine.Config.Settings"],
    tasks: &["reconfigure"],
    read: |raw| Ok(options::table(raw.value.children.iter().filter(options::is_filled))),
    context: &[],
    calls: |changes, now| {
        refuse_template(now)?;
        let values = changes[0].edits.iter().map(|edit| options::value("extraConfig", &edit.field, edit.new.as_ref()));
        Ok(vec![Call::new("ReconfigVM_Task", [Element::node("spec", values)])])
    },
    risk: |_, _| Risk::Safe,
    states: States::Written {
        capture: |sls, original| {
            for (key, value) in original.copyable(sls, original.table.iter()) {
                let arguments = json!({"name": key, "value": value});
                sls.state(&format!("extra config {key}"), "vmware_vm.extra_config_present", arguments);
            }
        },
        capture_reads: &[],
    },
};

/// A VM's files, its virtual hardware, and what vSphere and the guest note down.
const OWN: &[&str] = &[
    "*.generatedAddress*",
    "*.pciSlotNumber",
    "*.present",
    "*.redo",
    "*.sasWWID",
    "cpuid.coresPerSocket*",
    "guestinfo",
    "migrate",
    "monitor.phys_bits_used",
    "numa.autosize",
    "nvram",
    "pciBridge*",
    "sched.swap.derivedName",
    "softPowerOff",
    "svga.guestBackedPrimaryAware",
    "tools.remindInstall",
    "toolsInstallManager",
    "usb*:*",
    "vm.genid*",
    "vmotion.checkpoint*",
    "vmware.tools",
];

pub(super) fn refuse_template(now: &Now) -> Result<(), Refusal> {
    if now.is_template {
        return Err(Refusal::new(
            "a template cannot be changed; convert it to a VM, or leave `G@vsphere:template:true` out in the top file",
        ));
    }
    Ok(())
}
