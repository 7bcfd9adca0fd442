"""`halosphere capture`, applied on a real master. vSphere is simulated; one vCenter replays a recording."""

import contextlib
import json
import re
from pathlib import Path

import pytest
import yaml
from pyVmomi import vim

from saltext.halosphere.demo.lab import wait_until
from support.baseline import (
    CLUSTER,
    DATACENTER,
    KINDS,
    VCENTER,
    VM,
    esx,
    reconfigure_cluster,
    set_extra_config,
    start,
    values,
)
from support.jobs import printed
from support.state_table import host_security as security
from support.state_table import networks, storage, vcenter
from support.state_table.row import DOMAIN, SITE
from support.vsphere import Simulator, wait

RECORDING = Path(__file__).parents[2] / "shared/data/recording"
GOLDEN, OTHER = esx(1), esx(2)
BANNER = "{{ 6 * 7 }} {% if %} {# u'x' #}\n\t\"no\": \\ é \U0001f512 \u2028 "


@pytest.fixture(scope="module")
def site(binary):
    """Its hosts have ESXi 8.0.3."""
    with Simulator(binary, "--hosts", 2, "--clusters", 1, "--vms", 0, "--domain", DOMAIN) as vc:
        yield vc


@pytest.fixture(scope="module")
def lab(binary, site):
    with contextlib.ExitStack() as stack:
        vc = stack.enter_context(Simulator(binary, "--hosts", 2, "--vms", 2, "--esxi-version", "6.7"))
        vcenters = {"vc1": vc.config(), SITE: site.config()}
        if RECORDING.is_dir():
            vcenters["rec"] = stack.enter_context(Simulator(binary, "--load", RECORDING)).config()
        yield stack.enter_context(start(vc, {}, {"vcenters": vcenters, "kinds": [*KINDS, "switch"]}))


def capture(lab, *args):
    done = lab.master.halosphere("capture", *args)
    complaints = [line for line in done.stderr.splitlines() if "The recording does not hold" not in line]
    assert (done.returncode, complaints) == (0, [])
    return done.stdout


def changed(lab, target, text):
    """The IDs of the states that changed something. All must succeed."""
    states = lab.apply(target, text)
    assert states and {id_: state["comment"] for id_, state in states.items() if not state["result"]} == {}
    return {id_ for id_, state in states.items() if state["changes"]}


def differing(lab, a, b):
    return {row["setting"] for row in printed(lab.master.halosphere("diff", a, b, "--json"))["differences"]}


def options(text):
    states = [state.get("vmware_esxi.advanced_configs") for state in yaml.safe_load(text).values()]
    return {key: value for state in states if state for key, value in state[0]["configs"].items()}


def test_a_golden_host_is_left_alone_and_another_becomes_like_it(lab):
    vc, host = lab.vc, lab.vc.host(GOLDEN)
    wanted = {"Annotations.WelcomeMessage": BANNER, "Config.Etc.issue": "0755", "DCUI.Access": "no"}
    for key, value in (wanted | {"Syslog.global.logDir": "[datastore1] esx1"}).items():
        vc.set_option(host, key, value)
    managers = host.configManager
    managers.serviceSystem.Start("TSM-SSH")
    managers.dateTimeSystem.UpdateDateTimeConfig(
        vim.host.DateTimeConfig(ntpConfig=vim.host.NtpConfig(server=["b.lab.test", "a.lab.test"]))
    )
    allowed = vim.host.Ruleset.IpList(allIp=False, ipAddress=["192.0.2.7"])
    managers.firewallSystem.UpdateRuleset("sshServer", vim.host.Ruleset.RulesetSpec(allowedHosts=allowed))
    managers.imageConfigManager.UpdateAcceptanceLevel("vmware_certified")
    managers.hostAccessManager.UpdateLockdownExceptions(["backup"])
    managers.hostAccessManager.ChangeLockdownMode("lockdownNormal")
    spec = vc.host_config("network", host).portgroup[0].spec
    spec.policy.security = vim.host.NetworkPolicy.SecurityPolicy(allowPromiscuous=True)
    managers.networkSystem.UpdatePortGroup(spec.name, spec)
    wait(host.EnterMaintenanceMode(0))
    # Only the other host is off this default.
    vc.set_option(OTHER, "Power.PerfBias", 3)
    families = {setting.split(".")[0] for setting in differing(lab, GOLDEN, OTHER)}
    assert len(families) == 8

    text = capture(lab, GOLDEN)
    assert text.startswith("#!jinja|yaml\n")
    assert options(text) == wanted | {"Power.PerfBias": 17}
    with lab.writing():
        assert changed(lab, GOLDEN, text) == set()
        assert changed(lab, GOLDEN, text.replace("#!jinja|yaml", "#!yaml")) == set()
    changed(lab, OTHER, text)
    assert differing(lab, GOLDEN, OTHER) == set()
    assert vc.get_option(OTHER, "Annotations.WelcomeMessage") == BANNER
    assert vc.get_option(OTHER, "Syslog.global.logDir") == ""
    assert not vc.host(OTHER).runtime.inMaintenanceMode


def furnish(vc, esx):
    """Switches, adapters, storage and accounts, which depend on each other, made without the engine."""
    storage.add_storage_adapter(vc, esx, "192.0.2.11")
    vc.add_vswitch(esx, "vMotion", ["vmnic2", "vmnic3"], mtu=9000)
    vc.add_host_portgroup(esx, "vMotion", "vMotion", vlan=30)
    networks.carry(vc, esx, "vmotion", networks.add_adapter(vc, esx, "vMotion", "198.51.100.11", mtu=9000))
    networks.route(vc, esx, "203.0.113.0/24", add="192.0.2.1")
    storage.mount(vc, esx, "isos")
    storage.storage(vc, esx).UpdateSoftwareInternetScsiEnabled(True)
    storage.add_target(vc, esx, "192.0.2.140")
    hba = storage.initiator(vc, esx).device
    storage.bind(vc, esx)
    chap = vim.host.InternetScsiHba.AuthenticationProperties(
        chapAuthEnabled=True,
        chapAuthenticationType="chapRequired",
        chapName="one",
        chapSecret="golden-Secret-1",
    )
    storage.storage(vc, esx).UpdateInternetScsiAuthenticationProperties(hba, chap)
    storage.set_policy(vc, esx, storage.PURE, "VMW_PSP_RR")
    storage.power(vc, esx).ConfigurePowerPolicy(1)
    security.add_account(vc, esx, "ops", description=BANNER[:30])
    security.access(vc, esx).ChangeAccessMode("ops", False, "accessReadOnly")
    security.join(vc, esx)
    security.modules(vc, esx).UpdateModuleOptionString("tcpip4", "ipv6=0")
    for command, arguments in [
        ("account set", {"id": "ops", "shellaccess": False}),
        (
            "snmp set",
            {"enable": True, "communities": "golden-Secret-2", "targets": "192.0.2.162@162/golden-Secret-2"},
        ),
        ("coredump network set", {"interfacename": "vmk1", "serverip": "192.0.2.65", "serverport": 6500}),
        ("coredump network set", {"enable": True}),
        ("ssh server config set", {"keyword": "clientaliveinterval", "value": 100}),
        ("settings kernel set", {"setting": "execInstalledOnly", "value": "TRUE"}),
        ("security keypersistence enable", {}),
    ]:
        vc.esxcli(esx, f"system {command}", **arguments)


def test_a_furnished_host_is_copied_to_a_blank_one_in_one_run(lab, site):
    golden, blank = f"esx0001.{DOMAIN}", f"esx0002.{DOMAIN}"
    furnish(site, golden)
    assert {setting.split(".")[0] for setting in differing(lab, golden, blank)} >= {
        *("vswitches", "portgroups", "vmkernel_adapters", "routes", "nfs_datastores", "iscsi", "multipath"),
        *("power_policy", "accounts", "domain", "snmp", "coredump", "sshd", "kernel", "modules", "hardening"),
    }
    text = capture(lab, golden)
    states = str(yaml.safe_load(text))
    assert "golden-Secret" not in text and "192.0.2.11" not in states and "198.51.100.11" not in states
    assert changed(lab, golden, text) == set()

    own = {
        "vmkernel_adapters.vmk1.network_ip_address": "192.0.2.12",
        "vmkernel_adapters.vmk2.network_ip_address": "198.51.100.12",
        "iscsi.software.chap_name": "two",
        "iscsi.software.chap_secret": storage.CHAP_SECRET,
        "accounts.ops.password": '{{ 6 * 7 }} "Word" é',
        "domain.user": "joiner",
        "domain.password": security.JOIN_PASSWORD,
        "snmp.communities": "golden-Secret-2",
        "snmp.trap_community": "golden-Secret-2",
    }
    assert own.keys() <= set(re.findall(r"^#     (\S+): ", text, re.MULTILINE))
    lab.master.write_pillar("own.sls", "#!json\n" + json.dumps({"own_settings": own}))
    lab.master.write_pillar("top.sls", f"base: {{'{blank}': [own]}}")
    dry = lab.apply(blank, text, test=True)
    written = changed(lab, blank, text)
    done = lab.master.halosphere("diff", golden, blank)
    assert done.returncode == 0, done.stdout + done.stderr
    assert changed(lab, blank, text) == set()

    held = site.control("secrets", host=blank)
    assert (held["passwords"]["ops"], held["chap"]["secret"]) == (
        own["accounts.ops.password"],
        storage.CHAP_SECRET,
    )
    assert networks.adapter(site, blank, "vmk2").spec.ip.ipAddress == "198.51.100.12"
    assert [row["Vmknic"] for row in site.esxcli(blank, "iscsi networkportal list")] == ["vmk1"]
    assert {id_: state["comment"] for id_, state in dry.items() if state["result"] is False} == {}
    # That setting is also an option under `VMkernel.Boot`, which the real run has written by then.
    twice = "kernel setting execInstalledOnly is present"
    assert {id_ for id_, state in dry.items() if state["changes"]} == written | {twice}


def test_all_writes_every_option_that_can_be_copied(lab):
    text = capture(lab, GOLDEN, "--all")
    written, has = options(text), values(lab.vc.options(GOLDEN).QueryOptions())
    assert written.items() <= has.items() and 0 < len(has) - len(written) < 20
    assert "ScratchConfig.CurrentScratchLocation" not in written
    with lab.writing():
        assert changed(lab, GOLDEN, text) == set()


def test_a_vm_is_copied_without_its_secrets_or_its_power(lab):
    other = "vm.vc1.vm0002"
    for key, value in {"log.keepOld": "010", "app.password": "hunter2", "nvram": "vm0001.nvram"}.items():
        set_extra_config(lab.vc.vm(), key, value)
    wait(lab.vc.vm().Reconfigure(vim.vm.ConfigSpec(migrateEncryption="required")))
    wait(lab.vc.vm().PowerOff())
    text = capture(lab, VM)
    assert "#   app.password\n" in text and "hunter2" not in text
    assert changed(lab, other, text) == {"extra config log.keepOld", "VM"}
    done = lab.master.halosphere("diff", VM, other, "--json")
    assert printed(done)["differences"] == [{"setting": "extra_config.app.password", "a": "*" * 8, "b": None}]


def test_a_cluster_is_copied_and_an_option_of_the_other_goes(lab):
    def drs(name, key, **settings):
        option = [vim.option.OptionValue(key=key, value="1")]
        reconfigure_cluster(
            lab.vc.cluster(name), drsConfig=vim.cluster.DrsConfigInfo(option=option, **settings)
        )

    other = "cluster.vc1.cluster02"
    drs("cluster01", "Ours", vmotionRate=1)
    drs("cluster02", "Theirs")
    reconfigure_cluster(lab.vc.cluster(), dasConfig=vim.cluster.DasConfigInfo(hostMonitoring="disabled"))
    assert len(differing(lab, CLUSTER, other)) == 4
    text = wait_until(lambda: "Theirs" in (text := capture(lab, CLUSTER)) and text)
    assert changed(lab, CLUSTER, text) == set()
    assert changed(lab, other, text) == {"drs", "ha"}
    assert differing(lab, CLUSTER, other) == set()


def test_a_datacenter_and_a_vcenter_describe_themselves(lab):
    lab.vc.rename(lab.vc.portgroup("dvpg2"), "dvpg*")
    lab.vc.set_option(None, "event.maxAge", 90)
    lab.vc.set_option(None, "VirtualCenter.InstanceName", "mine")
    text = capture(lab, DATACENTER)
    assert 'name: "dvpg[*]"' in text and changed(lab, DATACENTER, text) == set()
    text = printed(lab.master.run("halosphere.capture", VCENTER, "--out=json"))["sls"]
    assert "InstanceName" not in text and "task.maxAge" not in text
    lab.vc.set_option(None, "event.maxAge", 30)
    assert changed(lab, VCENTER, text) == {"setting event.maxAge"}


def test_a_distributed_switch_is_copied_with_its_port_groups(lab, site):
    golden, blank = f"switch.{SITE}.dvs1", f"switch.{SITE}.dvs2"
    site.reconfigure_switch(maxMtu=9000)
    networks.set_vlan(site, "dvpg1", 21)
    site.add_switch("dvs2", uplinkPortPolicy=site.switch().config.uplinkPortPolicy)
    lab.events.wait(f"vsphere/switch/{blank}/added")
    assert {"switch.mtu", "portgroups.dvpg1.present"} <= differing(lab, golden, blank)
    text = capture(lab, golden)
    assert changed(lab, golden, text) == set()
    changed(lab, blank, text)
    assert differing(lab, golden, blank) == set()


def test_roles_tags_alarms_and_the_appliance_are_copied_to_another_vcenter(lab, site):
    golden, families = (
        f"vcenter.{SITE}",
        {"roles", "permissions", "tag_categories", "tags", "alarms", "appliance"},
    )
    vcenter.authorization(site).AddRole("ops", vcenter.POWER)
    vcenter.permit(site, site.content.rootFolder, vcenter.AUDITORS, "ops", group=True)
    vcenter.add_category(site, "tier")
    vcenter.add_tag(site, "tier", "gold")
    site.content.alarmManager.Create(site.content.rootFolder, vcenter.alarm_spec("SSH", vcenter.SSH))
    site.api("PUT", "appliance/ntp", {"servers": ["a.lab.test"]})
    assert {setting.split(".")[0] for setting in differing(lab, golden, VCENTER)} >= families
    text = capture(lab, golden)
    assert changed(lab, golden, text) == set()
    changed(lab, VCENTER, text)
    assert differing(lab, golden, VCENTER) == set()


def test_a_recorded_host_is_copied_to_its_neighbour(lab, shared):
    rows = printed(lab.master.halosphere("inventory", "--json"))
    ids = {row["name"]: row["id"] for row in rows}
    golden, other = ids["10.67.10.11"], ids["10.67.10.12"]
    assert "options.Net.GuestIPHack" in differing(lab, golden, other)
    text = capture(lab, golden)
    assert "10.67.10.11" not in str(yaml.safe_load(text)) and "Misc.HostAgentUpdateLevel" not in text
    assert changed(lab, golden, text) == set()
    # The other host has no `vnc` ruleset, which no state can add. That fails alone.
    states = lab.apply(other, text)
    assert [id_ for id_, state in states.items() if not state["result"]] == ["firewall vnc"]
    assert {id_ for id_, state in states.items() if state["changes"]} == {"options Net", "options UserVars"}
    assert differing(lab, golden, other) == {"firewall.vnc.enabled"}
