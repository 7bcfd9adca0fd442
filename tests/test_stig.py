"""What `halosphere init stig` writes, on a real master and simulated vCenters."""

import csv
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

from support.baseline import VCENTER, VM, esx, start
from support.jobs import printed
from support.shipped import controls_by_status, failures, run, settle, shipped, states_of
from support.stig import SITE, Estate
from support.vsphere import Simulator, wait

PAGE = (Path(__file__).parents[1] / "docs/baseline.md").read_text()
CONTROL = r"[A-Z]{4}-80-\d{6}"
FRESH = [esx(1), VM, VCENTER]
# It gets the pillar as it is shipped.
UNFILLED = esx(2)
BROKEN = ["esx0001.cases.test", "vm.cases.vm0001", "vcenter.cases"]
ADMINS = ["VSPHERE.LOCAL\\Administrator", "VSPHERE.LOCAL\\operator"]


def ids(kind, *numbers):
    return {f"{kind}-80-{number:06}" for number in numbers}


def section(title):
    return PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


def listed(title):
    """The controls in the first column of that section's table."""
    return set(re.findall(CONTROL, "".join(re.findall(r"^\|[^|]*", section(title), re.MULTILINE))))


AUDITED = listed("What is only audited")
NEED_VSAN = ids("VCSA", 196, 281, 286, 304)


@pytest.fixture(scope="module")
def files(binary):
    return shipped(binary, "stig")


@pytest.fixture(scope="module")
def cases(binary):
    size = ("--hosts", 1, "--vms", 1, "--clusters", 1)
    with Simulator(binary, *size, "--domain", "cases.test", "--cert-issuer", "U.S. Government") as vc:
        yield vc


@pytest.fixture(scope="module")
def lab(binary, files, cases):
    """The commented example of an attestation is put to use, with other dates."""
    example = files["pillar/attestations.sls"].split("#\n")[1]
    attested = yaml.safe_load(re.sub("(?m)^# ", "", example))
    attested["halosphere"]["attestations"]["VCSA-80-000024"] |= {
        "when": "2020-01-01",
        "expires": "2999-01-01",
    }
    site = {"baseline": SITE | {"crypto_admins": ADMINS}} | attested
    own = {
        "pillar/top.sls": files["pillar/top.sls"]
        + f"  'not {UNFILLED} and not vm.*':\n    - match: compound\n    - site\n",
        "pillar/site.sls": "#!yaml\n" + yaml.safe_dump(site),
    }
    with Simulator(binary, "--hosts", 2, "--vms", 1, "--clusters", 1) as vc:
        # Switches, datastores and datacenters are judged without being targets.
        engine = {
            "vcenters": {"vc1": vc.config(), "cases": cases.config()},
            "kinds": ["vcenter", "cluster", "esxi", "vm"],
        }
        with start(vc, files | own, engine) as lab:
            yield lab


@pytest.fixture(scope="module")
def chunks(lab):
    answers = lab.master.cmd(FRESH, "state.show_lowstate", tgt_type="list")
    return [chunk for target in FRESH for chunk in answers[target]["ret"]]


def test_every_control_has_a_state_with_its_severity(chunks, shared):
    with (shared / "data/stig-all.csv").open() as table:
        rows = list(csv.DictReader(table))
    by_a_person = {row["id"] for row in rows if row["source"] in ("manual", "sso", "vsan")}
    assert {(it["control"], it["severity"]) for it in chunks} == {
        (row["id"], row["severity"]) for row in rows
    }
    assert {it["control"] for it in chunks if it["fun"] == "attested"} == by_a_person
    assert {it["control"] for it in chunks if it["fun"] != "attested"}.isdisjoint(by_a_person)
    assert {row["id"] for row in rows if "needs a person" in row["note"]} <= {
        it["control"] for it in chunks if "review" in it
    }


def test_the_docs_have_every_site_value_and_count(files, chunks):
    values = yaml.safe_load(files["pillar/baseline.sls"])["baseline"]
    assert set(
        re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", section("Site values"), re.MULTILINE)))
    ) == set(values)
    assert {key for key, value in values.items() if "CHANGE_ME" in str(value)} == SITE.keys() - {"log_dir"}
    attested = {it["control"] for it in chunks if it["fun"] == "attested"}
    judged = {it["control"] for it in chunks} - attested
    assert (len(judged), len(attested)) == (131, 37)
    assert all(it["review"] for it in chunks if it["control"] in attested)
    assert listed("What needs a person") == {it["control"] for it in chunks if "review" in it} - attested
    for kind in ("ESXI", "VMCH", "VCSA"):
        counts = [sum(it.startswith(kind) for it in group) for group in (judged - AUDITED, AUDITED, attested)]
        assert "| {} | {} | {} |".format(*counts) in PAGE
    assert not re.search(r"\{[{%#]", files["states/baseline/vm.sls"])


def test_one_run_on_a_new_estate_leaves_only_audits(lab, chunks):
    first = run(lab, FRESH)
    left = ids("ESXI", 85, 229, 238, 239, 247, 249) | ids("VCSA", 9, 77, 195, 292)
    assert left <= AUDITED
    attested = {it["control"] for it in chunks if it["fun"] == "attested"}
    states = settle(
        lab,
        FRESH,
        drifted=left,
        not_applicable=ids("ESXI", 145, 160, 199, 240) | ids("VCSA", 282, 295, 296) | NEED_VSAN,
        not_checked=attested - NEED_VSAN - ids("VCSA", 24),
    )
    assert failures(first).keys() == {it["state_id"] for it in states if it["status"] == "drifted"}
    assert all(it["reason"] for it in states if it["status"] in ("not_applicable", "not_checked"))
    assert lab.vc.get_option(esx(1), "Config.Etc.issue") == SITE["banner"]
    assert lab.vc.get_option(esx(1), "Config.HostAgent.plugins.hostsvc.esxAdminsGroup") == "yes"
    with lab.writing():
        assert not any(state["changes"] for state in run(lab, FRESH).values())

    report = printed(
        lab.master.halosphere("report", "--json", "--id", VCENTER, "--control", "VCSA-80-000024")
    )
    (row,) = report["objects"][0]["states"]
    assert (row["status"], row["attestation"]["who"]) == ("compliant", "security office")
    checklist = printed(lab.master.halosphere("report", "--format", "cklb", "--id", VCENTER))
    counts = Counter(rule["status"] for rule in checklist["stigs"][0]["rules"])
    assert counts == {"not_a_finding": 26, "open": 4, "not_applicable": 7, "not_reviewed": 30}


def test_each_control_fails_for_its_own_case_and_one_run_mends_all_but_the_audits(lab, cases, chunks):
    estate = Estate(cases, BROKEN[0])
    estate.meet_the_audits()
    assert failures(run(lab, BROKEN)) == {}
    settle(lab, BROKEN, not_applicable=NEED_VSAN)

    table, control_of = estate.cases(), {it["__id__"]: it["control"] for it in chunks}
    # The other vCenter's certificate is the case for this one.
    certificate = ids("VCSA", 195)
    assert table.keys() | certificate == {it["control"] for it in chunks if it["fun"] != "attested"}
    broken = set()
    # Neighbours break in different rounds, so a state that had its neighbour's control would show.
    for turn in range(4):
        for control in list(table)[turn::4]:
            for function, *arguments in table[control]:
                function(*arguments)
            broken.add(control)
        results = run(lab, BROKEN, test=True)
        assert {control_of[id_] for (_, id_), state in results.items() if not state["result"]} == broken, (
            failures(results)
        )
        states = settle(lab, BROKEN, drifted=broken)
    passing = {it["control"] for it in states if it["status"] == "compliant"}
    assert passing == certificate | ids("VCSA", 24)

    run(lab, BROKEN)
    settle(lab, BROKEN, drifted=AUDITED - certificate)

    wait(cases.switch().Destroy())
    of_switches = {it["control"] for it in chunks if "switch_name" in it}
    settle(lab, BROKEN, drifted=AUDITED - certificate - of_switches, not_applicable=NEED_VSAN | of_switches)


def test_a_placeholder_is_never_written_and_never_passes(lab):
    before = [lab.vc.get_option(UNFILLED, key) for key in ("Config.Etc.issue", "Syslog.global.logHost")]
    lab.vc.write_requests()
    assert "baseline.banner" in failures(run(lab, [UNFILLED]))["SSH shows the site banner"]
    assert not any("CHANGE_ME" in request["body"] for request in lab.vc.write_requests())
    assert [
        lab.vc.get_option(UNFILLED, key) for key in ("Config.Etc.issue", "Syslog.global.logHost")
    ] == before
    assert lab.vc.get_option(UNFILLED, "Security.AccountLockFailures") == 3
    assert controls_by_status(states_of(lab, [UNFILLED]))["unknown"] == ids(
        "ESXI", 6, 114, 124, 160, 191, 221, 241
    )


@pytest.mark.parametrize("value", [None, " ", "tcp://change_me", {"a": "b"}, [["a"]]], ids=str)
def test_a_value_that_is_missing_or_malformed_is_refused_by_name(lab, files, value):
    keys = yaml.safe_load(files["pillar/baseline.sls"])["baseline"].keys()
    results = run(lab, [esx(1), VCENTER], test=True, pillar={"baseline": dict.fromkeys(keys, value)})
    named = set(re.findall(r"'baseline\.(\w+)' has no value", " ".join(failures(results).values())))
    # Without these two, the control is judged as if the site made no exception.
    assert named - {"log_dir"} == keys - {"log_dir", "third_party_backup"}


@pytest.mark.every_salt
def test_site_values_mean_the_same_however_they_are_typed(lab):
    def compiled(**values):
        return lab.call(esx(1), "state.show_lowstate", pillar={"baseline": values})

    usual = compiled()
    assert (
        compiled(
            ntp_servers="ntp1.lab.test, ntp2.lab.test", builds=24280767, vmotion_vlans="20", snmp_v3="No"
        )
        == usual
    )
    for text in ("{{ 7 * 7 }}", "a\r\nb\x85c\u2028d\x7f", "- a: [b]\n- c", "010", "null", " x " * 100):
        assert [it["value"] for it in compiled(banner=text) if it["name"] == "Config.Etc.issue"] == [text]
    assert len(lab.call(esx(1), "state.show_lowstate", pillar={"baseline": "x"})) == len(usual) - 1


def test_a_site_can_declare_its_exceptions(lab):
    def results(**values):
        ran = run(lab, [UNFILLED, VCENTER], test=True, pillar={"baseline": values})
        return {state_id: state for (_, state_id), state in ran.items()}

    lab.vc.esxcli(UNFILLED, "system snmp set", enable=True, communities="public")
    lab.single(UNFILLED, "vmware_esxi.ntp_config", ntp_servers=["b.lab.test"])
    found = results(
        snmp_v3=True, third_party_backup=True, active_directory=True, ntp_servers=["a.lab.test", "b.lab.test"]
    )
    assert found["SNMP has no community or target of version 1 or 2c"]["changes"].keys() == {"communities"}
    assert "not reviewed" in found["SNMP version 3 authenticates"]["comment"]
    assert "not reviewed" in found["another product backs vCenter up every day"]["comment"]
    assert (
        found["the host is in a directory only if the site uses one, and is trusted there"]["result"] is False
    )
    assert found["time comes from site servers alone"]["result"] is True
    assert found.keys().isdisjoint({"SNMP is off", "vCenter's backup is scheduled"})
