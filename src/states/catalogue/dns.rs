//! A host's name servers and domains.

use std::net::IpAddr;

use serde_json::Value;

use super::{Definition, wanting};
use crate::input;
use crate::invalid;
use crate::kind::Kind;
use crate::settings::{Family, Setting};
use crate::states::{Access, Difference, Result, Want};
use crate::vsphere::Element;

pub const DNS_CONFIG: Definition = Definition {
    names: &["vmware_esxi.dns_config"],
    kind: Some(Kind::Esxi),
    arguments: &["servers", "search_domains", "domain_name"],
    inherited: &[],
    doc: "The host has these DNS `servers` and `search_domains`, in this order, and this `domain_name`.",
    parse: |_, fields| {
        let wants = [
            Want::exactly(Family::Dns, "servers", fields.get("servers", addresses)?.map(Setting::List)),
            Want::exactly(
                Family::Dns,
                "search_domains",
                fields.get("search_domains", super::names)?.map(Setting::List),
            ),
            Want::exactly(
                Family::Dns,
                "domain_name",
                fields
                    .get("domain_name", |name| super::names(name).and(input::text(name)))?
                    .map(Setting::Text),
            ),
        ];
        Ok(Box::new(wanting(wants, DNS_CONFIG.arguments)?))
    },
};

/// IP addresses, as vSphere spells them.
pub(super) fn addresses(value: &Value) -> input::Result<Vec<String>> {
    let address = |text: String| match text.trim().parse::<IpAddr>() {
        Ok(address) => Ok(address.to_string()),
        Err(_) => Err(invalid!("'{text}' is not an IP address such as 192.0.2.1")),
    };
    input::list(value)?.into_iter().map(address).collect()
}

pub(super) fn check(access: &Access) -> Result<()> {
    if access.seen.table(&Family::Dns)?.get("dhcp").is_some_and(Setting::is_true) {
        return Err(
            "this host takes its DNS settings from DHCP; change them there, or give the host static ones"
                .to_owned()
                .into(),
        );
    }
    Ok(())
}

pub(super) async fn write(access: &Access<'_>, differences: &[Difference]) -> Result<()> {
    let now = access.seen.table(&Family::Dns)?;
    let value = |key| super::new_value(differences, key).or(now.get(key));
    let text = |name, key| Element::leaf(name, value(key).map(Setting::to_string).unwrap_or_default());
    let list = |name, key| {
        value(key).into_iter().flat_map(Setting::items).map(move |item| Element::leaf(name, item))
    };
    let fields =
        [Element::leaf("dhcp", false), text("hostName", "host_name"), text("domainName", "domain_name")];
    let fields =
        fields.into_iter().chain(list("address", "servers")).chain(list("searchDomain", "search_domains"));
    let config = Element::node("config", fields);
    access
        .handle
        .client
        .write(&Element::call("UpdateDnsConfig", &access.handle.manager("networkSystem").await?, [config]))
        .await?;
    Ok(())
}
