//! The VMkernel adapters that are bound to iSCSI. vSphere has no property for them.

use super::iscsi::{self, BUS_ADAPTERS, PATHS, SOFTWARE};
use super::vswitches::VMKERNEL;
use crate::settings::prelude::*;
use crate::vsphere::esxcli::ReadCommand;

pub static ISCSI_BINDINGS: Resource = Resource {
    name: "iscsi_bindings",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("iscsiManager"),
    source: Source::Esxcli(ReadCommand::new("iscsi networkportal list")),
    live: Live::OnDemand,
    layout: Layout::Fields,
    fields: &[
        Field::new(BOUND, Type::Set(Item::Word), "the VMkernel adapters that are bound to any iSCSI adapter"),
        Field::new("bound_to.*", Type::Text, "the iSCSI adapter of one of them").audit_only().gauge(),
    ],
    own: &["bound_to"],
    privileges: &["Host.Config.Storage"],
    tasks: &["bindvnic"],
    read,
    context: &[Input::Property(BUS_ADAPTERS), Input::Property(PATHS), Input::Property(VMKERNEL), Input::Property(STORAGE_SYSTEM)],
    calls,
    risk: |_, _| Risk::Disruptive,
    states: States::Listed {
        getter: "vmware_esxi.get_iscsi_bindings",
        noun: "iSCSI port binding",
        capture,
        capture_reads: &[Input::Property(BUS_ADAPTERS)],
    },
};

pub const BOUND: &str = "bound_adapters";
/// Given where the same state switches software iSCSI on, or gives it its first targets, so that no VM uses it yet.
pub const IS_UNUSED: &str = "unused";
const STORAGE_SYSTEM: &str = "configManager.storageSystem";

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let (mut entries, mut bound) = (Entries::default(), Vec::new());
    for row in &raw.value.children {
        let column = |name: &'static str| {
            let found = row.children.iter().find(|column| column.name.eq_ignore_ascii_case(name));
            found.map(|column| column.text.to_string()).ok_or(ReadError::Unset(name))
        };
        let device = column("Vmknic")?;
        entries.add(&format!("bound_to.{device}"), Some(Setting::Text(column("Adapter")?)));
        bound.push(device);
    }
    Ok(entries.list(BOUND, entries::set(bound)).table())
}

/// Each bound VMkernel adapter, with its iSCSI adapter's device.
pub fn bindings(table: &Table) -> impl Iterator<Item = (&str, String)> {
    table.iter().filter_map(|(key, adapter)| Some((key.strip_prefix("bound_to.")?, adapter.to_string())))
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let wanted = changes[0].new_value(BOUND).map_or(&[][..], Setting::items);
    let new: Vec<_> = wanted.iter().filter(|device| bindings(now.table).all(|(bound, _)| bound != *device)).collect();
    let devices = || now.context.list(VMKERNEL).iter().filter_map(|adapter| adapter.text_at("device"));
    let missing: Vec<_> = new.iter().filter(|name| devices().all(|device| device != name.as_str())).collect();
    if let Some(name) = missing.first() {
        let reason = format!("{BOUND}: '{name}' is not a VMkernel adapter of this host; {}", input::hint(name, devices()));
        return Err(Refusal::new(reason).until_changed(missing.iter().map(|name| format!("vmkernel_adapters.{name}"))));
    }
    let Some(software) = iscsi::find(now.context, SOFTWARE) else {
        return changes[0].asked(IS_UNUSED).map(|_| Vec::new()).ok_or_else(iscsi::is_off);
    };
    let own = software.text_at("device").unwrap_or_default();
    let pair = |adapter: &str, device: &str| vec![Element::leaf("iScsiHbaName", adapter), Element::leaf("vnicDevice", device)];
    let bind = new.iter().map(|device| Call::new("BindVnic", pair(own, device)));
    let old = bindings(now.table).filter(|(bound, _)| wanted.iter().all(|device| device != bound));
    let unbind = old.map(|(device, adapter)| Call::new("UnbindVnic", [pair(&adapter, device), vec![Element::leaf("force", false)]].concat()));
    // The first binding takes the sessions off every other adapter. A further one only adds paths.
    let is_first = bindings(now.table).all(|(_, adapter)| adapter != own);
    let danger = iscsi::danger(software, now).filter(|_| changes[0].asked(IS_UNUSED).is_none());
    let bind = bind.map(|call| call.dangerous(danger.clone().filter(|_| is_first)));
    let storage = now.context.get(STORAGE_SYSTEM).and_then(Element::reference);
    let rescan = storage.map(|storage| Call::new("RescanHba", [Element::leaf("hbaDevice", own)]).on(&storage));
    Ok(bind.chain(unbind.map(|call| call.dangerous(danger.clone()))).chain(rescan).collect())
}

/// It comes before the targets, since binding an adapter that is in use needs `force`.
fn capture(sls: &mut Sls, original: &Original) {
    let software = iscsi::find(original.context, SOFTWARE).and_then(|adapter| adapter.text_at("device"));
    let bound = bindings(original.table).filter(|(_, adapter)| Some(adapter.as_str()) == software);
    let bound: Vec<_> = bound.map(|(device, _)| device).collect();
    if !bound.is_empty() {
        sls.state("iSCSI port binding", "vmware_esxi.iscsi_configured", json!({"enabled": true, BOUND: bound}));
    }
}
