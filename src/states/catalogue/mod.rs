//! Every state that objects have. Those written here keep the names and arguments of other tools, or are no
//! one resource's. The rest follow from their resources: see [`super::derived`].

mod access;
mod adapters;
mod any_family;
mod audit;
mod cluster;
pub mod consistent;
mod current;
mod each_item;
mod firewall;
mod host;
mod host_name;
mod iscsi;
mod isolation;
mod leftovers;
pub mod lockdown;
pub mod maintenance;
pub mod options;
mod placement;
mod property;
mod replies;
mod security;
pub mod services;
mod storage;
mod switch;
mod syslog;
mod vm;

use std::sync::LazyLock;

use serde_json::Value;

use super::{Result, State, Want};
use crate::input::{self, Fields};
use crate::kind::Kind;

pub static STATES: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let written = [
        MENDED_AT_ANY_RISK,
        OTHERS,
        access::STATES,
        replies::STATES,
        any_family::STATES,
        current::STATES,
        adapters::STATES,
        storage::STATES,
        placement::STATES,
        switch::STATES,
        leftovers::STATES,
    ];
    let written = written.into_iter().flatten().chain(super::review::STATES);
    written.copied().chain(super::derived::definitions()).collect()
});

/// These are mended with no `mend: true` even where a change is not safe. Sites rely on that, so the list is closed.
const MENDED_AT_ANY_RISK: &[Definition] = &[
    options::ADVANCED_CONFIG_PRESENT,
    options::ADVANCED_CONFIGS,
    services::SERVICE_RUNNING,
    services::SERVICE_DEAD,
    services::NTP_CONFIG,
    services::SSH_CONFIGURED,
    syslog::SYSLOG_CONFIGURED,
    host::DNS_CONFIG,
    firewall::FIREWALL_CONFIGS,
    firewall::FIREWALL_CONFIG,
    lockdown::LOCKDOWN_MODE,
    host::ACCEPTANCE_LEVEL,
    security::NETWORK_SECURITY,
    cluster::DRS_CONFIGURED,
    cluster::HA_CONFIGURED,
    security::PORTGROUP_SECURITY,
    options::SETTING_PRESENT,
    vm::EXTRA_CONFIG_PRESENT,
    vm::EXTRA_CONFIG_ABSENT,
    vm::ATTRIBUTE_PRESENT,
];

const OTHERS: &[Definition] = &[
    maintenance::MAINTENANCE_MODE,
    vm::POWER_STATE,
    consistent::HOSTS_CONSISTENT,
    property::PROPERTY_MATCHES,
    iscsi::ISCSI_CONFIGURED,
    isolation::TRAFFIC_ISOLATED,
];

/// A state's `name`.
pub struct Name<'a> {
    pub text: &'a str,
    /// As YAML typed it.
    pub value: &'a Value,
    /// It is not just the state's ID.
    pub is_explicit: bool,
}

type Parse = dyn Fn(&Name, &Fields) -> Result<Box<dyn State>> + Sync;

/// A state's one definition: it is parsed, listed and documented from this.
#[derive(Clone, Copy)]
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
    pub parse: &'static Parse,
}

impl Definition {
    pub fn is_mended_at_any_risk(&self) -> bool {
        MENDED_AT_ANY_RISK.iter().any(|listed| listed.names[0] == self.names[0])
    }
}

pub fn find(function: &str) -> Option<&'static Definition> {
    STATES.iter().find(|definition| definition.names.contains(&function))
}

/// Those of `wants` that were given, of which there must be at least one.
fn require_any(wants: impl IntoIterator<Item = Option<Want>>, arguments: &[&str]) -> Result<Vec<Want>> {
    let wants: Vec<_> = wants.into_iter().flatten().collect();
    if wants.is_empty() {
        return Err(format!("nothing is asked for; give at least one of {}", input::join(arguments)).into());
    }
    Ok(wants)
}
