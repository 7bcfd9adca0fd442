"""What the states of networks, storage, accounts and vCenter refuse, hide and poll. vSphere is simulated."""

import json
import os
import signal
from xml.etree import ElementTree

import pytest
from pyVmomi import vim

from saltext.halosphere.demo.lab import wait_until
from support.baseline import CLUSTER, VCENTER, VM, by_id, change, esx, sls, start
from support.jobs import printed, status
from support.state_table import host_security as security
from support.state_table import networks, storage, vcenter
from support.state_table.row import MASK
from support.vsphere import Simulator

ONE, TWO, THREE, FOUR = map(esx, range(1, 5))
OLD, SWITCH = "esx0001.old.test", "switch.vc1.dvs1"
ADAPTER, USER = "vmware_esxi.vmkernel_adapter_present", "vmware_esxi.user_present"
SSHD, KERNEL = "vmware_esxi.sshd_config_present", "vmware_esxi.kernel_setting_present"
POLICY, GROUP = "vmware_esxi.power_policy", "vmware_dvswitch.portgroup_present"
SSHD_LIST, FIPS_GET = "system.ssh.server.config.list", "system.security.fips140.ssh.get"
FILES = {
    "states/top.sls": f"base: {{'{ONE}': [sshd], '{FOUR}': [secrets]}}",
    "states/sshd.sls": sls({"ignorerhosts": (SSHD, {"value": "yes"})}),
    "states/secrets.sls": "",
    "pillar/top.sls": f"base: {{'{FOUR}': [secrets]}}",
    "pillar/secrets.sls": "",
}


@pytest.fixture(scope="module")
def old(binary):
    """ESXi 6.7, which the engine may only read."""
    with Simulator(binary, "--hosts", 1, "--vms", 0, "--esxi-version", "6.7", "--domain", "old.test") as vc:
        yield vc


@pytest.fixture(scope="module")
def lab(binary, old):
    with Simulator(binary, "--hosts", 4, "--clusters", 1, "--vms", 2) as vc:
        vc.add_host_portgroup(ONE, "free")
        networks.add_adapter(vc, TWO, "NFS", "192.0.2.12")
        storage.mount(vc, TWO, "vms", "192.0.2.140")
        vc.set_property("vm0002", "datastore", ["vms"])
        vc.capture()
        engine = {
            "vcenters": {"vc1": vc.config(), "old": old.config(read_only=True)},
            "kinds": ["vcenter", "cluster", "esxi", "vm", "switch"],
            "sweep_interval": 2,
            "watch": {"harden*": "1s", "packages": "1h"},
        }
        with start(vc, FILES, engine, {"log_level_logfile": "debug"}) as lab:
            yield lab


def sent(vc):
    return [it for it in vc.write_requests() if "operator" not in it["account"].lower()]


def refusals(lab, vc, target, cases, runs=(True, False)):
    """Each of (function, arguments, words) must fail with those words, alone, and write nothing."""
    states = {f"case {number}": case[:2] for number, case in enumerate(cases)}
    sent(vc)
    wrong = []
    for test in runs:
        *results, last = lab.apply(target, sls(states | {"last": ("test.nop", {})}), test=test).values()
        assert last["result"] is True
        for state, (fun, args, *words) in zip(results, cases, strict=True):
            if state["result"] is not False or not all(word in state["comment"] for word in words):
                wrong.append((fun, args, test, state["comment"]))
    assert wrong == [] and sent(vc) == []


def new_adapter(address, **more):
    place = {"name": "vmk1", "port_group_name": "free", "network_subnet_mask": "255.254.0.0"}
    return place | {"network_ip_address": address} | more


def address_of(vc, host):
    return networks.adapter(vc, host, "vmk0").spec.ip.ipAddress


def test_bad_input_to_a_host_says_what_would_be_accepted(lab):
    own, neighbours = address_of(lab.vc, ONE), address_of(lab.vc, TWO)
    matches = "vmware_esxi.esxcli_matches"
    cases = [
        (ADAPTER, new_adapter(own), own, "vmk0"),
        (ADAPTER, new_adapter(neighbours), neighbours, TWO),
        (ADAPTER, new_adapter("198.18.0.300"), "198.18.0.300", "address"),
        (ADAPTER, new_adapter("192.0.2.1", mtu=9001), "from 1280 to 9000"),
        (ADAPTER, new_adapter("192.0.2.1", port_group_name="Free"), "did you mean 'free'"),
        (ADAPTER, new_adapter("192.0.2.1", name="vmk7"), "vmk1"),
        ("vmware_esxi.route_present", {"name": "192.0.2.0/24", "gateway": "203.0.113.1"}, "198.18.0.0"),
        ("vmware_esxi.route_present", {"name": "192.0.2.0/33", "gateway": "198.18.0.1"}, "192.0.2.0/33"),
        ("vmware_esxi.iscsi_configured", {"enabled": True, "bound_adapters": ["vmk9"]}, "vmk9", "vmk0"),
        ("vmware_esxi.multipath_policy", {"name": "naa.*", "policy": "fastest"}, "VMW_PSP_RR"),
        (POLICY, {"policy": "turbo"}, "static"),
        (USER, {"name": "vpxuser", "password": security.PASSWORD}, "vpxuser"),
        ("vmware_esxi.user_absent", {"name": "dcui", "force": True}, "dcui"),
        (USER, {"name": "new", "role": "read_only"}, "password"),
        (SSHD, {"name": "ignorerhost", "value": "yes"}, "did you mean 'ignorerhosts'"),
        (KERNEL, {"name": "execInstaledOnly", "value": True}, "did you mean 'execInstalledOnly'"),
        ("vmware_esxi.module_options", {"name": "tcpip5", "options": "a=1"}, "did you mean 'tcpip4'"),
        (
            matches,
            {"name": "system account remove", "args": {"id": "root"}, "accept": {"absent": True}},
            "only to read",
        ),
        (matches, {"name": "system version get", "field": "Verison", "accept": {"absent": True}}, "Version"),
    ]
    refusals(lab, lab.vc, ONE, cases)


@pytest.mark.parametrize(
    ("target", "cases"),
    [
        (
            SWITCH,
            [
                (GROUP, {"name": "dvpg1", "vlan": 4095}, "4094"),
                (GROUP, {"name": "new", "vlan": "10-5000"}, "4094"),
                (GROUP, {"name": "dvpg1", "active": ["Uplink 9"]}, "Uplink 1"),
                ("vmware_dvswitch.configured", {"mtu": 100}, "from 1280 to"),
            ],
        ),
        (
            CLUSTER,
            [
                ("vmware_cluster.evc_configured", {"mode": "intel-broadwel"}, "intel-broadwell"),
                ("vmware_cluster.group_present", {"name": "web", "vms": ["vm001"]}, "vm0001"),
                ("vmware_cluster.ha_configured", {"cpu_percent": 101}, "100"),
            ],
        ),
        (VM, [("vmware_vm.options_configured", {"secure_boot": True}, "off")]),
        (
            VCENTER,
            [
                (
                    "vmware_vcenter.role_present",
                    {"privilege_ids": ["Host.Config.Netwrk"]},
                    "Host.Config.Network",
                ),
                ("vsphere.permission_present", {"name": r"LAB\a", "role": "ReadOnli"}, "ReadOnly"),
                ("vsphere.tag_attached", {"name": "gold", "category": "none"}, "none"),
                ("vmware_vcenter.appliance_configured", {"syslog": ["http://log:514"]}, "udp"),
                (
                    "vmware_vcenter.rest_matches",
                    {"name": "/api/../sdk", "accept": {"absent": True}},
                    "under /api",
                ),
            ],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_to_other_kinds_says_what_would_be_accepted(lab, target, cases):
    refusals(lab, lab.vc, target, cases)


def test_a_feature_that_the_version_lacks_fails_its_state_alone(lab, old):
    cases = [
        (SSHD, {"name": "ignorerhosts", "value": "yes"}, "version"),
        ("vmware_esxi.hardening_configured", {"key_persistence": True}, "version"),
        (USER, {"name": "root", "shell_access": False}, "8.0"),
        (
            "vmware_esxi.esxcli_matches",
            {"name": "system tls server get", "accept": {"absent": True}},
            "version",
        ),
    ]
    refusals(lab, old, OLD, cases, runs=[True])
    assert lab.single(OLD, "vmware_esxi.hardening_configured", ssh_fips=True)["result"] is True


def test_what_could_cut_off_vcenter_or_storage_or_lock_the_engine_out_needs_force(lab):
    vc = lab.vc
    storage.storage(vc, TWO).UpdateSoftwareInternetScsiEnabled(True)
    storage.add_target(vc, TWO, "192.0.2.141")
    path = "config.storageDevice.multipathInfo.lun[1].path[0].adapter"
    vc.set_property(TWO, path, storage.initiator(vc, TWO).key)
    port = vim.dvs.PortConnection(switchUuid=vc.switch().uuid, portgroupKey=vc.portgroup("dvpg2").key)
    spec = vim.host.VirtualNic.Specification(ip=vim.host.IpConfig(dhcp=True), distributedVirtualPort=port)
    vc.network_system(TWO).AddVirtualNic("", spec)
    iscsi, permission = "vmware_esxi.iscsi_configured", "vsphere.permission_present"
    cases = {
        TWO: [
            (ADAPTER, {"name": "vmk0", "network_ip_address": "198.18.9.9"}),
            (ADAPTER, {"name": "vmk0", "mtu": 1400}),
            (ADAPTER, {"name": "vmk0", "enable_management_traffic": False}),
            ("vmware_esxi.vmkernel_adapter_absent", {"name": "vmk1"}),
            ("vmware_esxi.gateway_configured", {"gateway": "198.18.0.254"}),
            ("vmware_esxi.route_present", {"name": "192.0.2.128/25", "gateway": "198.18.0.2"}),
            ("vmware_esxi.nfs_datastore_absent", {"name": "vms"}),
            (iscsi, {"enabled": False}),
            (iscsi, {"targets": []}),
            (USER, {"name": "root", "role": "read_only"}),
        ],
        SWITCH: [(GROUP, {"name": "dvpg2", "vlan": 5}), ("vmware_dvswitch.configured", {"mtu": 1400})],
        CLUSTER: [(permission, {"name": vc.user, "role": "NoAccess"})],
        VCENTER: [
            (permission, {"name": r"VSPHERE.LOCAL\Administrator", "role": "ReadOnly"}),
            ("vsphere.permission_absent", {"name": vc.user}),
        ],
    }
    for target, states in cases.items():
        refusals(lab, vc, target, [(*state, "force: true") for state in states])
    assert lab.single(TWO, ADAPTER, "vmk0", mtu=1400, force=True)["changes"] == {"mtu": change(1500, 1400)}


def test_a_change_that_vcenter_rolls_back_is_a_failure_that_changed_nothing(lab):
    state = lab.single(THREE, ADAPTER, "vmk0", network_ip_address="198.18.9.9", force=True)
    assert (state["result"], state["changes"]) == (False, {})
    assert state["fault"] == "NetworkDisruptedAndConfigRolledBack"


def test_read_only_stops_esxcli_and_rest_writes_and_not_their_reads(lab, old):
    on_host = [
        (KERNEL, {"name": "execInstalledOnly", "value": True}),
        ("esxi.coredump_configured", {"enabled": True, "dump_ip": "198.18.0.65"}),
        ("esxi.password_present", {"password": security.PASSWORD}),
    ]
    on_vcenter = [
        ("vmware_vcenter.appliance_configured", {"ssh": False}),
        ("vmware_tag.present_category", {"name": "tier"}),
    ]
    for target, cases in [(OLD, on_host), ("vcenter.old", on_vcenter)]:
        refusals(lab, old, target, [(*case, "read_only") for case in cases], runs=[False])
    assert lab.call(OLD, "vmware_esxi.esxcli", "system version get")["Version"].startswith("6.7")
    assert lab.call("vcenter.old", "vmware_vcenter.rest", "/api/appliance/access/ssh") is True
    assert lab.job(THREE, "vmware_esxi.esxcli", "system account remove", args={"id": "root"})["retcode"] != 0
    assert "root" in security.accounts(lab.vc, THREE)


def test_markup_stays_text_through_esxcli_soap_and_rest(lab):
    text = '</value><reset>true</reset> &amp; ]]> "é" \'\U0001f512'
    assert lab.single(THREE, SSHD, "banner", value=text)["result"] is True
    assert security.sshd(lab.vc, THREE)["banner"] == text
    assert lab.single(THREE, USER, "marked", password=security.PASSWORD, description=text)["result"] is True
    assert security.accounts(lab.vc, THREE)["marked"]["Description"] == text
    assert lab.single(VCENTER, "vmware_tag.present_category", "a/b?c", description=text)["result"] is True
    assert vcenter.has(lab.vc, "category", "a/b?c", description=text)


def test_a_refusal_is_unknown_and_names_the_privilege(lab):
    lab.wait_status(ONE, "ignorerhosts", "compliant")
    lab.vc.deny("ExecuteSoap", "Host.Config.Settings")
    try:
        lab.events.wait(
            f"vsphere/esxi/{ONE}/unknown", lambda data: "Host.Config.Settings" in json.dumps(data)
        )
        lab.wait_status(ONE, "ignorerhosts", "unknown")
        audit = {"name": "system version get", "field": "Version", "accept": {"absent": True}}
        refusals(lab, lab.vc, ONE, [("vmware_esxi.esxcli_matches", audit, "Host.Config.Settings")])
    finally:
        lab.vc.deny("ExecuteSoap", denied=False)
    lab.wait_status(ONE, "ignorerhosts", "compliant")
    lab.vc.control("rest-data", path="appliance/access/dcui", status=403)
    audit = {"name": "/api/appliance/access/dcui", "accept": {"absent": True}}
    refusals(lab, lab.vc, VCENTER, [("vmware_vcenter.rest_matches", audit, "SystemConfiguration")])


def test_a_source_is_polled_only_for_states_and_watch_and_at_its_pace(lab):
    def polls():
        """The hosts that each command was run on since the last look."""
        for request in lab.vc.captured():
            if request["method"] == "ExecuteSoap":
                call = ElementTree.fromstring(request["body"]).find(".//{*}ExecuteSoap")
                command = call.findtext("{*}method").removeprefix("vim.EsxCLI.")
                seen.setdefault(command, []).append(call.findtext("{*}_this").split("-", 1)[1])
        return seen

    def settled():
        """What earlier tests' runs asked for is dropped at a sweep."""
        seen.clear()
        lab.vc.captured()
        lab.vc.reset_stats()
        wait_until(lambda: len(polls().get(SSHD_LIST, [])) >= 2)
        return set(seen[SSHD_LIST]) == {moids[0]} and "system.account.list" not in seen

    seen, moids = {}, [lab.vc.host(host)._moId for host in (ONE, TWO, THREE, FOUR)]
    wait_until(settled, 40)
    assert set(seen[FIPS_GET]) == set(moids) and len(seen) == 4
    assert "fetchSoftwarePackages" not in lab.vc.stats()["calls"]

    lab.vc.esxcli(TWO, "system security fips140 ssh set", enable=False)
    changed = lab.events.wait(
        f"vsphere/esxi/{TWO}/changed", lambda data: data["path"].startswith("hardening")
    ).data
    assert (changed["path"], changed["old"], changed["new"]) == ("hardening.ssh_fips", True, False)


def test_a_change_that_waits_for_a_reboot_says_so_and_is_not_written_again(lab):
    text = sls({"execInstalledOnly": (KERNEL, {"value": True})})
    for test, result in [(True, None), (False, True)]:
        [state] = lab.apply(THREE, text, test=test).values()
        assert state["result"] is result and state["changes"] and "reboot" in state["comment"]
    sent(lab.vc)
    [state] = lab.apply(THREE, text).values()
    assert (state["result"], state["changes"], sent(lab.vc)) == (True, {}, []) and "reboot" in state[
        "comment"
    ]
    lab.vc.control("reboot", host=THREE)
    assert security.kernel(lab.vc, THREE, "execInstalledOnly") == ("TRUE", "TRUE")
    assert "reboot" not in lab.apply(THREE, text)["execInstalledOnly"]["comment"]


def test_plan_shows_and_undo_takes_back_soap_esxcli_and_rest_writes(lab, tmp_path):
    states = {
        "power": (POLICY, {"policy": "low"}),
        "clientalivecountmax": (SSHD, {"value": 1}),
        "vmk1": (ADAPTER, new_adapter("192.0.2.1", network_subnet_mask="255.255.255.0")),
    }
    appliance = {"ssh": ("vmware_vcenter.appliance_configured", {"ssh": False})}
    top = f"base: {{'{ONE}': [sshd, new], {VCENTER}: [appliance]}}"
    files = {"top": top, "sshd": FILES["states/sshd.sls"], "new": sls(states), "appliance": sls(appliance)}
    for name, text in files.items():
        (tmp_path / f"{name}.sls").write_text(text)
    sent(lab.vc)
    plan = printed(lab.master.halosphere("plan", "--states", str(tmp_path), "--json"))
    assert plan["errors"] == [] and sent(lab.vc) == []
    assert {(it["id"], it["path"], it["old"], it["new"]) for it in plan["changes"]} >= {
        (ONE, "power_policy.policy", "dynamic", "low"),
        (ONE, "sshd.clientalivecountmax.value", "3", "1"),
        (ONE, "vmkernel_adapters.vmk1.present", None, True),
        (VCENTER, "appliance.ssh", True, False),
    }

    def held():
        policy = storage.power(lab.vc, ONE).info.currentPolicy.shortName
        adapter, ssh = networks.adapter(lab.vc, ONE, "vmk1"), lab.vc.api("GET", "appliance/access/ssh")
        return policy, security.sshd(lab.vc, ONE)["clientalivecountmax"], bool(adapter), ssh

    jids = []
    for target, wanted in [(ONE, states), (VCENTER, appliance)]:
        lab.master.write_state("job.sls", sls(wanted))
        jids.append(lab.job(target, "state.apply", "job")["jid"])
    assert held() == ("low", "1", True, False)
    for jid in jids:
        done = lab.master.halosphere("undo", jid, "--yes")
        assert done.returncode == 0, done.stdout + done.stderr
    assert held() == ("dynamic", "3", False, True)


SECRET_STATES = """
ops:
  vmware_esxi.user_present:
    - password: {{ pillar.password | json }}
iscsi:
  vmware_esxi.iscsi_configured:
    - enabled: true
    - chap: required
    - chap_name: host
    - chap_secret: {{ pillar.chap | json }}
snmp:
  vmware_esxi.snmp_configured:
    - enabled: true
    - communities: {{ pillar.community | json }}
    - targets: 192.0.2.162
ad.test:
  vmware_esxi.domain_joined:
    - user: joiner
    - password: {{ pillar.join | json }}
"""


def test_a_secret_is_written_once_for_each_value_and_is_shown_nowhere(lab):
    def run(**options):
        states = by_id(lab.job(FOUR, "state.apply", **options)["ret"])
        return {
            id_: (state["result"], state["changes"])
            for id_, state in states.items()
            if state["changes"] or not state["result"]
        }

    def give(**secrets):
        pillar.update(secrets)
        used.update(secrets.values())
        lab.master.write_pillar("secrets.sls", json.dumps(pillar))

    pillar, used = {}, set()
    give(
        password="Zq1-first-Password",
        chap="Zq2-chap-Secret",
        community="Zq3community",
        join="Zq4-join-Password",
    )
    lab.master.write_state("secrets.sls", SECRET_STATES)
    assert {id_: result for id_, (result, _) in run(test=True).items()} == dict.fromkeys(
        ["ops", "iscsi", "snmp", "ad.test"]
    )
    assert [result for result, _ in run().values()] == [True] * 4
    sent(lab.vc)
    assert run() == {} and sent(lab.vc) == []

    give(password="Zq5-second-Password", chap="Zq6-chap-Secret")
    again = {
        "ops": (True, {"password": change(MASK, MASK)}),
        "iscsi": (True, {"chap_secret": change(MASK, MASK)}),
    }
    assert run() == again
    held = lab.vc.control("secrets", host=FOUR)
    assert (held["passwords"]["ops"], held["chap"]["secret"]) == (pillar["password"], pillar["chap"])

    lab.events.wait(f"vsphere/esxi/{FOUR}/changed", lambda data: "chap_secret" in str(data))
    os.kill(pid := status(lab.master)["pid"], signal.SIGKILL)
    wait_until(lambda: lab.master.wait_ready()["pid"] != pid)
    sent(lab.vc)
    assert run() == {} and sent(lab.vc) == []

    lab.wait_status(FOUR, "snmp", "compliant")
    used.add("Zq7outside")
    lab.vc.esxcli(FOUR, "system snmp set", communities="Zq7outside")
    lab.drift(FOUR, "snmp", "change")
    give(password="zq8weak")
    assert run()["ops"] == (False, {})
    assert security.passwords(lab.vc, FOUR)["ops"] == "Zq5-second-Password"

    for function in ("get_snmp", "get_iscsi", "list_users"):
        lab.call(FOUR, f"vmware_esxi.{function}")
    lab.call(FOUR, "vmware_esxi.esxcli", "system snmp get")
    commands = [
        ("journal", "--json"),
        ("report", "--format", "json"),
        ("capture", FOUR),
        ("diff", FOUR, ONE, "--all"),
    ]
    shown = {command[0]: lab.master.halosphere(*command).stdout for command in commands}
    assert all(FOUR in text for text in shown.values())
    lab.events.sync()
    shown["events and returns"] = repr(lab.events.seen())
    # The store, its log, the master's log and the job cache. Pillar is left out, with Salt's cache of it.
    for path in lab.master.root.rglob("*"):
        if path.is_file() and not {"pillar", "minions"} & set(path.parts):
            shown[str(path)] = path.read_bytes().decode("latin-1")
    assert any(name.endswith("halosphere.db") for name in shown)
    assert [(name, secret) for name, text in shown.items() for secret in used if secret in text] == []
