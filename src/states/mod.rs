//! States. Each declares what it reads and what it wants; comparing is pure, and serves
//! `state.apply`, `test=True` and drift alike.

mod apply;
pub mod catalogue;
mod declared;
mod rule;
pub mod run;
pub mod scope;
pub mod testing;
mod want;

use std::sync::Arc;

pub use apply::{ObjectRun, Runtime};
use async_trait::async_trait;
pub use declared::{Declared, Refusal};
pub use rule::Rule;
pub use want::{Difference, Finding, Fix, Want};

use crate::input;
use crate::inventory::{Inventory, Object};
use crate::settings::compare::Selection;
use crate::settings::live::Handle;
use crate::settings::{Family, Snapshot, Table};
use crate::vsphere;

/// Why a state failed, in words for the operator.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String);

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self(reason)
    }
}

impl From<input::Invalid> for Failure {
    fn from(error: input::Invalid) -> Self {
        Self(error.0)
    }
}

impl From<vsphere::Error> for Failure {
    fn from(error: vsphere::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<vsphere::Fault> for Failure {
    fn from(fault: vsphere::Fault) -> Self {
        Self(fault.to_string())
    }
}

impl From<crate::salt::link::Error> for Failure {
    fn from(error: crate::salt::link::Error) -> Self {
        Self(error.to_string())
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
        Ok(self.settings.table(family)?)
    }
}

/// What a state has to work with once it must call vSphere.
pub struct Access<'a> {
    pub seen: Seen<'a>,
    pub handle: Handle<'a>,
    pub runtime: &'a Arc<Runtime>,
}

#[async_trait]
pub trait State: Send + Sync {
    fn reads(&self) -> Vec<Family>;

    /// Pure. An error means that the state cannot be judged.
    fn compare(&self, seen: &Seen) -> Result<Finding>;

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

    /// Refuses, in a dry run too, what is known beforehand to be wrong or unsafe. Never writes.
    async fn check(&self, access: &Access, differences: &mut [Difference]) -> Result<()> {
        catalogue::check(access, differences).await
    }

    async fn apply(&self, access: &Access, differences: &[Difference]) -> Result<()> {
        catalogue::write(access, differences).await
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

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let mut finding = Finding::default();
        for want in self {
            finding.differences.extend(want.compare(seen.table(&want.family)?)?);
        }
        Ok(finding)
    }
}
