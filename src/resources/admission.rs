//! How HA keeps room for a failover: a part of [`super::ha`].

use super::groups::HOSTS;
use super::references;
use crate::settings::prelude::*;

pub const FIELDS: [Field; 7] = [
    Field::new(
        "admission_policy",
        Type::Choice(&[&[POLICIES[0].0], &[POLICIES[1].0], &[POLICIES[2].0]]),
        "How room is kept",
    )
    .added_later(),
    Field::new("failover_level", Type::Number(1, 31), "How many hosts may fail").added_later(),
    Field::new("performance_tolerance", Type::Number(0, 100), "How much slower VMs may then run, in percent")
        .added_later(),
    Field::new(AUTOMATIC, Type::Flag, "The percentages follow from the failover level").added_later(),
    Field::new("cpu_percent", Type::Number(0, 100), "The CPU that is kept free").added_later(),
    Field::new("memory_percent", Type::Number(0, 100), "The memory that is kept free").added_later(),
    Field::new("failover_hosts", Type::Set(Item::Account), "The hosts that are kept free")
        .names_objects()
        .added_later(),
];
pub const AUTOMATIC: &str = "auto_percentages";

/// Our name for it, vSphere's class, and the fields that only it has.
const POLICIES: [(&str, &str, &[&str]); 3] = [
    (
        "percentage",
        "ClusterFailoverResourcesAdmissionControlPolicy",
        &[AUTOMATIC, "cpu_percent", "memory_percent"],
    ),
    ("slots", "ClusterFailoverLevelAdmissionControlPolicy", &[]),
    ("hosts", "ClusterFailoverHostAdmissionControlPolicy", &["failover_hosts"]),
];
const SHARED: [(&str, &str); 2] =
    [("performance_tolerance", "resourceReductionToToleratePercent"), ("failover_level", "failoverLevel")];
const PERCENTAGES: [(&str, &str); 2] =
    [("cpu_percent", "cpuFailoverResourcesPercent"), ("memory_percent", "memoryFailoverResourcesPercent")];
const ORDER: &[&str] = &[
    SHARED[0].1,
    "pMemAdmissionControlEnabled",
    PERCENTAGES[0].1,
    PERCENTAGES[1].1,
    "failoverHosts",
    SHARED[1].1,
    "autoComputePercentages",
];

pub(super) fn read(entries: &mut Entries, policy: &Element) {
    let Some((name, ..)) = POLICIES.into_iter().find(|(_, class, _)| policy.kind.as_deref() == Some(class))
    else {
        return;
    };
    let is_automatic = policy.flag_at("autoComputePercentages") == Some(true);
    entries.add("admission_policy", Some(Setting::Text(name.into())));
    entries.add(AUTOMATIC, (name == "percentage").then_some(Setting::Bool(is_automatic)));
    entries.add(
        "failover_hosts",
        (name == "hosts").then(|| Setting::List(references::all(policy, "failoverHosts"))),
    );
    // Percentages that vCenter works out move with the number of hosts, and are no setting.
    for (ours, theirs) in SHARED.into_iter().chain(PERCENTAGES.into_iter().filter(|_| !is_automatic)) {
        if ours != "failover_level" || policy.text_at(theirs) != Some("0") {
            entries.number(ours, policy, theirs);
        }
    }
}

/// The whole policy, if the change touches it.
pub(super) fn element(
    change: &Change,
    held: Option<&Element>,
    now: &Now,
) -> Result<Option<Element>, Refusal> {
    if !change.edits_any(&FIELDS.map(|field| field.name)) {
        return Ok(None);
    }
    let asked = change.after("admission_policy", now.table).map(Setting::to_string);
    let (name, class, _) =
        POLICIES.into_iter().find(|(name, ..)| Some(*name) == asked.as_deref()).unwrap_or(POLICIES[0]);
    for (other, _, fields) in POLICIES.into_iter().filter(|(other, ..)| *other != name) {
        if let Some(field) = fields.iter().find(|field| change.new_value(field).is_some()) {
            return Err(Refusal::new(format!(
                "`{field}` means nothing under the policy {name}; add `admission_policy: {other}`"
            )));
        }
    }
    let held = held.filter(|held| held.kind.as_deref() == Some(class));
    let mut policy = held.cloned().unwrap_or(Element::node("admissionControlPolicy", []).typed(class));
    if held.is_none() {
        policy.set("failoverLevel", ORDER, 1);
    }
    for (ours, theirs) in SHARED.into_iter().chain(PERCENTAGES.into_iter().filter(|_| name == "percentage")) {
        change.after(ours, now.table).inspect(|value| policy.set(theirs, ORDER, value));
    }
    if name == "percentage" {
        let is_automatic = change.after(AUTOMATIC, now.table).is_none_or(Setting::is_true);
        policy.set("autoComputePercentages", ORDER, is_automatic);
        for (ours, theirs) in PERCENTAGES {
            match policy.get(theirs) {
                Some(_) => {}
                None if is_automatic => policy.set(theirs, ORDER, 0),
                None => return Err(Refusal::new(format!("`{AUTOMATIC}` is off; add `{ours}`"))),
            }
        }
    }
    if name == "hosts" && (held.is_none() || change.edits_any(&["failover_hosts"])) {
        let names = change.new_value("failover_hosts");
        let hosts =
            references::elements("failoverHosts", names, now.context.each(HOSTS), "a host of this cluster")?;
        if hosts.is_empty() {
            return Err(Refusal::new("the policy hosts needs at least one; give `failover_hosts`"));
        }
        policy.children.retain(|child| child.name != "failoverHosts");
        let index = policy
            .children
            .iter()
            .position(|child| child.name == "failoverLevel")
            .unwrap_or(policy.children.len());
        policy.children.splice(index..index, hosts);
    }
    Ok(Some(policy))
}
