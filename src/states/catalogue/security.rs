//! The security policy of every switch or port group that a name or a glob picks.

use super::{Definition, require_any};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::distributed_portgroups::{DISTRIBUTED_PORTGROUPS, belongs_to_nsx};
use crate::resources::network_security;
use crate::salt::matcher::Glob;
use crate::settings::{Family, Table};
use crate::states::{Result, Seen, State, Want};

const ARGUMENTS: &[&str] = &["promiscuous", "mac_changes", "forged_transmits"];

pub const NETWORK_SECURITY: Definition = Definition {
    names: &["vmware_esxi.network_security"],
    kind: Some(Kind::Esxi),
    arguments: ARGUMENTS,
    inherited: &[],
    doc: "Every standard switch and port group that the glob `name` matches allows (true) or rejects (false) each of \
          these. A port group that inherits from its switch keeps doing so where that is enough.",
    parse: &|name, fields| Security::parse(network_security::NETWORK_SECURITY.family(), name.text, fields),
};

pub const PORTGROUP_SECURITY: Definition = Definition {
    names: &["vmware_datacenter.portgroup_security"],
    kind: Some(Kind::Datacenter),
    arguments: ARGUMENTS,
    inherited: &[],
    doc: "As `vmware_esxi.network_security`, for the distributed port groups that the glob `name` matches. A glob leaves out \
          uplinks and NSX's segments.",
    parse: &|name, fields| Security::parse(DISTRIBUTED_PORTGROUPS.family(), name.text, fields),
};

struct Security {
    family: Family,
    pattern: String,
    /// Keyed by field alone.
    wants: Vec<Want>,
}

impl Security {
    fn parse(family: Family, pattern: &str, fields: &Fields) -> Result<Box<dyn State>> {
        let wants = ARGUMENTS.iter().map(|field| Want::argument(family.clone(), *field, fields, field));
        let wants = require_any(wants.collect::<Result<Vec<_>>>()?, ARGUMENTS)?;
        Ok(Box::new(Self { family, pattern: pattern.into(), wants }))
    }

    /// An item's name in vSphere: without what tells a switch from a port group, or two of one name apart.
    fn name<'a>(&self, label: &'a str) -> &'a str {
        if self.family != DISTRIBUTED_PORTGROUPS.family() {
            return label.split_once('.').unwrap_or_default().1;
        }
        label.rsplit_once(" (dvportgroup-").filter(|_| label.ends_with(')')).map_or(label, |(name, _)| name)
    }

    /// An exact name wins over a pattern.
    fn labels<'a>(&self, table: &'a Table) -> Result<Vec<&'a str>> {
        let (pattern, glob) = (self.pattern.as_str(), Glob::new(&self.pattern));
        let is_distributed = self.family == DISTRIBUTED_PORTGROUPS.family();
        let all = || table.names("promiscuous");
        let is_exact = |label: &&str| {
            pattern != "*" && (self.name(label) == pattern || (is_distributed && *label == pattern))
        };
        let exact: Vec<_> = all().filter(is_exact).collect();
        if is_distributed && exact.len() > 1 {
            return Err(format!(
                "several port groups are called '{pattern}'; name one of {}",
                input::join(exact)
            )
            .into());
        }
        let matches = |label: &&str| {
            (glob.matches(self.name(label)) || (is_distributed && glob.matches(label)))
                && !belongs_to_nsx(table, label)
        };
        let labels = if exact.is_empty() { all().filter(matches).collect() } else { exact };
        // "All of them" holds where there are none; any other name that finds nothing is a mistake.
        if labels.is_empty() && pattern != "*" {
            let hint = input::hint(pattern, all().map(|label| self.name(label)));
            return Err(format!("'{pattern}' matches no switch or port group here; {hint}").into());
        }
        Ok(labels)
    }
}

impl State for Security {
    fn reads(&self) -> Vec<Family> {
        vec![self.family.clone()]
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        let of = |label| {
            let want = move |want: &Want| {
                Want::exactly(self.family.clone(), format!("{label}.{}", want.key), Some(want.like.clone()))
            };
            self.wants.iter().filter_map(want)
        };
        Ok(self.labels(seen.table(&self.family)?)?.into_iter().flat_map(of).collect())
    }
}
