"""Each getter: target, arguments, the keys of a value that a row set, and that value."""

from support.state_table.row import DATACENTER, MASK, VCENTER, host, of
from support.state_table.storage import PURE
from support.state_table.vcenter import AUDITORS, POWER, SSH

CLUSTER, SWITCH = of("cluster", "cluster01"), of("switch", "dvs1")

GETTERS = {
    "vmware_esxi.get_vmkernel_adapters": (host(1), [], ["vmk1", "mtu"], 1400),
    "vmware_esxi.list_routes": (host(1), [], [], {"203.0.113.0/24": {"gateway": "198.18.0.2"}}),
    "vmware_esxi.get_gateway": (host(3), [], ["gateway"], "198.18.0.254"),
    "vmware_esxi.list_nfs_datastores": (host(2), [], ["isos", "path"], "/export/isos"),
    "vmware_esxi.get_iscsi": (host(2), [], ["software", "chap_name"], "host"),
    "vmware_esxi.get_iscsi_bindings": (host(2), [], ["bound_adapters"], ["vmk1"]),
    "vmware_esxi.list_multipath": (host(4), [], [PURE, "policy"], "VMW_PSP_RR"),
    "vmware_esxi.get_power_policy": (host(4), [], ["policy"], "static"),
    "vmware_esxi.list_users": (host(3), [], ["ops", "role"], "read_only"),
    "vmware_esxi.get_snmp": (host(3), [], ["communities"], MASK),
    "esxi.get_coredump_network_config": (host(3), [], ["dump_port"], 6501),
    "vmware_esxi.list_sshd_config": (host(3), [], ["clientaliveinterval", "value"], "100"),
    "vmware_esxi.list_kernel_settings": (host(3), [], ["execInstalledOnly", "value"], "TRUE"),
    "vmware_esxi.list_module_options": (host(3), [], ["tcpip4", "options"], "ipv6=0"),
    "vmware_esxi.get_hardening": (host(3), [], ["key_persistence"], True),
    "vmware_esxi.list_packages": (host(1), [], ["tool", "vendor"], "Acme"),
    "vmware_esxi.esxcli": (host(3), ["system coredump network get"], ["HostVNic"], "vmk0"),
    "vmware_cluster.list_groups": (CLUSTER, [], ["rack", "hosts"], [host(1)]),
    "vmware_cluster.list_rules": (CLUSTER, [], ["licensed", "host_group"], "paid"),
    "vmware_cluster.get_evc": (CLUSTER, [], ["mode"], "intel-broadwell"),
    "vmware_dvswitch.get_config": (SWITCH, [], ["mtu"], 9000),
    "vmware_dvswitch.list_portgroups": (SWITCH, [], ["trunk", "vlan"], "10-20,30"),
    "vmware_datastore.get_health": (of("datastore", "esx0001-local"), [], ["free_percent"], 5),
    "vmware_vm.get_options": (of("vm", "vm0002"), [], ["secure_boot"], True),
    "vmware_vm.list_devices": (of("vm", "vm0001"), [], ["cdrom-4001", "connected"], False),
    "vmware_vm.list_snapshots": (of("vm", "vm0003"), [], ["before", "created"], "2020-01-01T00:00:00Z"),
    "vmware_vcenter.list_roles": (VCENTER, [], ["vmware_vcenter operator", "privilege_ids"], POWER),
    "vmware_vcenter.list_alarms": (VCENTER, [], ["SSH", "event"], [SSH]),
    "vmware_vcenter.get_appliance": (VCENTER, [], ["time_sync"], "NTP"),
    "vmware_vcenter.rest": (VCENTER, ["/api/appliance/ntp"], [], ["b.site.test", "a.site.test"]),
    "vmware_tag.list_categories": (VCENTER, [], ["rack", "cardinality"], "SINGLE"),
    "vsphere.list_permissions": (DATACENTER, [], [AUDITORS.lower(), "role"], "ReadOnly"),
    "vsphere.settings": (VCENTER, ["tags"], ["tier/gold", "description"], "Fast"),
}
