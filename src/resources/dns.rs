//! A host's name, name servers and domains.

use super::addresses::is_on_default_stack;
use super::vswitches::VMKERNEL;
use crate::settings::prelude::*;

pub static DNS: Resource = Resource {
    name: "dns",
    kinds: &[Kind::Esxi],
    manager: Manager::OfHost("networkSystem"),
    source: Source::Properties(&["config.network.dnsConfig"]),
    live: Live::AfterRefresh(ReadMethod::new("RefreshNetworkSystem")),
    layout: Layout::Fields,
    fields: &[
        Field::new("dhcp", Type::Flag, "The rest comes from DHCP"),
        Field::new("host_name", Type::Name, "The host's name, without its domain"),
        Field::new("domain_name", Type::Name, "The host's domain"),
        Field::new("servers", Type::List(Item::Address), "The name servers"),
        Field::new("search_domains", Type::List(Item::Word), "The domains that are tried for a short name"),
    ],
    own: &["host_name"],
    privileges: &["Host.Config.Network"],
    tasks: &["dns", "updatenetworkconfig"],
    read: |raw| Ok(table(raw.value)),
    context: &[Input::Property(VMKERNEL)],
    calls,
    risk: |_, _| Risk::Disruptive,
    states: States::Written { capture, capture_reads: &[] },
};

pub fn table(config: &Element) -> Table {
    let domains = config.texts("searchDomain").into_iter().filter(|text| !text.is_empty());
    let mut entries = Entries::default();
    entries.flag("dhcp", config, "dhcp").text("host_name", config, "hostName");
    entries.text("domain_name", config, "domainName").list("servers", entries::addresses(config, "address"));
    entries.list("search_domains", domains.collect()).table()
}

fn uses_dhcp(table: &Table) -> bool {
    table.get("dhcp").is_some_and(Setting::is_true)
}

fn calls(changes: &[Change], now: &Now) -> Result<Vec<Call>, Refusal> {
    let value = |field| changes[0].after(field, now.table);
    let is_dhcp = value("dhcp").is_some_and(Setting::is_true);
    if is_dhcp && !changes[0].edits_any(&["dhcp"]) {
        return Err(Refusal::new(
            "this host takes its DNS settings from DHCP; change them there, or give the host static ones with `dhcp: false`",
        ));
    }
    let text = |name, field| Element::leaf(name, value(field).map(Setting::to_string).unwrap_or_default());
    let mut config = vec![Element::leaf("dhcp", is_dhcp)];
    if is_dhcp {
        let mut adapters = now.context.list(VMKERNEL).iter().filter(|adapter| is_on_default_stack(adapter));
        let device = adapters.find(|adapter| adapter.flag_at("spec.ip.dhcp") == Some(true)).and_then(|adapter| adapter.text_at("device"));
        let none = || Refusal::new("dhcp: no VMkernel adapter of this host uses DHCP; give one `network_type: dhcp` first");
        config.push(Element::leaf("virtualNicDevice", device.ok_or_else(none)?));
    }
    config.extend([text("hostName", "host_name"), text("domainName", "domain_name")]);
    if !is_dhcp {
        config.extend(Setting::leaves(value("servers"), "address"));
        config.extend(Setting::leaves(value("search_domains"), "searchDomain"));
    }
    Ok(vec![Call::new("UpdateDnsConfig", [Element::node("config", config)])])
}

fn capture(sls: &mut Sls, original: &Original) {
    if uses_dhcp(original.table) {
        return sls.leave_out("since it comes from DHCP", ["dns"]);
    }
    sls.state("dns", "vmware_esxi.dns_config", original.values(&["servers", "search_domains", "domain_name"]));
}
