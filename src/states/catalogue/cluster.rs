//! A cluster's DRS and HA settings.

use super::{Definition, require_any};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::admission::AUTOMATIC;
use crate::resources::drs::{ADVANCED, DRS};
use crate::resources::ha::{HA, NO_MONITORING};
use crate::settings::{Family, Setting};
use crate::states::{Result, Rule, State, Want};

pub const DRS_CONFIGURED: Definition = Definition {
    names: &["vmware_cluster.drs_configured"],
    kind: Some(Kind::Cluster),
    arguments: &["enabled", "enable", "default_vm_behavior", "vmotion_rate", "advanced_settings", "force"],
    inherited: &[],
    doc: "DRS is set so. `default_vm_behavior` is `manual`, `partiallyAutomated` or `fullyAutomated`; `vmotion_rate` is 1 \
          (conservative) to 5, as the vSphere client shows it; `advanced_settings` is a map, in which `\"\"` removes a key \
          and other keys are left alone. Switching it off deletes resource pools, and needs `force` if there are any.",
    parse: &|_, fields| drs(fields),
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
        "admission_policy",
        "failover_level",
        "performance_tolerance",
        "auto_percentages",
        "cpu_percent",
        "memory_percent",
        "failover_hosts",
        "heartbeat_policy",
        "heartbeat_datastores",
        "advanced_settings",
    ],
    inherited: &[],
    doc: "HA is set so. `host_monitoring` is `enabled` or `disabled`; `vm_monitoring` is `vmMonitoringDisabled`, \
          `vmMonitoringOnly` or `vmAndAppMonitoring`, for the cluster and as the default for its VMs; `isolation_response` is `none`, `powerOff` or `shutdown`; \
          `restart_priority` is `disabled`, `lowest`, `low`, `medium`, `high` or `highest`. `admission_policy` is \
          `percentage` (`auto_percentages`, or `cpu_percent` and `memory_percent`), `slots`, or `hosts` (`failover_hosts`); each takes \
          `failover_level` and `performance_tolerance`. `heartbeat_policy` is `allFeasibleDs`, `userSelectedDs` or \
          `allFeasibleDsWithUserPreference`, with `heartbeat_datastores`. `advanced_settings` is as for DRS.",
    parse: &|_, fields| ha(fields),
};

/// `enabled`, under either spelling, and these arguments.
fn wants(family: Family, fields: &Fields, arguments: &[&str]) -> Result<Vec<Option<Want>>> {
    let enabled = fields.either(["enabled", "enable"], input::flag)?.map(Setting::Bool);
    let rest = arguments.iter().map(|name| Want::argument(family.clone(), *name, fields, name));
    [Ok(Want::exactly(family.clone(), "enabled", enabled))].into_iter().chain(rest).collect()
}

fn advanced(family: Family, fields: &Fields) -> Result<Vec<Option<Want>>> {
    let want = |(key, value): (&String, &serde_json::Value)| {
        let rule = if value == "" { Rule::absent() } else { Rule::equal(value.clone()) };
        Some(Want::new(family.clone(), format!("{ADVANCED}{key}"), rule))
    };
    Ok(fields.get("advanced_settings", input::map)?.into_iter().flatten().map(want).collect())
}

fn drs(fields: &Fields) -> Result<Box<dyn State>> {
    let mut wants = wants(DRS.family(), fields, &["default_vm_behavior", "vmotion_rate"])?;
    wants.extend(advanced(DRS.family(), fields)?);
    Ok(Box::new(require_any(wants, &DRS_CONFIGURED.arguments[..5])?))
}

fn ha(fields: &Fields) -> Result<Box<dyn State>> {
    // The cluster's own `vmMonitoring` is only a ceiling: a VM is watched as the default for VMs says.
    let default = Want::argument(HA.family(), "default_vm_monitoring", fields, "vm_monitoring")?;
    let default = default
        .filter(|want| want.rule.value != Some(NO_MONITORING.into()))
        .map(|want| want.called("vm_monitoring"));
    let mut own = wants(HA.family(), fields, &HA_CONFIGURED.arguments[2..HA_CONFIGURED.arguments.len() - 1])?;
    if fields.raw("cpu_percent").or(fields.raw("memory_percent")).is_some() {
        match fields.get(AUTOMATIC, input::flag)? {
            Some(true) => {
                return Err(
                    format!("with `{AUTOMATIC}` vCenter sets the percentages; remove it, or them").into()
                );
            }
            Some(false) => {}
            None => own.push(Want::exactly(HA.family(), AUTOMATIC, Some(Setting::Bool(false)))),
        }
    }
    own.extend(advanced(HA.family(), fields)?);
    Ok(Box::new(require_any([default].into_iter().chain(own), HA_CONFIGURED.arguments)?))
}
