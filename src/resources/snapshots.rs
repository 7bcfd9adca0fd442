//! A VM's snapshots.

use std::collections::HashSet;

use crate::settings::prelude::*;

pub static SNAPSHOTS: Resource = Resource {
    name: "snapshots",
    kinds: &[Kind::Vm],
    manager: Manager::Object,
    source: Source::Optional(&[SIGN_OF_VM, "snapshot"]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[Field::new("created", Type::Text, "when it was taken").audit_only()],
    own: &["*"],
    privileges: &[],
    tasks: &["snapshot"],
    read,
    context: &[],
    calls: |_, _| Err(Refusal::new("snapshots are only audited")),
    risk: |_, _| Risk::Destructive,
    states: States::Listed { getter: "vmware_vm.list_snapshots", noun: "snapshot", capture: |_, _| {}, capture_reads: &[] },
};

/// A later one of the same name gets its id.
fn read(raw: &Raw) -> Result<Table, ReadError> {
    let (mut entries, mut names) = (Entries::default(), HashSet::new());
    let mut left: Vec<_> = raw.value.all("rootSnapshotList").collect();
    while let Some(snapshot) = left.pop() {
        let name = decode_name(snapshot.text_at("name").unwrap_or_default());
        let is_first = !name.is_empty() && names.insert(name.clone());
        entries.item(&if is_first { name } else { format!("{name} ({})", snapshot.text_at("id").unwrap_or_default()) });
        let created = snapshot.text_at("createTime").ok_or(ReadError::Unset("time of a snapshot"))?;
        entries.add("created", Some(Setting::Text(created.into())));
        left.extend(snapshot.all("childSnapshotList"));
    }
    Ok(entries.table())
}
