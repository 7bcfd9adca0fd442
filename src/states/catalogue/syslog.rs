//! A host's logging, which is a few advanced options and a firewall ruleset.

use serde_json::Value;

use super::{Definition, require_any};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::firewall::FIREWALL;
use crate::resources::options;
use crate::settings::Setting;
use crate::states::{Result, Rule, State, Want};

const OPTIONS: [(&str, &str); 5] = [
    ("loghost", "Syslog.global.logHost"),
    ("logdir", "Syslog.global.logDir"),
    ("logdir-unique", "Syslog.global.logDirUnique"),
    ("default-rotate", "Syslog.global.defaultRotate"),
    ("default-size", "Syslog.global.defaultSize"),
];

pub const SYSLOG_CONFIGURED: Definition = Definition {
    names: &["esxi.syslog_configured"],
    kind: Some(Kind::Esxi),
    arguments: &["syslog_configs", "firewall"],
    inherited: &["reset_service", "reset_syslog_config", "reset_configs"],
    doc: "Logging is set as the map `syslog_configs` says (`loghost`, `logdir`, `logdir-unique`, `default-rotate`, \
          `default-size`). `firewall` enables or disables the `syslog` ruleset.",
    parse: &|_, fields| parse(fields),
};

fn parse(fields: &Fields) -> Result<Box<dyn State>> {
    // The host reloads its logger by itself when one of these options is written.
    fields.only("reset_service", true.into())?;
    fields.only("reset_syslog_config", false.into())?;
    fields.only("reset_configs", Value::Null)?;
    let read = |configs| Fields::of(configs, &OPTIONS.map(|(name, _)| name), "a syslog setting");
    let configs = fields.get("syslog_configs", read)?.unwrap_or_default();
    let mut wants = Vec::new();
    for (name, key) in OPTIONS {
        let want = |value: &Value| {
            Want::new(options::OPTIONS.family(), key, Rule::equal(value.clone())).called(name)
        };
        wants.push(configs.raw(name).map(want));
    }
    let firewall = fields.get("firewall", input::flag)?.map(Setting::Bool);
    wants.push(
        Want::exactly(FIREWALL.family(), "syslog.enabled", firewall).map(|want| want.called("firewall")),
    );
    Ok(Box::new(require_any(wants, SYSLOG_CONFIGURED.arguments)?))
}
