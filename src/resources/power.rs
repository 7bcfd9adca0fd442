//! A VM's power state.

use crate::settings::prelude::*;

pub static POWER: Resource = Resource {
    name: "power",
    kinds: &[Kind::Vm],
    manager: Manager::Object,
    source: Source::Properties(&["runtime.powerState"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new("state", Type::Choice(&[&["poweredOn", "on"], &["poweredOff", "off"], &["suspended"]]), "Whether it runs")],
    own: &["*"],
    privileges: &["VirtualMachine.Interact.PowerOff", "VirtualMachine.Interact.PowerOn", "VirtualMachine.Interact.Suspend"],
    tasks: &["power", "suspend", "shutdownguest"],
    read: |raw| Ok(entries::one("state", Setting::Text(raw.value.text.to_string()))),
    context: &[],
    calls,
    risk: |_, _| Risk::Disruptive,
    states: States::NotCaptured,
};

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    super::extra_config::refuse_template(now)?;
    let method = match changes[0].new_value("state").map(Setting::to_string).as_deref() {
        Some("poweredOn") => "PowerOnVM_Task",
        Some("poweredOff") => "PowerOffVM_Task",
        _ if now.table.json("state") == "poweredOff" => {
            return Err(Refusal::new("the VM is off, and only one that is on can be suspended"));
        }
        _ => "SuspendVM_Task",
    };
    Ok(vec![Call::new(method, [])])
}
