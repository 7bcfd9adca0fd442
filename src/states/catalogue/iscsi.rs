//! A host's iSCSI adapters and their port binding, which are read in different ways and set by one state.

use super::Definition;
use super::each_item::EachItem;
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::iscsi::{ISCSI, SOFTWARE};
use crate::resources::iscsi_bindings::{BOUND, IS_UNUSED, ISCSI_BINDINGS, bindings};
use crate::settings::{Change, Family, Setting, Table, entries};
use crate::states::{Difference, Finding, Result, Seen, State, Want};

pub const ISCSI_CONFIGURED: Definition = Definition {
    names: &["vmware_esxi.iscsi_configured"],
    kind: Some(Kind::Esxi),
    arguments: &[
        "enabled",
        "targets",
        "chap",
        "chap_name",
        "chap_secret",
        "mutual_chap",
        "mutual_chap_name",
        "mutual_chap_secret",
        "bound_adapters",
        "adapter",
        "accept",
        "force",
    ],
    inherited: &[],
    doc: "The iSCSI `adapter` is set so: `software` unless given, one such as `vmhba33`, or `*` for all that are on. `targets` \
          (each `host` or `host:port`) and `bound_adapters` are whole lists. `chap` is `none`, `discouraged`, `preferred` or \
          `required`, and `mutual_chap` the first or last; a change to CHAP takes every secret in use. What could end its \
          sessions needs `force` while it reaches a device. An audit is not applicable where the adapter is off.",
    parse: &|_, fields| parse(fields),
};

const ALL: &str = "*";

struct Iscsi {
    adapter: String,
    /// All but the binding.
    settings: Option<EachItem>,
    enabled: Option<bool>,
    bound: Option<Setting>,
    only_audits: bool,
}

fn parse(fields: &Fields) -> Result<Box<dyn State>> {
    let adapter =
        fields.get("adapter", input::text)?.map_or(SOFTWARE.into(), |name| name.trim().to_lowercase());
    let enabled = fields.get("enabled", input::flag)?;
    let bound = Want::argument(ISCSI_BINDINGS.family(), BOUND, fields, BOUND)?.map(|want| want.like);
    let given: Vec<_> =
        ISCSI_CONFIGURED.arguments[..9].iter().filter(|name| fields.raw(name).is_some()).collect();
    if adapter != SOFTWARE && (enabled.is_some() || bound.is_some()) {
        return Err(format!(
            "`enabled` and `{BOUND}` are for the software adapter; remove them, or `adapter`"
        )
        .into());
    }
    if enabled == Some(false) && (given.len() > 1 || fields.raw("accept").is_some()) {
        return Err("an adapter that is off has no settings; give `enabled: false` alone".to_owned().into());
    }
    let only_binds = given == [&BOUND] && fields.raw("accept").is_none();
    let settings = (!only_binds).then(|| EachItem::parse(&ISCSI, fields)).transpose()?;
    Ok(Box::new(Iscsi { adapter, settings, enabled, bound, only_audits: given.is_empty() }))
}

fn is_on(table: &Table, adapter: &str) -> bool {
    table.json(&format!("{adapter}.enabled")) == true
}

impl Iscsi {
    fn adapters<'a>(&'a self, table: &'a Table) -> Result<Vec<&'a str>> {
        let known: Vec<_> = table.names("enabled").collect();
        if !known.contains(&SOFTWARE) {
            return Err("vSphere gives no storage adapters for this host".to_owned().into());
        }
        if self.adapter != ALL && !known.contains(&self.adapter.as_str()) {
            let hint = input::hint(&self.adapter, known);
            return Err(
                format!("adapter: '{}' is not an iSCSI adapter of this host; {hint}", self.adapter).into()
            );
        }
        let counts = |name: &&str| match self.adapter == ALL {
            true => is_on(table, name),
            false => *name == self.adapter && (is_on(table, name) || !self.only_audits),
        };
        Ok(known.into_iter().filter(counts).collect())
    }

    /// What is bound to a hardware adapter stays so.
    fn binding(&self, seen: &Seen, table: &Table) -> Result<Option<Want>> {
        let Some(asked) = &self.bound else { return Ok(None) };
        let software = table.json(&format!("{SOFTWARE}.device"));
        let mut all: Vec<_> = asked.items().iter().map(|device| device.to_lowercase()).collect();
        for (device, adapter) in
            bindings(seen.table(&ISCSI_BINDINGS.family())?).filter(|(_, to)| software != to.as_str())
        {
            if all.iter().any(|asked| asked == device) {
                return Err(
                    format!("{BOUND}: {device} is bound to {adapter}; use another VMkernel adapter").into()
                );
            }
            all.push(device.into());
        }
        Ok(Want::exactly(ISCSI_BINDINGS.family(), BOUND, Some(Setting::List(entries::set(all)))))
    }
}

impl State for Iscsi {
    fn reads(&self) -> Vec<Family> {
        [ISCSI.family()].into_iter().chain(self.bound.as_ref().map(|_| ISCSI_BINDINGS.family())).collect()
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let table = seen.table(&ISCSI.family())?;
        let adapters = self.adapters(table)?;
        let mut wants = self.settings.as_ref().map_or(Ok(Vec::new()), |each| each.wants(seen, &adapters))?;
        if self.adapter != ALL {
            // What is only audited does not stand in the way of switching it on.
            wants.retain(|want| want.rule.value.is_some() || is_on(table, &self.adapter));
            wants.iter_mut().for_each(|want| want.field = ISCSI.family().split(&want.key).1.into());
        }
        wants.extend(self.binding(seen, table)?);
        Ok(wants)
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        if self.adapters(seen.table(&ISCSI.family())?)?.is_empty() {
            return Ok(Finding::inapplicable(if self.adapter == ALL {
                "no iSCSI adapter is on"
            } else {
                "software iSCSI is off"
            }));
        }
        self.wants(seen)?.compare(seen)
    }

    fn changes(&self, seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        let mut changes =
            self.settings.as_ref().map(|each| each.changes(seen, differences)).unwrap_or_default();
        let is_unused = |table: &Table| match table.get(&format!("{SOFTWARE}.targets")) {
            Some(targets) => {
                targets.items().is_empty() && changes.iter().any(|change| change.edits_any(&["targets"]))
            }
            None => self.enabled == Some(true),
        };
        let given = seen
            .table(&ISCSI.family())
            .is_ok_and(is_unused)
            .then(|| (IS_UNUSED.to_owned(), Setting::Bool(true)));
        let binding = Difference::changes(differences)
            .into_iter()
            .find(|change| change.family == ISCSI_BINDINGS.family());
        changes.extend(binding.map(|change| Change { given: Vec::from_iter(given), ..change }));
        changes
    }
}
