//! A host's firewall rulesets.

use async_trait::async_trait;
use ipnet::IpNet;
use serde_json::Value;

use super::{Definition, dns, new_value, wanting};
use crate::input::{self, Fields};
use crate::invalid;
use crate::kind::Kind;
use crate::settings::{Family, Setting, Table, read};
use crate::states::{Access, Difference, Finding, Result, Seen, State, Want};
use crate::vsphere::Element;

/// vCenter manages a host through these.
const LIFELINES: [&str; 3] = ["vSphereClient", "vpxHeartbeats", "webAccess"];

pub const FIREWALL_CONFIGS: Definition = Definition {
    names: &["vmware_esxi.firewall_configs"],
    kind: Some(Kind::Esxi),
    arguments: &["config", "force"],
    inherited: &["drift_level"],
    doc: "Each ruleset in the list `config` is as its entry says: `name`, `enabled`, and `allowed_hosts` with `all_ip`, \
          `ip_address` and `ip_network`. Disabling or narrowing `vSphereClient`, `vpxHeartbeats` or `webAccess` needs `force`.",
    parse: |_, fields| {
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
    parse: |name, fields| {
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
        let set = |items| Setting::List(read::set(items));
        let values = [
            ("all_ip", hosts.get("all_ip", input::flag)?.map(Setting::Bool)),
            ("ip_address", hosts.get("ip_address", dns::addresses)?.map(set)),
            ("ip_network", hosts.get("ip_network", networks)?.map(set)),
            ("enabled", entry.get("enabled", input::flag)?.map(Setting::Bool)),
        ];
        wants.extend(
            values.map(|(field, value)| Want::exactly(Family::Firewall, format!("{name}.{field}"), value)),
        );
        rulesets.push((name, entry.get("force", input::flag)?.unwrap_or(forced)));
    }
    Ok(Box::new(Firewall { rulesets, wants: wanting(wants, &["enabled", "allowed_hosts"])? }))
}

fn networks(value: &Value) -> input::Result<Vec<String>> {
    let network = |text: String| match text.trim().parse::<IpNet>() {
        Ok(network) if network == network.trunc() => Ok(network.to_string()),
        Ok(network) => Err(invalid!("'{text}' has host bits set; the network is {}", network.trunc())),
        Err(_) => Err(invalid!("'{text}' is not a network such as 192.0.2.0/24")),
    };
    input::list(value)?.into_iter().map(network).collect()
}

/// Whom a ruleset lets in.
struct Opening {
    enabled: bool,
    all_ip: bool,
    addresses: Vec<String>,
    networks: Vec<String>,
}

impl Opening {
    /// As it will be once `differences` are written.
    fn of(name: &str, now: &Table, differences: &[Difference]) -> Self {
        let value = |field| {
            let key = format!("{name}.{field}");
            new_value(differences, &key).or(now.get(&key))
        };
        let flag = |field| value(field).is_some_and(Setting::is_true);
        let list = |field| value(field).map(|list| list.items().to_vec()).unwrap_or_default();
        Self {
            enabled: flag("enabled"),
            all_ip: flag("all_ip"),
            addresses: list("ip_address"),
            networks: list("ip_network"),
        }
    }

    fn listed(&self) -> impl Iterator<Item = &String> {
        self.addresses.iter().chain(&self.networks)
    }

    fn is_narrower_than(&self, before: &Opening) -> bool {
        let loses_some =
            before.all_ip || before.listed().any(|entry| !self.listed().any(|kept| kept == entry));
        before.enabled && (!self.enabled || (!self.all_ip && loses_some))
    }
}

#[async_trait]
impl State for Firewall {
    fn reads(&self) -> Vec<Family> {
        vec![Family::Firewall]
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        let now = seen.table(&Family::Firewall)?;
        if let Some((name, _)) =
            self.rulesets.iter().find(|(name, _)| now.get(&format!("{name}.enabled")).is_none())
        {
            return Err(format!(
                "'{name}' is not a ruleset of this host; {}",
                input::hint(name, now.names("enabled"))
            )
            .into());
        }
        let mut finding = self.wants.compare(seen)?;
        for (name, _) in &self.rulesets {
            let after = Opening::of(name, now, &finding.differences);
            match (after.enabled, after.all_ip, after.listed().next()) {
                (true, false, None) => {
                    finding.warnings.push(format!("{name} is enabled and allows nobody: its list is empty"))
                }
                (true, true, Some(_)) => finding
                    .warnings
                    .push(format!("{name} is open to all; its list counts only with all_ip: false")),
                _ => {}
            }
        }
        Ok(finding)
    }

    async fn check(&self, access: &Access, differences: &mut [Difference]) -> Result<()> {
        let now = access.seen.table(&Family::Firewall)?;
        let narrowed =
            |name: &str| Opening::of(name, now, differences).is_narrower_than(&Opening::of(name, now, &[]));
        match self
            .rulesets
            .iter()
            .find(|(name, forced)| !forced && LIFELINES.contains(&name.as_str()) && narrowed(name))
        {
            Some((name, _)) => Err(format!(
                "narrowing {name} could cut vCenter off from this host, so nothing was written; \
                 add `force: true` once you know that vCenter's address stays allowed"
            )
            .into()),
            None => Ok(()),
        }
    }
}

/// The list goes first, so that a ruleset is never open wider than asked.
pub(super) async fn write(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    let (client, manager) = (access.handle.client, access.handle.manager("firewallSystem").await?);
    let ruleset =
        |difference: &Difference| difference.key().rsplit_once('.').unwrap_or_default().0.to_owned();
    for group in differences.chunk_by(|a, b| ruleset(a) == ruleset(b)) {
        let name = ruleset(&group[0]);
        let after = Opening::of(&name, access.seen.table(&Family::Firewall)?, group);
        let switches = new_value(group, &format!("{name}.enabled")).is_some();
        if group.len() > usize::from(switches) {
            let network = |network: &String| {
                let (address, length) = network.split_once('/').unwrap_or_default();
                Element::node(
                    "ipNetwork",
                    [Element::leaf("network", address), Element::leaf("prefixLength", length)],
                )
            };
            let hosts = after.addresses.iter().map(|address| Element::leaf("ipAddress", address));
            let hosts =
                hosts.chain(after.networks.iter().map(network)).chain([Element::leaf("allIp", after.all_ip)]);
            let spec = Element::node("spec", [Element::node("allowedHosts", hosts)]);
            client
                .write(&Element::call("UpdateRuleset", &manager, [Element::leaf("id", &name), spec]))
                .await?;
        }
        if switches {
            let method = if after.enabled { "EnableRuleset" } else { "DisableRuleset" };
            client.write(&Element::call(method, &manager, [Element::leaf("id", &name)])).await?;
        }
    }
    Ok(())
}
