//! Puts an object's grains together from its providers, in their fixed order.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Profile;
use crate::kind::Kind;
use crate::salt::compiler::Provided;
use crate::{input, invalid};

/// Far less than the 128 levels that the store's JSON can be read back at.
const MAX_DEPTH: usize = 32;
/// Of all that `grains.setval` has given one object, as JSON.
const MAX_SET_BYTES: usize = 256 << 10;

/// Names that only vSphere may give, on every kind, whether or not it has a value for this object.
pub const CORE: &[&str] = &["id", "os", "os_family", "vsphere"];
const CORE_OF_PRODUCT: &[&str] = &["osfullname", "osrelease", "osrelease_info", "osmajorrelease", "osbuild"];
const CORE_OF_HOST: &[&str] = &[
    "kernel",
    "manufacturer",
    "productname",
    "serialnumber",
    "biosversion",
    "biosreleasedate",
    "cpu_model",
    "num_cpu_sockets",
    "num_cpu_cores",
    "num_cpus",
    "mem_total",
    "host",
    "domain",
    "fqdn",
    "ipv4",
    "ip4_interfaces",
    "hwaddr_interfaces",
    "timezone",
];

/// Grains in an eighth of the room of their tree.
#[derive(Default)]
pub struct PackedGrains(Box<[u8]>);

impl PackedGrains {
    pub fn new(grains: &impl serde::Serialize) -> Self {
        Self(rmp_serde::to_vec(grains).expect("grains are plain data").into())
    }

    pub fn unpack(&self) -> Arc<Value> {
        rmp_serde::from_slice(&self.0).unwrap_or_default()
    }
}

pub fn is_core(kind: Kind, name: &str) -> bool {
    CORE.contains(&name)
        || (matches!(kind, Kind::Esxi | Kind::VCenter) && CORE_OF_PRODUCT.contains(&name))
        || (kind == Kind::Esxi && CORE_OF_HOST.contains(&name))
}

pub fn from_vsphere(id: &str, vcenter: &str, profile: &Profile) -> Map<String, Value> {
    let tags = || profile.tags.iter().flat_map(|tags| tags.iter());
    let mut by_category = Map::new();
    for tag in tags() {
        let names = by_category.entry(&tag.category).or_insert_with(|| json!([]));
        names.as_array_mut().expect("it was made a list").push(tag.name.as_str().into());
    }
    let runtime = &profile.runtime;
    let mut vsphere = json!({
        "kind": profile.kind, "name": profile.name, "moid": profile.moid, "vcenter": vcenter,
        "datacenter": profile.level_name(Kind::Datacenter), "cluster": profile.level_name(Kind::Cluster),
        "host": profile.level_name(Kind::Esxi), "folder": profile.folder,
        "tags": tags().map(|tag| &tag.name).collect::<BTreeSet<_>>(), "tags_by_category": by_category,
        "attributes": profile.attributes, "connection_state": runtime.connection_state,
        "maintenance_mode": runtime.maintenance_mode, "power_state": runtime.power_state,
        "template": runtime.template, "system_vm": runtime.system_vm,
    });
    vsphere.as_object_mut().expect("it is a map").retain(|_, value| !value.is_null());
    let os = if profile.kind == Kind::Esxi { "ESXi" } else { "vSphere" };
    let core =
        CORE.iter().map(|name| name.to_string()).zip([id.into(), os.into(), "vSphere".into(), vsphere]);
    core.chain(profile.facts.clone()).collect()
}

/// Lays a later provider's grains over `grains`, and returns the core names that it tried to set.
pub fn add<'a>(
    grains: &mut Map<String, Value>,
    kind: Kind,
    provided: &'a Map<String, Value>,
) -> Vec<&'a str> {
    let (clashes, own): (Vec<_>, Vec<_>) = provided.iter().partition(|(name, _)| is_core(kind, name));
    grains.extend(own.into_iter().map(|(name, value)| (name.clone(), value.clone())));
    clashes.into_iter().map(|(name, _)| name.as_str()).collect()
}

/// `saltversion` and `saltversioninfo`, from a release such as `3008.4` or `3008.0rc1+12.g0a1b2c3`.
pub fn of_salt(version: &str) -> Map<String, Value> {
    let release = version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    let numbers: Vec<u64> = release.split('.').map_while(|number| number.parse().ok()).collect();
    Map::from_iter([("saltversion".into(), version.into()), ("saltversioninfo".into(), numbers.into())])
}

/// Gives each provider that failed the grains that it gave `before`.
pub fn keep_for_failed(now: &mut [Provided], before: &[Provided]) {
    // A name is `<file>.<function>`, `<file>` when the file does not load, or empty when it is not known.
    let covers = |wide: &str, name: &str| {
        wide.is_empty()
            || name.strip_prefix(wide).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let fresh: BTreeSet<_> = now.iter().flat_map(|provider| provider.grains.keys().cloned()).collect();
    for failed in now.iter_mut().filter(|provider| provider.error.is_some()) {
        for old in
            before.iter().filter(|old| covers(&old.name, &failed.name) || covers(&failed.name, &old.name))
        {
            // What was kept under a wider name may be the grains of a provider that works again.
            let is_own = |name: &String| old.name == failed.name || !fresh.contains(name);
            failed.grains.extend(old.grains.clone().into_iter().filter(|(name, _)| is_own(name)));
        }
    }
}

/// Refuses a value for `grains.setval` that is too deep, or too large beside those already `set`.
pub fn check_limits(name: &str, value: &Value, set: &Map<String, Value>) -> input::Result<()> {
    fn is_deeper(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
            Value::Object(map) => levels == 0 || map.values().any(|item| is_deeper(item, levels - 1)),
            _ => false,
        }
    }
    if is_deeper(value, MAX_DEPTH) {
        return Err(invalid!("the value is nested more than {MAX_DEPTH} deep; flatten it"));
    }
    let others = set.iter().filter(|(other, _)| *other != name).map(|(name, value)| (name.as_str(), value));
    let bytes: usize =
        others.chain([(name, value)]).map(|(name, it)| name.len() + it.to_string().len()).sum();
    if bytes > MAX_SET_BYTES {
        let limit = MAX_SET_BYTES >> 10;
        return Err(invalid!(
            "an object's set grains may take {limit} KiB in all; keep large data in pillar"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn provided(all: Value) -> Vec<Provided> {
        serde_json::from_value(all).unwrap()
    }

    #[test]
    fn a_provider_that_fails_keeps_its_own_last_grains() {
        let before = provided(json!([
            {"name": "a.rack", "grains": {"rack": 1}},
            {"name": "a.row", "grains": {"row": 1}},
            {"name": "ab.zone", "grains": {"zone": 1}},
        ]));
        let mut now = provided(json!([{"name": "a", "error": "no load"}, {"name": "ab.zone", "grains": {}}]));
        keep_for_failed(&mut now, &before);
        assert_eq!(json!([now[0].grains, now[1].grains]), json!([{"rack": 1, "row": 1}, {}]));

        let mut next = provided(
            json!([{"name": "a.rack", "grains": {"rack": 2}}, {"name": "a.row", "error": "raised"}]),
        );
        keep_for_failed(&mut next, &now);
        assert_eq!(json!([next[0].grains, next[1].grains]), json!([{"rack": 2}, {"row": 1}]));
    }

    #[test]
    fn set_grains_are_limited_in_depth_and_in_their_size_together() {
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        assert!(check_limits("a", &nested(MAX_DEPTH), &Map::new()).is_ok());
        assert!(check_limits("a", &nested(MAX_DEPTH + 1), &Map::new()).is_err());
        let half = json!("x".repeat(MAX_SET_BYTES / 2));
        let set = Map::from_iter([("a".into(), half.clone())]);
        assert!(check_limits("a", &half, &set).is_ok());
        assert!(check_limits("b", &half, &set).is_err());
    }

    #[test]
    fn the_numbers_of_a_release_end_at_its_suffix() {
        assert_eq!(of_salt("3008.4")["saltversioninfo"], json!([3008, 4]));
        assert_eq!(of_salt("3008.0rc1+12.g0a1b2c3")["saltversioninfo"], json!([3008, 0]));
    }
}
