//! How a host trades speed for energy.

use crate::settings::prelude::*;

pub static POWER_POLICY: Resource = Resource {
    name: "power_policy",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("powerSystem"),
    source: Source::HostLists(&["config.powerSystemInfo"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new(
        "policy",
        Type::Choice(&[&["static", "high_performance"], &["dynamic", "balanced"], &["low", "low_power"], &["custom"], &["off"]]),
        "by vSphere's short name",
    )],
    own: &[],
    privileges: &["Host.Config.Power"],
    tasks: &["powerpolicy"],
    read: |raw| Ok(Entries::default().text("policy", raw.value, "currentPolicy.shortName").table()),
    context: &[Input::Property(OFFERED)],
    calls,
    risk: |_, _| Risk::Safe,
    states: States::Derived {
        present: "vmware_esxi.power_policy",
        absent: None,
        getter: "vmware_esxi.get_power_policy",
        noun: "power policy",
        doc: "The first three may be written as the vSphere client shows them: `high_performance`, `balanced` and `low_power`.",
    },
};

const OFFERED: &str = "config.powerSystemCapability";

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let asked = changes[0].new_value("policy").map(Setting::to_string).unwrap_or_default();
    let offered = || now.context.list(OFFERED).iter().filter_map(|policy| policy.text_at("shortName").zip(policy.text_at("key")));
    let Some((_, key)) = offered().find(|(name, _)| *name == asked) else {
        let hint = input::hint("", offered().map(|(name, _)| name));
        return Err(Refusal::new(format!("policy: this host's firmware does not offer {asked}; {hint}")));
    };
    Ok(vec![Call::new("ConfigurePowerPolicy", [Element::leaf("key", key)])])
}
