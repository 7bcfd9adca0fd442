"""Standard switches, port groups, and the kinds `switch` and `datastore`. vSphere is simulated."""

import pytest

from support.baseline import CLUSTER, DATACENTER, VCENTER, by_id, change, esx, sls, start
from support.jobs import printed
from support.vsphere import Simulator

ONE, TWO, THREE, FOUR = map(esx, range(1, 5))
SWITCH, GROUP = "vmware_esxi.vswitch_present", "vmware_esxi.portgroup_present"
ATTRIBUTE, DATASTORE = "vsphere.attribute_present", "datastore.vc1.datastore1"
FILES = {
    "states/top.sls": f"base: {{'{ONE}': [vlan], {DATACENTER}: [owner]}}",
    "states/vlan.sls": sls({"VM Network": (GROUP, {"vlan": 0})}),
    "states/owner.sls": sls({"team": (ATTRIBUTE, {"value": "net", "switch_name": "dvs1"})}),
}
STORAGE = {
    "storage": (SWITCH, {"mtu": 9000, "uplinks": "vmnic1, vmnic2", "forged_transmits": "reject"}),
    "nfs/a": (GROUP, {"vswitch": "storage", "vlan": "30", "active": ["vmnic2"]}),
}


@pytest.fixture(scope="module")
def lab(binary):
    kinds = ["vcenter", "datacenter", "cluster", "esxi", "datastore"]
    with Simulator(binary, "--hosts", 4, "--vms", 1) as vc, start(vc, FILES, {"kinds": kinds}) as lab:
        yield lab


def differing(lab, a, b):
    return {row["setting"] for row in printed(lab.master.halosphere("diff", a, b, "--json"))["differences"]}


def test_a_changed_vlan_is_journalled_compared_and_put_back(lab):
    path = "portgroups.VM Network.vlan"
    lab.vc.update_host_portgroup(ONE, vlanId=666)
    assert lab.drift(ONE, "VM Network", "change")["actual"] == {"vlan": 666}
    [found] = lab.events.wait(f"vsphere/cluster/{CLUSTER}/inconsistent").data["differences"]
    assert found["setting"] == path
    lab.events.wait(f"vsphere/esxi/{ONE}/changed")
    assert rf"{path}: 0 -> 666  by VSPHERE.LOCAL\operator" in lab.master.halosphere("journal").stdout
    assert differing(lab, ONE, TWO) == {path}

    dry = by_id(lab.call(ONE, "state.apply", test=True))["VM Network"]
    assert dry["risk"] == "disruptive" and "(risk: disruptive)" in dry["comment"]
    with lab.writing(UpdatePortGroup=1):
        assert by_id(lab.call(ONE, "state.apply"))["VM Network"]["changes"] == {"vlan": change(666, 0)}
    assert lab.master.halosphere("diff", ONE, TWO).returncode == 0


def test_a_dry_run_foresees_a_port_group_on_a_new_switch_and_capture_copies_both(lab):
    with lab.writing():
        dry = lab.apply(THREE, sls(STORAGE), test=True)
    real = lab.apply(THREE, sls(STORAGE))
    for name in STORAGE:
        assert (dry[name]["result"], real[name]["result"]) == (None, True), (dry, real)
        assert dry[name]["changes"] == real[name]["changes"]
    order = lab.vc.host_portgroup(THREE, "nfs%2fa").computedPolicy.nicTeaming.nicOrder
    assert (order.activeNic, order.standbyNic) == (["vmnic2"], [])

    captured = lab.master.halosphere("capture", THREE).stdout
    with lab.writing():
        assert all(state["result"] for state in lab.apply(THREE, captured).values())
    assert "vswitches.storage.present" in differing(lab, THREE, FOUR)
    assert all(state["result"] for state in lab.apply(FOUR, captured).values())
    assert differing(lab, THREE, FOUR) == set()

    gone = {name: (fun.replace("present", "absent"), {}) for name, (fun, _) in reversed(STORAGE.items())}
    refused = lab.single(THREE, *gone["storage"][:1], "storage")
    assert refused["result"] is False and "nfs/a" in refused["comment"]
    assert [state["risk"] for state in lab.apply(THREE, sls(gone), test=True).values()] == ["destructive"] * 2
    assert all(state["result"] for state in lab.apply(THREE, sls(gone)).values())
    assert lab.vc.vswitch(THREE, "storage") is None


@pytest.mark.parametrize(
    ("fun", "name", "args"),
    [
        (GROUP, "Management Network", {"vlan": 5}),
        (SWITCH, "vSwitch0", {"mtu": 9000}),
        (SWITCH, "vSwitch0", {"uplinks": ["vmnic0", "vmnic3"]}),
    ],
)
def test_a_change_to_the_management_network_needs_force(lab, fun, name, args):
    with lab.writing():
        for test in (True, False):
            refused = lab.single(TWO, fun, name, test=test, **args)
            assert refused["result"] is False and "force: true" in refused["comment"]
    assert lab.single(TWO, fun, name, force=True, **args)["changes"].keys() == args.keys()


def test_bad_input_fails_its_own_state_in_a_dry_run_too(lab):
    bad = [
        (GROUP, {"name": "VM Network", "vlan": 4096}, "from 0 to 4095"),
        (GROUP, {"name": "new"}, "add `vswitch`"),
        (GROUP, {"name": "new", "vswitch": "vswitch0"}, "did you mean 'vSwitch0'"),
        (GROUP, {"name": "VM Network", "accept": {"vlan": {"min": 1}}}, "only audits"),
        (SWITCH, {"name": "new", "uplinks": "vmnic9"}, "vmnic3"),
        (SWITCH, {"name": "new", "uplinks": "vmnic0"}, "an uplink of vSwitch0"),
        ("vmware_esxi.portgroup_absent", {"name": "Management Network"}, "vmk0"),
        ("vmware_esxi.portgroup_absent", {"name": "VM Network"}, "running VMs"),
    ]
    text = sls({f"bad{number}": row[:2] for number, row in enumerate(bad)})
    for test in (True, False):
        with lab.writing():
            results = lab.apply(ONE, text, test=test).values()
        for state, (*_, words) in zip(results, bad, strict=True):
            assert state["result"] is False and words in state["comment"], state


def test_a_datastore_is_a_target_once_kinds_names_it(lab):
    grains = lab.call(DATASTORE, "grains.get", "vsphere")
    assert (grains["kind"], grains["datacenter"]) == ("datastore", "dc1")
    state = lab.single(VCENTER, ATTRIBUTE, "tier", value="gold", datastore_name="datastore1")
    assert state["changes"] == {DATASTORE: {"tier": change(None, "gold")}}
    assert lab.events.wait(f"vsphere/datastore/{DATASTORE}/changed").data["path"] == "attributes.tier"
    assert "is outside" in lab.single(CLUSTER, ATTRIBUTE, value="x", cluster_name="b")["comment"]
    assert (
        "takes no datastore_name" in lab.single(CLUSTER, ATTRIBUTE, value="x", datastore_name="*")["comment"]
    )


def test_a_switch_is_reached_and_watched_without_being_a_target(lab):
    switch = "switch.vc1.dvs1"
    assert by_id(lab.call(DATACENTER, "state.apply"))["team"]["changes"] == {
        switch: {"team": change(None, "net")}
    }
    lab.wait_status(DATACENTER, "team", "compliant")
    lab.vc.switch("dvs1").SetCustomValue("team", "other")
    assert lab.drift(DATACENTER, "team", "change")["actual"] == {switch: "other"}
    assert switch not in lab.master.halosphere("inventory").stdout + lab.master.key("-L").stdout
