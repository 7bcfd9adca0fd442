"""A host's accounts, domain, SNMP, core dumps, SSH daemon, kernel and packages."""

from unittest.mock import ANY

from pyVmomi import vim

from support.state_table.row import ESXCLI, MASK, SOAP, Row, absent, audit, drifts, host, made, moved
from support.vsphere import wait

ONE, TWO, THREE, FOUR, FIVE = map(host, range(1, 6))
PASSWORD, ROOT_PASSWORD = "First-<pass>&Word1", "Other-r00t-Password"
JOIN_PASSWORD, COMMUNITY = "Join-the-Domain-3", "c0mmunity-of-ours"
TOOL = {"Name": "tool", "Version": "1.10-1", "Vendor": "Acme", "AcceptanceLevel": "CommunitySupported"}


def accounts(vc, esx):
    return {row["UserID"]: row for row in vc.esxcli(esx, "system account list")}


def passwords(vc, esx):
    return vc.control("secrets", host=esx)["passwords"]


def add_account(vc, esx, name, **spec):
    account = vim.host.LocalAccountManager.AccountSpecification(id=name, password=PASSWORD, **spec)
    vc.host(esx).configManager.accountManager.CreateUser(account)


def access(vc, esx):
    return vc.host(esx).configManager.hostAccessManager


def operator(vc):
    found = accounts(vc, THREE).get("ops")
    modes = {it.principal: it.accessMode for it in access(vc, THREE).RetrieveHostAccessControlEntries()}
    return found and (
        found["Description"],
        found["Shellaccess"],
        modes.get("ops"),
        passwords(vc, THREE)["ops"],
    )


def password(fun, esx, user, args):
    return Row(
        fun,
        esx,
        args | {"password": ROOT_PASSWORD},
        moved(password=(None, MASK)),
        lambda vc: passwords(vc, esx).get(user) == ROOT_PASSWORD,
    )


def directory(vc, esx):
    stores = vc.host(esx).configManager.authenticationManager.supportedStore
    return next(it for it in stores if isinstance(it, vim.host.ActiveDirectoryAuthentication))


def domain(vc, esx):
    configs = vc.host_config("authenticationManagerInfo", esx).authConfig
    found = next(it for it in configs if isinstance(it, vim.host.ActiveDirectoryInfo))
    return found.joinedDomain.lower() if found.enabled else None


def join(vc, esx):
    wait(directory(vc, esx).JoinDomain("ad.test", "joiner", JOIN_PASSWORD))


def outside_domain(fun, esx):
    return Row(
        fun,
        esx,
        {},
        moved(domain=("AD.TEST", "")),
        lambda vc: domain(vc, esx) is None,
        lambda vc: join(vc, esx),
        drifts("domain", "", "AD.TEST"),
        "domain.name",
        prepare=lambda vc: join(vc, esx),
    )


def snmp(vc, esx):
    config = vc.host(esx).configManager.snmpSystem.configuration
    targets = [(it.hostName, it.port, it.community) for it in config.trapTargets]
    return config.enabled, config.readOnlyCommunities, targets


def coredump(vc, esx):
    found = vc.esxcli(esx, "system coredump network get")
    return tuple(found[field] for field in ("Enabled", "HostVNic", "NetworkServerIP", "NetworkServerPort"))


def sshd(vc, esx):
    return {row["Key"]: row["Value"] for row in vc.esxcli(esx, "system ssh server config list")}


def kernel(vc, esx, name):
    [row] = vc.esxcli(esx, "system settings kernel list", option=name)
    return row["Configured"], row["Runtime"]


def modules(vc, esx):
    return vc.host(esx).configManager.kernelModuleSystem


def hardening(vc, esx):
    commands = ["security fips140 ssh", "syslog config logfilter", "security keypersistence"]
    return [value for it in commands for value in vc.esxcli(esx, f"system {it} get").values()]


def packages(vc, esx):
    return {
        it.name: it.version for it in vc.host(esx).configManager.imageConfigManager.FetchSoftwarePackages()
    }


def change_packages(vc, esx, **how):
    vc.control("esxcli-data", host=esx, command="software.vib.list", **how)


USER = {"description": "On call", "role": "read_only", "shell_access": False}

ROWS = [
    Row(
        "vmware_esxi.user_present",
        THREE,
        {"name": "ops", "password": PASSWORD} | USER,
        made(password=MASK, **USER),
        lambda vc: operator(vc) == ("On call", "false", "accessReadOnly", PASSWORD),
        lambda vc: access(vc, THREE).ChangeAccessMode("ops", False, "accessAdmin"),
        drifts("role", "read_only", "admin"),
        "accounts.ops.role",
        SOAP | ESXCLI,
    ),
    absent(
        "vmware_esxi.user_absent",
        FOUR,
        "guest",
        "accounts",
        lambda vc: add_account(vc, FOUR, "guest"),
        lambda vc: "guest" in accounts(vc, FOUR),
    ),
    password("vmware_esxi.password_present", THREE, "root", {"name": "root"}),
    password("esxi.password_present", FOUR, "root", {}),
    audit(
        "vsphere.only",
        FIVE,
        {"name": "accounts", "allowed": ["root", "dcui", "vpx*"]},
        lambda vc: accounts(vc, FIVE).keys() == {"root", "dcui", "vpxuser"},
        lambda vc: add_account(vc, FIVE, "guest"),
        ({"allowed": ["root", "dcui", "vpx*"]}, ["guest"]),
        "accounts.guest.present",
    ),
    Row(
        "vmware_esxi.domain_joined",
        THREE,
        {"name": "AD.TEST", "user": "joiner", "password": JOIN_PASSWORD},
        moved(domain=("", "AD.TEST")),
        lambda vc: domain(vc, THREE) == "ad.test",
        lambda vc: wait(directory(vc, THREE).LeaveCurrentDomain(True)),
        drifts("domain", "AD.TEST", ""),
        "domain.name",
    ),
    outside_domain("vmware_esxi.domain_left", FOUR),
    outside_domain("vmware_esxi.domain_absent", FIVE),
    Row(
        "vmware_esxi.snmp_configured",
        THREE,
        {"enabled": True, "communities": [COMMUNITY], "targets": ["192.0.2.162@1162"]},
        moved(enabled=(False, True), communities=("", MASK), targets=([], ["192.0.2.162@1162"])),
        lambda vc: snmp(vc, THREE) == (True, [COMMUNITY], [("192.0.2.162", 1162, COMMUNITY)]),
        lambda vc: vc.esxcli(THREE, "system snmp set", enable=False),
        drifts("enabled", True, False),
        "snmp.enabled",
    ),
    Row(
        "esxi.coredump_configured",
        THREE,
        {"enabled": True, "dump_ip": "198.18.0.65", "host_vnic": "vmk0", "dump_port": 6501},
        moved(
            enabled=(False, True),
            dump_ip=(None, "198.18.0.65"),
            host_vnic=(None, "vmk0"),
            dump_port=(None, 6501),
        ),
        lambda vc: coredump(vc, THREE) == ("true", "vmk0", "198.18.0.65", "6501"),
        lambda vc: vc.esxcli(THREE, "system coredump network set", enable=False),
        drifts("enabled", True, False),
        "coredump.enabled",
        ESXCLI,
    ),
    Row(
        "vmware_esxi.sshd_config_present",
        THREE,
        {"name": "ClientAliveInterval", "value": 100},
        moved(value=("200", "100")),
        lambda vc: sshd(vc, THREE)["clientaliveinterval"] == "100",
        lambda vc: vc.esxcli(THREE, "system ssh server config set", keyword="clientaliveinterval", value=0),
        drifts("value", "100", "0"),
        "sshd.clientaliveinterval.value",
        ESXCLI,
    ),
    Row(
        "vmware_esxi.kernel_setting_present",
        THREE,
        {"name": "execInstalledOnly", "value": True},
        moved(value=("FALSE", "TRUE")),
        lambda vc: kernel(vc, THREE, "execInstalledOnly") == ("TRUE", "FALSE"),
        lambda vc: vc.esxcli(THREE, "system settings kernel set", setting="execInstalledOnly", value="FALSE"),
        drifts("value", "TRUE", "FALSE"),
        "kernel.execInstalledOnly.value",
        ESXCLI,
    ),
    Row(
        "vmware_esxi.module_options",
        THREE,
        {"name": "tcpip4", "options": "ipv6=0"},
        moved(options=("", "ipv6=0")),
        lambda vc: modules(vc, THREE).QueryConfiguredModuleOptionString("tcpip4") == "ipv6=0",
        lambda vc: modules(vc, THREE).UpdateModuleOptionString("tcpip4", "ipv6=1"),
        drifts("options", "ipv6=0", "ipv6=1"),
        "modules.tcpip4.options",
    ),
    Row(
        "vmware_esxi.hardening_configured",
        THREE,
        {"ssh_fips": False, "log_filtering": True, "key_persistence": True},
        moved(ssh_fips=(True, False), log_filtering=(False, True), key_persistence=(False, True)),
        lambda vc: hardening(vc, THREE) == ["false", "true", "true"],
        lambda vc: vc.esxcli(THREE, "system security fips140 ssh set", enable=True),
        drifts("ssh_fips", False, True),
        "hardening.ssh_fips",
        ESXCLI,
    ),
    audit(
        "vmware_esxi.package_installed",
        ONE,
        {"name": "tool", "vendor": "Acme", "accept": {"version": {"min": "1.9"}}},
        lambda vc: packages(vc, ONE)["tool"] == "1.10-1",
        lambda vc: change_packages(vc, ONE, where={"Name": "tool"}, set={"Version": "1.2-1"}),
        drifts("version", {"min": "1.9"}, "1.2-1"),
        "packages.tool.version",
        lambda vc: change_packages(vc, ONE, add=TOOL),
    ),
    audit(
        "vmware_esxi.package_absent",
        TWO,
        {"name": "tool"},
        lambda vc: "tool" not in packages(vc, TWO),
        lambda vc: change_packages(vc, TWO, add=TOOL),
        drifts("present", {"absent": True}, True),
        "packages.tool.present",
    ),
    audit(
        "vmware_esxi.build_at_least",
        FIVE,
        {"version": "8.0.3-24022510"},
        lambda vc: int(vc.host_config("product", FIVE).build) >= 24022510,
        lambda vc: vc.set_property(FIVE, "config.product.build", "9999999"),
        ({"min": "8.0.3-24022510"}, "8.0.3-9999999"),
    ),
    audit(
        "vmware_esxi.esxcli_matches",
        ONE,
        {
            "name": "system account list",
            "where": {"UserID": "dcui"},
            "field": "shellaccess",
            "accept": {"one_of": [True]},
        },
        lambda vc: accounts(vc, ONE)["dcui"]["Shellaccess"] == "true",
        lambda vc: vc.esxcli(ONE, "system account set", id="dcui", shellaccess=False),
        ({"one_of": [True]}, False),
    ),
    audit(
        "vsphere.certificate_valid",
        ONE,
        {"days": 30, "issuer": "vcenter.*"},
        lambda vc: b"BEGIN CERTIFICATE" in bytes(vc.host_config("certificate", ONE)),
        lambda vc: vc.control("certificate", host=ONE, days=10),
        ({"days": 30, "issuer": "vcenter.*"}, ANY),
        "certificate.expires",
    ),
    audit(
        "vsphere.license_valid",
        ONE,
        {"days": 30},
        lambda vc: vc.content.licenseManager.licenseAssignmentManager.QueryAssignedLicenses(
            vc.host(ONE)._moId
        ),
        lambda vc: vc.control("license", host=ONE, days=10),
        ({"days": 30}, ANY),
        "license.expires",
    ),
    audit(
        "vsphere.setting_matches",
        TWO,
        {"name": "host_profile.join_method", "accept": {"one_of": ["proxy"]}},
        lambda vc: vc.content.hostProfileManager.FindAssociatedProfile(vc.host(TWO)),
        lambda vc: vc.control(
            "host-profile", name="site", hosts=[TWO], join_method="UserInputAuthConfigOption"
        ),
        ({"one_of": ["proxy"]}, "password"),
        "host_profile.join_method",
        lambda vc: vc.control("host-profile", name="site", hosts=[TWO], join_method="FixedCAMConfigOption"),
    ),
]
