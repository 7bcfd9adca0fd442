//! Every state that objects have, one file for each family of settings.

mod acceptance;
mod attributes;
mod cluster;
pub mod consistent;
mod dns;
mod firewall;
pub mod lockdown;
pub mod maintenance;
mod network;
pub mod ntp;
pub mod options;
mod portgroups;
mod property;
pub mod services;
mod syslog;
mod vm;

use super::{Access, Difference, Result, State};
use crate::input::Fields;
use crate::kind::Kind;
use crate::settings::Family;

pub const STATES: &[Definition] = &[
    options::ADVANCED_CONFIG_PRESENT,
    options::ADVANCED_CONFIGS,
    services::SERVICE_RUNNING,
    services::SERVICE_DEAD,
    ntp::NTP_CONFIG,
    services::SSH_CONFIGURED,
    syslog::SYSLOG_CONFIGURED,
    dns::DNS_CONFIG,
    firewall::FIREWALL_CONFIGS,
    firewall::FIREWALL_CONFIG,
    lockdown::LOCKDOWN_MODE,
    maintenance::MAINTENANCE_MODE,
    acceptance::ACCEPTANCE_LEVEL,
    network::NETWORK_SECURITY,
    cluster::DRS_CONFIGURED,
    cluster::HA_CONFIGURED,
    consistent::HOSTS_CONSISTENT,
    portgroups::PORTGROUP_SECURITY,
    options::SETTING_PRESENT,
    vm::EXTRA_CONFIG_PRESENT,
    vm::EXTRA_CONFIG_ABSENT,
    vm::POWER_STATE,
    attributes::ATTRIBUTE_PRESENT,
    property::PROPERTY_MATCHES,
];

/// A state's one definition: it is parsed, listed and documented from this.
pub struct Definition {
    /// The first is its own name; the rest are other names for it.
    pub names: &'static [&'static str],
    /// `None` for any kind.
    pub kind: Option<Kind>,
    /// Those after `name`.
    pub arguments: &'static [&'static str],
    /// Arguments of the state that it replaces, taken only with a value that asks for nothing more.
    pub inherited: &'static [&'static str],
    pub doc: &'static str,
    pub parse: fn(&str, &Fields) -> Result<Box<dyn State>>,
}

pub fn find(function: &str) -> Option<&'static Definition> {
    STATES.iter().find(|definition| definition.names.contains(&function))
}

pub async fn check(access: &Access<'_>, differences: &mut [Difference]) -> Result<()> {
    for group in differences.chunk_by_mut(|a, b| a.want.family == b.want.family) {
        match group[0].want.family {
            Family::Options => options::check(access, group).await?,
            Family::Dns => dns::check(access)?,
            Family::Power | Family::ExtraConfig => vm::check(access, group)?,
            _ => {}
        }
    }
    Ok(())
}

/// Writes each run of one family's differences in turn, and stops at the first failure.
pub async fn write(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    for group in differences.chunk_by(|a, b| a.want.family == b.want.family) {
        match &group[0].want.family {
            Family::Options => options::write(access, group).await,
            Family::Services => services::write(access, group).await,
            Family::Ntp => ntp::write(access, &group[0]).await,
            Family::Dns => dns::write(access, group).await,
            Family::Firewall => firewall::write(access, group).await,
            Family::Lockdown | Family::LockdownExceptions => lockdown::write(access, &group[0]).await,
            Family::Acceptance => acceptance::write(access, &group[0]).await,
            Family::Network => network::write(access, group).await,
            Family::Drs => cluster::write_drs(access, group).await,
            Family::Ha => cluster::write_ha(access, group).await,
            Family::Portgroups => portgroups::write(access, group).await,
            Family::ExtraConfig => vm::write_extra_config(access, group).await,
            Family::Power => vm::write_power(access, &group[0]).await,
            Family::Attributes => attributes::write(access, &group[0]).await,
            family @ (Family::Maintenance | Family::Property(_)) => {
                Err(format!("{family} cannot be written so").into())
            }
        }?;
    }
    Ok(())
}

/// The state that wants these, of which there must be at least one.
fn wanting(
    wants: impl IntoIterator<Item = Option<super::Want>>,
    arguments: &[&str],
) -> Result<Vec<super::Want>> {
    let wants: Vec<_> = wants.into_iter().flatten().collect();
    if wants.is_empty() {
        return Err(
            format!("nothing is asked for; give at least one of {}", crate::input::join(arguments)).into()
        );
    }
    Ok(wants)
}

/// Names of hosts, domains or users. Jinja prints a missing value as `None`, which YAML takes for a name.
fn names(value: &serde_json::Value) -> crate::input::Result<Vec<String>> {
    let names = crate::input::list(value)?;
    match names.iter().find(|name| *name == "None" || name.trim().is_empty()) {
        Some(name) => Err(crate::invalid!(
            "'{name}' is not a name; check the pillar or grain that it comes from, or write [] for none"
        )),
        None => Ok(names),
    }
}

/// The value that the differences give `key`, if they change it.
fn new_value<'a>(differences: &'a [Difference], key: &str) -> Option<&'a crate::settings::Setting> {
    differences.iter().find(|difference| difference.key() == key)?.new_value()
}
