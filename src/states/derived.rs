//! The states, the listing and the captured SLS that follow from a resource's fields.

use serde_json::{Map, Value};

use super::catalogue::{Definition, Name};
use super::{Difference, Result, Rule, Seen, State, Want};
use crate::input::{self, Fields};
use crate::resources;
use crate::settings::compare::is_own;
use crate::settings::resource::{Layout, States};
use crate::settings::sls::{Original, Sls};
use crate::settings::{Change, Family, Field, Resource, Setting, Table};

/// Definitions are made once and last as long as the process.
pub(super) fn definitions() -> impl Iterator<Item = Definition> {
    resources::ALL.iter().flat_map(|&resource| {
        let States::Derived { present, absent, noun, doc, .. } = resource.states else { return Vec::new() };
        let line = |field: &Field| match field.of.describe() {
            Some(takes) => format!("`{}`: {} ({takes}).", field.name, field.doc),
            None => format!("`{}`: {}.", field.name, field.doc),
        };
        let lines = Vec::from_iter(settable(resource).map(line)).join(" ");
        let subject = if has_items(resource) {
            format!("The {noun} `name` exists, and is")
        } else {
            format!("The {noun} is")
        };
        let present = Definition {
            names: vec![present].leak(),
            kind: only_kind(resource),
            arguments: Vec::from_iter(settable(resource).map(|field| field.name).chain(["accept", "force"]))
                .leak(),
            inherited: &[],
            doc: format!("{subject} set so. {lines} {doc}").leak(),
            parse: Box::leak(Box::new(move |name: &Name, fields: &Fields| {
                Present::parse(resource, name, fields)
            })),
        };
        let absent = absent.map(|absent| Definition {
            names: vec![absent].leak(),
            kind: only_kind(resource),
            arguments: &["force"],
            inherited: &[],
            doc: format!("There is no {noun} called `name`.").leak(),
            parse: Box::leak(Box::new(move |name: &Name, _: &Fields| {
                let key = format!("{}.{}", item_name(name)?, Field::PRESENT.name);
                let want = Want::new(resource.family(), key, Rule::absent()).called(Field::PRESENT.name);
                Ok(Box::new(vec![want]) as Box<dyn State>)
            })),
        });
        [present].into_iter().chain(absent).collect()
    })
}

pub fn only_kind(resource: &Resource) -> Option<crate::kind::Kind> {
    if let [kind] = resource.kinds { Some(*kind) } else { None }
}

fn has_items(resource: &Resource) -> bool {
    resource.layout == Layout::Items
}

fn settable(resource: &'static Resource) -> impl Iterator<Item = &'static Field> {
    resource.fields.iter().filter(|field| field.name != Field::PRESENT.name)
}

fn item_name(name: &Name) -> Result<String> {
    let text = input::text(name.value).map_err(|error| format!("name: {error}"))?;
    if text.trim().is_empty() { Err("`name` is empty; give one".to_owned().into()) } else { Ok(text) }
}

struct Present {
    family: Family,
    wants: Vec<Want>,
}

impl Present {
    fn parse(resource: &'static Resource, name: &Name, fields: &Fields) -> Result<Box<dyn State>> {
        let family = resource.family();
        let prefix = if has_items(resource) { item_name(name)? + "." } else { String::new() };
        let names = Vec::from_iter(settable(resource).map(|field| field.name));
        let accept = fields
            .get("accept", |accept| Fields::of(accept, &names, "a field; write accept: {field: {test: …}}"))?
            .unwrap_or_default();
        let mut wants = Vec::new();
        if has_items(resource) {
            let exists = Want::exactly(
                family.clone(),
                format!("{prefix}{}", Field::PRESENT.name),
                Some(Setting::Bool(true)),
            );
            wants.extend(exists.map(|want| want.called(Field::PRESENT.name)));
        }
        for field in names {
            let key = format!("{prefix}{field}");
            let want = match (Want::argument(family.clone(), &key, fields, field)?, accept.raw(field)) {
                (want, None) => want,
                (want, accept) => Some(Want::new(
                    family.clone(),
                    key,
                    Rule::new(want.and_then(|want| want.rule.value), accept)?,
                )),
            };
            wants.extend(want.map(|want| want.called(field)));
        }
        if wants.is_empty() {
            return Err(format!(
                "nothing is asked for; give at least one of {}",
                input::join(settable(resource).map(|field| field.name))
            )
            .into());
        }
        Ok(Box::new(Self { family, wants }))
    }
}

impl State for Present {
    fn reads(&self) -> Vec<Family> {
        vec![self.family.clone()]
    }

    /// What is only audited does not stand in the way of creating the item.
    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let table = seen.table(&self.family)?;
        let counts =
            |want: &&Want| want.rule.value.is_some() || !self.family.is_of_missing_item(&want.key, table);
        Ok(self.wants.iter().filter(counts).cloned().collect())
    }

    /// A change to one field can move another, so it also carries those that are asked for and hold.
    fn changes(&self, seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        let mut changes = Difference::changes(differences);
        for change in &mut changes {
            let held = |want: &Want| {
                Some((want.field.clone(), seen.table(&self.family).ok()?.get(&want.key)?.clone()))
            };
            change.given = self
                .wants
                .iter()
                .filter(|want| change.edit(&want.field).is_none())
                .filter_map(held)
                .collect();
        }
        changes
    }
}

/// What a derived function returns: each item's fields by its name, or the fields alone.
pub fn listing(family: &Family, table: &Table) -> Map<String, Value> {
    let mut listing = Map::new();
    for (key, value) in table.to_map() {
        match family.split(&key) {
            ("", field) => drop(listing.insert(field.into(), value)),
            (item, field) => {
                let fields = listing.entry(item).or_insert(Map::new().into());
                if field != Field::PRESENT.name {
                    fields[field] = value;
                }
            }
        }
    }
    listing
}

/// One state for each item, or one for the whole.
pub fn capture(sls: &mut Sls, original: &Original, resource: &'static Resource, function: &str, noun: &str) {
    let arguments = |prefix: &str| {
        let keys = settable(resource).map(|field| (field.name, format!("{prefix}{}", field.name)));
        let keys = keys.filter(|(_, key)| original.family.lists(key) && !is_own(original.family, key));
        Vec::from_iter(keys.map(|(field, key)| (field, original.value(&key))))
    };
    if !has_items(resource) {
        return sls.state(noun, function, arguments("").into_iter().collect());
    }
    for item in original.table.names(resource.fields[0].name) {
        let all = [("name", item.into())].into_iter().chain(arguments(&format!("{item}.")));
        sls.state(&format!("{noun} {item} is present"), function, all.collect());
    }
}
