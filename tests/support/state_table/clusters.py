"""A cluster's admission policy, groups, rules and EVC; a VM's options, devices and snapshots."""

from pyVmomi import vim

from support.baseline import values
from support.state_table.row import Row, absent, audit, drifts, host, made, moved, of
from support.vsphere import wait

CLUSTER, OTHER = of("cluster", "cluster01"), of("cluster", "cluster02")
Device = vim.vm.device


def names(entities):
    return sorted(entity.name for entity in entities)


def named(items, name):
    return next((it for it in items if it.name == name), None)


def group(vc, name, cluster="cluster01"):
    return named(vc.cluster(cluster).configurationEx.group, name)


def rule(vc, name, cluster="cluster01"):
    return named(vc.cluster(cluster).configurationEx.rule, name)


def put_group(vc, name, vms=(), hosts=(), cluster="cluster01", operation="add"):
    info = vim.cluster.VmGroup(name=name, vm=[vc.vm(it) for it in vms])
    if hosts:
        info = vim.cluster.HostGroup(name=name, host=[vc.host(it) for it in hosts])
    vc.reconfigure_cluster(cluster, groupSpec=[vim.cluster.GroupSpec(operation=operation, info=info)])


def disable_rule(vc, name, cluster="cluster01"):
    info = rule(vc, name, cluster)
    info.enabled = False
    vc.reconfigure_cluster(cluster, rulesSpec=[vim.cluster.RuleSpec(operation="edit", info=info)])


def rule_present(name, args, kind, holds, prepare=None):
    return Row(
        "vmware_cluster.rule_present",
        CLUSTER,
        {"name": name, "enabled": True} | args,
        made(enabled=True, **args),
        lambda vc: isinstance(found := rule(vc, name), kind) and found.enabled and holds(found),
        lambda vc: disable_rule(vc, name),
        drifts("enabled", True, False),
        f"rules.{name}.enabled",
        prepare=prepare,
    )


def admission(vc):
    config = vc.cluster().configurationEx.dasConfig
    policy = config.admissionControlPolicy
    if not isinstance(policy, vim.cluster.FailoverResourcesAdmissionControlPolicy):
        return None
    return (
        (
            policy.cpuFailoverResourcesPercent,
            policy.memoryFailoverResourcesPercent,
            policy.autoComputePercentages,
        ),
        (config.hBDatastoreCandidatePolicy, names(config.heartbeatDatastore), values(config.option)),
    )


def failover_hosts(vc):
    policy = vc.cluster("cluster02").configurationEx.dasConfig.admissionControlPolicy
    return isinstance(policy, vim.cluster.FailoverHostAdmissionControlPolicy) and names(policy.failoverHosts)


def set_ha(vc, cluster="cluster01", **config):
    vc.reconfigure_cluster(cluster, dasConfig=vim.cluster.DasConfigInfo(**config))


def set_evc(vc):
    wait(vc.cluster("cluster02").EvcManager().ConfigureEvc("intel-broadwell"))


def reconfigure(vc, vm, **spec):
    wait(vc.vm(vm).Reconfigure(vim.vm.ConfigSpec(**spec)))


def device(vc, vm, kind):
    return next(it for it in vc.vm(vm).config.hardware.device if isinstance(it, kind))


def vm_options(vc):
    config = vc.vm("vm0002").config
    return (
        (config.flags.enableLogging, config.migrateEncryption, config.ftEncryptionMode),
        (
            device(vc, "vm0002", Device.VirtualVideoCard).enable3DSupport,
            config.bootOptions.efiSecureBootEnabled,
        ),
    )


def put_cdrom(vc, operation, connected=True):
    cdrom = Device.VirtualCdrom(
        key=4001,
        controllerKey=200,
        unitNumber=0,
        backing=Device.VirtualCdrom.IsoBackingInfo(fileName="[datastore1] setup.iso"),
        connectable=Device.VirtualDevice.ConnectInfo(
            startConnected=True, connected=connected, allowGuestControl=True
        ),
    )
    reconfigure(vc, "vm0001", deviceChange=[Device.VirtualDeviceSpec(operation=operation, device=cdrom)])


def cdrom(vc):
    found = device(vc, "vm0001", Device.VirtualCdrom)
    return found.connectable.connected, found.connectable.startConnected, found.backing.fileName


def snapshot(vc, vm, name):
    wait(vc.vm(vm).CreateSnapshot(name, "", False, False))


OPTIONS = {
    "logging": (True, False),
    "vmotion_encryption": ("opportunistic", "required"),
    "ft_encryption": ("ftEncryptionOpportunistic", "ftEncryptionRequired"),
    "graphics_3d": (False, True),
    "secure_boot": (False, True),
}

ROWS = [
    Row(
        "vmware_cluster.ha_configured",
        CLUSTER,
        {
            "admission_policy": "percentage",
            "cpu_percent": 30,
            "memory_percent": 40,
            "heartbeat_policy": "userSelectedDs",
            "heartbeat_datastores": ["datastore1"],
            "advanced_settings": {"das.isolationaddress0": "192.0.2.1"},
        },
        moved(
            auto_percentages=(True, False),
            cpu_percent=(None, 30),
            memory_percent=(None, 40),
            heartbeat_policy=("allFeasibleDsWithUserPreference", "userSelectedDs"),
            heartbeat_datastores=([], ["datastore1"]),
            **{"advanced_settings.das.isolationaddress0": (None, "192.0.2.1")},
        ),
        lambda vc: (
            admission(vc)
            == ((30, 40, False), ("userSelectedDs", ["datastore1"], {"das.isolationaddress0": "192.0.2.1"}))
        ),
        lambda vc: set_ha(vc, hBDatastoreCandidatePolicy="allFeasibleDs"),
        drifts("heartbeat_policy", "userSelectedDs", "allFeasibleDs"),
        "ha.heartbeat_policy",
    ),
    Row(
        "vmware_cluster.ha_configured",
        OTHER,
        {"admission_policy": "hosts", "failover_hosts": [host(4)]},
        moved(admission_policy=("percentage", "hosts"), failover_hosts=(None, [host(4)])),
        lambda vc: failover_hosts(vc) == [host(4)],
        lambda vc: set_ha(
            vc,
            "cluster02",
            admissionControlPolicy=vim.cluster.FailoverHostAdmissionControlPolicy(
                failoverHosts=[vc.host(host(2))]
            ),
        ),
        drifts("failover_hosts", [host(4)], [host(2)]),
        "ha.failover_hosts",
    ),
    Row(
        "vmware_cluster.group_present",
        CLUSTER,
        {"name": "web", "vms": ["vm0003", "vm0001"]},
        made(vms=["vm0001", "vm0003"]),
        lambda vc: bool(found := group(vc, "web")) and names(found.vm) == ["vm0001", "vm0003"],
        lambda vc: put_group(vc, "web", ["vm0001"], operation="edit"),
        drifts("vms", ["vm0001", "vm0003"], ["vm0001"]),
        "groups.web.vms",
    ),
    Row(
        "vmware_cluster.group_present",
        CLUSTER,
        {"name": "rack", "hosts": [host(1)]},
        made(hosts=[host(1)]),
        lambda vc: bool(found := group(vc, "rack")) and names(found.host) == [host(1)],
        lambda vc: put_group(vc, "rack", hosts=[host(3)], operation="edit"),
        drifts("hosts", [host(1)], [host(3)]),
        "groups.rack.hosts",
    ),
    absent(
        "vmware_cluster.group_absent",
        OTHER,
        "old",
        "groups",
        lambda vc: put_group(vc, "old", ["vm0002"], cluster="cluster02"),
        lambda vc: group(vc, "old", "cluster02"),
    ),
    rule_present(
        "apart",
        {"type": "anti_affinity", "vms": ["vm0001", "vm0003"]},
        vim.cluster.AntiAffinityRuleSpec,
        lambda found: names(found.vm) == ["vm0001", "vm0003"],
    ),
    rule_present(
        "licensed",
        {"type": "host_affinity", "vm_group": "databases", "host_group": "paid", "mandatory": True},
        vim.cluster.VmHostRuleInfo,
        lambda found: (
            (found.vmGroupName, found.affineHostGroupName, found.mandatory) == ("databases", "paid", True)
        ),
        lambda vc: [put_group(vc, "databases", ["vm0003"]), put_group(vc, "paid", hosts=[host(3)])],
    ),
    rule_present(
        "in order",
        {"type": "dependency", "vm_group": "front", "depends_on": "databases"},
        vim.cluster.DependencyRuleInfo,
        lambda found: (found.vmGroup, found.dependsOnVmGroup) == ("front", "databases"),
        lambda vc: put_group(vc, "front", ["vm0001"]),
    ),
    absent(
        "vmware_cluster.rule_absent",
        OTHER,
        "old",
        "rules",
        lambda vc: vc.add_rule("old", ["vm0002", "vm0004"], "cluster02"),
        lambda vc: rule(vc, "old", "cluster02"),
    ),
    Row(
        "vmware_cluster.evc_configured",
        CLUSTER,
        {"mode": "intel-broadwell"},
        moved(mode=("disabled", "intel-broadwell")),
        lambda vc: vc.cluster().summary.currentEVCModeKey == "intel-broadwell",
        lambda vc: wait(vc.cluster().EvcManager().DisableEvc()),
        drifts("mode", "intel-broadwell", "disabled"),
        "evc.mode",
    ),
    Row(
        "vmware_cluster.evc_configured",
        OTHER,
        {"mode": "disabled"},
        moved(mode=("intel-broadwell", "disabled")),
        lambda vc: vc.cluster("cluster02").summary.currentEVCModeKey is None,
        set_evc,
        drifts("mode", "disabled", "intel-broadwell"),
        "evc.mode",
        prepare=set_evc,
    ),
    Row(
        "vmware_vm.options_configured",
        of("vm", "vm0002"),
        {field: new for field, (_, new) in OPTIONS.items()} | {"ft_encryption": "required"},
        moved(**OPTIONS),
        lambda vc: vm_options(vc) == ((False, "required", "ftEncryptionRequired"), (True, True)),
        lambda vc: reconfigure(vc, "vm0002", migrateEncryption="disabled"),
        drifts("vmotion_encryption", "required", "disabled"),
        "vm_options.vmotion_encryption",
        prepare=lambda vc: wait(vc.vm("vm0002").PowerOff()),
    ),
    Row(
        "vmware_vm.devices_disconnected",
        of("vm", "vm0001"),
        {"types": ["cdrom"]},
        moved(**{f"cdrom-4001.{field}": (True, False) for field in ("connected", "start_connected")}),
        lambda vc: cdrom(vc) == (False, False, "[datastore1] setup.iso"),
        lambda vc: put_cdrom(vc, "edit", connected=False),
        drifts("cdrom-4001.start_connected", False, True),
        "devices.cdrom-4001.start_connected",
        prepare=lambda vc: put_cdrom(vc, "add"),
    ),
    audit(
        "vmware_vm.snapshots_limited",
        of("vm", "vm0003"),
        {"max_age": "3d", "max_count": 1},
        lambda vc: len(vc.vm("vm0003").snapshot.rootSnapshotList) == 1,
        lambda vc: vc.set_property(
            "vm0003", "snapshot.rootSnapshotList[0].createTime", "2020-01-01T00:00:00Z"
        ),
        ({"max_age": "3d", "max_count": 1}, {"before": "2020-01-01T00:00:00Z"}),
        "snapshots.before.created",
        lambda vc: snapshot(vc, "vm0003", "before"),
    ),
]
