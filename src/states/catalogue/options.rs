//! A host's advanced options and a vCenter's settings.

use serde_json::{Map, Value};

use super::Definition;
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::options::{OPTIONS, VCENTER_SETTINGS};
use crate::settings::Family;
use crate::states::{Result, Rule, State, Want};

pub const ADVANCED_CONFIG_PRESENT: Definition = Definition {
    names: &["vmware_esxi.advanced_config_present", "vmware_esxi.advanced_config"],
    kind: Some(Kind::Esxi),
    arguments: &["value", "accept", "force"],
    inherited: &[],
    doc: "The advanced option `name` has `value`, or any value that `accept` passes. Keeping audit records \
          on a host whose log folder is not persistent needs `force`.",
    parse: &|name, fields| one(OPTIONS.family(), name.text, fields),
};

pub const ADVANCED_CONFIGS: Definition = Definition {
    names: &["vmware_esxi.advanced_configs"],
    kind: Some(Kind::Esxi),
    arguments: &["configs", "force"],
    inherited: &[],
    doc: "Each advanced option in the map `configs` has its value.",
    parse: &|_, fields| Ok(Box::new(many(fields.need("configs", input::map)?)?)),
};

pub const SETTING_PRESENT: Definition = Definition {
    names: &["vmware_vcenter.setting_present"],
    kind: Some(Kind::VCenter),
    arguments: &["value", "accept"],
    inherited: &[],
    doc: "The vCenter setting `name` has `value`, or any value that `accept` passes. A missing `config.*` key is added.",
    parse: &|name, fields| one(VCENTER_SETTINGS.family(), name.text, fields),
};

fn one(family: Family, name: &str, fields: &Fields) -> Result<Box<dyn State>> {
    let rule = Rule::new(fields.raw("value").cloned(), fields.raw("accept"))?;
    Ok(Box::new(vec![Want::new(family, name.trim(), rule).alone()]))
}

pub fn many(configs: &Map<String, Value>) -> Result<Vec<Want>> {
    let want = |(key, value): (&String, &Value)| {
        input::refuse_missing(key, value)?;
        Ok(Want::new(OPTIONS.family(), key.trim(), Rule::equal(value.clone())))
    };
    if configs.is_empty() {
        return Err("no option is given; add `key: value` lines".to_owned().into());
    }
    configs.iter().map(want).collect()
}
