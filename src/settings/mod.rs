//! An object's settings as flat tables, one for each family, and how each is read from vSphere.

pub mod compare;
mod family;
pub mod live;
mod property;
pub mod read;
pub mod secret;
mod table;
mod watched;

pub use family::Family;
pub use property::Path;
pub use table::{Setting, Table};
pub use watched::Watched;

/// A family's table, or why it cannot be read.
pub type Reading = Result<Table, std::sync::Arc<str>>;

/// The families of one object that have been read.
#[derive(Clone, Debug, Default)]
pub struct Snapshot(Vec<(Family, Reading)>);

impl Snapshot {
    pub fn get(&self, family: &Family) -> Option<&Reading> {
        self.0.iter().find(|(known, _)| known == family).map(|(_, reading)| reading)
    }

    pub fn set(&mut self, family: Family, reading: Reading) {
        match self.0.iter_mut().find(|(known, _)| *known == family) {
            Some(slot) => slot.1 = reading,
            None => self.0.push((family, reading)),
        }
    }

    pub fn table(&self, family: &Family) -> Result<&Table, String> {
        match self.get(family) {
            Some(Ok(table)) => Ok(table),
            Some(Err(reason)) => Err(format!("cannot read {family}: {reason}")),
            None => Err(format!("{family} has not been read yet")),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Family, Reading)> {
        self.0.iter()
    }
}

impl FromIterator<(Family, Reading)> for Snapshot {
    fn from_iter<I: IntoIterator<Item = (Family, Reading)>>(readings: I) -> Self {
        Self(readings.into_iter().collect())
    }
}
