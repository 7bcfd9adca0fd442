//! A host's DNS settings and acceptance level.

use super::{Definition, require_any};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::acceptance::ACCEPTANCE;
use crate::resources::dns::DNS;
use crate::states::{Result, Rule, State, Want};

pub const DNS_CONFIG: Definition = Definition {
    names: &["vmware_esxi.dns_config"],
    kind: Some(Kind::Esxi),
    arguments: &["servers", "search_domains", "domain_name", "hostname", "dhcp"],
    inherited: &[],
    doc: "The host has these DNS `servers` and `search_domains`, in this order, this `domain_name`, and this `hostname`, \
          which has no domain. With `dhcp: true` it takes them all from DHCP.",
    parse: &|_, fields| dns(fields),
};

fn dns(fields: &Fields) -> Result<Box<dyn State>> {
    let is_label = |name: &str| {
        let fits =
            (1..64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        fits && !name.starts_with('-') && !name.ends_with('-')
    };
    if let Some(name) = fields.get("hostname", input::text)?.filter(|name| !is_label(name.trim())) {
        let accepted = "give up to 63 letters, digits and hyphens, and put the domain in `domain_name`";
        return Err(format!("hostname: '{name}' is not a host's name; {accepted}").into());
    }
    let want = |name: &&str| {
        // `host_name` is scope.
        let key = if *name == "hostname" { "host_name" } else { name };
        Ok(Want::argument(DNS.family(), key, fields, name)?.map(|want| want.called(*name)))
    };
    let wants = require_any(
        DNS_CONFIG.arguments.iter().map(want).collect::<Result<Vec<_>>>()?,
        DNS_CONFIG.arguments,
    )?;
    if fields.get("dhcp", input::flag)? == Some(true) && wants.len() > 1 {
        return Err("DHCP gives the other settings; give `dhcp: true` alone".to_owned().into());
    }
    Ok(Box::new(wants))
}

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
