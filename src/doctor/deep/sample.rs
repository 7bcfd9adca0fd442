//! Picks one object of each kind and version.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::inventory::Profile;
use crate::kind::Kind;
use crate::vsphere::{Client, Error, MoRef, Selection};

/// The objects whose version is asked for in one call.
const BATCH: usize = 1000;

/// Where a kind that has no release of its own says which sort it is.
fn version_path(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Vm => Some("config.version"),
        Kind::Switch => Some("config.productInfo.version"),
        Kind::Datastore => Some("summary.type"),
        Kind::VCenter | Kind::Datacenter | Kind::Cluster | Kind::Esxi => None,
    }
}

/// By kind and version. An object whose version cannot be read counts as of one more version, which is empty.
pub async fn pick<'a>(
    client: &Client,
    profiles: &'a [Profile],
) -> Result<BTreeMap<(Kind, String), &'a Profile>, Error> {
    let session = client.session().await?;
    let server = format!("{} build {}", session.content.about("version"), session.content.about("build"));
    let mut samples = BTreeMap::new();
    for kind in Kind::ALL {
        let of_kind: Vec<_> = profiles.iter().filter(|profile| profile.kind == kind).collect();
        let versions = versions(client, kind, &of_kind).await;
        for profile in of_kind {
            let fact = |name: &str| profile.facts.get(name).and_then(Value::as_str);
            let version = match kind {
                Kind::Esxi => {
                    fact("osrelease").zip(fact("osbuild")).map(|(it, build)| format!("{it} build {build}"))
                }
                _ if version_path(kind).is_some() => versions.get(&profile.moid).cloned(),
                _ => Some(server.clone()),
            };
            let best = samples.entry((kind, version.unwrap_or_default())).or_insert(profile);
            if merit(profile) > merit(best) {
                *best = profile;
            }
        }
    }
    Ok(samples)
}

/// The object that has the most to show is the best.
fn merit(profile: &Profile) -> (bool, bool, bool, usize) {
    let is_special = profile.runtime.template == Some(true) || profile.runtime.system_vm == Some(true);
    (profile.is_connected(), !is_special, profile.cluster.is_some(), profile.portgroups.len())
}

/// By moid.
async fn versions(client: &Client, kind: Kind, profiles: &[&Profile]) -> HashMap<String, String> {
    let mut versions = HashMap::new();
    let Some(path) = version_path(kind) else { return versions };
    for batch in profiles.chunks(BATCH) {
        let selection = Selection::default().properties(kind.class(), [path]);
        let selection =
            batch.iter().fold(selection, |all, it| all.object(&MoRef::new(kind.class(), &it.moid)));
        for found in client.retrieve(&selection).await.unwrap_or_default() {
            versions.extend(found.values.get(path).map(|it| (found.object.id.clone(), it.text.to_string())));
        }
    }
    versions
}
