//! What a host knows that no property of it shows.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::model::Value;

#[derive(Clone, Default)]
pub struct HostExtras {
    pub lockdown_exceptions: Value,
    pub acceptance_level: Value,
    /// What every esxcli command fails with.
    pub esxcli_error: Option<String>,
    /// By command, the esxcli replies that are not those of a new host. Accounts, SNMP, packages and bound
    /// adapters are kept here alone, so that esxcli and the API cannot disagree.
    pub esxcli: HashMap<String, serde_json::Value>,
    /// By command, a status and a body that are sent as they are.
    pub esxcli_envelopes: HashMap<String, (hyper::StatusCode, String)>,
    /// By module.
    pub module_options: HashMap<String, String>,
    /// `config.option` as it was when the host started.
    pub boot_options: Value,
    /// The TLS profile that is in force, while another waits for a reboot.
    pub boot_tls_profile: Option<serde_json::Value>,
    pub certificate: Value,
    /// Unset while it has the licence that all hosts start with.
    pub license: Value,
    pub secrets: Secrets,
}

#[derive(Clone, Default, Serialize)]
pub struct Secrets {
    /// By account.
    pub passwords: BTreeMap<String, String>,
    pub chap: Chap,
}

#[derive(Clone, Default, Serialize)]
pub struct Chap {
    pub secret: Option<String>,
    pub mutual_secret: Option<String>,
}
