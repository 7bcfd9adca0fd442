//! The licence that a host or a vCenter has been given. Its key is a secret, and is not kept.

use crate::settings::prelude::*;

pub static LICENSE: Resource = Resource {
    name: "license",
    kinds: &[Kind::VCenter, Kind::Esxi],
    manager: Manager::OfServer("licenseManager"),
    source: Source::Gathered("license", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Fields,
    fields: &[
        Field::new("edition", Type::Text, "Its edition, which is `eval` for an evaluation").audit_only(),
        Field::new("expires", Type::Text, "When it ends, or `never`").audit_only(),
    ],
    own: &["*"],
    privileges: &["System.View"],
    tasks: &["license"],
    read: |raw| {
        let edition = raw.value.text_at("assignedLicense.editionKey").ok_or(ReadError::Unset("licence"))?;
        let expires = match expiry(raw.value) {
            None if edition == "eval" => return Err(ReadError::Unset("end of its evaluation")),
            found => found.unwrap_or("never"),
        };
        Ok([("edition", edition), ("expires", expires)].map(|(key, text)| (key, Setting::Text(text.into()))).into_iter().collect())
    },
    context: &[],
    calls: |_, _| Err(Refusal::new("licences are only audited; assign them in vCenter")),
    risk: |_, _| Risk::Disruptive,
    states: States::NotCaptured,
};

/// An assignment, or the same shape made of a standalone host's own licence.
async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    const ASSIGNED: ReadMethod = ReadMethod::new("QueryAssignedLicenses");
    let (client, manager) = (handle.client, handle.manager(LICENSE.manager).await?);
    let session = client.session().await?;
    if !session.content.is_vcenter() {
        let own = client.property(&manager, "licenses").await?.children.into_iter().take(1);
        return Ok(Element::node("license", own.map(|license| license.named("assignedLicense"))));
    }
    let assigner = client.property(&manager, "licenseAssignmentManager").await?.reference();
    let assigner = assigner.ok_or(ReadError::Unset("manager of licence assignments"))?;
    let id = if handle.moref.class == Kind::Esxi.class() { &handle.moref.id } else { session.content.about("instanceUuid") };
    let mut reply = client.query(ASSIGNED, &assigner, [Element::leaf("entityId", id)]).await?;
    Ok(reply.take("returnval").unwrap_or_default())
}

/// The licence's own date comes first. An evaluation's is among the assignment's properties.
fn expiry(element: &Element) -> Option<&str> {
    match element.text_at("key") {
        Some("expirationDate") => element.text_at("value"),
        Some("Evaluation") => element.get("value").and_then(expiry),
        _ => {
            let is_evaluation = element.text_at("assignedLicense.editionKey") == Some("eval");
            let counts = |child: &&Element| is_evaluation || child.text_at("key") != Some("Evaluation");
            element.children.iter().filter(counts).find_map(expiry)
        }
    }
}
