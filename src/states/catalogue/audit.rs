//! The shape that audits share: they read some families, and either pass or say what they found.

use serde_json::Value;

use crate::settings::{Family, Risk, Setting};
use crate::states::{Difference, Finding, Fix, Result, Rule, Seen, State, Want};

pub(super) struct Audit<F> {
    /// The first is the one that a failure is about.
    pub reads: Vec<Family>,
    pub ages: bool,
    pub judge: F,
}

impl<F: Fn(&Seen) -> Result<Verdict> + Send + Sync + 'static> Audit<F> {
    pub fn state(self) -> Result<Box<dyn State>> {
        Ok(Box::new(self))
    }
}

pub(super) enum Verdict {
    /// The values are as they may be shown.
    Judged {
        passes: bool,
        field: String,
        found: Value,
        expected: Value,
        summary: Option<String>,
    },
    NotApplicable(String),
    /// It is for another kind of object.
    Skipped(String),
}

impl Verdict {
    /// Holds `picked` to the rule. With `if_none`, picking nothing is no failure.
    pub fn of(field: &str, picked: Vec<Value>, rule: &Rule, if_none: &Option<String>) -> Result<Self> {
        if let Some(reason) = if_none.as_ref().filter(|_| picked.is_empty()) {
            return Ok(Verdict::NotApplicable(reason.clone()));
        }
        let passes = rule.passes_each(&picked).map_err(|error| format!("{field}: {error}"))?;
        let found =
            if picked.len() > 1 { picked.into() } else { picked.into_iter().next().unwrap_or_default() };
        Ok(Verdict::Judged {
            passes,
            field: field.into(),
            found,
            expected: rule.accept.clone().unwrap_or_default(),
            summary: None,
        })
    }
}

impl<F: Fn(&Seen) -> Result<Verdict> + Send + Sync> State for Audit<F> {
    fn reads(&self) -> Vec<Family> {
        self.reads.clone()
    }

    fn wants(&self, _: &Seen) -> Result<Vec<Want>> {
        Ok(Vec::new())
    }

    fn ages(&self) -> bool {
        self.ages
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        Ok(match (self.judge)(seen)? {
            Verdict::NotApplicable(reason) => Finding::inapplicable(reason),
            Verdict::Skipped(reason) => Finding { skipped: Some(reason), ..Finding::default() },
            Verdict::Judged { passes: true, found, .. } => {
                Finding { found: Some(found), ..Finding::default() }
            }
            Verdict::Judged { field, found, expected, summary, .. } => {
                let difference = Difference {
                    want: Want::new(self.reads[0].clone(), "", Rule::default()).called(field).alone(),
                    actual: Some(Setting::Other(found.into())),
                    fix: Fix::Audit(expected),
                    risk: Risk::Safe,
                };
                Finding { differences: vec![difference], summary, ..Finding::default() }
            }
        })
    }
}
