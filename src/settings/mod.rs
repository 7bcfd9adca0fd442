//! An object's settings as flat tables, and the terms in which a resource describes how they are read and written.

mod change;
pub mod compare;
pub mod entries;
mod family;
mod field;
mod held;
pub mod linked;
pub mod live;
mod probe;
mod property;
pub mod resource;
pub mod sealed;
pub mod secret;
pub mod sls;
mod table;
mod watched;

pub use change::{Action, Call, Change, Edit, Refusal, Risk, Via};
pub use family::Family;
pub use field::{Field, Item, Type};
pub use held::Held;
pub use probe::Probe;
pub use property::{Path, Route};
pub use resource::{ReadError, Resource};
pub use table::{Setting, Table};
pub use watched::Watched;

/// What a file of `crate::resources` is written with.
pub mod prelude {
    pub use serde_json::{Value, json};

    pub use super::entries::{self, Entries};
    pub use super::live::Handle;
    pub use super::resource::*;
    pub use super::sls::{Original, Sls};
    pub use super::{Action, Call, Change, Edit, Field, Item, Refusal, Risk, Setting, Table, Type};
    pub use crate::input;
    pub use crate::kind::Kind;
    pub use crate::vsphere::esxcli::{ReadCommand, cell};
    pub use crate::vsphere::{Element, ReadMethod, decode_name, encode_name};
}

/// A family's table, or why it cannot be read.
pub type Reading = Result<Table, ReadError>;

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

    pub fn forget(&mut self, family: &Family) {
        self.0.retain(|(known, _)| known != family);
    }

    pub fn table(&self, family: &Family) -> Result<&Table, String> {
        match self.get(family) {
            Some(Ok(table)) => Ok(table),
            Some(Err(reason)) => Err(format!("cannot read {family}: {reason}")),
            None => Err(format!("{family} has not been read yet")),
        }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Family, Reading)> {
        self.0.iter()
    }
}

impl FromIterator<(Family, Reading)> for Snapshot {
    fn from_iter<I: IntoIterator<Item = (Family, Reading)>>(readings: I) -> Self {
        Self(readings.into_iter().collect())
    }
}
