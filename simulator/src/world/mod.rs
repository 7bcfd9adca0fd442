//! Every managed object, with the indexes that keep a change as cheap as its size.

mod extras;
mod stale;

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

pub use self::extras::HostExtras;
use self::stale::Stale;
use super::estate::Release;
use super::model::{Fault, Outcome, Ref, Value};

#[derive(Default)]
pub struct World {
    objects: IndexMap<Ref, Value>,
    children: HashMap<Ref, IndexSet<Ref>>,
    names: HashMap<(Ref, Box<str>), Ref>,
    guests: HashMap<Ref, IndexSet<Ref>>,
    /// The machines of each pool, and the vApps of each folder.
    members: HashMap<Ref, IndexSet<Ref>>,
    /// The hosts and machines that use each datastore.
    users: HashMap<Ref, IndexSet<Ref>>,
    /// The host that each `configManager` object speaks for.
    managers: HashMap<Ref, Ref>,
    views: HashSet<Ref>,
    switches: IndexSet<Ref>,
    changed: IndexSet<Ref>,
    serial: usize,
    pub extras: HashMap<Ref, HostExtras>,
    /// Keys of options whose writes are accepted and have no effect.
    pub ignored_options: HashSet<String>,
    /// Objects that no view holds, though they exist.
    hidden: HashSet<Ref>,
    stale: Stale,
    /// What a host runs that is added.
    pub release: Release,
    /// Names of hosts that are in maintenance mode when they are added.
    pub arriving_in_maintenance: HashSet<String>,
    /// vCenter's own licence, if it is not the one that it starts with.
    pub license: Value,
    /// Whether no change to a host's network cuts it off.
    pub network_follows: bool,
    /// Whether the objects come from a recording, which lacks all that no property shows.
    pub is_recorded: bool,
    /// Managers that a recording names, and knows too little of to answer for.
    pub unrecorded: HashSet<Ref>,
}

impl World {
    pub fn service_instance() -> Ref {
        Ref::new("ServiceInstance", "ServiceInstance")
    }

    /// A part of the service content.
    pub fn content(&self, path: &str) -> &Value {
        self.get(&Self::service_instance(), "content").get(path)
    }

    pub fn is_vcenter(&self) -> bool {
        self.content("about.apiType").text() == "VirtualCenter"
    }

    pub fn next_number(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    /// A reference that no object has had.
    pub fn allocate(&mut self, ty: &str, prefix: &str) -> Ref {
        loop {
            let object = Ref::new(ty, format!("{prefix}{}", self.next_number()));
            if !self.contains(&object) {
                return object;
            }
        }
    }

    pub fn contains(&self, object: &Ref) -> bool {
        self.objects.contains_key(object) || self.managers.contains_key(object)
    }

    /// The object that a client's reference names, with its exact type.
    pub fn resolve(&self, object: &Ref) -> Outcome<Ref> {
        let stored = self.objects.get_key_value(object).map(|(key, _)| key);
        let found = stored.or_else(|| self.managers.get_key_value(object).map(|(key, _)| key));
        found.filter(|found| found.is_a(object.ty.name)).cloned().ok_or_else(|| Fault::no_such_object(object))
    }

    /// A stored property. [`World::read`] gives what a client sees.
    pub fn get(&self, object: &Ref, path: &str) -> &Value {
        self.objects.get(object).map_or(Value::unset(), |properties| properties.get(path))
    }

    pub fn properties(&self, object: &Ref) -> &Value {
        self.objects.get(object).unwrap_or(Value::unset())
    }

    pub fn link(&self, object: &Ref, path: &str) -> Option<&Ref> {
        self.get(object, path).reference()
    }

    pub fn all<'a>(&'a self, ty: &'a str) -> impl Iterator<Item = &'a Ref> {
        self.objects.keys().filter(move |object| object.is_a(ty))
    }

    pub fn switches(&self) -> impl Iterator<Item = &Ref> {
        self.switches.iter()
    }

    pub fn children(&self, parent: &Ref) -> impl Iterator<Item = &Ref> {
        self.children.get(parent).into_iter().flatten()
    }

    pub fn child_named(&self, parent: &Ref, name: &str) -> Option<&Ref> {
        self.names.get(&(parent.clone(), name.into()))
    }

    pub fn guests(&self, host: &Ref) -> impl Iterator<Item = &Ref> {
        self.guests.get(host).into_iter().flatten()
    }

    pub fn members(&self, holder: &Ref) -> impl Iterator<Item = &Ref> + use<'_> {
        self.members.get(holder).into_iter().flatten()
    }

    pub fn users<'a>(&'a self, datastore: &Ref, ty: &'a str) -> impl Iterator<Item = &'a Ref> + use<'a> {
        self.users.get(datastore).into_iter().flatten().filter(move |user| user.is_a(ty))
    }

    pub fn host_of(&self, manager: &Ref) -> Option<&Ref> {
        self.managers.get(manager)
    }

    /// The entity that a manager, or a snapshot, acts on.
    pub fn owner<'a>(&'a self, object: &'a Ref) -> &'a Ref {
        let linked = match object.ty.name {
            "ClusterEVCManager" => self.link(object, "managedCluster"),
            "VirtualMachineSnapshot" => self.link(object, "vm"),
            _ => self.host_of(object),
        };
        linked.unwrap_or(object)
    }

    pub fn is_connected(&self, host: &Ref) -> bool {
        self.get(host, "runtime.connectionState").text() == "connected"
    }

    /// The parent, its parent, and so on.
    pub fn ancestors(&self, object: &Ref) -> impl Iterator<Item = &Ref> {
        // The bound holds even for a recording whose parents form a ring.
        std::iter::successors(self.link(object, "parent"), |parent| self.link(parent, "parent")).take(256)
    }

    /// Everything below an object, parents first.
    pub fn descendants(&self, object: &Ref) -> IndexSet<Ref> {
        let mut found: IndexSet<Ref> = self.children(object).cloned().collect();
        let mut next = 0;
        while let Some(parent) = found.get_index(next).cloned() {
            found.extend(self.children(&parent).cloned());
            next += 1;
        }
        found
    }

    /// The descendants of an object, with the vApps of its folders and the machines of its hosts and pools.
    pub fn contents(&self, object: &Ref) -> IndexSet<Ref> {
        let mut found = self.descendants(object);
        let mut holder = Some(object.clone());
        let (mut next, descendants) = (0, found.len());
        while let Some(current) = holder {
            let children = self.children(&current).filter(|_| next > descendants);
            found.extend(self.guests(&current).chain(self.members(&current)).chain(children).cloned());
            holder = found.get_index(next).cloned();
            next += 1;
        }
        found
    }

    pub fn insert(&mut self, object: &Ref, properties: Value) {
        for manager in managers(&properties).cloned().chain(stores(&properties)) {
            self.managers.insert(manager, object.clone());
        }
        if object.is_a("ContainerView") {
            self.views.insert(object.clone());
        }
        if object.is_a("DistributedVirtualSwitch") {
            self.switches.insert(object.clone());
        }
        self.replace(object, properties);
    }

    pub fn set(&mut self, object: &Ref, path: &str, value: impl Into<Value>) {
        if let Some(properties) = self.objects.get(object) {
            self.replace(object, properties.with(path, value));
        }
    }

    /// Removes an object and everything below it.
    pub fn remove(&mut self, object: &Ref) {
        for object in self.descendants(object).iter().rev().chain([object]) {
            self.replace(object, Value::default());
            self.children.remove(object);
            self.views.remove(object);
            self.switches.shift_remove(object);
            self.extras.remove(object);
            self.stale.forget(object);
        }
    }

    pub fn hide(&mut self, hidden: HashSet<Ref>) {
        self.changed.extend(self.hidden.symmetric_difference(&hidden).chain(&self.views).cloned());
        self.hidden = hidden;
    }

    pub fn is_hidden(&self, object: &Ref) -> bool {
        self.hidden.contains(object)
    }

    /// Notes that what a client sees of an object may have changed.
    pub fn touch(&mut self, object: &Ref) {
        self.changed.insert(object.clone());
    }

    /// The objects touched since the last call.
    pub fn take_changes(&mut self) -> IndexSet<Ref> {
        std::mem::take(&mut self.changed)
    }

    fn replace(&mut self, object: &Ref, new: Value) {
        let old = match new.is_set() {
            true => self.objects.insert(object.clone(), new.clone()),
            false => self.objects.swap_remove(object),
        };
        let old = old.unwrap_or_default();
        self.touch(object);
        managers(&old).for_each(|manager| self.touch(manager));
        if !new.is_set() {
            managers(&old)
                .cloned()
                .chain(stores(&old))
                .for_each(|manager| drop(self.managers.remove(&manager)));
        }
        let place = |of: &Value| Some((of.get("parent").reference()?.clone(), of.get("name").text().into()));
        let (from, to) = (place(&old), place(&new));
        if from != to {
            from.filter(|from| self.names.get(from) == Some(object)).map(|from| self.names.remove(&from));
            to.map(|to| self.names.insert(to, object.clone()));
        }
        let moved = reindex(&mut self.children, &mut self.changed, object, "parent", &old, &new);
        let holder = if object.is_a("VirtualMachine") { "resourcePool" } else { "parentFolder" };
        let moved = reindex(&mut self.members, &mut self.changed, object, holder, &old, &new) || moved;
        if reindex(&mut self.guests, &mut self.changed, object, "runtime.host", &old, &new) || moved {
            self.changed.extend(self.views.iter().cloned());
        }
        if old.get("datastore") != new.get("datastore") {
            for datastore in old.get("datastore").references() {
                self.users.entry(datastore.clone()).or_default().swap_remove(object);
            }
            for datastore in new.get("datastore").references() {
                self.users.entry(datastore.clone()).or_default().insert(object.clone());
            }
            self.changed
                .extend([&old, &new].into_iter().flat_map(|it| it.get("datastore").references()).cloned());
        }
        if moved && old.is_set() {
            // All that it holds may have entered or left a view with it.
            let contents = self.contents(object);
            self.changed.extend(contents);
        }
        if object.is_a("HostSystem") {
            // Its compute resource sums it up.
            self.changed.extend(new.get("parent").reference().cloned());
        }
    }
}

fn managers(host: &Value) -> impl Iterator<Item = &Ref> {
    host.get("configManager").fields().iter().filter_map(|(_, manager)| manager.reference())
}

/// The stores of a host's authentication manager, which its `configManager` does not name.
pub fn stores(host: &Value) -> impl Iterator<Item = Ref> {
    host.get("configManager.authenticationManager").references().flat_map(|manager| {
        let suffix = manager.id.split_once('-').unwrap_or_default().1;
        [("HostLocalAuthentication", "local"), ("HostActiveDirectoryAuthentication", "activeDirectory")]
            .map(|(ty, kind)| Ref::new(ty, format!("{kind}Authentication-{suffix}")))
    })
}

/// Files `object` under the object that it now refers to at `path`. Returns whether that changed.
fn reindex(
    index: &mut HashMap<Ref, IndexSet<Ref>>,
    changed: &mut IndexSet<Ref>,
    object: &Ref,
    path: &str,
    old: &Value,
    new: &Value,
) -> bool {
    let (from, to) = (old.get(path).reference(), new.get(path).reference());
    if from == to {
        return false;
    }
    if let Some(members) = from.and_then(|from| index.get_mut(from)) {
        members.swap_remove(object);
    }
    if let Some(to) = to {
        index.entry(to.clone()).or_default().insert(object.clone());
    }
    changed.extend(from.into_iter().chain(to).cloned());
    true
}
