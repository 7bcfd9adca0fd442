//! A client for the master's event bus.
//!
//! The bus has no replay: events published while the client is between connections are never seen.

mod frame;
mod session;
#[cfg(test)]
mod tests;
mod value;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

pub use value::to_json;

/// How many events may wait for the receiver before new ones are dropped.
const BACKLOG: usize = 16_384;
/// And how many bytes of them.
const BACKLOG_BYTES: usize = 64 << 20;

/// Where the master's two event sockets are.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Address {
    Ipc { publish: PathBuf, pull: PathBuf },
    Tcp { publish: SocketAddr, pull: SocketAddr },
}

/// One event. Minions can put any tag and any data on the bus, so neither proves who sent it.
#[derive(Debug)]
pub struct Event {
    pub tag: String,
    /// Decoded, an event takes ten times the room, so it waits as it came.
    packed: Vec<u8>,
    _room: OwnedSemaphorePermit,
}

impl Event {
    /// `None` if it is malformed or nested too deeply.
    pub fn data(&self) -> Option<Value> {
        value::unpack(&self.packed)
    }
}

/// A handle for firing events. The connection is kept up until the last clone is dropped.
#[derive(Clone)]
pub struct Bus {
    outbox: mpsc::Sender<Outgoing>,
    health: Arc<Health>,
    max_event_size: usize,
}

struct Outgoing {
    body: Vec<u8>,
    written: oneshot::Sender<()>,
}

#[derive(Default)]
struct Health {
    connected: AtomicBool,
    dropped: AtomicU64,
}

/// Starts a client on the current runtime and returns at once. It connects, and reconnects, in the background.
///
/// `max_event_size` is the master's option of that name. Only events whose tag is `wanted` are passed on.
pub fn connect(
    address: Address,
    max_event_size: usize,
    wanted: fn(&str) -> bool,
) -> (Bus, mpsc::Receiver<Event>) {
    let (outbox, outgoing) = mpsc::channel(256);
    let (events, receiver) = mpsc::channel(BACKLOG);
    let health = Arc::new(Health::default());
    // The master trims its events to `max_event_size`; the margin is for writers that read another config.
    let max_frame = max_event_size.saturating_mul(2).max(8 << 20);
    let client = session::Client {
        address,
        max_frame,
        wanted,
        events,
        room: Semaphore::new(BACKLOG_BYTES).into(),
        health: Arc::clone(&health),
    };
    tokio::spawn(client.run(outgoing));
    (Bus { outbox, health, max_event_size }, receiver)
}

impl Bus {
    /// Adds `_stamp` to `data`, trims it to the master's size limit and fires it.
    ///
    /// Resolves once the event is written to a connection whose framing is confirmed, so it waits while the
    /// master is away. The master acknowledges nothing: one that dies at that moment loses the event.
    pub async fn fire(&self, tag: &str, data: Value) {
        let (written, done) = oneshot::channel();
        let body = value::pack(tag, data, self.max_event_size);
        if self.outbox.send(Outgoing { body, written }).await.is_err() || done.await.is_err() {
            // The runtime is shutting down. Resolving would tell the caller that the event was sent.
            std::future::pending::<()>().await;
        }
    }

    /// Whether both directions are open and confirmed.
    pub fn connected(&self) -> bool {
        self.health.connected.load(Ordering::Relaxed)
    }

    /// How many events were thrown away: with no tag, over a limit, or sent while the receiver lagged.
    pub fn dropped(&self) -> u64 {
        self.health.dropped.load(Ordering::Relaxed)
    }
}
