//! Software iSCSI. No target is ever contacted.

use serde_json::json;

use super::esxcli::{self, text};
use super::{Call, done, extras, item, one_of, put_item};
use crate::estate::storage;
use crate::model::{Fault, Outcome, Ref, Value, data};
use crate::world::World;

const ADAPTERS: &str = "config.storageDevice.hostBusAdapter";
const ENABLED: &str = "config.storageDevice.softwareInternetScsiEnabled";
const PORTALS: &str = "iscsi.networkportal.list";
const PROHIBITED: &str = "chapProhibited";
pub const SEND: &str = "configuredSendTarget";
pub const STATIC: &str = "configuredStaticTarget";

/// The adapter goes with its settings.
pub fn enable(world: &mut World, call: &Call) -> Outcome {
    let (host, enabled) = (&call.this, call.arg("enabled").is_true());
    let all = world.get(host, ADAPTERS);
    if world.get(host, ENABLED).is_true() == enabled {
        return done();
    }
    let name = world.get(host, "config.network.dnsConfig.hostName").text();
    let device = (64..).map(|number| format!("vmhba{number}")).find(|it| all.find("device", it).is_none());
    let all = match enabled {
        true => all.upsert("device", storage::iscsi_adapter(&device.unwrap_or_default(), name)),
        false => all.without("isSoftwareBased", "true"),
    };
    world.set(host, ADAPTERS, all);
    world.set(host, ENABLED, enabled);
    let extras = extras(world, host)?;
    extras.esxcli.insert(PORTALS.into(), json!([]));
    extras.secrets.chap = Default::default();
    done()
}

fn adapter(world: &World, host: &Ref, device: &str) -> Outcome {
    let found = item(world, host, ADAPTERS, "device", device)?;
    if found.type_name() == "HostInternetScsiHba" { Ok(found) } else { Err(Fault::not_found(device)) }
}

pub fn rescan(world: &mut World, call: &Call) -> Outcome {
    if call.arg("hbaDevice").is_set() {
        item(world, &call.this, ADAPTERS, "device", call.arg("hbaDevice").text())?;
    }
    done()
}

pub fn set_name(world: &mut World, call: &Call) -> Outcome {
    let (old, name) = (adapter(world, &call.this, call.arg("iScsiHbaDevice").text())?, call.arg("iScsiName"));
    if !["iqn.", "eui."].iter().any(|start| name.text().starts_with(start)) {
        return Err(Fault::invalid_argument("iScsiName"));
    }
    put_item(world, &call.this, ADAPTERS, "device", old.with("iScsiName", name))
}

/// Adds targets to one of the adapter's two lists, or removes them.
pub fn change_targets(world: &mut World, call: &Call, list: &str, adds: bool) -> Outcome {
    let old = adapter(world, &call.this, call.arg("iScsiHbaDevice").text())?;
    let mut targets = old.get(list).items().to_vec();
    for target in call.arg("targets").items() {
        let (address, port) = (target.get("address").text(), target.get("port").number().unwrap_or(3260));
        if address.is_empty() || address.contains(char::is_whitespace) || !(1..=65535).contains(&port) {
            return Err(Fault::invalid_argument("targets"));
        }
        let inherited =
            old.get("authenticationProperties").with("chapInherited", true).with("mutualChapInherited", true);
        let target = target
            .with("port", port)
            .with("parent", old.get("device"))
            .with("authenticationProperties", inherited);
        let is_same =
            |other: &Value| ["address", "port", "iScsiName"].iter().all(|it| other.get(it) == target.get(it));
        match (targets.iter().position(is_same), adds) {
            (None, true) => targets.push(target),
            (Some(_), true) => {}
            (Some(index), false) => drop(targets.remove(index)),
            (None, false) => return Err(Fault::not_found(address)),
        }
    }
    put_item(world, &call.this, ADAPTERS, "device", old.with(list, Value::list(targets)))
}

/// Sets the adapter's CHAP, which its targets inherit. Each direction that is used needs a name and a secret.
pub fn set_chap(world: &mut World, call: &Call) -> Outcome {
    let old = adapter(world, &call.this, call.arg("iScsiHbaDevice").text())?;
    if call.arg("targetSet").is_set() {
        return Err(Fault::not_supported());
    }
    let levels = [PROHIBITED, "chapRequired", "chapPreferred", "chapDiscouraged"];
    one_of(call, "authenticationProperties.chapAuthenticationType", &levels)?;
    one_of(call, "authenticationProperties.mutualChapAuthenticationType", &levels[..2])?;
    let given = call.arg("authenticationProperties");
    let implied =
        Value::from(if given.get("chapAuthEnabled").is_true() { "chapPreferred" } else { PROHIBITED });
    let level = given.get("chapAuthenticationType").or(&implied).text();
    let is_mutual = given.get("mutualChapAuthenticationType").text() == "chapRequired";
    let secret = |prefix: &str, used: bool| {
        let [name, secret] = ["Name", "Secret"].map(|field| given.get(&format!("{prefix}{field}")).text());
        match used && (name.is_empty() || secret.is_empty()) {
            true => Err(Fault::invalid_argument(&format!("authenticationProperties.{prefix}Secret"))),
            false => Ok(used.then(|| secret.to_owned())),
        }
    };
    let (secret, mutual_secret) = (secret("chap", level != PROHIBITED)?, secret("mutualChap", is_mutual)?);
    if is_mutual && (level != "chapRequired" || secret == mutual_secret) {
        return Err(Fault::platform("Mutual CHAP needs CHAP to be required, and a secret of its own."));
    }
    let shown = data!("HostInternetScsiHbaAuthenticationProperties" {
        chapAuthEnabled: secret.is_some(), chapName: secret.is_some().then_some(given.get("chapName")),
        chapSecret: storage::masked_secret(), chapAuthenticationType: level,
        mutualChapName: is_mutual.then_some(given.get("mutualChapName")),
        mutualChapSecret: storage::masked_secret(),
        mutualChapAuthenticationType: if is_mutual { "chapRequired" } else { PROHIBITED },
    });
    let chap = &mut extras(world, &call.this)?.secrets.chap;
    (chap.secret, chap.mutual_secret) = (secret, mutual_secret);
    let inherited = shown.with("chapInherited", true).with("mutualChapInherited", true);
    let new = [SEND, STATIC].iter().fold(old.with("authenticationProperties", shown), |new, list| {
        new.with(
            list,
            Value::list(
                old.get(list).items().iter().map(|it| it.with("authenticationProperties", &inherited)),
            ),
        )
    });
    put_item(world, &call.this, ADAPTERS, "device", new)
}

pub fn is_bound(world: &World, host: &Ref, device: &str) -> bool {
    esxcli::rows(world, host, PORTALS).is_ok_and(|rows| rows.iter().any(|row| row["Vmknic"] == device))
}

pub fn bound(world: &mut World, call: &Call) -> Outcome {
    let (host, name) = (&call.this, call.arg("iScsiHbaName").text());
    adapter(world, host, name)?;
    let (rows, network) = (esxcli::rows(world, host, PORTALS)?, world.get(host, "config.network"));
    Ok(Value::list(rows.iter().filter(|row| row["Adapter"] == name).map(|row| {
        data!("IscsiPortInfo" {
            vnicDevice: text(&row["Vmknic"]), vnic: network.get("vnic").find("device", &text(&row["Vmknic"])),
            pnicDevice: text(&row["PhysicalNic"]), switchName: text(&row["Vswitch"]),
            portgroupName: text(&row["PortGroup"]), pathStatus: "notUsed",
        })
    })))
}

fn refusal(ty: &str, device: &str, reason: &str) -> Fault {
    Fault::new(data!(ty { vnicDevice: device }), format!("The VMkernel adapter {device} {reason}."))
}

pub fn bind(world: &mut World, host: &Ref, name: &str, device: &str) -> Outcome {
    adapter(world, host, name)?;
    let network = world.get(host, "config.network");
    let nic = network.get("vnic").find("device", device);
    let nic = nic.ok_or_else(|| refusal("IscsiFaultVnicNotFound", device, "does not exist"))?;
    if is_bound(world, host, device) {
        return Err(refusal("IscsiFaultVnicAlreadyBound", device, "is bound already"));
    }
    let group =
        network.get("portgroup").find("spec.name", nic.get("portgroup").text()).unwrap_or(Value::unset());
    let distributed =
        Ref::new("DistributedVirtualPortgroup", nic.get("spec.distributedVirtualPort.portgroupKey").text());
    let order = group
        .get("computedPolicy.nicTeaming.nicOrder")
        .or(world.get(&distributed, "config.defaultPortConfig.uplinkTeamingPolicy.uplinkPortOrder"));
    let active = order.get("activeNic").or(order.get("activeUplinkPort")).items();
    let uplink = match (active, order.get("standbyNic").or(order.get("standbyUplinkPort")).is_set()) {
        ([], _) => return Err(refusal("IscsiFaultVnicHasNoUplinks", device, "has no active uplink")),
        ([uplink], false) => uplink.text(),
        _ => return Err(refusal("IscsiFaultVnicHasMultipleUplinks", device, "has more than one uplink")),
    };
    let mut rows = esxcli::rows(world, host, PORTALS)?;
    rows.push(json!({
        "Adapter": name, "CompliantStatus": "compliant", "IPv4": nic.get("spec.ip.ipAddress").text(),
        "IPv4SubnetMask": nic.get("spec.ip.subnetMask").text(), "MACAddress": nic.get("spec.mac").text(),
        "MTU": nic.get("spec.mtu").number(), "PathStatus": "unused", "PhysicalNic": uplink,
        "PortGroup": nic.get("portgroup").text(), "Vmknic": device,
        "Vswitch": group.get("spec.vswitchName").text(),
    }));
    esxcli::store(world, host, PORTALS, rows.into())
}

pub fn unbind(world: &mut World, host: &Ref, name: &str, device: &str) -> Outcome {
    adapter(world, host, name)?;
    let mut rows = esxcli::rows(world, host, PORTALS)?;
    let index = rows.iter().position(|row| row["Adapter"] == name && row["Vmknic"] == device);
    rows.remove(index.ok_or_else(|| refusal("IscsiFaultVnicNotBound", device, "is not bound"))?);
    esxcli::store(world, host, PORTALS, rows.into())
}
