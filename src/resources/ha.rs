//! A cluster's HA settings.

use super::drs::{ADVANCED, ADVANCED_SETTING, advanced_options, captured, changed, reconfigure, with_advanced};
use super::groups::HOSTS;
use super::{admission, references};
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
        admission::FIELDS[0],
        admission::FIELDS[1],
        admission::FIELDS[2],
        admission::FIELDS[3],
        admission::FIELDS[4],
        admission::FIELDS[5],
        admission::FIELDS[6],
        Field::new(
            "heartbeat_policy",
            Type::Choice(&[&["allFeasibleDs"], &["userSelectedDs"], &["allFeasibleDsWithUserPreference"]]),
            "Which datastores may carry heartbeats",
        )
        .added_later(),
        Field::new(HEARTBEATS, Type::Set(Item::Account), "The datastores that are preferred for them").names_objects().added_later(),
        ADVANCED_SETTING,
    ],
    own: OWN,
    privileges: &["Host.Inventory.EditCluster"],
    tasks: &["reconfigure"],
    read,
    context: &[Input::Property("configurationEx"), Input::Each(HOSTS, &["name"]), Input::Each(DATASTORES, &["name"])],
    calls,
    risk: |_, _| Risk::Safe,
    states: States::Written { capture, capture_reads: &[] },
};

const HEARTBEATS: &str = "heartbeat_datastores";
const OWN: &[&str] = &["failover_hosts", HEARTBEATS];
const DATASTORES: &[&str] = &["datastore"];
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
    entries.text("heartbeat_policy", ha, "hBDatastoreCandidatePolicy").list(HEARTBEATS, references::all(ha, "heartbeatDatastore"));
    ha.get("admissionControlPolicy").inspect(|policy| admission::read(&mut entries, policy));
    Ok(with_advanced(entries, ha))
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    const ORDER: &[&str] = &["restartPriority", "restartPriorityTimeout", "isolationResponse", "vmToolsMonitoringSettings"];
    let change = &changes[0];
    let held = |name: &str| now.context.get("configurationEx")?.get("dasConfig")?.get(name);
    let mut config = changed(change, &[("enabled", "enabled"), ("vm_monitoring", "vmMonitoring"), ("host_monitoring", "hostMonitoring")]);
    config.extend(admission::element(change, held("admissionControlPolicy"), now)?);
    config.extend(changed(change, &[("admission_control_enabled", "admissionControlEnabled")]));
    if change.edits_any(&["restart_priority", "isolation_response", "default_vm_monitoring"]) {
        // Sent whole, so that the defaults that we do not manage stay as they are.
        let mut defaults = held("defaultVmSettings").cloned().unwrap_or(Element::node("defaultVmSettings", []));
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
    config.extend(advanced_options(change, now));
    let datastores = change.new_value(HEARTBEATS);
    if datastores.is_some_and(|names| names.items().is_empty()) {
        let remedy = "leave it out, and set `heartbeat_policy: allFeasibleDs`, under which it is not used";
        return Err(Refusal::new(format!("{HEARTBEATS}: vSphere reads an empty list as no change; {remedy}")));
    }
    config.extend(references::elements("heartbeatDatastore", datastores, now.context.each(DATASTORES), "a datastore of this cluster")?);
    config.extend(changed(change, &[("heartbeat_policy", "hBDatastoreCandidatePolicy")]));
    Ok(vec![reconfigure(Element::node("dasConfig", config))])
}

fn capture(sls: &mut Sls, original: &Original) {
    let mut own: Vec<_> = original.table.keys().filter(|key| !key.starts_with(ADVANCED) && !OWN.contains(key)).collect();
    own.retain(|key| *key != "default_vm_monitoring");
    if original.value("admission_policy") == "hosts" {
        own.retain(|key| *key != "admission_policy");
        sls.leave_out("since it names this cluster's own hosts", ["ha.admission_policy"]);
    }
    let most = original.value("vm_monitoring");
    if most != NO_MONITORING && most != original.value("default_vm_monitoring") {
        own.retain(|key| *key != "vm_monitoring");
        sls.leave_out("since the default for VMs differs from it, and a state sets both", ["ha.vm_monitoring"]);
    }
    let arguments = captured(sls, original, &own);
    sls.state("ha", "vmware_cluster.ha_configured", arguments);
}
