//! A host's advanced options and a vCenter's settings.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::Definition;
use crate::input::{self, Fields};
use crate::invalid;
use crate::kind::Kind;
use crate::settings::secret::is_secret;
use crate::settings::{Family, Setting};
use crate::states::rule::convert;
use crate::states::{Access, Difference, Fix, Result, Rule, State, Want};
use crate::vsphere::Element;

pub const ADVANCED_CONFIG_PRESENT: Definition = Definition {
    names: &["vmware_esxi.advanced_config_present", "vmware_esxi.advanced_config"],
    kind: Some(Kind::Esxi),
    arguments: &["value", "accept"],
    inherited: &[],
    doc: "The advanced option `name` has `value`, or any value that `accept` passes.",
    parse: one,
};

pub const ADVANCED_CONFIGS: Definition = Definition {
    names: &["vmware_esxi.advanced_configs"],
    kind: Some(Kind::Esxi),
    arguments: &["configs"],
    inherited: &[],
    doc: "Each advanced option in the map `configs` has its value.",
    parse: |_, fields| Ok(Box::new(many(fields.need("configs", input::map)?)?)),
};

pub const SETTING_PRESENT: Definition = Definition {
    names: &["vmware_vcenter.setting_present"],
    kind: Some(Kind::VCenter),
    arguments: &["value", "accept"],
    inherited: &[],
    doc: "The vCenter setting `name` has `value`, or any value that `accept` passes. A missing `config.*` key is added.",
    parse: one,
};

fn one(name: &str, fields: &Fields) -> Result<Box<dyn State>> {
    let rule = Rule::new(fields.raw("value").cloned(), fields.raw("accept"))?;
    Ok(Box::new(vec![Want::new(Family::Options, name.trim(), rule).alone()]))
}

pub fn many(configs: &Map<String, Value>) -> Result<Vec<Want>> {
    let want = |(key, value): (&String, &Value)| match value {
        Value::Null => Err(format!("{key} has no value; write \"\" for empty text").into()),
        _ => Ok(Want::new(Family::Options, key.trim(), Rule::equal(value.clone()))),
    };
    if configs.is_empty() {
        return Err("no option is given; add `key: value` lines".to_owned().into());
    }
    configs.iter().map(want).collect()
}

/// What an `OptionDef` allows.
struct Allowed {
    like: Setting,
    read_only: bool,
    range: Option<RangeInclusive<i64>>,
    choices: Vec<String>,
}

type AllowedByKey = Arc<HashMap<String, Allowed>>;

/// Definitions are 375 KB a host and nearly the same on every host of a build, so they are read
/// only when something differs, and once for each build.
#[derive(Default)]
pub struct Definitions(Mutex<HashMap<String, Arc<OnceCell<AllowedByKey>>>>);

async fn read_definitions(access: &Access<'_>) -> Result<AllowedByKey> {
    let manager = access.handle.option_manager().await?;
    let properties = access.handle.client.properties(&manager, &["supportedOption"]).await?;
    let allowed = |definition: &Element| {
        let kind = definition.get("optionType")?;
        let like = match kind.kind.as_deref()? {
            "BoolOption" => Setting::Bool(false),
            "IntOption" => Setting::Int(0),
            "LongOption" => Setting::Long(0),
            _ => Setting::Text(String::new()),
        };
        let bound = |name| kind.text_at(name)?.parse::<i64>().ok();
        let range = bound("min").zip(bound("max")).map(|(min, max)| min..=max);
        let choices =
            kind.all("choiceInfo").filter_map(|choice| choice.text_at("key")).map(Into::into).collect();
        let read_only = kind.flag_at("valueIsReadonly") == Some(true);
        Some((definition.text_at("key")?.to_owned(), Allowed { like, read_only, range, choices }))
    };
    Ok(Arc::new(
        properties.get("supportedOption")?.iter().flat_map(|all| &all.children).filter_map(allowed).collect(),
    ))
}

pub(super) async fn check(access: &Access<'_>, differences: &mut [Difference]) -> Result<()> {
    let object = access.seen.object;
    let build =
        format!("{} {} {:?}", object.vcenter.name, object.kind, object.profile().facts.get("osbuild"));
    let cell = access.runtime.definitions.0.lock().entry(build).or_default().clone();
    let shared = cell.get_or_try_init(|| read_definitions(access)).await?;
    // Installed packages add and change definitions, so only this object's own may refuse a value or give it a type.
    if differences
        .iter_mut()
        .all(|difference| difference.actual.is_some() && fit(access, shared, difference).is_ok())
    {
        return Ok(());
    }
    let own = read_definitions(access).await?;
    differences.iter_mut().try_for_each(|difference| fit(access, &own, difference))
}

/// Checks the new value against its definition, which also gives the type of an option that has no value.
fn fit(access: &Access, definitions: &AllowedByKey, difference: &mut Difference) -> Result<()> {
    let key = difference.key().to_owned();
    let (Some(value), Some(new)) = (&difference.want.rule.value, difference.new_value()) else {
        return Ok(());
    };
    let Some(allowed) = definitions.get(&key) else {
        let kind = access.seen.object.kind;
        if difference.actual.is_some() || (kind == Kind::VCenter && key.starts_with("config.")) {
            return Ok(());
        }
        let hint = input::hint(&key, access.seen.table(&Family::Options)?.keys());
        return Err(format!("'{key}' is not an option of this {}; {hint}", kind.noun()).into());
    };
    let fitted = || {
        let new = if difference.actual.is_none() { convert(value, &allowed.like)? } else { new.clone() };
        match (&new, &allowed.range) {
            _ if allowed.read_only => Err(invalid!("it is read-only")),
            (Setting::Int(_) | Setting::Long(_), Some(range)) => {
                input::integer_in(value, range.clone()).map(|_| new)
            }
            (Setting::Text(_), _) if value.is_boolean() && !allowed.choices.is_empty() => {
                input::choice(value, &allowed.choices).map(Setting::Text)
            }
            (Setting::Text(text), _) if !allowed.choices.is_empty() && !allowed.choices.contains(text) => {
                Err(invalid!("{value} is not one of {}", input::join(&allowed.choices)))
            }
            _ => Ok(new),
        }
    };
    let cause = |error: input::Invalid| {
        if is_secret(&key) { "its definition does not allow the value".into() } else { error.0 }
    };
    difference.fix = Fix::Set(fitted().map_err(|error| format!("{key}: {}", cause(error)))?);
    Ok(())
}

/// An `OptionValue`.
pub(super) fn option_value(name: &str, key: &str, value: &Setting) -> Element {
    Element::node(name, [Element::leaf("key", key), value.to_any("value")])
}

pub(super) async fn write(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    let changed = |difference: &Difference| {
        Some(option_value("changedValue", difference.key(), difference.new_value()?))
    };
    let request = Element::call(
        "UpdateOptions",
        &access.handle.option_manager().await?,
        differences.iter().filter_map(changed),
    );
    access.handle.client.write(&request).await?;
    Ok(())
}
