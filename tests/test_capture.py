"""`halosphere capture`, applied on a real master. vSphere is simulated; one vCenter replays a recording."""

import contextlib
from pathlib import Path

import pytest
import yaml
from pyVmomi import vim

from saltext.halosphere.demo.lab import wait_until
from support.baseline import (
    CLUSTER,
    DATACENTER,
    VCENTER,
    VM,
    esx,
    reconfigure_cluster,
    set_extra_config,
    start,
    values,
)
from support.jobs import printed
from support.vsphere import Simulator, wait

RECORDING = Path(__file__).parents[2] / "shared/data/recording"
GOLDEN, OTHER = esx(1), esx(2)
BANNER = "{{ 6 * 7 }} {% if %} {# u'x' #}\n\t\"no\": \\ é \U0001f512 \u2028 "


@pytest.fixture(scope="module")
def lab(binary):
    with contextlib.ExitStack() as stack:
        vc = stack.enter_context(Simulator(binary, "--hosts", 2, "--vms", 2, "--esxi-version", "6.7"))
        vcenters = {"vc1": vc.config()}
        if RECORDING.is_dir():
            vcenters["rec"] = stack.enter_context(Simulator(binary, "--load", RECORDING)).config()
        yield stack.enter_context(start(vc, {}, {"vcenters": vcenters}))


def capture(lab, *args):
    done = lab.master.halosphere("capture", *args)
    assert (done.returncode, done.stderr) == (0, "")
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
    assert text.startswith("#!yaml\n")
    assert options(text) == wanted | {"Power.PerfBias": 17}
    with lab.writing():
        assert changed(lab, GOLDEN, text) == set()
        assert changed(lab, GOLDEN, text.removeprefix("#!yaml\n")) == set()
    changed(lab, OTHER, text)
    assert differing(lab, GOLDEN, OTHER) == set()
    assert vc.get_option(OTHER, "Annotations.WelcomeMessage") == BANNER
    assert vc.get_option(OTHER, "Syslog.global.logDir") == ""
    assert not vc.host(OTHER).runtime.inMaintenanceMode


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
    wait(lab.vc.vm().PowerOff())
    text = capture(lab, VM)
    assert "#   app.password\n" in text and "hunter2" not in text
    assert changed(lab, other, text) == {"extra config log.keepOld"}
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


def test_a_recorded_host_is_copied_to_its_neighbour(lab, shared):
    rows = printed(lab.master.halosphere("inventory", "--json"))
    ids = {row["name"]: row["id"] for row in rows}
    golden, other = ids["10.67.10.11"], ids["10.67.10.12"]
    assert "options.Net.GuestIPHack" in differing(lab, golden, other)
    text = capture(lab, golden)
    assert "10.67.10.11" not in text.split("\n", 2)[2] and "Misc.HostAgentUpdateLevel" not in text
    assert changed(lab, golden, text) == set()
    # The other host has no `vnc` ruleset, which no state can add. That fails alone.
    states = lab.apply(other, text)
    assert [id_ for id_, state in states.items() if not state["result"]] == ["firewall vnc"]
    assert {id_ for id_, state in states.items() if state["changes"]} == {"options Net", "options UserVars"}
    assert differing(lab, golden, other) == {"firewall.vnc.enabled"}
