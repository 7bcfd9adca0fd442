//! A host's time servers.

use super::Definition;
use super::services::Service;
use crate::input::Fields;
use crate::kind::Kind;
use crate::settings::{Family, Setting};
use crate::states::{Access, Difference, Result, Want};
use crate::vsphere::Element;

pub const NTP_CONFIG: Definition = Definition {
    names: &["vmware_esxi.ntp_config", "esxi.ntp_configured"],
    kind: Some(Kind::Esxi),
    arguments: &["service_running", "ntp_servers", "service_policy", "service_restart"],
    inherited: &["update_datetime"],
    doc: "The host has these `ntp_servers`, in this order, and `ntpd` runs or not, with its start-up policy. \
          `service_restart` restarts it after a change.",
    parse: |_, fields| {
        fields.only("update_datetime", false.into())?;
        Ok(Box::new(Service::classic("ntpd", servers(fields)?, fields, NTP_CONFIG.arguments)?))
    },
};

pub fn servers(fields: &Fields) -> Result<Option<Want>> {
    let servers = fields.get("ntp_servers", super::names)?.map(Setting::List);
    Ok(Want::exactly(Family::Ntp, "servers", servers).map(|want| want.called("ntp_servers")))
}

pub(super) async fn write(access: &Access<'_>, servers: &Difference) -> Result<()> {
    let servers = servers
        .new_value()
        .into_iter()
        .flat_map(Setting::items)
        .map(|server| Element::leaf("server", server));
    let config = Element::node("config", [Element::node("ntpConfig", servers)]);
    let request =
        Element::call("UpdateDateTimeConfig", &access.handle.manager("dateTimeSystem").await?, [config]);
    access.handle.client.write(&request).await?;
    Ok(())
}
