"""A real master with two simulated vCenters, for the tests of how states refuse, read and write."""

from contextlib import contextmanager

from support.baseline import esx, sls, start
from support.state_table import networks, storage
from support.vsphere import Simulator

ONE, TWO, THREE, FOUR = map(esx, range(1, 5))
OLD, SWITCH = "esx0001.old.test", "switch.vc1.dvs1"
ADAPTER, USER = "vmware_esxi.vmkernel_adapter_present", "vmware_esxi.user_present"
SSHD, KERNEL = "vmware_esxi.sshd_config_present", "vmware_esxi.kernel_setting_present"
POLICY, GROUP = "vmware_esxi.power_policy", "vmware_dvswitch.portgroup_present"
FILES = {
    "states/top.sls": f"base: {{'{ONE}': [sshd], '{FOUR}': [secrets]}}",
    "states/sshd.sls": sls({"ignorerhosts": (SSHD, {"value": "yes"})}),
    "states/secrets.sls": "",
    "pillar/top.sls": f"base: {{'{FOUR}': [secrets]}}",
    "pillar/secrets.sls": "",
}


@contextmanager
def start_old(binary):
    """ESXi 6.7, which the engine may only read."""
    with Simulator(binary, "--hosts", 1, "--vms", 0, "--esxi-version", "6.7", "--domain", "old.test") as vc:
        yield vc


@contextmanager
def start_lab(binary, old):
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
