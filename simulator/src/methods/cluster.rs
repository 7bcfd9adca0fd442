//! Creating and reconfiguring clusters.

use super::{Call, done, inventory, one_of, pools, rules};
use crate::estate::cluster;
use crate::model::{Fault, Outcome, Value};
use crate::world::World;

const MONITORING: &[&str] = &["vmMonitoringDisabled", "vmMonitoringOnly", "vmAndAppMonitoring"];
/// Settings that the schema types as text, with the values that vCenter takes.
const CHOICES: [(&str, &[&str]); 7] = [
    ("spec.dasConfig.vmComponentProtecting", &["enabled", "disabled"]),
    (
        "spec.dasConfig.hBDatastoreCandidatePolicy",
        &["userSelectedDs", "allFeasibleDs", "allFeasibleDsWithUserPreference"],
    ),
    ("spec.dasConfig.vmMonitoring", MONITORING),
    ("spec.dasConfig.defaultVmSettings.vmToolsMonitoringSettings.vmMonitoring", MONITORING),
    ("spec.dasConfig.hostMonitoring", &["enabled", "disabled"]),
    ("spec.dasConfig.defaultVmSettings.isolationResponse", &["none", "powerOff", "shutdown"]),
    (
        "spec.dasConfig.defaultVmSettings.restartPriority",
        &["disabled", "lowest", "low", "medium", "high", "highest"],
    ),
];

pub fn create(world: &mut World, call: &Call) -> Outcome {
    inventory::check_holds(world, &call.this, "ComputeResource")?;
    let name = inventory::free_name(world, &call.this, call.arg("name").text())?;
    let config = configured(world, cluster::defaults(), call)?;
    let created = cluster::add(world, &call.this, &name);
    cluster::configure(world, &created, config);
    for flag in ["lifecycleManaged", "configManagerEnabled"] {
        world.set(&created, flag, call.arg("spec.enableConfigManager").is_true());
    }
    Ok(created.into())
}

/// With `modify`, what the specification leaves out stays; without, it returns to its default.
pub fn reconfigure(world: &mut World, call: &Call) -> Outcome {
    if !call.this.is_a("ClusterComputeResource") || call.arg("spec").type_name() != "ClusterConfigSpecEx" {
        return Err(Fault::invalid_argument("spec"));
    }
    let current = world.get(&call.this, "configurationEx");
    let base =
        if call.arg("modify").is_true() && current.is_set() { current.clone() } else { cluster::defaults() };
    let config = configured(world, base, call)?;
    if current.get("drsConfig.enabled").is_true() && !config.get("drsConfig.enabled").is_true() {
        pools::dissolve_all(world, &call.this);
    }
    cluster::configure(world, &call.this, config);
    done()
}

fn configured(world: &World, mut config: Value, call: &Call) -> Outcome {
    for (path, allowed) in CHOICES {
        one_of(call, path, allowed)?;
    }
    one_of(call, "spec.drsConfig.vmotionRate", &["1", "2", "3", "4", "5"])?;
    check_availability(world, call)?;
    for part in ["dasConfig", "drsConfig"] {
        let (old, patch) = (config.get(part), call.arg("spec").get(part));
        let mut options = old.get("option").clone();
        for option in patch.get("option").items() {
            options = match option.get("value") {
                value if value.is_set() && value.type_name() != "string" => {
                    return Err(Fault::invalid_argument(&format!("spec.{part}.option")));
                }
                value if value.text().is_empty() => options.without("key", option.get("key").text()),
                _ => options.upsert("key", option.clone()),
            };
        }
        config = config.with(part, old.merged(patch).with("option", options));
    }
    rules::changed(world, &call.this, &config, call.arg("spec"))
}

/// Refuses an admission policy out of range, and hosts or heartbeat datastores that are not the cluster's.
fn check_availability(world: &World, call: &Call) -> Outcome<()> {
    let policy = call.arg("spec.dasConfig.admissionControlPolicy");
    let in_range = policy.fields().iter().all(|(field, value)| {
        let range = if field.name == "failoverLevel" { 1..=31 } else { 0..=100 };
        value.number().is_none_or(|number| range.contains(&number))
    });
    let mut hosts = policy.get("failoverHosts").references();
    if !in_range || !hosts.all(|host| world.link(host, "parent") == Some(&call.this)) {
        return Err(Fault::invalid_argument("spec.dasConfig.admissionControlPolicy"));
    }
    let is_mounted = |datastore| {
        world.hosts(&call.this).any(|host| world.get(host, "datastore").items().contains(datastore))
    };
    let all_mounted = call.arg("spec.dasConfig.heartbeatDatastore").items().iter().all(is_mounted);
    if all_mounted { Ok(()) } else { Err(Fault::invalid_argument("spec.dasConfig.heartbeatDatastore")) }
}
