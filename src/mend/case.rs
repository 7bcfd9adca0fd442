//! The facts that a decision about one object is taken on. Plain data, with the time passed in.

use crate::drift::Compliance;
use crate::salt::freeze::Freeze;

/// An object, as far as the guards look at it.
#[derive(Clone, Debug, Default)]
pub(super) struct Subject {
    pub serial: i64,
    pub id: String,
    /// The key of the limit that it counts towards.
    pub cluster: String,
    pub cluster_name: Option<String>,
    pub in_maintenance: bool,
    /// `None` while its pillar is not known.
    pub freeze: Option<Freeze>,
}

pub(super) struct Case<'a> {
    pub object: Subject,
    pub compliance: Compliance,
    /// Finds a member of a state's scope by its serial.
    pub member: Box<dyn Fn(i64) -> Option<Subject> + Send + Sync + 'a>,
    /// Unix milliseconds.
    pub now: i64,
}

/// Why a mend is held. The names are what programs see.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Paused,
    Breaker,
    BadPolicy,
    Frozen,
    Window,
    MaintenanceMode,
    ClusterLimit,
    Flapping,
    Risky,
    Unknown,
    Interrupted,
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub reason: Reason,
    /// A sentence for people.
    pub detail: String,
}

impl Hold {
    pub fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }
}
