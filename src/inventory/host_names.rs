//! Every name that a host has been seen under: present, excluded, renamed or removed.

use std::collections::HashSet;
use std::net::IpAddr;

use super::Inventory;

#[derive(Default)]
pub(super) struct HostNames {
    names: HashSet<String>,
    domains: HashSet<String>,
}

/// The name without its domain. An address has none.
pub fn short_name(name: &str) -> Option<&str> {
    name.split_once('.').filter(|_| name.parse::<IpAddr>().is_err()).map(|(short, _)| short)
}

impl HostNames {
    pub fn add(&mut self, name: &str) {
        let name = name.to_lowercase();
        if let Some(short) = short_name(&name) {
            self.domains.insert(name[short.len() + 1..].into());
            self.names.insert(short.into());
        }
        self.names.insert(name);
    }
}

impl Inventory {
    /// Whether this is, or was, a host's name or id. It must be in lower case.
    pub fn is_host_name(&self, name: &str) -> bool {
        let estate = self.estate.read();
        estate.host_names.names.contains(name)
            || estate.by_id.get(name).is_some_and(|object| object.kind == crate::kind::Kind::Esxi)
    }

    pub fn is_host_domain(&self, domain: &str) -> bool {
        self.estate.read().host_names.domains.contains(domain)
    }
}
