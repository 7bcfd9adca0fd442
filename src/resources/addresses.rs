//! The addresses that a host has, and those that it must go on reaching.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};

use super::iscsi::BUS_ADAPTERS;
use super::nfs::VOLUMES;
use super::vswitches::VMKERNEL;
use crate::settings::prelude::*;

pub(super) const VCENTER: &str = "summary.managementServerIp";
pub(super) const DEFAULT_STACK: &str = "defaultTcpipStack";

pub(super) fn ipv4(field: &str, text: &str) -> Result<Ipv4Addr, Refusal> {
    text.parse()
        .map_err(|_| Refusal::new(format!("{field}: '{text}' is not an IPv4 address such as 192.0.2.1")))
}

pub(super) fn spell_ip(text: &str) -> Result<String, String> {
    text.parse::<IpAddr>()
        .map(|address| address.to_string())
        .map_err(|_| format!("'{text}' is not an IP address such as 192.0.2.1"))
}

pub(super) fn spell_ipv4(text: &str) -> Result<String, String> {
    let address = text
        .parse::<Ipv4Addr>()
        .ok()
        .filter(|it| !it.is_unspecified() && !it.is_loopback() && !it.is_multicast());
    address
        .map(|address| address.to_string())
        .ok_or(format!("'{text}' is not an IPv4 address such as 192.0.2.1"))
}

/// Empty text is none.
pub(super) fn spell_gateway(text: &str) -> Result<String, String> {
    if text.is_empty() { Ok(String::new()) } else { spell_ipv4(text) }
}

/// It also takes the length of a prefix.
pub(super) fn spell_mask(text: &str) -> Result<String, String> {
    let length = text
        .trim_start_matches('/')
        .parse()
        .ok()
        .or_else(|| ipnet::ipv4_mask_to_prefix(text.parse().ok()?).ok());
    let network = length
        .filter(|length| *length > 0)
        .and_then(|length| Ipv4Net::new(Ipv4Addr::UNSPECIFIED, length).ok());
    network
        .map(|network| network.netmask().to_string())
        .ok_or(format!("'{text}' is not a mask such as 255.255.255.0"))
}

/// From a `HostIpRouteConfig`. Empty text is none.
pub(super) fn gateway(config: &Element) -> &str {
    config.text_at("defaultGateway").filter(|address| *address != "0.0.0.0").unwrap_or_default()
}

/// The adapter's IPv4 address and prefix. One that waits for DHCP has none.
pub(super) fn interface(adapter: &Element) -> Option<Ipv4Net> {
    let [address, mask] = ["spec.ip.ipAddress", "spec.ip.subnetMask"]
        .map(|path| adapter.text_at(path)?.parse::<Ipv4Addr>().ok());
    Ipv4Net::with_netmask(address.filter(|address| !address.is_unspecified())?, mask?).ok()
}

/// Without IPv6's link-local one, which every adapter shares.
pub(super) fn subnets(adapter: &Element) -> Vec<IpNet> {
    let v6 = adapter.get("spec.ip.ipV6Config").into_iter().flat_map(|config| config.all("ipV6Address"));
    let v6 = v6.filter_map(|it| {
        format!("{}/{}", it.text_at("ipAddress")?, it.text_at("prefixLength")?).parse::<IpNet>().ok()
    });
    let all = interface(adapter)
        .map(IpNet::V4)
        .into_iter()
        .chain(v6.filter(|network| !is_link_local(network.addr())));
    all.map(|network| network.trunc()).collect()
}

fn is_link_local(address: IpAddr) -> bool {
    matches!(address, IpAddr::V6(address) if address.is_unicast_link_local())
}

pub(super) fn is_on_default_stack(adapter: &Element) -> bool {
    adapter.text_at("spec.netStackInstanceKey").is_none_or(|stack| stack == DEFAULT_STACK)
}

/// The name that the host would give a new adapter.
pub(super) fn next_device(now: &Now) -> String {
    let is_free = |name: &String| {
        now.context.list(VMKERNEL).iter().all(|adapter| adapter.text_at("device") != Some(name))
    };
    (0..).map(|number| format!("vmk{number}")).find(is_free).unwrap_or_default()
}

/// A router must be next to one of the host's adapters.
pub(super) fn check_gateway(gateway: IpAddr, now: &Now) -> Result<(), Refusal> {
    let adapters = now.context.list(VMKERNEL).iter().filter(|adapter| is_on_default_stack(adapter));
    let subnets: Vec<_> = adapters.flat_map(subnets).collect();
    if subnets.iter().any(|subnet| subnet.contains(&gateway)) {
        return Ok(());
    }
    let reason = format!(
        "gateway: {gateway} is on no subnet of this host; give an address in {}",
        input::join(subnets)
    );
    Err(Refusal::new(reason).until_changed([format!("vmkernel_adapters.{}", next_device(now))]))
}

/// The host's NFS servers and iSCSI targets, each an address or a name.
pub(super) fn storage_servers<'a>(now: &Now<'a>) -> Vec<&'a str> {
    let mounts = now.context.get(VOLUMES).into_iter().flat_map(|all| all.all("mountInfo"));
    let nfs = mounts
        .filter_map(|mount| mount.get("volume"))
        .flat_map(|it| it.all("remoteHost").chain(it.all("remoteHostNames")));
    let adapters = now.context.list(BUS_ADAPTERS).iter();
    let targets = adapters
        .flat_map(|adapter| adapter.all("configuredSendTarget").chain(adapter.all("configuredStaticTarget")));
    nfs.chain(targets.filter_map(|target| target.get("address")))
        .flat_map(|server| server.text.split(','))
        .collect()
}
