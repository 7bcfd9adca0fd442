"""States that use esxcli or REST: escaping, privileges, polling, reboots and undo. vSphere is simulated."""

import json
from xml.etree import ElementTree

import pytest

from saltext.halosphere.demo.lab import wait_until
from support.baseline import VCENTER, sls
from support.jobs import printed
from support.state_guards import (
    ADAPTER,
    FILES,
    FOUR,
    KERNEL,
    ONE,
    POLICY,
    SSHD,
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
from support.state_table import networks, storage, vcenter

SSHD_LIST, FIPS_GET = "system.ssh.server.config.list", "system.security.fips140.ssh.get"


@pytest.fixture(scope="module")
def old(binary):
    with start_old(binary) as old:
        yield old


@pytest.fixture(scope="module")
def lab(binary, old):
    with start_lab(binary, old) as lab:
        yield lab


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
