//! The properties of a host's managers, which show parts of the host.

use super::methods::{accounts, snmp};
use super::model::{Fault, Outcome, Ref, Value, data};
use super::world::{World, stores};

/// The privilege that reading a property needs, where that is more than `System.Read`.
pub fn privilege(object: &Ref, path: &str) -> Option<&'static str> {
    match (object.ty.name, path.split('.').next()?) {
        ("HostSnmpSystem", "configuration" | "limits") => Some("Global.Settings"),
        ("HostCertificateManager", "certificateInfo") => Some("Certificate.Manage"),
        _ => None,
    }
}

impl World {
    pub(super) fn manager_property(&self, host: &Ref, manager: &Ref, name: &str) -> Outcome {
        if !self.is_connected(host) {
            return Err(Fault::host_not_connected());
        }
        let path = match (manager.ty.name, name) {
            (_, "setting") => "option",
            (_, "supportedOption") => "optionDef",
            (_, "serviceInfo") => "service",
            (_, "dateTimeInfo") => "dateTimeInfo",
            (_, "firewallInfo") => "firewall",
            (_, "networkInfo") => "network",
            (_, "dnsConfig") => "network.dnsConfig",
            (_, "ipRouteConfig") => "network.ipRouteConfig",
            (_, "lockdownMode") => "lockdownMode",
            (_, "storageDeviceInfo") => "storageDevice",
            (_, "fileSystemVolumeInfo") => "fileSystemVolume",
            ("HostVMotionSystem", "netConfig") => "vmotion.netConfig",
            ("HostVMotionSystem", "ipConfig") => "vmotion.ipConfig",
            ("HostVirtualNicManager", "info") => "virtualNicManagerInfo",
            ("HostPowerSystem", "info") => "powerSystemInfo",
            ("HostPowerSystem", "capability") => "powerSystemCapability",
            ("HostAuthenticationManager", "info") => "authenticationManagerInfo",
            (_, "supportedStore") => return Ok(Value::list(stores(self.properties(host)))),
            ("HostActiveDirectoryAuthentication", _) => return accounts::directory(self, host).cloned(),
            ("HostLocalAuthentication", _) => {
                return Ok(data!("HostLocalAuthenticationInfo" { enabled: true }));
            }
            ("HostDatastoreSystem", "datastore") => return Ok(self.get(host, "datastore").clone()),
            ("HostSnmpSystem", "configuration") => return snmp::configuration(self, host),
            ("HostSnmpSystem", "limits") => return Ok(snmp::limits()),
            (_, "certificateInfo") => {
                let info = self.extras.get(host).map(|extras| extras.certificate.clone());
                return info.filter(Value::is_set).ok_or_else(Fault::not_recorded);
            }
            _ => return Ok(Value::default()),
        };
        Ok(self.shown(host, "config").get(path).clone())
    }
}
