//! What vSphere says an object is, and where.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::config::Filter;
use crate::kind::Kind;
use crate::salt::matcher::Glob;
use crate::shared::{Pool, Pooled, Shared};
use crate::vsphere::tags::Tag;

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Level {
    pub moid: String,
    pub name: String,
}

impl Pooled for Level {
    fn pool() -> &'static Pool<Self> {
        static POOL: LazyLock<Pool<Level>> = LazyLock::new(Pool::default);
        &POOL
    }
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
    pub datacenter: Option<Shared<Level>>,
    pub cluster: Option<Shared<Level>>,
    pub host: Option<Shared<Level>>,
    /// The folders that users made above it, joined by `/`.
    pub folder: Option<String>,
    /// `None` while tags cannot be read.
    pub tags: Option<Shared<BTreeSet<Tag>>>,
    pub attributes: Shared<BTreeMap<String, String>>,
    pub runtime: Runtime,
    /// Top-level grains.
    #[serde(deserialize_with = "read_facts")]
    pub facts: Map<String, Value>,
    /// The moids of the distributed port groups of a datacenter or a switch, uplinks aside.
    pub portgroups: Vec<String>,
    /// A host's, unless it has none or a placeholder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hardware_uuid: Option<String>,
    /// The numbers that a host had in the store before it left and came back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_serials: Vec<i64>,
}

impl Pooled for BTreeMap<String, String> {
    fn pool() -> &'static Pool<Self> {
        static POOL: LazyLock<Pool<BTreeMap<String, String>>> = LazyLock::new(Pool::default);
        &POOL
    }
}

/// A map that grew as it was filled can be twice as large as it need be, and there is one for each VM.
pub(super) fn fitted(facts: impl IntoIterator<Item = (String, Value)>) -> Map<String, Value> {
    let facts = Vec::from_iter(facts);
    let mut fitted = Map::with_capacity(facts.len());
    fitted.extend(facts);
    fitted
}

fn read_facts<'de, D: Deserializer<'de>>(from: D) -> Result<Map<String, Value>, D::Error> {
    Map::deserialize(from).map(fitted)
}

impl Profile {
    pub fn is_connected(&self) -> bool {
        self.runtime.connection_state.as_deref().is_none_or(|state| state == "connected")
    }

    pub fn level(&self, kind: Kind) -> Option<&Level> {
        match kind {
            Kind::Datacenter => self.datacenter.as_deref(),
            Kind::Cluster => self.cluster.as_deref(),
            Kind::Esxi => self.host.as_deref(),
            Kind::VCenter | Kind::Vm | Kind::Switch | Kind::Datastore => None,
        }
    }

    pub fn level_name(&self, kind: Kind) -> Option<&str> {
        self.level(kind).map(|level| level.name.as_str())
    }

    /// The maker's, unless that is a placeholder such as `To be filled by O.E.M.` or `None`.
    pub fn serial_number(&self) -> Option<&str> {
        let number = self.facts.get("serialnumber")?.as_str()?;
        let is_placeholder = !number.contains(|c| matches!(c, '1'..='9')) || number.contains("123456789");
        (!is_placeholder).then_some(number)
    }

    /// Whether the moid now stands for another object: another vCenter answers under the same short name, or one
    /// that was restored gives it to another host. A new board alone, under the same name, makes no other host.
    pub fn replaces(&self, before: &Profile) -> bool {
        let differs = |now: Option<&str>, then: Option<&str>| now.zip(then).map(|(now, then)| now != then);
        let is_other_hardware = differs(self.hardware_uuid.as_deref(), before.hardware_uuid.as_deref())
            .filter(|differs| *differs)
            .or_else(|| differs(self.serial_number(), before.serial_number()));
        differs(self.instance.as_deref(), before.instance.as_deref()) == Some(true)
            || (self.name != before.name && is_other_hardware == Some(true))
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
        self.hardware_uuid = self.hardware_uuid.take().or_else(|| before.hardware_uuid.clone());
        self.former_serials.clone_from(&before.former_serials);
        // A host's `config` need not go and come back in the same update as its connection state.
        let mut facts = before.facts.clone();
        facts.append(&mut self.facts);
        self.facts = fitted(facts);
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
            || self.tags.iter().flat_map(|tags| tags.iter()).any(tagged)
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
    fn a_moid_is_another_hosts_only_with_another_name_and_other_hardware() {
        let with = |name: &str, uuid: Option<&str>, number: &str| Profile {
            name: name.into(),
            hardware_uuid: uuid.map(Into::into),
            ..host(json!({"serialnumber": number}))
        };
        let (known, stored_without_uuid) = (with("a", Some("u1"), "N1"), with("a", None, "N1"));
        for before in [known, stored_without_uuid] {
            assert!(with("b", Some("u2"), "N2").replaces(&before));
            assert!(!with("a", Some("u2"), "N2").replaces(&before));
            assert!(!with("b", Some("u1"), "N1").replaces(&before));
            assert!(!with("b", None, "None").replaces(&before));
        }
    }

    #[test]
    fn a_host_that_is_connected_before_its_config_is_back_keeps_its_grains() {
        let mut now = host(json!({"osbuild": "2"}));
        now.fill_from(&host(json!({"osbuild": "1", "fqdn": "a.lab.test"})));
        assert_eq!(now, host(json!({"osbuild": "2", "fqdn": "a.lab.test"})));
    }
}
