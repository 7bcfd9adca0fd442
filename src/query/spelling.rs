//! Tells a mistyped column from one that is only unset or unread, and finds the nearest name.

use std::collections::{BTreeSet, HashSet};

use super::column::{Column, GRAINS};
use super::subject::{Subject, flatten, why_stale};
use crate::input;
use crate::inventory::Inventory;
use crate::kind::Kind;
use crate::settings::Family;

/// Whether objects of this kind have the column, or may have it for all that can be read.
pub fn applies(column: &Column, kind: Kind, subjects: &[Subject]) -> bool {
    if !column.is_grain() && column.families(kind).next().is_none() {
        return false;
    }
    let (mut any_unread, mut any_read) = (false, false);
    for subject in subjects.iter().filter(|subject| subject.object.kind == kind) {
        let cells = subject.cells(column);
        if !cells.values.is_empty() || column.families(kind).any(|family| column.is_described_by(family)) {
            return true;
        }
        any_unread |= !cells.gaps.is_empty();
        any_read |= cells.gaps.is_empty();
    }
    any_unread && !any_read
}

pub fn is_mistake(column: &Column, inventory: &Inventory, subjects: &[Subject]) -> bool {
    let has_yet_to_load = subjects.is_empty() && inventory.vcenters.iter().any(|it| why_stale(it).is_some());
    !column.has_source()
        || !(has_yet_to_load || Kind::ALL.into_iter().any(|kind| applies(column, kind, subjects)))
}

/// The error for a column that [`is_mistake`].
pub fn explain(column: &Column, inventory: &Inventory, subjects: &[Subject]) -> String {
    let text = &column.text;
    let owners = Vec::from_iter(Kind::ALL.into_iter().filter(|kind| column.families(*kind).next().is_some()));
    if let Some(kind) =
        owners.first().filter(|_| !owners.iter().any(|it| inventory.config.kinds.contains(it)))
    {
        return format!("'{text}' is a setting of a {}; add `{kind}` to the engine's `kinds`", kind.noun());
    }
    let paths = known_paths(column, subjects);
    if column.has_source() {
        return format!("no object has '{text}'; {}", input::hint(text, paths.iter().map(String::as_str)));
    }
    let starts: BTreeSet<_> =
        Kind::ALL.into_iter().flat_map(Family::of).map(Family::name).chain([GRAINS]).collect();
    let start = text.split('.').next().unwrap_or_default();
    let whole =
        paths.iter().find(|path| path.split_once('.').is_some_and(|(_, key)| key.eq_ignore_ascii_case(text)));
    let guess = whole
        .cloned()
        .or_else(|| input::nearest(start, starts.iter().copied()).map(|start| column.within(start)))
        .or_else(|| input::nearest(text, paths.iter().map(String::as_str)).map(Into::into));
    let guess = guess.map(|path| format!("did you mean '{path}'? ")).unwrap_or_default();
    format!("'{text}' is no setting or grain; {guess}(a path starts with one of {})", input::join(starts))
}

/// What objects have beside the column or, if its start is wrong, anywhere.
fn known_paths(column: &Column, subjects: &[Subject]) -> BTreeSet<String> {
    let (anywhere, mut paths, mut keys) = (!column.has_source(), BTreeSet::new(), HashSet::new());
    for subject in subjects {
        if anywhere || column.is_grain() {
            let (grains, mut leaves) = (subject.object.identity().grains, Vec::new());
            flatten(&grains, &mut Vec::new(), &mut leaves);
            paths.extend(leaves.iter().map(|(names, _)| format!("{GRAINS}.{}", names.join("."))));
        }
        for (family, reading) in subject.settings.iter().flat_map(|settings| settings.iter()) {
            if anywhere || column.families(subject.object.kind).any(|own| own == family) {
                keys.extend(reading.iter().flat_map(|table| table.keys()).map(|key| (family, key)));
            }
        }
    }
    paths.extend(keys.into_iter().map(|(family, key)| family.path(key)));
    paths
}
