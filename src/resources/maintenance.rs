//! A host's maintenance mode. The executor keeps the limit on how many hosts of a cluster are in it.

use crate::settings::prelude::*;

pub static MAINTENANCE: Resource = Resource {
    name: "maintenance",
    kinds: &[Kind::Esxi],
    manager: Manager::Object,
    source: Source::Properties(&["runtime.inMaintenanceMode"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new("enabled", Type::Flag, "The host is in maintenance mode")],
    own: &["*"],
    privileges: &["Host.Config.Maintenance"],
    tasks: &["maintenancemode"],
    read: |raw| Ok(Entries::default().add("enabled", raw.value.flag().map(Setting::Bool)).table()),
    context: &[],
    calls: |changes, _| {
        let change = &changes[0];
        let timeout = Element::leaf("timeout", change.asked("timeout").unwrap_or(&Setting::Int(0)));
        if !enters(change) {
            return Ok(vec![Call::new("ExitMaintenanceMode_Task", [timeout])]);
        }
        let evacuate = change.asked("evacuate_powered_off_vms").map(|flag| Element::leaf("evacuatePoweredOffVms", flag));
        Ok(vec![Call::new("EnterMaintenanceMode_Task", [timeout].into_iter().chain(evacuate))])
    },
    risk: |_, _| Risk::Disruptive,
    states: States::NotCaptured,
};

pub fn enters(change: &Change) -> bool {
    change.family == MAINTENANCE.family() && change.new_value("enabled").is_some_and(Setting::is_true)
}
