//! A cluster's DRS and HA settings.

use serde_json::Value;

use super::options::option_value;
use super::{Definition, new_value, wanting};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::settings::{Family, Setting};
use crate::states::{Access, Difference, Result, Rule, State, Want};
use crate::vsphere::Element;

const ADVANCED: &str = "advanced_settings.";

pub const DRS_CONFIGURED: Definition = Definition {
    names: &["vmware_cluster.drs_configured"],
    kind: Some(Kind::Cluster),
    arguments: &["enabled", "enable", "default_vm_behavior", "vmotion_rate", "advanced_settings"],
    inherited: &[],
    doc: "DRS is set so. `default_vm_behavior` is `manual`, `partiallyAutomated` or `fullyAutomated`; `vmotion_rate` is 1 \
          (conservative) to 5, as the vSphere client shows it; `advanced_settings` is a map, in which `\"\"` removes a key \
          and other keys are left alone.",
    parse: drs,
};

pub const HA_CONFIGURED: Definition = Definition {
    names: &["vmware_cluster.ha_configured"],
    kind: Some(Kind::Cluster),
    arguments: &[
        "enabled",
        "enable",
        "host_monitoring",
        "vm_monitoring",
        "isolation_response",
        "restart_priority",
        "admission_control_enabled",
    ],
    inherited: &[],
    doc: "HA is set so. `host_monitoring` is `enabled` or `disabled`; `vm_monitoring` is `vmMonitoringDisabled`, \
          `vmMonitoringOnly` or `vmAndAppMonitoring`; `isolation_response` is `none`, `powerOff` or `shutdown`; \
          `restart_priority` is `disabled`, `lowest`, `low`, `medium`, `high` or `highest`.",
    parse: ha,
};

fn chosen(family: Family, fields: &Fields, key: &str, choices: &[&str]) -> Result<Option<Want>> {
    Ok(Want::exactly(family, key, fields.get(key, |value| input::choice(value, choices))?.map(Setting::Text)))
}

fn enabled(family: Family, fields: &Fields) -> Result<Option<Want>> {
    Ok(Want::exactly(
        family,
        "enabled",
        fields.either(["enabled", "enable"], input::flag)?.map(Setting::Bool),
    ))
}

fn drs(_: &str, fields: &Fields) -> Result<Box<dyn State>> {
    let rate = fields.get("vmotion_rate", |rate| input::integer_in(rate, 1..=5))?;
    let mut wants = vec![
        enabled(Family::Drs, fields)?,
        chosen(
            Family::Drs,
            fields,
            "default_vm_behavior",
            &["manual", "partiallyAutomated", "fullyAutomated"],
        )?,
        Want::exactly(Family::Drs, "vmotion_rate", rate.map(Setting::Int)),
    ];
    for (key, value) in fields.get("advanced_settings", input::map)?.into_iter().flatten() {
        let rule = if value == "" { Rule::absent() } else { Rule::equal(value.clone()) };
        wants.push(Some(Want::new(Family::Drs, format!("{ADVANCED}{key}"), rule)));
    }
    Ok(Box::new(wanting(wants, DRS_CONFIGURED.arguments)?))
}

fn ha(_: &str, fields: &Fields) -> Result<Box<dyn State>> {
    let monitoring = |value: &Value| match input::flag(value) {
        Ok(enabled) => Ok(if enabled { "enabled" } else { "disabled" }.to_owned()),
        Err(_) => input::choice(value, &["enabled", "disabled"]),
    };
    let admission = fields.get("admission_control_enabled", input::flag)?;
    let wants = [
        enabled(Family::Ha, fields)?,
        Want::exactly(
            Family::Ha,
            "host_monitoring",
            fields.get("host_monitoring", monitoring)?.map(Setting::Text),
        ),
        chosen(
            Family::Ha,
            fields,
            "vm_monitoring",
            &["vmMonitoringDisabled", "vmMonitoringOnly", "vmAndAppMonitoring"],
        )?,
        chosen(Family::Ha, fields, "isolation_response", &["none", "powerOff", "shutdown"])?,
        chosen(
            Family::Ha,
            fields,
            "restart_priority",
            &["disabled", "lowest", "low", "medium", "high", "highest"],
        )?,
        Want::exactly(Family::Ha, "admission_control_enabled", admission.map(Setting::Bool)),
    ];
    Ok(Box::new(wanting(wants, HA_CONFIGURED.arguments)?))
}

/// The elements for those of `fields`, given as (our key, vSphere's name) in the schema's order, that change.
fn changed(differences: &[Difference], fields: &[(&str, &str)]) -> Vec<Element> {
    fields.iter().filter_map(|(key, name)| Some(Element::leaf(name, new_value(differences, key)?))).collect()
}

pub(super) async fn write_drs(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    let mut config =
        changed(differences, &[("enabled", "enabled"), ("default_vm_behavior", "defaultVmBehavior")]);
    if let Some(Setting::Int(rate)) = new_value(differences, "vmotion_rate") {
        config.push(Element::leaf("vmotionRate", 6 - rate));
    }
    // The whole list is sent, which is right whether vCenter merges it or replaces it.
    if differences.iter().any(|difference| difference.key().starts_with(ADVANCED)) {
        let removed = Setting::Text(String::new());
        let is_kept = |key: &str| differences.iter().all(|difference| difference.key() != key);
        let kept = access.seen.table(&Family::Drs)?.iter().filter(|(key, _)| is_kept(key));
        let new = differences.iter().map(|change| (change.key(), change.new_value().unwrap_or(&removed)));
        config.extend(
            kept.chain(new)
                .filter_map(|(key, value)| Some(option_value("option", key.strip_prefix(ADVANCED)?, value))),
        );
    }
    reconfigure(access, Element::node("drsConfig", config)).await
}

pub(super) async fn write_ha(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    let own = [
        ("enabled", "enabled"),
        ("vm_monitoring", "vmMonitoring"),
        ("host_monitoring", "hostMonitoring"),
        ("admission_control_enabled", "admissionControlEnabled"),
    ];
    let mut config = changed(differences, &own);
    let defaults = changed(
        differences,
        &[("restart_priority", "restartPriority"), ("isolation_response", "isolationResponse")],
    );
    if !defaults.is_empty() {
        // Sent whole, so that the defaults that we do not manage stay as they are.
        let now = access.handle.client.property(access.handle.moref, "configurationEx").await?;
        let mut settings =
            now.get("dasConfig.defaultVmSettings").cloned().unwrap_or(Element::node("defaultVmSettings", []));
        for field in defaults {
            settings
                .child_mut(&field.name, &["restartPriority", "restartPriorityTimeout", "isolationResponse"])
                .text = field.text;
        }
        config.push(settings);
    }
    reconfigure(access, Element::node("dasConfig", config)).await
}

async fn reconfigure(access: &Access<'_>, config: Element) -> Result<()> {
    let arguments =
        [Element::node("spec", [config]).typed("ClusterConfigSpecEx"), Element::leaf("modify", true)];
    Ok(access
        .handle
        .client
        .task(&Element::call("ReconfigureComputeResource_Task", access.handle.moref, arguments))
        .await?)
}
