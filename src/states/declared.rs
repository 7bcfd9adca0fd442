//! A low chunk read as one of our states.

use serde_json::Value;

use super::catalogue::{self, Definition};
use super::review::{ATTESTED_NAME, Conditions};
use super::run::Chunk;
use super::scope::{self, Miss, Reach, Scope};
use super::{Failure, Seen, State, Want};
use crate::input::{self, Fields};
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::settings::secret::{MASK, shown};
use crate::settings::{Family, Risk};

pub struct Declared {
    pub definition: &'static Definition,
    pub state: Box<dyn State>,
    pub scope: Scope,
    /// The state's `mend` argument.
    pub mend: Option<bool>,
    pub force: bool,
    /// It has `applies_if`.
    pub is_conditional: bool,
    /// For a state with `applies_if` that is aimed at every object of a kind: why it does not apply if there is none.
    pub without_members: Option<(Kind, String)>,
    /// The property that it audits, if it reads nothing else.
    property: Option<Family>,
}

pub enum Refusal {
    /// Objects have no such state.
    NotAvailable,
    Invalid(Failure),
}

impl Declared {
    pub(super) fn new(chunk: &Chunk) -> Result<Self, Refusal> {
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
        let known = [definition.arguments, definition.inherited, scope::ARGUMENTS, &["applies_if"]].concat();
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
        let (state, scope) = ((definition.parse)(&name, &fields)?, Scope::parse(&fields)?);
        let conditions = fields.get("applies_if", |given| Conditions::parse(given, !scope.is_empty()))?;
        check_labels(chunk)?;
        let reason = conditions.as_ref().map(|conditions| conditions.first_reason().to_owned());
        let property = <[Family; 1]>::try_from(state.reads()).ok().map(|[only]| only);
        Ok(Self {
            definition,
            is_conditional: conditions.is_some(),
            without_members: kind_of_all(definition, &fields).zip(reason),
            property: property.filter(|family| family.resource().is_none()),
            state: match conditions {
                Some(conditions) => conditions.around(state),
                None => state,
            },
            scope,
            mend,
            force: fields.get("force", input::flag)?.unwrap_or(false),
        })
    }

    pub fn reach(&self, inventory: &Inventory, target: &Object) -> Result<Reach, Miss> {
        let has_none = |(kind, _): &(Kind, String)| {
            let is_watched = inventory.config.kinds.contains(kind) || kind.is_always_in_reach();
            is_watched && target.kind.contains(*kind) && inventory.below(target, *kind).is_empty()
        };
        match self.scope.resolve(inventory, target, self.definition.kind) {
            Err(Miss::Refused(_)) if self.without_members.as_ref().is_some_and(has_none) => {
                Ok(Reach::Members(Vec::new()))
            }
            reach => reach,
        }
    }

    /// The values by which the state holds, shaped as those of a drift are: a bare value, or a map by field.
    pub fn found(&self, seen: &Seen) -> Option<Value> {
        if let Some(property) = &self.property {
            return Some(shown(property.name(), seen.table(property).ok()?.json("")));
        }
        let value = |Want { family, key, .. }: &Want| {
            let held = seen.table(family).ok()?.json(key);
            Some(if family.is_write_only(key) && !held.is_null() { MASK.into() } else { shown(key, held) })
        };
        match self.state.wants(seen).ok()?.as_slice() {
            [] => None,
            [only] if only.alone => value(only),
            all => all.iter().map(|want| Some((want.field.clone(), value(want)?))).collect(),
        }
    }

    /// Whether a change of this risk may be made with nobody asking for it.
    pub fn may_mend(&self, risk: Risk) -> bool {
        self.mend.unwrap_or(risk == Risk::Safe || self.definition.is_mended_at_any_risk())
    }
}

fn check_labels(chunk: &Chunk) -> super::Result<()> {
    for key in ["title", "review"].into_iter().filter(|key| !chunk.get(key).is_null()) {
        input::text(chunk.get(key)).map_err(|error| format!("{key}: {error}; put it in quotes"))?;
    }
    if chunk.function() == ATTESTED_NAME && input::list(chunk.get("control")).is_ok_and(|all| all.len() > 1) {
        return Err(format!("{ATTESTED_NAME} takes one control; write a state for each").into());
    }
    Ok(())
}

/// The kind of the members, if the scope is `'*'` at each level that it names.
fn kind_of_all(definition: &Definition, fields: &Fields) -> Option<Kind> {
    let names = |kind: Kind| kind.scope_arguments().iter().filter_map(|argument| fields.raw(argument));
    let lowest = Kind::ALL.into_iter().rfind(|kind| names(*kind).next().is_some())?;
    let is_all = Kind::ALL.into_iter().flat_map(names).all(|given| input::items(given) == ["*"]);
    is_all.then_some(definition.kind.unwrap_or(lowest))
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
