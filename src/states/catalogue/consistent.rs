//! Audits that the hosts of a cluster are set alike.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use serde_json::json;

use super::Definition;
use crate::input::{self, Fields};
use crate::inventory::{Inventory, Object};
use crate::kind::Kind;
use crate::resources::options::OPTIONS;
use crate::settings::compare::{Disagreement, Gap, Member, Selection, compare};
use crate::settings::{Family, Risk, Setting, Snapshot};
use crate::states::{Difference, Finding, Fix, Result, Rule, Seen, State, Want};

pub const HOSTS_CONSISTENT: Definition = Definition {
    names: &["vmware_cluster.hosts_consistent"],
    kind: Some(Kind::Cluster),
    arguments: &["settings", "ignore"],
    inherited: &[],
    doc: "The cluster's hosts agree on every setting that a glob in `settings` matches (by default, all but a host's own \
          names, addresses and paths) and none in `ignore` does. Audit only.",
    parse: &|_, fields| Ok(Box::new(Consistent(selection(fields)?))),
};

fn selection(fields: &Fields) -> Result<Selection> {
    let settings = fields.get("settings", input::list)?;
    if settings.as_ref().is_some_and(Vec::is_empty) {
        return Err("`settings` is empty; name some, or leave it out to compare all".to_owned().into());
    }
    let ignore = fields.get("ignore", input::list)?;
    let selection = Selection::new(settings.unwrap_or_default(), ignore.unwrap_or_default());
    if families(std::slice::from_ref(&selection), &[]).is_empty() {
        return Err("`ignore` leaves nothing to compare; narrow it".to_owned().into());
    }
    Ok(selection)
}

/// What must be read of each host. What is read on demand counts if it is named, or all of `hosts` are polled for it.
pub fn families(selections: &[Selection], hosts: &[Arc<Object>]) -> Vec<Family> {
    let is_polled = |family: &Family| !hosts.is_empty() && hosts.iter().all(|host| host.watches(family));
    let needed = |family: &&Family| {
        selections
            .iter()
            .any(|it| it.needs(family) && (!family.is_on_demand() || it.names(family) || is_polled(family)))
    };
    Family::of(Kind::Esxi).iter().filter(needed).cloned().collect()
}

/// A host as the watched copy has it.
pub fn watched(host: &Arc<Object>) -> Member {
    Member { id: host.id(), settings: host.reach().map(|()| host.snapshot()) }
}

/// A host as `known` has it, with the families that this lacks read now.
async fn completed(
    inventory: &Inventory,
    host: &Arc<Object>,
    mut known: Snapshot,
    families: &[Family],
) -> Member {
    let missing: Vec<_> = families.iter().filter(|family| known.get(family).is_none()).cloned().collect();
    let settings = inventory.read_live(host, &missing).await.map(|read| {
        read.iter().for_each(|(family, reading)| known.set(family.clone(), reading.clone()));
        known
    });
    Member { id: host.id(), settings }
}

struct Consistent(Selection);

impl Consistent {
    fn judge(&self, seen: &Seen, hosts: &[Member], families: &[Family]) -> Result<Finding> {
        if !seen.inventory.config.kinds.contains(&Kind::Esxi) {
            return Err("hosts are not watched; add esxi to the engine's `kinds`".to_owned().into());
        }
        if hosts.len() < 2 {
            let skipped = Some("The cluster has fewer than two hosts to compare".into());
            return Ok(Finding { skipped, ..Finding::default() });
        }
        let comparison = compare(hosts, families, std::slice::from_ref(&self.0));
        let doubt = |gap: Gap| match gap.family {
            Some(family) => format!("{} (to do without it, add {family} to `ignore`)", gap.reason),
            None => gap.reason,
        };
        let mut doubts: Vec<_> = comparison.gaps.into_iter().map(doubt).collect();
        if doubts.is_empty() {
            doubts.extend(self.unmatched_pattern(hosts));
        }
        if comparison.disagreements.is_empty() && !doubts.is_empty() {
            return Err(format!("cannot tell whether the hosts agree: {}", doubts.join("; ")).into());
        }
        let lines: Vec<_> = comparison.disagreements.iter().map(Disagreement::to_string).collect();
        Ok(Finding {
            summary: Some(lines.join("; ")),
            differences: comparison.disagreements.into_iter().map(difference).collect(),
            warnings: doubts,
            ..Finding::default()
        })
    }

    fn unmatched_pattern(&self, hosts: &[Member]) -> Option<String> {
        let readings = hosts.iter().flat_map(|host| &host.settings).flat_map(Snapshot::iter);
        let tables: Vec<_> =
            readings.filter_map(|(family, reading)| Some((family, reading.as_ref().ok()?))).collect();
        let pattern = self.0.unmatched(&tables)?;
        Some(format!(
            "'{pattern}' in `settings` matches no setting; write such as ntp, services.TSM-SSH or options.Syslog.*"
        ))
    }
}

/// Its values are masked already, so it has no key to be masked by.
fn difference(found: Disagreement) -> Difference {
    Difference {
        want: Want::new(OPTIONS.family(), "", Rule::default()).called(found.setting),
        actual: Some(Setting::Other(Box::new(found.odd.into()))),
        fix: Fix::Audit(if found.tie { json!({"tie": true}) } else { found.majority }),
        risk: Risk::Safe,
    }
}

#[async_trait]
impl State for Consistent {
    fn reads(&self) -> Vec<Family> {
        Vec::new()
    }

    fn wants(&self, _: &Seen) -> Result<Vec<Want>> {
        Ok(Vec::new())
    }

    fn reads_of_hosts(&self) -> Vec<Family> {
        families(std::slice::from_ref(&self.0), &[])
    }

    fn compared_across_hosts(&self) -> Option<&Selection> {
        Some(&self.0)
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let hosts = seen.inventory.below(seen.object, Kind::Esxi);
        self.judge(
            seen,
            &Vec::from_iter(hosts.iter().map(watched)),
            &families(std::slice::from_ref(&self.0), &hosts),
        )
    }

    async fn look(&self, seen: &Seen, cached: bool) -> Result<Finding> {
        let hosts = seen.inventory.below(seen.object, Kind::Esxi);
        let families = families(std::slice::from_ref(&self.0), &hosts);
        let cached = cached && seen.object.vcenter.is_current();
        let known = |host: &Object| if cached { host.snapshot() } else { Snapshot::default() };
        let reads = hosts.iter().map(|host| completed(seen.inventory, host, known(host), &families));
        self.judge(seen, &join_all(reads).await, &families)
    }
}
