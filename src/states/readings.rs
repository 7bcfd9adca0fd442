//! What one run has read of its object, so that many states cost few calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Result;
use crate::inventory::{Inventory, Object};
use crate::settings::{Family, ReadError, Reading, Snapshot};

/// How long a run trusts what it read.
const FRESH: Duration = Duration::from_secs(10);
/// The same, for deciding what to write.
const FRESH_FOR_WRITES: Duration = Duration::from_secs(1);

pub(super) struct Readings {
    /// Answer from the watched copy. Only for dry runs.
    pub cached: bool,
    /// With when the first of them began.
    known: Mutex<(Snapshot, Instant)>,
}

impl Readings {
    pub fn new(cached: bool) -> Self {
        Self { cached, known: Mutex::new((Snapshot::default(), Instant::now())) }
    }

    pub fn forget(&self) {
        self.replace(Snapshot::default());
    }

    pub fn are_too_old_to_write_by(&self) -> bool {
        self.known.lock().1.elapsed() > FRESH_FOR_WRITES
    }

    pub fn replace(&self, known: Snapshot) {
        *self.known.lock() = (known, Instant::now());
    }

    /// These families, of which only those are read that are not at hand.
    pub async fn get(
        &self,
        inventory: &Inventory,
        object: &Arc<Object>,
        families: &[Family],
    ) -> Result<Snapshot> {
        object.reach()?;
        if self.known.lock().1.elapsed() > FRESH {
            self.forget();
        }
        let mut found = if self.cached && object.vcenter.is_current() {
            object.snapshot_of(families)
        } else {
            Snapshot::default()
        };
        let mut missing = Vec::new();
        for family in families {
            match self.known.lock().0.get(family) {
                _ if found.get(family).is_some() => {}
                Some(reading) => found.set(family.clone(), reading.clone()),
                None => missing.push(family.clone()),
            }
        }
        if !missing.is_empty() {
            let read = inventory.read_live(object, &missing).await?;
            self.keep(&read);
            read.iter().for_each(|(family, reading)| found.set(family.clone(), reading.clone()));
        }
        Ok(found)
    }

    /// Reads all of an object's own properties in one call, and then each other family.
    ///
    /// Few runs do this at once. If all did, each would wait for the others' calls until its first was stale.
    pub async fn read_ahead(&self, inventory: &Inventory, object: &Arc<Object>, families: Vec<Family>) {
        let _turn = object.vcenter.reading_runs.acquire().await;
        self.forget();
        let (properties, others): (Vec<_>, Vec<_>) =
            families.into_iter().partition(|family| family.is_in_properties(object.kind));
        for group in [&properties[..]].into_iter().chain(others.chunks(1)).filter(|it| !it.is_empty()) {
            let Ok(read) = inventory.read_live(object, group).await else { return };
            self.keep(&read);
            // Each state reports that for itself.
            if read
                .iter()
                .any(|(_, reading)| matches!(reading, Err(ReadError::Call(it)) if it.fault().is_none()))
            {
                return;
            }
        }
    }

    fn keep(&self, read: &Snapshot) {
        let may_pass = |reading: &Reading| matches!(reading, Err(ReadError::Call(_)));
        let mut known = self.known.lock();
        for (family, reading) in read.iter().filter(|(_, reading)| !may_pass(reading)) {
            known.0.set(family.clone(), reading.clone());
        }
    }
}
