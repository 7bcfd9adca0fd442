//! A low chunk read as one of our states.

use super::catalogue::{self, Definition};
use super::run::Chunk;
use super::scope::{self, Miss, Reach, Scope};
use super::{Failure, State};
use crate::input::Fields;
use crate::inventory::{Inventory, Object};

pub struct Declared {
    pub definition: &'static Definition,
    pub state: Box<dyn State>,
    pub scope: Scope,
}

pub enum Refusal {
    /// Objects have no such state.
    NotAvailable,
    Invalid(Failure),
}

impl Declared {
    pub fn new(chunk: &Chunk) -> Result<Self, Refusal> {
        let definition = catalogue::find(chunk.function()).ok_or(Refusal::NotAvailable)?;
        let parse = || {
            let known = [definition.arguments, definition.inherited, scope::ARGUMENTS].concat();
            let fields = Fields::new(&chunk.args(), &known, &format!("an argument of {}", chunk.function()))?;
            Ok(Self {
                definition,
                state: (definition.parse)(chunk.name(), &fields)?,
                scope: Scope::parse(&fields)?,
            })
        };
        parse().map_err(Refusal::Invalid)
    }

    pub fn reach(&self, inventory: &Inventory, target: &Object) -> Result<Reach, Miss> {
        self.scope.resolve(inventory, target, self.definition.kind)
    }
}
