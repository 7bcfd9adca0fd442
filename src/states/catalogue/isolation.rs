//! Audits that one kind of a host's traffic has VMkernel adapters to itself.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Map, Value, json};

use super::audit::{Audit, Verdict};
use super::{Definition, Name};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::distributed_portgroups::DISTRIBUTED_PORTGROUPS;
use crate::resources::gateway::GATEWAY;
use crate::resources::iscsi::{ISCSI, split_target};
use crate::resources::iscsi_bindings::{ISCSI_BINDINGS, bindings};
use crate::resources::nfs::NFS_DATASTORES;
use crate::resources::portgroups::STANDARD_PORTGROUPS;
use crate::resources::routes::ROUTES;
use crate::resources::vmkernel::{DISTRIBUTED, STACK, VMKERNEL_ADAPTERS, is_storage, services};
use crate::settings::{Setting, Snapshot, Table};
use crate::states::{Result, Seen, State};

pub const TRAFFIC_ISOLATED: Definition = Definition {
    names: &["vmware_esxi.traffic_isolated"],
    kind: Some(Kind::Esxi),
    arguments: &["vlan"],
    inherited: &[],
    doc: "The VMkernel adapters for the traffic `name` (`management`, `vmotion` or `storage`) carry no other. With `vlan`, \
          one id or several, their port groups are on one of those. Storage is vSAN, NVMe, iSCSI and NFS. It is not \
          applicable to a host that has no such traffic. Audit only.",
    parse: &parse,
};

const STORAGE: &str = "storage";

fn parse(name: &Name, fields: &Fields) -> Result<Box<dyn State>> {
    let traffic = input::choice(name.value, &["management", "vmotion", STORAGE])
        .map_err(|error| format!("name: {error}"))?;
    let id = |text: String| input::integer_in(&text.into(), 0..=4095);
    let vlans: Option<Vec<i64>> =
        fields.get("vlan", |value| input::list(value)?.into_iter().map(id).collect())?;
    if vlans.as_ref().is_some_and(Vec::is_empty) {
        return Err("vlan: it is empty; give a VLAN, or leave it out".to_owned().into());
    }
    let mut reads = vec![&VMKERNEL_ADAPTERS];
    reads.extend(vlans.is_some().then_some(&STANDARD_PORTGROUPS));
    if traffic == STORAGE {
        reads.extend([&NFS_DATASTORES, &ISCSI, &ISCSI_BINDINGS, &ROUTES, &GATEWAY]);
    }
    let reads = reads.into_iter().map(|resource| resource.family()).collect();
    // A distributed port group's VLAN is another object's setting, so it is looked at again at each sweep.
    let ages = vlans.is_some();
    Audit { reads, ages, judge: move |seen: &Seen| judge(seen, &traffic, vlans.as_deref()) }.state()
}

fn judge(seen: &Seen, traffic: &str, vlans: Option<&[i64]>) -> Result<Verdict> {
    let table = seen.table(&VMKERNEL_ADAPTERS.family())?;
    let is_its = |service: &&str| if traffic == STORAGE { is_storage(service) } else { *service == traffic };
    let mut adapters: BTreeSet<_> =
        table.names("present").filter(|device| services(table, device).iter().any(is_its)).collect();
    let mut doubts = Vec::new();
    if traffic == STORAGE {
        adapters.extend(storage_adapters(seen.settings, table, &mut doubts)?);
    }
    let (mut found, mut faults) = (Map::new(), Vec::new());
    for device in adapters {
        let carried = services(table, device);
        let others = input::join(carried.iter().filter(|service| !is_its(service)));
        if !others.is_empty() {
            faults.push(format!("{device} carries {others} beside {traffic}"));
        }
        let mut shown = json!({"services": carried});
        match vlans.map(|allowed| (allowed, vlan(seen, table, device))) {
            Some((allowed, Ok(vlan))) => {
                if !input::integer(&vlan).is_ok_and(|id| allowed.contains(&id)) {
                    faults.push(format!("{device} is on VLAN {vlan}, not {}", input::join(allowed)));
                }
                shown["vlan"] = vlan;
            }
            Some((_, Err(doubt))) => doubts.push(doubt),
            None => {}
        }
        found.insert(device.into(), shown);
    }
    match (faults.is_empty(), doubts.into_iter().next()) {
        (true, Some(doubt)) => Err(doubt.into()),
        _ if found.is_empty() && traffic == "management" => {
            Err("the host names no adapter for management".to_owned().into())
        }
        _ if found.is_empty() => Ok(Verdict::NotApplicable(format!("no VMkernel adapter carries {traffic}"))),
        (passes, _) => Ok(Verdict::Judged {
            passes,
            field: traffic.into(),
            found: found.into(),
            expected: Value::from_iter(
                [("only", json!(traffic))].into_iter().chain(vlans.map(|ids| ("vlan", json!(ids)))),
            ),
            summary: Some(faults.join("; ")),
        }),
    }
}

fn vlan(seen: &Seen, adapters: &Table, device: &str) -> std::result::Result<Value, String> {
    let group = adapters
        .get(&format!("{device}.port_group_name"))
        .ok_or(format!("{device} is on no port group, so its VLAN is unknown"))?;
    let key = format!("{group}.vlan");
    let held = if adapters.json(&format!("{device}.{DISTRIBUTED}")) == true {
        let datacenter = seen
            .object
            .profile()
            .datacenter
            .as_ref()
            .and_then(|it| seen.inventory.find_moid(&seen.object.vcenter, &it.moid));
        let datacenter = datacenter
            .ok_or("distributed port groups are not watched; add datacenter to the engine's `kinds`")?;
        datacenter.snapshot().table(&DISTRIBUTED_PORTGROUPS.family())?.get(&key).cloned()
    } else {
        seen.settings.table(&STANDARD_PORTGROUPS.family())?.get(&key).cloned()
    };
    let held = held.ok_or(format!("the VLAN of {group}, which {device} is on, is not visible"))?.to_json();
    Ok(input::integer(&held).map_or(held, Value::from))
}

/// Those that iSCSI is bound to, or that lead to an iSCSI target or NFS server. `doubts` gets what cannot be told.
fn storage_adapters<'a>(
    settings: &Snapshot,
    adapters: &'a Table,
    doubts: &mut Vec<String>,
) -> Result<Vec<&'a str>> {
    let (nfs, iscsi) = (settings.table(&NFS_DATASTORES.family())?, settings.table(&ISCSI.family())?);
    let text = |table: &Table, item: &str, field: &str| {
        table.get(&format!("{item}.{field}")).map(Setting::to_string).unwrap_or_default()
    };
    let mut servers: Vec<String> = Vec::new();
    for name in nfs.names("server") {
        servers.extend(text(nfs, name, "server").split(',').map(String::from));
    }
    let mut found = Vec::new();
    for name in iscsi.names("targets") {
        let targets = iscsi.get(&format!("{name}.targets")).map_or(&[][..], Setting::items);
        let bound: Vec<_> = match settings.table(&ISCSI_BINDINGS.family()) {
            Ok(table) => bindings(table)
                .filter(|(_, to)| *to == text(iscsi, name, "device"))
                .map(|(device, _)| device)
                .collect(),
            Err(reason) => {
                doubts.push(reason);
                continue;
            }
        };
        found.extend(adapters.names("present").filter(|device| bound.contains(device)));
        servers.extend(
            targets
                .iter()
                .filter(|_| bound.is_empty())
                .filter_map(|target| Some(split_target(target)?.0.into())),
        );
    }
    let next_to = |address: IpAddr| {
        let is_next = |device: &&str| {
            text(adapters, device, "subnet").parse::<IpNet>().is_ok_and(|subnet| subnet.contains(&address))
        };
        Vec::from_iter(
            adapters
                .names("present")
                .filter(is_next)
                .filter(|device| text(adapters, device, STACK) == "default"),
        )
    };
    let (routes, gateway) = (settings.table(&ROUTES.family())?, settings.table(&GATEWAY.family())?);
    let router = |address: IpAddr| {
        let covering = routes
            .names("gateway")
            .filter_map(|name| name.parse::<IpNet>().ok())
            .filter(|network| network.contains(&address));
        let router = covering
            .max_by_key(IpNet::prefix_len)
            .map(|network| text(routes, &network.to_string(), "gateway"));
        router.or(gateway.get("gateway").filter(|_| address.is_ipv4()).map(Setting::to_string))?.parse().ok()
    };
    for server in servers {
        let hops = server
            .parse::<IpAddr>()
            .into_iter()
            .flat_map(|address| [Some(address), router(address)])
            .flatten();
        match hops.map(next_to).find(|devices| !devices.is_empty()) {
            Some(devices) => found.extend(devices),
            None => doubts.push(format!(
                "the adapter that leads to {server} can be told only from an IPv4 address; check it by hand"
            )),
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::ReadError;

    fn table(values: Value) -> Table {
        let setting = |value: &Value| match value {
            Value::Array(_) => Setting::List(input::list(value).unwrap()),
            value => Setting::Text(input::text(value).unwrap()),
        };
        values.as_object().unwrap().iter().map(|(key, value)| (key, setting(value))).collect()
    }

    /// The adapters and the doubts, on a host with vmk0 on 10.0.0.0/24, vmk1 on 10.0.1.0/24 and vmk2 on 10.0.2.0/24.
    fn found(nfs: Value, iscsi: Value, bound: Option<Value>) -> (String, usize) {
        let fields = |n| {
            [("present", "true".into()), ("subnet", format!("10.0.{n}.0/24")), (STACK, "default".into())]
                .map(|(field, value)| (format!("vmk{n}.{field}"), value))
        };
        let adapters = table((0..3).flat_map(fields).collect());
        let settings = Snapshot::from_iter([
            (NFS_DATASTORES.family(), Ok(table(nfs))),
            (ISCSI.family(), Ok(table(iscsi))),
            (ISCSI_BINDINGS.family(), bound.map(table).ok_or(ReadError::Unavailable("refused"))),
            (
                ROUTES.family(),
                Ok(table(json!({"10.8.0.0/16.gateway": "10.0.1.1", "10.8.8.0/24.gateway": "10.0.2.1"}))),
            ),
            (GATEWAY.family(), Ok(table(json!({"gateway": "10.0.0.1"})))),
        ]);
        let mut doubts = Vec::new();
        (input::join(storage_adapters(&settings, &adapters, &mut doubts).unwrap()), doubts.len())
    }

    #[test]
    fn a_storage_server_is_reached_as_the_host_would_route_it() {
        for (server, adapter) in
            [("10.0.2.9", "vmk2"), ("10.8.1.9", "vmk1"), ("10.8.8.9", "vmk2"), ("192.0.2.9", "vmk0")]
        {
            assert_eq!(found(json!({"a.server": server}), json!({}), None), (adapter.into(), 0), "{server}");
        }
        assert_eq!(found(json!({"a.server": "nas.lab.test"}), json!({}), None), (String::new(), 1));
    }

    #[test]
    fn bound_adapters_stand_for_the_targets_and_unread_ones_are_a_doubt() {
        let iscsi = || json!({"software.targets": ["10.0.1.9:3260"], "software.device": "vmhba65"});
        assert_eq!(found(json!({}), iscsi(), Some(json!({}))), ("vmk1".into(), 0));
        assert_eq!(found(json!({}), iscsi(), Some(json!({"bound_to.vmk2": "vmhba65"}))), ("vmk2".into(), 0));
        assert_eq!(found(json!({}), iscsi(), None), (String::new(), 1));
    }
}
