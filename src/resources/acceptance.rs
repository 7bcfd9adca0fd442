//! Which packages a host accepts.

use crate::settings::prelude::*;

pub static ACCEPTANCE: Resource = Resource {
    name: "acceptance",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("imageConfigManager"),
    source: Source::Method(ReadMethod::new("HostImageConfigGetAcceptance")),
    live: Live::AsWatched,
    layout: Layout::Fields,
    fields: &[Field::new("level", Type::Choice(LEVELS), "The least trusted packages that may be installed")],
    own: &[],
    privileges: &["Host.Config.Image"],
    tasks: &["acceptance"],
    read: |raw| {
        let level = raw.value.text_at("returnval").ok_or(ReadError::Unset("acceptance level"))?;
        Ok(entries::one("level", Setting::Text(level.into())))
    },
    context: &[],
    calls: |changes, _| {
        let level = changes[0].new_value("level").map(|level| Element::leaf("newAcceptanceLevel", level));
        Ok(vec![Call::new("UpdateHostImageAcceptanceLevel", level)])
    },
    risk: |_, _| Risk::Safe,
    states: States::Written {
        capture: |sls, original| {
            let arguments = json!({"acceptance_level": original.value("level")});
            sls.state("acceptance level", "vmware_esxi.acceptance_level", arguments);
        },
        capture_reads: &[],
    },
};

/// The second spellings are esxcli's and the STIG's.
const LEVELS: &[&[&str]] = &[
    &["vmware_certified"],
    &["vmware_accepted"],
    &["partner", "PartnerSupported"],
    &["community", "CommunitySupported"],
];
