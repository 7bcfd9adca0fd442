//! A host's firewall rulesets.

use serde_json::Value;

use super::{Definition, require_any};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::firewall::{FIREWALL, Opening, could_cut_vcenter_off};
use crate::settings::{Change, Family, Setting};
use crate::states::{Difference, Finding, Result, Seen, State, Want};

pub const FIREWALL_CONFIGS: Definition = Definition {
    names: &["vmware_esxi.firewall_configs"],
    kind: Some(Kind::Esxi),
    arguments: &["config", "force"],
    inherited: &["drift_level"],
    doc: "Each ruleset in the list `config` is as its entry says: `name`, `enabled`, and `allowed_hosts` with `all_ip`, \
          `ip_address` and `ip_network`. A list with no `all_ip` means `all_ip: false`. Disabling or narrowing `vSphereClient`, `vpxHeartbeats` or `webAccess` needs `force`.",
    parse: &|_, fields| {
        fields.only("drift_level", 0.into())?;
        parse(fields.need("config", Ok)?, fields)
    },
};

pub const FIREWALL_CONFIG: Definition = Definition {
    names: &["vmware_esxi.firewall_config"],
    kind: Some(Kind::Esxi),
    arguments: &["value", "force"],
    inherited: &["less"],
    doc: "As `firewall_configs`, with the list under the key `name` of the map `value`.",
    parse: &|name, fields| {
        let name = name.text;
        // `less` asks that `changes` hold only what changed, which is always so.
        fields.get("less", input::flag)?;
        let lists = fields.need("value", input::map)?;
        let missing =
            || format!("value has no key '{name}'; {}", input::hint(name, lists.keys().map(String::as_str)));
        parse(lists.get(name).ok_or_else(missing)?, fields)
    },
};

struct Firewall {
    /// Each ruleset's name, and whether it may be narrowed whatever it serves.
    rulesets: Vec<(String, bool)>,
    wants: Vec<Want>,
}

fn parse(config: &Value, state: &Fields) -> Result<Box<dyn State>> {
    let forced = state.get("force", input::flag)?.unwrap_or(false);
    let (mut rulesets, mut wants) = (Vec::<(String, bool)>::new(), Vec::new());
    for entry in input::items(config) {
        let entry = Fields::of(
            entry,
            &["name", "enabled", "allowed_hosts", "allowed_host", "force"],
            "a key of a ruleset",
        )?;
        let name = entry.need("name", input::text)?;
        if rulesets.iter().any(|(known, _)| *known == name) {
            return Err(format!("the ruleset '{name}' is listed twice; keep one").into());
        }
        let hosts = |hosts: &Value| {
            Fields::of(hosts, &["all_ip", "ip_address", "ip_network"], "a key of allowed_hosts")
        };
        let hosts = entry.either(["allowed_hosts", "allowed_host"], hosts)?.unwrap_or_default();
        let key = |field| format!("{name}.{field}");
        let want = |fields, field| Want::argument(FIREWALL.family(), key(field), fields, field);
        let lists = [want(&hosts, "ip_address")?, want(&hosts, "ip_network")?];
        let lists_any = lists.iter().flatten().any(|list| !list.like.items().is_empty());
        let only_listed =
            || Want::exactly(FIREWALL.family(), key("all_ip"), lists_any.then_some(Setting::Bool(false)));
        wants.push(want(&hosts, "all_ip")?.or_else(only_listed));
        wants.extend(lists);
        wants.push(want(&entry, "enabled")?);
        let is_forced = entry.get("force", input::flag)?.unwrap_or(forced);
        rulesets.push((name, is_forced));
    }
    Ok(Box::new(Firewall { rulesets, wants: require_any(wants, &["enabled", "allowed_hosts"])? }))
}

impl State for Firewall {
    fn reads(&self) -> Vec<Family> {
        vec![FIREWALL.family()]
    }

    fn wants(&self, _: &Seen) -> Result<Vec<Want>> {
        Ok(self.wants.clone())
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let now = seen.table(&FIREWALL.family())?;
        if let Some((name, _)) =
            self.rulesets.iter().find(|(name, _)| now.get(&format!("{name}.enabled")).is_none())
        {
            let hint = input::hint(name, now.names("enabled"));
            return Err(format!("'{name}' is not a ruleset of this host; {hint}").into());
        }
        let mut finding = self.wants.compare(seen)?;
        let changes = Difference::changes(&finding.differences);
        for (name, _) in &self.rulesets {
            let unchanged = Change::new(&FIREWALL.family(), name, Vec::new());
            let after =
                Opening::after(changes.iter().find(|change| change.item == *name).unwrap_or(&unchanged), now);
            finding.warnings.extend(match (after.enabled, after.all_ip, after.listed().next()) {
                (true, false, None) => {
                    Some(format!("{name} is enabled and allows nobody: its list is empty"))
                }
                (true, true, Some(_)) => {
                    Some(format!("{name} is open to all; its list counts only with all_ip: false"))
                }
                _ => None,
            });
        }
        Ok(finding)
    }

    fn forces(&self, seen: &Seen, changes: &[Change]) -> Option<bool> {
        let is_forced = |change: &Change| self.rulesets.contains(&(change.item.clone(), true));
        let is_harmless =
            |change| seen.table(&FIREWALL.family()).is_ok_and(|now| !could_cut_vcenter_off(change, now));
        Some(
            changes.iter().all(|change| is_forced(change) || is_harmless(change))
                && changes.iter().any(is_forced),
        )
    }
}
