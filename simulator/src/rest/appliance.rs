//! The settings of vCenter's appliance, and its content libraries.

use hyper::StatusCode;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Answer, INVALID, NOT_FOUND, Refusal, done, found, parse};
use crate::http;
use crate::world::World;

const NTP: &str = "appliance/ntp";
const FORWARDING: &str = "appliance/logging/forwarding";
const TLS: &str = "appliance/tls/profiles/global";
const LIBRARIES: &str = "content/library";

/// By path, what differs from a new appliance. `null` is a path that does not exist.
#[derive(Default)]
pub struct Appliance(pub IndexMap<String, Value>);

impl Appliance {
    pub(super) fn answer(
        &mut self,
        world: &World,
        method: &str,
        path: &str,
        query: &str,
        body: &Value,
    ) -> Answer {
        let old = self.get(world, path).ok_or(NOT_FOUND)?;
        match (method, path, query) {
            ("GET", ..) => found(old),
            ("POST", NTP, "action=test") => {
                let servers: Vec<String> = parse(&body["servers"])?;
                found(
                    servers.iter().map(|it| json!({ "server": it, "status": "SERVER_REACHABLE" })).collect(),
                )
            }
            ("POST", FORWARDING, "action=test") => {
                let all = old.as_array().into_iter().flatten();
                found(all.map(|it| json!({ "hostname": it["hostname"], "state": "UP" })).collect())
            }
            // This one exists only as a task.
            ("PUT", TLS, "vmw-task=true") => {
                self.0.insert(
                    path.into(),
                    json!({ "profile": one_of(&body["profile"], &["COMPATIBLE", "NIST_2024"])? }),
                );
                let task = format!("{}:com.vmware.appliance.tls.profiles.global", uuid::Uuid::new_v4());
                Ok(http::json(StatusCode::ACCEPTED, &task.into()))
            }
            ("PUT", _, "") => {
                let new = self.written(world, path, body)?;
                self.0.insert(path.into(), new);
                done()
            }
            _ => Err(NOT_FOUND),
        }
    }

    fn get(&self, world: &World, path: &str) -> Option<Value> {
        if let Some(value) = self.0.get(path) {
            return Some(value.clone()).filter(|value| !value.is_null());
        }
        let existing = self.0.iter().filter(|(_, value)| !value.is_null());
        let libraries: Vec<_> =
            existing.filter_map(|(path, _)| path.strip_prefix("content/library/")).collect();
        Some(match path {
            LIBRARIES if !libraries.is_empty() => libraries.into(),
            _ if world.is_recorded => return None,
            NTP | FORWARDING | LIBRARIES => json!([]),
            TLS => json!({ "profile": "COMPATIBLE" }),
            "appliance/timesync" => "HOST".into(),
            "appliance/access/ssh" | "appliance/access/dcui" | "appliance/access/consolecli" => true.into(),
            "appliance/access/shell" => json!({ "enabled": false, "timeout": 0 }),
            "appliance/system/global-fips" => json!({ "enabled": false }),
            "appliance/recovery/backup/schedules" => json!({}),
            _ => return None,
        })
    }

    /// What a `GET` returns after this `PUT`.
    fn written(&self, world: &World, path: &str, body: &Value) -> Result<Value, Refusal> {
        let enabled = || parse::<bool>(&body["enabled"]);
        match path {
            NTP => parse::<Vec<Value>>(&body["servers"])?.iter().map(host_name).collect(),
            FORWARDING => match parse::<Vec<Value>>(&body["cfg_list"])? {
                all if all.len() > 3 => Err(Refusal(StatusCode::BAD_REQUEST, "UNABLE_TO_ALLOCATE_RESOURCE")),
                all => all.iter().map(collector).collect(),
            },
            "appliance/timesync" if body["mode"] == "NTP" && self.get(world, NTP) == Some(json!([])) => {
                Err(INVALID)
            }
            "appliance/timesync" => one_of(&body["mode"], &["DISABLED", "NTP", "HOST"]),
            "appliance/access/ssh" | "appliance/access/dcui" | "appliance/access/consolecli" => {
                Ok(enabled()?.into())
            }
            "appliance/access/shell" => match parse::<u32>(&body["timeout"])? {
                86_401.. => Err(INVALID),
                timeout => {
                    Ok(json!({ "enabled": enabled()?, "timeout": if enabled()? { timeout } else { 0 } }))
                }
            },
            "appliance/system/global-fips" => Ok(json!({ "enabled": enabled()? })),
            _ => Err(NOT_FOUND),
        }
    }
}

fn one_of(value: &Value, choices: &[&str]) -> Result<Value, Refusal> {
    if choices.iter().any(|choice| value == choice) { Ok(value.clone()) } else { Err(INVALID) }
}

fn host_name(value: &Value) -> Result<Value, Refusal> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || ".:-_".contains(it))
    };
    if value.as_str().is_some_and(is_name) { Ok(value.clone()) } else { Err(INVALID) }
}

fn collector(given: &Value) -> Result<Value, Refusal> {
    let (name, port) = (host_name(&given["hostname"])?, parse::<std::num::NonZeroU16>(&given["port"])?);
    Ok(json!({
        "hostname": name, "port": port,
        "protocol": one_of(&given["protocol"], &["TLS", "UDP", "TCP", "RELP"])?,
    }))
}
