//! A host's time servers.

use crate::settings::prelude::*;

pub static NTP: Resource = Resource {
    name: "ntp",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("dateTimeSystem"),
    source: Source::Properties(&["config.dateTimeInfo"]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshDateTimeSystem")),
    layout: Layout::Fields,
    fields: &[Field::new("servers", Type::List(Item::Word), "The time servers")],
    own: &[],
    privileges: &["Host.Config.DateTime"],
    tasks: &["datetime"],
    read: |raw| {
        let servers = raw.value.get("ntpConfig").map(|ntp| ntp.texts("server"));
        Ok(entries::one("servers", Setting::List(servers.unwrap_or_default())))
    },
    context: &[],
    calls: |changes, _| {
        let servers = Element::node("ntpConfig", Setting::leaves(changes[0].new_value("servers"), "server"));
        Ok(vec![Call::new("UpdateDateTimeConfig", [Element::node("config", [servers])])])
    },
    risk: |_, _| Risk::Safe,
    states: States::Written {
        capture: |sls, original| {
            let arguments = json!({"ntp_servers": original.value("servers"), "service_restart": true});
            sls.state("time servers", "vmware_esxi.ntp_config", arguments);
        },
        capture_reads: &[],
    },
};
