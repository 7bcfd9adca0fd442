"""Ids, grains and events follow the inventory, on a real master. vCenter is simulated.

Each test changes objects of its own. The last ones restart the master with other options.
"""

import os
import signal
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from pyVmomi import vim

from saltext.halosphere.demo.lab import Master, free_ports, wait_until
from support.jobs import accepted, host, status, value, values
from support.vsphere import Simulator, wait

RECORDING = Path(__file__).parents[2] / "shared" / "data" / "recording"
OPTION = "Security.AccountLockFailures"
KEY_FOLDERS = ["minions", "minions_pre", "minions_rejected", "minions_denied"]
#: Minions' keys, one in each state, under the names of the second vCenter's hosts.
FOREIGN = {f"pki/{folder}/{host(n, 'two.test')}": f"key {n}" for n, folder in enumerate(KEY_FOLDERS, 1)}


def wants(number):
    return f"{OPTION}: {{vmware_esxi.advanced_config_present: [value: {number}]}}"


@pytest.fixture(scope="module")
def vc(binary):
    with Simulator(binary, "--hosts", 6, "--vms", 4) as vc:
        vc.tag(vc.host(host(1)), "tier", "gold")
        yield vc


@pytest.fixture(scope="module")
def vc2(binary):
    with Simulator(binary, "--clusters", 1, "--hosts", 4, "--vms", 0, "--domain", "two.test") as vc:
        yield vc


@pytest.fixture(scope="module")
def master(binary, vc, vc2):
    with ExitStack() as stack:
        vcenters = {"vc1": vc.config(), "vc2": vc2.config()}
        if RECORDING.is_dir():
            vcenters["rec"] = stack.enter_context(Simulator(binary, "--load", RECORDING)).config()
        engine = {"vcenters": vcenters, "kinds": "vcenter,datacenter,cluster,esxi,vm", "tags_interval": 1}
        master = stack.enter_context(closing(Master(engine | {"sweep_interval": "30d"})))
        for path, text in FOREIGN.items():
            master.write(path, text)
        master.write_state("top.sls", "base: {'esx0005*': [five], 'esx0006*': [six], 'never.*': [never]}")
        for name, number in {"five": 5, "six": 5, "never": 9}.items():
            master.write_state(f"{name}.sls", wants(number))
        master.start()
        master.wait_ready()
        yield master


@pytest.fixture
def events(master):
    with master.events() as events:
        yield events


def place(master, id_):
    return value(master, id_, "grains.get", "vsphere")


def restart_engine(master, meanwhile=lambda: None):
    """Crashes the engine, which then learns of `meanwhile` only by comparing inventories."""
    pid = status(master)["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        meanwhile()
    finally:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: master.wait_ready()["pid"] != pid)


def test_all_five_kinds_have_ids_and_grains(master):
    grains = values(master, "vsphere:vcenter:vc1", "grains.items", tgt_type="grain")
    levels = {"datacenter": "dc1", "cluster": "cluster01", "host": host(1)}
    expected = {
        "vcenter.vc1": {"kind": "vcenter", "name": "vc1"},
        "datacenter.vc1.dc1": {"kind": "datacenter", "name": "dc1", "datacenter": "dc1"},
        "cluster.vc1.cluster02": {"kind": "cluster", "datacenter": "dc1", "cluster": "cluster02"},
        host(1): {"kind": "esxi", "connection_state": "connected", "maintenance_mode": False, **levels},
        "vm.vc1.vm0001": {"kind": "vm", "power_state": "poweredOn", "template": False, **levels},
    }
    for id_, vsphere in expected.items():
        assert grains[id_]["vsphere"].items() >= vsphere.items()
        os_ = "ESXi" if id_ == host(1) else "vSphere"
        assert grains[id_].items() >= {"id": id_, "os": os_, "os_family": "vSphere"}.items()
    assert len(grains) == 1 + 1 + 2 + 6 + 4


def test_the_recording_gives_three_hosts_with_their_grains(master, shared):
    grains = values(master, "G@vsphere:vcenter:rec and G@os:ESXi", "grains.items", tgt_type="compound")
    assert sorted(grains) == ["10.67.10.11", "10.67.10.12", "10.67.10.13"]
    common = {
        "kernel": "VMkernel",
        "osfullname": "VMware ESXi 6.7.0 build-15160138",
        "osrelease_info": [6, 7, 0],
        "osmajorrelease": 6,
        "osbuild": "15160138",
        "biosversion": "P70",
        "biosreleasedate": "01/22/2018",
        "cpu_model": "Intel(R) Xeon(R) CPU E5-2680 v2 @ 2.80GHz",
        "num_cpu_sockets": 2,
        "num_cpu_cores": 20,
        "num_cpus": 40,
        "mem_total": 262109,
        "domain": "sddc.lab",
    }
    for id_, own in grains.items():
        assert {name: own[name] for name in common} == common
        assert (own["fqdn"], own["ip4_interfaces"]["vmk0"]) == (f"esxi0{id_[-1]}p-z67.sddc.lab", [id_])
        assert (own["vsphere"]["datacenter"], own["vsphere"]["cluster"]) == ("MGMT-Z67", "CL01-Z67")
    assert len({own["serialnumber"] for own in grains.values()}) == 3


def test_a_host_is_followed_from_added_to_removed_with_no_polling(master, vc, events):
    added = vc.add_host("New.Lab.Test")
    event = events.wait("vsphere/esxi/new.lab.test/added").data
    assert (event["name"], event["cluster"]) == ("New.Lab.Test", "cluster01")
    value(master, "new.lab.test", "grains.setval", "kept", "yes please")

    vc.rename(added, "newer.lab.test")
    assert events.wait("vsphere/esxi/newer.lab.test/renamed").data["old_id"] == "new.lab.test"
    assert values(master, "new*", "grains.get", "kept") == {"newer.lab.test": "yes please"}
    assert "new.lab.test" not in accepted(master)

    wait(vc.cluster("cluster02").MoveInto([added]))
    moved = events.wait("vsphere/esxi/newer.lab.test/moved").data
    assert (moved["old"]["cluster"], moved["new"]["cluster"]) == ("cluster01", "cluster02")
    assert "newer.lab.test" in values(master, "vsphere:cluster:cluster02", "test.ping", tgt_type="grain")

    vc.reset_stats()
    added.Destroy()
    events.wait("vsphere/esxi/newer.lab.test/removed")
    assert "newer.lab.test" not in accepted(master)
    assert vc.stats()["calls"].keys() <= {"Destroy_Task", "WaitForUpdatesEx"}


def test_a_host_in_no_cluster_moves_between_folders(master, vc, events):
    top = vc.datacenter().hostFolder
    spec = vim.host.ConnectSpec(hostName="alone.lab.test", force=False)
    resource = wait(top.AddStandaloneHost(spec, addConnected=True))
    assert "cluster" not in events.wait("vsphere/esxi/alone.lab.test/added").data
    wait(top.CreateFolder("edge").MoveInto([resource]))
    assert events.wait("vsphere/esxi/alone.lab.test/moved").data["new"]["folder"] == "edge"


def test_a_vm_has_a_literal_id_and_follows_its_host(master, vc, events):
    vm = vc.add_vm("Web 01%2fa*")
    assert events.wait("vsphere/vm/vm.vc1.web-01-a-/added").data["name"] == "Web 01/a*"
    wait(vm.Relocate(vim.vm.RelocateSpec(host=vc.host(host(2)))))
    events.wait("vsphere/vm/vm.vc1.web-01-a-/moved")
    assert place(master, "vm.vc1.web-01-a-").items() >= {"host": host(2), "cluster": "cluster02"}.items()
    wait(vm.Destroy())
    events.wait("vsphere/vm/vm.vc1.web-01-a-/removed")


def test_a_disconnected_host_answers_false_is_unknown_and_keeps_its_grains(master, vc, events):
    id_ = host(6)
    wait(vc.host(id_).Disconnect())
    events.wait(f"vsphere/esxi/{id_}/disconnected")
    unknown = events.wait(f"vsphere/esxi/{id_}/unknown").data
    assert "is disconnected" in unknown["reason"]
    assert events.wait(f"salt/job/{unknown['jid']}/ret/{id_}").data["retcode"] != 0
    assert values(master, "esx000[56].lab.test", "test.ping") == {host(5): True, id_: False}
    runs = master.cmd("esx000[56].lab.test", "state.apply")
    assert (runs[host(5)]["retcode"], runs[id_]["retcode"] != 0) == (0, True)
    assert "is disconnected" in str(runs[id_]["ret"])
    assert value(master, id_, "grains.get", "fqdn") == id_

    wait(vc.host(id_).Reconnect())
    events.wait(f"vsphere/esxi/{id_}/connected")
    events.wait(f"vsphere/esxi/{id_}/compliant")
    assert not events.seen(f"vsphere/esxi/{id_}/drift")


def test_drift_names_its_cause(master, vc, events):
    def drift(id_):
        data = events.wait(f"vsphere/esxi/{id_}/drift").data
        return data["cause"], data["states"][0]["expected"], data["states"][0]["actual"]

    vc.add_host("never.lab.test")
    assert drift("never.lab.test") == ("initial", 9, 5)
    master.write_state("five.sls", wants(6))
    assert drift(host(5)) == ("desired", 6, 5)
    vc.set_option(host(5), OPTION, 6)
    events.wait(f"vsphere/esxi/{host(5)}/compliant")
    vc.set_option(host(5), OPTION, 5)
    assert drift(host(5)) == ("change", 6, 5)
    master.write_state("five.sls", wants(5))
    events.wait(f"vsphere/esxi/{host(5)}/compliant")
    assert len(events.seen(f"vsphere/esxi/{host(5)}/drift")) == 2


def test_an_sls_that_does_not_render_makes_its_host_alone_unknown(master, events):
    master.write_state("six.sls", "{{ no_such_variable }}")
    reason = events.wait(f"vsphere/esxi/{host(6)}/unknown").data["reason"]
    assert "base:six" in reason and "no_such_variable" in reason
    runs = master.cmd("esx000[56].lab.test", "state.apply")
    assert (runs[host(5)]["retcode"], runs[host(6)]["retcode"]) == (0, 1)
    master.write_state("six.sls", wants(5))
    events.wait(f"vsphere/esxi/{host(6)}/compliant")
    assert len(events.seen("vsphere/*/unknown")) == 1


def test_tags_and_attributes_become_grains(master, vc):
    assert values(master, "vsphere:tags:gold", "test.ping", tgt_type="grain") == {host(1): True}
    vc.tag(vc.host(host(3)), "tier", "silver")
    vc.content.customFieldsManager.AddFieldDefinition("owner")
    vc.host(host(3)).SetCustomValue("owner", "storage")
    expected = {"tags": ["silver"], "attributes": {"owner": "storage"}}
    wait_until(lambda: place(master, host(3)).items() >= expected.items())


def test_a_minions_key_in_any_state_keeps_its_id(master):
    names = [host(number, "two.test") for number in (1, 2, 3, 4)]
    found = values(master, "esxi.vc2.*.two.test", "grains.get", "vsphere:name")
    assert found == {f"esxi.vc2.{name}": name for name in names}


def test_namesakes_get_ids_of_their_own_which_survive_a_restart(master, vc, vc2, events):
    vc2.add_host(host(4))
    events.wait(f"vsphere/esxi/esxi.vc2.{host(4)}/added")
    older = vc.datacenter().hostFolder.CreateClusterEx("prod", vim.cluster.ConfigSpecEx())
    events.wait("vsphere/cluster/cluster.vc1.prod/added")
    dc2 = vc.content.rootFolder.CreateDatacenter("dc2")
    newer = f"cluster.vc1.prod.{dc2.hostFolder.CreateClusterEx('prod', vim.cluster.ConfigSpecEx())._moId}"
    events.wait(f"vsphere/cluster/{newer}/added")
    assert [place(master, id_)["datacenter"] for id_ in ("cluster.vc1.prod", newer)] == ["dc1", "dc2"]

    before = accepted(master)
    restart_engine(master, meanwhile=lambda: wait(older.Destroy()))
    events.wait("vsphere/cluster/cluster.vc1.prod/removed")
    assert accepted(master) == before - {"cluster.vc1.prod"}
    assert [place(master, id_)["vcenter"] for id_ in (host(4), f"esxi.vc2.{host(4)}")] == ["vc1", "vc2"]
    assert (len(events.seen("vsphere/*/added")), len(events.seen("vsphere/*/removed"))) == (4, 1)
    assert not events.seen("vsphere/*/renamed") and not events.seen("vsphere/*/drift")


def test_a_key_of_ours_that_was_deleted_comes_back(master):
    (master.root / "pki" / "minions" / host(2)).unlink()
    wait_until(lambda: host(2) in accepted(master))
    assert value(master, host(2), "test.ping") is True


def test_new_options_choose_the_objects_and_no_foreign_key_has_changed(master, vc):
    vc.tag(vc.host(host(3)), "tier", "retired")
    master.config["engines"][0]["halosphere"] |= {
        # The second vCenter is dropped, and its keys must not wait for one that never answers.
        "vcenters": {"vc1": vc.config(), "down": vc.config(host=f"127.0.0.1:{free_ports(1)[0]}")},
        "kinds": ["esxi", "vm"],
        "include": {"cluster": "Cluster01", "name": [host(2), "vm0002"]},
        "exclude": {"tag": "tier/retired", "name": "never.*"},
        "vm_targets": "vm000[23]",
        "max_targets": 4,
    }
    master.restart()
    expected = {host(1), host(2), host(5), "vm.vc1.vm0002", host(1, "two.test")}
    wait_until(lambda: accepted(master) == expected, what=f"the keys to be {expected}")
    report = master.wait_ready()
    assert (report["objects"], report["vms_not_targets"]) == ({"esxi": 3, "vm": 3}, 2)
    assert {path: (master.root / path).read_text() for path in FOREIGN} == FOREIGN
