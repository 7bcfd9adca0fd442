//! A low chunk read as one of our states.

use super::catalogue::{self, Definition};
use super::run::Chunk;
use super::scope::{self, Miss, Reach, Scope};
use super::{Failure, State};
use crate::input::{self, Fields};
use crate::inventory::{Inventory, Object};
use crate::settings::Risk;

pub struct Declared {
    pub definition: &'static Definition,
    pub state: Box<dyn State>,
    pub scope: Scope,
    /// The state's `mend` argument.
    pub mend: Option<bool>,
    pub force: bool,
}

pub enum Refusal {
    /// Objects have no such state.
    NotAvailable,
    Invalid(Failure),
}

impl Declared {
    pub fn new(chunk: &Chunk) -> Result<Self, Refusal> {
        let definition = catalogue::find(chunk.function()).ok_or_else(|| not_found(chunk.function()))?;
        Self::parse(definition, chunk).map_err(Refusal::Invalid)
    }

    fn parse(definition: &'static Definition, chunk: &Chunk) -> super::Result<Self> {
        // The compiler marks a chunk into which it saw Jinja print a missing value.
        if let Some(argument) = chunk.get("__missing__").as_str() {
            let advice = "check the pillar key or grain that the SLS reads there, or give it a default";
            return Err(format!(
                "'{argument}' was rendered from a value that is missing, such as 'None'; {advice}"
            )
            .into());
        }
        let known = [definition.arguments, definition.inherited, scope::ARGUMENTS].concat();
        let fields = Fields::new(&chunk.args(), &known, &format!("an argument of {}", chunk.function()))?;
        // Other tools' arguments are often written out with no value.
        let may_be_empty = |name: &str| {
            (definition.inherited.contains(&name) && name != "host") || scope::UNUSED.contains(&name)
        };
        for name in known.iter().filter(|name| !may_be_empty(name)) {
            fields.given(name).map_or(Ok(()), |value| input::refuse_missing(name, value))?;
        }
        // Salt puts the ID in place of a name that is no string, so the compiler passes on what was written.
        let name = chunk.get("__given_name__").get(0).unwrap_or(chunk.get("name"));
        let mend = chunk.low().get("mend");
        input::refuse_missing("name", name)?;
        let mend = mend.map(input::flag).transpose().map_err(|error| format!("mend: {error}"))?;
        let name =
            catalogue::Name { text: chunk.name(), value: name, is_explicit: chunk.name() != chunk.id() };
        Ok(Self {
            definition,
            state: (definition.parse)(&name, &fields)?,
            scope: Scope::parse(&fields)?,
            mend,
            force: fields.get("force", input::flag)?.unwrap_or(false),
        })
    }

    pub fn reach(&self, inventory: &Inventory, target: &Object) -> Result<Reach, Miss> {
        self.scope.resolve(inventory, target, self.definition.kind)
    }

    /// Whether a change of this risk may be made with nobody asking for it.
    pub fn may_mend(&self, risk: Risk) -> bool {
        self.mend.unwrap_or(risk == Risk::Safe || self.definition.is_mended_at_any_risk())
    }
}

/// A name that is a letter or two from one of ours is a mistake, which must not pass as a state that is for minions.
fn not_found(function: &str) -> Refusal {
    let names = catalogue::STATES.iter().flat_map(|definition| definition.names);
    let distances = names.map(|name| (strsim::damerau_levenshtein(&function.to_lowercase(), name), name));
    match distances.min().filter(|(distance, _)| *distance <= 2) {
        Some((_, name)) => {
            Refusal::Invalid(format!("'{function}' is not available; did you mean '{name}'?").into())
        }
        None => Refusal::NotAvailable,
    }
}
