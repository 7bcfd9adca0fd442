//! A column as it is typed: a setting's path or `grains.<name>`, in any letter case, and perhaps a glob.

use crate::kind::Kind;
use crate::salt::matcher::Glob;
use crate::settings::resource::Layout;
use crate::settings::{Family, Field};

pub const GRAINS: &str = "grains";
const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A glob in which letter case does not count. Text that looks like a glob also matches itself.
#[derive(Debug)]
pub struct Pattern {
    lower: String,
    glob: Glob,
    /// The length of its plain ASCII start, which rules out most keys without a copy of them.
    head: usize,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let lower = text.to_lowercase();
        let head = lower.find(|c: char| WILDCARDS.contains(&c) || !c.is_ascii()).unwrap_or(lower.len());
        Self { glob: Glob::new(&lower), lower, head }
    }

    pub fn is_literal(&self) -> bool {
        self.glob.literal().is_some()
    }

    pub fn is_everything(&self) -> bool {
        self.lower == "*"
    }

    pub fn matches(&self, text: &str) -> bool {
        self.lowered(text).is_some_and(|text| text == self.lower || self.glob.matches(&text))
    }

    /// A path also takes all that is below it.
    fn matches_path(&self, path: &str) -> bool {
        self.lowered(path).is_some_and(|path| is_below(&path, &self.lower) || self.glob.matches(&path))
    }

    fn lowered(&self, text: &str) -> Option<String> {
        let start = text.as_bytes().get(..self.head)?;
        start.eq_ignore_ascii_case(&self.lower.as_bytes()[..self.head]).then(|| text.to_lowercase())
    }
}

/// Whether `path` is `start`, or lies below it.
pub fn is_below(path: &str, start: &str) -> bool {
    path.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

#[derive(Debug)]
pub struct Column {
    pub text: String,
    /// Of the family's name.
    start: Pattern,
    /// Of the key within the family.
    key: Pattern,
}

impl Column {
    pub fn new(text: &str) -> Self {
        let text = text.trim();
        let (start, key) = text.split_once('.').unwrap_or((text, "*"));
        let start = Pattern::new(start);
        // Salt's own way into a grain is a colon.
        let key = if start.lower == GRAINS { key.replace(':', ".") } else { key.to_owned() };
        Self { text: text.to_owned(), start, key: Pattern::new(&key) }
    }

    pub fn is_grain(&self) -> bool {
        self.start.lower == GRAINS
    }

    /// Whether its first part is that of anything at all.
    pub fn has_source(&self) -> bool {
        self.is_grain() || Kind::ALL.into_iter().any(|kind| self.families(kind).next().is_some())
    }

    pub fn families(&self, kind: Kind) -> impl Iterator<Item = &'static Family> {
        Family::of(kind).iter().filter(|family| self.start.matches(family.name()))
    }

    pub fn takes(&self, key: &str) -> bool {
        self.key.matches_path(key)
    }

    /// The column as it was typed, narrowed to one family.
    pub fn within(&self, family: &str) -> String {
        self.text.split_once('.').map_or_else(|| family.to_owned(), |(_, key)| format!("{family}.{key}"))
    }

    /// Whether the family's description has it, so that it is no mistake even if no object has a value.
    pub fn is_described_by(&self, family: &Family) -> bool {
        family.resource().is_some_and(|resource| {
            let item = if resource.layout == Layout::Items { "*." } else { "" };
            resource.fields.iter().any(|field| self.takes(&format!("{item}{}", field.name)))
        })
    }

    /// The one field that it ends in, whatever the item.
    pub fn field(&self) -> Option<&'static Field> {
        let mut families = Kind::ALL.into_iter().flat_map(|kind| self.families(kind));
        families.find(|_| self.start.is_literal())?.field(&self.key.lower)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_column_takes_its_key_in_any_case_and_all_below_it() {
        for text in ["services.TSM-SSH.running", "Services.tsm-ssh", "services", "serv*.*.run?ing"] {
            let column = Column::new(text);
            assert!(column.takes("TSM-SSH.running"), "{text}");
            assert_eq!(Vec::from_iter(column.families(Kind::Esxi).map(Family::name)), ["services"]);
        }
        assert!(!Column::new("services.TSM").takes("TSM-SSH.running"));
        assert!(Column::new("portgroups.[Büro].vlan").takes("[BÜRO].vlan"));
        assert!(Column::new("grains.vsphere:cluster").takes("vsphere.cluster"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_quick_look_at_the_start_never_changes_a_match(pattern in r"[aBé.*?\[\]]{0,6}", text in r"[AbÉ.\[\]]{0,6}") {
            let (lower, lowered) = (pattern.to_lowercase(), text.to_lowercase());
            prop_assert_eq!(Pattern::new(&pattern).matches(&text), lower == lowered || Glob::new(&lower).matches(&lowered));
        }
    }
}
