//! The esxcli commands that change a host. A refusal reaches the client as its message alone.

use std::net::IpAddr;

use serde_json::{Value as Json, json};

use super::Arguments;
use super::replies::{self, BOOT_OPTIONS, KERNEL, PARAMETERS, TLS, reply, rows, store, text};
use crate::methods::{Call, accounts, done, extras, iscsi, options, snmp, system};
use crate::model::{Fault, Outcome, Ref, Value, data, decode};
use crate::world::World;

const SSH: &str = "system.ssh.server.config.list";
const COREDUMP: &str = "system.coredump.network.get";

pub fn run(world: &mut World, host: &Ref, command: &str, arguments: &Arguments) -> Outcome {
    let given = |name: &str| arguments.get(name).map_or("", String::as_str);
    let flag = |name: &str| given(name) == "true";
    let mut set =
        |reader: &str, field: &str, value: bool| store(world, host, reader, json!({ field: value }));
    match command {
        "system.security.fips140.ssh.set" => {
            set("system.security.fips140.ssh.get", "Enabled", flag("enable"))
        }
        "system.security.keypersistence.enable" | "system.security.keypersistence.disable" => {
            set("system.security.keypersistence.get", "Enabled", command.ends_with("enable"))
        }
        "system.syslog.config.logfilter.set" => {
            set("system.syslog.config.logfilter.get", "LogFilteringEnabled", flag("logfilteringenabled"))
        }
        "system.account.add" | "system.account.set" => {
            if arguments.get("password") != arguments.get("passwordconfirmation") {
                return Err(Fault::platform("The password and its confirmation do not match."));
            }
            let optional = |name: &str| arguments.get(name).cloned();
            let spec = data!("HostPosixAccountSpec" {
                id: given("id"), password: optional("password"), description: optional("description"),
                shellAccess: optional("shellaccess"),
            });
            accounts::put(world, host, &spec, command.ends_with("add"))
        }
        "system.account.remove" => accounts::remove(world, host, given("id")),
        "system.permission.set" => {
            let role = accounts::ROLES.iter().find(|role| role.1 == given("role"));
            let role = role.ok_or_else(|| invalid("role", given("role")))?;
            accounts::set_access(world, host, given("id"), flag("group"), role.0)
        }
        "system.permission.unset" => {
            accounts::set_access(world, host, given("id"), flag("group"), "accessNone")
        }
        "iscsi.networkportal.add" => iscsi::bind(world, host, given("adapter"), given("nic")),
        "iscsi.networkportal.remove" => iscsi::unbind(world, host, given("adapter"), given("nic")),
        "system.snmp.set" => snmp::set(world, host, arguments),
        "system.coredump.network.set" => set_coredump(world, host, arguments),
        "system.settings.kernel.set" => set_kernel(world, host, given("setting"), given("value")),
        "system.ssh.server.config.set" => {
            set_ssh(world, host, given("keyword"), (!flag("reset")).then(|| given("value")))
        }
        "system.tls.server.set" => set_tls(world, host, given("profile")),
        "system.module.parameters.set" => {
            let (module, mut options) = (given("module"), given("parameterstring").to_owned());
            let old = system::module_options(world, host, module)?;
            let is_known = |word: &&str| {
                word.split_once('=')
                    .is_some_and(|(name, _)| PARAMETERS.iter().any(|it| (it.0, it.1) == (module, name)))
            };
            if let Some(word) = options.split_whitespace().find(|word| !is_known(word) && !flag("force")) {
                return Err(invalid("module parameter", word));
            }
            if flag("append") {
                options = format!("{old} {options}");
            }
            system::set_module_options(world, host, module, options.trim())
        }
        _ => Err(Fault::not_supported()),
    }
}

fn invalid(what: &str, value: &str) -> Fault {
    Fault::platform(format!("Invalid {what}: {value}"))
}

/// With no value, the keyword returns to its default.
fn set_ssh(world: &mut World, host: &Ref, keyword: &str, value: Option<&str>) -> Outcome {
    const OTHER_ANSWERS: [&str; 5] = ["all", "local", "remote", "clientspecified", "prohibit-password"];
    let mut defaults = replies::initial(SSH).and_then(Json::as_array).into_iter().flatten();
    let default = defaults.find(|row| row["Key"] == keyword).ok_or_else(|| invalid("keyword", keyword))?;
    let default = text(&default["Value"]);
    let value = value.unwrap_or(&default);
    let fits = match default.as_str() {
        "yes" | "no" => ["yes", "no"].contains(&value) || OTHER_ANSWERS.contains(&value),
        _ if default.parse::<u32>().is_ok() => value.parse::<u32>().is_ok(),
        _ => !value.is_empty() && !value.contains('\n'),
    };
    if !fits {
        return Err(invalid(&format!("value for {keyword}"), value));
    }
    let mut all = rows(world, host, SSH)?;
    let row = json!({ "Key": keyword, "Value": value });
    match all.iter_mut().find(|row| row["Key"] == keyword) {
        Some(old) => *old = row,
        None => all.push(row),
    }
    store(world, host, SSH, all.into())
}

fn set_kernel(world: &mut World, host: &Ref, name: &str, wanted: &str) -> Outcome {
    let key = format!("{BOOT_OPTIONS}{name}");
    let old =
        world.get(host, "config.option").find("key", &key).ok_or_else(|| invalid("kernel setting", name))?;
    let ty = old.get("value").type_name();
    let value = decode::text(ty, &if ty == "boolean" { wanted.to_lowercase() } else { wanted.into() });
    let value = value.map_err(|_| invalid(&format!("value for {name}"), wanted))?;
    let change = Value::list([data!("OptionValue" { key: key, value: &value })]);
    options::write(world, &Call { this: host.clone(), args: Value::default() }, &change)?;
    // A reply that the control API has replaced follows too.
    let stored =
        extras(world, host)?.esxcli.get_mut(KERNEL).and_then(Json::as_array_mut).into_iter().flatten();
    stored
        .filter(|row| row["Name"] == name)
        .for_each(|row| row["Configured"] = replies::kernel_text(&value).into());
    done()
}

fn set_tls(world: &mut World, host: &Ref, profile: &str) -> Outcome {
    if !["COMPATIBLE", "NIST_2024", "MANUAL"].contains(&profile) {
        return Err(invalid("profile", profile));
    }
    let mut settings = reply(world, host, TLS)?;
    let running = extras(world, host)?.boot_tls_profile.get_or_insert_with(|| settings.clone());
    running["RebootRequired"] = (running["Profile"] != profile).into();
    settings["RebootRequired"] = running["RebootRequired"].clone();
    settings["Profile"] = profile.into();
    store(world, host, TLS, settings)
}

/// The collector is named in one call, and enabled in another.
fn set_coredump(world: &mut World, host: &Ref, arguments: &Arguments) -> Outcome {
    let mut settings = reply(world, host, COREDUMP)?;
    let given = |name: &str| arguments.get(name).map(String::as_str);
    match (given("enable"), given("interfacename"), given("serverip").or(given("serveripv4"))) {
        (Some(_), ..) if arguments.len() > 1 => {
            return Err(Fault::platform("--enable cannot be given with other options."));
        }
        (Some("true"), ..) if settings["HostVNic"] == "" => {
            return Err(Fault::platform("Network coredump is not configured."));
        }
        (Some(enable), ..) => settings["Enabled"] = (enable == "true").into(),
        (None, Some(device), Some(server)) => {
            world
                .get(host, "config.network.vnic")
                .find("device", device)
                .ok_or_else(|| invalid("interface", device))?;
            let (address, port) = (server.parse::<IpAddr>(), given("serverport").unwrap_or("6500"));
            settings["IsUsingIPv6"] =
                address.map_err(|_| invalid("server address", server))?.is_ipv6().into();
            settings["NetworkServerPort"] = port.parse::<u16>().map_err(|_| invalid("port", port))?.into();
            settings["HostVNic"] = device.into();
            settings["NetworkServerIP"] = server.into();
        }
        _ => return Err(Fault::platform("Both --interface-name and --server-ip must be given.")),
    }
    store(world, host, COREDUMP, settings)
}
