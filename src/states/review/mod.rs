//! What an audit needs beside settings: states that do not apply, controls that only a person can judge,
//! and the STIG's own ids.

mod attestation;
mod condition;
pub mod stig;
#[cfg(test)]
mod tests;

pub use attestation::{Attestation, Attestations, Attested, Standing, Subject, own_entries};
pub use condition::Conditions;
use serde_json::Value;

use super::catalogue::Definition;
use super::run::{Chunk, Outcome};
use super::{Finding, Result, Seen, State, Want};
use crate::input;
use crate::settings::Family;

pub const STATES: &[Definition] = &[NOT_APPLICABLE, ATTESTED];

pub const ATTESTED_NAME: &str = "vsphere.attested";

/// All that `vsphere.attested` finds on an object. The rest is in the pillar of the state's target, which
/// drift and the run each have at hand.
pub const NEEDS_A_PERSON: &str = "only a person can judge this";

const NOT_APPLICABLE: Definition = Definition {
    names: &["vsphere.not_applicable"],
    kind: None,
    arguments: &["reason"],
    inherited: &[],
    doc: "The state's `control` does not apply to this object, for the `reason` given. It reads and changes nothing.",
    parse: &|_, fields| Ok(Box::new(Statement { not_applicable: Some(fields.need("reason", words)?) })),
};

const ATTESTED: Definition = Definition {
    names: &[ATTESTED_NAME],
    kind: None,
    arguments: &[],
    inherited: &[],
    doc: "Only a person can judge the state's `control`. It is not reviewed, unless pillar has an attestation that \
          has not expired under `halosphere:attestations:<control>`, with `result`, `who`, `when`, `evidence` and `expires`.",
    parse: &|_, _| Ok(Box::new(Statement { not_applicable: None })),
};

struct Statement {
    not_applicable: Option<String>,
}

impl State for Statement {
    fn reads(&self) -> Vec<Family> {
        Vec::new()
    }

    fn wants(&self, _: &Seen) -> Result<Vec<Want>> {
        Ok(Vec::new())
    }

    fn compare(&self, _: &Seen) -> Result<Finding> {
        Ok(match &self.not_applicable {
            Some(reason) => Finding::inapplicable(reason),
            None => Finding { skipped: Some(NEEDS_A_PERSON.into()), ..Finding::default() },
        })
    }
}

/// Text that says something.
fn words(value: &Value) -> input::Result<String> {
    let text = input::text(value)?.trim().to_owned();
    if text.is_empty() { Err(crate::invalid!("it is empty; fill it in")) } else { Ok(text) }
}

/// In a run, puts what pillar attests in place of the outcome of a state that needs a person.
pub fn attest(chunk: &Chunk, pillar: &Value, outcome: Outcome) -> Outcome {
    let applies = outcome.result == Some(true) && outcome.comment.contains(NEEDS_A_PERSON);
    if chunk.function() != ATTESTED_NAME || !applies {
        return outcome;
    }
    let subject = Subject { name: chunk.name(), control: Some(chunk.get("control")) };
    match Attestations::read(pillar).standing(subject, crate::store::now()) {
        Standing::Mistaken(error) => Outcome::failed(error),
        Standing::NotReviewed { reason, .. } => Outcome::passed(reason),
        Standing::Attested(it) if it.result == Attested::Fail => Outcome::failed(it.to_string()),
        Standing::Attested(it) => Outcome::passed(it.to_string()),
    }
}
