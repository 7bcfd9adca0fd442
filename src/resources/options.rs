//! A host's advanced options and a vCenter's settings.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use crate::settings::compare::differing;
use crate::settings::prelude::*;

pub static OPTIONS: Resource = Resource {
    name: "options",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("advancedOption"),
    source: Source::Properties(&["config.option"]),
    live: Live::Ask(ReadMethod::new("QueryOptions")),
    layout: Layout::Fields,
    fields: &[
        Field::new("DCUI.Access", Type::Joined, "The accounts that may always use the console"),
        Field::new("Syslog.global.logHost", Type::Joined, "Where logs are sent"),
        Field::new("UserVars.ESXiVPsDisabledProtocols", Type::Joined, "The TLS versions that are refused"),
        ANY,
    ],
    own: &[
        "*uuid",
        "Misc.HostName",
        "Misc.PreferredHostName",
        "OSData",
        "ScratchConfig",
        "Syslog.global.auditRecord.storageDirectory",
        "Syslog.global.logDir",
        "Vpx.Vpxa.config.host_ip",
        "Vpx.Vpxa.config.host_key",
        "Vpx.Vpxa.config.server_ip",
        "Vpx.Vpxa.config.vpxa.hostIp",
        "Vpx.Vpxa.config.vpxa.hostKey",
        "Vpx.Vpxa.config.vpxa.serverIp",
    ],
    privileges: &["Host.Config.AdvancedConfig"],
    tasks: &["optionmanager"],
    read,
    context: &[],
    calls,
    risk: |change, now| if fills_ramdisk(change, now).is_some() { Risk::Disruptive } else { Risk::Safe },
    states: States::Written { capture: capture_host, capture_reads: DEFINITIONS },
};

pub static VCENTER_SETTINGS: Resource = Resource {
    name: "options",
    kinds: &[Kind::VCenter],
    manager: Manager::OfServer("setting"),
    source: Source::OfManager("setting"),
    live: Live::Ask(ReadMethod::new("QueryOptions")),
    layout: Layout::Fields,
    fields: &[ANY],
    own: &[
        "*uuid",
        "alarms.version*",
        "config.registry",
        "etc.issue",
        "instance.id",
        "VirtualCenter.*ManagedIP*",
        "VirtualCenter.*Url",
        "VirtualCenter.DataCollector",
        "VirtualCenter.FQDN",
        "VirtualCenter.InstanceName",
    ],
    privileges: &["Global.Settings"],
    tasks: &["optionmanager"],
    read,
    context: &[],
    calls,
    risk: |_, _| Risk::Safe,
    states: States::Written { capture: capture_vcenter, capture_reads: DEFINITIONS },
};

const ANY: Field = Field::new("*", Type::AsHeld, "An option, in its own type");
pub const DEFINITIONS: &[Input] = &[Input::OfManager("supportedOption")];

fn read(raw: &Raw) -> Result<Table, ReadError> {
    Ok(table(&raw.value.children))
}

/// From `OptionValue`s.
pub(super) fn table<'a>(values: impl IntoIterator<Item = &'a Element>) -> Table {
    let entry = |option: &'a Element| Some((option.text_at("key")?, Setting::from_any(option.get("value")?)));
    values.into_iter().filter_map(entry).collect()
}

/// A VM's or a cluster's option is deleted by making it empty, and vSphere may go on listing it so.
pub(super) fn is_filled(option: &&Element) -> bool {
    option.text_at("value").is_some_and(|text| !text.is_empty())
}

/// An `OptionValue`. With no value it is empty text.
pub(super) fn value(name: &str, key: &str, value: Option<&Setting>) -> Element {
    let value = value.unwrap_or(&Setting::Text(String::new())).to_any("value");
    Element::node(name, [Element::leaf("key", key), value])
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let change = &changes[0];
    if let Some(edit) = change.edits.iter().find(|edit| edit.new.is_none()) {
        return Err(Refusal::new(format!("vSphere has no way to take the value of {} away", edit.field)));
    }
    let values = change.edits.iter().map(|edit| value("changedValue", &edit.field, edit.new.as_ref()));
    Ok(vec![Call::new("UpdateOptions", values).dangerous(fills_ramdisk(change, now.table))])
}

/// VMware warns against keeping audit records on a host whose logs are in memory.
fn fills_ramdisk(change: &Change, now: &Table) -> Option<String> {
    change.new_value("Syslog.global.auditRecord.storageEnable").filter(|enabled| enabled.is_true())?;
    let text = |key| change.after(key, now).map(Setting::to_string).unwrap_or_default();
    let folder = text("Syslog.global.logDir");
    let path = folder.trim().trim_start_matches("[]").trim();
    let in_scratch = path.is_empty() || path.starts_with("/scratch");
    let path = if in_scratch { text("ScratchConfig.CurrentScratchLocation") } else { path.into() };
    (!path.starts_with("/vmfs/volumes/") && !path.starts_with('[')).then(|| {
        "audit records can fill the ramdisk while Syslog.global.logDir is not on persistent storage, such as a datastore".into()
    })
}

/// What an `OptionDef` says.
pub struct Definition {
    /// A value of its type.
    pub like: Setting,
    pub read_only: bool,
    pub range: Option<RangeInclusive<i64>>,
    pub choices: Vec<String>,
    default: String,
}

/// From what was read for [`DEFINITIONS`].
pub fn definitions(context: &Context) -> HashMap<String, Definition> {
    let definition = |option: &Element| {
        let kind = option.get("optionType")?;
        let like = match kind.kind.as_deref()? {
            "BoolOption" => Setting::Bool(false),
            "IntOption" => Setting::Int(0),
            "LongOption" => Setting::Long(0),
            _ => Setting::Text(String::new()),
        };
        let number = |name| kind.text_at(name)?.parse::<i64>().ok();
        let range = number("min").zip(number("max")).map(|(min, max)| min..=max);
        let choices: Vec<String> =
            kind.all("choiceInfo").filter_map(|choice| choice.text_at("key")).map(Into::into).collect();
        let choice = choices.get(number("defaultIndex").unwrap_or(0) as usize).map(String::as_str);
        let default = choice.or(kind.text_at("defaultValue")).unwrap_or_default().to_owned();
        let read_only = kind.flag_at("valueIsReadonly") == Some(true);
        Some((option.text_at("key")?.to_owned(), Definition { like, read_only, range, choices, default }))
    };
    context.list("supportedOption").iter().filter_map(definition).collect()
}

/// Each option that is off its default, or that a peer has another value for: that peer must be brought back.
fn worth_writing<'a>(sls: &mut Sls, original: &'a Original, may_lack_definition: fn(&str) -> bool) -> Vec<(&'a str, Value)> {
    let (table, definitions) = (original.table, definitions(original.context));
    let mut disputed = differing(table, original.peers.iter().copied());
    disputed.retain(|key| original.peers.iter().any(|peer| peer.get(key).is_some() && peer.json(key) != table.json(key)));
    let is_wanted = |(key, value): &(&str, &Setting)| {
        let is_asked = original.with_defaults || disputed.contains(key);
        match definitions.get(*key) {
            Some(known) => !known.read_only && (is_asked || known.default != value.to_string()),
            None => is_asked && may_lack_definition(key),
        }
    };
    original.copyable(sls, table.iter().filter(is_wanted))
}

fn capture_host(sls: &mut Sls, original: &Original) {
    let mut groups = BTreeMap::<&str, serde_json::Map<String, Value>>::new();
    for (key, value) in worth_writing(sls, original, |_| true) {
        let group = if original.is_everywhere(key) { key.split('.').next().unwrap_or(key) } else { key };
        groups.entry(group).or_default().insert(key.into(), value);
    }
    for (group, configs) in groups {
        sls.state(&format!("options {group}"), "vmware_esxi.advanced_configs", json!({"configs": configs}));
    }
}

/// Most settings that have no definition describe the installation: its database, certificates and sign-on service.
fn capture_vcenter(sls: &mut Sls, original: &Original) {
    for (key, value) in worth_writing(sls, original, |key| key.starts_with("config.log.")) {
        sls.state(&format!("setting {key}"), "vmware_vcenter.setting_present", json!({"name": key, "value": value}));
    }
}
