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
        let line = |field: &Field| {
            let audit = field.is_audit_only.then(|| "audit only".to_owned());
            match input::join(field.of.describe().into_iter().chain(audit)).as_str() {
                "" => format!("`{}`: {}.", field.name, field.doc),
                takes => format!("`{}`: {} ({takes}).", field.name, field.doc),
            }
        };
        let lines = Vec::from_iter(arguments(resource).map(line)).join(" ");
        let subject = match (has_items(resource), has_presence(resource)) {
            (true, true) => format!("The {noun} `name` exists, and is"),
            (true, false) => format!("The {noun} `name` is"),
            (false, _) => format!("The {noun} is"),
        };
        let present = Definition {
            names: vec![present].leak(),
            kind: only_kind(resource),
            arguments: Vec::from_iter(arguments(resource).map(|field| field.name).chain(["accept", "force"]))
                .leak(),
            inherited: &[],
            doc: format!("{subject} set so. {lines} {doc}").trim_end().to_owned().leak(),
            parse: Box::leak(Box::new(move |name: &Name, fields: &Fields| {
                Ok(Box::new(Present::parse(resource, &item_name(resource, name)?, fields)?) as Box<dyn State>)
            })),
        };
        let absent = absent.map(|absent| Definition {
            names: vec![absent].leak(),
            kind: only_kind(resource),
            arguments: &["force"],
            inherited: &[],
            doc: format!("There is no {noun} called `name`.").leak(),
            parse: Box::leak(Box::new(move |name: &Name, _: &Fields| {
                Ok(Box::new(vec![absence(resource, &item_name(resource, name)?)]) as Box<dyn State>)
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

/// Whether its items come and go.
fn has_presence(resource: &Resource) -> bool {
    resource.fields[0].name == Field::PRESENT.name
}

fn arguments(resource: &'static Resource) -> impl Iterator<Item = &'static Field> {
    let others = [Field::PRESENT.name, Field::RUNNING.name, Field::DEFAULT.name];
    resource.fields.iter().filter(move |field| !others.contains(&field.name))
}

/// Empty for a resource that has no items.
pub(super) fn item_name(resource: &Resource, name: &Name) -> Result<String> {
    if !has_items(resource) {
        return Ok(String::new());
    }
    let text = input::text(name.value).map_err(|error| format!("name: {error}"))?;
    match resource.fields[0].item_spelling {
        _ if text.trim().is_empty() => Err("`name` is empty; give one".to_owned().into()),
        Some(spell) => Ok(spell(text.trim()).map_err(|error| format!("name: {error}"))?),
        None => Ok(text),
    }
}

fn audited_if(field: &Field, want: Want) -> Want {
    if field.is_audit_only { Want { rule: want.rule.audited(), ..want } } else { want }
}

pub(super) fn absence(resource: &'static Resource, item: &str) -> Want {
    let want = Want::new(resource.family(), format!("{item}.{}", Field::PRESENT.name), Rule::absent());
    audited_if(&resource.fields[0], want.called(Field::PRESENT.name))
}

pub(super) struct Present {
    resource: &'static Resource,
    item: String,
    wants: Vec<Want>,
}

impl Present {
    pub fn parse(resource: &'static Resource, item: &str, fields: &Fields) -> Result<Self> {
        let family = resource.family();
        let key = |field: &Field| {
            if item.is_empty() { field.name.into() } else { format!("{item}.{}", field.name) }
        };
        let accept = fields.get("accept", |accept| accept_by_field(resource, accept))?.unwrap_or_default();
        let mut wants = Vec::new();
        if let (true, first) = (has_presence(resource), &resource.fields[0]) {
            let exists = Want::exactly(family.clone(), key(first), Some(Setting::Bool(true)));
            wants.extend(exists.map(|want| audited_if(first, want.called(first.name))));
        }
        for field in arguments(resource) {
            let want = match (
                Want::argument(family.clone(), key(field), fields, field.name)?,
                accept.raw(field.name),
            ) {
                (want, None) => want,
                (_, Some(_)) if family.is_write_only(&key(field)) => {
                    return Err(format!(
                        "accept: vSphere never shows `{}`, so it cannot be audited",
                        field.name
                    )
                    .into());
                }
                (want, accept) => Some(Want::new(
                    family.clone(),
                    key(field),
                    Rule::new(want.and_then(|want| want.rule.value), accept)?,
                )),
            };
            wants.extend(want.map(|want| audited_if(field, want.called(field.name))));
        }
        if wants.is_empty() {
            let names = input::join(arguments(resource).map(|field| field.name));
            return Err(format!("nothing is asked for; give at least one of {names}").into());
        }
        Ok(Self { resource, item: item.into(), wants })
    }

    /// The item as vSphere spells it. One that cannot be made is found in any letter case.
    fn held_item<'a>(&'a self, table: &'a Table) -> &'a str {
        let first = self.resource.fields[0].name;
        if has_presence(self.resource)
            || self.item.is_empty()
            || table.get(&format!("{}.{first}", self.item)).is_some()
        {
            return &self.item;
        }
        table.names(first).find(|name| name.eq_ignore_ascii_case(&self.item)).unwrap_or(&self.item)
    }
}

/// Where there is one field, its tests need not be put under its name.
fn accept_by_field(resource: &'static Resource, accept: &Value) -> input::Result<Fields> {
    let names = Vec::from_iter(arguments(resource).map(|field| field.name));
    let by_field = |accept| Fields::of(accept, &names, "a field; write accept: {field: {test: …}}");
    match names[..] {
        [only] if by_field(accept).is_err() => by_field(&Value::from_iter([(only, accept.clone())])),
        _ => by_field(accept),
    }
}

impl State for Present {
    fn reads(&self) -> Vec<Family> {
        vec![self.resource.family()]
    }

    /// What is only audited does not stand in the way of creating the item.
    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let family = self.resource.family();
        let table = seen.table(&family)?;
        let is_to_be_made =
            |want: &Want| has_presence(self.resource) && family.is_of_missing_item(&want.key, table);
        let is_set = |want: &Want| {
            want.rule.value.is_some() && family.field(&want.key).is_some_and(|it| !it.is_audit_only)
        };
        let counts = |want: &&Want| is_set(want) || !is_to_be_made(want);
        let item = self.held_item(table);
        let as_held = |want: &Want| Want { key: want.key.replacen(&self.item, item, 1), ..want.clone() };
        Ok(self.wants.iter().filter(counts).map(as_held).collect())
    }

    /// A change to one field can move another, so it also carries those that are asked for and hold.
    fn changes(&self, seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        let (family, wants) = (self.resource.family(), self.wants(seen).unwrap_or_default());
        let held = |want: &Want| {
            let value = match family.is_write_only(&want.key) {
                true => want.like.clone(),
                false => seen.table(&family).ok()?.get(&want.key)?.clone(),
            };
            Some((want.field.clone(), value))
        };
        let mut changes = Difference::changes(differences);
        for change in &mut changes {
            change.given =
                wants.iter().filter(|want| change.edit(&want.field).is_none()).filter_map(held).collect();
        }
        changes
    }

    fn note(&self, seen: &Seen) -> Option<String> {
        let (table, first) = (seen.table(&self.resource.family()).ok()?, &self.resource.fields[0]);
        let at = |field: &Field| table.get(&format!("{}.{}", self.held_item(table), field.name));
        let (running, rule) = (at(&Field::RUNNING)?, &self.wants.first()?.rule);
        let after =
            if rule.passes(at(first)).ok()? { at(first).cloned() } else { rule.to_write(running).ok()? };
        (!first.of.is_same(after.as_ref(), Some(running)))
            .then(|| format!("It waits for a reboot, and until then {} is in use", running.to_json()))
    }

    fn ages(&self) -> bool {
        self.wants.ages()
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
    let (family, table, first) = (original.family, original.table, &resource.fields[0]);
    let values = |prefix: &str| {
        let fields = arguments(resource).filter(|field| !field.is_audit_only);
        let keys = fields.map(|field| (field.name, format!("{prefix}{}", field.name)));
        let keys = keys.filter(|(_, key)| original.is_from_pillar(key) || !is_own(family, key));
        Vec::from_iter(keys.map(|(field, key)| (field, original.value(&key))))
    };
    if !has_items(resource) {
        return sls.state(noun, function, values("").into_iter().collect());
    }
    for item in table.names(first.name).filter(|_| !first.is_audit_only) {
        let key = format!("{item}.{}", first.name);
        let is_as_shipped = || {
            first.of.is_same(table.get(&key), table.get(&format!("{item}.{}", Field::DEFAULT.name)))
                && original.peers.iter().all(|peer| peer.get(&key) == table.get(&key))
        };
        if (is_own(family, &key) && !first.is_from_pillar) || (!original.with_defaults && is_as_shipped()) {
            continue;
        }
        let all = [("name", item.into())].into_iter().chain(values(&format!("{item}.")));
        sls.state(&format!("{noun} {item} is present"), function, all.collect());
    }
}
