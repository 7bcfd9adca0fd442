"""The site standard and what `halosphere init health` writes, on a real master and simulated vCenters."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

from support.baseline import VCENTER, VM, esx, start
from support.jobs import printed
from support.shipped import failures, files_in, run, settle, shipped
from support.stig import add_device
from support.vsphere import Simulator, wait

EXAMPLES = Path(__file__).parents[1] / "examples"
STANDARD = files_in(EXAMPLES / "standard")
HOSTS = [esx(1), esx(2)]
# In the order of the docs' page.
STAGES = [["vcenter.example"], HOSTS, ["cluster.example.cluster01", "vm.example.vm0001", "vm.example.vm0002"]]
HEALTHY = ["esx0001.other.test", VM, VCENTER]
SECRETS = {
    "root_password": 'R00t: "it\'s" {{ long }} #1',
    "monitor_password": "M0n\\itor & <more> 2",
    "join_user": "joiner",
    "join_password": "J0in-the-domain",
    "snmp_community": "012345",
    "chap_secret": "[chap], *secret",
}
# Another name of a state that it uses, or a state for one event and not for a standard.
UNUSED = {
    "esxi.ntp_configured",
    "esxi.password_present",
    "esxi.ssh_configured",
    "esxi.vmotion_configured",
    "vmware_datacenter.portgroup_security",
    "vmware_esxi.advanced_config",
    "vmware_esxi.advanced_configs",
    "vmware_esxi.firewall_config",
    "vmware_esxi.maintenance_mode",
    "vmware_esxi.role_present",
    "vmware_esxi.service_running",
    "vmware_vm.power_state",
    "vsphere.not_applicable",
    "vsphere.setting_matches",
}


@pytest.fixture(scope="module")
def other(binary):
    with Simulator(
        binary, "--hosts", 1, "--vms", 1, "--clusters", 1, "--domain", "other.test", "--cert-days", 100
    ) as vc:
        yield vc


@pytest.fixture(scope="module")
def lab(binary, other):
    """Has both, with their top files joined as a site would."""
    health = shipped(binary, "health")
    tops = {
        top: STANDARD[top] + health[top].removeprefix("base:\n")
        for top in ("states/top.sls", "pillar/top.sls")
    }
    with Simulator(binary, "--hosts", 2, "--vms", 2, "--clusters", 1) as vc:
        engine = {"vcenters": {"example": vc.config(), "vc1": other.config()}}
        with start(vc, STANDARD | health | tops, engine) as lab:
            yield lab


def test_the_standard_uses_every_state(lab):
    used = set(re.findall(r"(?m)^  (\w+\.\w+):$", "".join(STANDARD.values())))
    offered = set(lab.call(VCENTER, "sys.list_state_functions"))
    assert used <= offered
    assert {
        name for name in offered - used if not re.search(r"^test\.|absent|_left|_detached", name)
    } == UNUSED


def test_the_examples_can_share_a_highstate():
    text = "".join(path.read_text() for path in EXAMPLES.glob("*/states/*/**/*.sls"))
    ids = Counter(re.findall(r"(?m)^([^\s#{].*):$", text))
    assert {state_id for state_id, count in ids.items() if count > 1} == {"include"}


def test_one_run_brings_a_new_estate_to_the_standard(lab):
    with_secrets = {
        "root",
        "monitor",
        "the host is in the directory",
        "the monitoring system gets traps",
        "software iSCSI logs in to the array",
    }
    refused = failures(run(lab, HOSTS[:1], test=True))
    assert {state_id for state_id, why in refused.items() if "missing" in why} == with_secrets

    lab.master.write_pillar("secrets.sls", "#!yaml\n" + yaml.safe_dump({"secrets": SECRETS}))
    for targets in STAGES:
        results = run(lab, targets)
        assert failures(results) == {}
        assert {target for (target, _), state in results.items() if state["changes"]} == set(targets)
    everything = [target for targets in STAGES for target in targets]
    settle(lab, everything, not_checked={"SITE-40"})
    with lab.writing():
        assert not any(state["changes"] for state in run(lab, everything).values())

    held = lab.vc.control("secrets", host=esx(2))
    assert [held["passwords"]["root"], held["passwords"]["monitor"], held["chap"]["secret"]] == [
        SECRETS[key] for key in ("root_password", "monitor_password", "chap_secret")
    ]
    assert lab.vc.host_config("network.vnic", esx(2))[1].spec.ip.ipAddress == "198.51.100.12"
    assert lab.vc.portgroup("Production").config.defaultPortConfig.vlan.vlanId == 100
    assert len(lab.vc.cluster().configurationEx.rule) == 2


def test_that_run_is_undone_but_for_what_has_no_inverse(lab):
    """It follows the test above."""
    for target in (esx(2), STAGES[0][0]):
        entries = lab.master.halosphere("journal", "--id", target, "--json").stdout.splitlines()
        [jid] = {json.loads(line).get("jid") for line in entries} - {None}
        steps = printed(lab.master.halosphere("undo", jid, "--id", target, "--yes", "--force", "--json"))[
            "changes"
        ]
        assert [step for step in steps if step["status"] == "failed"] == []
        assert sum(step["status"] == "undone" for step in steps) > len(steps) / 2, steps


def test_each_health_audit_finds_its_fault_and_writes_nothing(lab, other):
    host, vm = HEALTHY[0], "vm0001"
    wait(other.vm().CreateSnapshot("fresh", "", False, False))
    add_device(other, vm, "VirtualCdrom", 3100, connected=False)
    assert failures(run(lab, HEALTHY)) == {}
    states = settle(lab, HEALTHY, not_applicable=set(), not_checked=set())
    assert all(state["control"].startswith("HEALTH-") for state in states)

    limits = {"certificate_days": 101, "snapshot_max_count": 0, "license_days": None}
    found = failures(run(lab, [VCENTER, VM], pillar={"health": limits}))
    assert found.keys() == {
        "the certificate has time left",
        "snapshots are few and recent",
        "the licence has time left",
    }

    other.set_property(vm, "snapshot.rootSnapshotList[0].createTime", "2020-01-01T00:00:00Z")
    add_device(other, vm, "VirtualCdrom", 3101)
    add_device(other, vm, "VirtualFloppy", 8000)
    other.control("certificate", host=host, days=29)
    other.control("license", host=host, days=29)
    other.control("license", days=29)
    for field in ("pathState", "state"):
        other.set_property(host, f"config.storageDevice.multipathInfo.lun[1].path[0].{field}", "dead")
    other.set_datastore(free_percent=14)
    other.write_requests()
    results = run(lab, HEALTHY)
    assert [key for key, state in results.items() if state["result"]] == [
        (VCENTER, "the certificate has time left")
    ]
    settle(lab, HEALTHY, drifted={state["control"] for state in states})
    assert other.write_requests() == []
