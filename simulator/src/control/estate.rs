//! Commands that change the estate in ways that no method can.

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::find;
use crate::model::{Ref, Value};
use crate::service::Service;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Datastore {
    name: String,
    free_percent: Option<f64>,
    accessible: Option<bool>,
}

pub fn datastore(service: &mut Service, wanted: Datastore) -> anyhow::Result<()> {
    let datastore = find(service, "Datastore", &wanted.name)?;
    let world = &mut service.world;
    if let Some(percent) = wanted.free_percent {
        ensure!((0.0..=100.0).contains(&percent), "free_percent must be from 0 to 100");
        let capacity = world.get(&datastore, "summary.capacity").number().unwrap_or_default();
        let free = (capacity as f64 * percent / 100.0).ceil() as i64;
        world.set(&datastore, "summary.freeSpace", free);
        world.set(&datastore, "info.freeSpace", free);
    }
    if let Some(accessible) = wanted.accessible {
        world.set(&datastore, "summary.accessible", accessible);
        crate::estate::datastore::set_in_mounts(
            world,
            &datastore,
            "mountInfo.accessible",
            &accessible.into(),
        );
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Push {
    name: String,
    r#type: Option<String>,
    path: String,
    pushed: bool,
}

pub fn push(service: &mut Service, Push { name, r#type, path, pushed }: Push) -> anyhow::Result<()> {
    let object = find(service, r#type.as_deref().unwrap_or("ManagedEntity"), &name)?;
    ensure!(object.ty.resolve(&path).is_some(), "{} has no property {path}", object.ty.name);
    service.world.set_pushed(&object, path, pushed);
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hosts {
    hosts: Vec<String>,
}

pub fn in_maintenance(service: &mut Service, Hosts { hosts }: Hosts) {
    service.world.arriving_in_maintenance = hosts.into_iter().collect();
}

/// Each of two hosts takes the other's id. All else stays with the hardware.
pub fn swap_hosts(service: &mut Service, Hosts { hosts }: Hosts) -> anyhow::Result<()> {
    let [first, second] = &hosts[..] else { anyhow::bail!("name two hosts") };
    let (first, second) = (find(service, "HostSystem", first)?, find(service, "HostSystem", second)?);
    ensure!(first != second, "name two different hosts");
    service.rest.tags.swap(&first, &second);
    let world = &mut service.world;
    let moves = [(&first, &second), (&second, &first)].map(|(from, to)| {
        let mut properties = world.properties(from).clone();
        for path in ["configManager", "summary.host", "config.host"] {
            if properties.get(path).is_set() {
                properties = properties.with(path, world.get(to, path));
            }
        }
        (to, properties, world.extras.remove(from), world.guests(from).cloned().collect::<Vec<_>>())
    });
    for (host, properties, extras, guests) in moves {
        world.insert(host, properties);
        world.hold(host, false);
        world.extras.extend(extras.map(|extras| (host.clone(), extras)));
        guests.iter().for_each(|guest| world.set(guest, "runtime.host", host));
    }
    world.end_lags(|_| true);
    let other = |host: &Ref| {
        [(&first, &second), (&second, &first)].into_iter().find(|it| it.0 == host).map(|it| it.1)
    };
    for switch in world.all("DistributedVirtualSwitch").cloned().collect::<Vec<_>>() {
        let members = world.get(&switch, "config.host").items().iter().map(|member| {
            let swapped = member.get("config.host").reference().and_then(other);
            swapped.map_or_else(|| member.clone(), |host| member.with("config.host", host))
        });
        world.set(&switch, "config.host", Value::list(members));
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Esxcli {
    host: String,
    error: Option<String>,
}

pub fn esxcli(service: &mut Service, Esxcli { host, error }: Esxcli) -> anyhow::Result<()> {
    let host = find(service, "HostSystem", &host)?;
    service.world.extras.get_mut(&host).context("that host has no esxcli")?.esxcli_error = error;
    Ok(())
}
