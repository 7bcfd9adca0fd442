"""The settings of simulated hosts, clusters, machines and port groups, written and read with pyvmomi."""

import pytest
from pyVmomi import vim, vmodl
from pyVmomi.VmomiSupport import long

from support.vsphere import Simulator, wait

InvalidArgument = vmodl.fault.InvalidArgument


@pytest.fixture
def vc(binary):
    with Simulator(binary, "--esxi-version", "6.7") as simulator:
        yield simulator


def options(pairs):
    return [vim.option.OptionValue(key=key, value=value) for key, value in pairs.items()]


def as_dict(values):
    return {option.key: option.value for option in values}


def test_options_lack_a_definition_or_a_value_as_on_a_real_host(vc):
    manager = vc.options(vc.host())
    values, defined = as_dict(manager.setting), {definition.key for definition in manager.supportedOption}
    assert (len(values.keys() | defined), len(values.keys() - defined)) == (1189, 39)
    assert defined - values.keys() == {"Vpx.Vpxa.config.log.level"}
    assert (type(values["Power.PerfBias"]), type(values["Security.PasswordHistory"])) == (long, int)
    manager.UpdateOptions(options({"Vpx.Vpxa.config.log.level": "verbose"}))
    assert vc.get_option(vc.host(), "Vpx.Vpxa.config.log.level") == "verbose"
    assert len(manager.QueryOptions("Power.")) == 12
    with pytest.raises(vim.fault.InvalidName):
        manager.QueryOptions("Power")


def test_a_wrong_option_is_refused_and_earlier_ones_stay_written(vc):
    manager = vc.options(vc.host())
    for count, (key, value, fault) in enumerate(
        [
            ("Power.PerfBias", 1, InvalidArgument),
            ("Power.PerfBias", "1", InvalidArgument),
            ("Power.PerfBias", long(19), InvalidArgument),
            ("Security.PasswordHistory", long(1), InvalidArgument),
            ("Config.HostAgent.log.level", "loud", InvalidArgument),
            ("Vpx.Vpxa.config.workingDir", 1, InvalidArgument),
            ("power.perfbias", long(1), vim.fault.InvalidName),
        ]
    ):
        with pytest.raises(fault):
            manager.UpdateOptions(options({"Config.Etc.issue": f"<{count}>", key: value}))
        assert manager.QueryOptions("Config.Etc.issue")[0].value == f"<{count}>"
    assert vc.get_option("esx0002.lab.test", "Config.Etc.issue") == ""


def test_an_ignored_option_takes_a_write_and_stays(vc):
    vc.ignore_option("Power.PerfBias")
    vc.set_option(vc.host(), "Power.PerfBias", 1)
    assert vc.get_option(vc.host(), "Power.PerfBias") == 17


def test_vcenter_settings_are_typed_and_new_ones_are_text(vc):
    assert vc.get_option(None, "vpxd.event.syslog.enabled") is True
    assert vc.get_option(None, "config.log.compressOnRoll") == "true"
    for key, value in [("event.maxAge", 60), ("config.vpxd.hostPasswordLength", "32")]:
        vc.set_option(None, key, value)
        assert vc.get_option(None, key) == value
    with pytest.raises(InvalidArgument):
        vc.set_option(None, "config.log.compressOnRoll", False)
    with pytest.raises(vim.fault.InvalidName):
        vc.set_option(None, "event.nope", "1")


def test_services_clock_dns_and_access_are_written_to_the_config(vc):
    host = vc.host()
    managers = host.configManager
    managers.serviceSystem.Start("TSM-SSH")
    managers.serviceSystem.UpdatePolicy("TSM-SSH", "automatic")
    managers.dateTimeSystem.UpdateConfig(vim.host.DateTimeConfig(ntpConfig=vim.host.NtpConfig(server=["t"])))
    dns = managers.networkSystem.dnsConfig
    dns.address = ["192.0.2.1"]
    managers.networkSystem.UpdateDnsConfig(dns)
    managers.hostAccessManager.ChangeLockdownMode("lockdownStrict")
    managers.hostAccessManager.UpdateLockdownExceptions(["backup"])
    managers.imageConfigManager.UpdateAcceptanceLevel("community")
    config = host.config
    (ssh,) = (service for service in config.service.service if service.key == "TSM-SSH")
    assert (ssh.running, ssh.policy, config.lockdownMode) == (True, "automatic", "lockdownStrict")
    assert (config.dateTimeInfo.ntpConfig.server, config.network.dnsConfig.address) == (["t"], ["192.0.2.1"])
    assert managers.hostAccessManager.QueryLockdownExceptions() == ["backup"]
    assert managers.imageConfigManager.HostImageConfigGetAcceptance() == "community"
    with pytest.raises(vim.fault.NotFound):
        managers.serviceSystem.Stop("nope")
    with pytest.raises(InvalidArgument):
        managers.serviceSystem.UpdatePolicy("ntpd", "sometimes")


def test_a_ruleset_is_enabled_and_narrowed(vc):
    firewall, ruleset = vc.host().configManager.firewallSystem, vim.host.Ruleset
    allowed = ruleset.IpList(allIp=False, ipNetwork=[ruleset.IpNetwork(network="192.0.2.0", prefixLength=24)])
    firewall.EnableRuleset("syslog")
    firewall.UpdateRuleset("syslog", ruleset.RulesetSpec(allowedHosts=allowed))
    (syslog,) = (found for found in firewall.firewallInfo.ruleset if found.key == "syslog")
    assert (syslog.enabled, syslog.allowedHosts.allIp) == (True, False)
    assert syslog.allowedHosts.ipNetwork[0].prefixLength == 24
    allowed.ipAddress = ["nowhere"]
    with pytest.raises(InvalidArgument):
        firewall.UpdateRuleset("syslog", ruleset.RulesetSpec(allowedHosts=allowed))


def test_a_port_group_inherits_what_it_does_not_set(vc):
    system = vc.host().configManager.networkSystem
    switch, group = system.networkInfo.vswitch[0].spec, system.networkInfo.portgroup[0].spec
    group.policy.security.macChanges = True
    system.UpdatePortGroup(group.name, group)
    switch.policy.security.macChanges = switch.policy.security.forgedTransmits = False
    system.UpdateVirtualSwitch("vSwitch0", switch)
    policies = [found.computedPolicy.security for found in system.networkInfo.portgroup]
    assert [(it.macChanges, it.forgedTransmits) for it in policies] == [(True, False), (False, False)]


def test_maintenance_mode_moves_running_machines_away(vc):
    host = vc.host()
    wait(host.EnterMaintenanceMode(0))
    assert (host.summary.runtime.inMaintenanceMode, host.vm) == (True, [])
    assert vc.vm().runtime.host.parent == host.parent
    with pytest.raises(vim.fault.InvalidState):
        wait(host.EnterMaintenanceMode(0))
    wait(host.ExitMaintenanceMode(0))
    assert not host.runtime.inMaintenanceMode


def test_a_cluster_merges_only_when_asked_to_modify(vc):
    def drs(**fields):
        return vim.cluster.ConfigSpecEx(drsConfig=vim.cluster.DrsConfigInfo(**fields))

    cluster = vc.datacenter().hostFolder.CreateClusterEx("new", drs(enabled=True, option=options({"a": "1"})))
    wait(cluster.ReconfigureEx(drs(vmotionRate=5, option=options({"b": "2"})), True))
    config = cluster.configurationEx.drsConfig
    assert (config.enabled, config.vmotionRate, as_dict(config.option)) == (True, 5, {"a": "1", "b": "2"})
    for spec in [drs(vmotionRate=6), drs(option=options({"a": 1}))]:
        with pytest.raises(InvalidArgument):
            wait(cluster.ReconfigureEx(spec, True))
    wait(cluster.ReconfigureEx(drs(vmotionRate=1), False))
    assert cluster.configurationEx.drsConfig.enabled is False


def test_extra_config_is_text_and_empty_text_deletes(vc):
    vm = vc.vm()
    changes = {"a": "1", "svga.present": "", "vmx.reboot.powerCycle": "TRUE"}
    wait(vm.Reconfigure(vim.vm.ConfigSpec(extraConfig=options(changes))))
    assert as_dict(vm.config.extraConfig) == {"tools.guest.desktop.autolock": "FALSE", "a": "1"}
    with pytest.raises(InvalidArgument):
        wait(vm.Reconfigure(vim.vm.ConfigSpec(extraConfig=options({"a": True}))))


def test_a_machine_is_moved_stopped_and_made_a_template(vc):
    vm, host = vc.vm(), vc.host("esx0002.lab.test")
    wait(vm.Relocate(vim.vm.RelocateSpec(host=host)))
    assert (vm.runtime.host, vm.resourcePool) == (host, host.parent.resourcePool)
    assert vm.guest.ipAddress
    with pytest.raises(vim.fault.InvalidPowerState):
        vm.MarkAsTemplate()
    wait(vm.Suspend())
    wait(vm.PowerOff())
    vm.MarkAsTemplate()
    assert (vm.summary.config.template, vm.guest.ipAddress) == (True, None)
    with pytest.raises(vmodl.fault.NotSupported):
        wait(vm.PowerOn())


def test_a_distributed_port_group_needs_its_version_and_keeps_both_policies_equal(vc):
    group, switch = vc.portgroup(), vim.dvs.VmwareDistributedVirtualSwitch

    def reconfigure(version, **policy):
        setting = switch.VmwarePortConfigPolicy(**policy)
        wait(group.Reconfigure(type(group).ConfigSpec(configVersion=version, defaultPortConfig=setting)))
        found = group.config.defaultPortConfig
        return found.securityPolicy.macChanges.value, found.macManagementPolicy.macChanges

    own = switch.MacManagementPolicy(inherited=False, macChanges=True)
    assert reconfigure("0", macManagementPolicy=own) == (True, True)
    with pytest.raises(vim.fault.ConcurrentAccess):
        reconfigure("0", macManagementPolicy=own)
    assert reconfigure("1", securityPolicy=switch.SecurityPolicy(inherited=True)) == (False, False)


def test_a_custom_attribute_applies_to_its_own_type(vc):
    manager, host = vc.content.customFieldsManager, vc.host()
    field = manager.AddFieldDefinition("owner", vim.HostSystem)
    manager.SetField(host, field.key, "ops")
    assert as_dict(host.customValue) == {field.key: "ops"}
    host.setCustomValue("owner", "")
    assert host.customValue == []
    with pytest.raises(InvalidArgument):
        vc.vm().setCustomValue("owner", "ops")
    with pytest.raises(vim.fault.DuplicateName):
        manager.AddFieldDefinition("owner")


def test_hosts_report_their_release_and_only_8_has_rulesets_of_the_system(vc, binary):
    assert (vc.host_config("product").version, vc.content.about.version) == ("6.7.0", "8.0.3")
    assert {ruleset.userControllable for ruleset in vc.host_config("firewall").ruleset} == {None}
    with Simulator(binary, "--esxi-version", "8.0.3") as new:
        firewall = new.host().configManager.firewallSystem
        spec = vim.host.Ruleset.RulesetSpec(allowedHosts=vim.host.Ruleset.IpList(allIp=False))
        firewall.UpdateRuleset("snmp", spec)
        for refused in (
            lambda: firewall.EnableRuleset("snmp"),
            lambda: firewall.UpdateRuleset("nfsClient", spec),
        ):
            with pytest.raises(vim.fault.HostConfigFault, match="owned by system service"):
                refused()
        assert new.add_host("new.lab.test").summary.config.product.version == "8.0.3"


def test_a_host_has_the_options_and_rulesets_of_the_recorded_8_0_3(binary, shared):
    def facts(*args):
        with Simulator(binary, *args) as vc:
            host = next(iter(vc.all(vim.HostSystem).values()))
            types = {option.key: type(option.value) for option in vc.host_config("option", host)}
            fields = ("min", "max", "defaultValue", "defaultIndex")
            ranges = {
                it.key: [getattr(it.optionType, field, None) for field in fields]
                for it in vc.host_config("optionDef", host)
            }
            rulesets = {
                it.key: (it.userControllable, it.ipListUserConfigurable, str(it.rule))
                for it in vc.host_config("firewall", host).ruleset
            }
            return types, ranges, rulesets

    generated = facts("--esxi-version", "8.0.3")
    assert [len(table) for table in generated] == [1289, 1200, 57]
    assert generated == facts("--load", shared / "data/estates/vsphere-8.0.3")


def test_a_flag_that_a_mac_policy_leaves_out_becomes_false(vc):
    group, switch = vc.portgroup(), vim.dvs.VmwareDistributedVirtualSwitch
    vc.set_mac_policy(group, macChanges=True, forgedTransmits=None)
    found = group.config.defaultPortConfig
    assert (found.macManagementPolicy.macChanges, found.securityPolicy.macChanges.value) == (True, False)
    assert found.macManagementPolicy.forgedTransmits is None
    policy = switch.MacManagementPolicy(inherited=False, allowPromiscuous=True)
    setting = switch.VmwarePortConfigPolicy(macManagementPolicy=policy)
    wait(group.Reconfigure(type(group).ConfigSpec(configVersion="0", defaultPortConfig=setting)))
    found = group.config.defaultPortConfig.macManagementPolicy
    assert (found.allowPromiscuous, found.macChanges, found.forgedTransmits) == (True, False, False)
