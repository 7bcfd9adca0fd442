//! A freshly installed ESXi host.

use std::sync::LazyLock;

use super::{Release, adapters, certificate, entity, network, options, storage};
use crate::model::{Ref, Value, data, schema};
use crate::world::{HostExtras, World};

const VENDOR: &str = "Halosphere";
const MODEL: &str = "Simulated Server";
const CPU: &str = "Simulated CPU @ 2.40GHz";
const MEMORY: i64 = 256 << 30;

/// Key, label, and whether it runs.
const SERVICES: [(&str, &str, bool); 12] = [
    ("DCUI", "Direct Console UI", true),
    ("TSM", "ESXi Shell", false),
    ("TSM-SSH", "SSH", false),
    ("lbtd", "Load-Based Teaming Daemon", true),
    ("lwsmd", "Active Directory Service", false),
    ("ntpd", "NTP Daemon", false),
    ("pcscd", "PC/SC Smart Card Daemon", false),
    ("sfcbd-watchdog", "CIM Server", false),
    ("slpd", "slpd", false),
    ("snmpd", "SNMP Server", false),
    ("vmsyslogd", "Syslog Server", true),
    ("vpxa", "VMware vCenter Agent", true),
];

/// Field of `configManager`, type, and the start of the id.
const MANAGERS: [(&str, &str, &str); 19] = [
    ("virtualNicManager", "HostVirtualNicManager", "virtualNicManager"),
    ("networkSystem", "HostNetworkSystem", "networkSystem"),
    ("serviceSystem", "HostServiceSystem", "serviceSystem"),
    ("firewallSystem", "HostFirewallSystem", "firewallSystem"),
    ("advancedOption", "OptionManager", "EsxHostAdvSettings"),
    ("dateTimeSystem", "HostDateTimeSystem", "dateTimeSystem"),
    ("imageConfigManager", "HostImageConfigManager", "imageConfigManager"),
    ("hostAccessManager", "HostAccessManager", "hostAccessManager"),
    ("datastoreSystem", "HostDatastoreSystem", "datastoreSystem"),
    ("storageSystem", "HostStorageSystem", "storageSystem"),
    ("vmotionSystem", "HostVMotionSystem", "vmotionSystem"),
    ("snmpSystem", "HostSnmpSystem", "snmpSystem"),
    ("kernelModuleSystem", "HostKernelModuleSystem", "kernelModuleSystem"),
    ("authenticationManager", "HostAuthenticationManager", "authenticationManager"),
    ("powerSystem", "HostPowerSystem", "powerSystem"),
    ("iscsiManager", "IscsiManager", "iscsiManager"),
    ("userDirectory", "UserDirectory", "userDirectory"),
    ("accountManager", "HostLocalAccountManager", "accountManager"),
    ("certificateManager", "HostCertificateManager", "ha-certificate-manager"),
];

/// All that the hosts of a release have in common, held once.
fn template(release: Release) -> &'static Value {
    static V6: LazyLock<Value> = LazyLock::new(|| build_template(Release::V6));
    static V8: LazyLock<Value> = LazyLock::new(|| build_template(Release::V8));
    match release {
        Release::V6 => &V6,
        Release::V8 => &V8,
    }
}

fn build_template(release: Release) -> Value {
    let (values, definitions) = options::host(release);
    let (product, firewall) = (release.product().prerendered(), release.firewall());
    let field = |name| schema::named("HostConfigInfo").field(name).expect("a field of the schema");
    let power = [(1, "static"), (2, "dynamic"), (3, "low"), (4, "custom")].map(|(key, name)| {
        data!("HostPowerPolicy" {
            key: key, name: format!("PowerPolicy.{name}.name"), shortName: name,
            description: format!("PowerPolicy.{name}.description"),
        })
    });
    let stores = [
        data!("HostLocalAuthenticationInfo" { enabled: true }),
        data!("HostActiveDirectoryInfo" { enabled: false, smartCardAuthenticationEnabled: false }),
    ];
    let config = data!("HostConfigInfo" {
        storageDevice: storage::devices().prerendered(),
        fileSystemVolume: data!("HostFileSystemVolumeInfo" { volumeTypeList: ["VMFS", "NFS", "NFS41"] }),
        virtualNicManagerInfo: adapters::services(release),
        authenticationManagerInfo: data!("HostAuthenticationManagerInfo" { authConfig: stores }),
        powerSystemInfo: data!("PowerSystemInfo" { currentPolicy: &power[1] }),
        powerSystemCapability: data!("PowerSystemCapability" { availablePolicy: power }).prerendered(),
        product: &product,
        network: network::standard(),
        service: services(&firewall).prerendered(),
        firewall: firewall.prerendered(),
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
            port: 443, product: &product, vmotionEnabled: true, faultToleranceEnabled: false,
        }),
        quickStats: data!("HostListSummaryQuickStats" {}),
        overallStatus: "green",
        rebootRequired: false,
        managementServerIp: "192.0.2.10",
        maxEVCModeKey: crate::methods::evc::HOST_MODE,
    });
    let runtime = data!("HostRuntimeInfo" {
        connectionState: "connected", powerState: "poweredOn", inMaintenanceMode: false,
        stateEncryption: (release != Release::V6).then(|| data!("HostRuntimeInfoStateEncryptionInfo" {
            protectionMode: "none",
        })),
    });
    entity("HostSystem", None, "")
        .with("runtime", runtime)
        .with("summary", summary)
        .with("hardware", hardware())
        .with("capability", capability().prerendered())
        .with("config", config)
}

pub fn add_extras(world: &mut World, host: &Ref) {
    let boot_options = world.get(host, "config.option").clone();
    world.extras.insert(
        host.clone(),
        HostExtras { acceptance_level: "partner".into(), boot_options, ..Default::default() },
    );
}

pub fn add(world: &mut World, host: &Ref, parent: &Ref, name: &str) {
    let number = world.next_number();
    let suffix = host.id.trim_start_matches("host-");
    let managers = MANAGERS.map(|(field, ty, id)| (field, Ref::new(ty, format!("{id}-{suffix}")).into()));
    let template = template(world.release);
    let network = network::addressed(template.get("config.network"), name, number);
    let config = template.get("config").with("host", host).with("network", adapters::with_routes(&network));
    let properties = template
        .with("parent", parent)
        .with("name", name)
        .with("configManager", Value::build("HostConfigManager", managers.into()))
        .with("summary.host", host)
        .with("config", adapters::with_services(&config, |service, _| service == "management"));
    world.insert(host, properties);
    add_extras(world, host);
    certificate::issue(world, host, certificate::ISSUER, None);
    set_identity(world, host, name);
}

/// Gives a host the hardware UUID and the serial number that always follow from this seed.
pub fn set_identity(world: &mut World, host: &Ref, seed: &str) {
    let uuid = super::uuid_of(&seed.to_lowercase());
    let properties = world
        .properties(host)
        .with("summary.hardware.uuid", uuid.as_str())
        .with("hardware.systemInfo.uuid", uuid.as_str())
        .with("hardware.systemInfo.serialNumber", format!("SIM{}", uuid[..8].to_uppercase()));
    world.insert(host, properties);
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

fn services(firewall: &Value) -> Value {
    let services = SERVICES.map(|(key, label, running)| {
        let ruleset = firewall.get("ruleset").find("service", key).map(|ruleset| ruleset.get("key"));
        data!("HostService" {
            key: key, label: label, required: key == "vmsyslogd", uninstallable: false, running: running,
            ruleset: Value::list(ruleset), policy: if running { "on" } else { "off" },
        })
    });
    data!("HostServiceInfo" { service: services })
}
