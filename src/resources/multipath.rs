//! How a host chooses among its paths to each storage device.
//!
//! It is polled, and not watched: with some hundred devices a host's `storageDevice` runs to megabytes.

use std::collections::{BTreeMap, HashMap};

use super::network_security::literal;
use crate::settings::prelude::*;

pub static MULTIPATH: Resource = Resource {
    name: "multipath",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("storageSystem"),
    source: Source::OfManager(DEVICES),
    live: Live::OnDemand,
    layout: Layout::Items,
    fields: &[
        Field::new("policy", Type::Name, "how a path is chosen"),
        Field::new("vendor", Type::Text, "who made the device").audit_only(),
        Field::new("model", Type::Text, "its model").audit_only(),
        Field::new("paths", Type::Number(0, 4096), "how many paths it has").audit_only(),
        Field::new("dead_paths", Type::Number(0, 4096), "how many of them are dead").audit_only(),
    ],
    own: &["local", "*.dead_paths"],
    privileges: &["Host.Config.Storage"],
    tasks: &["multipath"],
    read,
    context: &[Input::OfManager(DEVICES)],
    calls,
    risk: |_, _| Risk::Disruptive,
    states: States::Listed { getter: "vmware_esxi.list_multipath", noun: "storage device", capture, capture_reads: &[] },
};

const DEVICES: &str = "storageDeviceInfo";
/// Starts the name of a device that no other host shares.
pub const LOCAL: &str = "local.";

/// Our name for a policy, the native plug-in's, and the high-performance plug-in's.
const POLICIES: [[&str; 3]; 6] = [
    ["round_robin", "VMW_PSP_RR", "LB-RR"],
    ["fixed", "VMW_PSP_FIXED", "FIXED"],
    ["mru", "VMW_PSP_MRU", ""],
    ["", "", "LB-IOPS"],
    ["", "", "LB-BYTES"],
    ["", "", "LB-Latency"],
];

fn column(is_high_performance: bool) -> usize {
    if is_high_performance { 2 } else { 1 }
}

/// vSphere's name for the policy `asked`, on a device whose policy is `held`.
pub fn spelt_for(asked: &str, held: &str) -> String {
    let column = column(POLICIES.iter().any(|names| names[2].eq_ignore_ascii_case(held)));
    let known = POLICIES.iter().find(|names| input::choice(&asked.into(), &names[..]).is_ok());
    known.map(|names| names[column]).filter(|name| !name.is_empty()).unwrap_or(asked).into()
}

/// Each device's name as an item, the device, and its paths and policy.
fn units(all: &Element) -> Vec<(String, &Element, &Element)> {
    let devices: HashMap<_, _> = all.all("scsiLun").map(|device| (device.text_at("key"), device)).collect();
    let units = all.get("multipathInfo").into_iter().flat_map(|info| info.all("lun"));
    let named = units.filter(|unit| unit.get("policy.policy").is_some()).filter_map(|unit| {
        let device = *devices.get(&unit.text_at("lun"))?;
        let is_shared = device.text_at("lunType") == Some("disk") && device.flag_at("localDisk") != Some(true);
        let name = device.text_at("canonicalName").or(unit.text_at("id"))?;
        Some((if is_shared { name.into() } else { format!("{LOCAL}{name}") }, device, unit))
    });
    named.collect()
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for (name, device, unit) in units(raw.value) {
        entries.item(&name).text("policy", unit, "policy.policy");
        for field in ["vendor", "model"] {
            entries.add(field, Some(Setting::Text(device.text_at(field).unwrap_or_default().trim().into())));
        }
        let dead = unit.all("path").filter(|path| path.text_at("state").or(path.text_at("pathState")) == Some("dead"));
        entries.add("paths", Some(Setting::Int(unit.all("path").count() as i64)));
        entries.add("dead_paths", Some(Setting::Int(dead.count() as i64)));
    }
    Ok(entries.table())
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let units = now.context.get(DEVICES).map(units).unwrap_or_default();
    let is_high_performance =
        |unit: &Element| unit.get("policy").and_then(|policy| policy.kind.as_deref()) == Some("HostMultipathInfoHppLogicalUnitPolicy");
    let call = |change: &Change| {
        let gone = || Refusal::new(format!("the device {} is gone from this host", change.item));
        let &(_, _, unit) = units.iter().find(|(name, ..)| *name == change.item).ok_or_else(gone)?;
        // An array's own plug-in is known by the devices that use it.
        let alike = units.iter().filter(|(_, _, other)| is_high_performance(other) == is_high_performance(unit));
        let built_in = POLICIES.iter().map(|names| names[column(is_high_performance(unit))]).filter(|name| !name.is_empty());
        let known: indexmap::IndexSet<_> = built_in.chain(alike.filter_map(|(_, _, other)| other.text_at("policy.policy"))).collect();
        let asked = change.new_value("policy").map(Setting::to_string).unwrap_or_default();
        let Some(&name) = known.iter().find(|name| name.eq_ignore_ascii_case(&asked)) else {
            let hint = input::hint(&asked, known.iter().copied());
            return Err(Refusal::new(format!("policy: '{asked}' is not one that {} can have; {hint}", change.item)));
        };
        let id = Element::leaf("lunId", unit.text_at("id").unwrap_or_default());
        let mut policy = Element::node("policy", [Element::leaf("policy", name)]);
        // A fixed policy needs a path, and the one in use moves no traffic.
        let in_use = unit.all("path").find(|path| path.flag_at("isWorkingPath") == Some(true)).or(unit.get("path"));
        let in_use = in_use.and_then(|path| path.text_at("name")).unwrap_or_default();
        if name == "VMW_PSP_FIXED" {
            policy.children.push(Element::leaf("prefer", in_use));
            policy = policy.typed("HostMultipathInfoFixedLogicalUnitPolicy");
        }
        Ok(Call::new(if is_high_performance(unit) { "UpdateHppMultipathLunPolicy" } else { "SetMultipathLunPolicy" }, [id, policy]))
    };
    changes.iter().map(call).collect()
}

/// One state for each model whose devices agree, which then covers devices that come later.
fn capture(sls: &mut Sls, original: &Original) {
    let mut models = BTreeMap::<_, Vec<_>>::new();
    for name in original.table.names("policy").filter(|name| !name.starts_with(LOCAL)) {
        let [vendor, model, policy] =
            ["vendor", "model", "policy"].map(|field| original.table.get(&format!("{name}.{field}")).map(Setting::to_string).unwrap_or_default());
        models.entry((vendor, model)).or_default().push((name, policy));
    }
    for ((vendor, model), devices) in models {
        if devices.iter().all(|(_, policy)| *policy == devices[0].1) {
            let arguments = json!({"name": "*", "vendor": literal(&vendor), "model": literal(&model), "policy": devices[0].1});
            sls.state(&format!("path policy of {vendor} {model}"), "vmware_esxi.multipath_policy", arguments);
            continue;
        }
        for (name, policy) in devices {
            sls.state(&format!("path policy of {name}"), "vmware_esxi.multipath_policy", json!({"name": name, "policy": policy}));
        }
    }
}
