//! A cluster's affinity rules.

use super::drs::reconfigure;
use super::groups::{self, CONFIG, OF_HOSTS, OF_VMS, VMS};
use super::references;
use crate::settings::prelude::*;

pub static RULES: Resource = Resource {
    name: "rules",
    kinds: &[Kind::Cluster],
    manager: Manager::Object,
    source: Source::Properties(&[CONFIG]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("type", Type::Choice(&[&[TYPES[0].0], &[TYPES[1].0], &[TYPES[2].0], &[TYPES[3].0], &[TYPES[4].0]]), "what it asks for"),
        Field::new("vms", Type::Set(Item::Account), "the VMs to keep together or apart").names_objects(),
        Field::new("vm_group", Type::Text, "the group of VMs that it is about"),
        Field::new("host_group", Type::Text, "the group of hosts that they run on, or avoid"),
        Field::new("depends_on", Type::Text, "the group of VMs that HA starts before them"),
        Field::new("enabled", Type::Flag, "it is in force"),
        Field::new("mandatory", Type::Flag, "not even HA may break it"),
    ],
    own: &["*"],
    privileges: &["Host.Inventory.EditCluster"],
    tasks: &["reconfigure"],
    read,
    context: &[Input::Property(CONFIG), Input::Each(VMS, &["name"])],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: |change, _| if change.action() == Action::Delete { Risk::Destructive } else { Risk::Disruptive },
    states: States::Listed {
        getter: "vmware_cluster.list_rules",
        noun: "rule",
        capture: |sls, original| groups::capture(sls, original, "rule", "vmware_cluster.rule_present"),
        capture_reads: &[],
    },
};

/// Our name for it, vSphere's class, and its groups: each by our name and vSphere's. With no groups it has `vms`.
type RuleType = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const TYPES: [RuleType; 5] = [
    ("affinity", "ClusterAffinityRuleSpec", &[]),
    ("anti_affinity", "ClusterAntiAffinityRuleSpec", &[]),
    ("host_affinity", "ClusterVmHostRuleInfo", &[("vm_group", "vmGroupName"), ("host_group", "affineHostGroupName")]),
    ("host_anti_affinity", "ClusterVmHostRuleInfo", &[("vm_group", "vmGroupName"), ("host_group", "antiAffineHostGroupName")]),
    ("dependency", "ClusterDependencyRuleInfo", &[("vm_group", "vmGroup"), ("depends_on", "dependsOnVmGroup")]),
];

/// Each rule of a type that we know, with its name as an item. A later one of the same name gets its key.
fn labelled<'a>(rules: impl Iterator<Item = &'a Element>) -> Vec<(String, RuleType, &'a Element)> {
    let mut all: Vec<(String, RuleType, &Element)> = Vec::new();
    for rule in rules {
        let fits = |(_, class, groups): &RuleType| {
            rule.kind.as_deref() == Some(class) && groups.iter().all(|(_, theirs)| rule.text_at(theirs).is_some_and(|name| !name.is_empty()))
        };
        let Some(sort) = TYPES.into_iter().find(fits) else { continue };
        let [name, key] = ["name", "key"].map(|field| rule.text_at(field).unwrap_or_default());
        let is_taken = name.is_empty() || all.iter().any(|(known, ..)| known == name);
        all.push((if is_taken { format!("{name} ({key})") } else { name.into() }, sort, rule));
    }
    all
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for (label, (sort, _, groups), rule) in labelled(raw.value.all("rule")) {
        entries.item(&label).add("present", Some(Setting::Bool(true))).add("type", Some(Setting::Text(sort.into())));
        entries.add("vms", groups.is_empty().then(|| Setting::List(references::all(rule, "vm"))));
        for (ours, theirs) in groups {
            entries.text(ours, rule, theirs);
        }
        for field in ["enabled", "mandatory"] {
            entries.add(field, Some(Setting::Bool(rule.flag_at(field) == Some(true))));
        }
    }
    Ok(entries.table())
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = change.item.as_str();
    let held = labelled(groups::all(now, "rule")).into_iter().find(|(label, ..)| label == name).map(|(.., rule)| rule);
    let kept = |field: &str| held.and_then(|held| held.get(field)).cloned();
    let send = |operation: &str, rest: Element| reconfigure(Element::node("rulesSpec", [Element::leaf("operation", operation), rest]));
    if change.action() == Action::Delete {
        let key = kept("key").ok_or_else(|| Refusal::new(format!("the rule {name} is gone")))?;
        return Ok(send("remove", key.named("removeKey").typed("int")));
    }
    let asked = change.after("type", now.table).map(Setting::to_string);
    let Some((sort, class, groups)) = TYPES.into_iter().find(|(sort, ..)| Some(*sort) == asked.as_deref()) else {
        return Err(Refusal::new(format!("{name} does not exist yet; add `type`, which is one of {}", input::join(TYPES.map(|it| it.0)))));
    };
    if held.is_some_and(|held| held.kind.as_deref() != Some(class)) {
        return Err(Refusal::new(format!("vSphere cannot turn {name} into a rule of the type {sort}; remove it with rule_absent first")));
    }
    let takes = if groups.is_empty() { vec!["vms"] } else { groups.iter().map(|(ours, _)| *ours).collect() };
    let is_stray = |field: &&str| change.new_value(field).is_some() && !takes.contains(field);
    let is_missing = |field: &&str| change.after(field, now.table).is_none();
    if ["vms", "vm_group", "host_group", "depends_on"].iter().any(is_stray) || takes.iter().any(is_missing) {
        return Err(Refusal::new(format!("a rule of the type {sort} takes `{}`, and no other members", takes.join("` and `"))));
    }
    let mut info = Vec::from_iter(kept("key"));
    info.push(Element::leaf("enabled", change.after("enabled", now.table).is_none_or(Setting::is_true)));
    info.push(kept("name").unwrap_or(Element::leaf("name", name)));
    info.extend(change.new_value("mandatory").map(|flag| Element::leaf("mandatory", flag)).or(kept("mandatory")));
    info.extend(kept("userCreated").into_iter().chain(kept("ruleUuid")));
    if groups.is_empty() {
        let vms = OF_VMS.members(change, held, now)?;
        if vms.len() < 2 && change.edits_any(&["vms"]) {
            return Err(Refusal::new("vms: the rule is about how VMs stand to each other; give two or more"));
        }
        info.extend(vms);
    }
    for (ours, theirs) in groups {
        let group = change.after(ours, now.table).map(Setting::to_string).unwrap_or_default();
        check_group(ours, &group, now)?;
        info.push(Element::leaf(theirs, group));
    }
    Ok(send(if held.is_some() { "edit" } else { "add" }, Element::node("info", info).typed(class)))
}

fn check_group(field: &str, name: &str, now: &Now) -> Result<(), Refusal> {
    let sort = if field == "host_group" { OF_HOSTS } else { OF_VMS };
    let known = groups::all(now, "group").filter(|group| group.kind.as_deref() == Some(sort.class));
    let known: Vec<_> = known.filter_map(|group| group.text_at("name")).collect();
    if known.contains(&name) {
        return Ok(());
    }
    let reason = format!("{field}: '{name}' is not a {} group of this cluster; {}", sort.name, input::hint(name, known));
    Err(Refusal::new(reason).until_changed([format!("groups.{name}")]))
}
