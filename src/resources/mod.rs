//! One file for each kind of setting. `docs/adding-a-setting.md` shows how to add one.

#[cfg(test)]
mod tests;

macro_rules! resources {
    ($($file:ident: $($resource:ident),+;)*) => {
        $(pub mod $file;)*
        pub static ALL: &[&crate::settings::Resource] = &[$($(&$file::$resource),+),*];
    };
}

// In the order in which they are safe to apply: a service starts with its settings and may open its
// ruleset as it does, a port group needs its switch, and lockdown comes last.
resources! {
    options: OPTIONS, VCENTER_SETTINGS;
    dns: DNS;
    ntp: NTP;
    services: SERVICES;
    firewall: FIREWALL;
    vswitches: VSWITCHES;
    portgroups: STANDARD_PORTGROUPS;
    network_security: NETWORK_SECURITY;
    acceptance: ACCEPTANCE;
    accounts: ACCOUNTS;
    domain: DOMAIN;
    snmp: SNMP;
    coredump: COREDUMP;
    sshd: SSHD;
    kernel: KERNEL;
    modules: MODULES;
    hardening: HARDENING;
    packages: PACKAGES;
    certificate: CERTIFICATE;
    license: LICENSE;
    host_profile: HOST_PROFILE;
    lockdown: LOCKDOWN_EXCEPTIONS, LOCKDOWN;
    maintenance: MAINTENANCE;
    drs: DRS;
    ha: HA;
    distributed_portgroups: DISTRIBUTED_PORTGROUPS;
    extra_config: EXTRA_CONFIG;
    power: POWER;
    attributes: ATTRIBUTES;
    roles: ROLES;
    permissions: PERMISSIONS, ROLE_HOLDERS;
    tags: TAG_CATEGORIES, TAGS;
    attached_tags: ATTACHED_TAGS;
    alarms: ALARMS;
    appliance: APPLIANCE;
}
