//! Reads settings from vSphere now, not from the watched copy.

use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use tokio::sync::OnceCell;

use super::family::portgroup_labels;
use super::resource::{Context, Input, Live, Manager, ReadError, Resource, Source};
use super::sealed::Sealed;
use super::{Family, Path, Reading, Snapshot, linked};
use crate::kind::Kind;
use crate::vsphere::{
    Client, Element, Error, MoRef, Properties, ReadMethod, Rest, Selection, decode_name, tags,
};

pub const PORTGROUP: &str = "DistributedVirtualPortgroup";
/// It is read beside the manager of accounts, and is no resource's own.
pub const USER_DIRECTORY: Manager = Manager::OfHost("userDirectory");
const UPLINK: &str = "config.uplink";

/// Those of a host's managers that resources use, read on first use.
#[derive(Default)]
pub struct Managers(OnceCell<Vec<(&'static str, MoRef)>>);

/// One object, ready to be read.
pub struct Handle<'a> {
    pub client: &'a Arc<Client>,
    pub rest: &'a Arc<tokio::sync::Mutex<tags::Reader>>,
    pub kind: Kind,
    pub moref: &'a MoRef,
    pub managers: &'a Managers,
    pub sealed: &'a Sealed,
    /// The moids of the distributed port groups of a datacenter or switch.
    pub portgroups: Vec<String>,
}

impl Handle<'_> {
    /// Calls a method of one of the object's managers, and gives the reply.
    pub async fn ask(
        &self,
        manager: Manager,
        method: ReadMethod,
        arguments: Vec<Element>,
    ) -> Result<Element, Error> {
        self.client.query(method, &self.manager(manager).await?, arguments).await
    }

    /// `what` is the plural of what only a vCenter has.
    pub async fn need_vcenter(&self, what: &str) -> Result<(), Error> {
        match self.client.session().await?.content.is_vcenter() {
            true => Ok(()),
            false => {
                Err(Error::Unsupported(format!("only vCenter has {what}, and this is a standalone host")))
            }
        }
    }

    pub async fn rest(&self) -> Result<Rest, Error> {
        self.need_vcenter("REST calls").await?;
        Rest::open(self.rest, self.client).await
    }

    pub async fn manager(&self, manager: Manager) -> Result<MoRef, Error> {
        let name = match manager {
            Manager::Object => return Ok(self.moref.clone()),
            Manager::OfServer(name) => return self.client.session().await?.content.manager(name),
            Manager::Returned(method) => {
                let found = self.client.query(method, self.moref, []).await?.reference_at("returnval");
                return found.ok_or_else(|| Error::Unsupported(format!("it has no {}", method.name())));
            }
            Manager::OfHost(name) => name,
        };
        let fetch = async || {
            let all = self.client.property(self.moref, "configManager").await?;
            let managers = Family::of(Kind::Esxi).iter().filter_map(Family::resource).map(|it| it.manager);
            let find = |manager| match manager {
                Manager::OfHost(name) => Some((name, all.reference_at(name)?)),
                _ => None,
            };
            let mut used: Vec<_> = managers.chain([USER_DIRECTORY]).filter_map(find).collect();
            used.dedup();
            // A host that is still connecting has none yet, which must not be remembered.
            if used.is_empty() { Err(Error::lacks("configManager")) } else { Ok(used) }
        };
        let managers = self.managers.0.get_or_try_init(fetch).await?;
        let found = managers.iter().find(|(known, _)| *known == name);
        let lacks = || Error::Unsupported(format!("this host has no {name}"));
        found.map(|(_, found)| found.clone()).ok_or_else(lacks)
    }

    /// Has vCenter look at the host again for these families, with one call for each manager.
    /// That takes a write privilege, which an auditing account lacks, so a refusal is no error.
    pub async fn refresh(&self, families: &[Family]) -> Result<(), Error> {
        let mut calls = Vec::new();
        for resource in families.iter().filter_map(Family::resource) {
            if let Live::AfterRefresh(method) = resource.live
                && !self.client.endpoint().read_only
                && !calls.contains(&(resource.manager, method))
            {
                calls.push((resource.manager, method));
            }
        }
        let call = async |(manager, method)| match self
            .client
            .query(method, &self.manager(manager).await?, [])
            .await
        {
            Ok(_) | Err(Error::Fault(_)) => Ok(()),
            Err(error) => Err(error),
        };
        try_join_all(calls.into_iter().map(call)).await.map(drop)
    }

    /// Reads the families at once. One that cannot be read carries its reason.
    pub async fn read(&self, families: &[Family]) -> Snapshot {
        let (plain, others): (Vec<_>, Vec<_>) =
            families.iter().cloned().partition(|family| family.is_in_properties(self.kind));
        let alone = others.iter().map(async |family| (family.clone(), self.read_alone(family).await));
        let (mut together, alone) = tokio::join!(self.read_properties(&plain), join_all(alone));
        // One path that this server does not have fails the whole call.
        let is_refused = |reading: &Reading| {
            reading.as_ref().is_err_and(|error| error.fault().is_some_and(|it| it.kind == "InvalidProperty"))
        };
        if plain.len() > 1 && together.iter().all(is_refused) {
            together = join_all(plain.iter().map(|family| self.read_alone(family))).await;
        }
        let mut snapshot = Snapshot::default();
        for (family, reading) in plain.into_iter().zip(together).chain(alone) {
            let names = linked::names(self.client, linked::references(&family, &reading)).await;
            let reading = names.map_err(Into::into).and_then(|names| linked::named(&family, reading, &names));
            let reading = self.sealed.added_to(&family, &reading);
            snapshot.set(family, reading);
        }
        snapshot
    }

    async fn read_properties(&self, families: &[Family]) -> Vec<Reading> {
        if families.is_empty() {
            return Vec::new();
        }
        let properties = async {
            self.refresh(families).await?;
            let session = self.client.session().await?;
            // A resource can do without what this server does not have. A user's path must not pass for unset.
            let known = families.iter().flat_map(Family::paths).filter(|path| session.content.knows(path));
            let given =
                families.iter().filter_map(|family| Some(family.pushed_path(self.kind)?.1.property()));
            let paths: Vec<&str> = given.chain(known.map(|path| -> &str { path })).collect();
            self.client.properties(self.moref, &paths).await
        };
        let properties = properties.await.map_err(ReadError::from);
        let read = |family: &Family| {
            let properties = properties.as_ref().map_err(Clone::clone)?;
            match family.pushed_path(self.kind) {
                Some((_, route)) => Ok(Family::of_property(route.select(properties)?)),
                None => Family::join(family.paths().iter().map(|path| family.read(path, properties))),
            }
        };
        families.iter().map(read).collect()
    }

    /// Those that this server does not have are unset.
    async fn known_properties(&self, object: &MoRef, paths: &[&str]) -> Result<Properties, Error> {
        let session = self.client.session().await?;
        let known: Vec<&str> = paths.iter().copied().filter(|path| session.content.knows(path)).collect();
        self.client.properties(object, &known).await
    }

    async fn read_alone(&self, family: &Family) -> Reading {
        let own = std::slice::from_ref(family);
        let resource = match family {
            Family::Resource(resource) => resource,
            Family::Property(path) => return Ok(Family::of_property(self.property(path).await?)),
            Family::Probe(probe) => return Ok(Family::of_property(probe.read(self).await?)),
        };
        let source =
            if let Live::Ask(method) = resource.live { Source::Method(method) } else { resource.source };
        match source {
            Source::Properties(_) | Source::HostLists(_) | Source::Optional(_) => {
                self.read_properties(own).await.remove(0)
            }
            Source::Gathered(name, gather) => family.read_value(name, &gather(self).await?),
            Source::Method(method) => {
                let reply = self.client.query(method, &self.manager(resource.manager).await?, []).await?;
                family.read_value(method.name(), &reply)
            }
            Source::OfManager(path) => {
                self.refresh(own).await?;
                family.read(
                    path,
                    &self.client.properties(&self.manager(resource.manager).await?, &[path]).await?,
                )
            }
            Source::Esxcli(command) => {
                family.read_value(command.name(), &self.client.esxcli(self.moref, command, &[]).await?)
            }
            Source::CustomValues => {
                if !self.client.session().await?.content.is_vcenter() {
                    return Err(NO_CUSTOM_VALUES);
                }
                let context = self
                    .context(resource, &[Input::Property("customValue"), Input::OfManager("field")])
                    .await?;
                let parts = context.values.into_iter().map(|(path, value)| value.named(path));
                family.read_value("customValue", &Element::node("both", parts))
            }
            Source::Portgroups(paths) => {
                let groups = self.portgroups(paths).await?;
                let read = |group| Family::join(paths.iter().map(|path| family.read(path, group)));
                Family::join_portgroups(
                    groups.iter().map(|(label, group)| (&*group.object.id, &**label, read(group))).collect(),
                )
            }
        }
    }

    pub async fn property(&self, path: &Path) -> Result<serde_json::Value, ReadError> {
        path.route(self.kind)?.read(self.client, self.moref).await
    }

    /// A value that is unset is left out. One that may not be read is an error.
    pub async fn context(&self, resource: &Resource, inputs: &[Input]) -> Result<Context, Error> {
        let mut context = Context { account: self.client.account(), ..Context::default() };
        let own = inputs
            .iter()
            .filter_map(|input| if let Input::Property(path) = input { Some(*path) } else { None });
        let mut reads = vec![(self.moref.clone(), own.map(|path| (path, path)).collect::<Vec<_>>())];
        for input in inputs {
            match *input {
                Input::Property(_) => {}
                Input::OfManager(path) => {
                    reads.push((self.manager(resource.manager).await?, vec![(path, path)]))
                }
                Input::Through(link, path) => {
                    let linked = self.client.property(self.moref, link).await?.reference();
                    reads.push((linked.ok_or_else(|| Error::lacks(link))?, vec![(link, path)]));
                }
                Input::Gathered(name, gather) => {
                    let found = gather(self).await.map_err(|error| match error {
                        ReadError::Call(error) => (*error).clone(),
                        error => Error::Setup(error.to_string()),
                    });
                    context.values.push((name, found?));
                }
                Input::Each(links, paths) => {
                    context.linked.push((links, linked::follow(self.client, self.moref, links, paths).await?))
                }
                Input::Portgroups(paths) => context.portgroups = self.portgroups(paths).await?,
            }
        }
        for (object, names) in reads.into_iter().filter(|(_, names)| !names.is_empty()) {
            let paths: Vec<_> = names.iter().map(|(_, path)| *path).collect();
            let mut properties = self.known_properties(&object, &paths).await?;
            for (name, path) in names {
                properties.get(path)?;
                context.values.extend(properties.values.remove(path).map(|value| (name, value)));
            }
        }
        Ok(context)
    }

    /// Each port group's name as an item, with the properties asked for.
    async fn portgroups(&self, paths: &[&str]) -> Result<Vec<(String, Properties)>, Error> {
        let session = self.client.session().await?;
        let mut paths: Vec<_> = paths.iter().copied().filter(|path| session.content.knows(path)).collect();
        paths.push("name");
        let groups = if self.moref.class == Kind::Switch.class() {
            // Not the watched list, which may not yet show one that was just made or deleted.
            paths.push(UPLINK);
            let mut all = linked::follow(self.client, self.moref, &["portgroup"], &paths).await?;
            all.retain(|group| group.values.get(UPLINK).and_then(Element::flag) != Some(true));
            all
        } else if self.portgroups.is_empty() {
            Vec::new()
        } else {
            let selection = Selection::default().properties(PORTGROUP, paths);
            let add = |all: Selection, moid: &String| all.object(&MoRef::new(PORTGROUP, moid));
            self.client.retrieve(&self.portgroups.iter().fold(selection, add)).await?
        };
        let name = |group: &Properties| {
            group.values.get("name").map(|name| decode_name(&name.text)).unwrap_or_default()
        };
        let names: Vec<_> = groups.iter().map(name).collect();
        let labels =
            portgroup_labels(groups.iter().zip(&names).map(|(group, name)| (&*group.object.id, &**name)));
        Ok(labels.into_iter().zip(groups).collect())
    }
}

pub const NO_CUSTOM_VALUES: ReadError = ReadError::Unavailable(
    "only vCenter has custom attributes, and this is a standalone host; manage it through a vCenter, or use `grains.setval`",
);
