"""What the states of networks, storage, accounts and vCenter refuse and hide. vSphere is simulated."""

import json
import os
import signal

import pytest
from pyVmomi import vim

from saltext.halosphere.demo.lab import wait_until
from support.baseline import CLUSTER, VCENTER, VM, by_id, change
from support.jobs import status
from support.state_guards import (
    ADAPTER,
    FOUR,
    GROUP,
    KERNEL,
    OLD,
    ONE,
    POLICY,
    SSHD,
    SWITCH,
    THREE,
    TWO,
    USER,
    new_adapter,
    refusals,
    sent,
    start_lab,
    start_old,
)
from support.state_table import host_security as security
from support.state_table import networks, storage
from support.state_table.row import MASK


@pytest.fixture(scope="module")
def old(binary):
    with start_old(binary) as old:
        yield old


@pytest.fixture(scope="module")
def lab(binary, old):
    with start_lab(binary, old) as lab:
        yield lab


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
