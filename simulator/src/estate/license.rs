//! Licences. Their keys are made up.

use chrono::{DateTime, Utc};

use crate::model::{Ref, Value, data};
use crate::world::World;

/// A licence for a host or for vCenter. `number` tells keys apart, and 0 is the evaluation licence.
pub fn new(for_host: bool, number: usize, end: Option<DateTime<Utc>>) -> Value {
    let (edition, name, unit, product) = match for_host {
        true => {
            ("esx.enterprisePlus.cpuPackage", "vSphere 8 Enterprise Plus", "cpuPackage", "VMware ESX Server")
        }
        false => {
            ("vc.standard.instance", "vCenter Server 8 Standard", "server", "VMware VirtualCenter Server")
        }
    };
    let (key, edition, name) = match number {
        0 => (["00000"; 5].join("-"), "eval", "Evaluation Mode"),
        _ => (format!("SIMUL-ATED0-00000-00000-{number:05}"), edition, name),
    };
    let property = |key: &str, value: Value| data!("KeyAnyValue" { key: key, value: value });
    let hours = |end: DateTime<Utc>| Value::scalar("int", (end - Utc::now()).num_hours().max(0).to_string());
    let expiry = end
        .into_iter()
        .flat_map(|end| [property("expirationHours", hours(end)), property("expirationDate", end.into())]);
    data!("LicenseManagerLicenseInfo" {
        licenseKey: key, editionKey: edition, name: name, total: 0, costUnit: unit,
        properties: Value::list([property("ProductName", product.into())].into_iter().chain(expiry)),
    })
}

impl World {
    /// The licence of one entity, by its id. With no id, that of each host and of vCenter.
    pub fn license_assignments(&self, entity: &str) -> impl Iterator<Item = Value> {
        let is_asked = move |id: &str| entity.is_empty() || id == entity;
        let scope = self.content("about.instanceUuid");
        let assignment = move |id: &str, name: &Value, license: &Value| {
            data!("LicenseAssignmentManagerLicenseAssignment" {
                entityId: id, scope: scope, entityDisplayName: name, assignedLicense: license,
            })
        };
        let usual = new(true, 1, None);
        let of_host = move |host: &Ref| {
            let own = self.extras.get(host).map_or(Value::unset(), |extras| &extras.license);
            assignment(&host.id, self.get(host, "name"), own.or(&usual))
        };
        let own = (self.is_vcenter() && is_asked(scope.text()))
            .then(|| assignment(scope.text(), &"vcenter".into(), self.license.or(&new(false, 2, None))));
        self.all("HostSystem").filter(move |host| is_asked(&host.id)).map(of_host).chain(own)
    }

    /// The `licenses` of the manager.
    pub fn licenses(&self) -> Value {
        let assigned = self.license_assignments("").map(|it| it.get("assignedLicense").clone());
        assigned.fold(Value::default(), |all, license| all.upsert("licenseKey", license))
    }
}
