"""A simulated vCenter's roles, alarms, licences and appliance, and the rarer settings of what it manages."""

import socket
import ssl
import time

import pytest
from pyVmomi import vim, vmodl

from support.vsphere import Simulator, wait

InvalidArgument = vmodl.fault.InvalidArgument
Dvs = vim.dvs.VmwareDistributedVirtualSwitch
ONE, OPERATOR = "esx0001.lab.test", "VSPHERE.LOCAL\\operator"


@pytest.fixture
def vc(binary):
    with Simulator(binary) as simulator:
        yield simulator


def kinds(vc):
    events = vc.events()
    assert {event.userName for event in events} == {OPERATOR}
    return [event._wsdlName for event in events]


def test_roles_and_permissions_leave_events_that_name_their_author(vc):
    manager, cluster = vc.content.authorizationManager, vc.cluster()
    with pytest.raises(InvalidArgument):
        manager.AddAuthorizationRole("ops", ["No.Such"])
    role = manager.AddAuthorizationRole("ops", ["Alarm.Create"])
    assert manager.roleList[-1].privilege == [
        "Alarm.Create",
        "System.Anonymous",
        "System.Read",
        "System.View",
    ]
    permission = vim.Permission(principal="ops@lab.test", group=False, roleId=role, propagate=True)
    manager.SetEntityPermissions(cluster, [permission])
    assert [it.principal for it in cluster.permission] == ["LAB.TEST\\ops"]
    assert (
        len(manager.RetrieveEntityPermissions(vc.host(), True)) == len(manager.RetrieveAllPermissions()) == 4
    )
    with pytest.raises(vim.fault.RemoveFailed):
        manager.RemoveAuthorizationRole(role, True)
    manager.RemoveEntityPermission(cluster, "LAB.TEST\\ops", False)
    manager.RemoveAuthorizationRole(role, True)
    assert kinds(vc) == [
        "RoleAddedEvent",
        "PermissionAddedEvent",
        "PermissionRemovedEvent",
        "RoleRemovedEvent",
    ]
    assert vc.content.rootFolder.effectiveRole == [-1]
    manager.RemoveEntityPermission(vc.content.rootFolder, OPERATOR, False)
    with pytest.raises(vim.fault.AuthMinimumAdminPermission):
        manager.RemoveEntityPermission(vc.content.rootFolder, vc.user, False)


def test_an_alarm_is_created_changed_and_removed(vc):
    manager, root = vc.content.alarmManager, vc.content.rootFolder
    event = vim.alarm.EventAlarmExpression(eventType=vim.event.EventEx, eventTypeId="com.example.thing")
    spec = vim.alarm.AlarmSpec(name="thing", description="", enabled=True, expression=event)
    alarm = manager.CreateAlarm(root, spec)
    with pytest.raises(vim.fault.DuplicateName):
        manager.CreateAlarm(root, spec)
    spec.enabled = False
    alarm.ReconfigureAlarm(spec)
    assert [it.info.enabled for it in manager.GetAlarm(root)] == [True, True, False]
    alarm.RemoveAlarm()
    assert alarm not in manager.GetAlarm()
    assert kinds(vc) == ["AlarmCreatedEvent", "AlarmReconfiguredEvent", "AlarmRemovedEvent"]


def test_a_licence_can_expire_and_a_host_can_have_a_profile(vc):
    manager = vc.content.licenseManager

    def expires(entity):
        (found,) = manager.licenseAssignmentManager.QueryAssignedLicenses(entity)
        return "expirationDate" in [it.key for it in found.assignedLicense.properties]

    vc.control("license", host=ONE, days=3)
    assert (expires(vc.host()._moId), expires(vc.content.about.instanceUuid)) == (True, False)
    assert len(manager.licenses) == 3
    vc.control("host-profile", name="gold", hosts=[ONE], join_method="FixedCAMConfigOption")
    (profile,) = vc.content.hostProfileManager.FindAssociatedProfile(vc.host())
    (policy,) = profile.config.applyProfile.authentication.activeDirectory.policy
    assert (policy.id, policy.policyOption.id) == ("JoinDomainMethodPolicy", "FixedCAMConfigOption")


def test_the_appliance_takes_settings_from_an_administrator(vc):
    with pytest.raises(RuntimeError, match="400"):
        vc.api("PUT", "appliance/timesync", {"mode": "NTP"})
    vc.api("PUT", "appliance/ntp", {"servers": ["ntp.test"]})
    vc.api("PUT", "appliance/timesync", {"mode": "NTP"})
    assert [vc.api("GET", f"appliance/{it}") for it in ("ntp", "timesync")] == [["ntp.test"], "NTP"]
    assert vc.write_requests()[-1]["path"] == "/api/appliance/timesync"
    with pytest.raises(RuntimeError, match="403"):
        vc.api("GET", "appliance/ntp", user=vc.read_only_user)
    vc.control("rest-data", path="content/library/one", value={"name": "One"})
    assert (vc.api("GET", "content/library"), vc.api("GET", "content/library/one")) == (
        ["one"],
        {"name": "One"},
    )


def test_a_category_can_only_widen(vc):
    body = {"name": "tier", "description": "", "cardinality": "SINGLE", "associable_types": ["HostSystem"]}
    path = f"category/{vc.rest('POST', 'category', body)}"
    vc.rest("PATCH", path, {"cardinality": "MULTIPLE", "description": "new"})
    assert vc.rest("GET", path)["description"] == "new"
    for narrower in ({"cardinality": "SINGLE"}, {"associable_types": ["Datastore"]}):
        with pytest.raises(RuntimeError, match="400"):
            vc.rest("PATCH", path, narrower)


def test_a_rule_needs_its_groups_and_evc_a_mode_that_the_hosts_have(vc):
    rule = vim.cluster.VmHostRuleInfo(name="near", vmGroupName="vms", affineHostGroupName="hosts")
    rules = [vim.cluster.RuleSpec(operation="add", info=rule)]
    with pytest.raises(InvalidArgument):
        vc.reconfigure_cluster(rulesSpec=rules)
    groups = (
        vim.cluster.VmGroup(name="vms", vm=[vc.vm()]),
        vim.cluster.HostGroup(name="hosts", host=[vc.host()]),
    )
    groups = [vim.cluster.GroupSpec(operation="add", info=group) for group in groups]
    policy = vim.cluster.FailoverLevelAdmissionControlPolicy(failoverLevel=2)
    ha = vim.cluster.DasConfigInfo(admissionControlPolicy=policy, heartbeatDatastore=[vc.datastore()])
    vc.reconfigure_cluster(rulesSpec=rules, groupSpec=groups, dasConfig=ha)
    config = vc.cluster().configurationEx
    assert (len(config.group), type(config.dasConfig.admissionControlPolicy)) == (2, type(policy))
    evc = vc.cluster().EvcManager()
    with pytest.raises(vim.fault.EVCModeUnsupportedByHosts):
        wait(evc.ConfigureEvc("intel-sapphirerapids"))
    wait(evc.ConfigureEvc("intel-skylake"))
    assert vc.cluster().summary.currentEVCModeKey == evc.evcState.currentEVCModeKey == "intel-skylake"


def test_a_port_group_inherits_from_its_switch_until_it_has_its_own(vc):
    def teaming(policy):
        policy = vim.StringPolicy(inherited=False, value=policy)
        return Dvs.VmwarePortConfigPolicy(
            uplinkTeamingPolicy=Dvs.UplinkPortTeamingPolicy(inherited=False, policy=policy)
        )

    switch, own = vc.switch(), teaming("failover_explicit")
    own.vlan = Dvs.TrunkVlanSpec(inherited=False, vlanId=[vim.NumericRange(start=10, end=20)])
    spec = vim.dvs.DistributedVirtualPortgroup.ConfigSpec(
        name="own", type="earlyBinding", defaultPortConfig=own
    )
    group = wait(switch.CreateDVPortgroup_Task(spec))
    vc.reconfigure_switch(defaultPortConfig=teaming("loadbalance_loadbased"))
    settings = [it.config.defaultPortConfig for it in (vc.portgroup(), group)]
    assert [it.uplinkTeamingPolicy.policy.value for it in settings] == [
        "loadbalance_loadbased",
        "failover_explicit",
    ]
    assert settings[1].vlan.vlanId[0].end == 20 and group in vc.host().network
    wait(group.Destroy())
    assert kinds(vc) == ["DVPortgroupCreatedEvent", "DvsReconfiguredEvent", "DVPortgroupDestroyedEvent"]
    switch.EnableNetworkResourceManagement(False)
    wait(switch.UpdateDVSHealthCheckConfig_Task([Dvs.TeamingHealthCheckConfig(enable=True)]))
    config = switch.config
    assert (config.networkResourceManagementEnabled, [it.enable for it in config.healthCheckConfig]) == (
        False,
        [False, True],
    )


def test_some_changes_need_a_machine_to_be_off(vc):
    vm = vc.vm()
    floppy = vim.vm.device.VirtualDeviceSpec(operation="add", device=vim.vm.device.VirtualFloppy(key=-1))
    cold = [{"deviceChange": [floppy]}, {"bootOptions": vim.vm.BootOptions(efiSecureBootEnabled=True)}]
    for spec in cold:
        with pytest.raises(vim.fault.InvalidPowerState):
            wait(vm.Reconfigure(vim.vm.ConfigSpec(**spec)))
    wait(vm.PowerOff())
    for spec in cold:
        wait(vm.Reconfigure(vim.vm.ConfigSpec(**spec)))
    assert vm.config.bootOptions.efiSecureBootEnabled
    assert vm.config.hardware.device[-1].deviceInfo.label == "Floppy drive 1"


def test_the_children_of_a_removed_snapshot_take_its_place(vc):
    vm = vc.vm()
    first, second = (wait(vm.CreateSnapshot(name, None, False, False)) for name in "ab")
    assert vm.snapshot.rootSnapshotList[0].childSnapshotList[0].snapshot == second
    wait(first.Remove(False))
    vc.set_property("vm0001", "snapshot.rootSnapshotList[name=b].createTime", "2020-01-01T00:00:00Z")
    assert [it.createTime.year for it in vm.snapshot.rootSnapshotList] == [2020]
    wait(second.Remove(False))
    assert vm.snapshot is None


def test_any_property_can_be_set_and_a_wrong_one_is_named(vc):
    devices = "config.hardware.device"
    vc.set_property(
        "vm0001", f"{devices}[+]", {"_type": "VirtualSerialPort", "key": 9000, "yieldOnPoll": True}
    )
    vc.control(
        "set", name="vm0001", path=f"{devices}[+]", xml='<a xsi:type="VirtualFloppy"><key>8000</key></a>'
    )
    vc.set_property("vm0001", f"{devices}[key=4000]", None)
    assert [device.key for device in vc.vm().config.hardware.device] == [500, 2000, 9000, 8000]
    for path, value, words in [
        (f"{devices}[9].key", 1, "no item"),
        (f"{devices}.key", 1, "is a list"),
        (f"{devices}[+]", {"_type": "VirtualFloppy"}, "needs key"),
        ("config.nope", 1, "no property nope"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            vc.set_property("vm0001", path, value)


def test_the_certificate_can_name_an_issuer(binary):
    with Simulator(binary, "--cert-issuer", "U.S. Government", "--cert-days", 5) as vc:
        plain = socket.create_connection(("127.0.0.1", vc.port))
        with vc.tls.wrap_socket(plain, server_hostname="localhost") as connection:
            certificate = connection.getpeercert()
    assert (("organizationName", "U.S. Government"),) in certificate["issuer"]
    assert round((ssl.cert_time_to_seconds(certificate["notAfter"]) - time.time()) / 86400) == 5


def test_a_recording_answers_as_far_as_its_data_goes(binary, shared):
    with Simulator(binary, "--load", shared / "data/estates/vcenter-7-esxi-6.7") as vc:
        host, content = vc.host("10.67.10.12"), vc.content
        assert "Admin" in [role.name for role in content.authorizationManager.roleList]
        assert vc.esxcli(host, "system settings kernel list", option="disableHwrng")[0]["Runtime"] == "FALSE"
        with pytest.raises(RuntimeError, match="does not hold"):
            vc.esxcli(host, "system account list")
        for read in (
            host.configManager.imageConfigManager.FetchSoftwarePackages,
            content.alarmManager.GetAlarm,
            content.licenseManager.licenseAssignmentManager.QueryAssignedLicenses,
        ):
            with pytest.raises(vmodl.fault.NotSupported):
                read()
