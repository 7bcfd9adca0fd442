//! A cluster's DRS settings.

use super::options;
use crate::settings::prelude::*;

pub static DRS: Resource = Resource {
    name: "drs",
    kinds: &[Kind::Cluster],
    manager: Manager::Object,
    source: Source::Properties(&["configurationEx"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[
        Field::new("enabled", Type::Flag, "DRS is on"),
        Field::new("enable_vm_behavior_overrides", Type::Flag, "A VM may have its own automation level"),
        Field::new(
            "default_vm_behavior",
            Type::Choice(&[&["manual"], &["partiallyAutomated"], &["fullyAutomated"]]),
            "The automation level",
        ),
        Field::new("vmotion_rate", Type::Number(1, 5), "The migration threshold, as the vSphere client shows it"),
        ADVANCED_SETTING,
    ],
    own: &[],
    privileges: &["Host.Inventory.EditCluster"],
    tasks: &["reconfigure"],
    read,
    context: &[Input::Through("resourcePool", "resourcePool")],
    calls,
    risk: |change, _| if switches_off(change) { Risk::Destructive } else { Risk::Safe },
    states: States::Written { capture, capture_reads: &[] },
};

pub const ADVANCED: &str = "advanced_settings.";
pub(super) const ADVANCED_SETTING: Field = Field::new("advanced_settings.*", Type::AsHeld, "An advanced option's text");

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let Some(drs) = raw.value.get("drsConfig") else { return Ok(Table::default()) };
    // The vSphere client shows 6 minus the API's number.
    let rate = drs.text_at("vmotionRate").and_then(|rate| rate.parse::<i32>().ok()).map(|rate| 6 - i64::from(rate));
    let mut entries = Entries::default();
    entries.flag("enabled", drs, "enabled").flag("enable_vm_behavior_overrides", drs, "enableVmBehaviorOverrides");
    entries.text("default_vm_behavior", drs, "defaultVmBehavior").add("vmotion_rate", rate.map(Setting::Int));
    Ok(with_advanced(entries, drs))
}

pub(super) fn with_advanced(mut entries: Entries, config: &Element) -> Table {
    for option in config.all("option").filter(options::is_filled) {
        entries.text(&format!("{ADVANCED}{}", option.text_at("key").unwrap_or_default()), option, "value");
    }
    entries.table()
}

/// The elements for those of `fields`, given as (ours, vSphere's) in the schema's order, that change.
pub(super) fn changed(change: &Change, fields: &[(&str, &str)]) -> Vec<Element> {
    fields.iter().filter_map(|(field, name)| Some(Element::leaf(name, change.new_value(field)?))).collect()
}

/// If any changes, the whole list, which is right whether vCenter merges it or replaces it.
pub(super) fn advanced_options(change: &Change, now: &Now) -> Vec<Element> {
    if !change.edits.iter().any(|edit| edit.field.starts_with(ADVANCED)) {
        return Vec::new();
    }
    let kept = now.table.iter().filter(|(key, _)| change.edit(key).is_none()).map(|(key, value)| (key, Some(value)));
    let all = kept.chain(change.edits.iter().map(|edit| (edit.field.as_str(), edit.new.as_ref())));
    all.filter_map(|(key, value)| Some(options::value("option", key.strip_prefix(ADVANCED)?, value))).collect()
}

pub(super) fn reconfigure(config: Element) -> Call {
    let spec = Element::node("spec", [config]).typed("ClusterConfigSpecEx");
    Call::new("ReconfigureComputeResource_Task", [spec, Element::leaf("modify", true)])
}

fn switches_off(change: &Change) -> bool {
    change.new_value("enabled") == Some(&Setting::Bool(false))
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let change = &changes[0];
    let mut config = changed(change, &[("enabled", "enabled"), ("default_vm_behavior", "defaultVmBehavior")]);
    if let Some(Setting::Int(rate)) = change.new_value("vmotion_rate") {
        config.push(Element::leaf("vmotionRate", 6 - rate));
    }
    config.extend(advanced_options(change, now));
    let danger = (switches_off(change) && !now.context.list("resourcePool").is_empty())
        .then(|| "switching DRS off deletes the cluster's resource pools".into());
    Ok(vec![reconfigure(Element::node("drsConfig", config)).dangerous(danger)])
}

fn capture(sls: &mut Sls, original: &Original) {
    let arguments = captured(sls, original, &["enabled", "default_vm_behavior", "vmotion_rate"]);
    sls.state("drs", "vmware_cluster.drs_configured", arguments);
}

/// These fields as arguments, and `advanced_settings`.
pub(super) fn captured(sls: &mut Sls, original: &Original, fields: &[&str]) -> Value {
    // Empty text removes an option, which brings back a peer that has one more.
    let absent = Setting::Text(String::new());
    let theirs = original.peers.iter().flat_map(|peer| peer.keys()).map(|key| (key, &absent));
    let entries: Table = original.table.iter().chain(theirs).map(|(key, value)| (key, value.clone())).collect();
    let entries = entries.iter().filter_map(|(key, value)| Some((key.strip_prefix(ADVANCED)?, value)));
    let advanced = original.copyable(sls, entries);
    let mut arguments = original.values(fields);
    if !advanced.is_empty() {
        arguments["advanced_settings"] = advanced.into_iter().collect();
    }
    arguments
}
