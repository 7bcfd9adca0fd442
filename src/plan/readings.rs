//! The settings that both rehearsals of an object see.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::inventory::Object;
use crate::settings::{Family, Snapshot};

/// Taken once, so that a change made between the two rehearsals does not pass for the edit's.
#[derive(Default)]
pub(super) struct Readings(Mutex<HashMap<i64, Snapshot>>);

impl Readings {
    /// From the watched copy. A family that is not watched is read from vSphere, for this plan alone.
    pub async fn of(&self, object: &Object, families: &[Family]) -> Result<Snapshot, String> {
        object.reach()?;
        if !object.vcenter.is_current() {
            return Err(format!("vCenter {} is still being read", object.vcenter.name));
        }
        let mut settings = self.0.lock().entry(object.serial).or_insert_with(|| object.snapshot()).clone();
        let unwatched: Vec<_> =
            families.iter().filter(|family| settings.get(family).is_none()).cloned().collect();
        if !unwatched.is_empty() {
            for (family, reading) in object.handle()?.read(&unwatched).await.iter() {
                settings.set(family.clone(), reading.clone());
            }
            self.0.lock().insert(object.serial, settings.clone());
        }
        Ok(settings)
    }
}
