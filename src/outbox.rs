//! Sends our events in order and at least once: each is stored first, and marked when the master has published it.
//!
//! While the store cannot be written, events wait. What a crash then loses was never announced, and is found again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::retry;
use crate::salt::bridge::Bridge;
use crate::salt::bus::Bus;
use crate::salt::link;
pub use crate::store::events::{Event, PackedJob};
use crate::store::{self, Health, Store, Write, events, notes};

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

/// The most events sent before the master must have published them.
const IN_FLIGHT: usize = 100;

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
        for (_, reason) in outbox.store.read(|db| notes::all::<String>(db, store::UNSURE)).await? {
            tracing::warn!("{reason}. Mending is paused until `halosphere resume`");
            outbox.send(Vec::new(), vec![Event::of_engine("store_replaced", json!({"reason": reason}))]);
        }
        tokio::spawn(outbox.clone().report_store(bus.clone()));
        tokio::spawn(outbox.clone().fire_all(batches, bus, jobs));
        tokio::spawn(outbox.clone().save_jobs(fired, bridge));
        Ok(outbox)
    }

    /// Stores `writes` and `events` together, so that a crash can lose neither without the other.
    pub fn send(&self, mut writes: Vec<Write>, events: Vec<Event>) {
        writes.extend(events.iter().map(events::insert));
        if events.is_empty() {
            return drop(self.store.write(writes));
        }
        self.waiting.fetch_add(events.len(), Ordering::Relaxed);
        let _ = self.queue.send((self.store.save(writes), events));
    }

    /// Publishes a job that the engine ran by itself, as an event with nothing but that job.
    pub fn send_job(&self, job: Value) {
        self.send(
            Vec::new(),
            vec![Event { job: Some(PackedJob::new(&job)), ..Event::new(String::new(), None, Value::Null) }],
        );
    }

    /// Events that are not yet on the bus.
    pub fn waiting(&self) -> usize {
        self.waiting.load(Ordering::Relaxed)
    }

    async fn fire_all(
        self,
        mut batches: mpsc::UnboundedReceiver<Batch>,
        bus: Bus,
        jobs: mpsc::UnboundedSender<(String, PackedJob)>,
    ) {
        let (mut gathered, mut events) = (Vec::new(), Vec::new());
        while batches.recv_many(&mut gathered, IN_FLIGHT).await > 0 {
            for (stored, batch) in gathered.drain(..) {
                if stored.await.is_err() {
                    return;
                }
                events.extend(batch);
            }
            for events in events.chunks(IN_FLIGHT) {
                bus.deliver(events.iter().flat_map(on_the_bus)).await;
                self.waiting.fetch_sub(events.len(), Ordering::Relaxed);
                let done = events.iter().filter(|event| event.job.is_none());
                self.store.write(done.map(|event| events::mark_sent(event.event_id.clone())).collect());
            }
            for job in events.drain(..).filter_map(|event| Some((event.event_id, event.job?))) {
                let _ = jobs.send(job);
            }
        }
    }

    /// `store_down` is the one event that is not stored: silence must not pass for compliance.
    async fn report_store(self, bus: Bus) {
        let mut health = self.store.health();
        while health.changed().await.is_ok() {
            let now = health.borrow_and_update().clone();
            match now {
                Health::Sound => self.send(Vec::new(), vec![Event::of_engine("store_up", json!({}))]),
                Health::Failing(reason) => {
                    tracing::error!("{reason}. Events wait until it can be written");
                    let event = Event::of_engine("store_down", json!({"reason": reason}));
                    bus.deliver([(event.tag, event.data)]).await;
                }
                Health::Lost(_) => {}
            }
        }
    }

    /// Apart from the bus, so that a slow job cache never delays an event.
    async fn save_jobs(self, mut fired: mpsc::UnboundedReceiver<(String, PackedJob)>, bridge: Bridge) {
        let mut batch = Vec::new();
        while fired.recv_many(&mut batch, 20).await > 0 {
            let (ids, jobs): (Vec<_>, Vec<_>) = batch.drain(..).map(|(id, job)| (id, job.unpack())).unzip();
            let restarted = |error: &link::Error| matches!(error, link::Error::Restarted(_));
            if let Err(error) = retry::RECONNECT.run(|| bridge.store_synthetic(&jobs), restarted).await {
                tracing::error!("{} drift returns are not in the job cache: {error}", jobs.len());
            }
            self.store.write(ids.into_iter().map(events::mark_sent).collect());
        }
    }
}

/// The event itself, then the return of its job.
fn on_the_bus(event: &Event) -> impl Iterator<Item = (String, Value)> {
    let returned = event.job.as_ref().map(|job| {
        let load = job.unpack()["return"].take();
        let text = |key: &str| load[key].as_str().unwrap_or_default();
        (format!("salt/job/{}/ret/{}", text("jid"), text("id")), load)
    });
    (!event.tag.is_empty()).then(|| (event.tag.clone(), event.data.clone())).into_iter().chain(returned)
}
