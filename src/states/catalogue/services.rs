//! A host's services.

use async_trait::async_trait;
use serde_json::Value;

use super::{Definition, wanting};
use crate::input::{self, Fields};
use crate::kind::Kind;
use crate::settings::live::Handle;
use crate::settings::{Family, Setting, Table};
use crate::states::{Access, Difference, Finding, Result, Seen, State, Want};
use crate::vsphere::Element;

pub const SERVICE_RUNNING: Definition = Definition {
    names: &["vmware_esxi.service_running"],
    kind: Some(Kind::Esxi),
    arguments: &["policy"],
    inherited: &[],
    doc: "The service `name` runs, with the start-up `policy` (`on`, `off` or `automatic`) if given. `watch` restarts it.",
    parse: |name, fields| {
        Ok(Box::new(Service {
            on_watch: true,
            ..Service::new(name, Some(true), fields.get("policy", policy)?)
        }))
    },
};

pub const SERVICE_DEAD: Definition = Definition {
    names: &["vmware_esxi.service_dead"],
    kind: Some(Kind::Esxi),
    arguments: &["policy"],
    inherited: &[],
    doc: "The service `name` is stopped, with the start-up `policy` if given.",
    parse: |name, fields| Ok(Box::new(Service::new(name, Some(false), fields.get("policy", policy)?))),
};

pub const SSH_CONFIGURED: Definition = Definition {
    names: &["esxi.ssh_configured"],
    kind: Some(Kind::Esxi),
    arguments: &["service_running", "service_policy", "service_restart"],
    inherited: &["ssh_key", "ssh_key_file", "certificate_verify"],
    doc: "The SSH service runs or not, with its start-up policy. `service_restart` restarts it after a change.",
    parse: |_, fields| {
        fields.only("ssh_key", Value::Null)?;
        fields.only("ssh_key_file", Value::Null)?;
        Ok(Box::new(Service::classic("TSM-SSH", None, fields, SSH_CONFIGURED.arguments)?))
    },
};

pub fn policy(value: &Value) -> input::Result<String> {
    input::choice(value, &["on", "off", "automatic"])
}

/// One service, with the settings that it serves.
pub struct Service {
    name: String,
    /// The settings come first, so that a service that is started has them.
    wants: Vec<Want>,
    restart: bool,
    on_watch: bool,
}

impl Service {
    pub fn new(name: &str, running: Option<bool>, policy: Option<String>) -> Self {
        let want = |field: &str, value| {
            Want::exactly(Family::Services, format!("{name}.{field}"), value).map(|want| want.called(field))
        };
        let wants = [want("policy", policy.map(Setting::Text)), want("running", running.map(Setting::Bool))];
        Self {
            name: name.into(),
            wants: wants.into_iter().flatten().collect(),
            restart: false,
            on_watch: false,
        }
    }

    /// From the `service_*` arguments of Salt's classic states.
    pub(super) fn classic(
        name: &str,
        setting: Option<Want>,
        fields: &Fields,
        arguments: &[&str],
    ) -> Result<Self> {
        let running = fields.get("service_running", input::flag)?;
        let own = Self::new(name, running, fields.get("service_policy", policy)?).wants;
        let own = own.into_iter().map(|want| Some(want.clone().called(format!("service_{}", want.field))));
        let restart = fields.get("service_restart", input::flag)?.unwrap_or(false);
        let wants = wanting([setting].into_iter().chain(own), &arguments[..arguments.len() - 1])?;
        Ok(Self { name: name.into(), wants, restart, on_watch: running == Some(true) })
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

#[async_trait]
impl State for Service {
    fn reads(&self) -> Vec<Family> {
        let others = self.wants.reads().into_iter().filter(|family| *family != Family::Services);
        others.chain([Family::Services]).collect()
    }

    fn compare(&self, seen: &Seen) -> Result<Finding> {
        must_exist(seen.table(&Family::Services)?, &self.name)?;
        self.wants.compare(seen)
    }

    async fn apply(&self, access: &Access, differences: &[Difference]) -> Result<()> {
        super::write(access, differences).await?;
        let key = format!("{}.running", self.name);
        let was_running = access.seen.table(&Family::Services)?.get(&key).is_some_and(Setting::is_true);
        if self.restart && was_running && super::new_value(differences, &key).is_none() {
            act(&access.handle, "RestartService", &self.name).await?;
        }
        Ok(())
    }

    fn watched_service(&self) -> Option<&str> {
        self.on_watch.then_some(&self.name)
    }
}

pub async fn act(handle: &Handle<'_>, method: &str, service: &str) -> Result<()> {
    let request =
        Element::call(method, &handle.manager("serviceSystem").await?, [Element::leaf("id", service)]);
    handle.client.write(&request).await?;
    Ok(())
}

pub(super) async fn write(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    let handle = &access.handle;
    for difference in differences {
        let service = difference.key().rsplit_once('.').unwrap_or_default().0;
        match difference.new_value() {
            Some(Setting::Bool(true)) => act(handle, "StartService", service).await?,
            Some(Setting::Bool(false)) => act(handle, "StopService", service).await?,
            policy => {
                let arguments = [Element::leaf("id", service)]
                    .into_iter()
                    .chain(policy.map(|p| Element::leaf("policy", p)));
                handle
                    .client
                    .write(&Element::call(
                        "UpdateServicePolicy",
                        &handle.manager("serviceSystem").await?,
                        arguments,
                    ))
                    .await?;
            }
        }
    }
    Ok(())
}
