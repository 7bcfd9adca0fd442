//! Audits any property that vSphere has.

use std::sync::Arc;

use super::Definition;
use crate::input;
use crate::settings::{Family, Path, Risk};
use crate::states::{Difference, Finding, Fix, Result, Rule, Seen, State, Want};

pub const PROPERTY_MATCHES: Definition = Definition {
    names: &["vsphere.property_matches"],
    kind: None,
    arguments: &["accept"],
    inherited: &[],
    doc: "The property at the path `name` passes `accept`; in a list, every item does. Brackets step into a list: \
          `[*]`, `[VirtualCdrom]` by type, or `[enabled=true]` by field. It may lead through references, and is checked \
          against vSphere's schema. Audit only.",
    parse: &|name, fields| {
        let name = name.text;
        let rule = Rule::new(None, Some(fields.need("accept", Ok)?))?;
        let family = Family::Property(Arc::new(Path::parse(name)?));
        Ok(Box::new(Matches(Want::new(family, "", rule).called(name).alone())))
    },
};

struct Matches(Want);

impl State for Matches {
    fn reads(&self) -> Vec<Family> {
        vec![self.0.family.clone()]
    }

    fn ages(&self) -> bool {
        self.0.rule.ages()
    }

    fn wants(&self, _: &Seen) -> Result<Vec<Want>> {
        Ok(Vec::new())
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let Want { family, rule, field, .. } = &self.0;
        let table = seen.table(family)?;
        let value = table.json("");
        let passes = rule.passes_each(input::items(&value));
        let mut finding = Finding::default();
        if !passes.map_err(|error| format!("{field}: {error}"))? {
            let fix = Fix::Audit(rule.accept.clone().unwrap_or_default());
            finding.differences.push(Difference {
                want: self.0.clone(),
                actual: table.get("").cloned(),
                fix,
                risk: Risk::Safe,
            });
        }
        Ok(finding)
    }
}
