//! A host's services, and its time servers, which Salt's classic state sets together with their service.

use serde_json::Value;

use super::{Definition, require_any};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::resources::ntp::NTP;
use crate::resources::services::SERVICES;
use crate::settings::{Change, Family, Setting, Table};
use crate::states::{Difference, Result, Rule, Seen, State, Want};

pub const SERVICE_RUNNING: Definition = Definition {
    names: &["vmware_esxi.service_running"],
    kind: Some(Kind::Esxi),
    arguments: &["policy"],
    inherited: &[],
    doc: "The service `name` runs, with the start-up `policy` (`on`, `off` or `automatic`) if given. `watch` restarts it.",
    parse: &|name, fields| {
        Ok(Box::new(Service {
            on_watch: true,
            ..Service::new(name.text, Some(true), fields.get("policy", policy)?)
        }))
    },
};

pub const SERVICE_DEAD: Definition = Definition {
    names: &["vmware_esxi.service_dead"],
    kind: Some(Kind::Esxi),
    arguments: &["policy", "missing_ok"],
    inherited: &[],
    doc: "The service `name` is stopped, with the start-up `policy` if given. With `missing_ok`, a host that lacks it passes.",
    parse: &|name, fields| {
        let missing_ok = fields.get("missing_ok", input::flag)?.unwrap_or(false);
        Ok(Box::new(Service {
            missing_ok,
            ..Service::new(name.text, Some(false), fields.get("policy", policy)?)
        }))
    },
};

pub const SSH_CONFIGURED: Definition = Definition {
    names: &["esxi.ssh_configured"],
    kind: Some(Kind::Esxi),
    arguments: &["service_running", "service_policy", "service_restart"],
    inherited: &["ssh_key", "ssh_key_file", "certificate_verify"],
    doc: "The SSH service runs or not, with its start-up policy. `service_restart` restarts it after a change.",
    parse: &|_, fields| {
        fields.only("ssh_key", Value::Null)?;
        fields.only("ssh_key_file", Value::Null)?;
        Ok(Box::new(Service::classic("TSM-SSH", None, fields, SSH_CONFIGURED.arguments)?))
    },
};

pub const NTP_CONFIG: Definition = Definition {
    names: &["vmware_esxi.ntp_config", "esxi.ntp_configured"],
    kind: Some(Kind::Esxi),
    arguments: &["service_running", "ntp_servers", "service_policy", "service_restart", "accept"],
    inherited: &["update_datetime"],
    doc: "The host has these `ntp_servers`, in this order, and `ntpd` runs or not, with its start-up policy. \
          `service_restart` restarts it after a change. `accept` takes tests for `ntp_servers`.",
    parse: &|_, fields| {
        fields.only("update_datetime", false.into())?;
        let by_field =
            |accept| Fields::of(accept, &["ntp_servers"], "a field; write accept: {field: {test: …}}");
        let accept = fields.get("accept", by_field)?.unwrap_or_default();
        let mut servers = ntp_servers(fields)?;
        if let Some(tests) = accept.raw("ntp_servers") {
            let rule = Rule::new(servers.and_then(|want| want.rule.value), Some(tests))?;
            servers = Some(Want::new(NTP.family(), "servers", rule).called("ntp_servers"));
        }
        Ok(Box::new(Service::classic("ntpd", servers, fields, &NTP_CONFIG.arguments[..4])?))
    },
};

pub fn ntp_servers(fields: &Fields) -> Result<Option<Want>> {
    Ok(Want::argument(NTP.family(), "servers", fields, "ntp_servers")?.map(|want| want.called("ntp_servers")))
}

pub fn policy(value: &Value) -> input::Result<String> {
    Ok(SERVICES.family().type_of("policy").parse(value, &Setting::Int(0))?.to_string())
}

/// One service, with the settings that it serves.
pub struct Service {
    name: String,
    /// The settings come first, so that a service that is started has them.
    wants: Vec<Want>,
    restart: bool,
    on_watch: bool,
    missing_ok: bool,
}

impl Service {
    pub fn new(name: &str, running: Option<bool>, policy: Option<String>) -> Self {
        let want = |field: &str, value| {
            Want::exactly(SERVICES.family(), format!("{name}.{field}"), value).map(|want| want.called(field))
        };
        let wants = [want("policy", policy.map(Setting::Text)), want("running", running.map(Setting::Bool))];
        Self {
            name: name.into(),
            wants: wants.into_iter().flatten().collect(),
            restart: false,
            on_watch: false,
            missing_ok: false,
        }
    }

    /// From the `service_*` arguments of Salt's classic states.
    fn classic(name: &str, setting: Option<Want>, fields: &Fields, arguments: &[&str]) -> Result<Self> {
        let running = fields.get("service_running", input::flag)?;
        let own = Self::new(name, running, fields.get("service_policy", policy)?).wants;
        let own = own.into_iter().map(|want| Some(want.clone().called(format!("service_{}", want.field))));
        let restart = fields.get("service_restart", input::flag)?.unwrap_or(false);
        let wants = require_any([setting].into_iter().chain(own), &arguments[..arguments.len() - 1])?;
        Ok(Self { name: name.into(), wants, restart, on_watch: running == Some(true), missing_ok: false })
    }
}

pub fn must_exist(services: &Table, name: &str) -> Result<()> {
    if services.get(&format!("{name}.running")).is_none() {
        return Err(format!(
            "'{name}' is not a service of this host; {}",
            input::hint(name, services.names("running"))
        )
        .into());
    }
    Ok(())
}

impl State for Service {
    fn reads(&self) -> Vec<Family> {
        let others = self.wants.reads().into_iter().filter(|family| *family != SERVICES.family());
        others.chain([SERVICES.family()]).collect()
    }

    fn wants(&self, seen: &Seen) -> Result<Vec<Want>> {
        match must_exist(seen.table(&SERVICES.family())?, &self.name) {
            Ok(()) => Ok(self.wants.clone()),
            Err(_) if self.missing_ok => Ok(Vec::new()),
            Err(missing) => Err(missing),
        }
    }

    fn changes(&self, seen: &Seen, differences: &[Difference]) -> Vec<Change> {
        let (family, key) = (SERVICES.family(), format!("{}.running", self.name));
        let runs = seen.table(&family).is_ok_and(|table| table.json(&key) == true);
        let restarts = self.restart && runs && differences.iter().all(|difference| difference.key() != key);
        Difference::changes(differences)
            .into_iter()
            .chain(restarts.then(|| Change::restart(&family, &self.name)))
            .collect()
    }

    fn watched_service(&self) -> Option<&str> {
        self.on_watch.then_some(&self.name)
    }
}
