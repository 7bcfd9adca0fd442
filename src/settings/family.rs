//! The families of settings, and the property that holds each.

use std::fmt;
use std::sync::Arc;

use super::{Path, Reading, read};
use crate::kind::Kind;
use crate::vsphere::Properties;

/// Settings that are read together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// A host's advanced options, or a vCenter's settings.
    Options,
    Services,
    Ntp,
    Dns,
    Firewall,
    Lockdown,
    LockdownExceptions,
    Maintenance,
    Acceptance,
    Network,
    Drs,
    Ha,
    Portgroups,
    ExtraConfig,
    Power,
    Attributes,
    /// One property, which a state asked for. Its table has the one key "".
    Property(Arc<Path>),
}

use Family::*;

impl Family {
    pub fn of(kind: Kind) -> &'static [Family] {
        match kind {
            Kind::VCenter => &[Options, Attributes],
            Kind::Datacenter => &[Portgroups, Attributes],
            Kind::Cluster => &[Drs, Ha, Attributes],
            Kind::Esxi => &[
                Options,
                Services,
                Ntp,
                Dns,
                Firewall,
                Lockdown,
                LockdownExceptions,
                Maintenance,
                Acceptance,
                Network,
                Attributes,
            ],
            Kind::Vm => &[ExtraConfig, Power, Attributes],
        }
    }

    /// The family of this kind of object that has this name.
    pub fn named(kind: Kind, name: &str) -> Option<Family> {
        Self::of(kind).iter().find(|family| family.to_string() == name).cloned()
    }

    /// It is what an object is doing, not how it is set: power state and maintenance mode.
    pub fn is_runtime(&self) -> bool {
        matches!(self, Power | Maintenance)
    }

    /// The object's own properties that [`Family::read`] takes. None where other objects or calls are needed.
    pub fn paths(&self, kind: Kind) -> Vec<&str> {
        match self {
            Options if kind == Kind::Esxi => vec!["config.option"],
            Services => vec!["config.service"],
            Ntp => vec!["config.dateTimeInfo"],
            Dns => vec!["config.network.dnsConfig"],
            Firewall => vec!["config.firewall"],
            Lockdown => vec!["config.lockdownMode"],
            Maintenance => vec!["runtime.inMaintenanceMode"],
            // The last is always set, which tells a host with no standard switch from one with no `config`.
            Network => vec!["config.network.vswitch", "config.network.portgroup", "config.network.dnsConfig"],
            Drs | Ha => vec!["configurationEx"],
            ExtraConfig => vec!["config.extraConfig"],
            Power => vec!["runtime.powerState"],
            Property(path) => vec![path.property()],
            Options | LockdownExceptions | Acceptance | Portgroups | Attributes => vec![],
        }
    }

    /// vSphere has no property for it, so only a live read shows a change.
    pub fn is_polled(&self) -> bool {
        matches!(self, LockdownExceptions | Acceptance)
    }

    /// The part of the table that comes from one of [`Family::paths`].
    pub fn read(&self, path: &str, properties: &Properties) -> Reading {
        let value = properties.get(path).map_err(|fault| fault.to_string())?;
        match (self, value) {
            (Property(wanted), _) => Ok(read::property(wanted, value)),
            // A host that uses only distributed switches has none of these.
            (Network, None) if !path.ends_with("dnsConfig") => Ok(Default::default()),
            (_, None) => Err(format!("vSphere gives no {path} for it").into()),
            (Options, Some(value)) => Ok(read::options(&value.children)),
            (ExtraConfig, Some(value)) => Ok(read::extra_config(value)),
            (Services, Some(value)) => Ok(read::services(value)),
            (Ntp, Some(value)) => Ok(read::ntp(value)),
            (Dns, Some(value)) => Ok(read::dns(value)),
            (Firewall, Some(value)) => Ok(read::firewall(value)),
            (Lockdown, Some(value)) => Ok(read::lockdown(value)),
            (Maintenance, Some(value)) => Ok(read::maintenance(value)),
            (Network, Some(value)) => Ok(read::network(value)),
            (Drs, Some(value)) => Ok(read::drs(value)),
            (Ha, Some(value)) => Ok(read::ha(value)),
            (Power, Some(value)) => Ok(read::power(value)),
            (LockdownExceptions | Acceptance | Portgroups | Attributes, _) => {
                unreachable!("{self} has no paths")
            }
        }
    }

    /// Joins the parts that [`Family::read`] gave.
    pub fn join(mut parts: Vec<Reading>) -> Reading {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let parts = parts.into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(parts.iter().flat_map(|part| part.iter()).map(|(key, value)| (key, value.clone())).collect())
    }
}

/// The first part of a setting's path.
impl fmt::Display for Family {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Options => "options",
            Services => "services",
            Ntp => "ntp",
            Dns => "dns",
            Firewall => "firewall",
            Lockdown => "lockdown",
            LockdownExceptions => "lockdown_exceptions",
            Maintenance => "maintenance",
            Acceptance => "acceptance",
            Network => "network",
            Drs => "drs",
            Ha => "ha",
            Portgroups => "portgroups",
            ExtraConfig => "extra_config",
            Power => "power",
            Attributes => "attributes",
            Property(path) => path.as_str(),
        })
    }
}
