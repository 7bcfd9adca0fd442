//! The bounded queue of events that wait to be read, and the account of those that were missed.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};

use super::value;

/// How many events may wait for the receiver before new ones are dropped.
pub(super) const BACKLOG: usize = 16_384;
/// And how many bytes of them.
const BACKLOG_BYTES: usize = 64 << 20;
/// How many tags of dropped events are kept until the receiver asks.
pub(super) const MAX_MISSED: usize = 4096;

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

/// Wanted events that the receiver will never get.
#[derive(Debug, PartialEq)]
pub enum Missed {
    Tags(Vec<String>),
    /// There were too many to list, or they could not be read, or the connection broke.
    Unknown,
}

#[derive(Default)]
struct Losses {
    missed: Mutex<Option<Missed>>,
    grown: Notify,
}

pub(super) struct Sender {
    events: mpsc::Sender<Event>,
    /// Bytes that waiting events may still take.
    room: Arc<Semaphore>,
    losses: Arc<Losses>,
}

pub struct Inbox {
    events: mpsc::Receiver<Event>,
    losses: Arc<Losses>,
}

pub(super) fn channel() -> (Sender, Inbox) {
    let (sender, events) = mpsc::channel(BACKLOG);
    let losses = Arc::new(Losses::default());
    let room = Semaphore::new(BACKLOG_BYTES).into();
    (Sender { events: sender, room, losses: losses.clone() }, Inbox { events, losses })
}

impl Sender {
    /// Returns false if the receiver is too far behind to take the event.
    pub fn offer(&self, tag: &str, data: &[u8]) -> bool {
        let size = (tag.len() + data.len()) as u32;
        match (self.events.try_reserve(), self.room.clone().try_acquire_many_owned(size)) {
            (Ok(slot), Ok(_room)) => slot.send(Event { tag: tag.to_owned(), packed: data.to_vec(), _room }),
            (Err(mpsc::error::TrySendError::Closed(())), _) => {}
            _ => {
                self.miss(Some(tag));
                return false;
            }
        }
        true
    }

    pub fn miss(&self, tag: Option<&str>) {
        match (self.losses.missed.lock().get_or_insert(Missed::Tags(Vec::new())), tag) {
            (Missed::Tags(tags), Some(tag)) if tags.len() < MAX_MISSED => tags.push(tag.to_owned()),
            (missed, _) => *missed = Missed::Unknown,
        }
        self.losses.grown.notify_one();
    }
}

impl Inbox {
    /// The next event. A loss is told at once, ahead of older events that still wait.
    pub async fn recv(&mut self) -> Option<Result<Event, Missed>> {
        loop {
            if let Some(missed) = self.losses.missed.lock().take() {
                return Some(Err(missed));
            }
            tokio::select! {
                event = self.events.recv() => return event.map(Ok),
                () = self.losses.grown.notified() => {}
            }
        }
    }

    pub fn waiting(&self) -> usize {
        self.events.len()
    }
}
