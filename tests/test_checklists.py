"""Checklists, attestations and the report's filters, from a real master. vCenter is simulated.

STIG Manager's readers and XCCDF's schema judge the files. `.ci/run` installs both. The tests run in order.
"""

import collections
import csv
import io
import json
import os
import pty
import shutil
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from saltext.halosphere.demo.lab import wait_until
from support import baseline
from support.baseline import CLUSTER, VCENTER, VM, esx, sls
from support.jobs import printed, status
from support.vsphere import Simulator, wait

ROOT = Path(__file__).parents[1]
READERS = ROOT / ".build/judges/node_modules/@nuwcdivnpt/stig-manager-client-modules"
SCHEMA = Path("/usr/share/openscap/schemas/xccdf/1.2/xccdf_1.2.xsd")
TABLE = [line.split("\t") for line in (ROOT / "src/states/review/stig.tsv").read_text().splitlines()]
TABLE = [row for row in TABLE if not row[0].startswith("#")]
CONTROL_OF = {rule_id: control for control, _, rule_id, *_ in TABLE}

HOSTILE = "]]></VULN><b>&amp; \"é' ../=1"
LOCK, BANNER, SHELL, ISCSI = "ESXI-80-000005", "ESXI-80-000006", "ESXI-80-000236", "ESXI-80-000145"
FAILURES, WELCOME, MOTD = "Security.AccountLockFailures", "Annotations.WelcomeMessage", "Config.Etc.motd"
OPTION = "vmware_esxi.advanced_config_present"
IN_MAINTENANCE = {"path": "runtime.inMaintenanceMode", "accept": {"one_of": [True]}, "reason": "it is in use"}
NAMED = {"name": "name", "accept": {"not": ""}}
HOST_STATES = {
    "lock": (OPTION, {"name": FAILURES, "value": 3, "control": LOCK, "review": "ask who is exempt"}),
    "banner": (OPTION, {"name": WELCOME, "value": "", "control": BANNER, "title": "Our banner"}),
    "motd": (OPTION, {"name": MOTD, "value": "resting", "control": ISCSI, "applies_if": IN_MAINTENANCE}),
    "shell": ("vsphere.attested", {"control": SHELL}),
}
VCENTER_STATES = {
    "switches": ("vsphere.property_matches", NAMED | {"control": "VCSA-80-000267", "switch_name": "*"}),
    "stores": (
        "vsphere.property_matches",
        {"name": "name", "accept": {"one_of": ["x"]}, "control": "VCSA-80-000282", "datastore_name": "*"},
    ),
    "federated": ("vsphere.not_applicable", {"control": "VCSA-80-000283", "reason": "it is federated"}),
    "vsan": (
        "vsphere.attested",
        {
            "control": "VCSA-80-000196",
            "cluster_name": "*",
            "applies_if": {"path": "name", "accept": {"one_of": ["cluster02"]}, "reason": "no vSAN"},
        },
    ),
}
SIGNED = {"result": "pass", "who": "sec", "when": "2020-01-31", "evidence": "photo", "expires": "2099-01-31"}
WAIVER = {"control": BANNER, "reason": "agreed", "expires": "2099-01-31", "owner": "ops", "ticket": "CHG-7"}


def pillar(attestations, **more):
    return json.dumps({"halosphere": {"attestations": attestations} | more})


FILES = {
    "states/top.sls": "base: {'esx*': [host], 'vcenter.*': [vc], 'cluster.*': [cluster], 'vm.*': [vm]}",
    "states/host.sls": sls(HOST_STATES),
    "states/vc.sls": sls(VCENTER_STATES),
    "states/cluster.sls": sls({"first": ("vsphere.property_matches", NAMED | {"control": "VCSA-80-000034"})}),
    "states/vm.sls": sls(
        {"none": ("vsphere.not_applicable", {"control": "VMCH-80-000189", "reason": "why"})}
    ),
    "pillar/top.sls": f"base: {{{esx(1)}: [one], {esx(2)}: [two], {VCENTER}: [vc]}}",
    "pillar/one.sls": pillar({SHELL: SIGNED}),
    "pillar/two.sls": pillar({}, waivers=[WAIVER]),
    "pillar/vc.sls": pillar({"VCSA-80-000196": SIGNED}),
}
# What is not listed is not reviewed.
EXPECTED = {
    esx(1): {LOCK: "pass", BANNER: "pass", ISCSI: "notapplicable", SHELL: "pass"},
    esx(2): {LOCK: "fail", BANNER: "fail", ISCSI: "notapplicable"},
    esx(3): {},
    VCENTER: {
        "VCSA-80-000034": "pass",
        "VCSA-80-000196": "pass",
        "VCSA-80-000267": "pass",
        "VCSA-80-000282": "fail",
        "VCSA-80-000283": "notapplicable",
    },
    VM: {"VMCH-80-000189": "notapplicable"},
}
BENCHMARKS = {
    "esx": ("VMW_vSphere_8-0_ESXi_STIG", "V2R3", 76),
    "vce": ("VMW_vSphere_8-0_vCenter_STIG", "V2R3", 67),
    "vm.": ("VMW_vSphere_8.0_Virtual_Machine_STIG", "V2R1", 25),
}


def now(**later):
    return (datetime.now(timezone.utc) + timedelta(**later)).isoformat()


@pytest.fixture(scope="module")
def lab(binary):
    with Simulator(binary, "--hosts", 3, "--vms", 1) as vc:
        vc.set_option(esx(1), FAILURES, 3)
        vc.set_option(esx(2), WELCOME, HOSTILE)
        with baseline.start(vc, FILES) as lab:
            wait(vc.host(esx(3)).Disconnect())
            lab.wait_status(esx(3), "lock", "unknown")
            lab.wait_status(VCENTER, "stores", "drifted")
            lab.wait_status(esx(1), "motd", "not_applicable")
            lab.wait_status(esx(2), "banner", "waived")
            lab.wait_status(CLUSTER, "first", "compliant")
            yield lab


def report(lab, *args, code=None):
    done = lab.master.halosphere("report", *args)
    assert done.returncode in ((0, 1) if code is None else (code,)), done.stderr
    return done.stderr if code == 2 else done.stdout


def states(lab, target, *args):
    (found,) = json.loads(report(lab, "--json", "--id", target, *args))["objects"]
    return {state["state_id"]: state for state in found["states"]}


def written(lab, format, folder):
    paths = report(lab, "--format", format, "--out", folder, code=1).splitlines()
    assert sorted(map(Path, paths)) == sorted(folder.iterdir())
    return paths


def test_the_table_of_controls_agrees_with_its_source(shared):
    with (shared / "data/stig-all.csv").open() as source:
        keys = ("id", "group_id", "rule_id", "srg", "severity", "ccis", "title")
        assert [[row[key] for key in keys] for row in csv.DictReader(source)] == TABLE


@pytest.mark.skipif(not READERS.is_dir(), reason="needs STIG Manager's readers, which .ci/run installs")
@pytest.mark.parametrize("format", ["ckl", "cklb", "xccdf"])
def test_stig_manager_reads_every_control_of_every_checklist(lab, tmp_path, format):
    command = ["node", ROOT / "tests/drivers/stig_manager.cjs", READERS, *written(lab, format, tmp_path)]
    assets = printed(subprocess.run(command, capture_output=True, text=True))
    assert sorted(asset["target"]["name"] for asset in assets) == sorted(EXPECTED)
    reviews = {}
    for asset in assets:
        name, (checklist,) = asset["target"]["name"], asset["checklists"]
        benchmark, revision, size = BENCHMARKS[name[:3]]
        assert checklist["benchmarkId"] == benchmark
        assert checklist["revisionStr"] == (None if format == "xccdf" else revision)
        reviews[name] = {CONTROL_OF[review["ruleId"]]: review for review in checklist["reviews"]}
        results = {control: review["result"] for control, review in reviews[name].items()}
        assert {control: it for control, it in results.items() if it != "notchecked"} == EXPECTED[name]
        counts = collections.Counter(EXPECTED[name].values(), notchecked=size - len(EXPECTED[name]))
        assert {result: count for result, count in checklist["stats"].items() if count} == counts
    waived = reviews[esx(2)][BANNER]
    assert waived["comment"] == "waiver until 2099-01-31: agreed; owner: ops; ticket: CHG-7"
    # The reader decodes entities twice, so it is given none to compare.
    assert "]]></VULN><b>&" in waived["detail"] and "é' ../=1" in waived["detail"]
    lock = reviews[esx(1)][LOCK]
    assert "found 3;" in lock["detail"] and lock["comment"] == "needs a person: ask who is exempt"
    assert reviews[esx(1)][SHELL]["comment"].startswith("attested as passing by sec on 2020-01-31")
    assert "it is in use" in reviews[esx(1)][ISCSI]["detail"]
    assert "disconnected" in reviews[esx(3)][LOCK]["detail"]
    assert "datastore1" in reviews[VCENTER]["VCSA-80-000282"]["detail"]


@pytest.mark.skipif(
    not (SCHEMA.exists() and shutil.which("xmllint")), reason="needs openscap-common, xmllint"
)
def test_xccdf_results_are_valid_by_the_schema(lab, tmp_path):
    command = ["xmllint", "--nonet", "--noout", "--schema", SCHEMA, *written(lab, "xccdf", tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count(" validates")) == (0, len(EXPECTED)), done.stderr


def test_one_checklist_goes_to_standard_output_with_its_parts(lab):
    def rules(*args, code):
        (stig,) = json.loads(report(lab, "--format", "cklb", *args, code=code))["stigs"]
        return {rule["rule_version"]: rule["status"] for rule in stig["rules"]}

    passed = rules("--id", VCENTER, "--status", "compliant", code=0)
    assert passed == dict.fromkeys(["VCSA-80-000034", "VCSA-80-000196", "VCSA-80-000267"], "not_a_finding")
    assert rules("--id", esx(2), "--control", "V-258728", code=1) == {LOCK: "open"}
    assert len(rules("--id", esx(1), code=0)) == 76


def test_a_mistake_in_a_flag_is_an_error_with_the_nearest_name(lab):
    for args, said in {
        "--control ESXI-80-00236": f"did you mean '{SHELL}'?",
        "--id esx0001.lab.tset": f"did you mean '{esx(1)}'?",
        "--status drift": "did you mean 'drifted'?",
        "--severity medum": "did you mean 'medium'?",
        "--since 2999-01-01": "later than",
        "--format ckl": "--out DIR",
        f"--format ckl --id {CLUSTER}": "only hosts, VMs and vCenters",
        "--format ckl --since 1h": "one moment",
        "--out x": "--format ckl",
    }.items():
        assert said in report(lab, *args.split(), code=2)


def test_a_report_gives_found_values_titles_and_the_register(lab):
    one = states(lab, esx(1))
    assert (one["lock"]["actual"], one["lock"]["severity"], one["banner"]["title"]) == (
        3,
        "medium",
        "Our banner",
    )
    assert one["lock"]["title"] == "Lock an account after three failures"
    assert SIGNED.items() <= one["shell"]["attestation"].items()
    assert states(lab, VCENTER)["switches"]["actual"] == {"switch.vc1.dvs1": "dvs1"}
    (waiver,) = json.loads(report(lab, "--json"))["waivers"]
    assert (waiver["owner"], waiver["controls"], waiver["objects"]) == ("ops", [BANNER], [esx(2)])
    (row,) = csv.DictReader(io.StringIO(report(lab, "--format", "csv", "--status", "waived", code=0)))
    assert (row["id"], row["waiver_owner"], row["waiver_ticket"]) == (esx(2), "ops", "CHG-7")
    report(lab, "--id", esx(2), "--control", ISCSI, code=0)
    assert status(lab.master)["compliance"]["not_applicable"] == 1


def test_the_runner_takes_the_same_filters_and_formats(lab, tmp_path):
    def run(*args):
        return lab.master.run("halosphere.report", *args, "--out=json")

    assert [it["id"] for it in printed(run("status=[drifted,waived]", "id=esx*"))["objects"]] == [esx(2)]
    assert printed(run("format=ckl", "id=vm.*", f"out={tmp_path}")) == [str(tmp_path / f"{VM}.ckl")]
    done = run("control=ESXI-80-00236")
    assert done.returncode != 0 and SHELL in done.stdout + done.stderr


def test_a_terminal_gets_a_summary_that_fits_and_a_pipe_the_table(lab, binary):
    ours, theirs = pty.openpty()
    env = {key: text for key, text in os.environ.items() if key != "COLUMNS"}
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run(["stty", "rows", "24", "cols", "60"], stdin=terminal, check=True)
        subprocess.run([binary, "-c", lab.master.config_dir, "report"], stdout=terminal, env=env)
        shown = b""
        while b"--id." not in shown:
            shown += screen.read(4096)
    lines = shown.decode().splitlines()
    assert max(map(len, lines)) == 60
    assert [LOCK, "medium", "1", "1", "Lock"] in [line.split()[:5] for line in lines]
    assert report(lab).startswith("OBJECT")


def test_a_state_that_does_not_apply_passes_and_writes_nothing_until_it_does(lab):
    with lab.writing():
        results = baseline.by_id(lab.call(esx(1), "state.apply"))
    assert results["motd"]["comment"] == "Not applicable: it is in use"
    assert results["shell"]["comment"].startswith("attested as passing by sec")
    past = ("--as-of", start := now())
    wait(lab.vc.host(esx(1)).EnterMaintenanceMode(0))
    assert lab.drift(esx(1), "motd", "initial")["severity"] == "medium"
    with lab.writing(UpdateOptions=1):
        lab.call(esx(1), "state.apply")
    lab.wait_status(esx(1), "motd", "compliant")
    wait(lab.vc.host(esx(1)).ExitMaintenanceMode(0))
    lab.wait_status(esx(1), "motd", "not_applicable")
    assert states(lab, esx(1), *past)["motd"]["reason"] == "it is in use"
    assert states(lab, esx(1), *past)["lock"]["actual"] == 3

    def changes():
        answer = json.loads(report(lab, "--json", "--since", start, code=0))
        return len(answer["changes"]) == 3 and answer

    answer = wait_until(changes)
    steps = [(it["id"], it["state_id"], it["to"]) for it in answer["changes"]]
    assert steps == [(esx(1), "motd", to) for to in ("drifted", "compliant", "not_applicable")]
    assert [[state["was"] for state in it["states"]] for it in answer["objects"]] == [["not_applicable"]]
    assert "not applicable  drifted" in report(lab, "--since", start)


def test_a_condition_also_holds_back_a_restart_and_a_scope_may_be_empty(lab):
    service = {"name": "ntpd", "applies_if": IN_MAINTENANCE, "watch": [{"test": "changed"}]}
    text = sls(
        {"changed": ("test.succeed_with_changes", {}), "ntp": ("vmware_esxi.service_running", service)}
    )
    with lab.writing():
        assert lab.apply(esx(1), text)["ntp"]["comment"] == "Not applicable: it is in use"
    misspelt = IN_MAINTENANCE | {"path": "runtime.inMaintenanceMod"}
    result = lab.single(esx(1), OPTION, MOTD, value="x", applies_if=misspelt)
    assert result["result"] is False and "inMaintenanceMode" in result["comment"]
    # The VM is on the first host.
    arguments = {"vm_name": "*", "accept": {"not": ""}}
    assert lab.single(esx(2), "vsphere.property_matches", "name", **arguments)["result"] is False
    result = lab.single(
        esx(2), "vsphere.property_matches", "name", applies_if={"reason": "no VM"}, **arguments
    )
    assert (result["result"], result["comment"]) == (True, "Not applicable: no VM")


def test_a_plan_shows_an_attestation_that_changes_and_leaves_others_slips_to_them(lab, tmp_path):
    shutil.copytree(lab.master.pillar, tmp_path, dirs_exist_ok=True)
    slips = {"VCSA-80-00074": SIGNED, "VCSA-80-000196": {"result": "maybe"}}
    (tmp_path / "one.sls").write_text(pillar({SHELL: SIGNED | {"result": "fail"}} | slips))
    done = lab.master.halosphere("plan", "--pillar", str(tmp_path), "--json")
    plan = printed(done)
    assert (done.returncode, plan["errors"]) == (1, [])
    assert [(it["id"], it["what"], it["change"], "failing" in it["text"]) for it in plan["policy"]] == [
        (esx(1), "attestation", "removed", False),
        (esx(1), "attestation", "added", True),
    ]


def test_an_attestation_can_fail_be_mistyped_and_expire(lab):
    def attest(attestations, expected):
        lab.master.write_pillar("one.sls", pillar(attestations))
        lab.wait_status(esx(1), "shell", expected)
        return lab.call(esx(1), "drift.status")

    attest({SHELL: SIGNED | {"result": "fail"}}, "drifted")
    assert lab.drift(esx(1), "shell", "desired")["attestation"]["who"] == "sec"
    assert baseline.by_id(lab.job(esx(1), "state.apply")["ret"])["shell"]["result"] is False
    assert "did you mean 'who'?" in str(attest({SHELL: SIGNED | {"woh": "x"}}, "unknown"))
    assert f"did you mean '{SHELL}'?" in attest({"ESXI-80-00236": SIGNED}, "not_checked")["problems"][0]
    report(lab, "--id", esx(1), code=1)

    def is_seen_standing(seconds):
        who = f"for {seconds} s"
        lab.master.write_pillar(
            "one.sls", pillar({SHELL: SIGNED | {"who": who, "expires": now(seconds=seconds)}})
        )
        return "attestation" in wait_until(lambda: who in str(row := states(lab, esx(1))["shell"]) and row)

    # A busy master may first read it after it has ended.
    assert any(map(is_seen_standing, (6, 20, 50)))
    lab.wait_status(esx(1), "shell", "not_checked")
    assert "expired" in states(lab, esx(1))["shell"]["reason"]
