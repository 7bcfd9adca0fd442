//! Runs the jobs that the master publishes on the objects that they match.

mod batch;
mod call;
mod dispatch;
mod everyone;
pub mod functions;
mod overrides;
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
    pub pings: batch::Pings,
}

/// Fires an event of a job in the wrapping that the master gives one from a minion.
async fn fire_as_minion(services: &Services, id: &str, tag: &str, jid: &str, data: serde_json::Value) {
    let load = serde_json::json!({"cmd": "_minion_event", "id": id, "jid": jid, "tag": tag, "data": data});
    services.bus.fire(tag, load).await;
}
