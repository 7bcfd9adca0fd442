//! What a verdict rests on, beside a deviation: the values that were found, or a person's word.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::record::{Deviation, Verdict};
use super::transition::Judged;
use crate::shared::Pool;
use crate::states::review::{Attestation, Attestations, Attested, NEEDS_A_PERSON, Standing};

/// Characters of JSON. A state may hold on thousands of members, and each change to one rewrites the whole value.
const LONGEST: usize = 8000;

/// Stored as JSON: add variants, and never rename one.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Found(Value),
    Attested(Attestation),
    /// An attestation that starts at this time, in Unix milliseconds.
    AttestedFrom(i64),
}

impl Basis {
    pub(super) fn found(value: Value) -> Arc<Self> {
        let text = value.to_string();
        let cut = text.char_indices().nth(LONGEST).map(|(end, _)| format!("{}…", &text[..end]));
        Self::Found(cut.map_or(value, Value::from)).shared()
    }

    /// Most objects hold a state by the same values.
    fn shared(self) -> Arc<Self> {
        static POOL: LazyLock<Pool<Basis>> = LazyLock::new(Pool::default);
        POOL.share(self)
    }

    pub(super) fn read_shared<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Arc<Self>>, D::Error> {
        Ok(Option::<Self>::deserialize(from)?.map(Self::shared))
    }

    /// When time alone will change the verdict.
    pub(super) fn until(&self) -> Option<i64> {
        match self {
            Self::Found(_) => None,
            Self::Attested(attestation) => Some(attestation.until),
            Self::AttestedFrom(start) => Some(*start),
        }
    }
}

impl Judged {
    /// Gives a state that needs a person the verdict that pillar attests.
    pub(super) fn attested(self, attestations: &Attestations, now: i64) -> Self {
        if !matches!(&self.verdict, Verdict::NotChecked(reason) if reason == NEEDS_A_PERSON) {
            return self;
        }
        let (verdict, basis) = match attestations.standing(self.declaration.label.subject(), now) {
            Standing::Mistaken(error) => (Verdict::Unknown(error), None),
            Standing::NotReviewed { reason, until } => {
                (Verdict::NotChecked(reason), until.map(Basis::AttestedFrom))
            }
            Standing::Attested(it) => (verdict(it), Some(Basis::Attested(it.clone()))),
        };
        // The engine has not seen it hold, so `holds` stays false: a later failure is no move of the object.
        Self { verdict, basis: basis.map(Basis::shared), members: Vec::new(), ..self }
    }
}

fn verdict(attestation: &Attestation) -> Verdict {
    match attestation.result {
        Attested::Pass => Verdict::Holds,
        Attested::NotApplicable => Verdict::NotApplicable(attestation.evidence.clone()),
        Attested::Fail => Verdict::Drifted(Box::new(Deviation {
            expected: "pass".into(),
            actual: "fail".into(),
            comment: attestation.to_string(),
            changes: Map::new(),
            risky: None,
        })),
    }
}
