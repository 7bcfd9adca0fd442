"""Who changed what, and which object is which, on a real master with mending on. vCenter is simulated."""

import itertools
import json
from pathlib import Path

import pytest

from saltext.halosphere.control import ask
from saltext.halosphere.demo.lab import wait_until
from support.baseline import VM, esx, set_extra_config, sls, start, vim
from support.jobs import accepted
from support.vsphere import Simulator, wait

RULES = Path(__file__).parents[1] / "reactors"
OPTION, FREE = "Security.AccountLockFailures", "Annotations.WelcomeMessage"
OPERATOR = "VSPHERE.LOCAL\\operator"
FILES = {
    "states/top.sls": "base: {'esx*': [lockout], 'vm.vc1.vm0001': [vm]}",
    "states/lockout.sls": f"""
        lockout:
          vmware_esxi.advanced_config_present:
            - name: {OPTION}
            - value: {{{{ grains.get('failures', 5) }}}}
    """,
    "states/vm.sls": sls({"guestinfo.old.*": ("vmware_vm.extra_config_absent", {"mend": False})}),
}


@pytest.fixture(scope="module")
def lab(binary):
    rules = {"vsphere/*/*/drift": "remediate", "vsphere/esxi/*/added": "new-host"}
    config = {"reactor": [{tag: [str(RULES / f"{rule}.sls")]} for tag, rule in rules.items()]}
    engine = {"exclude": {"tag": "unmanaged", "folder": "vendor"}, "tags_interval": 1, "mend_interval": 1}
    engine |= {"secret_keys": ["Site.*PIN"]}
    with Simulator(binary, "--clusters", 6, "--hosts", 6, "--vms", 2) as vc:
        vc.internal_version()
        vc.capture()
        vc.tag(vc.host(), "site", "north")
        with start(vc, FILES, engine, config) as lab:
            yield lab


def event(lab, target, what, **fields):
    tag = f"vsphere/*/{target}/{what}" if target else f"vsphere/engine/{what}"
    return lab.events.wait(tag, lambda data: fields.items() <= data.items(), 60).data


def journal(lab, target):
    return ask(lab.master.config, "journal", id=target)["entries"]


def doctor(lab, check):
    findings = json.loads(lab.master.halosphere("doctor", "--json").stdout)["findings"]
    return [finding["message"] for finding in findings if finding["check"] == check]


def give_own_value(lab, host, failures):
    lab.call(host, "grains.setval", "failures", failures)
    lab.call(host, "state.apply")
    event(lab, host, "changed", new=failures)


def test_requests_go_in_the_first_dotted_version(lab):
    actions = {call["soap_action"] for call in lab.vc.captured() if call["method"] == "WaitForUpdatesEx"}
    lab.vc.capture(False)
    assert {action.strip('"') for action in actions} == {"urn:vim25/8.0.3.0"}


def test_the_journal_names_the_other_account_though_a_mend_follows(lab):
    for number in (1, 2, 3):
        lab.vc.set_option(esx(number), OPTION, 1)
        event(lab, esx(number), "remediated")
        theirs, ours = wait_until(lambda n=number: len(entries := journal(lab, esx(n))) == 2 and entries)
        assert (theirs["new"], theirs["changed_by"], "jid" in theirs) == (1, OPERATOR, False)
        assert (ours["new"], ours["mend"], ours["user"]) == (5, True, None)
        assert "administrator" in ours["changed_by"].lower()


def test_the_drift_event_names_it_too(lab):
    def named():
        value = next(values)
        lab.vc.set_option(esx(2), OPTION, value)
        drift = lab.events.wait(
            f"vsphere/esxi/{esx(2)}/drift", lambda data: data["states"][0]["actual"] == value
        )
        wait_until(lambda: lab.vc.get_option(esx(2), OPTION) == 5, what="the mend")
        lab.wait_status(esx(2), "lockout", "compliant")
        return drift.data["states"][0].get("changed_by")

    # On a busy machine an event may leave before vCenter has answered.
    values = itertools.count(10)
    assert wait_until(named, 60) == OPERATOR


def test_a_guests_key_is_journalled_when_a_state_names_it(lab):
    other = lab.vc.vm("vm0002")
    set_extra_config(other, "guestinfo.old.role", "db")
    assert event(lab, "vm.vc1.vm0002", "changed", path="extra_config.guestinfo.old.role")["new"] == "db"


def test_events_name_the_author_when_tasks_cannot_and_nobody_is_named_without_either(lab):
    vm = lab.vc.vm("vm0002")
    lab.vc.next_event_key(2**31 - 1)
    lab.vc.inject("unavailable", 1000, matching="recentTask")
    try:
        for key in ("positive", "negative"):
            set_extra_config(vm, key, "x")
            assert (
                event(lab, "vm.vc1.vm0002", "changed", path=f"extra_config.{key}")["changed_by"] == OPERATOR
            )
        lab.vc.deny("QueryEvents")
        set_extra_config(vm, "refused", "x")
        assert "changed_by" not in event(lab, "vm.vc1.vm0002", "changed", path="extra_config.refused")
    finally:
        lab.vc.inject(None)
        lab.vc.deny("QueryEvents", denied=False)


def test_a_change_on_the_host_itself_is_found_through_its_audit_event(lab):
    lab.vc.hold(esx(1))
    lab.vc.host().configManager.serviceSystem.StartService("TSM-SSH")
    assert event(lab, esx(1), "changed", path="services.TSM-SSH.running")["new"] is True
    lab.vc.hold(esx(1), False)


def test_what_a_guest_writes_is_left_out_and_values_are_cut_or_masked(lab):
    vm = lab.vc.vm()
    set_extra_config(vm, "guestinfo.appInfo", "chatter" * 9000)
    set_extra_config(vm, "guestinfo.db_pass", "hunter2")
    set_extra_config(vm, "site.door_pin", "hunter2")
    set_extra_config(vm, "notes", "n" * 5000)
    wait_until(lambda: any(entry["path"] == "extra_config.notes" for entry in journal(lab, VM)))
    assert {entry["path"]: entry["new"] for entry in journal(lab, VM)} == {
        "extra_config.site.door_pin": "********",
        "extra_config.notes": "n" * 2048 + "… (5000 bytes in all)",
    }
    assert "hunter2" not in str(lab.call(VM, "vsphere.property", "config.extraConfig"))
    stored = b"".join(path.read_bytes() for path in (lab.master.root / "pki/halosphere").glob("*.db*"))
    assert b"site.door_pin" in stored and b"hunter2" not in stored and b"chatter" not in stored


def test_a_machine_of_a_vapp_is_in_the_vapps_folder(lab):
    top = lab.vc.datacenter().vmFolder
    vendor = top.CreateFolder("vendor")
    lab.vc.add_vapp("theirs", ["left-alone"], vendor)
    vapp = lab.vc.add_vapp("ours", ["managed"], top.CreateFolder("apps"))
    event(lab, "vm.vc1.managed", "added")
    assert lab.call("vm.vc1.managed", "grains.get", "vsphere:folder") == "apps"
    assert "vm.vc1.left-alone" not in accepted(lab.master)
    wait(vendor.MoveInto([vapp]))
    event(lab, "vm.vc1.managed", "removed")


def test_a_host_that_comes_back_has_its_grains_and_history(lab):
    host = esx(4)
    give_own_value(lab, host, 7)
    lab.vc.tag(lab.vc.host(host), "site", "unmanaged")
    event(lab, host, "removed")
    lab.vc.tag(lab.vc.host(host), "site", "unmanaged", attach=False)
    back = event(lab, host, "added", returned=True)
    assert lab.call(host, "drift.onboard", event_id=back["event_id"])["status"] == "nothing"
    assert lab.call(host, "grains.get", "failures") == 7

    added = lab.vc.add_host("spare.lab.test")
    assert "returned" not in event(lab, "spare.lab.test", "added")
    lab.call("spare.lab.test", "grains.setval", "rack", "r1")
    wait(added.Destroy())
    event(lab, "spare.lab.test", "removed")
    lab.master.restart()
    lab.master.wait_ready()
    lab.events = lab.master.events()
    lab.vc.add_host("spare.lab.test")
    event(lab, "spare.lab.test", "added", returned=True)
    assert lab.call("spare.lab.test", "grains.get", "rack") == "r1"
    assert any(entry.get("new") == 7 for entry in lab.call(host, "drift.history"))
    # The restart found nothing new in what is secret, cut or left out.
    assert not any(entry["while_down"] for entry in journal(lab, "*"))


def test_hosts_that_swapped_moids_keep_their_own_values(lab):
    own = {esx(5): 8, esx(6): 9}
    for host, failures in own.items():
        give_own_value(lab, host, failures)
    written = len(lab.vc.writes())
    lab.vc.swap_hosts(*own)
    wait_until(lambda: all(lab.events.seen(f"vsphere/esxi/{host}/added") for host in own))
    for host, failures in own.items():
        lab.wait_status(host, "lockout", "compliant")
        assert lab.call(host, "grains.get", "failures") == failures
        assert lab.call(host, "vmware_esxi.get_advanced_config", OPTION) == {OPTION: failures}
    assert lab.vc.writes()[written:] == []


def test_tags_are_read_in_smaller_batches_when_a_reply_is_too_long(lab):
    for number in range(8):
        for host in (1, 2, 3):
            lab.vc.tag(lab.vc.host(esx(host)), "bulk", f"tag{number}")
    lab.vc.rest_limit(len(json.dumps(lab.vc.rest("GET", "tag"))) + 200)
    try:
        lab.vc.tag(lab.vc.vm("vm0002"), "site", "unmanaged")
        event(lab, "vm.vc1.vm0002", "removed")
    finally:
        lab.vc.rest_limit(None)


def test_an_account_that_sees_no_tag_keeps_the_vcenter_down(lab):
    lab.vc.use_configuration_profiles("cluster02")
    (note,) = doctor(lab, "profiles")
    assert "cluster02" in note and "cluster01" not in note
    lab.vc.hide_tags()
    try:
        assert "sees no tag" in event(lab, None, "vcenter_down")["reason"]
        assert "global permission" in doctor(lab, "inventory")[0]
        assert "vm.vc1.vm0002" not in accepted(lab.master)
    finally:
        lab.vc.hide_tags(False)
    event(lab, None, "vcenter_up")


def test_the_limit_on_a_reply_holds_for_what_it_expands_to(lab):
    vm = lab.vc.vm()
    lab.vc.reset_stats()
    for key in ("guestinfo.one", "guestinfo.two"):
        spec = vim.vm.ConfigSpec(extraConfig=[vim.option.OptionValue(key=key, value="x" * (9 << 20))])
        vm.Reconfigure(spec)
    lab.events.wait("vsphere/engine/vcenter_down", lambda data: "over 16 MiB" in data["reason"], 120)
    assert lab.vc.stats()["gzipped"]
