//! The packages (VIBs) of a host. Changing them takes a reboot, so they are only audited.

use crate::settings::prelude::*;

pub static PACKAGES: Resource = Resource {
    name: "packages",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("imageConfigManager"),
    source: Source::Method(ReadMethod::new("fetchSoftwarePackages")),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT.audit_only(),
        Field::new("version", Type::Text, "its whole version, unless `accept` gives a range").audit_only(),
        Field::new("vendor", Type::Name, "who made it").audit_only(),
        Field::new("acceptance_level", Type::Name, "how far it is trusted, such as `vmware_certified`").audit_only(),
    ],
    own: &[],
    privileges: &["Host.Config.Image"],
    tasks: &["patchmanager", "vcintegrity"],
    read: |raw| {
        let mut entries = Entries::default();
        for package in raw.value.all("returnval") {
            entries.item(package.text_at("name").ok_or(ReadError::Unset("name of a package"))?);
            entries.add("present", Some(Setting::Bool(true))).text("version", package, "version");
            entries.text("vendor", package, "vendor").text("acceptance_level", package, "acceptanceLevel");
        }
        Some(entries.table()).filter(|table| !table.is_empty()).ok_or(ReadError::Unset("package"))
    },
    context: &[],
    calls: |_, _| Err(Refusal::new("packages are only audited; change them with Lifecycle Manager")),
    risk: |_, _| Risk::Destructive,
    states: States::Derived {
        present: "vmware_esxi.package_installed",
        absent: Some("vmware_esxi.package_absent"),
        getter: "vmware_esxi.list_packages",
        noun: "package",
        doc: "Both states only audit.",
    },
};
