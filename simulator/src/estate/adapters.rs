//! What follows from a host's VMkernel adapters: the services that they carry, and its routes.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::Release;
use crate::model::{Value, data};

pub const DEFAULT_STACK: &str = "defaultTcpipStack";
/// The gateway of a route to a network that an adapter is on.
pub const ON_LINK: &str = "0.0.0.0";
pub const SERVICES: &str = "virtualNicManagerInfo.netConfig";

/// Each service, and whether 6.7 has it.
const KINDS: [(&str, bool); 12] = [
    ("faultToleranceLogging", true),
    ("management", true),
    ("nvmeRdma", false),
    ("nvmeTcp", false),
    ("ptp", false),
    ("vSphereBackupNFC", false),
    ("vSphereProvisioning", true),
    ("vSphereReplication", true),
    ("vSphereReplicationNFC", true),
    ("vmotion", true),
    ("vsan", true),
    ("vsanWitness", true),
];

/// The services of a release, with no adapter yet.
pub fn services(release: Release) -> Value {
    let kinds = KINDS.iter().filter(|(_, is_old)| *is_old || release != Release::V6);
    let all = kinds.map(
        |&(kind, _)| data!("VirtualNicManagerNetConfig" { nicType: kind, multiSelectAllowed: kind != "ptp" }),
    );
    data!("HostVirtualNicManagerInfo" { netConfig: Value::list(all) })
}

pub fn stacks() -> Value {
    Value::list(["vSphereProvisioning", "vmotion", DEFAULT_STACK].map(|key| {
        data!("HostNetStackInstance" {
            key: key,
            name: (key == DEFAULT_STACK).then_some(key),
            dnsConfig: data!("HostDnsConfig" { dhcp: false, hostName: "", domainName: "" }),
            ipRouteConfig: data!("HostIpRouteConfig" {}),
            requestedMaxNumberOfConnections: 11_000,
            congestionControlAlgorithm: "newreno",
            ipV6Enabled: true,
        })
    }))
}

pub fn stack_of(adapter: &Value) -> &str {
    let stack = adapter.get("spec.netStackInstanceKey");
    if stack.is_set() { stack.text() } else { DEFAULT_STACK }
}

/// Whether the host with this `config` has selected an adapter for a service.
pub fn carries(config: &Value, service: &str, device: &str) -> bool {
    let found = config.get(SERVICES).find("nicType", service);
    found.is_some_and(|it| it.get("selectedVnic").texts().any(|key| key.rsplit('-').next() == Some(device)))
}

/// `config` with every service's candidates listed anew. An adapter on a service's own stack always carries
/// it.
pub fn with_services(config: &Value, selected: impl Fn(&str, &str) -> bool) -> Value {
    let adapters = config.get("network.vnic").items();
    let candidates = |service: &str, prefix: &str| -> (Value, Vec<Value>) {
        let able = adapters.iter().filter(|it| [DEFAULT_STACK, service].contains(&stack_of(it)));
        let able: Vec<_> = able
            .map(|it| {
                it.with("key", format!("{prefix}.{}", it.get("key").text())).with("port", Value::default())
            })
            .collect();
        let chosen =
            able.iter().filter(|it| stack_of(it) == service || selected(service, it.get("device").text()));
        (Value::list(&able), chosen.map(|it| it.get("key").clone()).collect())
    };
    let services = config.get(SERVICES).items().iter().map(|service| {
        let name = service.get("nicType").text();
        let (able, chosen) = candidates(name, name);
        service.with("candidateVnic", able).with("selectedVnic", Value::list(chosen))
    });
    let (able, chosen) = candidates("vmotion", "VMotionConfig.vmotion");
    let first = chosen.first().and_then(|key| able.find("key", key.text()));
    let vmotion = data!("HostVMotionInfo" {
        netConfig: data!("HostVMotionNetConfig" { candidateVnic: &able, selectedVnic: chosen.first() }),
        ipConfig: first.map(|adapter| adapter.get("spec.ip")),
    });
    config.with(SERVICES, Value::list(services)).with("vmotion", vmotion)
}

/// The address and mask of a `HostIpConfig`.
pub fn subnet(ip: &Value) -> Option<Ipv4Net> {
    Ipv4Net::with_netmask(ip.get("ipAddress").text().parse().ok()?, ip.get("subnetMask").text().parse().ok()?)
        .ok()
}

/// The adapters of the default stack that have an address.
fn links(network: &Value) -> impl Iterator<Item = (&Value, Ipv4Net)> {
    let adapters = network.get("vnic").items().iter().filter(|it| stack_of(it) == DEFAULT_STACK);
    adapters.filter_map(|it| Some((it.get("device"), subnet(it.get("spec.ip"))?)))
}

/// The adapter on whose network a gateway is.
pub fn device_towards<'a>(network: &'a Value, gateway: &str) -> Option<&'a Value> {
    let gateway: Ipv4Addr = gateway.parse().ok()?;
    links(network).find(|(_, subnet)| subnet.contains(&gateway)).map(|(device, _)| device)
}

/// `network` with its table of routes worked out anew. A gateway that no adapter reaches is dropped.
pub fn with_routes(network: &Value) -> Value {
    let route = |to: &str, length: i32, gateway: &str, device: &Value| {
        data!("HostIpRouteEntry" {
            network: to, prefixLength: length, gateway: gateway, deviceName: device,
        })
    };
    let gateway = network.get("ipRouteConfig.defaultGateway").text();
    let default = device_towards(network, gateway).map(|device| route(ON_LINK, 0, gateway, device));
    let config = network.get("ipRouteConfig").or(&data!("HostIpRouteConfig" {})).clone();
    let config = config.with("defaultGateway", default.is_some().then_some(gateway));
    let direct = links(network)
        .map(|(device, net)| route(&net.network().to_string(), net.prefix_len().into(), ON_LINK, device));
    let fixed = network
        .get("routeTableInfo.ipRoute")
        .items()
        .iter()
        .filter(|it| it.get("prefixLength").text() != "0");
    let fixed = fixed
        .filter_map(|it| Some(it.with("deviceName", device_towards(network, it.get("gateway").text())?)));
    let stacks = network.get("netStackInstance").items().iter().map(|stack| match stack.get("key").text() {
        DEFAULT_STACK => stack.with("ipRouteConfig", &config).with("dnsConfig", network.get("dnsConfig")),
        _ => stack.clone(),
    });
    network
        .with("routeTableInfo.ipRoute", Value::list(default.into_iter().chain(direct).chain(fixed)))
        .with("netStackInstance", Value::list(stacks))
        .with("ipRouteConfig", &config)
}
