//! A host's SNMP agent. Its settings are kept as esxcli shows them.

use serde_json::Value as Json;

use super::Call;
use super::esxcli::{self, Arguments, text};
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const SNMP: &str = "system.snmp.get";
/// The settings that the API has as `option`.
const OPTIONS: [&str; 4] = ["engineid", "loglevel", "syscontact", "syslocation"];
const MAX_TARGETS: usize = 3;
const MAX_COMMUNITIES: usize = 10;

pub fn limits() -> Value {
    data!("HostSnmpSystemAgentLimits" {
        maxReadOnlyCommunities: MAX_COMMUNITIES, maxTrapDestinations: MAX_TARGETS, maxCommunityLength: 64,
        maxBufferSize: 1000, capability: "COMPLETE",
    })
}

pub fn configuration(world: &World, host: &Ref) -> Outcome {
    let settings = esxcli::reply(world, host, SNMP)?;
    let list = |name: &str| settings[name].as_array().into_iter().flatten().map(text);
    let targets = list("targets").filter_map(|target| {
        let (name, rest) = target.split_once('@')?;
        let (port, community) = rest.split_once(' ')?;
        Some(data!("HostSnmpDestination" { hostName: name, port: port, community: community }))
    });
    Ok(data!("HostSnmpConfigSpec" {
        enabled: text(&settings["enable"]) == "true",
        port: text(&settings["port"]),
        readOnlyCommunities: Value::list(list("communities")),
        trapTargets: Value::list(targets),
        option: OPTIONS.map(|key| data!("KeyValue" { key: key, value: text(&settings[key]) })),
    }))
}

/// A list that is left out stays. One that holds a single empty item is cleared.
pub fn reconfigure(world: &mut World, call: &Call) -> Outcome {
    let spec = call.arg("spec");
    let targets = spec.get("trapTargets").items().iter().filter(|it| !it.get("hostName").text().is_empty());
    let targets = targets.map(|it| {
        format!("{}@{}/{}", it.get("hostName").text(), it.get("port").text(), it.get("community").text())
    });
    let given = [
        ("enabled", "enable", spec.get("enabled").text().to_owned()),
        ("port", "port", spec.get("port").text().to_owned()),
        (
            "readOnlyCommunities",
            "communities",
            spec.get("readOnlyCommunities").texts().collect::<Vec<_>>().join(","),
        ),
        ("trapTargets", "targets", targets.collect::<Vec<_>>().join(",")),
    ];
    let given = given.into_iter().filter(|(field, ..)| spec.get(field).is_set());
    let mut arguments: Arguments = given.map(|(_, name, value)| (name.to_owned(), value)).collect();
    for option in spec.get("option").items() {
        let key = option.get("key").text().to_lowercase();
        if !OPTIONS.contains(&key.as_str()) {
            return Err(Fault::invalid_argument("spec.option"));
        }
        arguments.insert(key, option.get("value").text().into());
    }
    set(world, &call.this, &arguments)
}

/// A list is given with commas, and is cleared by no text or by `reset`.
pub fn set(world: &mut World, host: &Ref, arguments: &Arguments) -> Outcome {
    let mut settings = esxcli::reply(world, host, SNMP)?;
    if arguments.get("reset").is_some_and(|reset| reset == "true") {
        settings = esxcli::initial(SNMP).cloned().unwrap_or(settings);
    }
    for (name, value) in arguments.iter().filter(|(name, _)| *name != "reset") {
        settings[name] =
            setting(name, value, &settings[name]).ok_or_else(|| Fault::invalid_argument(name))?;
    }
    esxcli::store(world, host, SNMP, settings)
}

fn setting(name: &str, value: &str, old: &Json) -> Option<Json> {
    let items: Vec<_> =
        value.split(',').map(str::trim).filter(|it| !it.is_empty() && value != "reset").collect();
    let among = |choices: &[&str]| choices.contains(&value).then(|| value.into());
    match name {
        "port" => Some(port(value)?.into()),
        "enable" | "largestorage" => Some((value == "true").into()),
        "authentication" => among(&["none", "SHA1", "MD5"]),
        "privacy" => among(&["none", "AES128"]),
        "loglevel" => among(&["debug", "info", "warning", "error"]),
        "targets" if items.len() <= MAX_TARGETS => items.into_iter().map(target).collect(),
        "targets" => None,
        _ if old.is_array() => (items.len() <= MAX_COMMUNITIES).then(|| items.into()),
        _ => Some(value.into()),
    }
}

fn port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port > 0)
}

/// `host@port/community` as it is shown. The port may be left out.
fn target(given: &str) -> Option<String> {
    let (address, community) = given.split_once('/').filter(|(_, community)| !community.is_empty())?;
    let (name, number) = address.split_once('@').unwrap_or((address, "162"));
    Some(format!("{name}@{} {community}", port(number)?))
}
