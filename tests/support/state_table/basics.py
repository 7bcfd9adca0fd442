"""Options, services, the firewall and standard switches. These hosts have ESXi 6.7."""

from pyVmomi import vim

from support.baseline import (
    VCENTER,
    change,
    esx,
    keyed,
)
from support.state_table.row import Row, absent
from support.vsphere import wait

ONE, TWO, THREE = esx(1), esx(2), esx(3)
NET, ADDRESS = "198.51.100.0/24", "192.0.2.7"


def manager(vc, host=ONE):
    return vc.host(host).configManager


def service(vc, key, host=ONE):
    found = keyed(vc.host_config("service", host).service)[key]
    return found.running, found.policy


def ruleset(vc, key, host=ONE):
    found = keyed(vc.host_config("firewall", host).ruleset)[key]
    hosts = found.allowedHosts
    networks = [f"{network.network}/{network.prefixLength}" for network in hosts.ipNetwork]
    return found.enabled, hosts.allIp, [*hosts.ipAddress, *networks]


def set_dns(vc):
    config = vc.host_config("network").dnsConfig
    config.address = ["192.0.2.99"]
    manager(vc).networkSystem.UpdateDnsConfig(config)


def allow_forging(vc):
    spec = next(
        group.spec for group in vc.host_config("network").portgroup if group.spec.name == "VM Network"
    )
    spec.policy.security.forgedTransmits = True
    manager(vc).networkSystem.UpdatePortGroup(spec.name, spec)


def option(fun, target, key, old, new, outside):
    host = None if target == VCENTER else target
    return Row(
        fun,
        target,
        {"name": key, "value": str(new)},
        {key: change(old, new)},
        lambda vc: vc.get_option(host, key) == new,
        lambda vc: vc.set_option(host, key, outside),
        (new, outside),
        f"options.{key}",
    )


def ntp(fun, host):
    servers = ["b.lab.test", "a.lab.test"]
    outside = vim.host.DateTimeConfig(ntpConfig=vim.host.NtpConfig(server=servers[::-1]))
    return Row(
        fun,
        host,
        {"service_running": True, "ntp_servers": servers, "service_policy": True, "service_restart": True},
        {
            "ntp_servers": change([], servers),
            "service_policy": change("off", "on"),
            "service_running": change(False, True),
        },
        lambda vc: (
            vc.host_config("dateTimeInfo", host).ntpConfig.server == servers
            and service(vc, "ntpd", host) == (True, "on")
        ),
        lambda vc: manager(vc, host).dateTimeSystem.UpdateDateTimeConfig(outside),
        ({"ntp_servers": servers}, {"ntp_servers": servers[::-1]}),
        "ntp.servers",
    )


def firewall(fun, host, wrap):
    hosts = {"all_ip": False, "ip_address": [ADDRESS], "ip_network": [NET]}
    return Row(
        fun,
        host,
        wrap(
            [{"name": "sshClient", "enabled": True, "allowed_hosts": hosts}, {"name": "snmp", "enabled": 0}]
        ),
        {
            "sshClient.enabled": change(False, True),
            "sshClient.all_ip": change(True, False),
            "sshClient.ip_address": change([], [ADDRESS]),
            "sshClient.ip_network": change([], [NET]),
            "snmp.enabled": change(True, False),
        },
        lambda vc: (
            [ruleset(vc, "sshClient", host), ruleset(vc, "snmp", host)]
            == [(True, False, [ADDRESS, NET]), (False, True, [])]
        ),
        lambda vc: manager(vc, host).firewallSystem.EnableRuleset("snmp"),
        ({"snmp.enabled": False}, {"snmp.enabled": True}),
        "firewall.snmp.enabled",
    )


def present(fun, name, args, holds, disturb, drift, path):
    """A switch or port group that is created."""
    changes = {field: change(None, value) for field, value in ({"present": True} | args).items()}
    return Row(
        f"vmware_esxi.{fun}_present", THREE, {"name": name} | args, changes, holds, disturb, drift, path
    )


def storage_switch(vc):
    switch = vc.vswitch(THREE, "storage")
    order = switch and switch.spec.policy.nicTeaming.nicOrder
    return switch and (switch.mtu, order.activeNic, order.standbyNic, switch.spec.policy.nicTeaming.policy)


ROWS = [
    option("vmware_esxi.advanced_config_present", ONE, "Power.PerfBias", 17, 18, 3),
    option("vmware_esxi.advanced_config", ONE, "Security.AccountLockFailures", 5, 3, 9),
    option("vmware_vcenter.setting_present", VCENTER, "event.maxAge", 30, 90, 7),
    Row(
        "vmware_esxi.advanced_configs",
        ONE,
        {"configs": {"Net.BlockGuestBPDU": 1, "DCUI.Access": "root,ops", "Mem.ShareForceSalting": 2}},
        {"Net.BlockGuestBPDU": change(0, 1), "DCUI.Access": change("root", "root,ops")},
        lambda vc: (
            [vc.get_option(ONE, key) for key in ("Net.BlockGuestBPDU", "DCUI.Access")] == [1, "root,ops"]
        ),
        lambda vc: vc.set_option(ONE, "Mem.ShareForceSalting", 0),
        ({"Mem.ShareForceSalting": 2}, {"Mem.ShareForceSalting": 0}),
        "options.Mem.ShareForceSalting",
    ),
    Row(
        "vmware_esxi.service_running",
        ONE,
        {"name": "snmpd", "policy": "automatic"},
        {"running": change(False, True), "policy": change("off", "automatic")},
        lambda vc: service(vc, "snmpd") == (True, "automatic"),
        lambda vc: manager(vc).serviceSystem.StopService("snmpd"),
        ({"running": True}, {"running": False}),
        "services.snmpd.running",
    ),
    Row(
        "vmware_esxi.service_dead",
        ONE,
        {"name": "lbtd", "policy": False},
        {"running": change(True, False), "policy": change("on", "off")},
        lambda vc: service(vc, "lbtd") == (False, "off"),
        lambda vc: manager(vc).serviceSystem.UpdateServicePolicy("lbtd", "on"),
        ({"policy": "off"}, {"policy": "on"}),
        "services.lbtd.policy",
    ),
    ntp("vmware_esxi.ntp_config", ONE),
    ntp("esxi.ntp_configured", TWO),
    Row(
        "esxi.ssh_configured",
        ONE,
        {"service_running": True, "service_policy": "on"},
        {"service_running": change(False, True), "service_policy": change("off", "on")},
        lambda vc: service(vc, "TSM-SSH") == (True, "on"),
        lambda vc: manager(vc).serviceSystem.StopService("TSM-SSH"),
        ({"service_running": True}, {"service_running": False}),
        "services.TSM-SSH.running",
    ),
    Row(
        "esxi.syslog_configured",
        ONE,
        {"syslog_configs": {"loghost": "udp://log:514", "logdir-unique": "true"}, "firewall": True},
        {
            "loghost": change("", "udp://log:514"),
            "logdir-unique": change(False, True),
            "firewall": change(False, True),
        },
        lambda vc: (
            vc.get_option(ONE, "Syslog.global.logHost") == "udp://log:514"
            and vc.get_option(ONE, "Syslog.global.logDirUnique") is True
            and ruleset(vc, "syslog")[0]
        ),
        lambda vc: vc.set_option(ONE, "Syslog.global.logHost", ""),
        ({"loghost": "udp://log:514"}, {"loghost": ""}),
        "options.Syslog.global.logHost",
    ),
    Row(
        "vmware_esxi.dns_config",
        ONE,
        {"servers": [ADDRESS, "2001:DB8:0::1"], "search_domains": "a.test, b.test", "domain_name": "a.test"},
        {
            "servers": change(["192.0.2.53"], [ADDRESS, "2001:db8::1"]),
            "search_domains": change(["lab.test"], ["a.test", "b.test"]),
            "domain_name": change("lab.test", "a.test"),
        },
        lambda vc: (
            (
                (dns := vc.host_config("network").dnsConfig).hostName,
                dns.domainName,
                *dns.address,
                *dns.searchDomain,
            )
            == ("esx0001", "a.test", ADDRESS, "2001:db8::1", "a.test", "b.test")
        ),
        set_dns,
        ({"servers": [ADDRESS, "2001:db8::1"]}, {"servers": ["192.0.2.99"]}),
        "dns.servers",
    ),
    firewall("vmware_esxi.firewall_configs", ONE, lambda rules: {"config": rules}),
    firewall("vmware_esxi.firewall_config", TWO, lambda rules: {"name": "mine", "value": {"mine": rules}}),
    Row(
        "vmware_esxi.lockdown_mode",
        ONE,
        {"mode": "strict", "exception_users": ["scan", "backup"]},
        {"mode": change("disabled", "strict"), "exception_users": change([], ["backup", "scan"])},
        lambda vc: (
            vc.host_config("lockdownMode") == "lockdownStrict"
            and manager(vc).hostAccessManager.QueryLockdownExceptions() == ["backup", "scan"]
        ),
        lambda vc: manager(vc).hostAccessManager.UpdateLockdownExceptions(["guest"]),
        ({"exception_users": ["backup", "scan"]}, {"exception_users": ["guest"]}),
        "lockdown_exceptions.users",
    ),
    Row(
        "vmware_esxi.maintenance_mode",
        THREE,
        {"enter_maintenance_mode": True, "timeout": 60, "evacuate_powered_off_vms": True},
        {"maintenance_mode": change(False, True)},
        lambda vc: vc.host(THREE).runtime.inMaintenanceMode,
        lambda vc: wait(vc.host(THREE).ExitMaintenanceMode(0)),
        (True, False),
        "maintenance.enabled",
    ),
    Row(
        "vmware_esxi.acceptance_level",
        ONE,
        {"acceptance_level": "vmware_accepted", "accept": {"not": ["partner", "community"]}},
        {"acceptance_level": change("partner", "vmware_accepted")},
        lambda vc: manager(vc).imageConfigManager.HostImageConfigGetAcceptance() == "vmware_accepted",
        lambda vc: manager(vc).imageConfigManager.UpdateHostImageAcceptanceLevel("community"),
        ("vmware_accepted", "community"),
        "acceptance.level",
    ),
    Row(
        "vmware_esxi.network_security",
        ONE,
        {"name": "*", "promiscuous": False, "forged_transmits": "reject"},
        {
            f"{label}.forged_transmits": change(True, False)
            for label in ("switch.vSwitch0", "portgroup.VM Network", "portgroup.Management Network")
        },
        lambda vc: (
            [
                (group.computedPolicy.security.forgedTransmits, group.spec.policy.security.forgedTransmits)
                for group in vc.host_config("network").portgroup
            ]
            in ([(False, None), (False, None)], [(False, False), (False, None)])
            and len(vc.host_config("network").vswitch[0].pnic) == 1
        ),
        allow_forging,
        ({"portgroup.VM Network.forged_transmits": False}, {"portgroup.VM Network.forged_transmits": True}),
        "network.portgroup.VM Network.forged_transmits",
    ),
    Row(
        "vmware_esxi.network_security",
        TWO,
        {"name": "VM Net*", "promiscuous": True, "mac_changes": False},
        {
            "portgroup.VM Network.promiscuous": change(False, True),
            "portgroup.VM Network.mac_changes": change(True, False),
        },
        lambda vc: (
            [group.computedPolicy.security.macChanges for group in vc.host_config("network", TWO).portgroup]
            == [False, True]
        ),
        lambda vc: manager(vc, TWO).networkSystem.UpdatePortGroup(
            "VM Network", vc.host_config("network", THREE).portgroup[0].spec
        ),
        (
            {"portgroup.VM Network.promiscuous": True, "portgroup.VM Network.mac_changes": False},
            {"portgroup.VM Network.promiscuous": False, "portgroup.VM Network.mac_changes": True},
        ),
        "network.portgroup.VM Network.promiscuous",
    ),
    present(
        "vswitch",
        "storage",
        {
            "mtu": 9000,
            "uplinks": ["vmnic1", "vmnic2"],
            "standby": ["vmnic2"],
            "load_balancing": "failover_explicit",
        },
        lambda vc: storage_switch(vc) == (9000, ["vmnic1"], ["vmnic2"], "failover_explicit"),
        lambda vc: vc.update_vswitch(THREE, "storage", mtu=1500),
        ({"mtu": 9000}, {"mtu": 1500}),
        "vswitches.storage.mtu",
    ),
    present(
        "portgroup",
        "DMZ",
        {"vswitch": "vSwitch0", "vlan": 20, "promiscuous": True},
        lambda vc: bool(
            (group := vc.host_portgroup(THREE, "DMZ"))
            and (group.spec.vlanId, group.computedPolicy.security.allowPromiscuous) == (20, True)
        ),
        lambda vc: vc.update_host_portgroup(THREE, "DMZ", vlanId=666),
        ({"vlan": 20}, {"vlan": 666}),
        "portgroups.DMZ.vlan",
    ),
    absent(
        "vmware_esxi.vswitch_absent",
        THREE,
        "rogue",
        "vswitches",
        lambda vc: vc.add_vswitch(THREE, "rogue"),
        lambda vc: vc.vswitch(THREE, "rogue"),
    ),
    absent(
        "vmware_esxi.portgroup_absent",
        THREE,
        "rogue",
        "portgroups",
        lambda vc: vc.add_host_portgroup(THREE, "rogue"),
        lambda vc: vc.host_portgroup(THREE, "rogue"),
    ),
]
