//! Audits of any family of settings, by the paths that the journal gives.

use serde_json::{Value, json};

use super::Definition;
use super::audit::{Audit, Verdict};
use super::replies::{Filter, globs, is_match};
use crate::input::{self, Fields};
use crate::resources;
use crate::salt::matcher::Glob;
use crate::settings::resource::Layout;
use crate::settings::secret::{MASK, shown};
use crate::settings::{Resource, Table};
use crate::states::{Result, Rule, Seen, State};

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vsphere.only"],
        kind: None,
        arguments: &["allowed", "where"],
        inherited: &[],
        doc: "Every item of the family `name`, such as `accounts`, `permissions`, `portgroups` or `packages`, matches one of the \
              globs in `allowed`. With the map `where`, only items count whose fields match its globs. Audit only.",
        parse: &|name, fields| only(name.text, fields),
    },
    Definition {
        names: &["vsphere.setting_matches"],
        kind: None,
        arguments: &["accept", "if_none"],
        inherited: &[],
        doc: "Every setting whose path, as the journal gives it, matches the glob `name` passes `accept`. If there is none, \
              `if_none` is the reason why the state does not apply. Audit only.",
        parse: &|name, fields| setting_matches(name.text, fields),
    },
];

/// Kinds may each have a resource of one name.
fn named(name: &str, among: impl Fn(&Resource) -> bool) -> Result<&'static Resource> {
    let name = name.trim().to_lowercase();
    let name = if name == "users" { "accounts" } else { &name };
    let known = Vec::from_iter(resources::ALL.iter().copied().filter(|it| among(it)));
    let hint = || input::hint(name, known.iter().map(|it| it.name));
    Ok(known
        .iter()
        .copied()
        .find(|it| it.name == name)
        .ok_or_else(|| format!("'{name}' is not a family that this state takes; {}", hint()))?)
}

fn table<'a>(seen: &'a Seen, resource: &'static Resource) -> Result<&'a Table> {
    if !resource.kinds.contains(&seen.object.kind) {
        let (noun, name) = (seen.object.kind.noun(), resource.name);
        return Err(format!("a {noun} has no {name}; aim the state at a {}", resource.kinds[0].noun()).into());
    }
    seen.table(&resource.family())
}

fn check_field(resource: &'static Resource, field: &str) -> Result<()> {
    if field.contains(['*', '?', '[']) || resource.family().field(field).is_some() {
        return Ok(());
    }
    let hint = input::hint(field, resource.fields.iter().map(|field| field.name));
    Err(format!("'{field}' is not a field of {}; {hint}", resource.name).into())
}

fn only(name: &str, fields: &Fields) -> Result<Box<dyn State>> {
    let resource = named(name, |it| it.layout == Layout::Items)?;
    let written = fields.need("allowed", input::list)?;
    let spelt = |glob: &String| {
        resource.fields[0].item_spelling.and_then(|spell| spell(glob).ok()).unwrap_or(glob.clone())
    };
    let (allowed, filter) = (globs(&written.iter().map(spelt).collect())?, Filter::parse(fields)?);
    filter.fields().try_for_each(|field| check_field(resource, field))?;
    let judge = move |seen: &Seen| {
        let table = table(seen, resource)?;
        let counts = |item: &&str| {
            filter.picks(|field| input::items(&table.json(&format!("{item}.{field}"))).to_vec())
        };
        let items = Vec::from_iter(table.names(resource.fields[0].name).filter(counts));
        let others = Vec::from_iter(items.iter().filter(|item| !is_match(&allowed, item)));
        Ok(Verdict::Judged {
            passes: others.is_empty(),
            field: resource.name.into(),
            found: if others.is_empty() { json!(items) } else { json!(others) },
            expected: json!({"allowed": written}),
            summary: Some(format!("{} has what `allowed` does not: {}", resource.name, input::join(&others))),
        })
    };
    Audit { reads: vec![resource.family()], ages: false, judge }.state()
}

fn setting_matches(path: &str, fields: &Fields) -> Result<Box<dyn State>> {
    let path = path.trim().to_owned();
    let (family, key) = path
        .split_once('.')
        .ok_or_else(|| format!("'{path}' is not a setting's path, such as ntp.servers"))?;
    let resource = named(family, |_| true)?;
    check_field(resource, resource.family().split(key).1)?;
    let (glob, if_none) = (Glob::new(&key.to_lowercase()), fields.get("if_none", input::text)?);
    let rule = Rule::new(None, Some(fields.need("accept", Ok)?))?;
    let ages = rule.ages();
    let judge = move |seen: &Seen| {
        let chosen = table(seen, resource)?.iter().filter(|(key, _)| glob.matches(&key.to_lowercase()));
        let picked: Vec<Value> =
            chosen.flat_map(|(key, held)| input::items(&shown(key, held.to_json())).to_vec()).collect();
        if picked.iter().any(|value| value == MASK) {
            return Err(format!("{path} is a secret, and cannot be audited").into());
        }
        Verdict::of(&path, picked, &rule, &if_none)
    };
    Audit { reads: vec![resource.family()], ages, judge }.state()
}
