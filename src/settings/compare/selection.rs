//! Which settings are compared, and which rightly differ from one object to the next.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::kind::Kind;
use crate::resources::{self, options::OPTIONS};
use crate::salt::matcher::Glob;
use crate::settings::resource::Layout;
use crate::settings::{Family, Resource, Table};

/// Whether the setting belongs to one object, so that it is neither compared by default nor copied.
pub fn is_own(family: &Family, key: &str) -> bool {
    is_own_path(&path(family, key))
}

fn is_own_path(path: &str) -> bool {
    static PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
        let of = |resource: &&'static Resource| {
            let name = resource.name;
            let listed = resource
                .own
                .iter()
                .map(move |own| if *own == "*" { name.into() } else { format!("{name}.{own}") });
            let item = if resource.layout == Layout::Items { "*." } else { "" };
            let fields = resource.fields.iter().filter(|field| field.is_from_pillar);
            listed.chain(fields.map(move |field| format!("{name}.{item}{}", field.name)))
        };
        resources::ALL.iter().flat_map(of).map(Pattern::from).collect()
    });
    PATTERNS.iter().any(|pattern| pattern.matches_path(path))
}

fn path(family: &Family, key: &str) -> String {
    format!("{family}.{key}").to_lowercase()
}

/// A glob in any letter case, that also takes all below what it names. It is matched against a
/// setting's path, and against an option's bare key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
struct Pattern {
    written: String,
    text: String,
    /// Where the first wildcard is in `text`, or else its end.
    literal: usize,
    globs: [Glob; 2],
}

impl From<String> for Pattern {
    fn from(written: String) -> Self {
        let text = written.trim().trim_end_matches('.').to_lowercase();
        let literal = text.find(['*', '?', '[']).unwrap_or(text.len());
        Self { literal, globs: [Glob::new(&text), Glob::new(&format!("{text}.*"))], text, written }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.written
    }
}

impl Pattern {
    fn matches_path(&self, path: &str) -> bool {
        path.starts_with(&self.text[..self.literal])
            && (self.text == path || self.globs.iter().any(|glob| glob.matches(path)))
    }

    fn matches(&self, path: &str) -> bool {
        self.matches_path(path) || path.strip_prefix("options.").is_some_and(|key| self.matches_path(key))
    }

    fn names_only_own(&self) -> bool {
        // `power` is a VM's family, but a pattern is about hosts, where it is a group of options.
        (is_own_path(&self.text) && !self.text.starts_with("power"))
            || is_own_path(&path(&OPTIONS.family(), &self.text))
    }

    /// False only where no setting of the family can match.
    fn reaches_into(&self, family: &Family) -> bool {
        let start = format!("{family}.");
        let literal = &self.text[..self.literal];
        family.name() == OPTIONS.name || start.starts_with(literal) || literal.starts_with(&start)
    }

    fn covers(&self, family: &Family) -> bool {
        Glob::new(self.text.strip_suffix(".*").unwrap_or(&self.text)).matches(&family.to_string())
    }
}

/// The default is every setting that is not an object's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// With none, everything.
    settings: Vec<Pattern>,
    ignore: Vec<Pattern>,
    #[serde(skip)]
    with_own: bool,
}

impl Selection {
    pub fn new(settings: Vec<String>, ignore: Vec<String>) -> Self {
        let patterns = |texts: Vec<String>| texts.into_iter().map(Pattern::from).collect();
        Self { settings: patterns(settings), ignore: patterns(ignore), with_own: false }
    }

    pub fn everything() -> Self {
        Self { with_own: true, ..Self::default() }
    }

    /// An object's own setting is chosen only by a pattern that names nothing else.
    pub fn chooses(&self, family: &Family, key: &str) -> bool {
        let path = path(family, key);
        let named = |pattern: &Pattern| pattern.matches(&path);
        self.asks_for(!self.with_own && is_own_path(&path), named) && !self.ignore.iter().any(named)
    }

    /// Whether any setting of the family could be chosen.
    pub fn needs(&self, family: &Family) -> bool {
        let is_own = !self.with_own && is_own_path(&family.to_string());
        self.asks_for(is_own, |pattern| pattern.reaches_into(family))
            && !self.ignore.iter().any(|pattern| pattern.covers(family))
    }

    /// Whether a pattern starts with the family's name, and does not just take it in with a wildcard.
    pub fn names(&self, family: &Family) -> bool {
        self.settings.iter().any(|pattern| pattern.text.split(['.', '*']).next() == Some(family.name()))
    }

    fn asks_for(&self, is_own: bool, named: impl Fn(&Pattern) -> bool) -> bool {
        (self.settings.is_empty() && !is_own)
            || self.settings.iter().any(|pattern| named(pattern) && (!is_own || pattern.names_only_own()))
    }

    /// The first of `settings` that matches none of these, which is a mistake: it could never find a difference.
    pub fn unmatched(&self, tables: &[(&Family, &Table)]) -> Option<&str> {
        let is_idle = |pattern: &&Pattern| {
            let is_family = Family::of(Kind::Esxi).iter().any(|family| pattern.covers(family));
            let mut near = tables.iter().filter(|(family, _)| pattern.reaches_into(family));
            !is_family
                && !near.any(|(family, table)| table.keys().any(|key| pattern.matches(&path(family, key))))
        };
        self.settings.iter().find(is_idle).map(|pattern| pattern.written.as_str())
    }
}
