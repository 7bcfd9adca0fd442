//! Asks the same of each of several items that exist, as a derived state asks it of one.

use crate::input::Fields;
use crate::settings::{Change, Field, Resource};
use crate::states::derived::Present;
use crate::states::{Difference, Result, Seen, State, Want};

pub(super) struct EachItem {
    resource: &'static Resource,
    fields: Fields,
}

impl EachItem {
    pub fn parse(resource: &'static Resource, fields: &Fields) -> Result<Self> {
        Present::parse(resource, "any", fields)?;
        Ok(Self { resource, fields: fields.clone() })
    }

    /// Each is called `<item>.<field>`.
    pub fn wants(&self, seen: &Seen, items: &[&str]) -> Result<Vec<Want>> {
        let Some(first) = items.first() else { return Ok(Vec::new()) };
        let mut of_first = Present::parse(self.resource, first, &self.fields)?.wants(seen)?;
        of_first.retain(|want| want.field != Field::PRESENT.name);
        let for_item = |item: &str, want: &Want| {
            let key = format!("{item}.{}", want.field);
            Want { field: key.clone(), key, ..want.clone() }
        };
        Ok(items.iter().flat_map(|item| of_first.iter().map(move |want| for_item(item, want))).collect())
    }

    /// Those of the differences that are of its resource.
    pub fn changes(&self, seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        let family = self.resource.family();
        let own: Vec<_> = differences.iter().filter(|it| it.want.family == family).cloned().collect();
        let of_item = |differences: &[Difference]| {
            let present = Present::parse(self.resource, family.split(differences[0].key()).0, &self.fields);
            present.map(|present| present.changes(seen, differences)).unwrap_or_default()
        };
        own.chunk_by(|a, b| family.split(a.key()).0 == family.split(b.key()).0).flat_map(of_item).collect()
    }
}
