//! The options of a host or a vCenter that are worth writing down.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value, json};

use super::Source;
use super::states::copyable;
use super::yaml::Sls;
use crate::kind::Kind;
use crate::settings::compare::differing;
use crate::settings::live::Handle;
use crate::settings::{Family, Setting};
use crate::vsphere::{Element, Error};

pub struct Definition {
    default: String,
    read_only: bool,
}

pub async fn read(handle: &Handle<'_>) -> Result<HashMap<String, Definition>, Error> {
    let properties = handle.client.properties(&handle.option_manager().await?, &["supportedOption"]).await?;
    let definition = |option: &Element| {
        let kind = option.get("optionType")?;
        let index = kind.text_at("defaultIndex").and_then(|index| index.parse().ok());
        let choice = kind.all("choiceInfo").nth(index.unwrap_or(0)).and_then(|choice| choice.text_at("key"));
        let default = choice.or(kind.text_at("defaultValue")).unwrap_or_default().to_owned();
        let read_only = kind.flag_at("valueIsReadonly") == Some(true);
        Some((option.text_at("key")?.to_owned(), Definition { default, read_only }))
    };
    Ok(properties
        .get("supportedOption")?
        .iter()
        .flat_map(|all| &all.children)
        .filter_map(definition)
        .collect())
}

/// Writes each option that is off its default, or that a peer has another value for: that peer must be brought back.
pub fn write(
    sls: &mut Sls,
    kind: Kind,
    source: &Source,
    definitions: &HashMap<String, Definition>,
    all: bool,
) {
    let mut disputed = differing(source.table, source.peers.iter().copied());
    disputed.retain(|key| {
        source.peers.iter().any(|peer| peer.get(key).is_some() && peer.json(key) != source.table.json(key))
    });
    let is_wanted = |(key, value): &(&str, &Setting)| match definitions.get(*key) {
        Some(known) => {
            !known.read_only && (all || disputed.contains(key) || known.default != value.to_string())
        }
        // Most of these describe the installation: its database, certificates and sign-on service.
        None if kind == Kind::VCenter && !key.starts_with("config.log.") => false,
        None => all || disputed.contains(key),
    };
    let mut groups = BTreeMap::<&str, Map<String, Value>>::new();
    for (key, value) in copyable(sls, &Family::Options, source.table.iter().filter(is_wanted)) {
        if kind == Kind::VCenter {
            sls.state(
                &format!("setting {key}"),
                "vmware_vcenter.setting_present",
                json!({"name": key, "value": value}),
            );
        } else {
            let group = if source.is_everywhere(key) { key.split('.').next().unwrap_or(key) } else { key };
            groups.entry(group).or_default().insert(key.into(), value);
        }
    }
    for (group, configs) in groups {
        sls.state(&format!("options {group}"), "vmware_esxi.advanced_configs", json!({"configs": configs}));
    }
}
