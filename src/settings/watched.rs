//! The watched copy of one object's settings.
//!
//! It has two sources. vCenter's updates come in order, but can miss a change made on the host
//! itself. A live read is the truth at one moment, but can overtake updates still on their way. So
//! once a live read disagrees with vCenter, that family follows live reads alone until the two agree.

use std::time::Instant;

use super::{Family, Reading, Setting, Snapshot};

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub family: Family,
    pub key: String,
    pub old: Option<Setting>,
    pub new: Option<Setting>,
}

struct Slot {
    family: Family,
    current: Reading,
    /// What vCenter last pushed, if anything.
    pushed: Option<Reading>,
    /// A live read that began before this is out of date.
    as_of: Instant,
}

#[derive(Default)]
pub struct Watched(Vec<Slot>);

impl Watched {
    pub fn snapshot(&self) -> Snapshot {
        self.0.iter().map(|slot| (slot.family.clone(), slot.current.clone())).collect()
    }

    /// Whether only a live read can tell this family's value.
    pub fn follows_live(&self, family: &Family) -> bool {
        let slot = self.0.iter().find(|slot| slot.family == *family);
        family.is_polled() || slot.is_some_and(|slot| slot.pushed.as_ref() != Some(&slot.current))
    }

    /// Takes an update from vCenter. `Err` asks for a live read in its place; `Ok(None)` means that nothing changed.
    pub fn push(&mut self, family: &Family, reading: &Reading) -> Result<Option<Vec<Change>>, NeedsLiveRead> {
        let Some(slot) = self.slot(family, reading, Instant::now()) else {
            self.0.last_mut().expect("the slot was just added").pushed = Some(reading.clone());
            return Ok(Some(Vec::new()));
        };
        let disagreed = match slot.pushed.replace(reading.clone()) {
            Some(before) if before == *reading => return Ok(None),
            Some(before) => before != slot.current && before.is_ok(),
            None => false,
        };
        if disagreed && reading.is_ok() && *reading != slot.current {
            return Err(NeedsLiveRead);
        }
        Ok(slot.install(reading, Instant::now()))
    }

    /// Takes a live read that began at `began`.
    pub fn offer(&mut self, family: &Family, reading: &Reading, began: Instant) -> Option<Vec<Change>> {
        match self.slot(family, reading, began) {
            None => Some(Vec::new()),
            Some(slot) if began < slot.as_of => None,
            Some(slot) => slot.install(reading, began),
        }
    }

    /// Forgets what only live reads know, after a time in which it could have changed unseen.
    pub fn forget_unpushed(&mut self) {
        self.0.retain(|slot| !slot.family.is_polled() && !matches!(slot.family, Family::Property(_)));
    }

    /// The family's slot; or `None`, having added one.
    fn slot(&mut self, family: &Family, reading: &Reading, as_of: Instant) -> Option<&mut Slot> {
        let index = self.0.iter().position(|slot| slot.family == *family);
        if index.is_none() {
            self.0.push(Slot { family: family.clone(), current: reading.clone(), pushed: None, as_of });
        }
        index.map(|index| &mut self.0[index])
    }
}

#[derive(Debug, PartialEq)]
pub struct NeedsLiveRead;

impl Slot {
    fn install(&mut self, reading: &Reading, as_of: Instant) -> Option<Vec<Change>> {
        self.as_of = as_of;
        if self.current == *reading {
            return None;
        }
        let before = std::mem::replace(&mut self.current, reading.clone());
        let (Ok(before), Ok(after)) = (&before, reading) else { return Some(Vec::new()) };
        let change = |(key, old, new): (&str, Option<&Setting>, Option<&Setting>)| Change {
            family: self.family.clone(),
            key: key.into(),
            old: old.cloned(),
            new: new.cloned(),
        };
        Some(before.diff(after).into_iter().map(change).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::read::one;

    const OPTIONS: &Family = &Family::Options;

    fn value(number: i64) -> Reading {
        Ok(one("k", Setting::Long(number)))
    }

    #[test]
    fn a_live_read_that_an_update_overtook_is_dropped() {
        let mut watched = Watched::default();
        let began = Instant::now() - std::time::Duration::from_millis(1);
        watched.push(OPTIONS, &value(2)).unwrap();
        assert_eq!(watched.offer(OPTIONS, &value(1), began), None);
        assert_eq!(watched.snapshot().get(OPTIONS), Some(&value(2)));
    }

    #[test]
    fn a_stale_update_does_not_undo_what_a_live_read_found() {
        let mut watched = Watched::default();
        watched.push(OPTIONS, &value(1)).unwrap();
        assert_eq!(watched.offer(OPTIONS, &value(3), Instant::now()).unwrap()[0].new, Some(Setting::Long(3)));
        assert_eq!(watched.push(OPTIONS, &value(1)), Ok(None));
        assert_eq!(watched.push(OPTIONS, &value(2)), Err(NeedsLiveRead));
        assert_eq!(watched.push(OPTIONS, &value(3)), Ok(None));
        assert!(!watched.follows_live(OPTIONS));
        assert_eq!(watched.push(OPTIONS, &value(4)).unwrap().unwrap()[0].old, Some(Setting::Long(3)));
    }
}
