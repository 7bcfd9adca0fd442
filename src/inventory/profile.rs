//! What vSphere says an object is, and where.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::Filter;
use crate::kind::Kind;
use crate::salt::matcher::Glob;
use crate::vsphere::tags::Tag;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub moid: String,
    pub name: String,
}

/// The parts of `runtime` and `config` that are grains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Runtime {
    pub connection_state: Option<String>,
    pub maintenance_mode: Option<bool>,
    pub power_state: Option<String>,
    pub template: Option<bool>,
    pub system_vm: Option<bool>,
}

/// Stored as JSON: add fields with defaults, and never rename one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub kind: Kind,
    pub moid: String,
    /// The UUID of the vCenter that gave the moid. A standalone host has none.
    pub instance: Option<String>,
    pub name: String,
    pub parent: Option<String>,
    /// The levels that it is in, its own included.
    pub datacenter: Option<Level>,
    pub cluster: Option<Level>,
    pub host: Option<Level>,
    /// The folders that users made above it, joined by `/`.
    pub folder: Option<String>,
    /// `None` while tags cannot be read.
    pub tags: Option<BTreeSet<Tag>>,
    pub attributes: BTreeMap<String, String>,
    pub runtime: Runtime,
    /// Top-level grains.
    pub facts: Map<String, Value>,
    /// The moids of the distributed port groups of a datacenter or a switch, uplinks aside.
    pub portgroups: Vec<String>,
}

impl Profile {
    pub fn is_connected(&self) -> bool {
        self.runtime.connection_state.as_deref().is_none_or(|state| state == "connected")
    }

    pub fn level(&self, kind: Kind) -> Option<&Level> {
        match kind {
            Kind::Datacenter => self.datacenter.as_ref(),
            Kind::Cluster => self.cluster.as_ref(),
            Kind::Esxi => self.host.as_ref(),
            Kind::VCenter | Kind::Vm | Kind::Switch | Kind::Datastore => None,
        }
    }

    pub fn level_name(&self, kind: Kind) -> Option<&str> {
        self.level(kind).map(|level| level.name.as_str())
    }

    /// Whether another vCenter now answers under the same short name, and uses the moid for an object of its own.
    pub fn replaces(&self, before: &Profile) -> bool {
        self.instance.as_ref().zip(before.instance.as_ref()).is_some_and(|(now, then)| now != then)
    }

    /// Whether it has another parent or host. A parent's new name is no move.
    pub fn has_moved_from(&self, before: &Profile) -> bool {
        let differs =
            |kind| self.level(kind).map(|level| &level.moid) != before.level(kind).map(|level| &level.moid);
        self.parent != before.parent || Kind::ALL.into_iter().any(differs)
    }

    /// Keeps what vSphere cannot tell for now, so that an outage changes no target and no top file match.
    pub fn fill_from(&mut self, before: &Profile) {
        if self.tags.is_none() {
            self.tags = before.tags.clone();
        }
        // A host's `config` need not go and come back in the same update as its connection state.
        let mut facts = before.facts.clone();
        facts.append(&mut self.facts);
        self.facts = facts;
    }

    /// Whether any one criterion of the filter picks it. A folder picks all that is below it.
    pub fn is_in(&self, filter: &Filter) -> bool {
        let any = |globs: &[Glob], text: &str| globs.iter().any(|glob| glob.matches(&text.to_lowercase()));
        let in_folder = |path: &String| {
            let prefixes = path.match_indices('/').map(|(end, _)| &path[..end]);
            prefixes.chain([path.as_str()]).any(|path| any(&filter.folder, path))
        };
        let tagged = |tag: &Tag| {
            any(&filter.tag, &tag.name) || any(&filter.tag, &format!("{}/{}", tag.category, tag.name))
        };
        any(&filter.name, &self.name)
            || self.level_name(Kind::Cluster).is_some_and(|name| any(&filter.cluster, name))
            || self.folder.as_ref().is_some_and(in_folder)
            || self.tags.iter().flatten().any(tagged)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn host(facts: Value) -> Profile {
        let profile = json!({
            "kind": "esxi", "moid": "host-1", "name": "a", "attributes": {}, "portgroups": [],
            "runtime": {"connection_state": "connected"}, "facts": facts,
        });
        serde_json::from_value(profile).unwrap()
    }

    #[test]
    fn a_host_that_is_connected_before_its_config_is_back_keeps_its_grains() {
        let mut now = host(json!({"osbuild": "2"}));
        now.fill_from(&host(json!({"osbuild": "1", "fqdn": "a.lab.test"})));
        assert_eq!(now, host(json!({"osbuild": "2", "fqdn": "a.lab.test"})));
    }
}
