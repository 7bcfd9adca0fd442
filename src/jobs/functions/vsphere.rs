//! Functions that read clusters, VMs and any property.

use serde_json::{Map, Value, json};

use super::{Function, On, value};
use crate::input;
use crate::jobs::Call;
use crate::kind::Kind;
use crate::resources::{drs::DRS, ha::HA};
use crate::settings::{Family, Path, Table};
use crate::states::Result;
use crate::states::scope::{Reach, Scope};
use crate::vsphere::Element;

pub const FUNCTIONS: &[Function] = &[
    Function::new("vmware_cluster.get", &["cluster_name", "datacenter_name"], "The cluster's DRS and HA settings, and its hosts.", value!(|call| {
        let (drs, ha) = (nested(&read(&call, DRS.family()).await?), nested(&read(&call, HA.family()).await?));
        let hosts = names(call.services.inventory.below(&call.object, Kind::Esxi));
        json!({"name": call.object.profile().name, "drs_enabled": drs["enabled"], "ha_enabled": ha["enabled"], "drs": drs, "ha": ha, "hosts": hosts})
    }))
    .on(Kind::Cluster),
    Function::new("vmware_cluster_drs.get", &["cluster_name", "datacenter_name"], "The DRS settings.", value!(|call| nested(&read(&call, DRS.family()).await?)))
        .on(Kind::Cluster),
    Function::new("vmware_cluster_ha.get", &["cluster_name", "datacenter_name"], "The HA settings.", value!(|call| nested(&read(&call, HA.family()).await?)))
        .on(Kind::Cluster),
    Function::new("vmware_vm.info", &["vm_name"], "The VM's guest, addresses, power state and place.", value!(|call| vm_info(&call).await?)).on(Kind::Vm),
    Function {
        on: On::VSphere(None),
        ..Function::new("vsphere.property", &["path"], "The value of any property, by a path as `vsphere.property_matches` takes it.", value!(|call| {
            let path = Path::parse(&call.args.need("path", input::text)?)?;
            call.object.handle()?.property(&path).await?
        }))
    },
];

pub(super) async fn read(call: &Call, family: Family) -> Result<Table> {
    let snapshot = call.services.inventory.read_live(&call.object, std::slice::from_ref(&family)).await?;
    Ok(snapshot.table(&family)?.clone())
}

pub(super) async fn property(call: &Call, path: &str) -> Result<Element> {
    Ok(call.object.handle()?.client.property(&call.object.moref, path).await?)
}

fn nested(table: &Table) -> Value {
    let mut settings = json!({"advanced_settings": {}});
    for (key, value) in table.to_map() {
        match key.strip_prefix("advanced_settings.") {
            Some(key) => settings["advanced_settings"][key] = value,
            None => settings[key] = value,
        }
    }
    settings
}

fn names(objects: Vec<std::sync::Arc<crate::inventory::Object>>) -> Vec<String> {
    objects.iter().map(|object| object.profile().name.clone()).collect()
}

pub(super) fn list_hosts(call: &Call) -> Result<Vec<String>> {
    call.object.reach()?;
    let (inventory, scope) = (&call.services.inventory, Scope::parse(&call.args)?);
    if scope.is_empty() && call.object.kind.contains(Kind::Esxi) {
        return Ok(names(inventory.below(&call.object, Kind::Esxi)));
    }
    Ok(match scope.resolve(inventory, &call.object, Some(Kind::Esxi))? {
        Reach::Itself => names(vec![call.object.clone()]),
        Reach::Members(hosts) => names(hosts),
    })
}

async fn vm_info(call: &Call) -> Result<Map<String, Value>> {
    let fields = [
        ("guest_fullname", "config.guestFullName"),
        ("uuid", "config.uuid"),
        ("power_state", "runtime.powerState"),
        ("ip_address", "guest.ipAddress"),
        ("mac_address", "config.hardware.device[*].macAddress"),
        ("num_cpus", "config.hardware.numCPU"),
        ("memory_mb", "config.hardware.memoryMB"),
    ];
    let paths = fields.iter().map(|(_, path)| Path::parse(path)).collect::<input::Result<Vec<_>>>()?;
    let routes = paths.iter().map(|path| path.route(Kind::Vm)).collect::<std::result::Result<Vec<_>, _>>()?;
    let wanted: Vec<_> = routes.iter().map(|route| route.property()).collect();
    let properties = call.object.handle()?.client.properties(&call.object.moref, &wanted).await?;
    let (profile, grains) = (call.object.profile(), call.object.identity().grains);
    let mut info = Map::from_iter([("guest_name".into(), profile.name.as_str().into())]);
    for ((name, _), route) in fields.iter().zip(routes) {
        info.insert((*name).into(), route.select(&properties)?);
    }
    info.insert("esxi_hostname".into(), json!(profile.level_name(Kind::Esxi)));
    info.extend(
        ["cluster", "datacenter", "folder", "moid", "tags", "attributes"]
            .map(|name| (name.into(), grains["vsphere"][name].clone())),
    );
    Ok(info)
}
