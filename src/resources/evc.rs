//! A cluster's Enhanced vMotion Compatibility mode.

use super::references::name_of;
use crate::settings::prelude::*;

pub static EVC: Resource = Resource {
    name: "evc",
    kinds: &[Kind::Cluster],
    manager: Manager::Returned(ReadMethod::new("EvcManager")),
    // A path cannot go into a subtype, which is where the mode is.
    source: Source::Properties(&["summary"]),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new("mode", Type::Name, "vSphere's key for it, such as `intel-broadwell` or `amd-zen`, or `disabled`")],
    own: &[],
    privileges: &["Host.Inventory.EditCluster"],
    tasks: &["evc"],
    read: |raw| {
        let mode = raw.value.text_at("currentEVCModeKey").filter(|mode| !mode.is_empty());
        Ok(entries::one("mode", Setting::Text(mode.unwrap_or(DISABLED).into())))
    },
    context: &[Input::OfManager(STATE), Input::Each(HOSTS, &["name", HIGHEST])],
    calls,
    risk: |_, _| Risk::Disruptive,
    states: States::Derived {
        present: "vmware_cluster.evc_configured",
        absent: None,
        getter: "vmware_cluster.get_evc",
        noun: "EVC mode",
        doc: "vCenter refuses a mode below what a running VM uses, which a dry run does not foresee.",
    },
};

const DISABLED: &str = "disabled";
const STATE: &str = "evcState";
const HOSTS: &[&str] = &["host"];
const HIGHEST: &str = "summary.maxEVCModeKey";

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let asked = changes[0].new_value("mode").map_or(DISABLED.into(), |mode| mode.to_string().to_lowercase());
    if asked == DISABLED {
        return Ok(vec![Call::new("DisableEvcMode_Task", [])]);
    }
    let modes = || now.context.get(STATE).into_iter().flat_map(|state| state.all("supportedEVCMode"));
    let find = |key: &str| modes().find(|mode| mode.text_at("key") == Some(key));
    let Some(mode) = find(&asked) else {
        let hint = input::hint(&asked, modes().filter_map(|mode| mode.text_at("key")).chain([DISABLED]));
        return Err(Refusal::new(format!("mode: '{asked}' is not an EVC mode of this vCenter; {hint}")));
    };
    let tier = |mode: &Element| mode.text_at("vendorTier").and_then(|tier| tier.parse::<i32>().ok());
    for host in now.context.each(HOSTS) {
        let Some(highest) = host.values.get(HIGHEST).and_then(|key| find(&key.text)) else { continue };
        if highest.text_at("vendor") != mode.text_at("vendor") || tier(highest) < tier(mode) {
            let (host, highest) = (name_of(host), highest.text_at("key").unwrap_or_default());
            return Err(Refusal::new(format!("mode: the processors of {host} lack {asked}; use {highest} or one below it")));
        }
    }
    Ok(vec![Call::new("ConfigureEvcMode_Task", [Element::leaf("evcModeKey", asked)])])
}
