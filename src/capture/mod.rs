//! Describes an object as SLS, and compares two. Both read vSphere live, and neither writes.

mod diff;
mod options;
mod states;
mod yaml;

use std::sync::Arc;

pub use diff::diff;
use serde_json::{Value, json};

use self::yaml::Sls;
use crate::input;
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::settings::{Family, Snapshot, Table};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no object has the id '{id}'; {hint}")]
    NoSuchObject { id: String, hint: String },
    #[error("{0} is a {1} and {2} is a {3}; give two objects of one kind")]
    Kinds(String, &'static str, String, &'static str),
    #[error("{0}")]
    Unreachable(String),
    #[error("cannot read the defaults of the options: {0}")]
    Defaults(#[from] crate::vsphere::Error),
}

/// In the order in which they are safe to apply: a service starts with its settings, may open its
/// ruleset as it does, and lockdown comes last.
const CAPTURED: [Family; 13] = [
    Family::Options,
    Family::Dns,
    Family::Ntp,
    Family::Services,
    Family::Firewall,
    Family::Network,
    Family::Acceptance,
    Family::LockdownExceptions,
    Family::Lockdown,
    Family::Drs,
    Family::Ha,
    Family::Portgroups,
    Family::ExtraConfig,
];

/// One family of the object, beside that of the others that the SLS may be applied to.
struct Source<'a> {
    table: &'a Table,
    peers: Vec<&'a Table>,
}

impl Source<'_> {
    /// A state fails whole on an object that lacks one of its keys, so such a key gets a state of its own.
    fn is_everywhere(&self, key: &str) -> bool {
        self.peers.iter().all(|peer| peer.get(key).is_some())
    }
}

/// `{id, sls, unread}`. With `all`, options that are at their defaults are written too.
pub async fn capture(inventory: &Inventory, id: &str, all: bool) -> Result<Value, Error> {
    let object = find(inventory, id)?;
    let families: Vec<_> =
        CAPTURED.into_iter().filter(|family| Family::of(object.kind).contains(family)).collect();
    let settings = inventory.read_live(&object, &families).await.map_err(Error::Unreachable)?;
    let peers = peers(inventory, &object);
    let (mut sls, mut unread) = (Sls::default(), Vec::new());
    for family in &families {
        let table = match settings.table(family) {
            Ok(table) => table,
            Err(reason) => {
                unread.push(reason);
                continue;
            }
        };
        let source =
            Source { table, peers: peers.iter().filter_map(|peer| peer.table(family).ok()).collect() };
        if *family == Family::Options {
            let definitions = options::read(&object.handle().map_err(Error::Unreachable)?).await?;
            options::write(&mut sls, object.kind, &source, &definitions, all);
        } else {
            states::write(&mut sls, family, &source);
        }
    }
    if unread.len() == families.len() {
        return Err(Error::Unreachable(unread.join("; ")));
    }
    sls.leave_out("since it could not be read", &unread);
    let (id, noun) = (object.id(), object.kind.noun());
    let title = format!("The {noun} {id}, without what is its alone, such as names, addresses and paths.");
    Ok(json!({"id": id, "sls": sls.finish(&title), "unread": unread}))
}

/// The watched settings of the other objects of its kind: those of its vCenter, or the other vCenters.
fn peers(inventory: &Inventory, object: &Object) -> Vec<Snapshot> {
    let is_peer = |other: &&Arc<Object>| {
        (other.kind == object.kind && other.serial != object.serial)
            && (other.vcenter.name == object.vcenter.name || object.kind == Kind::VCenter)
    };
    inventory.objects().iter().filter(is_peer).map(|peer| peer.snapshot()).collect()
}

fn find(inventory: &Inventory, id: &str) -> Result<Arc<Object>, Error> {
    inventory.find(&id.trim().to_lowercase()).ok_or_else(|| {
        let ids: Vec<_> = inventory.objects().iter().map(|object| object.id()).collect();
        Error::NoSuchObject { id: id.into(), hint: input::hint(id, ids.iter().map(String::as_str)) }
    })
}
