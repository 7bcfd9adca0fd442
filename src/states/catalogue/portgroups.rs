//! The security policy of a datacenter's distributed port groups.

use super::network::{ARGUMENTS, Security};
use super::{Definition, new_value};
use crate::kind::Kind;
use crate::settings::Family;
use crate::settings::read::SECURITY;
use crate::states::{Access, Difference, Result};
use crate::vsphere::{Element, Error};

pub const PORTGROUP_SECURITY: Definition = Definition {
    names: &["vmware_datacenter.portgroup_security"],
    kind: Some(Kind::Datacenter),
    arguments: ARGUMENTS,
    inherited: &[],
    doc: "As `vmware_esxi.network_security`, for the distributed port groups that the glob `name` matches. Uplinks are left out.",
    parse: |name, fields| Security::parse(Family::Portgroups, name, fields),
};

pub(super) async fn write(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    const ORDER: &[&str] =
        &["inherited", "allowPromiscuous", "macChanges", "forgedTransmits", "macLearningPolicy"];
    for (label, group) in
        access.handle.portgroups(&["config.configVersion", "config.defaultPortConfig"]).await?
    {
        let planned = SECURITY
            .into_iter()
            .filter_map(|(ours, theirs)| Some((theirs, new_value(differences, &format!("{label}.{ours}"))?)));
        let planned: Vec<_> = planned.collect();
        if planned.is_empty() {
            continue;
        }
        let config =
            group.get("config.defaultPortConfig")?.ok_or_else(|| Error::lacks("defaultPortConfig"))?;
        let policy = config.get("macManagementPolicy").or(config.get("securityPolicy"));
        let mut policy = policy.ok_or_else(|| Error::lacks("security policy"))?.clone();
        let is_newer = policy.name == "macManagementPolicy";
        policy.child_mut("inherited", ORDER).text = "false".into();
        for (field, value) in planned {
            let wrapped =
                Element::node(field, [Element::leaf("inherited", false), Element::leaf("value", value)]);
            *policy.child_mut(field, ORDER) = if is_newer { Element::leaf(field, value) } else { wrapped };
        }
        let version =
            group.get("config.configVersion")?.map(|version| Element::leaf("configVersion", &version.text));
        let ports = Element::node("defaultPortConfig", [policy]).typed("VMwareDVSPortSetting");
        let spec = Element::node("spec", version.into_iter().chain([ports]));
        access
            .handle
            .client
            .task(&Element::call("ReconfigureDVPortgroup_Task", &group.object, [spec]))
            .await?;
    }
    Ok(())
}
