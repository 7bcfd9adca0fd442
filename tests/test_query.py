"""`query`, `DRIFT@` and `SETTING@`, on a real master. vCenter is simulated.

The tests run in order: the last ones take a host, and then vCenter, away.
"""

import csv
import io
import json

import pytest

from saltext.halosphere.demo.lab import wait_until
from support import baseline
from support.baseline import VM, esx, set_extra_config, sls
from support.jobs import printed
from support.vsphere import Simulator, wait

SSH, MOTD = "services.TSM-SSH.running", "options.Config.Etc.motd"
LOG_HOST = "tcp://log.lab.test:514"
FORMULA = "=cmd()\n\x9b2J"
SECRET = "planted-s3cret"
HOSTS = [esx(1), esx(2), esx(3)]
FILES = {
    "states/top.sls": "base: {'esx*': [host]}",
    "states/host.sls": sls({"no ssh": ("vmware_esxi.service_dead", {"name": "TSM-SSH", "control": "AC-17"})}),
}


@pytest.fixture(scope="module")
def lab(binary):
    with Simulator(binary, "--hosts", 3, "--vms", 2) as vc:
        vc.host(esx(2)).configManager.serviceSystem.StartService("TSM-SSH")
        vc.set_option(esx(2), "Config.Etc.motd", FORMULA)
        vc.set_option(esx(3), "Syslog.global.logHost", LOG_HOST)
        set_extra_config(vc.vm(), "guestinfo.db_password", SECRET)
        # No VM is a target, and no sweep adds calls of its own.
        with baseline.start(vc, FILES, {"max_targets": 1}) as lab:
            lab.wait_status(esx(2), "no ssh", "drifted")
            yield lab


def query(lab, *args):
    return printed(lab.master.halosphere("query", "--json", *args))


def find(lab, target):
    return printed(lab.master.halosphere("find", "--json", target))


def calls(lab):
    return {name: count for name, count in lab.vc.stats()["calls"].items() if name != "WaitForUpdatesEx"}


def test_what_is_watched_is_answered_with_no_call_to_vcenter(lab):
    build = lab.vc.host().summary.config.product.build
    lab.vc.reset_stats()
    expected = [{"id": id_, SSH: id_ == esx(2), "grains.osbuild": build} for id_ in HOSTS]
    assert query(lab, "--strict", SSH, "grains.osbuild") == expected
    assert query(lab, SSH.upper(), "Grains.OSBUILD") == expected
    assert printed(lab.master.run("halosphere.query", SSH, "grains.osbuild", "--out=json")) == expected
    lines = lab.master.halosphere("query", "-C", f"SLS@host and not {esx(1)}", "services.TSM-SS?.*").stdout
    assert [line.split() for line in lines.splitlines()] == [
        ["id", "services.TSM-SSH.policy", SSH],
        [esx(2), "off", "true"],
        [esx(3), "off", "false"],
    ]
    assert calls(lab) == {}


def test_what_is_not_watched_is_read_only_for_the_objects_asked_about(lab):
    lab.vc.reset_stats()
    assert find(lab, f"{esx(1)} and SETTING@packages.esx-base.version:8.*")["ids"] == [esx(1)]
    assert calls(lab)["fetchSoftwarePackages"] == 1
    # Nothing polls them, so the first reading must not have been kept.
    assert [row["packages.esx-base.present"] for row in query(lab, "packages.esx-base")] == [True] * 3
    assert calls(lab)["fetchSoftwarePackages"] == 4


def test_a_spreadsheet_and_a_terminal_get_text(lab):
    done = lab.master.halosphere("query", "--format", "csv", MOTD, "grains.vsphere:cluster")
    rows = {row["id"]: row for row in csv.DictReader(io.StringIO(done.stdout))}
    assert rows[esx(2)] == {"id": esx(2), MOTD: r"'=cmd()\n\u{9b}2J", "grains.vsphere:cluster": "cluster02"}
    assert "\x9b" not in lab.master.halosphere("query", MOTD).stdout
    assert query(lab, "-C", esx(2), MOTD)[0][MOTD] == FORMULA


def test_a_vm_needs_no_key_and_a_secret_is_neither_shown_nor_compared(lab):
    key = "extra_config.guestinfo.db_password"
    assert query(lab, key) == [{"id": VM, key: "********"}, {"id": "vm.vc1.vm0002", key: None}]
    for guess in (SECRET, "wrong*"):
        done = lab.master.halosphere("query", "--json", "-C", f"SETTING@{key}:{guess}", "power")
        assert (done.returncode, json.loads(done.stdout)) == (1, []) and "is a secret" in done.stderr
    answer = find(lab, "SETTING@power.state:on")
    assert answer["ids"] == [] and "2 more match but are no targets" in answer["notes"][0]


def test_which_vms_have_a_snapshot(lab):
    target = ("-C", "SETTING@snapshots.*:*", "grains.vsphere.name")
    assert query(lab, *target) == []
    wait(lab.vc.vm().CreateSnapshot("before: 1.2", "", False, False))
    assert wait_until(lambda: query(lab, *target)) == [{"id": VM, "grains.vsphere.name": "vm0001"}]


def test_drift_and_settings_are_targets(lab):
    for word in (
        "DRIFT@ac-17",
        "DRIFT@no?ssh",
        "DRIFT@*",
        f"SETTING@{SSH}:on",
        "SETTING@services.*SSH.running:t*",
    ):
        assert find(lab, word) == {"ids": [esx(2)], "unvouched": {}, "notes": [], "unplaced": []}
    assert find(lab, f"SETTING@options.Syslog.global.logHost:{LOG_HOST}")["ids"] == [esx(3)]
    assert find(lab, "G@os:ESXi and SLS@host and not DRIFT@AC-17")["ids"] == [esx(1), esx(3)]
    done = lab.master.halosphere(
        "salt", "--strict", "-C", "DRIFT@AC-17", "test.ping", "--static", "--out=json"
    )
    assert printed(done) == {esx(2): True}


@pytest.mark.parametrize(
    ("args", "error"),
    [
        (["query", "services.TSM-SHH.running"], f"did you mean '{SSH}'"),
        (["query", "servces.TSM-SSH.running"], f"did you mean '{SSH}'"),
        (["query", "Config.Etc.motd"], f"did you mean '{MOTD}'"),
        (["query", SSH, "grains.osbiuld"], "did you mean 'grains.osbuild'"),
        (["query", "-C", "esx* and", SSH], "^"),
        (["find", "not DRIFT@AC-71"], "did you mean 'AC-17'"),
        (["find", "not SETTING@services.TSM-SSH.runing:true"], f"did you mean '{SSH}'"),
        (["find", f"not SETTING@{SSH}:ture"], "neither true nor false"),
        (["find", f"SETING@{SSH}:true"], "did you mean 'SETTING'"),
    ],
)
def test_a_mistake_is_an_error_with_the_nearest_name(lab, args, error):
    done = lab.master.halosphere(*args)
    assert (done.returncode, done.stdout) == (2, "") and error in done.stderr


def test_a_disconnected_host_is_unknown_and_matches_neither_way(lab):
    wait(lab.vc.host(esx(3)).Disconnect())
    lab.wait_status(esx(3), "no ssh", "unknown")
    state = "grains.vsphere.connection_state"
    done = lab.master.halosphere("query", "--json", "--strict", SSH, "grains.osbuild", state)
    known, _, lost = json.loads(done.stdout)
    assert done.returncode == 1 and f"cannot vouch for {esx(3)}" in done.stderr and "unvouched" not in known
    assert list(lost.pop("unvouched")) == [SSH, "grains.osbuild"]
    assert lost == {"id": esx(3), SSH: "unknown", "grains.osbuild": "unknown", state: "disconnected"}
    for word in ("DRIFT@AC-17", f"SETTING@{SSH}:true"):
        answer = find(lab, f"esx* and not {word}")
        assert (answer["ids"], list(answer["unvouched"])) == ([esx(1)], [esx(3)])
    assert "may be incomplete" in lab.master.run("halosphere.query", SSH, "strict=True").stdout


def test_nothing_is_known_while_vcenter_is_down(lab):
    lab.vc.stop()
    wait_until(lambda: {row[SSH] for row in query(lab, SSH)} == {"unknown"})
    assert "objects may be missing: vCenter vc1" in lab.master.halosphere("query", SSH).stderr
