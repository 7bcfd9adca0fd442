"""For each control of the STIG that the engine judges, a change to the simulator that breaks it alone."""

from pyVmomi import vim

from support.baseline import set_extra_config
from support.vsphere import wait

# The placeholders of pillar/baseline.sls, and a folder for logs, which simulated hosts keep in memory.
SITE = {
    "banner": 'Notice: "use" is {{ logged }} & <watched> # all\n\n  - it\'s 100% \\n yours: ü \U0001f512\n',
    "log_host": "ssl://logs.lab.test:1514",
    "vcenter_log_hosts": ["tls://logs.lab.test:6514"],
    "ntp_servers": ["ntp1.lab.test", "ntp2.lab.test"],
    "builds": [24280767],
    "admins_group": "yes",
    "vmotion_vlans": [20],
    "log_dir": "[datastore1] logs",
}
ISCSI, VM = "vmhba64", "vm0001"
BACKUPS, LIBRARY = "appliance/recovery/backup/schedules", "content/library/"

HOST_OPTIONS = {
    5: ("Security.AccountLockFailures", 4),
    6: ("Annotations.WelcomeMessage", "Welcome"),
    10: ("UserVars.HostClientSessionTimeout", 901),
    15: ("Config.HostAgent.log.level", "warning"),
    35: ("Security.PasswordQualityControl", "retry=3 min=disabled,disabled,disabled,7,7"),
    43: ("Security.PasswordHistory", 4),
    47: ("Config.HostAgent.plugins.solo.enableMob", True),
    68: ("UserVars.ESXiShellInteractiveTimeOut", 0),
    111: ("Security.AccountUnlockTime", 901),
    113: ("Syslog.global.auditRecord.storageCapacity", 99),
    114: ("Syslog.global.logHost", "udp://elsewhere.lab.test:514"),
    189: ("DCUI.Access", "root,dcui"),
    191: ("Config.Etc.issue", ""),
    195: ("UserVars.ESXiShellTimeOut", 601),
    196: ("UserVars.DcuiTimeOut", 0),
    213: ("Mem.ShareForceSalting", 1),
    215: ("Net.BlockGuestBPDU", 0),
    219: ("Net.DVFilterBindIpAddress", "192.0.2.9"),
    222: ("UserVars.SuppressShellWarning", 1),
    223: ("UserVars.SuppressHyperthreadWarning", 1),
    224: ("Syslog.global.certificate.checkSSLCerts", False),
    225: ("Mem.MemEagerZero", 0),
    226: ("Config.HostAgent.vmacore.soap.sessionTimeout", 31),
    227: ("Security.PasswordMaxDays", 91),
    232: ("Syslog.global.auditRecord.storageEnable", False),
    233: ("Syslog.global.auditRecord.remoteEnable", False),
    234: ("Syslog.global.certificate.strictX509Compliance", False),
    235: ("Syslog.global.logLevel", "error"),
    241: ("Config.HostAgent.plugins.hostsvc.esxAdminsGroup", "ESX Admins"),
    244: ("VMkernel.Boot.execInstalledOnly", False),
    250: ("Net.BMCNetworkEnable", 1),
}
SSHD = {
    52: ("ignorerhosts", "no"),
    187: ("ciphers", "aes256-ctr,aes128-cbc"),
    192: ("banner", "none"),
    202: ("hostbasedauthentication", "yes"),
    204: ("permituserenvironment", "yes"),
    207: ("gatewayports", "yes"),
    209: ("permittunnel", "yes"),
    210: ("clientalivecountmax", "4"),
    211: ("clientaliveinterval", "201"),
    230: ("allowtcpforwarding", "yes"),
}
EXTRA_CONFIG = {
    189: ("isolation.tools.copy.disable", "false"),
    191: ("isolation.tools.dnd.disable", "FALSE"),
    192: ("isolation.tools.paste.disable", "false"),
    193: ("isolation.tools.diskShrink.disable", "false"),
    194: ("isolation.tools.diskWiper.disable", "false"),
    195: ("RemoteDisplay.maxConnections", "2"),
    196: ("tools.setinfo.sizeLimit", "1048577"),
    197: ("isolation.device.connectable.disable", "false"),
    198: ("tools.guestlib.enableHostInfo", "true"),
    199: ("sched.mem.pshare.salt", "shared"),
    200: ("ethernet0.filter1.name", "tap"),
    201: ("tools.guest.desktop.autolock", "false"),
    202: ("mks.enable3d", "TRUE"),
    205: ("log.rotateSize", "1000"),
    206: ("log.keepOld", "9"),
}
DEVICES = {
    209: "VirtualFloppy",
    210: "VirtualCdrom",
    211: "VirtualParallelPort",
    212: "VirtualSerialPort",
    213: "VirtualUSBXHCIController",
    214: "VirtualPCIPassthrough",
}


def add_device(vc, vm, kind, key, connected=True):
    link = {"startConnected": connected, "allowGuestControl": False, "connected": connected}
    needed = {"VirtualSerialPort": {"yieldOnPoll": False}, "VirtualUSBXHCIController": {"busNumber": 0}}
    device = {"_type": kind, "key": key, "connectable": link} | needed.get(kind, {})
    vc.set_property(vm, "config.hardware.device[+]", device)


class Estate:
    """A simulator with one host. A case is `(function, *arguments)`, or a list of them."""

    def __init__(self, vc, host):
        self.vc, self.host = vc, host
        self.managers = vc.host(host).configManager

    def esxcli(self, command, arguments):
        self.vc.esxcli(self.host, command, **arguments)

    def reply(self, command, fields):
        self.vc.control("esxcli-data", host=self.host, command=command, set=fields)

    def serve(self, path, value):
        self.vc.control("rest-data", path=path, value=value)

    def library(self, name, login="BASIC", **fields):
        published = {"published": True, "authentication_method": login}
        self.serve(LIBRARY + name, {"id": name, "name": name, "publish_info": published, **fields})

    def backups(self, enable, days):
        self.serve(BACKUPS, {"default": {"enable": enable, "recurrence_info": {"hour": 1, "days": days}}})

    def issuer(self, name):
        self.vc.control("certificate", host=self.host, issuer=name, days=10)

    def profile(self, method):
        self.vc.control("host-profile", name="joined", hosts=[self.host], join_method=method)

    def allow(self, ruleset, everyone=False):
        hosts = vim.host.Ruleset.IpList(allIp=everyone, ipAddress=["192.0.2.1"])
        self.managers.firewallSystem.UpdateRuleset(ruleset, vim.host.Ruleset.RulesetSpec(allowedHosts=hosts))

    def chap(self, mutual):
        login = vim.host.InternetScsiHba.AuthenticationProperties(
            chapAuthEnabled=True,
            chapName="host",
            chapSecret="one-secret-1",
            chapAuthenticationType="chapRequired",
        )
        login.mutualChapAuthenticationType = "chapRequired" if mutual else "chapProhibited"
        if mutual:
            login.mutualChapName, login.mutualChapSecret = "array", "other-secret-2"
        self.managers.storageSystem.UpdateInternetScsiAuthenticationProperties(ISCSI, login)

    def loosen(self, flag):
        policy = self.vc.vswitch(self.host).spec.policy
        setattr(policy.security, flag, True)
        self.vc.update_vswitch(self.host, policy=policy)

    def vlan(self, portgroup, vlan):
        """Gives the distributed switch a new port group."""
        self.vc.add_portgroup(portgroup)
        group = self.vc.portgroup(portgroup)
        model = self.vc.portgroup().config
        ports, policy = model.defaultPortConfig, model.policy
        kinds = vim.dvs.VmwareDistributedVirtualSwitch
        kind = kinds.TrunkVlanSpec if isinstance(vlan, list) else kinds.VlanIdSpec
        ports.vlan = kind(inherited=False, vlanId=vlan)
        spec = type(group).ConfigSpec(
            configVersion=group.config.configVersion, defaultPortConfig=ports, policy=policy
        )
        wait(group.Reconfigure(spec))

    def meet_the_audits(self):
        """Does what the baseline leaves to a person, and adds whatever a control needs in order to apply."""
        vc, host, managers = self.vc, self.host, self.managers
        vc.set_property(host, "capability.uefiSecureBoot", True)
        vc.set_property(host, "runtime.stateEncryption", {"protectionMode": "tpm", "requireSecureBoot": True})
        self.esxcli("system account set", {"id": "dcui", "shellaccess": False})
        self.esxcli("system tls server set", {"profile": "NIST_2024"})
        vc.control("reboot", host=host)
        self.issuer("U.S. Government")
        self.profile("FixedCAMConfigOption")
        for ruleset in managers.firewallSystem.firewallInfo.ruleset:
            if ruleset.enabled and ruleset.ipListUserConfigurable:
                self.allow(ruleset.key)
        for name, vlan, address in (("vMotion", 20, "198.51.100.11"), ("Storage", 30, "203.0.113.11")):
            vc.add_host_portgroup(host, name, vlan=vlan)
            ip = vim.host.IpConfig(dhcp=False, ipAddress=address, subnetMask="255.255.255.0")
            managers.networkSystem.AddVirtualNic(name, vim.host.VirtualNic.Specification(ip=ip))
        managers.virtualNicManager.SelectVnic("vmotion", "vmk1")
        managers.storageSystem.UpdateSoftwareInternetScsiEnabled(True)
        self.esxcli("iscsi networkportal add", {"adapter": ISCSI, "nic": "vmk2"})
        self.chap(mutual=True)

        self.serve("appliance/tls/profiles/global", {"profile": "NIST_2024"})
        self.serve("appliance/system/global-fips", {"enabled": True})
        self.backups(True, [])
        self.library("first", security_policy_id="ovf")
        vc.set_property("datastore1", "summary.type", "vsan")
        self.vlan("narrow", [vim.NumericRange(start=10, end=20)])

    def host_cases(self):
        vc, host, managers = self.vc, self.host, self.managers
        services, put = managers.serviceSystem, vc.set_property
        ntp = vim.host.DateTimeConfig(
            ntpConfig=vim.host.NtpConfig(server=["ntp1.lab.test", "other.lab.test"])
        )
        cases = {number: (vc.set_option, host, *option) for number, option in HOST_OPTIONS.items()}
        for number, (keyword, value) in SSHD.items():
            cases[number] = (
                self.esxcli,
                "system ssh server config set",
                {"keyword": keyword, "value": value},
            )
        return cases | {
            8: (managers.hostAccessManager.ChangeLockdownMode, "lockdownDisabled"),
            14: (self.esxcli, "system security fips140 ssh set", {"enable": False}),
            49: (lambda: wait(self.directory().JoinDomain_Task("corp.lab.test", "joiner", "secret")),),
            85: (put, host, "runtime.stateEncryption.requireSecureBoot", False),
            94: (put, host, "capability.uefiSecureBoot", False),
            124: [
                (managers.dateTimeSystem.UpdateDateTimeConfig, ntp),
                (services.UpdatePolicy, "ntpd", "off"),
            ],
            133: (managers.imageConfigManager.UpdateAcceptanceLevel, "community"),
            145: (self.chap, False),
            160: (lambda: vc.update_host_portgroup(host, "vMotion", vlanId=21),),
            193: (services.Start, "TSM-SSH"),
            194: (services.UpdatePolicy, "TSM", "on"),
            198: (managers.virtualNicManager.SelectVnic, "vSphereProvisioning", "vmk0"),
            199: (managers.virtualNicManager.SelectVnic, "vSphereReplication", "vmk2"),
            201: (managers.hostAccessManager.UpdateLockdownExceptions, ["root"]),
            212: (self.esxcli, "system snmp set", {"enable": True, "communities": "public"}),
            214: [
                (self.reply, "network.firewall.get", {"Enabled": False}),
                (put, host, "config.firewall.defaultPolicy.incomingBlocked", False),
                (put, host, "config.firewall.defaultPolicy.outgoingBlocked", False),
            ],
            216: (self.loosen, "forgedTransmits"),
            217: (self.loosen, "macChanges"),
            218: (self.loosen, "allowPromiscuous"),
            220: (lambda: vc.update_host_portgroup(host, vlanId=4095),),
            221: (put, host, "config.product.build", "22380479"),
            228: (services.Start, "sfcbd-watchdog"),
            229: (self.issuer, "Acme"),
            231: (services.Start, "slpd"),
            238: (put, host, "runtime.stateEncryption.protectionMode", "none"),
            239: (self.allow, "sshServer", True),
            240: (self.profile, "FixedJoinDomainMethodOption"),
            243: [
                (self.reply, "system.syslog.config.get", {"LocalLogOutputIsPersistent": False}),
                (vc.set_option, host, "Syslog.global.logDir", "[] /tmp/log"),
            ],
            245: [
                (self.esxcli, "system settings kernel set", {"setting": "disableHwrng", "value": "TRUE"}),
                (self.esxcli, "system settings kernel set", {"setting": "entropySources", "value": 1}),
            ],
            246: (self.esxcli, "system syslog config logfilter set", {"logfilteringenabled": True}),
            247: [
                (self.esxcli, "system tls server set", {"profile": "COMPATIBLE"}),
                (lambda: vc.control("reboot", host=host),),
            ],
            248: (self.esxcli, "system security keypersistence enable", {}),
            249: (self.esxcli, "system account set", {"id": "dcui", "shellaccess": True}),
        }

    def directory(self):
        stores = self.managers.authenticationManager.supportedStore
        return next(store for store in stores if isinstance(store, vim.host.ActiveDirectoryAuthentication))

    def vm_cases(self):
        vc, put = self.vc, self.vc.set_property
        cases = {number: (set_extra_config, vc.vm(VM), *option) for number, option in EXTRA_CONFIG.items()}
        cases |= {number: (add_device, vc, VM, kind, 9000 + number) for number, kind in DEVICES.items()}
        return cases | {
            203: (put, VM, "config.migrateEncryption", "disabled"),
            204: (put, VM, "config.ftEncryptionMode", "ftEncryptionDisabled"),
            207: (put, VM, "config.flags.enableLogging", False),
            208: (put, VM, "config.hardware.device[key=2000].backing.diskMode", "independent_nonpersistent"),
        }

    def vcenter_cases(self):
        vc, put, content = self.vc, self.vc.set_property, self.vc.content
        roles, alarms = content.authorizationManager, content.alarmManager
        stranger = vim.AuthorizationManager.Permission(
            principal="CORP\\vpxd-x", roleId=-1, propagate=True, group=False
        )
        tap = {
            "key": "1",
            "name": "tap",
            "enabled": True,
            "stripOriginalVlan": False,
            "normalTrafficAllowed": False,
        }

        def remove_alarms():
            for alarm in alarms.GetAlarm(content.rootFolder):
                alarm.Remove()

        def loosen(flag):
            return [
                (put, entity, f"config.defaultPortConfig.{path}", True)
                for entity in ("dvs1", "dvpg2")
                for path in (f"macManagementPolicy.{flag}", f"securityPolicy.{flag}.value")
            ]

        collectors = [{"hostname": "elsewhere.lab.test", "port": 514, "protocol": "UDP"}]
        return {
            9: (self.serve, "appliance/tls/profiles/global", {"profile": "COMPATIBLE"}),
            34: (vc.set_option, None, "config.log.level", "warning"),
            77: (self.serve, "appliance/system/global-fips", {"enabled": False}),
            110: (vc.switch().EnableNetworkResourceManagement, False),
            123: (remove_alarms,),
            148: (vc.api, "PUT", "appliance/logging/forwarding", {"cfg_list": collectors}),
            158: (vc.api, "PUT", "appliance/timesync", {"mode": "HOST"}),
            265: [(vc.set_option, None, f"snmp.receiver.{number}.enabled", True) for number in range(1, 5)],
            267: (put, "dvs1", "config.healthCheckConfig[1].enable", True),
            268: loosen("forgedTransmits"),
            269: loosen("macChanges"),
            270: loosen("allowPromiscuous"),
            271: (put, "dvs1", "config.ipfixConfig.collectorIpAddress", "192.0.2.7"),
            272: (self.vlan, "native", 1),
            273: (self.vlan, "trunk", [vim.NumericRange(start=2, end=4094)]),
            274: (self.vlan, "reserved", 3968),
            275: (vc.set_option, None, "VirtualCenter.VimPasswordExpirationInDays", 31),
            276: (vc.set_option, None, "config.vpxd.hostPasswordLength", "16"),
            280: (vc.set_option, None, "vpxd.event.syslog.enabled", False),
            282: (vc.rename, vc.datastore(), "vsanDatastore"),
            284: (roles.SetEntityPermissions, vc.cluster(), [stranger]),
            285: (roles.AddAuthorizationRole, "Support", ["Global.Diagnostics"]),
            292: (self.backups, False, ["MONDAY"]),
            293: [(vc.set_option, None, f"{kind}.maxAge", 29) for kind in ("event", "task")],
            295: (lambda: self.library("open", "NONE", security_policy_id="ovf"),),
            296: (self.library, "unsigned"),
            299: (put, "dvs1", "config.linkDiscoveryProtocolConfig.operation", "listen"),
            300: (put, "dvs1", "config.vspanSession[+]", tap),
            301: (put, "dvpg2", "config.policy.vlanOverrideAllowed", True),
            302: (put, "dvpg2", "config.policy.portConfigResetAtDisconnect", False),
            303: (vc.api, "PUT", "appliance/access/ssh", {"enabled": True}),
        }

    def cases(self):
        """Lists of calls, by control. VCSA-80-000195 has none: a simulator never changes its certificate."""
        kinds = {"ESXI": self.host_cases(), "VMCH": self.vm_cases(), "VCSA": self.vcenter_cases()}
        return {
            f"{kind}-80-{number:06}": case if isinstance(case, list) else [case]
            for kind, cases in kinds.items()
            for number, case in sorted(cases.items())
        }
