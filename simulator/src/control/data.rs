//! Commands that set what no property holds.

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{DateTime, Utc};
use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::find;
use crate::estate::{certificate, license};
use crate::methods::esxcli;
use crate::model::{Ref, Value, data};
use crate::service::Service;
use crate::world::HostExtras;

fn extras<'a>(service: &'a mut Service, host: &Ref) -> Result<&'a mut HostExtras> {
    service.world.extras.get_mut(host).context("that is no host")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Esxcli {
    host: String,
    command: String,
    #[serde(default)]
    r#where: Map<String, Json>,
    set: Option<Map<String, Json>>,
    add: Option<Map<String, Json>>,
    #[serde(default)]
    remove: bool,
    reply: Option<Json>,
    envelope: Option<String>,
    status: Option<u16>,
}

pub fn esxcli(service: &mut Service, wanted: Esxcli) -> Result<()> {
    let Esxcli { host, command, r#where, set, add, remove, reply, envelope, status } = wanted;
    let (host, command) = (find(service, "HostSystem", &host)?, command.replace(' ', "."));
    let usual = esxcli::reply(&service.world, &host, &command).ok();
    let own = extras(service, &host)?;
    own.esxcli_envelopes.remove(&command);
    if let Some(envelope) = envelope {
        own.esxcli_envelopes.insert(command, (StatusCode::from_u16(status.unwrap_or(200))?, envelope));
        return Ok(());
    }
    if command.starts_with("system.tls.") {
        own.boot_tls_profile = None;
    }
    if reply.is_none() && set.is_none() && add.is_none() && !remove {
        own.esxcli.remove(&command);
    } else {
        let is_object = usual.as_ref().is_some_and(Json::is_object);
        let mut reply =
            reply.or(usual).with_context(|| format!("{command} has no reply to change; give `reply`"))?;
        ensure!(reply.is_object() || !is_object, "the reply of {command} is an object");
        let matches = |row: &Json| {
            r#where.iter().all(|(field, value)| esxcli::text(&row[field]) == esxcli::text(value))
        };
        if let Some(fields) = set {
            let rows = match &mut reply {
                Json::Array(rows) => rows.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            let rows: Vec<_> =
                rows.iter_mut().filter(|row| matches(row)).filter_map(Json::as_object_mut).collect();
            ensure!(!rows.is_empty(), "no row of {command} matches `where`");
            rows.into_iter().for_each(|row| row.extend(fields.clone()));
        }
        if remove || add.is_some() {
            let rows = reply.as_array_mut().with_context(|| format!("the reply of {command} is no list"))?;
            rows.retain(|row| !(remove && matches(row)));
            rows.extend(add.map(Json::Object));
        }
        own.esxcli.insert(command, reply);
    }
    service.world.touch_with_managers(&host);
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rest {
    path: String,
    #[serde(default)]
    value: Json,
    status: Option<u16>,
}

pub fn rest(service: &mut Service, Rest { path, value, status }: Rest) -> Result<()> {
    let path = path.trim_start_matches('/').trim_start_matches("api/").to_owned();
    service.rest.failing.remove(&path);
    match status {
        None => drop(service.rest.appliance.0.insert(path, value)),
        Some(200) => {}
        Some(status) => drop(service.rest.failing.insert(path, StatusCode::from_u16(status)?)),
    }
    Ok(())
}

fn end(days: Option<i64>) -> Result<Option<DateTime<Utc>>> {
    days.map(|days| certificate::in_days(days).context("`days` must lead to a year from 1970 to 2105"))
        .transpose()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    host: String,
    issuer: Option<String>,
    days: Option<i64>,
}

pub fn certificate(service: &mut Service, Certificate { host, issuer, days }: Certificate) -> Result<()> {
    let host = find(service, "HostSystem", &host)?;
    certificate::issue(
        &mut service.world,
        &host,
        issuer.as_deref().unwrap_or(certificate::ISSUER),
        end(days)?,
    );
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct License {
    host: Option<String>,
    days: Option<i64>,
    #[serde(default)]
    evaluation: bool,
}

pub fn license(service: &mut Service, License { host, days, evaluation }: License) -> Result<()> {
    let number = if evaluation { 0 } else { service.world.next_number() };
    let new = license::new(host.is_some(), number, end(days.or(evaluation.then_some(60)))?);
    match host {
        Some(host) => {
            let host = find(service, "HostSystem", &host)?;
            extras(service, &host)?.license = new;
        }
        None => service.world.license = new,
    }
    service.world.content("licenseManager").clone().references().for_each(|it| service.world.touch(it));
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    name: String,
    #[serde(default)]
    hosts: Vec<String>,
    join_method: Option<String>,
}

pub fn host_profile(service: &mut Service, Profile { name, hosts, join_method }: Profile) -> Result<()> {
    let hosts = hosts.iter().map(|host| find(service, "HostSystem", host)).collect::<Result<Vec<_>>>()?;
    let manager = service.world.content("hostProfileManager").reference().cloned();
    let manager = manager.context("only a vCenter has host profiles")?;
    let profile = find(service, "HostProfile", &name)
        .unwrap_or_else(|_| service.world.allocate("HostProfile", "hostprofile-"));
    let policy = data!("ProfilePolicy" {
        id: "JoinDomainMethodPolicy",
        policyOption: data!("PolicyOption" {
            id: join_method.as_deref().unwrap_or("UserInputADConfigOption"),
        }),
    });
    let directory = data!("ActiveDirectoryProfile" { enabled: join_method.is_some(), policy: [policy] });
    let apply = data!("HostApplyProfile" {
        enabled: true,
        authentication: data!("AuthenticationProfile" { enabled: true, activeDirectory: directory }),
    });
    let world = &mut service.world;
    let properties = data!("HostProfile" {
        config: data!("HostProfileConfigInfo" { name: name.as_str(), enabled: true, applyProfile: apply }),
        name: name, createdTime: Utc::now(), modifiedTime: Utc::now(), entity: Value::list(hosts),
        complianceStatus: "unknown",
    });
    world.insert(&profile, properties);
    world.set(&manager, "profile", Value::list(world.all("HostProfile")));
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    host: String,
}

pub fn reboot(service: &mut Service, Host { host }: Host) -> Result<()> {
    let host = find(service, "HostSystem", &host)?;
    esxcli::boot(&mut service.world, &host).map(drop).map_err(|fault| anyhow!(fault.message))
}

pub fn secrets(service: &mut Service, Host { host }: Host) -> Result<Json> {
    let host = find(service, "HostSystem", &host)?;
    Ok(serde_json::to_value(&extras(service, &host)?.secrets)?)
}
