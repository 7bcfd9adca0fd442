//! Every resource is held to the same rules: XML in, items out; a change in, calls out.

use std::collections::HashSet;

use futures::executor::block_on;

use super::*;
use crate::settings::prelude::*;
use crate::settings::{Family, Reading, linked};
use crate::states::catalogue;
use crate::vsphere::{MoRef, Properties, xml};

fn parse(text: &str) -> Element {
    let xsi = "<all xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">";
    block_on(xml::read(format!("{xsi}{text}</all>").as_bytes(), "", |_, _| {})).unwrap()
}

/// One small object of each kind, with an element for each property or method that a resource reads.
fn sample() -> Vec<Element> {
    parse(concat!(
        include_str!("sample.xml"),
        include_str!("sample-storage.xml"),
        include_str!("sample-polled.xml")
    ))
    .children
}

/// The objects of an `each.<links>` element. A link's class is left out of the name.
fn objects(each: &Element) -> Vec<Properties> {
    let object = |it: &Element| Properties {
        object: it.reference_at("obj").unwrap(),
        values: it.children.iter().map(|value| (value.name.to_string(), value.clone())).collect(),
        ..Properties::default()
    };
    each.children.iter().map(object).collect()
}

fn names() -> linked::Names {
    let all = sample().into_iter().filter(|it| it.name.starts_with("each.")).flat_map(|it| objects(&it));
    all.map(|it| (it.object.id.clone(), Some(references::name_of(&it)))).collect()
}

fn value(name: &str) -> Option<Element> {
    sample().into_iter().find(|element| element.name == name)
}

pub(super) fn read(resource: &'static Resource) -> Table {
    let family = resource.family();
    let one = |name: &str| {
        family.read_value(name, &value(name).unwrap_or_else(|| panic!("add {name} to sample.xml")))
    };
    let reading = match resource.source {
        Source::Properties(paths) | Source::HostLists(paths) | Source::Optional(paths) => {
            Family::join(paths.iter().map(|path| one(path)))
        }
        Source::Portgroups(paths) => Family::join_portgroups(vec![(
            "dvportgroup-1",
            "dv",
            Family::join(paths.iter().map(|path| one(path))),
        )]),
        Source::CustomValues => family.read_value("", &Element::node("both", sample())),
        Source::OfManager(name) | Source::Gathered(name, _) => one(name),
        Source::Method(method) => one(method.name()),
        Source::Esxcli(command) => one(&command.name().replace(' ', ".")),
    };
    linked::named(&family, reading, &names()).unwrap()
}

pub(super) fn calls(resource: &'static Resource, changes: &[Change]) -> Result<Vec<Call>, Refusal> {
    let mut context = Context::default();
    for input in resource.context {
        match *input {
            Input::Property(name)
            | Input::OfManager(name)
            | Input::Through(name, _)
            | Input::Gathered(name, _) => {
                context.values.extend(value(name).map(|value| (name, value)));
            }
            Input::Portgroups(paths) => {
                let values = paths.iter().filter_map(|path| Some((path.to_string(), value(path)?))).collect();
                let object = MoRef::new("DistributedVirtualPortgroup", "dvportgroup-1");
                context
                    .portgroups
                    .push(("dv".into(), Properties { object, values, ..Properties::default() }));
            }
            Input::Each(links, _) => {
                let name = Vec::from_iter(links.iter().filter_map(|link| link.split('[').next())).join(".");
                context.linked.extend(value(&format!("each.{name}")).map(|each| (links, objects(&each))));
            }
        }
    }
    let object = &MoRef::new(resource.kinds[0].class(), "it");
    (resource.calls)(changes, &Now { object, table: &read(resource), context: &context, is_template: false })
}

/// The changes that give these keys these values. Null takes one away.
pub(super) fn changes(resource: &'static Resource, values: Value) -> Vec<Change> {
    let (family, table, text) = (resource.family(), read(resource), Setting::Text(String::new()));
    let new = |key: &str, value: &Value| {
        (!value.is_null()).then(|| family.type_of(key).parse(value, table.get(key).unwrap_or(&text)).unwrap())
    };
    let values: Vec<_> =
        values.as_object().unwrap().iter().map(|(key, value)| (key, new(key, value))).collect();
    Change::setting(values.iter().map(|(key, new)| (&family, key.as_str(), table.get(key), new.as_ref())))
}

/// The calls as XML, each marked if it needs `force`; or the refusal.
pub(super) fn sent(resource: &'static Resource, values: Value) -> String {
    let text = |call: &Call| {
        let mark = if call.danger.is_some() { "force: " } else { "" };
        format!("{mark}{}", Element::node(call.method, call.arguments.clone()))
    };
    calls(resource, &changes(resource, values))
        .map_or_else(|refusal| refusal.reason, |calls| calls.iter().map(text).collect())
}

fn assert_fits_its_fields(family: &Family, table: &Table) {
    for (key, held) in table.iter() {
        let field = family.field(key).unwrap_or_else(|| panic!("{family}.{key} is no field"));
        let given = field
            .of
            .parse(&field.of.tidy(held).to_json(), held)
            .unwrap_or_else(|error| panic!("{family}.{key}: {error}"));
        let has_windows_line_ends = held.to_string().contains("\r\n");
        assert!(field.of.is_same(Some(&given), Some(held)) || has_windows_line_ends, "{family}.{key}");
        assert!(!family.is_of_missing_item(key, table), "{family}.{key} lacks its item's first field");
    }
}

fn other_value(family: &Family, key: &str, held: &Setting) -> Setting {
    let takes_few =
        [("domain", ""), ("evc", "disabled"), ("gateway", "192.0.2.254"), ("multipath", "VMW_PSP_MRU")];
    if let Some((_, other)) = takes_few.iter().find(|(name, _)| *name == family.name()) {
        return Setting::Text(other.to_string());
    }
    match (family.type_of(key), held) {
        (Type::Choice(choices), _) => {
            Setting::Text(choices.iter().find(|it| it[0] != held.to_string()).unwrap()[0].into())
        }
        (_, Setting::Bool(flag)) => Setting::Bool(!flag),
        (_, Setting::Int(number) | Setting::Long(number)) => Setting::Int(number + 1),
        (_, Setting::List(items)) if !items.is_empty() => Setting::List(Vec::new()),
        (Type::Set(Item::Network), _) => Setting::List(vec!["192.0.2.0/24".into()]),
        (_, Setting::List(_)) => Setting::List(vec!["192.0.2.9".into()]),
        _ => Setting::Text("other".into()),
    }
}

#[test]
fn every_resource_keeps_the_rules_that_all_share() {
    let mut names = HashSet::new();
    for &resource in ALL {
        let (family, table) = (resource.family(), read(resource));
        assert!(
            resource.kinds.iter().all(|kind| names.insert((*kind, resource.name))),
            "{family} is there twice"
        );
        let only_audits = resource.fields.iter().all(|field| field.is_audit_only);
        assert!(
            (only_audits || !resource.privileges.is_empty())
                && resource.fields.iter().all(|field| !field.doc.is_empty()),
            "{family}"
        );
        assert!(
            (only_audits || !resource.tasks.is_empty())
                && resource.tasks.iter().all(|word| *word == word.to_lowercase()),
            "{family}"
        );
        assert!(!table.is_empty(), "sample.xml gives nothing for {family}");
        assert_fits_its_fields(&family, &table);
        if let States::Derived { present, absent, .. } = resource.states {
            assert!([present].into_iter().chain(absent).all(|name| catalogue::find(name).is_some()));
            assert_eq!(absent.is_some(), resource.fields[0].name == Field::PRESENT.name, "{family}");
        }
        if matches!(resource.states, States::NotCaptured) {
            assert_eq!(resource.own, ["*"], "{family} is compared, so `capture` must write it");
        }
        let mut is_writable = false;
        for (key, held) in table.iter().filter(|(key, _)| !family.field(key).unwrap().is_audit_only) {
            let deletes = family.split(key).1 == Field::PRESENT.name;
            let new = (!deletes).then(|| other_value(&family, key, held));
            let change = Change::setting([(&family, key, Some(held), new.as_ref())]).remove(0);
            let after = table.patched(vec![(key.into(), new)]);
            assert_eq!(
                (change.outstanding(&table).as_ref(), change.outstanding(&after)),
                (Some(&change), None),
                "{family}.{key}"
            );
            assert_eq!(change.inverse().unwrap().outstanding(&table), None, "{family}.{key}");
            assert!(!deletes || family.risk(&change, &table) == Risk::Destructive, "{family}.{key}");
            let Ok(calls) = calls(resource, std::slice::from_ref(&change)) else { continue };
            assert!(!calls.is_empty(), "{family}.{key} is neither written nor refused");
            assert!(
                calls.iter().all(|call| call.danger.is_none()) || family.risk(&change, &table) != Risk::Safe,
                "{family}.{key}"
            );
            is_writable = true;
        }
        assert!(is_writable || only_audits, "nothing of {family} can be written");
    }
}

#[test]
fn every_reader_runs_on_every_recorded_estate() {
    let Some(estates) = crate::shared_file("data/estates") else { return };
    let mut seen = HashSet::new();
    for file in glob::glob(&format!("{}/*/*.xml", estates.display())).unwrap() {
        let content = block_on(xml::read(&std::fs::read(file.unwrap()).unwrap()[..], "", |_, _| {})).unwrap();
        let whole = Properties::from_content(content);
        let class = whole.object.class.as_str();
        if let Some(devices) = whole.values.get("config").and_then(|config| config.get("storageDevice")) {
            let family = multipath::MULTIPATH.family();
            let table = family.read_value("", devices).unwrap();
            assert_fits_its_fields(&family, &table);
            assert_eq!(table.names("policy").count(), devices.get("multipathInfo").unwrap().children.len());
        }
        for &resource in ALL {
            let family = resource.family();
            let paths = match resource.source {
                Source::Portgroups(paths) if class == "DistributedVirtualPortgroup" => paths.to_vec(),
                Source::OfManager(path) if whole.values.contains_key(path) => vec![path],
                _ if resource.kinds.iter().any(|kind| kind.class() == class) => family.paths(),
                _ => continue,
            };
            let part = |path: &&str| -> Reading {
                let (top, rest) = path.split_once('.').unwrap_or((path, ""));
                let found = whole
                    .values
                    .get(top)
                    .and_then(|top| if rest.is_empty() { Some(top) } else { top.get(rest) });
                // A list is one value when it is asked for by its own path.
                let (parent, name) = rest.rsplit_once('.').unwrap_or(("", rest));
                let listed =
                    |top: &Element| Element::node("val", top.get(parent).unwrap_or(top).all(name).cloned());
                let is_list =
                    ["option", "vswitch", "portgroup", "extraConfig", "vnic", "hostBusAdapter", "device"]
                        .contains(&name);
                let found =
                    if is_list { found.and(whole.values.get(top)).map(listed) } else { found.cloned() };
                let values = found.map(|value| (path.to_string(), value)).into_iter().collect();
                family.read(path, &Properties { values, ..Properties::default() })
            };
            // A host that was disconnected when it was recorded has no `config`.
            match Family::join(paths.iter().map(part)) {
                Err(ReadError::Unset(_)) => {}
                reading => {
                    let table = reading.unwrap();
                    assert_fits_its_fields(&family, &table);
                    seen.extend((!table.is_empty()).then_some(std::ptr::from_ref(resource)));
                }
            }
        }
    }
    for &resource in
        ALL.iter().filter(|it| !it.family().is_polled() && !matches!(it.source, Source::CustomValues))
    {
        assert!(
            seen.contains(&std::ptr::from_ref(resource)) || ["routes", "groups"].contains(&resource.name),
            "no recording gave anything for {}",
            resource.name
        );
    }
}

#[test]
fn a_port_group_gives_what_is_in_force_and_is_sent_whole() {
    let groups = &portgroups::STANDARD_PORTGROUPS;
    assert_eq!(
        ["a/b.vlan", "a/b.active", "a/b.promiscuous"].map(|key| read(groups).json(key)),
        [json!(7), json!(["vmnic0"]), json!(false)]
    );
    assert_eq!(
        sent(groups, json!({"a/b.vlan": 8, "a/b.promiscuous": "accept"})),
        "<UpdatePortGroup><pgName>a%2fb</pgName><portgrp><name>a%2fb</name><vlanId>8</vlanId><vswitchName>vSwitch0</vswitchName>\
         <policy><security><allowPromiscuous>true</allowPromiscuous></security></policy></portgrp></UpdatePortGroup>"
    );
    assert!(sent(groups, json!({"new.present": true})).contains("add `vswitch`"));
    assert!(
        sent(groups, json!({"new.present": true, "new.vswitch": "vSwitch0"})).starts_with("<AddPortGroup>")
    );
    assert!(sent(groups, json!({"mgmt.present": null})).contains("vmk0"));
}

#[test]
fn what_could_cut_the_management_network_off_needs_force() {
    let (groups, switches) = (&portgroups::STANDARD_PORTGROUPS, &vswitches::VSWITCHES);
    assert!(sent(groups, json!({"mgmt.vlan": 9})).starts_with("force: "));
    assert!(sent(switches, json!({"vSwitch0.mtu": 9000})).starts_with("force: "));
    assert!(sent(switches, json!({"vSwitch0.uplinks": []})).starts_with("force: "));
    assert!(sent(groups, json!({"mgmt.promiscuous": true})).starts_with("<UpdatePortGroup>"));
}

#[test]
fn a_new_uplink_is_active_and_must_be_free() {
    let switches = &vswitches::VSWITCHES;
    let both = sent(switches, json!({"vSwitch0.uplinks": "vmnic0 VMNIC1"}));
    assert!(
        both.contains("<nicOrder><activeNic>vmnic0</activeNic><activeNic>vmnic1</activeNic></nicOrder>"),
        "{both}"
    );
    assert!(
        sent(switches, json!({"new.present": true, "new.uplinks": "vmnic0"}))
            .contains("an uplink of vSwitch0")
    );
    assert!(sent(switches, json!({"vSwitch0.uplinks": "vmnic7"})).contains("vmnic0, vmnic1"));
    assert!(sent(switches, json!({"vSwitch0.standby": "vmnic1"})).contains("not an uplink of vSwitch0"));
}

#[test]
fn a_ruleset_that_belongs_to_the_system_is_refused_with_its_service() {
    assert!(sent(&firewall::FIREWALL, json!({"ntpClient.enabled": true})).contains("the service ntpd"));
    assert!(sent(&firewall::FIREWALL, json!({"vSphereClient.all_ip": false})).starts_with("force: "));
}

#[test]
fn a_distributed_port_group_is_sent_all_three_flags() {
    let policy = "<macManagementPolicy><inherited>false</inherited><allowPromiscuous>true</allowPromiscuous>\
                  <macChanges>false</macChanges><forgedTransmits>true</forgedTransmits></macManagementPolicy>";
    assert!(
        sent(&distributed_portgroups::DISTRIBUTED_PORTGROUPS, json!({"dv.promiscuous": true}))
            .contains(policy)
    );
}

#[test]
fn what_deletes_resource_pools_or_fills_the_ramdisk_needs_force() {
    assert!(sent(&drs::DRS, json!({"enabled": false})).starts_with("force: "));
    let key = "Syslog.global.auditRecord.storageEnable";
    assert!(sent(&options::OPTIONS, json!({key: true})).starts_with("force: "));
    assert!(
        sent(&options::OPTIONS, json!({key: true, "Syslog.global.logDir": "[ds1] logs"}))
            .starts_with("<UpdateOptions>")
    );
}
