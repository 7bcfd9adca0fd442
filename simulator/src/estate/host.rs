//! A freshly installed ESXi host.

use std::sync::LazyLock;

use super::{about, entity, network, options};
use crate::model::{Ref, Value, data, schema};
use crate::world::{HostExtras, World};

const VENDOR: &str = "Halosphere";
const MODEL: &str = "Simulated Server";
const CPU: &str = "Simulated CPU @ 2.40GHz";
const MEMORY: i64 = 256 << 30;

/// Key, label, whether it runs, and its firewall ruleset.
const SERVICES: [(&str, &str, bool, Option<&str>); 12] = [
    ("DCUI", "Direct Console UI", true, None),
    ("TSM", "ESXi Shell", false, None),
    ("TSM-SSH", "SSH", false, None),
    ("lbtd", "Load-Based Teaming Daemon", true, None),
    ("lwsmd", "Active Directory Service", false, None),
    ("ntpd", "NTP Daemon", false, Some("ntpClient")),
    ("pcscd", "PC/SC Smart Card Daemon", false, None),
    ("sfcbd-watchdog", "CIM Server", false, Some("CIMHttpsServer")),
    ("slpd", "slpd", false, Some("CIMSLP")),
    ("snmpd", "SNMP Server", false, Some("snmp")),
    ("vmsyslogd", "Syslog Server", true, None),
    ("vpxa", "VMware vCenter Agent", true, Some("vpxHeartbeats")),
];

/// Key, whether it is enabled, port, direction and protocol.
const RULESETS: [(&str, bool, i32, &str, &str); 16] = [
    ("CIMHttpsServer", true, 5989, "inbound", "tcp"),
    ("CIMSLP", false, 427, "inbound", "udp"),
    ("NFC", true, 902, "inbound", "tcp"),
    ("dhcp", true, 68, "inbound", "udp"),
    ("dns", true, 53, "outbound", "udp"),
    ("httpClient", false, 80, "outbound", "tcp"),
    ("nfsClient", false, 2049, "outbound", "tcp"),
    ("ntpClient", false, 123, "outbound", "udp"),
    ("snmp", true, 161, "inbound", "udp"),
    ("sshClient", false, 22, "outbound", "tcp"),
    ("sshServer", true, 22, "inbound", "tcp"),
    ("syslog", false, 514, "outbound", "udp"),
    ("vMotion", true, 8000, "inbound", "tcp"),
    ("vSphereClient", true, 443, "inbound", "tcp"),
    ("vpxHeartbeats", true, 902, "outbound", "udp"),
    ("webAccess", true, 80, "inbound", "tcp"),
];

/// Field of `configManager`, type, and the start of the id.
const MANAGERS: [(&str, &str, &str); 8] = [
    ("virtualNicManager", "HostVirtualNicManager", "virtualNicManager"),
    ("networkSystem", "HostNetworkSystem", "networkSystem"),
    ("serviceSystem", "HostServiceSystem", "serviceSystem"),
    ("firewallSystem", "HostFirewallSystem", "firewallSystem"),
    ("advancedOption", "OptionManager", "EsxHostAdvSettings"),
    ("dateTimeSystem", "HostDateTimeSystem", "dateTimeSystem"),
    ("imageConfigManager", "HostImageConfigManager", "imageConfigManager"),
    ("hostAccessManager", "HostAccessManager", "hostAccessManager"),
];

/// All that hosts have in common, held once.
static TEMPLATE: LazyLock<Value> = LazyLock::new(|| {
    let (values, definitions) = options::host();
    let field = |name| schema::named("HostConfigInfo").field(name).expect("a field of the schema");
    let config = data!("HostConfigInfo" {
        product: product().prerendered(),
        network: network::standard(),
        service: services().prerendered(),
        firewall: firewall().prerendered(),
        option: values.typed_for(field("option")).prerendered(),
        optionDef: definitions.typed_for(field("optionDef")).prerendered(),
        dateTimeInfo: data!("HostDateTimeInfo" {
            timeZone: data!("HostDateTimeSystemTimeZone" {
                key: "UTC", name: "UTC", description: "UTC", gmtOffset: 0,
            }),
            systemClockProtocol: "ntp",
            ntpConfig: data!("HostNtpConfig" {}),
        }),
        adminDisabled: false,
        lockdownMode: "lockdownDisabled",
    });
    let summary = data!("HostListSummary" {
        hardware: data!("HostHardwareSummary" {
            vendor: VENDOR, model: MODEL, memorySize: MEMORY, cpuModel: CPU, cpuMhz: 2400,
            numCpuPkgs: 2, numCpuCores: 32, numCpuThreads: 64, numNics: network::NICS, numHBAs: 1,
        }),
        config: data!("HostConfigSummary" {
            port: 443, product: product().prerendered(), vmotionEnabled: true, faultToleranceEnabled: false,
        }),
        quickStats: data!("HostListSummaryQuickStats" {}),
        overallStatus: "green",
        rebootRequired: false,
    });
    let runtime = data!("HostRuntimeInfo" {
        connectionState: "connected", powerState: "poweredOn", inMaintenanceMode: false,
    });
    entity("HostSystem", None, "")
        .with("runtime", runtime)
        .with("summary", summary)
        .with("hardware", hardware())
        .with("capability", capability().prerendered())
        .with("config", config)
});

pub fn product() -> Value {
    about("VMware ESXi", "24280767", "vmnix-x86", "embeddedEsx", "HostAgent")
}

pub fn extras() -> HostExtras {
    HostExtras { lockdown_exceptions: Value::default(), acceptance_level: "partner".into() }
}

pub fn add(world: &mut World, host: &Ref, parent: &Ref, name: &str) {
    let number = world.next_number();
    let suffix = host.id.trim_start_matches("host-");
    let managers = MANAGERS.map(|(field, ty, id)| (field, Ref::new(ty, format!("{id}-{suffix}")).into()));
    let uuid = format!("48414c4f-0000-4000-8000-{number:012x}");
    let network = network::addressed(TEMPLATE.get("config.network"), name, number);
    let properties = TEMPLATE
        .with("parent", parent)
        .with("name", name)
        .with("configManager", Value::build("HostConfigManager", managers.into()))
        .with("summary.host", host)
        .with("summary.hardware.uuid", uuid.as_str())
        .with("hardware.systemInfo.uuid", uuid)
        .with("hardware.systemInfo.serialNumber", format!("SIM{number:07}"))
        .with("config.host", host)
        .with("config.virtualNicManagerInfo", network::nic_roles(&network))
        .with("config.network", network);
    world.insert(host, properties);
    world.extras.insert(host.clone(), extras());
}

fn hardware() -> Value {
    let hz = 2_400_000_000_i64;
    let package = |index: i32| {
        data!("HostCpuPackage" {
            index: index, vendor: "intel", hz: hz, busHz: 100_000_000, description: CPU,
            threadId: Value::list(index * 32..index * 32 + 32),
        })
    };
    data!("HostHardwareInfo" {
        systemInfo: data!("HostSystemInfo" { vendor: VENDOR, model: MODEL }),
        cpuInfo: data!("HostCpuInfo" { numCpuPackages: 2, numCpuCores: 32, numCpuThreads: 64, hz: hz }),
        cpuPkg: [package(0), package(1)],
        memorySize: MEMORY,
        smcPresent: false,
        biosInfo: data!("HostBIOSInfo" {
            biosVersion: "2.1.0", releaseDate: "2024-03-01T00:00:00Z", vendor: VENDOR,
        }),
    })
}

fn capability() -> Value {
    let flags = schema::named("HostCapability").fields.iter().filter(|field| field.required);
    Value::build("HostCapability", flags.map(|field| (field.name, true.into())).collect())
        .with("uefiSecureBoot", true)
}

fn services() -> Value {
    let services = SERVICES.map(|(key, label, running, ruleset)| {
        data!("HostService" {
            key: key, label: label, required: key == "vmsyslogd", uninstallable: false, running: running,
            ruleset: Value::list(ruleset), policy: if running { "on" } else { "off" },
        })
    });
    data!("HostServiceInfo" { service: services })
}

fn firewall() -> Value {
    let rulesets = RULESETS.map(|(key, enabled, port, direction, protocol)| {
        data!("HostFirewallRuleset" {
            key: key,
            label: key,
            required: matches!(key, "sshServer" | "vSphereClient"),
            rule: [data!("HostFirewallRule" {
                port: port, direction: direction, portType: "dst", protocol: protocol,
            })],
            service: SERVICES.iter().find(|service| service.3 == Some(key)).map(|service| service.0),
            enabled: enabled,
            allowedHosts: data!("HostFirewallRulesetIpList" { allIp: true }),
            userControllable: true,
            ipListUserConfigurable: true,
        })
    });
    data!("HostFirewallInfo" {
        defaultPolicy: data!("HostFirewallDefaultPolicy" { incomingBlocked: true, outgoingBlocked: true }),
        ruleset: rulesets,
    })
}
