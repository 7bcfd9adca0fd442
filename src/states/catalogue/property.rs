//! Audits any property that vSphere has.

use std::sync::Arc;

use serde_json::Value;

use super::Definition;
use crate::input;
use crate::settings::{Family, Path, Risk, Setting};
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

    fn wants(&self, _: &Seen) -> Result<Vec<Want>> {
        Ok(Vec::new())
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let Want { family, rule, field, .. } = &self.0;
        let table = seen.table(family)?;
        let value = table.json("");
        // Replies do not say which leaves are numbers, so each is compared as text.
        let as_text = |item: &Value| {
            (!item.is_null()).then(|| Setting::Text(input::text(item).unwrap_or_else(|_| item.to_string())))
        };
        let mut items: Vec<_> = input::items(&value).iter().map(as_text).collect();
        if items.is_empty() {
            items.push(None);
        }
        let passes =
            items.iter().try_fold(true, |all, item| rule.passes(item.as_ref()).map(|passes| all && passes));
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
