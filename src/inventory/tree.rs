//! One vCenter's inventory as its updates describe it, and what has changed since it was last taken.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::facts;
use super::plan::VAPP;
use super::profile::{Level, Profile, Runtime, fitted};
use crate::kind::Kind;
use crate::resources::attributes::{self, ATTRIBUTES};
use crate::settings::linked::{self, Names};
use crate::settings::live::{NO_CUSTOM_VALUES, PORTGROUP};
use crate::settings::resource::Source;
use crate::settings::{Family, Held, ReadError, Reading, Snapshot};
use crate::shared::Shared;
use crate::vsphere::tags::Attached;
use crate::vsphere::{Content, Element, MoRef, Properties, decode_name};

/// Deeper than any real inventory; it ends a walk up through parents that form a loop.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
struct Node {
    class: String,
    name: Option<String>,
    parent: Option<String>,
    /// The vApp that a VM or another vApp is in, in place of a folder.
    vapp: Option<String>,
    host: Option<String>,
    hardware_uuid: Option<String>,
    runtime: Runtime,
    managed_by_vsphere: bool,
    facts: Map<String, Value>,
    custom: Vec<(String, String)>,
    /// What each watched property gave to each family.
    parts: Vec<(&'static str, Arc<Held>)>,
    /// The moids of a distributed switch's port groups.
    portgroups: Vec<String>,
    uplink: bool,
}

/// An object as it now is.
pub struct Sighting {
    /// Boxed, since a first load moves and sorts a list of every object's.
    pub profile: Box<Profile>,
    pub settings: Snapshot,
}

pub struct Tree {
    root: String,
    /// False for a standalone host, whose one datacenter is a fiction.
    is_vcenter: bool,
    instance: Option<String>,
    nodes: HashMap<String, Box<Node>>,
    field_names: Result<HashMap<String, String>, ReadError>,
    /// The families of the vCenter that are properties of its managers.
    of_managers: Snapshot,
    tags: Option<Attached>,
    /// Of the objects that settings refer to.
    names: Names,
    /// Those among them that are no nodes, as VMs are not unless `kinds` lists them.
    outside: HashSet<MoRef>,
    touched: HashSet<String>,
    /// Something changed that other objects inherit, so all must be looked at again.
    reshaped: bool,
}

impl Tree {
    pub fn new(vcenter: &str, root: String, content: &Content) -> Self {
        let facts = facts::of_product(|field| content.about(field));
        let node = Node { class: "Folder".into(), name: Some(vcenter.into()), facts, ..Node::default() };
        Self {
            nodes: HashMap::from([(root.clone(), node.into())]),
            root,
            is_vcenter: content.is_vcenter(),
            instance: content.is_vcenter().then(|| content.about("instanceUuid").into()),
            field_names: Err(NO_CUSTOM_VALUES),
            of_managers: Snapshot::default(),
            tags: None,
            names: Names::new(),
            outside: HashSet::new(),
            touched: HashSet::new(),
            reshaped: true,
        }
    }

    pub fn contains(&self, moid: &str) -> bool {
        self.nodes.get(moid).is_some_and(|node| node.name.is_some())
    }

    /// Whether nothing is visible below the root, as while a vCenter is starting.
    pub fn is_bare(&self) -> bool {
        self.nodes.len() <= 1
    }

    pub fn set_tags(&mut self, tags: Attached) {
        self.reshaped |= self.tags.as_ref() != Some(&tags);
        self.tags = Some(tags);
    }

    pub fn set_field_names(&mut self, fields: Result<Option<&Element>, ReadError>) {
        self.field_names = fields.map(|fields| attributes::pairs(fields, "name").into_iter().collect());
        self.reshaped = true;
    }

    pub fn set_of_manager(&mut self, family: &Family, reading: Reading) {
        self.of_managers.set(family.clone(), reading);
        self.touched.insert(self.root.clone());
    }

    /// The objects that changed settings refer to, whose names must be read. With `again`, those read before too.
    pub fn unnamed(&mut self, again: bool) -> Vec<MoRef> {
        let mut unnamed = if again { self.outside.clone() } else { HashSet::new() };
        let parts = self.touched.iter().filter_map(|moid| self.nodes.get(moid)).flat_map(|node| &node.parts);
        for object in parts.flat_map(|(_, part)| linked::references(&part.family, &part.reading)) {
            match self.nodes.get(&object.id).and_then(|node| node.name.clone()) {
                None if self.outside.contains(&object) => {}
                None => drop(unnamed.insert(object)),
                name => drop(self.names.insert(object.id, name)),
            }
        }
        self.outside.extend(unnamed.iter().cloned());
        unnamed.into_iter().collect()
    }

    pub fn set_names(&mut self, names: Names) {
        for (moid, name) in names {
            self.reshaped |= self.names.insert(moid, name.clone()).is_some_and(|before| before != name);
        }
    }

    pub fn remove(&mut self, moid: &str) {
        if let Some(node) = self.nodes.remove(moid) {
            self.reshaped |= !node.is_leaf();
            self.touched.insert(moid.to_owned());
        }
    }

    /// Takes new values for `paths`.
    pub fn update<'a>(&mut self, properties: &Properties, paths: impl Iterator<Item = &'a str>) {
        let moid = &properties.object.id;
        let node = self.nodes.entry(moid.clone()).or_default();
        node.class.clone_from(&properties.object.class);
        for path in paths.filter(|path| *moid != self.root || *path == "customValue") {
            let inherited =
                matches!(path, "name" | "parent" | "parentFolder" | "parentVApp") && !node.is_leaf();
            self.reshaped |= inherited || node.class == PORTGROUP;
            node.set(path, properties);
        }
        if let Some(name) = self.names.get_mut(moid).filter(|name| node.name.is_some() && **name != node.name)
        {
            name.clone_from(&node.name);
            self.reshaped = true;
        }
        self.touched.insert(moid.clone());
    }

    /// The objects that changed, oldest first, and the moids of those that are gone.
    pub fn take_changes(&mut self) -> (Vec<Sighting>, Vec<String>) {
        let (mut present, gone): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.touched).into_iter().partition(|moid| self.nodes.contains_key(moid));
        if std::mem::take(&mut self.reshaped) {
            present = self.nodes.keys().cloned().collect();
        }
        // vCenter numbers its objects as it makes them.
        present.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        (present.iter().filter_map(|moid| self.sighting(moid)).collect(), gone)
    }

    fn kind(&self, moid: &str, node: &Node) -> Option<Kind> {
        let kind = if moid == self.root { Some(Kind::VCenter) } else { node.kind() };
        kind.filter(|kind| self.is_vcenter || matches!(kind, Kind::Esxi | Kind::Vm | Kind::Datastore))
    }

    /// The node and those above it, as far as they are visible.
    fn lineage<'a>(&'a self, moid: Option<&'a str>) -> impl Iterator<Item = (&'a str, &'a Node)> {
        let find = |moid: Option<&'a str>| moid.and_then(|moid| Some((moid, &**self.nodes.get(moid)?)));
        std::iter::successors(find(moid), move |(_, node)| find(node.holder())).take(MAX_DEPTH)
    }

    fn level(&self, moid: &str, node: &Node, kind: Kind) -> Option<Shared<Level>> {
        let mut above = self.lineage(node.host.as_deref()).chain(self.lineage(Some(moid)));
        let (moid, found) = above.find(|(moid, node)| self.kind(moid, node) == Some(kind))?;
        Some(Level { moid: moid.into(), name: found.name.clone()? }.into())
    }

    /// A host in no cluster has a compute resource of its own, and it is that which moves between folders.
    fn parent(&self, node: &Node) -> Option<String> {
        let wrapper = node.parent.as_ref().and_then(|parent| self.nodes.get(parent));
        wrapper.filter(|parent| parent.class == "ComputeResource").map_or(node, Box::as_ref).parent.clone()
    }

    /// Leaves out the root and the four folders that every datacenter has.
    fn folder(&self, node: &Node) -> Option<String> {
        let made_by_user = |node: &Node| {
            let parent =
                node.parent.as_ref().map(|parent| self.nodes.get(parent).and_then(|node| node.kind()));
            node.class == "Folder" && parent.is_some_and(|kind| kind != Some(Kind::Datacenter))
        };
        let above = self.lineage(node.holder()).map(|(_, node)| node);
        let above =
            above.take_while(|node| node.kind() != Some(Kind::Datacenter)).filter(|node| made_by_user(node));
        let mut names: Vec<_> = above.filter_map(|node| node.name.as_deref()).collect();
        names.reverse();
        (!names.is_empty()).then(|| names.join("/"))
    }

    fn sighting(&self, moid: &str) -> Option<Sighting> {
        let node = self.nodes.get(moid)?;
        let kind = self.kind(moid, node)?;
        let mut settings = node.settings(kind, &self.names);
        let attributes = self.field_names.as_ref().map(|names| attributes::table(&node.custom, names));
        let mut profile = Profile {
            kind,
            moid: moid.into(),
            instance: self.instance.clone(),
            name: node.name.clone()?,
            parent: self.parent(node),
            datacenter: self.level(moid, node, Kind::Datacenter),
            cluster: self.level(moid, node, Kind::Cluster),
            host: self.level(moid, node, Kind::Esxi),
            folder: self.folder(node),
            tags: self.tags.as_ref().map(|tags| tags.get(moid).cloned().unwrap_or_default()),
            attributes: attributes
                .iter()
                .flat_map(|all| all.iter())
                .map(|(key, value)| (key.to_owned(), value.to_string()))
                .collect::<BTreeMap<_, _>>()
                .into(),
            runtime: node.runtime.clone(),
            facts: fitted(
                node.facts.iter().filter(|(_, value)| !value.is_null()).map(|(k, v)| (k.clone(), v.clone())),
            ),
            portgroups: Vec::new(),
            hardware_uuid: node.hardware_uuid.clone(),
            former_serials: Vec::new(),
        };
        settings.set(ATTRIBUTES.family(), attributes.map_err(Clone::clone));
        match kind {
            Kind::VCenter => self
                .of_managers
                .iter()
                .for_each(|(family, reading)| settings.set(family.clone(), reading.clone())),
            Kind::Datacenter | Kind::Switch => profile.portgroups = self.portgroups_in(moid, node),
            // The agents of vSphere Cluster Services, which vCenter makes and replaces by itself.
            Kind::Vm => profile.runtime.system_vm = Some(node.managed_by_vsphere || is_vcls(&profile.name)),
            _ => {}
        }
        for family in
            Family::of(kind).iter().filter(|family| matches!(family.source(), Some(Source::Portgroups(_))))
        {
            settings.set(family.clone(), self.read_portgroups(family, &profile.portgroups));
        }
        Some(Sighting { profile: profile.into(), settings })
    }

    /// The moids of the distributed port groups of a datacenter or a switch, uplinks aside.
    fn portgroups_in(&self, owner: &str, node: &Node) -> Vec<String> {
        let is_ordinary = |moid: &&String| {
            self.nodes.get(*moid).is_some_and(|node| node.class == PORTGROUP && !node.uplink)
        };
        let is_inside = |moid: &&String| self.lineage(Some(moid)).any(|(above, _)| above == owner);
        let mut moids: Vec<String> = match node.kind() {
            Some(Kind::Switch) => node.portgroups.iter().filter(is_ordinary).cloned().collect(),
            _ => self.nodes.keys().filter(is_ordinary).filter(is_inside).cloned().collect(),
        };
        moids.sort();
        moids
    }

    fn read_portgroups(&self, family: &Family, moids: &[String]) -> Reading {
        let mut groups = Vec::new();
        for (moid, node) in moids.iter().filter_map(|moid| self.nodes.get_key_value(moid)) {
            let parts = node.parts.iter().filter(|(_, part)| part.family == *family);
            let parts: Vec<_> = parts.map(|(_, part)| part.reading.clone()).collect();
            let name = node.name.as_deref().filter(|_| !parts.is_empty());
            let name = name.ok_or(ReadError::Unavailable("a port group's configuration is not visible"))?;
            groups.push((moid.as_str(), name, Family::join(parts)));
        }
        Family::join_portgroups(groups)
    }
}

fn is_vcls(name: &str) -> bool {
    name.starts_with("vCLS-") || name.starts_with("vCLS (")
}

impl Node {
    fn kind(&self) -> Option<Kind> {
        Kind::ALL[1..].iter().copied().find(|kind| kind.class() == self.class)
    }

    fn holder(&self) -> Option<&str> {
        self.parent.as_deref().or(self.vapp.as_deref())
    }

    /// No other object is inside it.
    fn is_leaf(&self) -> bool {
        self.kind().is_some_and(|kind| !Kind::ALL.into_iter().any(|other| kind.contains(other)))
    }

    fn set(&mut self, path: &str, properties: &Properties) {
        let value = properties.values.get(path);
        let text = || value.map(|value| value.text.to_string());
        match path {
            "name" => self.name = value.map(|name| decode_name(&name.text)).or(self.name.take()),
            // A vApp's `parent` is a resource pool.
            "parent" if self.class == VAPP => {}
            "parent" | "parentFolder" => self.parent = text(),
            "parentVApp" => self.vapp = text(),
            "summary.hardware" => {
                self.hardware_uuid = facts::hardware_uuid(value);
                self.facts.extend(facts::of_host(path, value));
            }
            "customValue" => self.custom = attributes::pairs(value, "value"),
            "runtime.host" => self.host = text(),
            "runtime.connectionState" => self.runtime.connection_state = text().or(Some("unknown".into())),
            "runtime.inMaintenanceMode" => self.runtime.maintenance_mode = value.and_then(Element::flag),
            "runtime.powerState" => self.runtime.power_state = text(),
            "config.template" => self.runtime.template = value.and_then(Element::flag),
            "config.managedBy" => {
                self.managed_by_vsphere =
                    value.and_then(|by| by.text_at("extensionKey")) == Some("com.vmware.vim.eam");
            }
            "portgroup" => {
                self.portgroups =
                    value.iter().flat_map(|all| &all.children).map(|it| it.text.to_string()).collect()
            }
            "config.uplink" => self.uplink = value.and_then(Element::flag) == Some(true),
            _ => self.facts.extend(facts::of_host(path, value)),
        }
        let is_portgroup = self.class == PORTGROUP;
        let kinds =
            if is_portgroup { [Some(Kind::Datacenter), Some(Kind::Switch)] } else { [self.kind(), None] };
        for family in kinds.into_iter().flatten().flat_map(Family::of) {
            let paths = match family.source() {
                Some(Source::Portgroups(paths)) if is_portgroup => paths.to_vec(),
                _ if is_portgroup => continue,
                _ => family.paths(),
            };
            if let Some(path) = paths.into_iter().find(|known| *known == path) {
                self.parts.retain(|(source, part)| (&part.family, *source) != (family, path));
                self.parts.reserve_exact(1);
                self.parts.push((path, Held::new(family, &family.read(path, properties))));
            }
        }
    }

    /// The families whose every property has arrived. The parts are joined in the source's order, as in a live read.
    fn settings(&self, kind: Kind, names: &Names) -> Snapshot {
        let whole = |family: &Family| {
            let part = |path| {
                let found =
                    self.parts.iter().find(|(source, part)| (&part.family, *source) == (family, path));
                found.map(|(_, part)| part.reading.clone())
            };
            let parts: Vec<_> = family.paths().into_iter().map(part).collect::<Option<_>>()?;
            (!parts.is_empty()).then(|| (family.clone(), linked::named(family, Family::join(parts), names)))
        };
        Family::of(kind).iter().filter_map(whole).collect()
    }
}
