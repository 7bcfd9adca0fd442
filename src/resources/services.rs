//! A host's services.

use crate::settings::prelude::*;

pub static SERVICES: Resource = Resource {
    name: "services",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("serviceSystem"),
    source: Source::Properties(&["config.service"]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshServices")),
    layout: Layout::Items,
    fields: &[
        Field::new("running", Type::Flag, "It runs"),
        Field::new("policy", Type::Choice(&[&["on"], &["off"], &["automatic"]]), "When it starts"),
    ],
    own: &[],
    privileges: &["Host.Config.NetService"],
    tasks: &["servicesystem"],
    read: |raw| {
        let mut entries = Entries::default();
        for service in raw.value.all("service") {
            entries.item(service.text_at("key").unwrap_or_default());
            entries.flag("running", service, "running").text("policy", service, "policy");
        }
        Ok(entries.table())
    },
    context: &[],
    calls: |changes, _| Ok(changes.iter().flat_map(calls).collect()),
    risk: |change, _| {
        let stops = change.restarts || change.new_value("running").is_some_and(|running| !running.is_true());
        if stops && SERVE_OTHERS.contains(&change.item.as_str()) { Risk::Disruptive } else { Risk::Safe }
    },
    states: States::Written { capture, capture_reads: &[] },
};

/// Logins, vCenter or HA depend on these.
const SERVE_OTHERS: [&str; 6] = ["DCUI", "TSM", "TSM-SSH", "lwsmd", "vpxa", HA_AGENT];
/// vSphere HA switches it on and off by itself.
const HA_AGENT: &str = "vmware-fdm";

fn calls(change: &Change) -> Vec<Call> {
    let id = || Element::leaf("id", &change.item);
    let call = |edit: &Edit| match &edit.new {
        Some(Setting::Bool(true)) => Call::new("StartService", [id()]),
        Some(Setting::Bool(false)) => Call::new("StopService", [id()]),
        policy => {
            let policy = policy.iter().map(|policy| Element::leaf("policy", policy));
            Call::new("UpdateServicePolicy", [id()].into_iter().chain(policy))
        }
    };
    change.edits.iter().map(call).chain(change.restarts.then(|| Call::new("RestartService", [id()]))).collect()
}

fn capture(sls: &mut Sls, original: &Original) {
    for name in original.table.names("running").filter(|name| *name != HA_AGENT) {
        let runs = original.value(&format!("{name}.running")) == true;
        let function = if runs { "vmware_esxi.service_running" } else { "vmware_esxi.service_dead" };
        let arguments = json!({"name": name, "policy": original.value(&format!("{name}.policy"))});
        sls.state(&format!("service {name}"), function, arguments);
    }
}
