//! A client for the master's event bus.
//!
//! The bus has no replay: events published while the client is between connections are never seen.

mod frame;
mod inbox;
mod session;
#[cfg(test)]
mod tests;
mod value;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

pub use inbox::{Event, Inbox, Missed};
pub use value::to_json;

/// How long the master may take to publish an event before it is fired again.
const ECHO_WAIT: Duration = Duration::from_secs(60);

/// Where the master's two event sockets are.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Address {
    Ipc { publish: PathBuf, pull: PathBuf },
    Tcp { publish: SocketAddr, pull: SocketAddr },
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
    /// Emptied when the connection breaks.
    awaited: Mutex<Vec<Awaited>>,
}

/// The last event of a delivery: its tag, and how many events of the delivery with that tag have yet to come back.
struct Awaited {
    tag: String,
    left: usize,
    echoed: oneshot::Sender<()>,
}

impl Health {
    fn heard(&self, tag: &str) {
        let is_complete = |awaited: &mut Awaited| {
            awaited.left -= usize::from(awaited.tag == tag);
            awaited.left == 0 || awaited.echoed.is_closed()
        };
        for awaited in self.awaited.lock().extract_if(.., is_complete) {
            let _ = awaited.echoed.send(());
        }
    }
}

/// Starts a client on the current runtime and returns at once. It connects, and reconnects, in the background.
///
/// `max_event_size` is the master's option of that name. An event is passed on if its tag and packed data are `wanted`.
pub fn connect(address: Address, max_event_size: usize, wanted: fn(&str, &[u8]) -> bool) -> (Bus, Inbox) {
    let (outbox, outgoing) = mpsc::channel(256);
    let (events, receiver) = inbox::channel();
    let health = Arc::new(Health::default());
    // The master trims its events to `max_event_size`; the margin is for writers that read another config.
    let max_frame = max_event_size.saturating_mul(2).max(8 << 20);
    let client = session::Client { address, max_frame, wanted, events, health: Arc::clone(&health) };
    tokio::spawn(client.run(outgoing));
    (Bus { outbox, health, max_event_size }, receiver)
}

impl Bus {
    /// Adds `_stamp` to `data`, trims it to the master's size limit and fires it.
    ///
    /// Resolves once the event is written to a connection whose framing is confirmed, so it waits while the
    /// master is away. The master acknowledges nothing: one that dies at that moment loses the event.
    pub async fn fire(&self, tag: &str, data: Value) {
        self.send(value::pack(tag, data, self.max_event_size)).await;
    }

    async fn send(&self, body: Vec<u8>) {
        let (written, done) = oneshot::channel();
        if self.outbox.send(Outgoing { body, written }).await.is_err() || done.await.is_err() {
            // The runtime is shutting down. Resolving would tell the caller that the event was sent.
            std::future::pending::<()>().await;
        }
    }

    /// Fires events in order, and again if need be, until the master is seen to have published them.
    pub async fn deliver(&self, events: impl IntoIterator<Item = (String, Value)>) {
        let pack = |(tag, data): (String, Value)| {
            let body = value::pack(&tag, data, self.max_event_size);
            (tag, body)
        };
        let events: Vec<_> = events.into_iter().map(pack).collect();
        let Some((last, _)) = events.last() else { return };
        loop {
            let (echoed, echo) = oneshot::channel();
            let left = events.iter().filter(|(tag, _)| tag == last).count();
            self.health.awaited.lock().push(Awaited { tag: last.clone(), left, echoed });
            for (_, body) in &events {
                self.send(body.clone()).await;
            }
            if let Ok(Ok(())) = tokio::time::timeout(ECHO_WAIT, echo).await {
                return;
            }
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
