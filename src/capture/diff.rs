//! How two objects of one kind differ.

use serde_json::{Value, json};

use super::{Error, find, is_unsupported};
use crate::inventory::Inventory;
use crate::settings::Family;
use crate::settings::compare::{Disagreement, Member, Selection, compare};

/// `{a, b, differences: [{setting, a, b}], unread}`. With `all`, what is each object's own is compared too.
pub async fn diff(inventory: &Inventory, a: &str, b: &str, all: bool) -> Result<Value, Error> {
    let (a, b) = (find(inventory, a)?, find(inventory, b)?);
    if a.kind != b.kind {
        return Err(Error::Kinds(a.id(), a.kind.noun(), b.id(), b.kind.noun()));
    }
    let selection = if all { Selection::everything() } else { Selection::default() };
    let mut families: Vec<_> =
        Family::of(a.kind).iter().filter(|family| selection.needs(family)).cloned().collect();
    let (first, second) =
        tokio::try_join!(inventory.read_live(&a, &families), inventory.read_live(&b, &families))
            .map_err(Error::Unreachable)?;
    families.retain(|family| !(is_unsupported(&first, family) && is_unsupported(&second, family)));
    let (a, b) = (a.id(), b.id());
    let members = [(&a, first), (&b, second)].map(|(id, read)| Member { id: id.clone(), settings: Ok(read) });
    let comparison = compare(&members, &families, &[selection]);
    // Two that differ are a tie, which lists both.
    let row =
        |found: &Disagreement| json!({"setting": found.setting, "a": found.odd[&a], "b": found.odd[&b]});
    let differences: Vec<_> = comparison.disagreements.iter().map(row).collect();
    let unread: Vec<_> = comparison.gaps.into_iter().map(|gap| gap.reason).collect();
    Ok(json!({"a": a, "b": b, "differences": differences, "unread": unread}))
}
