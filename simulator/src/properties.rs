//! Properties as a client sees them. Those that repeat or sum up others are worked out on demand,
//! so they cannot disagree.

use chrono::Utc;
use indexmap::IndexSet;

use super::methods::evc;
use super::model::{Fault, Outcome, Ref, Value, data};
use super::world::World;

impl World {
    /// The value at a property path, which may be unset.
    pub fn read(&self, object: &Ref, path: &str) -> Outcome {
        let Some((head, rest)) = path.split_once('.') else {
            let value = self.property(object, path)?;
            return Ok(object.ty.field(path).map(|field| value.typed_for(field)).unwrap_or_default());
        };
        let top = self.property(object, head)?;
        let value = top.get(rest);
        // An empty list is reported as one, provided that the object which would hold it exists.
        let holder = || rest.rsplit_once('.').map_or(&top, |(holder, _)| top.get(holder));
        if !value.is_set()
            && holder().is_set()
            && let Some(field) = object.ty.resolve(path)
        {
            return Ok(Value::default().typed_for(field));
        }
        Ok(value.clone())
    }

    fn property(&self, object: &Ref, name: &str) -> Outcome {
        if let Some(host) = self.host_of(object) {
            return self.manager_property(host, object, name);
        }
        if self.unrecorded.contains(object) && !self.get(object, name).is_set() {
            return Err(Fault::not_recorded());
        }
        let stored = |path| self.get(object, path);
        Ok(match (object.ty.name, name) {
            ("ServiceInstance", "serverClock") => Utc::now().into(),
            ("ContainerView", "view") => Value::list(self.view_members(object)),
            ("Folder", "childEntity") => Value::list(self.children(object).chain(self.members(object))),
            ("ResourcePool" | "VirtualApp", "resourcePool") => Value::list(self.children(object)),
            ("ResourcePool" | "VirtualApp", "vm") if !stored("vm").is_set() => {
                Value::list(self.members(object))
            }
            (_, "recentTask") if object.is_a("ManagedEntity") => {
                let is_own = |task: &&Ref| self.link(task, "info.entity") == Some(object);
                Value::list(self.recent_tasks().references().filter(is_own))
            }
            ("ComputeResource" | "ClusterComputeResource", "host") => Value::list(self.hosts(object)),
            ("ComputeResource" | "ClusterComputeResource", "summary") => self.compute_summary(object),
            ("ComputeResource" | "ClusterComputeResource", "datastore") => {
                let mounted = self.hosts(object).flat_map(|host| self.get(host, "datastore").references());
                Value::list(mounted.collect::<IndexSet<_>>())
            }
            ("Datacenter", "datastore") => {
                let below = self.link(object, "datastoreFolder").map(|folder| self.descendants(folder));
                Value::list(below.into_iter().flatten().filter(|it| it.is_a("Datastore")))
            }
            // A recording lists these itself, with objects that it may lack.
            ("Datastore", "host") if !stored("host").is_set() => self.mounts(object),
            ("Datastore", "vm") if !stored("vm").is_set() => {
                Value::list(self.users(object, "VirtualMachine"))
            }
            ("VmwareDistributedVirtualSwitch", "summary") if stored("config").is_set() => {
                self.switch_summary(object)
            }
            ("DistributedVirtualPortgroup", "vm") if !self.is_recorded => {
                Value::list(self.machines_on(object))
            }
            ("ClusterEVCManager", "evcState") => evc::state(self, self.owner(object)),
            ("LicenseManager", "licenses") => self.licenses(),
            ("HostSystem", "network") if !self.is_recorded => {
                let proxies = stored("config.network.proxySwitch");
                let is_joined =
                    |switch: &&Ref| proxies.find("dvsUuid", self.get(switch, "uuid").text()).is_some();
                let switches = self.switches().filter(is_joined);
                Value::list(switches.flat_map(|switch| self.get(switch, "portgroup").references()))
            }
            ("VirtualMachine", "network") if !self.is_recorded => {
                let keys = stored("config.hardware.device")
                    .items()
                    .iter()
                    .map(|it| it.get("backing.port.portgroupKey"));
                let groups = keys
                    .filter(|key| key.is_set())
                    .map(|key| Ref::new("DistributedVirtualPortgroup", key.text()));
                Value::list(groups.collect::<IndexSet<_>>())
            }
            ("HostSystem", "vm") => Value::list(self.guests(object)),
            ("HostSystem", "config") if !self.is_connected(object) => Value::default(),
            ("HostSystem", "summary") if stored("summary").is_set() => stored("summary")
                .with("runtime", stored("runtime"))
                .with("config.name", stored("name"))
                .with("customValue", stored("customValue")),
            ("VirtualMachine", "summary") if stored("config").is_set() => self.vm_summary(object),
            (_, "value") => stored("customValue").clone(),
            (_, "availableField") => Value::list(self.custom_fields().items().iter().filter(|field| {
                let ty = field.get("managedObjectType");
                !ty.is_set() || object.is_a(ty.text())
            })),
            _ => self.shown(object, name).clone(),
        })
    }

    pub fn custom_fields(&self) -> &Value {
        let manager = self.content("customFieldsManager").reference();
        manager.map_or(Value::unset(), |manager| self.get(manager, "field"))
    }

    pub fn recent_tasks(&self) -> &Value {
        let manager = self.content("taskManager").reference();
        manager.map_or(Value::unset(), |manager| self.get(manager, "recentTask"))
    }

    /// The machines that have an adapter on a distributed port group.
    pub fn machines_on<'a>(&'a self, group: &'a Ref) -> impl Iterator<Item = &'a Ref> {
        let is_on = |vm: &&Ref| {
            self.get(vm, "config.hardware.device").find("backing.port.portgroupKey", &group.id).is_some()
        };
        self.all("VirtualMachine").filter(is_on)
    }

    pub fn hosts(&self, compute_resource: &Ref) -> impl Iterator<Item = &Ref> {
        self.children(compute_resource).filter(|child| child.is_a("HostSystem"))
    }

    /// What a container view holds. A virtual machine is inside its host and its pool as well as its folder.
    pub fn view_members(&self, view: &Ref) -> Vec<Ref> {
        let Some(container) = self.link(view, "container") else { return Vec::new() };
        self.contents(container).into_iter().filter(|object| self.view_holds(view, object)).collect()
    }

    pub fn view_holds(&self, view: &Ref, object: &Ref) -> bool {
        let Some(container) = self.link(view, "container") else { return false };
        let types = self.get(view, "type").items();
        if self.is_hidden(object) || !types.is_empty() && !types.iter().any(|ty| object.is_a(ty.text())) {
            return false;
        }
        let recursive = self.get(view, "recursive").is_true();
        let pool = object.is_a("VirtualMachine").then_some("resourcePool");
        let paths = ["parent", "runtime.host", "parentFolder"].into_iter().chain(pool);
        paths
            .filter_map(|path| self.link(object, path))
            .any(|holder| holder == container || recursive && self.is_below(holder, container))
    }

    /// A vApp is below its folder as well as its pool.
    fn is_below(&self, object: &Ref, container: &Ref) -> bool {
        let is_under = |start: &Ref| self.ancestors(start).any(|above| above == container);
        let mut folders =
            self.ancestors(object).chain([object]).filter_map(|it| self.link(it, "parentFolder"));
        is_under(object) || folders.any(|folder| folder == container || is_under(folder))
    }

    fn mounts(&self, datastore: &Ref) -> Value {
        let summary = self.get(datastore, "summary");
        let path = summary.get("url").text().trim_start_matches("ds://").trim_end_matches('/');
        let info = data!("HostMountInfo" {
            path: path, accessMode: "readWrite", mounted: true, accessible: summary.get("accessible"),
        });
        let hosts = self.users(datastore, "HostSystem");
        Value::list(hosts.map(|host| {
            let own = self.get(host, "config.fileSystemVolume.mountInfo").find("mountInfo.path", path);
            let mode = own.map_or("readWrite", |own| own.get("mountInfo.accessMode").text());
            data!("DatastoreHostMount" { key: host, mountInfo: info.with("accessMode", mode) })
        }))
    }

    fn switch_summary(&self, switch: &Ref) -> Value {
        let config = self.get(switch, "config");
        let members = config.get("host").items();
        let names = self.get(switch, "portgroup").references().map(|group| self.get(group, "name"));
        self.get(switch, "summary")
            .or(&data!("DVSSummary" { numPorts: config.get("numPorts"), productInfo: config.get("productInfo") }))
            .with("name", config.get("name"))
            .with("uuid", config.get("uuid"))
            .with("hostMember", Value::list(members.iter().map(|member| member.get("config.host"))))
            .with("portgroupName", Value::list(names.filter(|name| name.is_set())))
            .with("numHosts", members.len())
    }

    fn compute_summary(&self, resource: &Ref) -> Value {
        let all: Vec<_> = self.hosts(resource).collect();
        let is_effective =
            |host: &&Ref| self.is_connected(host) && !self.get(host, "runtime.inMaintenanceMode").is_true();
        let effective: Vec<_> = all.iter().copied().filter(is_effective).collect();
        let figure = |host: &Ref, name| self.get(host, "summary.hardware").get(name).number().unwrap_or(0);
        let sum = |hosts: &[&Ref], name| hosts.iter().map(|host| figure(host, name)).sum::<i64>();
        let cpu = |hosts: &[&Ref]| -> i64 {
            hosts.iter().map(|host| figure(host, "cpuMhz") * figure(host, "numCpuCores")).sum()
        };
        let short = |number: i64| number.min(i16::MAX.into());
        let empty = match resource.is_a("ClusterComputeResource") {
            true => data!("ClusterComputeResourceSummary" { currentFailoverLevel: 0, numVmotions: 0 }),
            false => data!("ComputeResourceSummary" {}),
        };
        self.get(resource, "summary")
            .or(&empty.with("overallStatus", "green"))
            .with("totalCpu", cpu(&all))
            .with("totalMemory", sum(&all, "memorySize"))
            .with("numCpuCores", short(sum(&all, "numCpuCores")))
            .with("numCpuThreads", short(sum(&all, "numCpuThreads")))
            .with("effectiveCpu", cpu(&effective))
            .with("effectiveMemory", sum(&effective, "memorySize") >> 20)
            .with("numHosts", all.len())
            .with("numEffectiveHosts", effective.len())
    }

    fn vm_summary(&self, vm: &Ref) -> Value {
        let get = |path| self.get(vm, path);
        data!("VirtualMachineSummary" {
            vm: vm,
            runtime: get("runtime"),
            guest: data!("VirtualMachineGuestSummary" { ipAddress: get("guest.ipAddress") }),
            config: data!("VirtualMachineConfigSummary" {
                name: get("name"),
                template: get("config.template"),
                vmPathName: get("config.files.vmPathName"),
                memorySizeMB: get("config.hardware.memoryMB"),
                numCpu: get("config.hardware.numCPU"),
                uuid: get("config.uuid"),
                instanceUuid: get("config.instanceUuid"),
                guestId: get("config.guestId"),
                guestFullName: get("config.guestFullName"),
                managedBy: get("config.managedBy"),
            }),
            quickStats: data!("VirtualMachineQuickStats" { guestHeartbeatStatus: "gray" }),
            overallStatus: get("overallStatus"),
            customValue: get("customValue"),
        })
    }
}
