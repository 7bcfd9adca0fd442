"""DRS, HA, VMs' keys and power, and what any kind of object has. They are of the vCenter with ESXi 6.7."""

from pyVmomi import vim

from support.baseline import (
    CLUSTER,
    DATACENTER,
    VCENTER,
    VM,
    change,
    esx,
    reconfigure_cluster,
    set_extra_config,
    values,
)
from support.state_table.row import AUDIT, Row
from support.vsphere import wait

ONE, THREE = esx(1), esx(3)


def reject_promiscuous(vc):
    group = vc.portgroup()
    setting = group.config.defaultPortConfig
    setting.macManagementPolicy.allowPromiscuous = False
    spec = vim.dvs.DistributedVirtualPortgroup.ConfigSpec(
        configVersion=group.config.configVersion, defaultPortConfig=setting
    )
    wait(group.Reconfigure(spec))


def drs(vc):
    config = vc.cluster().configurationEx.drsConfig
    return config.enabled, config.defaultVmBehavior, config.vmotionRate, values(config.option)


def ha(vc):
    config = vc.cluster().configurationEx.dasConfig
    own = config.enabled, config.hostMonitoring, config.vmMonitoring, config.admissionControlEnabled
    return *own, config.defaultVmSettings.isolationResponse, config.defaultVmSettings.restartPriority


def attribute(target, find):
    name = f"owner of {target}"
    return Row(
        "vsphere.attribute_present",
        target,
        {"name": name, "value": "R&D <ops> é"},
        {name: change(None, "R&D <ops> é")},
        lambda vc: [item.value for item in find(vc).customValue] == ["R&D <ops> é"],
        lambda vc: find(vc).SetCustomValue(name, "nobody"),
        ("R&D <ops> é", "nobody"),
        f"attributes.{name}",
    )


ROWS = [
    Row(
        "vmware_cluster.drs_configured",
        CLUSTER,
        {"enable": True, "default_vm_behavior": "manual", "vmotion_rate": 1, "advanced_settings": {"A": 1}},
        {
            "enabled": change(False, True),
            "default_vm_behavior": change("fullyAutomated", "manual"),
            "vmotion_rate": change(3, 1),
            "advanced_settings.A": change(None, "1"),
        },
        lambda vc: drs(vc) == (True, "manual", 5, {"A": "1"}),
        lambda vc: reconfigure_cluster(vc.cluster(), drsConfig=vim.cluster.DrsConfigInfo(vmotionRate=2)),
        ({"vmotion_rate": 1}, {"vmotion_rate": 4}),
        "drs.vmotion_rate",
    ),
    Row(
        "vmware_cluster.ha_configured",
        CLUSTER,
        {
            "enabled": True,
            "host_monitoring": "disabled",
            "vm_monitoring": "vmMonitoringOnly",
            "isolation_response": "shutdown",
            "restart_priority": "high",
            "admission_control_enabled": False,
        },
        {
            "enabled": change(False, True),
            "host_monitoring": change("enabled", "disabled"),
            "vm_monitoring": change("vmMonitoringDisabled", "vmMonitoringOnly"),
            "isolation_response": change("none", "shutdown"),
            "restart_priority": change("medium", "high"),
            "admission_control_enabled": change(True, False),
        },
        lambda vc: ha(vc) == (True, "disabled", "vmMonitoringOnly", False, "shutdown", "high"),
        lambda vc: reconfigure_cluster(vc.cluster(), dasConfig=vim.cluster.DasConfigInfo(enabled=False)),
        ({"enabled": True}, {"enabled": False}),
        "ha.enabled",
    ),
    Row(
        "vmware_datacenter.portgroup_security",
        DATACENTER,
        {"name": "dvpg1", "promiscuous": True, "mac_changes": False},
        {"dvpg1.promiscuous": change(False, True)},
        lambda vc: (
            [
                vc.portgroup(name).config.defaultPortConfig.macManagementPolicy.allowPromiscuous
                for name in ("dvpg1", "dvpg2")
            ]
            == [True, False]
        ),
        reject_promiscuous,
        ({"dvpg1.promiscuous": True}, {"dvpg1.promiscuous": False}),
        "portgroups.dvpg1.promiscuous",
    ),
    Row(
        "vmware_vm.extra_config_present",
        VM,
        {"name": "log.keepOld", "value": 10},
        {"log.keepOld": change(None, "10")},
        lambda vc: values(vc.vm().config.extraConfig).get("log.keepOld") == "10",
        lambda vc: set_extra_config(vc.vm(), "log.keepOld", ""),
        ("10", None),
        "extra_config.log.keepOld",
    ),
    Row(
        "vmware_vm.extra_config_absent",
        VM,
        {"name": "SVGA.*"},
        {"svga.present": change("TRUE", None)},
        lambda vc: "svga.present" not in values(vc.vm().config.extraConfig),
        lambda vc: set_extra_config(vc.vm(), "svga.vramSize", "1"),
        ({"svga.vramSize": None}, {"svga.vramSize": "1"}),
        "extra_config.svga.vramSize",
    ),
    Row(
        "vmware_vm.power_state",
        VM,
        {"state": False},
        {"state": change("poweredOn", "poweredOff")},
        lambda vc: vc.vm().runtime.powerState == "poweredOff",
        lambda vc: wait(vc.vm().PowerOn()),
        ("poweredOff", "poweredOn"),
        "power.state",
    ),
    Row(
        "vmware_cluster.hosts_consistent",
        CLUSTER,
        {"settings": "Mem.MemEager*"},
        {},
        lambda vc: vc.get_option(ONE, "Mem.MemEagerZero") == vc.get_option(THREE, "Mem.MemEagerZero"),
        lambda vc: vc.set_option(THREE, "Mem.MemEagerZero", 1),
        ({"options.Mem.MemEagerZero": {"tie": True}}, {"options.Mem.MemEagerZero": {ONE: 0, THREE: 1}}),
        via=AUDIT,
    ),
    attribute(VCENTER, lambda vc: vc.content.rootFolder),
    attribute(DATACENTER, lambda vc: vc.datacenter()),
    attribute(CLUSTER, lambda vc: vc.cluster()),
    attribute(ONE, lambda vc: vc.host()),
    attribute(VM, lambda vc: vc.vm()),
    Row(
        "vsphere.property_matches",
        VM,
        {"name": "config.hardware.numCPU", "accept": {"max": 4}},
        {},
        lambda vc: vc.vm().config.hardware.numCPU == 2,
        lambda vc: wait(vc.vm().Reconfigure(vim.vm.ConfigSpec(numCPUs=8))),
        ({"max": 4}, 8),
        via=AUDIT,
    ),
]
