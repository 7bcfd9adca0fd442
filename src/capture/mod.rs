//! Describes an object as SLS, and compares two. Both read vSphere live, and neither writes.

mod diff;

use std::sync::Arc;

pub use diff::diff;
use serde_json::{Value, json};

use crate::input;
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::settings::resource::States;
use crate::settings::sls::{Original, Sls};
use crate::settings::{Family, ReadError, Snapshot};
use crate::states::derived;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no object has the id '{id}'; {hint}")]
    NoSuchObject { id: String, hint: String },
    #[error("{0} is a {1} and {2} is a {3}; give two objects of one kind")]
    Kinds(String, &'static str, String, &'static str),
    #[error("a {0} has no setting that can be copied to another")]
    Nothing(&'static str),
    #[error("{0}")]
    Unreachable(String),
    #[error("cannot read the defaults of the options: {0}")]
    Defaults(#[from] crate::vsphere::Error),
}

/// `{id, sls, unread}`. With `all`, options that are at their defaults are written too.
pub async fn capture(inventory: &Inventory, id: &str, all: bool) -> Result<Value, Error> {
    let object = find(inventory, id)?;
    let is_captured =
        |family: &&Family| family.resource().is_some_and(|it| !matches!(it.states, States::NotCaptured));
    let families: Vec<_> = Family::of(object.kind).iter().filter(is_captured).cloned().collect();
    if families.is_empty() {
        return Err(Error::Nothing(object.kind.noun()));
    }
    let settings = inventory.read_live(&object, &families).await.map_err(Error::Unreachable)?;
    let (handle, peers) = (object.handle().map_err(Error::Unreachable)?, peers(inventory, &object));
    let (mut sls, mut unread) = (Sls::default(), Vec::new());
    for (family, resource) in families.iter().filter_map(|family| Some((family, family.resource()?))) {
        let table = match settings.table(family) {
            Ok(table) => table,
            Err(_) if is_unsupported(&settings, family) => continue,
            Err(reason) => {
                unread.push(reason);
                continue;
            }
        };
        let reads = match resource.states {
            States::Written { capture_reads, .. } | States::Listed { capture_reads, .. } => capture_reads,
            _ => &[],
        };
        let context = &handle.context(resource, reads).await?;
        let peers = peers.iter().filter_map(|peer| peer.table(family).ok()).collect();
        let original = Original { family, table, peers, context, with_defaults: all };
        match resource.states {
            States::Written { capture, .. } | States::Listed { capture, .. } => capture(&mut sls, &original),
            States::Derived { present, noun, .. } => {
                derived::capture(&mut sls, &original, resource, present, noun)
            }
            States::NotCaptured => {}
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

/// Whether this version or kind of object has no such settings, so that nothing is lost by leaving them out.
fn is_unsupported(settings: &Snapshot, family: &Family) -> bool {
    matches!(settings.get(family), Some(Err(ReadError::Unsupported(_))))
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
