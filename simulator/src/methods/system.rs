//! A host's power policy, kernel modules, packages, licence and profile, and its reboot.

use super::esxcli::{self, text};
use super::{Call, done, extras, host, vm};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const MODULES: &str = "system.module.list";

pub fn set_power_policy(world: &mut World, call: &Call) -> Outcome {
    let available = world.get(&call.this, "config.powerSystemCapability.availablePolicy");
    let policy =
        available.find("key", call.arg("key").text()).ok_or_else(|| Fault::invalid_argument("key"))?;
    world.set(&call.this, "config.powerSystemInfo.currentPolicy", policy.clone());
    done()
}

pub fn modules(world: &mut World, call: &Call) -> Outcome {
    let section = data!("KernelModuleSectionInfo" { address: 0 });
    let rows = esxcli::rows(world, &call.this, MODULES)?;
    let options = &extras(world, &call.this)?.module_options;
    Ok(Value::list(rows.iter().enumerate().map(|(index, row)| {
        let name = text(&row["Name"]);
        data!("KernelModuleInfo" {
            id: index + 1, name: name.as_str(), version: "1.0",
            filename: format!("/usr/lib/vmware/vmkmod/{name}"),
            optionString: options.get(&name).cloned().unwrap_or_default(), loaded: row["IsLoaded"] == true,
            enabled: row["IsEnabled"] == true, useCount: 0, readOnlySection: &section,
            writableSection: &section,
            textSection: &section, dataSection: &section, bssSection: &section,
        })
    })))
}

pub fn module_options(world: &World, host: &Ref, name: &str) -> Outcome<String> {
    if !esxcli::rows(world, host, MODULES)?.iter().any(|row| row["Name"] == name) {
        return Err(Fault::not_found(name));
    }
    Ok(world.extras.get(host).and_then(|extras| extras.module_options.get(name)).cloned().unwrap_or_default())
}

/// The text is not checked: a host finds a bad option only when it loads the module.
pub fn set_module_options(world: &mut World, host: &Ref, name: &str, options: &str) -> Outcome {
    module_options(world, host, name)?;
    extras(world, host)?.module_options.insert(name.into(), options.into());
    done()
}

pub fn packages(world: &mut World, call: &Call) -> Outcome {
    Ok(Value::list(esxcli::rows(world, &call.this, "software.vib.list")?.iter().map(|row| {
        let level = esxcli::LEVELS.iter().find(|(_, shown)| row["AcceptanceLevel"] == *shown);
        data!("SoftwarePackage" {
            name: text(&row["Name"]), version: text(&row["Version"]), type: "bootbank",
            vendor: text(&row["Vendor"]),
            acceptanceLevel: level.map_or("community", |level| level.0), summary: text(&row["Name"]),
            description: text(&row["Name"]), capability: data!("SoftwarePackageCapability" {}),
        })
    })))
}

pub fn image_profile(world: &mut World, call: &Call) -> Outcome {
    if world.is_recorded {
        return Err(Fault::not_recorded());
    }
    let product = world.get(&call.this, "config.product");
    let name = format!("ESXi-{}-{}-standard", product.get("version").text(), product.get("build").text());
    Ok(data!("HostImageProfileSummary" { name: name, vendor: product.get("vendor") }))
}

pub fn licenses(world: &mut World, call: &Call) -> Outcome {
    Ok(Value::list(world.license_assignments(call.arg("entityId").text())))
}

pub fn profiles(world: &mut World, call: &Call) -> Outcome {
    let entity = Value::from(call.object(world, "entity", "ManagedEntity")?);
    Ok(Value::list(world.all("HostProfile").filter(|it| world.get(it, "entity").items().contains(&entity))))
}

/// Outside maintenance mode it must be forced, and then the host's machines lose their power.
pub fn reboot(world: &mut World, call: &Call) -> Outcome {
    if !world.is_connected(&call.this) {
        return Err(Fault::host_not_connected());
    }
    if !host::in_maintenance(world, &call.this) && !call.arg("force").is_true() {
        return Err(Fault::invalid_state());
    }
    let running = world.guests(&call.this).filter(|it| vm::check_off(world, it).is_err());
    for machine in running.cloned().collect::<Vec<_>>() {
        crate::estate::vm::set_power(world, &machine, "poweredOff");
    }
    esxcli::boot(world, &call.this)
}
