//! The executor: the one way by which anything is written to vSphere.

mod executor;
mod maintenance;
pub mod record;
mod resume;

pub use executor::{Executor, Order, Permit, Written};

use crate::inventory::Object;
pub use crate::settings::{Change, Risk};
use crate::settings::{ReadError, Refusal};
use crate::vsphere;

/// What an automatic write must pass. The executor asks just before each call, with the object's turn in hand.
pub trait Guard: Send + Sync {
    /// The error says what holds the write.
    fn allow(&self, object: &Object, risk: Risk) -> Result<(), String>;

    /// Whether a scoped state covers this object. One that it does not is left out, and is no failure.
    fn includes(&self, _member: &Object) -> bool {
        true
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Held(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}, so nothing was written; add `force: true` if that is what you mean")]
    NeedsForce(String),
    #[error("cannot read {0}: {1}")]
    Unreadable(String, ReadError),
    #[error(transparent)]
    Call(#[from] vsphere::Error),
}

impl Error {
    /// Whether it is a refusal that rests only on items which a dry run has pretended to change, given by their paths.
    pub fn is_lifted(&self, is_changed: impl Fn(&str) -> bool) -> bool {
        matches!(self, Error::Refused(it) if !it.obstacles.is_empty() && it.obstacles.iter().all(|path| is_changed(path)))
    }

    pub fn fault(&self) -> Option<&vsphere::Fault> {
        match self {
            Error::Unreadable(_, error) => error.fault(),
            Error::Call(error) => error.fault(),
            _ => None,
        }
    }
}
