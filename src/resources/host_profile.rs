//! The host profile that is attached to a host, as far as it decides how the host joins Active Directory.

use crate::settings::prelude::*;

pub static HOST_PROFILE: Resource = Resource {
    name: "host_profile",
    kinds: &[Kind::Esxi],
    manager: Manager::OfServer("hostProfileManager"),
    source: Source::Gathered("host_profile", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Fields,
    fields: &[
        Field::new("name", Type::Text, "The profile's name").audit_only(),
        Field::new("join_method", Type::Text, "`proxy` or `password`, if the profile joins a domain").audit_only(),
    ],
    own: &["*"],
    privileges: &["Profile.View"],
    tasks: &["profile"],
    read: |raw| {
        let directory = raw.value.get("applyProfile.authentication.activeDirectory");
        let method = directory.filter(|it| it.flag_at("enabled") == Some(true)).map(|directory| {
            let policy = directory.all("policy").find(|policy| policy.text_at("id") == Some("JoinDomainMethodPolicy"));
            let by_proxy = policy.and_then(|policy| policy.text_at("policyOption.id")) == Some("FixedCAMConfigOption");
            Setting::Text(if by_proxy { "proxy" } else { "password" }.into())
        });
        Ok(Entries::default().text("name", raw.value, "name").add("join_method", method).table())
    },
    context: &[],
    calls: |_, _| Err(Refusal::new("host profiles are only audited; edit them in vCenter")),
    risk: |_, _| Risk::Disruptive,
    states: States::NotCaptured,
};

/// The profile's `config`, or an empty element where the host has none.
async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    const ATTACHED: ReadMethod = ReadMethod::new("FindAssociatedProfile");
    if !handle.client.session().await?.content.is_vcenter() {
        return Ok(Element::default());
    }
    match handle.ask(HOST_PROFILE.manager, ATTACHED, vec![handle.moref.element("entity")]).await?.reference_at("returnval") {
        Some(profile) => Ok(handle.client.property(&profile, "config").await?),
        None => Ok(Element::default()),
    }
}
