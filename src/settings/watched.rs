//! The watched copy of one object's settings.
//!
//! It has two sources. vCenter's updates come in order, but can miss a change made on the host
//! itself. A live read is the truth at one moment, but can overtake updates still on their way. So
//! once a live read disagrees with vCenter, that family follows live reads alone until the two agree.

use std::sync::Arc;
use std::time::Instant;

use super::{Family, Held, Reading, Snapshot};

struct Slot {
    current: Arc<Held>,
    /// What vCenter last pushed, if anything.
    pushed: Option<Arc<Held>>,
    /// A live read that began before this is out of date.
    as_of: Instant,
}

#[derive(Default)]
pub struct Watched {
    slots: Vec<Slot>,
    demanded: Vec<Family>,
}

impl Watched {
    /// The families that are read on demand, and are wanted here.
    pub fn demanded(&self) -> &[Family] {
        &self.demanded
    }

    pub fn demand(&mut self, family: &Family) {
        if family.is_on_demand() && !self.demanded.contains(family) {
            self.demanded.reserve_exact(1);
            self.demanded.push(family.clone());
        }
    }

    /// Forgets the demanded families that are no longer wanted, and says whether there were any.
    pub fn keep_demanded(&mut self, is_wanted: impl Fn(&Family) -> bool) -> bool {
        let before = self.demanded.len();
        self.demanded.retain(&is_wanted);
        self.forget(|family| family.is_on_demand() && !is_wanted(family));
        self.demanded.len() < before
    }

    /// The family's reading, and when that began.
    pub fn current(&self, family: &Family) -> Option<(&Reading, Instant)> {
        self.find(family).map(|slot| (&slot.current.reading, slot.as_of))
    }

    pub fn pushed(&self, family: &Family) -> Option<Reading> {
        Some(self.find(family)?.pushed.as_ref()?.reading.clone())
    }

    pub fn snapshot(&self) -> Snapshot {
        self.slots.iter().map(|slot| (slot.current.family.clone(), slot.current.reading.clone())).collect()
    }

    pub fn has(&self, family: &Family) -> bool {
        self.find(family).is_some()
    }

    /// Whether only a live read can tell this family's value.
    pub fn follows_live(&self, family: &Family) -> bool {
        family.is_polled()
            || self.find(family).is_some_and(|slot| slot.pushed.as_ref() != Some(&slot.current))
    }

    pub fn is_readable(&self, family: &Family) -> bool {
        self.find(family).is_some_and(|slot| slot.current.reading.is_ok())
    }

    /// When the family was last read, if only a live read can tell its value.
    pub fn read_live_at(&self, family: &Family) -> Option<Instant> {
        self.find(family).filter(|_| self.follows_live(family)).map(|slot| slot.as_of)
    }

    /// Takes an update from vCenter. `Err` asks for a live read in its place; `Ok` says whether the copy changed.
    pub fn push(&mut self, family: &Family, reading: &Reading) -> Result<bool, NeedsLiveRead> {
        let Some(slot) = self.find_mut(family) else {
            let current = Held::new(family, reading);
            self.add(Slot { pushed: Some(current.clone()), current, as_of: Instant::now() });
            return Ok(true);
        };
        if slot.pushed.as_ref().is_some_and(|before| before.reading == *reading) {
            return Ok(false);
        }
        let held = Held::new(family, reading);
        let before = slot.pushed.replace(held.clone());
        let disagreed = before.is_some_and(|before| before != slot.current && before.reading.is_ok());
        if disagreed && reading.is_ok() && held != slot.current {
            return Err(NeedsLiveRead);
        }
        Ok(slot.install(held, Instant::now()))
    }

    /// Takes a live read that began at `began`, and says whether the copy changed.
    pub fn offer(&mut self, family: &Family, reading: &Reading, began: Instant) -> bool {
        // Nothing would read it again, so it would go stale.
        if family.is_on_demand() && !self.demanded.contains(family) {
            return false;
        }
        let current = Held::new(family, reading);
        match self.find_mut(family) {
            Some(slot) => began >= slot.as_of && slot.install(current, began),
            None => {
                self.add(Slot { current, pushed: None, as_of: began });
                true
            }
        }
    }

    /// After a time in which these families could have changed unseen.
    pub fn forget(&mut self, which: impl Fn(&Family) -> bool) {
        self.slots.retain(|slot| !which(&slot.current.family));
    }

    fn find(&self, family: &Family) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.current.family == *family)
    }

    fn find_mut(&mut self, family: &Family) -> Option<&mut Slot> {
        self.slots.iter_mut().find(|slot| slot.current.family == *family)
    }

    fn add(&mut self, slot: Slot) {
        // Doubling would waste a third of the room, on each of 40,000 VMs.
        if self.slots.len() == self.slots.capacity() {
            self.slots.reserve_exact(4);
        }
        self.slots.push(slot);
    }
}

#[derive(Debug, PartialEq)]
pub struct NeedsLiveRead;

impl Slot {
    fn install(&mut self, held: Arc<Held>, as_of: Instant) -> bool {
        self.as_of = as_of;
        std::mem::replace(&mut self.current, held) != self.current
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Setting;
    use crate::settings::entries::one;

    static OPTIONS: &Family = &crate::resources::options::OPTIONS.family();

    fn value(number: i64) -> Reading {
        Ok(one("k", Setting::Long(number)))
    }

    #[test]
    fn a_live_read_that_an_update_overtook_is_dropped() {
        let mut watched = Watched::default();
        let began = Instant::now() - std::time::Duration::from_millis(1);
        watched.push(OPTIONS, &value(2)).unwrap();
        assert!(!watched.offer(OPTIONS, &value(1), began));
        assert_eq!(watched.snapshot().get(OPTIONS), Some(&value(2)));
    }

    #[test]
    fn a_stale_update_does_not_undo_what_a_live_read_found() {
        let mut watched = Watched::default();
        watched.push(OPTIONS, &value(1)).unwrap();
        assert!(watched.offer(OPTIONS, &value(3), Instant::now()));
        assert_eq!(watched.push(OPTIONS, &value(1)), Ok(false));
        assert_eq!(watched.push(OPTIONS, &value(2)), Err(NeedsLiveRead));
        assert_eq!(watched.push(OPTIONS, &value(3)), Ok(false));
        assert!(!watched.follows_live(OPTIONS));
        assert_eq!(watched.push(OPTIONS, &value(4)), Ok(true));
    }
}
