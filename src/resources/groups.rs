//! A cluster's groups of VMs and of hosts, which its rules refer to.

use super::drs::reconfigure;
use super::references;
use crate::settings::prelude::*;

pub static GROUPS: Resource = Resource {
    name: "groups",
    kinds: &[Kind::Cluster],
    manager: Manager::Object,
    source: Source::Properties(&[CONFIG]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("type", Type::Choice(&[&["vm"], &["host"]]), "what its members are"),
        Field::new("vms", Type::Set(Item::Account), "all the VMs in it").names_objects(),
        Field::new("hosts", Type::Set(Item::Account), "all the hosts in it").names_objects(),
    ],
    own: &["*"],
    privileges: &["Host.Inventory.EditCluster"],
    tasks: &["reconfigure"],
    read,
    context: &[Input::Property(CONFIG), Input::Each(HOSTS, &["name"]), Input::Each(VMS, &["name"])],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: |change, _| match change.action() {
        Action::Create => Risk::Safe,
        Action::Delete => Risk::Destructive,
        _ => Risk::Disruptive,
    },
    states: States::Listed {
        getter: "vmware_cluster.list_groups",
        noun: "group",
        capture: |sls, original| capture(sls, original, "group", "vmware_cluster.group_present"),
        capture_reads: &[],
    },
};

pub(super) const CONFIG: &str = "configurationEx";
pub(super) const HOSTS: &[&str] = &["host"];
pub(super) const VMS: &[&str] = &["host", "vm"];

pub(super) struct Sort {
    /// Its `type`, which is also vSphere's name for a member.
    pub name: &'static str,
    pub class: &'static str,
    field: &'static str,
    members: &'static [&'static str],
    noun: &'static str,
}

pub(super) const OF_VMS: Sort = Sort { name: "vm", class: "ClusterVmGroup", field: "vms", members: VMS, noun: "a VM of this cluster" };
pub(super) const OF_HOSTS: Sort =
    Sort { name: "host", class: "ClusterHostGroup", field: "hosts", members: HOSTS, noun: "a host of this cluster" };

impl Sort {
    fn of(group: &Element) -> Option<Sort> {
        [OF_VMS, OF_HOSTS].into_iter().find(|sort| group.kind.as_deref() == Some(sort.class))
    }

    /// The members that the change gives, or else those of `held`.
    pub fn members(&self, change: &Change, held: Option<&Element>, now: &Now) -> Result<Vec<Element>, Refusal> {
        match change.new_value(self.field) {
            None => Ok(held.into_iter().flat_map(|held| held.all(self.name)).cloned().collect()),
            names => references::elements(self.name, names, now.context.each(self.members), self.noun),
        }
    }
}

/// The cluster's elements called `name`: its groups, or its rules.
pub(super) fn all<'a>(now: &Now<'a>, name: &'a str) -> impl Iterator<Item = &'a Element> + use<'a> {
    now.context.get(CONFIG).into_iter().flat_map(move |config| config.all(name))
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for (sort, group) in raw.value.all("group").filter_map(|group| Some((Sort::of(group)?, group))) {
        entries.item(group.text_at("name").ok_or(ReadError::Unset("name of a group"))?);
        entries.add("present", Some(Setting::Bool(true))).add("type", Some(Setting::Text(sort.name.into())));
        entries.list(sort.field, references::all(group, sort.name));
    }
    Ok(entries.table())
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let name = change.item.as_str();
    let send = |operation: &str, rest: Element| reconfigure(Element::node("groupSpec", [Element::leaf("operation", operation), rest]));
    if change.action() == Action::Delete {
        let uses = |rule: &&Element| rule.children.iter().any(|field| field.name.contains("Group") && field.text == name);
        let rules: Vec<_> = all(now, "rule").filter(uses).filter_map(|rule| rule.text_at("name")).collect();
        if !rules.is_empty() {
            let reason = format!("the rules {} use {name}; remove them first", input::join(&rules));
            return Err(Refusal::new(reason).until_changed(rules.iter().map(|rule| format!("rules.{rule}"))));
        }
        return Ok(send("remove", Element::leaf("removeKey", name).typed("string")));
    }
    let held = all(now, "group").find(|group| group.text_at("name") == Some(name));
    let is_asked = |sort: &Sort| change.new_value(sort.field).is_some() || change.new_value("type").is_some_and(|it| it.to_string() == sort.name);
    let is_held = |sort: &Sort| held.is_some_and(|held| held.kind.as_deref() == Some(sort.class));
    let sorts: Vec<_> = [OF_VMS, OF_HOSTS].into_iter().filter(|sort| is_asked(sort) || is_held(sort)).collect();
    let [sort] = sorts.as_slice() else {
        return Err(Refusal::new(match held {
            Some(_) => format!("{name} is a group of the other type, which cannot change; remove it with group_absent first"),
            None => format!("{name} does not exist yet; give either `vms` or `hosts`"),
        }));
    };
    let info = [Element::leaf("name", name)].into_iter().chain(sort.members(change, held, now)?);
    Ok(send(if held.is_some() { "edit" } else { "add" }, Element::node("info", info).typed(sort.class)))
}

/// They name one cluster's VMs and hosts, so they are written only where everything is asked for.
pub(super) fn capture(sls: &mut Sls, original: &Original, noun: &str, function: &str) {
    let names = original.table.names("present");
    if !original.with_defaults {
        let paths = names.map(|name| format!("{}.{name}", original.family));
        return sls.leave_out("since they name this cluster's own VMs and hosts (--all writes them)", paths);
    }
    for name in names {
        sls.state(&format!("{noun} {name} is present"), function, super::items::arguments(original, name));
    }
}
