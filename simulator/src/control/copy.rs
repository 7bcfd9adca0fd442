//! Gives many hosts or machines the settings of one, so that a large estate is set up in a moment.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use super::find;
use crate::estate::datastore::{self, VOLUMES};
use crate::estate::{adapters, certificate, network};
use crate::model::{Ref, Value};
use crate::service::Service;
use crate::world::World;

/// What a copy takes from a machine.
const OF_A_MACHINE: [&str; 6] = [
    "config.extraConfig",
    "config.flags",
    "config.bootOptions",
    "config.migrateEncryption",
    "config.ftEncryptionMode",
    "customValue",
];
/// What a copy takes from a host, beside most of its `config`.
const OF_A_HOST: [&str; 3] = ["capability", "runtime.stateEncryption", "customValue"];
/// The parts of `config` that stay a host's own.
const OWN: [&str; 5] = ["host", "certificate", "fileSystemVolume", "network.pnic", "network.proxySwitch"];
/// Large parts of `config` that all the copies share, so their XML is written once.
const SHARED: [&str; 4] = ["option", "firewall", "service", "storageDevice.multipathInfo"];
const BUS_ADAPTERS: &str = "storageDevice.hostBusAdapter";

/// By device, such as `vmk1`.
type Addresses = HashMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copies {
    from: String,
    to: Vec<String>,
    /// By host.
    #[serde(default)]
    addresses: HashMap<String, Addresses>,
}

pub fn copy(service: &mut Service, Copies { from, to, addresses }: Copies) -> Result<()> {
    let model = find(service, "HostSystem", &from).or_else(|_| find(service, "VirtualMachine", &from));
    let model = model.ok().with_context(|| format!("there is no host or machine called {from}"))?;
    let world = &mut service.world;
    let named: HashMap<_, _> =
        world.all(model.ty.name).map(|it| (world.get(it, "name").text().to_owned(), it.clone())).collect();
    if model.is_a("HostSystem") {
        ensure!(world.get(&model, "config").is_set(), "{from} has no settings to copy");
        for path in SHARED.map(|part| format!("config.{part}")) {
            world.set(&model, &path, world.get(&model, &path).prerendered());
        }
    }
    for name in to {
        let object =
            named.get(&name).with_context(|| format!("there is no {} called {name}", model.ty.name))?;
        if model.is_a("HostSystem") {
            copy_host(world, &model, object, addresses.get(&name).unwrap_or(&Addresses::new()))
                .map_err(|error| anyhow::anyhow!("{name}: {error}"))?;
        } else {
            copy_paths(world, &model, object, &OF_A_MACHINE);
        }
        service.rest.tags.copy(&model, object);
    }
    Ok(())
}

fn copy_paths(world: &mut World, model: &Ref, object: &Ref, paths: &[&str]) {
    let own = world.properties(object).clone();
    world.insert(object, paths.iter().fold(own, |own, path| own.with(path, world.get(model, path))));
}

fn copy_host(world: &mut World, model: &Ref, host: &Ref, addresses: &Addresses) -> Result<()> {
    let (wanted, own) = (world.get(model, "config").clone(), world.get(host, "config").clone());
    ensure!(wanted.get("product") == own.get("product"), "it runs another release");
    let mut texts = adapter_texts(&wanted, &own, addresses)?;
    texts.insert(world.get(model, "name").text().into(), world.get(host, "name").text().into());
    let [old, new] = [&wanted, &own].map(|config| config.get("network.dnsConfig.hostName").text());
    let own_text = |text: &str| {
        let has_name = text == old || text.starts_with("iqn.");
        texts.get(text).cloned().or_else(|| has_name.then(|| text.replace(old, new)))
    };
    let network = wanted.get("network").with_texts(&own_text);
    let config = wanted
        .with("network", network.with("portgroup", with_own_machines(&network, own.get("network"))))
        .with(BUS_ADAPTERS, wanted.get(BUS_ADAPTERS).with_texts(&own_text));
    let config = OWN.iter().fold(config, |config, path| config.with(path, own.get(path)));
    let config = config.with("network", adapters::with_routes(config.get("network")));
    let carries = |service: &str, device: &str| adapters::carries(&wanted, service, device);
    world.set(host, "config", adapters::with_services(&config, carries));
    copy_paths(world, model, host, &OF_A_HOST);
    mount_exports(world, model, host);
    copy_extras(world, model, host, &texts)
}

/// The host's own IP and MAC addresses, by those that the model's VMkernel adapters have.
fn adapter_texts(wanted: &Value, own: &Value, addresses: &Addresses) -> Result<HashMap<String, String>> {
    let first_mac = own.get("network.pnic").items().first().map_or("", |nic| nic.get("mac").text());
    let owner = usize::from_str_radix(&first_mac.replace(':', ""), 16).context("it has no uplink")?;
    let mut texts = HashMap::new();
    for (index, adapter) in wanted.get("network.vnic").items().iter().enumerate() {
        let device = adapter.get("device").text();
        let kept = |path| Some(own.get("network.vnic").find("device", device)?.get(path).text().to_owned());
        let mac = kept("spec.mac").unwrap_or_else(|| network::mac(64 + index, owner));
        texts.insert(adapter.get("spec.mac").text().to_owned(), mac);
        let old = adapter.get("spec.ip.ipAddress").text();
        if !old.is_empty() {
            let address = addresses.get(device).cloned().or_else(|| kept("spec.ip.ipAddress"));
            let address = address.with_context(|| format!("give it an address for {device}"))?;
            texts.insert(old.to_owned(), address);
        }
    }
    Ok(texts)
}

/// The port groups of `network`, with the ports of the machines that run on `own` in place of the model's.
fn with_own_machines(network: &Value, own: &Value) -> Value {
    let is_machine = |port: &&Value| port.get("type").text() == "virtualMachine";
    Value::list(network.get("portgroup").items().iter().map(|group| {
        let before = own.get("portgroup").find("key", group.get("key").text()).unwrap_or(Value::unset());
        let of_the_host = group.get("port").items().iter().filter(|port| !is_machine(port));
        group.with(
            "port",
            Value::list(of_the_host.chain(before.get("port").items().iter().filter(is_machine))),
        )
    }))
}

fn mount_exports(world: &mut World, model: &Ref, host: &Ref) {
    for export in world.get(model, "datastore").clone().references() {
        let mounts = world.get(model, VOLUMES).clone();
        let mount = mounts.find("volume.name", world.get(export, "name").text());
        if let Some(mount) = mount.filter(|mount| mount.get("volume.remoteHost").is_set()) {
            datastore::mount(
                world,
                host,
                export,
                mount.get("volume"),
                mount.get("mountInfo.accessMode").text(),
            );
        }
    }
}

/// The host gets a certificate of its own, from the model's issuer.
fn copy_extras(world: &mut World, model: &Ref, host: &Ref, texts: &HashMap<String, String>) -> Result<()> {
    let mut extras = world.extras.get(model).context("its model is no host")?.clone();
    let rows = extras.esxcli.values_mut().filter_map(Json::as_array_mut).flatten();
    for cell in rows.filter_map(Json::as_object_mut).flat_map(|row| row.values_mut()) {
        if let Some(own) = cell.as_str().and_then(|text| texts.get(text)) {
            *cell = own.as_str().into();
        }
    }
    let info = extras.certificate.clone();
    world.extras.insert(host.clone(), extras);
    let issuer = info.get("issuer").text().trim_start_matches("O=").trim_end_matches(",CN=CA");
    certificate::issue(world, host, issuer, info.get("notAfter").text().parse().ok());
    Ok(())
}
