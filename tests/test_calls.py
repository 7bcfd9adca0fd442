"""How often the engine calls vCenter, with the shipped STIG baseline. vSphere is simulated."""

import re
from pathlib import Path

import pytest

from saltext.halosphere.demo.lab import wait_until
from support.baseline import VCENTER, by_id, esx, sls, start
from support.jobs import status
from support.shipped import files_in
from support.vsphere import Simulator

VMS = 120
OLD = esx(2)
BACKED_UP = sls({"backup": ("vsphere.tag_attached", {"name": "Nightly", "category": "Backup"})})
HOST = {
    "ssh": ("vmware_esxi.service_dead", {"name": "TSM-SSH"}),
    "ntp": ("vmware_esxi.ntp_config", {"ntp_servers": ["ntp.example.com"]}),
    "build": ("vsphere.property_matches", {"name": "config.product.build", "accept": {"not": 1}}),
    "firewall": (
        "vsphere.property_matches",
        {"name": "config.firewall.ruleset[*].key", "accept": {"not": "x"}},
    ),
    "typo": ("vsphere.property_matches", {"name": "config.product.bild", "accept": {"not": 1}}),
}


@pytest.fixture(scope="module")
def lab(binary):
    files = files_in(Path(__file__).parents[1] / "examples/baselines")
    files["states/baseline/vm.sls"] += BACKED_UP
    files["states/few.sls"] = sls(HOST)
    with Simulator(binary, "--hosts", 2, "--vms", VMS, "--esxi-version", "8.0.3,6.7") as vc:
        vc.tag(vc.vm(), "Backup", "Nightly")
        vc.reset_stats()
        with start(vc, files, {"max_targets": 10, "tags_interval": "1d"}) as lab:
            lab.first = vc.stats()
            yield lab


def calls(lab):
    stats = lab.vc.stats()
    return {name: count for name, count in stats["calls"].items() if name != "WaitForUpdatesEx"} | stats[
        "rest_calls"
    ]


def tagged(lab):
    report = lab.master.halosphere("report", "--format", "csv").stdout.splitlines()
    return [line.split(",")[0].strip('"') for line in report if '"backup"' in line and '"compliant"' in line]


def test_no_vm_is_read_alone_at_a_start(lab):
    assert lab.first["calls"]["RetrievePropertiesEx"] < VMS
    assert sum(lab.first["rest_calls"].values()) < VMS
    assert tagged(lab) == ["vm.vc1.vm0001"]


def test_each_host_is_asked_once_at_a_start(lab):
    assert lab.first["calls"]["RetrieveManagedMethodExecuter"] == 2
    assert lab.first["esxcli"]["system.settings.kernel.list"] == 2


def test_a_run_reads_a_hosts_properties_in_one_call_and_a_wrong_path_fails_alone(lab):
    lab.job(esx(1), "state.apply", "few", test=True)
    lab.vc.capture()
    results = by_id(lab.job(esx(1), "state.apply", "few", test=True)["ret"])
    bodies = [call["body"] for call in lab.vc.captured() if call["method"] == "RetrievePropertiesEx"]
    lab.vc.capture(False)
    [paths] = [set(re.findall("<pathSet>(.*?)<", body)) for body in bodies]
    assert paths >= {
        "config.service",
        "config.dateTimeInfo",
        "config.product.build",
        "config.firewall.ruleset",
    }
    assert [id_ for id_, result in results.items() if result["result"] is False] == ["typo"]


def test_a_second_dry_run_reads_no_definitions_and_a_cached_one_makes_no_call(lab):
    live = by_id(lab.job(OLD, "state.apply", test=True)["ret"])
    assert "is not an option" in live["the management controller has no network into the host"]["comment"]
    lab.vc.capture()
    lab.job(OLD, "state.apply", test=True)
    assert not [call for call in lab.vc.captured() if "supportedOption" in call["body"]]
    lab.vc.capture(False)
    lab.vc.reset_stats()
    cached = by_id(lab.job(OLD, "state.apply", test=True, cached=True)["ret"])
    assert calls(lab) == {}
    passing = [{id_ for id_, it in run.items() if it["result"]} for run in (live, cached)]
    assert passing[0] == passing[1] != set(live)


def test_each_attempt_of_a_retry_reads_afresh(lab):
    audit = {"accept": {"min": 1}, "retry": {"attempts": 3, "interval": 0}}
    lab.vc.capture()
    assert lab.single(VCENTER, "vmware_vcenter.setting_present", "config.absent", **audit)["result"] is False
    queries = [call["body"] for call in lab.vc.captured() if call["method"] == "QueryOptions"]
    lab.vc.capture(False)
    assert sum("VpxSettings" in body for body in queries) == 3


def test_a_new_session_reads_no_object_alone_and_finds_what_changed_meanwhile(lab):
    lab.vc.reset_stats()
    lab.vc.expire_sessions()
    wait_until(lambda: lab.vc.stats()["logins"] and status(lab.master)["ready"], what="a new session")
    made = calls(lab)
    assert made.get("RetrievePropertiesEx", 0) < 5 and "ExecuteSoap" not in made, made
    lab.wait_status(esx(1), "the host boots securely", "compliant")
    lab.vc.expire_sessions()
    lab.vc.set_property(esx(1), "capability.uefiSecureBoot", False)
    lab.wait_status(esx(1), "the host boots securely", "drifted")
