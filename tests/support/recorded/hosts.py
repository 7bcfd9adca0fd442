"""The readers of a host."""

import ipaddress

from cryptography import x509
from pyVmomi import vim

from support.baseline import values
from support.recorded.reader import Reader, security

Host = vim.HostSystem


def adapters(found, services):
    carried = {
        config.nicType: {it.device for it in config.candidateVnic if it.key in config.selectedVnic}
        for config in services.netConfig
    }
    return {
        it.device: {
            "mtu": it.spec.mtu,
            "network_type": "dhcp" if it.spec.ip.dhcp else "static",
            "network_ip_address": None if it.spec.ip.dhcp else it.spec.ip.ipAddress,
            "enable_management_traffic": it.device in carried["management"],
            "enable_vmotion": it.device in carried["vmotion"],
            "enable_vsan": it.device in carried["vsan"],
        }
        for it in found
    }


def routes(table):
    def is_static(route):
        network, gateway = map(ipaddress.ip_address, (route.network, route.gateway))
        return route.prefixLength and not (
            gateway.is_unspecified or gateway.is_loopback or network.is_multicast
        )

    found = filter(is_static, [*table.ipRoute, *table.ipv6Route])
    return {f"{it.network}/{it.prefixLength}": {"gateway": it.gateway} for it in found}


def nfs(volumes):
    return {
        it.volume.name: {"path": it.volume.remotePath, "read_only": it.mountInfo.accessMode == "readOnly"}
        for it in volumes.mountInfo
        if isinstance(it.volume, vim.host.NasVolume)
    }


def iscsi(enabled, found):
    listed = {"software": {"enabled": enabled}}
    for hba in (it for it in found if isinstance(it, vim.host.InternetScsiHba)):
        listed.setdefault("software" if hba.driver == "iscsi_vmk" else hba.device, {}).update(
            iqn=hba.iScsiName,
            targets=sorted(f"{it.address}:{it.port}" for it in hba.configuredSendTarget),
            chap=hba.authenticationProperties.chapAuthenticationType,
        )
    return listed


def multipath(devices, paths):
    by_key = {it.key: it for it in devices}
    return {
        ("local." if getattr(by_key[it.lun], "localDisk", True) else "") + by_key[it.lun].canonicalName: {
            "policy": it.policy.policy,
            "paths": len(it.path),
            "vendor": by_key[it.lun].vendor.strip(),
        }
        for it in paths.lun
    }


def certificate(pem):
    if len(pem or ()) < 2:  # Some recordings cut it to one byte.
        return None
    parsed = x509.load_pem_x509_certificate(bytes(byte % 256 for byte in pem))
    return {"expires": f"{parsed.not_valid_after_utc:%Y-%m-%dT%H:%M:%SZ}"}


READERS = [
    Reader(
        "options",
        Host,
        "vmware_esxi.advanced_config_present vmware_esxi.advanced_configs esxi.syslog_configured",
        "config.option",
        lambda found: {key: it for key, it in values(found).items() if key.startswith(("Syslog.", "Net."))},
    ),
    Reader(
        "services",
        Host,
        "vmware_esxi.service_running vmware_esxi.service_dead esxi.ssh_configured",
        "config.service",
        lambda info: {it.key: {"running": it.running, "policy": it.policy} for it in info.service},
    ),
    Reader(
        "ntp",
        Host,
        "vmware_esxi.ntp_config esxi.ntp_configured",
        "config.dateTimeInfo",
        lambda info: {"servers": info.ntpConfig.server},
    ),
    Reader(
        "dns",
        Host,
        "vmware_esxi.dns_config",
        "config.network.dnsConfig",
        lambda dns: {"servers": dns.address, "host_name": dns.hostName, "dhcp": dns.dhcp},
    ),
    Reader(
        "firewall",
        Host,
        "vmware_esxi.firewall_config vmware_esxi.firewall_configs",
        "config.firewall",
        lambda info: (
            {it.key: {"enabled": it.enabled, "all_ip": it.allowedHosts.allIp} for it in info.ruleset}
            | {
                "incoming_blocked": info.defaultPolicy.incomingBlocked,
                "outgoing_blocked": info.defaultPolicy.outgoingBlocked,
            }
        ),
    ),
    Reader(
        "lockdown",
        Host,
        "vmware_esxi.lockdown_mode",
        "config.lockdownMode",
        lambda mode: {"mode": mode.removeprefix("lockdown").lower()},
    ),
    Reader(
        "maintenance",
        Host,
        "vmware_esxi.maintenance_mode",
        "runtime.inMaintenanceMode",
        lambda on: {"enabled": on},
    ),
    Reader(
        "network",
        Host,
        "vmware_esxi.network_security",
        "config.network.vswitch config.network.portgroup",
        lambda switches, groups: (
            {f"switch.{it.name}": security(it.spec.policy.security) for it in switches}
            | {f"portgroup.{it.spec.name}": security(it.computedPolicy.security) for it in groups}
        ),
    ),
    Reader(
        "vswitches",
        Host,
        "vmware_esxi.vswitch_present vmware_esxi.vswitch_absent",
        "config.network.vswitch",
        lambda found: {
            it.name: {"mtu": it.mtu, "uplinks": sorted(it.spec.bridge.nicDevice if it.spec.bridge else [])}
            for it in found
        },
    ),
    Reader(
        "portgroups",
        Host,
        "vmware_esxi.portgroup_present vmware_esxi.portgroup_absent",
        "config.network.portgroup",
        lambda found: {
            it.spec.name: {"vlan": it.spec.vlanId, "vswitch": it.spec.vswitchName} for it in found
        },
    ),
    Reader(
        "vmkernel_adapters",
        Host,
        "vmware_esxi.vmkernel_adapter_present vmware_esxi.vmkernel_adapter_absent "
        "vmware_esxi.vmotion_configured esxi.vmotion_configured",
        "config.network.vnic config.virtualNicManagerInfo",
        adapters,
    ),
    Reader("routes", Host, "", "config.network.routeTableInfo", routes),
    Reader(
        "gateway",
        Host,
        "vmware_esxi.gateway_configured",
        "config.network.ipRouteConfig",
        lambda config: {"gateway": config.defaultGateway},
    ),
    Reader(
        "nfs_datastores",
        Host,
        "vmware_esxi.nfs_datastore_present vmware_esxi.nfs_datastore_absent",
        "config.fileSystemVolume",
        nfs,
    ),
    Reader(
        "iscsi",
        Host,
        "vmware_esxi.iscsi_configured",
        "config.storageDevice.softwareInternetScsiEnabled config.storageDevice.hostBusAdapter",
        iscsi,
    ),
    Reader(
        "multipath",
        Host,
        "vmware_esxi.multipath_policy",
        "config.storageDevice.scsiLun config.storageDevice.multipathInfo",
        multipath,
    ),
    Reader(
        "power_policy",
        Host,
        "vmware_esxi.power_policy",
        "config.powerSystemInfo",
        lambda info: {"policy": info.currentPolicy.shortName},
    ),
    Reader(
        "domain",
        Host,
        "",
        "config.authenticationManagerInfo",
        lambda info: {"name": "".join(getattr(it, "joinedDomain", "") or "" for it in info.authConfig)},
    ),
    Reader("certificate", Host, "vsphere.certificate_valid", "config.certificate", certificate),
]
