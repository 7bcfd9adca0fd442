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
}

impl Filter {
    /// A map of criteria, or just names. Patterns are kept in lower case.
    pub(super) fn parse(value: &Value) -> Result<Self> {
        if !value.is_object() {
            return Ok(Self { name: globs(value)?, ..Self::default() });
        }
        let fields = Fields::of(value, &["name", "cluster", "folder", "tag"], "a way to choose objects")?;
        let get = |name| fields.get(name, globs).map(Option::unwrap_or_default);
        Ok(Self { name: get("name")?, cluster: get("cluster")?, folder: get("folder")?, tag: get("tag")? })
    }
}

pub fn globs(value: &Value) -> Result<Vec<Glob>> {
    Ok(input::list(value)?.iter().map(|pattern| Glob::new(&pattern.to_lowercase())).collect())
}
