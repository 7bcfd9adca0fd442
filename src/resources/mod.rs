//! One file for each kind of setting. `docs/adding-a-setting.md` shows how to add one.

mod addresses;
pub mod admission;
mod items;
#[cfg(test)]
mod network_tests;
#[cfg(test)]
mod object_tests;
#[cfg(test)]
mod polled_tests;
mod references;
#[cfg(test)]
mod storage_tests;
#[cfg(test)]
mod tests;
mod vlans;

macro_rules! resources {
    ($($file:ident: $($resource:ident),+;)*) => {
        $(pub mod $file;)*
        pub static ALL: &[&crate::settings::Resource] = &[$($(&$file::$resource),+),*];
    };
}

// In the order in which they are safe to apply: a service starts with its settings and may open its
// ruleset as it does, a port group needs its switch, an adapter its port group, routes and storage their
// adapters, a rule its groups, and lockdown comes last.
resources! {
    options: OPTIONS, VCENTER_SETTINGS;
    dns: DNS;
    ntp: NTP;
    services: SERVICES;
    firewall: FIREWALL;
    vswitches: VSWITCHES;
    portgroups: STANDARD_PORTGROUPS;
    network_security: NETWORK_SECURITY;
    vmkernel: VMKERNEL_ADAPTERS;
    gateway: GATEWAY;
    routes: ROUTES;
    iscsi_bindings: ISCSI_BINDINGS;
    iscsi: ISCSI;
    nfs: NFS_DATASTORES;
    multipath: MULTIPATH;
    power_policy: POWER_POLICY;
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
    evc: EVC;
    groups: GROUPS;
    rules: RULES;
    distributed_portgroups: DISTRIBUTED_PORTGROUPS;
    distributed_switch: DISTRIBUTED_SWITCH;
    switch_portgroups: SWITCH_PORTGROUPS;
    datastore_health: DATASTORE_HEALTH;
    extra_config: EXTRA_CONFIG;
    vm_options: VM_OPTIONS;
    devices: REMOVABLE_DEVICES;
    snapshots: SNAPSHOTS;
    power: POWER;
    attributes: ATTRIBUTES;
    roles: ROLES;
    permissions: PERMISSIONS, ROLE_HOLDERS;
    tags: TAG_CATEGORIES, TAGS;
    attached_tags: ATTACHED_TAGS;
    alarms: ALARMS;
    appliance: APPLIANCE;
}
