//! `include`, `exclude` and `vm_targets`: objects chosen by name, cluster, folder or tag.

use serde_json::Value;

use crate::input::{self, Fields, Result};
use crate::salt::matcher::Glob;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub name: Vec<Glob>,
    pub cluster: Vec<Glob>,
    pub folder: Vec<Glob>,
    pub tag: Vec<Glob>,
    /// Each (criterion, pattern) as it was typed.
    given: Vec<(&'static str, String)>,
}

const CRITERIA: [&str; 4] = ["name", "cluster", "folder", "tag"];

impl Filter {
    /// A map of criteria, or just names. Patterns are kept in lower case.
    pub(super) fn parse(value: &Value) -> Result<Self> {
        if !value.is_object() {
            return Ok(Self::of(input::list(value)?.into_iter().map(|pattern| ("name", pattern)).collect()));
        }
        let fields = Fields::of(value, &CRITERIA, "a way to choose objects")?;
        let mut given = Vec::new();
        for criterion in CRITERIA {
            let patterns = fields.get(criterion, input::list)?.unwrap_or_default();
            given.extend(patterns.into_iter().map(|pattern| (criterion, pattern)));
        }
        Ok(Self::of(given))
    }

    fn of(given: Vec<(&'static str, String)>) -> Self {
        let [name, cluster, folder, tag] = CRITERIA.map(|wanted| {
            let own = given.iter().filter(|(criterion, _)| *criterion == wanted);
            own.map(|(_, pattern)| Glob::new(&pattern.to_lowercase())).collect()
        });
        Self { name, cluster, folder, tag, given }
    }

    /// Each pattern as a filter of its own, with its text.
    pub fn criteria(&self) -> Vec<(String, Self)> {
        self.given.iter().map(|one| (format!("{}: {}", one.0, one.1), Self::of(vec![one.clone()]))).collect()
    }
}

pub fn globs(value: &Value) -> Result<Vec<Glob>> {
    Ok(input::list(value)?.iter().map(|pattern| Glob::new(&pattern.to_lowercase())).collect())
}
