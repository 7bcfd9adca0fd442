//! Whether a datastore can be reached, and how full it is.

use crate::settings::prelude::*;

pub static DATASTORE_HEALTH: Resource = Resource {
    name: "health",
    kinds: &[Kind::Datastore],
    manager: Manager::Object,
    source: Source::Properties(&["summary"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[
        Field::new("accessible", Type::Flag, "some host can reach it").audit_only(),
        Field::new("maintenance_mode", Type::Text, "`normal`, or how far into maintenance it is").audit_only(),
        Field::new("capacity_gb", Type::Number(0, i64::MAX), "its size, in GiB").audit_only(),
        Field::new("free_percent", Type::Number(0, 100), "how much of it is free, rounded down").audit_only().gauge(),
    ],
    own: &["*"],
    privileges: &[],
    tasks: &["datastore"],
    read,
    context: &[],
    calls: |_, _| Err(Refusal::new("a datastore's health is only audited")),
    risk: |_, _| Risk::Safe,
    states: States::Listed { getter: "vmware_datastore.get_health", noun: "datastore's health", capture: |_, _| {}, capture_reads: &[] },
};

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let (summary, mut entries) = (raw.value, Entries::default());
    let is_accessible = summary.flag_at("accessible").ok_or(ReadError::Unset("summary.accessible"))?;
    entries.add("accessible", Some(Setting::Bool(is_accessible))).text("maintenance_mode", summary, "maintenanceMode");
    // vSphere vouches for the sizes only while the datastore is accessible.
    let bytes = |name: &str| summary.text_at(name).filter(|_| is_accessible)?.trim().parse::<i64>().ok();
    if let (Some(capacity @ 1..), Some(free)) = (bytes("capacity"), bytes("freeSpace")) {
        let percent = i128::from(free.clamp(0, capacity)) * 100 / i128::from(capacity);
        entries.add("capacity_gb", Some(Setting::Int(capacity >> 30))).add("free_percent", Some(Setting::Int(percent as i64)));
    }
    Ok(entries.table())
}
