//! States. Each declares what it reads and what it wants; comparing is pure, and serves
//! `state.apply`, `test=True` and drift alike.

mod accept;
mod apply;
pub mod catalogue;
mod conflict;
mod declared;
pub mod derived;
mod members;
mod options;
mod readings;
pub mod review;
mod rule;
pub mod run;
mod runtime;
pub mod scope;
pub mod testing;
mod want;

pub use apply::ObjectRun;
use async_trait::async_trait;
pub use conflict::{Conflict, conflicts};
pub use declared::{Declared, Refusal};
pub use rule::Rule;
pub use runtime::{Runtime, preview};
pub use want::{Difference, Finding, Fix, Want};

use crate::inventory::{Inventory, Object};
use crate::settings::compare::Selection;
use crate::settings::{Change, Family, Snapshot, Table};
use crate::vsphere;
use crate::{changes, input};

/// Why a state failed: in words for the operator, and as the type of vSphere's fault if there was one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String, pub Option<String>);

impl Failure {
    fn of(error: impl ToString, fault: Option<&vsphere::Fault>) -> Self {
        Self(error.to_string(), fault.map(|fault| fault.kind.clone()))
    }
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self(reason, None)
    }
}

impl From<input::Invalid> for Failure {
    fn from(error: input::Invalid) -> Self {
        error.0.into()
    }
}

impl From<vsphere::Error> for Failure {
    fn from(error: vsphere::Error) -> Self {
        Self::of(&error, error.fault())
    }
}

impl From<vsphere::Fault> for Failure {
    fn from(fault: vsphere::Fault) -> Self {
        Self::of(&fault, Some(&fault))
    }
}

impl From<crate::settings::ReadError> for Failure {
    fn from(error: crate::settings::ReadError) -> Self {
        Self::of(&error, error.fault())
    }
}

impl From<changes::Error> for Failure {
    fn from(error: changes::Error) -> Self {
        Self::of(&error, error.fault())
    }
}

impl From<crate::salt::link::Error> for Failure {
    fn from(error: crate::salt::link::Error) -> Self {
        error.to_string().into()
    }
}

pub type Result<T> = std::result::Result<T, Failure>;

/// An object and its settings, live or watched.
pub struct Seen<'a> {
    pub object: &'a Object,
    pub settings: &'a Snapshot,
    pub inventory: &'a Inventory,
}

impl Seen<'_> {
    pub fn table(&self, family: &Family) -> Result<&Table> {
        let fault = || self.settings.get(family)?.as_ref().err()?.fault();
        self.settings.table(family).map_err(|reason| Failure::of(reason, fault()))
    }
}

/// A state says what it wants. It never writes: the executor does, from [`State::changes`].
#[async_trait]
pub trait State: Send + Sync {
    fn reads(&self) -> Vec<Family>;

    /// The values that it wants of this object. Pure. An error means that the state cannot be judged.
    fn wants(&self, seen: &Seen) -> Result<Vec<Want>>;

    /// Pure, likewise.
    fn compare(&self, seen: &Seen) -> Result<Finding> {
        self.wants(seen)?.compare(seen)
    }

    /// As `compare`, in a run. A state that reads other objects reads them here: live, unless `cached`.
    async fn look(&self, seen: &Seen, _cached: bool) -> Result<Finding> {
        self.compare(seen)
    }

    /// What `compare` takes from the watched copies of the hosts below the object.
    fn reads_of_hosts(&self) -> Vec<Family> {
        Vec::new()
    }

    /// The settings on which it wants those hosts to agree.
    fn compared_across_hosts(&self) -> Option<&Selection> {
        None
    }

    /// What would remove the differences, in order. Pure.
    fn changes(&self, _seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        Difference::changes(differences)
    }

    /// Whether these are forced, where that is not just what the argument `force` says.
    fn forces(&self, _seen: &Seen, _changes: &[Change]) -> Option<bool> {
        None
    }

    /// What a run adds to its comment, such as that a change waits for a reboot.
    fn note(&self, _seen: &Seen) -> Option<String> {
        None
    }

    /// Whether time alone can change what `compare` finds.
    fn ages(&self) -> bool {
        false
    }

    /// The service that `watch` restarts.
    fn watched_service(&self) -> Option<&str> {
        None
    }
}

/// Most states are no more than the values that they want.
impl State for Vec<Want> {
    fn reads(&self) -> Vec<Family> {
        let mut families: Vec<Family> = Vec::new();
        for want in self {
            if !families.contains(&want.family) {
                families.push(want.family.clone());
            }
        }
        families
    }

    fn ages(&self) -> bool {
        self.iter().any(|want| want.rule.ages())
    }

    fn wants(&self, _: &Seen) -> Result<Vec<Want>> {
        Ok(self.clone())
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let mut finding = Finding::default();
        for want in self {
            finding.differences.extend(want.compare(seen.table(&want.family)?)?);
        }
        Ok(finding)
    }
}
