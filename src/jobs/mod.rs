//! Runs the jobs that the master publishes on the objects that they match.

mod call;
mod dispatch;
pub mod functions;
pub mod reference;
mod running;

use std::sync::Arc;

pub use call::Call;
pub use dispatch::run;

use crate::config::Master;
use crate::drift::Monitor;
use crate::inventory::Inventory;
use crate::journal::Journal;
use crate::lowstate::Index;
use crate::mend::Mender;
use crate::outbox::Outbox;
use crate::salt::bridge::Bridge;
use crate::salt::bus::Bus;
use crate::salt::compiler::Compiler;
use crate::states::Runtime;
use crate::store::Store;

/// What jobs work with.
pub struct Services {
    pub master: Master,
    pub bus: Bus,
    pub bridge: Bridge,
    pub compiler: Arc<Compiler>,
    pub store: Store,
    pub outbox: Outbox,
    pub inventory: Arc<Inventory>,
    pub index: Arc<Index>,
    pub journal: Arc<Journal>,
    pub mender: Arc<Mender>,
    pub monitor: Arc<Monitor>,
    pub states: Arc<Runtime>,
    pub running: running::Running,
}
