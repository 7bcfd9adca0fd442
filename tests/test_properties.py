"""`vsphere.property_matches` passes only what it has read, on a real master. vSphere is simulated."""

import pytest

from support.baseline import CLUSTER, VCENTER, esx, sls, start
from support.vsphere import Simulator

ONE, MATCHES = esx(1), "vsphere.property_matches"
AUDITS = {
    "typo": {"name": "config.network.portgroup[*].spec.vlanID", "accept": {"not": 4095, "absent": True}},
    "stores": {"name": "datastore[*].summary.accessible", "accept": {"one_of": [True], "absent": True}},
    "health": {"name": "summary.overallStatus", "accept": {"one_of": ["green"]}},
}
FILES = {
    "states/top.sls": f"base: {{'{ONE}': [audits], {VCENTER}: [age]}}",
    "states/audits.sls": sls({name: (MATCHES, args) for name, args in AUDITS.items()}),
    "states/age.sls": sls({"event.maxAge": ("vmware_vcenter.setting_present", {"value": 30})}),
}


@pytest.fixture(scope="module")
def lab(binary):
    with (
        Simulator(binary, "--hosts", 2, "--clusters", 1) as vc,
        start(vc, FILES, {"sweep_interval": 2}) as lab,
    ):
        yield lab


def test_a_misspelt_field_is_unknown_with_the_nearest_name(lab):
    [typo] = (state for state in lab.call(ONE, "drift.status")["states"] if state["state_id"] == "typo")
    assert typo["status"] == "unknown" and "did you mean 'vlanId'" in typo["reason"]


def test_a_path_through_references_reads_those_objects(lab):
    lab.wait_status(ONE, "stores", "compliant")
    lab.vc.set_datastore("datastore1", accessible=False)
    assert sorted(lab.drift(ONE, "stores", "change")["actual"]) == [False, True]
    assert lab.call(ONE, "vsphere.property", "datastore[summary.accessible!=true].name") == ["datastore1"]
    assert lab.call(ONE, "vsphere.property", "parent.name") == "cluster01"


def test_the_fields_of_a_clusters_subtypes_are_read(lab):
    lab.vc.add_rule("apart")
    lab.vc.set_evc("intel-skylake")
    assert lab.call(CLUSTER, "vsphere.property", "configurationEx.rule[name=apart].enabled") == [True]
    assert lab.call(CLUSTER, "vsphere.property", "summary.currentEVCModeKey") == "intel-skylake"


def test_the_sweep_finds_what_vcenter_does_not_push(lab):
    lab.wait_status(ONE, "health", "compliant")
    lab.vc.push(lab.vc.host(), "summary.overallStatus", False)
    lab.vc.push(None, "setting", False)
    lab.vc.set_property(ONE, "summary.overallStatus", "red")
    lab.vc.set_option(None, "event.maxAge", 7)
    assert lab.drift(ONE, "health", "change")["actual"] == "red"
    assert lab.drift(VCENTER, "event.maxAge", "change")["actual"] == 7
