//! The paths to a host's storage devices, and a datastore's health.

use serde_json::json;

use super::each_item::EachItem;
use super::{Definition, Name};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::datastore_health::DATASTORE_HEALTH;
use crate::resources::multipath::{LOCAL, MULTIPATH, spelt_for};
use crate::salt::matcher::Glob;
use crate::settings::{Family, Setting, Table};
use crate::states::{Finding, Result, Rule, Seen, State, Want};

pub const STATES: &[Definition] = &[
    Definition {
        names: &["vmware_esxi.multipath_policy"],
        kind: Some(Kind::Esxi),
        arguments: &["policy", "vendor", "model", "accept"],
        inherited: &[],
        doc: "Each storage device that the globs `name`, `vendor` and `model` match has the path `policy`: `round_robin`, \
              `fixed`, `mru`, or vSphere's name for one. `accept` also audits `paths` and `dead_paths`, which are counts. A glob \
              leaves out local devices, and is not applicable where it matches none.",
        parse: &multipath,
    },
    Definition {
        names: &["vmware_datastore.healthy"],
        kind: Some(Kind::Datastore),
        arguments: &["min_free_percent", "accessible"],
        inherited: &[],
        doc: "The datastore has `min_free_percent` free, and is accessible unless `accessible` is false. Audit only.",
        parse: &|_, fields| healthy(fields),
    },
];

fn healthy(fields: &Fields) -> Result<Box<dyn State>> {
    let percent =
        |value| input::integer_in(&input::text(value)?.trim().trim_end_matches('%').into(), 0..=100);
    let mut wants = Vec::new();
    if fields.get("accessible", input::flag)?.unwrap_or(true) {
        wants.push(Want::new(DATASTORE_HEALTH.family(), "accessible", Rule::equal(true).audited()));
    }
    if let Some(least) = fields.get("min_free_percent", percent)? {
        wants.push(Want::new(
            DATASTORE_HEALTH.family(),
            "free_percent",
            Rule::new(None, Some(&json!({"min": least})))?,
        ));
    }
    Ok(Box::new(super::require_any(wants.into_iter().map(Some), &["min_free_percent", "accessible: true"])?))
}

struct Multipath {
    /// In lower case, as the globs are.
    name: String,
    narrowed: Vec<(&'static str, Glob)>,
    each: EachItem,
}

fn multipath(name: &Name, fields: &Fields) -> Result<Box<dyn State>> {
    let mut narrowed = Vec::new();
    for field in ["vendor", "model"] {
        narrowed.extend(
            fields.get(field, input::text)?.map(|glob| (field, Glob::new(&glob.trim().to_lowercase()))),
        );
    }
    let asked = ["policy", "accept"];
    if asked.iter().all(|name| fields.raw(name).is_none()) {
        return Err("nothing is asked for; give `policy` or `accept`".to_owned().into());
    }
    let given =
        asked.iter().filter_map(|name| Some(((*name).to_owned(), fields.raw(name)?.clone()))).collect();
    let each = EachItem::parse(&MULTIPATH, &Fields::new(&given, &asked, "an argument")?)?;
    Ok(Box::new(Multipath { name: name.text.trim().to_lowercase(), narrowed, each }))
}

impl Multipath {
    fn devices<'a>(&self, table: &'a Table) -> Result<Vec<&'a str>> {
        let glob = Glob::new(&self.name);
        let bare = |item: &'a str| item.strip_prefix(LOCAL).unwrap_or(item);
        let is_named = |item: &&'a str| match glob.literal() {
            Some(name) => [*item, bare(item)].iter().any(|known| known.eq_ignore_ascii_case(name)),
            None => !item.starts_with(LOCAL) && glob.matches(&item.to_lowercase()),
        };
        let named: Vec<_> = table.names("policy").filter(is_named).collect();
        if named.is_empty() && glob.literal().is_some() {
            let hint = input::hint(&self.name, table.names("policy").map(bare));
            return Err(format!(
                "'{}' is not a storage device of this host; write '*' for all, or {hint}",
                self.name
            )
            .into());
        }
        let fits = |item: &str, (field, glob): &(&str, Glob)| {
            table
                .get(&format!("{item}.{field}"))
                .is_some_and(|held| glob.matches(&held.to_string().to_lowercase()))
        };
        Ok(named.into_iter().filter(|item| self.narrowed.iter().all(|test| fits(item, test))).collect())
    }
}

impl State for Multipath {
    fn reads(&self) -> Vec<Family> {
        vec![MULTIPATH.family()]
    }

    /// Each device's plug-in has its own name for a policy.
    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let table = seen.table(&MULTIPATH.family())?;
        let mut wants = self.each.wants(seen, &self.devices(table)?)?;
        for want in wants.iter_mut().filter(|want| want.key.ends_with(".policy")) {
            let held = table.get(&want.key).map(Setting::to_string).unwrap_or_default();
            let asked = want.rule.value.as_ref().and_then(|asked| asked.as_str());
            want.rule.value = asked.map(|asked| spelt_for(asked, &held).into());
        }
        Ok(wants)
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let wants = self.wants(seen)?;
        if wants.is_empty() {
            Ok(Finding::inapplicable("no storage device of this host matches"))
        } else {
            wants.compare(seen)
        }
    }
}
