//! A VM's extra configuration and power state, and custom attributes, which are set as the first is.

use super::Definition;
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::attributes::ATTRIBUTES;
use crate::resources::extra_config::EXTRA_CONFIG;
use crate::resources::power::POWER;
use crate::salt::matcher::Glob;
use crate::settings::Family;
use crate::states::{Result, Rule, Seen, State, Want};

pub const EXTRA_CONFIG_PRESENT: Definition = Definition {
    names: &["vmware_vm.extra_config_present"],
    kind: Some(Kind::Vm),
    arguments: &["value", "accept"],
    inherited: &[],
    doc: "The `extraConfig` key `name`, in any letter case, has `value` as text, or any value that `accept` passes.",
    parse: &|name, fields| {
        Ok(Box::new(Present(Want::new(EXTRA_CONFIG.family(), name.text.trim(), text_rule(fields)?).alone())))
    },
};

pub const EXTRA_CONFIG_ABSENT: Definition = Definition {
    names: &["vmware_vm.extra_config_absent"],
    kind: Some(Kind::Vm),
    arguments: &[],
    inherited: &[],
    doc: "No `extraConfig` key matches the glob `name`, in any letter case.",
    parse: &|name, _| {
        Ok(Box::new(Absent(name.text.trim().into(), Glob::new(&name.text.trim().to_lowercase()))))
    },
};

pub const POWER_STATE: Definition = Definition {
    names: &["vmware_vm.power_state"],
    kind: Some(Kind::Vm),
    arguments: &["state"],
    inherited: &[],
    doc: "The VM's `state` is `on`, `off` (a hard power-off) or `suspended`. No other state changes power.",
    parse: &|_, fields| {
        let state = fields.need("state", |state| {
            input::choice(state, &["on", "off", "suspended", "poweredOn", "poweredOff"])
        })?;
        Ok(Box::new(vec![Want::new(POWER.family(), "state", Rule::equal(state)).alone()]))
    },
};

pub const ATTRIBUTE_PRESENT: Definition = Definition {
    names: &["vsphere.attribute_present"],
    kind: None,
    arguments: &["value", "accept"],
    inherited: &[],
    doc: "The custom attribute `name` has `value`. One that vCenter does not have yet is defined for this kind of object.",
    parse: &|name, fields| {
        Ok(Box::new(vec![Want::new(ATTRIBUTES.family(), name.text, text_rule(fields)?).alone()]))
    },
};

/// For keys that vSphere deletes when they are set to empty text.
fn text_rule(fields: &Fields) -> Result<Rule> {
    match (fields.raw("value"), fields.raw("accept")) {
        (Some(value), None) if value == "" => Ok(Rule::absent()),
        (value, accept) => Ok(Rule::new(value.cloned(), accept)?),
    }
}

struct Present(Want);

impl State for Present {
    fn reads(&self) -> Vec<Family> {
        vec![EXTRA_CONFIG.family()]
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let spelt = seen.table(&self.0.family)?.keys().find(|key| key.eq_ignore_ascii_case(&self.0.key));
        Ok(vec![Want { key: spelt.unwrap_or(&self.0.key).into(), ..self.0.clone() }])
    }
}

/// The name, and the same as a glob in lower case.
struct Absent(String, Glob);

impl State for Absent {
    fn reads(&self) -> Vec<Family> {
        vec![EXTRA_CONFIG.family()]
    }

    /// A plain name is wanted gone even while it is, so that a state which sets it is seen to conflict.
    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let table = seen.table(&EXTRA_CONFIG.family())?;
        let exact = table.keys().find(|key| self.0 != "*" && key.to_lowercase() == self.0.to_lowercase());
        let keys = match exact.or(self.1.literal().map(|_| self.0.as_str())) {
            Some(key) => vec![key],
            None => table.keys().filter(|key| self.1.matches(&key.to_lowercase())).collect(),
        };
        Ok(keys.into_iter().map(|key| Want::new(EXTRA_CONFIG.family(), key, Rule::absent())).collect())
    }
}
