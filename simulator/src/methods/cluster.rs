//! Creating and reconfiguring clusters.

use super::{Call, done, inventory, one_of, pools};
use crate::estate::cluster;
use crate::model::{Fault, Outcome, Value};
use crate::world::World;

const MONITORING: &[&str] = &["vmMonitoringDisabled", "vmMonitoringOnly", "vmAndAppMonitoring"];
/// Settings that the schema types as text, with the values that vCenter takes.
const CHOICES: [(&str, &[&str]); 5] = [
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
    let config = configured(cluster::defaults(), call)?;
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
    let config = configured(base, call)?;
    if current.get("drsConfig.enabled").is_true() && !config.get("drsConfig.enabled").is_true() {
        pools::dissolve_all(world, &call.this);
    }
    cluster::configure(world, &call.this, config);
    done()
}

fn configured(mut config: Value, call: &Call) -> Outcome {
    for (path, allowed) in CHOICES {
        one_of(call, path, allowed)?;
    }
    one_of(call, "spec.drsConfig.vmotionRate", &["1", "2", "3", "4", "5"])?;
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
    let rules =
        call.arg("spec.rulesSpec").items().iter().try_fold(config.get("rule").clone(), changed_rules)?;
    Ok(config.with("rule", rules))
}

fn changed_rules(rules: Value, change: &Value) -> Outcome {
    let (info, operation) = (change.get("info"), change.get("operation").text());
    let key = if operation == "remove" { change.get("removeKey") } else { info.get("key") };
    let exists = rules.find("key", key.text()).is_some();
    let namesake = rules.find("name", info.get("name").text());
    match operation {
        "add" if info.get("name").is_set() && namesake.is_none() => {
            let last = rules.items().iter().filter_map(|rule| rule.get("key").number()).max();
            Ok(rules.upsert("key", info.with("key", last.unwrap_or(0) + 1).with("userCreated", true)))
        }
        "edit" if exists && namesake.is_none_or(|other| other.get("key") == key) => {
            Ok(rules.upsert("key", info.clone()))
        }
        "remove" if exists => Ok(rules.without("key", key.text())),
        _ => Err(Fault::invalid_argument("spec.rulesSpec")),
    }
}
