"""Guarded mending, waivers, the journal and the reactor rules, on a real master. vCenter is simulated."""

import datetime
import http.server
import json
import os
import signal
import threading
from pathlib import Path

import pytest
import yaml

from saltext.halosphere.control import ask
from saltext.halosphere.demo.lab import wait_until
from support import baseline
from support.baseline import esx, set_extra_config, sls
from support.jobs import status, wait_logged
from support.vsphere import Simulator, wait

RULES = Path(__file__).parents[1] / "reactors"
OPTION, OTHER, FREE = (
    "Security.AccountLockFailures",
    "Security.AccountUnlockTime",
    "Annotations.WelcomeMessage",
)
PRESENT = "vmware_esxi.advanced_config_present"
BREAKER = 12
# Hosts are dealt round 11 clusters, so that hosts 1, 12 and 23 share one and no other test meets its limit.
TOP = """
base:
  'esx*': [lockout]
  'vm.*': [vm]
  'esx0004.lab.test': [extra]
"""
FILES = {
    "states/top.sls": TOP,
    "states/lockout.sls": f"""
        lockout:
          {PRESENT}:
            - name: {OPTION}
            - value: {{{{ pillar.get('failures', 5) }}}}
            - control: AC-7
    """,
    "states/extra.sls": "{}",
    "states/vm.sls": sls(
        {
            "no copy": ("vmware_vm.extra_config_absent", {"name": "guestinfo.copy"}),
            "on": ("vmware_vm.power_state", {"state": "on"}),
        }
    ),
    "pillar/top.sls": "base: {'*': [own]}",
    "pillar/own.sls": "{% import_yaml 'by_id.yaml' as by_id %}{{ by_id.get(grains['id'], {}) | json }}",
    "pillar/by_id.yaml": "{esx0099.lab.test: {failures: 9}}",
}


@pytest.fixture(scope="module")
def posts():
    received = []

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/s3cret-path", received
        server.shutdown()


@pytest.fixture(scope="module")
def lab(binary, posts):
    rules = {
        "vsphere/*/*/drift": "remediate",
        "vsphere/*/*/flapping": "remediate",
        "vsphere/esxi/*/added": "new-host",
        "vsphere/cluster/*.cluster01/inconsistent": "inconsistent",
        "vsphere/engine/digest": "webhook",
    }
    config = {"reactor": [{tag: [str(RULES / f"{rule}.sls")]} for tag, rule in rules.items()]}
    engine = {"flap_limit": 4, "max_mends_per_cluster": 2, "mend_interval": 3, "max_targets": 1}
    engine |= {"breaker_limit": BREAKER}
    with (
        Simulator(binary, "--clusters", 11, "--hosts", 23, "--vms", 1) as vc,
        baseline.start(vc, FILES, engine, config) as lab,
    ):
        lab.master.write(lab.master.config_dir / "halosphere-webhook.url", f"\ufeff{posts[0]}\r\n")
        yield lab


@pytest.fixture(autouse=True)
def fresh_breaker(lab):
    command(lab, "resume")


def command(lab, name, **args):
    return ask(lab.master.config, name, **args)


def event(lab, target, what, **fields):
    return lab.events.wait(f"vsphere/*/{target}/{what}", lambda data: fields.items() <= data.items()).data


def set_pillar(lab, host, pillar):
    by_id = yaml.safe_load((lab.master.pillar / "by_id.yaml").read_text()) | {host: pillar}
    lab.master.write_pillar("by_id.yaml", json.dumps(by_id))
    lab.call(host, "saltutil.refresh_pillar")


def drift(lab, host, value=1):
    lab.vc.set_option(host, OPTION, value)
    return event(lab, host, "drift", cause="change")


def mended(lab, host):
    found = event(lab, host, "remediated")
    event(lab, host, "compliant")
    assert lab.vc.get_option(host, OPTION) == 5
    return found


def held(lab, host, reason):
    found = event(lab, host, "held", reason=reason)
    assert lab.vc.get_option(host, OPTION) != 5
    return found


def restart_engine(lab, meanwhile=lambda: None):
    pid = status(lab.master)["pid"]
    os.kill(pid, signal.SIGSTOP)
    meanwhile()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: lab.master.wait_ready()["pid"] != pid)


def journal(lab, host):
    return command(lab, "journal", id=host)["entries"]


def test_an_outside_change_is_mended_and_the_journal_says_who_made_each_write(lab):
    told = drift(lab, esx(2))
    done = mended(lab, esx(2))
    assert [state["changes"] for state in done["states"]] == [{OPTION: {"old": 1, "new": 5}}]
    theirs, ours = wait_until(lambda: len(entries := journal(lab, esx(2))) == 2 and entries)
    assert (theirs["path"], theirs["old"], theirs["new"], theirs.get("jid")) == (
        f"options.{OPTION}",
        5,
        1,
        None,
    )
    assert (ours["old"], ours["new"], ours["jid"]) == (1, 5, done["jid"])
    # On a busy machine vCenter may name the author too late for the event, but never another.
    assert told.get("changed_by") in (None, theirs["changed_by"])
    assert ours["mend"] and not ours.get("user") and "administrator" in ours["changed_by"].lower()


def test_a_burst_of_undeclared_changes_is_one_event_with_its_author(lab):
    manager = lab.vc.host(esx(3)).configManager.advancedOption
    options = {FREE: "<b>hi</b>", "Config.Etc.motd": "=1+1"}
    manager.UpdateOptions([baseline.vim.option.OptionValue(key=k, value=v) for k, v in options.items()])
    changed = event(lab, esx(3), "changed")
    assert {c["path"]: c["new"] for c in changed["changes"]} == {
        f"options.{k}": v for k, v in options.items()
    }
    assert changed["changed_by"] == "VSPHERE.LOCAL\\operator" and not changed["while_down"]


def test_a_secret_is_seen_to_change_and_is_never_kept(lab):
    for secret in ("first-hunter2", "second-hunter2"):
        set_extra_config(lab.vc.vm(), "db.password", secret)
        changed = event(lab, baseline.VM, "changed", path="extra_config.db.password")
    assert changed["old"] == changed["new"] == "********"
    assert len(journal(lab, baseline.VM)) == 2
    stored = b"".join(path.read_bytes() for path in (lab.master.root / "pki/halosphere").glob("*.db*"))
    assert b"db.password" in stored and b"hunter2" not in stored


def test_a_slip_in_an_sls_is_never_rolled_out_not_even_through_a_requisite(lab):
    host = esx(4)
    slip = {"name": OTHER, "value": 1, "require_in": [{"vmware_esxi": "lockout"}]}
    lab.master.write_state("extra.sls", sls({"slip": (PRESENT, slip)}))
    event(lab, host, "drift", cause="desired")
    assert lab.call(host, "drift.remediate")["status"] == "nothing"
    drift(lab, host)
    assert "cause that was not asked for" in held(lab, host, "failed")["detail"]
    assert lab.vc.get_option(host, OTHER) != 1
    assert lab.call(host, "drift.remediate", causes="change,desired")["status"] == "ran"
    assert (lab.vc.get_option(host, OTHER), lab.vc.get_option(host, OPTION)) == (1, 5)


def test_a_vm_that_is_no_target_is_mended_but_never_powered_on(lab):
    vm = lab.vc.vm()
    wait(vm.PowerOff())
    assert event(lab, baseline.VM, "drift")["target"] is False
    set_extra_config(vm, "guestinfo.copy", "x")
    assert [state["state_id"] for state in event(lab, baseline.VM, "remediated")["states"]] == ["no copy"]
    assert vm.runtime.powerState == "poweredOff"
    assert "guestinfo.copy" not in baseline.values(vm.config.extraConfig)


def test_a_pause_holds_across_a_restart_and_what_changed_meanwhile_is_marked(lab):
    host = esx(5)
    assert command(lab, "pause", reason="change freeze")["paused"]
    drift(lab, host)
    assert "change freeze" in held(lab, host, "paused")["detail"]
    event(lab, host, "changed", new=1)
    restart_engine(lab, lambda: lab.vc.set_option(host, FREE, "unseen"))
    found = event(lab, host, "changed", new="unseen")
    assert found["while_down"] and "changed_by" not in found
    assert command(lab, "status")["mending"]["paused"] and lab.vc.get_option(host, OPTION) == 1
    command(lab, "resume")
    mended(lab, host)


def test_a_host_in_maintenance_mode_is_mended_when_it_leaves(lab):
    host = lab.vc.host(esx(6))
    wait(host.EnterMaintenanceMode(0))
    drift(lab, esx(6))
    held(lab, esx(6), "maintenance_mode")
    wait(host.ExitMaintenanceMode(0))
    mended(lab, esx(6))


def test_a_closed_window_and_a_bad_waiver_each_hold_until_the_pillar_changes(lab):
    host = esx(7)
    closed = (datetime.datetime.now() + datetime.timedelta(days=3)).strftime("%a")
    set_pillar(lab, host, {"halosphere": {"windows": [closed]}})
    drift(lab, host)
    held(lab, host, "window")
    waiver = {"control": "AC-7", "reason": "why", "expires": "01/02/2099"}
    set_pillar(lab, host, {"halosphere": {"waivers": [waiver]}})
    assert lab.call(host, "drift.remediate")["reason"] == "bad_policy"
    assert "waiver for 'AC-7'" in held(lab, host, "bad_policy")["detail"]
    assert "could be 2099-02-01 or 2099-01-02" in lab.call(host, "drift.status")["problems"][0]
    set_pillar(lab, host, {"halosphere": {"windows": ["daily"]}})
    mended(lab, host)


def test_a_waived_state_is_quiet_until_its_waiver_expires(lab):
    host = esx(8)

    def waive(expires):
        set_pillar(lab, host, {"halosphere": {"waivers": {"ac-7": {"reason": "why", "expires": expires}}}})

    waive("31 Dec 2099")
    lab.vc.set_option(host, OPTION, 1)
    lab.wait_status(host, "lockout", "waived")
    assert lab.call(host, "drift.remediate")["status"] == "nothing"
    assert not lab.events.seen(f"vsphere/esxi/{host}/drift")
    expires = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=6)
    waive(expires.isoformat())
    stamp = event(lab, host, "drift", cause="change")["_stamp"]
    assert stamp[:19] >= expires.isoformat()[:19]
    mended(lab, host)


def test_a_flapping_state_is_left_alone(lab):
    for _ in range(4):
        drift(lab, esx(9))
        mended(lab, esx(9))
    lab.vc.set_option(esx(9), OPTION, 1)
    held(lab, esx(9), "flapping")


def test_a_forged_or_repeated_event_writes_nothing(lab):
    host = esx(10)
    real = drift(lab, host)
    mended(lab, host)
    set_pillar(lab, host, {"failures": 7})
    event(lab, host, "drift", cause="desired")
    forged = [
        ("drift", real),
        ("drift", {"id": host, "cause": "change", "event_id": "x\n    - causes: desired"}),
        ("added", {"id": host, "event_id": real["event_id"]}),
    ]
    for what, data in forged:
        lab.events.fire(f"vsphere/esxi/{host}/{what}", data)
    for answer in ("sent no event", "is no added event"):
        lab.events.wait(f"salt/job/*/ret/{host}", lambda data, answer=answer: answer in str(data["return"]))
    nothing = lambda data: data["fun"] == "drift.remediate" and "'nothing'" in str(data["return"])  # noqa: E731
    wait_until(lambda: len(lab.events.seen(f"salt/job/*/ret/{host}", nothing)) == 2)
    assert lab.vc.get_option(host, OPTION) == 5


def test_a_new_host_gets_its_highstate_once(lab):
    host = esx(99)
    lab.vc.add_host(host, "cluster11")
    added = event(lab, host, "added")
    event(lab, host, "remediated")
    assert lab.vc.get_option(host, OPTION) == 9
    assert "already" in lab.call(host, "drift.onboard", added["event_id"])["detail"]


def test_only_so_many_of_a_cluster_are_mended_at_a_time(lab):
    hosts = [esx(1), esx(12), esx(23)]
    command(lab, "pause")
    for host in hosts:
        drift(lab, host)
        held(lab, host, "paused")
    command(lab, "resume")
    first, _, last = sorted(datetime.datetime.fromisoformat(mended(lab, host)["_stamp"]) for host in hosts)
    assert last - first > datetime.timedelta(seconds=1)


def test_an_inconsistent_cluster_is_named_in_the_log(lab):
    lab.vc.set_option(esx(12), FREE, "odd\none")
    line = wait_logged(lab.master, f'"options.{FREE}" is "odd\\none" on {esx(12)} (most have "")')
    assert "WARNING" in line and "cluster.vc1.cluster01: inconsistent" in line


def test_a_burst_opens_the_breaker_and_reaches_the_webhook_as_one_digest(lab, posts):
    hosts = [esx(number) for number in (2, 3, *range(13, 24))]
    assert len(hosts) == BREAKER + 1
    # Made while the engine is away, so that it meets them all at once.
    restart_engine(lab, lambda: [lab.vc.set_option(host, OPTION, 2) for host in hosts])
    lab.events.wait("vsphere/engine/breaker_open")
    for host in hosts:
        lab.events.wait(
            f"vsphere/esxi/{host}/*",
            lambda data: data.get("reason") == "breaker" or "changes" in str(data.get("states")),
        )
    assert command(lab, "status")["mending"]["held"] > 1
    digest = wait_until(lambda: [post for post in posts[1] if set(hosts) <= set(post["data"]["ids"])])[0]
    assert digest["tag"] == "vsphere/engine/digest" and "objects drifted" in digest["text"]
    # An SLS that is empty for a moment, while it is saved, changes nothing.
    before = command(lab, "status")["mending"]
    told = len(lab.events.seen(f"vsphere/esxi/{hosts[-1]}/compliant"))
    lab.master.write_state("lockout.sls", "")
    wait_until(lambda: not any(lab.call(host, "drift.status")["states"] for host in hosts))
    lab.master.write_state("lockout.sls", FILES["states/lockout.sls"])
    wait_until(lambda: all(lab.call(host, "drift.status")["states"] for host in hosts))
    assert command(lab, "status")["mending"] == before
    assert len(lab.events.seen(f"vsphere/esxi/{hosts[-1]}/compliant")) == told
    assert not command(lab, "resume")["breaker_open"]
    wait_until(lambda: all(lab.vc.get_option(host, OPTION) == 5 for host in hosts))
    assert "s3cret-path" not in lab.master.log() + str(lab.events.seen())
