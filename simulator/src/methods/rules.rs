//! A cluster's groups and rules.

use crate::model::{Fault, Outcome, Ref, Value};
use crate::world::World;

/// The fields in which a rule names a group, and the type of that group.
const GROUP_FIELDS: [(&str, &str); 5] = [
    ("vmGroupName", "ClusterVmGroup"),
    ("affineHostGroupName", "ClusterHostGroup"),
    ("antiAffineHostGroupName", "ClusterHostGroup"),
    ("vmGroup", "ClusterVmGroup"),
    ("dependsOnVmGroup", "ClusterVmGroup"),
];

/// `config` with the changes of `spec`. At the end, each group that a rule names must exist.
pub fn changed(world: &World, cluster: &Ref, config: &Value, spec: &Value) -> Outcome {
    let (group_changes, rule_changes) = (spec.get("groupSpec").items(), spec.get("rulesSpec").items());
    for (changes, path) in [(group_changes, "spec.groupSpec"), (rule_changes, "spec.rulesSpec")] {
        if !changes.iter().all(|change| has_own_members(world, cluster, change.get("info"))) {
            return Err(Fault::invalid_argument(path));
        }
    }
    let groups = group_changes.iter().try_fold(config.get("group").clone(), changed_groups)?;
    let rules = rule_changes.iter().try_fold(config.get("rule").clone(), changed_rules)?;
    let has_groups = |rule: &Value| {
        let mut named = GROUP_FIELDS.iter().filter(|(field, _)| rule.get(field).is_set());
        named.all(|(field, ty)| {
            groups.find("name", rule.get(field).text()).is_some_and(|it| it.type_name() == *ty)
        })
    };
    if !rules.items().iter().all(has_groups) {
        return Err(Fault::invalid_argument("spec.rulesSpec"));
    }
    Ok(config.with("group", groups).with("rule", rules))
}

fn has_own_members(world: &World, cluster: &Ref, info: &Value) -> bool {
    let is_own = |host: &Ref| world.link(host, "parent") == Some(cluster);
    info.get("host").references().all(|host| host.is_a("HostSystem") && is_own(host))
        && info.get("vm").references().all(|vm| world.link(vm, "runtime.host").is_some_and(is_own))
}

fn changed_groups(groups: Value, change: &Value) -> Outcome {
    let (info, operation) = (change.get("info"), change.get("operation").text());
    let name = if operation == "remove" { change.get("removeKey") } else { info.get("name") }.text();
    let is_group = matches!(info.type_name(), "ClusterVmGroup" | "ClusterHostGroup") && !name.is_empty();
    match (operation, groups.find("name", name)) {
        ("add", None) if is_group => Ok(groups.upsert("name", info.clone())),
        ("edit", Some(old)) if old.type_name() == info.type_name() => Ok(groups.upsert("name", info.clone())),
        ("remove", Some(_)) => Ok(groups.without("name", name)),
        _ => Err(Fault::invalid_argument("spec.groupSpec")),
    }
}

fn changed_rules(rules: Value, change: &Value) -> Outcome {
    let (info, operation) = (change.get("info"), change.get("operation").text());
    let key = if operation == "remove" { change.get("removeKey") } else { info.get("key") };
    let is_named = !info.get("name").text().is_empty();
    let namesake = rules.find("name", info.get("name").text());
    match (operation, rules.find("key", key.text())) {
        ("add", _) if is_named && is_complete(info) && namesake.is_none() => {
            let last = rules.items().iter().filter_map(|rule| rule.get("key").number()).max();
            let rule = info.with("key", last.unwrap_or(0) + 1).with("userCreated", true);
            Ok(rules.upsert("key", rule.with("ruleUuid", uuid::Uuid::new_v4().to_string())))
        }
        ("edit", Some(old))
            if old.type_name() == info.type_name()
                && is_named
                && is_complete(info)
                && namesake.is_none_or(|other| other.get("key") == key) =>
        {
            Ok(rules.upsert(
                "key",
                info.with("userCreated", old.get("userCreated")).with("ruleUuid", old.get("ruleUuid")),
            ))
        }
        ("remove", Some(_)) if key.type_name() == "int" => Ok(rules.without("key", key.text())),
        _ => Err(Fault::invalid_argument("spec.rulesSpec")),
    }
}

fn is_complete(rule: &Value) -> bool {
    let has = |field| rule.get(field).is_set();
    match rule.type_name() {
        "ClusterAffinityRuleSpec" | "ClusterAntiAffinityRuleSpec" => rule.get("vm").items().len() >= 2,
        "ClusterVmHostRuleInfo" => {
            has("vmGroupName") && has("affineHostGroupName") != has("antiAffineHostGroupName")
        }
        ty => ty == "ClusterDependencyRuleInfo",
    }
}
