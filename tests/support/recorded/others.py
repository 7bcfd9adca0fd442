"""The readers of clusters, distributed switches, datastores, vCenters and VMs."""

from urllib.parse import unquote

from pyVmomi import Iso8601, vim, vmodl

from support.baseline import values
from support.recorded.reader import Reader, security

Cluster, Machine = vim.ClusterComputeResource, vim.VirtualMachine
Switch = vim.dvs.VmwareDistributedVirtualSwitch


def exists(entity):
    """The recordings refer to objects that they lack."""
    try:
        return bool(entity.name)
    except vmodl.fault.ManagedObjectNotFound:
        return False


def ha(config):
    das = config.dasConfig
    return {
        "enabled": das.enabled,
        "isolation_response": das.defaultVmSettings.isolationResponse,
        "failover_level": das.admissionControlPolicy.failoverLevel,
        "auto_percentages": das.admissionControlPolicy.autoComputePercentages,
        "heartbeat_policy": das.hBDatastoreCandidatePolicy,
    }


def rules(config):
    def members(rule):
        return sorted(vm.name if exists(vm) else f"VirtualMachine:{vm._moId}" for vm in rule.vm)

    kinds = {vim.cluster.AntiAffinityRuleSpec: "anti_affinity", vim.cluster.AffinityRuleSpec: "affinity"}
    return {
        it.name: {"type": kinds[type(it)], "enabled": it.enabled, "vms": members(it)} for it in config.rule
    }


def switch(config):
    return {
        "mtu": config.maxMtu,
        "discovery_protocol": config.linkDiscoveryProtocolConfig.protocol,
        "network_io_control": config.networkResourceManagementEnabled,
        "uplinks": config.uplinkPortPolicy.uplinkPortName,
    }


def portgroups(groups):
    def fields(config):
        setting, vlan = config.defaultPortConfig, config.defaultPortConfig.vlan.vlanId
        ranges = [(vlan, vlan)] if isinstance(vlan, int) else [(it.start, it.end) for it in vlan]
        return security(setting.macManagementPolicy) | {
            "vlan": ",".join(str(start) if start == end else f"{start}-{end}" for start, end in ranges),
            "load_balancing": setting.uplinkTeamingPolicy.policy.value,
            "reset_at_disconnect": config.policy.portConfigResetAtDisconnect,
        }

    return {it.name: fields(it.config) for it in filter(exists, groups) if not it.config.uplink}


def roles(vc):
    system = {"System.Anonymous", "System.Read", "System.View"}
    found = vc.content.authorizationManager.roleList
    return {it.name: {"privilege_ids": sorted(set(it.privilege) - system)} for it in found}


def permissions(vc):
    names = {it.roleId: it.name for it in vc.content.authorizationManager.roleList}
    return {
        it.principal.lower(): {"role": names[it.roleId], "group": it.group, "propagate": it.propagate}
        for it in vc.content.rootFolder.permission
    }


def devices(found):
    device = vim.vm.device
    kinds = {device.VirtualCdrom: "cdrom", device.VirtualFloppy: "floppy", device.VirtualSerialPort: "serial"}
    return {
        f"{kinds[type(it)]}-{it.key}": {
            "connected": it.connectable.connected,
            "start_connected": it.connectable.startConnected,
        }
        for it in found
        if type(it) in kinds
    }


def snapshots(trees):
    listed = {}
    for tree in trees:
        listed |= {unquote(tree.name): {"created": Iso8601.ISO8601Format(tree.createTime)}} | snapshots(
            tree.childSnapshotList
        )
    return listed


READERS = [
    Reader(
        "drs",
        Cluster,
        "vmware_cluster.drs_configured",
        "configurationEx",
        lambda it: {"enabled": it.drsConfig.enabled, "vmotion_rate": 6 - it.drsConfig.vmotionRate},
    ),
    Reader("ha", Cluster, "vmware_cluster.ha_configured", "configurationEx", ha),
    Reader(
        "rules", Cluster, "vmware_cluster.rule_present vmware_cluster.rule_absent", "configurationEx", rules
    ),
    Reader("groups", Cluster, "", "configurationEx", lambda config: {it.name: {} for it in config.group}),
    Reader("evc", Cluster, "", "summary", lambda summary: {"mode": summary.currentEVCModeKey or "disabled"}),
    Reader("switch", Switch, "vmware_dvswitch.configured", "config", switch),
    Reader(
        "portgroups",
        Switch,
        "vmware_dvswitch.portgroup_present vmware_dvswitch.portgroup_absent "
        "vmware_dvswitch.portgroups_configured",
        "portgroup",
        portgroups,
    ),
    Reader(
        "health",
        vim.Datastore,
        "vmware_datastore.healthy",
        "summary",
        lambda it: {
            "accessible": it.accessible,
            "free_percent": it.freeSpace * 100 // it.capacity if it.accessible else None,
        },
    ),
    Reader(
        "roles",
        vim.Folder,
        "vmware_vcenter.role_present vmware_vcenter.role_absent "
        "vmware_esxi.role_present vmware_esxi.role_absent",
        "",
        roles,
    ),
    Reader(
        "permissions", vim.Folder, "vsphere.permission_present vsphere.permission_absent", "", permissions
    ),
    Reader(
        "options",
        vim.Folder,
        "vmware_vcenter.setting_present",
        "",
        lambda vc: (
            {key: it for key, it in values(vc.content.setting.setting).items() if key.startswith("event.")}
            or None
        ),
    ),
    Reader("power", Machine, "vmware_vm.power_state", "runtime.powerState", lambda state: {"state": state}),
    Reader(
        "extra_config",
        Machine,
        "vmware_vm.extra_config_present vmware_vm.extra_config_absent",
        "config.extraConfig",
        lambda found: {
            key: it for key, it in values(found).items() if it and key.startswith(("svga", "sched"))
        },
    ),
    Reader(
        "vm_options",
        Machine,
        "vmware_vm.options_configured",
        "config.flags config.migrateEncryption config.ftEncryptionMode config.bootOptions",
        lambda flags, vmotion, ft, boot: {
            "logging": flags.enableLogging,
            "vmotion_encryption": vmotion,
            "ft_encryption": ft,
            "secure_boot": boot.efiSecureBootEnabled,
        },
    ),
    Reader("devices", Machine, "vmware_vm.devices_disconnected", "config.hardware.device", devices),
    Reader(
        "snapshots",
        Machine,
        "vmware_vm.snapshots_limited",
        "config.template snapshot",
        lambda _, info: snapshots(info.rootSnapshotList if info else []),
    ),
]
