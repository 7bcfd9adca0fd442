//! Sends our events in order and at least once: each is stored first, and marked when it is out.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::salt::bridge::Bridge;
use crate::salt::bus::Bus;
use crate::salt::link;
pub use crate::store::events::Event;
use crate::store::{self, Store, Write, events};

impl Event {
    /// Adds a fresh `event_id` to `data`, which must be a map.
    pub fn new(tag: String, object: Option<i64>, mut data: Value) -> Self {
        let event_id = uuid::Uuid::new_v4().to_string();
        data["event_id"] = event_id.clone().into();
        Self { event_id, object, time: store::now(), tag, data, job: None }
    }

    pub fn of_engine(what: &str, data: Value) -> Self {
        Self::new(format!("vsphere/engine/{what}"), None, data)
    }
}

type Batch = (oneshot::Receiver<()>, Vec<Event>);

#[derive(Clone)]
pub struct Outbox {
    store: Store,
    queue: mpsc::UnboundedSender<Batch>,
    waiting: Arc<AtomicUsize>,
}

impl Outbox {
    /// Begins with the events that an earlier run stored and did not finish sending.
    pub async fn start(store: Store, bus: Bus, bridge: Bridge) -> Result<Self, store::Error> {
        let (queue, batches) = mpsc::unbounded_channel();
        let (jobs, fired) = mpsc::unbounded_channel();
        let outbox = Self { store, queue, waiting: Arc::default() };
        outbox.send(Vec::new(), outbox.store.read(events::unsent).await?);
        tokio::spawn(outbox.clone().fire_all(batches, bus, jobs));
        tokio::spawn(outbox.clone().save_jobs(fired, bridge));
        Ok(outbox)
    }

    /// Stores `writes` and `events` together, so that a crash can lose neither without the other.
    pub fn send(&self, mut writes: Vec<Write>, events: Vec<Event>) {
        writes.extend(events.iter().map(events::insert));
        let stored = self.store.write(writes);
        if !events.is_empty() {
            self.waiting.fetch_add(events.len(), Ordering::Relaxed);
            let _ = self.queue.send((stored, events));
        }
    }

    /// Publishes a job that the engine ran by itself, as an event with nothing but that job.
    pub fn send_job(&self, job: Value) {
        self.send(Vec::new(), vec![Event { job: Some(job), ..Event::new(String::new(), None, Value::Null) }]);
    }

    /// Events that are not yet on the bus.
    pub fn waiting(&self) -> usize {
        self.waiting.load(Ordering::Relaxed)
    }

    async fn fire_all(
        self,
        mut batches: mpsc::UnboundedReceiver<Batch>,
        bus: Bus,
        jobs: mpsc::UnboundedSender<(String, Value)>,
    ) {
        while let Some((stored, events)) = batches.recv().await {
            let _ = stored.await;
            for event in events {
                if !event.tag.is_empty() {
                    bus.fire(&event.tag, event.data).await;
                }
                self.waiting.fetch_sub(1, Ordering::Relaxed);
                let Some(job) = event.job else {
                    self.store.write(vec![events::mark_sent(event.event_id)]);
                    continue;
                };
                let text = |key: &str| job["return"][key].as_str().unwrap_or_default();
                bus.fire(&format!("salt/job/{}/ret/{}", text("jid"), text("id")), job["return"].clone())
                    .await;
                let _ = jobs.send((event.event_id, job));
            }
        }
    }

    /// Apart from the bus, so that a slow job cache never delays an event.
    async fn save_jobs(self, mut fired: mpsc::UnboundedReceiver<(String, Value)>, bridge: Bridge) {
        let mut batch = Vec::new();
        while fired.recv_many(&mut batch, 50).await > 0 {
            let (ids, jobs): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
            loop {
                match bridge.store_synthetic(&jobs).await {
                    Ok(()) => break,
                    Err(link::Error::Restarted(_)) => tokio::time::sleep(Duration::from_secs(1)).await,
                    Err(error) => {
                        break tracing::error!(
                            "{} drift returns are not in the job cache: {error}",
                            jobs.len()
                        );
                    }
                }
            }
            self.store.write(ids.into_iter().map(events::mark_sent).collect());
        }
    }
}
