//! vSphere's types, as far as a property path can reach.

use std::collections::HashMap;
use std::sync::LazyLock;

struct Row {
    is_managed: bool,
    base: &'static str,
    fields: &'static str,
    subtypes: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Member {
    pub name: &'static str,
    /// `None` for a single value, such as a number.
    pub of: Option<&'static str>,
    pub is_list: bool,
}

static TYPES: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut words = line.splitn(4, ' ');
        let (name, sort, base) = (words.next()?, words.next()?, words.next()?);
        Some((
            name,
            Row {
                is_managed: sort == "managed",
                base,
                fields: words.next().unwrap_or(""),
                subtypes: Vec::new(),
            },
        ))
    };
    let mut types: HashMap<_, _> = include_str!("schema.txt").lines().skip(1).filter_map(row).collect();
    for (name, base) in Vec::from_iter(types.iter().map(|(name, row)| (*name, row.base))) {
        types.entry(base).and_modify(|base| base.subtypes.push(name));
    }
    types
});

pub(super) fn is_managed(name: &str) -> bool {
    TYPES.get(name).is_some_and(|row| row.is_managed)
}

/// Its own fields, and those that it inherits.
pub(super) fn members(name: &str) -> impl Iterator<Item = Member> {
    let lineage = std::iter::successors(TYPES.get(name), |row| TYPES.get(row.base));
    lineage.flat_map(|row| row.fields.split(' ')).filter_map(|field| {
        let (name, of) = field.split_once(':')?;
        Some(Member {
            name,
            of: Some(of.trim_end_matches('*')).filter(|of| *of != "-"),
            is_list: of.ends_with('*'),
        })
    })
}

/// Every type that a value declared as this one can have.
pub(super) fn with_subtypes(name: &'static str) -> Vec<&'static str> {
    let subtypes = TYPES.get(name).into_iter().flat_map(|row| &row.subtypes);
    [name].into_iter().chain(subtypes.flat_map(|subtype| with_subtypes(subtype))).collect()
}
