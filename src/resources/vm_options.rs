//! A VM's logging, encryption, 3D and secure boot.

use super::devices::{self, DEVICES, VERSION};
use super::drs::changed;
use super::extra_config::refuse_template;
use crate::settings::prelude::*;

pub static VM_OPTIONS: Resource = Resource {
    name: "vm_options",
    kinds: &[Kind::Vm],
    manager: Manager::Object,
    source: Source::Optional(&[SIGN_OF_VM, DEVICES, LOGGING, VMOTION, FAULT_TOLERANCE, SECURE_BOOT]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[
        Field::new("logging", Type::Flag, "it writes `vmware.log`"),
        Field::new("vmotion_encryption", Type::Choice(&[&["disabled"], &["opportunistic"], &["required"]]), "whether vMotion is encrypted"),
        Field::new(
            "ft_encryption",
            Type::Choice(&[
                &["ftEncryptionDisabled", "disabled"],
                &["ftEncryptionOpportunistic", "opportunistic"],
                &["ftEncryptionRequired", "required"],
            ]),
            "the same for Fault Tolerance, from vSphere 7.0 Update 2 on",
        ),
        Field::new("graphics_3d", Type::Flag, "its video card has 3D"),
        Field::new("secure_boot", Type::Flag, "it boots only signed code, which takes EFI firmware"),
    ],
    own: &[],
    privileges: &["VirtualMachine.Config.Settings", "VirtualMachine.Config.EditDevice"],
    tasks: &["reconfigure"],
    read,
    context: &[Input::Property(DEVICES), Input::Property(VERSION), Input::Property(FIRMWARE), Input::Property(POWER)],
    calls,
    risk: |change, _| if change.edits_any(&WHILE_OFF) { Risk::Disruptive } else { Risk::Safe },
    states: States::Derived {
        present: "vmware_vm.options_configured",
        absent: None,
        getter: "vmware_vm.get_options",
        noun: "VM",
        doc: "`ft_encryption` also takes the words of `vmotion_encryption`. 3D and secure boot change only while the VM is off.",
    },
};

const LOGGING: &str = "config.flags.enableLogging";
const VMOTION: &str = "config.migrateEncryption";
const FAULT_TOLERANCE: &str = "config.ftEncryptionMode";
const SECURE_BOOT: &str = "config.bootOptions.efiSecureBootEnabled";
const FIRMWARE: &str = "config.firmware";
const POWER: &str = "runtime.powerState";
const WHILE_OFF: [&str; 2] = ["graphics_3d", "secure_boot"];

fn video_card(devices: &[Element]) -> Option<&Element> {
    devices.iter().find(|device| device.kind.as_deref() == Some("VirtualMachineVideoCard"))
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let (flag, text) = (raw.value.flag().map(Setting::Bool), Some(Setting::Text(raw.value.text.to_string())));
    let (field, value) = match raw.name {
        LOGGING => ("logging", flag),
        VMOTION => ("vmotion_encryption", text),
        FAULT_TOLERANCE => ("ft_encryption", text),
        SECURE_BOOT => ("secure_boot", flag),
        DEVICES => {
            let has_3d = video_card(&raw.value.children).is_some_and(|card| card.flag_at("enable3DSupport") == Some(true));
            ("graphics_3d", Some(Setting::Bool(has_3d)))
        }
        _ => return Ok(Table::default()),
    };
    Ok(Entries::default().add(field, value).table())
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    refuse_template(now)?;
    let change = &changes[0];
    let is = |path: &str, text: &str| now.context.get(path).is_some_and(|value| value.text == text);
    if change.edit("ft_encryption").is_some_and(|edit| edit.old.is_none()) {
        return Err(Refusal::new("ft_encryption: this VM has no such setting, which takes vSphere 7.0 Update 2; leave it out"));
    }
    if change.new_value("secure_boot").is_some_and(Setting::is_true) && !is(FIRMWARE, "efi") {
        return Err(Refusal::new("secure_boot: this VM has BIOS firmware, and it takes EFI; leave it out, or convert the guest first"));
    }
    if let Some(field) = WHILE_OFF.iter().find(|field| change.edit(field).is_some() && !is(POWER, "poweredOff")) {
        let reason = format!("{field}: it can change only while the VM is off; shut the VM down first");
        return Err(Refusal::new(reason).until_changed(["power.".to_owned()]));
    }
    let mut spec = Vec::new();
    spec.extend(change.edit("graphics_3d").and_then(|_| devices::version(now)));
    spec.extend(change.new_value("logging").map(|is_on| Element::node("flags", [Element::leaf("enableLogging", is_on)])));
    if let Some(is_on) = change.new_value("graphics_3d") {
        let card = video_card(now.context.list(DEVICES)).filter(|card| card.get("enable3DSupport").is_some());
        let mut card = card.cloned().ok_or_else(|| Refusal::new("graphics_3d: this VM has no video card that can do 3D; leave it out"))?;
        card.set("enable3DSupport", &[], is_on);
        spec.push(devices::edit(card));
    }
    spec.extend(change.new_value("secure_boot").map(|is_on| Element::node("bootOptions", [Element::leaf("efiSecureBootEnabled", is_on)])));
    spec.extend(changed(change, &[("vmotion_encryption", "migrateEncryption"), ("ft_encryption", "ftEncryptionMode")]));
    Ok(vec![Call::new("ReconfigVM_Task", [Element::node("spec", spec)])])
}
