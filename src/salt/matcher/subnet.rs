//! An address or a network, matched against the `ipv4` and `ipv6` grains.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Subnet(IpNet);

impl Subnet {
    /// Takes what Python's `ipaddress` takes: a prefix length, a netmask or a host mask, and no host bits.
    pub fn new(text: &str) -> Option<Subnet> {
        let Some((address, mask)) = text.split_once('/') else {
            return Some(Subnet(text.parse::<IpAddr>().ok()?.into()));
        };
        let address: IpAddr = address.parse().ok()?;
        let length = if mask.bytes().all(|byte| byte.is_ascii_digit()) {
            mask.parse().ok()?
        } else {
            let mask: Ipv4Addr = mask.parse().ok().filter(|_| address.is_ipv4())?;
            ipnet::ipv4_mask_to_prefix(mask).or_else(|_| ipnet::ipv4_mask_to_prefix(!mask)).ok()?
        };
        IpNet::new(address, length).ok().filter(|net| net.network() == address).map(Subnet)
    }

    pub fn matches(&self, grains: &Value) -> bool {
        let inside = |value: &Value| {
            value.as_str().and_then(|text| text.parse::<IpAddr>().ok()).is_some_and(|ip| self.0.contains(&ip))
        };
        match &grains[if self.0.addr().is_ipv4() { "ipv4" } else { "ipv6" }] {
            Value::Array(addresses) => addresses.iter().any(inside),
            one => inside(one),
        }
    }
}
