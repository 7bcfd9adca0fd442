//! The security policy of a host's standard switches and port groups.

use super::{Definition, new_value};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::salt::matcher::Glob;
use crate::settings::read::SECURITY;
use crate::settings::{Family, Setting};
use crate::states::{Access, Difference, Finding, Result, Seen, State, Want};
use crate::vsphere::{Element, decode_name};

pub(super) const ARGUMENTS: &[&str] = &["promiscuous", "mac_changes", "forged_transmits"];

pub const NETWORK_SECURITY: Definition = Definition {
    names: &["vmware_esxi.network_security"],
    kind: Some(Kind::Esxi),
    arguments: ARGUMENTS,
    inherited: &[],
    doc: "Every standard switch and port group that the glob `name` matches allows (true) or rejects (false) each of \
          these. A port group that inherits from its switch keeps doing so where that is enough.",
    parse: |name, fields| Security::parse(Family::Network, name, fields),
};

/// The same three settings on everything in a family that a glob matches.
pub(super) struct Security {
    family: Family,
    pattern: String,
    values: Vec<(&'static str, bool)>,
}

impl Security {
    pub fn parse(family: Family, pattern: &str, fields: &Fields) -> Result<Box<dyn State>> {
        let allows = |value| {
            input::flag(value).or_else(|error| {
                input::choice(value, &["accept", "reject"]).map(|word| word == "accept").or(Err(error))
            })
        };
        let mut values = Vec::new();
        for field in ARGUMENTS {
            values.extend(fields.get(field, allows)?.map(|value| (*field, value)));
        }
        if values.is_empty() {
            return Err(
                format!("nothing is asked for; give at least one of {}", input::join(ARGUMENTS)).into()
            );
        }
        Ok(Box::new(Self { family, pattern: pattern.into(), values }))
    }

    fn name<'a>(&self, label: &'a str) -> &'a str {
        if self.family == Family::Network { label.split_once('.').unwrap_or_default().1 } else { label }
    }
}

impl State for Security {
    fn reads(&self) -> Vec<Family> {
        vec![self.family.clone()]
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let (table, glob) = (seen.table(&self.family)?, Glob::new(&self.pattern));
        let is_match = |label: &&str| self.name(label) == self.pattern || glob.matches(self.name(label));
        let labels: Vec<_> = table.names("promiscuous").filter(is_match).collect();
        // "All of them" holds where there are none; any other name that finds nothing is a slip.
        if labels.is_empty() && self.pattern != "*" {
            let hint = input::hint(&self.pattern, table.names("promiscuous").map(|label| self.name(label)));
            return Err(format!("'{}' matches no switch or port group here; {hint}", self.pattern).into());
        }
        let want = |label, (field, value): &(&str, bool)| {
            Want::exactly(self.family.clone(), format!("{label}.{field}"), Some(Setting::Bool(*value)))
        };
        let wants =
            labels.iter().flat_map(|label| self.values.iter().filter_map(move |value| want(label, value)));
        wants.collect::<Vec<_>>().compare(seen)
    }
}

pub(super) async fn write(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    const SWITCH_ORDER: &[&str] = &["numPorts", "bridge", "policy", "mtu"];
    const GROUP_ORDER: &[&str] = &["name", "vlanId", "vswitchName", "policy"];
    let handle = &access.handle;
    let manager = handle.manager("networkSystem").await?;
    let paths = Family::Network.paths(Kind::Esxi);
    let now = handle.client.properties(handle.moref, &paths).await?;
    // Switches come first, since their port groups may inherit the change.
    for item in paths.iter().filter_map(|path| now.values.get(*path)).flat_map(|list| &list.children) {
        let Some(mut spec) = item.get("spec").cloned() else { continue };
        let switch = item.text_at("name");
        let name = switch.or(spec.text_at("name")).unwrap_or_default().to_owned();
        let planned = |kind, name: &str, field| {
            new_value(differences, &format!("{kind}.{}.{field}", decode_name(name)))
        };
        let mut edited = false;
        for (ours, theirs) in SECURITY {
            let Some(value) = planned(if switch.is_some() { "switch" } else { "portgroup" }, &name, ours)
            else {
                continue;
            };
            let inherits = spec.get(&format!("policy.security.{theirs}")).is_none();
            if inherits
                && spec.text_at("vswitchName").and_then(|switch| planned("switch", switch, ours))
                    == Some(value)
            {
                continue;
            }
            let policy = spec.child_mut("policy", if switch.is_some() { SWITCH_ORDER } else { GROUP_ORDER });
            policy.child_mut("security", &[]).child_mut(theirs, &SECURITY.map(|(_, name)| name)).text =
                value.to_string().into();
            edited = true;
        }
        let request = match switch {
            _ if !edited => continue,
            Some(_) => {
                Element::call("UpdateVirtualSwitch", &manager, [Element::leaf("vswitchName", name), spec])
            }
            None => Element::call(
                "UpdatePortGroup",
                &manager,
                [Element::leaf("pgName", name), spec.named("portgrp")],
            ),
        };
        handle.client.write(&request).await?;
    }
    Ok(())
}
