//! A cluster's HA settings.

use super::drs::{ADVANCED, ADVANCED_SETTING, changed, reconfigure, with_advanced};
use crate::settings::prelude::*;

pub static HA: Resource = Resource {
    name: "ha",
    kinds: &[Kind::Cluster],
    manager: Manager::Object,
    source: Source::Properties(&["configurationEx"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[
        Field::new("enabled", Type::Flag, "HA is on"),
        Field::new("admission_control_enabled", Type::Flag, "Room is kept for a failover"),
        Field::new("host_monitoring", Type::Choice(&[&["enabled", "on"], &["disabled", "off"]]), "Hosts are watched"),
        Field::new("vm_monitoring", MONITORING, "The most that any VM is watched"),
        Field::new("default_vm_monitoring", MONITORING, "How a VM that has no setting of its own is watched").added_later(),
        Field::new("isolation_response", Type::Choice(&[&["none"], &["powerOff"], &["shutdown"]]), "What an isolated host does to its VMs"),
        Field::new(
            "restart_priority",
            Type::Choice(&[&["disabled"], &["lowest"], &["low"], &["medium"], &["high"], &["highest"]]),
            "How soon a VM is restarted",
        ),
        ADVANCED_SETTING,
    ],
    own: &[],
    privileges: &["Host.Inventory.EditCluster"],
    tasks: &["reconfigure"],
    read,
    context: &[Input::Property("configurationEx")],
    calls,
    risk: |_, _| Risk::Safe,
    states: States::Written { capture, capture_reads: &[] },
};

pub const NO_MONITORING: &str = "vmMonitoringDisabled";
const MONITORING: Type = Type::Choice(&[&[NO_MONITORING], &["vmMonitoringOnly"], &["vmAndAppMonitoring"]]);

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let Some(ha) = raw.value.get("dasConfig") else { return Ok(Table::default()) };
    let mut entries = Entries::default();
    entries.flag("enabled", ha, "enabled").flag("admission_control_enabled", ha, "admissionControlEnabled");
    entries.text("host_monitoring", ha, "hostMonitoring").text("vm_monitoring", ha, "vmMonitoring");
    let default = ha.text_at("defaultVmSettings.vmToolsMonitoringSettings.vmMonitoring").unwrap_or(NO_MONITORING);
    entries.add("default_vm_monitoring", Some(Setting::Text(default.into())));
    entries.text("isolation_response", ha, "defaultVmSettings.isolationResponse");
    entries.text("restart_priority", ha, "defaultVmSettings.restartPriority");
    Ok(with_advanced(entries, ha))
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    const ORDER: &[&str] = &["restartPriority", "restartPriorityTimeout", "isolationResponse", "vmToolsMonitoringSettings"];
    let change = &changes[0];
    let own = [
        ("enabled", "enabled"),
        ("vm_monitoring", "vmMonitoring"),
        ("host_monitoring", "hostMonitoring"),
        ("admission_control_enabled", "admissionControlEnabled"),
    ];
    let mut config = changed(change, &own);
    if change.edits_any(&["restart_priority", "isolation_response", "default_vm_monitoring"]) {
        // Sent whole, so that the defaults that we do not manage stay as they are.
        let held = now.context.get("configurationEx").and_then(|all| all.get("dasConfig.defaultVmSettings"));
        let mut defaults = held.cloned().unwrap_or(Element::node("defaultVmSettings", []));
        for field in changed(change, &[("restart_priority", "restartPriority"), ("isolation_response", "isolationResponse")]) {
            defaults.child_mut(&field.name, ORDER).text = field.text;
        }
        if let Some(level) = change.new_value("default_vm_monitoring").map(Setting::to_string) {
            let (tools, order) = (defaults.child_mut("vmToolsMonitoringSettings", ORDER), &["enabled", "vmMonitoring"]);
            tools.set("enabled", order, level != NO_MONITORING);
            tools.set("vmMonitoring", order, level);
        }
        config.push(defaults);
    }
    Ok(vec![reconfigure(Element::node("dasConfig", config))])
}

fn capture(sls: &mut Sls, original: &Original) {
    let (advanced, mut own): (Vec<_>, Vec<_>) = original.table.keys().partition(|key| key.starts_with(ADVANCED));
    own.retain(|key| *key != "default_vm_monitoring");
    let most = original.value("vm_monitoring");
    if most != NO_MONITORING && most != original.value("default_vm_monitoring") {
        own.retain(|key| *key != "vm_monitoring");
        sls.leave_out("since the default for VMs differs from it, and a state sets both", ["ha.vm_monitoring"]);
    }
    sls.state("ha", "vmware_cluster.ha_configured", original.values(&own));
    sls.leave_out("since no state sets them", advanced.iter().map(|key| format!("ha.{key}")));
}
