//! A host's storage adapters and devices.

use crate::model::{Value, data};

pub const LOCAL_DISK: &str = "mpx.vmhba0:C0:T0:L0";
pub const SHARED_DISK: &str = "naa.600a0980000000000000000000000001";

/// Name, vendor and model.
const DISKS: [(&str, &str, &str); 4] = [
    (LOCAL_DISK, "ATA", "Simulated Disk"),
    (SHARED_DISK, "NETAPP", "LUN C-Mode"),
    ("naa.600a0980000000000000000000000002", "NETAPP", "LUN C-Mode"),
    ("naa.624a9370000000000000000000000003", "PURE", "FlashArray"),
];

/// `config.storageDevice`.
pub fn devices() -> Value {
    let adapter = |ty: &str, index: i32| {
        data!(ty {
            key: format!("key-vim.host.{}-vmhba{index}", ty.trim_start_matches("Host")),
            device: format!("vmhba{index}"),
            bus: index,
            status: "online",
            model: "Simulated Controller",
        })
    };
    let shared = [1, 2].map(|index| {
        adapter("HostSerialAttachedHba", index).with("nodeWorldWideName", format!("500000000000000{index}"))
    });
    let local = [adapter("HostBlockHba", 0)];
    let (disks, units): (Vec<_>, Vec<_>) =
        (0..DISKS.len()).map(|index| disk(index, if index == 0 { &local } else { &shared })).unzip();
    data!("HostStorageDeviceInfo" {
        hostBusAdapter: Value::list(local.iter().chain(&shared)),
        scsiLun: Value::list(disks),
        multipathInfo: data!("HostMultipathInfo" { lun: Value::list(units) }).prerendered(),
        softwareInternetScsiEnabled: false,
    })
}

/// A disk, and its paths.
fn disk(index: usize, adapters: &[Value]) -> (Value, Value) {
    let (name, vendor, model) = DISKS[index];
    let (uuid, is_local) = (format!("02000{index}0000{index:032x}"), name == LOCAL_DISK);
    let (file, key) =
        (format!("/vmfs/devices/disks/{name}"), format!("key-vim.host.MultipathInfo.LogicalUnit-{uuid}"));
    // SCSI pads both texts with spaces, and a host passes them on.
    let disk = data!("HostScsiDisk" {
        deviceName: file.as_str(), deviceType: "disk", key: format!("key-vim.host.ScsiDisk-{uuid}"),
        uuid: uuid.as_str(), canonicalName: name, displayName: format!("{vendor} Disk ({name})"),
        lunType: "disk",
        vendor: format!("{vendor:8}"), model: format!("{model:16}"), operationalState: ["ok"],
        capacity: data!("HostDiskDimensionsLba" {
            blockSize: 512, block: if is_local { 1_i64 << 30 } else { 1 << 34 },
        }),
        devicePath: file, localDisk: is_local,
    });
    let paths = Value::list(adapters.iter().enumerate().map(|(place, adapter)| {
        let name = format!("{}:C0:T0:L{index}", adapter.get("device").text());
        data!("HostMultipathInfoPath" {
            key: format!("key-vim.host.MultipathInfo.Path-{name}"), name: name, pathState: "active",
            state: "active",
            isWorkingPath: place == 0, adapter: adapter.get("key"), lun: key.as_str(),
        })
    }));
    let policy = match is_local {
        true => data!("HostMultipathInfoFixedLogicalUnitPolicy" {
            policy: "VMW_PSP_FIXED", prefer: paths.items()[0].get("name"),
        }),
        false => data!("HostMultipathInfoLogicalUnitPolicy" { policy: "VMW_PSP_MRU" }),
    };
    let array = if is_local { "VMW_SATP_LOCAL" } else { "VMW_SATP_ALUA" };
    let unit = data!("HostMultipathInfoLogicalUnit" {
        key: key, id: uuid, lun: disk.get("key"), path: paths, policy: policy,
        storageArrayTypePolicy: data!("HostMultipathInfoLogicalUnitStorageArrayTypePolicy" { policy: array }),
    });
    (disk.prerendered(), unit)
}

/// What a host shows in place of a CHAP secret, whether or not it has one.
pub fn masked_secret() -> Value {
    "X".repeat(255).into()
}

/// The software iSCSI adapter, as it is when first enabled.
pub fn iscsi_adapter(device: &str, host_name: &str) -> Value {
    data!("HostInternetScsiHba" {
        key: format!("key-vim.host.InternetScsiHba-{device}"), device: device, bus: 0, status: "online",
        model: "iSCSI Software Adapter", driver: "iscsi_vmk", isSoftwareBased: true, canBeDisabled: true,
        networkBindingSupport: "optional",
        discoveryCapabilities: data!("HostInternetScsiHbaDiscoveryCapabilities" {
            iSnsDiscoverySettable: false, slpDiscoverySettable: false, staticTargetDiscoverySettable: false,
            sendTargetsDiscoverySettable: false,
        }),
        discoveryProperties: data!("HostInternetScsiHbaDiscoveryProperties" {
            iSnsDiscoveryEnabled: false, slpDiscoveryEnabled: false, staticTargetDiscoveryEnabled: true,
            sendTargetsDiscoveryEnabled: true,
        }),
        authenticationCapabilities: data!("HostInternetScsiHbaAuthenticationCapabilities" {
            chapAuthSettable: true, krb5AuthSettable: false, srpAuthSettable: false, spkmAuthSettable: false,
            mutualChapSettable: true, targetChapSettable: true, targetMutualChapSettable: true,
        }),
        authenticationProperties: data!("HostInternetScsiHbaAuthenticationProperties" {
            chapAuthEnabled: false, chapSecret: masked_secret(), chapAuthenticationType: "chapProhibited",
            mutualChapSecret: masked_secret(), mutualChapAuthenticationType: "chapProhibited",
        }),
        ipCapabilities: data!("HostInternetScsiHbaIPCapabilities" {
            addressSettable: false, ipConfigurationMethodSettable: false, subnetMaskSettable: false,
            defaultGatewaySettable: false, primaryDnsServerAddressSettable: false,
            alternateDnsServerAddressSettable: false,
        }),
        ipProperties: data!("HostInternetScsiHbaIPProperties" { dhcpConfigurationEnabled: false }),
        iScsiName: format!("iqn.1998-01.com.vmware:{host_name}-{}", &super::uuid_of(host_name)[..8]),
    })
}
