//! Reads settings from vSphere now, not from the watched copy.

use std::collections::HashMap;

use futures::future::join_all;
use tokio::sync::OnceCell;

use super::{Family, Reading, Setting, Snapshot, Table, read};
use crate::kind::Kind;
use crate::vsphere::{Client, Element, Error, MoRef, Properties, Selection, decode_name};

pub const PORTGROUP: &str = "DistributedVirtualPortgroup";

/// A host's `configManager`, read on first use.
#[derive(Default)]
pub struct Managers(OnceCell<Vec<(&'static str, MoRef)>>);

impl Managers {
    const USED: [&str; 7] = [
        "advancedOption",
        "serviceSystem",
        "dateTimeSystem",
        "networkSystem",
        "firewallSystem",
        "hostAccessManager",
        "imageConfigManager",
    ];
}

/// One object, ready to be called.
pub struct Handle<'a> {
    pub client: &'a Client,
    pub kind: Kind,
    pub moref: &'a MoRef,
    pub managers: &'a Managers,
    /// The moids of a datacenter's distributed port groups.
    pub portgroups: Vec<String>,
}

impl Handle<'_> {
    /// One of a host's managers, by its name in `configManager`.
    pub async fn manager(&self, name: &str) -> Result<MoRef, Error> {
        let fetch = async || {
            let all = self.client.property(self.moref, "configManager").await?;
            let used: Vec<_> =
                Managers::USED.into_iter().filter_map(|name| Some((name, all.reference_at(name)?))).collect();
            // A host that is still connecting has none yet, which must not be remembered.
            if used.is_empty() { Err(Error::lacks("configManager")) } else { Ok(used) }
        };
        let managers = self.managers.0.get_or_try_init(fetch).await?;
        managers
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, found)| found.clone())
            .ok_or_else(|| Error::lacks(name))
    }

    /// A manager from the service content.
    pub async fn service(&self, name: &str) -> Result<MoRef, Error> {
        self.client.session().await?.content.manager(name)
    }

    pub async fn option_manager(&self) -> Result<MoRef, Error> {
        if self.kind == Kind::VCenter {
            self.service("setting").await
        } else {
            self.manager("advancedOption").await
        }
    }

    /// Reads the families at once. One that cannot be read carries its reason.
    pub async fn read(&self, families: &[Family]) -> Snapshot {
        let readings = join_all(families.iter().map(|family| self.read_one(family))).await;
        let readings =
            readings.into_iter().map(|reading| reading.unwrap_or_else(|error| Err(error.to_string().into())));
        families.iter().cloned().zip(readings).collect()
    }

    async fn read_one(&self, family: &Family) -> Result<Reading, Error> {
        let ask = async |manager, method| {
            self.client.call(&Element::call(method, &self.manager(manager).await?, [])).await
        };
        let table = match family {
            Family::Options => self.options(None).await?,
            Family::Acceptance => {
                let level =
                    ask("imageConfigManager", "HostImageConfigGetAcceptance").await?.take("returnval");
                read::one(
                    "level",
                    Setting::Text(level.ok_or_else(|| Error::lacks("acceptance level"))?.text.into()),
                )
            }
            Family::LockdownExceptions => {
                let users = ask("hostAccessManager", "QueryLockdownExceptions").await?.texts("returnval");
                read::one("users", Setting::List(read::set(users)))
            }
            Family::Attributes => self.attributes().await?,
            Family::Portgroups => {
                let groups = self.portgroups(&["config.defaultPortConfig"]).await?;
                let mut rows = Vec::new();
                for (label, group) in &groups {
                    let config = group
                        .get("config.defaultPortConfig")?
                        .ok_or_else(|| Error::lacks("defaultPortConfig"))?;
                    rows.push((group.object.id.as_str(), label.as_str(), read::port_security(config)));
                }
                read::portgroups(&rows)
            }
            _ => {
                // vCenter learns of a service that was changed on the host only when asked to look. That
                // takes a write privilege, which an auditing account lacks, so a refusal is no error.
                if *family == Family::Services && !self.client.endpoint().read_only {
                    let _ = ask("serviceSystem", "RefreshServices").await;
                }
                let paths = family.paths(self.kind);
                let properties = self.client.properties(self.moref, &paths).await?;
                return Ok(Family::join(paths.iter().map(|path| family.read(path, &properties)).collect()));
            }
        };
        Ok(Ok(table))
    }

    /// Asks the host or vCenter itself for one option, a subtree (ending in a dot), or all.
    pub async fn options(&self, name: Option<&str>) -> Result<Table, Error> {
        let name = name.map(|name| Element::leaf("name", name));
        Ok(read::options(
            &self
                .client
                .call(&Element::call("QueryOptions", &self.option_manager().await?, name))
                .await?
                .children,
        ))
    }

    async fn attributes(&self) -> Result<Table, Error> {
        let properties = self.client.properties(self.moref, &["customValue"]).await?;
        let values = read::custom_pairs(properties.get("customValue")?, "value");
        let names: HashMap<_, _> =
            read::custom_pairs(self.custom_fields().await?.as_ref(), "name").into_iter().collect();
        Ok(read::attributes(&values, &names))
    }

    pub async fn custom_fields(&self) -> Result<Option<Element>, Error> {
        let fields = self.client.properties(&self.service("customFieldsManager").await?, &["field"]).await?;
        Ok(fields.get("field")?.cloned())
    }

    /// Each port group's label in the table, with the properties asked for.
    pub async fn portgroups(&self, paths: &[&str]) -> Result<Vec<(String, Properties)>, Error> {
        if self.portgroups.is_empty() {
            return Ok(Vec::new());
        }
        let selection = Selection::default().properties(PORTGROUP, paths.iter().chain(&["name"]));
        let selection =
            self.portgroups.iter().fold(selection, |all, moid| all.object(&MoRef::new(PORTGROUP, moid)));
        let groups = self.client.retrieve(&selection).await?;
        let name = |group: &Properties| {
            group.values.get("name").map(|name| decode_name(&name.text)).unwrap_or_default()
        };
        let names: Vec<_> = groups.iter().map(name).collect();
        let labels = read::portgroup_labels(
            groups.iter().zip(&names).map(|(group, name)| (&*group.object.id, &**name)),
        );
        Ok(labels.into_iter().zip(groups).collect())
    }
}
