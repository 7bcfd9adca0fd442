//! The releases of ESXi that a generated host can run.
//!
//! The tables of 8.0.3 are facts read from a host recorded in the test cassettes of `vmware/pyvmomi`
//! (Apache-2.0). The options of 6.7 are facts read from a recording in `lamw/govc-recordings`. Both are on GitHub.

use crate::model::{Value, data};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Release {
    #[value(name = "6.7", alias = "6.7.0")]
    V6,
    #[value(name = "8.0.3")]
    #[default]
    V8,
}

impl Release {
    pub(super) fn product(self) -> Value {
        let product = super::about("VMware ESXi", "24280767", "vmnix-x86", "embeddedEsx", "HostAgent");
        match self {
            Self::V8 => product,
            Self::V6 => product.merged(&data!("AboutInfo" {
                fullName: "VMware ESXi 6.7.0 build-17167734", version: "6.7.0", build: "17167734", apiVersion: "6.7.3",
            })),
        }
    }

    pub(super) fn options(self) -> impl Iterator<Item = [&'static str; 6]> {
        rows(match self {
            Self::V6 => include_str!("options-6.7.tsv"),
            Self::V8 => include_str!("options-8.0.3.tsv"),
        })
    }

    /// A host's `config.firewall`.
    pub(super) fn firewall(self) -> Value {
        let table = match self {
            Self::V6 => include_str!("rulesets-6.7.tsv"),
            Self::V8 => include_str!("rulesets-8.0.3.tsv"),
        };
        let rulesets =
            rows(table).map(|[key, label, service, enabled, required, controllable, configurable, rules]| {
                data!("HostFirewallRuleset" {
                    key: key,
                    label: label,
                    required: required,
                    rule: Value::list(rules.split(' ').map(rule)),
                    service: filled(service),
                    enabled: enabled,
                    allowedHosts: data!("HostFirewallRulesetIpList" { allIp: true }),
                    userControllable: filled(controllable),
                    ipListUserConfigurable: filled(configurable),
                })
                .prerendered()
            });
        data!("HostFirewallInfo" {
            defaultPolicy: data!("HostFirewallDefaultPolicy" { incomingBlocked: true, outgoingBlocked: true }),
            ruleset: Value::list(rulesets),
        })
    }
}

/// Reads `inbound/tcp/dst/80`, which may end in a range of ports.
fn rule(text: &str) -> Value {
    let [direction, protocol, port_type, port, end] = cells(text, &['/', '-']);
    data!("HostFirewallRule" {
        port: port, endPort: filled(end), direction: direction, portType: filled(port_type), protocol: protocol,
    })
}

fn rows<const N: usize>(table: &str) -> impl Iterator<Item = [&str; N]> {
    table.lines().skip(1).map(|line| cells(line, &['\t']))
}

/// Cells that the text lacks are empty.
fn cells<'a, const N: usize>(text: &'a str, separators: &[char]) -> [&'a str; N] {
    let mut cells = text.split(separators);
    std::array::from_fn(|_| cells.next().unwrap_or_default())
}

fn filled(cell: &str) -> Option<&str> {
    (!cell.is_empty()).then_some(cell)
}
