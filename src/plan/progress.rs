//! How far each running plan is, for a client that asks on a second connection.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// By the name that its client gave it.
static RUNNING: Mutex<BTreeMap<String, Progress>> = Mutex::new(BTreeMap::new());

/// In objects.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

pub fn progress(name: &str) -> Option<Progress> {
    RUNNING.lock().get(name).copied()
}

/// Shows a plan's progress until it is dropped.
pub(super) struct Meter(Option<String>);

impl Meter {
    pub fn start(name: Option<String>, total: usize) -> Self {
        RUNNING.lock().extend(name.clone().map(|name| (name, Progress { done: 0, total })));
        Self(name)
    }

    pub fn advance(&self, objects: usize) {
        let mut running = RUNNING.lock();
        if let Some(progress) = self.0.as_ref().and_then(|name| running.get_mut(name)) {
            progress.done += objects;
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some(name) = &self.0 {
            RUNNING.lock().remove(name);
        }
    }
}
