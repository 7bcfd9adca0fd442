"""A simulated host's adapters, storage, accounts and esxcli, written and read with pyvmomi."""

import ssl
from datetime import datetime, timedelta, timezone

import pytest
from pyVmomi import vim, vmodl

from support.vsphere import Simulator, wait

InvalidArgument, PlatformConfigFault = vmodl.fault.InvalidArgument, vim.fault.PlatformConfigFault
ONE, THREE = "esx0001.lab.test", "esx0003.lab.test"
PASSWORD = "a<&>b-Str0ng!"


@pytest.fixture
def vc(binary):
    with Simulator(binary) as simulator:
        yield simulator


def adapter(address):
    ip = vim.host.IpConfig(dhcp=False, ipAddress=address, subnetMask="255.255.255.0")
    return vim.host.VirtualNic.Specification(ip=ip)


def add_adapter(vc, group="storage", address="10.0.0.5"):
    vc.add_host_portgroup(ONE, group)
    return vc.network_system(ONE).AddVirtualNic(group, adapter(address))


def test_an_adapter_brings_its_route_and_carries_services(vc):
    managers = vc.host().configManager
    system = managers.networkSystem

    def routes():
        return [(it.network, it.gateway, it.deviceName) for it in system.networkInfo.routeTableInfo.ipRoute]

    def add_route(gateway):
        route = vim.host.IpRouteEntry(network="10.9.0.0", prefixLength=16, gateway=gateway)
        change = vim.host.IpRouteOp(changeOperation="add", route=route)
        system.UpdateIpRouteTableConfig(vim.host.IpRouteTableConfig(ipRoute=[change]))

    at_first = routes()
    assert at_first == [("0.0.0.0", "198.18.0.1", "vmk0"), ("198.18.0.0", "0.0.0.0", "vmk0")]
    assert add_adapter(vc) == "vmk1"
    with pytest.raises(PlatformConfigFault):
        add_adapter(vc, "same address")
    with pytest.raises(PlatformConfigFault):
        add_route("10.1.0.1")
    add_route("10.0.0.1")
    assert routes()[2:] == [("10.0.0.0", "0.0.0.0", "vmk1"), ("10.9.0.0", "10.0.0.1", "vmk1")]
    managers.virtualNicManager.SelectVnicForNicType("vmotion", "vmk1")
    assert managers.vmotionSystem.ipConfig.ipAddress == "10.0.0.5"
    with pytest.raises(vim.fault.ResourceInUse):
        system.RemovePortGroup("storage")
    system.RemoveVirtualNic("vmk1")
    assert routes() == at_first and not managers.virtualNicManager.QueryNetConfig("vmotion").selectedVnic


def test_a_change_that_cuts_a_host_off_is_rolled_back(vc):
    system, before = vc.network_system(ONE), str(vc.host_config("network"))
    for change in (
        lambda: system.RemoveVirtualNic("vmk0"),
        lambda: system.UpdateVirtualNic("vmk0", adapter("10.0.0.5")),
        lambda: system.UpdateIpRouteConfig(vim.host.IpRouteConfig()),
        lambda: vc.update_host_portgroup(ONE, "Management Network", vlanId=1000),
        lambda: vc.update_vswitch(ONE, bridge=None, policy=None),
    ):
        with pytest.raises(vim.fault.NetworkDisruptedAndConfigRolledBack):
            change()
    assert str(vc.host_config("network")) == before
    vc.set_option(None, "config.vpxd.network.rollback", "false")
    with pytest.raises(vmodl.fault.HostNotConnected):
        system.RemoveVirtualNic("vmk0")
    assert vc.host().runtime.connectionState == "notResponding"


def test_hosts_share_the_datastore_of_one_export(vc):
    systems = [vc.host(name).configManager.datastoreSystem for name in (ONE, THREE)]
    spec = vim.host.NasVolume.Specification(
        remoteHost="nas.test", remotePath="/iso", localPath="iso", accessMode="readOnly"
    )
    (datastore,) = {system.CreateNasDatastore(spec) for system in systems}
    assert [mount.mountInfo.accessMode for mount in datastore.host] == ["readOnly"] * 2
    assert (datastore.summary.type, datastore.info.nas.remotePath) == ("NFS", "/iso")
    assert vc.host_config("fileSystemVolume").mountInfo[-1].volume.remoteHost == "nas.test"
    with pytest.raises(vim.fault.AlreadyExists):
        systems[0].CreateNasDatastore(spec)
    vc.set_property("vm0001", "datastore", ["iso"])
    with pytest.raises(vim.fault.ResourceInUse):
        systems[0].RemoveDatastore(datastore)
    vc.set_property("vm0001", "datastore", ["datastore1"])
    for system in systems:
        system.RemoveDatastore(datastore)
    assert "iso" not in vc.all(vim.Datastore)
    assert [event.datastore.name for event in vc.events()] == ["iso"] * 4


def test_iscsi_hides_its_secrets_and_paths_take_a_policy(vc):
    managers, hba = vc.host().configManager, vim.host.InternetScsiHba
    storage = managers.storageSystem
    storage.UpdateSoftwareInternetScsiEnabled(True)
    storage.AddInternetScsiSendTargets("vmhba64", [hba.SendTarget(address="10.0.0.9")])
    chap = hba.AuthenticationProperties(
        chapAuthEnabled=True, chapAuthenticationType="chapRequired", chapName="esx", chapSecret=PASSWORD
    )
    storage.UpdateInternetScsiAuthenticationProperties("vmhba64", chap)
    shown = storage.storageDeviceInfo.hostBusAdapter[-1]
    assert (shown.configuredSendTarget[0].port, set(shown.authenticationProperties.chapSecret)) == (
        3260,
        {"X"},
    )
    assert vc.control("secrets", host=ONE)["chap"]["secret"] == PASSWORD
    managers.iscsiManager.BindVnic("vmhba64", add_adapter(vc))
    assert [port.vnicDevice for port in managers.iscsiManager.QueryBoundVnics("vmhba64")] == ["vmk1"]
    assert [row["Vmknic"] for row in vc.esxcli(ONE, "iscsi networkportal list")] == ["vmk1"]
    with pytest.raises(vim.fault.ResourceInUse):
        managers.networkSystem.RemoveVirtualNic("vmk1")

    policy = vim.host.MultipathInfo.LogicalUnitPolicy(policy="VMW_PSP_RR")
    storage.SetMultipathLunPolicy(storage.storageDeviceInfo.multipathInfo.lun[1].id, policy)
    vc.set_property(ONE, "config.storageDevice.multipathInfo.lun[1].path[0].pathState", "dead")
    unit = vc.host_config("storageDevice").multipathInfo.lun[1]
    assert (unit.policy.policy, [path.pathState for path in unit.path]) == ("VMW_PSP_RR", ["dead", "active"])


def test_the_api_and_esxcli_show_the_same_accounts(vc):
    managers, spec = vc.host().configManager, vim.host.LocalAccountManager.AccountSpecification
    with pytest.raises(InvalidArgument):
        managers.accountManager.CreateUser(spec(id="ops", password="Password1"))
    managers.accountManager.CreateUser(spec(id="ops", password=PASSWORD))
    assert (vc.events()[-1].spec.password, vc.events()[-1].userName) == (None, "VSPHERE.LOCAL\\operator")
    vc.esxcli(ONE, "system account set", id="ops", description="<a> & b", shellaccess=False)
    (found,) = managers.userDirectory.RetrieveUserGroups(None, "ops", None, None, True, True, False)
    assert (found.fullName, found.shellAccess) == ("<a> & b", False)
    managers.hostAccessManager.ChangeAccessMode("ops", False, "accessReadOnly")
    assert vc.esxcli(ONE, "system permission list")[-1]["Role"] == "ReadOnly"
    assert vc.control("secrets", host=ONE)["passwords"] == {"ops": PASSWORD}
    vc.esxcli(ONE, "system account remove", id="ops")
    assert len(managers.hostAccessManager.RetrieveHostAccessControlEntries()) == 3
    assert [write.get("command") for write in vc.writes()[-2:]] == [None, "system.account.remove"]


def test_a_host_joins_a_domain_and_leaves_it(vc):
    managers = vc.host().configManager
    store = managers.authenticationManager.supportedStore[1]
    with pytest.raises(vim.fault.InvalidLogin):
        wait(store.JoinDomain("lab.test", "joiner", "wrong"))
    wait(store.JoinDomain("lab.test", "joiner", PASSWORD))
    assert vc.host_config("authenticationManagerInfo").authConfig[1].joinedDomain == "LAB.TEST"
    managers.hostAccessManager.ChangeAccessMode("LAB\\admins", True, "accessAdmin")
    with pytest.raises(vim.fault.NonADUserRequired):
        wait(store.LeaveCurrentDomain(False))
    wait(store.LeaveCurrentDomain(True))
    assert not store.info.enabled


def test_snmp_modules_power_and_packages(vc):
    managers = vc.host().configManager
    vc.esxcli(ONE, "system snmp set", communities="a,b", targets="192.0.2.7/a")
    managers.snmpSystem.ReconfigureSnmpAgent(vim.host.SnmpSystem.SnmpConfigSpec(enabled=True))
    snmp = managers.snmpSystem.configuration
    assert (snmp.readOnlyCommunities, snmp.trapTargets[0].port) == (["a", "b"], 162)
    assert vc.esxcli(ONE, "system snmp get")["enable"] == "true"
    managers.kernelModuleSystem.UpdateModuleOptionString("tcpip4", "ipv6=0")
    assert vc.esxcli(ONE, "system module parameters list", module="tcpip4")[0]["Value"] == "0"
    assert "tcpip4" in [module.name for module in managers.kernelModuleSystem.QueryModules()]
    managers.powerSystem.ConfigurePowerPolicy(1)
    assert managers.powerSystem.info.currentPolicy.shortName == "static"
    vc.control("esxcli-data", host=ONE, command="software.vib.list", add={"Name": "tool", "Version": "1"})
    assert managers.imageConfigManager.FetchSoftwarePackages()[-1].name == "tool"


def test_kernel_settings_and_the_tls_profile_wait_for_a_reboot(vc):
    def shown():
        (row,) = vc.esxcli(ONE, "system settings kernel list", option="disableHwrng")
        tls = [vc.esxcli(ONE, "system tls server get", showcurrentbootprofile=it) for it in (False, True)]
        return row["Configured"], row["Runtime"], *(it["Profile"] for it in tls)

    vc.esxcli(ONE, "system settings kernel set", setting="disableHwrng", value="TRUE")
    vc.esxcli(ONE, "system tls server set", profile="NIST_2024")
    assert shown() == ("TRUE", "FALSE", "NIST_2024", "COMPATIBLE")
    assert vc.get_option(ONE, "VMkernel.Boot.disableHwrng") is True
    wait(vc.host().Reboot(True))
    assert shown() == ("TRUE", "TRUE", "NIST_2024", "NIST_2024")


def test_esxcli_refuses_bad_arguments_and_values(vc):
    for command, arguments, words in [
        ("system ssh server config set", {"value": "no"}, "InvalidArgument"),
        ("system security fips140 ssh set", {"enable": "yes"}, "InvalidArgument"),
        ("system version get", {"nope": 1}, "InvalidArgument"),
        ("system ssh server config set", {"keyword": "nope", "value": "no"}, "Invalid keyword"),
        ("system coredump network set", {"enable": True}, "not configured"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            vc.esxcli(ONE, command, **arguments)
    vc.esxcli(ONE, "system ssh server config set", keyword="permittunnel", value="yes")
    changed = {"Key": "permittunnel", "Value": "yes"}
    assert [changed in vc.esxcli(it, "system ssh server config list") for it in (ONE, THREE)] == [True, False]
    assert "permittunnel" in vc.write_requests()[-1]["body"] and not vc.host().recentTask


def test_an_old_host_lacks_the_new_commands(binary):
    with Simulator(binary, "--esxi-version", "6.7", "--hosts", 1) as old:
        assert "Shellaccess" not in old.esxcli(ONE, "system account list")[0]
        assert old.host().runtime.stateEncryption is None
        with pytest.raises(RuntimeError, match="InvalidArgument"):
            old.esxcli(ONE, "system ssh server config list")


def test_a_host_has_a_certificate_of_its_own(vc):
    def der(host):
        return ssl.PEM_cert_to_DER_cert(bytes(vc.host_config("certificate", host)).decode())

    assert ONE.encode() in der(ONE) and THREE.encode() in der(THREE)
    vc.control("certificate", host=ONE, issuer="U.S. Government", days=-1)
    info = vc.host().configManager.certificateManager.certificateInfo
    assert info.status == "expired" and datetime.now(timezone.utc) - info.notAfter < timedelta(days=2)
    assert b"U.S. Government" in der(ONE) and info.notAfter.strftime("%y%m%d%H%M%SZ").encode() in der(ONE)
    reader = vc.connect(vc.read_only_user)
    with pytest.raises(vim.fault.NoPermission):
        _ = vim.host.CertificateManager(
            vc.host().configManager.certificateManager._moId, reader._stub
        ).certificateInfo
