//! A host's DNS settings and acceptance level.

use super::{Definition, require_any};
use crate::kind::Kind;
use crate::resources::acceptance::ACCEPTANCE;
use crate::resources::dns::DNS;
use crate::states::{Result, Rule, Want};

pub const DNS_CONFIG: Definition = Definition {
    names: &["vmware_esxi.dns_config"],
    kind: Some(Kind::Esxi),
    arguments: &["servers", "search_domains", "domain_name"],
    inherited: &[],
    doc: "The host has these DNS `servers` and `search_domains`, in this order, and this `domain_name`.",
    parse: &|_, fields| {
        let wants = DNS_CONFIG.arguments.iter().map(|name| Want::argument(DNS.family(), *name, fields, name));
        Ok(Box::new(require_any(wants.collect::<Result<Vec<_>>>()?, DNS_CONFIG.arguments)?))
    },
};

pub const ACCEPTANCE_LEVEL: Definition = Definition {
    names: &["vmware_esxi.acceptance_level"],
    kind: Some(Kind::Esxi),
    arguments: &["acceptance_level", "accept"],
    inherited: &[],
    doc: "The host's acceptance level is `acceptance_level` (`vmware_certified`, `vmware_accepted`, `partner` or \
          `community`, or as esxcli spells them), or any that `accept` passes.",
    parse: &|_, fields| {
        let level = Want::argument(ACCEPTANCE.family(), "level", fields, "acceptance_level")?;
        let rule = Rule::new(level.and_then(|level| level.rule.value), fields.raw("accept"))?;
        Ok(Box::new(vec![Want::new(ACCEPTANCE.family(), "level", rule).called("acceptance_level").alone()]))
    },
};
