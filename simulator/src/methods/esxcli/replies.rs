//! What esxcli's reading commands return. A reply is stored, or follows from the host's properties, or is
//! that of a new host.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use super::{Arguments, commands};
use crate::methods::{accounts, done, extras, system};
use crate::model::{Fault, Outcome, Ref, Value};
use crate::world::World;

pub const KERNEL: &str = "system.settings.kernel.list";
pub const TLS: &str = "system.tls.server.get";
/// Kernel settings are the advanced options under this prefix.
pub const BOOT_OPTIONS: &str = "VMkernel.Boot.";
/// Acceptance levels, as the API and esxcli name them.
pub const LEVELS: [(&str, &str); 4] = [
    ("vmware_certified", "VMwareCertified"),
    ("vmware_accepted", "VMwareAccepted"),
    ("partner", "PartnerSupported"),
    ("community", "CommunitySupported"),
];
/// Module, parameter and type.
pub const PARAMETERS: [(&str, &str, &str); 7] = [
    ("i40en", "LLDP", "array of int"),
    ("i40en", "RSS", "array of int"),
    ("i40en", "max_vfs", "array of int"),
    ("lpfc", "lpfc_devloss_tmo", "int"),
    ("lpfc", "lpfc_lun_queue_depth", "int"),
    ("tcpip4", "ipv6", "int"),
    ("vmkusb", "usbCdromPassthroughEnabled", "bool"),
];

pub fn text(value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn initial(command: &str) -> Option<&'static Json> {
    static ALL: LazyLock<Json> =
        LazyLock::new(|| serde_json::from_str(include_str!("initial.json")).expect("the file is JSON"));
    ALL.get(command)
}

/// The whole reply of a command, before any argument narrows it.
pub fn reply(world: &World, host: &Ref, command: &str) -> Outcome<Json> {
    let stored = world.extras.get(host).and_then(|extras| extras.esxcli.get(command));
    let made_up = || initial(command).cloned().or_else(|| made_up(world, host, command));
    let found = stored.cloned().or_else(|| derived(world, host, command));
    found.or_else(|| made_up().filter(|_| !world.is_recorded)).ok_or_else(Fault::not_recorded)
}

pub fn rows(world: &World, host: &Ref, command: &str) -> Outcome<Vec<Json>> {
    Ok(reply(world, host, command)?.as_array().cloned().unwrap_or_default())
}

pub fn store(world: &mut World, host: &Ref, command: &str, reply: Json) -> Outcome {
    extras(world, host)?.esxcli.insert(command.into(), reply);
    world.touch_with_managers(host);
    done()
}

/// The reply to a command with these arguments.
pub fn answer(world: &World, host: &Ref, command: &str, arguments: &Arguments) -> Outcome<Json> {
    let given = |name: &str| arguments.get(name).map(String::as_str);
    let own = world.extras.get(host).ok_or_else(Fault::not_supported)?;
    if let Some(module) = given("module").filter(|_| !own.esxcli.contains_key(command)) {
        return Ok(parameters(module, &system::module_options(world, host, module)?));
    }
    let mut reply = match &own.boot_tls_profile {
        Some(running) if given("showcurrentbootprofile") == Some("true") => running.clone(),
        _ => reply(world, host, command)?,
    };
    let Some(rows) = reply.as_array_mut() else { return Ok(reply) };
    for (argument, field) in [("option", "Name"), ("keyword", "Key"), ("adapter", "Adapter")] {
        let Some(wanted) = given(argument) else { continue };
        rows.retain(|row| row[field] == wanted);
        let is_adapter =
            world.get(host, "config.storageDevice.hostBusAdapter").find("device", wanted).is_some();
        if rows.is_empty() && !is_adapter {
            return Err(Fault::platform(format!("Invalid {argument}: {wanted}")));
        }
    }
    if command == accounts::ACCOUNTS && !commands::is_current(world, host) {
        rows.iter_mut().filter_map(Json::as_object_mut).for_each(|row| drop(row.remove("Shellaccess")));
    }
    Ok(reply)
}

fn parameters(module: &str, options: &str) -> Json {
    let own = PARAMETERS.iter().filter(|parameter| parameter.0 == module);
    own.map(|(_, name, ty)| {
        let given =
            options.split_whitespace().filter_map(|word| word.split_once('=')).rfind(|it| it.0 == *name);
        json!({ "Name": name, "Type": ty, "Value": given.unwrap_or_default().1, "Description": name })
    })
    .collect()
}

/// A reply that only repeats properties, which a recording has too.
fn derived(world: &World, host: &Ref, command: &str) -> Option<Json> {
    let at = |path| Some(world.get(host, path)).filter(|value| value.is_set());
    Some(match command {
        "system.version.get" => {
            let [build, name, version] =
                ["build", "name", "version"].map(|it| world.get(host, "config.product").get(it).text());
            json!({
                "Build": format!("Releasebuild-{build}"), "Patch": "0", "Product": name,
                "Update": version.rsplit('.').next(), "Version": version,
            })
        }
        "system.hostname.get" => {
            let dns = at("config.network.dnsConfig")?;
            let (name, domain) = (dns.get("hostName").text(), dns.get("domainName").text());
            let whole = format!("{name}.{domain}");
            json!({
                "HostName": name, "DomainName": domain,
                "FullyQualifiedDomainName": whole.trim_end_matches('.'),
            })
        }
        "system.settings.encryption.get" => {
            let state = at("runtime.stateEncryption")?;
            json!({
                "Mode": state.get("protectionMode").text().to_uppercase(),
                "RequireExecutablesOnlyFromInstalledVIBs": state.get("requireExecInstalledOnly").is_true(),
                "RequireSecureBoot": state.get("requireSecureBoot").is_true(),
            })
        }
        "network.firewall.get" => {
            let action =
                if at("config.firewall.defaultPolicy.incomingBlocked")?.is_true() { "DROP" } else { "PASS" };
            json!({ "DefaultAction": action, "Enabled": true, "Loaded": true })
        }
        "software.acceptance.get" => {
            let level = world.extras.get(host)?.acceptance_level.text();
            LEVELS.iter().find(|it| it.0 == level)?.1.into()
        }
        KERNEL => kernel_settings(at("config")?, &world.extras.get(host)?.boot_options),
        _ => return None,
    })
}

/// A reply that follows from properties only in part.
fn made_up(world: &World, host: &Ref, command: &str) -> Option<Json> {
    let option =
        |key| world.get(host, "config.option").find("key", key).map_or("", |it| it.get("value").text());
    match command {
        "system.syslog.config.get" => {
            let folder = option("Syslog.global.logDir").trim_start_matches("[] ");
            let remote = option("Syslog.global.logHost");
            Some(json!({
                "DefaultNetworkRetryTimeout": 180, "DroppedLogFileRotationSize": 100,
                "DroppedLogFileRotations": 10,
                "EnforceSSLCertificates": true,
                "LocalLogOutput": if folder.is_empty() { "/scratch/log" } else { folder },
                "LocalLogOutputIsConfigured": !["", "/scratch/log"].contains(&folder),
                "LocalLogOutputIsPersistent": !folder.starts_with("/tmp"),
                "LocalLoggingDefaultRotationSize": 1024,
                "LocalLoggingDefaultRotations": 8,
                "LogToUniqueSubdirectory": option("Syslog.global.logDirUnique") == "true",
                "MessageQueueDropMark": 90, "RemoteHost": if remote.is_empty() { "<none>" } else { remote },
            }))
        }
        "software.vib.list" => {
            let product = world.get(host, "config.product");
            let base = format!("{}-0.0.{}", product.get("version").text(), product.get("build").text());
            let packages = [
                ("esx-base", base.as_str(), "VMware"),
                ("esx-update", base.as_str(), "VMware"),
                ("i40en", "1.11.4.6-1vmw", "VMW"),
                ("lpfc", "14.4.0.39-35vmw", "VMW"),
                ("tools-light", "12.4.5.23787635-24262298", "VMware"),
                ("vsan", base.as_str(), "VMware"),
            ];
            Some(Json::from_iter(packages.map(|(name, version, vendor)| {
                json!({
                    "AcceptanceLevel": "VMwareCertified", "CreationDate": "2024-09-01",
                    "InstallDate": "2024-10-01",
                    "ID": format!("{vendor}_bootbank_{name}_{version}"), "Name": name, "Status": "",
                    "Vendor": vendor,
                    "Version": version,
                })
            })))
        }
        _ => None,
    }
}

/// A flag is shown in capitals.
pub fn kernel_text(value: &Value) -> String {
    if value.type_name() == "boolean" { value.text().to_uppercase() } else { value.text().into() }
}

fn kernel_settings(config: &Value, at_boot: &Value) -> Json {
    let boot_only = |list: &Value| {
        Value::list(list.items().iter().filter(|it| it.get("key").text().starts_with(BOOT_OPTIONS)))
    };
    let [options, at_boot, definitions] =
        [config.get("option"), at_boot, config.get("optionDef")].map(boot_only);
    let rows = options.items().iter().map(|option| {
        let (key, value) = (option.get("key").text(), option.get("value"));
        let other = |list: &Value, path| {
            kernel_text(list.find("key", key).map_or(Value::unset(), |it| it.get(path)).or(value))
        };
        let ty = match value.type_name() {
            "boolean" => "Bool",
            "string" => "string",
            _ => "uint32",
        };
        json!({
            "Name": key.trim_start_matches(BOOT_OPTIONS), "Type": ty, "Configured": kernel_text(value),
            "Runtime": other(&at_boot, "value"), "Default": other(&definitions, "optionType.defaultValue"),
            "Description": key,
        })
    });
    rows.collect()
}

/// Puts into effect what waited for a reboot.
pub fn boot(world: &mut World, host: &Ref) -> Outcome {
    let options = world.get(host, "config.option").clone();
    let own = extras(world, host)?;
    (own.boot_options, own.boot_tls_profile) = (options, None);
    if let Some(Json::Object(tls)) = own.esxcli.get_mut(TLS) {
        tls.insert("RebootRequired".into(), false.into());
    }
    let rows = own.esxcli.get_mut(KERNEL).and_then(Json::as_array_mut).into_iter().flatten();
    rows.filter(|row| row.is_object()).for_each(|row| row["Runtime"] = row["Configured"].clone());
    done()
}
