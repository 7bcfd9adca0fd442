//! The watched copy of one object's settings.
//!
//! It has two sources. vCenter's updates come in order, but can miss a change made on the host
//! itself. A live read is the truth at one moment, but can overtake updates still on their way. So
//! once a live read disagrees with vCenter, that family follows live reads alone until the two agree.

use std::time::Instant;

use super::{Family, Reading, Snapshot};

struct Slot {
    family: Family,
    current: Reading,
    /// What vCenter last pushed, if anything.
    pushed: Option<Reading>,
    /// A live read that began before this is out of date.
    as_of: Instant,
}

#[derive(Default)]
pub struct Watched(Vec<Slot>, Vec<Family>);

impl Watched {
    /// The families that are read on demand, and are wanted here.
    pub fn demanded(&self) -> &[Family] {
        &self.1
    }

    pub fn demand(&mut self, family: &Family) {
        if family.is_on_demand() && !self.1.contains(family) {
            self.1.push(family.clone());
        }
    }

    /// Forgets the demanded families that are no longer wanted, and says whether there were any.
    pub fn keep_demanded(&mut self, is_wanted: impl Fn(&Family) -> bool) -> bool {
        let before = self.1.len();
        self.1.retain(&is_wanted);
        self.0.retain(|slot| !slot.family.is_on_demand() || is_wanted(&slot.family));
        self.1.len() < before
    }

    /// The family's reading, and when that began.
    pub fn current(&self, family: &Family) -> Option<(&Reading, Instant)> {
        self.0.iter().find(|slot| slot.family == *family).map(|slot| (&slot.current, slot.as_of))
    }

    pub fn pushed(&self, family: &Family) -> Option<Reading> {
        self.0.iter().find(|slot| slot.family == *family)?.pushed.clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.0.iter().map(|slot| (slot.family.clone(), slot.current.clone())).collect()
    }

    pub fn has(&self, family: &Family) -> bool {
        self.0.iter().any(|slot| slot.family == *family)
    }

    /// Whether only a live read can tell this family's value.
    pub fn follows_live(&self, family: &Family) -> bool {
        let slot = self.0.iter().find(|slot| slot.family == *family);
        family.is_polled() || slot.is_some_and(|slot| slot.pushed.as_ref() != Some(&slot.current))
    }

    pub fn is_readable(&self, family: &Family) -> bool {
        self.0.iter().any(|slot| slot.family == *family && slot.current.is_ok())
    }

    /// When the family was last read, if only a live read can tell its value.
    pub fn read_live_at(&self, family: &Family) -> Option<Instant> {
        self.0.iter().find(|slot| slot.family == *family && self.follows_live(family)).map(|slot| slot.as_of)
    }

    /// Takes an update from vCenter. `Err` asks for a live read in its place; `Ok` says whether the copy changed.
    pub fn push(&mut self, family: &Family, reading: &Reading) -> Result<bool, NeedsLiveRead> {
        let Some(slot) = self.slot(family, reading, Instant::now()) else {
            self.0.last_mut().expect("the slot was just added").pushed = Some(reading.clone());
            return Ok(true);
        };
        let disagreed = match slot.pushed.replace(reading.clone()) {
            Some(before) if before == *reading => return Ok(false),
            Some(before) => before != slot.current && before.is_ok(),
            None => false,
        };
        if disagreed && reading.is_ok() && *reading != slot.current {
            return Err(NeedsLiveRead);
        }
        Ok(slot.install(reading, Instant::now()))
    }

    /// Takes a live read that began at `began`, and says whether the copy changed.
    pub fn offer(&mut self, family: &Family, reading: &Reading, began: Instant) -> bool {
        // Nothing would read it again, so it would go stale.
        if family.is_on_demand() && !self.1.contains(family) {
            return false;
        }
        match self.slot(family, reading, began) {
            None => true,
            Some(slot) if began < slot.as_of => false,
            Some(slot) => slot.install(reading, began),
        }
    }

    /// After a time in which these families could have changed unseen.
    pub fn forget(&mut self, which: impl Fn(&Family) -> bool) {
        self.0.retain(|slot| !which(&slot.family));
    }

    /// The family's slot; or `None`, having added one.
    fn slot(&mut self, family: &Family, reading: &Reading, as_of: Instant) -> Option<&mut Slot> {
        let index = self.0.iter().position(|slot| slot.family == *family);
        if index.is_none() {
            self.0.reserve_exact(1);
            self.0.push(Slot { family: family.clone(), current: reading.clone(), pushed: None, as_of });
        }
        index.map(|index| &mut self.0[index])
    }
}

#[derive(Debug, PartialEq)]
pub struct NeedsLiveRead;

impl Slot {
    fn install(&mut self, reading: &Reading, as_of: Instant) -> bool {
        self.as_of = as_of;
        // An equal table is not taken, so that it stays one with vCenter's and the journal's.
        let changed = self.current != *reading;
        if changed {
            self.current = reading.clone();
        }
        changed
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
