//! The objects that the simulator starts with, and the templates for those added later.

pub mod adapters;
pub mod authority;
pub mod certificate;
pub mod cluster;
pub mod datastore;
pub mod distributed;
pub mod host;
pub mod license;
pub mod network;
mod options;
pub mod recording;
mod release;
pub mod storage;
pub mod vm;

pub use self::release::Release;
use super::model::{Ref, Value, data};
use super::world::World;

pub const VERSION: &str = "8.0.3";
pub const API_VERSION: &str = "8.0.3.0";

/// A made-up inventory. Counts are totals, dealt round the clusters.
#[derive(Debug, Clone)]
pub struct Estate {
    pub clusters: usize,
    pub hosts: usize,
    pub vms: usize,
    /// Hosts are named `esx0001.<domain>` and so on.
    pub domain: String,
    /// One ESXi host with no vCenter; `clusters` and `hosts` do not apply.
    pub standalone: bool,
    /// What the hosts run, dealt round them. A vCenter is always 8.0.3.
    pub releases: Vec<Release>,
}

impl Default for Estate {
    fn default() -> Self {
        Self {
            clusters: 2,
            hosts: 6,
            vms: 4,
            domain: "lab.test".into(),
            standalone: false,
            releases: vec![Release::default()],
        }
    }
}

impl Estate {
    pub fn build(&self) -> World {
        let mut world = World::default();
        world.release = self.release_of(1);
        let (datacenter, hosts) =
            if self.standalone { self.esxi(&mut world) } else { self.vcenter(&mut world) };
        let folder = world.link(&datacenter, "vmFolder").expect("a datacenter has its folders").clone();
        datastore::add_shared(&mut world, &datacenter, &hosts);
        for (number, host) in (1..=self.vms).zip(hosts.iter().cycle()) {
            let vm = vm::add(&mut world, &folder, host, &format!("vm{number:04}"));
            vm::set_power(&mut world, &vm, "poweredOn");
        }
        if !self.standalone {
            hosts.iter().for_each(|host| datastore::add_local(&mut world, host));
        }
        add_managers(&mut world);
        authority::add_roles(&mut world);
        world
    }

    fn release_of(&self, number: usize) -> Release {
        self.releases.iter().cycle().nth(number - 1).copied().unwrap_or_default()
    }

    fn host_name(&self, number: usize) -> String {
        format!("esx{number:04}.{}", self.domain)
    }

    fn vcenter(&self, world: &mut World) -> (Ref, Vec<Ref>) {
        let root = Ref::new("Folder", format!("group-d{}", world.next_number()));
        let content = data!("ServiceContent" {
            rootFolder: &root,
            propertyCollector: Ref::new("PropertyCollector", "propertyCollector"),
            viewManager: Ref::new("ViewManager", "ViewManager"),
            about: about("VMware vCenter Server", "24322831", "linux-x64", "vpx", "VirtualCenter")
                .with("instanceUuid", uuid_of(&self.domain)),
            setting: Ref::new("OptionManager", "VpxSettings"),
            sessionManager: Ref::new("SessionManager", "SessionManager"),
            authorizationManager: Ref::new("AuthorizationManager", "AuthorizationManager"),
            taskManager: Ref::new("TaskManager", "TaskManager"),
            eventManager: Ref::new("EventManager", "EventManager"),
            customFieldsManager: Ref::new("CustomFieldsManager", "CustomFieldsManager"),
            alarmManager: Ref::new("AlarmManager", "AlarmManager"),
            licenseManager: Ref::new("LicenseManager", "LicenseManager"),
            hostProfileManager: Ref::new("HostProfileManager", "HostProfileManager"),
        });
        let capability = data!("Capability" {
            provisioningSupported: true, multiHostSupported: true, userShellAccessSupported: false,
            supportedEVCMode: crate::methods::evc::modes(),
        });
        world.insert(
            &World::service_instance(),
            data!("ServiceInstance" { content: content, capability: capability }),
        );
        authority::add_alarms(world, &root);
        world.insert(&Ref::new("OptionManager", "VpxSettings"), options::vcenter());
        add_folder(world, &root, None, "Datacenters", ["Folder", "Datacenter"].into());
        let datacenter = add_datacenter(world, &root, "dc1");
        let folder = world.link(&datacenter, "hostFolder").expect("a datacenter has its folders").clone();
        let clusters: Vec<_> = (1..=self.clusters)
            .map(|number| cluster::add(world, &folder, &format!("cluster{number:02}")))
            .collect();
        let mut clusters = clusters.iter().cycle();
        let hosts = (1..=self.hosts).map(|number| {
            let name = self.host_name(number);
            let parent =
                clusters.next().cloned().unwrap_or_else(|| cluster::add_single(world, &folder, &name));
            let host = world.allocate("HostSystem", "host-");
            world.release = self.release_of(number);
            host::add(world, &host, &parent, &name);
            host
        });
        let hosts: Vec<_> = hosts.collect();
        world.release = self.release_of(1);
        let folder = world.link(&datacenter, "networkFolder").expect("a datacenter has its folders").clone();
        distributed::add_first(world, &folder, &hosts);
        (datacenter, hosts)
    }

    fn esxi(&self, world: &mut World) -> (Ref, Vec<Ref>) {
        let root = Ref::new("Folder", "ha-folder-root");
        let content = data!("ServiceContent" {
            rootFolder: &root,
            propertyCollector: Ref::new("PropertyCollector", "ha-property-collector"),
            viewManager: Ref::new("ViewManager", "ViewManager"),
            about: world.release.product(),
            setting: Ref::new("OptionManager", "HostAgentSettings"),
            sessionManager: Ref::new("SessionManager", "ha-sessionmgr"),
            authorizationManager: Ref::new("AuthorizationManager", "ha-authmgr"),
            taskManager: Ref::new("TaskManager", "ha-taskmgr"),
            eventManager: Ref::new("EventManager", "ha-eventmgr"),
            licenseManager: Ref::new("LicenseManager", "ha-license-manager"),
            userDirectory: Ref::new("UserDirectory", "userDirectory-ha-host"),
            accountManager: Ref::new("HostLocalAccountManager", "accountManager-ha-host"),
        });
        world.insert(&World::service_instance(), data!("ServiceInstance" { content: content }));
        add_folder(world, &root, None, "ha-folder-root", ["Datacenter"].into());
        let datacenter = add_datacenter(world, &root, "ha-datacenter");
        let name = self.host_name(1);
        let parent = cluster::add_single(world, &Ref::new("Folder", "ha-folder-host"), &name);
        let host = Ref::new("HostSystem", "ha-host");
        host::add(world, &host, &parent, &name);
        (datacenter, vec![host])
    }
}

/// The same at each start, so that a simulator that comes back is the same vCenter with the same hosts.
fn uuid_of(seed: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, seed.as_bytes());
    uuid::Uuid::from_slice(&digest.as_ref()[..16]).expect("it has 16 bytes").to_string()
}

fn about(name: &str, build: &str, os: &str, line: &str, api: &str) -> Value {
    data!("AboutInfo" {
        name: name,
        fullName: format!("{name} {VERSION} build-{build}"),
        vendor: "VMware, Inc.",
        version: VERSION,
        build: build,
        osType: os,
        productLineId: line,
        apiType: api,
        apiVersion: API_VERSION,
    })
}

/// Adds each object that the service content names and the world lacks.
fn add_managers(world: &mut World) {
    let content = world.get(&World::service_instance(), "content").clone();
    for manager in content.fields().iter().filter_map(|(_, value)| value.reference()) {
        // A recording of the alarm manager lacks the alarms.
        let needs_data =
            matches!(manager.ty.name, "AuthorizationManager" | "LicenseManager" | "HostProfileManager");
        if world.is_recorded && (needs_data && !world.contains(manager) || manager.is_a("AlarmManager")) {
            world.unrecorded.insert(manager.clone());
        }
        if !world.contains(manager) {
            world.insert(manager, Value::build(manager.ty.name, Vec::new()));
        }
        if manager.is_a("LicenseManager") && world.is_vcenter() {
            let assignments = Ref::new("LicenseAssignmentManager", "LicenseAssignmentManager");
            world.insert(&assignments, data!("LicenseAssignmentManager" {}));
            world.set(manager, "licenseAssignmentManager", &assignments);
            world.unrecorded.extend(world.is_recorded.then_some(assignments));
        }
        if manager.is_a("EventManager") {
            world.set(manager, "maxCollector", crate::events::MAX_COLLECTORS);
        }
    }
}

/// A new reference: numbered on a vCenter, and with its one fixed id on a standalone host.
fn allocate(world: &mut World, ty: &str, prefix: &str, on_esxi: &str) -> Ref {
    if world.is_vcenter() { world.allocate(ty, prefix) } else { Ref::new(ty, on_esxi) }
}

/// The properties that every managed entity has.
pub fn entity(ty: &str, parent: Option<&Ref>, name: &str) -> Value {
    data!(ty { parent: parent, overallStatus: "green", configStatus: "green", name: name })
}

pub fn add_folder(world: &mut World, folder: &Ref, parent: Option<&Ref>, name: &str, holds: Value) {
    world.insert(folder, entity("Folder", parent, name).with("childType", holds));
}

pub fn add_datacenter(world: &mut World, parent: &Ref, name: &str) -> Ref {
    let datacenter = allocate(world, "Datacenter", "datacenter-", "ha-datacenter");
    world.insert(&datacenter, entity("Datacenter", Some(parent), name));
    for (name, prefix, holds) in [
        ("vm", "group-v", "VirtualMachine"),
        ("host", "group-h", "ComputeResource"),
        ("datastore", "group-s", "Datastore"),
        ("network", "group-n", "Network"),
    ] {
        let folder = allocate(world, "Folder", prefix, &format!("ha-folder-{name}"));
        let switches = (name == "network").then_some("DistributedVirtualSwitch");
        add_folder(
            world,
            &folder,
            Some(&datacenter),
            name,
            Value::list(["Folder", holds].into_iter().chain(switches)),
        );
        world.set(&datacenter, &format!("{name}Folder"), folder);
    }
    datacenter
}

/// An address in the range that is set aside for benchmarks, which no network routes.
fn address(number: usize) -> String {
    format!("198.{}.{}.{}", 18 + number / 64_000 % 2, number / 250 % 256, number % 250 + 1)
}
