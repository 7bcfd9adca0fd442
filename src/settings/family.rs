//! A family is the settings of an object that are read together: those of one resource, or one property.

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use super::property::Route;
use super::resource::{Layout, Live, Manager, Raw, ReadError, Resource, SIGN_OF_VM, Source};
use super::{Change, Field, Path, Probe, Reading, Risk, Setting, Table, Type, entries};
use crate::kind::Kind;
use crate::resources;
use crate::vsphere::{Element, Properties};

/// Always set on a host that has a `config`, which tells a list that is empty from one that did not arrive.
const SIGN_OF_CONFIG: &str = "config.network.dnsConfig";

#[derive(Clone)]
pub enum Family {
    Resource(&'static Resource),
    /// One property, which a state asked for. Its table has the one key "".
    Property(Arc<Path>),
    /// The reply to one esxcli command or REST path, likewise.
    Probe(Arc<Probe>),
}

impl Resource {
    pub const fn family(&'static self) -> Family {
        Family::Resource(self)
    }
}

impl Family {
    /// In the order in which they are safe to apply.
    pub fn of(kind: Kind) -> &'static [Family] {
        static BY_KIND: LazyLock<[Vec<Family>; Kind::ALL.len()]> = LazyLock::new(|| {
            let of = |kind| resources::ALL.iter().filter(move |resource| resource.kinds.contains(&kind));
            Kind::ALL.map(|kind| of(kind).map(|resource| resource.family()).collect())
        });
        &BY_KIND[kind as usize]
    }

    /// The family of this kind of object that has this name.
    pub fn named(kind: Kind, name: &str) -> Option<Family> {
        Self::of(kind).iter().find(|family| family.name() == name).cloned()
    }

    /// The first part of a setting's path.
    pub fn name(&self) -> &str {
        match self {
            Family::Resource(resource) => resource.name,
            Family::Property(path) => path.as_str(),
            Family::Probe(probe) => probe.name(),
        }
    }

    pub fn resource(&self) -> Option<&'static Resource> {
        if let Family::Resource(resource) = self { Some(resource) } else { None }
    }

    pub fn source(&self) -> Option<Source> {
        self.resource().map(|resource| resource.source)
    }

    pub fn live(&self) -> Live {
        match self {
            Family::Resource(resource) => resource.live,
            Family::Property(_) => Live::AsWatched,
            Family::Probe(_) => Live::OnDemand,
        }
    }

    /// It is in an object's watched copy only while something asks for it.
    pub fn is_on_demand(&self) -> bool {
        self.live() == Live::OnDemand
    }

    pub fn privileges(&self) -> &'static [&'static str] {
        self.resource().map_or(&[], |resource| resource.privileges)
    }

    /// It is what an object is doing, not how it is set: power state and maintenance mode.
    pub fn is_runtime(&self) -> bool {
        self.paths().iter().any(|path| path.starts_with("runtime."))
    }

    /// vCenter does not push it, so only a live read shows a change.
    pub fn is_polled(&self) -> bool {
        let Some(resource) = self.resource() else { return self.is_on_demand() };
        match resource.source {
            Source::Method(_) | Source::Esxcli(_) | Source::Gathered(..) => true,
            Source::OfManager(_) => matches!(resource.manager, Manager::OfHost(_)),
            Source::Properties(_) | Source::HostLists(_) | Source::Optional(_) => false,
            Source::Portgroups(_) | Source::CustomValues => false,
        }
    }

    /// It is polled on every object of its kind, whether or not a state reads it.
    pub fn is_always_polled(&self) -> bool {
        self.is_polled() && !self.is_on_demand()
    }

    /// It is a path that vCenter pushes for objects of this kind. One that leads to other objects is swept.
    pub fn pushed_path(&self, kind: Kind) -> Option<(&Arc<Path>, &Route)> {
        let Family::Property(path) = self else { return None };
        Some((path, path.route(kind).ok().filter(|route| route.stays_on_object())?))
    }

    /// A live read takes it from the object's own properties, so it can share a call with others.
    pub fn is_in_properties(&self, kind: Kind) -> bool {
        self.pushed_path(kind).is_some() || (!self.paths().is_empty() && !matches!(self.live(), Live::Ask(_)))
    }

    /// The object's own properties that [`Family::read`] takes. None where other objects or calls are needed.
    pub fn paths(&self) -> Vec<&'static str> {
        match self.source() {
            Some(Source::Properties(paths) | Source::Optional(paths)) => paths.to_vec(),
            Some(Source::HostLists(paths)) => [paths, &[SIGN_OF_CONFIG]].concat(),
            _ => Vec::new(),
        }
    }

    /// The part of the table that comes from one property of its source.
    pub fn read(&self, path: &str, properties: &Properties) -> Reading {
        let value = properties.get(path)?;
        let Some(resource) = self.resource() else { return Ok(Table::default()) };
        let required: &[&'static str] = match &resource.source {
            Source::Properties(paths) => paths,
            Source::HostLists(_) => &[SIGN_OF_CONFIG],
            Source::Optional(_) => &[SIGN_OF_VM],
            Source::Portgroups(paths) => &paths[..1],
            Source::OfManager(path) => std::slice::from_ref(path),
            _ => &[],
        };
        match (value, required.iter().find(|required| **required == path)) {
            (None, Some(path)) => Err(ReadError::Unset(path)),
            (Some(_), Some(_)) if matches!(resource.source, Source::HostLists(_)) => Ok(Table::default()),
            (Some(value), _) => self.read_value(path, value),
            (None, None) => Ok(Table::default()),
        }
    }

    /// The table of a [`Family::Property`].
    pub fn of_property(value: serde_json::Value) -> Table {
        entries::one("", Setting::Other(value.into()))
    }

    pub fn read_value(&self, name: &str, value: &Element) -> Reading {
        let Some(resource) = self.resource() else { return Ok(Table::default()) };
        (resource.read)(&Raw { name, value }).map_err(|error| match error {
            ReadError::Unset(_) => {
                ReadError::NotUnderstood { reason: error.to_string().into(), reply: value.clone().into() }
            }
            error => error,
        })
    }

    /// Joins the parts that [`Family::read`] gave.
    pub fn join(parts: impl IntoIterator<Item = Reading>) -> Reading {
        let mut parts = parts.into_iter().collect::<Result<Vec<_>, _>>()?;
        parts.retain(|part| !part.is_empty());
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        Ok(parts.iter().flat_map(Table::iter).map(|(key, value)| (key, value.clone())).collect())
    }

    /// One table of the port groups, each given as its moid, its name and its own reading.
    pub fn join_portgroups(groups: Vec<(&str, &str, Reading)>) -> Reading {
        let labels = portgroup_labels(groups.iter().map(|(moid, name, _)| (*moid, *name)));
        let mut all = Vec::new();
        for (label, (.., reading)) in labels.iter().zip(groups) {
            all.extend(reading?.iter().map(|(field, value)| (format!("{label}.{field}"), value.clone())));
        }
        Ok(all.into_iter().collect())
    }

    /// A key's item, which may be empty, and its field.
    pub fn split<'a>(&self, key: &'a str) -> (&'a str, &'a str) {
        let has_items = self.resource().is_some_and(|resource| resource.layout == Layout::Items);
        key.rsplit_once('.').filter(|_| has_items).unwrap_or(("", key))
    }

    pub fn field(&self, key: &str) -> Option<&'static Field> {
        let name = self.split(key).1;
        self.resource()?.fields.iter().find(|field| field.is_called(name))
    }

    pub fn type_of(&self, key: &str) -> Type {
        self.field(key).map_or(Type::AsHeld, |field| field.of)
    }

    pub fn is_write_only(&self, key: &str) -> bool {
        matches!(self.type_of(key), Type::Secret)
    }

    /// Whether the journal, `diff` and `capture` take the key from this family, and not from another.
    pub fn lists(&self, key: &str) -> bool {
        self.field(key).is_none_or(|field| field.listed_as.is_none())
    }

    /// The setting's path, as the journal gives it.
    pub fn path(&self, key: &str) -> String {
        let start = self.field(key).and_then(|field| field.listed_as).unwrap_or(self.name());
        if key.is_empty() { start.into() } else { format!("{start}.{key}") }
    }

    /// Whether the key is a further field of an item that the table lacks altogether.
    pub fn is_of_missing_item(&self, key: &str, table: &Table) -> bool {
        let (item, field) = self.split(key);
        let first = self.resource().map_or("", |resource| resource.fields[0].name);
        !item.is_empty() && field != first && table.get(&format!("{item}.{first}")).is_none()
    }

    /// A property cannot be written, and counts as the worst.
    pub fn risk(&self, change: &Change, now: &Table) -> Risk {
        self.resource().map_or(Risk::Destructive, |resource| (resource.risk)(change, now))
    }
}

/// What each port group, given as (moid, name), is called in keys. Two of one name get their moids.
pub(super) fn portgroup_labels<'a>(groups: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> Vec<String> {
    let mut uses = HashMap::<&str, usize>::new();
    groups.clone().for_each(|(_, name)| *uses.entry(name).or_default() += 1);
    groups
        .map(|(moid, name)| if uses[name] > 1 { format!("{name} ({moid})") } else { name.to_owned() })
        .collect()
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Family::Resource(one), Family::Resource(other)) => std::ptr::eq(*one, *other),
            (Family::Property(one), Family::Property(other)) => one == other,
            (Family::Probe(one), Family::Probe(other)) => one == other,
            _ => false,
        }
    }
}

impl Eq for Family {}

impl Hash for Family {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name().hash(hasher);
    }
}

impl fmt::Display for Family {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
