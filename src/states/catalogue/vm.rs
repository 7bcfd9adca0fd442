//! A VM's extra configuration and power state.

use super::Definition;
use super::options::option_value;
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::salt::matcher::Glob;
use crate::settings::{Family, Setting};
use crate::states::{Access, Difference, Finding, Result, Rule, Seen, State, Want};
use crate::vsphere::Element;

pub const EXTRA_CONFIG_PRESENT: Definition = Definition {
    names: &["vmware_vm.extra_config_present"],
    kind: Some(Kind::Vm),
    arguments: &["value", "accept"],
    inherited: &[],
    doc: "The `extraConfig` key `name`, in any letter case, has `value` as text, or any value that `accept` passes.",
    parse: |name, fields| {
        Ok(Box::new(Present(Want::new(Family::ExtraConfig, name.trim(), text_rule(fields)?).alone())))
    },
};

pub const EXTRA_CONFIG_ABSENT: Definition = Definition {
    names: &["vmware_vm.extra_config_absent"],
    kind: Some(Kind::Vm),
    arguments: &[],
    inherited: &[],
    doc: "No `extraConfig` key matches the glob `name`, in any letter case.",
    parse: |name, _| Ok(Box::new(Absent(Glob::new(&name.trim().to_lowercase())))),
};

pub const POWER_STATE: Definition = Definition {
    names: &["vmware_vm.power_state"],
    kind: Some(Kind::Vm),
    arguments: &["state"],
    inherited: &[],
    doc: "The VM's `state` is `on`, `off` (a hard power-off) or `suspended`. No other state changes power.",
    parse: |_, fields| {
        let state = fields.need("state", |state| {
            input::choice(state, &["on", "off", "suspended", "poweredOn", "poweredOff"])
        })?;
        let state = match state.as_str() {
            "on" => "poweredOn",
            "off" => "poweredOff",
            other => other,
        };
        Ok(Box::new(vec![Want::new(Family::Power, "state", Rule::equal(state)).alone()]))
    },
};

/// For keys that vSphere deletes when they are set to empty text.
pub(super) fn text_rule(fields: &Fields) -> Result<Rule> {
    match (fields.raw("value"), fields.raw("accept")) {
        (Some(value), None) if value == "" => Ok(Rule::absent()),
        (value, accept) => Ok(Rule::new(value.cloned(), accept)?),
    }
}

struct Present(Want);

impl State for Present {
    fn reads(&self) -> Vec<Family> {
        vec![Family::ExtraConfig]
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let spelt =
            seen.table(&Family::ExtraConfig)?.keys().find(|key| key.eq_ignore_ascii_case(&self.0.key));
        vec![Want { key: spelt.unwrap_or(&self.0.key).into(), ..self.0.clone() }].compare(seen)
    }
}

struct Absent(Glob);

impl State for Absent {
    fn reads(&self) -> Vec<Family> {
        vec![Family::ExtraConfig]
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let found =
            seen.table(&Family::ExtraConfig)?.keys().filter(|key| self.0.matches(&key.to_lowercase()));
        found.map(|key| Want::new(Family::ExtraConfig, key, Rule::absent())).collect::<Vec<_>>().compare(seen)
    }
}

pub(super) fn check(access: &Access, differences: &[Difference]) -> Result<()> {
    let text = |text: &str| Setting::Text(text.into());
    let first = &differences[0];
    if access.seen.object.profile().runtime.template == Some(true) {
        return Err("a template cannot be changed; convert it to a VM, or leave `G@vsphere:template:true` out in the top file".to_owned().into());
    }
    if first.want.family == Family::Power
        && first.actual == Some(text("poweredOff"))
        && first.new_value() == Some(&text("suspended"))
    {
        return Err("the VM is off, and only one that is on can be suspended".to_owned().into());
    }
    Ok(())
}

pub(super) async fn write_extra_config(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    let empty = Setting::Text(String::new());
    let values = differences
        .iter()
        .map(|change| option_value("extraConfig", change.key(), change.new_value().unwrap_or(&empty)));
    Ok(access
        .handle
        .client
        .task(&Element::call("ReconfigVM_Task", access.handle.moref, [Element::node("spec", values)]))
        .await?)
}

pub(super) async fn write_power(access: &Access<'_>, state: &Difference) -> Result<()> {
    let method = match state.new_value().map(Setting::to_string).as_deref() {
        Some("poweredOn") => "PowerOnVM_Task",
        Some("poweredOff") => "PowerOffVM_Task",
        _ => "SuspendVM_Task",
    };
    Ok(access.handle.client.task(&Element::call(method, access.handle.moref, [])).await?)
}
