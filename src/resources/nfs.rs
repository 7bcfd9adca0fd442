//! The NFS datastores that a host mounts.

use super::references::name_of;
use crate::settings::prelude::*;
use crate::vsphere::Properties;

pub static NFS_DATASTORES: Resource = Resource {
    name: "nfs_datastores",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("datastoreSystem"),
    source: Source::HostLists(&[VOLUMES]),
    live: Live::AsWatched,
    layout: Layout::Items,
    fields: &[
        Field::PRESENT,
        Field::new("server", Type::Joined, "the server, or with NFS 4.1 several addresses of it"),
        Field::new("path", Type::Text, "the export"),
        Field::new("version", Type::Choice(&[&["3", "NFS"], &["4.1", "NFS41"]]), "of NFS, which is 3 unless given"),
        Field::new("read_only", Type::Flag, "the host may not write to it"),
    ],
    own: &[],
    privileges: &["Host.Config.Storage"],
    tasks: &["nasdatastore", "removedatastore"],
    read,
    context: &[Input::Property(VOLUMES), Input::Each(DATASTORES, &["name", URL]), Input::Each(VMS, &["name", "datastore"])],
    calls: |changes, now| changes.iter().map(|change| call(change, now)).collect(),
    risk: |change, _| if change.action() == Action::Create { Risk::Safe } else { Risk::Destructive },
    states: States::Derived {
        present: "vmware_esxi.nfs_datastore_present",
        absent: Some("vmware_esxi.nfs_datastore_absent"),
        getter: "vmware_esxi.list_nfs_datastores",
        noun: "NFS datastore",
        doc: "A mount cannot be changed, only removed and made again. Removing one leaves its files on the server, and needs \
              `force` while a VM of the host uses it.",
    },
};

pub(super) const VOLUMES: &str = "config.fileSystemVolume";
const DATASTORES: &[&str] = &["datastore"];
const VMS: &[&str] = &["vm"];
const URL: &str = "summary.url";

fn name(mount: &Element) -> String {
    decode_name(mount.text_at("volume.name").unwrap_or_default())
}

fn read(raw: &Raw) -> Result<Table, ReadError> {
    let mut entries = Entries::default();
    for mount in raw.value.all("mountInfo") {
        // A protocol endpoint serves virtual volumes, and is no datastore.
        let Some(volume) = mount.get("volume").filter(|it| it.flag_at("protocolEndpoint") != Some(true)) else { continue };
        let version = match volume.text_at("type") {
            Some("NFS") => "3",
            Some("NFS41") => "4.1",
            _ => continue,
        };
        let servers = Some(volume.texts("remoteHostNames")).filter(|all| !all.is_empty()).unwrap_or(volume.texts("remoteHost"));
        entries.item(&name(mount)).add("present", Some(Setting::Bool(true)));
        entries.add("server", Some(Setting::Text(entries::set(servers).join(",")))).text("path", volume, "remotePath");
        entries.add("version", Some(Setting::Text(version.into())));
        entries.add("read_only", mount.text_at("mountInfo.accessMode").map(|mode| Setting::Bool(mode == "readOnly")));
    }
    Ok(entries.table())
}

fn call(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let item = &change.item;
    let held = now.context.get(VOLUMES).and_then(|all| all.all("mountInfo").find(|mount| name(mount) == *item));
    match change.action() {
        Action::Delete => remove(item, held, now),
        Action::Create if held.is_some() => Err(Refusal::new(format!("this host has a datastore {item} that is not NFS; use another name"))),
        Action::Create => create(change, now),
        _ => Err(Refusal::new(format!(
            "the {} of a mounted datastore cannot change; remove {item} with nfs_datastore_absent first",
            input::join(change.edits.iter().map(|edit| &edit.field))
        ))),
    }
}

fn create(change: &Change, now: &Now) -> Result<Call, Refusal> {
    let item = &change.item;
    let given = |field: &str| change.new_value(field).map(Setting::to_string).unwrap_or_default();
    let (server, path, is_newer) = (given("server"), given("path"), given("version") == "4.1");
    let servers: Vec<_> = server.split(',').map(str::trim).filter(|server| !server.is_empty()).collect();
    if servers.is_empty() || path.is_empty() {
        return Err(Refusal::new(format!("{item} is not mounted yet; add `server` and `path`")));
    }
    if servers.len() > 1 && !is_newer {
        return Err(Refusal::new("server: NFS 3 takes one; keep one, or add `version: 4.1`"));
    }
    let is_same = |other: &&str| {
        let of = |field: &str| now.table.get(&format!("{other}.{field}"));
        of("path") == change.new_value("path") && Type::Joined.is_same(of("server"), change.new_value("server"))
    };
    if let Some(other) = now.table.names("present").find(is_same) {
        let reason = format!("{server}:{path} is mounted as {other} already; use that name, or remove it first");
        return Err(Refusal::new(reason).until_changed([format!("nfs_datastores.{other}")]));
    }
    let mut spec = vec![
        Element::leaf("remoteHost", servers[0]),
        Element::leaf("remotePath", path),
        Element::leaf("localPath", encode_name(item)),
        Element::leaf("accessMode", if given("read_only") == "true" { "readOnly" } else { "readWrite" }),
        Element::leaf("type", if is_newer { "NFS41" } else { "NFS" }),
    ];
    spec.extend(servers.iter().filter(|_| is_newer).map(|server| Element::leaf("remoteHostNames", server)));
    Ok(Call::new("CreateNasDatastore", [Element::node("spec", spec)]))
}

fn remove(item: &str, held: Option<&Element>, now: &Now) -> Result<Call, Refusal> {
    // vCenter renames a datastore whose name is taken, so its path counts first.
    let path = held.and_then(|mount| mount.text_at("mountInfo.path")).filter(|path| !path.is_empty());
    let is_at_path = |datastore: &&Properties| {
        datastore.values.get(URL).zip(path).is_some_and(|(url, path)| url.text.trim_end_matches('/').ends_with(path))
    };
    let all = now.context.each(DATASTORES);
    let datastore = all.iter().find(is_at_path).or_else(|| all.iter().find(|datastore| name_of(datastore) == item));
    let unseen = || Refusal::new(format!("the datastore {item} is not visible to the engine's account; give it a role there"));
    let datastore = &datastore.ok_or_else(unseen)?.object;
    let uses = |vm: &&Properties| vm.values.get("datastore").is_some_and(|all| all.children.iter().any(|it| it.text == datastore.id));
    let vms: Vec<_> = now.context.each(VMS).iter().filter(uses).map(name_of).collect();
    let danger = vms.first().map(|first| format!("{item} holds files of {} of this host's VMs, such as {first}, which would lose them", vms.len()));
    Ok(Call::new("RemoveDatastore", [datastore.element("datastore")]).dangerous(danger))
}
